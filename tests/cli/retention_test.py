"""What `serve` keeps and flushes, and what a step of the wall clock does not change."""

import signal
import time

import pytest
from harness import assert_exactly, nanoseconds, numbered, wait_until
from wall_clock import WallClock

SMALL_SEGMENTS = ["--segment-size", "4MiB"]
SEGMENT = 4096  # Messages of `fill` that one holds, to within a few.


def fill(fanwire, first, last):
    fanwire.run("pub", "s", input=numbered(first, last, padding=1000))


def kept(fanwire):
    found = fanwire.range("s")
    return found["last_seq"] - found["first_seq"] + 1


@pytest.mark.parametrize(
    "options, least, most",
    [
        ("--retain-bytes 13MiB", 2 * SEGMENT, 13 * 1024),
        ("--retain-count 13000", 13_000, 13_000 + SEGMENT),
        ("--retain-bytes 13MiB --trim-to 9M", SEGMENT, 9 * 1024),
        ("--retain-count 13000 --trim-to 5000", 5000, 5000 + SEGMENT),
        ("--retain-bytes 13MiB --trim-to 5000", 5000, 5000 + SEGMENT),
    ],
)
def test_a_limit_deletes_the_oldest_down_to_its_target(fanwire, engine, options, least, most):
    fill(fanwire, 1, 22_000)
    engine.stop()
    assert kept(fanwire) == 22_000
    fanwire.serve("s", *SMALL_SEGMENTS, *options.split())
    wait_until(lambda: kept(fanwire) <= most, "retention")
    assert (count := kept(fanwire)) >= least
    read = fanwire.run("sub", "s", "--from", 1, "--until", "end", "--format", "tsv", status=3)
    assert f"sequences 1 to {22_000 - count} were removed" in read.err
    assert_exactly(read.rows(), range(22_001 - count, 22_001))


def test_trim_to_is_read_by_its_spelling(fanwire):
    # Against a lower limit of its own kind, each is refused.
    limits = {"size": "--retain-bytes=1M", "count": "--retain-count=1", "span": "--retain-age=1s"}
    kinds = {"5": "count", "5m": "span", "1d": "span", "5M": "size", "5mb": "size", "5 MiB": "size"}
    for text, kind in kinds.items():
        fanwire.run("serve", "s", limits[kind], "--trim-to", text, status=2)
    engine = fanwire.serve("s", "--retain-bytes", "100m", "--trim-to", "50m")
    engine.wait_for_err("--trim-to is a time span of 50 minutes")


def test_the_journals_options_stand_in_a_configuration_file(fanwire):
    config = b"""
        segment-size = "4MiB"
        sync = "always"
        retain-age = "7d"
        retain-free = "1M"
        retain-count = 5_000
        trim-to = 1_000
    """
    fanwire.serve("s", "--config", fanwire.file(config))
    fill(fanwire, 1, 10_000)
    assert fanwire.stat("s")["durable_seq"] == 10_000
    wait_until(lambda: kept(fanwire) < 10_000, "retention")


def test_sync_always_acknowledges_only_what_is_durable(fanwire):
    fanwire.serve("s", "--sync", "always")
    for number in range(1, 6):
        fanwire.run("pub", "s", input=numbered(number, number))
        assert fanwire.stat("s")["durable_seq"] == number


def test_retain_age_deletes_with_no_further_traffic(fanwire):
    fanwire.serve("s", *SMALL_SEGMENTS, "--retain-age", "1s")
    fill(fanwire, 1, 10_000)
    wait_until(lambda: kept(fanwire) == 0, "retention")
    assert list(fanwire.range("s").values())[:4] == [10_001, 10_000, None, None]
    assert b"all up to sequence 10000 were removed" in fanwire.run("range", "s").out
    assert fanwire.run("verify", "s", "--json").json()["messages"] == 0
    assert "1 to 10000 were removed" in fanwire.run("verify", "s", "--from", 1, status=3).err


def test_a_subscriber_that_retention_overtakes_gets_the_range_and_carries_on(fanwire):
    fanwire.serve("s", *SMALL_SEGMENTS, "--retain-count", 1000)
    subscriber = fanwire.subscribe("s", "--format", "tsv", "--until", 30_000, "--cursor", "c")
    subscriber.halt(signal.SIGSTOP)
    fill(fanwire, 1, 30_000)
    wait_until(lambda: kept(fanwire) < 1000 + SEGMENT, "retention")
    assert fanwire.subscribers("s")[subscriber.name]["pinned_bytes"] >= 4 << 20
    assert b"(PID %d) pins" % subscriber.popen.pid in fanwire.run("stat", "s").out
    subscriber.signal(signal.SIGCONT)
    got = subscriber.wait(3).sequences()
    lost = sorted(set(range(1, 30_001)) - set(got))
    assert lost == list(range(lost[0], lost[-1] + 1)) and got == sorted(set(got))
    assert f"sequences {lost[0]} to {lost[-1]} were removed" in subscriber.err


def test_a_stopped_subscriber_gets_a_gap_for_what_the_next_engine_removed(fanwire):
    engine = fanwire.serve("s", *SMALL_SEGMENTS)
    # Several, as each may hear of the engine's end before it meets the hole.
    follow = ["--key", "late", "--format", "tsv", "--count", 1]
    subscribers = [fanwire.subscribe("s", *follow) for _ in range(6)]
    for subscriber in subscribers:
        subscriber.halt(signal.SIGSTOP)
    filler = numbered(1, 3 * SEGMENT, padding=1000)
    fanwire.run("pub", "s", input=filler + b"late\t%1000d\n" % 0 + filler)
    engine.stop()
    fanwire.serve("s", *SMALL_SEGMENTS, "--retain-count", 1)
    fanwire.run("pub", "s", input=b"late\tlast\n")
    for subscriber in subscribers:
        subscriber.signal(signal.SIGCONT)
        assert [row.payload for row in subscriber.wait(3).rows()] == ["last"]
        assert "were removed" in subscriber.err


@pytest.mark.parametrize("days", [+30, -30])
def test_a_step_of_the_wall_clock_disconnects_nobody_and_deletes_nothing(fanwire, days):
    clock = WallClock(fanwire)
    engine = fanwire.serve("s", *SMALL_SEGMENTS, "--retain-age", "1h", env=clock.env)
    follow = ["--format", "tsv", "--until", 15_000]
    everything = fanwire.subscribe("s", *follow, env=clock.env)
    keyed = fanwire.subscribe("s", *follow, "--key", "K1", env=clock.env)
    publisher = fanwire.start("pub", "s", env=clock.env)
    publisher.send(numbered(1, 9000, padding=1000))
    everything.wait_for_lines(9000)

    clock.set(f"{days:+}d")
    time.sleep(1.5)  # Retention runs each second, and again as the next segment fills.
    assert len(fanwire.subscribers("s")) == 2
    publisher.send(numbered(9001, 15_000, padding=1000))
    publisher.finish()
    assert_exactly(rows := everything.wait().rows(), range(1, 15_001))
    assert_exactly(keyed.wait().rows(), range(1, 15_001, 10))
    assert everything.err == keyed.err == publisher.err == ""
    engine.stop()
    assert kept(fanwire) == 15_000

    # The engine did see the step: time jumped, or else held.
    step = nanoseconds(rows[-1].time) - nanoseconds(rows[8999].time)
    assert step > 29 * 86400 * 10**9 if days > 0 else step == 0
