"""Memory and descriptors of the processes that live throughout."""

import os
import statistics
from collections import namedtuple
from pathlib import Path

# A journal's pages are the disk's, so only anonymous memory counts; a leaked segment is a mapping.
Vitals = namedtuple("Vitals", "kib descriptors mappings")
# Buffers stay as large as they have ever been: a remote subscriber has 3 MB for each server.
SLACK = Vitals(kib=12 << 10, descriptors=8, mappings=40)
# A few samples have no median to hide the peers that a fault has left to time out.
SLACK_OF_A_FEW = SLACK._replace(descriptors=40, mappings=200)


def sample(pid):
    folder = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    kib = sum(int(status[name].split()[0]) for name in ("RssAnon", "VmSwap"))
    return Vitals(kib, len(os.listdir(folder / "fd")), (folder / "maps").read_bytes().count(b"\n"))


def ends(samples):
    """The medians of the first and the last third."""
    third = max(len(samples) // 3, 1)
    parts = samples[:third], samples[-third:]
    return [Vitals(*map(statistics.median_low, zip(*part))) for part in parts]


def growth(samples):
    """What has grown by more than its slack."""
    rows = zip(Vitals._fields, *ends(samples), SLACK if len(samples) >= 9 else SLACK_OF_A_FEW)
    return [f"{name} from {was} to {now}" for name, was, now, slack in rows if now > was + slack]
