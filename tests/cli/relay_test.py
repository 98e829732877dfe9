"""`serve --upstream`: on loopback, and across a switch that loses datagrams."""

import os
import random
import re
import secrets
import shutil
import time
from contextlib import ExitStack
from itertools import islice

import pytest
from full_disk_test import use_small_disk
from harness import (
    BINARY,
    Fanwire,
    Line,
    assert_exactly,
    data_file,
    nanoseconds,
    numbered,
    wait_until,
)
from namespaces import Namespace
from output_test import Served, SoupClient, accepted, sequenced
from wire import SESSION, add_order, frame, manifest, mold, mold_packet, pcap

TOPS = "iex_tops16_20260713.pcap.gz"
SMALL = ["--segment-size", "4MiB"]
FROM_NOW = ["--upstream-from", "now"]
TSV = ["--format", "tsv"]
HOSTS = {"origin": "192.0.2.1", "relay": "192.0.2.2", "desk": "192.0.2.3"}
ORIGIN, RELAY = f"{HOSTS['origin']}:7000", f"{HOSTS['relay']}:7000"
LOSS_PERCENT = 3
SELECTIONS = [["--key", "SQQQ"], ["--key", "SPY", "--key", "NVDA", "--prefix", "A"], []]


@pytest.fixture
def host(fanwire):
    """Makes another host's commands, with a folder of streams of its own."""
    made = []

    def make():
        scratch = fanwire.scratch / f"host-{len(made)}"
        scratch.mkdir()
        made.append(Fanwire(scratch))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def address():
    return Line().endpoint


@pytest.fixture
def origin(fanwire, address):
    return fanwire.serve("s", "--listen", address, *SMALL)


def new_secret(fanwire):
    return fanwire.file(secrets.token_hex(32).encode())


def wait_for_last(commands, engine, last):
    def reached():
        done = commands.run("range", "s", "--json", status=None)
        return done.popen.returncode == 0 and done.json()["last_seq"] == last

    engine.wait_until(reached, f"sequence {last}")


def test_a_relay_waits_for_its_origin_and_a_cursor_outlasts_both(fanwire, host, address):
    near = host()
    relay = near.start("serve", "s", "--upstream", address, *SMALL)
    relay.wait_for_err(f"upstream {address}")
    origin = fanwire.serve("s", "--listen", address, *SMALL)
    fanwire.run("pub", "s", input=numbered(1, 100))
    wait_for_last(near, relay, 100)
    read = ["sub", "s", "--cursor", "c", "--from", "earliest", *TSV]
    assert_exactly(near.run(*read, "--count", 60).rows(), range(1, 61))
    origin.kill()
    relay.kill()
    near.serve("s", "--upstream", address, *SMALL)
    reader = near.start(*read, "--count", 140)
    reader.wait_for_lines(40)
    fanwire.serve("s", "--listen", address, *SMALL)
    fanwire.run("pub", "s", input=numbered(101, 200))
    assert_exactly(reader.wait().rows(), range(61, 201))
    near.run("verify", "s", "--against", fanwire.dir)
    near.wait_for_counters("s", relay_connected=1, relay_lag=0, relay_messages=100)


def test_a_copy_takes_nothing_but_its_upstream_and_an_origin_becomes_no_copy(
    fanwire, host, origin, address
):
    near = host()
    relay = near.serve("s", "--upstream", address, *SMALL)
    assert "publish at its origin" in near.run("pub", "s", input=numbered(1, 1), status=1).err
    relay.stop()
    assert "relay's copy" in near.run("serve", "s", status=1).err
    assert "relay's copy" in near.run("import", "s", data_file(TOPS), status=1).err
    origin.stop()
    assert "is an origin's" in fanwire.run("serve", "s", "--upstream", address, status=1).err


def test_sessions_and_gaps_are_copied_once_however_often_a_relay_is_killed(fanwire, host, address):
    # Synthetic: a packet a second, with a gap after each.
    packets = [mold(1 + 30 * n, 20, b"SESSION%03d" % (n // 100)) for n in range(600)]
    capture = fanwire.file(pcap(map(frame, packets), seconds_apart=1))
    origin = fanwire.serve("s", "--feed", capture, "--speed", 300, "--listen", address, *SMALL)
    near, pauses = host(), random.Random(1)
    for sync in ["background", "always"] * 4:
        relay = near.start("serve", "s", "--upstream", address, "--sync", sync, *SMALL)
        time.sleep(pauses.uniform(0, 0.3))
        relay.kill()
    relay = near.serve("s", "--upstream", address, "--sync", "always", *SMALL)
    origin.wait_for_err("the feed has ended")
    wait_for_last(near, relay, fanwire.range("s")["last_seq"])
    original, copy = (each.run("verify", "s", "--json", status=None) for each in (fanwire, near))
    assert original.json()["messages"] == 12_000 and original.json()["gap_count"] > 500
    for field in ("digest", "gaps"):
        assert copy.json()[field] == original.json()[field]
    for field in ("sessions", "epochs"):
        assert near.range("s")[field] == fanwire.range("s")[field]


def boot_again(commands):
    """Later commands see another boot id, as after a power cut."""
    if os.geteuid() != 0:
        pytest.skip("another boot id needs root")
    script = 'mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"'
    boot_id = commands.file(secrets.token_hex(16).encode())
    commands.launcher = ["unshare", "--mount", "sh", "-c", script, boot_id, BINARY]


def test_a_power_cut_begins_an_epoch_at_the_origin_alone(fanwire, host, origin, address):
    near = host()
    fanwire.run("pub", "s", input=numbered(1, 10))
    relay = near.serve("s", "--upstream", address, *SMALL)
    wait_for_last(near, relay, 10)
    reader = near.subscribe("s", "--from", 1, "--until", 20, *TSV)
    relay.kill()
    boot_again(near)
    near.serve("s", "--upstream", address, *SMALL).wait_for_err("is fetched again")
    assert len(near.range("s")["epochs"]) == 1

    origin.kill()
    boot_again(fanwire)
    fanwire.serve("s", "--listen", address, *SMALL)
    fanwire.run("pub", "s", input=numbered(11, 20))
    assert_exactly(reader.wait().rows(), range(1, 21))
    assert len(near.range("s")["epochs"]) == 2
    assert near.range("s")["epochs"] == fanwire.range("s")["epochs"]


def test_a_folder_that_cannot_be_made_is_refused_before_upstream_answers(fanwire, address):
    folder = fanwire.file(b"") / "streams"
    error = fanwire.run("serve", "s", "--upstream", address, "--dir", folder, status=1).err
    assert "Not a directory" in error


def test_a_stream_that_was_created_again_is_reported(fanwire, host, origin, address):
    near = host()
    fanwire.run("pub", "s", input=numbered(1, 10))
    relay = near.serve("s", "--upstream", address, *SMALL)
    wait_for_last(near, relay, 10)
    origin.stop()
    shutil.rmtree(fanwire.dir)
    fanwire.serve("s", "--listen", address, *SMALL)
    fanwire.run("pub", "s", input=numbered(1, 20))
    relay.wait_for_err("created again")
    assert near.range("s")["last_seq"] == 10


def test_two_relays_that_name_each_other_say_that_it_is_a_loop(host):
    a, b = Line().endpoint, Line().endpoint
    relays = [
        host().start("serve", "s", "--listen", own, "--upstream", other)
        for own, other in [(a, b), (b, a)]
    ]
    relays[0].wait_until(lambda: any("loop" in relay.err for relay in relays), "the refusal")


def test_a_wrong_secret_is_named(fanwire, host, address):
    ours, theirs = new_secret(fanwire), new_secret(fanwire)
    fanwire.serve("s", "--listen", address, "--secret-file", ours, *SMALL)
    relay = host().start("serve", "s", "--upstream", address, "--secret-file", theirs)
    relay.wait_until(lambda: re.search(f"upstream {address}: .*secret", relay.err), "the refusal")


def test_history_older_than_a_relay_holds_comes_from_upstream(fanwire, host, origin, address):
    near, own = host(), Line().endpoint
    relay = near.serve("s", "--upstream", address, "--listen", own, "--retain-count", 10, *SMALL)
    fanwire.run("pub", "s", input=numbered(1, 10_000, padding=1000))
    wait_for_last(near, relay, 10_000)
    relay.wait_until(lambda: near.range("s")["first_seq"] > 1, "retention")
    read = ["sub", "s", "--connect", own, "--from", 1, "--until", 10_000, *TSV]
    assert_exactly(host().run(*read).rows(), range(1, 10_001))


def starts_through(commands, address, start, *options):
    read = ["sub", "s", "--connect", address, "--from", start, *options, *TSV]
    return [row.seq for row in commands.run(*read).rows()]


def test_a_start_at_a_time_that_a_relay_has_removed_is_exact(fanwire, host, origin, address):
    near, own = host(), Line().endpoint
    relay = near.serve("s", "--upstream", address, "--listen", own, "--retain-count", 10, *SMALL)
    fanwire.run("pub", "s", input=numbered(1, 10))
    fanwire.run("pub", "s", input=numbered(11, 10_000, padding=1000))
    start = fanwire.stored_rows("s")[10].time
    wait_for_last(near, relay, 10_000)
    relay.wait_until(lambda: near.range("s")["first_seq"] > 20, "retention")
    assert starts_through(host(), own, start, "--until", 20) == list(range(11, 21))


def test_a_relay_that_began_late_leaves_earlier_starts_to_upstream(fanwire, host, origin, address):
    near, own, desk = host(), Line().endpoint, host()
    fanwire.run("pub", "s", input=b"OLD\t1\n\t2\nNEW\t3\n")
    relay = near.serve("s", "--upstream", address, *FROM_NOW, "--listen", own, *SMALL)
    wait_for_last(near, relay, 3)
    assert starts_through(desk, own, fanwire.stored_rows("s")[0].time, "--count", 3) == [1, 2, 3]
    fanwire.run("pub", "s", input=b"NEW\t4\n\t5\n")
    wait_for_last(near, relay, 5)
    end = ["--until", "end"]
    for _ in "as it began", "from its checkpoint":
        assert starts_through(desk, own, "snapshot", *end) == [1, 4, 5]
        assert starts_through(desk, own, "snapshot", *end, "--key", "OLD") == [1, 5]
        assert starts_through(desk, own, "snapshot", *end, "--prefix", "O") == [1, 5]
        assert "1 to 3" in near.run("sub", "s", "--from", "snapshot", *end, status=3).err
        near.run("sub", "s", "--from", "snapshot", *end, "--key", "NEW")
        relay.stop()
        relay = near.serve("s", "--upstream", address, "--listen", own, *SMALL)
        relay.wait_until(lambda: near.stat("s")["counters"]["relay_hops"] == 1, "its upstream")


def serve_feed(fanwire, packets, last, *options):
    engine = fanwire.serve("s", "--feed", fanwire.file(pcap(map(frame, packets))), *options, *SMALL)
    wait_for_last(fanwire, engine, last)
    return engine


def test_a_feeds_number_from_before_a_relay_began_comes_from_upstream(fanwire, host, address):
    packets = [mold(1, 5, b"EARLIER001"), mold(1, 5, b"LATER00002")]
    serve_feed(fanwire, packets, 10, "--listen", address)
    near, own = host(), Line().endpoint
    relay = near.serve("s", "--upstream", address, *FROM_NOW, "--listen", own, *SMALL)
    wait_for_last(near, relay, 10)
    for start, first in ("feed:EARLIER001:2", 2), ("feed:LATER00002:2", 7):
        assert starts_through(host(), own, start, "--until", 8) == list(range(first, 9))
    read = near.run("sub", "s", "--from", "feed:EARLIER001:2", "--until", "end", status=3)
    assert "sequences 1 to 10" in read.err


def test_a_late_relays_outputs_announce_no_number_until_they_know_one(fanwire, host, address):
    line, near = Line(), host()
    origin = fanwire.serve("s", "--feed", line.url, "--listen", address, *SMALL)
    line.send(mold(1, 5))
    wait_for_last(fanwire, origin, 5)
    served = Served(near, "--upstream", address, *FROM_NOW, *SMALL)
    wait_for_last(near, served.engine, 5)
    time.sleep(1.2)  # For a heartbeat's turn.
    line.send(mold(6, 2))
    assert served.mold.next()[1] == 6
    client = SoupClient(served.soup, 6, SESSION)
    assert [client.next(), client.next()] == [accepted(SESSION, 6), *sequenced([add_order(6)])]


def test_a_relay_that_holds_more_than_its_upstream_gives_all_that_it_has(fanwire, host, address):
    near, own, desk = host(), Line().endpoint, host()
    for first in 1, 11, 21:
        origin = serve_feed(fanwire, [mold(first, 10)], first + 9, "--listen", address)
        if first != 21:
            relay = near.serve("s", "--upstream", address, *FROM_NOW, *SMALL)
            wait_for_last(near, relay, first + 9)
            relay.stop()
        origin.stop()
    origin = fanwire.serve("s", "--listen", address, "--retain-count", 10, *SMALL)
    origin.wait_until(lambda: fanwire.range("s")["first_seq"] == 21, "retention")
    wait_for_last(near, near.serve("s", "--upstream", address, "--listen", own, *SMALL), 30)
    for start in 1, "earliest", "1971-01-01T00:00:00Z", f"feed:{SESSION.decode().strip()}:1":
        read = ["sub", "s", "--connect", own, "--from", start, "--until", "end", *TSV]
        rows = desk.run(*read, status=0 if start == "earliest" else 3).rows()
        assert [row.seq for row in rows] == list(range(11, 31)), start


def leap(fanwire, host, address, fill, last, kept):
    """Has a relay hold what `fanwire` has now, and then only the last `kept` of what `fill` adds.
    Returns its address. Its upstream has everything."""
    near, own, whole = host(), Line().endpoint, host()
    origin = fanwire.serve("s", "--listen", address, *SMALL)
    relay = near.serve("s", "--upstream", address, *SMALL)
    wait_for_last(near, relay, fanwire.range("s")["last_seq"])
    relay.stop()
    origin.stop()
    fill()
    shutil.copytree(fanwire.dir, whole.dir)
    origin = fanwire.serve("s", "--listen", address, "--retain-count", kept, *SMALL)
    origin.wait_until(lambda: fanwire.range("s")["first_seq"] == last - kept + 1, "retention")
    relay = near.serve("s", "--upstream", address, "--listen", own, *SMALL)
    wait_for_last(near, relay, last)
    origin.stop()
    whole.serve("s", "--listen", address, *SMALL)
    return own


def test_a_feeds_number_within_a_leap_comes_from_upstream(fanwire, host, address):
    def fill():
        # Numbers 40 to 80 are sequences 20 to 60.
        serve_feed(fanwire, [mold(11, 9), mold(40, 20), mold(60, 21)], 60).stop()
        serve_feed(fanwire, [mold(81, 20)], 80).stop()

    serve_feed(fanwire, [mold(1, 10)], 10).stop()
    own = leap(fanwire, host, address, fill, last=80, kept=20)
    for number in 50, 61, 90:
        start = f"feed:{SESSION.decode().strip()}:{number}"
        assert starts_through(host(), own, start, "--until", 80) == list(range(number - 20, 81))


def test_a_snapshot_across_a_leap_comes_from_upstream(fanwire, host, address):
    def publish(*runs):
        for lines in runs:
            engine = fanwire.serve("s", *SMALL)
            fanwire.run("pub", "s", input=lines)
            engine.stop()

    publish(b"K\told\n")
    own = leap(fanwire, host, address, lambda: publish(b"K\tnew\n", b"X\t3\n"), last=3, kept=1)
    assert starts_through(host(), own, "snapshot", "--until", "end", "--key", "K") == [2]


def leap_past_upstream(fanwire, host, address, first, last):
    """Has a relay hold a feed's `first` to `last`, lack ten, and hold the ten that are all of its
    upstream's. Returns its address and what it holds."""
    near, own = host(), Line().endpoint

    def feed(start, end, *options):
        packets = [mold(number, 10) for number in range(start, end, 10)]
        return serve_feed(fanwire, packets, end, *options)

    def copy(origin, end, *options):
        relay = near.serve("s", "--upstream", address, *options, *SMALL)
        wait_for_last(near, relay, end)
        relay.stop()
        origin.stop()

    if first != 1:
        copy(feed(1, first - 1, "--listen", address), first - 1, *FROM_NOW)
    copy(feed(first, last, "--listen", address), last)
    feed(last + 1, last + 10).stop()
    feed(last + 11, last + 20).stop()
    origin = fanwire.serve("s", "--listen", address, "--retain-count", 10, *SMALL)
    origin.wait_until(lambda: fanwire.range("s")["first_seq"] == last + 11, "retention")
    wait_for_last(near, near.serve("s", "--upstream", address, "--listen", own, *SMALL), last + 20)
    near.run("verify", "s", status=3)  # So that every index is there.
    return own, [*range(first, last + 1), *range(last + 11, last + 21)]


@pytest.mark.parametrize("first, last", [(1, 10), (1, 5000), (11, 20), (11, 5000)])
def test_a_feeds_number_before_a_leap_gets_all_that_is_left(fanwire, host, address, first, last):
    own, held = leap_past_upstream(fanwire, host, address, first, last)
    for number in 5, 15, last + 5:
        start = f"feed:{SESSION.decode().strip()}:{number}"
        read = ["sub", "s", "--connect", own, "--from", start, "--until", "end", *TSV]
        assert host().run(*read, status=3).sequences() == [seq for seq in held if seq >= number]


def test_a_snapshot_across_a_leap_is_the_relays_if_upstream_has_none_of_it(fanwire, host, address):
    def publish(lines, *options):
        engine = fanwire.serve("s", *options, *SMALL)
        fanwire.run("pub", "s", input=lines)
        return engine

    near, own = host(), Line().endpoint
    origin = publish(b"K\t1\n", "--listen", address)
    relay = near.serve("s", "--upstream", address, *SMALL)
    wait_for_last(near, relay, 1)
    relay.stop()
    origin.stop()
    publish(b"X\t2\n").stop()
    origin = publish(b"X\t3\n", "--listen", address, "--retain-count", 1)
    origin.wait_until(lambda: fanwire.range("s")["first_seq"] == 3, "retention")
    wait_for_last(near, near.serve("s", "--upstream", address, "--listen", own, *SMALL), 3)
    read = ["sub", "s", "--connect", own, "--from", "snapshot", "--until", "end", *TSV]
    assert host().run(*read, status=3).sequences() == [1, 3]


def test_a_relay_that_is_cut_off_is_not_left_for_one_with_less_history(fanwire, host, address):
    whole, near = host(), host()
    all_of_it, own, nowhere = (Line().endpoint for _ in range(3))
    origin = fanwire.serve("s", "--listen", address, *SMALL)
    for number in range(1, 11):
        fanwire.run("pub", "s", input=numbered(number, number))
    relays = [near.serve("s", "--upstream", address, *FROM_NOW, *SMALL)]
    relays.append(whole.serve("s", "--upstream", address, *SMALL))
    for last in 10, 20, 30:
        if last != 10:
            origin = fanwire.serve("s", "--listen", address, *SMALL)
            fanwire.run("pub", "s", input=numbered(last - 9, last))
        wait_for_last(near, relays[0], last)
        wait_for_last(whole, relays[1], last)
        origin.stop()
    for relay in relays:
        relay.stop()
    times = [nanoseconds(row.time) for row in fanwire.stored_rows("s")]
    origin = fanwire.serve("s", "--listen", address, "--retain-count", 10, *SMALL)
    origin.wait_until(lambda: fanwire.range("s")["first_seq"] == 21, "retention")
    whole.serve("s", "--upstream", nowhere, "--listen", all_of_it, *SMALL)
    relay = near.serve("s", "--upstream", all_of_it, "--upstream", address, "--listen", own, *SMALL)
    relay.wait_until(lambda: near.stat("s")["counters"]["relay_hops"] == 1, "the origin")
    # The search for a better peer has its chances between the messages.
    for seconds in 0.1, 0.2, 0.3, 0.5, 1:
        speed = f"{(times[11] - times[0]) / 1e9 / seconds:.3f}"
        assert starts_through(host(), own, 1, "--until", 12, "--speed", speed) == list(range(1, 13))


def test_a_range_that_passes_before_its_start_ends_after_a_reconnection(fanwire, host, address):
    origin = fanwire.serve("s", "--listen", address, *SMALL)
    late = ["--from", "2200-01-01T00:00:00Z", "--until", 20]
    subscriber = host().start("sub", "s", "--connect", address, *late)
    subscriber.wait_for_err("waiting for it")
    origin.stop()
    unlisted = fanwire.serve("s", *SMALL)
    fanwire.run("pub", "s", input=numbered(1, 30))
    unlisted.stop()
    fanwire.serve("s", "--listen", address, *SMALL)
    assert subscriber.finish().out == b""


def test_what_a_relays_disk_has_damaged_comes_from_upstream(fanwire, host, origin, address):
    near, own = host(), Line().endpoint
    relay = near.serve("s", "--upstream", address, "--listen", own, *SMALL)
    fanwire.run("pub", "s", input=numbered(1, 10_000, padding=1000))
    wait_for_last(near, relay, 10_000)
    with open(near.dir / "s" / "0000000001.segment", "r+b") as segment:
        segment.seek(1 << 20)
        segment.write(b"damage" * 100)
    read = ["sub", "s", "--from", 1, "--until", 10_000, *TSV]
    assert "damaged" in near.run(*read, status=3).err
    assert_exactly(host().run(*read, "--connect", own).rows(), range(1, 10_001))


def test_a_start_at_a_time_within_a_leap_gets_the_gap(fanwire, host, origin, address):
    near = host()
    fanwire.run("pub", "s", input=numbered(1, 10))
    relay = near.start("serve", "s", "--upstream", address, *SMALL)
    wait_for_last(near, relay, 10)
    relay.stop()
    fanwire.run("pub", "s", input=numbered(11, 20))
    start = fanwire.stored_rows("s")[-1].time
    for first in 21, 31:
        origin.stop()
        origin = fanwire.serve("s", "--listen", address, *SMALL, "--retain-count", 1)
        fanwire.run("pub", "s", input=numbered(first, first + 9))
    wait_until(lambda: fanwire.range("s")["first_seq"] == 31, "retention")
    wait_for_last(near, near.start("serve", "s", "--upstream", address, *SMALL), 40)
    read = near.run("sub", "s", "--from", start, "--until", "end", *TSV, status=3)
    assert_exactly(read.rows(), range(31, 41))
    assert "sequences 11 to 30 were removed" in read.err


def test_a_full_disk_stalls_a_relay_and_loses_nothing(fanwire, host, origin, address):
    near = host()
    ballast = use_small_disk(near, "64m") / "ballast"
    ballast.write_bytes(bytes(48 << 20))
    relay = near.serve("s", "--upstream", address, *SMALL)
    reader = near.subscribe("s", *TSV, "--until", 20_000)
    fanwire.run("pub", "s", input=numbered(1, 20_000, padding=1000))
    relay.wait_for_err("the relay waits: the disk is full")
    reader.wait_for_err("stalled")
    ballast.unlink()
    assert_exactly(reader.wait().rows(), range(1, 20_001))


@pytest.mark.parametrize("before_the_feed", [False, True])
def test_a_relays_outputs_keep_the_feeds_session_and_numbers(
    fanwire, host, address, before_the_feed
):
    line = Line()
    fanwire.serve("s", "--feed", line.url, "--listen", address, "--reorder-wait", "1ms", *SMALL)
    if not before_the_feed:
        line.send(mold(101, 3))
        fanwire.wait_for_counters("s", feed_messages=3)
    near = host()
    served = Served(near, "--upstream", address, *SMALL)
    near.wait_until_hosted(served.engine, "s")
    line.send(mold(101, 3))
    wait_for_last(near, served.engine, 3)
    client = SoupClient(served.soup, 102)
    assert client.next() == accepted(SESSION, 102)
    line.send(mold(104, 2), mold_packet(106, [])[:18] + b"\xff\xff")
    messages, end = served.mold.until_end()
    assert end[:2] == (SESSION, 106)
    assert {n: messages[n] for n in (104, 105)} == {n: add_order(n) for n in (104, 105)}
    packets = islice(filter(lambda packet: packet != b"H", iter(client.next, b"")), 5)
    assert list(packets) == [*sequenced(map(add_order, range(102, 106))), b"Z"]
    start = f"feed:{SESSION.decode().strip()}:104"
    assert near.run("sub", "s", "--from", start, "--count", 1, *TSV).sequences() == [4]


def build_lossy_switch(switch, ends, on_dpdk):
    """The switch drops, since a host's own filter never sees what AF_XDP takes. It also holds the
    relay up part of the way, until the chain `dam` is flushed."""
    if not shutil.which("nft"):
        pytest.skip("needs nftables")
    switch.run("ip link add br0 type bridge; ip link set br0 up")
    for name, end in ends.items():
        switch.run(f"""
            ip link add to-{name} type veth peer name {name} netns {end.pid}
            ip link set to-{name} master br0 up""")
        # One datagram a frame, as on a wire.
        end.run(f"ip link set {name} gso_max_segs 1 up; ip link set lo up")
        if name not in on_dpdk:
            end.run(f"ip address add {HOSTS[name]}/24 dev {name}")
    switch.run(f"""nft '
        table bridge faults {{
            counter lost {{}}
            chain loss {{
                type filter hook forward priority 0;
                ip protocol udp numgen random mod 100 < {LOSS_PERCENT} counter name lost drop;
            }}
            chain dam {{
                type filter hook forward priority 1;
                iifname to-origin oifname to-relay ip protocol udp quota over 3 mbytes drop;
            }}
        }}'""")


@pytest.mark.parametrize("on_dpdk", [[], ["origin", "relay"]], ids=["sockets", "af_xdp"])
def test_the_real_capture_crosses_a_lossy_network_through_a_relay_that_is_killed(
    fanwire, host, on_dpdk
):
    capture, total = data_file(TOPS), manifest(TOPS)["messages"]
    secret = ["--secret-file", new_secret(fanwire)]
    fanwire.run("import", "s", capture)
    with ExitStack() as stack:
        switch = stack.enter_context(Namespace())
        ends = {name: stack.enter_context(Namespace()) for name in HOSTS}
        build_lossy_switch(switch, ends, on_dpdk)
        origin, relay, desk = (ends[name].adopt(host()) for name in HOSTS)

        def serve(commands, name, *arguments):
            nic = ["--nic", f"net_af_xdp0,iface={name}", "--ip", f"{HOSTS[name]}/24"]
            options = [*secret, *SMALL, "--idle", "adaptive", *(nic if name in on_dpdk else [])]
            return commands.serve("s", "--listen", f"{HOSTS[name]}:7000", *options, *arguments)

        serve(origin, "origin", "--feed", capture, "--speed", 1500)
        first_run = serve(relay, "relay", "--upstream", ORIGIN)
        whole = ["--from", 1, "--until", total, "--digest", *TSV]
        readers = [
            desk.start("sub", "s", "--connect", RELAY, *secret, *whole, *selection)
            for selection in SELECTIONS
        ]
        for reader in readers:
            reader.wait_for_lines(100)
        first_run.kill()
        assert 0 < relay.range("s")["last_seq"] < total
        switch.run("nft flush chain bridge faults dam")
        serve(relay, "relay", "--upstream", ORIGIN)

        for reader, selection in zip(readers, SELECTIONS):
            digest = fanwire.run("verify", "s", "--json", *selection).json()["digest"]
            assert digest in reader.wait().err
        relay.run("verify", "s", "--against", origin.dir)
        desk.dir = fanwire.dir
        for address in (ORIGIN, RELAY):
            desk.run("verify", "s", "--against", address, *secret)
        assert relay.stat("s")["counters"]["relay_missed"] > 0
        assert int(re.search(r"packets (\d+)", switch.run("nft list counters"))[1]) > 100
