"""Each job at its usual size and at ten times it."""

from collections.abc import Callable
from dataclasses import replace

from .kinds import Row, Scaling
from .units import show_bytes, show_ns

FLAT = 1.5  # For what should not depend on the size at all.
UNITS: dict[str, Callable[[float], str]] = {
    "ns": show_ns,
    "bytes": show_bytes,
    "cores": "{:.2%}".format,
}

# What a figure is, its counter, and how many times larger it may become.
Figure = tuple[str, str, float | None]


def job(name: str, sizes: tuple[int, int], *figures: Figure) -> list[Scaling]:
    def row(what: str, counter: str, ratio_max: float | None) -> Scaling:
        show = UNITS.get(counter.rpartition("_")[2], "{:,.0f}".format)
        return Scaling(name, sizes, what, counter, show, ratio_max)

    return [row(*figure) for figure in figures]


def day() -> list[Scaling]:
    steps = {
        "feed": ("`serve` it as a feed", 10),
        "import": ("`import`", 10),
        "serve": ("start `serve`", FLAT),
        "cold_symbol": ("`sub` one symbol, cold", 10),
        "symbol": ("`sub` it again", 10),
        "verify": ("`verify`", 10),
        "burst": ("`verify` the open's first second", 10),
    }
    figures: list[Figure] = [
        ("disk", "disk_bytes", 10),
        ("floor: `cat` the journal, cold", "read_floor_ns", None),
        ("floor: `dd` as much, and flush", "write_floor_ns", None),
    ]
    for step, (what, ratio_max) in steps.items():
        figures += [(what, f"{step}_ns", ratio_max), ("its memory", f"{step}_bytes", 10)]
    return [replace(row, rounds_max=1) for row in job("day", (30, 300), *figures)]


def keys() -> list[Scaling]:
    return job(
        "keys",
        (150_000, 1_500_000),
        ("define them", "define_ns", 10),
        ("the longest pause in that", "pause_ns", 10),
        ("subscribe to all by name", "subscribe_ns", 10),
        ("subscribe to all by prefix", "prefix_ns", 10),
        ("publish and deliver 4 messages each", "deliver_ns", 10),
        ("snapshot", "snapshot_ns", 10),
        ("replay one with no engine", "files_ns", 10),
        ("start an engine", "start_ns", 10),
        ("engine's memory", "bytes", 10),
    )


def subscribers() -> list[Scaling]:
    crowd = job(
        "subscribers",
        (1000, 10_000),
        ("connect", "connect_ns", 10),
        ("deliver 100,000 messages", "read_ns", 10),
        ("leave", "leave_ns", 10),
        ("engine's memory", "bytes", 10),
        ("engine's descriptors", "descriptors", 10),
        ("subscribers' memory", "client_bytes", 10),
    )
    return [
        *crowd,
        *job("overflow", (100, 1000), ("catch up", "read_ns", 10), ("memory", "bytes", 10)),
        *job("gated", (100, 1000), ("latency of the busy one", "p50_ns", FLAT)),
    ]


def streams() -> list[Scaling]:
    held = job(
        "streams",
        (10, 100),
        ("open", "open_ns", 10),
        ("close", "close_ns", 10),
        ("threads", "threads", 10),
        ("descriptors", "descriptors", 10),
        ("memory", "bytes", 10),
        ("prepared disk", "disk_bytes", 10),
        ("idle CPU, of a core", "cores", 10),
    )
    return held + job("busy-stream", (10, 100), ("latency", "p50_ns", FLAT))


def payloads() -> list[Scaling]:
    return [
        row
        for way in ("embedded", "publisher", "remote")
        for sizes in ((0, 100), (1024, 10_240), (104_857, 1_048_576))
        for row in job(
            f"payload-{way}", sizes, ("a message", "message_ns", 10), ("memory", "bytes", FLAT)
        )
    ]


def storms() -> list[Scaling]:
    live: list[Figure] = [
        ("live p50", "p50_ns", FLAT),
        ("live p99", "p99_ns", None),
        ("live p99.9", "p999_ns", None),
        ("the same, from when it was sent", "sent_p999_ns", None),
        ("longest stall of the idle loop", "stall_ns", None),
        ("engine's memory after", "bytes", FLAT),
    ]
    return [
        *job("storm", (0, 1000), *live),
        *job("storm", (1000, 10_000), ("subscribers a second", "per_second", None), *live),
        *job("cold-replays", (100, 1000), ("all replays", "replays_ns", 10), *live),
        *job("after-cold-key", (0, 1), ("a warm replay of everything", "p50_ns", FLAT)),
    ]


def rows() -> list[Row]:
    return [*day(), *keys(), *subscribers(), *streams(), *payloads(), *storms()]
