"""The Wireshark dissector, run by tshark on what a real engine and subscriber said."""

import json
import shutil
import socket
import struct
import subprocess
import threading

import pytest
from harness import PATIENCE_S, ROOT, Line, nanoseconds
from wire import frame, pcap

DISSECTOR = ROOT / "tools" / "wireshark" / "fanwire.lua"
UDP_GRO = 104
DATA = 5


class Tap(threading.Thread):
    """Stands between the two, and records buffers as GSO made them. It drops one datagram."""

    def __init__(self, engine):
        super().__init__()
        self.engine = engine
        self.buffers = []
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.IPPROTO_UDP, UDP_GRO, 1)
        self.socket.bind(("127.0.0.1", 0))
        self.address = self.socket.getsockname()

    def run(self):
        client, data = None, 0
        while True:
            buffer, controls, _, source = self.socket.recvmsg(65_535, 64)
            if source == self.address:
                return
            self.buffers.append(buffer)
            client = client if source == self.engine else source
            size = struct.unpack("i", controls[0][2])[0] if controls else len(buffer)
            for at in range(0, len(buffer), size):
                is_data = buffer[at + 3] == DATA
                data += is_data
                if not (is_data and data == 3):
                    to = client if source == self.engine else self.engine
                    self.socket.sendto(buffer[at:at + size], to)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.socket.sendto(b"stop", self.address)
        self.join(PATIENCE_S)
        self.socket.close()


def dissect(fanwire, buffers, *names):
    """For each field, its values in the whole capture."""
    if not shutil.which("tshark"):
        pytest.skip("needs tshark")
    capture = fanwire.file(pcap(frame(buffer) for buffer in buffers))
    command = ["tshark", "-X", f"lua_script:{DISSECTOR}", "-r", capture, "-T", "json"]
    command += [f"-e{name}" for name in ("_ws.lua.error", *(f"fanwire.{x}" for x in names))]
    done = subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE_S,
                          env=fanwire.environment(TZ="UTC", HOME=str(fanwire.scratch)))
    packets = [packet["_source"]["layers"] for packet in json.loads(done.stdout)]
    assert not any("_ws.lua.error" in packet for packet in packets)
    return {x: [v for packet in packets for v in packet.get(f"fanwire.{x}", [])] for x in names}


def serve(fanwire, *arguments):
    line = Line()
    fanwire.serve("ticks", "--listen", line.endpoint, *arguments)
    lines = (f"K{n % 7}\tsynthetic {n:0{3000 if n == 500 else 1}}\n" for n in range(1, 1001))
    fanwire.run("pub", "ticks", input="".join(lines).encode())
    return Tap(line.address)


def subscribe(fanwire, tap, stream, *arguments, status=0):
    return fanwire.run("sub", stream, "--connect", "%s:%d" % tap.address, "--until", "end",
                       "--format", "tsv", *arguments, status=status)


def test_it_shows_each_message_and_the_repair(fanwire):
    with serve(fanwire) as tap:
        rows = subscribe(fanwire, tap, "ticks", "--key", "K3", "--key", "K4").rows()
        subscribe(fanwire, tap, "absent", status=1)
    found = dissect(fanwire, tap.buffers, "type", "stream", "seq", "key", "time", "length",
                    "payload", "number", "hole.first", "event", "cause", "reason", "malformed")
    shown = dict(zip(map(int, found["seq"]), zip(found["key"], found["length"], found["time"])))
    assert len(rows) == 286 and sorted(shown) == [row.seq for row in rows]
    for row in rows:
        assert shown[row.seq][:2] == (row.key, str(len(row.payload)))
        assert f"{row.time[11:19]}.{nanoseconds(row.time) % 10**9:09}" in shown[row.seq][2]
    assert b"synthetic 3".hex() in found["payload"]
    assert {"1", "2", "3", "5", "6", "7", "8"} <= set(found["type"])
    assert {"ticks", "absent"} == set(found["stream"])
    assert found["number"].count(found["hole.first"][0]) >= 2
    assert {"0", "8"} <= set(found["event"]) and "6" in found["cause"]
    assert any("absent" in reason for reason in found["reason"])
    assert found["malformed"] == []

    cut = [buffer[:size] for buffer in tap.buffers[:12] for size in range(1, 200, 3)]
    assert dissect(fanwire, cut, "malformed")["malformed"]


def test_with_a_secret_it_shows_only_headers_and_rejections(fanwire):
    secret, wrong = (fanwire.file(fanwire.run("keygen").out) for _ in range(2))
    with serve(fanwire, "--secret-file", secret) as tap:
        assert len(subscribe(fanwire, tap, "ticks", "--secret-file", secret).rows()) == 1000
        subscribe(fanwire, tap, "ticks", "--secret-file", wrong, status=1)
    found = dissect(fanwire, tap.buffers, "ciphertext", "window", "seq", "rejection", "malformed")
    assert len(found["ciphertext"]) > 15 and found["window"]
    assert set(found["rejection"]) == {"1"}
    assert found["seq"] == found["malformed"] == []
    assert not any(b"synthetic" in buffer or b"ticks" in buffer for buffer in tap.buffers)
