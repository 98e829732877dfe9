"""Iterators, batches, cursors and lifetimes."""

import asyncio
import gc
import multiprocessing
import os
import pickle
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fanwire
from harness import PATIENCE_S, numbered, wait_until
from samples import numbers, publish_numbers


def test_iteration_joins_history_to_live_across_a_restart_of_the_engine(cli):
    engine = cli.serve("s", "--segment-size", "4MiB")
    cli.run("pub", "s", input=numbered(1, 3000))
    events = []
    subscriber = fanwire.Subscriber("s", "K1", prefixes=[b"K2"], start="earliest", until=6000,
                                    name="mine", on_event=events.append)
    assert "mine" in cli.subscribers("s")
    first = subscriber.receive(PATIENCE_S)
    engine.kill()
    cli.serve("s")
    cli.run("pub", "s", input=numbered(3001, 6000))
    assert numbers([first, *subscriber]) == [n for n in range(1, 6001) if n % 10 in (1, 2)]
    assert (events[0].kind, events[-1].kind) == ("subscribed", "end")
    assert subscriber.ended and subscriber.receive() is None


def test_messages_and_batches_mix_with_nothing_lost_or_repeated(stream):
    publish_numbers(stream, 5000)
    subscriber = fanwire.Subscriber("s", until="end")
    got = [next(iter(subscriber)), subscriber.receive()]
    for batch in subscriber.batches(7):
        assert len(batch) == 7
        got += batch
        if len(got) > 2000:
            break
    got += subscriber.receive_batch()
    assert numbers(got + list(subscriber)) == list(range(1, 5001))


def test_a_message_is_an_immutable_value(stream):
    stream.publish("K", b"v", time=5)
    message = fanwire.read("s")[0]
    assert repr(message) == "Message(sequence=1, time=5, key='K', payload=b'v')"
    assert {message} == {fanwire.Message(1, 5, "K", payload=b"v")}
    assert message != fanwire.Message(2, 5, "K", b"v")
    with pytest.raises(AttributeError):
        message.key = "other"


def test_keys_change_from_an_event_on_and_may_be_any_bytes(stream):
    events = []
    subscriber = fanwire.Subscriber("s", [], on_event=events.append)
    subscriber.add_key(b"\xff\n")
    subscriber.add_prefix("é")
    wait_until(lambda: subscriber.receive(0) or "changed" in [e.kind for e in events], "a change")
    stream.publish_many([("other", "no"), (b"\xff\n", "é"), ("éa", b"\0"), ("", b"")])
    got = [tuple(subscriber.receive(PATIENCE_S))[2:] for _ in range(3)]
    assert got == [("\udcff\n", "é".encode()), ("éa", b"\0"), ("", b"")]
    subscriber.remove_key(got[0][0])
    subscriber.remove_prefix("é")
    assert subscriber.receive(0.01) is None
    stream.publish_many([(b"\xff\n", "no"), ("éa", "no"), ("", "yes")])
    assert subscriber.receive(PATIENCE_S).payload == b"yes"


def test_a_commit_passes_only_what_was_handed_out(cli, stream):
    publish_numbers(stream, 3000)

    def resume(**options):
        return fanwire.Subscriber("s", "K1", until="end", cursor="c", **options)

    with resume() as subscriber:
        assert numbers([subscriber.receive(), subscriber.receive()]) == [1, 11]
        subscriber.commit()
        subscriber.receive()
    with resume() as subscriber:
        assert numbers(subscriber.receive_batch(size=2)) == [21, 31]
        subscriber.commit()
    with resume() as subscriber:
        assert numbers(subscriber) == list(range(41, 3000, 10))
        subscriber.commit()
    assert cli.cursors("s")["c"]["next_seq"] == 3001
    with pytest.raises(fanwire.Error, match="closed"):
        subscriber.commit()


def test_arrays_outlive_their_batch_their_subscriber_and_the_journal(cli):
    with fanwire.Engine() as engine:
        engine.open("s").publish_many(("K", np.int64(n).tobytes()) for n in range(50_000))
    with fanwire.Subscriber("s", until="end") as subscriber:
        kept = [(b.sequence, b.view(np.int64)[::2], b.key, b) for b in subscriber.batches(1000)]
    last = kept[-1][3]
    kept = [arrays[:3] for arrays in kept]
    del subscriber, engine
    gc.collect()
    # The same sizes again, which would take the place of anything that was freed.
    assert len(list(fanwire.Subscriber("s", start=7, until="end").batches(1000))) == 50
    shutil.rmtree(cli.dir)
    sequences, values, keys = map(np.concatenate, zip(*kept))
    assert np.array_equal(sequences, np.arange(1, 50_001)) and (keys == b"K").all()
    assert np.array_equal(values, np.arange(0, 50_000, 2))
    assert last[-1] == pickle.loads(pickle.dumps(last[990:][9])) and last[-1].sequence == 50_000
    with pytest.raises(ValueError, match="read-only"):
        kept[0][0][0] = 1
    with pytest.raises(ValueError, match="message 49001 has 8 bytes, not 4"):
        last.view(np.int32)


def test_large_messages_come_in_batches_of_bounded_size(stream):
    stream.publish_many(("K", bytes([n]) * (1 << 20)) for n in range(20))
    batches = list(fanwire.Subscriber("s", until="end").batches())
    assert max(map(len, batches)) <= 16
    assert [n for batch in batches for n in batch.data[batch.offsets[:-1]]] == list(range(20))


def test_closing_from_another_thread_ends_a_wait_and_frees_the_descriptors(cli):
    def descriptors():
        return len(os.listdir("/proc/self/fd"))

    cli.serve("s", "--segment-size", "4MiB")
    before = descriptors()
    events = []
    subscriber = fanwire.Subscriber("s", on_event=events.append)
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(list, subscriber)
        wait_until(lambda: len(events) == 2, "catching up")
        subscriber.close()
        assert reading.result(PATIENCE_S) == []
    assert cli.subscribers("s") == {}
    del subscriber
    wait_until(lambda: descriptors() <= before, "the descriptors to close")


def test_a_failure_raises_even_with_a_handler(cli):
    with fanwire.Engine() as engine:
        engine.open("s")
    subscriber = fanwire.Subscriber("s", on_event=lambda event: None)
    assert subscriber.receive(0) is None
    shutil.rmtree(cli.dir)
    with pytest.raises(fanwire.Error, match="deleted"):
        subscriber.receive(PATIENCE_S)


def test_asyncio_serves_several_subscribers_and_survives_a_cancelled_wait(stream):
    async def by_message(subscriber):
        return numbers([message async for message in subscriber])

    async def by_batch(subscriber):
        return numbers([each async for batch in subscriber.batches_async(64) for each in batch])

    async def main():
        one, other = (fanwire.Subscriber("s", until=3000) for _ in range(2))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(by_message(one), 0.01)
        reading = asyncio.gather(by_message(one), by_batch(other))
        for last in range(100, 3001, 100):
            publish_numbers(stream, last)
            await asyncio.sleep(0.001)
        return await asyncio.wait_for(reading, PATIENCE_S)

    assert asyncio.run(main()) == [list(range(1, 3001))] * 2


def test_an_iterator_goes_on_after_a_timeout_or_an_exception(stream):
    async def main():
        messages = aiter(fanwire.Subscriber("s"))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(messages), 0.01)
        publish_numbers(stream, 1)
        return await asyncio.wait_for(anext(messages), PATIENCE_S)

    assert asyncio.run(main()).sequence == 1
    for iterate in iter, fanwire.Subscriber.batches:
        items = iterate(fanwire.Subscriber("s", start=1, on_event=lambda event: 1 / 0))
        with pytest.raises(ZeroDivisionError):
            next(items)
        assert next(items)


def test_ctrl_c_at_any_moment_loses_no_message(stream):
    def interrupt(number, frame):
        if "fanwire" in frame.f_globals["__name__"]:
            raise KeyboardInterrupt

    publish_numbers(stream, 300_000)
    subscriber, got, interruptions = fanwire.Subscriber("s", until="end"), [], 0
    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        for _ in range(100_000):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.0005 + interruptions % 50 * 1e-5)
                got.extend(subscriber)
                break
            except KeyboardInterrupt:
                interruptions += 1
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert interruptions > 0 and numbers(got) == list(range(1, 300_001))


def test_a_long_replay_lets_other_tasks_run(stream):
    async def main():
        seen = []
        async for _ in fanwire.Subscriber("s", until="end").batches_async(100):
            asyncio.get_running_loop().call_soon(seen.append, "other")
            seen.append("batch")
        return seen

    publish_numbers(stream, 300)
    assert asyncio.run(main()) == ["batch", "other"] * 3


def count_of(key):
    return len(fanwire.read("s", key))


def test_forked_workers_read_while_the_parent_subscribes(cli):
    cli.serve("s", "--segment-size", "4MiB")
    cli.run("pub", "s", input=numbered(1, 100))
    with fanwire.Subscriber("s") as subscriber:
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map_async(count_of, ["K1", "K2"]).get(PATIENCE_S) == [10, 10]
        cli.run("pub", "s", input=numbered(101, 101))
        assert subscriber.receive(PATIENCE_S).sequence == 101
