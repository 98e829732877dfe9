// Follows a DPDK device's link on DPDK's own thread, since asking a NIC can take milliseconds.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.hpp"

namespace fanwire::port {

/// Its getters are for any thread. Nothing is published through them, so they are relaxed.
class DpdkLink {
 public:
  /// `interface_index` is that of the kernel interface under a virtual device, or else 0.
  DpdkLink(std::uint16_t device_id, unsigned interface_index);
  DpdkLink(const DpdkLink&) = delete;
  DpdkLink& operator=(const DpdkLink&) = delete;
  ~DpdkLink();

  /// For a device that has just started. With `lasting`, it is looked at only this once.
  void watch(bool lasting);
  /// Makes no further call on the device.
  void pause() noexcept;

  [[nodiscard]] bool up() const noexcept { return up_.load(std::memory_order_relaxed); }
  /// How often it has come up.
  [[nodiscard]] std::uint32_t rises() const noexcept {
    return rises_.load(std::memory_order_relaxed);
  }
  /// Whether the driver has asked for a reset since the last call.
  [[nodiscard]] bool take_reset_request() noexcept {
    return reset_wanted_.load(std::memory_order_relaxed) &&
           reset_wanted_.exchange(false, std::memory_order_relaxed);
  }

 private:
  static void on_alarm(void* self) noexcept;
  void look() noexcept;
  [[nodiscard]] bool kernel_reported_change() const noexcept;
  [[nodiscard]] bool kernel_link_up() const noexcept;

  std::uint16_t device_id_;
  unsigned interface_index_;
  // The af_xdp and af_packet drivers say "up" whatever the cable does, so the kernel is asked.
  std::optional<base::Fd> kernel_;
  std::atomic<bool> up_ = false;
  std::atomic<std::uint32_t> rises_ = 0;
  std::atomic<bool> changed_ = false;  // Tells of a flap that fell between two looks.
  std::atomic<bool> reset_wanted_ = false;
};

}  // namespace fanwire::port
