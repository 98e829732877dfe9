"""`serve` on two lines with recovery, on SoupBinTCP, on several feeds, and behind another."""

import json
import re
import socket

import pytest
from exchange import RequestServer, SoupServer
from harness import PATIENCE_S, Line, free_tcp_port, wait_until
from namespaces import Namespace
from wire import SESSION, add_order, block, blocks, frame, frames_of, iex, mold, mold_packet, pcap

DAY = [add_order(number) for number in range(1, 201)]
PATIENT = ["--reorder-wait", "60s"]


def request_server(**options):
    listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    listener.bind(("127.0.0.1", 0))
    return RequestServer(listener, DAY, **options)


def reader(fanwire, count, stream="s"):
    arguments = ["--from", "earliest", "--count", count, "--format", "binaryfile"]
    return fanwire.start("sub", stream, *arguments)


def sequenced(numbers):
    return b"".join(block(b"S" + add_order(number)) for number in numbers)


@pytest.fixture
def soup():
    server = SoupServer()
    yield server
    server.close()


@pytest.mark.parametrize(
    "hosts, source",
    [
        (["127.0.0.1", "127.0.0.1"], ""),
        (["239.255.0.7", "239.255.0.8"], ""),
        (["232.0.0.7", "232.0.0.8"], "127.0.0.1@"),
    ],
)
def test_each_line_fills_the_others_holes_however_they_pack(fanwire, hosts, source):
    a, b = map(Line, hosts)
    feeds = [f"--feed={line.url.replace('//', '//' + source)}" for line in (a, b)]
    fanwire.serve("s", *feeds, "--ip", "127.0.0.1/8", *PATIENT)
    a.send(mold(1, 2), mold(5, 2))
    fanwire.wait_for_counters("s", line_a_packets=2, feed_messages=2)
    b.send(mold(1, 3), mold(4, 3), mold(10, 3))
    fanwire.wait_for_counters("s", line_b_packets=3, feed_messages=6)
    a.send(mold(7, 2), mold(9, 2))
    assert reader(fanwire, 12).wait().out == blocks(range(1, 13))
    fanwire.wait_for_counters("s", line_a_packets=4, port_frames=7, port_dropped=0, feed_gaps=0)
    fanwire.wait_for_counters("s", line_a_wins=4, line_b_wins=3)


def test_a_lines_losses_are_its_own_and_no_drops_of_the_host(fanwire):
    a, b = Line(), Line()
    fanwire.serve("s", "--feed", a.url, "--feed", b.url)
    a.send(mold(1, 9))
    fanwire.wait_for_counters("s", feed_messages=9)
    b.send(mold(1, 2), mold(6, 4))
    fanwire.wait_for_counters("s", line_a_losses=0, line_b_losses=3, line_b_wins=0, port_dropped=0)


def test_a_source_specific_line_takes_no_other_sender(fanwire):
    a, b = Line("232.0.0.7"), Line("232.0.0.8")
    other = a.url.replace("//", "//127.0.0.2@")
    fanwire.serve("s", "--feed", other, "--feed", b.url, "--ip", "127.0.0.1/8")
    a.send(mold(1, 5))
    b.send(mold(1, 2))
    fanwire.wait_for_counters("s", line_a_packets=0, line_b_packets=1, feed_messages=2)


def test_a_silent_line_is_logged(fanwire):
    a, b = Line(), Line()
    engine = fanwire.serve("s", "--feed", a.url, "--feed", b.url, "--silence-wait", "50ms")
    a.send(mold(1))
    engine.wait_for_err(f"line B ({b.url}) has been silent")
    fanwire.wait_for_counters("s", line_b_silent=1)
    b.send(mold(2))
    engine.wait_for_err(f"line B ({b.url}) is back")


def test_holes_and_a_lost_tail_are_requested_until_answered(fanwire):
    a, b = Line(), Line()
    with request_server(ignored=2) as server:
        named = server.address.replace("127.0.0.1", "localhost")
        recovery = ["--feed-request", named, "--request-tries", 1000]
        fanwire.serve("s", "--feed", a.url, "--feed", b.url, *recovery)
        for line in (a, b):
            line.send(mold(1, 2), mold(100, 2), mold_packet(111, []))
        assert reader(fanwire, 110).wait().out == blocks(range(1, 111))
    assert server.requests[0][0] == 3
    fanwire.wait_for_counters("s", feed_messages=110, feed_gaps=0)


def test_a_hole_is_a_gap_only_after_the_last_try(fanwire):
    line = Line()
    with request_server(ignored=100) as server:
        recovery = ["--feed-request", server.address, "--request-tries", 3, "--request-wait", "5ms"]
        fanwire.serve("s", "--feed", line.url, *recovery)
        line.send(mold(1, 2), mold(6), mold(7))
        done = reader(fanwire, 4).wait(3)
        wait_until(lambda: server.requests.count((3, 3)) >= 3, "the requests")
    assert done.out == blocks([1, 2, 6, 7]) and "3 to 5" in done.err
    assert server.requests.count((3, 3)) == 3


def test_a_restarted_engine_asks_for_what_it_missed_and_repeats_nothing(fanwire):
    line = Line()
    with request_server() as server:
        arguments = ["--feed", line.url, "--feed-request", server.address, "--request-tries", 1000]
        engine = fanwire.serve("s", *arguments)
        subscriber = reader(fanwire, 152)
        line.send(mold(1, 20))
        fanwire.wait_for_counters("s", feed_messages=20)
        engine.kill()
        fanwire.serve("s", *arguments)
        line.send(mold(150, 3), mold(10, 5))
        assert subscriber.wait().out == blocks(range(1, 153))
    assert min(first for first, _ in server.requests) == 21


def test_one_wild_number_does_not_cost_the_packets_that_follow(fanwire):
    line = Line()
    engine = fanwire.serve("s", "--feed", line.url, "--reorder-wait", "1ms")
    line.send(mold(1, 2), mold(2**40))
    fanwire.wait_for_counters("s", port_frames=2)
    for number in range(3, 8):
        line.send(mold(number))
        fanwire.wait_for_counters("s", feed_messages=number)
    engine.stop()
    stored = fanwire.run("sub", "s", "--until", "end", "--format", "binaryfile")
    assert stored.out == blocks(range(1, 8))


def test_a_soup_source_resumes_after_a_drop_and_after_kill_9(fanwire, soup):
    credentials = fanwire.file(b"trader hunter2\n")
    arguments = ["--feed", f"soup://localhost:{soup.port}", "--feed-credentials", credentials]
    first = fanwire.serve("s", *arguments)
    subscriber = reader(fanwire, 9)
    assert soup.await_login() == (b"trader", b"hunter2", b"", 1)
    soup.accept(1)
    soup.send(sequenced(range(1, 5))[:-3])
    soup.hang_up()
    assert soup.await_login()[2:] == (SESSION.strip(), 4)
    soup.accept(4)
    soup.send(sequenced(range(4, 7)))
    fanwire.wait_for_counters("s", feed_messages=6, soup_logins=2)
    first.kill()
    soup.hang_up()
    second = fanwire.serve("s", *arguments)
    assert soup.await_login()[2:] == (SESSION.strip(), 7)
    soup.accept(7)
    soup.send(sequenced(range(7, 10)))
    assert subscriber.wait().out == blocks(range(1, 10))
    assert "hunter2" not in first.err + second.err


@pytest.mark.parametrize(
    "text",
    [
        b"me:a:b#c",
        b"# The test account.\r\n\r\n  me \t a:b#c \r\n",
        b"me: a:b#c\n",
        "me a:b#c\r\n".encode("utf-16"),
        "me a:b#c\n".encode("utf-8-sig"),
    ],
)
def test_credentials_are_read_however_they_were_saved(fanwire, soup, text):
    url = f"soup://127.0.0.1:{soup.port}"
    fanwire.start("serve", "s", "--feed", url, "--feed-credentials", fanwire.file(text))
    assert soup.await_login()[:2] == (b"me", b"a:b#c")


@pytest.mark.parametrize(
    "text, cause",
    [
        (b"# Nobody.\n", "has no credentials"),
        (b"secret\n", "line 1: expected USERNAME:PASSWORD"),
        (b"\nme a secret\n", "line 2: expected USERNAME:PASSWORD"),
        (b'"me" "secret"\n', "without quotes"),
        (b"me s\xc3\xa9cret\n", "ASCII"),
        (b"toolong secret\n", "at most 6"),
        (b"me secretsecret\n", "at most 10"),
        (b"me secret\nyou secret\n", "one login"),
    ],
)
def test_bad_credentials_are_refused_and_never_shown(fanwire, soup, text, cause):
    url = f"soup://127.0.0.1:{soup.port}"
    arguments = ["--feed", url, "--feed-credentials", fanwire.file(text)]
    error = fanwire.run("serve", "s", *arguments, status=2).err
    assert cause in error and "cret" not in error


@pytest.mark.parametrize("scheme", ["soup", "udp", "tcp"])
def test_credentials_in_an_address_are_refused_and_never_shown(fanwire, scheme):
    error = fanwire.run("serve", "s", "--feed", f"{scheme}://me:secret@127.0.0.1:1", status=2).err
    assert "--feed-credentials" in error and "secret" not in error


def test_several_feeds_each_have_their_stream_and_settings(fanwire, soup):
    a, b, tops = Line(), Line(), Line()
    config = f"""
        segment-size = "4MiB"
        [stream.itch]
        feed = ["{a.url}", "{b.url}"]
        reorder-wait = "60s"
        [stream."iex.tops"]
        feed = "{tops.url}"
        segment-size = "8MiB"
        [stream.glimpse]
        feed = "soup://127.0.0.1:{soup.port}"
        [stream.file]
        feed = "{fanwire.file(pcap([frame(mold(50, 2))]))}"
        [stream.orders]
    """
    fanwire.start("serve", "--config", fanwire.file(config.encode())).wait_for_err("serving")
    a.send(mold(1), mold(3))
    b.send(mold(2))
    tops.send(iex(1, 77), iex(2, 77))
    soup.await_login()
    soup.accept(1)
    soup.send(sequenced([1]))
    fanwire.run("pub", "orders", input=b"key\tvalue\n")
    assert reader(fanwire, 3, "itch").wait().out == blocks([1, 2, 3])
    events = b"".join(block(iex(number, 77)[42:]) for number in (1, 2))
    assert reader(fanwire, 2, "iex.tops").wait().out == events
    assert reader(fanwire, 1, "glimpse").wait().out == blocks([1])
    assert reader(fanwire, 2, "file").wait().out == blocks([50, 51])
    assert fanwire.stored("orders") == [("key", "value")]
    for stream, size in [("itch", 4 << 20), ("iex.tops", 8 << 20)]:
        assert max(path.stat().st_size for path in (fanwire.dir / stream).iterdir()) == size


def test_several_feeds_share_a_nic(fanwire):
    a, b, other = ("233.252.0.1", 1000), ("233.252.0.2", 1000), ("233.252.0.1", 1001)
    frames = [frame(mold(1), a), frame(mold(7, 2), other), frame(mold(3), a), frame(mold(2), b)]
    config = f"""
        nic = "net_pcap0,rx_pcap={fanwire.file(pcap(frames))}"
        idle = "adaptive"
        [stream.one]
        feed = ["udp://233.252.0.1:1000", "udp://233.252.0.2:1000"]
        reorder-wait = "60s"
        [stream.two]
        feed = "udp://233.252.0.1:1001"
    """
    fanwire.start("serve", "--config", fanwire.file(config.encode())).wait_for_err("serving")
    assert reader(fanwire, 3, "one").wait().out == blocks([1, 2, 3])
    assert reader(fanwire, 2, "two").wait().out == blocks([7, 8])
    fanwire.wait_for_counters("one", line_a_packets=2, line_b_packets=1, nic_pool_empty=0)
    fanwire.wait_for_counters("two", line_a_packets=1, nic_dropped=0)


def test_the_networks_options_reach_the_frames_that_a_nic_sends(fanwire):
    sent, tag = fanwire.scratch / "sent.pcap", b"\x81\x00\x00\x07"
    hole = [frame(mold(number)) for number in (1, 3)]
    arrivals = fanwire.file(pcap(data[:12] + tag + data[12:] for data in hole))
    config = f"""
        nic = "net_pcap0,rx_pcap={arrivals},tx_pcap={sent}"
        idle = "adaptive"
        ip = "192.0.2.2/24"
        gateway = "192.0.2.254"
        vlan = 7
        igmp-v2 = true
        feed = "udp://233.252.0.1:26477"
        feed-request = "198.51.100.1:9"
        mold-out = "233.252.0.9:9"
        mold-ttl = 5
    """
    engine = fanwire.serve("s", "--config", fanwire.file(config.encode()))

    def has_sent(matches):
        engine.wait_until(
            lambda: any(x[12:16] == tag and matches(x[16:]) for x in frames_of(sent.read_bytes())),
            "a frame",
        )

    has_sent(lambda arp: arp[:2] == b"\x08\x06" and arp[26:30] == socket.inet_aton("192.0.2.254"))
    has_sent(lambda ip: ip[11:12] == b"\x02" and ip[26:27] == b"\x16")
    has_sent(lambda ip: ip[10:12] == b"\x05\x11" and ip.endswith(mold(1)))


def test_the_command_line_overrides_a_streams_table(fanwire):
    unused, used = Line(), Line()
    config = fanwire.file(f'[stream.s]\nfeed = "{unused.url}"\n'.encode())
    fanwire.start("serve", "--config", config, "--feed", used.url).wait_for_err(used.url)
    used.send(mold(1))
    assert reader(fanwire, 1).wait().out == blocks([1])


@pytest.mark.parametrize(
    "text, cause",
    [
        ('[stream.a]\nnic = "net_null0"', 'line 2: "nic" is the whole engine\'s'),
        ('feed = "f"\n[stream.a]\n[stream.b]', 'line 1: "feed" is one stream\'s'),
        ("[stream.a.b]", 'written [stream."a.b"]'),
        ('[[stream]]\nname = "a"', "the only tables are [stream.NAME]"),
        ('[stream]\nfeed = "f"', "the only tables are [stream.NAME]"),
        ('[feed.a]\nspeed = 1', "the only tables are [stream.NAME]"),
        ('[stream."a b"]', 'line 1: "a b"'),
        ("[stream.a]\n[stream.b]\nspeed = 2", "stream b: --speed, --filter and --date need"),
    ],
)
def test_a_misplaced_setting_is_wrong_usage(fanwire, text, cause):
    config = fanwire.file(text.encode())
    assert cause in fanwire.run("serve", "--config", config, status=2).err


def numbering(process):
    return [(item["session"], item["number"]) for item in map(json.loads, process.out.splitlines())]


def test_the_outputs_feed_other_engines_under_the_feeds_own_numbers(fanwire):
    line, out, requests, port = Line(), Line(), Line(), free_tcp_port()
    logins = fanwire.file(b"me secret\n")
    asking = ["--feed-request", requests.endpoint, "--request-tries", 1000]
    downstream = fanwire.serve("mold", "--feed", out.url, *asking)
    outputs = ["--mold-out", out.endpoint, "--mold-requests", requests.endpoint, "--soup", port]
    fanwire.serve("s", "--feed", line.url, *outputs, "--soup-credentials", logins)
    line.send(mold(1, 30))
    reader(fanwire, 30, "mold").wait()
    downstream.kill()
    line.send(*(mold(first, 10) for first in range(31, 201, 10)))
    fanwire.wait_for_counters("s", feed_messages=200)
    fanwire.serve("mold", "--feed", out.url, *asking)
    fanwire.serve("soup", "--feed", f"soup://localhost:{port}", "--feed-credentials", logins)
    line.send(mold(201))
    for stream in ("mold", "soup"):
        assert reader(fanwire, 201, stream).wait().out == blocks(range(1, 202))
        shown = fanwire.run("sub", stream, "--until", "end", "--format", "jsonl")
        assert numbering(shown) == [("mold/SYNTHETIC", number) for number in range(1, 202)]


def test_requests_on_every_interface_are_answered_within_their_subnets_only(fanwire):
    fanwire.run("import", "s", fanwire.file(pcap([frame(mold(1, 2))])))
    with Namespace() as server, Namespace() as client:
        server.run(f"""
            ip link add near type veth peer name far netns {client.pid}
            ip address add 192.0.2.1/24 dev near
            ip link set near up
            ip route add 198.51.100.0/24 dev near""")
        client.run("""
            ip address add 192.0.2.2/24 dev far
            ip address add 198.51.100.2/24 dev far
            ip link set far up""")
        server.serve(fanwire, "s", "--mold-requests", "0.0.0.0:4000")
        with client.udp_socket("198.51.100.2") as remote, client.udp_socket("192.0.2.2") as near:
            for asker in (remote, near):
                asker.sendto(mold(1, 2)[:20], ("192.0.2.1", 4000))
            near.settimeout(PATIENCE_S)
            assert near.recv(1500) == mold(1, 2)
            with pytest.raises(BlockingIOError):
                remote.recv(1500, socket.MSG_DONTWAIT)


def test_pub_refuses_a_message_too_large_for_a_packet_and_names_the_limit(fanwire):
    fanwire.serve("s", "--mold-out", Line().endpoint)
    error = fanwire.run("pub", "s", input=b"k\tsmall\nk\t%s\n" % (b"x" * 1500), status=1).err
    limit = int(re.search(r"line 2: .* (\d+) bytes", error)[1])
    assert 1300 < limit <= 1450
    fanwire.run("pub", "s", input=b"k\t%s\n" % (b"x" * (limit + 1)), status=1)
    fanwire.run("pub", "s", input=b"k\t%s\n" % (b"x" * limit))
    assert [len(payload) for _, payload in fanwire.stored("s")] == [5, limit]
