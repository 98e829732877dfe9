#pragma once

#include "client/poller_context.hpp"
#include "client/remote_reader.hpp"
#include "fanwire/remote.hpp"

namespace fanwire::client {

/// One poller's subscriptions through one Remote, to any of its streams.
class RemoteSession {
 public:
  RemoteSession(PollerContext& poller, std::shared_ptr<Remote> remote);
  RemoteSession(const RemoteSession&) = delete;
  RemoteSession& operator=(const RemoteSession&) = delete;
  ~RemoteSession();

  [[nodiscard]] bool serves(const Remote& remote) const noexcept { return &remote == &*remote_; }
  [[nodiscard]] bool empty() const noexcept { return readers_.empty(); }
  [[nodiscard]] std::shared_ptr<Subscribed> subscribe(std::string_view stream,
                                                      const SubscribeOptions& options);

  /// Acts on touched readers. Nothing may be left from the last poll.
  void attend(Harvest& harvest);
  /// Takes at most so many runs and events.
  void gather(Harvest& harvest, std::size_t count_max);
  void release() noexcept;
  /// Before a sleep: says when the poller is due again.
  void prepare_to_sleep();

  // These only take note, so they are safe in the middle of a poll.

  void touch(RemoteReader& reader);
  void end(RemoteReader& reader);

 private:
  void enqueue(RemoteReader& reader);

  PollerContext& poller_;
  std::shared_ptr<Remote> remote_;
  std::unique_ptr<detail::Uplink> uplink_;
  base::Fd descriptor_;  // A copy of the uplink's, in the poller's epoll.
  std::map<std::string, journal::KeyDictionary, std::less<>> dictionaries_;  // By stream.
  std::map<RemoteReader*, std::shared_ptr<RemoteReader>> readers_;
  std::vector<RemoteReader*> touched_;
  std::vector<RemoteReader*> queue_;
  std::vector<RemoteReader*> drained_;
};

}  // namespace fanwire::client
