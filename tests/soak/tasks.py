"""The soak's one thread. A task is a generator that yields until the next tick."""

import time

from harness import PATIENCE_S
from ledger import Violation

TICK_S = 0.02


class Clock:
    """Leaves out pauses of the soak itself, in which nothing is sent or read, so nothing is due."""

    def __init__(self):
        self._read_at = time.monotonic()
        self._seconds = 0

    def __call__(self):
        read_at, self._read_at = self._read_at, time.monotonic()
        self._seconds += min(self._read_at - read_at, 1)
        return self._seconds


now = Clock()


def pause(seconds):
    end = now() + seconds
    while now() < end:
        yield


def until(condition, what, period_s=0):
    end = now() + PATIENCE_S
    while not condition():
        if now() > end:
            raise Violation(f"no progress: waited {PATIENCE_S} s for {what}")
        yield
        yield from pause(period_s)


class Tasks:
    def __init__(self):
        self._running = []

    def add(self, task):
        self._running.append(task)

    def run(self, main):
        """Until `main` ends."""
        self.add(main)
        while main in self._running:
            due = time.monotonic() + TICK_S
            for task in list(self._running):
                if next(task, self) is self:
                    self._running.remove(task)
            time.sleep(max(due - time.monotonic(), 0.001))
