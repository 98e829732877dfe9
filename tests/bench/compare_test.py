"""The arithmetic of tools/compare, on made-up rounds."""

import re

import pytest
from comparing.kinds import Comparison, Growth
from comparing.rows import comparisons, index_share, limits, memory_allowed
from comparing.tables import report, results_of

MIB = 1 << 20


def latency(floor_ns, p50_ns):
    return {"floor_ns": floor_ns, "p50_ns": p50_ns, "p99_ns": p50_ns * 10}


def rate(floor_ns, per_second):
    return {"floor_ns": floor_ns, "per_second": per_second}


def judge(row, ours, theirs):
    results = results_of(row, dict(zip(row.benchmarks, (ours, theirs))))
    return [(result.floor, result.ratio, result.verdict) for result in results]


def cells(text):
    rows = [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("| `")]
    return [[cell.strip() for cell in row] for row in rows]


def test_a_lower_latency_and_a_higher_rate_are_better():
    row = Comparison("latency/x", "peer", 2)
    assert judge(row, [latency(60, 100)], [latency(60, 250)]) == [("near", 2.5, "met")]
    row = Comparison("rate/x", "peer", 2)
    assert judge(row, [rate(60, 100)], [rate(60, 250)]) == [("near", 0.4, "missed")]


def test_medians_are_taken_among_like_floors_and_near_decides():
    ours = [latency(60, 100), latency(300, 400), latency(70, 9000), latency(0, 1), latency(50, 80)]
    theirs = [latency(280, 500), latency(65, 200), latency(0, 99999), latency(290, 700)]
    assert judge(Comparison("latency/x", "peer", 2), ours, theirs) == [
        ("near", 2, "met"),
        ("far", 1.5, "(missed)"),
    ]


def test_unlike_floors_decide_nothing():
    row = Comparison("latency/x", "peer", 2)
    assert judge(row, [latency(60, 100)], [latency(300, 400)]) == [
        ("unlike", 4, "undecided")
    ]


def test_a_case_that_ignores_the_floor_takes_every_round_and_its_own_counter():
    row = Comparison("latency/x", "floor", 0.8, counter="p99_ns", by_floor=False)
    ours = [latency(0, 1) | {"p99_ns": 100}, latency(60, 1) | {"p99_ns": 300}]
    assert judge(row, ours, [latency(300, 15)]) == [("any", 0.75, "missed")]


def test_the_table_holds_figures_ratio_and_target():
    row = Comparison("latency/x", "peer", 1.2)
    rounds = {"latency/x/fanwire": [latency(60, 100)], "latency/x/peer": [latency(70, 1500)]}
    assert cells(report([row], rounds)) == [
        ["`latency/x`", "near, 65 ns", "1+1", "100 ns (1,000 ns)", "peer"]
        + ["1,500 ns (15.0 µs)", "15.00x", "1.2x", "met"]
    ]


def test_growth_is_judged_apart_from_the_engines_allowance(compare):
    rows = compare.select(limits(), re.compile("keys:150000$"))
    figures = {"bytes_before": 10 * MIB, "bytes": 10 * MIB + 150_000 * 250, "keys": 150_000}
    figures |= {"key_text_bytes": 900_000, "subscribers": 2, "subscribed_keys": 3}
    assert memory_allowed(figures) == 64 * MIB + 262_144 + 30_900_000 + 96
    assert [row[2:] for row in cells(report(rows, {rows[0].benchmarks[0]: [figures]}))] == [
        ["45.8 MiB", "93.7 MiB", "met"],
        ["250 B", "206 B", "missed"],
    ]


@pytest.mark.parametrize(
    "large_ns, expected",
    [(1200, ["1,200 ns", "1.20x", "1.5x", "met"]), (9000, ["9,000 ns", "9.00x", "1.5x", "missed"])],
)
def test_a_time_must_barely_move_with_the_journals_size(compare, large_ns, expected):
    rounds = {"x:10M/fanwire": [latency(0, 1000)], "x:100M/fanwire": [latency(0, large_ns)]}
    assert cells(report([Growth("x")], rounds)) == [
        ["`x`", "fanwire", "1+1", "1,000 ns", *expected]
    ]


def test_indexes_are_judged_by_their_share_of_the_records():
    rounds = {"x/fanwire": [{"index_bytes": 32, "record_bytes": 200}]}
    (row,) = cells(report([index_share("x")], rounds))
    assert row[2:] == ["16.0%", "15.0%", "missed"]


def test_rounds_that_share_stores_share_a_process(compare):
    seek, replay, start = "latency/seek/a", "rate/replay/b", "growth/start:10M/a"
    assert compare.batches([seek, "x/a", start, replay, "x/a", seek]) == [
        ["x/a"],
        ["x/a"],
        [seek, replay, seek],
        [start],
    ]


def test_rounds_interleave_alternate_and_share_benchmarks(compare):
    rows = [Comparison("x", "a"), Comparison("x", "b", rounds_max=1)]
    assert compare.schedule(rows, 3) == (
        ["x/fanwire", "x/a", "x/b"] + ["x/a", "x/fanwire"] + ["x/fanwire", "x/a"]
    )


def test_only_targets_short_of_near_rounds_are_run_again(compare):
    rows = [Comparison("rate/x", "a", 1), Comparison("rate/x", "b")]
    near, far = rate(60, 1), rate(300, 1)
    rounds = {"rate/x/fanwire": [near] * 3, "rate/x/a": [near, far, near], "rate/x/b": [far]}
    assert compare.short_of_near_rounds(rows, rounds) == ["rate/x/a"]


@pytest.mark.parametrize(
    "pattern, expected",
    [
        ("rate/keyed:64/aeron$", ["rate/keyed:64/aeron"]),
        ("rate/keyed:512$", ["rate/keyed:512/aeron", "rate/keyed:512/aeron-dispatch"]),
        ("latency/wake", ["latency/wake/floor", "latency/wake/floor/bytes:1024"]),
        ("latency/seek/jetstream$", ["latency/seek/jetstream"]),
    ],
)
def test_a_filter_picks_rows(compare, pattern, expected):
    rows = compare.select(comparisons(), re.compile(pattern))
    assert [row.benchmarks[1] for row in rows] == expected
