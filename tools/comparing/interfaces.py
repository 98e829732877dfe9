"""Each interface, on inputs that nothing was tuned to."""

from functools import partial

from .kinds import Comparison, Row

SIZES = ("0", "8", "100", "200", "4096", "mixed")
SUB_RUNS = """
    text:itch text:iex tsv:text8 tsv:text100 tsv:text4096 tsv:binary100 jsonl:text100 jsonl:itch
    binaryfile:itch keys prefix snapshot conflate cursor remote
""".split()
IMPORTS = ("itch-gzip", "itch-zstd", "capture", "capture-gzip")
STARTS = ("pub", "sub", "remote", "range", "stat", "verify")


def rows() -> list[Row]:
    shape = partial(Comparison, rounds_max=3)
    # Setting a program's round up takes several times as long as the round.
    program = partial(Comparison, by_floor=False, rounds_max=2)
    return [
        *(shape(f"rate/bytes:{size}", "aeron") for size in SIZES),
        *(
            shape(f"{figure}/{audience}:64", "aeron")
            for figure in ("latency", "rate")
            for audience in ("uniform", "wide")
        ),
        *(shape("rate/all:1", "fanwire", system=f"fanwire-{way}") for way in ("text", "publisher")),
        shape("rate/all:1", "fanwire-copying", system="c-copying"),
        *(program(f"rate/sub-{run}", "cat") for run in SUB_RUNS),
        *(program(f"rate/verify:{content}", "openssl") for content in ("itch", "text4096")),
        *(program(f"rate/pub:text{size}", "floor") for size in (8, 100, 4096)),
        *(program(f"rate/import:{kind}", "floor") for kind in IMPORTS),
        *(program("latency/start", "echo", system=f"fanwire-{name}") for name in STARTS),
        *(
            program("rate/publish", "pyzmq", system=f"python{way}")
            for way in ("", "-many", "-array", "-publisher")
        ),
        program("rate/await", "pyzmq", system="python"),
        program("rate/records", "numpy", system="python"),
    ]
