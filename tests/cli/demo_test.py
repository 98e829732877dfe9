"""`demo`, on its synthetic feed and on the real data."""

import hashlib
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import BINARY, data_file, wait_until
from wire import GROUP, blocks, frame, manifest, mold, pcap


@pytest.fixture
def temporary(fanwire):
    """The demo's TMPDIR, HOME and runtime folder, which it must leave empty."""
    path = fanwire.scratch / "temporary"
    path.mkdir()
    yield path
    wait_until(lambda: not list(path.iterdir()), "the demo to clean up")
    assert not fanwire.dir.exists()


@pytest.fixture
def demo(fanwire, temporary):
    names = ("TMPDIR", "HOME", "XDG_RUNTIME_DIR", "RUNTIME_DIRECTORY")
    env = os.environ | dict.fromkeys(names, str(temporary)) | {"FANWIRE_DIR": str(fanwire.dir)}
    return lambda *arguments, **options: fanwire.start("demo", *arguments, env=env, **options)


def table(process):
    """For each subscriber: its messages, keyed and keyless, and their digest."""
    assert b"check    ok" in process.out
    rows = re.findall(r"^(\S+) +(\d+) +(\d+) +(\d+)  (\w{64})$", process.out.decode(), re.M)
    return {name: (int(a), int(b), int(c), digest) for name, a, b, c, digest in rows}


def test_the_synthetic_feed_says_that_it_is(demo):
    run = demo().wait()
    assert b"synthetic" in run.out
    rows = table(run)
    assert rows["everything"][0] == 1_000_000 and len(rows) == 4
    assert re.search(rb"rate +[\d.]+ M messages/s", run.out)
    assert re.search(rb"latency +p50 \d+ ns.* over 50000? packets", run.out)
    assert int(re.search(rb"process (\d+)", run.out)[1]) != run.popen.pid


def test_the_real_iex_capture_matches_its_manifest(demo):
    name = "iex_tops16_20260713.pcap.gz"
    rows = table(demo(data_file(name)).wait())
    assert rows["everything"] == (212_153, 212_151, 2, manifest(name)["payload_sha256"])
    assert rows["SQQQ"][:3] == (19_108, 19_106, 2)


@pytest.mark.parametrize(
    "name, status",
    [
        ("iex_deep10_20231002.pcap.gz", 0),
        ("iex_deep10_20170425_testfeed.pcap.gz", 3),
        ("iex_deepplus_20241001_mixed.pcap", 3),
        ("iex_tops16_20180103_cut.pcap", 3),
        ("itch50_20191230_directory.itch", 0),
        ("itch50_20230822_nasdaq_types.itch", 0),
        ("itch50_ritch_simulated.itch.gz", 0),
        ("mold_nasdaq/Multiple.Packets.pcap", 3),
        ("mold_nasdaq/OrderDeleteMessage.pcap", 0),
        ("mold_nasdaq/StockTradingActionMessage.pcap", 0),
    ],
)
def test_every_kind_of_file_matches_its_manifest(demo, name, status):
    expected = manifest(name)
    samples = {entry["symbol"]: entry["messages"] for entry in expected["sample_symbols"].values()}
    rows = table(demo(data_file(name), *(f"--key={symbol}" for symbol in samples)).wait(status))
    assert rows["everything"][::3] == (expected["messages"], expected["payload_sha256"])
    assert {symbol: rows[symbol][1] for symbol in samples} == samples


def test_duplicates_disorder_jumbo_frames_and_other_feeds_are_handled(fanwire, demo):
    other = frame(b"OTHER FEED" + mold(1, 2)[10:], (GROUP[0], 9))
    packets = [mold(3, 300), mold(1, 2), mold(2, 3), b"other traffic", mold(303)]
    capture = fanwire.file(pcap([*map(frame, packets), other]))
    assert "--filter" in demo(capture).wait(1).err
    rows = table(demo(capture, "--filter", "udp port 26477").wait())
    assert rows["everything"][3] == hashlib.sha256(blocks(range(1, 304))).hexdigest()
    assert rows["EVEN"][3] == hashlib.sha256(blocks(range(2, 304, 2))).hexdigest()


def test_it_runs_on_one_cpu_as_any_user(fanwire, demo, temporary):
    capture = fanwire.file(pcap(frame(mold(number)) for number in range(1, 2001)))
    options = {}
    if os.geteuid() == 0:
        fanwire.launcher = [shutil.copy(BINARY, fanwire.scratch)]
        fanwire.scratch.chmod(0o755)
        temporary.chmod(0o777)
        options = {"user": 65534, "group": 65534, "extra_groups": []}
    fanwire.launcher = ["taskset", "-c", min(os.sched_getaffinity(0)), *fanwire.launcher]
    run = demo(capture, **options).wait()
    assert table(run)["ODD"][0] == 1000 and b"on that same CPU" in run.out


def test_a_file_with_no_feed_is_refused(demo):
    assert "TCP" in demo(data_file("soupbintcp/LoginAcceptedPacket.pcap")).wait(1).err.upper()


@pytest.mark.parametrize(
    "victim, number, status",
    [("engine", signal.SIGINT, 1), ("engine", signal.SIGKILL, -9), ("other", signal.SIGKILL, 1)],
)
def test_an_interrupted_demo_leaves_nothing_behind(demo, victim, number, status):
    run = demo()
    other = int(run.wait_until(lambda: re.search(rb"process (\d+)", run.out), "its start")[1])
    os.kill(run.popen.pid if victim == "engine" else other, number)
    assert b"check    ok" not in run.wait(status).out

    def other_has_ended():
        try:
            return ") Z " in Path(f"/proc/{other}/stat").read_text()
        except OSError:
            return True

    wait_until(other_has_ended, "the other process to end")
