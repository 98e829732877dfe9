"""A subscriber that moves between two independent engines on one feed."""

import json
import re
import shlex

import pytest
from harness import Line
from wire import blocks, frame, mold, pcap


class Engine:
    """Hosts the stream "s" in a folder of its own."""

    def __init__(self, fanwire, name):
        self.line = Line()
        self._fanwire, self._dir = fanwire, ["--dir", fanwire.scratch / name]
        self.process = self.start("serve", "--feed", self.line.url)
        self.process.wait_for_err("serving")

    def start(self, command, *arguments):
        return self._fanwire.start(*self._dir, command, "s", *arguments)

    def take(self, *packets, last_seq):
        self.line.send(*packets)
        self.start("sub", "--from", last_seq, "--count", 1).wait()

    def publish(self, lines):
        self._fanwire.run(*self._dir, "pub", "s", input=lines)


def way_on(subscriber):
    """The arguments that it last gave for going on."""
    subscriber.wait_for_err("--from ")
    return shlex.split(re.findall(r"--from .*", subscriber.err)[-1])


@pytest.mark.parametrize("keys", [[], ["--key", "ODD"]], ids=["all", "keyed"])
@pytest.mark.parametrize("reached", [0, 106, 120], ids=["not-begun", "behind", "ahead"])
def test_a_move_after_kill_9_loses_and_repeats_nothing(fanwire, keys, reached):
    first, second = Engine(fanwire, "first"), Engine(fanwire, "second")
    first.take(mold(101, 5), mold(106, 5), last_seq=10)
    # The second engine joined the feed at another number, so its sequences differ.
    if reached:
        second.take(mold(96), mold(97, reached - 96), last_seq=reached - 95)
    expected = [number for number in range(101, 126) if number % 2 or not keys]
    before = first.start("sub", "--from", "earliest", "--format", "binaryfile", *keys)
    before.wait_until(lambda: blocks([109]) in before.out, "the messages")
    first.process.kill()
    assert way_on(before) == ["--from", "feed:mold/SYNTHETIC:111"]

    left = sum(number > 110 for number in expected)
    after = second.start("sub", *way_on(before), "--count", left, "--format", "binaryfile", *keys)
    if reached < 111:
        after.wait_for_err("waiting for")
    second.line.send(mold(96), mold(97, 29))
    assert before.stop().out + after.wait().out == blocks(expected)
    assert way_on(after) == ["--from", "feed:mold/SYNTHETIC:126"]


def test_a_second_engine_that_dies_while_behind_does_not_move_the_place_back(fanwire):
    engine = Engine(fanwire, "second")
    engine.take(mold(1, 5), last_seq=5)
    subscriber = engine.start("sub", "--from", "feed:SYNTHETIC:9")
    subscriber.wait_for_err("waiting for message 9")
    engine.process.kill()
    assert way_on(subscriber) == ["--from", "feed:mold/SYNTHETIC:9"]


def test_the_place_at_a_sessions_end_goes_on_into_the_next(fanwire):
    engine = Engine(fanwire, "only")
    end = mold(3, 0)[:-2] + b"\xff\xff"
    engine.take(mold(1, 2), end, mold(1, 2, b"NEXT      "), last_seq=4)
    place = way_on(engine.start("sub", "--from", 1, "--count", 2).wait())
    rest = engine.start("sub", *place, "--until", "end", "--format", "tsv").wait()
    assert rest.sequences() == [3, 4]


def test_publishers_messages_have_no_number_and_do_not_move_the_place(fanwire):
    engine = Engine(fanwire, "only")
    engine.take(mold(41), mold(42), last_seq=2)
    engine.publish(b"note\ttext\n" * 40)
    done = engine.start("sub", "--from", 1, "--count", 42, "--format", "jsonl").wait()
    items = map(json.loads, done.out.splitlines())
    numbers = [(item.get("session"), item.get("number")) for item in items]
    assert numbers == [("mold/SYNTHETIC", 41), ("mold/SYNTHETIC", 42)] + [(None, None)] * 40
    assert way_on(done) == ["--from", "feed:mold/SYNTHETIC:43"]


def test_an_odd_session_name_can_be_pasted(fanwire):
    fanwire.run("import", "s", fanwire.file(pcap([frame(mold(1, 3, b"a'$(b) \"*;"))])))
    place = way_on(fanwire.run("sub", "s", "--from", 1, "--count", 1))
    rest = fanwire.run("sub", "s", *place, "--until", "end", "--format", "jsonl")
    assert [json.loads(line)["number"] for line in rest.out.splitlines()] == [2, 3]
