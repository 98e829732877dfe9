"""The sequencer with and without workers, and what its hot path must not do."""

from operator import itemgetter

from .kinds import Comparison, Limit, Row

FORBIDDEN = ("page_faults", "allocations", "system_calls")


def none_of(figure: str, case: str) -> Limit:
    what = figure.replace("_", " ")
    return Limit(f"hot-path/{case}", what, itemgetter(figure), lambda _: 0, "{:,.0f}".format)


def rows() -> list[Row]:
    """The floor of a `sequencer` case is the same round with the smallest audience."""
    cases = [f"sequencer/keyed:{subscribers}" for subscribers in (10, 100, 1000, 10000)]
    return [
        Comparison(cases[-1], "floor", 0.8),
        *(
            Comparison(case, "no-workers", system=system, by_floor=False)
            for system in ("fanwire", "fanwire-adaptive")
            for case in cases
        ),
        *(none_of(figure, case) for case in ("embedded", "run") for figure in FORBIDDEN),
    ]
