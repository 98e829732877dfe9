"""Engines, publishers, and how every wait treats other threads and Ctrl-C."""

import gc
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fanwire
from harness import PATIENCE_S


def test_any_contiguous_buffer_is_a_payload_and_a_stream_keeps_its_engine(cli):
    stream = fanwire.Engine().open("s", segment_bytes=4 << 20, sync="always")
    gc.collect()
    row = np.array([(0x6261, b"cd")], [("number", "<u2"), ("text", "S2")])
    for payload in "abcd", b"abcd", bytearray(b"abcd"), memoryview(b"_abcd")[1:], row, row[0]:
        stream.publish("K", payload)
    stream.flush()
    assert cli.stored("s") == [("K", "abcd")] * 6
    assert fanwire.read("s").view(row.dtype)["text"].tolist() == [b"cd"] * 6


def test_arrays_are_published_row_by_row_under_any_form_of_keys(cli):
    cli.serve("served", "--segment-size", "4MiB")
    rows = np.array([(1, 10), (2, 20), (3, 30)], [("number", "<u2"), ("at", "M8[ns]")])
    names = ["A", "", "é" * 9]
    forms = [names, iter(names), np.array(names), np.char.encode(np.repeat(names, 2))[::2]]
    with fanwire.Engine() as engine, fanwire.Publisher("served") as publisher:
        stream = engine.open("s", segment_bytes=4 << 20)
        stream.publish_array("K", rows[::-1], time=np.array([5, 0, 7, 0, 6])[::2])
        stream.publish_array(b"K", rows[:0], time=np.array([], np.int64))
        for keys in forms:
            stream.publish_array(keys, rows, time=np.int64(8))
        publisher.publish_array(names, np.arange(6, dtype=np.uint8).reshape(2, 3).T)
    stored = fanwire.read("s")
    assert [each.key for each in stored] == ["K"] * 3 + names * 4
    assert stored.view(rows.dtype).tolist() == rows[::-1].tolist() + rows.tolist() * 4
    assert stored.time.tolist() == [5, 7, 7] + [8] * 12
    served = [(each.key, each.payload) for each in fanwire.read("served")]
    assert served == list(zip(names, [b"\0\3", b"\1\4", b"\2\5"]))


def test_bad_arrays_publish_nothing(stream):
    rows = np.arange(2)
    for keys, payloads, time, error, cause in [
        (["A"], rows, None, ValueError, "1 keys for 2 payloads"),
        (np.array([b"A"] * 3), rows, None, ValueError, "3 keys for 2 payloads"),
        (np.array([[b"A"]] * 2), rows, None, ValueError, "2 dimensions"),
        (rows, rows, None, TypeError, "str or bytes"),
        ("K", [b"a"], None, TypeError, "NumPy array"),
        ("K", np.array(["bid"], object), None, TypeError, "addresses"),
        ("K", rows, np.arange(3), ValueError, "2 of int64"),
        ("K", rows, np.ones(2), ValueError, "2 of int64"),
        ("K", rows, 1.5, TypeError, "integer"),
        ("K", rows, 2**63, OverflowError, "big"),
    ]:
        with pytest.raises(error, match=cause):
            stream.publish_array(keys, payloads, time=time)
    assert stream.last_sequence == 0


def test_pairs_are_taken_as_they_were_when_given(stream):
    def reusing(pair):
        for number in range(100):
            pair[:] = f"\udcff{number}", b"%d" % number
            yield pair

    stream.publish_many(reusing([]))
    expected = [(f"\udcff{number}", b"%d" % number) for number in range(100)]
    assert [(each.key, each.payload) for each in fanwire.read("s")] == expected


def test_workers_and_their_cpus_reach_the_engine(cli):
    with pytest.raises(fanwire.Error, match="no CPU 99999"):
        fanwire.Engine(worker_cpus=[99999])
    with pytest.raises(fanwire.Error, match="at most 64 workers"):
        fanwire.Engine().open("s", workers=65)
    with fanwire.Engine() as engine:
        engine.open("s", segment_bytes=4 << 20, workers=2)
        assert cli.stat("s")["counters"]["workers_overrun"] == 0


def test_bad_messages_and_closed_engines_raise(cli):
    engine = fanwire.Engine()
    stream = engine.open("s", segment_bytes=4 << 20)
    for messages, error, cause in [
        ([("K", "not published"), ("K", 5)], TypeError, "bytes-like"),
        ([("K", np.array(["bid"], object))], TypeError, "addresses"),
        (["ab"], TypeError, "a pair"),
        ([("K", "a", "b")], TypeError, "a pair"),
        ([("K", np.arange(4)[::2])], ValueError, "contiguous"),
        ([("K", "kept"), ("K" * 256, "")], fanwire.Error, "255.* the 1 messages before it"),
        ([("K", bytes(2**20 + 1))], fanwire.Error, "1 MiB"),
    ]:
        with pytest.raises(error, match=cause):
            stream.publish_many(messages)
    with pytest.raises(fanwire.Error, match="takes no|publishers"):
        fanwire.Publisher("s")
    engine.close()
    engine.close()
    with pytest.raises(fanwire.Error, match="closed"):
        stream.publish("K", "")
    assert cli.stored("s") == [("K", "kept")]


def test_threads_share_a_stream_while_its_engine_takes_publishers(cli):
    def publish(target, key):
        for number in range(500):
            target.publish(key, str(number))

    with ThreadPoolExecutor(5) as pool, fanwire.Engine() as engine:
        stream = engine.open("s", segment_bytes=4 << 20, accept_publishers=True)
        running = pool.submit(engine.run)
        with fanwire.Publisher("s") as publisher:
            list(pool.map(publish, [stream, stream, publisher, publisher], "abcd"))
        assert (publisher.published, publisher.journalled) == (1000, 1000)
        engine.stop()
        running.result(PATIENCE_S)
    batch = fanwire.read("s")
    for key in "abcd":
        assert [int(each.payload) for each in batch if each.key == key] == list(range(500))


def test_a_publisher_outlasts_a_restart_but_not_its_patience(cli):
    engine = cli.serve("s", "--segment-size", "4MiB")
    patient, hasty = fanwire.Publisher("s", patience=PATIENCE_S), fanwire.Publisher("s", patience=0)
    engine.kill()
    hasty.publish("K", "lost")
    with pytest.raises(fanwire.Error, match="engine"):
        hasty.close()
    with ThreadPoolExecutor() as pool:
        # More than its ring holds.
        sending = pool.submit(patient.publish_many, [(str(n), bytes(500_000)) for n in range(20)])
        cli.serve("s")
        sending.result(PATIENCE_S)
    patient.close()
    assert [each.key for each in fanwire.read("s")] == [str(n) for n in range(20)]


def start_python(cli, program):
    launcher, cli.launcher = cli.launcher, [sys.executable, "-uc", "import fanwire\n" + program]
    # A shell that runs this in the background has made it ignore SIGINT.
    process = cli.start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    cli.launcher = launcher
    return process


def test_a_program_that_just_ends_loses_nothing_and_exits_cleanly(cli):
    cli.serve("s", "--segment-size", "4MiB")
    process = start_python(cli, """
import threading
def read():
    while True:
        fanwire.read("s")
threading.Thread(target=read, daemon=True).start()
publisher = fanwire.Publisher("s")
publisher.publish_many([("K", "v")] * 50_000)
hosted = fanwire.Engine().open("t", segment_bytes=4 << 20)
hosted.publish("K", "v")
""").wait()
    assert process.err == ""
    assert (cli.range("s")["last_seq"], cli.range("t")["last_seq"]) == (50_000, 1)


def test_a_forked_child_can_neither_use_nor_close_what_it_inherits(cli):
    cli.serve("s", "--segment-size", "4MiB")
    process = start_python(cli, """
import os, sys
publisher, subscriber = fanwire.Publisher("s"), fanwire.Subscriber("s")
hosted = fanwire.Engine().open("t", segment_bytes=4 << 20)
if os.fork() == 0:
    for use in publisher.flush, hosted.flush, subscriber.receive:
        try:
            use()
        except fanwire.Error as error:
            print("parent process" in str(error))
    sys.exit(0)
print(os.wait()[1])
hosted.publish("K", "v")
publisher.publish("K", "v")
print(subscriber.receive().sequence)
""").wait()
    assert (process.out, process.err) == (b"True\nTrue\nTrue\n0\n1\n", "")


WAITS = {
    "iterating": "wait = iter(fanwire.Subscriber('s')).__next__",
    "running": "wait = engine.run",
    "flushing": "publisher.publish('K', 'v'); wait = publisher.flush",
    "a_full_ring": "wait = lambda: publisher.publish_many([('K', bytes(1 << 20))] * 64)",
}


@pytest.mark.parametrize("name", WAITS)
def test_a_wait_lets_threads_run_and_obeys_ctrl_c(cli, name):
    # Threads switch only when the GIL is released, so the line is printed during the wait.
    process = start_python(cli, f"""
import sys, threading, time
engine = fanwire.Engine()
engine.open("s", segment_bytes=4 << 20, accept_publishers=True)
with fanwire.Publisher("s", patience=1000) as publisher:
    {WAITS[name]}
    sys.setswitchinterval(1000)
    threading.Timer(0.1, print, ["still running"]).start()
    wait()
""")
    process.wait_for_lines(1)
    process.signal(signal.SIGINT)
    assert process.wait(-signal.SIGINT).err.endswith("KeyboardInterrupt\n")
