// One stream, as the gateway holds it.
#pragma once

#include "fanwire/journal_reader.hpp"
#include "gateway/roll.hpp"

namespace fanwire::gateway {

class Service;

/// The streams that the loop has touched in this poll, which cannot be detached until its end.
class Loans {
 public:
  /// Ends them as it goes.
  class Term {
   public:
    explicit Term(Loans& loans) noexcept : loans_(loans) {}
    Term(const Term&) = delete;
    Term& operator=(const Term&) = delete;
    ~Term() {
      if (loans_.any()) loans_.end();
    }

   private:
    Loans& loans_;
  };

  [[nodiscard]] bool any() const noexcept { return first_ != nullptr; }

 private:
  friend class Service;
  void end() noexcept;

  std::shared_ptr<Service> first_;
};

/// It is also its senders' way to the journal, for repairs.
class Service final : public link::Source, public std::enable_shared_from_this<Service> {
 public:
  /// Puts its figures into the stream's `stat`.
  Service(Stream& stream, std::filesystem::path root, std::shared_ptr<const DoorFigures> door,
          Loans& loans);

  // For other threads than the loop's, one at a time.

  /// The stream is not touched after this.
  void detach();
  /// Only before `detach`.
  [[nodiscard]] Load load() { return roll_.load(stream_.readable_sequence()); }

  // For the loop. Once it is detached, it seems empty.

  std::size_t read(Sequence first, std::span<Message> messages) override;
  [[nodiscard]] Sequence last_sequence() { return borrow() ? stream_.readable_sequence() : 0; }
  [[nodiscard]] TimeNs settled_time() { return borrow() ? stream_.settled_time() : 0; }
  /// Without the notes, which take long to read.
  [[nodiscard]] link::Welcome welcome();
  // See JournalReader.
  void note_end();
  void rest();

  Upstream upstream;  ///< Its path ends with this gateway.
  bool draining = false;
  std::vector<port::Endpoint> elsewhere;

  // For any thread.

  [[nodiscard]] Roll& roll() noexcept { return roll_; }
  const std::string name;
  const std::filesystem::path dir;

 private:
  friend class Loans;

  /// Whether the stream may be used, until the end of this poll.
  [[nodiscard]] bool borrow();

  Stream& stream_;
  std::optional<JournalReader> journal_;
  Roll roll_;
  Loans& loans_;
  std::atomic<bool> detached_{false};
  std::mutex lent_mutex_;  // The loop never waits for it, and `detach` only for one poll.
  bool lent_ = false;
  std::shared_ptr<Service> next_lent_;
};

}  // namespace fanwire::gateway
