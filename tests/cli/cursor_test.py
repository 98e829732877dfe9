"""`sub --cursor`, and the command `cursors`."""

import contextlib
import os
import select
import signal

import pytest
from harness import KEYS, PATIENCE_S, numbered, wait_until
from wire import frame, mold, pcap

FLOOD = 200_000
CURSOR = ["--cursor", "c", "--format", "tsv"]


def resume(fanwire, *arguments):
    return fanwire.run("sub", "s", *CURSOR, *arguments).sequences()


def place(fanwire):
    return fanwire.cursors("s")["c"]["next_seq"]


def whole_lines(data):
    return [int(line.split(b"\t")[0]) for line in data.split(b"\n")[:-1]]


@contextlib.contextmanager
def piped(fanwire):
    """A subscriber of a flood, which gets only as far as the test reads."""
    fanwire.run("pub", "s", input=numbered(1, FLOOD))
    reader, writer = os.pipe()
    with open(reader, "rb", buffering=0) as source:
        with open(writer, "wb") as pipe:
            subscriber = fanwire.start("sub", "s", *CURSOR, "--from", "earliest", stdout=pipe)
        yield subscriber, source


def read(source, size=1 << 30):
    """That many bytes, or all up to the end."""
    data = bytearray()
    while len(data) < size:
        assert select.select([source], [], [], PATIENCE_S)[0]
        if not (part := source.read(min(size - len(data), 1 << 16))):
            break
        data += part
    return bytes(data)


@pytest.mark.parametrize("hosted", [True, False], ids=["engine", "journal-alone"])
def test_resumes_exactly_after_count_and_until_whatever_from_says(fanwire, engine, hosted):
    fanwire.run("pub", "s", input=numbered(1, 100))
    if not hosted:
        engine.stop()
    assert resume(fanwire, "--from", 11, "--count", 3) == [11, 12, 13]
    assert resume(fanwire, "--count", 0) == []
    assert resume(fanwire, "--from", "earliest", "--count", 1) == [14]
    assert resume(fanwire, "--from", 90, "--until", 16) == [15, 16]
    assert resume(fanwire, "--from", "now", "--until", 17) == [17]
    assert resume(fanwire, "--until", 5) == []
    assert resume(fanwire, "--from", "feed:GONE:1", "--count", 1, "--key", "K1") == [21]
    assert resume(fanwire, "--until", 40, "--key", "K1") == [31]
    assert resume(fanwire, "--until", "end") == list(range(41, 101))
    assert resume(fanwire, "--until", "end") == []


@pytest.mark.parametrize("stop", ["--count", "--until"])
def test_a_feeds_gap_where_it_stopped_is_told_once(fanwire, stop):
    fanwire.run("import", "s", fanwire.file(pcap([frame(mold(1, 2)), frame(mold(8, 2))])), status=3)
    runs = [fanwire.run("sub", "s", *CURSOR, "--from", 1, stop, 2, status=None)]
    runs += [fanwire.run("sub", "s", *CURSOR, "--until", "end", status=None) for _ in range(2)]
    assert [run.sequences() for run in runs] == [[1, 2], [3, 4], []]
    assert sum("messages 3 to 7 are missing" in run.err for run in runs) == 1


def test_resumes_exactly_within_a_snapshot(fanwire, engine):
    fanwire.run("pub", "s", input=b"A\t1\nB\t2\nC\t3\nB\t4\nC\t5\n")
    assert resume(fanwire, "--from", "snapshot", "--count", 1) == [1]
    assert resume(fanwire, "--from", "snapshot", "--until", "end") == [4, 5]


def test_a_new_cursor_keeps_its_start_although_nothing_came(fanwire, engine):
    fanwire.run("pub", "s", input=numbered(1, 5))
    subscriber = fanwire.subscribe("s", *CURSOR)
    wait_until(lambda: place(fanwire) == 6, "the cursor")
    subscriber.kill()
    fanwire.run("pub", "s", input=numbered(6, 7))
    assert resume(fanwire, "--count", 2) == [6, 7]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])
def test_resumes_exactly_after_a_signal_in_a_flood(fanwire, engine, number):
    with piped(fanwire) as (subscriber, source):
        data = read(source, 1 << 20)
        subscriber.signal(number)
        data += read(source)
        subscriber.wait()
    assert data.endswith(b"\n") and len(whole_lines(data)) < FLOOD
    assert whole_lines(data) + resume(fanwire, "--until", "end") == list(range(1, FLOOD + 1))


def test_resumes_exactly_after_a_signal_while_its_reader_is_stalled(fanwire, engine):
    with piped(fanwire) as (subscriber, source):
        data = read(source, 100_000)
        subscriber.stop()
        data += read(source)
    assert place(fanwire) == whole_lines(data)[-1] + 1


def test_moves_during_a_flood_and_skips_nothing_after_kill_9(fanwire, engine):
    with piped(fanwire) as (subscriber, source):
        data = read(source, 1)
        while place(fanwire) == 1:
            data += read(source, 1 << 18)
        subscriber.kill()
    # What was left in the pipe has gone with it.
    rest = resume(fanwire, "--until", "end")
    assert 1 < rest[0] <= whole_lines(data)[-1] + 1 < FLOOD
    assert rest == list(range(rest[0], FLOOD + 1))


def test_what_a_closed_pipe_still_held_comes_again(fanwire, engine):
    with piped(fanwire) as (subscriber, source):
        data = read(source, 300_000)
    assert subscriber.wait().err == ""
    assert place(fanwire) == whole_lines(data)[-1] + 1


def test_a_reader_that_fails_without_reading_takes_nothing_with_it(fanwire, engine):
    fanwire.run("pub", "s", input=numbered(1, 10))
    reader, writer = os.pipe()
    with open(reader, "rb") as source, open(writer, "wb") as pipe:
        subscriber = fanwire.start("sub", "s", *CURSOR, "--until", "end", stdout=pipe)
        assert select.select([source], [], [], PATIENCE_S)[0]
    subscriber.wait()
    assert resume(fanwire, "--until", "end") == list(range(1, 11))


def test_stops_before_what_could_not_be_written(fanwire, engine):
    fanwire.run("pub", "s", input=b"K\ta\nK\tb\nK\t" + b"x" * 70_000 + b"\nK\td\n")
    with open("/dev/full", "wb") as full:
        fanwire.run("sub", "s", *CURSOR, "--until", "end", stdout=full, status=1)
    assert place(fanwire) == 1
    fanwire.run("sub", "s", "--cursor", "c", "--until", "end", "--format", "binaryfile", status=1)
    assert place(fanwire) == 3


def test_follows_the_stream_while_its_key_is_quiet(fanwire, engine):
    fanwire.subscribe("s", *CURSOR, "--key", "quiet")
    fanwire.run("pub", "s", input=numbered(1, 50 * KEYS))
    wait_until(lambda: place(fanwire) == 50 * KEYS + 1, "the cursor to move")


def test_cursors_are_listed_and_deleted(fanwire, engine):
    assert fanwire.run("cursors", "s").out == b"no cursors\n"
    fanwire.run("pub", "s", input=numbered(1, 10))
    resume(fanwire, "--until", 4)
    user = fanwire.subscribe("s", "--cursor", "busy")
    wait_until(lambda: fanwire.cursors("s")["busy"]["next_seq"], "the cursor")
    assert list(fanwire.cursors("s").values()) == [
        {"name": "busy", "next_seq": 11, "lag": 0, "in_use": True, "refusal": None},
        {"name": "c", "next_seq": 5, "lag": 6, "in_use": False, "refusal": None},
    ]
    table = [line.split() for line in fanwire.run("cursors", "s").out.decode().splitlines()]
    assert table[1:] == [["11", "0", "in", "use", "busy"], ["5", "6", "free", "c"]]
    assert "busy" in fanwire.run("sub", "s", "--cursor", "busy", status=1).err
    assert "busy" in fanwire.run("cursors", "s", "--delete", "busy", status=1).err
    assert "typo" in fanwire.run("cursors", "s", "--delete", "typo", status=1).err

    user.stop()
    engine.stop()
    assert fanwire.run("cursors", "s", "--delete", "busy", "--delete", "c").out == b""
    assert fanwire.cursors("s") == {}
    assert resume(fanwire, "--until", 2) == [1, 2]


def test_a_cursor_of_another_history_is_refused_with_the_reason(fanwire, engine):
    fanwire.serve("other")
    for stream in ("s", "other"):
        fanwire.run("pub", stream, input=numbered(1, 10))
    fanwire.run("sub", "other", *CURSOR, "--until", 4)
    (fanwire.dir / "other" / "cursors").rename(fanwire.dir / "s" / "cursors")
    reason = fanwire.cursors("s")["c"]["refusal"]
    refused = fanwire.run("sub", "s", *CURSOR, "--until", "end", status=1)
    assert reason in refused.err and refused.out == b""
    assert reason in fanwire.run("cursors", "s").out.decode()
