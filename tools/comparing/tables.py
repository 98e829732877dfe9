"""From rounds to ratios and verdicts, as Markdown."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from .kinds import Comparison, Growth, Limit, Round, Rounds, Row, Scaling
from .units import show_ns, show_rate

NEAR_FLOOR_NS_MAX = 100
FLOORS = ("near", "far")
GROWTH_MAX = 1.5  # What "barely moves" is taken to mean, when the journal grows tenfold.


def floor_of(figures: Round) -> str:
    if figures["floor_ns"] == 0:
        return "moved"
    return "near" if figures["floor_ns"] <= NEAR_FLOOR_NS_MAX else "far"


@dataclass(frozen=True)
class Result:
    """A comparison among the rounds of one floor."""

    row: Comparison
    floor: str  # "near", "far", "any", or "unlike" if the two systems never met the same one.
    ours: list[Round]
    theirs: list[Round]
    decides: bool

    @property
    def ratio(self) -> float:
        """How many times better fanwire is."""
        counter = self.row.judged_by
        ours, theirs = middle(self.ours, counter), middle(self.theirs, counter)
        return ours / theirs if counter == "per_second" else theirs / ours

    @property
    def verdict(self) -> str:
        if self.row.target is None:
            return ""
        if self.floor == "unlike":
            return "undecided"
        verdict = "met" if self.ratio >= self.row.target else "missed"
        return verdict if self.decides else f"({verdict})"


def middle(rounds: Iterable[Round], counter: str) -> float:
    return median(figures[counter] for figures in rounds)


def results_of(row: Comparison, rounds: Rounds) -> list[Result]:
    ours, theirs = (rounds[name] for name in row.benchmarks)
    if not row.by_floor:
        return [Result(row, "any", ours, theirs, decides=True)]
    results = []
    for floor in FLOORS:
        our_like = [figures for figures in ours if floor_of(figures) == floor]
        their_like = [figures for figures in theirs if floor_of(figures) == floor]
        if our_like and their_like:
            results.append(Result(row, floor, our_like, their_like, decides=floor == "near"))
    return results or [Result(row, "unlike", ours, theirs, decides=False)]


def show_figure(row: Comparison, rounds: list[Round]) -> str:
    value = middle(rounds, row.judged_by)
    if row.judged_by == "per_second":
        return show_rate(value)
    if row.judged_by == "p50_ns":
        return f"{show_ns(value)} ({show_ns(middle(rounds, 'p99_ns'))})"
    return show_ns(value)


def comparison_cells(result: Result) -> list[str]:
    row = result.row
    is_burst = row.judged_by == "per_second" and row.by_floor
    note = {"p99_ns": " p99", "p999_ns": " p99.9"}.get(row.counter, " burst" if is_burst else "")
    if row.system != "fanwire":
        note += f" {row.system}"
    floor = result.floor
    if floor in FLOORS:
        floor += f", {show_ns(middle(result.ours + result.theirs, 'floor_ns'))}"
    return [
        f"`{row.case}{row.size}`{note}",
        floor,
        f"{len(result.ours)}+{len(result.theirs)}",
        show_figure(row, result.ours),
        row.against,
        show_figure(row, result.theirs),
        f"{result.ratio:.2f}x",
        "" if row.target is None else f"{row.target:g}x",
        result.verdict,
    ]


def limit_cells(row: Limit, rounds: Rounds) -> list[str]:
    figures = rounds[row.benchmarks[0]][0]
    measured, allowed = row.measured(figures), row.allowed(figures)
    verdict = "met" if measured <= allowed else "missed"
    return [f"`{row.case}`", row.what, row.show(measured), row.show(allowed), verdict]


def growth_cells(row: Growth, rounds: Rounds) -> list[str]:
    small, large = (middle(rounds[name], "p50_ns") for name in row.benchmarks)
    return [
        f"`{row.case}`",
        row.system,
        "+".join(str(len(rounds[name])) for name in row.benchmarks),
        show_ns(small),
        show_ns(large),
        f"{large / small:.2f}x",
        f"{GROWTH_MAX:g}x",
        "met" if large / small <= GROWTH_MAX else "missed",
    ]


def scaling_cells(row: Scaling, rounds: Rounds) -> list[str]:
    small, large = (middle(rounds[name], row.counter) for name in row.benchmarks)
    ratio = large / small if small else math.inf
    bound = ["", ""]
    if row.ratio_max is not None:
        bound = [f"{row.ratio_max:g}x", "met" if ratio <= row.ratio_max else "missed"]
    sizes = " and ".join(f"{size:,}" for size in row.sizes)
    figures = [row.show(small), row.show(large), f"{ratio:.2f}x"]
    return [f"`{row.case}`", sizes, row.what, *figures, *bound]


def table(title: str, head: str, lines: list[list[str]]) -> str:
    if not lines:
        return ""
    columns = head.split(",")
    widths = [max(map(len, column)) for column in zip(columns, *lines)]
    rule = ["-" * width for width in widths]
    text = [" | ".join(map(str.ljust, cells, widths)) for cells in [columns, rule, *lines]]
    return f"### {title}\n\n" + "".join(f"| {line} |\n" for line in text)


def report(rows: Sequence[Row], rounds: Rounds) -> str:
    compared = [row for row in rows if isinstance(row, Comparison)]
    results = [result for row in compared for result in results_of(row, rounds)]

    def section(title: str, belongs: Callable[[Comparison], bool]) -> str:
        head = "Case,Floor,Rounds,fanwire,Against,Theirs,Ratio,Target,Verdict"
        lines = [comparison_cells(result) for result in results if belongs(result.row)]
        return table(title, head, lines)

    footprint = [limit_cells(row, rounds) for row in rows if isinstance(row, Limit)]
    growth = [growth_cells(row, rounds) for row in rows if isinstance(row, Growth)]
    scale = [scaling_cells(row, rounds) for row in rows if isinstance(row, Scaling)]
    sections = [
        section("Targets", lambda row: row.target is not None),
        section("Other comparisons", lambda row: row.target is None and not row.size),
        section("1 KiB payloads", lambda row: bool(row.size)),
        table("Growth", "Case,System,Rounds,10 million,100 million,Ratio,Limit,Verdict", growth),
        table("Footprint", "Case,What,Measured,Limit,Verdict", footprint),
        table("Scale", "Case,Sizes,What,Smaller,Larger,Ratio,Limit,Verdict", scale),
    ]
    return "\n".join(filter(None, sections))
