"""sub, range, stat, cursors and verify against another host's `serve --listen`; and keygen."""

import json
import os
import shutil
import signal
import socket
import stat

import pytest
from harness import PATIENCE_S, Line, assert_exactly, data_file, numbered, wait_until
from namespaces import Namespace


class Far:
    """A stream served on loopback, and commands that share no folder with it."""

    def __init__(self, fanwire, *arguments):
        self.fanwire = fanwire
        self.address = Line().endpoint
        self.arguments = arguments
        self.dir = fanwire.scratch / "subscriber"

    def serve(self):
        self.engine = self.fanwire.serve("s", "--listen", self.address, *self.arguments)
        return self

    def words(self, command, *arguments):
        return (command, "s", "--dir", self.dir, "--connect", self.address, *arguments)

    def run(self, *words, **options):
        return self.fanwire.run(*self.words(*words), **options)

    def follow(self, *arguments):
        sub = self.fanwire.start(*self.words("sub", "--format", "tsv", *arguments))
        sub.wait_until(lambda: self.fanwire.stat("s")["subscribers"], "subscribing")
        return sub


@pytest.fixture
def far(fanwire):
    served = Far(fanwire).serve()
    fanwire.run("pub", "s", input=numbered(1, 100))
    return served


def secret(fanwire):
    return fanwire.file(fanwire.run("keygen").out)


@pytest.mark.parametrize("name", ["itch50_20191230_directory.itch", "iex_deep10_20231002.pcap.gz"])
def test_a_real_feed_reads_the_same_in_every_format_and_from_every_position(fanwire, name):
    fanwire.run("import", "s", data_file(name))
    far = Far(fanwire).serve()
    lines = fanwire.run("sub", "s", "--until", "end", "--count", "3000", "--format", "jsonl")
    middle = json.loads(lines.out.splitlines()[-100])
    has_sessions = fanwire.range("s")["sessions"]
    place = f"feed:{middle['session']}:{middle['number']}" if has_sessions else middle["seq"]
    for arguments in (
        ("--until", "end", "--count", "3000"),
        ("--from", place, "--count", "50", "--format", "jsonl"),
        ("--key", middle["key"], "--until", "end", "--count", "2000", "--format", "jsonl"),
        ("--from", middle["time"][11:-1], "--tz", "UTC", "--count", "9", "--format", "tsv"),
        ("--from", "00:00", "--count", "100", "--format", "binaryfile", "--digest"),
    ):
        local = fanwire.run("sub", "s", *arguments, status=None)
        remote = far.run("sub", *arguments, status=local.popen.returncode)
        assert local.out and (remote.out, remote.err) == (local.out, local.err), arguments
    assert far.run("range", "--json").json() == fanwire.range("s")
    assert "increments" in far.run("sub", "--from", "snapshot", status=1).err


def test_sub_outlives_a_kill_of_its_server(fanwire, far):
    sub = far.follow("--from", "91", "--until", "200")
    sub.wait_for_lines(10)
    far.engine.kill()
    sub.wait_for_err(f"s is out of reach: {far.address}")
    far.serve()
    fanwire.run("pub", "s", input=numbered(101, 200))
    assert_exactly(sub.wait().rows(), range(91, 201))
    assert "served again" in sub.err


def test_sub_passes_over_a_dead_address_and_ends_cleanly_on_a_signal(fanwire, far):
    sub = fanwire.start("sub", "s", "--connect", Line().endpoint, "--connect", far.address,
                        "--name", "desk", "--from", "earliest", "--key", "K1")
    sub.wait_for_lines(10)
    (entry,) = far.run("stat", "--json").json()["subscribers"]
    assert entry["address"].startswith("127.0.0.1:") and "desk" in entry["name"]
    assert entry["address"] in far.run("stat").out.decode()
    sub.signal(signal.SIGINT)
    sub.wait(0)
    wait_until(lambda: not fanwire.stat("s")["subscribers"], "the gateway to let it go")


def test_a_start_that_is_still_to_come_is_waited_for(fanwire, far):
    never = far.follow("--from", "2200-01-01T00:00:00Z")
    sub = far.follow("--from", "103", "--count", "2")
    never.wait_for_err("has not reached")
    fanwire.run("pub", "s", input=numbered(101, 110))
    assert_exactly(sub.wait().rows(), [103, 104])
    assert not never.stop().out


def test_a_cursor_is_kept_with_the_subscriber(fanwire, far):
    reading = ("sub", "--cursor", "c", "--from", "earliest", "--format", "tsv")
    assert_exactly(far.run(*reading, "--count", "30").rows(), range(1, 31))
    (cursor,) = far.run("cursors", "--json").json()["cursors"]
    assert (cursor["name"], cursor["next_seq"], cursor["lag"]) == ("c", 31, 70)
    assert_exactly(far.run(*reading, "--until", "end").rows(), range(31, 101))
    assert not fanwire.cursors("s")
    assert not far.run("cursors", "--delete", "c", "--json").json()["cursors"]


def test_a_cursor_that_stops_within_a_snapshot_goes_on_with_it(fanwire):
    address = Line().endpoint
    fanwire.serve("s", "--listen", address)
    fanwire.run("pub", "s", input=b"X\t1\nOLD\t2\nX\t3\nX\t4\nB\t5\n")
    read = ["sub", "s", "--connect", address, "--from", "snapshot", "--cursor", "c"]
    assert fanwire.run(*read, "--count", 1, "--format", "tsv").sequences() == [2]
    assert fanwire.run(*read, "--until", "end", "--format", "tsv").sequences() == [4, 5]


def test_removed_history_is_status_3_and_a_backwards_range_status_2(fanwire):
    far = Far(fanwire, "--segment-size", "4MiB", "--retain-count", "1").serve()
    fanwire.run("pub", "s", input=numbered(1, 100, padding=100_000))
    wait_until(lambda: fanwire.range("s")["first_seq"] > 1, "retention")
    assert "removed" in far.run("sub", "--from", "1", "--until", "2", status=3).err
    assert "backwards" in far.run("sub", "--from", "now", "--until", "5", status=2).err


def test_verify_compares_with_a_served_copy(fanwire, far):
    assert fanwire.run("verify", "s", "--against", far.address, "--json").json()["ok"]
    far.engine.stop()
    shutil.copytree(fanwire.dir, far.dir)
    far.serve()
    fanwire.run("pub", "s", input=numbered(101, 105))
    verify = fanwire.run("verify", "s", "--dir", far.dir, "--against", far.address, status=3)
    assert f"only {far.address} has 101 to 105" in verify.err


def test_each_failure_to_connect_names_its_cause(fanwire):
    right = secret(fanwire)
    far = Far(fanwire, "--secret-file", right).serve()
    nowhere = fanwire.start("range", "s", "--connect", Line().endpoint)
    assert far.run("range", "--secret-file", right).out
    for command in ("sub", "range", "stat"):
        assert "wrong secret" in far.run(command, "--secret-file", secret(fanwire), status=1).err
    assert "needs a secret" in far.run("sub", status=1).err
    unknown = fanwire.run("sub", "x", "--connect", far.address, "--secret-file", right, status=1)
    assert "no stream named 'x'" in unknown.err
    assert "unreachable" in nowhere.wait(1).err


@pytest.fixture
def mock():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as peer:
        peer.bind(("127.0.0.1", 0))
        peer.settimeout(PATIENCE_S)
        yield peer


def test_a_signal_while_it_waits_for_an_answer_is_a_clean_end(fanwire, mock):
    sub = fanwire.start("sub", "s", "--connect", mock.getsockname()[1])
    mock.recv(2048)
    assert not sub.stop().err


def test_another_version_is_named(fanwire, mock):
    sub = fanwire.start("sub", "s", "--connect", mock.getsockname()[1])
    hello, address = mock.recvfrom(2048)
    version, reject = 9, 0
    mock.sendto(b"FW" + bytes([version, reject]) + hello[4:12] + b"\0", address)
    assert "speaks version 9" in sub.wait(1).err


def test_sub_reads_through_dpdk(fanwire):
    with Namespace() as server, Namespace() as desk:
        server.run(f"""
            ip link add far type veth peer name near netns {desk.pid}
            ip address add 192.0.2.1/24 dev far
            ip link set far gso_max_segs 1 up""")
        desk.run("ip link set near up")
        server.serve(fanwire, "s", "--listen", "192.0.2.1:7400", "--open")
        fanwire.run("pub", "s", input=numbered(1, 5000))
        nic = ["--nic", "net_af_xdp0,iface=near", "--ip", "192.0.2.2/24"]
        # A time with no zone needs a question, which shares the device with the subscription.
        reading = ["--from", "2020-01-01 00:00", "--until", "end", "--format", "tsv"]
        sub = desk.adopt(fanwire).run("sub", "s", "--connect", "192.0.2.1:7400", *nic, *reading)
        assert_exactly(sub.rows(), range(1, 5001))


@pytest.mark.parametrize("words, cause", [
    (("sub", "--secret-file", "f"), "no effect without --connect"),
    (("verify", "--secret-file", "f"), "no effect without --against"),
    (("sub", "--connect", "127.0.0.1:9", "--secret-file", ""), "empty"),
    (("stat", "--connect", "127.0.0.1:9", "--nic", "net_null0"), "--nic needs --ip"),
    (("range", "--connect", "127.0.0.1:9", "--etcd", "http://127.0.0.1:9"), "not both"),
    (("range", "--connect", "239.1.1.1:9"), "multicast"),
    (("range", "--connect", "127.0.0.1"), "--connect"),
])
def test_wrong_usage(fanwire, words, cause):
    assert cause in fanwire.run(words[0], "s", *words[1:], status=2).err


def test_keygen_gives_a_new_secret_each_time_and_closes_its_file_to_others(fanwire):
    path = fanwire.file(b"")
    path.chmod(0o644)
    with path.open("wb") as out:
        fanwire.run("keygen", stdout=out)
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
    assert len(path.read_bytes()) > 32 and path.read_bytes() != fanwire.run("keygen").out
