"""The limits of docs/limits.md that no other suite reaches: at each it works, and past it there is
a refusal that names it."""

import subprocess
from pathlib import Path

import pytest
from caps import GIB, MIB, SMALL, Traffic, assert_serves
from harness import Line, wait_until
from wire import frame, mold, pcap


def fed_by(fanwire, script, *arguments, status):
    """Runs a command on a shell's output, which may be endless."""
    with subprocess.Popen(["bash", "-c", script], stdout=subprocess.PIPE) as source:
        process = fanwire.start(*arguments, stdin=source.stdout)
        source.stdout.close()
        return process.wait(status)


def test_sixteen_million_keys(fanwire):
    engine = fanwire.host("--retain-bytes", "64MiB")
    refused = fed_by(fanwire, r"seq -s $'\t\n' 16000002", "pub", "s", status=1)
    assert "line 16000001: the stream has reached its limit of 16 million keys" in refused.err
    assert "messages journalled: 16000000" in refused.err
    fanwire.run("pub", "s", input=b"16000000\tknown\n")
    assert fanwire.stat("s")["keys"] == 16_000_000
    last = fanwire.run("sub", "s", "--key", "16000000", "--from", 16_000_000, "--until", "end",
                       "--format", "tsv")
    assert [(row.seq, row.payload) for row in last.rows()] == [
        (16_000_000, ""), (16_000_001, "known")
    ]
    engine.stop()


def test_a_gibibyte_of_key_text(fanwire):
    """Each key counts a byte more, and so does the empty one."""
    engine = fanwire.host("--retain-bytes", "64MiB")
    count = GIB // 256 - 1
    longest = f"seq 1000001 {1_000_000 + count} | awk '{{print \"{0:0248}\" $0 \"\\t\"}}'"
    keys = rf"{longest}; printf '%0254d\t\nk\t\n' 0"
    refused = fed_by(fanwire, keys, "pub", "s", status=1)
    assert f"line {count + 2}: " in refused.err and "1 GiB of their text" in refused.err
    fanwire.run("pub", "s", input=b"%0254d\tknown\n" % 0)
    engine.stop()
    last = fanwire.run("sub", "s", "--key", "0" * 254, "--from", count, "--until", "end",
                       "--format", "tsv")
    assert [(row.seq, row.payload) for row in last.rows()] == [
        (count + 1, ""), (count + 2, "known")
    ]


def test_subscriptions_stop_at_their_limit_or_short_of_the_mapping_limit(fanwire):
    with fanwire.under(**{"as": 16 * GIB}):
        fanwire.host(*SMALL)
    traffic = Traffic(fanwire)
    crowd, count, refusal = fanwire.crowd("subscriptions")
    mappings = int(Path("/proc/sys/vm/max_map_count").read_text())
    if mappings > 70_000:
        assert (count, "limit of 65536 subscribers" in refusal) == (65_535, True)
    else:
        assert f"mapping limit of {mappings}; raise vm.max_map_count" in refusal
        assert count > 0.9 * mappings
    traffic.flows()
    crowd.kill()
    wait_until(lambda: len(fanwire.stat("s")["subscribers"]) == 1, "the crowd to go")
    fanwire.subscribe("s")


def test_publishers_stop_at_their_limit(fanwire):
    with fanwire.under(**{"as": 16 * GIB}):
        fanwire.host(*SMALL)
    traffic = Traffic(fanwire)
    crowd, count, refusal = fanwire.crowd("publishers")
    assert (count, refusal) == (1023, "the stream has reached its limit of 1024 publishers\n")
    traffic.flows(1)
    crowd.kill()
    wait_until(lambda: fanwire.run("pub", "s", status=None).popen.returncode == 0, "a place")


LONG_LINE = r"tr '\0' k </dev/zero"
SOUP = ["serve", "new", "--soup", "1", "--soup-credentials", "-"]
CONFIG = ["serve", "new", "--config", "-"]
KEYS = ["sub", "s", "--keys-from", "-"]
ENDLESS = {
    "pub's line": (LONG_LINE, ["pub", "s"], "too long: more than 1048834 bytes"),
    "pub's UTF-16": (rf"printf '\xff\xfe'; {LONG_LINE}", ["pub", "s"], "too long"),
    "key list's line": (LONG_LINE, KEYS, "too long: more than 1048576 bytes"),
    "short keys": ("yes k", KEYS, "more than 16000000 keys"),
    "long keys": ("yes $(printf %0255d 0)", KEYS, "limit of 256 MiB"),
    "blank key list": ("yes '               '", KEYS, "limit of 256 MiB"),
    "configuration": ("yes '# A comment'", CONFIG, "larger than 1 MiB"),
    "configuration's line": (LONG_LINE, CONFIG, "too long: more than 1048576 bytes"),
    "arrays": ("echo -n 'a = '; printf '[%.0s' {1..100000}", CONFIG, "depth of 256"),
    "inline tables": ("echo -n 'a = '; printf '{a=%.0s' {1..100000}", CONFIG, "depth of 256"),
    "dotted key": ("printf 'a.%.0s' {1..400000}; echo a=1", CONFIG, "limit of 16384 dots"),
    "longest dotted key": ("printf 'a.%.0s' {1..16384}; echo a=1", CONFIG, "not a known key"),
    "logins": ("yes user:secret", SOUP, "more than 10000 logins"),
    "logins' comments": ("yes '#'", SOUP, "larger than 1 MiB"),
    "secret": (":", ["serve", "new", "--listen", "1", "--secret-file", "/dev/zero"], "4096"),
    "import": (":", ["import", "new", "/dev/zero"], "is a pipe or a device"),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_huge_or_endless_input_is_refused(fanwire, name):
    script, arguments, cause = ENDLESS[name]
    fanwire.host(*SMALL)
    with fanwire.under(**{"as": 3 * GIB // 2, "cpu": 10}):
        refused = fed_by(fanwire, script, *arguments, status=None)
    assert refused.popen.returncode in (1, 2) and cause in refused.err, refused.err
    assert len(refused.err) < 500
    assert not (fanwire.dir / "new").exists()
    assert_serves(fanwire)


def test_largest_configuration_is_read(fanwire):
    text = b"segment-size = '4MiB'\n"
    fanwire.host("--config", fanwire.file(text.ljust(MIB - 1, b"#") + b"\n"))
    assert (fanwire.dir / "s" / "0000000001.segment").stat().st_size == 4 * MIB


def test_remote_subscription_has_a_million_keys_at_most(fanwire):
    address = Line().endpoint
    fanwire.host(*SMALL, "--listen", address)
    fanwire.run("pub", "s", input=b"1000000\tlast\n0\tunwanted\n")
    remote = [*KEYS, "--connect", address, "--until", "end", "--format", "binaryfile"]
    assert "1000000" in fed_by(fanwire, "seq 1000001", *remote, status=1).err
    assert fed_by(fanwire, "seq 1000000", *remote, status=0).out == b"\0\4last"


def test_a_feed_has_26_lines_at_most(fanwire):
    port = Line().address[1]
    lines = [f"--feed=udp://127.0.0.{host}:{port}" for host in range(1, 28)]
    assert "at most 26 lines" in fanwire.run("serve", "s", *lines, status=2).err
    fanwire.host(*SMALL, *lines[:26])


def test_a_relay_is_31_hops_from_the_origin_at_most(fanwire):
    upstream = Line().endpoint
    fanwire.host(*SMALL, "--listen", upstream)
    for hop in range(1, 33):
        address, folder = Line().endpoint, fanwire.scratch / f"hop-{hop}"
        relay = fanwire.start("serve", "s", "--dir", folder, "--upstream", upstream,
                              "--listen", address, *SMALL)
        relay.wait_for_err("relaying from" if hop <= 31 else "32 hosts or more")
        upstream = address
    fanwire.run("pub", "s", input=b"K\tfar\n")
    read = fanwire.run("sub", "s", "--dir", fanwire.scratch / "hop-31", "--from", 1, "--count", 1,
                       "--format", "binaryfile")
    assert read.out == b"\0\3far"
    assert "relaying from" not in relay.err


def test_an_import_has_ten_thousand_sessions_at_most(fanwire):
    def capture(numbers):
        return fanwire.file(pcap(frame(mold(1, session=b"S%09d" % n)) for n in numbers))

    most, one_more = capture(range(10_000)), capture([10_000])
    refused = fanwire.run("import", "s", most, one_more, *SMALL, status=1)
    assert "over 10000 sessions" in refused.err and not (fanwire.dir / "s").exists()
    fanwire.run("import", "s", most, *SMALL)
    held = fanwire.range("s")
    assert (held["last_seq"], len(held["sessions"])) == (10_000, 10_000)
