// A DPDK device as a host on the network, shared by its ports.
#pragma once

#include <functional>

#include "fanwire/detail/clock.hpp"
#include "port/dpdk_transmitter.hpp"
#include "port/nic_clock.hpp"

namespace fanwire::port {

class DpdkPort;

class DpdkNetwork final : public Network {
 public:
  using Clock = std::function<Instant()>;

  /// Opens `options.nic`. ARP and IGMP go by `clock`, or by default the steady one.
  explicit DpdkNetwork(const NetworkOptions& options, const Clock& clock = {});
  /// On a device that is open already, and outlives it.
  DpdkNetwork(DpdkDevice& device, const NetworkOptions& options, const Clock& clock = {});
  ~DpdkNetwork() override;

  [[nodiscard]] std::unique_ptr<Port> open_line(const LineOptions& options) override;
  [[nodiscard]] std::unique_ptr<Port> open_sender(const SenderOptions& options) override;
  void keep_route(std::uint32_t address) override;
  [[nodiscard]] std::optional<InterfaceAddress> subnet_of(std::uint32_t address) const override;
  [[nodiscard]] std::optional<NicCounters> nic_counters() const override;
  [[nodiscard]] std::vector<NamedCounter> driver_counters() const override;

  [[nodiscard]] DpdkDevice& device() noexcept { return device_; }

 private:
  friend class DpdkPort;

  DpdkNetwork(std::unique_ptr<DpdkDevice> owned, DpdkDevice* borrowed,
              const NetworkOptions& options, const Clock& clock);

  void attach(DpdkPort& port);
  void detach(DpdkPort& port) noexcept;
  void arrange_ports();
  void check_own(std::uint32_t address) const;
  [[nodiscard]] std::uint16_t free_port_number();

  /// The port that names a datagram most exactly, or null.
  [[nodiscard]] DpdkPort* port_for(const Datagram& datagram) const noexcept;
  /// Takes a frame that is for no port, and counts it.
  void on_other_frame(Bytes frame, std::uint16_t vlan, FrameKind kind) noexcept;
  /// Whether the device may be read, once `read_blocked_` has said that it may not.
  [[nodiscard]] bool unblock() noexcept;

  /// Reading a clock costs more than an empty poll, so most polls leave the chores out.
  void count_poll() {
    if (--polls_until_chores_ == 0) [[unlikely]] {
      do_chores();
    }
  }
  void do_chores();
  void follow_nic_clock() noexcept;

  std::uint32_t polls_until_chores_ = 1;
  bool read_blocked_ = false;  // By a reset, or by a port that has no room for another burst.
  bool running_ = true;
  std::unique_ptr<DpdkDevice> owned_;
  DpdkDevice& device_;
  bool verify_checksums_;
  std::size_t ports_max_;
  Log log_;
  Clock clock_;
  Instant now_;
  std::uint32_t link_rises_ = 0;
  std::minstd_rand random_{std::random_device()()};
  DpdkTransmitter transmitter_;
  IpHost host_;
  std::vector<DpdkPort*> ports_;  // The oldest first.

  NicClock nic_clock_{false};
  Instant clock_reading_due_ = never;
  fanwire::detail::FastClock wall_clock_;
};

}  // namespace fanwire::port
