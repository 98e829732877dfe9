"""A small disk that really fills."""

import os
import re
from pathlib import Path

import pytest
from harness import Line, assert_exactly, numbered, wait_until
from wire import blocks, bulky_blocks, bulky_mold, frame, pcap

SMALL_SEGMENTS = ["--segment-size", "4MiB"]


def use_small_disk(fanwire, size):
    """Later commands run in a mount namespace in which the streams' folder is a tmpfs.
    Returns the path by which the test reaches that folder."""
    fanwire.dir.mkdir()
    launcher = fanwire.launcher
    fanwire.launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    script = 'mount -t tmpfs -o "size=$1" tmpfs "$0" && echo mounted && exec cat'
    holder = fanwire.start(script, fanwire.dir, size)
    wait_until(lambda: holder.out or holder.popen.poll() is not None, "the mount")
    if not holder.out:
        pytest.skip(f"needs a mount namespace: {holder.err.strip()}")
    enter = ["nsenter", f"--target={holder.popen.pid}", "--user", "--mount"]
    fanwire.launcher = [*enter, "--preserve-credentials", *launcher]
    return Path(f"/proc/{holder.popen.pid}/root{fanwire.dir}")


@pytest.fixture
def ballast(fanwire):
    """A file that leaves 16 MiB of the disk, and whose removal makes room."""
    path = use_small_disk(fanwire, "64m") / "ballast"
    path.write_bytes(bytes(48 << 20))
    return path


def test_everyone_is_told_and_the_engine_carries_on_once_there_is_room(fanwire, ballast):
    engine = fanwire.serve("s", *SMALL_SEGMENTS)
    everything = fanwire.subscribe("s", "--format", "tsv", "--until", 30_000)
    quiet = fanwire.subscribe("s", "--key", "quiet")
    error = fanwire.run("pub", "s", input=numbered(1, 30_000, padding=1000), status=1).err
    stored = int(re.search(r"messages journalled: (\d+)\n", error)[1])
    assert 4000 < stored < 16_000
    assert re.search(rf"line {stored + 1}: .*disk is full", error)
    for subscriber in (everything, quiet):
        subscriber.wait_for_err("s is stalled: the disk is full")
    stat = fanwire.stat("s")
    assert stat["last_seq"] == stored and "disk is full" in stat["stalled"]
    assert re.match(rb"stalled +the disk is full", fanwire.run("stat", "s").out)
    assert fanwire.run("verify", "s", "--json").json()["messages"] == stored

    ballast.unlink()
    quiet.wait_for_err("s has resumed")
    assert fanwire.stat("s")["stalled"] is None
    fanwire.run("pub", "s", input=numbered(stored + 1, 30_000, padding=1000))
    assert_exactly(everything.wait().rows(), range(1, 30_001))
    engine.stop()


@pytest.mark.parametrize("sync", ["background", "always"])
def test_a_publisher_that_was_refused_has_no_more_journalled_than_it_says(fanwire, ballast, sync):
    fanwire.serve("s", *SMALL_SEGMENTS, "--sync", sync)
    watcher = fanwire.subscribe("s", "--key", "quiet")
    # A full pipe for its errors keeps it connected once it has given up.
    errors, sink = os.pipe2(os.O_NONBLOCK)
    padding = os.write(sink, bytes(1 << 20))
    os.set_blocking(sink, True)
    publisher = fanwire.start_with_input(numbered(1, 30_000, padding=1000), "pub", "s", stderr=sink)
    os.close(sink)
    call = Path(f"/proc/{publisher.popen.pid}/wchan")
    publisher.wait_until(lambda: "pipe_write" in call.read_text(), "its report")
    stored = fanwire.stat("s")["last_seq"]
    ballast.unlink()
    watcher.wait_for_err("s has resumed")
    fanwire.run("pub", "s", input=b"K\tanother's\n")
    os.set_blocking(errors, True)
    with open(errors, "rb") as said:
        assert said.read()[padding:].endswith(b"messages journalled: %d\n" % stored)
    assert fanwire.stat("s")["last_seq"] == stored + 1


def test_what_was_stored_stays_readable_after_a_kill(fanwire, ballast):
    engine = fanwire.serve("s", *SMALL_SEGMENTS)
    error = fanwire.run("pub", "s", input=numbered(1, 30_000, padding=1000), status=1).err
    stored = int(re.search(r"messages journalled: (\d+)\n", error)[1])
    engine.kill()
    assert fanwire.range("s")["last_seq"] == stored
    assert_exactly(fanwire.stored_rows("s"), range(1, stored + 1))


def test_disk_too_small_to_start_on_is_an_error(fanwire):
    use_small_disk(fanwire, "64k")
    assert re.search("No space left|disk is full", fanwire.run("serve", "s", status=1).err)


def unread_bytes(line):
    """What waits in the engine's socket."""
    for row in map(str.split, Path("/proc/net/udp").read_text().splitlines()):
        if row[1].endswith(f":{line.address[1]:04X}"):
            return int(row[4].split(":")[1], 16)
    raise AssertionError("the engine's socket has gone")


def send_bulk(line, count):
    """Sends that many messages, and no faster than the engine reads them."""
    for first in range(1, count, 60):
        line.send(bulky_mold(first, 60))
        wait_until(lambda: unread_bytes(line) <= 100_000, "the engine to read")


@pytest.mark.parametrize("count, overflows", [(18_000, False), (42_000, True)])
def test_what_a_live_feed_sent_meanwhile_is_kept_or_is_an_exact_gap(
    fanwire, ballast, count, overflows
):
    line = Line()
    engine = fanwire.serve("s", "--feed", line.url, *SMALL_SEGMENTS)
    subscriber = fanwire.subscribe("s", "--format", "binaryfile")
    send_bulk(line, count)
    subscriber.wait_for_err("s is stalled")

    ballast.unlink()
    subscriber.wait_until(lambda: subscriber.out.endswith(b" %d" % count), "the last message")
    subscriber.stop(3 if overflows else 0)
    gaps = re.findall(r"feed's messages (\d+) to (\d+)", subscriber.err)
    lost = {n for first, last in gaps for n in range(int(first), int(last) + 1)}
    assert subscriber.out == bulky_blocks(n for n in range(1, count + 1) if n not in lost)
    assert fanwire.stat("s")["counters"]["feed_missing"] == len(lost)
    engine.stop()


def test_what_waited_when_the_engine_was_stopped_becomes_a_gap(fanwire, ballast):
    line = Line()
    engine = fanwire.serve("s", "--feed", line.url, *SMALL_SEGMENTS)
    send_bulk(line, 18_000)
    stored = wait_until(lambda: (s := fanwire.stat("s"))["stalled"] and s["last_seq"], "the stall")
    engine.stop(1)
    assert "disk is full" in engine.err.splitlines()[-1]
    ballast.unlink()
    fanwire.serve("s", "--feed", line.url, *SMALL_SEGMENTS)
    # One packet so far ahead could be a wild one.
    line.send(bulky_mold(18_001, 1), bulky_mold(18_002, 1))
    read = fanwire.run("sub", "s", "--from", stored, "--count", 2, "--format=binaryfile", status=3)
    assert read.out == bulky_blocks([stored, 18_001])
    assert f"messages {stored + 1} to 18000 are missing" in read.err


@pytest.mark.parametrize("kind", ["capture", "itch"])
def test_a_played_file_pauses_and_loses_nothing(fanwire, ballast, kind):
    if kind == "capture":
        # Swapped in pairs, so that some packets are being held when the disk fills.
        packets = (bulky_mold(1 + 50 * (n ^ 1), 50) for n in range(400))
        arguments = [fanwire.file(pcap(map(frame, packets), seconds_apart=1))]
        expected = bulky_blocks(range(1, 20_001))
    else:
        expected = blocks(range(1, 300_000))
        arguments = [fanwire.file(expected), "--date", "2019-12-30"]
    engine = fanwire.serve("s", *SMALL_SEGMENTS, "--speed", "max", "--feed", *arguments)
    engine.wait_for_err("the feed pauses: the disk is full")
    assert "disk is full" in fanwire.stat("s")["stalled"]
    ballast.unlink()
    engine.wait_for_err("still serving")
    assert "missing" not in engine.err
    assert fanwire.run("sub", "s", "--until", "end", "--format", "binaryfile").out == expected


def test_an_import_fails_and_the_same_command_finishes_it_later(fanwire, ballast):
    capture = fanwire.file(pcap(frame(bulky_mold(n, 50)) for n in range(1, 20_000, 50)))
    assert "disk is full" in fanwire.run("import", "s", capture, *SMALL_SEGMENTS, status=1).err
    ballast.unlink()
    fanwire.run("import", "s", capture, *SMALL_SEGMENTS)
    stored = fanwire.run("sub", "s", "--until", "end", "--format", "binaryfile")
    assert stored.out == bulky_blocks(range(1, 20_001))


def test_retain_free_keeps_the_disk_from_filling(fanwire):
    use_small_disk(fanwire, "64m")
    fanwire.serve("s", *SMALL_SEGMENTS, "--retain-free", "24MiB")
    for first in range(1, 80_000, 8000):
        fanwire.run("pub", "s", input=numbered(first, first + 7999, padding=1000))
    kept = fanwire.range("s")
    assert kept["last_seq"] == 80_000 and 8 << 20 < kept["bytes"] < 44 << 20
