"""The kinds of row that the tables have."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

Round = dict[str, float]
Rounds = dict[str, list[Round]]  # By benchmark name.

JOURNAL_SIZES = ("10M", "100M")


@dataclass(frozen=True)
class Comparison:
    """fanwire beside another system. Without a target it is only reported."""

    case: str
    against: str
    target: float | None = None
    size: str = ""
    counter: str = ""  # By default, p50 for a latency and messages a second for a rate.
    by_floor: bool = True  # False where the path between the cores is not what is measured.
    rounds_max: int = sys.maxsize
    system: str = "fanwire"  # Or another way to use it.

    @property
    def benchmarks(self) -> tuple[str, ...]:
        return (f"{self.case}/{self.system}{self.size}", f"{self.case}/{self.against}{self.size}")

    @property
    def judged_by(self) -> str:
        return self.counter or ("per_second" if self.case.startswith("rate/") else "p50_ns")


@dataclass(frozen=True)
class Limit:
    """A figure of one benchmark that must stay under a bound."""

    case: str
    what: str
    measured: Callable[[Round], float]
    allowed: Callable[[Round], float]
    show: Callable[[float], str]
    rounds_max: int = 1

    @property
    def benchmarks(self) -> tuple[str, ...]:
        return (f"{self.case}/fanwire",)


@dataclass(frozen=True)
class Growth:
    """A time that should barely move when the journal grows tenfold."""

    case: str
    system: str = "fanwire"
    rounds_max: int = sys.maxsize

    @property
    def benchmarks(self) -> tuple[str, ...]:
        return tuple(f"{self.case}:{size}/{self.system}" for size in JOURNAL_SIZES)


@dataclass(frozen=True)
class Scaling:
    """A figure of one job at two sizes, and how many times larger it may be at the second."""

    job: str
    sizes: tuple[int, int]
    what: str
    counter: str
    show: Callable[[float], str]
    ratio_max: float | None = 10
    rounds_max: int = 3

    @property
    def case(self) -> str:
        return f"scale/{self.job}"

    @property
    def benchmarks(self) -> tuple[str, ...]:
        return tuple(f"{self.case}:{size}/fanwire" for size in self.sizes)


Row = Comparison | Limit | Growth | Scaling
