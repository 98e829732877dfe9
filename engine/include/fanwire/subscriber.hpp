// Subscribing, from any process on this host or another.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "fanwire/detail/delivery.hpp"
#include "fanwire/message.hpp"
#include "fanwire/position.hpp"

namespace fanwire {
class Remote;
namespace client {
class PollerCore;
class Subscribed;
}  // namespace client
namespace detail {
class AidedPoller;
}

/// What happens once some thousands of live messages are waiting for a subscription.
enum class OnLag : std::uint8_t {
  lossless,    ///< It reads them from the journal.
  conflate,    ///< It gets each key's latest of them, and every keyless message and gap.
  disconnect,  ///< It fails, naming the sequence that it had come to.
};

struct SubscribeOptions {
  /// Neither keys nor prefixes means everything, as the empty prefix does.
  std::vector<std::string> keys = {};
  std::vector<std::string> prefixes = {};
  Position from = Position::now();
  std::optional<Position> until = {};
  /// Delivers at this multiple of the recorded pace, from the first message on. 0 is full speed.
  double speed = 0;
  OnLag on_lag = OnLag::lossless;
  /// Resumes from this named cursor, whatever `from` says, or else creates it at `from`. One
  /// subscription at a time may use it. See Subscription::commit.
  std::string cursor = {};
  std::string name = {};  ///< Labels it in `stat`.
  std::uint64_t tag = 0;  ///< Comes back in each Message and Event.
  /// Holds the stream or, for a remote one, only its cursors.
  std::filesystem::path dir = default_dir();
  /// The stream is on another host; see `connect` in fanwire/connect.hpp.
  std::shared_ptr<Remote> remote = {};
  /// Goes on from there, whatever `from` says, given the other options of the subscription that it
  /// came from. One with no point yet only names the stream. Subscribing throws BookmarkRefused.
  std::optional<Bookmark> resume = {};
  bool bookmarks = false;  ///< For Event::bookmark and Subscription::bookmark.
  /// Also delivers sources, notes and epochs, as `control` events; one may come twice. With keys, a
  /// snapshot or conflation it gets only a source, before each message that does not count on.
  bool controls = false;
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

  /// Moves the cursor past all that finished polls have delivered, and past what the subscription
  /// did not want. It is one system call, and works after the end too. Throws Error.
  void commit();
  /// Moves the cursor to just after the message `last`, which must have been delivered.
  void commit(Sequence last);

  /// Past all that finished polls have delivered, and past what it did not want. It needs
  /// SubscribeOptions::bookmarks.
  [[nodiscard]] Bookmark bookmark();

  /// Beyond what its poller has already found, it delivers no message or gap until `resume`, and
  /// costs the poller nothing: the journal is its backlog. Neither call involves the engine.
  void pause();
  void resume();
  /// Has each poll deliver it about this many messages at most, or a run of up to 256 if it wants
  /// every message. For a local subscription whose handler has only so much room; 0 is no limit.
  void ration(std::uint32_t messages) noexcept;

  /// The address that serves a remote subscription. Empty while none does, or for a local one.
  [[nodiscard]] std::string address() const;

  /// Ends it at the next poll, with no event.
  void close();
  /// True once it is closed, has ended or has failed.
  [[nodiscard]] bool ended() const noexcept;

 private:
  friend class Poller;
  friend class detail::AidedPoller;
  explicit Subscription(std::shared_ptr<client::Subscribed> state) : state_(std::move(state)) {}
  std::shared_ptr<client::Subscribed> state_;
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
/// have something to read. Between calls it may pass to another thread.
class Poller {
 public:
  explicit Poller(Wait wait = Wait::futex);
  Poller(Poller&& other) noexcept;
  Poller& operator=(Poller&& other) noexcept;
  ~Poller();

  /// With no engine running, it reads the journal itself and then waits for one. The subscription
  /// lasts until it ends or is closed, even if the handle is dropped. Throws Error, such as for a
  /// cursor that is in use or from a history that was cut.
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

  /// For bindings: hands a bounded amount of what is ready to `take`, which must not throw, as one
  /// span of detail::Delivery. Returns false if there was nothing.
  template <class Take>
  bool poll_deliveries(Take&& take) {
    const std::span<const detail::Delivery> deliveries = gather();
    if (deliveries.empty()) return false;
    take(deliveries);
    release();
    return true;
  }

  /// Looks once, and says whether there is something to poll. It does not arm the descriptor.
  [[nodiscard]] bool ready();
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
  friend class detail::AidedPoller;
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
