// Serves a host's streams to subscribers and relays on other hosts.
#pragma once

#include <memory>

#include "gateway/options.hpp"
#include "port/port.hpp"

namespace fanwire::gateway {

/// It is a local subscriber for each remote one, so the sequencer never waits for a receiver.
/// Either `start` gives it a thread, or one thread of yours polls it, as Engine::run does its
/// inputs. A poll never blocks: subscribing and queries are done on helper threads.
///
///     const auto network = port::open_socket_network();
///     const auto port = network->open_sender({.local = address, .bulk = true});
///     Gateway gateway(*port, {.secret_file = "secret"});
///     gateway.add(stream);
///     gateway.start();
class Gateway final : public Input {
 public:
  /// The port must outlive it, and be open with SenderOptions::bulk. Throws Error.
  Gateway(port::Port& port, GatewayOptions options);
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;
  /// Tells every receiver that it is going, through the port. Destroy it before its streams close.
  ~Gateway() override;

  /// Runs it on a thread of its own, pinned if a CPU is named. No other thread may then poll it,
  /// nor use another port of the same DPDK device, unless its own is a port::LentPort.
  void start(std::optional<unsigned> cpu = {});
  /// Ends that thread. Its receivers hear nothing more until it is polled, started or destroyed.
  void stop() noexcept;

  std::size_t poll() override;
  [[nodiscard]] Wakeup wakeup() override;

  // Any thread may call the rest, and none of them waits for a poll.

  [[nodiscard]] port::Endpoint address() const noexcept;
  /// Random, and never 0. A relay on this host gives it upstream, so that loops are refused.
  [[nodiscard]] std::uint64_t id() const noexcept;

  /// Throws Error if it already serves a stream of that name.
  void add(Stream& stream);
  /// Tells its receivers to go elsewhere. The stream may be closed as soon as this returns.
  void remove(std::string_view stream);

  /// For a relay's stream, whenever any of it changes. It holds until `remove`, and may come before
  /// `add`, so that relays which hold nothing yet still find a loop.
  void set_upstream(std::string_view stream, Upstream upstream);

  // These three ignore a stream that is not served.

  /// Sends one live subscriber to each address, and never a relay. Each is served until
  /// it has gone.
  void move_subscribers(std::string_view stream, std::vector<port::Endpoint> addresses);
  /// Sends every receiver away, spread over `elsewhere` or else to its own other addresses, and
  /// refuses new ones until the stream is removed and added again. Each is served until it has
  /// gone.
  void drain(std::string_view stream, std::vector<port::Endpoint> elsewhere = {});
  [[nodiscard]] Load load(std::string_view stream) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire::gateway
