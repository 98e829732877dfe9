"""What is compared with what, and each target."""

from collections.abc import Callable
from dataclasses import replace

from . import fanout, interfaces, scale
from .kinds import JOURNAL_SIZES, Comparison, Growth, Limit, Round, Row
from .units import KIB, MIB, show_bytes, show_ns

LARGE = "/bytes:1024"
INDEX_SHARE_MAX = 0.15


def memory_allowed(figures: Round) -> float:
    return (
        64 * MIB
        + 128 * KIB * figures["subscribers"]
        + 200 * figures["keys"]
        + figures["key_text_bytes"]
        + 32 * figures["subscribed_keys"]
    )


def in_all(case: str) -> Limit:
    return Limit(case, "in all", lambda figures: figures["bytes"], memory_allowed, show_bytes)


def for_each(case: str, what: str, count: str, allowed: Callable[[Round], float]) -> list[Limit]:
    """The total, and the growth for each of `count`, which the engine's 64 MiB could hide."""

    def growth(figures: Round) -> float:
        return (figures["bytes"] - figures["bytes_before"]) / figures[count]

    return [in_all(case), Limit(case, f"for each {what}", growth, allowed, show_bytes)]


def index_share(case: str) -> Limit:
    def share(figures: Round) -> float:
        return figures["index_bytes"] / figures["record_bytes"]

    return Limit(case, "indexes, of records", share, lambda _: INDEX_SHARE_MAX, "{:.1%}".format)


def link_limits() -> list[Limit]:
    def for_each_receiver(figures: Round) -> float:
        keys = 32 * figures["subscribed_keys"]
        return (figures["bytes"] - figures["bytes_before"] - keys) / figures["subscribers"]

    what = "for each remote subscriber, beside its keys"
    return [Limit("memory/link:2000", what, for_each_receiver, lambda _: 256 * KIB, show_bytes)]


def cascade_limits() -> list[Limit]:
    def under(case: str, what: str, figure: str, seconds: float) -> Limit:
        return Limit(f"cascade/{case}", what, lambda f: f[figure], lambda _: seconds * 1e9, show_ns)

    rows = [
        under("plan", "a million subscribers", "first_ns", 0.1),
        under("plan", "again, after failures", "again_ns", 0.1),
    ]
    for case in ("heal-killed", "heal-silent"):
        rows.append(under(case, "until delivery resumes", "pause_ns", 0.5))
        rows.append(under(case, "until it is replaced", "replaced_ns", 5))
    return rows


def limits() -> list[Limit]:
    rows = [in_all("memory/engine")]
    for subscribers in (100, 10_000):
        case = f"memory/subscribers:{subscribers}"
        rows += for_each(case, "subscriber", "subscribers", lambda _: 128 * KIB)
    for keys in (150_000, 1_500_000):
        rows += for_each(
            f"memory/keys:{keys}", "key", "keys", lambda f: 200 + f["key_text_bytes"] / f["keys"]
        )
    rows += for_each("memory/subscribed-keys", "key subscribed to", "subscribed_keys", lambda _: 32)
    return rows + [
        *link_limits(),
        *cascade_limits(),
        in_all("memory/lagging"),
        in_all("memory/import:1"),
        in_all("memory/import:10"),
        Limit("cpu/idle", "of a core", lambda f: f["cores"], lambda _: 0.01, "{:.3%}".format),
        Limit("disk/ten-messages", "once closed", lambda f: f["bytes"], lambda _: MIB, show_bytes),
        *(
            index_share(f"disk/{shape}:{size}")
            for shape in ("index", "index-empty", "index-keys")
            for size in JOURNAL_SIZES
        ),
    ]


def growths() -> list[Growth]:
    return [
        Growth("growth/start"),
        Growth("growth/start-killed"),
        Growth("growth/seek"),
        Growth("growth/seek", "fanwire-files"),
    ]


def history() -> list[Comparison]:
    targets = {"rate/replay": 150, "latency/replay-key": 300, "latency/seek": 5}
    rows = []
    for case in [*targets, "rate/snapshot"]:
        row = Comparison(case, "jetstream", by_floor=False)
        rows.append(replace(row, target=targets.get(case)))
        rows += [replace(row, system=system) for system in ("fanwire-new", "fanwire-files")]
    return rows + [
        Comparison("latency/replay-key", "jetstream-default", by_floor=False),
        Comparison("latency/seek", "jetstream-default", by_floor=False),
        Comparison("latency/resume", "floor", 0.8),
    ]


def network() -> list[Comparison]:
    """Between two network namespaces. Aeron has no AF_XDP, so both latencies face its sockets."""
    encrypted = "fanwire-encrypted"
    return [
        Comparison("latency/link-socket", "aeron", 1),
        Comparison("latency/link-socket", "floor"),
        Comparison("latency/link-socket", "fanwire", system=encrypted),
        Comparison("latency/link-xdp", "aeron", 1.6),
        Comparison("latency/link-xdp", "floor"),
        Comparison("latency/link-xdp", "fanwire", system=encrypted),
        Comparison("rate/link", "aeron", 4),
        Comparison("rate/link", "floor"),
        Comparison("rate/link", "fanwire", system=encrypted),
        Comparison("rate/link", "aeron", system="fanwire-xdp"),
        Comparison("rate/link", "floor-xdp", system="fanwire-xdp"),
        Comparison("rate/link", "aeron", system="fanwire-split"),
        Comparison("rate/link-keyed:64", "aeron", 4),
        Comparison("rate/link-keyed:64", "aeron-mdc", rounds_max=1),
        Comparison("rate/link-keyed:64", "fanwire", system=encrypted),
        Comparison("rate/link-loss", "floor", 0.5),
        Comparison("rate/link-loss", "floor-split", 0.5, system="fanwire-split"),
        Comparison("rate/link-loss", "aeron"),
    ]


def relay_hops() -> list[Comparison]:
    """A round trip is two hops, so a relay's hop of 1.3 direct ones makes it 1.15 times as long."""
    return [Comparison(f"latency/relay-{port}", "direct", 0.87) for port in ("socket", "xdp")]


def bindings() -> list[Comparison]:
    audiences = ("all:1", "all:64", "keyed:64")
    cases = [f"{kind}/{audience}" for kind in ("rate", "latency") for audience in audiences]
    replay = Comparison("rate/replay", "fanwire-files", by_floor=False)
    return [
        *(Comparison(case, "fanwire", 0.9, system="c") for case in cases),
        Comparison("rate/all:1", "fanwire", system="c-subscribing"),
        Comparison("rate/all:1", "fanwire", system="c-calls"),
        replace(replay, system="c", target=0.9),
        replace(replay, system="c-calls"),
        replace(replay, system="python", target=0.3),
        Comparison("rate/iterate", "pyzmq", 2, by_floor=False, system="python"),
    ]


def comparisons() -> list[Comparison]:
    both_sizes = [
        Comparison("latency/all:1", "aeron", 1.2),
        Comparison("latency/all:1", "floor"),
        Comparison("latency/all:1", "iceoryx", rounds_max=3),
        Comparison("latency/all:1", "zeromq", rounds_max=3),
        Comparison("latency/all:64", "aeron", 2),
        Comparison("latency/keyed:64", "aeron", 2),
        Comparison("latency/keyed:64", "aeron-dispatch"),
        Comparison("latency/keyed:512", "aeron", 5),
        Comparison("latency/keyed:512", "aeron-dispatch"),
        Comparison("latency/daemon", "aeron", 1),
        Comparison("latency/wake", "floor", 0.9),
        Comparison("rate/all:1", "aeron", 1.3),
        Comparison("rate/all:1", "iceoryx", rounds_max=3),
        Comparison("rate/all:1", "zeromq", rounds_max=3),
        Comparison("rate/all:8", "aeron", 2),
        Comparison("rate/all:64", "aeron", 2),
        Comparison("rate/keyed:64", "aeron", 12),
        Comparison("rate/keyed:64", "aeron-dispatch"),
        Comparison("rate/keyed:512", "aeron", 30),
        Comparison("rate/keyed:512", "aeron-dispatch"),
        Comparison("rate/stalled", "floor", 0.95),
        Comparison("rate/sustained", "floor", 0.9, by_floor=False, rounds_max=3),
    ]
    minute = Comparison("latency/sustained", "floor", by_floor=False, rounds_max=1)
    one_size = [
        replace(minute, counter="p99_ns", target=0.8),
        replace(minute, counter="p999_ns"),
        Comparison("latency/disconnect", "floor", 0.8),
        Comparison("latency/wire", "floor", 0.8),
        Comparison("latency/wire", "swapping-echo"),
        Comparison("rate/wire", "floor", 0.7),
        Comparison("latency/wire", "floor", 0.8, system="fanwire-two-lines"),
        Comparison("latency/wire", "floor-two-lines", system="fanwire-two-lines"),
        Comparison("rate/wire", "floor", 0.7, system="fanwire-two-lines"),
        Comparison("rate/mold-socket", "floor", 0.8, by_floor=False),
        Comparison("rate/mold-dpdk", "floor", 0.8),
        Comparison("rate/mold-dpdk", "floor-two-cores"),
        Comparison("rate/soup", "floor", 0.8),
        Comparison("rate/soup", "floor", system="fanwire-history"),
        Comparison("rate/import", "floor", 0.25, by_floor=False, rounds_max=5),
        Comparison("rate/import", "plain-copy", by_floor=False, rounds_max=5),
        *history(),
        *network(),
        *relay_hops(),
        *bindings(),
        Comparison("latency/sync", "floor", by_floor=False, rounds_max=5),
        Comparison("rate/sync", "floor", by_floor=False, rounds_max=5),
        Comparison("latency/scraped-all:1", "floor", 0.95),
        Comparison("latency/scraped-keyed:512", "floor"),
    ]
    return both_sizes + one_size + [replace(row, size=LARGE, target=None) for row in both_sizes]


def all_rows() -> list[Row]:
    further = [*fanout.rows(), *interfaces.rows(), *scale.rows()]
    return [*comparisons(), *growths(), *limits(), *further]
