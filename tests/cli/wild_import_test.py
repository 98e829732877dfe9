"""`import` doubts a lone wild number, as the live arbiter does. The captures are synthetic."""

import pytest
from wire import add_order, blocks, frame, mold, mold_packet, pcap

FAR = 10**12


def good(first, last):
    return [mold(number, 2) for number in range(first, last, 2)]


def imported(fanwire, *captures, status):
    files = [fanwire.file(pcap(map(frame, packets))) for packets in captures]
    err = fanwire.run("import", "s", *files, status=status).err
    stored = fanwire.run("sub", "s", "--until", "end", "--format", "binaryfile", status=None).out
    return err, stored


@pytest.mark.parametrize("at", [0, 1, 50, 97])
@pytest.mark.parametrize("number", [FAR, 1400, 1198], ids=["far", "near", "reached"])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_wild_packet_is_dropped(fanwire, number, at, copies):
    packets = good(1001, 1201)
    packets[at:at] = [mold_packet(number, [add_order(7)])] * copies
    err, stored = imported(fanwire, packets, status=0)
    assert f"dropped a packet numbered {number}," in err and "gap" not in err
    assert stored == blocks(range(1001, 1201))


def test_a_wild_heartbeat_is_dropped(fanwire):
    err, stored = imported(fanwire, [*good(1, 11), mold(FAR, 0), *good(11, 21)], status=0)
    assert "packets with a wild number: 1" in err and stored == blocks(range(1, 21))


def test_a_corrupted_number_costs_only_its_own_packet(fanwire):
    err, stored = imported(fanwire, [*good(1, 11), mold(FAR, 2), *good(13, 21)], status=3)
    assert "messages missing: 2" in err and stored == blocks([*range(1, 11), *range(13, 21)])


def test_a_last_packet_is_in_doubt_until_another_capture_bears_it_out(fanwire):
    first = good(1, 11) + good(90_001, 90_003)
    err, stored = imported(fanwire, first, status=3)
    assert "numbered 90001" in err and "gap" not in err and stored == blocks(range(1, 11))
    err, stored = imported(fanwire, first, good(90_003, 90_005), status=3)
    assert "messages 11 to 90000 missing" in err and "dropped a packet" not in err
    assert stored == blocks([*range(1, 11), *range(90_001, 90_005)])


def test_a_heartbeat_bears_out_a_last_packet(fanwire):
    err, stored = imported(fanwire, [*good(1, 11), mold(90_001, 2), mold(90_003, 0)], status=3)
    assert "messages 11 to 90000 missing" in err and "dropped a packet" not in err
    assert stored == blocks([*range(1, 11), *range(90_001, 90_003)])


def test_a_packet_that_comes_very_early_is_kept(fanwire):
    err, stored = imported(fanwire, [*good(1, 3), mold(9001, 2), *good(3, 9001)], status=0)
    assert "dropped a packet" not in err and stored == blocks(range(1, 9003))
