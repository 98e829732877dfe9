"""Has Spin search each model whole, and then find the fault that each mutation brings."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent

# For each model and scenario: its mutations, with the fault that each must cause.
MUTATIONS = {
    ("park", "FAN_OUT"): {
        "NO_POLLER_FENCE": "poller_left_asleep",
        "NO_POLLER_RECHECK": "poller_left_asleep",
        "DESCRIPTOR_CLEARED_LATE": "poller_left_asleep",
        "NO_SEQUENCER_FENCE": "poller_left_asleep",
        "NO_DELEGATION_FENCE": "poller_left_asleep",
        "NO_AWAIT_FENCE": "poller_left_asleep",
        "NO_AWAIT_RECHECK": "poller_left_asleep",
        "FIRST_SLEEPER_FORGOTTEN": "poller_left_asleep",
        "OCCUPIED_BEFORE_INDEX": "poller_left_asleep",
        "FOLLOWERS_CLEARED_LATE": "poller_left_asleep",
    },
    ("park", "ATTENTION"): {
        "NO_REPLAY_FENCE": "poller_left_asleep",
        "NO_COMING_BACK": "poller_left_asleep|news_unheard",
        "NO_ATTENTION_WAKE": "news_unheard",
        "ATTENTION_TAKEN_LATE": "news_unheard",
    },
    ("park", "SPENT"): {
        "NO_LOOK_AGAIN": "poller_left_asleep",
    },
    ("park", "FULL_RING"): {
        "NO_PRODUCER_FENCE": "producer_left_asleep",
        "NO_PRODUCER_RECHECK": "producer_left_asleep",
        "PARKS_UNLESS_EMPTY": "producer_left_asleep",
        "NO_IDLE_FENCE": "producer_left_asleep",
        "NO_IDLE_NOTIFICATION": "producer_left_asleep",
    },
    ("workers", "ADAPTIVE"): {
        "NO_SEQUENCER_FENCE": "worker_left_asleep",
        "NO_PASSING_ON": "worker_left_asleep",
        "WAKES_ONE_THAT_IS_NOT_BEHIND": "worker_left_asleep",
    },
    ("baton", "EMBEDDED"): {
        "NO_MEMBARRIER_ON_TAKING": "two_holders|stale_tables",
        "NO_WAIT_FOR_SEQUENCER": "two_holders|stale_tables",
        "INSIDE_AFTER_STATE": "two_holders|stale_tables",
        "TAKEN_IGNORED": "two_holders|stale_tables",
        "NO_CLAIM": "two_holders|stale_tables|command_not_run_once",
        "TAKES_UNCONDITIONALLY": "two_holders|stale_tables|command_not_run_once",
        "NO_CATCH_UP": "command_ran_early",
        "NO_MEMBARRIER_ON_RETURNING": "burst_undelivered",
        "NO_LOOK_BEHIND": "burst_undelivered",
        "ONE_LOOK_BEHIND": "burst_undelivered",
        "NO_POSTER_WAKE": "thread_stuck",
        "NO_AWAIT_FENCE": "thread_stuck",
        "NO_AWAIT_RECHECK": "thread_stuck",
    },
    ("handover", "OPEN_ENDED"): {
        "NO_REMAINDER": "wrong_message|message_undelivered",
        "ADOPTS_WHEN_BEHIND": "wrong_message|message_undelivered",
        "ADOPTS_FULL_RING": "entry_overwritten",
        "KEEPS_RING_AFTER_LENDING": "two_producers",
        "NO_HAND_BACK": "entry_overwritten",
        "NO_LEASE_POSITION": "two_producers",
        "NO_RESUME": "wrong_message",
        "RETURNED_BEFORE_LEASE": "two_producers|wrong_message",
        "NO_RETURN_SIGNAL": "message_undelivered",
        "NO_OFFER": "message_undelivered",
        "OFFERED_AS_CLOSED": "wrong_message|message_undelivered|entry_overwritten",
        "OPEN_ENTRY_LEFT": "wrong_message|message_undelivered|entry_overwritten",
        "OPEN_ENTRY_READ_ONCE": "message_undelivered",
        "NO_TAKEN": "wrong_message",
        "TAKEN_KEPT": "wrong_message|message_undelivered",
    },
    ("handover", "BOUNDED"): {
        "NO_ALARM": "wrong_message|message_undelivered",
        "LIVE_BEFORE_START": "wrong_message",
        "NO_CLOSE_ON_ALARM": "wrong_message|message_undelivered",
        "HANDED_BACK_TWICE": "two_producers",
    },
    ("handover", "STOPPING"): {
        "NO_LIVE_CHECK": "read_through_skips",
        "NO_EMPTY_CHECK": "read_through_skips",
        "PROGRESS_READ_LAST": "read_through_skips",
        "EMPTY_CHECKED_BEFORE_LIVE": "read_through_skips",
        "PROGRESS_BEFORE_ENTRIES": "read_through_skips",
        "LIVE_BEFORE_REMAINDER": "read_through_skips",
        "LIVE_KEPT_ON_HAND_BACK": "read_through_skips",
        "LIVE_KEPT_ON_DISCONNECT": "read_through_skips",
        "PROGRESS_BEFORE_OFFER": "read_through_skips",
    },
    ("handover", "PASSING"): {
        "OPEN_SEQUENCE_TRUSTED": "read_through_skips",
        "NO_CLOSE_ON_DISCONNECT": "read_through_skips|read_through_lags",
        "NO_LAST_ENTRY": "read_through_lags",
        "LAST_ENTRY_AFTER_HAND_BACK": "two_producers",
        "LAST_ENTRY_IGNORED": "read_through_lags",
        "STOPS_AT_SPENT_ENTRY": "read_through_lags",
        "UNREAD_NOT_REACHED": "read_through_lags",
        "REACHES_TAKEN_POINTER": "read_through_lags",
        "REACHES_LAST_POINTER": "read_through_skips",
    },
}


def run(folder, *command):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def search(folder, model, switches, cycles):
    run(folder, "spin", *(f"-D{switch}" for switch in switches), "-a", HERE / f"{model}.pml")
    run(folder, "gcc", "-w", "-DNP" if cycles else "-DSAFETY", "-DMEMLIM=2048", "-opan", "pan.c")
    # Threads end asleep, which is no error in itself (-E): a model's `at_rest` judges that.
    return run(folder, "./pan", "-E", "-n", "-w22", *(["-l"] if cycles else []))


@pytest.fixture(scope="module")
def searches(request, tmp_path_factory):
    """Starts the search of every selected test, two at a time, as each may need 1 GB."""
    pool = ThreadPoolExecutor(min(2, len(os.sched_getaffinity(0))))
    started = {}
    for item in request.session.items:
        if "searches" in item.fixturenames:
            case = item.callspec.params
            switches = [case[name] for name in ("scenario", "mutation") if name in case]
            folder = tmp_path_factory.mktemp("search")
            cycles = "mutation" not in case
            started[item] = pool.submit(search, folder, case["model"], switches, cycles)
    yield started
    pool.shutdown(cancel_futures=True)


@pytest.fixture
def report(request, searches):
    return searches[request.node].result()


@pytest.mark.parametrize("model, scenario", MUTATIONS)
def test_protocol_holds(report, model, scenario):
    """No model marks progress, so any cycle is an error: every run must come to rest."""
    assert "errors: 0" in report, report
    assert not re.search("Search not completed|depth too small", report), report


@pytest.mark.parametrize(
    "model, scenario, mutation",
    [(*case, mutation) for case, mutations in MUTATIONS.items() for mutation in mutations],
)
def test_mutation_fails(report, model, scenario, mutation):
    fault = MUTATIONS[model, scenario][mutation]
    assert re.search(rf"assertion violated +!\(({fault})\)", report), report


def test_every_switch_is_tried():
    sources = "".join(path.read_text() for path in [*HERE.glob("*.pml"), *HERE.glob("*.h")])
    switches = set(re.findall(r"(?:#ifn?def |defined\()(\w+)", sources))
    tried = {name for (_, scenario), names in MUTATIONS.items() for name in [scenario, *names]}
    assert switches <= tried
