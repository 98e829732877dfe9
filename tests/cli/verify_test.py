"""`verify`, `sub --digest`, and journals that are damaged, read-only or of another version."""

import hashlib
import os
import signal
import subprocess

import pytest
from harness import as_nobody, data_file, digest_of, files_under, numbered, wait_until
from wire import START_S, add_order, frame, manifest, mold, pcap, timed_pcap

TOPS = "iex_tops16_20260713.pcap.gz"
COUNT = 10_000


def verify(fanwire, *arguments, status=0):
    done = fanwire.run("verify", "s", "--json", *arguments, status=status)
    assert done.json()["ok"] == (status == 0)
    return done


def segments(folder):
    return sorted((folder / "s").glob("*.segment"))


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def damage(folder, sequence):
    """Changes one byte of that message's payload."""
    for path in segments(folder):
        if (offset := path.read_bytes().find(b"%1000d" % sequence)) >= 0:
            return overwrite(path, offset, b"!")
    raise AssertionError(f"no message {sequence}")


def copy_of(fanwire):
    copy = fanwire.scratch / "copy"
    subprocess.run(["cp", "-a", fanwire.dir, copy], check=True)
    return copy


@pytest.fixture
def closed(fanwire, engine):
    """Three segments, and no engine."""
    fanwire.run("pub", "s", input=numbered(1, COUNT, padding=1000))
    engine.stop()


@pytest.mark.parametrize("hosted", [True, False], ids=["engine", "journal-alone"])
def test_the_digest_is_the_documented_one_and_a_subscriber_gets_the_same(fanwire, engine, hosted):
    sizes = [0, 1, 8191, 8192, 8193, 3, 1 << 20, 8192, 8192]
    odd = b"".join(b"%s\t%s\n" % (b"k" * 255, b"\xff" * size) for size in sizes) + b"\tall\n"
    fanwire.run("pub", "s", input=numbered(1, 2000) + odd)
    if not hosted:
        engine.stop()
    middle = fanwire.stored_rows("s")[1000].time
    keys = fanwire.file(b"K3\nK4\n")
    for part, count in [
        (["--until", "end"], 2010),
        (["--from", 7, "--until", 9], 3),
        (["--until", "end", "--key", "K1", "--prefix", "kk"], 210),
        (["--until", 100, "--keys-from", keys], 20),
        (["--from", "snapshot", "--until", "end"], 12),
        (["--from", middle, "--until", "end"], None),
    ]:
        read = fanwire.run("sub", "s", "--format", "jsonl", "--digest", *part)
        found = verify(fanwire, *part).json()
        assert found["digest"] == digest_of(read.out)
        assert found["messages"] == read.out.count(b"\n") == (count or found["messages"])
        summary = "digest {digest} of {messages} messages, sequences {first_seq} to {last_seq}"
        assert read.err == f"fanwire: {summary.format(**found)}\n"
    counted = fanwire.run("sub", "s", "--from", 7, "--count", 3, "--digest")
    assert verify(fanwire, "--from", 7, "--until", 9).json()["digest"] in counted.err


def test_text_gives_the_range_the_count_and_the_digest(fanwire, engine):
    nothing = hashlib.sha256().hexdigest()
    assert fanwire.run("verify", "s").out.decode() == f"messages  0\ndigest    {nothing}\n"
    fanwire.run("pub", "s", input=numbered(1, 3))
    found = verify(fanwire).json()
    done = fanwire.run("verify", "s")
    assert done.out.decode().splitlines() == [
        f"first     {found['first_time']}  sequence 1",
        f"last      {found['last_time']}  sequence 3",
        "messages  3",
        f"digest    {found['digest']}",
    ]
    assert done.err == ""


def test_a_live_subscriber_that_is_stopped_proves_what_it_got(fanwire, engine):
    subscriber = fanwire.subscribe("s", "--key", "K1", "--digest")
    fanwire.run("pub", "s", input=numbered(1, 100))
    subscriber.wait_for_lines(10)
    assert verify(fanwire, "--key", "K1").json()["digest"] in subscriber.stop().err


def test_it_never_waits_for_what_is_still_to_come(fanwire, engine):
    fanwire.run("pub", "s", input=numbered(1, 10))
    assert verify(fanwire, "--until", "2200-01-01").json()["messages"] == 10
    assert verify(fanwire, "--from", "2200-01-01").json()["messages"] == 0
    assert verify(fanwire, "--from", 11).json()["messages"] == 0
    for end in ("--from", "--until"):
        assert "ends at sequence 10, so 11 to 15" in verify(fanwire, end, 15, status=3).err


@pytest.mark.parametrize("hosted", [True, False], ids=["engine", "journal-alone"])
def test_each_damaged_stretch_is_named(fanwire, closed, hosted):
    for sequence in (1234, 7001):
        damage(fanwire.dir, sequence)
    if hosted:
        fanwire.serve("s")
    done = verify(fanwire, status=3)
    gaps = [tuple(gap.values()) for gap in done.json()["gaps"]]
    assert gaps == [("damaged", 1234, 1), ("damaged", 7001, 1)]
    assert done.json()["messages"] == COUNT - 2
    assert "1234 to 1234" in done.err and "7001 to 7001" in done.err
    assert verify(fanwire, "--key", "K4", status=3).json()["gaps"][0]["first"] == 1234
    verify(fanwire, "--from", 1235, "--until", 7000)


def test_a_missing_segment_is_named(fanwire, closed):
    segments(fanwire.dir)[1].unlink()
    found = verify(fanwire, status=3).json()
    (gap,) = found["gaps"]
    assert gap["count"] > 3000 and gap["count"] + found["messages"] == COUNT


def test_a_torn_tail_is_named_and_its_repair_begins_an_epoch(fanwire, engine):
    fanwire.run("pub", "s", input=numbered(1, 10, padding=1000))
    engine.stop()
    checkpoint = (fanwire.dir / "s" / "checkpoint").read_bytes()
    engine = fanwire.serve("s")
    fanwire.run("pub", "s", input=numbered(11, 20, padding=1000))
    fanwire.run("sub", "s", "--cursor", "late", "--until", 18)
    engine.kill()
    # As a power cut leaves it: the checkpoint has not moved on, and one record is incomplete.
    (fanwire.dir / "s" / "checkpoint").write_bytes(checkpoint)
    damage(fanwire.dir, 15)

    (gap,) = verify(fanwire, status=3).json()["gaps"]
    assert (gap["cause"], gap["first"]) == ("torn", 15)
    read = fanwire.run("sub", "s", "--until", "end", "--format", "tsv", status=3)
    assert read.sequences() == list(range(1, 15)) and "torn" in read.err

    fanwire.serve("s")
    assert verify(fanwire).json()["last_seq"] == 14
    assert [epoch["first_seq"] for epoch in fanwire.range("s")["epochs"]] == [1, 15]
    assert "cut" in fanwire.run("sub", "s", "--cursor", "late", status=1).err


def test_a_feeds_gap_is_missing_messages(fanwire):
    fanwire.run("import", "s", fanwire.file(pcap([frame(mold(1, 2)), frame(mold(8))])), status=3)
    done = verify(fanwire, status=3)
    assert done.json()["gaps"] == [{"cause": "feed", "first": 3, "count": 5}]
    assert "3 to 7" in done.err


def test_bad_indexes_are_rebuilt_and_are_no_fault(fanwire, closed):
    digest = verify(fanwire, "--key", "K1").json()["digest"]
    first, second, *_ = sorted((fanwire.dir / "s").glob("*.index"))
    first.unlink()
    overwrite(second, second.stat().st_size // 2, b"\xa5" * 16)
    done = verify(fanwire, "--key", "K1")
    assert (done.json()["digest"], done.json()["indexes"]["rebuilt"]) == (digest, 2)
    assert "indexes rebuilt: 2" in done.err
    assert verify(fanwire).err == ""


def test_two_imports_of_the_real_capture_agree(fanwire):
    other = fanwire.scratch / "other"
    fanwire.run("import", "s", data_file(TOPS))
    fanwire.run("import", "s", data_file(TOPS), "--dir", other, "--segment-size", "4MiB")
    found = verify(fanwire, "--against", other).json()
    assert found["differences"] == [] and found["digest"] == found["against"]["digest"]
    assert found["messages"] == manifest(TOPS)["messages"]
    part = ["--key", "SQQQ", "--from", "08:00", "--until", "08:05", "--against", other]
    assert fanwire.run("verify", "s", *part).out.endswith(b"the copies agree\n")


def import_variant(fanwire, folder, count=3000, change=lambda time, packet: (time, packet)):
    """Message 2001 is as `change` leaves it."""
    timed = {n: (START_S * 10**9 + 10 * n, mold(n)) for n in range(1, count + 1)}
    timed[2001] = change(*timed[2001])
    capture = timed_pcap((time, frame(packet)) for time, packet in timed.values())
    fanwire.run("import", "s", fanwire.file(capture), "--dir", folder)


CHANGES = {
    "key": (lambda time, packet: (time, packet.replace(b"ODD ", b"ODDS")), '"ODDS"'),
    "time": (lambda time, packet: (time + 1, packet), ".000020011Z"),
    "payload": (
        lambda time, packet: (time, packet[:-1] + b"!"),
        f"from byte {len(add_order(1)) - 1} on",
    ),
}


@pytest.mark.parametrize("kind", CHANGES)
def test_the_first_difference_is_found_and_explained(fanwire, kind):
    change, detail = CHANGES[kind]
    other = fanwire.scratch / "other"
    import_variant(fanwire, fanwire.dir)
    import_variant(fanwire, other, change=change)
    done = verify(fanwire, "--against", other, status=3)
    (difference,) = done.json()["differences"]
    assert (difference["kind"], difference["first_seq"]) == (kind, 2001)
    assert f"differ at sequence 2001: the {kind}" in done.err and detail in done.err
    assert done.json()["digest"] != done.json()["against"]["digest"]
    verify(fanwire, "--against", other, "--until", 2000)
    verify(fanwire, "--against", other, "--key", "EVEN")
    keyed = verify(fanwire, "--against", other, "--key", "ODD", status=3).json()["differences"]
    assert (keyed[0]["kind"], keyed[0]["first_seq"]) == (kind.replace("key", "absent"), 2001)


def stretches(done):
    return [(d["kind"], d["first_seq"], d["last_seq"]) for d in done.json()["differences"]]


def test_a_copy_that_is_only_shorter_is_said_to_be(fanwire):
    other = fanwire.scratch / "other"
    import_variant(fanwire, fanwire.dir)
    import_variant(fanwire, other, count=2500)
    for sides in (["--against", other], ["--dir", other, "--against", fanwire.dir]):
        done = verify(fanwire, *sides, status=3)
        assert stretches(done) == [("shorter", 2501, 3000)]
        assert f"{other} is shorter, and only {fanwire.dir} has 2501 to 3000" in done.err
    verify(fanwire, "--against", other, "--until", 2500)
    assert "nowhere" in fanwire.run("verify", "s", "--against", "nowhere", status=1).err


def test_a_trimmed_copy_is_compared_where_both_reach(fanwire, closed):
    copy = copy_of(fanwire)
    fanwire.serve("s", "--retain-count", 3000)
    first = wait_until(lambda: (n := fanwire.range("s")["first_seq"]) > 1 and n, "retention")
    verify(fanwire)
    removed = verify(fanwire, "--from", 5, status=3).json()["gaps"]
    assert removed == [{"cause": "removed", "first": 5, "count": first - 5}]
    assert stretches(verify(fanwire, "--against", copy, status=3)) == [("trimmed", 1, first - 1)]
    verify(fanwire, "--against", copy, "--from", first)
    damage(copy, 6000)
    done = verify(fanwire, "--against", copy, status=3)
    assert stretches(done) == [("trimmed", 1, first - 1), ("absent", 6000, 6000)]
    assert f"{copy}: gap: sequences 6000 to 6000" in done.err


def test_a_signal_leaves_no_verdict(fanwire, closed):
    checker = fanwire.start("verify", "s", "--keys-from", "-")
    checker.send(b"K1\n" * 100_000)  # More than a pipe holds, so it has begun to read.
    checker.signal(signal.SIGTERM)
    assert checker.wait(1).out == b""


def test_a_read_only_copy_is_read_and_left_as_it_is(fanwire, closed):
    part = ["--key", "K1", "--from", fanwire.stored_rows("s")[5000].time, "--until", "end"]
    expected = fanwire.run("sub", "s", *part).out
    digest = verify(fanwire).json()["digest"]
    min((fanwire.dir / "s").glob("*.index")).unlink()
    subprocess.run(["chmod", "-R", "a+rX,a-w", fanwire.dir], check=True)
    if os.geteuid() == 0:
        fanwire.launcher = as_nobody(fanwire)
    before = files_under(fanwire.dir)

    assert fanwire.run("sub", "s", *part).out == expected != b""
    assert fanwire.range("s")["last_seq"] == COUNT
    assert fanwire.cursors("s") == {}
    found = verify(fanwire).json()
    assert (found["digest"], found["indexes"]["left"]) == (digest, 1)
    refused = fanwire.run("sub", "s", "--cursor", "c", "--until", "end", status=1)
    assert "Permission denied" in refused.err and refused.out == b""
    assert files_under(fanwire.dir) == before


@pytest.mark.parametrize("files", ["stream", "*.segment"])
def test_an_unknown_format_version_is_refused_and_left_untouched(fanwire, closed, files):
    fanwire.run("sub", "s", "--cursor", "c", "--until", 1)
    sound = copy_of(fanwire)
    for path in (fanwire.dir / "s").glob(files):
        overwrite(path, 8, b"\x63\0\0\0")
    before = files_under(fanwire.dir)
    for command, *arguments in [
        ["serve", "--retain-count", 1],
        ["import", fanwire.file(pcap([frame(mold(1))]))],
        ["sub", "--until", "end"],
        ["sub", "--cursor", "new", "--from", "09:30"],
        ["range"],
        ["verify"],
        ["verify", "--dir", sound, "--against", fanwire.dir],
        ["pub"],
        ["stat"],
        ["cursors"],
        ["cursors", "--delete", "c"],
    ]:
        refused = fanwire.run(command, "s", *arguments, status=1)
        # These two only talk to an engine, and never open a segment.
        cause = "no engine" if command in ("pub", "stat") and files != "stream" else "version 99"
        assert cause in refused.err and refused.out == b"", (command, arguments)
    assert files_under(fanwire.dir) == before


def test_a_copy_is_not_compared_with_itself(fanwire):
    fanwire.serve("s").stop()
    (fanwire.scratch / "link").symlink_to(fanwire.dir)
    for same in (fanwire.dir, fanwire.dir / "s", fanwire.scratch / "link"):
        refused = fanwire.run("verify", "s", "--against", same, status=2)
        assert "is this same copy of s" in refused.err and refused.out == b""
