"""Who waits when one of an engine's threads is held up, while it serves other hosts."""

import ctypes
import os
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import Line, assert_exactly, numbered
from namespaces import Namespace

ADDRESS = "192.0.2.1:7400"
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT, WAIT_ALL = 17, 0x4206, 0x4207, 0x40000000


@pytest.fixture
def serve_on_dpdk(fanwire):
    """Gives the engine, and a subscriber on the other host that has read ten messages."""
    with Namespace() as server, Namespace() as desk:
        server.run(f"ip link add far type veth peer name near netns {desk.pid}; ip link set far up")
        desk.run("ip address add 192.0.2.2/24 dev near; ip link set near gso_max_segs 1 up")

        def start(*arguments):
            nic = ["--nic", "net_af_xdp0,iface=far", "--ip", "192.0.2.1/24", "--idle", "adaptive"]
            engine = server.serve(fanwire, "s", "--listen", ADDRESS, "--open", *nic, *arguments)
            fanwire.run("pub", "s", input=numbered(1, 10))
            launcher = fanwire.launcher
            reading = ["--connect", ADDRESS, "--from", 1, "--format", "tsv"]
            remote = desk.adopt(fanwire).start("sub", "s", *reading)
            fanwire.launcher = launcher
            remote.wait_for_lines(10)
            return engine, remote

        yield start


def threads(engine, name):
    tasks = Path(f"/proc/{engine.popen.pid}/task").iterdir()
    return [int(task.name) for task in tasks if (task / "comm").read_text() == name + "\n"]


@contextmanager
def frozen(thread):
    """Stops one thread, as a wait for the disk would."""
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(PTRACE_SEIZE, thread, None, None) != 0:
        pytest.skip("cannot trace a thread")
    assert ptrace(PTRACE_INTERRUPT, thread, None, None) == 0
    os.waitpid(thread, WAIT_ALL)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, thread, None, None)


def test_a_gateway_that_is_held_up_does_not_pause_the_live_path(fanwire, serve_on_dpdk):
    engine, remote = serve_on_dpdk()
    (gateway,) = threads(engine, "fw-gateway")
    with frozen(gateway):
        fanwire.run("pub", "s", input=numbered(11, 20_000))
        assert_exactly(fanwire.stored_rows("s"), range(1, 20_001))
    remote.wait_for_lines(20_000)
    assert_exactly(remote.rows(), range(1, 20_001))
    engine.stop()
    remote.wait_for_err("the engine is stopping")


def test_naming_the_sequencers_cpu_puts_the_gateway_on_its_thread(serve_on_dpdk):
    cpu = max(os.sched_getaffinity(0))
    engine, _ = serve_on_dpdk("--cpu", cpu, "--link-cpu", cpu)
    assert threads(engine, "fw-gateway") == []


def test_a_join_that_waits_for_the_engine_holds_up_no_settled_subscriber(fanwire):
    address = Line().endpoint
    engine = fanwire.serve("s", "--listen", address)
    publisher = fanwire.start("pub", "s")
    publisher.send(numbered(1, 1))
    reading = ["sub", "s", "--connect", address, "--from", 1, "--format", "tsv"]
    settled = fanwire.start(*reading)
    settled.wait_for_lines(1)
    time.sleep(1)
    (control,) = threads(engine, "fw-control")
    with frozen(control):
        joining = fanwire.start(*reading)
        time.sleep(0.5)  # Nothing can say that the join is under way while `stat` waits too.
        publisher.send(numbered(2, 10))
        settled.wait_for_lines(10)
        assert joining.out_size == 0
    joining.wait_for_lines(10)
