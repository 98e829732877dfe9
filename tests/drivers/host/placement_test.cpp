#include "host/placement.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <thread>

#include "drivers/port/test_bytes.hpp"

namespace fanwire::host {
namespace {

std::string object(std::string_view type, unsigned index, unsigned cpus, unsigned nodes,
                   const std::string& children = {}) {
  return fmt::format(R"(<object type="{0}" os_index="{1}" cpuset="{2:#x}" complete_cpuset="{2:#x}")"
                     R"( nodeset="{3:#x}" complete_nodeset="{3:#x}">{4}</object>)",
                     type, index, cpus, nodes, children);
}

/// CPUs 4N to 4N + 3, in two cores of two threads, and the NIC `ethN` at 0000:1N:00.0.
std::string package(unsigned number) {
  const unsigned cpus = 0xFU << (4 * number);
  const unsigned node = 1U << number;
  std::string children = object("NUMANode", number, cpus, node);
  for (const unsigned cpu : {4 * number, 4 * number + 2}) {
    children += object("Core", cpu, 3U << cpu, node,
                       object("PU", cpu, 1U << cpu, node) + object("PU", cpu + 1, 2U << cpu, node));
  }
  children += fmt::format(
      R"(<object type="PCIDev" pci_busid="0000:1{0}:00.0" pci_type="0200 [8086:1592] [0:0] 02">)"
      R"(<object type="OSDev" name="eth{0}" osdev_type="2"/></object>)",
      number);
  return object("Package", number, cpus, node, children);
}

TEST(placement, a_nic_gets_the_last_core_of_its_own_package) {
  const port::testing::ScratchFile machine(R"(<topology version="2.0">)" +
                                           object("Machine", 0, 0xFF, 3, package(0) + package(1)) +
                                           "</topology>");
  setenv("HWLOC_XMLFILE", machine.path().c_str(), 1);
  EXPECT_EQ(cpu_near("0000:10:00.0"), 2U);
  EXPECT_EQ(cpu_near("10:00.0,rx_low_latency=1"), 2U);
  EXPECT_EQ(cpu_near("0000:11:00.0"), 6U);
  EXPECT_EQ(cpu_near("net_af_xdp0,iface=eth0,busy_budget=0"), 2U);
  EXPECT_EQ(cpu_near("net_pcap0,tx_iface=eth1,rx_iface=eth0"), 2U);
  EXPECT_EQ(cpu_near("net_pcap0,rx_pcap=file"), 6U);
  unsetenv("HWLOC_XMLFILE");
}

TEST(placement, only_allowed_cpus_are_chosen_and_a_thread_keeps_its_last_one) {
  std::jthread([] {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int left = CPU_COUNT(&cpus); left > 0; --left) {
      const unsigned chosen = cpu_near({});
      EXPECT_TRUE(CPU_ISSET(chosen, &cpus));
      base::keep_thread_off(chosen);
      sched_getaffinity(0, sizeof cpus, &cpus);
      EXPECT_EQ(CPU_COUNT(&cpus), std::max(left - 1, 1));
    }
  });
}

}  // namespace
}  // namespace fanwire::host
