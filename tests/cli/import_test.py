"""`fanwire import`, on real data against its manifest and on synthetic files."""

import collections
import gzip
import hashlib
import json
import os
import pty
import re
import resource
import select
import signal
import struct
import subprocess
import time

import pytest
from harness import PATIENCE_S, data_file

TOPS = "iex_tops16_20260713.pcap.gz"
DEEP = "iex_deep10_20231002.pcap.gz"
RESTARTS = "iex_deep10_20170425_testfeed.pcap.gz"
DIRECTORY = "itch50_20191230_directory.itch"
SIMULATED = "itch50_ritch_simulated.itch.gz"


def manifest():
    return {e["name"]: e for e in json.loads(data_file("MANIFEST.json").read_text())["files"]}


def digest(fanwire, stream="s"):
    messages = fanwire.run("sub", stream, "--until", "end", "--format", "binaryfile", status=None)
    return hashlib.sha256(messages.out).hexdigest()


def count(fanwire, stream="s"):
    return fanwire.run("range", stream, "--json").json()["last_seq"]


def rows(fanwire, stream="s"):
    """Sequence, time, key and payload."""
    output = fanwire.run("sub", stream, "--until", "end", "--format", "tsv", status=None).out
    return [line.split(b"\t") for line in output.split(b"\n")[:-1]]


def frames_of(name):
    """(seconds, microseconds, frame) from a gzipped little-endian pcap."""
    data, at, frames = gzip.decompress(data_file(name).read_bytes()), 24, []
    while at < len(data):
        seconds, micros, size, _ = struct.unpack_from("<4I", data, at)
        at += 16 + size
        frames.append((seconds, micros, data[at - size:at]))
    return frames


def pcap(frames, order="<", nanoseconds=False, link=1):
    magic, scale = (0xA1B23C4D, 1000) if nanoseconds else (0xA1B2C3D4, 1)
    return struct.pack(order + "IHH4I", magic, 2, 4, 0, 0, 65535, link) + b"".join(
        struct.pack(order + "4I", s, us * scale, len(f), len(f)) + f for s, us, f in frames
    )


def pcapng(frames, interfaces=((1, 65535),), order="<"):
    """The frames take turns on the interfaces, each of which is a link type and a length."""

    def block(kind, body):
        body += bytes(-len(body) % 4)
        size = struct.pack(order + "I", len(body) + 12)
        return struct.pack(order + "I", kind) + size + body + size

    blocks = [block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))]
    blocks += [block(1, struct.pack(order + "HHI", link, 0, snap)) for link, snap in interfaces]
    for n, (s, us, f) in enumerate(frames):
        fields = n % len(interfaces), *divmod(s * 10**6 + us, 1 << 32), len(f), len(f)
        blocks.append(block(6, struct.pack(order + "5I", *fields) + f))
    return b"".join(blocks)


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def each(frames, change):
    return [(s, us, change(f)) for s, us, f in frames]


def beside(frames, change):
    return [(s, us, g) for s, us, f in frames for g in (f, change(f))]


def udp(payload, port=53):
    ip = struct.pack(">HHIBBH2I", 0x4500, 28 + len(payload), 0, 64, 17, 0, 0x0A000001, 0xEF000001)
    header = struct.pack(">4H", 9, port, 8 + len(payload), 0)
    return bytes(12) + b"\x08\x00" + ip + header + payload


def synthetic_itch(messages):
    """Order deletions a millisecond apart from 09:30, as a BinaryFILE."""
    return b"".join(
        struct.pack(">HcHQQ", 19, b"D", 1 + n % 50, (34_200_000 + n) * 10**6, n)
        for n in range(messages)
    )


def test_every_real_file_matches_the_manifest(fanwire):
    for index, (name, entry) in enumerate(manifest().items()):
        stream = f"s{index}"
        command = ["import", stream, data_file(name), "--segment-size", "4MiB"]
        if entry["format"] == "SoupBinTCP":
            refusal = fanwire.run(*command, status=1).err
            assert "holds no feed" in refusal and "TCP" in refusal
            assert not (fanwire.dir / stream).exists()
            continue

        (feed,) = entry["streams"]
        command += ["--date", "2010-12-24"] if name == SIMULATED else []
        imported = fanwire.run(*command, status=3 if feed["gaps"] or entry["trailing_bytes"] else 0)
        assert imported.err.count("gap: ") == feed["gaps"], name
        for first, last in feed["first_gaps"]:
            assert f"messages {first} to {last} missing" in imported.err
        if entry["trailing_bytes"]:
            data = data_file(name).read_bytes()
            size = len(gzip.decompress(data) if entry["gzip"] else data)
            assert f"byte {size - entry['trailing_bytes']}" in imported.err

        expected = entry.get("with_split_restarts", entry)
        assert digest(fanwire, stream) == expected["payload_sha256"], name
        keys = collections.Counter(row[2].decode() for row in rows(fanwire, stream))
        assert keys.total() == expected["messages"], name
        unnamed = {key: n for key, n in keys.items() if key == "" or key.startswith("#")}
        assert len(keys) - len(unnamed) == expected["distinct_symbols"], name
        for sample in expected["sample_symbols"].values():
            assert keys[sample["symbol"]] == sample["messages"], name
        if expected is entry:
            assert sum(unnamed.values()) == entry["messages_without_symbol"], name
            assert sum(unnamed.values()) - keys[""] == entry["messages_with_unknown_locate"], name

        fanwire.run(*command, status=imported.popen.returncode)
        assert count(fanwire, stream) == expected["messages"], name
        text = fanwire.run("sub", stream, "--until", "end", status=None).out
        assert text.count(b" time=") == expected["messages"], name


VLAN = b"\x81\x00\x00\x07"
OUTER_VLAN = b"\x88\xa8\x00\x01"
COOKED = struct.pack(">HHH8x", 2, 1, 6)
CONTAINERS = {
    "big-endian": lambda frames: pcap(frames, order=">"),
    "nanoseconds": lambda frames: pcap(frames, nanoseconds=True),
    "pcapng-gzip": lambda frames: gzip.compress(pcapng(frames), 1),
    "zstd": lambda frames: zstd(pcap(frames)),
    "vlan": lambda frames: pcap(each(frames, lambda f: f[:12] + VLAN + f[12:])),
    "stacked": lambda frames: pcap(each(frames, lambda f: f[:12] + OUTER_VLAN + VLAN + f[12:])),
    "cooked": lambda frames: pcap(each(frames, lambda f: COOKED + f[12:]), link=113),
    "other-udp": lambda frames: pcap(beside(frames, lambda f: udp(f[-20:]))),
    "arp": lambda frames: pcap(beside(frames, lambda f: f[:12] + b"\x08\x06" + f[14:])),
    "line-b": lambda frames: pcap(beside(frames, lambda f: f[:33] + b"\x84" + f[34:])),
    "reversed": lambda frames: pcap(frames[::-1]),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_messages(fanwire, container):
    fanwire.run("import", "plain", data_file(DEEP))
    fanwire.run("import", "s", fanwire.file(CONTAINERS[container](frames_of(DEEP))))
    assert digest(fanwire) == manifest()[DEEP]["payload_sha256"]
    assert rows(fanwire) == rows(fanwire, "plain")


@pytest.mark.parametrize("name", [RESTARTS, SIMULATED])
def test_cut_copies_are_completed_without_duplicates(fanwire, name):
    whole = data_file(name).read_bytes()
    counts = [0]
    for fraction in (0.3, 0.7):
        copy = fanwire.file(whole[: int(len(whole) * fraction)])
        date = ["--date", "2010-12-24"] if name == SIMULATED else []
        assert "cut short" in fanwire.run("import", "s", copy, *date, status=3).err
        counts.append(count(fanwire))
        assert counts[-1] > counts[-2]
    recompressed = fanwire.file(zstd(gzip.decompress(whole)))
    status = 3 if name == RESTARTS else 0
    fanwire.run("import", "s", recompressed, status=status)
    entry = manifest()[name]
    expected = entry.get("with_split_restarts", entry)
    assert digest(fanwire) == expected["payload_sha256"]

    fanwire.run("import", "s", data_file(DEEP))
    fanwire.run("import", "s", recompressed, status=status)
    assert count(fanwire) == expected["messages"] + manifest()[DEEP]["messages"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("kind", ["itch", "restarts"])
def test_an_interrupted_import_is_completed_by_the_next(fanwire, kind, number):
    if kind == "itch":
        data = synthetic_itch(1_000_000)
        date = ["--date", "2019-12-30"]
        path, status, expected = fanwire.file(data), 0, hashlib.sha256(data).hexdigest()
    else:
        path, status, date = data_file(RESTARTS), 3, []
        expected = manifest()[RESTARTS]["with_split_restarts"]["payload_sha256"]
    command = ["import", "s", path, *date, "--segment-size", "4MiB"]
    process = fanwire.start(*command)
    # Wherever the signal lands the result must be the same; this makes the middle likely.
    deadline = time.monotonic() + PATIENCE_S
    while process.popen.poll() is None and time.monotonic() < deadline:
        if len(list(fanwire.dir.glob("s/*.segment"))) >= 4:
            break
    process.signal(number)
    process.wait(None)
    fanwire.run(*command, status=status)
    assert digest(fanwire) == expected


def test_files_are_taken_in_time_order_and_older_ones_refused(fanwire):
    fanwire.run("import", "s", data_file(DEEP), data_file(DIRECTORY))
    times = [row[1] for row in rows(fanwire)]
    assert len(times) == 1000 + 48_325
    assert times[0] == b"2019-12-30T08:04:32.057543747Z"
    assert times[1000] == b"2023-10-02T11:34:35.094755000Z"

    older = fanwire.run("import", "s", data_file(SIMULATED), "--date", "2020-07-01", status=1)
    assert "2020-07-01T07:06:42.475298710Z" in older.err and times[-1].decode() in older.err
    assert count(fanwire) == len(times)


def test_several_feeds_are_refused_until_a_filter_picks_one(fanwire):
    both = fanwire.file(pcap(frames_of(DEEP) + frames_of(TOPS)[:500]))
    refusal = fanwire.run("import", "s", both, status=1).err
    assert "233.215.21.4:10378" in refusal and "233.215.21.3:10377" in refusal
    assert "no feed" in fanwire.run("import", "s", both, "--filter", "port 1", status=1).err
    assert "nonsense" in fanwire.run("import", "s", both, "--filter", "nonsense", status=2).err
    assert not (fanwire.dir / "s").exists()
    fanwire.run("import", "s", both, "--filter", "dst host 233.215.21.4 and port 10378")
    assert digest(fanwire) == manifest()[DEEP]["payload_sha256"]


def test_disorder_beyond_the_memory_bound_is_reported(fanwire):
    def packet(number):
        return udp(struct.pack(">10sQHH", b"SESSION001", number, 1, 60_000) + bytes(60_000))

    numbers = [1, *range(3, 600), 2]
    path = fanwire.file(pcap([(1, n, packet(number)) for n, number in enumerate(numbers)]))
    err = fanwire.run("import", "s", path, status=3).err
    assert "message 2 missing" in err and "too late to place message 2" in err
    assert count(fanwire) == 598


def mold(first, count, session=b"SESS000001", fill=b"a", port=53):
    """A frame of synthetic messages, which differ by number and by `fill`."""
    body = b"".join(struct.pack(">HcQ", 9, fill, n) for n in range(first, first + count))
    return udp(struct.pack(">10sQH", session, first, count) + body, port)


def run_of(first, last, second, step=10, **options):
    return [(second, 0, mold(n, step, **options)) for n in range(first, last + 1, step)]


def snapped(frames, size):
    return pcap([]) + b"".join(
        struct.pack("<4I", s, us, len(f[:size]), len(f)) + f[:size] for s, us, f in frames
    )


def fragments(frame):
    def piece(flags, body):
        return frame[:16] + struct.pack(">3H", 20 + len(body), 7, flags) + frame[22:34] + body

    return [(2, 0, piece(0x2000, frame[34:98])), (2, 0, piece(8, frame[98:]))]


def test_partial_frames_of_the_feed_are_a_loss_even_at_its_ends(fanwire):
    whole, large, other = run_of(51, 70, 2), run_of(71, 170, 3, step=50), mold(1, 50, port=54)
    for index, (data, status, text) in enumerate([
        (snapped(whole + large, 200), 3, "lost 2 of the feed's frames"),
        (snapped([(1, 0, mold(1, 50))] + whole, 200), 3, "snapshot length"),
        (pcap(whole + fragments(mold(71, 50))), 3, "IP fragments"),
        (pcap(fragments(mold(1, 50))[1:] + whole), 3, "lost 1 of"),
        (snapped(whole + [(2, 0, other)] + fragments(other), 200), 0, "added 20"),
        (snapped(large, 200), 1, "snapshot length"),
        (pcap(fragments(mold(1, 50))), 1, "IP fragments"),
    ]):
        assert text in fanwire.run("import", f"s{index}", fanwire.file(data), status=status).err
        assert status == 1 or count(fanwire, f"s{index}") == 20


@pytest.mark.parametrize("last", [200, 200_000])
def test_other_messages_under_a_reused_session_name_are_refused(fanwire, last):
    first = run_of(1, last, 1)
    fanwire.run("import", "s", fanwire.file(pcap(first)))
    for start in (1, 11, last - 9):
        other = run_of(start, last + 100, 86_400, fill=b"b")
        for stream, files in [("s", [other]), ("t", [first + other]), ("t", [first, other])]:
            paths = [fanwire.file(pcap(frames)) for frames in files]
            assert "differs" in fanwire.run("import", stream, *paths, status=1).err
    assert count(fanwire) == last and not (fanwire.dir / "t").exists()
    fanwire.run("import", "s", fanwire.file(pcap(run_of(11, last + 10, 86_400, step=25))))
    assert count(fanwire) == last + 10


def test_a_session_that_follows_another_in_a_capture_must_start_at_one(fanwire):
    old, new = run_of(21, 40, 1), run_of(11, 30, 2, session=b"SESS000002")
    for _ in range(2):
        err = fanwire.run("import", "s", fanwire.file(pcap(old + new)), status=3).err
        assert err.count("gap: ") == 1 and "SESS000002: gap: messages 1 to 10 missing" in err
    fanwire.run("import", "t", fanwire.file(pcap(old)), fanwire.file(pcap(new)))
    assert count(fanwire) == count(fanwire, "t") == 40


def test_an_iex_run_from_between_two_others_is_refused_as_older(fanwire):
    def run(second):
        header = struct.pack("<HHIIHH3Q", 1, 0x8003, 1, 7, 3, 1, 0, 1, second * 10**9)
        return fanwire.file(pcap([(second, 0, udp(header + struct.pack("<HB", 1, second)))]))

    fanwire.run("import", "s", run(10))
    fanwire.run("import", "s", run(30))
    err = fanwire.run("import", "s", run(20), status=1).err
    assert "older" in err and "00:00:20.0" in err and "00:00:30.0" in err


@pytest.mark.parametrize("order", "<>")
def test_a_pcapng_may_have_unlike_interfaces(fanwire, order):
    def section(first, interfaces):
        wrap = {1: lambda f: f, 113: lambda f: COOKED + f[12:], 101: lambda f: f[14:]}
        links = [link for link, _ in interfaces] * 2
        frames = [(1, 0, wrap[link](mold(first + n, 1))) for n, link in enumerate(links)]
        return pcapng(frames, interfaces, order)

    interfaces = [(1, 200), (1, 65535), (113, 0), (101, 262_144)]
    data = section(1, interfaces) + section(9, interfaces[::-1])
    fanwire.run("import", "s", fanwire.file(data))
    fanwire.run("import", "t", fanwire.file(data), "--filter", "udp port 53")
    assert count(fanwire) == count(fanwire, "t") == 16
    assert "cut short" in fanwire.run("import", "u", fanwire.file(data[:-9]), status=3).err
    assert count(fanwire, "u") == 15
    wireless = fanwire.file(pcapng(run_of(1, 20, 1), [(1, 0), (105, 0)], order))
    assert "802.11" in fanwire.run("import", "v", wireless, status=1).err


def test_a_full_disk_is_an_error_and_the_import_can_be_completed(fanwire):
    data = synthetic_itch(300_000)
    command = ["import", "s", fanwire.file(data), "--date", "2019-12-30"]
    fanwire.run("import", "s", fanwire.file(data[:2100]), "--date", "2019-12-30")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    assert fanwire.run(*command, status=1, preexec_fn=limit_files).err
    assert 100 <= count(fanwire) < 300_000
    fanwire.run(*command)
    assert digest(fanwire) == hashlib.sha256(data).hexdigest()


def test_a_date_given_for_one_file_overrides_its_name(fanwire):
    fanwire.run("import", "s", data_file(DIRECTORY), "--date", "2019-07-30")
    assert rows(fanwire)[0][1] == b"2019-07-30T07:04:32.057543747Z"


def test_bad_requests_name_the_cause_and_leave_no_stream(fanwire):
    itch = fanwire.file(synthetic_itch(10))
    os.mkfifo(fanwire.scratch / "fifo")
    for arguments, status, cause in [
        ([itch], 1, "--date"),
        ([itch, "--date", "2019-02-30"], 2, "YYYY-MM-DD"),
        ([itch, "--segment-size", "1MiB"], 2, "--segment-size"),
        ([fanwire.scratch / "fifo"], 1, "pipe"),
        (["-"], 1, "pipe"),
        ([], 2, "FILE"),
    ]:
        assert cause in fanwire.run("import", "s", *arguments, status=status).err
    assert not (fanwire.dir / "s").exists()


def test_a_hosted_stream_is_refused(fanwire, engine):
    itch = fanwire.file(synthetic_itch(10))
    assert "engine" in fanwire.run("import", "s", itch, "--date", "2019-12-30", status=1).err
    assert count(fanwire) == 0


def synthetic_capture(messages):
    """A MoldUDP64 packet for each message of `synthetic_itch`."""
    records = synthetic_itch(messages)
    head = struct.Struct(">10sQH")
    packets = (head.pack(b"SYNTHETIC ", n + 1, 1) + records[21 * n:][:21] for n in range(messages))
    return pcap([(1_577_716_200 + n, 0, udp(packet)) for n, packet in enumerate(packets)])


def test_an_option_that_applies_to_none_of_the_files_is_wrong_usage(fanwire):
    capture, itch = fanwire.file(synthetic_capture(3)), fanwire.file(synthetic_itch(2))
    named = [fanwire.scratch / f"2019-12-{day}.itch" for day in (23, 24)]
    for path in named:
        path.write_bytes(synthetic_itch(1))
    for arguments, option in [
        (["import", "s", named[0], "--filter", "udp"], "--filter"),
        (["import", "s", capture, "--date", "2019-12-20"], "--date"),
        (["import", "s", *named, "--date", "2019-12-20"], "--date"),
        (["serve", "s", "--feed", named[0], "--filter", "udp"], "--filter"),
        (["serve", "s", "--feed", capture, "--date", "2019-12-20"], "--date"),
        (["demo", named[0], "--filter", "udp"], "--filter"),
    ]:
        assert f"{option} has no effect" in fanwire.run(*arguments, status=2).err
        assert not fanwire.dir.exists()
    fanwire.run("import", "s", capture, itch, *named, "--date", "2019-12-20", "--filter", "udp")
    assert count(fanwire) == 7


def test_only_a_terminal_is_shown_progress_and_none_stays_on_it(fanwire):
    capture = fanwire.file(synthetic_capture(9000))
    assert fanwire.run("import", "a", capture).err == "fanwire: a: added 9000 messages\n"
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stderr:
        process, text = fanwire.start("import", "b", capture, stderr=stderr), b""
        while not text.endswith(b"\n"):
            assert select.select([shown], [], [], PATIENCE_S)[0]
            text += shown.read(4096)
        process.wait()
    *lines, last = re.sub(r"\x1b\[\?7[hl]", "", text.decode()).split("\r\x1b[K")
    assert last == "fanwire: b: added 9000 messages\r\n"
    # The first read takes 256 KiB.
    start = f"[#####               ]  {100 * 2**18 // capture.stat().st_size}%  "
    assert f"{start}checking {capture.name}" in lines
    assert f"{start}0 messages added; reading {capture.name}" in lines


@pytest.mark.parametrize("pack", [zstd, lambda data: gzip.compress(data, 1)], ids=["zstd", "gzip"])
def test_a_packed_file_larger_than_what_is_unpacked_ahead_comes_whole(fanwire, pack):
    data = synthetic_itch(150_000)
    packed, options = pack(data), ["--date", "2019-12-30", "--segment-size", "4MiB"]
    cut = fanwire.run("import", "s", fanwire.file(packed[:-20_000]), *options, status=3)
    assert "data stops early" in cut.err and 100_000 < count(fanwire) < 150_000
    fanwire.run("import", "s", fanwire.file(packed), *options)
    assert digest(fanwire) == hashlib.sha256(data).hexdigest()


def test_an_unusual_record_is_read_as_are_those_around_it(fanwire):
    """From a record whose microseconds overflow, libpcap reads instead."""
    whole = bytearray(synthetic_capture(9))
    record_bytes = (len(whole) - 24) // 9
    struct.pack_into("<II", whole, 24 + 4 * record_bytes, 1_577_716_203, 1_000_007)
    cut = fanwire.run("import", "s", fanwire.file(whole[:-1]), status=3)
    assert f"at byte {24 + 8 * record_bytes}" in cut.err
    seconds = [row[1][17:26].decode() for row in rows(fanwire)]
    assert seconds == [f"0{n}.00000{7 * (n == 4)}" for n in range(8)]
