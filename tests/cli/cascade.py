"""A cascade of real processes, on real etcd."""

import json
import random
import shutil
import time
import urllib.request
from base64 import b64encode
from contextlib import ExitStack

import pytest
from harness import PATIENCE_S, Fanwire, Process

PORT = 7000
SMALL = ["--segment-size", "4MiB"]


class Cascade:
    """Host N has the address `network` + N. `place(commands, N)` may move it to a namespace."""

    ETCD, ORIGIN, DESK, FIRST_RELAY = 1, 2, 3, 10

    def __init__(self, scratch, network=None, place=lambda commands, number: commands):
        if not shutil.which("etcd"):
            pytest.skip("needs etcd-server")
        self.scratch = scratch
        self.network = network or f"127.{random.randrange(2, 250)}.{random.randrange(256)}."
        self.url = f"http://{self.network}{self.ETCD}:23790"
        self.link = []  # Options of every command that uses the link.
        self.listen = self.address  # What a host gives --listen.
        self.relays = {}  # By host.
        self._place = place
        self._hosts = {}
        self.start_etcd()

    def host(self, number):
        """Its commands, with a folder of streams of its own."""
        if number not in self._hosts:
            folder = self.scratch / f"host-{number}"
            folder.mkdir()
            self._hosts[number] = self._place(Fanwire(folder), number)
        return self._hosts[number]

    def address(self, number):
        return f"{self.network}{number}:{PORT}"

    @staticmethod
    def number(node):
        return int(node["address"].split(":")[0].split(".")[-1])

    def start_etcd(self):
        host = self.host(self.ETCD)
        peer = f"http://{self.network}{self.ETCD}:23800"
        command = [
            *host.launcher[:-1],
            *("etcd", f"--data-dir={host.dir}", "--logger=zap", "--log-level=error"),
            *(f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
            *(f"--initial-cluster=default={peer}", "--unsafe-no-fsync"),
        ]
        self.etcd = Process(command, host.scratch / "etcd", env={"PATH": "/usr/sbin:/usr/bin"})

        def answers():
            asked = self.host(self.DESK).run("topology", "s", "--etcd", self.url, status=None)
            return "cannot reach" not in asked.err

        self.etcd.wait_until(answers, "etcd")

    def put(self, key, value):
        """Only on loopback."""
        body = json.dumps({"key": b64encode(key).decode(), "value": b64encode(value).decode()})
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(f"{self.url}/v3/kv/put", body.encode(), PATIENCE_S).close()

    def start_node(self, number, *arguments):
        listen = ["--etcd", self.url, "--listen", self.listen(number)]
        return self.host(number).start(*arguments, *listen, *self.link, *SMALL)

    def start_origin(self, *arguments):
        self.origin = self.start_node(self.ORIGIN, "serve", "s", *arguments)
        self.origin.wait_for_err("serving")

    def start_relay(self, number, *arguments):
        self.relays[number] = self.start_node(number, "relay", *arguments)

    def subscribe(self, *arguments, stream="s"):
        return self.host(self.DESK).start("sub", stream, "--etcd", self.url, *self.link, *arguments)

    def topology(self, *arguments, stream="s", status=0):
        command = ["topology", stream, "--etcd", self.url, *arguments]
        return self.host(self.DESK).run(*command, status=status)

    def wait_for(self, condition, stream="s"):
        """Returns the first topology that meets it."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            asked = self.topology("--json", stream=stream, status=None)
            if asked.out and condition(tree := asked.json()):
                return tree
            assert time.monotonic() < deadline, self.story(stream)
            time.sleep(0.2)

    def wait_for_tree(self, sizes, subscribers, without=(), stream="s"):
        """Until each relay is under its parent, within its fan-out, and the last tier has all."""

        def whole(tree):
            nodes = [node for tier in tree["tiers"] for node in tier]
            last = tree["tiers"][-1] if nodes else [tree["origin"]]
            return (
                [len(tier) for tier in tree["tiers"]] == sizes
                and all(n["state"] == "live" and n["upstream"] == n["parent"] for n in nodes)
                and all(n["load"] <= 1 and self.number(n) not in without for n in nodes)
                and sum(n["subscribers"] for n in last) == subscribers
            )

        return self.wait_for(whole, stream)

    def story(self, stream="s"):
        logs = (f"--- {number}\n{relay.err}" for number, relay in self.relays.items())
        return self.topology(stream=stream, status=None).out.decode() + "".join(logs)

    def close(self):
        """Ends every process, even if a sanitizer has spoken up on one host."""
        with ExitStack() as stack:
            stack.callback(self.etcd.kill)
            for host in self._hosts.values():
                stack.callback(host.close)
