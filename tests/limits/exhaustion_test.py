"""Running out of descriptors, threads and address space, in the engine and in each command."""

import os
import re
import resource
import socket
import struct
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest
from caps import MIB, SMALL, Traffic, assert_rests, assert_serves, needs_root, starved
from harness import BINARY, PATIENCE_S, Line, assert_exactly, free_tcp_port, numbered, wait_until
from wire import frame, mold, pcap

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
CAUSES = {
    "nofile": "Too many open files|descriptor limit",
    "as": "ulimit -v",
    "nproc": "ulimit -u",
}


def address_space(process):
    return int(Path(f"/proc/{process.popen.pid}/statm").read_text().split()[0]) * 4096


class Services:
    """Everything that an engine can listen for."""

    def __init__(self):
        self.soup, self.metrics, self.link = free_tcp_port(), free_tcp_port(), Line().endpoint
        self.options = [*SMALL, "--soup", self.soup, "--metrics", self.metrics]
        self.options += ["--listen", self.link]

    def log_in(self):
        client = socket.create_connection(("127.0.0.1", self.soup), PATIENCE_S)
        client.sendall(struct.pack(">Hc26s20s", 47, b"L", b" " * 26, b"1".rjust(20)))
        return client

    def admits(self):
        with self.log_in() as client:
            return client.recv(3)[2:] == b"A"

    def scrape(self):
        with DIRECT.open(f"http://127.0.0.1:{self.metrics}/metrics", timeout=PATIENCE_S) as answer:
            return answer.read().decode()

    def assert_work(self, fanwire):
        wait_until(self.admits, "a login")
        assert 'fanwire_stream_up{stream="s"} 1' in self.scrape()
        remote = fanwire.run("sub", "s", "--connect", self.link, "--until", 1, "--format", "tsv")
        assert remote.sequences() == [1]


@pytest.mark.parametrize("limit, value, kind", [
    ("nofile", 128, "pollers"),
    ("nofile", 128, "publishers"),
    ("as", None, "subscriptions"),
    ("as", None, "publishers"),
])
def test_clients_cannot_take_what_the_journal_needs(fanwire, limit, value, kind):
    engine = fanwire.host(*SMALL)
    traffic = Traffic(fanwire)
    value = value or address_space(engine) + (512 + 100) * MIB
    resource.prlimit(engine.popen.pid, getattr(resource, f"RLIMIT_{limit.upper()}"), (value, value))
    crowd, count, refusal = fanwire.crowd(kind)
    assert count > 10 and re.search(f"the engine has reached its .*({CAUSES[limit]})", refusal)
    traffic.flows()
    assert fanwire.stat("s")["stalled"] is None
    wait_until((fanwire.dir / "s" / "0000000002.index").exists, "an index")
    assert engine.err.count("\n") == 1
    crowd.kill()
    wait_until(lambda: fanwire.run("pub", "s", status=None).popen.returncode == 0, "a place")


def test_strangers_who_never_log_in_cannot_either(fanwire):
    services = Services()
    with fanwire.under(nofile=128):
        engine = fanwire.host(*services.options)
    traffic = Traffic(fanwire)
    with ExitStack() as held:
        idle = [
            held.enter_context(socket.create_connection(("127.0.0.1", port), 20))
            for port in [services.soup] * 200 + [services.metrics] * 100
        ]
        assert idle[150].recv(1) == b""
        traffic.flows()
        assert_rests(engine)
    services.assert_work(fanwire)


def test_new_keys_cannot_either(fanwire):
    engine = fanwire.host(*SMALL, "--retain-bytes", "8MiB")
    fanwire.subscribe("s", "--prefix", "K", "--format", "tsv")
    with starved(engine, resource.RLIMIT_AS, address_space(engine) + 48 * MIB):
        keys = "".join(f"K{n}\t\n" for n in range(3_000_000)).encode()
        assert "ulimit -v" in fanwire.run("pub", "s", input=keys, status=1).err
    fanwire.run("pub", "s", input=b"another\t\n")


@pytest.mark.parametrize("limit, cause", [
    (resource.RLIMIT_NOFILE, "ulimit -n"), (resource.RLIMIT_AS, "ulimit -v")
], ids=["descriptors", "address space"])
def test_an_engine_with_nothing_left_rests_loses_nothing_and_recovers(fanwire, limit, cause):
    services = Services()
    engine = fanwire.host(*services.options)
    traffic = Traffic(fanwire)
    with starved(engine, limit, 3), ExitStack() as held:
        held.enter_context(services.log_in())
        held.enter_context(socket.create_connection(("127.0.0.1", services.metrics)))
        fanwire.start("stat", "s")
        fanwire.start("sub", "s", "--connect", services.link)
        # More than the prepared segments hold, but no more than the publisher's ring then takes.
        try:
            traffic.publisher.send(numbered(2, 200, 60_000))
        except BrokenPipeError:
            pass
        assert "the engine's log has the cause" in traffic.publisher.wait(1).err
        assert cause in engine.err
        assert_rests(engine)
    engine.wait_for_err("the journal has room again")
    taken = int(re.search(r"messages journalled: (\d+)", traffic.publisher.err)[1])
    fanwire.run("pub", "s", input=numbered(taken + 1, taken + 1))
    traffic.subscriber.wait_for_lines(taken + 1)
    assert [int(row.payload.lstrip()) for row in traffic.subscriber.rows()] == [
        *range(1, taken + 2)
    ]
    services.assert_work(fanwire)
    wait_until((fanwire.dir / "s" / "0000000002.index").exists, "an index")
    engine.stop()


@needs_root
def test_an_engine_with_no_thread_left_serves_on_and_recovers(fanwire):
    user, as_user = fanwire.new_user()
    os.chown(fanwire.scratch, user, user)
    services = Services()
    with fanwire.launching(*fanwire.caps(nproc=100), *as_user):
        engine = fanwire.host(*services.options)
    traffic = Traffic(fanwire)
    with fanwire.launching(*as_user[:-1], "prlimit", f"--pid={engine.popen.pid}") as limits:
        limits.run("--nproc=1:")
        assert not services.admits()
        assert 'fanwire_stream_up{stream="s"} 1' in services.scrape()
        assert "ulimit -u" in engine.err
        traffic.flows()
        assert_rests(engine)
        limits.run("--nproc=100:")
    services.assert_work(fanwire)
    engine.stop()


def rising(fanwire, limit):
    """Enters the launcher under ever higher limits, from the least with which the binary loads."""
    values = {
        "nofile": range(4, 100),
        "nproc": range(1, 60),
        "as": (int(64 * MIB * 1.25**step) for step in range(24)),
    }[limit]
    words = fanwire.new_user()[1] if limit == "nproc" else [BINARY]
    loads = False
    for value in values:
        with fanwire.launching(*words[:-1], *fanwire.caps(**{limit: value}), words[-1]):
            loads = loads or fanwire.run("--version", status=None).popen.returncode == 0
            if loads:
                yield value
    pytest.fail("it works under no limit")


def own(fanwire, limit):
    """Gives the streams to the user of `rising`."""
    if limit == "nproc":
        user = fanwire.new_user()[0]
        for path in [fanwire.scratch, *fanwire.scratch.rglob("*")]:
            os.chown(path, user, user)


def assert_names(limit, value, process):
    assert process.popen.returncode == 1, f"{value}: {process.command}: {process.err}"
    assert re.search(CAUSES[limit], process.err), f"{value}: {process.command}: {process.err}"


LIMITS = ["nofile", "as", pytest.param("nproc", marks=needs_root)]


@pytest.mark.parametrize("limit", LIMITS)
def test_a_command_works_or_names_the_limit(fanwire, limit):
    link = Line().endpoint
    fanwire.run("import", "closed", fanwire.file(pcap([frame(mold(1, 30))])), *SMALL)
    fanwire.host(*SMALL, "--listen", link)
    fanwire.run("pub", "s", input=numbered(1, 30))
    fanwire.run("sub", "s", "--cursor", "old", "--until", 5)
    commands = [
        ["sub", "s", "--until", "end"],
        ["sub", "s", "--until", "end", "--key", "K1"],
        ["sub", "s", "--until", "end", "--connect", link],
        ["sub", "closed", "--until", "end", "--format", "jsonl"],
        ["range", "s"],
        ["cursors", "s"],
        ["verify", "s"],
        ["verify", "closed"],
    ]
    expected = [fanwire.run(*command).out for command in commands]
    wait_until(lambda: fanwire.stat("s")["durable_seq"] == 30, "the last checkpoint")
    own(fanwire, limit)
    for command, out in [*zip(commands, expected), (["stat", "s"], None), (["pub", "s"], b"")]:
        for value in (limits := rising(fanwire, limit)):
            process = fanwire.run(*command, input=numbered(31, 31), status=None)
            if process.popen.returncode == 0:
                assert out in (None, process.out), f"{value}: {command}"
                limits.close()
            else:
                assert_names(limit, value, process)
    assert_exactly(fanwire.stored_rows("s"), range(1, 32))


@pytest.mark.parametrize("command", ["serve", "import"])
@pytest.mark.parametrize("limit", LIMITS)
def test_a_start_works_or_names_the_limit_and_leaves_nothing(fanwire, limit, command):
    capture = fanwire.file(pcap([frame(mold(1, 30))]))
    arguments = Services().options if command == "serve" else [capture, *SMALL]
    own(fanwire, limit)
    for value in (limits := rising(fanwire, limit)):
        process = fanwire.start(command, "s", *arguments)
        wait_until(lambda: "serving" in process.err or process.popen.poll() is not None, "a start")
        if process.popen.returncode in (None, 0):
            limits.close()
        else:
            assert_names(limit, value, process)
            assert list(fanwire.dir.glob("*")) == [], f"{value}: {process.err}"
    if command == "serve":
        process.stop()
    assert fanwire.range("s")["last_seq"] == (30 if command == "import" else 0)


@pytest.mark.parametrize("fault", ["soup", "relay's soup", "metrics", "hosted", "file"])
def test_a_refused_start_leaves_no_new_stream(fanwire, fault):
    fanwire.host(*SMALL)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        files = f"[stream.b]\nfeed = '{fanwire.file(b'No feed')}'".encode()
        arguments, cause = {
            "soup": (["--soup", port], "in use"),
            "relay's soup": (["--soup", port, "--upstream", Line().endpoint], "in use"),
            "metrics": (["--metrics", port], "in use"),
            "hosted": (["s"], "another engine already hosts"),
            "file": (["--config", fanwire.file(files)], "holds no feed"),
        }[fault]
        assert cause in fanwire.run("serve", "a", *arguments, *SMALL, status=1).err
    assert [path.name for path in fanwire.dir.iterdir()] == ["s"]
    assert_serves(fanwire)


def test_a_refused_start_keeps_an_old_stream_even_if_empty(fanwire):
    fanwire.host(*SMALL).stop()
    before = fanwire.range("s")
    config = fanwire.file(b"[stream.b]\nfeed = 'missing'")
    fanwire.run("serve", "s", "--config", config, *SMALL, status=1)
    assert fanwire.range("s") == before
