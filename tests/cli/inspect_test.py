"""`range` and `stat`."""

import re

from harness import wait_until


def test_range_of_an_empty_stream(fanwire, engine):
    found = fanwire.run("range", "s", "--json").json()
    assert list(found)[:5] == ["first_seq", "last_seq", "first_time", "last_time", "bytes"]
    assert list(found.values())[:4] == [0, 0, None, None]
    (epoch,) = found["epochs"]
    assert re.fullmatch("[0-9a-f]{16}", epoch["id"]) and epoch["first_seq"] == 1
    assert found["sessions"] == []
    assert fanwire.run("range", "s").out.startswith(b"no messages\n")


def test_range_is_the_same_with_and_without_an_engine(fanwire, engine):
    for _ in range(3):
        fanwire.run("pub", "s", input=b"K\t" + b"p" * 1000 + b"\n")
    first, _, last = fanwire.run("sub", "s", "--until", "end", "--format", "tsv").rows()
    found = fanwire.run("range", "s", "--json").json()
    assert list(found.values())[:4] == [1, 3, first.time, last.time]
    assert 3000 < found["bytes"] < 10_000
    engine.kill()
    assert fanwire.run("range", "s", "--json").json() == found
    assert fanwire.run("range", "s").out.decode().splitlines() == [
        f"first     {first.time}  sequence 1",
        f"last      {last.time}  sequence 3",
        "messages  3",
        f"bytes     {found['bytes']}",
        f"epoch     {found['epochs'][0]['id']}  from sequence 1",
    ]


def test_missing_stream_is_named(fanwire):
    for command in ("range", "stat", "cursors", "verify"):
        refused = fanwire.run(command, "missing", "--json", status=1)
        assert "missing" in refused.err
        assert refused.out == b""


def test_stat_needs_an_engine(fanwire, engine):
    engine.kill()
    assert "no engine" in fanwire.run("stat", "s", status=1).err


def test_stat_shows_the_stream_and_its_subscribers(fanwire, engine):
    subscriber = fanwire.subscribe("s", "--key", "A", "--key", "quiet", "--prefix", "Z")
    fanwire.run("pub", "s", input=b"A\t1\nB\t2\nB\t3\n")
    wait_until(lambda: fanwire.subscribers("s")[subscriber.name]["lag"] == 0, "no lag")
    wait_until(lambda: fanwire.stat("s")["durable_seq"] == 3, "a flush")
    stat = fanwire.stat("s")
    assert (stat["last_seq"], stat["stalled"]) == (3, None)
    assert stat["subscribers"] == [
        {
            "name": subscriber.name,
            "pid": subscriber.popen.pid,
            "state": "live",
            "lag": 0,
            "keys": 2,
            "prefixes": 1,
            "fallbacks": 0,
            "pinned_bytes": 0,
            "address": None,
            "counters": {},
        }
    ]
    text = fanwire.run("stat", "s").out.decode()
    assert re.match(r"last sequence +3\ndurable sequence +3\n", text)
    assert re.search(rf" 0 +live +2 +1 +0 +{subscriber.popen.pid} +{subscriber.name}\n", text)


def test_names_stay_text(fanwire, engine):
    subscriber = fanwire.start("sub", "s", "--name", b'"a"\n\x1b[2J\xff')
    names = subscriber.wait_until(lambda: fanwire.subscribers("s"), "subscribing")
    assert list(names) == ['"a"\n\x1b[2J\ufffd']
    assert fanwire.run("stat", "s").out.endswith(rb'"a"\n\x1b[2J\xff' + b"\n")
