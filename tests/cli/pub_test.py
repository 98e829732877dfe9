import codecs
import fcntl
import signal
import termios

import pytest
from harness import wait_until

PAYLOAD_BYTES_MAX = 1 << 20
TEXT = "AAPL\tbid 1\n\thalt\nMÜV2\t€ \U0001f4c8\tand a tab \nEMPTY\t\n"
MESSAGES = [("AAPL", "bid 1"), ("", "halt"), ("MÜV2", "€ \U0001f4c8\tand a tab "), ("EMPTY", "")]
WINDOWS = TEXT.replace("\n", "\r\n")
SAVED = {
    "clean": TEXT.encode(),
    "no-last-newline": TEXT[:-1].encode(),
    "blank-lines": ("\n" + TEXT.replace("\n", "\n\n  \n\t\n")).encode(),
    "crlf": WINDOWS.encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "bom": WINDOWS.encode("utf-8-sig"),
    "joined-boms": b"".join(line.encode("utf-8-sig") for line in TEXT.splitlines(True)),
    "utf-16-le": codecs.BOM_UTF16_LE + WINDOWS.encode("utf-16-le"),
    "utf-16-be": codecs.BOM_UTF16_BE + TEXT[:-1].encode("utf-16-be"),
}


def wait_until_read(process):
    def drained():
        return fcntl.ioctl(process.popen.stdin, termios.FIONREAD, bytes(4)) == bytes(4)

    wait_until(drained, "the input to be read")


@pytest.mark.parametrize("form", SAVED)
def test_input_reads_the_same_however_it_was_saved(fanwire, engine, form):
    done = fanwire.run("pub", "s", input=SAVED[form])
    assert (done.out, done.err) == (b"", "")
    assert fanwire.stored("s") == MESSAGES


@pytest.mark.parametrize("form", ["bom", "utf-16-le"])
def test_input_may_arrive_a_byte_at_a_time(fanwire, engine, form):
    publisher = fanwire.start("pub", "s")
    for byte in SAVED[form]:
        publisher.send(bytes([byte]))
        wait_until_read(publisher)
    publisher.finish()
    assert fanwire.stored("s") == MESSAGES


def test_empty_input_publishes_nothing(fanwire, engine):
    fanwire.run("pub", "s", input=b"")
    assert fanwire.stored("s") == []


def test_line_is_handed_over_as_soon_as_it_is_read(fanwire, engine):
    subscriber = fanwire.subscribe("s")
    publisher = fanwire.start("pub", "s")
    publisher.send(b"K\tfirst\nK\tsec")
    subscriber.wait_for_lines(1)
    publisher.send(b"ond\n")
    subscriber.wait_for_lines(2)
    assert fanwire.stored("s") == [("K", "first"), ("K", "second")]


def test_longest_key_and_payload_are_taken(fanwire, engine):
    key, payload = "k" * 255, "p" * PAYLOAD_BYTES_MAX
    fanwire.run("pub", "s", input=f"{key}\t{payload}\r\n".encode() * 6)
    assert fanwire.stored("s") == [(key, payload)] * 6


BAD_LINES = {
    "no-tab": (b"AAPL 1\x1b", r'no tab between key and payload in "AAPL 1\x1b"'),
    "long-key": (b"k" * 256 + b"\tv", "255"),
    "long-payload": (b"K\t" + b"p" * (PAYLOAD_BYTES_MAX + 1), "1 MiB"),
    "endless-line": (b"K\t" + b"p" * 3 * PAYLOAD_BYTES_MAX, "too long"),
    "utf-16-without-mark": ("K\tv".encode("utf-16-le"), "byte order mark"),
}


@pytest.mark.parametrize("fault", BAD_LINES)
def test_bad_line_is_named_and_those_before_it_are_kept(fanwire, engine, fault):
    line, cause = BAD_LINES[fault]
    error = fanwire.run("pub", "s", input=b"A\t1\n\nB\t2\n" + line + b"\nC\t3\n", status=1).err
    assert "standard input, line 4: " in error
    assert cause in error
    assert error.endswith("messages journalled: 2\n")
    assert fanwire.stored("s") == [("A", "1"), ("B", "2")]


@pytest.mark.parametrize("tail", [b"\x00\xdcK\x00", b"K"], ids=["lone-surrogate", "cut"])
def test_broken_utf16_is_named(fanwire, engine, tail):
    error = fanwire.run("pub", "s", input="A\t1\nB\t".encode("utf-16") + tail, status=1).err
    assert "line 2: invalid UTF-16" in error
    assert fanwire.stored("s") == [("A", "1")]


def test_signal_in_the_middle_of_a_line_is_a_failure(fanwire, engine):
    publisher = fanwire.start("pub", "s")
    publisher.send(b"A\t1\nB\thal")
    wait_until_read(publisher)
    assert "messages journalled: 1\n" in publisher.stop(status=1).err
    assert fanwire.stored("s") == [("A", "1")]


def test_needs_an_engine(fanwire, engine):
    engine.stop()
    assert "no engine" in fanwire.run("pub", "s", input=b"K\tv\n", status=1).err
    assert "missing" in fanwire.run("pub", "missing", input=b"K\tv\n", status=1).err


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_gives_up_on_an_engine_that_stays_away(fanwire, engine, number):
    publisher = fanwire.start("pub", "s", "--patience", 2)
    publisher.send(b"\nA\t1\n")
    wait_until(lambda: fanwire.stored("s"), "the first message")
    engine.halt(number)
    publisher.send(b"\n\nB\t2\n\nC\t3\n")
    error = publisher.finish(status=1).err
    assert "line 5: " in error
    assert "not confirmed: 2\n" in error
    assert error.endswith("messages journalled: 1\n")


def test_signal_ends_the_wait_for_an_engine(fanwire, engine):
    publisher = fanwire.start("pub", "s", "--patience", 3600)
    wait_until(lambda: fanwire.stat("s")["publishers"], "the connection")
    engine.kill()
    publisher.send(b"A\t1\n")
    wait_until_read(publisher)
    assert publisher.stop(status=1).err.endswith("messages journalled: 0\n")


def test_several_publishers_each_keep_their_order(fanwire, engine):
    keys, count = "ABCD", 40_000
    subscriber = fanwire.subscribe("s", "--count", len(keys) * count, "--format", "tsv")
    inputs = ["".join(f"{key}\t{n}\n" for n in range(count)).encode() for key in keys]
    publishers = [fanwire.start_with_input(data, "pub", "s") for data in inputs]
    for publisher in publishers:
        publisher.wait()
    rows = subscriber.wait().rows()
    assert [row.seq for row in rows] == list(range(1, len(keys) * count + 1))
    assert [row.time for row in rows] == sorted(row.time for row in rows)
    for key in keys:
        assert [int(row.payload) for row in rows if row.key == key] == list(range(count))


@pytest.mark.parametrize(
    "line, clean",
    [(b'"AAPL"\t"1,5"', ("AAPL", "1,5")), (b'AAPL\t"{""bid"":1}"', ("AAPL", '{"bid":1}'))],
)
def test_a_spreadsheets_quotes_are_never_misread_in_silence(fanwire, engine, line, clean):
    refused = fanwire.run("pub", "s", input=line + b"\r\n", status=1)
    assert "line 1" in refused.err and "--quotes undo" in refused.err
    for quotes in ("undo", "keep"):
        fanwire.run("pub", "s", "--quotes", quotes, input=line + b"\r\n")
    fanwire.run("pub", "s", input=line + b"\n")
    assert fanwire.stored("s") == [clean] + 2 * [tuple(line.decode().split("\t"))]


def test_other_quotes_are_text(fanwire, engine):
    rows = [("A", '"a JSON \\"string\\""'), ("B", '"plain"'), ("C", '""'), ('"a"b"', '"x" "y"')]
    fanwire.run("pub", "s", input="".join(f"{key}\t{text}\r\n" for key, text in rows).encode())
    assert fanwire.stored("s") == rows
