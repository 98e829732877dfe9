"""The verdict of tools/check."""

import json
import os
import subprocess
import sys

import pytest
from harness import PATIENCE_S, ROOT

TWO_PASS = "[       OK ] Ring.a (0 ms)\n[       OK ] Seeds/Ring.b/0 (1 ms)\n[  PASSED  ] 2 tests.\n"
ONE_FAILS = "[  FAILED  ] Ring.a (0 ms)\n[  FAILED  ] 1 test, listed below:\n[  FAILED  ] Ring.a\n"
ONE_SKIPS = "../a_test.py::test_a[x y] PASSED [ 50%]\na_test.py::test_b SKIPPED (needs root)\n"
IN_PARALLEL = (
    "../a_test.py::test_a[x y] \n[gw0] [ 50%] PASSED ../a_test.py::test_a[x y] \n"
    "[gw12] [100%] FAILED a_test.py::test_b \n"
)


def tally(folder, tests, *arguments, ci=""):
    log = folder / "log.json"
    log.write_text(
        "".join(
            json.dumps({"name": "program", "result": result, "stdout": stdout}) + "\n"
            for result, stdout in tests
        )
    )
    done = subprocess.run(
        [sys.executable, ROOT / "tools" / "tally.py", log, *arguments],
        env=os.environ | {"CI": ci},
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    return done.returncode, done.stdout.splitlines()


@pytest.mark.parametrize(
    "tests, status, verdict",
    [
        pytest.param([("OK", TWO_PASS)], 0, "2 passed, 0 failed", id="cases"),
        pytest.param([("OK", "")], 0, "1 passed, 0 failed", id="plain-program"),
        pytest.param([("FAIL", ONE_FAILS), ("OK", TWO_PASS)], 1, "1 passed, 1 failed", id="worst"),
        pytest.param([("FAIL", TWO_PASS)], 1, "2 passed, 1 failed", id="leak-at-exit"),
        pytest.param([("FAIL", IN_PARALLEL)], 1, "1 passed, 1 failed", id="xdist"),
        pytest.param([("TIMEOUT", "")], 1, "0 passed, 1 failed", id="timeout"),
        pytest.param([], 1, "0 passed, 1 failed", id="nothing-ran"),
    ],
)
def test_counts_cases(tmp_path, tests, status, verdict):
    returned, lines = tally(tmp_path, tests)
    assert (returned, lines[-1]) == (status, verdict)


def test_skip_is_named_and_fails_only_in_ci(tmp_path):
    named = "SKIPPED: a_test.py::test_b"
    assert tally(tmp_path, [("OK", ONE_SKIPS)]) == (0, [named, "1 skipped", "1 passed, 0 failed"])
    status, lines = tally(tmp_path, [("OK", ONE_SKIPS)], ci="true")
    assert (status, lines[0], lines[-1]) == (1, named, "1 passed, 1 failed")


def test_failed_step_fails_the_whole(tmp_path):
    assert tally(tmp_path, [("OK", TWO_PASS)], "--failed", "flake8") == (
        1,
        ["FAILED: flake8", "2 passed, 1 failed"],
    )


def test_a_step_that_is_a_test_counts(tmp_path):
    steps = ["--passed", "fuzz a", "--failed", "fuzz b"]
    assert tally(tmp_path, [("OK", TWO_PASS)], *steps) == (
        1,
        ["FAILED: fuzz b", "3 passed, 1 failed"],
    )
