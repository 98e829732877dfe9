"""Commands under caps on their memory and CPU time, and checks that an engine is still well."""

import os
import resource
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import BINARY, Fanwire, assert_exactly, numbered

CROWD = Path(os.environ.get("FANWIRE_CROWD", BINARY.parents[2] / "tests/limits/crowd"))
MIB = 1 << 20
GIB = 1 << 30
SMALL = ("--segment-size", "4MiB")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be other users")


class Capped(Fanwire):
    """Every command has 8 GiB of address space and a minute of CPU time, or less."""

    def __init__(self, scratch):
        super().__init__(scratch)
        self.launcher = [*self.caps(), BINARY]

    @staticmethod
    def caps(**limits):
        limits = {"as": 8 * GIB, "cpu": 60} | limits
        return ["prlimit", *(f"--{name}={value}" for name, value in limits.items())]

    @contextmanager
    def launching(self, *launcher):
        usual, self.launcher = self.launcher, list(launcher)
        try:
            yield self
        finally:
            self.launcher = usual

    def under(self, **limits):
        return self.launching(*self.caps(**limits), BINARY)

    def host(self, *arguments, **options):
        """Serves "s", and waits without starting another process."""
        engine = self.start("serve", "s", *arguments, **options)
        engine.wait_for_err("serving")
        return engine

    def crowd(self, kind):
        """The process that holds them, how many it got, and the refusal."""
        with self.launching(CROWD):
            process = self.start(kind)
        process.wait_for_lines(1)
        count, refusal = process.out.decode().split(" ", 1)
        return process, int(count), refusal

    def new_user(self, number=0):
        """A user who has no other process, and the words that run the binary as that user."""
        user = 3_000_000 + 4 * (os.getpid() % 500_000) + number
        self.scratch.chmod(0o755)
        binary = self.scratch / "fanwire"
        if not binary.exists():
            shutil.copy(BINARY, binary)
        return user, ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", binary]


class Traffic:
    """A publisher and a subscriber that were there before the trouble."""

    def __init__(self, fanwire):
        self.subscriber = fanwire.subscribe("s", "--format", "tsv")
        self.publisher = fanwire.start("pub", "s")
        self.sent = 0
        self.flows(1)

    def flows(self, count=150, padding=60_000):
        """By default, through two rolls of a small segment."""
        self.publisher.send(numbered(self.sent + 1, self.sent + count, padding))
        self.sent += count
        self.subscriber.wait_for_lines(self.sent)
        rows = self.subscriber.rows()
        assert [(row.seq, row.payload.lstrip()) for row in rows] == [
            (number, str(number)) for number in range(1, self.sent + 1)
        ]


def assert_serves(fanwire):
    """Of a stream that has had only `numbered` messages."""
    last = fanwire.stat("s")["last_seq"]
    fanwire.run("pub", "s", input=numbered(last + 1, last + 1))
    assert_exactly(fanwire.stored_rows("s"), range(1, last + 2))


@contextmanager
def starved(process, limit, value):
    """Lowers a running process's limit, as if something else in it had used all up."""
    usual = resource.prlimit(process.popen.pid, limit)
    resource.prlimit(process.popen.pid, limit, (value, usual[1]))
    yield
    resource.prlimit(process.popen.pid, limit, usual)


def assert_rests(process):
    """A thread that spins never sleeps, however busy the machine is."""
    tasks = Path(f"/proc/{process.popen.pid}/task")
    runnable = {}
    for _ in range(25):
        for task in tasks.iterdir():
            try:
                name, state = (task / "stat").read_text().rsplit(") ", 1)
            except OSError:
                continue
            runnable[name] = runnable.get(name, 0) + state.startswith("R")
        time.sleep(0.02)
    assert process.popen.poll() is None, process.err
    assert [name for name, count in runnable.items() if count == 25] == []
