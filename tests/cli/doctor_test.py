"""`doctor`, on this machine and on made-up ones."""

import shutil

import pytest
from harness import files_under

NIC = "0000:3b:00.0"
CPU = "sys/devices/system/cpu"
NODE = "sys/devices/system/node"
CLOCK = "sys/devices/system/clocksource/clocksource0"
DEVICE = f"sys/bus/pci/devices/{NIC}"
PAGES = f"{NODE}/node1/hugepages/hugepages-2048kB"
LIMITS = "Max open files  1024  {}  files\nMax locked memory  {}  unlimited  bytes"


def mask(cpus):
    return f"{sum(1 << cpu for cpu in cpus):08x}"


def tuned_server():
    """Two nodes of four cores; CPU n + 8 is the sibling of n. The NIC is on node 1."""
    files = {
        f"{CPU}/online": "0-15",
        f"{CPU}/isolated": "6-7,14-15",
        f"{CPU}/nohz_full": "6-7,14-15",
        f"{NODE}/online": "0-1",
        f"{PAGES}/nr_hugepages": 512,
        f"{PAGES}/free_hugepages": 512,
        f"{CLOCK}/current_clocksource": "tsc",
        f"{CLOCK}/available_clocksource": "tsc hpet",
        f"{DEVICE}/numa_node": 1,
        f"{DEVICE}/iommu_group/type": "identity",
        "sys/class/net/eth1/device/numa_node": 0,
        "sys/kernel/mm/transparent_hugepage/enabled": "always [madvise] never",
        "proc/cpuinfo": "processor\t: 0\nflags\t\t: fpu constant_tsc nonstop_tsc",
        "proc/irq/default_smp_affinity": "00000000,00000f0f",
        "proc/self/limits": LIMITS.format(524288, "unlimited"),
        "proc/self/status": "Uid:\t998\t998\t998\t998",
        "proc/self/mounts": "/dev/b /fast\\040disk xfs rw 0 0\n/dev/a / btrfs rw 0 0\n"
        "tmpfs /fast tmpfs rw 0 0",
        "proc/sys/vm/max_map_count": 65530,
        "proc/sys/net/core/rmem_max": 1 << 26,
        "proc/sys/net/core/wmem_max": 1 << 22,
    }
    for node in (0, 1):
        cpus = [cpu for cpu in range(16) if cpu % 8 // 4 == node]
        files[f"{NODE}/node{node}/cpumap"] = mask(cpus)
        files[f"{NODE}/node{node}/distance"] = ("10 21", "21 10")[node]
        files[f"{NODE}/node{node}/meminfo"] = f"Node {node} MemTotal: 16777216 kB"
        for cpu in cpus:
            own = {
                "topology/core_id": cpu % 4,
                "topology/physical_package_id": node,
                "topology/core_cpus": mask([cpu % 8, cpu % 8 + 8]),
                "topology/package_cpus": mask(cpus),
                "cpufreq/scaling_governor": "performance",
                "cpuidle/state0/latency": 2,
                "cpuidle/state1/latency": 133,
                "cpuidle/state1/disable": 1,
            }
            files |= {f"{CPU}/cpu{cpu}/{name}": value for name, value in own.items()}
    return files


@pytest.fixture
def doctor(fanwire):
    """Runs it on the tuned server, after some changes. None removes a file."""
    root = fanwire.scratch / "root"

    def run(changes, *arguments, driver="vfio-pci", status=0):
        shutil.rmtree(root, ignore_errors=True)
        for name, value in (tuned_server() | changes).items():
            if value is not None:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_text(f"{value}\n")
        (root / DEVICE / "driver").symlink_to(f"../../drivers/{driver}")
        before = files_under(root)
        options = ["--root", root, "--dir", "/fast disk/streams", *arguments]
        done = fanwire.run("doctor", *options, status=status)
        assert files_under(root) == before
        return done

    return run


def warnings(done):
    found = (each for each in done.json()["findings"] if each["verdict"] == "warn")
    return {each["check"]: f"{each['text']} => {each['fix']}" for each in found}


def mounted(kind, options="rw"):
    return {"proc/self/mounts": f"/dev/a / {kind} {options} 0 0"}


def test_a_tuned_server_has_nothing_to_fix(doctor):
    report = doctor({}, "--nic", NIC, "--strict", "--json").json()
    assert report["cpus"] == [6, 7]
    assert {each["verdict"] for each in report["findings"]} == {"ok"}


FAULTS = [
    ({f"{CPU}/isolated": "6,14-15"}, "isolation", "CPU 7 => add isolcpus=managed_irq,domain,6-7,"),
    ({f"{CPU}/isolated": "6-7"}, "hyperthreads", "CPUs 14-15 => add isolcpus="),
    ({f"{CPU}/nohz_full": "(null)"}, "timer tick", "nohz_full=6-7,14-15 rcu_nocbs=6-7,14-15"),
    ({f"{CPU}/nohz_full": None}, "timer tick", "CONFIG_NO_HZ_FULL"),
    ({"proc/irq/default_smp_affinity": "ffff"}, "interrupts", "irqaffinity=0-5,8-13"),
    ({f"{CPU}/cpu7/cpufreq/scaling_governor": "powersave"}, "governor", "cpupower -c 7 freq"),
    ({f"{CPU}/cpu6/cpuidle/state1/disable": 0}, "idle states", "133 us"),
    ({f"{CLOCK}/current_clocksource": "hpet"}, "clock source", "echo tsc >"),
    ({"proc/cpuinfo": "flags : fpu"}, "clock source", "not steady"),
    ({f"{PAGES}/free_hugepages": 3}, "huge pages", f"echo 1024 > /{PAGES}/nr_hugepages"),
    ({"sys/kernel/mm/transparent_hugepage/enabled": "always [never]"}, "journal pages", "madvise"),
    ({"proc/self/limits": LIMITS.format(4096, "unlimited")}, "open files", "LimitNOFILE"),
    ({"proc/self/limits": LIMITS.format(524288, 65536)}, "locked memory", "64.0 KiB"),
    ({"proc/sys/vm/max_map_count": 1000}, "mappings", "sysctl -w vm.max_map_count"),
    (mounted("tmpfs"), "file system", "lost at a restart"),
    (mounted("nfs4"), "file system", "waits for a server"),
    (mounted("btrfs"), "file system", "copies on write"),
    (mounted("ext4", "ro,relatime"), "file system", "remount,rw /"),
    (mounted("ext4", "rw,nobarrier"), "file system", "remount,barrier /"),
]


@pytest.mark.parametrize("changes, check, expected", FAULTS)
def test_each_fault_is_found_alone_with_its_fix(doctor, changes, check, expected):
    found = warnings(doctor(changes, "--nic", NIC, "--cpu", "6,7", "--strict", "--json", status=1))
    assert list(found) == [check]
    assert expected in found[check]


def test_two_threads_of_one_core_are_named(doctor):
    found = warnings(doctor({}, "--cpu", 6, "--cpu", 14, "--json"))
    assert "CPUs 6,14 are threads of one core" in found["hyperthreads"]


@pytest.mark.parametrize("nic", ["eth1", "net_af_xdp0,iface=eth1"])
def test_a_nic_on_another_node_gives_the_distance_and_the_near_cpus(doctor, nic):
    assert warnings(doctor({}, "--nic", nic, "--json")) == {
        "NUMA": "eth1 is on node 0, but CPU 6 is on node 1, at distance 21 (local is 10)"
        " => choose among CPUs 0-3,8-11"
    }


def test_with_no_isolated_cpu_it_checks_the_last_core_near_the_nic(doctor):
    assert doctor({f"{CPU}/isolated": ""}, "--nic", "eth1", "--json").json()["cpus"] == [3]


def test_a_nic_that_the_kernel_holds_must_be_bound(doctor):
    found = warnings(doctor({}, "--nic", "3B:00.0,rx_low_latency=1", "--json", driver="ice"))
    assert found["NIC driver"].endswith(f"--bind=vfio-pci {NIC}")


def test_only_sockets_need_buffers_and_only_a_pci_device_needs_huge_pages(doctor):
    changes = {"proc/sys/net/core/rmem_max": 212992, f"{PAGES}/free_hugepages": 0}
    assert list(warnings(doctor(changes, "--json"))) == ["socket buffers"]
    assert list(warnings(doctor(changes, "--nic", NIC, "--json"))) == ["huge pages"]


def test_the_send_buffer_is_checked_too(doctor):
    found = warnings(doctor({"proc/sys/net/core/wmem_max": 212992}, "--json"))
    assert found["socket buffers"].endswith("=> sysctl -w net.core.wmem_max=4194304")


def test_what_the_host_lacks_is_named(fanwire, doctor):
    assert "no CPU 16: this host has CPUs 0-15" in doctor({}, "--cpu", 16, status=1).err
    assert 'no PCI device or interface "eth9"' in doctor({}, "--nic", "eth9", status=1).err
    assert "has no sys/" in fanwire.run("doctor", "--root", fanwire.scratch, status=1).err


def test_on_this_machine_each_warning_has_a_fix_and_nothing_is_made(fanwire):
    findings = fanwire.run("doctor", "--json").json()["findings"]
    checks = {"isolation", "hyperthreads", "NUMA", "huge pages", "governor", "clock source"}
    assert {each["check"] for each in findings} >= checks | {"open files", "file system", "disk"}
    assert all(each["fix"] for each in findings if each["verdict"] == "warn")
    text = fanwire.run("doctor", "--dir", fanwire.dir / "\x1b[2J").out.decode()
    assert all(each["fix"] in text for each in findings if each["fix"])
    assert "\\x1b[2J" in text and "\x1b" not in text
    assert not fanwire.dir.exists()
