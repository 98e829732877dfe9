"""`latency`: what it counts and writes. No test here depends on how fast the machine is."""

import os
import shlex
import shutil
import signal
import socket
import time
from xml.etree import ElementTree

import pytest
from harness import wait_until

SHORT = ["--duration", "50ms", "--overdue", "1m"]
ORDERED = ["min_ns", "p50_ns", "p90_ns", "max_ns"]


@pytest.fixture(autouse=True)
def two_cpus():
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")


def needs_gnuplot():
    if not shutil.which("gnuplot"):
        pytest.skip("needs gnuplot")


def assert_whole(run):
    latency = run["latency"]
    assert latency["count"] == run["rate"] * run["duration_ns"] // 10**9
    assert 0 < latency["min_ns"]
    assert [latency[name] for name in ORDERED] == sorted(latency[name] for name in ORDERED)


def test_a_sweep_times_every_message_of_every_run(fanwire):
    hgrm = fanwire.scratch / "hgrm"
    sweep = ["--rate", "2k, 1e4", "--size", "16", "--size", "2KiB", "--subscribers", 3]
    report = fanwire.run("latency", *sweep, *SHORT, "--json", "--hgrm", hgrm).json()
    runs = {(run["rate"], run["payload_bytes"]): run for run in report["runs"]}
    assert list(runs) == [(2000, 16), (10_000, 16), (2000, 2048), (10_000, 2048)]
    for (rate, size), run in runs.items():
        assert_whole(run)
        last = (hgrm / f"rate{rate}-bytes{size}-subs3.hgrm").read_text().splitlines()[-4].split()
        latency = run["latency"]
        assert list(map(float, last)) == [latency["max_ns"] / 1000, 1, latency["count"]]
        assert run["floor_p50_ns"] > 0 and latency["p9999_ns"] is None
    assert (report["floor"]["count"], report["jitter"]["count"]) == (5000, 10_000)
    assert {"floor.hgrm", "jitter.hgrm"} < set(os.listdir(hgrm))
    assert os.listdir(fanwire.dir) == []


def test_the_table_and_the_plot_show_each_run_beside_the_floor_and_jitter(fanwire):
    needs_gnuplot()
    plot = fanwire.scratch / "it's `a` \"plot\".svg"
    options = ["--rate", "1k", "--subscribers", "1,70", "--keyed", "--wait", "futex"]
    table = fanwire.run("latency", *options, *SHORT, "--plot", plot).out.decode().splitlines()
    assert [line.split()[0] for line in table[2:]] == ["MSG/S", "jitter:", "floor:", "1k", "1k"]
    texts = {text.strip() for text in ElementTree.parse(plot).getroot().itertext()}
    assert {"1 subscriber", "70 subscribers", "floor", "jitter", "p99", "percentile"} <= texts


@pytest.mark.parametrize("keyed", [[], ["--keyed"]])
def test_several_threads_share_the_subscribers(fanwire, keyed):
    first, second, *_ = os.sched_getaffinity(0)
    options = ["--cpu", f"{first},{second},{second},{second}", "--wait", "futex", *keyed]
    report = fanwire.run("latency", *options, "--rate", "2k", "--subscribers", 7, *SHORT, "--json")
    assert_whole(report.json()["runs"][0])


def test_a_stall_counts_against_every_message_that_it_held_up(fanwire):
    options = ["--rate", 1000, "--duration", "500ms", "--overdue", "1m", "--json"]
    process = fanwire.start("latency", *options)

    def stall():
        for number, seconds in ((signal.SIGSTOP, 0.15), (signal.SIGCONT, 0.05)):
            process.signal(number)
            time.sleep(seconds)
        return process.popen.poll() is not None

    wait_until(stall, "the end of the run")
    (run,) = process.wait().json()["runs"]
    assert_whole(run)
    # Timed from their sends, only the few that were in flight would show a stall.
    assert run["latency"]["p90_ns"] > 30e6


def test_a_load_that_is_too_much_has_no_figures_and_the_sweep_goes_on(fanwire):
    options = ["--rate", "100M,99M", "--duration", "2ms", "--subscribers", 20, "--overdue", "1us"]
    stale = fanwire.scratch / "rate99000000-bytes40-subs20.hgrm"
    stale.touch()
    outputs = ["--json", "--hgrm", fanwire.scratch]
    done = fanwire.run("latency", *options, "--wait", "futex", *outputs, status=3)
    assert not stale.exists()
    outcomes = [(run["overloaded"], run["latency"]) for run in done.json()["runs"]]
    assert outcomes == [(True, None)] * 2
    assert "overloaded at --rate 99000000" in done.err


def test_a_signal_keeps_the_finished_runs_and_leaves_no_journal(fanwire):
    run = fanwire.start("latency", "--rate", ",".join(map(str, range(100, 200))), *SHORT)
    run.wait_for_lines(6)
    assert len(run.stop().out.splitlines()) < 105
    assert os.listdir(fanwire.dir) == []


@pytest.mark.parametrize(
    "arguments, status, expected",
    [
        ("--rate 0", 2, '"0" is not a rate'),
        ("--rate 10k,,1M", 2, '"" is not a rate'),
        ("--rate nan", 2, "not a rate"),
        ("--size 15", 2, "from 16 bytes to 1MiB"),
        ("--subscribers 0", 2, "needs a subscriber"),
        ("--rate 1 --duration 10ms", 2, "makes 0.01 messages"),
        ("--rate 100M --duration 1h", 2, "4 billion"),
        ("--cpu 0", 2, "two CPUs"),
        ("--cpu 0,0", 2, "the publisher's own"),
        ("--cpu 0,1,1", 2, "cannot share a CPU"),
        ("--cpu 8000,8001", 1, "no CPU 8000"),
        ("--plot plot.gif", 2, ".svg, .png or .pdf"),
        ("--hgrm /dev/null/x", 1, "cannot write in /dev/null/x"),
        ("--secret-file '' --listen OURS --connect OURS", 2, "name is empty"),
        ("--echo", 2, "need --listen and --connect"),
        ("--connect OURS", 2, "both --listen and --connect"),
        ("--echo --listen OURS --connect OURS --rate 1k", 2, "belong to the other host"),
        ("--listen OURS --connect OURS", 2, "the other end"),
        ("--listen OURS --connect OURS --ip 127.0.0.1/8", 2, "no effect without --nic"),
    ],
)
def test_nonsense_is_refused_with_its_cause(fanwire, arguments, status, expected):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as ours:
        ours.bind(("127.0.0.1", 0))
        arguments = arguments.replace("OURS", "%s:%d" % ours.getsockname())
        done = fanwire.run("latency", *shlex.split(arguments), status=status)
    assert expected in done.err and done.out == b""


def test_a_plot_that_cannot_be_made_is_refused_before_measuring(fanwire):
    needs_gnuplot()
    plot = fanwire.scratch / "missing" / "plot.png"
    long = ["latency", "--duration", "1h", "--plot", plot]
    assert f"cannot write {plot}" in fanwire.run(*long, status=1).err
    assert "needs gnuplot" in fanwire.run(*long, env=fanwire.environment(PATH=""), status=1).err
