#pragma once

#include "base/channel.hpp"
#include "replay/scheduler.hpp"
#include "stream/ingress.hpp"
#include "stream/protocol.hpp"

namespace fanwire::stream {

/// The parts of a stream that clients attach to.
struct Services {
  replay::Journal journal;
  fanout::Fanout& fanout;
  replay::Scheduler& scheduler;
  Ingress* ingress;  ///< Null if the stream takes no publishers.
};

/// One connection, and all that it has attached. Destroying it detaches them. The housekeeper's.
class Client {
 public:
  Client(base::Channel channel, const Services& services);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  // These throw Error to refuse. They trust nothing in the request or its descriptors.

  /// Returns the descriptor that the poller asked to wait on, if it did.
  [[nodiscard]] base::Fd attach_poller(const Request& request, std::span<base::Fd> descriptors);
  void subscribe(const Request& request, std::span<base::Fd> descriptors);
  void unsubscribe(std::uint64_t index);
  /// False if the publisher must try again.
  [[nodiscard]] bool attach_publisher(const Request& request, std::span<base::Fd> descriptors);

  /// Adds its subscribers and publisher to `stat`, whose last_seq must be set.
  void describe(StreamStat& stat) const;
  [[nodiscard]] const base::Channel& channel() const noexcept { return *channel_; }

  bool watches_segments = false;

 private:
  struct Held {
    std::shared_ptr<replay::Subscription> subscription;
    SubscriberStat description;
  };

  std::shared_ptr<base::Channel> channel_;
  const Services& services_;
  std::shared_ptr<ring::Outlet> outlet_;
  base::Fd idle_event_;
  std::map<std::uint64_t, Held> subscriptions_;
  Inlet* inlet_ = nullptr;
};

}  // namespace fanwire::stream
