"""Synthetic MoldUDP64 packets, frames and captures, and the manifest of the real data."""

import json
import random
import socket
import struct

from harness import data_file

GROUP = ("233.252.0.1", 26477)
SESSION = b"SYNTHETIC "
START_S = 1_700_000_000


def add_order(number):
    """A synthetic ITCH Add Order, for ODD or EVEN."""
    locate, stock = (1, b"ODD") if number % 2 else (2, b"EVEN")
    body = struct.pack(">QcI8sI", number, b"B", 100, stock.ljust(8), 10_000)
    return struct.pack(">cHH", b"A", locate, 0) + number.to_bytes(6, "big") + body


def synthetic_day(count, symbols=500):
    """ITCH messages: a start event, a directory, orders and their deletions, and an end event."""
    chance = random.Random(0)
    day = []

    def add(kind, locate, body):
        day.append(struct.pack(">cHH", kind, locate, 0) + len(day).to_bytes(6, "big") + body)

    add(b"S", 0, b"O")
    for locate in range(1, symbols + 1):
        add(b"R", locate, b"S%-7d" % locate + b" " * 20)
    while len(day) < count - 1:
        locate, order = chance.randint(1, symbols), len(day)
        add(b"A", locate, struct.pack(">QcI8sI", order, b"B", 100, b"S%-7d" % locate, 10_000))
        if chance.random() < 0.8:
            add(b"D", locate, struct.pack(">Q", order))
    add(b"S", 0, b"C")
    return day


def block(data):
    """A message as a packet holds it, and as `sub --format binaryfile` prints it."""
    return struct.pack(">H", len(data)) + data


def blocks(numbers):
    return b"".join(block(add_order(number)) for number in numbers)


def mold_packet(first, messages, session=SESSION):
    return struct.pack(">10sQH", session, first, len(messages)) + b"".join(map(block, messages))


def mold(first, count=1, session=SESSION):
    return mold_packet(first, [add_order(n) for n in range(first, first + count)], session)


def bulky_blocks(numbers):
    """Messages of 1,000 bytes that are not ITCH, and so have no key."""
    return b"".join(struct.pack(">H", 1000) + b"%1000d" % number for number in numbers)


def bulky_mold(first, count):
    header = struct.pack(">10sQH", b"SYNTHETIC ", first, count)
    return header + bulky_blocks(range(first, first + count))


def iex(first, session):
    """An IEX-TP packet with one synthetic TOPS System Event."""
    message = struct.pack("<HccQ", 10, b"S", b"O", first)
    fields = (1, 0x8003, 1, session, len(message), 1, 0, first, first)
    return struct.pack("<BxHIIHHQQQ", *fields) + message


def frame(payload, destination=GROUP):
    udp = struct.pack(">HHHH", 4000, destination[1], 8 + len(payload), 0) + payload
    addresses = socket.inet_aton("192.0.2.1") + socket.inet_aton(destination[0])
    ip = struct.pack(">HHIBBH", 0x4500, 20 + len(udp), 0, 64, 17, 0) + addresses
    return bytes(12) + b"\x08\x00" + ip + udp


def timed_pcap(timed_frames):
    """From pairs of a time in nanoseconds and a frame."""
    records = (
        struct.pack("<IIII", *divmod(time, 10**9), len(data), len(data)) + data
        for time, data in timed_frames
    )
    return struct.pack("<IHHQII", 0xA1B23C4D, 2, 4, 0, 262_144, 1) + b"".join(records)


def pcap(frames, seconds_apart=0):
    return timed_pcap(
        ((START_S + index * seconds_apart) * 10**9, data) for index, data in enumerate(frames)
    )


def frames_of(capture):
    """Of a little-endian pcap, as far as it is written."""
    at = 24
    while at + 16 <= len(capture):
        (size,) = struct.unpack_from("<I", capture, at + 8)
        yield capture[at + 16:at + 16 + size]
        at += 16 + size


def datagrams_of(capture):
    """The UDP payloads of untagged frames with plain IP headers."""
    return [data[42:34 + int.from_bytes(data[38:40], "big")] for data in frames_of(capture)]


def manifest(name):
    """What a file of real data holds, counting every restart of its numbering."""
    files = json.loads(data_file("MANIFEST.json").read_text())["files"]
    entry = next(entry for entry in files if entry["name"] == name)
    return entry | entry.get("with_split_restarts", {})
