// A connected twin of a bulk socket, for as long as that has only one peer and is polled without
// sleep. The kernel then looks up no route for each datagram, either way: a seventh of a hop.
#pragma once

#include <atomic>
#include <optional>

#include "base/fd.hpp"
#include "port/socket_bursts.hpp"

namespace fanwire::port {

/// Decides when there is a twin, and which socket to use.
class DirectLine {
 public:
  /// Sets a new socket up like the port's own, but to merge nothing, and binds it there. Throws
  /// Error.
  using SetUp = std::function<void(const base::Fd& twin, Endpoint local)>;
  using Drops = std::uint64_t (*)(const base::Fd& socket);

  DirectLine(const base::Fd& socket, Endpoint local, SetUp set_up, Drops drops)
      : socket_(socket), local_(local), set_up_(std::move(set_up)), drops_(drops) {}

  /// The twin, if these can all go by it.
  [[nodiscard]] std::optional<int> for_sending(std::span<const Outgoing> datagrams) noexcept;
  [[nodiscard]] SocketInlet for_receiving() noexcept;
  /// What that socket gave.
  void on_received(std::span<const Datagram> burst) noexcept;
  /// Closes the twin, as only the port's own socket is watched. False if it is yet to be read.
  [[nodiscard]] bool before_sleep() noexcept;

  /// For any thread: what twins have lost for want of room, as of a moment ago.
  [[nodiscard]] std::uint64_t dropped() const noexcept { return dropped_; }

 private:
  void open() noexcept;
  void close() noexcept;
  void watch_size(std::size_t bytes) noexcept;

  const base::Fd& socket_;
  Endpoint local_;
  SetUp set_up_;
  Drops drops_;
  std::optional<base::Fd> twin_;
  Endpoint peer_;
  std::uint32_t source_ = 0;
  std::uint32_t address_ = 0;
  bool plain_ = true;  // Until a full datagram shows that merging would pay.
  std::uint64_t small_bursts_ = 0;
  bool unwanted_ = false;
  bool reads_twin_ = false;
  unsigned twin_reads_left_ = 0;
  std::uint64_t streak_ = 0;       // Bursts in a row that had only `peer_`.
  std::uint64_t empty_reads_ = 0;  // Since the last sleep, or the last twin.
  std::uint64_t dropped_before_ = 0;
  std::atomic<std::uint64_t> dropped_{0};
};

}  // namespace fanwire::port
