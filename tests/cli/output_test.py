"""`serve` with MoldUDP64 and SoupBinTCP outputs, against clients written apart from fanwire."""

import os
import random
import select
import shutil
import socket
import struct
import subprocess
import time
from collections import namedtuple

import pytest
from harness import PATIENCE_S, Line, free_tcp_port, numbered
from namespaces import Namespace
from wire import SESSION, add_order, block, frame, iex, mold, mold_packet, pcap, synthetic_day

END = 0xFFFF
ETH_P_IP = 0x0800
SO_RCVBUFFORCE = 33
TSHARK_ERROR = 0x800000
Packet = namedtuple("Packet", "session first count messages")


def split_blocks(data):
    at, found = 0, []
    while at < len(data):
        (size,) = struct.unpack_from(">H", data, at)
        found.append(data[at + 2:at + 2 + size])
        at += 2 + size
    assert at == len(data)
    return found


class MoldClient:
    def __init__(self, udp=None):
        self.socket = udp or socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        if not udp:
            self.socket.bind(("127.0.0.1", 0))
        option = SO_RCVBUFFORCE if os.geteuid() == 0 else socket.SO_RCVBUF
        self.socket.setsockopt(socket.SOL_SOCKET, option, 32 << 20)
        self.socket.settimeout(PATIENCE_S)
        self.endpoint = "%s:%d" % self.socket.getsockname()

    def next(self):
        data = self.socket.recv(65535)
        packet = Packet(*struct.unpack_from(">10sQH", data), split_blocks(data[20:]))
        assert len(data) <= 1472 and len(packet.messages) == packet.count % END
        return packet

    def until(self, is_last):
        """Each message by its number, and the last packet."""
        messages, deadline = {}, time.monotonic() + PATIENCE_S
        while True:
            assert time.monotonic() < deadline
            packet = self.next()
            messages.update(enumerate(packet.messages, packet.first))
            if is_last(packet):
                return messages, packet

    def until_end(self):
        return self.until(lambda packet: packet.count == END)

    def request(self, server, first, count=0xFFFE, session=b" " * 10):
        self.socket.sendto(struct.pack(">10sQH", session, first, count), server)

    def ask(self, *request, **fields):
        self.request(*request, **fields)
        return self.next()


class SoupClient:
    def __init__(self, port, number=1, session=b"", username=b"", password=b"", pad=bytes.rjust):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE_S)
        self._incoming = self.socket.makefile("rb")
        place = pad(session, 10) + pad(b"%d" % number, 20)
        self.socket.sendall(block(b"L%-6s%-10s" % (username, password) + place))
        self.packets = []

    def next(self):
        """Empty once the server has closed."""
        length = self._incoming.read(2)
        self.packets.append(self._incoming.read(int.from_bytes(length, "big")))
        return self.packets[-1]

    def rest(self):
        return [packet for packet in iter(self.next, b"") if packet != b"H"]


def accepted(session, number):
    return b"A%10s%20d" % (session.strip(), number)


def sequenced(messages):
    return [b"S" + message for message in messages]


class Served:
    """An engine with every output, on loopback."""

    def __init__(self, fanwire, *arguments):
        self.mold, self.requests, self.soup = MoldClient(), Line(), free_tcp_port()
        outputs = ["--mold-out", self.mold.endpoint, "--mold-requests", self.requests.endpoint]
        self.engine = fanwire.start("serve", "s", *outputs, "--soup", self.soup, *arguments)
        self.engine.wait_for_err("serving")


def day_file(fanwire, day):
    return ["--feed", fanwire.file(b"".join(map(block, day))), "--date", "2024-01-02"]


def test_published_messages_go_out_under_their_sequences_and_a_stop_ends_the_session(fanwire):
    sessions = []
    for first in (1, 101):
        served = Served(fanwire)
        heartbeat = served.mold.next()
        assert heartbeat[1:] == (first, 0, [])
        client = SoupClient(served.soup)
        assert client.next() == accepted(heartbeat.session, 1)
        fanwire.run("pub", "s", input=numbered(first, first + 99))
        served.engine.stop()
        messages, end = served.mold.until_end()
        assert messages == {n: b"%d" % n for n in range(first, first + 100)}
        assert end[:2] == (heartbeat.session, first + 100)
        assert client.rest() == [*sequenced(b"%d" % n for n in range(1, first + 100)), b"Z"]
        sessions.append(heartbeat.session)
    shutil.rmtree(fanwire.dir)
    assert sessions[0] == sessions[1] != Served(fanwire).mold.next().session


def test_a_file_is_replayed_whole_and_what_a_receiver_loses_can_be_requested(fanwire):
    day = synthetic_day(30_000)
    served = Served(fanwire, *day_file(fanwire, day), "--speed", "max")
    messages, end = served.mold.until_end()
    assert end.first == len(day) + 1
    if os.geteuid() == 0:  # Only then is the socket's buffer sure to hold it all.
        assert messages == dict(enumerate(day, 1))

    asker, chance, recovered = MoldClient(), random.Random(0), []
    while len(recovered) < len(day):
        answer = asker.ask(served.requests.address, len(recovered) + 1, session=end.session)
        assert answer[:2] == (end.session, len(recovered) + 1) and answer.messages
        if chance.random() > 0.2:
            recovered += answer.messages
    assert recovered == day
    client = SoupClient(served.soup, 1000, pad=bytes.ljust)  # As Nasdaq's own client pads.
    assert client.rest() == [accepted(end.session, 1000), *sequenced(day[999:]), b"Z"]


def test_a_live_feed_keeps_its_session_its_holes_and_its_end(fanwire):
    line = Line()
    served = Served(fanwire, "--feed", line.url)
    early = SoupClient(served.soup)
    line.send(mold(50, 3))
    fanwire.run("pub", "s", input=b"K\tnot the feed's\n")
    line.send(mold(56, 2), struct.pack(">10sQH", SESSION, 58, END))
    messages, end = served.mold.until_end()
    assert messages == {number: add_order(number) for number in (50, 51, 52, 56, 57)}
    assert end[:2] == (SESSION, 58)
    assert early.rest() == [accepted(SESSION, 50), *sequenced(map(add_order, (50, 51, 52)))]
    again = SoupClient(served.soup, 53, SESSION)
    assert again.rest() == [accepted(SESSION, 56), *sequenced(map(add_order, (56, 57))), b"Z"]

    asker = MoldClient()
    asker.request(served.requests.address, 53)
    assert asker.ask(served.requests.address, 51) == (SESSION, 51, 2, [*map(add_order, (51, 52))])
    fanwire.wait_for_counters(
        "s", mold_requests_unanswered=1, mold_out_left_out=1, soup_out_holes=1
    )


def test_a_session_that_only_heartbeats_have_named_goes_out(fanwire):
    line = Line()
    served = Served(fanwire, "--feed", line.url)
    line.send(mold(1, 2), struct.pack(">10sQH", SESSION, 3, END))
    served.mold.until_end()

    def beat_until_heard(packet):
        line.send(mold(1, 0, b"TOMORROW  "))
        return packet.session != SESSION

    assert served.mold.until(beat_until_heard)[1] == (b"TOMORROW  ", 1, 0, [])
    client = SoupClient(served.soup)
    assert client.next() == accepted(b"TOMORROW", 1)
    line.send(mold(1, 1, b"TOMORROW  "))
    assert b"S" + add_order(1) in iter(client.next, b"")


def test_a_capture_of_two_sessions_is_replayed_with_both_ends(fanwire):
    packets = [mold(1, 2), struct.pack(">10sQH", SESSION, 3, END), mold(1, 3, b"TOMORROW  ")]
    served = Served(fanwire, "--feed", fanwire.file(pcap(map(frame, packets))), "--speed", "max")
    assert served.mold.until_end()[1][:2] == (SESSION, 3)
    _, end = served.mold.until(lambda packet: packet.count == END and packet.session != SESSION)
    assert end[:2] == (b"TOMORROW  ", 4)


def test_an_iex_session_goes_out_under_its_number(fanwire):
    capture = fanwire.file(pcap(frame(iex(number, 1_234_567)) for number in (7, 8, 9)))
    served = Served(fanwire, "--feed", capture, "--speed", "max")
    messages, end = served.mold.until_end()
    assert messages == {number: iex(number, 0)[42:] for number in (7, 8, 9)}
    assert end[:2] == (b"1234567   ", 10)


def test_one_engine_feeds_another_by_either_protocol(fanwire):
    day = synthetic_day(5000)
    line, requests, soup = Line(), Line(), free_tcp_port()
    outputs = ["--mold-out", line.endpoint, "--mold-requests", requests.endpoint, "--soup", soup]
    fanwire.start("serve", "s", *day_file(fanwire, day), "--speed", "max", *outputs).wait_for_err(
        "has ended"
    )
    fanwire.serve("m", "--feed", line.url, "--feed-request", requests.endpoint)
    fanwire.serve("t", "--feed", f"soup://127.0.0.1:{soup}")
    for stream in "mt":
        got = fanwire.run("sub", stream, "--until", len(day), "--format", "binaryfile")
        assert split_blocks(got.out) == day


def test_a_message_that_no_packet_holds_is_refused_at_publishing(fanwire):
    served = Served(fanwire)
    assert "1450" in fanwire.run("pub", "s", input=b"K\t" + b"x" * 1451, status=1).err
    fanwire.run("pub", "s", input=b"K\t" + b"y" * 1450)
    assert served.mold.until(lambda packet: packet.count)[0] == {1: b"y" * 1450}


def test_requests_are_answered_only_to_allowed_networks_and_at_the_rate(fanwire):
    served = Served(fanwire, "--mold-allow", "127.0.0.2/32", "--mold-request-rate", 1)
    fanwire.run("pub", "s", input=numbered(1, 1))
    MoldClient().request(served.requests.address, 1)
    allowed = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    allowed.bind(("127.0.0.2", 0))
    asker = MoldClient(allowed)
    for _ in range(100):
        asker.request(served.requests.address, 1)
    assert asker.next().messages == [b"1"]
    served.engine.wait_until(
        lambda: fanwire.stat("s")["counters"]["mold_requests_limited"] > 30, "the limit"
    )
    fanwire.wait_for_counters("s", mold_requests_refused=1)


def test_credentials_come_from_a_file_and_are_needed_beyond_loopback(fanwire):
    refused = fanwire.run("serve", "s", "--soup", "192.0.2.1:9000", status=2)
    assert "needs credentials" in refused.err
    saved = fanwire.file("# desks\r\n\r\nDesk1: hunter2 \r\n".encode("utf-16"))
    served = Served(fanwire, "--soup-credentials", saved)
    assert SoupClient(served.soup, username=b"desk1", password=b"hunter3").rest() == [b"JA"]
    assert SoupClient(served.soup, username=b"desk1", password=b"HUNTER2").next()[:1] == b"A"
    assert "hunter" not in served.engine.stop().err.lower()


def test_idle_outputs_wake_only_for_heartbeats(fanwire):
    served = Served(fanwire)
    client = SoupClient(served.soup)
    assert client.next()[:1] == b"A"

    def wakings_and_ticks():
        total = 0
        for task in os.scandir(f"/proc/{served.engine.popen.pid}/task"):
            with open(f"{task.path}/status") as status, open(f"{task.path}/stat") as stat:
                total += sum(int(line.split()[1]) for line in status if "ctxt_switches" in line)
                total += sum(map(int, stat.read().split()[13:15]))
        return total

    assert client.next() == b"H"
    before, since = wakings_and_ticks(), time.monotonic()
    assert client.next() == b"H"
    assert wakings_and_ticks() - before < 50 * max(1, time.monotonic() - since)


@pytest.mark.parametrize("nic", [[], ["--nic", "net_af_xdp0,iface=near"]], ids=["socket", "dpdk"])
def test_multicast_and_requests_cross_a_cable(fanwire, nic):
    day = synthetic_day(5000)
    with Namespace() as near, Namespace() as far:
        near.run(f"ip link add near type veth peer far netns {far.pid}; ip link set near up")
        far.run("ip addr add 192.0.2.2/24 dev far; ip link set far up")
        if not nic:
            near.run("ip addr add 192.0.2.1/24 dev near")
        listener, asker = MoldClient(far.udp_socket("233.252.0.1")), MoldClient(far.udp_socket(""))
        group = socket.inet_aton("233.252.0.1") + socket.inet_aton("192.0.2.2")
        listener.socket.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group)
        outputs = ["--mold-out", listener.endpoint, "--mold-requests", "192.0.2.1:9000"]
        feed = [*day_file(fanwire, day), "--speed", "max"]
        engine = near.serve(fanwire, "s", *nic, "--ip", "192.0.2.1/24", *outputs, *feed)
        assert listener.until_end()[0] == dict(enumerate(day, 1))
        assert asker.ask(("192.0.2.1", 9000), 4000, 3).messages == day[3999:4002]
        engine.stop()


def dissect(capture, decodings, *fields):
    """The faults that tshark finds in a capture, and then the values of each field."""
    command = ["tshark", "-n", "-r", capture, "-Tfields", *(f"-d{each}" for each in decodings)]
    command += [f"-e{field}" for field in ("_ws.malformed", "_ws.expert.severity", *fields)]
    text = subprocess.check_output(command, text=True, timeout=PATIENCE_S)
    columns = zip(*(line.split("\t") for line in text.splitlines()))
    malformed, severities, *values = (
        [value for cell in column if cell for value in cell.split(",")] for column in columns
    )
    return malformed + [each for each in severities if int(each) >= TSHARK_ERROR], *values


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_tshark_dissects_a_capture_of_both_outputs(fanwire):
    day = synthetic_day(1200, symbols=50)
    line = Line()

    def converse():
        tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_IP))
        tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 32 << 20)
        served = Served(fanwire, "--feed", line.url)
        line.send(*(mold_packet(at + 1, day[at:at + 30]) for at in range(0, len(day), 30)))
        served.mold.until(lambda packet: packet.first > len(day))
        client = SoupClient(served.soup)
        assert b"H" in iter(client.next, b"")
        line.send(struct.pack(">10sQH", SESSION, len(day) + 1, END))
        served.mold.until_end()
        client.rest()
        stranger = SoupClient(served.soup, session=b"NOSUCH")
        stranger.rest()
        served.mold.request(served.requests.address, 7, 3)
        served.mold.until(lambda packet: packet.messages)
        served.engine.stop()
        frames = []
        while select.select([tap], [], [], 0)[0]:
            frames.append(tap.recv(65536))
        return served, frames, [b"L", *client.packets, b"L", *stranger.packets]

    with Namespace() as alone:
        alone.run("ip link set lo mtu 1500 up; ethtool -K lo tso off gso off")
        served, frames, packets = alone.call(converse)
    decodings = [f"udp.port=={served.mold.socket.getsockname()[1]},moldudp64"]
    decodings.append(f"tcp.port=={served.soup},soupbintcp")
    fields = ["moldudp64.count", "moldudp64.msgseq", "moldudp64.msgdata", "soupbintcp.packet_type"]
    # The feed's own packets are left out, as tshark would guess at their protocol.
    ours = [each for each in frames if each[36:38] != line.address[1].to_bytes(2, "big")]
    faults, counts, numbers, messages, types = dissect(fanwire.file(pcap(ours)), decodings, *fields)
    assert faults == []
    assert {"0", str(END)} < set(counts)
    assert numbers == [str(number) for number in (*range(1, len(day) + 1), 7, 8, 9)]
    assert messages == [message.hex() for message in day + day[6:9]]
    assert types == [f"'{chr(packet[0])}'" for packet in packets if packet]

    cut = fanwire.file(pcap([frame(mold(1)[:-1], served.mold.socket.getsockname())]))
    assert dissect(cut, decodings)[0]
