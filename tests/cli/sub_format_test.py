"""How `sub` writes messages, and gaps."""

import base64
import hashlib
import json
import random
import re
import struct
import time
from datetime import datetime

import pytest
from harness import data_file


def output(fanwire, form, *arguments, status=0):
    return fanwire.run("sub", "s", "--until", "end", "--format", form, *arguments, status=status)


def publish(fanwire, messages):
    fanwire.run("pub", "s", input=b"".join(b"%s\t%s\n" % message for message in messages))


def awkward_messages():
    """Seeded mixtures of text and what is not, of lengths on both sides of a vector's."""
    generator = random.Random(1)
    text = [piece.encode() for piece in ["a", "plain text", " ", '"', "\\", "\\x41", "é", "📈"]]
    binary = [bytes([byte]) for byte in range(256) if byte != ord("\n")]
    binary += [b"\xc2\x85", b"\xe2\x80\xa8", b"\xed\xa0\x80", b"\xc0\xaf", b"\xf4\x90\x80\x80"]

    def mixture(count):
        pieces = generator.choice([text, text + [b"\t", b"\r"], text * 30 + binary, binary])
        return b"".join(generator.choices(pieces, k=generator.randrange(count)))

    return [
        (b"k" + mixture(20).translate(None, b"\t\0"), mixture(40).rstrip(b"\r"))
        for _ in range(3000)
    ]


def test_tsv_escapes_what_is_not_text(fanwire, engine):
    publish(fanwire, [(b"a\\b\x1b", b'\t\r\0\x7f"\xc3\xa9\xc3 \xc2\x9b'), (b"", b"keyless")])
    assert [(row.seq, row.key, row.payload) for row in output(fanwire, "tsv").rows()] == [
        (1, r"a\\b\x1b", r'\t\r\x00\x7f"é\xc3 \xc2\x9b'),
        (2, "", "keyless"),
    ]


def test_time_is_rfc_3339_in_utc(fanwire, engine, monkeypatch):
    monkeypatch.setenv("TZ", "EST5")
    publish(fanwire, [(b"K", b"v")])
    (row,) = output(fanwire, "tsv").rows()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z", row.time)
    assert datetime.fromisoformat(row.time).timestamp() == pytest.approx(time.time(), abs=600)


def test_text_is_the_default_and_one_line_a_message(fanwire, engine):
    publish(fanwire, [(b"AAPL", b"bid 1"), (b"", b"halt"), (b"LONGER.KEY\x1b", b"\0\x1b[2J")])
    lines = fanwire.run("sub", "s", "--until", "end").out.decode().splitlines()
    assert [re.sub(r" \S+Z ", " TIME ", line) for line in lines] == [
        "1 TIME AAPL     bid 1",
        "2 TIME -        halt",
        r"3 TIME LONGER.KEY\x1b \x00\x1b[2J",
    ]


def test_jsonl_names_what_is_binary(fanwire, engine):
    publish(fanwire, [("é".encode(), b'say "a\\b"\t.'), (b"\xff", b"\0\1"), (b"K", b"")])
    objects = [json.loads(line) for line in output(fanwire, "jsonl").out.splitlines()]
    assert [item.pop("time") for item in objects] == [r.time for r in output(fanwire, "tsv").rows()]
    assert objects == [
        {"seq": 1, "key": "é", "payload": 'say "a\\b"\t.'},
        {"seq": 2, "key_base64": "/w==", "payload_base64": "AAE="},
        {"seq": 3, "key": "K", "payload": ""},
    ]


def test_every_byte_can_be_recovered(fanwire, engine):
    messages = awkward_messages()
    publish(fanwire, messages)

    def unescape(field):
        return field.encode().decode("unicode_escape").encode("latin-1")

    rows = output(fanwire, "tsv").rows()
    assert [(unescape(row.key), unescape(row.payload)) for row in rows] == messages

    def member(item, name):
        return item[name].encode() if name in item else base64.b64decode(item[name + "_base64"])

    objects = map(json.loads, output(fanwire, "jsonl").out.decode().splitlines())
    assert [(member(item, "key"), member(item, "payload")) for item in objects] == messages

    framed = b"".join(struct.pack(">H", len(payload)) + payload for _, payload in messages)
    assert output(fanwire, "binaryfile").out == framed

    text = output(fanwire, "text").out.decode()
    assert len(text.splitlines()) == len(messages)
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", text)


def test_binary_data_keeps_just_its_printable_characters(fanwire, engine):
    """Each pair of bytes that could be a character, at each place in a vector."""
    generator = random.Random(2)
    pairs = [bytes([lead, rest]) for lead in range(0xBF, 0xE1) for rest in range(0x7F, 0xC1)]
    payloads = [b"\1" * (n % 17) + pair * 20 + b"." for n, pair in enumerate(pairs)]
    payloads += [generator.randbytes(200).replace(b"\n", b"") + b"." for _ in range(300)]
    publish(fanwire, [(b"k", payload) for payload in payloads])

    def spell(match):
        short = {"\\": r"\\", "\t": r"\t", "\r": r"\r"}.get(match[0])
        return short or "".join(rf"\x{x:02x}" for x in match[0].encode(errors="surrogateescape"))

    unprintable = re.compile("[\0-\x1f\\\\\x7f-\x9f\u2028\u2029\udc80-\udcff]")
    expected = [unprintable.sub(spell, x.decode(errors="surrogateescape")) for x in payloads]
    assert [row.payload for row in output(fanwire, "tsv").rows()] == expected


def test_largest_message_survives_escaping(fanwire, engine):
    key, payload = b"\xff" * 255, b"\x01" * (1 << 20)
    publish(fanwire, [(b"K", b"p" * 260_000), (key, payload)])
    assert output(fanwire, "tsv").rows()[1][2:] == (r"\xff" * 255, r"\x01" * (1 << 20))


def test_binaryfile_refuses_a_payload_that_it_cannot_frame(fanwire, engine):
    publish(fanwire, [(b"K", b"a" * 65535), (b"K", b"b" * 65536), (b"K", b"c")])
    refused = output(fanwire, "binaryfile", status=1)
    assert refused.out == b"\xff\xff" + b"a" * 65535
    assert "message 2 has 65536 bytes" in refused.err


def add_order(nanoseconds):
    """A synthetic ITCH 5.0 message: buy 100 ZVZZT at 12.5."""
    fields = struct.pack(">QcI8sI", 42, b"B", 100, b"ZVZZT   ", 125_000)
    return b"A" + struct.pack(">HH", 7, 0) + nanoseconds.to_bytes(6, "big") + fields


def test_text_decodes_itch_and_times_keep_their_zeros(fanwire):
    open_ns = (9 * 3600 + 30 * 60) * 10**9
    times = [open_ns, open_ns + 125, open_ns + 999_999_999, open_ns + 10 * 3600 * 10**9]
    itch = fanwire.file(b"".join(b"\0\x24" + add_order(ns) for ns in times))
    fanwire.run("import", "s", itch, "--date", "2019-01-30")
    lines = [line.split() for line in output(fanwire, "text").out.decode().splitlines()]
    assert [line[:4] for line in lines] == [
        ["1", "2019-01-30T14:30:00.000000000Z", "ZVZZT", "AddOrder"],
        ["2", "2019-01-30T14:30:00.000000125Z", "ZVZZT", "AddOrder"],
        ["3", "2019-01-30T14:30:00.999999999Z", "ZVZZT", "AddOrder"],
        ["4", "2019-01-31T00:30:00.000000000Z", "ZVZZT", "AddOrder"],
    ]
    assert {"side=B", "shares=100", "price=12.5000"} <= set(lines[0])


def test_real_capture_comes_out_whole_and_decoded(fanwire):
    capture = data_file("iex_tops16_20260713.pcap.gz")
    manifest = json.loads(data_file("MANIFEST.json").read_text())
    (facts,) = (entry for entry in manifest["files"] if entry["name"] == capture.name)
    fanwire.run("import", "s", capture)
    assert hashlib.sha256(output(fanwire, "binaryfile").out).hexdigest() == facts["payload_sha256"]
    busy = facts["sample_symbols"]["busy"]
    text = output(fanwire, "text", "--key", busy["symbol"]).out.decode()
    assert text.count("\n") == busy["messages"] + facts["messages_without_symbol"]
    assert "\\x" not in text


def mold_capture(numbers):
    """A synthetic pcap file of MoldUDP64 packets, with one message of each number."""
    capture = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
    for number in numbers:
        mold = b"SYNTHETIC " + struct.pack(">QHH", number, 1, 36) + add_order(number)
        udp = struct.pack(">HHHH", 1, 2, 8 + len(mold), 0) + mold
        ip = struct.pack(">BBHIBBHII", 0x45, 0, 20 + len(udp), 0, 1, 17, 0, 0x7F000001, 0x7F000001)
        frame = bytes(12) + b"\x08\x00" + ip + udp
        capture += struct.pack("<IIII", 1_600_000_000, number, len(frame), len(frame)) + frame
    return capture


def test_gap_is_named_and_gives_exit_3(fanwire):
    fanwire.run("import", "s", fanwire.file(mold_capture([101, 102, 106, 107])), status=3)
    everything = output(fanwire, "tsv", status=3)
    assert [row.seq for row in everything.rows()] == [1, 2, 3, 4]
    assert re.fullmatch(r"fanwire: gap: .* 103 to 105 .*, before sequence 3\n", everything.warnings)
    other = output(fanwire, "tsv", "--key", "OTHER", status=3)
    assert other.warnings.startswith(everything.warnings)
    assert output(fanwire, "tsv", "--from", 4).warnings == ""
    assert output(fanwire, "tsv", "--count", 2).warnings == ""
