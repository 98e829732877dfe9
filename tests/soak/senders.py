"""The exchange and the publishers. Each is a task, and tells the ledgers what it has sent."""

import itertools
import os
import re
import socket
import time

from exchange import RequestServer
from hosts import EXCHANGE, LINES, REQUEST_PATIENCE_S, REQUESTS
from ledger import Sender, Violation
from script import FEED
from tasks import until
from wire import mold_packet

# Nobody sends while so much is not witnessed yet, so retention never overtakes a witness.
BACKLOG_MAX = 4000
SO_RCVBUFFORCE = 33


class Exchange:
    """Lines A and B pack the messages differently, and each loses, repeats and delays packets."""

    def __init__(self, script, chance, ledgers, per_tick):
        """`ledgers` has one for each host that takes the feed."""
        self.sent = 0
        self.per_tick = per_tick
        self.silent_lines = set()
        self.requests = 0
        self._script = script
        self._chance = chance
        self._ledgers = ledgers
        self._withheld = set()
        self._delayed = []
        for ledger in ledgers.values():
            ledger.senders[FEED] = Sender()
            ledger.before_gap = self._excuse_if_late
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        interface = socket.inet_aton(EXCHANGE)
        self._socket.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, interface)
        self._socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 4 << 20)
        self._socket.bind(REQUESTS)
        self._server = RequestServer(self._socket, self)
        self._served_at = time.monotonic()

    def __getitem__(self, wanted):
        """For the server: messages up to the first that it lacks."""
        numbers = range(wanted.start + 1, min(wanted.stop, self.sent) + 1)
        held = itertools.takewhile(lambda number: number not in self._withheld, numbers)
        return [self._script.message(FEED, number)[1] for number in held]

    def withhold(self, count):
        """The next messages go on neither line, and the server lacks them. Returns the last."""
        numbers = range(self.sent + 1, self.sent + count + 1)
        self._withheld.update(numbers)
        for ledger in self._ledgers.values():
            ledger.senders[FEED].lost.update(numbers)
        return numbers[-1]

    def run(self):
        while True:
            self._answer()
            backlog = max(ledger.backlog() for ledger in self._ledgers.values())
            self._send(self._chance.randint(0, 2 * self.per_tick) if backlog < BACKLOG_MAX else 0)
            yield

    def excuse(self, host):
        """Its requests go unanswered for a while, so it may give up on what it lacks now."""
        if ledger := self._ledgers.get(host):
            feed = ledger.senders[FEED]
            feed.lost.update(range(feed.seen + 1, feed.sent + 1))

    def _excuse_if_late(self):
        """The soak itself may have been held up, and its server with it."""
        if time.monotonic() - self._served_at > REQUEST_PATIENCE_S / 2:
            for host in self._ledgers:
                self.excuse(host)

    def _answer(self):
        began = time.monotonic()
        while self._server.answer_next():
            self.requests += 1
        self._server.requests.clear()
        self._excuse_if_late()
        self._served_at = began

    def _send(self, count):
        first = self.sent + 1
        self.sent += count
        for ledger in self._ledgers.values():
            ledger.senders[FEED].sent = self.sent
        packets, self._delayed = self._delayed, []
        for line in LINES:
            for packet in self._pack(first):
                fate = self._chance.random()
                copies = 0 if fate < 0.1 or line in self.silent_lines else 2 if fate > 0.98 else 1
                (self._delayed if 0.1 < fate < 0.13 else packets).extend([(packet, line)] * copies)
        for packet, line in packets:
            self._socket.sendto(packet, line)

    def _pack(self, first):
        if first > self.sent:
            yield mold_packet(first, [])
        while first <= self.sent:
            if messages := self[first - 1:first + self._chance.randrange(8)]:
                yield mold_packet(first, messages)
            first += max(len(messages), 1)


class Publisher:
    """One process of `pub`. It sends while `per_tick` is set, and then finishes."""

    _names = itertools.count(FEED + 1)

    def __init__(self, script, host, ledger, per_tick, size):
        self.name = next(self._names)
        self.per_tick = per_tick
        self.sender = ledger.senders[self.name] = Sender(size)
        self.acknowledged = None  # Until it has ended.
        self._script = script
        self._host = host
        self._ledger = ledger
        self.process = host.start(f"pub-{self.name}", "pub", ledger.name, "--patience", 120)

    def run(self):
        popen, sender = self.process.popen, self.sender
        os.set_blocking(popen.stdin.fileno(), False)
        unsent = b""
        while (self.per_tick or unsent) and popen.poll() is None:
            if not unsent and self._ledger.backlog() < BACKLOG_MAX:
                numbers = range(sender.sent + 1, sender.sent + self.per_tick + 1)
                sender.sent += self.per_tick
                lines = (self._script.message(self.name, n, sender.size) for n in numbers)
                unsent = b"".join(b"%s\t%s\n" % line for line in lines)
            try:
                unsent = unsent[os.write(popen.stdin.fileno(), unsent):]
            except (BlockingIOError, BrokenPipeError):
                pass
            yield
        popen.stdin.close()
        yield from until(lambda: popen.poll() is not None, f"publisher {self.name} to finish")
        least, sender.sent = self._outcome()
        sender.is_gone = True
        yield from until(lambda: sender.seen >= least, f"what publisher {self.name} was told of")
        if sender.seen > sender.sent:
            raise Violation(f"publisher {self.name} was told of {least}, not {sender.seen}")
        self.acknowledged = least
        for log in self._host.dir.parent.glob(f"pub-{self.name}.*"):
            log.unlink()

    def _outcome(self):
        """How many of its messages must be in the journal, and how many may be."""
        status, said, sent = self.process.popen.returncode, self.process.err, self.sender.sent
        if status == 0:
            return sent, sent
        if status == -9:
            return 0, sent
        stored = re.search(r"messages journalled: (\d+)", said)
        if stored and "disk is full" in said and self._host.was_full():
            return int(stored[1]), int(stored[1])
        if not stored and "no engine" in said and self._host.was_killed:
            return 0, 0
        raise Violation(f"publisher {self.name} ended with {status}: {said}")
