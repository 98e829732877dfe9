// A real engine, and gateways on loopback that a test can restart or cut off.
#pragma once

#include <atomic>
#include <fstream>

#include "engine/remote/story.hpp"
#include "fanwire/connect.hpp"
#include "gateway/gateway.hpp"
#include "port/network.hpp"

namespace fanwire::testing {

using namespace std::chrono_literals;
using Kind = Event::Kind;

/// A socket that sends only what `passes`.
class FilteredPort final : public port::Port {
 public:
  explicit FilteredPort(port::Endpoint local)
      : port_(network_->open_sender({.local = local, .bulk = true})) {}

  std::span<const port::Datagram> receive() override { return port_->receive(); }
  std::size_t send(std::span<const port::Outgoing> datagrams) override {
    for (const port::Outgoing& datagram : datagrams) {
      if (passes(datagram.payload.size())) port_->send({&datagram, 1});
    }
    return datagrams.size();
  }
  [[nodiscard]] port::Endpoint local() const override { return port_->local(); }
  [[nodiscard]] Input::Wakeup wakeup() override { return port_->wakeup(); }
  [[nodiscard]] port::PortCounters counters() override { return port_->counters(); }

  std::atomic<std::int64_t> bytes_left{INT64_MAX};  ///< After these, nothing passes.
  std::atomic<std::size_t> size_max{SIZE_MAX};

 private:
  bool passes(std::size_t size) {
    return size <= size_max && bytes_left.fetch_sub(static_cast<std::int64_t>(size)) > 0;
  }

  std::unique_ptr<port::Network> network_ = port::open_socket_network();
  std::unique_ptr<port::Port> port_;
};

/// One address, which outlives its gateways.
struct Server {
  void start(Stream& stream, const std::filesystem::path& dir,
             const std::filesystem::path& secret = {}) {
    gateway.emplace(port, gateway::GatewayOptions{
                              .dir = dir, .secret_file = secret, .log = [](std::string_view) {}});
    gateway->add(stream);
    gateway->start();
  }
  /// As a kill would: nobody is told.
  void kill() {
    port.bytes_left = 0;
    gateway.reset();
    port.bytes_left = INT64_MAX;
  }
  [[nodiscard]] std::string address() const { return to_string(port.local()); }

  FilteredPort port{{0x7F000001, 0}};
  std::optional<gateway::Gateway> gateway;
};

class RemoteTest : public EngineTest {
 protected:
  /// A loaded machine must not look like an unreachable one.
  static inline const ConnectOptions patient{.timeout = 60s};

  Stream& serve(const StreamOptions& options = small) {
    served = &host(options);
    first_server.start(*served, dir());
    return *served;
  }
  [[nodiscard]] SubscribeOptions remotely(SubscribeOptions options = {}) const {
    options.dir = subscribers_dir.path();
    options.bookmarks = true;
    if (!options.remote) options.remote = connect({first_server.address()}, patient);
    return options;
  }
  [[nodiscard]] std::shared_ptr<Remote> both(const ConnectOptions& options = patient) const {
    return connect({first_server.address(), second_server.address()}, options);
  }
  /// Subscribes, and reads until it has caught up.
  [[nodiscard]] Subscriber live(Story& story, const SubscribeOptions& options = {},
                                Wait wait = Wait::futex) const {
    Subscriber subscriber(name, remotely(options), wait);
    story.read_until(subscriber, [&] { return story.count(Kind::caught_up) != 0; });
    return subscriber;
  }

  ScratchDir subscribers_dir;
  Stream* served = nullptr;
  Server first_server;
  Server second_server;
};

}  // namespace fanwire::testing
