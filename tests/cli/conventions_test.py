"""What every command has in common: usage, --dir, configuration, names and limits."""

import os
import re
import resource
import signal

import pytest
from harness import as_nobody


def test_version_and_help_go_to_standard_output(fanwire):
    assert re.fullmatch(rb"fanwire \d+\.\d+\.\d+\n", fanwire.run("--version").out)
    listed = re.findall(r"^  (\w+) ", fanwire.run("--help").out.decode(), re.MULTILINE)
    assert set(listed) >= {"demo", "serve", "import", "pub", "sub", "range", "stat"}
    assert set(listed) >= {"cursors", "verify"}
    for command in listed:
        assert b"--dir DIR" in fanwire.run(command, "--help").out


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("", "a command is required"),
        ("subscribe s", "subscribe"),
        ("sub", "STREAM is required"),
        ("serve", "STREAM is required"),
        ("sub s extra", "extra"),
        ("sub s --cursor ../c", "cursor name"),
        ("cursors s --delete .c", "cursor name"),
        ("sub s --on-lag drop", "lossless|conflate|disconnect"),
        ("sub s --speed 2 --on-lag conflate", "must be lossless"),
        ("sub s --speed 0", "neither max nor a number above 0"),
        ("sevre s", '"sevre" is not a known command; the nearest is serve'),
        ("sub s --kye AAPL", '"--kye" is not a known option; the nearest is --key\n'),
        ("sub --form=earliest", "the nearest is --from\n"),
        ("sub s -count 5", "the nearest is --count\n"),
        ("serve s --retain_bytes 1G", "the nearest is --retain-bytes\n"),
        ("serve s --segment 4M", "the nearest is --segment-size\n"),
        ("serve s --CPU 1", "the nearest is --cpu\n"),
        ("publish s", "the nearest is pub\n"),
        ("serve s --secret x", "the nearest is --secret-file\n"),
        ("serve s --retian-age 1d", "the nearest is --retain-age\n"),
        ("list", '"list" is not a known command; see --help\n'),
        ("sub s --verbose", '"--verbose" is not a known option; see --help\n'),
        ("sub s --symbol AAPL", "see --help\n"),
        ("sub s -f", "see --help\n"),
        ("range s --from 5", "see --help\n"),
        ("sub s --tz Asia/Tokyo", "--tz has no effect"),
        ("verify s --from 5m --until end --tz UTC", "--tz has no effect"),
        ("serve s --listen 7000 --ip 127.0.0.1/8", "--ip needs"),
        ("serve s --nic net_ring0 --ip 10.0.0.1/8 --mold-out 10.0.0.2:7 --igmp-v2", "needs --feed"),
        ("serve s --feed day.itch --date 2019-02-30", "YYYY-MM-DD"),
        ("serve s --retain-bytes 10", '"10" is only 10 bytes'),
        ("serve s --retain-free 0.9M", "1MiB at least"),
        ("relay --etcd 127.0.0.1:1 --listen 7000 --trim-to 2G", "above the retention limit"),
        ("--json range s", "--json must come after the command"),
        ("sub s --key", "--key"),
        ("sub s --count -1", '"-1" is not a whole number'),
        ("sub s --count 1.5", '"1.5" is not a whole number'),
        ("sub s --count 18446744073709551616", "more than the limit"),
        ("sub s --count 1 --count 2", "--count"),
        ("sub s --format csv", "text|tsv|jsonl|binaryfile"),
        ("sub s --until snapshot", '--until: "snapshot" is not a sequence'),
        ("sub s --from end", '--from: "end" is not a sequence'),
        ("sub s --until feed:A:1", '--until: "feed:A:1" is not a sequence'),
        ("sub s --from feed:A", "is not feed:SESSION:N"),
        ("sub s --from feed::1", "is not feed:SESSION:N"),
        ("sub s --from 09:30 --tz Mars/Olympus", '"Mars/Olympus" is not a known time zone'),
        ("sub s --from 5m --until 10m", "runs backwards"),
        ("verify s --from 5 --until 4", "runs backwards: from 5 until 4"),
        ("sub s --from 5 --until 4", "runs backwards: from 5 until 4"),
        ("--dir a range s --dir b", "--dir takes one value"),
        ("serve s --segment-size 3MiB", "4 MiB to 1024 MiB"),
        ("serve s --segment-size 2G", "4 MiB to 1024 MiB"),
        ("serve s --segment-size 64Q", "is not a size"),
        ("serve s --segment-size -64M", "is not a size"),
        ("serve s --segment-size M", "is not a size"),
        ("serve s --segment-size nanM", "is not a size"),
        ("serve s --sync never", "background|always"),
        ("serve s --retain-age 5", "is not a time span"),
        ("serve s --retain-age 5M", "is not a time span"),
        ("serve s --retain-age 99999d", "limit of 100 years"),
        ("serve s --retain-count 5M", "is not a whole number"),
        ("serve s --retain-free half", "is not a size"),
        ("serve s --retain-count 5 --trim-to 0", "above 0"),
        ("serve s --retain-count 5 --trim-to 1.5", "a count (5000)"),
        ("serve s --retain-count 5 --trim-to 1H", "a time span (5m)"),
        ("serve s --trim-to 5M", "trim"),
        ("serve s --retain-bytes 4M --trim-to 5M", "trim"),
        ("serve s --retain-count 4 --trim-to 5", "trim"),
        ("serve s --retain-age 4m --trim-to 5m", "trim"),
    ],
)
def test_wrong_usage_exits_2_and_names_the_cause(fanwire, arguments, cause):
    refused = fanwire.run(*arguments.split(), status=2)
    assert cause in refused.err
    assert refused.err.count("\n") == 1
    assert refused.out == b""
    assert not fanwire.dir.exists()


@pytest.mark.parametrize("size", ["4194304", "4M", "4m", "4MB", "4MiB", "4 MiB", "4096K", "0.004G"])
def test_sizes_take_the_usual_spellings(fanwire, size):
    fanwire.serve("s", "--segment-size", size)
    largest = max(path.stat().st_size for path in (fanwire.dir / "s").rglob("*.segment"))
    assert 4 << 20 <= largest <= 6 << 20


@pytest.mark.parametrize("command", ["serve", "pub", "sub", "range", "stat", "cursors", "verify"])
def test_bad_stream_names_are_refused(fanwire, command):
    for name in ["", ".hidden", "..", "../up", "a/b", "a b", "é", "x" * 65]:
        assert "stream name" in fanwire.run(command, name, status=2).err
    assert not fanwire.dir.exists()


def test_longest_name_works_in_a_deep_folder(fanwire):
    fanwire.dir /= "d" * 200  # Longer than a socket's address.
    name = "Az09._-" + "x" * 57
    fanwire.serve(name)
    fanwire.run("pub", name, input=b"K\tv\n")
    assert fanwire.stat(name)["last_seq"] == 1


def test_users_text_cannot_drive_the_terminal(fanwire):
    hostile = b"\x1b[2J\n\xff\xc2\x9b"
    for arguments, status in [
        (["sub", hostile], 2),
        (["sub", "s", "--from", hostile], 2),
        (["sub", "s", hostile], 2),
        (["sub", "s", "--keys-from", hostile], 1),
        (["range", "s", "--dir", hostile], 1),
    ]:
        error = fanwire.run(*arguments, status=status).err
        assert error[:-1].isprintable() and error.isascii()
        assert r"\x1b[2J" in error


def test_dir_stands_before_or_after_the_command_and_overrides_the_environment(fanwire, engine):
    elsewhere = os.environ | {"FANWIRE_DIR": str(fanwire.scratch / "other")}
    fanwire.run("range", "s", env=elsewhere, status=1)
    fanwire.run("--dir", fanwire.dir, "range", "s", env=elsewhere)
    fanwire.run("range", "--dir", fanwire.dir, "s", env=elsewhere)
    fanwire.run("range", "s", f"--dir={fanwire.dir}", env=elsewhere)
    assert "empty" in fanwire.run("range", "s", "--dir", "", status=2).err


def test_default_dir_is_under_home(fanwire):
    fanwire.dir = fanwire.scratch / ".local" / "state" / "fanwire"
    fanwire.serve("s")
    fanwire.run("stat", "s", env={"HOME": str(fanwire.scratch)})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_options_stand_in_a_configuration_file(fanwire, encoding):
    text = f'dir = "{fanwire.dir}"\r\nstream = ["a", "b"]\r\nsegment-size = "4MiB"\r\n'
    elsewhere = os.environ | {"FANWIRE_DIR": str(fanwire.scratch / "other")}
    engine = fanwire.start("serve", "--config", fanwire.file(text.encode(encoding)), env=elsewhere)
    for stream in "ab":
        fanwire.wait_until_hosted(engine, stream)


def test_command_line_overrides_the_configuration_file(fanwire):
    fanwire.serve("s", "--config", fanwire.file(b'stream = "other"\n'))
    assert [path.name for path in fanwire.dir.iterdir()] == ["s"]


@pytest.mark.parametrize(
    "line, cause",
    [
        ('segment_size = "4M"', "the nearest is segment-size\n"),
        ('Retain = "4M"', "the nearest is retain-"),
        ('colour = "red"', "is not a known key; see --help\n"),
        ('"" = 1', "is not a known key"),
        ("segment-size = 4", "4 MiB to 1024 MiB"),
        ('segment-size = ["4M", "8M"]', "takes one value"),
        ("segment-size = 4M", "parsing"),
        ("[segment-size]", "is out of place"),
    ],
)
def test_bad_configuration_names_the_file_and_line(fanwire, line, cause):
    config = fanwire.file(f"# Line 1.\n{line}\n".encode())
    error = fanwire.run("serve", "s", "--config", config, status=2).err
    assert f"{config}, line 2: " in error
    assert cause in error


def test_descriptor_limit_is_raised(fanwire, engine):
    def lower():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 512))

    subscriber = fanwire.subscribe("s", preexec_fn=lower)
    with open(f"/proc/{subscriber.popen.pid}/limits") as limits:
        assert re.search(r"Max open files +512 +512", limits.read())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])
def test_signals_end_commands_cleanly(fanwire, engine, number):
    subscriber = fanwire.subscribe("s")
    publisher = fanwire.start("pub", "s")
    publisher.send(b"K\tv\n")
    subscriber.wait_for_lines(1)
    for process in (publisher, subscriber, engine):
        process.signal(number)
        process.wait(0)
    assert publisher.err == subscriber.err == ""


def test_everything_works_without_root(fanwire):
    if os.geteuid() == 0:
        fanwire.launcher = as_nobody(fanwire)
    engine = fanwire.serve("s")
    subscriber = fanwire.subscribe("s", "--count", 1, "--format", "binaryfile")
    fanwire.run("pub", "s", input=b"K\tv\n")
    assert subscriber.wait().out == b"\0\1v"
    engine.stop()
    assert fanwire.run("range", "s", "--json").json()["last_seq"] == 1
    assert (fanwire.dir / "s").stat().st_uid != 0


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be two users")
def test_another_user_is_refused(fanwire, engine):
    fanwire.run("pub", "s", input=b"K\tsecret\n")
    fanwire.launcher = as_nobody(fanwire)
    for arguments in (["sub", "--until", "end"], ["pub"], ["range"], ["stat"], ["verify"]):
        refused = fanwire.run(*arguments, "s", status=1)
        assert "Permission denied" in refused.err
        assert refused.out == b""
