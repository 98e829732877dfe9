// Opens ports without caring what carries them: kernel sockets, or one DPDK device.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "port/port.hpp"

namespace fanwire::port {

inline constexpr std::size_t device_ports_max = 64;

struct NetworkOptions {
  std::string nic = {};  ///< A PCI address or DPDK device arguments. Empty means kernel sockets.
  /// A device's own address, without which it can only listen. On sockets it picks the interface
  /// for groups.
  std::optional<InterfaceAddress> ip = {};

  // These are for a device only.
  std::uint32_t gateway = 0;  ///< The router for hosts beyond `ip`'s subnet; 0 if there is none.
  /// From 1 to 4094: frames are sent with this tag, and only those that have it are taken.
  std::optional<std::uint16_t> vlan = {};
  bool verify_checksums = true;  ///< Of the IP and UDP headers that arrive.
  bool nic_timestamps = true;    ///< Fills Datagram::time, if the NIC stamps what it receives.
  /// For a switch that knows no IGMPv3. Otherwise version 2 is spoken only after its first query.
  bool igmp_v2 = false;
  std::size_t ports_max = device_ports_max;  ///< Open at once. Each adds 222 KiB of buffers.
  std::optional<unsigned> polling_cpu = {};  ///< DPDK's own thread keeps off it.

  Log log = {};  ///< For warnings while ports are opened. By default there are none.
};

/// A port that listens to a feed.
struct LineOptions {
  /// A group to join, or an address of this host; address 0 means any. On a device, {0, 0} takes
  /// all UDP that no other port takes.
  Endpoint destination;
  std::uint32_t source = 0;  ///< Joins the group for this sender only; 0 for every sender.
};

/// A port to send from, and to receive answers or requests on.
struct SenderOptions {
  Endpoint local = {};  ///< Address 0 means any of this host's, and port 0 picks a free one.
  std::uint8_t multicast_ttl = 1;  ///< 1 keeps multicast within the subnet.
  /// For much traffic with many peers. A socket then sends a run of datagrams of one size to one
  /// peer as one buffer (GSO), receives them so (GRO), and tells which of the host's addresses each
  /// was for. A device drops what it has no room to hold for ARP, so no peer holds up another.
  bool bulk = false;
};

/// What a whole device has lost.
struct NicCounters {
  std::uint64_t dropped = 0;         ///< Frames for which the NIC had no free descriptor.
  std::uint64_t pool_empty = 0;      ///< Times that the driver found no buffer to receive into.
  std::uint64_t receive_errors = 0;  ///< Damaged frames.
  std::uint64_t send_errors = 0;
  std::uint64_t resets = 0;  ///< Times that the driver asked to be restarted, and was.
};

struct NamedCounter {
  std::string name;
  std::uint64_t value = 0;
};

/// It must outlive its ports. On a device, one thread at a time opens, uses and closes them all,
/// and calls `receive` on each, senders too: ARP, IGMP and the link are looked after from there.
class Network {
 public:
  virtual ~Network() = default;

  // These two throw Error.
  [[nodiscard]] virtual std::unique_ptr<Port> open_line(const LineOptions& options) = 0;
  [[nodiscard]] virtual std::unique_ptr<Port> open_sender(const SenderOptions& options) = 0;

  /// Finds the way to a host now and keeps it fresh, so that no datagram has to wait for ARP.
  /// Throws Error if the settings alone show that nothing sent there could arrive.
  virtual void keep_route(std::uint32_t /*address*/) {}
  /// The subnet of a port's `local().address`. Empty if it has no one subnet.
  [[nodiscard]] virtual std::optional<InterfaceAddress> subnet_of(std::uint32_t address) const = 0;

  // These two ask the NIC, which is slow, so they may be called from any thread.

  /// Empty on sockets, where each Port::dropped is the port's own.
  [[nodiscard]] virtual std::optional<NicCounters> nic_counters() const { return std::nullopt; }
  /// The driver's own counters of errors and drops (DPDK's xstats), those that are not 0.
  [[nodiscard]] virtual std::vector<NamedCounter> driver_counters() const { return {}; }
};

/// Throws Error if settings contradict each other, or if one would have no effect.
void check(const NetworkOptions& options);
void check(const LineOptions& options);
void check(const SenderOptions& options);

/// Kernel sockets, whatever `nic` says. It needs only `port_dep`, which links no DPDK.
[[nodiscard]] std::unique_ptr<Network> open_socket_network(const NetworkOptions& options = {});

/// Needs `dpdk_port_dep`. The first device starts DPDK for the whole process, so open it before
/// other threads start. Throws Error.
[[nodiscard]] std::unique_ptr<Network> open_network(const NetworkOptions& options);

}  // namespace fanwire::port
