"""Two feeds on lossy lines, through a switch that snoops IGMP, into DPDK and kernel sockets."""

import contextlib
import gzip
import hashlib
import json
import random
import socket
import struct
import time

import pytest
from exchange import RequestServer
from harness import data_file
from namespaces import Namespace
from wire import block, datagrams_of, manifest, mold_packet, synthetic_day

EXCHANGE = "192.0.2.1"
HOSTS = {"dpdk": "192.0.2.2", "kernel": "192.0.2.3"}
LINES = {
    "iex": [("233.252.0.1", 10377), ("233.252.0.2", 10378)],
    "itch": [("233.252.0.3", 26477), ("233.252.0.4", 26477)],
}
MEMBERSHIP_S = 2
LOSS = 0.05
ROUNDS = 600  # Each fits the device's queue, so only the lines lose packets.


def build_switch(switch, version, ends):
    """The exchange and each host hang on a port of their own, and so does a bystander."""
    switch.run(f"""
        ip link add br0 type bridge mcast_snooping 1 mcast_igmp_version {version} \
            mcast_query_interval 30 mcast_query_response_interval 10 \
            mcast_startup_query_interval 10 mcast_membership_interval {MEMBERSHIP_S * 100}
        ip link set br0 up""")
    for name, end in ends.items():
        switch.run(f"""
            ip link add to-{name} type veth peer name {name} netns {end.pid}
            ip link set to-{name} master br0 up
            bridge link set dev to-{name} mcast_flood off""")
        end.run(f"ip link set {name} up")
    switch.run("ip link set br0 type bridge mcast_querier 1")
    ends["exchange"].run(f"ip address add {EXCHANGE}/24 dev exchange")
    ends["kernel"].run(f"ip address add {HOSTS['kernel']}/24 dev kernel")


def configuration(fanwire, host, source, requests):
    def urls(feed):
        return json.dumps([f"udp://{source}%s:%d" % line for line in LINES[feed]])

    # The waits outlast any pause of this test's own sender and server.
    return fanwire.file(f"""
        {'nic = "net_af_xdp0,iface=dpdk"' if host == "dpdk" else ""}
        ip = "{HOSTS[host]}/24"
        idle = "adaptive"
        [stream.iex-{host}]
        feed = {urls("iex")}
        reorder-wait = "60s"
        [stream.itch-{host}]
        feed = {urls("itch")}
        feed-request = "{requests}"
        reorder-wait = "1ms"
        request-tries = 1000
    """.encode())


def in_rounds(items):
    return [items[len(items) * n // ROUNDS:len(items) * (n + 1) // ROUNDS] for n in range(ROUNDS)]


def iex_rounds(packets, chance):
    """For each round, pairs of a line and a packet, and the bytes of all messages so far. IEX-TP
    has no requests, so the two lines never lose the same packet."""
    size = 0
    for part in in_rounds(packets):
        sent = []
        for packet in part:
            losing_line = int(chance.random() / LOSS)
            order = (0, 1) if chance.random() < 0.5 else (1, 0)
            sent += [(line, packet) for line in order if line != losing_line]
            size += len(packet) - 40
        yield sent, size


def itch_rounds(messages, chance):
    """The lines pack differently and lose independently. A heartbeat reveals a lost tail."""
    first, size = 1, 0
    for part in in_rounds(messages):
        packets = [
            (at, line, mold_packet(first + at, part[at:at + step]))
            for line, step in enumerate((5, 7))
            for at in range(0, len(part), step)
            if chance.random() >= LOSS
        ]
        first += len(part)
        size += sum(len(block(message)) for message in part)
        heartbeats = [(line, mold_packet(first, [])) for line in (0, 1)]
        yield [(line, packet) for _, line, packet in sorted(packets)] + heartbeats, size


@pytest.mark.parametrize(
    "version, source, capture",
    [(2, "", "iex_deep10_20231002.pcap.gz"), (3, f"{EXCHANGE}@", "iex_tops16_20260713.pcap.gz")],
    ids=["igmp-v2", "igmp-v3-source-specific"],
)
def test_lossy_lines_give_whole_feeds_through_a_snooping_switch(fanwire, version, source, capture):
    packets = datagrams_of(gzip.decompress(data_file(capture).read_bytes()))
    day = synthetic_day(60_000)
    digests = {
        "iex": manifest(capture)["payload_sha256"],
        "itch": hashlib.sha256(b"".join(map(block, day))).hexdigest(),
    }
    with contextlib.ExitStack() as stack:
        switch, dpdk, kernel, exchange = (stack.enter_context(Namespace()) for _ in range(4))
        ends = {"exchange": exchange, "dpdk": dpdk, "kernel": kernel, "bystander": switch}
        build_switch(switch, version, ends)
        server = stack.enter_context(RequestServer(exchange.udp_socket(EXCHANGE), day))
        out = stack.enter_context(exchange.udp_socket(EXCHANGE))
        out.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(EXCHANGE))

        engines, readers = {}, {}
        for host in HOSTS:
            config = configuration(fanwire, host, source, server.address)
            engines[host] = ends[host].serve(fanwire, "--config", config)
            for feed in LINES:
                readers[host, feed] = fanwire.subscribe(f"{feed}-{host}", "--format", "binaryfile")

        def counters(host, feed):
            return fanwire.stat(f"{feed}-{host}")["counters"]

        def is_heard(host, feed):
            for line in LINES[feed]:
                out.sendto(packets[0] if feed == "iex" else mold_packet(1, []), line)
            found = counters(host, feed)
            return found["line_a_packets"] and found["line_b_packets"]

        assert struct.unpack_from("<H", packets[0], 14) == (0,), "not a heartbeat"
        for host, feed in readers:
            engines[host].wait_until(lambda: is_heard(host, feed), "the switch to forward")

        start = time.monotonic()
        rounds = zip(iex_rounds(packets, random.Random(1)), itch_rounds(day, random.Random(2)))
        for index, parts in enumerate(rounds, 1):
            time.sleep(max(0, start + 3.2 * MEMBERSHIP_S * index / ROUNDS - time.monotonic()))
            sizes = {}
            for feed, (sent, sizes[feed]) in zip(LINES, parts):
                for line, packet in sent:
                    out.sendto(packet, LINES[feed][line])
            for (host, feed), reader in readers.items():
                engines[host].wait_until(
                    lambda: reader.out_size >= sizes[feed], f"round {index} of {feed} on {host}"
                )

        for (host, feed), reader in readers.items():
            assert hashlib.sha256(reader.stop().out).hexdigest() == digests[feed], (host, feed)
            found = counters(host, feed)
            assert found["feed_gaps"] == 0
            for line in "ab":
                assert found[f"line_{line}_wins"] > 0 and found[f"line_{line}_losses"] > 0
            assert (found["feed_recovered"] > 0) == (feed == "itch")

        # Had the switch flooded, nothing above would have needed IGMP.
        [bystander] = json.loads(switch.run("ip -json -statistics link show bystander"))
        assert bystander["stats64"]["rx"]["packets"] < len(packets) / 2
        for engine in engines.values():
            engine.stop()
