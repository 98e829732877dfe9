"""The sequencer's thread takes no page fault, allocates nothing, and only calls to wake."""

import json
import os
import subprocess

import pytest
from comparing.fanout import FORBIDDEN


@pytest.fixture
def counts(bench):
    if b"libasan" in bench.read_bytes():
        pytest.skip("a sanitizer faults and allocates on every thread")

    def of(case):
        command = [bench, "--benchmark_format=json", f"--benchmark_filter=hot-path/{case}/"]
        environment = os.environ | {"FANWIRE_BENCH_SCALE": "0.04", "FANWIRE_BENCH_VERBOSE": "1"}
        done = subprocess.run(command, stdout=subprocess.PIPE, timeout=200, env=environment)
        (figures,) = json.loads(done.stdout)["benchmarks"]
        assert "error_message" not in figures
        return figures

    return of


def test_one_of_each_is_counted_as_one(counts):
    figures = counts("planted")
    assert [figures[name] for name in (*FORBIDDEN, "writeback_faults", "wakes")] == [1] * 5


@pytest.mark.parametrize("case", ["embedded", "run"])
def test_none_while_segments_roll_and_keys_and_subscribers_come(counts, case):
    # The kernel moves a page now and then, to make a huge one, and its next use faults. A fault of
    # the engine's own would come in every round.
    for _ in range(4):
        figures = counts(case)
        if figures["page_faults"] == 0:
            break
    assert figures["keys"] > 65_536 and figures["visits"] > 1
    assert {name: figures[name] for name in FORBIDDEN} == dict.fromkeys(FORBIDDEN, 0)
