// fanwire as a system of the harness, through its public API.
#pragma once

#include "fanwire/fanwire.hpp"
#include "harness/delivery.hpp"

namespace fanwire::bench {

inline constexpr std::string_view stream_name = "bench";
inline constexpr std::uint64_t sustained_retain_bytes = std::uint64_t{512} << 20;

/// Pinned to the publisher's CPU, and so spinning.
[[nodiscard]] EngineOptions pinned_engine(const std::filesystem::path& dir);

/// Defines every key before the round, as a feed's directory does before the open.
std::vector<KeyId> define_keys(Stream& stream, std::uint32_t count = key_count);

/// Space prepared for the whole of a short round, or retention for a sustained one.
[[nodiscard]] StreamOptions stream_options(const Plan& plan);

/// Engine::run, until `stop` is raised.
void run_until(const Signal& stop, Engine& engine, std::span<Input* const> inputs = {});

/// Polls until `count` subscriptions are live. No message may come meanwhile.
void await_caught_up(
    Poller& poller, std::size_t count, const std::function<void()>& upkeep = [] {});

/// Hands `digests` a journal's messages `from` there on, as subscriber 0, and returns how many.
std::uint64_t read_journal(const std::filesystem::path& dir, Digests& digests,
                           const Position& from = Position::earliest());

/// Throws Error unless what a closed journal retains is the end of the workload, in order.
void check_journal(const std::filesystem::path& dir, const Workload& workload);

/// Writes a stamp's payload in place, through a Stream, a Batch or a Publisher.
template <std::size_t Size, class Target, class Key>
[[gnu::always_inline]] inline void publish(Target& target, const Key& key, Stamp stamp) {
  check(target.claim(key, Size,
                     [stamp](std::span<std::byte> space) { stamp.write<Size>(space.data()); }));
}

/// One batch of the script's messages, from `first` on.
template <std::size_t Size>
[[gnu::always_inline]] inline void publish_burst(Stream& stream, const KeyId* ids, Script script,
                                                 std::uint32_t first) {
  Batch batch = stream.batch();
  for (std::uint32_t index = first; index != first + burst_messages; ++index) {
    const Stamp stamp = script[index];
    publish<Size>(batch, ids[stamp.key()], stamp);
  }
}

/// For subscribing to another host.
struct Reach {
  std::shared_ptr<Remote> remote = {};
  std::function<void()> upkeep = [] {};  ///< Called while they wait to be live.
};

/// Subscriptions that share one poller, told apart by their tags.
class Subscribers : public Part {
 public:
  explicit Subscribers(Wait wait) : poller_(wait), parks_(wait != Wait::spin) {}

  /// Subscribes to each list of keys, and returns once all are live.
  void subscribe(const std::filesystem::path& dir, std::uint32_t count,
                 const std::function<std::vector<std::string>(std::uint32_t)>& keys_of,
                 const Reach& reach = {});
  /// The same for a scene's audience. `name_of` gives a key's text.
  void subscribe(const Scene& scene, const std::function<std::string(std::uint32_t)>& name_of,
                 const Reach& reach = {});

  template <class Handler>
  std::size_t poll(Handler handler) {
    std::size_t events = 0;
    const std::size_t calls =
        poller_.poll([handler](const Message& message) { handler(message.tag, message.payload); },
                     [&](const Event& event) {
                       ++events;
                       ThrowOnLoss()(event);
                     });
    return calls - events;
  }

  void wait() {
    if (parks_) poller_.wait();
  }

  /// `fallbacks`: how often a ring filled, and its subscriber dropped back to replay.
  [[nodiscard]] Figures figures() const;

 private:
  std::filesystem::path dir_;
  Poller poller_;
  bool parks_;
};

struct Fanwire {
  explicit Fanwire(Scene& round_scene) : scene(round_scene) {}

  class Sender : public Part {
   public:
    explicit Sender(const Fanwire& system);

    template <std::size_t Size>
    void send(Stamp stamp) {
      publish<Size>(stream_, ids_[stamp.key()], stamp);
    }

    template <std::size_t Size>
    void send_burst(Script script, std::uint32_t first) {
      publish_burst<Size>(stream_, ids_.data(), script, first);
    }

    [[nodiscard]] Stream& stream() noexcept { return stream_; }
    void close() { engine_.close(); }

   private:
    Engine engine_;
    Stream& stream_;
    std::vector<KeyId> ids_;
  };

  class Receiver : public Subscribers {
   public:
    explicit Receiver(const Fanwire& system);
  };

  /// The daemon.
  class Echo : public Part {
   public:
    explicit Echo(const Fanwire& system) : Echo(system, pinned_engine(system.scene.round.dir())) {}
    Echo(const Fanwire& system, const EngineOptions& options);
    void upkeep() noexcept { stream_.poll(); }
    void serve(const Signal& stop);

   private:
    Engine engine_;
    Stream& stream_;
  };

  class Caller : public Receiver {
   public:
    explicit Caller(const Fanwire& system);

    template <std::size_t Size>
    void send(Stamp stamp) {
      publish<Size>(publisher_, std::string_view(names_[stamp.key()]), stamp);
    }

   private:
    Publisher publisher_;
    std::vector<std::string> names_;
  };

  Scene& scene;
};

}  // namespace fanwire::bench
