"""One round of fanwire-bench in Python: prints the count, the harness's digest, and the seconds."""

import asyncio
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import zmq
import zmq.asyncio
from numpy.typing import NDArray

import fanwire

WORDS = 5  # Of a payload.
STAMP_FACTOR = np.uint64(0x9E37_79B9_7F4A_7C16)
KEYS = 8192
ADD_ORDER = [
    ("type", "S1"), ("locate", ">u2"), ("tracking", ">u2"), ("time_high", ">u2"), ("time", ">u4"),
    ("order", ">u8"), ("side", "S1"), ("shares", ">u4"), ("stock", "S8"), ("price", ">u4"),
]

Payloads = list[bytes]


class Digest:
    """The harness's: times 3, plus the first and the last word of each payload."""

    def __init__(self, messages_max: int) -> None:
        self.count = 0
        self.value = 1
        factors = np.append(np.uint64(1), np.full(messages_max, 3, np.uint64))
        self._powers = np.cumprod(factors)[::-1].copy()

    def add(self, payloads: NDArray[np.uint64]) -> None:
        count = len(payloads)
        folded = np.dot(payloads[:, 0] + payloads[:, -1], self._powers[-count:])
        self.value = (self.value * int(self._powers[-count - 1]) + int(folded)) % 2**64
        self.count += count


def synthetic_payloads(count: int) -> list[bytes]:
    words = np.arange(count, dtype=np.uint64).repeat(WORDS).reshape(count, WORDS)
    words[:, -1] *= STAMP_FACTOR
    return [row.tobytes() for row in words]


def replay_batches(digest: Digest) -> float:
    start = time.perf_counter()
    with fanwire.Subscriber("bench", until="end") as subscriber:
        for batch in subscriber.batches():
            digest.add(batch.view((np.uint64, WORDS)))
        return time.perf_counter() - start


def keyed(payloads: Payloads) -> list[tuple[str, bytes]]:
    return [(f"K{number % KEYS:05}", payload) for number, payload in enumerate(payloads)]


@contextmanager
def backlog(payloads: Payloads) -> Iterator[fanwire.Subscriber]:
    with fanwire.Engine() as engine:
        stream = engine.open("bench")
        subscriber = fanwire.Subscriber("bench", start="now", until=len(payloads))
        stream.publish_many(keyed(payloads))
        yield subscriber


@contextmanager
def zmq_pair(queued: Payloads) -> Iterator[tuple["zmq.Socket[bytes]", "zmq.Socket[bytes]"]]:
    """Its best case: no key, no I/O thread, and every message already in the socket's queue."""
    with zmq.Context() as context, context.socket(zmq.PUSH) as out:
        with context.socket(zmq.PULL) as incoming:
            out.hwm = incoming.hwm = 0
            out.bind("inproc://bench")
            incoming.connect("inproc://bench")
            for payload in queued:
                out.send(payload)
            yield out, incoming


# Each mode passes the payloads on to `received`, and returns the seconds that its part took.


def iterate_fanwire(payloads: Payloads, received: Payloads) -> float:
    with backlog(payloads) as subscriber:
        start = time.perf_counter()
        for message in subscriber:
            received.append(message.payload)
        return time.perf_counter() - start


def iterate_pyzmq(payloads: Payloads, received: Payloads) -> float:
    with zmq_pair(payloads) as (_, incoming):
        receive = incoming.recv
        start = time.perf_counter()
        for _payload in payloads:
            received.append(receive())
        return time.perf_counter() - start


async def await_fanwire(payloads: Payloads, received: Payloads) -> float:
    with backlog(payloads) as subscriber:
        start = time.perf_counter()
        async for message in subscriber:
            received.append(message.payload)
        return time.perf_counter() - start


async def await_pyzmq(payloads: Payloads, received: Payloads) -> float:
    with zmq_pair(payloads) as (_, incoming):
        awaited = zmq.asyncio.Socket.from_socket(incoming)
        start = time.perf_counter()
        for _payload in payloads:
            received.append(await awaited.recv())  # type: ignore[arg-type]
        return time.perf_counter() - start


def publish_fanwire(how: str, payloads: Payloads, received: Payloads) -> float:
    pairs = keyed(payloads)
    lots = [pairs[first:first + 100] for first in range(0, len(pairs), 100)]
    keys = np.array([key for key, _ in pairs], "S")
    rows = np.frombuffer(b"".join(payloads), np.uint64).reshape(-1, WORDS)
    with ThreadPoolExecutor() as pool, fanwire.Engine() as engine:
        stream = engine.open("bench", accept_publishers=True)
        publisher = fanwire.Publisher("bench")
        if how == "publisher":
            pool.submit(engine.run)
        outlet: fanwire.Publisher | fanwire.Stream = publisher if how == "publisher" else stream
        publish = outlet.publish
        start = time.perf_counter()
        if how == "array":
            stream.publish_array(keys, rows)
        elif how == "many":
            for lot in lots:
                stream.publish_many(lot)
        else:
            for key, payload in pairs:
                publish(key, payload)
        publisher.close()
        seconds = time.perf_counter() - start
    received.append(fanwire.read("bench").data.tobytes())
    return seconds


def publish_pyzmq(payloads: Payloads, received: Payloads) -> float:
    with zmq_pair([]) as (out, incoming):
        send = out.send
        start = time.perf_counter()
        for payload in payloads:
            send(payload)
        seconds = time.perf_counter() - start
        received.extend(incoming.recv() for _ in payloads)
        return seconds


def decode_orders(by_hand: bool, payloads: Payloads, received: Payloads) -> float:
    """Synthetic ITCH orders, whose numbers pick the payloads. NumPy can cast a single type."""
    orders = np.zeros(len(payloads), ADD_ORDER)
    orders["type"], orders["order"], orders["stock"] = b"A", np.arange(len(payloads)), b"ZVZZT   "
    with fanwire.Engine() as engine:
        engine.open("bench").publish_array("ZVZZT", orders)
    batch = fanwire.read("bench")
    start = time.perf_counter()
    if by_hand:
        wide = [(name, "i8" if form[0] == ">" else form) for name, form in ADD_ORDER]
        rows = batch.view(ADD_ORDER).astype(wide)
    else:
        rows = batch.itch("AddOrder")
    seconds = time.perf_counter() - start
    received.extend(payloads[number] for number in rows["order"].tolist())
    return seconds


MODES: dict[str, Callable[[Payloads, Payloads], float]] = {
    "iterate/python": iterate_fanwire,
    "iterate/pyzmq": iterate_pyzmq,
    "await/python": lambda *both: asyncio.run(await_fanwire(*both)),
    "await/pyzmq": lambda *both: asyncio.run(await_pyzmq(*both)),
    "publish/python": partial(publish_fanwire, "singly"),
    "publish/python-many": partial(publish_fanwire, "many"),
    "publish/python-array": partial(publish_fanwire, "array"),
    "publish/python-publisher": partial(publish_fanwire, "publisher"),
    "publish/pyzmq": publish_pyzmq,
    "records/python": partial(decode_orders, False),
    "records/numpy": partial(decode_orders, True),
}


def main(mode: str, count: int) -> None:
    digest = Digest(count)
    if mode == "batches":
        seconds = replay_batches(digest)
    else:
        received: Payloads = []
        seconds = MODES[mode](synthetic_payloads(count), received)
        digest.add(np.frombuffer(b"".join(received), np.uint64).reshape(-1, WORDS))
    print(digest.count, digest.value, seconds)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
