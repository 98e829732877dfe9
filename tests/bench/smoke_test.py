"""Every benchmark runs and passes its checks, in rounds far too short to measure anything."""

import json
import os
import subprocess
import sys
import tempfile

import pytest


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch):
    monkeypatch.setenv("FANWIRE_BENCH_SCALE", "0.002")


def run(*command, **environment):
    return subprocess.run(
        command, capture_output=True, text=True, timeout=280, env=os.environ | environment
    )


def test_every_benchmark_runs_and_fills_its_row(compare, bench):
    done = run(bench, "--benchmark_format=json")
    runs = {each["name"]: each for each in json.loads(done.stdout)["benchmarks"]}
    errors = {name: each["error_message"] for name, each in runs.items() if "error_message" in each}
    assert errors == {}
    assert done.returncode == 0
    rows = compare.runnable(compare.all_rows(), bench)
    text = compare.report(rows, {name: [figures] for name, figures in runs.items()})
    assert text.count("\n| `") == len(rows)


def test_compare_prints_a_table_and_keeps_the_rounds(compare, bench, tmp_path):
    kept = tmp_path / "rounds.json"
    options = ["rate/stalled$", "--rounds=2", f"--bench={bench}", f"--json={kept}"]
    done = run(sys.executable, compare.__file__, *options)
    assert done.returncode == 0, done.stderr
    assert "| `rate/stalled` burst" in done.stdout
    assert {name: len(rounds) for name, rounds in json.loads(kept.read_text()).items()} == {
        "rate/stalled/fanwire": 2,
        "rate/stalled/floor": 2,
    }


def test_rounds_that_share_stores_are_all_kept_and_leave_nothing(compare, bench, tmp_path):
    kept = tmp_path / "rounds.json"
    options = ["latency/seek/jetstream$|start-killed", "--rounds=2", f"--bench={bench}"]
    with tempfile.TemporaryDirectory(dir=os.environ.get("FANWIRE_BENCH_DIR", "/var/tmp")) as disk:
        command = [sys.executable, compare.__file__, *options, f"--json={kept}"]
        done = run(*command, FANWIRE_BENCH_DIR=disk)
        assert done.returncode == 0, done.stderr
        assert os.listdir(disk) == []
    assert "| `latency/seek` " in done.stdout and "| `growth/start-killed` " in done.stdout
    assert {name: len(rounds) for name, rounds in json.loads(kept.read_text()).items()} == {
        "latency/seek/fanwire": 2,
        "latency/seek/jetstream": 2,
        "growth/start-killed:10M/fanwire": 2,
        "growth/start-killed:100M/fanwire": 2,
    }


def test_a_failed_round_fails_compare(compare, bench):
    options = ["rate/stalled$", f"--bench={bench}"]
    done = run(sys.executable, compare.__file__, *options, FANWIRE_BENCH_DIR="/dev/shm")
    assert (done.returncode, done.stdout) == (1, "")
    assert "rate/stalled/fanwire failed: /dev/shm is in memory" in done.stderr
