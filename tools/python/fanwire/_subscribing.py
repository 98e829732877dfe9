"""Subscribing, by iterator or with asyncio, and reading history."""

import datetime as dt
import itertools
import select
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from functools import partial
from operator import length_hint
from typing import Any, Literal, cast

from . import _native
from ._batch import Batch
from ._events import Event, Gap, raise_on_loss
from ._forking import guard
from ._native import Error, Message, PositionKind, Remote
from ._positions import Calendar, Day, Position, at_sequence
from ._streams import Path, Range, source_of

Key = str | bytes
Keys = Key | Iterable[Key]

_BATCH_MESSAGES = 16384
# Few enough that their objects stay in the CPU's cache until they are used.
_ITERATED_MESSAGES = 1024
_SLEEP_MS_MAX = 2**31 - 1


class _AwaitedMessages(AsyncIterator[Message]):
    """Unlike a generator, it is not ended by an exception or a cancelled wait."""

    def __init__(self, subscriber: "Subscriber") -> None:
        self._subscriber = subscriber

    async def __anext__(self) -> Message:
        for message in self._subscriber._unread:
            return message
        if await self._subscriber._await_async(_ITERATED_MESSAGES):
            self._subscriber._unpack()
        for message in self._subscriber._unread:
            return message
        raise StopAsyncIteration


class _AwaitedBatches(AsyncIterator[Batch]):
    """Nor is this."""

    def __init__(self, subscriber: "Subscriber", size: int) -> None:
        self._subscriber = subscriber
        self._size = size

    async def __anext__(self) -> Batch:
        if await self._subscriber._await_async(self._size):
            return self._subscriber._take()
        raise StopAsyncIteration


class Subscriber:
    """One subscription. Iterate over it for messages, or over `batches()` for arrays.

    With neither keys nor prefixes it gets everything. It starts now, or at the earliest message if
    it has an end. `day` is a date, "today" or "yesterday". Times with no offset are in `tz`: by
    default the feed's exchange's zone, else the local one. `on_event` is called in order with the
    messages; without one, a gap raises GapError. A failure raises Error either way.

    One thread or task at a time may read. Any thread may change the keys, or close it.
    """

    def __init__(
        self,
        stream: str,
        keys: Keys | None = None,
        *,
        prefixes: Keys | None = None,
        start: Position | None = None,
        until: Position | None = None,
        day: Day | None = None,
        tz: str | dt.tzinfo | None = None,
        speed: float | None = None,
        on_lag: Literal["lossless", "conflate", "disconnect"] = "lossless",
        cursor: str = "",
        name: str = "",
        on_event: Callable[[Event], object] | None = None,
        dir: Path | None = None,
        remote: Remote | None = None,
    ) -> None:
        if on_lag not in _native.OnLag.__members__:
            raise ValueError(f"{on_lag!r} is not one of {', '.join(_native.OnLag.__members__)}")
        if speed is not None and not speed > 0:
            raise ValueError(f"the speed is {speed}, and must be above 0")
        key_list, prefix_list = _listed(keys), _listed(prefixes)
        if not (key_list or prefix_list) and not (keys is None and prefixes is None):
            key_list = [""]  # An empty list asks for no key, and not for all.
        source = source_of(stream, dir, remote)
        first, last = self._bounds(source, Calendar(source, day, tz), start, until)
        if first is None:
            first = _native.Position(PositionKind.earliest if last else PositionKind.now, 0, 0)
        lag = _native.OnLag.__members__[on_lag]
        self._collector = _native.Collector(
            source, key_list, prefix_list, first, last, speed or 0, lag, cursor, name
        )
        guard(self, "_collector")
        self._descriptor = self._collector.descriptor()
        self._on_event = on_event or raise_on_loss
        self._keys: list[str] = []
        self._collected: deque[_native.Columns | tuple[Any, ...]] = deque()
        self._drained = False
        self._closed = False
        self._current: Batch | None = None  # The latest batch to be handed out, or a part of it.
        self._messages: list[Message] = []  # Its messages, if it is handed out one by one.
        self._unread = iter(self._messages)

    def __enter__(self) -> "Subscriber":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Message]:
        # No Python code runs for each message. A chain outlives an exception in one of its parts,
        # but not in their source, so waiting is a part too.
        parts: deque[Iterator[Message] | None] = deque()
        parts.append(self._waiting_part(parts))
        return itertools.chain.from_iterable(iter(parts.popleft, None))

    def __aiter__(self) -> AsyncIterator[Message]:
        return _AwaitedMessages(self)

    def batches(self, size: int = _BATCH_MESSAGES) -> Iterator[Batch]:
        """Each holds what was ready, from 1 to `size` messages, and ends at any event."""
        return iter(partial(self.receive_batch, None, size), None)

    def batches_async(self, size: int = _BATCH_MESSAGES) -> AsyncIterator[Batch]:
        return _AwaitedBatches(self, size)

    def receive(self, timeout: float | None = None) -> Message | None:
        """The next message, or None after `timeout` seconds or at the end."""
        for message in self._unread:
            return message
        if self._await(_ITERATED_MESSAGES, timeout):
            self._unpack()
        return next(self._unread, None)

    def receive_batch(
        self, timeout: float | None = None, size: int = _BATCH_MESSAGES
    ) -> Batch | None:
        """The next batch, or None after `timeout` seconds or at the end."""
        return self._take() if self._await(size, timeout) else None

    def add_key(self, key: Key) -> None:
        """Like the next three, it holds from the sequence of a "changed" event."""
        self._collector.change_key(key, True)

    def remove_key(self, key: Key) -> None:
        self._collector.change_key(key, False)

    def add_prefix(self, prefix: Key) -> None:
        self._collector.change_prefix(prefix, True)

    def remove_prefix(self, prefix: Key) -> None:
        self._collector.change_prefix(prefix, False)

    def commit(self) -> None:
        """Moves the cursor past all that was handed out, and past nothing that was read ahead."""
        if self._closed:
            raise Error("the subscriber is closed")
        if self._drained and not self._collected and not self._left:
            self._collector.commit(None)
            self._current = None
        elif self._current is not None and (handed := len(self._current) - self._left):
            self._collector.commit(self._current[handed - 1].sequence)

    @property
    def ended(self) -> bool:
        """True once it is closed, or nothing is left before `until` or a failure."""
        return self._closed or (not self._left and not self._collected and self._collector.done())

    def fileno(self) -> int:
        """Readable when there may be more. Each time, call `receive(0)` until that gives None."""
        return self._descriptor

    def close(self) -> None:
        """It does not commit."""
        self._closed = True
        self._collector.close()
        self._messages.clear()

    def _bounds(
        self,
        source: _native.Source,
        calendar: Calendar,
        start: Position | None,
        until: Position | None,
    ) -> tuple[_native.Position | None, _native.Position | None]:
        return calendar.bounds(start, until)

    @property
    def _left(self) -> int:
        return length_hint(self._unread)

    def _waiting_part(self, parts: deque[Iterator[Message] | None]) -> Iterator[Any]:
        """It gives nothing, and adds what comes after it."""

        def wait() -> None:
            if not self._left and self._await(_ITERATED_MESSAGES, None):
                self._unpack()
            parts.extend((self._unread, self._waiting_part(parts)) if self._left else (None,))

        return iter(wait, None)

    # Ctrl-C can strike as any call starts or ends. So the next three prepare first, and then move
    # messages from one place to another with no call between.

    def _take(self) -> Batch:
        self._current = batch = Batch(cast(_native.Columns, self._collected[0]), self._keys)
        del self._collected[0]
        return batch

    def _unpack(self) -> None:
        batch = Batch(cast(_native.Columns, self._collected[0]), self._keys)
        messages = batch._messages(0, len(batch))
        self._current, self._messages, self._unread = batch, messages, iter(messages)
        del self._collected[0]

    def _look(self, size: int) -> bool:
        """True if a batch is first in line. It never waits; after False the descriptor is armed."""
        if size < 1:
            raise ValueError(f"a batch's size is {size}, and must be 1 or more")
        if (left := self._left) and self._current is not None:
            rest, self._current = self._current[-left:], self._current[:-left]
            del self._messages[:]
            self._collected.appendleft(rest._columns)
        while not self._closed:
            if not self._collected:
                self._drained = self._collector.collect(size, self._collected, self._keys)
                if not self._collected:
                    break
            item = self._collected[0]
            if not isinstance(item, tuple):
                if len(item) > size:
                    head, self._collected[0] = item.slice(0, size), item.slice(size, len(item))
                    self._collected.appendleft(head)
                return True
            try:
                del self._collected[0]
                self._tell(*item)
            except KeyboardInterrupt:
                self._collected.appendleft(item)
                raise
        return False

    def _tell(self, kind: Any, sequence: int, reason: str, gap: tuple[Any, ...] | None) -> None:
        self._on_event(Event(kind, sequence, reason, Gap(*gap) if gap else None))
        if kind == "failed":
            raise Error(reason)

    def _await(self, size: int, timeout: float | None) -> bool:
        deadline = float("inf") if timeout is None else time.monotonic() + timeout
        while not (found := self._look(size)) and not self._collector.done():
            left_ms = (deadline - time.monotonic()) * 1000
            if not left_ms > 0:
                break
            sleeper = select.poll()
            sleeper.register(self._descriptor, select.POLLIN)
            sleeper.poll(min(left_ms, _SLEEP_MS_MAX))
        return found

    async def _await_async(self, size: int) -> bool:
        import asyncio  # It takes longer to import than all the rest of this package.

        loop = asyncio.get_running_loop()
        await asyncio.sleep(0)  # Other tasks get their turn, even during a long replay.
        while not (found := self._look(size)) and not self._collector.done():
            readable = asyncio.Event()
            loop.add_reader(self._descriptor, readable.set)
            try:
                await readable.wait()
            finally:
                loop.remove_reader(self._descriptor)
        return found


class _StoredSubscriber(Subscriber):
    """Waits for no position that is still to come."""

    def _bounds(
        self,
        source: _native.Source,
        calendar: Calendar,
        start: Position | None,
        until: Position | None,
    ) -> tuple[_native.Position | None, _native.Position | None]:
        first, last = calendar.bounds(start, until)
        held = Range(*source.range())
        end = _native.Position(PositionKind.now, 0, 0)

        def is_to_come(position: _native.Position | None) -> bool:
            if position is None or position.kind == PositionKind.source:
                return False
            if position.kind == PositionKind.time:
                return position.at > held.last_time
            return position.value > held.last_sequence

        if first is not None and last is not None and first.kind == last.kind:
            if (first.value, first.at) > (last.value, last.at):
                raise Error("the range runs backwards")
        if is_to_come(first):
            return end, end
        if last is None or not is_to_come(last):
            return first, last or end
        # On a live stream, `end` could by now be past `until`.
        return first, at_sequence(held.last_sequence)


def read(
    stream: str,
    keys: Keys | None = None,
    *,
    prefixes: Keys | None = None,
    start: Position | None = None,
    until: Position | None = None,
    day: Day | None = None,
    tz: str | dt.tzinfo | None = None,
    on_event: Callable[[Event], object] | None = None,
    dir: Path | None = None,
    remote: Remote | None = None,
) -> Batch:
    """What the journal holds of a range, as one batch. The options are those of Subscriber.

    By default the range is the whole journal. It needs no engine, and waits for no new message.
    """
    with _StoredSubscriber(
        stream, keys, prefixes=prefixes, start=start, until=until, day=day, tz=tz,
        on_event=on_event, dir=dir, remote=remote,
    ) as subscriber:
        joiner = _native.Joiner(subscriber._collector)
        for batch in subscriber.batches():
            joiner.add(batch._columns)
        return Batch(joiner.finish(), subscriber._keys)


def _listed(keys: Keys | None) -> list[Key]:
    """One key is not taken for a list of letters."""
    if keys is None:
        return []
    return [keys] if isinstance(keys, (str, bytes)) else list(keys)
