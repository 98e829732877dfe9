"""A gateway on a DPDK device: network namespaces on a veth cable, which is no NIC."""

import ctypes
import os
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import assert_exactly, numbered
from namespaces import Namespace

ADDRESS = "192.0.2.1:7400"
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT, WAIT_ALL = 17, 0x4206, 0x4207, 0x40000000


@pytest.fixture
def serve(fanwire):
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


def gateway_threads(engine):
    tasks = Path(f"/proc/{engine.popen.pid}/task").iterdir()
    return [int(task.name) for task in tasks if (task / "comm").read_text() == "fw-gateway\n"]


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


def test_a_gateway_that_is_held_up_does_not_pause_the_live_path(fanwire, serve):
    engine, remote = serve()
    (gateway,) = gateway_threads(engine)
    with frozen(gateway):
        fanwire.run("pub", "s", input=numbered(11, 20_000))
        assert_exactly(fanwire.stored_rows("s"), range(1, 20_001))
    remote.wait_for_lines(20_000)
    assert_exactly(remote.rows(), range(1, 20_001))
    engine.stop()
    remote.wait_for_err("the engine is stopping")


def test_naming_the_sequencers_cpu_puts_the_gateway_on_its_thread(serve):
    cpu = max(os.sched_getaffinity(0))
    engine, _ = serve("--cpu", cpu, "--link-cpu", cpu)
    assert gateway_threads(engine) == []
