"""A minute of the soak, and that it blames the product for a loss but not for its own delays."""

import os
import random
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import BINARY
from hosts import EXCHANGE, REQUEST_PATIENCE_S
from ledger import Ledger, Violation
from namespaces import Namespace
from script import FEED, Script
from senders import Exchange
from transcript import FeedGap
from wall_clock import FAKETIME

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("nft") or not FAKETIME.exists(),
    reason="needs root, nftables and libfaketime",
)


def soak(tmp_path, binary):
    command = [Path(__file__).with_name("soak"), "--seconds", "60", "--seed", "1"]
    environment = os.environ | {"FANWIRE_BINARY": str(binary), "TMPDIR": str(tmp_path)}
    # Meson sets this, and every page that malloc hands out would then be resident, used or not.
    environment.pop("MALLOC_PERTURB_", None)
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=500)


def test_a_minute_of_faults_breaks_no_invariant(tmp_path):
    done = soak(tmp_path, BINARY)
    assert done.returncode == 0, done.stdout + done.stderr
    faults = done.stdout.partition("| Fault |")[2].partition("\n\n")[0]
    assert len(re.findall(r"\| [1-9]\d* \|", faults)) == 14


def test_a_line_that_one_subscriber_loses_fails_the_soak(tmp_path):
    lossy = tmp_path / "fanwire"
    lossy.write_text(f"""#!/bin/sh
        [ "$3" = all-relay3 ] || exec {BINARY} "$@"
        {BINARY} "$@" | sed -u 20d""")
    lossy.chmod(0o755)
    done = soak(tmp_path, lossy)
    assert done.returncode == 1 and "all-relay3: it lost 20, and went on to 21" in done.stdout


def test_a_gap_is_excused_once_the_exchange_is_late_and_before_its_next_tick(monkeypatch):
    ledger = Ledger("s", Script(1))
    clock = [0]
    with Namespace() as namespace, monkeypatch.context() as patch:
        namespace.run(f"ip link set lo up; ip address add {EXCHANGE} dev lo")
        patch.setattr(time, "monotonic", lambda: clock[0])
        namespace.call(lambda: Exchange(Script(1), random.Random(1), {"origin": ledger}, 6))
        ledger.senders[FEED].sent = 5
        with pytest.raises(Violation, match="would have sent again"):
            ledger.witness(FeedGap(1, 1, 5))
        clock[0] += REQUEST_PATIENCE_S
        ledger.witness(FeedGap(1, 1, 5))
    assert ledger.gap_count == 1
