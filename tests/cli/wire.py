"""Synthetic MoldUDP64 packets, frames and captures, and the manifest of the real data."""

import json
import socket
import struct

from harness import data_file

GROUP = ("233.252.0.1", 26477)
START_S = 1_700_000_000


def add_order(number):
    """A synthetic ITCH Add Order, for ODD or EVEN."""
    locate, stock = (1, b"ODD") if number % 2 else (2, b"EVEN")
    body = struct.pack(">QcI8sI", number, b"B", 100, stock.ljust(8), 10_000)
    return struct.pack(">cHH", b"A", locate, 0) + number.to_bytes(6, "big") + body


def blocks(numbers):
    """Those messages as a packet holds them, and as `sub --format binaryfile` prints them."""
    return b"".join(struct.pack(">H", len(data)) + data for data in map(add_order, numbers))


def mold(first, count=1, session=b"SYNTHETIC "):
    return struct.pack(">10sQH", session, first, count) + blocks(range(first, first + count))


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


def manifest(name):
    """What a file of real data holds, counting every restart of its numbering."""
    files = json.loads(data_file("MANIFEST.json").read_text())["files"]
    entry = next(entry for entry in files if entry["name"] == name)
    return entry | entry.get("with_split_restarts", {})
