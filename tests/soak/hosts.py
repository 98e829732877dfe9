"""The hosts. Each has a network namespace, a small disk and a wall clock of its own.

The soak's own namespace is their switch, and the exchange.
"""

import json
import os
import re
import subprocess
import time
from dataclasses import dataclass

from harness import BINARY, Fanwire, Process, nanoseconds
from ledger import Violation
from namespaces import Namespace
from tasks import now, pause
from wall_clock import WallClock

NETWORK = "192.0.2."
EXCHANGE = NETWORK + "1"
LINES = [("233.252.0.1", 26477), ("233.252.0.2", 26477)]
REQUESTS = (EXCHANGE, 26478)
REQUEST_PATIENCE_S = 1
SEGMENT_BYTES = 4 << 20
ORIGIN_STEP_S = 3  # No origin's clock is ever further ahead.


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


def hardware_address(number):
    return f"02:00:00:00:00:{number:02x}"


@dataclass
class Retention:
    """One limit, and what docs/history.md lets it delete."""

    count: int = 0
    bytes: int = 0
    age_s: int = 0

    def options(self):
        if self.age_s:
            return {"retain-age": f"{self.age_s}s"}
        return {"retain-count": self.count} if self.count else {"retain-bytes": self.bytes}

    def allows(self, ledger, seq):
        if seq < ledger.first:
            return True
        if self.count:
            return ledger.count_after(seq) >= self.count
        if self.bytes:
            return ledger.bytes_after(seq) >= self.bytes - SEGMENT_BYTES
        age_ns = time.time_ns() - nanoseconds(ledger[seq].time.decode())
        return age_ns >= (self.age_s - ORIGIN_STEP_S) * 10**9


class Host:
    def __init__(self, scratch, name, number, retention=None):
        self.name = name
        self.number = number
        self.ip = f"{NETWORK}{number}"
        self.address = f"{self.ip}:7000"
        self.retention = retention
        self.streams = []
        self.upstreams = {}  # The hosts, for each stream that it relays.
        self.engine = None
        self.engine_runs = 0
        self.killed = False  # Its engine stays down meanwhile.
        self.was_killed = False
        self.refused_at = 0  # When an engine last found no room to start.
        self.full_at = None  # When its disk was last seen to be filled.
        self.stepped_back_at = 0

        (scratch / name).mkdir()
        self._secret = scratch / "secret"
        self._commands = Fanwire(scratch / name)
        self.dir = self._commands.dir
        self.dir.mkdir()
        shell(f"mount -t tmpfs -o size=384m tmpfs {self.dir}")
        self.clock = WallClock(self._commands)
        # Reading the clock's file at every call would take most of the CPU.
        del self.clock.env["FAKETIME_NO_CACHE"]
        self.clock.env["FAKETIME_CACHE_DURATION"] = "1"
        self.namespace = Namespace()
        shell(f"""
            ip link add name {name} type veth peer name eth0 netns {self.namespace.pid}
            ip link set {name} master switch up
            ip neighbour add {self.ip} lladdr {hardware_address(number)} dev switch""")
        self.namespace.run(f"""
            ip link set lo up
            ip link set eth0 address {hardware_address(number)} up
            ip address add {self.ip}/24 dev eth0""")

    def start(self, log, *arguments, **options):
        command = [str(BINARY), *(x if isinstance(x, bytes) else str(x) for x in arguments)]
        stem = self._commands.scratch / log
        return self.namespace.call(lambda: Process(command, stem, env=self.clock.env, **options))

    def configure(self, streams, **options):
        """`streams` has each one's own options."""
        options |= {"listen": self.address, "secret-file": str(self._secret)}
        options |= {"segment-size": SEGMENT_BYTES} | self.retention.options()
        lines = [f"{name} = {json.dumps(value)}" for name, value in options.items()]
        for stream, own in streams.items():
            lines += [f"[stream.{stream}]", *(f"{x} = {json.dumps(y)}" for x, y in own.items())]
        self._config = self._commands.file("\n".join(lines).encode())
        self.streams = list(streams)

    def relay(self, upstreams, **options):
        self.upstreams = upstreams
        each = {name: {"upstream": [x.address for x in up]} for name, up in upstreams.items()}
        self.configure(each, **options)

    def link_options(self, hosts):
        return ["--secret-file", self._secret, *(f"--connect={host.address}" for host in hosts)]

    def keep_serving(self):
        """A task. An engine ends only by a kill, or fails to start on a full disk."""
        while True:
            while self.killed:
                yield
            self.engine_runs += 1
            log = f"engine-{self.engine_runs}"
            self.engine = self.start(log, "serve", "--config", self._config)
            while self.engine.popen.poll() is None:
                yield
            self.engine.popen.stdin.close()
            refused = "disk is full" in self.engine.err and "serving" not in self.engine.err
            if not self.killed and not (refused and self.was_full()):
                status = self.engine.popen.returncode
                raise Violation(f"{self.name}'s engine ended with {status}: {self.engine.err}")
            if refused:
                self.refused_at = time.monotonic()
                yield from pause(0.2)

    def is_serving(self):
        return self.engine and self.engine.popen.poll() is None and "serving" in self.engine.err

    def has_visitors(self):
        """Its gateway keeps one that was killed until it has been silent for long."""
        stats = ([BINARY, "--dir", self.dir, "stat", stream] for stream in self.streams)
        return any(b"visitor" in subprocess.check_output(stat) for stat in stats)

    def was_full(self):
        """Lately, since news of it may have waited for a stopped process or a lost datagram."""
        return self.full_at is not None and now() - self.full_at < 30

    def fill_disk(self):
        self.full_at = now()
        with (self.dir / ".ballast").open("ab") as ballast:
            disk = os.statvfs(self.dir)
            # The engine may take some first.
            if (room := disk.f_bavail * disk.f_frsize) != 0:
                try:
                    os.posix_fallocate(ballast.fileno(), ballast.tell(), room)
                except OSError:
                    pass

    def free_disk(self):
        (self.dir / ".ballast").unlink()

    def drop(self, rule):
        """Silently drops the packets that match, in both directions. None ends that."""
        table = f"table bridge {self.name}"
        ports = (f'iifname "{self.name}"', f'oifname "{self.name}"')
        chains = (
            f"chain {hook} {{ type filter hook {hook} priority 0; {port} {rule} counter drop; }};"
            for hook, port in zip(("prerouting", "postrouting"), ports)
        )
        command = f"delete {table}" if rule is None else f"{table} {{ {' '.join(chains)} }}"
        subprocess.run(["nft", command], check=True)

    def dropped(self):
        listing = subprocess.check_output(["nft", "list", "table", "bridge", self.name], text=True)
        return sum(map(int, re.findall(r"packets (\d+)", listing)))

    def time(self):
        return int(subprocess.check_output(["date", "+%s"], env=self.clock.env))

    def segments(self, stream):
        return sorted(int(path.stem) for path in (self.dir / stream).glob("*.segment"))

    def sources(self, stream):
        """Itself, and every host through which its copy comes."""
        above = (host.sources(stream) for host in self.upstreams.get(stream, []))
        return {self}.union(*above)


class Site:
    """
    origin1 ─┬─ relay1 ─┬─ relay3      The engines of origin1 and relay1 are never killed.
    origin2 ─┴─ relay2 ─┘              The desk has only remote subscribers.
    """

    def __init__(self, scratch):
        shell(f"""
            mount -t tmpfs tmpfs /dev/shm
            ip link set lo up
            ip link add name switch address {hardware_address(1)} type bridge mcast_snooping 0
            ip address add {EXCHANGE}/24 dev switch
            ip link set switch up""")
        (scratch / "secret").write_bytes(subprocess.check_output([BINARY, "keygen"]))
        self.origin1 = Host(scratch, "origin1", 11, Retention(count=40_000))
        self.origin2 = Host(scratch, "origin2", 12, Retention(count=8_000))
        self.relay1 = Host(scratch, "relay1", 21, Retention(age_s=20))
        self.relay2 = Host(scratch, "relay2", 22, Retention(bytes=12 << 20))
        self.relay3 = Host(scratch, "relay3", 23, Retention(count=12_000))
        self.desk = Host(scratch, "desk", 31)
        self.origins = [self.origin1, self.origin2]
        self.relays = [self.relay1, self.relay2, self.relay3]
        self.servers = self.origins + self.relays
        self.hosts = [*self.servers, self.desk]

        # With ARP, a partition would outlast its end by up to a second.
        known = "\n".join(
            f"ip neighbour add {NETWORK}{number} lladdr {hardware_address(number)} dev eth0"
            for number in (1, *(host.number for host in self.hosts))
        )
        for host in self.hosts:
            host.namespace.run(known)

        feed = {
            "feed": ["udp://%s:%d" % line for line in LINES],
            "feed-request": "%s:%d" % REQUESTS,
            "request-wait": f"{REQUEST_PATIENCE_S * 50}ms",
            "request-tries": 20,
        }
        self.origin1.configure(
            {"market1": feed, "orders1": {}}, ip=f"{self.origin1.ip}/24", workers=2
        )
        self.origin2.configure(
            {"market2": feed, "orders2": {"sync": "always"}}, ip=f"{self.origin2.ip}/24"
        )
        self.origin_of = {stream: host for host in self.origins for stream in host.streams}
        self.relay1.relay({stream: [host] for stream, host in self.origin_of.items()})
        self.relay2.relay({stream: [host] for stream, host in self.origin_of.items()}, workers=2)
        self.relay3.relay(dict.fromkeys(self.origin_of, [self.relay2, self.relay1]), sync="always")

    def unmount(self):
        shell("umount --lazy " + " ".join(str(host.dir) for host in self.hosts))
