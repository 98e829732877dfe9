"""`plan`, `relay`, `topology`, `--etcd` and `demo --cascade`, on loopback."""

import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from cascade import Cascade
from harness import assert_exactly, free_tcp_port, numbered, wait_until


@pytest.fixture
def cascade(fanwire):
    with closing(Cascade(fanwire.scratch)) as made:
        yield made


@pytest.mark.parametrize(
    "arguments, tiers",
    [
        ("--subscribers 1000 --fanout 10", [1, 10, 100]),
        ("--subscribers 1000 --fanout 10 --spare 2", [3, 10, 100]),
        ("--subscribers 27 --fanout 3", [1, 3, 9]),
        ("--subscribers 1000 --bandwidth 1Gbit --rate 80Mbps", [1, 10, 100]),
        ("--subscribers 1000 --bandwidth 125MB/s --rate 80Mb/s --fanout 50", [1, 10, 100]),
    ],
)
def test_plan(fanwire, arguments, tiers):
    assert fanwire.run("plan", *arguments.split(), "--json").json() == {"tiers": tiers}
    assert ", ".join(map(str, tiers)).encode() in fanwire.run("plan", *arguments.split()).out


@pytest.mark.parametrize(
    "command, cause",
    [
        ("plan --subscribers 0 --fanout 3", "0 subscribers"),
        ("plan --subscribers 9 --fanout 0", "2 or more"),
        ("plan --subscribers 9 --fanout 1", "2 or more"),
        ("plan --subscribers 9", "give --fanout"),
        ("plan --subscribers 18446744073709551615 --fanout 2", "limit"),
        ("plan --subscribers 18446744073709551616 --fanout 2", "limit"),
        ("plan --subscribers 9 --fanout 4294967299", "limit"),
        ("plan --subscribers 9 --fanout 3 --spare 18446744073709551615", "limit"),
        ("plan --subscribers 9 --bandwidth 10G --rate 1Mbit", "not a rate"),
        ("plan --subscribers 9 --bandwidth 1Gbit", "go together"),
        ("plan --subscribers 9 --bandwidth 1Gbit --rate 500Mbit", "twice"),
        ("relay --listen 7000", "--etcd"),
        ("relay --etcd 127.0.0.1:1", "--listen"),
        ("relay --etcd 127.0.0.1:1 --listen 7000 --fanout 1", "2 or more"),
        ("serve s --fanout 3", "without --etcd"),
        ("topology s --etcd ftp://127.0.0.1", "not an etcd URL"),
        ("topology s --etcd https://127.0.0.1:1 --etcd-ca missing", "cannot read missing"),
        ("demo --cascade FILE", "takes no FILE"),
    ],
)
def test_nonsense_is_wrong_usage(fanwire, command, cause):
    done = fanwire.run(*command.split(), status=2)
    assert cause in done.err and done.out == b""


@pytest.mark.parametrize(
    "command", ["topology s", "sub s", "serve s --listen HERE", "relay --listen HERE"]
)
def test_an_unreachable_etcd_is_named(fanwire, command):
    port = free_tcp_port()
    words = command.replace("HERE", f"127.0.0.1:{port}").split()
    done = fanwire.run(*words, "--etcd", f"127.0.0.1:{port}", status=1)
    assert f"cannot reach etcd at http://127.0.0.1:{port}: Connection refused" in done.err
    assert not (fanwire.dir / "s").exists()


def test_a_relays_journals_are_bounded_by_default(fanwire):
    shown = fanwire.run("relay", "--help").out.decode()
    assert re.search(r"--retain-bytes[^(]*\(default: 1024MiB\)", shown)


def test_a_login_is_read_however_it_was_saved_and_never_repeated(fanwire):
    def ask(saved, status):
        login = ["--etcd-credentials", fanwire.file(saved)]
        etcd = ["--etcd", f"127.0.0.1:{free_tcp_port()}"]
        return fanwire.run("topology", "s", *etcd, *login, status=status).err

    assert "cannot reach" in ask("# ours\r\nme:sesame\r\n".encode("utf-16"), 1)
    refusal = ask(b"sesame\n", 2)
    assert "expected USER:PASSWORD" in refusal and "sesame" not in refusal


def test_the_tree_grows_and_shrinks_with_demand(cascade):
    assert "no origin has announced" in cascade.topology(status=1).err
    cascade.start_origin("--fanout", 2)
    origin = cascade.host(Cascade.ORIGIN)
    rival = cascade.start_node(4, "serve", "s")

    def subscribe(count):
        whole = ["--from", 1, "--until", 3000, "--format", "tsv"]
        return [cascade.subscribe(*whole) for _ in range(count)]

    # With no pool at all they are served, and the shortfall is reported.
    readers = subscribe(5)
    origin.run("pub", "s", input=numbered(1, 1000))
    cascade.wait_for(lambda tree: tree["shortfall"]["subscribers"] == 3)
    cascade.origin.wait_for_err("the pool is short")
    origin.wait_for_counters("s", cascade_shortfall_subscribers=3)
    assert b"warning  the pool is short" in cascade.topology().out
    assert f"already has an origin, at {cascade.address(Cascade.ORIGIN)}" in rival.wait(1).err

    pool = range(Cascade.FIRST_RELAY, Cascade.FIRST_RELAY + 5)
    for number in pool:
        cascade.start_relay(number, "--fanout", 3, "--shrink-wait", "2s")
    cascade.wait_for_tree([2, 2], 5)
    origin.wait_for_counters("s", cascade_relays=4, cascade_shortfall_subscribers=0)

    def journals():
        return sum((cascade.host(number).dir / "s").exists() for number in pool)

    assert journals() == 4

    # One that comes late gets from the origin the history that no relay has, and then moves down.
    readers += subscribe(1)
    readers[-1].wait_for_lines(1000)
    tree = cascade.wait_for_tree([2, 2], 6)
    assert {"address", "upstream", "subscribers", "lag"} <= tree["tiers"][0][0].keys()
    text, graph = cascade.topology().out.decode(), cascade.topology("--dot").out
    for node in tree["tiers"][0] + tree["tiers"][1]:
        assert f"- {node['address']} " in text
        assert f'"{node["parent"]}" -> "{node["address"]}"'.encode() in graph
    subprocess.run(["dot", "-Tsvg"], input=graph, stdout=subprocess.DEVNULL, check=True)

    asked = cascade.host(Cascade.DESK).run("range", "s", "--etcd", cascade.url, "--json").json()
    assert (asked["first_seq"], asked["last_seq"]) == (1, 1000)

    leaf = tree["tiers"][1][0]["address"]
    cascade.put(b"/fanwire/plans/s", b"\xff\x1b[2J")
    cascade.put(f"/fanwire/orders/{leaf}".encode(), b'{"version": 1, "streams": 5}')
    cascade.relays[Cascade.number({"address": leaf})].wait_for_err("the last good one stays")
    wait_until(lambda: "malformed plans/s" in cascade.story(), "the planner to log it")
    origin.run("pub", "s", input=numbered(1001, 2000))

    # The origin is enough for two.
    for reader in readers[2:]:
        reader.wait_for_lines(2000)
        assert_exactly(reader.stop().rows(), range(1, 2001))
    cascade.wait_for_tree([], 2)
    wait_until(lambda: journals() == 0, "the journals to be removed")
    origin.run("pub", "s", input=numbered(2001, 3000))
    for reader in readers[:2]:
        assert_exactly(reader.wait().rows(), range(1, 3001))
    for process in (*cascade.relays.values(), cascade.origin):
        process.stop()


def test_streams_share_relays_and_outlast_their_origins_restart(cascade):
    streams = ["s", "t"]
    cascade.start_origin("t", "--fanout", 4)
    for number in range(Cascade.FIRST_RELAY, Cascade.FIRST_RELAY + 2):
        cascade.start_relay(number, "--bandwidth", "1Gbit")
    whole = ["--from", 1, "--until", 200, "--format", "tsv"]
    readers = [cascade.subscribe(*whole, stream=stream) for stream in streams * 5]

    def publish(first, last):
        for stream in streams:
            cascade.host(Cascade.ORIGIN).run("pub", stream, input=numbered(first, last))

    def has_all_on_relays(tree):
        return sum(node["subscribers"] for tier in tree["tiers"] for node in tier) == 5

    for stream in streams:
        cascade.wait_for(has_all_on_relays, stream)
    publish(1, 100)
    cascade.origin.kill()
    cascade.start_origin("t", "--fanout", 4)
    publish(101, 200)
    for reader in readers:
        assert_exactly(reader.wait().rows(), range(1, 201))


def test_those_who_replay_are_not_sent_to_relays_that_lack_their_history(cascade):
    cascade.start_origin("--fanout", 2)
    for first in (1, 2):
        cascade.host(Cascade.ORIGIN).run("pub", "s", input=numbered(first, first))
    for _ in range(3):
        cascade.subscribe("--from", 1, "--speed", "0.000001").wait_for_lines(1)
    for number in range(Cascade.FIRST_RELAY, Cascade.FIRST_RELAY + 2):
        cascade.start_relay(number)
    live = [cascade.subscribe() for _ in range(3)]
    assert cascade.wait_for_tree([2], len(live))["subscribers"] == len(live)
    assert "replacing" not in cascade.story()

    # A relay's journal goes at its next start after a crash, and when it is shut down.
    crashed, stopped = cascade.relays
    cascade.relays[crashed].kill()
    cascade.etcd.kill()
    cascade.relays[stopped].stop()
    assert not (cascade.host(stopped).dir / "s").exists()
    assert "which an earlier relay left" in cascade.start_node(crashed, "relay").wait(1).err
    assert not (cascade.host(crashed).dir / "s").exists()


def test_signals_are_left_to_the_main_thread(cascade):
    cascade.start_origin("--fanout", 2)
    for number in range(Cascade.FIRST_RELAY, Cascade.FIRST_RELAY + 2):
        cascade.start_relay(number)
    cascade.wait_for_tree([2], len([cascade.subscribe() for _ in range(3)]))
    for node in (cascade.origin, *cascade.relays.values()):
        masks = {}
        for task in Path(f"/proc/{node.popen.pid}/task").iterdir():
            with suppress(OSError):  # It has ended meanwhile.
                status = (task / "status").read_text()
                masks[int(task.name)] = int(re.search(r"SigBlk:\s*(\w+)", status)[1], 16)
        takers = {thread for thread, mask in masks.items() if not mask >> (signal.SIGTERM - 1) & 1}
        assert len(masks) > 1 and takers <= {node.popen.pid}


def test_the_demo_outlasts_a_stalled_etcd_shows_a_repair_and_leaves_nothing(fanwire):
    if not shutil.which("etcd"):
        pytest.skip("needs etcd-server")
    temporary = fanwire.scratch / "temporary"
    temporary.mkdir()
    demo = fanwire.start("demo", "--cascade", env=os.environ | {"TMPDIR": temporary})
    # While relays start, and for longer than a request's time-out and the origin's lease.
    children = Path(f"/proc/{demo.popen.pid}/task/{demo.popen.pid}/children")
    demo.wait_until(lambda: len(children.read_text().split()) > 3, "relays")
    etcd = int(children.read_text().split()[0])
    os.kill(etcd, signal.SIGSTOP)
    time.sleep(3.5)
    os.kill(etcd, signal.SIGCONT)
    text = demo.wait().out.decode()
    before, victim, after = re.split(r"Killing (\S+),", text)
    assert "tiers    2, 3, 9" in before and "tiers    2, 3, 9" in after
    assert f"- {victim} " in before and f"- {victim} " not in after
    assert "check    ok" in after
    assert not list(temporary.iterdir())
