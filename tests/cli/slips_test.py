"""Slips that a new user makes: each does what was meant, or says what is wrong."""

import json
import os
import pwd

import pytest
from harness import Line, numbered
from wire import block, synthetic_day

DAYS = ["12302019.NASDAQ_ITCH50", "12312019.NASDAQ_ITCH50"]


@pytest.fixture
def here(fanwire):
    """Options that run a command in a folder with two synthetic ITCH days."""
    for name in DAYS:
        (fanwire.scratch / name).write_bytes(b"".join(map(block, synthetic_day(10, symbols=2))))
    return {"cwd": fanwire.scratch}


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ("sub s --connect feed1", 2, "'feed1' has no port"),
        ("serve s --feed 233.54.12.111:26477", 2, "write udp://233.54.12.111:26477"),
        ("serve s --nic no-such0", 1, "net_af_xdp0,iface=no-such0"),
        ("doctor --cpu 1-0", 2, "1-0 runs backwards"),
        ("doctor --cpu 0-9999", 2, "more than the limit"),
        ("doctor --cpu -1", 2, '"-1" is not a whole number'),
    ],
)
def test_the_refusal_says_what_to_write(fanwire, arguments, status, cause):
    assert cause in fanwire.run(*arguments.split(), status=status).err


def test_a_tilde_that_no_shell_expanded_is_the_home_folder(fanwire):
    home = {"env": {"HOME": str(fanwire.scratch)}, "cwd": fanwire.scratch}
    (fanwire.scratch / "secret").write_bytes(fanwire.run("keygen").out)
    config = fanwire.file(b'dir = "~/streams"\nsecret-file = "~/secret"\n')
    fanwire.serve("s", "--config", config, "--listen", Line().endpoint, **home)
    fanwire.run("pub", "s", "--dir=~/streams", input=b"~/K\tv\n", **home)
    assert b"~/K" in fanwire.run("sub", "s", "--key", "~/K", "--until", "end").out
    assert not (fanwire.scratch / "~").exists()
    assert "$HOME" in fanwire.run("range", "s", "--dir=~/streams", env={}, status=2).err


def test_a_streams_own_folder_is_not_taken_for_the_one_above(fanwire, engine):
    assert "the one above" in fanwire.run("range", "s", "--dir", fanwire.dir / "s", status=1).err
    assert "the one above" not in fanwire.run("range", "other", status=1).err


def test_a_start_beyond_the_end_is_explained(fanwire, engine):
    fanwire.run("pub", "s", input=numbered(1, 3))
    unix_time = fanwire.run("sub", "s", "--from", 1548858600, "--until", "end")
    assert unix_time.out == b""
    assert "s ends at sequence 3, before sequence 1548858600" in unix_time.err
    assert fanwire.run("sub", "s", "--from", 4, "--until", "end").err == ""


def test_cpus_are_listed_as_linux_prints_them(fanwire):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs CPUs 0 and 1")
    assert fanwire.run("doctor", "--cpu", "0-1", "--json").json()["cpus"] == [0, 1]


def test_import_without_a_stream_does_not_take_the_first_file_for_it(fanwire, here):
    assert f'"{DAYS[0]}" is a file' in fanwire.run("import", *DAYS, status=2, **here).err
    assert not fanwire.dir.exists()
    fanwire.run("import", DAYS[0], DAYS[0], **here)  # A stream may be named after its file.
    fanwire.run("import", *DAYS, **here)
    assert fanwire.range(DAYS[0])["last_time"].startswith("2019-12-31")


def test_serve_does_not_take_a_second_file_for_a_stream(fanwire, here):
    refused = fanwire.run("serve", "s", "--feed", *DAYS, status=2, **here)
    assert f'"{DAYS[1]}" is a file' in refused.err
    assert not fanwire.dir.exists()


def test_help_is_a_command_too(fanwire):
    assert fanwire.run("help").out == fanwire.run("--help").out
    assert fanwire.run("help", "sub").out == fanwire.run("sub", "--help").out


def test_patience_is_a_time_span_like_any_other(fanwire, engine):
    fanwire.run("pub", "s", "--patience", "1m", input=b"K\tv\n")
    assert fanwire.stored("s") == [("K", "v")]


def test_a_key_that_nothing_matched_is_named(fanwire, engine):
    fanwire.run("pub", "s", input=b"AAPL\t1\n\thalt\n")
    for key in ["aapl", "AAPL,MSFT"]:
        got = fanwire.run("sub", "s", "--key", key, "--until", "end", "--format", "tsv")
        assert got.sequences() == [2]
        assert f'no message in this range has the key "{key}"' in got.err
    assert fanwire.run("sub", "s", "--key", "AAPL", "--key", "X", "--until", "end").err == ""


def test_the_session_and_number_of_an_itch_files_message_are_a_start(fanwire, here):
    fanwire.run("import", "s", *DAYS, **here)
    lines = fanwire.run("sub", "s", "--until", "end", "--format", "jsonl").out.splitlines()
    place = "feed:{session}:{number}".format(**json.loads(lines[-3]))
    rest = fanwire.run("sub", "s", "--from", place, "--until", "end", "--format", "jsonl")
    assert rest.out.splitlines() == lines[-3:]


def test_a_date_in_a_configuration_file_needs_no_quotes(fanwire, here):
    config = fanwire.file(f'feed = "{DAYS[0]}"\ndate = 2020-01-02\nspeed = "max"\n'.encode())
    fanwire.serve("s", "--config", config, **here).wait_for_err("the feed has ended")
    assert fanwire.range("s")["last_time"].startswith("2020-01-02")


def test_without_home_the_default_dir_is_still_the_users(fanwire):
    home = pwd.getpwuid(os.geteuid()).pw_dir
    refused = fanwire.run("range", "no-such-stream", env={}, status=1)
    assert os.path.join(home, ".local/state/fanwire") in refused.err
