"""What a subscriber is told beside its messages."""

from typing import Literal, NamedTuple

from ._native import Error

EventKind = Literal[
    "subscribed",
    "caught_up",
    "changed",
    "gap",
    "engine_lost",
    "engine_back",
    "stalled",
    "resumed",
    "end",
    "failed",
]


class Gap(NamedTuple):
    """Messages that cannot be had. A feed's are in its own numbers, and the others in sequences."""

    cause: Literal["feed", "removed", "damaged", "torn"]
    first: int
    messages: int


class Event(NamedTuple):
    """It stands just before the message with this sequence."""

    kind: EventKind
    sequence: int
    reason: str
    gap: Gap | None


class GapError(Error):
    """Raised where messages are missing, unless there is an `on_event`. Reading can go on."""

    def __init__(self, reason: str, gap: Gap) -> None:
        super().__init__(reason, gap)
        self.gap = gap

    def __str__(self) -> str:
        return str(self.args[0])


def raise_on_loss(event: Event) -> None:
    if event.gap is not None:
        raise GapError(event.reason, event.gap)
