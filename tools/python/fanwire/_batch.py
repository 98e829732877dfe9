"""Messages, one by one and as arrays."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._native import Message

PRICE_SCALE = 10_000
"""ITCH and IEX prices count so many to the dollar. ITCH's circuit breaker levels count 10**8."""

Records = NDArray[np.void]
_MESSAGES_AT_ONCE = 4096


class Batch:
    """Messages in order, as read-only arrays, each of which keeps its memory alive."""

    def __init__(self, columns: _native.Columns, keys: list[str]) -> None:
        self._columns = columns
        self._keys = keys

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        span = f", sequences {self.sequence[0]} to {self.sequence[-1]}" if len(self) else ""
        return f"<fanwire.Batch of {len(self)} messages{span}>"

    def __iter__(self) -> Iterator[Message]:
        for start in range(0, len(self), _MESSAGES_AT_ONCE):
            yield from self._messages(start, min(start + _MESSAGES_AT_ONCE, len(self)))

    @overload
    def __getitem__(self, index: int) -> Message: ...

    @overload
    def __getitem__(self, index: slice) -> "Batch": ...

    def __getitem__(self, index: int | slice) -> "Message | Batch":
        if not isinstance(index, slice):
            at = range(len(self))[index]
            return self._messages(at, at + 1)[0]
        chosen = range(len(self))[index]
        if chosen.step != 1:
            raise ValueError("a batch's slice cannot have a step")
        return Batch(self._columns.slice(chosen.start, chosen.start + len(chosen)), self._keys)

    @cached_property
    def sequence(self) -> NDArray[np.uint64]:
        return np.frombuffer(self._columns.column("sequences"), np.uint64)

    @cached_property
    def time(self) -> NDArray[np.int64]:
        """Nanoseconds since 1970, UTC. `.view("datetime64[ns]")` shows them as dates."""
        return np.frombuffer(self._columns.column("times"), np.int64)

    @cached_property
    def key(self) -> NDArray[np.bytes_]:
        width = max(self._columns.key_bytes(), 1)
        keys: NDArray[np.bytes_] = np.empty(len(self), f"S{width}")
        self._columns.write_keys(keys, width)
        keys.flags.writeable = False
        return keys

    @cached_property
    def key_index(self) -> NDArray[np.uint32]:
        """Into `keys`. A key has the same index in all of a subscriber's batches."""
        return np.frombuffer(self._columns.column("key_indexes"), np.uint32)

    @property
    def keys(self) -> list[str]:
        """Every key that the subscriber has met so far."""
        return self._keys.copy()

    @cached_property
    def data(self) -> NDArray[np.uint8]:
        """The payloads, end to end."""
        return np.frombuffer(self._columns.column("data"), np.uint8)

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """Payload `i` is `data[offsets[i]:offsets[i + 1]]`."""
        return np.frombuffer(self._columns.column("offsets"), np.int64)

    def view(self, dtype: DTypeLike) -> NDArray[Any]:
        """The payloads as one item each, without a copy. All must have the item's size."""
        item = np.dtype(dtype)
        sizes = np.diff(self.offsets)
        if (sizes != item.itemsize).any():
            first = int(np.argmax(sizes != item.itemsize))
            raise ValueError(
                f"message {self.sequence[first]} has {sizes[first]} bytes, not {item.itemsize}"
            )
        return np.frombuffer(self.data, item)

    @overload
    def itch(self) -> dict[str, Records]: ...

    @overload
    def itch(self, type: str) -> Records: ...

    def itch(self, type: str | None = None) -> Records | dict[str, Records]:
        """The ITCH 5.0 messages of a type, such as "AddOrder", or else of each type present."""
        return self._decode(_native.Feed.itch, type)

    @overload
    def iex(self) -> dict[str, Records]: ...

    @overload
    def iex(self, type: str) -> Records: ...

    def iex(self, type: str | None = None) -> Records | dict[str, Records]:
        """The IEX messages of a type, such as "Quote", or else of each type present."""
        return self._decode(_native.Feed.iex, type)

    def _decode(self, feed: _native.Feed, type: str | None) -> Records | dict[str, Records]:
        if feed not in self._sorted:
            self._sorted[feed] = _native.Sorted(self._columns, feed)
        messages = self._sorted[feed]
        if type is not None:
            return _records(messages, type)
        return {name: _records(messages, name) for name in sorted(messages.types())}

    @cached_property
    def _sorted(self) -> dict[_native.Feed, _native.Sorted]:
        return {}

    def _messages(self, start: int, stop: int) -> list[Message]:
        return self._columns.messages(self._keys, start, stop)


def _records(messages: _native.Sorted, type: str) -> Records:
    records = _native.Records(messages, type)
    # Unlike `zeros`, it asks for huge pages.
    array: Records = np.empty(records.rows(), np.dtype(records.dtype(), align=True))
    records.write(array)
    return array
