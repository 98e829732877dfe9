"""Holds what one subscriber got against its stream's ledger."""

from collections import Counter, deque
from dataclasses import dataclass

from ledger import Violation
from transcript import FeedGap, Message


@dataclass
class Wish:
    """What a subscriber asked for."""

    keys: tuple = ()
    prefixes: tuple = ()
    start: object = "now"  # Or "earliest", a sequence or a time.
    until: object = None  # A sequence or a time.
    conflate: bool = False

    def wants(self, key):
        everything = not self.keys and not self.prefixes
        return everything or not key or key in self.keys or key.startswith(self.prefixes)


class Checker:
    """`may_be_removed(seq)` says whether some host that serves it may have deleted that message."""

    def __init__(self, name, ledger, wish, may_be_removed):
        self.name = name
        self.counts = Counter()
        self.next = None  # All before this sequence is accounted for.
        self._ledger = ledger
        self._wish = wish
        self._may_be_removed = may_be_removed
        self._waiting = deque()  # Steps that are ahead of the ledger, each with its sequence.
        self._told = 0  # Of the feed's gaps that stand before `next`.
        self._unsure = True  # Those gaps may come or not, as at a start.
        self._may_rewind = False
        self._removed_through = 0
        self._owed = set()  # Keys of which conflation has skipped the latest so far.
        if isinstance(wish.start, int):
            self.next = wish.start
        elif isinstance(wish.start, bytes):
            self.next = ledger.first_at(wish.start)

    @property
    def is_level(self):
        """Whether it has judged all that it was given."""
        return not self._waiting

    def take(self, item):
        if isinstance(item, Message):
            self._then(item.seq, self._message, item)
        elif isinstance(item, FeedGap):
            self._then(item.seq, self._feed_gap, item)
        else:
            self._then(item.last, self._removed, item)

    def resume(self, exactly):
        """Its cursor has a new process. Only a kill lets that repeat messages."""
        self._then(0, self._resume, exactly)

    def expect_through(self, seq):
        """It has said that its range is over, and that had this message."""
        self._then(seq, self._expect_through, seq)

    def catch_up(self):
        while self._waiting and self._waiting[0][0] <= self._ledger.last:
            _, step, item = self._waiting.popleft()
            step(item)

    def _then(self, seq, step, item):
        if self._waiting or seq > self._ledger.last:
            self._waiting.append((seq, step, item))
        else:
            step(item)

    def _message(self, message):
        self._come_to(message.seq, message)
        self._pass_gaps()
        entry = self._ledger[message.seq]
        if (message.time, message.key, hash(message.payload)) != entry[:3]:
            self._refuse(f"its message {message.seq} differs from the origin's")
        if message.number not in (None, entry.number):
            self._refuse(f"it has the feed's number {message.number} for {entry.number}")
        if not self._wish.wants(message.key):
            self._refuse(f"it did not ask for the key of {message.seq}")
        if self._is_past_the_end(message.seq):
            self._refuse(f"{message.seq} is past its end")
        self._owed.discard(message.key)
        self.next += 1
        self.counts["messages"] += 1

    def _feed_gap(self, gap):
        self._come_to(gap.seq, gap)
        due = self._ledger.gaps.get(gap.seq, [])
        if self._unsure and gap in due:
            self._told, self._unsure = due.index(gap), False
        if due[self._told:][:1] != [gap]:
            self._refuse(f"{gap} is not due")
        self._told += 1
        self.counts["feed gaps"] += 1

    def _removed(self, gap):
        if not self._may_be_removed(gap.last):
            self._refuse(f"no retention explains {gap}, with the stream at {self._ledger.last}")
        # Nothing says which of the removed messages were as late as a start time.
        is_starting = isinstance(self._wish.start, bytes) and not self.counts["messages"]
        if not (is_starting and self._removed_through < gap.first < self.next):
            self._come_to(gap.first, gap)
        self._removed_through = gap.last
        self.next = max(self.next, gap.last + 1)
        self._told, self._unsure = 0, False
        self._owed.clear()
        self.counts["removed gaps"] += 1

    def _resume(self, exactly):
        self._unsure = True
        self._may_rewind |= not exactly

    def _expect_through(self, seq):
        if self.next is not None and self.next <= seq:
            self._come_to(seq + 1, "its end")
        if self._owed:
            self._refuse(f"it never got the latest of {sorted(self._owed)}")

    def _come_to(self, seq, what):
        """Passes the messages before `seq`, none of which it was owed."""
        if self.next is None:
            if self._wish.start == "earliest":
                self.next = self._oldest_kept(seq)
            else:
                self.next = seq
        if seq < self.next:
            if not self._may_rewind:
                self._refuse(f"{what[:2]} is repeated or out of order: {self.next} was next")
            self.next = seq
        self._may_rewind = False
        while self.next < seq:
            self._pass_gaps()
            key = self._ledger[self.next].key
            if self._wish.wants(key):
                if not (self._wish.conflate and key):
                    self._refuse(f"it lost {self.next}, and went on to {seq}")
                self._owed.add(key)
                self.counts["conflated"] += 1
            self.next += 1

    def _oldest_kept(self, seq):
        """Of those up to `seq`, the first that no host may have deleted."""
        while seq > 1 and not self._may_be_removed(seq - 1):
            seq -= 1
        return seq

    def _pass_gaps(self):
        gaps = self._ledger.gaps.get(self.next)
        if gaps and not self._unsure and self._told != len(gaps):
            self._refuse(f"it was not told of {gaps[self._told]}")
        self._told, self._unsure = 0, False

    def _is_past_the_end(self, seq):
        until = self._wish.until
        if isinstance(until, bytes):
            return self._ledger[seq].time >= until
        return until is not None and seq > until

    def _refuse(self, why):
        raise Violation(f"{self.name}: {why}")
