#include "port/dpdk_link.hpp"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <rte_alarm.h>
#include <rte_ethdev.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <thread>

#include "base/error.hpp"
#include "port/dpdk_runtime.hpp"

namespace fanwire::port {
namespace {

constexpr std::uint64_t look_interval_us = 50'000;

int raise_flag(std::uint16_t, rte_eth_event_type, void* flag, void*) {
  static_cast<std::atomic<bool>*>(flag)->store(true, std::memory_order_relaxed);
  return 0;
}

void stop_listening(std::uint16_t id, rte_eth_event_type event, std::atomic<bool>& flag) noexcept {
  // DPDK refuses while the callback runs.
  while (rte_eth_dev_callback_unregister(id, event, raise_flag, &flag) == -EAGAIN) {
    std::this_thread::yield();
  }
}

}  // namespace

DpdkLink::DpdkLink(std::uint16_t device_id, unsigned interface_index)
    : device_id_(device_id), interface_index_(interface_index) {
  if (interface_index != 0) {
    const std::string action = "cannot follow the kernel's links";
    kernel_.emplace(socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE));
    if (!*kernel_) base::fail_errno("{}", action);
    const sockaddr_nl links{AF_NETLINK, 0, 0, RTMGRP_LINK};
    if (bind(kernel_->get(), reinterpret_cast<const sockaddr*>(&links), sizeof links) != 0) {
      base::fail_errno("{}", action);
    }
  }
  rte_eth_dev_callback_register(device_id, RTE_ETH_EVENT_INTR_LSC, raise_flag, &changed_);
  rte_eth_dev_callback_register(device_id, RTE_ETH_EVENT_INTR_RESET, raise_flag, &reset_wanted_);
}

DpdkLink::~DpdkLink() {
  pause();
  stop_listening(device_id_, RTE_ETH_EVENT_INTR_LSC, changed_);
  stop_listening(device_id_, RTE_ETH_EVENT_INTR_RESET, reset_wanted_);
}

void DpdkLink::watch(bool lasting) {
  look();
  if (lasting) return;
  dpdk::check(rte_eal_alarm_set(look_interval_us, on_alarm, this), "cannot watch a DPDK link");
}

void DpdkLink::pause() noexcept {
  rte_eal_alarm_cancel(on_alarm, this);  // It waits for one that is running.
  up_.store(false, std::memory_order_relaxed);
}

void DpdkLink::on_alarm(void* self) noexcept {
  static_cast<DpdkLink*>(self)->look();
  rte_eal_alarm_set(look_interval_us, on_alarm, self);
}

void DpdkLink::look() noexcept {
  bool changed = changed_.exchange(false, std::memory_order_relaxed);
  if (kernel_ && kernel_reported_change()) changed = true;
  rte_eth_link link{};
  const bool now_up = rte_eth_link_get_nowait(device_id_, &link) == 0 &&
                      link.link_status == RTE_ETH_LINK_UP && (!kernel_ || kernel_link_up());
  const bool was_up = up_.exchange(now_up, std::memory_order_relaxed);
  if (now_up && (changed || !was_up)) rises_.fetch_add(1, std::memory_order_relaxed);
}

bool DpdkLink::kernel_reported_change() const noexcept {
  constexpr int messages_max = 1024;
  struct {
    nlmsghdr header;
    ifinfomsg link;
  } message{};  // The rest of each is cut off.
  bool changed = false;
  for (int count = 0; count < messages_max; ++count) {
    if (recv(kernel_->get(), &message, sizeof message, 0) < 0) return changed || errno == ENOBUFS;
    if (message.link.ifi_index == static_cast<int>(interface_index_)) changed = true;
  }
  return changed;
}

bool DpdkLink::kernel_link_up() const noexcept {
  ifreq request{};
  request.ifr_ifindex = static_cast<int>(interface_index_);
  return ioctl(kernel_->get(), SIOCGIFNAME, &request) == 0 &&
         ioctl(kernel_->get(), SIOCGIFFLAGS, &request) == 0 &&
         (request.ifr_flags & IFF_RUNNING) != 0;
}

}  // namespace fanwire::port
