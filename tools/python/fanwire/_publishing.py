"""Publishing: to an engine in this process, or to one in another."""

import datetime as dt
import weakref
from collections.abc import Iterable
from typing import Any, Literal, Union

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._forking import guard
from ._streams import Path, folder_of

Key = str | bytes
Payload = Union[bytes, bytearray, memoryview, str, NDArray[Any], np.void]
RowKeys = Union[Key, Iterable[Key], NDArray[Any]]


class Engine:
    """Hosts streams in this process. Any thread may call it, and its streams."""

    def __init__(
        self, dir: Path | None = None, *, cpu: int | None = None, worker_cpus: Iterable[int] = ()
    ) -> None:
        """`cpu` is kept for `run`, and `worker_cpus` for the streams' workers, which then spin."""
        self._engine = _native.Engine(folder_of(dir), cpu, list(worker_cpus))
        guard(self, "_engine")

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def open(
        self,
        name: str,
        *,
        segment_bytes: int = _native.SEGMENT_BYTES,
        sync: Literal["background", "always"] = "background",
        retain_bytes: int = 0,
        retain_count: int = 0,
        retain_age: dt.timedelta = dt.timedelta(0),
        retain_free: int = 0,
        recorded_time: bool = False,
        accept_publishers: bool = False,
        workers: int = 0,
    ) -> "Stream":
        """Creates the stream if it is new. A limit of 0 is none. `workers` threads fan out."""
        if sync not in ("background", "always"):
            raise ValueError(f"{sync!r} is not background or always")
        if retain_age < dt.timedelta(0):
            raise ValueError("an age cannot be negative")
        opened = self._engine.open(
            name,
            segment_bytes,
            sync == "always",
            retain_bytes,
            retain_count,
            retain_age // dt.timedelta(microseconds=1) * 1000,
            retain_free,
            recorded_time,
            accept_publishers,
            workers,
        )
        return Stream(opened, name)

    def run(self) -> None:
        """Journals what other processes publish, until `stop`, `close` or Ctrl-C."""
        self._engine.run()

    def stop(self) -> None:
        """Ends `run`, now or as soon as it starts."""
        self._engine.stop()

    def close(self) -> None:
        """Flushes and closes its streams."""
        self._engine.close()


class Stream:
    """Engine.open makes one. It keeps its engine alive."""

    def __init__(self, stream: _native.Stream, name: str) -> None:
        self._stream = stream
        self.name = name
        guard(self, "_stream")

    def publish(self, key: Key, payload: Payload, *, time: int | None = None) -> None:
        """The empty key reaches every subscriber. `time` is in nanoseconds since 1970, UTC."""
        self._stream.publish(key, payload, time)

    def publish_many(
        self, messages: Iterable[tuple[Key, Payload]], *, time: int | None = None
    ) -> None:
        """Publishes pairs of a key and a payload, with one time and one delivery."""
        self._stream.publish_pairs(messages, time)

    def publish_array(
        self, keys: RowKeys, rows: NDArray[Any], *, time: int | NDArray[np.int64] | None = None
    ) -> None:
        """Publishes each row's bytes, with one delivery. Give one key and time, or one a row."""
        if isinstance(time, np.ndarray):
            time = np.require(time, requirements=["C", "A"])
        self._stream.publish_rows(*_offer(keys, rows), time)

    def flush(self) -> None:
        """Waits until all that was published is on the disk."""
        self._stream.flush()

    @property
    def last_sequence(self) -> int:
        return self._stream.last_sequence()


class Publisher:
    """Publishes to a stream that another process hosts. Any thread may call it.

    A call waits up to `patience` seconds for a lost engine, and then raises Error.
    """

    def __init__(self, stream: str, *, dir: Path | None = None, patience: float = 10) -> None:
        if not patience >= 0:
            raise ValueError(f"the patience is {patience}, and must be 0 or more")
        patience_ms = int(min(patience * 1000, 2**40))
        self._publisher = _native.Publisher(stream, folder_of(dir), patience_ms)
        self._finalizer = weakref.finalize(self, _flush_and_close, self._publisher)
        guard(self, "_publisher")

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        if kind is KeyboardInterrupt:  # The user has had enough of waiting.
            self._finalizer.detach()
            self._publisher.close()
        self.close()

    def publish(self, key: Key, payload: Payload) -> None:
        """Hands a message over, and waits only if the publisher's ring is full."""
        self._publisher.publish(key, payload, None)

    def publish_many(self, messages: Iterable[tuple[Key, Payload]]) -> None:
        self._publisher.publish_pairs(messages, None)

    def publish_array(self, keys: RowKeys, rows: NDArray[Any]) -> None:
        """Hands over each row's bytes. There is one key, or one for each row."""
        self._publisher.publish_rows(*_offer(keys, rows), None)

    def flush(self) -> None:
        """Waits until all that was handed over is in the journal."""
        self._publisher.flush()

    @property
    def published(self) -> int:
        return self._publisher.published()

    @property
    def journalled(self) -> int:
        """How many of its messages, always the first, are in the journal."""
        return self._publisher.journalled()

    def close(self) -> None:
        """Flushes. So does the end of the program."""
        self._finalizer()


def _offer(keys: RowKeys, rows: NDArray[Any]) -> tuple[object, NDArray[Any], int]:
    """Only an array of bytes, or one key, is taken as it is."""
    if not isinstance(rows, np.ndarray) or rows.ndim == 0:
        raise TypeError("the rows must be a NumPy array, with one for each message")
    given: object = keys
    if isinstance(keys, np.ndarray):
        if keys.ndim != 1:
            raise ValueError(f"the keys have {keys.ndim} dimensions, and must have 1")
        given = np.ascontiguousarray(keys) if keys.dtype.kind == "S" else tuple(keys.tolist())
    elif not isinstance(keys, (str, bytes)):
        given = tuple(keys)
    flat = np.ascontiguousarray(rows).reshape(-1)
    if flat.itemsize and not flat.dtype.hasobject:
        flat = flat.view(np.uint8)  # NumPy lends no buffer of dates.
    return given, flat, len(rows)


def _flush_and_close(publisher: _native.Publisher) -> None:
    try:
        publisher.flush()
    finally:
        publisher.close()
