"""A quiet stream's time, when its clock steps back."""

import time

import pytest
from harness import nanoseconds
from wall_clock import WallClock


def end_a_range_then_step_back(fanwire, step_s):
    """Returns the range's end, and the time of the message that comes after the step."""
    clock = WallClock(fanwire)
    clock.set(f"+{step_s}")
    fanwire.serve("s", env=clock.env)
    end_s = int(time.time()) + step_s
    until = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(end_s))
    assert fanwire.run("sub", "s", "--until", until, env=clock.env).out == b""
    clock.set("+0")
    fanwire.run("pub", "s", input=b"K\tlate\n")
    return end_s * 10**9, nanoseconds(fanwire.stored_rows("s")[0].time)


def test_no_message_joins_a_range_that_has_ended(fanwire):
    end, message = end_a_range_then_step_back(fanwire, 40)
    assert message >= end
    fanwire.wait_for_counters("s", times_held=1)


def test_a_clock_that_was_far_ahead_leaves_no_trace(fanwire):
    _, message = end_a_range_then_step_back(fanwire, 86_400)
    assert message == pytest.approx(time.time_ns(), abs=600e9)
