#include "fanwire/connect.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "port/resolve.hpp"
#include "remote/line.hpp"
#include "remote/question.hpp"

namespace fanwire {
namespace remote {
namespace {

class LinkUplink final : public detail::Uplink {
 public:
  explicit LinkUplink(const Settings& settings) : board_(settings) {}

  std::unique_ptr<Line> subscribe(std::string_view stream, const SubscribeOptions& options,
                                  detail::Inbox& inbox) override {
    auto line = std::make_unique<remote::Line>(board_, stream, options, inbox, filled_);
    if (!board_.settings().options.keep_trying) line->await_start();
    return line;
  }

  std::span<detail::Inbox* const> poll() override {
    filled_.clear();
    board_.poll();
    return filled_;
  }

  Input::Wakeup wakeup() override { return board_.wakeup(); }

 private:
  Switchboard board_;
  std::vector<detail::Inbox*> filled_;
};

class LinkRemote final : public Remote {
 public:
  LinkRemote(std::vector<port::Endpoint> addresses, FindAddresses find, ConnectOptions options)
      : settings_{std::move(options), {}, std::move(addresses), std::move(find)} {
    using namespace std::chrono_literals;
    ConnectOptions& chosen = settings_.options;
    if (chosen.timeout <= 0ns) throw Error("the timeout for connecting must be above 0");
    if (chosen.failover < 30ms) throw Error("the failover time must be 30 ms at least");
    static_cast<void>(link::datagram_bytes_within(chosen.mtu));
    // Longer is as good as for ever, and sums of these must not overflow.
    chosen.timeout = std::min<Duration>(chosen.timeout, 24h * 365);
    chosen.failover = std::min<Duration>(chosen.failover, 24h * 365);
    if (!chosen.secret_file.empty()) settings_.secret = link::read_secret(chosen.secret_file);
  }

  std::unique_ptr<detail::Uplink> open() override {
    return std::make_unique<LinkUplink>(settings_);
  }
  std::string ask(std::string_view stream, std::string_view question) override {
    return remote::ask(settings_, stream, question);
  }

 private:
  Settings settings_;
};

}  // namespace
}  // namespace remote

std::shared_ptr<Remote> connect(const std::vector<std::string>& addresses,
                                const ConnectOptions& options) {
  if (addresses.empty()) throw Error("there is no address to connect to");
  std::vector<port::Endpoint> peers;
  for (const std::string& text : addresses) {
    const port::Endpoint peer = port::resolve(text);
    if (peer.multicast() || peer.port == 0) {
      throw Error(fmt::format("cannot connect to {}: it must be one host, with a port", text));
    }
    if (std::ranges::count(peers, peer) == 0) peers.push_back(peer);
  }
  return std::make_shared<remote::LinkRemote>(std::move(peers), nullptr, options);
}

std::shared_ptr<Remote> connect_through(FindAddresses find, const ConnectOptions& options) {
  if (!find) throw Error("there is no function to name the addresses");
  return std::make_shared<remote::LinkRemote>(std::vector<port::Endpoint>(), std::move(find),
                                              options);
}

}  // namespace fanwire
