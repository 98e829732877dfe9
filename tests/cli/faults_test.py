"""Processes that stop or die."""

import signal

import pytest
from harness import KEYS, assert_exactly, numbered, wait_until


def test_stopped_subscriber_harms_nobody_and_loses_nothing(fanwire, engine):
    count = 300_000
    follow = ["--format", "tsv", "--until", count]
    everything = fanwire.subscribe("s", *follow)
    keyed = fanwire.subscribe("s", *follow, "--key", "K1", "--key", "K6")
    healthy = fanwire.subscribe("s", *follow)
    for subscriber in (everything, keyed):
        subscriber.halt(signal.SIGSTOP)

    fanwire.run("pub", "s", input=numbered(1, count))
    assert_exactly(healthy.wait().rows(), range(1, count + 1))
    assert fanwire.subscribers("s")[everything.name]["lag"] == count

    for subscriber in (everything, keyed):
        subscriber.signal(signal.SIGCONT)
    assert_exactly(everything.wait().rows(), range(1, count + 1))
    assert_exactly(keyed.wait().rows(), range(1, count + 1, 5))


def test_killed_subscriber_is_forgotten_and_its_successor_gets_only_its_own_keys(fanwire, engine):
    survivor = fanwire.subscribe("s", "--format", "tsv", "--key", "K1", "--count", 20)
    victim = fanwire.subscribe("s", "--key", "K1")
    fanwire.run("pub", "s", input=numbered(1, 100))
    victim.kill()
    wait_until(lambda: list(fanwire.subscribers("s")) == [survivor.name], "the disconnect")
    successor = fanwire.subscribe("s", "--format", "tsv", "--key", "K2", "--count", 10)
    fanwire.run("pub", "s", input=numbered(101, 200))
    assert_exactly(survivor.wait().rows(), range(1, 200, KEYS))
    assert_exactly(successor.wait().rows(), range(102, 200, KEYS))


def test_killed_publisher_leaves_whole_messages(fanwire, engine):
    subscriber = fanwire.subscribe("s")
    publisher = fanwire.start_with_input(numbered(1, 300_000), "pub", "s")
    subscriber.wait_for_lines(1)
    publisher.kill()
    wait_until(lambda: fanwire.stat("s")["publishers"] == 0, "the disconnect")
    last = fanwire.stat("s")["last_seq"]
    fanwire.run("pub", "s", input=numbered(last + 1, last + 10))
    assert_exactly(fanwire.stored_rows("s"), range(1, last + 11))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "ended"])
def test_clients_carry_on_when_the_engine_returns(fanwire, engine, number):
    everything = fanwire.subscribe("s", "--format", "tsv", "--until", 300)
    keyed = fanwire.subscribe("s", "--format", "tsv", "--until", 300, "--key", "K1")
    publisher = fanwire.start("pub", "s", "--patience", 60)
    publisher.send(numbered(1, 100))
    everything.wait_for_lines(100)

    engine.halt(number)
    publisher.send(numbered(101, 200))
    for subscriber in (everything, keyed):
        subscriber.wait_for_err("no engine hosts s; waiting for one, at sequence 101")
    fanwire.serve("s")
    everything.wait_for_lines(200)  # With no further input to prompt the publisher.

    publisher.send(numbered(201, 300))
    publisher.finish()
    assert_exactly(everything.wait().rows(), range(1, 301))
    assert_exactly(keyed.wait().rows(), range(1, 301, KEYS))
    assert keyed.err.endswith("an engine hosts s again\n")


def test_engine_killed_under_load_loses_and_repeats_nothing(fanwire, engine):
    rounds, each = 6, 60_000
    count = rounds * each
    everything = fanwire.subscribe("s", "--format", "tsv", "--until", count)
    keyed = fanwire.subscribe("s", "--format", "tsv", "--until", count, "--key", "K1")
    publisher = fanwire.start("pub", "s", "--patience", 60)
    for first in range(1, count, each):
        # This returns with a pipe's worth still on its way, which is when the engine dies.
        publisher.send(numbered(first, first + each - 1))
        engine.kill()
        engine = fanwire.serve("s", "--segment-size", "4MiB")
    publisher.finish()
    assert fanwire.stat("s")["last_seq"] == count
    assert_exactly(everything.wait().rows(), range(1, count + 1))
    assert_exactly(keyed.wait().rows(), range(1, count + 1, KEYS))


def test_second_engine_is_refused_and_the_first_goes_on(fanwire, engine):
    fanwire.run("pub", "s", input=numbered(1, 5))
    assert "another engine" in fanwire.run("serve", "s", status=1).err
    fanwire.run("pub", "s", input=numbered(6, 10))
    assert_exactly(fanwire.stored_rows("s"), range(1, 11))


def test_ten_messages_take_under_a_mebibyte_once_closed(fanwire):
    engine = fanwire.serve("s")
    fanwire.run("pub", "s", input=numbered(1, 10))
    engine.stop()
    assert sum(path.stat().st_blocks * 512 for path in fanwire.dir.rglob("*")) < 1 << 20
    assert_exactly(fanwire.stored_rows("s"), range(1, 11))
