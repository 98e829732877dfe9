"""Every spelling of --from, --until and --tz."""

import time
from datetime import datetime, timezone

import pytest
from harness import Line, data_file, nanoseconds, numbered
from wire import blocks, frame, iex, manifest, mold, pcap, timed_pcap

TOPS = "iex_tops16_20260713.pcap.gz"

# In New York, the last is at 21:00 on the 30th.
TIMES = [
    "2019-01-29T14:30:00.000000000Z",
    "2019-01-30T14:29:59.999999999Z",
    "2019-01-30T14:30:00.000000000Z",
    "2019-01-30T14:30:00.000000000Z",
    "2019-01-30T14:30:00.000000001Z",
    "2019-01-30T14:30:00.500000000Z",
    "2019-01-30T15:00:00.000000000Z",
    "2019-01-31T02:00:00.000000000Z",
]

# Each with the first sequence at or after it.
SPELLINGS = {
    "2019-01-30T14:30:00Z": 3,
    "2019-01-30t14:30:00z": 3,
    "2019-01-30 14:30Z": 3,
    "2019-01-30T14:30:00.000000001Z": 5,
    "2019-01-30T14:30:00.000000002Z": 6,
    "2019-01-30T14:30:00.5Z": 6,
    "2019-01-30 09:30:00-05:00": 3,
    "2019-01-30 09:30:00 -0500": 3,
    "2019-01-30T20:00:00.5+05:30": 6,
    "2019-01-30T09:30:00": 3,
    "2019-01-30": 2,
    "2019-01-31": 9,
    "09:30": 3,
    " 9:30:00 ": 3,
    "09:29:59.999999999": 2,
    "09:30:00.5": 6,
    "00:00": 2,
    "21:00": 8,
    "01:00Z": 8,
    "0001-01-01": 1,
    "99999999d": 1,
    "1h30m": 9,
}


def capture_at(fanwire, times):
    frames = ((nanoseconds(at), frame(mold(n))) for n, at in enumerate(times, start=1))
    return fanwire.file(timed_pcap(frames))


@pytest.fixture
def day(fanwire):
    fanwire.run("import", "s", capture_at(fanwire, TIMES))


def got(fanwire, *arguments, **options):
    done = fanwire.run("sub", "s", "--format", "tsv", *arguments, **options)
    assert done.warnings == ""
    return done.sequences()


def refusal(fanwire, *arguments, command="sub"):
    refused = fanwire.run(command, "s", *arguments, status=2)
    assert refused.out == b""
    return refused.err


@pytest.mark.parametrize("hosted", [True, False], ids=["engine", "journal-alone"])
def test_a_time_range_includes_its_start_and_excludes_its_end(fanwire, day, hosted):
    if hosted:
        fanwire.serve("s")
    for text, first in SPELLINGS.items():
        assert got(fanwire, "--from", text, "--until", "end") == list(range(first, 9)), text
        assert got(fanwire, "--until", text) == list(range(1, first)), text
    assert got(fanwire, "--from", "09:30", "--until", "09:30") == []
    assert got(fanwire, "--from", "09:30", "--until", "10:00", "--key", "ODD") == [3, 5]
    assert got(fanwire, "--from", "09:30", "--until", 4) == [3, 4]
    assert got(fanwire, "--from", 2, "--until", "09:30:00.5") == [2, 3, 4, 5]
    assert got(fanwire, "--from", "9999-12-31", "--until", "end") == []
    assert got(fanwire, "--until", "9999-12-31T23:59:59Z", "--count", 8) == list(range(1, 9))


def test_tz_gives_the_zone_and_the_day(fanwire, day):
    tokyo = fanwire.environment(TZ="Asia/Tokyo")
    for zone, text, first in [
        ("UTC", "2019-01-30 14:30", 3),
        ("UTC", "01:00", 8),
        ("America/Chicago", "08:30", 3),
        ("-06:00", "08:30", 3),
        ("Asia/Tokyo", "00:00", 7),
        ("local", "00:00", 7),
        ("Asia/Tokyo", "2019-01-30T14:30:00Z", 3),
    ]:
        rest = got(fanwire, f"--tz={zone}", "--from", text, "--until", "end", env=tokyo)
        assert rest == list(range(first, 9)), (zone, text)
    assert got(fanwire, "--from", "09:30", "--count", 1, env=tokyo) == [3]


def test_a_stream_with_no_feed_is_in_the_local_zone(fanwire, engine):
    for number in (1, 2):
        fanwire.run("pub", "s", input=numbered(number, number))
    last = fanwire.range("s")["last_time"]
    seconds, fraction = divmod(nanoseconds(last), 10**9)
    text = time.strftime(f"%T.{fraction:09}", time.gmtime(seconds + 9 * 3600))
    for zone in ("Asia/Tokyo", ":Asia/Tokyo"):
        local = fanwire.environment(TZ=zone)
        assert got(fanwire, "--from", text, "--until", "end", env=local) == [2]
    for zone in ("UTC", "Etc/UTC", "GMT", "UTC0", ""):
        local = fanwire.environment(TZ=zone)
        assert got(fanwire, "--from", last.removesuffix("Z"), "--count=1", env=local) == [2]
    unknown = fanwire.run("sub", "s", "--from", text, env=fanwire.environment(TZ="JST-9"), status=2)
    assert 'TZ="JST-9" names no known time zone' in unknown.err


def test_a_time_of_day_is_today_for_an_empty_stream(fanwire, engine):
    days = {datetime.now(timezone.utc).date()}
    error = refusal(fanwire, "--tz", "UTC", "--from", "10:00", "--until", "09:00")
    days.add(datetime.now(timezone.utc).date())
    assert any(f"from {today}T10:00:00.000000000Z" in error for today in days)


def test_an_age_counts_back_from_the_clock(fanwire):
    ago = [3 * 86400, 36 * 3600, 2 * 3600, 3600, 200]
    frames = ((time.time_ns() - s * 10**9, frame(mold(n))) for n, s in enumerate(ago, start=1))
    fanwire.run("import", "s", fanwire.file(timed_pcap(frames)))
    ages = {"2d": 2, "1d13h": 2, "1.4d": 3, "1h30m": 4, "1.5h": 4, "5m": 5, "90s": 6, "500ms": 6}
    for age, first in ages.items():
        assert got(fanwire, "--from", age, "--until", "end") == list(range(first, 6)), age
    assert got(fanwire, "--from", "2d", "--until", "90m") == [2, 3]


NO_POSITIONS = [
    *["", "1.5", "1e3", "-5m", "5M", "5 m", "5min", "1h2d", "d", "1d5", "inf", "infinite-future"],
    *["24:00", "09:60", "09:", "9:30pm", "09:30+25:00", "09:30:00 EST", "2019-01-30T", "T09:30"],
    *["2019-02-30", "2019-13-01", "19-01-30", "30-01-2019", "01/30/2019", "2019-01-30T09"],
]


def test_what_is_no_position_is_never_guessed_at(fanwire):
    for text in NO_POSITIONS:
        assert f'"{text}" is not a sequence' in refusal(fanwire, "--from", text), text


@pytest.mark.parametrize("command", ["sub", "verify"])
def test_a_range_that_runs_backwards_is_wrong_usage(fanwire, day, command):
    for start, end in [("10:00", "09:30"), ("10:00", 3), (7, "09:30")]:
        assert "backwards" in refusal(fanwire, "--from", start, "--until", end, command=command)


def test_from_now_until_a_time_that_has_passed_runs_backwards(fanwire, engine):
    assert "backwards" in refusal(fanwire, "--from", "now", "--until", "5m")


def test_a_time_that_the_clocks_skip_or_repeat_needs_an_offset(fanwire, day):
    skipped = refusal(fanwire, "--from", "2019-03-10 02:30")
    assert "does not exist on 2019-03-10, when the clocks go from -05:00 to -04:00" in skipped
    repeated = refusal(fanwire, "--until", "2019-11-03 01:30")
    assert "comes twice on 2019-11-03, when the clocks go from -04:00 to -05:00" in repeated
    assert len(got(fanwire, "--until", "2019-11-03 01:30-05:00")) == 8
    # That day had no midnight there.
    error = refusal(fanwire, "--tz=America/Sao_Paulo", "--from=2018-11-04", "--until=2000-01-01")
    assert "from 2018-11-04T03:00:00.000000000Z" in error


def test_a_start_in_the_future_is_waited_for_and_said_to_be(fanwire, engine):
    start = time.time_ns() // 10**9 + 3
    text = time.strftime("%FT%T.000000000Z", time.gmtime(start))
    by_time = fanwire.subscribe("s", "--from", text, "--count", 1, "--format", "tsv")
    by_sequence = fanwire.subscribe("s", "--from", 2, "--count", 1, "--format", "tsv")
    far = fanwire.subscribe("s", "--from", "2200-01-01T00:00:00Z")
    by_sequence.wait_for_err("s has not reached sequence 2 yet; waiting")
    far.wait_for_err("s has not reached 2200-01-01T00:00:00.000000000Z yet; waiting")
    fanwire.run("pub", "s", input=numbered(1, 1))
    time.sleep(max(0, start + 0.1 - time.time()))
    fanwire.run("pub", "s", input=numbered(2, 2))
    due = next(row for row in fanwire.stored_rows("s") if row.time >= text)
    assert by_time.wait().rows() == [due]
    assert by_sequence.wait().sequences() == [2]
    assert far.stop().out == b""


def test_an_end_in_a_played_file_waits_for_the_file_and_not_the_clock(fanwire):
    times = [TIMES[2], "2019-01-30T14:30:02.000000000Z", "2019-01-30T14:30:02.100000000Z"]
    fanwire.serve("s", "--feed", capture_at(fanwire, times))
    within = fanwire.start("sub", "s", "--until", "2019-01-30 09:30:02.05", "--format", "tsv")
    beyond = fanwire.start("sub", "s", "--until", "2019-01-30 16:00", "--format", "tsv")
    assert within.wait().sequences() == [1, 2]
    assert beyond.wait().sequences() == [1, 2, 3]


def test_a_feeds_own_number_is_a_start(fanwire):
    packets = [mold(101, 4), mold(110, 2), mold(1, 3, b"    NEXT:2")]
    fanwire.run("import", "s", fanwire.file(pcap(map(frame, packets), 10)), status=3)
    assert fanwire.range("s")["sessions"] == ["mold/SYNTHETIC", "mold/" + 4 * r"\x20" + "NEXT:2"]
    for session in ("SYNTHETIC", "SYNTHETIC ", "mold/SYNTHETIC"):
        assert got(fanwire, "--from", f"feed:{session}:103", "--count", 2) == [3, 4]
    assert got(fanwire, "--from", "feed:NEXT:2:2", "--until", "end") == [8, 9]
    arguments = ["--from", "feed:SYNTHETIC:107", "--count", 1, "--format", "binaryfile"]
    in_a_gap = fanwire.run("sub", "s", *arguments, status=3)
    assert in_a_gap.out == blocks([110]) and "107 to 109" in in_a_gap.err
    for command, end in [("sub", "end"), ("sub", "5m"), ("verify", "end")]:
        unknown = fanwire.run(command, "s", "--from", "feed:TYPO:1", "--until", end, status=1)
        assert 'has not seen the session "TYPO"' in unknown.err and "SYNTHETIC" in unknown.err


@pytest.mark.parametrize("packet", [lambda n: mold(n, 1, b"77        "), lambda n: iex(n, 77)])
def test_a_session_that_has_not_begun_is_waited_for(fanwire, packet):
    line = Line()
    fanwire.serve("s", "--feed", line.url)
    subscriber = fanwire.subscribe("s", "--from", "feed:77:3", "--count", 2, "--format", "tsv")
    subscriber.wait_for_err('s has not seen the session "77" (it has none); waiting')
    line.send(*map(packet, range(1, 6)))
    assert subscriber.wait().sequences() == [3, 4]


def test_an_iex_session_that_restarted_must_be_named_in_full(fanwire):
    fanwire.run("import", "s", data_file("iex_deep10_20170425_testfeed.pcap.gz"), status=None)
    first, *_, last = fanwire.range("s")["sessions"]
    error = refusal(fanwire, "--from", f"feed:{first.split('/')[-1]}:1")
    assert "is several sessions" in error and last in error
    assert got(fanwire, "--from", f"feed:{last}:1", "--count", 1) > [1]


def test_one_command_prints_sqqq_between_two_times_of_day(fanwire):
    fanwire.run("import", "s", data_file(TOPS))
    lines = fanwire.run("sub", "s", "--until", "end").out.decode().splitlines()
    assert len(lines) == manifest(TOPS)["messages"]
    # New York is four hours behind in July.
    expected = [
        line
        for line in lines
        if line.split()[2] in ("SQQQ", "-") and "T12:00:00" <= line.split()[1][10:] < "T12:05:00"
    ]
    printed = fanwire.run("sub", "s", "--key", "SQQQ", "--from", "08:00", "--until", "08:05")
    assert printed.out.decode().splitlines() == expected
    assert sum(" Quote " in line and "symbol=SQQQ" in line for line in expected) > 1000
    assert got(fanwire, "--from", "feed:1353121792:200000", "--count", 1) == [200_000]
