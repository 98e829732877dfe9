// A whole cascade on this machine, in which relays can be made to fail. For the demo and benchmark.
#pragma once

#include <mutex>

#include "cascade/topology.hpp"
#include "fanwire/subscriber.hpp"
#include "local_etcd.hpp"

namespace fanwire::cli {

/// etcd, an origin and each relay are processes with default settings, but for the fan-out. This
/// one publishes 1,000 synthetic messages a second, and has the subscribers, which check them.
class Trial {
 public:
  static constexpr std::uint32_t fanout = 3;
  static constexpr std::size_t subscribers = 27;
  static constexpr const char* stream = "ticks";

  struct Setup {
    std::filesystem::path binary;  ///< Of fanwire.
    std::filesystem::path dir;     ///< Empty.
    std::size_t relays = 0;
    std::function<void()> check_stop = [] {};  ///< Called while it waits. It may throw.
  };
  struct Repair {
    cascade::Span pause = {};     ///< The longest that any subscriber went without a message.
    cascade::Span replaced = {};  ///< Until the tree was whole without the relay.
  };

  // All of these throw Error if a subscriber's messages are wrong, if a node ends unbidden, or
  // after a minute of waiting.

  explicit Trial(Setup setup);
  ~Trial();

  /// Until each tier is complete and under its parents, and the last has all subscribers, evenly.
  cascade::Topology wait_until_whole(cascade::Address without = {});
  /// Sends a relay SIGKILL, or SIGSTOP for a host that dies without a word, and waits for the
  /// repair.
  Repair strike(cascade::Address relay, int signal);
  /// Stops publishing, waits until every subscriber has every message, and returns their number.
  Sequence finish();

 private:
  struct Progress {
    Sequence next = 1;
    cascade::Time at = {};
  };

  /// Returns once the node serves.
  void start(std::size_t host, std::vector<std::string> words);
  void wait_for(std::string_view what, const std::function<bool()>& condition,
                const std::function<void()>& explain = {});
  std::jthread in_background(std::function<void(const std::stop_token&)> work);
  void publish(const std::stop_token& stop);
  void receive(const std::stop_token& stop);

  Setup setup_;
  std::string network_ = random_loopback_network();
  LocalEtcd etcd_;
  std::map<cascade::Address, std::unique_ptr<Subprocess>> nodes_;
  Poller poller_;

  std::mutex mutex_;
  std::vector<Progress> progress_{subscribers};
  cascade::Span longest_pause_ = {};
  std::exception_ptr failure_;

  std::atomic<Sequence> published_{0};
  std::jthread receiver_;
  std::jthread publisher_;
};

}  // namespace fanwire::cli
