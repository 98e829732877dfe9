"""`latency` between two hosts: network namespaces on a veth cable, which is no NIC."""

import os

import pytest
from latency_test import SHORT, assert_whole
from namespaces import Namespace

ADDRESSES = {"near": "192.0.2.1", "far": "192.0.2.2"}


@pytest.fixture
def start(fanwire):
    """Starts `latency` at one end of the cable, on a CPU of that end's own."""
    cpus = sorted(os.sched_getaffinity(0))
    with Namespace() as near, Namespace() as far:
        near.run(f"ip link add near type veth peer name far netns {far.pid}; ip link set near up")
        far.run("ip link set far up")
        ends = {"near": (near, cpus[0], "far"), "far": (far, cpus[-1], "near")}

        def at(name, *arguments, nic=None):
            host, cpu, other = ends[name]
            own, peer = ADDRESSES[name], ADDRESSES[other]
            options = ["--cpu", cpu, "--listen", f"{own}:7000", "--connect", f"{peer}:7000"]
            if nic:
                options += ["--nic", f"{nic},iface={name}", "--ip", f"{own}/24"]
            else:
                host.run(f"ip address replace {own}/24 dev {name}")
            host.adopt(fanwire)
            return fanwire.start("latency", *options, *arguments)

        yield at


@pytest.mark.parametrize("nic", [None, "net_af_xdp0"], ids=["sockets", "af_xdp"])
def test_round_trips_are_all_timed_beside_bare_datagrams(fanwire, start, nic):
    echo = start("far", "--echo", "--open", nic=nic)
    sweep = ["--rate", "2k", "--size", "40,4KiB", "--subscribers", 3, *SHORT]
    report = start("near", "--open", *sweep, "--json", nic=nic).wait().json()
    assert report["round_trip"] and ("DPDK" in report["path"]) == bool(nic)
    assert [run["payload_bytes"] for run in report["runs"]] == [40, 4096]
    for run in report["runs"]:
        assert_whole(run)
    assert report["floor"]["count"] > 0
    echo.stop()
    assert os.listdir(fanwire.dir) == []


def test_one_echo_serves_caller_after_caller_but_only_with_its_secret(fanwire, start):
    right, wrong = (["--secret-file", fanwire.file(text * 32)] for text in (b"r", b"w"))
    assert "--secret-file" in start("far", "--echo").wait(2).err
    echo = start("far", "--echo", *right)
    for _ in range(2):
        caller = start("near", *right, *SHORT, "--keyed", "--subscribers", 2, "--json")
        report = caller.wait().json()
        assert "encrypted" in report["path"]
        assert_whole(report["runs"][0])
    refused = start("near", *wrong, "--patience", "500ms").wait(1)
    assert "no `fanwire latency --echo` serves at 192.0.2.2:7000" in refused.err
    echo.stop()


def test_an_echo_that_dies_is_named_and_costs_no_finished_run(fanwire, start):
    echo = start("far", "--echo", "--open")
    hgrm = fanwire.scratch / "hgrm"
    sweep = ["--rate", ",".join(map(str, range(100, 300))), "--duration", "50ms", "--hgrm", hgrm]
    echo.wait_for_err("echoing")
    caller = start("near", "--open", *sweep, "--patience", "3s")
    caller.wait_for_lines(6)
    echo.stop()
    assert "192.0.2.2:7000" in caller.wait(1).err
    assert (hgrm / "rate100-bytes40-subs1.hgrm").exists()
