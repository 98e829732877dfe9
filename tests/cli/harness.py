"""Runs the real `fanwire` binary. Every wait is bounded, and every process is reaped."""

import base64
import calendar
import hashlib
import json
import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import time
from collections import namedtuple
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("FANWIRE_BINARY", ROOT / "build" / "fanwire")).resolve()
DATA = Path(os.environ.get("FANWIRE_DATA", ROOT / "data")).resolve()
PATIENCE_S = 60
NOBODY = 65534
KEYS = 10

Row = namedtuple("Row", "seq time key payload")


def data_file(name):
    """A file of real market data; the test is skipped without it."""
    if not (DATA / name).is_file():
        pytest.skip(f"needs {DATA / name}; see docs/testing.md")
    return DATA / name


def wait_until(condition, what):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE_S
    pause_s = 0.0005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause_s)
        pause_s = min(2 * pause_s, 0.01)
    return value


def numbered(first, last, padding=0):
    """Input for `pub`, in which each payload is the sequence that it should get."""
    return "".join(f"K{n % KEYS}\t{n:{padding}}\n" for n in range(first, last + 1)).encode()


def assert_exactly(rows, expected):
    assert [row.seq for row in rows] == list(expected)
    assert [int(row.payload) for row in rows] == list(expected)


def nanoseconds(text):
    """Of a time as the commands print it."""
    return calendar.timegm(time.strptime(text[:19], "%Y-%m-%dT%H:%M:%S")) * 10**9 + int(text[20:29])


def digest_of(jsonl):
    """The documented digest, from the output of `sub --format jsonl`."""

    def field(item, name):
        return item[name].encode() if name in item else base64.b64decode(item[f"{name}_base64"])

    digest = hashlib.sha256()
    for item in map(json.loads, jsonl.splitlines()):
        key, payload = field(item, "key"), field(item, "payload")
        header = (item["seq"], nanoseconds(item["time"]), len(key), len(payload))
        digest.update(struct.pack("<QqII", *header) + key + payload)
    return digest.hexdigest()


def files_under(folder):
    """A fingerprint of each file, by its path."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


def as_nobody(fanwire):
    """A launcher for the unprivileged user, who may be unable to reach the build's folder."""
    binary = shutil.copy(BINARY, fanwire.scratch)
    os.chown(fanwire.scratch, NOBODY, NOBODY)
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", binary]


def free_tcp_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Line:
    """A free UDP port on loopback, and a way to send to it."""

    def __init__(self, host="127.0.0.1"):
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            self.address = (host, probe.getsockname()[1])
        self.endpoint = "%s:%d" % self.address
        self.url = f"udp://{self.endpoint}"

    def send(self, *packets):
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as out:
            out.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton("127.0.0.1"))
            for packet in packets:
                out.sendto(packet, self.address)


class Process:
    """A running command. Its output goes to files, so it never blocks on the test."""

    def __init__(self, command, log_stem, **options):
        self.command = command
        self._out = log_stem.with_suffix(".out")
        self._err = log_stem.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            defaults = {"stdin": subprocess.PIPE, "stdout": out, "stderr": err}
            self.popen = subprocess.Popen(command, start_new_session=True, **(defaults | options))

    @property
    def out(self):
        """Standard output so far, as bytes."""
        return self._out.read_bytes()

    @property
    def err(self):
        """Standard error so far, as text."""
        return self._err.read_bytes().decode()

    @property
    def warnings(self):
        """Standard error so far, without `sub`'s place in a feed."""
        return "".join(x for x in self.err.splitlines(True) if "to go on from here" not in x)

    @property
    def out_size(self):
        return self._out.stat().st_size

    def json(self):
        return json.loads(self.out)

    def rows(self):
        """The output of `sub --format tsv`, still escaped."""
        lines = (line.split("\t") for line in self.out.decode().splitlines())
        return [Row(int(seq), *rest) for seq, *rest in lines]

    def sequences(self):
        return [row.seq for row in self.rows()]

    def send(self, data):
        """Writes to standard input."""
        pipe = self.popen.stdin.fileno()
        os.set_blocking(pipe, False)
        while data:
            assert select.select([], [pipe], [], PATIENCE_S)[1], f"{self.command} does not read"
            data = data[os.write(pipe, data):]

    def signal(self, number):
        self.popen.send_signal(number)

    def halt(self, number):
        """Sends a signal, and waits until the process has stopped or ended."""
        self.signal(number)
        states = os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT
        wait_until(lambda: os.waitid(os.P_PID, self.popen.pid, states), "the signal to act")

    def wait_until(self, condition, what):
        """Like the function of that name, but fails at once if the process ends first."""

        def met():
            ended = self.popen.poll() is not None
            value = condition()
            assert value or not ended, f"{self.command} ended before {what}: {self.err}"
            return value

        return wait_until(met, what)

    def wait_for_lines(self, count):
        self.wait_until(lambda: self.out.count(b"\n") >= count, f"{count} lines of output")

    def wait_for_err(self, text):
        self.wait_until(lambda: text in self.err, repr(text))

    def finish(self, status=0):
        """Closes standard input, waits for the end and checks the exit status."""
        if self.popen.stdin:
            self.popen.stdin.close()
        return self.wait(status)

    def wait(self, status=0):
        """Waits for the end, and checks the exit status unless `status` is None."""
        self.popen.wait(PATIENCE_S)
        assert status in (None, self.popen.returncode), f"{self.command}: {self.err}"
        return self

    def stop(self, status=0):
        self.signal(signal.SIGTERM)
        return self.wait(status)

    def kill(self):
        """kill -9, of its children too."""
        if self.popen.poll() is None:
            os.killpg(self.popen.pid, signal.SIGKILL)
        return self.wait(None)


class Fanwire:
    """Commands that share one folder of streams. `options` go to subprocess.Popen."""

    def __init__(self, scratch):
        self.scratch = scratch
        self.dir = scratch / "streams"
        self.launcher = [BINARY]
        self._processes = []

    @classmethod
    def in_scratch_folder(cls):
        """The body of a fixture: yields one, and then ends its processes and removes its files."""
        with tempfile.TemporaryDirectory(prefix="fanwire-test-") as scratch:
            commands = cls(Path(scratch))
            yield commands
            commands.close()

    def start(self, *arguments, **options):
        command = [x if isinstance(x, bytes) else str(x) for x in (*self.launcher, *arguments)]
        options.setdefault("env", self.environment())
        process = Process(command, self.scratch / f"process-{len(self._processes)}", **options)
        self._processes.append(process)
        return process

    def start_with_input(self, data, *arguments, **options):
        with self.file(data).open("rb") as stdin:
            return self.start(*arguments, stdin=stdin, **options)

    def run(self, *arguments, input=b"", status=0, **options):
        """Runs a command to its end and checks its exit status."""
        return self.start_with_input(input, *arguments, **options).wait(status)

    def file(self, data):
        """A new file that holds `data`."""
        path = self.scratch / f"file-{len(list(self.scratch.glob('file-*')))}"
        path.write_bytes(data)
        return path

    def environment(self, **variables):
        return os.environ | {"FANWIRE_DIR": str(self.dir)} | variables

    def serve(self, stream, *arguments, **options):
        """Starts an engine and waits until it hosts the stream."""
        return self.wait_until_hosted(self.start("serve", stream, *arguments, **options), stream)

    def wait_until_hosted(self, engine, stream):
        engine.wait_until(
            lambda: self.run("stat", stream, status=None).popen.returncode == 0, "hosting"
        )
        return engine

    def stat(self, stream):
        return self.run("stat", stream, "--json").json()

    def wait_for_counters(self, stream, **expected):
        found = {}

        def match():
            counters = self.stat(stream)["counters"]
            found.update({name: counters.get(name) for name in expected})
            return found == expected

        try:
            wait_until(match, "the counters")
        finally:
            assert found == expected

    def range(self, stream):
        return self.run("range", stream, "--json").json()

    def cursors(self, stream):
        listed = self.run("cursors", stream, "--json").json()["cursors"]
        return {entry["name"]: entry for entry in listed}

    def stored_rows(self, stream):
        return self.run("sub", stream, "--until", "end", "--format", "tsv").rows()

    def stored(self, stream):
        """The key and payload of each message, which must be text."""
        lines = self.run("sub", stream, "--until", "end", "--format", "jsonl").out.splitlines()
        return [(item["key"], item["payload"]) for item in map(json.loads, lines)]

    def subscribers(self, stream):
        return {entry["name"]: entry for entry in self.stat(stream)["subscribers"]}

    def subscribe(self, stream, *arguments, **options):
        """Starts `sub` and waits until the engine lists it, under the process's `name`."""
        name = f"sub-{len(self._processes)}"
        process = self.start("sub", stream, "--name", name, *arguments, **options)
        process.name = name
        process.wait_until(lambda: name in self.subscribers(stream), "subscribing")
        return process

    def close(self):
        for process in self._processes:
            process.kill()
        # Sanitizers exit with 1, as a refusal does, and a killed process has no status to check.
        for process in self._processes:
            assert "Sanitizer" not in process.err, process.err
            assert "runtime error:" not in process.err, process.err
