"""The checker passes an honest record, and catches each fault that is planted in one."""

import pytest
import vitals
from checker import Checker, Wish
from hosts import SEGMENT_BYTES, Retention
from ledger import Ledger, Sender, Violation
from script import FEED, SYMBOLS, Script
from transcript import FeedGap, Message, Remark, Removed, parse

SCRIPT = Script(7)
COUNT = 1000
GAP = FeedGap(101, 51, 53)
WISHES = [Wish(start=1), Wish(start=1, keys=tuple(SYMBOLS[:9])), Wish(start=1, prefixes=(b"A",))]


def at(seq):
    return b"2020-01-01T00:00:00.%09dZ" % (seq // 2)


def history():
    """The feed and a publisher take turns, and the feed loses three messages."""
    numbers = {FEED: 0, 1: 0}
    for seq in range(1, COUNT + 1):
        if seq == GAP.seq:
            numbers[FEED] = GAP.last
            yield GAP
        numbers[seq % 2] += 1
        yield Message(seq, at(seq), *SCRIPT.message(seq % 2, numbers[seq % 2], 20))


def witnessed(items, lost=(51, 52, 53)):
    ledger = Ledger("s", SCRIPT)
    ledger.senders = {FEED: Sender(sent=503, lost=set(lost)), 1: Sender(size=20, sent=500)}
    for item in items:
        ledger.witness(item)
    return ledger


def owed(wish):
    return [item for item in history() if item == GAP or wish.wants(item.key)]


def check(wish, items, removed_through=0):
    checker = Checker("one", witnessed(history()), wish, lambda seq: seq <= removed_through)
    for item in items:
        checker.resume(item == "restart") if isinstance(item, str) else checker.take(item)
    checker.expect_through(COUNT)
    assert checker.is_level
    return checker.counts


def changed(items, **fields):
    return [*items[:30], items[30]._replace(**fields), *items[31:]]


PLANTS = {
    "loss": lambda items: items[:30] + items[31:],
    "lost start": lambda items: items[1:],
    "duplicate": lambda items: items[:31] + items[30:],
    "reordering": lambda items: [*items[:30], items[31], items[30], *items[32:]],
    "other payload": lambda items: changed(items, payload=items[30].payload[:-1] + b"?"),
    "other key": lambda items: changed(items, key=b"Z"),
    "earlier time": lambda items: changed(items, time=at(0)),
    "hidden gap": lambda items: [item for item in items if item != GAP],
    "repeated gap": lambda items: [x for item in items for x in [item] * (1 + (item == GAP))],
    "invented gap": lambda items: [*items[:30], FeedGap(items[30].seq, 9, 9), *items[30:]],
    "false removal": lambda items: [*items[:30], Removed(*[items[30].seq] * 2), *items[31:]],
}


@pytest.mark.parametrize("wish", WISHES)
def test_an_honest_record_passes(wish):
    assert check(wish, owed(wish)) == {"messages": len(owed(wish)) - 1, "feed gaps": 1}


@pytest.mark.parametrize("plant", PLANTS)
def test_a_planted_fault_is_caught_in_any_subscribers_record_and_in_the_witnesss(plant):
    for wish in WISHES:
        with pytest.raises(Violation):
            check(wish, PLANTS[plant](owed(wish)))
    with pytest.raises(Violation):
        witnessed(PLANTS[plant](list(history())))


def test_a_range_has_all_its_messages_and_no_others():
    with pytest.raises(Violation, match="it lost 1000"):
        check(WISHES[0], owed(WISHES[0])[:-1])
    with pytest.raises(Violation, match="did not ask"):
        check(WISHES[1], owed(WISHES[0]))
    with pytest.raises(Violation, match="500 is past its end"):
        check(Wish(start=1, until=at(500)), history())
    with pytest.raises(Violation, match="it lost 500"):
        check(Wish(start=at(501)), list(history())[501:])
    with pytest.raises(Violation, match="it lost 6"):
        check(Wish(start="earliest"), list(history())[6:], removed_through=5)


def test_a_feeds_gap_needs_messages_that_could_not_be_had():
    with pytest.raises(Violation, match="would have sent again"):
        witnessed(history(), lost=(51, 52))


def test_a_publishers_message_cannot_come_twice_under_two_sequences():
    first = next(history())
    with pytest.raises(Violation, match="message 1 of sender 1, after 1"):
        witnessed([first, first._replace(seq=2)])


def test_a_removal_needs_a_limit_that_allows_it():
    items = [Removed(1, 50), *list(history())[50:]]
    assert check(WISHES[0], items, removed_through=50)["removed gaps"] == 1
    with pytest.raises(Violation, match="no retention explains"):
        check(WISHES[0], items, removed_through=49)
    ledger = witnessed(history())
    assert [Retention(count=950).allows(ledger, seq) for seq in (50, 51)] == [True, False]
    assert [Retention(bytes=SEGMENT_BYTES + 10**5).allows(ledger, x) for x in (1, 900)] == [1, 0]
    assert [Retention(age_s=age).allows(ledger, 1) for age in (60, 10**10)] == [True, False]


def test_a_removal_may_begin_before_a_start_time_but_only_once_and_never_after_it():
    wish, rest = Wish(start=at(30)), list(history())[50:]
    assert check(wish, [Removed(11, 50), *rest], removed_through=50)["removed gaps"] == 1
    for gaps in [Removed(11, 50)] * 2, [Removed(40, 50)]:
        with pytest.raises(Violation):
            check(wish, [*gaps, *rest], removed_through=50)


def test_a_cursor_may_repeat_only_after_a_kill_and_never_skip():
    items = owed(WISHES[0])
    check(WISHES[0], [*items[:200], "restart", *items[200:]])
    check(WISHES[0], [*items[:200], "kill", *items[50:]])
    for event, resumed in (("restart", 199), ("kill", 201)):
        with pytest.raises(Violation):
            check(WISHES[0], [*items[:200], event, *items[resumed:]])


def test_conflation_keeps_each_keys_latest_and_every_keyless_message():
    wish, items = Wish(start=1, conflate=True), list(history())
    latest = {item.key: item for item in items if item != GAP}
    kept = [item for item in items if item == GAP or not item.key or latest[item.key] == item]
    assert check(wish, kept)["conflated"] == len(items) - len(kept) > 500
    keyless = next(item for item in kept if item != GAP and not item.key)
    for needed in (keyless, latest[SYMBOLS[0]], GAP):
        with pytest.raises(Violation):
            check(wish, [item for item in kept if item != needed])


def test_damage_is_no_gap_that_the_soak_accepts():
    removed = b"fanwire: gap: sequences 3 to 9 were removed from the journal (7 in all)"
    assert parse(removed) == Removed(3, 9)
    assert isinstance(parse(removed.replace(b"were removed from", b"are damaged in")), Remark)


def test_a_steady_leak_is_growth_and_a_spike_is_not():
    flat = [vitals.Vitals(1000, 20, 100)] * 30
    assert not vitals.growth([*flat[:28], vitals.Vitals(90_000, 90, 900), flat[0]])
    assert vitals.growth([x._replace(descriptors=20 + n) for n, x in enumerate(flat)])
    assert not vitals.growth([flat[0], flat[0]._replace(descriptors=39)])
    assert vitals.growth([flat[0], flat[0]._replace(descriptors=80)])
    assert vitals.growth([x._replace(kib=1000 + 700 * n) for n, x in enumerate(flat)])
