"""Which messages `sub` gives, and how it starts and ends."""

import os

import pytest
from harness import wait_until

INPUT = b"AAPL\t1\nAMD\t2\n\t3\nMSFT\t4\nAAPL\t5\nA\t6\nBRK A\t7\nx,\"y\"\t8\n"


def sequences(fanwire, *arguments, **options):
    done = fanwire.run("sub", "s", "--format", "tsv", *arguments, **options)
    unmatched = 'fanwire: no message in this range has the key "aapl"\n'
    assert done.err == (unmatched if "aapl" in arguments else "")
    return [row.seq for row in done.rows()]


@pytest.fixture
def filled(fanwire, engine):
    fanwire.run("pub", "s", input=INPUT)


SELECTIONS = {
    "--until end": [1, 2, 3, 4, 5, 6, 7, 8],
    "--until end --key AAPL": [1, 3, 5],
    "--until end --key A --key MSFT": [3, 4, 6],
    "--until end --key aapl": [3],
    "--until end --prefix A": [1, 2, 3, 5, 6],
    "--until end --prefix AA --prefix A --key AAPL --key AAPL --prefix M": [1, 2, 3, 4, 5, 6],
    "--until 2": [1, 2],
    "--until 0": [],
    "--from 0 --until 2": [1, 2],
    "--from 4 --until 4": [4],
    "--from 7 --until end": [7, 8],
    "--from 9 --until end": [],
    "--from now --until end": [],
    "--from 2 --until 7 --key AAPL": [3, 5],
    "--from earliest --count 3": [1, 2, 3],
    "--from 2 --count 2 --key AAPL": [3, 5],
    "--from earliest --count 0": [],
    "--from earliest --count 8 --spin": [1, 2, 3, 4, 5, 6, 7, 8],
}


@pytest.mark.parametrize("hosted", [True, False], ids=["engine", "journal-alone"])
def test_selects_by_key_and_position(fanwire, engine, filled, hosted):
    if not hosted:
        engine.stop()
    assert {line: sequences(fanwire, *line.split()) for line in SELECTIONS} == SELECTIONS
    assert sequences(fanwire, "--until", "end", "--key", "") == [3]
    assert sequences(fanwire, "--until", "end", "--prefix", "") == SELECTIONS["--until end"]
    assert sequences(fanwire, "--until", "end", "--key", 'x,"y"') == [3, 8]


def test_options_may_precede_the_stream(fanwire, filled):
    done = fanwire.run("sub", "--until", "end", "--format", "tsv", "--key", "AMD", "s")
    assert [row.seq for row in done.rows()] == [2, 3]


def test_starts_now_by_default_and_waits_for_the_future(fanwire, filled):
    now = fanwire.subscribe("s", "--format", "tsv", "--count", 2)
    later = fanwire.subscribe("s", "--format", "tsv", "--from", 10, "--until", 11)
    merged = fanwire.subscribe("s", "--format", "tsv", "--from", 5, "--until", 12, "--key", "AAPL")
    fanwire.run("pub", "s", input=INPUT)
    assert [row.seq for row in now.wait().rows()] == [9, 10]
    assert [row.seq for row in later.wait().rows()] == [10, 11]
    assert [row.seq for row in merged.wait().rows()] == [5, 9, 11]


def test_from_now_until_the_past_runs_backwards(fanwire, filled):
    error = fanwire.run("sub", "s", "--from", "now", "--until", 3, status=2).err
    assert "runs backwards: from 9 until 3" in error


KEYS = 'AAPL\nBRK A\n"x,""y"""\n'
KEY_LISTS = {
    "clean": KEYS.encode(),
    "no-last-newline": KEYS[:-1].encode(),
    "windows": KEYS.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": KEYS.replace("\n", "\r").encode(),
    "utf-16": KEYS.replace("\n", "\r\n").encode("utf-16"),
    "blanks": ("\n " + KEYS.replace("\n", " \t\u00a0\n\n ")).encode(),
    "empty-cells": KEYS.replace("\n", ",,\n;;\n").encode(),
    "quoted": b'"AAPL"\n""\n"BRK A",""\n"x,""y"""\n',
    "repeated": KEYS.encode() * 2,
}


def test_key_list_reads_the_same_however_it_was_saved(fanwire, filled):
    for form, data in KEY_LISTS.items():
        got = sequences(fanwire, "--until", "end", "--keys-from", fanwire.file(data))
        assert got == [1, 3, 5, 7, 8], form


def test_key_lists_add_to_other_keys(fanwire, filled):
    arguments = ["--keys-from", "-", "--keys-from", fanwire.file(b"AMD"), "--key", "A"]
    assert sequences(fanwire, "--until", "end", *arguments, input=b"MSFT\n") == [2, 3, 4, 6]


def test_key_list_may_be_long(fanwire, filled):
    keys = fanwire.file("".join(f"K{n}\n" for n in range(200_000)).encode() + b"AMD\n")
    assert sequences(fanwire, "--until", "end", "--keys-from", keys) == [2, 3]


BAD_KEY_LISTS = {
    "empty": (b"", " holds no keys"),
    "blank": (b"\xef\xbb\xbf\r\n ,\r\n", " holds no keys"),
    "columns": (b"A\nAAPL,Apple\n", ', line 2: "AAPL,Apple" has several cells'),
    "quoted-columns": (b'"A","B"\n', ', line 1: ""A","B"" has several cells'),
    "open-quote": (b'"A\nB"\n', ', line 1: ""A" has an unpaired'),
    "long-key": (b"A\n\n" + b"k" * 256, ", line 3: "),
    "utf-16-without-mark": ("A\n".encode("utf-16-le"), ", line 1: the key holds a NUL"),
}


@pytest.mark.parametrize("fault", BAD_KEY_LISTS)
def test_bad_key_list_is_refused(fanwire, filled, fault):
    data, cause = BAD_KEY_LISTS[fault]
    path = fanwire.file(data)
    refused = fanwire.run("sub", "s", "--until", "end", "--keys-from", path, status=1)
    assert f"{path}{cause}" in refused.err
    assert refused.out == b""


def test_unreadable_key_list_is_refused(fanwire, filled):
    for path, cause in [(fanwire.scratch / "no", "No such file"), (fanwire.dir, "Is a directory")]:
        assert f"{path}: {cause}" in fanwire.run("sub", "s", "--keys-from", path, status=1).err


@pytest.mark.parametrize("option", ["--key", "--prefix"])
def test_oversized_key_is_wrong_usage(fanwire, option):
    assert "at most 255" in fanwire.run("sub", "s", option, "k" * 256, status=2).err


def test_missing_stream_is_named(fanwire):
    assert "missing" in fanwire.run("sub", "missing", "--until", "end", status=1).err
    assert not fanwire.dir.exists()


def test_says_that_it_waits_for_an_engine(fanwire, engine, filled):
    engine.stop()
    subscriber = fanwire.start("sub", "s", "--from", 8, "--count", 2, "--format", "tsv")
    subscriber.wait_for_err("no engine hosts s; waiting")
    assert [row.seq for row in subscriber.rows()] == [8]
    fanwire.serve("s")
    fanwire.run("pub", "s", input=INPUT)
    assert [row.seq for row in subscriber.wait().rows()] == [8, 9]
    assert "an engine hosts s" in subscriber.err


@pytest.mark.parametrize("start", ["earliest", "now"], ids=["writing", "idle"])
def test_closed_pipe_ends_it_quietly(fanwire, filled, start):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert fanwire.run("sub", "s", "--from", start, stdout=pipe).err == ""


@pytest.mark.parametrize("blocking", [True, False])
def test_signal_ends_it_while_its_reader_is_stalled(fanwire, engine, blocking):
    fanwire.run("pub", "s", input=INPUT * 20_000)
    reader, writer = os.pipe()
    os.set_blocking(writer, blocking)
    with open(reader, "rb", buffering=0) as source, open(writer, "wb") as pipe:
        subscriber = fanwire.subscribe("s", "--from", 1, stdout=pipe)
        os.set_blocking(reader, False)
        assert wait_until(lambda: source.read(2), "output") == b"1 "
        subscriber.stop()


def test_failure_to_write_is_an_error(fanwire, filled):
    with open("/dev/full", "wb") as full:
        error = fanwire.run("sub", "s", "--until", "end", stdout=full, status=1).err
    assert "standard output: No space left on device" in error
