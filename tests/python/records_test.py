"""Feeds as NumPy arrays, on real data."""

import datetime as dt
import hashlib
import re
import struct

import numpy as np
import pytest

import fanwire
from harness import ROOT, data_file, nanoseconds
from samples import TOPS
from wire import add_order, block, manifest

TOPS_TYPES = {"D": "SecurityDirectory", "H": "TradingStatus", "I": "RetailLiquidity",
              "O": "OperationalHalt", "P": "ShortSaleTest", "Q": "Quote", "S": "SystemEvent",
              "T": "Trade"}


def test_the_real_capture_has_the_manifests_counts_and_bytes(tops):
    expected = manifest(TOPS)
    day = fanwire.read("iex")
    assert np.array_equal(day.sequence, np.arange(1, expected["messages"] + 1))
    payloads = b"".join(block(message.payload) for message in day)
    assert hashlib.sha256(payloads).hexdigest() == expected["payload_sha256"]
    assert len(np.unique(day.key[day.key != b""])) == expected["distinct_symbols"]
    assert {name: len(rows) for name, rows in day.iex().items()} == {
        TOPS_TYPES[letter]: count for letter, count in expected["messages_by_type"].items()
    }
    assert day.itch() == {}

    counts = {each["symbol"]: each["messages"] for each in expected["sample_symbols"].values()}
    three = fanwire.read("iex", counts, day="2026-07-13")
    assert {key: (three.key == key.encode()).sum() for key in three.keys} == counts | {"": 2}
    assert len(fanwire.read("iex", counts, day="2026-07-12")) == 0


def value_of(text, name):
    """Of a field as `sub` prints it."""
    if re.fullmatch(r"\d{4}-.*Z", text):
        return nanoseconds(text) // (10**9 if name == "scheduled" else 1)
    if clock := re.fullmatch(r"(\d\d):(\d\d):(\d\d)\.?(\d*)", text):
        return int(f"{int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])}{clock[4]}")
    return int(text, 16) if text.startswith("0x") else int(text.replace(".", ""))


@pytest.mark.parametrize("name, feed", [
    ("itch50_20230822_nasdaq_types.itch", "itch"),
    ("iex_deepplus_20241001_mixed.pcap", "iex"),
    ("iex_tops16_20180103_cut.pcap", "iex"),
])
def test_every_field_is_what_the_command_prints(cli, name, feed):
    cli.run("import", "s", data_file(name), "--segment-size", "4MiB", status=None)
    lines = cli.run("sub", "s", "--until", "end", status=None).out.decode().splitlines()
    by_type = getattr(fanwire.read("s", on_event=lambda event: None), feed)()
    assert sum(map(len, by_type.values())) == len(lines) == manifest(name)["messages"]
    for kind, rows in by_type.items():
        for row in rows:
            _, time, key, printed_kind, *fields = lines[int(row["sequence"]) - 1].split()
            assert (kind, row["stream_time"]) == (printed_kind, nanoseconds(time))
            assert (row["key"] or b"-") == key.encode()
            printed = dict(field.split("=", 1) for field in fields)
            assert list(printed) == list(rows.dtype.names[3:])
            for member, text in printed.items():
                is_text = rows.dtype[member].kind == "S"
                wanted = text.replace("\\x20", " ").encode() if is_text else value_of(text, member)
                assert row[member] == wanted, (kind, member)


def test_times_prices_and_sizes_are_signed_integers_and_long_keys_are_whole(stream):
    quote = struct.pack("<cBq8sIqqI", b"Q", 0x40, 5, b"SPY     ", 1, -7, 2**40, 2**32 - 1)
    stream.publish_many([("a key of many bytes", quote), ("", add_order(3)), ("", b"Q")], time=9)
    batch = fanwire.read("s")
    assert batch.iex("Quote").tolist() == [
        (1, 9, b"a key of many bytes", 0x40, 5, b"SPY", 1, -7, 2**40, 2**32 - 1)
    ]
    assert batch.iex("Quote")["bid_size"] - batch.iex("Quote")["ask_size"] == 2 - 2**32
    assert batch.itch("AddOrder").tolist() == [(2, 9, b"", 1, 0, 3, 3, b"B", 100, b"ODD", 10_000)]
    assert len(batch.iex("Trade")) == 0 and "price" in batch.iex("Trade").dtype.names
    with pytest.raises(ValueError, match="'quote' is not one of .*Quote"):
        batch.iex("quote")


def test_a_feeds_gap_raises_unless_there_is_a_handler(cli):
    name = "iex_deepplus_20241001_mixed.pcap"
    cli.run("import", "s", data_file(name), "--segment-size", "4MiB", status=3)
    (feed,) = manifest(name)["streams"]
    first, last = feed["first_gaps"][0]
    with pytest.raises(fanwire.GapError, match=f"{first} to {last}") as raised:
        fanwire.read("s")
    assert raised.value.gap == ("feed", first, last - first + 1)

    subscriber, sequences, missing = fanwire.Subscriber("s", until="end"), [], 0
    while not subscriber.ended:
        try:
            for message in subscriber:
                sequences.append(message.sequence)
        except fanwire.GapError as error:
            missing += error.gap.messages
    assert (sequences, missing) == (list(range(1, feed["messages"] + 1)), feed["missing_messages"])


def test_the_manuals_three_lines_load_three_symbols_from_yesterday(cli):
    noon = dt.datetime.now().replace(hour=12)
    with fanwire.Engine() as engine:
        iex = engine.open("iex", segment_bytes=4 << 20)
        for days_ago in (2, 1, 0):
            time = int((noon - dt.timedelta(days=days_ago)).timestamp()) * 10**9
            for symbol in (b"AAPL", b"IBM", b"MSFT", b"SPY"):
                quote = struct.pack("<cBq8sIqqI", b"Q", 0, time, symbol.ljust(8), 1, days_ago, 9, 1)
                iex.publish(symbol, quote, time=time)
    lines = (ROOT / "docs" / "python.md").read_text().split("```python\n")[1].split("```")[0]
    assert len(lines.splitlines()) == 3
    exec(lines, names := {})
    if dt.date.today() == noon.date():  # Midnight has not passed meanwhile.
        assert names["quotes"][["symbol", "bid"]].tolist() == [
            (b"AAPL", 1), (b"MSFT", 1), (b"SPY", 1)
        ]


def test_a_feeds_times_are_the_exchanges(cli, tops):
    wanted = cli.run("sub", "iex", "--key", "SQQQ", "--from", "08:00", "--until", "08:05",
                     "--format", "tsv").sequences()
    assert len(wanted) > 100
    assert fanwire.read("iex", "SQQQ", start="8:00", until="08:05").sequence.tolist() == wanted
