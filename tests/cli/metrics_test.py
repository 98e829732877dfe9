"""`serve --metrics`, scraped as Prometheus does and checked with promtool."""

import gzip
import os
import re
import signal
import socket
import urllib.request
from contextlib import closing
from pathlib import Path

import pytest
from alerts_test import RULES, promtool
from cascade import Cascade
from harness import PATIENCE_S, ROOT, Line, free_tcp_port, numbered, wait_until
from top_test import ODD_NAME, stopped_subscriber
from wire import frame, mold, pcap

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Endpoint:
    def __init__(self):
        self.port = free_tcp_port()

    def text(self):
        url = f"http://127.0.0.1:{self.port}/metrics"
        request = urllib.request.Request(url, headers={"Accept-Encoding": "gzip"})
        with DIRECT.open(request, timeout=PATIENCE_S) as answer:
            return gzip.decompress(answer.read()).decode()

    def series(self):
        """Values, by series without "fanwire_" and without the label of the stream "s"."""
        lines = [line for line in self.text().split("\n") if line.startswith("fanwire_")]
        pairs = [line.removeprefix("fanwire_").rsplit(" ", 1) for line in lines]
        short = {re.sub(r'\{stream="s"\}|stream="s",', "", name): float(x) for name, x in pairs}
        assert len(short) == len(lines)
        return short

    def wait_for(self, expected):
        wait_until(lambda: self.series().items() >= expected.items(), expected)
        promtool("check", "metrics", input=self.text())


def serve(fanwire, *arguments, stream="s"):
    metrics = Endpoint()
    options = ["--metrics", metrics.port, "--segment-size", "4MiB", *arguments]
    metrics.engine = fanwire.start("serve", stream, *options)
    metrics.engine.wait_for_err("serving")
    return metrics


def test_each_subscribers_lag_shows_under_its_name_however_odd(fanwire):
    metrics = serve(fanwire)
    stopped_subscriber(fanwire, ODD_NAME)
    fanwire.run("pub", "s", input=numbered(1, 30))
    pid = fanwire.stat("s")["subscribers"][0]["pid"]
    fanwire.subscribe("s")
    lag = f'subscriber_lag_messages{{subscriber="x\\"\ufffd[2J\\n\ufffd",pid="{pid}"}}'
    metrics.wait_for(
        {lag: 30, "messages_total": 30, "durable_lag_messages": 0, 'subscribers{state="live"}': 2}
    )
    series = metrics.series()
    assert series["journal_bytes"] >= 4 << 20
    assert 0 < series["disk_free_bytes"] < series["disk_size_bytes"]
    os.kill(pid, signal.SIGKILL)
    metrics.wait_for({"subscriber_disconnects_total": 1, "greatest_lag_messages": 0})
    assert lag not in metrics.series()


def test_a_feeds_gaps_and_each_lines_losses_are_counted(fanwire):
    a, b = Line(), Line()
    outputs = ["--mold-requests", Line().endpoint, "--soup", free_tcp_port()]
    metrics = serve(fanwire, "--feed", a.url, "--feed", b.url, *outputs)
    a.send(mold(1, 2), mold(6, 2))
    metrics.wait_for(
        {
            "feed_gaps_total": 1,
            "feed_missing_messages_total": 3,
            'line_lost_messages_total{line="A"}': 3,
            'line_packets_total{line="B"}': 0,
            "port_dropped_frames_total": 0,
            "stale_identities_dropped_total": 0,
        }
    )
    assert "fanwire_other" not in metrics.text()


def test_a_dpdk_device_shows_its_losses(fanwire):
    nic = f"net_pcap0,rx_pcap={fanwire.file(pcap([frame(mold(1, 2))]))}"
    metrics = serve(fanwire, "--nic", nic, "--idle", "adaptive")
    expected = {"port_frames_total": 1, "nic_dropped_frames_total": 0, "port_link_up": 1}
    metrics.wait_for(expected)
    assert "fanwire_other" not in metrics.text()


def test_an_origin_and_its_relay_show_their_link(fanwire):
    link = Line().endpoint
    origin = serve(fanwire, "--listen", link)
    fanwire.run("pub", "s", input=numbered(1, 30))
    relay = serve(fanwire, "--upstream", link, "--dir", fanwire.scratch / "relay")
    relay.wait_for({"relay_connected": 1, "messages_total": 30, "relay_lag_messages": 0})
    origin.wait_for({"link_relays": 1, "link_messages_total": 30})
    assert re.search(r'subscriber_lag_messages\{.*address="127\.0\.0\.1:\d+"', origin.text())
    assert "fanwire_other" not in origin.text() + relay.text()
    origin.engine.stop()
    relay.wait_for({"relay_connected": 0, "relay_cut_off": 1})


def test_a_relay_that_has_never_reached_its_upstream_is_down(fanwire):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        serve(fanwire, "--upstream", "%s:%d" % silent.getsockname()).wait_for({"stream_up": 0})


def test_a_cascade_shows_its_state_and_a_relays_streams_as_they_come(fanwire):
    origin, relay = Endpoint(), Endpoint()
    with closing(Cascade(fanwire.scratch)) as cascade:
        cascade.start_origin("--fanout", 2, "--metrics", origin.port)
        cascade.start_relay(Cascade.FIRST_RELAY, "--fanout", 4, "--metrics", relay.port)
        cascade.relays[Cascade.FIRST_RELAY].wait_for_err("metrics at")
        relay.wait_for({"cascade_etcd_up": 1, "cascade_streams": 0})
        assert "stream_up" not in relay.series()
        for _ in range(3):
            cascade.subscribe()
        relay.wait_for({"stream_up": 1, "cascade_tier": 1, "relay_connected": 1})
        wait_until(lambda: origin.series().get("cascade_shortfall_relays"), "the shortfall")
        assert sum(node.series()["cascade_is_planner"] for node in (origin, relay)) == 1
        assert "fanwire_other" not in origin.text() + relay.text()


def test_its_threads_keep_off_the_sequencers_cpu(fanwire):
    cpus = os.sched_getaffinity(0)
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    metrics = serve(fanwire, "--cpu", max(cpus), "--idle", "adaptive")
    metrics.wait_for({"stream_up": 1})
    tasks = Path(f"/proc/{metrics.engine.popen.pid}/task").iterdir()
    serving = [int(task.name) for task in tasks if "civetweb" in (task / "comm").read_text()]
    assert serving and all(max(cpus) not in os.sched_getaffinity(task) for task in serving)


def test_silent_and_garbled_connections_stop_neither_scrapes_nor_the_end(fanwire):
    metrics = serve(fanwire)
    address = ("127.0.0.1", metrics.port)
    with socket.create_connection(address), socket.create_connection(address) as garbled:
        garbled.sendall(b"\xff" * 100 + b"\r\n\r\n")
        metrics.wait_for({"stream_up": 1})
        metrics.engine.stop()


def test_a_port_that_is_taken_is_an_error(fanwire):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = fanwire.run("serve", "s", "--metrics", port, status=1).err
    assert f"127.0.0.1:{port}" in error and "Address already in use" in error


def test_the_rules_and_the_manual_name_only_metrics_that_exist():
    sources = "".join(path.read_text() for path in RULES.parent.glob("*.cpp"))
    names = r'(?:(?:total|gauge)\("\w+", |\{)"(\w+)",\s+(?:Kind|")'
    known = set(re.findall(names, sources))
    text = RULES.read_text() + (ROOT / "docs" / "operating.md").read_text()
    used = set(re.findall(r"\bfanwire_(\w+?)(?:_total)?\b(?!\.\.\.)", text))
    assert len(used) > 20 and used - known == set()
