"""`serve --workers`, at an origin and at a relay."""

import contextlib
import ctypes
import os
import re
import signal
from pathlib import Path

import pytest
from harness import Fanwire, Line, assert_exactly, numbered, wait_until


def workers_of(engine):
    """Their thread ids."""
    tasks = Path(f"/proc/{engine.popen.pid}/task").iterdir()
    return [int(task.name) for task in tasks if (task / "comm").read_text() == "fw-worker\n"]


def await_workers(engine, count):
    engine.wait_until(lambda: len(workers_of(engine)) == count, f"{count} workers")


def await_live(fanwire, reader):
    wait_until(lambda: fanwire.subscribers("s")[reader.name]["state"] == "live", "going live")


@contextlib.contextmanager
def frozen(thread):
    """Stops one thread of a child, as a debugger does."""
    detach, seize, interrupt, any_thread = 17, 0x4206, 0x4207, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(seize, thread, None, None) != 0:
        pytest.skip("needs ptrace")
    try:
        assert ptrace(interrupt, thread, None, None) == 0
        os.waitpid(thread, any_thread)
        yield
    finally:
        ptrace(detach, thread, None, None)


def assert_each_gets_its_key(hosting, publishing):
    readers = [
        hosting.subscribe("s", "--key", f"K{key}", "--count", 1000, "--format", "tsv")
        for key in (1, 2, 3)
    ]
    publishing.run("pub", "s", input=numbered(1, 10_000))
    for key, reader in enumerate(readers, 1):
        assert_exactly(reader.wait().rows(), range(key, 10_001, 10))


def test_workers_serve_the_subscribers_from_the_cpu_named(fanwire):
    cpu = min(os.sched_getaffinity(0))
    engine = fanwire.serve("s", "--workers", 2, "--worker-cpu", cpu, "--idle", "adaptive")
    assert_each_gets_its_key(fanwire, fanwire)
    assert [os.sched_getaffinity(worker) for worker in workers_of(engine)] == [{cpu}] * 2
    engine.stop()


def test_each_stream_has_its_own_number_in_the_configuration(fanwire):
    config = fanwire.file(b"workers = 1\n[stream.s]\n[stream.t]\nworkers = 3\n")
    engine = fanwire.start("serve", "--config", config)
    for stream in "st":
        fanwire.wait_until_hosted(engine, stream)
    await_workers(engine, 4)


def test_a_relay_has_workers_too(fanwire):
    origin = Fanwire(fanwire.scratch / "origin")
    origin.scratch.mkdir()
    with contextlib.closing(origin):
        address = Line().endpoint
        origin.serve("s", "--listen", address)
        await_workers(fanwire.serve("s", "--upstream", address, "--workers", 2), 2)
        assert_each_gets_its_key(fanwire, origin)


def test_a_worker_that_retention_overtakes_stalls_nobody_and_hides_no_loss(fanwire):
    last = 30_001
    engine = fanwire.serve("s", "--workers", 1, "--segment-size", "4M", "--retain-bytes", "4M")
    reader = fanwire.subscribe("s", "--key", "K1", "--format", "tsv")
    await_live(fanwire, reader)
    with frozen(*workers_of(engine)):
        # More segments than the subscriber keeps mapped, or it could still read them all.
        fanwire.run("pub", "s", input=numbered(1, last, padding=2000))
        wait_until(lambda: fanwire.range("s")["first_seq"] > last // 2, "retention")
        assert fanwire.subscribers("s")[reader.name]["lag"] == last
    fanwire.wait_for_counters("s", workers_overrun=1)
    reader.wait_until(lambda: b"\n%d\t" % last in reader.out, "the last message")
    told = re.findall(r"sequences (\d+) to (\d+) were removed", reader.stop(status=None).err)
    removed = {n for first, end in told for n in range(int(first), int(end) + 1)}
    assert removed
    assert_exactly(reader.rows(), [n for n in range(1, last + 1, 10) if n not in removed])


def test_a_replay_that_waits_for_a_lagging_worker_holds_up_no_other(fanwire):
    last = 600_000
    engine = fanwire.serve("s", "--workers", 1)
    *readers, stays_live = [
        fanwire.subscribe("s", "--key", key, "--format", "tsv") for key in ("K1", "K2", "quiet")
    ]
    for reader in (*readers, stays_live):
        await_live(fanwire, reader)
    for reader in readers:
        reader.halt(signal.SIGSTOP)
    fanwire.run("pub", "s", input=numbered(1, last // 2))
    fanwire.wait_for_counters("s", rings_filled=2)
    with frozen(*workers_of(engine)):
        fanwire.run("pub", "s", input=numbered(last // 2 + 1, last))
        for reader in readers:
            reader.signal(signal.SIGCONT)
            reader.wait_for_lines(last // 10)
    for key, reader in enumerate(readers, 1):
        await_live(fanwire, reader)
        assert_exactly(reader.rows(), range(key, last + 1, 10))


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        (["--workers", 65], "64"),
        (["--worker-cpu", 0], "--worker-cpu needs --workers"),
    ],
)
def test_wrong_options_are_refused(fanwire, arguments, complaint):
    assert complaint in fanwire.run("serve", "s", *arguments, status=2).err
