"""The true history of one stream.

The origin chooses the order of its senders' messages, and their times. A witness there reports
those choices, and all else is held against what was really sent.
"""

import bisect
from collections import namedtuple
from dataclasses import dataclass, field

from script import FEED, identify
from transcript import FeedGap, Message

# `bytes` is an upper bound on what the journal takes, up to and with this message.
Entry = namedtuple("Entry", "time key digest number bytes")
RECORD_OVERHEAD_MAX = 160  # A header and padding, and a record that names the sender.


class Violation(AssertionError):
    pass


@dataclass
class Sender:
    """What the exchange or a publisher has sent to a stream. Its messages count from 1."""

    size: int = 0
    sent: int = 0
    seen: int = 0  # The witness has accounted for so many.
    is_gone: bool = False  # What it had sent last may come or not.
    lost: set = field(default_factory=set)  # Those of a feed that the engine may be unable to get.


class Ledger:
    def __init__(self, name, script, window=120_000):
        self.name = name
        self.senders = {}
        self.first = 1  # It forgets what is over `window` messages old, as every host has by then.
        self.last = 0
        self.entries = []
        self.gaps = {}  # By the sequence before which they stand.
        self.gap_count = 0
        self.before_gap = lambda: None  # For the exchange to bring `lost` up to date.
        self._script = script
        self._window = window

    def __getitem__(self, seq):
        if seq < self.first:
            raise Violation(f"{self.name}: sequence {seq} should be long gone")
        return self.entries[seq - self.first]

    def first_at(self, time):
        """The sequence of the first message at or after that time, which may be the next."""
        return self.first + bisect.bisect_left(self.entries, (time,))

    def backlog(self):
        """How many messages are on their way to the witness."""
        return sum(x.sent - x.seen for x in self.senders.values() if not x.is_gone)

    def count_after(self, seq):
        """At most."""
        return self.last - seq + sum(x.sent - x.seen for x in self.senders.values())

    def bytes_after(self, seq):
        """At most."""
        unseen = (
            len(self._script.message(name, number, sender.size)[1]) + RECORD_OVERHEAD_MAX
            for name, sender in self.senders.items()
            for number in range(sender.seen + 1, sender.sent + 1)
        )
        return self[self.last].bytes - self[seq].bytes + sum(unseen)

    def forget_senders(self):
        """Any later message of a publisher that is gone is then a fault."""
        self.senders = {name: sender for name, sender in self.senders.items() if not sender.is_gone}

    def witness(self, item):
        if isinstance(item, Message):
            self._add_message(item)
        elif isinstance(item, FeedGap):
            self._add_gap(item)
        else:
            self._refuse(f"its witness got {item}")

    def _add_message(self, message):
        if message.seq != self.last + 1:
            self._refuse(f"sequence {message.seq} follows {self.last}")
        name, number = identify(message.payload)
        sender = self.senders.get(name)
        if sender is None or number > sender.sent:
            self._refuse(f"{message.seq} is message {number} of sender {name}, who sent none such")
        if number != sender.seen + 1:
            self._refuse(f"{message.seq} is message {number} of sender {name}, after {sender.seen}")
        if (message.key, message.payload) != self._script.message(name, number, sender.size):
            self._refuse(f"{message.seq} is not what was sent")
        before = self.entries[-1] if self.entries else Entry(b"", b"", 0, None, 0)
        if message.time < before.time:
            self._refuse(f"time goes back at {message.seq}")
        sender.seen = number
        self.last += 1
        size = before.bytes + len(message.payload) + RECORD_OVERHEAD_MAX
        feeds = number if name == FEED else None
        self.entries.append(Entry(message.time, message.key, hash(message.payload), feeds, size))
        if len(self.entries) > self._window * 1.1:
            self._forget(len(self.entries) - self._window)

    def _add_gap(self, gap):
        self.before_gap()
        feed = self.senders.get(FEED, Sender())
        if gap.seq != self.last + 1 or gap.first != feed.seen + 1 or gap.last > feed.sent:
            self._refuse(f"{gap} follows sequence {self.last} and the feed's {feed.seen}")
        if not feed.lost.issuperset(range(gap.first, gap.last + 1)):
            self._refuse(f"{gap} has messages that the exchange would have sent again")
        feed.seen = gap.last
        feed.lost.difference_update([number for number in feed.lost if number <= gap.last])
        self.gaps.setdefault(gap.seq, []).append(gap)
        self.gap_count += 1

    def _forget(self, count):
        del self.entries[:count]
        self.first += count
        self.gaps = {seq: gaps for seq, gaps in self.gaps.items() if seq >= self.first}

    def _refuse(self, why):
        raise Violation(f"{self.name}: {why}")
