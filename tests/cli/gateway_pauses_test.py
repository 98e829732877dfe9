"""Who waits when one of an engine's threads is held up, while it serves other hosts."""

import ctypes
import os
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import Line, assert_exactly, numbered, wait_until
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


def test_a_relay_whose_journal_is_held_up_goes_on_serving_what_it_holds(fanwire):
    origin, address = Line().endpoint, Line().endpoint
    fanwire.serve("s", "--listen", origin)
    fanwire.run("pub", "s", input=numbered(1, 1000))
    copy = ["--dir", fanwire.scratch / "copy"]
    relay = fanwire.start("serve", "s", "--upstream", origin, "--listen", address, *copy)
    relay.wait_for_err("relaying from")
    reading = ["sub", "s", "--connect", address, "--from", 1, "--until", 1000, "--format", "tsv"]
    fanwire.run(*reading)
    with frozen(relay.popen.pid):  # Its first thread is the sequencer.
        assert_exactly(fanwire.run(*reading).rows(), range(1, 1001))


@pytest.mark.parametrize("start", ["now", "earliest"])
def test_receivers_that_wait_for_the_engine_hold_up_none_of_their_poller(fanwire, start):
    address = Line().endpoint
    engine = fanwire.serve("s", "--listen", address)
    publisher = fanwire.start("pub", "s")
    reading = ["sub", "s", "--connect", address, "--from", start, "--format", "tsv"]
    settled, leaving, ending = [
        fanwire.start(*reading, *more) for more in ([], [], ["--until", 2])
    ]
    wait_until(lambda: len(fanwire.stat("s")["subscribers"]) == 3, "the subscriptions")
    publisher.send(numbered(1, 1))
    for each in settled, leaving, ending:
        each.wait_for_lines(1)
    (control,) = threads(engine, "fw-control")
    with frozen(control):
        joining = fanwire.start(*reading, "--key", "any")
        leaving.stop()
        time.sleep(0.3)  # Nothing can say that these are under way while `stat` waits too.
        for last in 2, 3, 4:  # At its end, a subscription asks the engine for its last ring.
            publisher.send(numbered(last, last))
            settled.wait_for_lines(last)
    assert_exactly(ending.wait().rows(), range(1, 3))
    wait_until(lambda: len(fanwire.stat("s")["subscribers"]) == 2, "the join and the leaves")
    assert joining.popen.poll() is None
