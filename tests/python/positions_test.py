"""The ways to say where a range starts and ends."""

import datetime as dt

import numpy as np
import pytest

import fanwire
from wire import add_order, frame, mold, pcap

NOON_NS = 1_548_849_600 * 10**9  # 2019-01-30T12:00:00Z
HOUR_NS = 3600 * 10**9
UTC = dt.timezone.utc


@pytest.fixture
def five(stream):
    for offset in (-24 * HOUR_NS, 0, 1, HOUR_NS, 5 * HOUR_NS):
        stream.publish("K", b"", time=NOON_NS + offset)


def test_each_spelling_picks_its_messages(five):
    for options, expected in [
        ({}, [1, 2, 3, 4, 5]),
        ({"start": 2, "until": np.uint64(3)}, [2, 3]),
        ({"start": "earliest", "until": "end"}, [1, 2, 3, 4, 5]),
        ({"start": "snapshot"}, [5]),
        ({"start": "2019-01-30T12:00:00.000000001Z"}, [3, 4, 5]),
        ({"until": "2019-01-30 08:00:00-05:00"}, [1, 2, 3]),
        ({"start": np.datetime64(NOON_NS + 1, "ns"), "until": np.datetime64("2019-01-30T14")},
         [3, 4]),
        ({"start": dt.datetime(2019, 1, 30, 13, tzinfo=UTC)}, [4, 5]),
        ({"start": dt.datetime(2019, 1, 30, 8), "tz": "America/New_York"}, [4, 5]),
        ({"start": "12:30", "until": dt.time(17), "tz": UTC}, [4]),
        ({"day": dt.date(2019, 1, 29), "tz": UTC}, [1]),
        ({"day": "2019-01-30", "tz": "Asia/Tokyo"}, [2, 3, 4]),
        ({"day": np.datetime64("2019-01-30"), "tz": "+09:00"}, [2, 3, 4]),
        ({"start": "2019-01-20", "tz": "local"}, [1, 2, 3, 4, 5]),
        ({"day": "2019-01-29", "start": "11:00", "tz": UTC}, [1]),
        ({"start": dt.timedelta(days=36500)}, [1, 2, 3, 4, 5]),
        # None of these waits for what is still to come.
        ({"start": 4, "until": 99}, [4, 5]),
        ({"start": 6}, []),
        ({"day": "today"}, []),
        ({"start": 5, "until": "2200-01-01"}, [5]),
        ({"until": np.datetime64("9999-01-01")}, [1, 2, 3, 4, 5]),
        ({"keys": []}, []),
    ]:
        assert fanwire.read("s", **options).sequence.tolist() == expected, options


def test_a_feeds_own_number_is_a_start(cli):
    cli.run("import", "s", cli.file(pcap([frame(mold(101, 5))])), "--segment-size", "4MiB")
    for session in ("SYNTHETIC", "mold/SYNTHETIC"):
        batch = fanwire.read("s", start=f"feed:{session}:104")
        assert [m.payload for m in batch] == [add_order(104), add_order(105)]
    assert len(fanwire.read("s", start="feed:SYNTHETIC:999", until=999)) == 0
    with fanwire.Subscriber("s", start="feed:SYNTHETIC:102") as subscriber:
        assert subscriber.receive(60).sequence == 2
    with pytest.raises(ValueError, match="only a start"):
        fanwire.read("s", until="feed:SYNTHETIC:104")


def test_an_empty_stream_gives_empty_arrays(stream):
    for batch in fanwire.read("s"), fanwire.read("s", day="today"), fanwire.read("s", until=5):
        assert (len(batch), len(batch.key), len(batch.data), batch.iex()) == (0, 0, 0, {})
    assert fanwire.read_range("s")[:4] == (0, 0, 0, 0)


def test_what_is_unclear_is_refused_with_its_cause(five):
    for options, error, cause in [
        ({"start": "30/01/2019"}, ValueError, "'30/01/2019' is not a time"),
        ({"start": "25:00"}, ValueError, "hour must be"),
        ({"day": "monday"}, ValueError, "'monday' is not a date"),
        ({"start": NOON_NS}, ValueError, "an integer is a sequence"),
        ({"start": -1}, ValueError, "-1 is not a sequence"),
        ({"start": 1.5}, TypeError, "1.5 is not"),
        ({"start": np.datetime64("NaT")}, ValueError, "NaT"),
        ({"start": "2019-11-03 01:30", "tz": "America/New_York"}, ValueError, "skip or repeat"),
        ({"start": "2019-03-10 02:30", "tz": "America/New_York"}, ValueError, "skip or repeat"),
        ({"start": 99, "until": 98}, fanwire.Error, "backwards"),
        ({"start": "feed:A"}, ValueError, "is not feed:SESSION:N"),
        ({"start": "feed:A:1"}, fanwire.Error, 'has not seen the session "A"'),
        ({"keys": [5]}, TypeError, "a key must be str or bytes"),
        ({"keys": "x" * 256}, fanwire.Error, "255"),
        ({"dir": ""}, ValueError, "not a path"),
        ({"dir": b"/absent\xff"}, fanwire.Error, "no stream 's' in /absent"),
    ]:
        with pytest.raises(error, match=cause):
            fanwire.read("s", **options)
