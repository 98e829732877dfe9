"""The soak's one thread. A task is a generator that yields until the next tick."""

import time

from harness import PATIENCE_S
from ledger import Violation

TICK_S = 0.02


def pause(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield


def until(condition, what, period_s=0):
    end = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > end:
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
        for _ in main:
            due = time.monotonic() + TICK_S
            for task in list(self._running):
                if next(task, self) is self:
                    self._running.remove(task)
            time.sleep(max(due - time.monotonic(), 0.001))
