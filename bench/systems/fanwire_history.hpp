// fanwire as a system that stores a history and reads it back, through its public API.
#pragma once

#include "harness/history.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {

/// Publishes the messages that the stream does not have yet, a microsecond apart.
void publish_history(const History& history, Stream& stream);

/// A Store::Fill. The journal is closed cleanly.
void fill_journal(const History& history, const std::filesystem::path& dir);

[[nodiscard]] SubscribeOptions options_of(const Query& query, const std::filesystem::path& dir);

/// Makes a new Subscriber for each query, so each maps the journal afresh.
class NewSubscriber {
 public:
  static constexpr bool pinned = true;

  explicit NewSubscriber(std::filesystem::path dir) : dir_(std::move(dir)) {}
  void read(const Query& query, Answer& answer) const;

  [[nodiscard]] const std::filesystem::path& dir() const noexcept { return dir_; }

 private:
  std::filesystem::path dir_;
};

/// No engine runs.
struct FanwireFiles {
  FanwireFiles(Round&, std::filesystem::path store) : dir(std::move(store)) {}

  struct Reader : NewSubscriber {
    explicit Reader(const FanwireFiles& system) : NewSubscriber(system.dir) {}
  };

  std::filesystem::path dir;
};

/// An engine with default options, all of whose threads keep to the publisher's CPU.
class FanwireNew {
 public:
  FanwireNew(Round& round, std::filesystem::path store);

  struct Reader : NewSubscriber {
    explicit Reader(const FanwireNew& system) : NewSubscriber(system.dir_) {
      system.opened_->wait();
    }
  };

 private:
  std::filesystem::path dir_;
  Shared<Signal> opened_;
};

/// The same engine, and a poller that an idle subscription keeps connected.
struct FanwireConnected : FanwireNew {
  using FanwireNew::FanwireNew;

  class Reader : public FanwireNew::Reader {
   public:
    explicit Reader(const FanwireConnected& system);
    void read(const Query& query, Answer& answer);

   private:
    Poller poller_{Wait::spin};
  };
};

}  // namespace fanwire::bench
