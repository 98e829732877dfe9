#include "doctor/checks.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "escape.hpp"
#include "fanwire/types.hpp"
#include "figures.hpp"
#include "port/nic_name.hpp"

namespace fanwire::cli::doctor {
namespace {

namespace fs = std::filesystem;
using enum Verdict;

constexpr std::uint64_t mib = std::uint64_t{1} << 20;
constexpr std::uint64_t huge_bytes_wanted = 128 * mib;
constexpr std::uint64_t subscribers_wanted = 10'000;

template <class Test>
Cpus those(const Cpus& cpus, Test test) {
  Cpus chosen;
  std::ranges::copy_if(cpus, std::inserter(chosen, chosen.end()), test);
  return chosen;
}

Cpus without(const Cpus& cpus, const Cpus& others) {
  return those(cpus, [&](unsigned cpu) { return !others.contains(cpu); });
}

bool contains(const std::vector<std::string>& words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

std::string named(const Cpus& cpus) {
  return (cpus.size() == 1 ? "CPU " : "CPUs ") + list_text(cpus);
}

std::string at_boot(std::string_view arguments) {
  return fmt::format("add {} to GRUB_CMDLINE_LINUX in /etc/default/grub; update-grub; reboot",
                     arguments);
}

fs::path of_cpu(unsigned cpu, std::string_view file) {
  return fmt::format("/sys/devices/system/cpu/cpu{}/{}", cpu, file);
}

struct Nic {
  std::string name;
  fs::path device = {};  ///< In /sys. Empty if it is virtual.
  bool on_pci = false;   ///< DPDK drives it, and no kernel interface is involved.
  std::optional<unsigned> node = {};
};

std::optional<Nic> find_nic(const Machine& machine, const std::string& arguments) {
  if (arguments.empty()) return std::nullopt;
  Nic nic{std::string(port::nic_name(arguments))};
  const fs::path interface = "/sys/class/net/" + nic.name;
  // DPDK takes an address without its domain too.
  const bool lacks_domain = std::ranges::count(nic.name, ':') == 1;
  const fs::path pci = (lacks_domain ? "/sys/bus/pci/devices/0000:" : "/sys/bus/pci/devices/") +
                       absl::AsciiStrToLower(nic.name);
  if (!nic.name.empty() && machine.has(interface)) {
    if (machine.has(interface / "device")) nic.device = interface / "device";
  } else if (!nic.name.empty() && machine.has(pci)) {
    nic = {pci.filename(), pci, true};
  } else if (!nic.name.starts_with("net_")) {
    throw Error(fmt::format("there is no PCI device or interface {}", quote(nic.name)));
  }
  if (!nic.device.empty()) nic.node = machine.number(nic.device / "numa_node");  // Or -1.
  return nic;
}

class Examination {
 public:
  Examination(const Machine& machine, const Intent& intent)
      : machine_(machine),
        dir_(intent.dir),
        nic_(find_nic(machine, intent.nic)),
        isolated_(machine.cpu_list("/sys/devices/system/cpu/isolated")),
        cpus_(choose_cpus(intent.cpus)),
        cores_(machine.whole_cores(cpus_)),
        others_(without(machine.cpus(), cores_)) {}

  [[nodiscard]] Report report() const {
    Report report{cpus_,
                  {isolation(), hyperthreads(), timer_tick(), interrupts(), governor(),
                   idle_states(), clock_source(), numa(), huge_pages(), transparent_huge_pages()}};
    if (uses_pci()) report.findings.insert(report.findings.end(), {driver(), locked_memory()});
    report.findings.insert(report.findings.end(),
                           {descriptors(), mappings(), socket_buffers(), file_system()});
    if (machine_.is_this_host()) report.findings.push_back(room());
    return report;
  }

 private:
  [[nodiscard]] bool uses_pci() const { return nic_ && nic_->on_pci; }

  [[nodiscard]] Cpus near_nic() const {
    return nic_ && nic_->node ? machine_.cpus_of_node(*nic_->node) : Cpus{};
  }

  [[nodiscard]] Cpus choose_cpus(const Cpus& given) const {
    const Cpus all = machine_.cpus();
    if (const Cpus unknown = without(given, all); !unknown.empty()) {
      throw Error(
          fmt::format("there is no CPU {}: this host has {}", *unknown.begin(), named(all)));
    }
    if (!given.empty()) return given;
    const auto is_first_thread = [&](unsigned cpu) {
      return *machine_.whole_cores({cpu}).begin() == cpu;
    };
    if (!isolated_.empty()) {
      return those(isolated_, [&](unsigned cpu) {
        return is_first_thread(cpu) || !isolated_.contains(*machine_.whole_cores({cpu}).begin());
      });
    }
    return {*those(near_nic().empty() ? all : near_nic(), is_first_thread).rbegin()};
  }

  /// For a boot argument that replaces the one in force.
  [[nodiscard]] std::string cores_and(Cpus already) const {
    already.insert(cores_.begin(), cores_.end());
    return list_text(already);
  }

  [[nodiscard]] Finding isolation() const {
    constexpr auto check = "isolation";
    if (others_.empty()) {
      return {check, warn, "no core is left for the kernel and the engine's other threads",
              "spin on fewer cores, or serve with --idle adaptive"};
    }
    const Cpus shared = without(cpus_, isolated_);
    if (shared.empty()) return {check, ok, "no other task is scheduled on " + named(cpus_)};
    return {check, warn, "other tasks are scheduled on " + named(shared),
            at_boot("isolcpus=managed_irq,domain," + cores_and(isolated_))};
  }

  [[nodiscard]] Finding hyperthreads() const {
    constexpr auto check = "hyperthreads";
    for (const unsigned cpu : cpus_) {
      const Cpus core = machine_.whole_cores({cpu});
      const Cpus rivals = those(core, [&](unsigned other) { return cpus_.contains(other); });
      if (rivals.size() > 1) {
        return {check, warn, named(rivals) + " are threads of one core",
                "give each spinning thread a core of its own, and leave its sibling idle"};
      }
    }
    const Cpus siblings = without(cores_, cpus_);
    if (siblings.empty()) return {check, ok, "no sibling is seen for " + named(cpus_)};
    const Cpus busy = without(siblings, isolated_);
    if (busy.empty()) return {check, ok, "the siblings are isolated too: " + named(siblings)};
    return {check, warn, "other tasks can run on the same core, through " + named(busy),
            at_boot("isolcpus=managed_irq,domain," + cores_and(isolated_))};
  }

  [[nodiscard]] Finding timer_tick() const {
    constexpr auto check = "timer tick";
    constexpr auto file = "/sys/devices/system/cpu/nohz_full";
    if (!machine_.has(file)) {
      return {check, warn, "this kernel cannot stop its tick on a busy CPU",
              "use a kernel with CONFIG_NO_HZ_FULL, as Debian's has"};
    }
    const Cpus tickless = machine_.cpu_list(file);
    const Cpus ticking = without(cpus_, tickless);
    if (ticking.empty()) return {check, ok, "it stops on " + named(cpus_)};
    return {check, warn, "it interrupts " + named(ticking),
            at_boot(fmt::format("nohz_full={0} rcu_nocbs={0}", cores_and(tickless)))};
  }

  [[nodiscard]] Finding interrupts() const {
    constexpr auto check = "interrupts";
    const Cpus targets = machine_.cpu_mask("/proc/irq/default_smp_affinity");
    if (targets.empty()) return {check, note, "their default CPUs cannot be read"};
    const Cpus hit = without(cores_, without(cores_, targets));
    if (hit.empty()) return {check, ok, "by default they go to " + named(targets)};
    const Cpus spare = without(others_, isolated_);
    if (spare.empty()) return {check, note, "no other core is left to take them"};
    return {check, warn, "devices may interrupt " + named(hit),
            at_boot("irqaffinity=" + list_text(spare))};
  }

  [[nodiscard]] Finding governor() const {
    constexpr auto check = "governor";
    const auto of = [&](unsigned cpu) {
      return machine_.text(of_cpu(cpu, "cpufreq/scaling_governor"));
    };
    const Cpus governed = those(cpus_, [&](unsigned cpu) { return !of(cpu).empty(); });
    if (governed.empty()) {
      return {check, note, "there is none: the firmware or hypervisor sets the speed"};
    }
    const Cpus slow = those(governed, [&](unsigned cpu) { return of(cpu) != "performance"; });
    if (slow.empty()) return {check, ok, "performance"};
    return {check, warn, fmt::format("{} slows {}", of(*slow.begin()), named(slow)),
            fmt::format("cpupower -c {} frequency-set -g performance", list_text(slow))};
  }

  [[nodiscard]] Finding idle_states() const {
    constexpr auto check = "idle states";
    constexpr std::uint64_t wake_us_max = 10;
    std::uint64_t slowest_us = 0;
    for (const unsigned cpu : cpus_) {
      for (unsigned index = 0;; ++index) {
        const fs::path state = of_cpu(cpu, fmt::format("cpuidle/state{}", index));
        const auto wake_us = machine_.number(state / "latency");
        if (!wake_us) break;
        if (machine_.number(state / "disable") != 1U) slowest_us = std::max(slowest_us, *wake_us);
      }
    }
    if (slowest_us <= wake_us_max) return {check, ok, "no deep one is enabled"};
    return {check, warn, fmt::format("a thread that sleeps may take {} us to wake", slowest_us),
            fmt::format("cpupower -c {} idle-set -D {}", list_text(cpus_), wake_us_max + 1)};
  }

  [[nodiscard]] Finding clock_source() const {
    constexpr auto check = "clock source";
    const fs::path folder = clock_folder;
    const std::string current = machine_.text(folder / "current_clocksource");
    if (current.empty()) return {check, note, "it cannot be read"};
    const auto flags = machine_.words_after("/proc/cpuinfo", "flags");
    if (!flags.empty() && !(contains(flags, "constant_tsc") && contains(flags, "nonstop_tsc"))) {
      return {check, warn, current + ", and the time-stamp counter is not steady",
              "in a virtual machine, pass the host's invariant TSC on (QEMU: -cpu host,+invtsc)"};
    }
    if (current == "tsc") return {check, ok, "tsc"};
    const bool offered =
        contains(machine_.words_after(folder / "available_clocksource", ""), "tsc");
    return {check, warn, current + ", which is slower to read than tsc",
            offered
                ? fmt::format("echo tsc > {}/current_clocksource", folder.string())
                : "see why the kernel gave it up (dmesg | grep -i tsc), and update the firmware"};
  }

  [[nodiscard]] Finding numa() const {
    constexpr auto check = "NUMA";
    if (machine_.node_count() < 2) return {check, ok, "there is one node"};
    const unsigned first = machine_.node_of(*cpus_.begin());
    const unsigned home = nic_ && nic_->node ? *nic_->node : first;
    const Cpus near = machine_.cpus_of_node(home);
    const Cpus far = without(cpus_, near);
    const std::string anchor = nic_ && nic_->node ? nic_->name : named({*cpus_.begin()});
    if (!far.empty()) {
      const unsigned node = machine_.node_of(*far.begin());
      const auto distance = machine_.distance(home, node);
      return {check, warn,
              fmt::format("{} is on node {}, but CPU {} is on node {}{}", anchor, home,
                          *far.begin(), node,
                          distance ? fmt::format(", at distance {} (local is 10)", *distance) : ""),
              near.empty() ? "move the NIC to a slot of a node that has CPUs"
                           : "choose among " + named(near)};
    }
    if (!nic_) return {check, note, "give --nic to check the distance to it"};
    if (!nic_->node) return {check, note, "the kernel knows no node for " + nic_->name};
    return {check, ok, fmt::format("{} and {} are on node {}", anchor, named(cpus_), home)};
  }

  [[nodiscard]] Finding huge_pages() const {
    constexpr auto check = "huge pages";
    const unsigned node = nic_ && nic_->node ? *nic_->node : machine_.node_of(*cpus_.begin());
    fs::path folder = fmt::format("/sys/devices/system/node/node{}/hugepages", node);
    if (!machine_.has(folder)) folder = "/sys/kernel/mm/hugepages";
    const fs::path small = folder / "hugepages-2048kB";
    const std::uint64_t free =
        machine_.number(small / "free_hugepages").value_or(0) * 2 * mib +
        machine_.number(folder / "hugepages-1048576kB/free_hugepages").value_or(0) * 1024 * mib;
    const std::string text = fmt::format("{} free on node {}", bytes_text(free), node);
    if (free >= huge_bytes_wanted) return {check, ok, text};
    const std::string fix =
        fmt::format("echo {} > {}/nr_hugepages",
                    machine_.number(small / "nr_hugepages").value_or(0) + 512, small.string());
    if (!uses_pci()) return {check, note, text + "; only a PCI device needs them", fix};
    return {check, warn, fmt::format("{}, and DPDK needs {}", text, bytes_text(huge_bytes_wanted)),
            fix};
  }

  [[nodiscard]] Finding transparent_huge_pages() const {
    constexpr auto check = "journal pages";
    constexpr auto file = "/sys/kernel/mm/transparent_hugepage/enabled";
    const auto modes = machine_.words_after(file, "");
    if (modes.empty()) {
      return {check, warn, "this kernel has no transparent huge pages",
              "use a kernel with CONFIG_TRANSPARENT_HUGEPAGE, as Debian's has"};
    }
    if (!contains(modes, "[never]")) return {check, ok, "transparent huge pages are on"};
    return {check, warn, "transparent huge pages are off, so appending faults more",
            fmt::format("echo madvise > {}", file)};
  }

  [[nodiscard]] Finding driver() const {
    constexpr auto check = "NIC driver";
    const std::string name = machine_.link_name(nic_->device / "driver");
    // Mellanox's DPDK drivers work through the kernel's.
    if (contains({"vfio-pci", "igb_uio", "uio_pci_generic", "mlx4_core", "mlx5_core"}, name)) {
      return {check, ok, name};
    }
    const std::string bind = "modprobe vfio-pci; dpdk-devbind.py --bind=vfio-pci " + nic_->name;
    return {check, warn,
            fmt::format("{} is bound to {}", nic_->name, name.empty() ? "no driver" : name),
            machine_.has(nic_->device / "iommu_group")
                ? bind
                : at_boot("intel_iommu=on iommu=pt") + "; " + bind};
  }

  [[nodiscard]] Finding locked_memory() const {
    constexpr auto check = "locked memory";
    const auto limit = machine_.limit("Max locked memory");
    const auto user = machine_.words_after("/proc/self/status", "Uid:");
    if (user.size() > 1 && user[1] == "0") return {check, ok, "root has no limit"};
    if (!limit) return {check, note, "the limit cannot be read"};
    if (limit->soft > huge_bytes_wanted) return {check, ok, "the limit covers DPDK's huge pages"};
    return {check, warn,
            fmt::format("the limit is {}, and vfio locks all of DPDK's", bytes_text(limit->soft)),
            "set LimitMEMLOCK=infinity in the unit, or memlock in /etc/security/limits.conf"};
  }

  // The command raises its own soft limit.
  [[nodiscard]] Finding descriptors() const {
    constexpr auto check = "open files";
    constexpr std::uint64_t per_subscriber = 3;
    const auto limit = machine_.limit("Max open files");
    if (!limit) return {check, note, "the limit cannot be read"};
    const std::string text = fmt::format("the hard limit is {}", limit->hard);
    if (limit->hard / per_subscriber > subscribers_wanted) return {check, ok, text};
    return {check, warn,
            fmt::format("{}: about {} subscribing processes", text, limit->hard / per_subscriber),
            "set LimitNOFILE=524288 in the unit, or nofile in /etc/security/limits.conf"};
  }

  [[nodiscard]] Finding mappings() const {
    constexpr auto check = "mappings";
    constexpr std::uint64_t per_subscriber = 2;
    const auto limit = machine_.number("/proc/sys/vm/max_map_count");
    if (!limit) return {check, note, "the limit cannot be read"};
    const std::string text = fmt::format("vm.max_map_count is {}: about {} subscribing processes",
                                         *limit, *limit / per_subscriber);
    if (*limit / per_subscriber > subscribers_wanted) return {check, ok, text};
    return {check, warn, text, "sysctl -w vm.max_map_count=1048576"};
  }

  [[nodiscard]] Finding socket_buffers() const {
    constexpr auto check = "socket buffers";
    if (uses_pci()) return {check, ok, "DPDK uses none"};
    std::string text;
    std::string settings;
    for (const auto& [name, wanted] : {std::pair{"rmem_max", 64 * mib}, {"wmem_max", 4 * mib}}) {
      const auto limit = machine_.number(fs::path("/proc/sys/net/core") / name);
      if (!limit) return {check, note, fmt::format("net.core.{} cannot be read", name)};
      text += fmt::format("{}{} is {}", text.empty() ? "" : " and ", name, bytes_text(*limit));
      if (*limit < wanted) settings += fmt::format(" net.core.{}={}", name, wanted);
    }
    if (settings.empty()) return {check, ok, text};
    return {check, warn, text + ", so without CAP_NET_ADMIN a burst may not fit",
            "sysctl -w" + settings};
  }

  [[nodiscard]] Finding file_system() const {
    constexpr auto check = "file system";
    constexpr auto move = "point --dir at ext4 or XFS on a local disk";
    const auto mount = machine_.mount_of(dir_);
    if (!mount) return {check, note, "the mounts cannot be read"};
    const std::string& type = mount->type;
    const std::string text = fmt::format("{} is on {}", dir_.string(), type);
    const auto is = [&](const std::vector<std::string>& types) { return contains(types, type); };
    if (contains(mount->options, "ro")) {
      return {check, warn, text + ", which is read-only", "mount -o remount,rw " + mount->point};
    }
    if (is({"tmpfs", "ramfs"})) {
      return {check, warn, text + ", which takes memory and is lost at a restart", move};
    }
    if (is({"btrfs", "zfs", "bcachefs"})) {
      return {check, warn, text + ", which copies on write, so space cannot be reserved", move};
    }
    if (is({"nfs", "nfs4", "cifs", "smb3", "ceph", "9p", "virtiofs"}) || type.starts_with("fuse")) {
      return {check, warn, text + ", where a page fault waits for a server", move};
    }
    if (type == "overlay") {
      return {check, warn, text + ", which goes with its container", "mount a volume there"};
    }
    if (!is({"ext4", "xfs"})) return {check, note, text + ", which has not been tried", move};
    if (contains(mount->options, "nobarrier") || contains(mount->options, "barrier=0")) {
      return {check, warn, text + " without barriers, so a power cut can undo a flush",
              "mount -o remount,barrier " + mount->point};
    }
    return {check, ok, text};
  }

  [[nodiscard]] Finding room() const {
    constexpr auto check = "disk";
    constexpr std::uint64_t wanted = 1024 * mib;
    fs::path folder = dir_;
    while (!machine_.has(folder)) folder = folder.parent_path();
    if (!is_directory(folder) || access(folder.c_str(), W_OK | X_OK) != 0) {
      return {check, warn, "this user cannot make streams in " + folder.string(),
              "run as the engine's user, or give another --dir"};
    }
    const fs::space_info space = fs::space(folder);
    const std::string text =
        fmt::format("{} of {} is free", bytes_text(space.available), bytes_text(space.capacity));
    if (space.available >= std::max(wanted, space.capacity / 20)) return {check, ok, text};
    return {check, warn, text, "make room, and serve with --retain-free or --retain-bytes"};
  }

  const Machine& machine_;
  fs::path dir_;
  std::optional<Nic> nic_;
  Cpus isolated_;
  Cpus cpus_;
  Cpus cores_;   // cpus_, with their siblings.
  Cpus others_;  // All the rest.
};

}  // namespace

Report examine(const Machine& machine, const Intent& intent) {
  return Examination(machine, intent).report();
}

}  // namespace fanwire::cli::doctor
