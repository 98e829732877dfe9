"""Snapshots, pace, and subscribers that fall behind."""

import os
import signal
import time

import pytest
from harness import KEYS, Line, numbered, wait_until
from wire import frame, mold, pcap


def test_a_snapshot_gives_each_keys_latest_and_then_what_follows(fanwire, engine):
    fanwire.run("pub", "s", input=b"A\t1\nB\t2\nA\t3\nC\t4\nB\t5\n")
    wanted = ["--from", "snapshot", "--format", "tsv"]
    assert fanwire.run("sub", "s", *wanted, "--until", "end").sequences() == [3, 4, 5]
    keyed = fanwire.subscribe("s", *wanted, "--key", "A", "--count", 2)
    fanwire.run("pub", "s", input=b"B\t6\nA\t7\n")
    assert keyed.wait().sequences() == [3, 7]


@pytest.mark.parametrize("feed", ["silent", "played", "imported"])
def test_an_exchange_feed_refuses_snapshot_and_conflate(fanwire, feed):
    capture = fanwire.file(pcap([frame(mold(1))]))
    if feed == "imported":
        fanwire.run("import", "s", capture)
    else:
        fanwire.serve("s", "--feed", capture if feed == "played" else Line().url)
    for arguments in (["--from", "snapshot"], ["--on-lag", "conflate"]):
        refused = fanwire.run("sub", "s", *arguments, status=1)
        assert "increment" in refused.err and refused.out == b""


def test_each_policy_for_a_subscriber_that_falls_behind(fanwire, engine):
    count = 100_000
    keys = [f"--key=K{n}" for n in range(KEYS)]
    subscribers = [
        fanwire.subscribe("s", "--format", "tsv", "--until", count, "--on-lag", policy, *keys)
        for policy in ("lossless", "conflate", "disconnect")
    ]
    for subscriber in subscribers:
        subscriber.halt(signal.SIGSTOP)
    fanwire.run("pub", "s", input=numbered(1, count))
    for subscriber in subscribers:
        subscriber.signal(signal.SIGCONT)
    lossless, conflate, disconnect = subscribers
    assert lossless.wait().sequences() == list(range(1, count + 1))
    latest = conflate.wait().sequences()
    assert len(latest) < count / 2 and latest == sorted(set(latest))
    assert latest[-KEYS:] == list(range(count - KEYS + 1, count + 1))
    before = disconnect.wait(1).sequences()
    assert before == list(range(1, len(before) + 1)) and "fell behind" in disconnect.err


def test_a_subscriber_too_slow_ever_to_catch_up_shows_growing_lag(fanwire, engine):
    each = 50_000
    fanwire.run("pub", "s", input=numbered(1, each))
    reader, writer = os.pipe()
    with open(reader, "rb") as source, open(writer, "wb") as pipe:
        slow = fanwire.subscribe("s", "--from", "earliest", "--format", "tsv", stdout=pipe)
        lags = []
        for rounds in range(1, 5):
            for number in range(10_000 * (rounds - 1), 10_000 * rounds):
                assert source.readline().startswith(b"%d\t" % (number + 1))
            fanwire.run("pub", "s", input=numbered(rounds * each + 1, (rounds + 1) * each))
            lags.append(fanwire.subscribers("s")[slow.name]["lag"])
    assert lags == sorted(set(lags)) and 150_000 < lags[-1] < 5 * each
    wait_until(lambda: not fanwire.subscribers("s"), "the end")


def test_speed_sets_the_pace(fanwire):
    hourly = pcap((frame(mold(n)) for n in (1, 2, 3)), seconds_apart=3600)
    fanwire.run("import", "s", fanwire.file(hourly))
    replay = ["sub", "s", "--until", "end", "--format", "tsv", "--speed"]
    recorded = fanwire.start(*replay, 1, "--cursor", "c")
    assert fanwire.run(*replay, "max").sequences() == [1, 2, 3]
    start = time.monotonic()
    assert fanwire.run(*replay, "14400x").sequences() == [1, 2, 3]
    assert time.monotonic() - start >= 0.5
    recorded.wait_for_lines(1)
    assert recorded.stop().sequences() == [1]
    assert fanwire.cursors("s")["c"]["next_seq"] == 2
