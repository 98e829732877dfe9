"""The real IEX capture goes to 27 subscribers through three tiers, each host in a namespace of
its own, while every fault strikes every tier. All time-outs are the defaults."""

import gzip
import hashlib
import shutil
import signal
import socket
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from cascade import PORT, Cascade
from harness import data_file
from namespaces import Namespace
from wire import frames_of, manifest

TOPS = "iex_tops16_20260713.pcap.gz"
NETWORK = "192.0.2."
FEED = (f"{NETWORK}{Cascade.ORIGIN}", 10377)
POOL = range(Cascade.FIRST_RELAY, Cascade.FIRST_RELAY + 21)
TIERS, SUBSCRIBERS = [2, 3, 9], 27
SELECTIONS = [[], ["--key", "SQQQ"], ["--key", "SPY", "--key", "NVDA", "--prefix", "A"]]
UDP_PAYLOAD_AT = 42


class Exchange(threading.Thread):
    """Sends the capture as far as it is allowed, and never into a socket that is not empty."""

    BURST, PAUSE_S = 100, 0.04

    def __init__(self, space):
        super().__init__(daemon=True)
        frames = frames_of(gzip.decompress(data_file(TOPS).read_bytes()))
        self.packets = [frame[UDP_PAYLOAD_AT:] for frame in frames]
        self.sent = self.allowed = 0
        self.pause_s = self.PAUSE_S
        self._ended = threading.Event()
        self._socket = space.call(lambda: socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        self._table = Path(f"/proc/{space.pid}/net/udp")

    def run(self):
        while not self._ended.wait(self.pause_s):
            rows = (line.split() for line in self._table.read_text().splitlines()[1:])
            if all(row[4].endswith(":00000000") for row in rows if row[1].endswith(f"{FEED[1]:X}")):
                for packet in self.packets[self.sent:min(self.sent + self.BURST, self.allowed)]:
                    self._socket.sendto(packet, FEED)
                    self.sent += 1

    def close(self):
        self._ended.set()
        self.join()
        self._socket.close()


class Site:
    """Hosts on one switch, and what can go wrong with them. Each fault returns its cure."""

    def __init__(self, scratch, stack):
        self.switch = stack.enter_context(Namespace())
        self.switch.run("ip link add switch type bridge; ip link set switch up")
        self.spaces = {}
        for number in (Cascade.ETCD, Cascade.ORIGIN, Cascade.DESK, *POOL):
            self.spaces[number] = space = stack.enter_context(Namespace())
            self.switch.run(
                f"ip link add port{number} type veth peer name wire netns {space.pid};"
                f"ip link set port{number} master switch up"
            )
            space.run(
                f"ip address add {NETWORK}{number}/24 dev wire;"
                "ip link set wire up; ip link set lo up"
            )
        cascade = Cascade(scratch, NETWORK, lambda host, number: self.spaces[number].adopt(host))
        # Each finds its own address, as the one from which it reaches etcd.
        cascade.listen = lambda _: f"0.0.0.0:{PORT}"
        self.cascade = stack.enter_context(closing(cascade))

    def start_relay(self, number):
        self.cascade.start_relay(number, "--fanout", 3)

    def crashes(self, number):
        self.cascade.relays[number].kill()
        return lambda: self.start_relay(number)

    def is_shut_down(self, number):
        self.cascade.relays[number].signal(signal.SIGTERM)

        def cure():
            self.cascade.relays[number].wait()
            self.start_relay(number)

        return cure

    def is_removed(self, number):
        plug_in, start = self.is_cut_off(number), self.crashes(number)
        shutil.rmtree(self.cascade.host(number).dir)
        return lambda: (plug_in(), start())

    def hangs(self, number):
        self.cascade.relays[number].halt(signal.SIGSTOP)
        return lambda: self.cascade.relays[number].signal(signal.SIGCONT)

    def is_cut_off(self, number):
        self.switch.run(f"ip link set port{number} nomaster")
        return lambda: self.switch.run(f"ip link set port{number} master switch")

    def keeps_its_lease_and_receives_nothing(self, number):
        return self._drop(number, "input", f"udp sport {PORT}")

    def keeps_its_lease_and_sends_nothing(self, number):
        return self._drop(number, "postrouting", f"udp sport {PORT}")

    def _drop(self, number, hook, match):
        chain = f"chain c {{ type filter hook {hook} priority 0; {match} drop; }}"
        self.spaces[number].run(f"echo 'table ip t {{ {chain}; }}' | nft -f -")
        return lambda: self.spaces[number].run("nft delete table ip t")


@pytest.fixture
def site(fanwire):
    if not shutil.which("nft"):
        pytest.skip("needs nftables")
    data_file(TOPS)
    with ExitStack() as stack:
        yield Site(fanwire.scratch, stack)


def test_every_fault_at_every_tier_loses_no_message(fanwire, site):
    cascade, total = site.cascade, manifest(TOPS)["messages"]
    cascade.link = ["--secret-file", fanwire.file(fanwire.run("keygen").out)]
    cascade.start_origin("--fanout", 3, "--feed", "udp://%s:%d" % FEED)
    for number in POOL:
        site.start_relay(number)
    whole = ["--from", 1, "--until", total, "--format", "binaryfile"]
    readers = [cascade.subscribe(*whole, *SELECTIONS[n % 3]) for n in range(SUBSCRIBERS)]

    with closing(Exchange(site.spaces[Cascade.ORIGIN])) as exchange:
        exchange.start()
        tree = cascade.wait_for_tree(TIERS, SUBSCRIBERS)

        def with_messages_flowing():
            """Each step has a tenth of the capture, however long the steps before it took."""
            sent, exchange.allowed = exchange.sent, exchange.sent + len(exchange.packets) // 10
            cascade.origin.wait_until(lambda: exchange.sent > sent + 2 * Exchange.BURST, "the feed")

        for turn, fault in enumerate([
            site.crashes,
            site.is_shut_down,
            site.is_removed,
            site.hangs,
            site.is_cut_off,
            site.keeps_its_lease_and_receives_nothing,
            site.keeps_its_lease_and_sends_nothing,
        ]):
            with_messages_flowing()
            # One of each tier that has children.
            busy = [[n for n in tier if n["relays"] + n["subscribers"]] for tier in tree["tiers"]]
            victims = [Cascade.number(tier[turn % len(tier)]) for tier in busy]
            began = time.monotonic()
            cures = [fault(number) for number in victims]
            cascade.wait_for_tree(TIERS, SUBSCRIBERS, without=victims)
            print(f"{fault.__name__}: whole after {time.monotonic() - began:.1f} s")
            for cure in cures:
                cure()
            tree = cascade.wait_for_tree(TIERS, SUBSCRIBERS)

        # With etcd dead, the planner dies, and a relay of each tier with it. Delivery goes on.
        with_messages_flowing()
        tree = cascade.wait_for(lambda now: now["planner"])
        victims = {Cascade.number({"address": tree["planner"]})}
        victims |= {Cascade.number(tier[0]) for tier in tree["tiers"]}
        cascade.etcd.kill()
        cures = [site.crashes(number) for number in victims]
        with_messages_flowing()
        origin = cascade.host(Cascade.ORIGIN)
        due = origin.run("sub", "s", "--until", "end", "--format", "binaryfile").out_size
        for reader in readers[::3]:
            reader.wait_until(lambda: reader.out_size >= due, "delivery without etcd")
        cascade.start_etcd()
        cascade.wait_for_tree(TIERS, SUBSCRIBERS, without=victims)

        exchange.allowed, exchange.pause_s = len(exchange.packets), 0.001
        digests = [hashlib.sha256(reader.wait().out).hexdigest() for reader in readers]

    local = [hashlib.sha256(origin.run("sub", "s", *whole, *s).out).hexdigest() for s in SELECTIONS]
    assert local[0] == manifest(TOPS)["payload_sha256"]
    assert digests == local * (SUBSCRIBERS // 3)
