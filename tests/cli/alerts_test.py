"""The alert rules, run by promtool on synthetic series with one sample a minute."""

import json
import re
import shutil
import subprocess

import pytest
from harness import PATIENCE_S, ROOT

RULES = ROOT / "drivers" / "metrics" / "alerts.yml"
MINUTES = 20
LINE_A, LINE_B = 'line_silent{line="A"}', 'line_silent{line="B"}'
LAG = 'subscriber_lag_messages{subscriber="risk",pid="7"}'
FREE, SIZE = "disk_free_bytes", "disk_size_bytes"

# For each alert: series that must fire it alone, and then near misses that must fire nothing.
# "5+2" starts at 5 and grows by 2 a minute.
CASES = {
    "Down": [{"up": "0"}, {"up": "1"}],
    "StreamDown": [{"stream_up": "0"}, {"stream_up": "1"}],
    "SubscriberLagging": [
        {LAG: "20000", "messages_total": "0+60000"},
        {LAG: "9000", "messages_total": "0+60000"},
        {LAG: "900", "messages_total": "900"},
    ],
    "JournalStalled": [{"journal_stalled": "1"}, {"journal_stalled": "0"}],
    "FlushBehind": [
        {"messages_total": "5", "durable_messages_total": "4"},
        {"messages_total": "5000+60000", "durable_messages_total": "0+60000"},
    ],
    "DiskLow": [{FREE: "4", SIZE: "100"}, {FREE: "6", SIZE: "100"}],
    "DiskFilling": [{FREE: "600-10", SIZE: "1000"}, {FREE: "900-10", SIZE: "1000"}],
    "FeedGap": [{"feed_gaps_total": "0+1"}, {"feed_gaps_total": "7"}],
    "LineLosing": [{"line_lost_messages_total": "0+1"}, {"line_lost_messages_total": "7"}],
    "LineSilent": [{LINE_A: "1", LINE_B: "0"}, {LINE_A: "1", LINE_B: "1"}],
    "PortDropping": [{"port_dropped_frames_total": "0+1"}, {"port_dropped_frames_total": "7"}],
    "PortLinkDown": [{"port_link_up": "0"}, {"port_link_up": "1"}],
    "LinkRepairing": [
        {"link_repairs_total": "0+20", "link_datagrams_total": "0+1000"},
        {"link_repairs_total": "0+5", "link_datagrams_total": "0+1000"},
        {"link_repairs_total": "5", "link_datagrams_total": "9"},
    ],
    "WrongSecret": [{"link_wrong_secrets_total": "0+1"}, {"link_wrong_secrets_total": "7"}],
    "RelayCutOff": [{"relay_cut_off": "1"}, {"relay_cut_off": "0"}],
    "RelayLagging": [
        {"relay_lag_messages": "20000", "messages_total": "0+60000"},
        {"relay_lag_messages": "9000", "messages_total": "0+60000"},
    ],
    "EtcdUnreachable": [{"cascade_etcd_up": "0"}, {"cascade_etcd_up": "1"}],
    "NoPlanner": [
        {"cascade_is_planner": "0"},
        {"cascade_is_planner": "0", 'cascade_is_planner{node="other"}': "1"},
    ],
    "PoolTooSmall": [{"cascade_shortfall_relays": "2"}, {"cascade_shortfall_relays": "0"}],
}


def promtool(*arguments, **options):
    if not shutil.which("promtool"):
        pytest.skip("needs promtool")
    command = ["promtool", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def series(name, values):
    metric, _, labels = name.rstrip("}").partition("{")
    metric = metric if metric == "up" else f"fanwire_{metric}"
    step = "+0" if values.isdigit() else ""
    return {
        "series": f'{metric}{{job="fanwire",instance="h:1",stream="s",{labels}}}',
        "values": f"{values}{step}x{MINUTES}",
    }


def rule_test(inputs, firing):
    samples = [{"labels": f'{{alertname="Fanwire{alert}"}}', "value": 1} for alert in firing]
    return {
        "name": f"{inputs} fires {firing}",
        "interval": "1m",
        "input_series": [series(*item) for item in inputs.items()],
        "promql_expr_test": [
            {
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": f"{MINUTES}m",
                "exp_samples": samples,
            }
        ],
    }


def test_the_rules_pass_promtool():
    promtool("check", "rules", "--lint-fatal", RULES)


def test_each_alert_fires_for_its_fault_and_not_for_a_near_miss(tmp_path):
    assert re.findall(r"alert: Fanwire(\w+)", RULES.read_text()) == list(CASES)
    tests = []
    for alert, (fault, *near_misses) in CASES.items():
        tests += [rule_test(fault, [alert]), *(rule_test(each, []) for each in near_misses)]
    for alert, total in (("FeedGap", "feed_gaps"), ("PortDropping", "port_dropped_frames")):
        for age_s, firing in ((60, [alert]), (600, [])):
            restarted = {f"{total}_total": "1", "start_time_seconds": str(MINUTES * 60 - age_s)}
            tests.append(rule_test(restarted, firing))
    (tmp_path / "tests.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    promtool("test", "rules", tmp_path / "tests.yml")
