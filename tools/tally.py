"""Counts the test cases in Meson's JSON logs, and gives tools/check its verdict."""

import argparse
import enum
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Outcome(enum.IntEnum):
    """A case that runs in several builds counts once, with its worst outcome."""

    PASSED = 0
    SKIPPED = 1
    FAILED = 2


OUTCOMES = {
    "OK": Outcome.PASSED,
    "PASSED": Outcome.PASSED,
    "EXPECTEDFAIL": Outcome.PASSED,
    "SKIP": Outcome.SKIPPED,
    "SKIPPED": Outcome.SKIPPED,
    "DISABLED": Outcome.SKIPPED,
    "XFAIL": Outcome.SKIPPED,
}
GOOGLETEST_CASE = re.compile(
    r"\[ +(?P<word>OK|SKIPPED|FAILED|DISABLED) +\] (?P<case>[\w/]+\.[\w/]+)"
)
PYTEST_WORD = r"(?P<word>PASSED|SKIPPED|FAILED|ERROR|XFAIL|XPASS)\b"
PYTEST_NAME = r"(?:\S*/)?(?P<case>\w+\.py::.+?)"
PYTEST_CASE = re.compile(rf"^{PYTEST_NAME} {PYTEST_WORD}", re.MULTILINE)
XDIST_CASE = re.compile(rf"^\[gw\d+\] \[ *\d+%\] {PYTEST_WORD} {PYTEST_NAME} *$", re.MULTILINE)


def cases_of(test: dict[str, Any]) -> Iterator[tuple[str, Outcome]]:
    """A program that names no cases is one case. So is one that fails outside of them."""
    cases = [
        (match["case"], OUTCOMES.get(match["word"], Outcome.FAILED))
        for pattern in (GOOGLETEST_CASE, PYTEST_CASE, XDIST_CASE)
        for match in pattern.finditer(test.get("stdout", ""))
    ]
    yield from cases
    outcome = OUTCOMES.get(test["result"], Outcome.FAILED)
    if not cases or outcome > max(worst for _, worst in cases):
        yield test["name"].rpartition(" / ")[2], outcome


def cases_in(log: Path) -> Iterator[tuple[str, Outcome]]:
    lines = log.read_text().splitlines() if log.exists() else []
    if not lines:
        yield f"{log}: no test ran", Outcome.FAILED
    for line in lines:
        yield from cases_of(json.loads(line))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path)
    parser.add_argument("--failed", action="append", default=[], help="a step that failed")
    parser.add_argument("--passed", action="append", default=[], help="a step that is a test")
    arguments = parser.parse_intermixed_args()

    outcomes = {step: Outcome.PASSED for step in arguments.passed}
    outcomes |= {step: Outcome.FAILED for step in arguments.failed}
    for log in arguments.logs:
        for case, outcome in cases_in(log):
            outcomes[case] = max(outcome, outcomes.get(case, outcome))

    for case, outcome in outcomes.items():
        if outcome != Outcome.PASSED:
            print(f"{outcome.name}: {case}")
    passed, skipped, failed = (list(outcomes.values()).count(kind) for kind in Outcome)
    if skipped and os.environ.get("CI") == "true":
        print(f"{skipped} skipped, which is a failure under CI=true")
        failed += skipped
    elif skipped:
        print(f"{skipped} skipped")
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
