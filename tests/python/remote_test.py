"""Streams on other hosts. The subscriber's own folder has no journal."""

import asyncio

import numpy as np
import pytest

import fanwire
from cascade import Cascade
from harness import PATIENCE_S, Line, numbered
from samples import numbers


def test_a_remote_day_equals_the_local_one_and_needs_the_secret(cli, tops, tmp_path):
    secret, other = (cli.file(cli.run("keygen").out) for _ in range(2))
    for file in secret, other:
        file.chmod(0o600)
    address = Line().endpoint
    cli.serve("iex", "--segment-size", "4MiB", "--listen", address, "--secret-file", secret)
    there = {"remote": fanwire.connect(address, secret_file=secret, timeout=PATIENCE_S),
             "dir": tmp_path / "desk"}
    wanted = {"keys": ["SQQQ", "IEF", "ZYME"], "day": "2026-07-13", "start": "07:30"}
    quotes = fanwire.read("iex", **wanted, **there).iex("Quote")
    assert len(quotes) > 10_000
    assert np.array_equal(quotes, fanwire.read("iex", **wanted).iex("Quote"))
    assert fanwire.read_range("iex", **there) == fanwire.read_range("iex")
    with pytest.raises(fanwire.Error, match=address):
        fanwire.Subscriber("iex", remote=fanwire.connect(address, secret_file=other, timeout=0.2))


def test_asyncio_goes_live_through_the_address_that_answers_and_keeps_a_cursor(cli, tmp_path):
    silent, address = Line().endpoint, Line().endpoint
    cli.serve("s", "--segment-size", "4MiB", "--listen", address)
    cli.run("pub", "s", input=numbered(1, 500))
    options = {"remote": fanwire.connect(silent, address, timeout=PATIENCE_S), "cursor": "c",
               "start": "earliest", "dir": tmp_path / "desk"}

    async def read(subscriber):
        return numbers([message async for message in subscriber])

    async def main():
        with fanwire.Subscriber("s", "K1", until=1000, **options) as subscriber:
            reading = asyncio.create_task(read(subscriber))
            await asyncio.to_thread(cli.run, "pub", "s", input=numbered(501, 1020))
            assert await asyncio.wait_for(reading, PATIENCE_S) == list(range(1, 1000, 10))
            subscriber.commit()

    asyncio.run(main())
    assert numbers(fanwire.Subscriber("s", "K1", until="end", **options)) == [1001, 1011]


def test_a_subscriber_that_keeps_trying_is_told_why_and_then_served(cli, tmp_path):
    address, events = Line().endpoint, []
    remote = fanwire.connect(address, keep_trying=True)
    with fanwire.Subscriber("s", start=1, remote=remote, dir=tmp_path / "desk",
                            on_event=events.append) as subscriber:
        for _ in range(100 * PATIENCE_S):
            if subscriber.receive(0.01) or events:
                break
        assert events[0].kind == "engine_lost" and address in events[0].reason
        cli.serve("s", "--segment-size", "4MiB", "--listen", address)
        cli.run("pub", "s", input=numbered(1, 1))
        assert numbers([subscriber.receive(PATIENCE_S)]) == [1]


def test_etcd_finds_the_stream(tmp_path):
    cascade = Cascade(tmp_path)
    try:
        cascade.start_origin()
        cascade.wait_for(lambda tree: tree["origin"])
        cascade.host(cascade.ORIGIN).run("pub", "s", input=numbered(1, 100))
        remote = fanwire.connect(etcd=cascade.url, timeout=PATIENCE_S)
        assert numbers(fanwire.read("s", "K3", remote=remote)) == list(range(3, 100, 10))
        with pytest.raises(fanwire.Error, match="stream"):
            fanwire.read("s", remote=fanwire.connect(etcd=fanwire.Etcd(cascade.url, "/other/")))
    finally:
        cascade.close()


def test_bad_addresses_are_refused_at_once():
    for addresses, options, cause in [
        ([], {}, "either addresses or etcd"),
        (["127.0.0.1:1"], {"etcd": "127.0.0.1"}, "not both"),
        (["127.0.0.1"], {}, "127.0.0.1"),
        (["127.0.0.1:1"], {"secret_file": "/absent"}, "/absent"),
    ]:
        with pytest.raises(fanwire.Error, match=cause):
            fanwire.connect(*addresses, **options)
