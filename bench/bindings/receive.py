"""One round of fanwire-bench in Python: prints the count, the harness's digest, and the seconds."""

import sys
import time

import numpy as np
import zmq
from numpy.typing import NDArray

import fanwire

WORDS = 5  # Of a payload.
STAMP_FACTOR = np.uint64(0x9E37_79B9_7F4A_7C16)
KEYS = 8192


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


def iterate_fanwire(payloads: list[bytes], received: list[bytes]) -> float:
    with fanwire.Engine() as engine:
        stream = engine.open("bench")
        subscriber = fanwire.Subscriber("bench", start="now", until=len(payloads))
        stream.publish_many((f"K{n % KEYS:05}", payload) for n, payload in enumerate(payloads))
        start = time.perf_counter()
        for message in subscriber:
            received.append(message.payload)
        return time.perf_counter() - start


def iterate_pyzmq(payloads: list[bytes], received: list[bytes]) -> float:
    """Its best case: no key, no I/O thread, and every message already in the socket's queue."""
    with zmq.Context() as context, context.socket(zmq.PUSH) as out:
        with context.socket(zmq.PULL) as incoming:
            out.hwm = incoming.hwm = 0
            out.bind("inproc://bench")
            incoming.connect("inproc://bench")
            for payload in payloads:
                out.send(payload)
            receive = incoming.recv
            start = time.perf_counter()
            for _ in payloads:
                received.append(receive())
            return time.perf_counter() - start


def main(mode: str, count: int) -> None:
    digest = Digest(count)
    if mode == "batches":
        seconds = replay_batches(digest)
    else:
        received: list[bytes] = []
        iterate = {"fanwire": iterate_fanwire, "pyzmq": iterate_pyzmq}[mode]
        seconds = iterate(synthetic_payloads(count), received)
        digest.add(np.frombuffer(b"".join(received), np.uint64).reshape(-1, WORDS))
    print(digest.count, digest.value, seconds)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
