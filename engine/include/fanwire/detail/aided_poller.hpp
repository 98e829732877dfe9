// For a thread that serves many subscribers, and so may wait for none of them.
#pragma once

#include <functional>

#include "fanwire/subscriber.hpp"

namespace fanwire::client {
class Session;
}

namespace fanwire::detail {

/// A poller of one stream, for as long as its engine lasts. Another thread does all that waits for
/// the engine, or grows with a subscription's keys, while the other subscriptions go on.
class AidedPoller : private Poller {
 public:
  using Job = std::function<void()>;
  /// Runs and drops `slow` on the other thread, and later runs `then` on the poller's, between
  /// polls. Each thread keeps to the order of the calls, and the poller must outlive the jobs.
  using Aide = std::function<void(Job slow, Job then)>;

  struct KeyChange {
    bool add;
    bool prefixes;
    std::vector<std::string> texts;
  };

  /// It waits for the engine, as the destructor may. Throws Error.
  AidedPoller(Wait wait, const std::filesystem::path& dir, std::string_view stream, Aide aide);

  using Poller::descriptor;
  using Poller::poll_deliveries;
  using Poller::ready;

  /// Without it, every subscription fails.
  [[nodiscard]] bool has_engine() const noexcept;

  /// Calls `make_options` on the other thread. One of the last two is called on this one, before
  /// any of the subscription's events.
  void subscribe(std::function<SubscribeOptions()> make_options,
                 std::function<void(Subscription)> on_start,
                 std::function<void(const std::exception_ptr&)> on_refusal);
  /// Use it instead of Subscription::add_key and its like. `on_change` is given how many keys and
  /// prefixes it then has, before the `changed` event.
  void change(const Subscription& subscription, std::vector<KeyChange> changes,
              std::function<void(std::size_t)> on_change);

  /// If its start may depend on history that this copy lacks: the sequence after that. Else 0.
  [[nodiscard]] static Sequence lacks_before(const Subscription& subscription) noexcept;
  /// After a `failed` event: whether that was for a shortage.
  [[nodiscard]] static bool met_shortage(const Subscription& subscription) noexcept;

 private:
  client::Session& session_;
};

/// Whether a subscription threw this for want of something that the host may have later:
/// descriptors, memory, room under the engine's limits, or the engine itself.
[[nodiscard]] bool is_shortage(const std::exception& error) noexcept;

}  // namespace fanwire::detail
