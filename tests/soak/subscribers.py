"""Processes of `sub`, whose every line goes to a ledger or a checker as it comes."""

import fcntl
import os
import re
import signal
import time
from collections import Counter, deque
from subprocess import DEVNULL, PIPE, STDOUT

from checker import Checker
from ledger import Violation
from tasks import until
from transcript import Remark, parse

HARMLESS = re.compile(
    r"no engine hosts|an engine hosts|to go on from here|cannot tell the place|waiting for"
    r"|no message .*has the key"
    r"|\w+ (is out of reach|is served again|has resumed|has not reached)|'\w+' now comes from"
)


class Output:
    """Of one process: its messages and gaps in order, and what else it said."""

    def __init__(self, host, name, arguments):
        merged = {"stdin": DEVNULL, "stdout": PIPE, "stderr": STDOUT}
        self.process = host.start("sub", "sub", "--name", name, *arguments, **merged)
        self.is_over = False
        self._pipe = self.process.popen.stdout
        self._rest = b""
        os.set_blocking(self._pipe.fileno(), False)
        fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, 1 << 19)

    def read(self):
        """A line that a kill has cut short is dropped."""
        try:
            data = os.read(self._pipe.fileno(), 1 << 19)
        except BlockingIOError:
            return ()
        if not data:
            self.is_over = True
            self._pipe.close()
            self.process.wait(None)
        *lines, self._rest = (self._rest + data).split(b"\n")
        return map(parse, lines)


class Listener:
    """What a witness and a subscriber share. `servers` are those that a remote one is given."""

    def __init__(self, name, host, ledger, servers=()):
        self.name = name
        self.host = host
        self.ledger = ledger
        self.servers = servers
        self.sources = set().union(*(x.sources(ledger.name) for x in servers or [host]))
        self.output = None
        self.remarks = Counter()
        self.said = deque(maxlen=8)

    @property
    def process(self):
        return self.output.process

    def _start(self, *options):
        link = self.host.link_options(self.servers) if self.servers else []
        self.output = Output(self.host, self.name, [self.ledger.name, *link, *options])

    def _read(self, take):
        for item in self.output.read():
            if not isinstance(item, Remark):
                take(item)
                continue
            self.said.append(item.text)
            if "is stalled: the disk is full" in item.text:
                self.remarks["stalled"] += 1
                if not any(host.was_full() for host in self.sources):
                    self._refuse("it is told of a full disk that nobody filled")
            elif "out of reach" in item.text:
                self.remarks["out of reach"] += 1
            elif not HARMLESS.match(item.text):
                self.remarks["unexpected"] += 1

    def _refuse(self, why):
        command = " ".join(map(os.fsdecode, self.process.command[1:]))
        raise Violation(f"{self.name}: {why}; on {self.host.name}, `{command}` said {[*self.said]}")


class Witness(Listener):
    def run(self):
        self._start("--from", 1, "--format", "jsonl")
        while not self.output.is_over and not self.remarks["unexpected"]:
            self._read(self.ledger.witness)
            yield
        self._refuse("it has failed")


class Subscriber(Listener):
    def __init__(self, name, host, ledger, wish, servers=(), options=(), slow=False):
        super().__init__(name, host, ledger, servers)
        self.wish = wish
        self.checker = Checker(name, ledger, wish, self._may_be_removed)
        self.signalled = None
        self.is_done = False
        self.is_slow = slow
        self._options = [*options, "--from", wish.start]
        self._options += ["--until", wish.until] * (wish.until is not None)
        self._options += [b"--key=" + key for key in wish.keys]
        self._options += [b"--prefix=" + prefix for prefix in wish.prefixes]
        self._options += ["--on-lag", "conflate"] * wish.conflate
        self.has_cursor = "--cursor" in options

    def interrupt(self, number):
        self.signalled = number
        self.process.signal(number)

    def stay(self):
        """A task. One with a cursor comes back after a signal."""
        while True:
            yield from self._follow()
            if self.has_cursor and self._was_turned_away():
                continue
            self._check_exit(self.has_cursor and self.signalled)
            self.checker.resume(exactly=self.signalled == signal.SIGTERM)

    def visit(self, origin):
        """A task, which ends with its range or by a signal."""
        began = time.monotonic()
        yield from self._follow()
        if self._was_turned_away():
            self.remarks["turned away"] += 1
        else:
            self._check_exit(self.signalled or self.wish.until is not None)
        if not self.signalled and not self.remarks["turned away"]:
            if isinstance(self.wish.until, bytes):
                yield from self._await_time(origin, began)
            else:
                self._judge(self.checker.expect_through, self.wish.until)
        yield from until(self._is_judged, f"the origin to have all that {self.name} got")
        self.is_done = True

    def _await_time(self, origin, began):
        ledger, end = self.ledger, self.wish.until
        yield from until(lambda: ledger.first_at(end) <= ledger.last, f"{self.name}'s end")
        # The origin's clock may have passed the end, and then have come to it once more.
        if origin.stepped_back_at < began:
            self._judge(self.checker.expect_through, ledger.first_at(end) - 1)

    def _is_judged(self):
        self._judge(self.checker.catch_up)
        return self.checker.is_level

    def _follow(self):
        self.signalled = None
        self.said.clear()
        self._start(*self._options)
        while not self.output.is_over:
            if not self.is_slow or time.monotonic() % 4 > 3:
                self._judge(self._read, self.checker.take)
            self._judge(self.checker.catch_up)
            yield

    def _judge(self, step, *arguments):
        try:
            step(*arguments)
        except Violation as violation:
            self._refuse(str(violation).removeprefix(f"{self.name}: "))

    def _was_turned_away(self):
        """As it began, when none of its servers answered."""
        causes = re.compile("is unreachable|serves no stream|stopped answering|no longer knows")
        failed = self.servers and self.process.popen.returncode == 1 and len(self.said) == 1
        if failed and causes.search(self.said[0]):
            self.remarks["unexpected"] = 0
            return True
        return False

    def _check_exit(self, may_end):
        status = self.process.popen.returncode
        # A signal that comes before its handler is set ends it too.
        is_clean = status in (0, 3, -(self.signalled or 0)) and not self.remarks["unexpected"]
        if not (may_end and is_clean):
            self._refuse(f"it ended with {status}")

    def _may_be_removed(self, seq):
        return any(host.retention.allows(self.ledger, seq) for host in self.sources)
