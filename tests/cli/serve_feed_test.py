"""`serve` taking a feed from sockets, DPDK devices and files."""

import gzip
import hashlib
import os
from pathlib import Path

import pytest
from harness import Line, data_file
from namespaces import Namespace
from wire import GROUP, blocks, frame, manifest, mold, pcap

TOPS = "iex_tops16_20260713.pcap.gz"
GROUP_URL = "udp://%s:%d" % GROUP


def wait_for_sequence(fanwire, engine, sequence):
    engine.wait_until(lambda: fanwire.stat("s")["last_seq"] >= sequence, f"message {sequence}")


def stored(fanwire, *arguments, stream="s", format="binaryfile", status=0):
    return fanwire.run(
        "sub", stream, "--until", "end", "--format", format, *arguments, status=status
    )


def process_status(process):
    lines = Path(f"/proc/{process.popen.pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


@pytest.mark.parametrize("host", ["127.0.0.1", "239.255.0.7"])
def test_a_socket_feed_reaches_a_keyed_subscriber_once(fanwire, host):
    line = Line(host)
    fanwire.serve("s", "--feed", line.url, "--ip", "127.0.0.1/8")
    odd = fanwire.subscribe("s", "--key", "ODD", "--count", 4, "--format", "binaryfile")
    line.send(mold(1, 3), mold(1, 3), mold(3, 3), mold(6, 2))
    assert odd.wait().out == blocks([1, 3, 5, 7])
    fanwire.wait_for_counters("s", port_frames=4)
    fanwire.wait_for_counters("s", feed_duplicates=4)


def test_a_malformed_packet_is_counted_and_skipped(fanwire):
    line = Line()
    engine = fanwire.serve("s", "--feed", line.url)
    line.send(mold(1), mold(2, 2)[:-1], b"", b"\xff" * 100, mold(2, 2))
    wait_for_sequence(fanwire, engine, 3)
    fanwire.wait_for_counters("s", feed_malformed=3)
    assert stored(fanwire).out == blocks([1, 2, 3])


def test_a_hole_becomes_a_gap_with_no_further_traffic(fanwire):
    line = Line()
    fanwire.serve("s", "--feed", line.url)
    subscriber = fanwire.subscribe("s", "--count", 4, "--format", "binaryfile")
    line.send(mold(1, 2), mold(710, 2))
    assert subscriber.wait(3).out == blocks([1, 2, 710, 711])
    assert "709" in subscriber.err
    fanwire.wait_for_counters("s", feed_missing=707)


def test_after_kill_9_the_feed_goes_on_without_duplicates(fanwire):
    line = Line()
    engine = fanwire.serve("s", "--feed", line.url)
    subscriber = fanwire.subscribe("s", "--count", 9, "--format", "binaryfile")
    line.send(mold(1, 5))
    wait_for_sequence(fanwire, engine, 5)
    engine.kill()
    fanwire.serve("s", "--feed", line.url)
    line.send(mold(1, 5), mold(4, 4), mold(8, 2))
    assert subscriber.wait().out == blocks(range(1, 10))


def test_a_publishers_messages_do_not_move_the_feeds_position(fanwire):
    line = Line()
    engine = fanwire.serve("s", "--feed", line.url)
    for number in (1, 2):
        line.send(mold(number))
        wait_for_sequence(fanwire, engine, 2 * number - 1)
        fanwire.run("pub", "s", input=b"note\tfrom a publisher\n")
    engine.kill()
    engine = fanwire.serve("s", "--feed", line.url)
    line.send(mold(1, 4))
    wait_for_sequence(fanwire, engine, 6)
    assert stored(fanwire, "--key", "ODD", "--key", "EVEN").out == blocks([1, 2, 3, 4])


def test_net_pcap_gives_the_real_capture_within_the_memory_limit(fanwire, monkeypatch):
    # Meson sets it, and malloc then touches all that is only reserved.
    monkeypatch.delenv("MALLOC_PERTURB_", raising=False)
    capture = fanwire.file(gzip.decompress(data_file(TOPS).read_bytes()))
    engine = fanwire.serve("s", "--nic", f"net_pcap0,rx_pcap={capture}")
    expected = manifest(TOPS)
    wait_for_sequence(fanwire, engine, expected["messages"])
    assert hashlib.sha256(stored(fanwire).out).hexdigest() == expected["payload_sha256"]
    fanwire.wait_for_counters("s", port_frames=expected["packets"])

    cpu = process_status(engine)["Cpus_allowed_list"]
    assert f"on CPU {cpu};" in engine.err
    resident_kib, mapped = 0, ""
    smaps = Path(f"/proc/{engine.popen.pid}/smaps").read_text()
    for fields in map(str.split, smaps.splitlines()):
        if not fields[0].endswith(":"):
            mapped = fields[-1]
        elif fields[0] == "Rss:" and not mapped.startswith(str(fanwire.dir)):
            resident_kib += int(fields[1])
    assert resident_kib < 64 * 1024 or "libasan" in smaps
    engine.stop()


def test_a_nic_takes_only_the_feeds_address(fanwire):
    elsewhere = [frame(mold(1, 9), (GROUP[0], 53)), frame(mold(1, 9), ("233.252.0.2", GROUP[1]))]
    capture = fanwire.file(pcap([*elsewhere, frame(mold(1, 5))[:-1], frame(mold(1, 2))]))
    nic = f"net_pcap0,rx_pcap={capture}"
    fanwire.serve("s", "--nic", nic, "--feed", GROUP_URL, "--idle", "adaptive")
    fanwire.wait_for_counters("s", port_frames=4)
    counters = fanwire.stat("s")["counters"]
    assert (counters["port_ignored"], counters["port_malformed"]) == (2, 1)
    assert stored(fanwire).out == blocks([1, 2])


@pytest.mark.parametrize("driver", ["net_af_packet0", "net_af_xdp0"])
def test_multicast_from_the_kernel_reaches_a_dpdk_device(fanwire, driver):
    with Namespace() as namespace:
        namespace.run("""
            ip link add near type veth peer name far
            ip address add 192.0.2.1/24 dev far
            ip link set near up
            ip link set far up
            ip route add 224.0.0.0/4 dev far""")
        engine = namespace.serve(fanwire, "s", "--nic", f"{driver},iface=near", "--feed", GROUP_URL)
        # Enough to use every buffer of the pool, in rounds that fit the device's queue.
        size, rounds = 400, 18
        with namespace.udp_socket("192.0.2.1") as out:
            for first in range(1, size * rounds, size):
                for number in range(first, first + size):
                    out.sendto(mold(number), GROUP)
                wait_for_sequence(fanwire, engine, first + size - 1)
        assert stored(fanwire).out == blocks(range(1, size * rounds + 1))

        engine.stop()
        link = namespace.run("ip link show near")
    assert "PROMISC" not in link and "xdp" not in link


@pytest.mark.parametrize(
    "name, options",
    [
        ("iex_deep10_20231002.pcap.gz", []),
        ("iex_deepplus_20241001_mixed.pcap", []),
        ("mold_nasdaq/Multiple.Packets.pcap", ["--filter", "udp port 26477"]),
        ("itch50_ritch_simulated.itch.gz", ["--date", "2010-12-24"]),
    ],
)
@pytest.mark.parametrize("speed", ["max", "100000"])
def test_a_file_gives_the_messages_and_times_of_import(fanwire, name, options, speed):
    imported = fanwire.run("import", "i", data_file(name), *options, status=None)
    status = imported.popen.returncode
    assert status in (0, 3), imported.err
    engine = fanwire.serve("s", "--feed", data_file(name), "--speed", speed, *options)
    engine.wait_for_err("still serving")
    assert fanwire.stat("s")["last_seq"] == manifest(name)["messages"]
    assert ("with some missing" in engine.err) == (status == 3)
    served = stored(fanwire, format="tsv", status=status)
    assert served.out == stored(fanwire, stream="i", format="tsv", status=status).out
    engine.stop()


def test_a_paced_file_waits_and_resumes_after_kill_9(fanwire):
    capture = fanwire.file(pcap([frame(mold(1, 2)), frame(mold(3, 2))], seconds_apart=3600))
    engine = fanwire.serve("s", "--feed", capture)
    wait_for_sequence(fanwire, engine, 2)
    assert stored(fanwire).out == blocks([1, 2])
    engine.kill()
    fanwire.serve("s", "--feed", capture, "--speed", "max").wait_for_err("still serving")
    assert stored(fanwire).out == blocks([1, 2, 3, 4])


def test_files_that_the_stream_already_has_are_said_not_to_be_played(fanwire):
    capture = fanwire.file(pcap([frame(mold(1, 2))]))
    for is_repeat in (False, True):
        engine = fanwire.serve("s", "--feed", capture)
        engine.wait_for_err("still serving")
        assert ("use a new stream" in engine.stop().err) == is_repeat


def test_a_configuration_file_gives_every_option(fanwire):
    capture = fanwire.file(pcap([frame(mold(1, 2)), frame(mold(1, 9), (GROUP[0], 53))]))
    cpu = min(os.sched_getaffinity(0))
    config = f"""
        stream = ["s", "orders"]
        cpu = {cpu}
        idle = "adaptive"
        segment-size = "4MiB"
        retain-bytes = "1G"
        feed = "{capture}"
        speed = 2.5
        filter = "udp port 26477"
    """
    engine = fanwire.start("serve", "--config", fanwire.file(config.encode()))
    engine.wait_for_err("still serving")
    assert "at 2.5x the recorded pace" in engine.err
    assert process_status(engine)["Cpus_allowed_list"] == str(cpu)
    assert stored(fanwire).out == blocks([1, 2])
    fanwire.run("pub", "orders", input=b"key\tvalue\n")


def test_a_bad_setting_is_named_by_file_line_and_key(fanwire):
    config = fanwire.file(b'stream = "s"\nfeed = "udp://233.252.0.1"\n')
    refusal = fanwire.run("serve", "--config", config, status=2).err
    assert f'{config}, line 2: "feed"' in refusal and "is not an IPv4 address and a port" in refusal


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        (["--feed", "tcp://127.0.0.1:1"], 2, "neither udp://"),
        (["--feed", "file", "--speed", "0"], 2, "above 0"),
        (["--feed", "file", "--speed", "nan"], 2, "above 0"),
        (["--speed", "2"], 2, "need --feed FILE"),
        (["--gateway", "192.0.2.1"], 2, "--nic"),
        (["--vlan", "5"], 2, "--nic"),
        (["--nic", "net_null0", "--vlan", "4095"], 2, "4094"),
        (["--mold-out", "239.255.0.7:9", "--mold-ttl", "256"], 2, "255"),
        (["--soup", "0.0.0.0:9"], 2, "credentials"),
        (["--soup", "9", "--soup-credentials", "/no/such/file"], 2, "No such file"),
        (["--nic", ""], 2, "empty"),
        (["--feed", "/no/such/file"], 1, "No such file"),
        (["--feed", __file__], 1, Path(__file__).name),
        (["--nic", "net_pcap0,rx_pcap=/no/such/file"], 1, "No such file"),
        (["--nic", "net_nonsense0"], 1, "net_nonsense0"),
        (["--nic", "net_null0", "--cpu", "999"], 1, "CPU 999"),
    ],
)
def test_a_refusal_names_its_cause_and_makes_no_stream(fanwire, arguments, status, cause):
    refused = fanwire.run("serve", "s", *arguments, status=status)
    assert cause in refused.err and refused.err.count("\n") == 1
    assert not refused.out and not (fanwire.dir / "s").exists()
