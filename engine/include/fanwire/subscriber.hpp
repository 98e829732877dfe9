// Subscribing, from any process on the host.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "fanwire/detail/delivery.hpp"
#include "fanwire/message.hpp"

namespace fanwire {
namespace client {
class PollerCore;
class Reader;
}  // namespace client

/// A place in a stream. Bounds are inclusive.
struct Position {
  enum class Kind : std::uint8_t { now, earliest, sequence };
  Kind kind = Kind::now;
  Sequence value = 0;

  /// As a start, the next message to be published. As an end, the last one published so far.
  static constexpr Position now() { return {Kind::now}; }
  /// The oldest message that the journal still holds.
  static constexpr Position earliest() { return {Kind::earliest}; }
  static constexpr Position sequence(Sequence value) { return {Kind::sequence, value}; }
};

struct SubscribeOptions {
  /// Neither keys nor prefixes means everything, as the empty prefix does.
  std::vector<std::string> keys = {};
  std::vector<std::string> prefixes = {};
  Position from = Position::now();
  std::optional<Position> until = {};
  std::string name = {};  ///< Labels it in `stat`.
  std::uint64_t tag = 0;  ///< Comes back in each Message and Event.
  std::filesystem::path dir = default_dir();
};

/// How a thread waits for messages.
enum class Wait : std::uint8_t {
  futex,       ///< Spin briefly, then sleep until the engine wakes it.
  spin,        ///< Never sleep. The lowest latency, and the least work for the engine.
  descriptor,  ///< Sleep in the program's own epoll loop; see Poller::descriptor.
};

/// A handle on one subscription, for its poller's thread; handlers may use it too. Changes hold
/// from the next poll, and a `changed` event gives the sequence. Bad keys throw Error.
class Subscription {
 public:
  void add_key(std::string_view key);
  void remove_key(std::string_view key);
  void add_prefix(std::string_view prefix);
  void remove_prefix(std::string_view prefix);
  /// Ends it at the next poll, with no event.
  void close();
  /// True once it is closed, has ended or has failed.
  [[nodiscard]] bool ended() const noexcept;

 private:
  friend class Poller;
  explicit Subscription(std::shared_ptr<client::Reader> reader) : reader_(std::move(reader)) {}
  std::shared_ptr<client::Reader> reader_;
};

/// The event handler for those who give none: a gap or a failure throws Error, so that no loss is
/// silent. Polling can go on afterwards.
struct ThrowOnLoss {
  void operator()(const Event& event) const {
    if (event.kind == Event::Kind::gap) throw Error(describe(event.gap));
    if (event.kind == Event::Kind::failed) throw Error(event.reason);
  }
};

/// Serves any number of subscriptions, of any streams, on one thread. Its cost follows those that
/// have something to read.
class Poller {
 public:
  explicit Poller(Wait wait = Wait::futex);
  Poller(Poller&& other) noexcept;
  Poller& operator=(Poller&& other) noexcept;
  ~Poller();

  /// With no engine running, it reads the journal itself and then waits for one. The subscription
  /// lasts until it ends or is closed, even if the handle is dropped. Throws Error.
  Subscription subscribe(std::string_view stream, const SubscribeOptions& options = {});

  /// Calls `on_message(const Message&)` and `on_event(const Event&)` for a bounded amount of what
  /// is ready, and returns how many calls it made. If a handler throws, the next poll goes on
  /// after that call. Handlers must not poll or wait.
  template <class OnMessage, class OnEvent = ThrowOnLoss>
  std::size_t poll(OnMessage&& on_message, OnEvent&& on_event = {}) {
    const std::span<const detail::Delivery> deliveries = gather();
    if (deliveries.empty()) return 0;
    detail::DeliveryPlace place;
    std::size_t calls = 0;
    try {
      calls = detail::deliver(deliveries, place, on_message, on_event);
    } catch (...) {
      keep_after(place);
      throw;
    }
    release();
    return calls;
  }

  /// Returns true once there is something to poll; false at the timeout, or once `done`.
  bool wait(std::optional<std::chrono::nanoseconds> timeout = {});

  /// Polls and waits until every subscription has ended, or until `stop`.
  template <class OnMessage, class OnEvent = ThrowOnLoss>
  void run(OnMessage&& on_message, OnEvent&& on_event = {}) {
    while (!done()) {
      if (poll(on_message, on_event) == 0 && !done()) wait();
    }
  }

  /// Ends `run` and `wait`, for good. Safe from any thread and from a signal handler.
  void stop() noexcept;
  /// True after `stop`, or while no subscription is left.
  [[nodiscard]] bool done() const noexcept;

  /// With Wait::descriptor: becomes readable when there may be something to poll. Each time, poll
  /// until that returns 0, which arms it again.
  [[nodiscard]] int descriptor() const;

 private:
  std::span<const detail::Delivery> gather();
  void release() noexcept;
  void keep_after(detail::DeliveryPlace place) noexcept;

  std::unique_ptr<client::PollerCore> core_;
};

/// One subscription with a poller of its own.
class Subscriber : public Poller, public Subscription {
 public:
  explicit Subscriber(std::string_view stream, const SubscribeOptions& options = {},
                      Wait wait = Wait::futex)
      : Poller(wait), Subscription(subscribe(stream, options)) {}
};

}  // namespace fanwire
