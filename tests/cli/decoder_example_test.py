"""The example of a custom protocol, built as a project of its own from the public headers."""

import json
import os
import re
import shutil
import struct
import subprocess

from harness import BINARY, ROOT, Line

BUILD = BINARY.parents[2]
LIBRARIES = ["drivers/feed/libfanwire-feed.a", "drivers/port/libfanwire-port.a",
             "engine/libfanwire.a"]
REQUIRES = "fmt hwloc libcrypto libisal libxxhash absl_strings absl_time"


def build_example(folder):
    """It sees only the headers that the manual lists, and the libraries of this build."""
    include = shutil.copytree(ROOT / "engine" / "include", folder / "include")
    manual = (ROOT / "docs" / "feeds.md").read_text().split("## In a program")[1]
    for header in set(re.findall(r"`((?:feed|port)/\w+\.hpp)`", manual)):
        (include / header).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / "drivers" / header, include / header)
    libraries = " ".join(f'"{BUILD / library}"' for library in LIBRARIES)
    (folder / "fanwire-feed.pc").write_text(
        f"Name: fanwire-feed\nDescription: a build\nVersion: 0\nRequires: {REQUIRES}\n"
        f'Cflags: -msse4.2 -I"{include}"\nLibs: -pthread {libraries}\n'
    )
    options = json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
    sanitize = next(option["value"] for option in options if option["name"] == "b_sanitize")
    source = shutil.copytree(ROOT / "tools" / "examples" / "decoder", folder / "source")
    setup = ["meson", "setup", "--buildtype=plain", f"-Db_sanitize={sanitize}", "build"]
    for command in setup, ["ninja", "-C", "build"]:
        subprocess.run(command, cwd=source, env=os.environ | {"PKG_CONFIG_PATH": str(folder)},
                       check=True, timeout=600)
    return source / "build" / "ticks"


def ticks(first, *messages):
    blocks = b"".join(bytes([len(message)]) + message for message in messages)
    return struct.pack("<IQB", 7, first, len(messages)) + blocks


def test_a_custom_protocol_gets_lines_keys_gaps_and_its_place_after_a_restart(fanwire):
    program = build_example(fanwire.scratch)
    a, b = Line(), Line()

    def start():
        fanwire.launcher = [program]
        process = fanwire.start("t", a.endpoint, b.endpoint)
        fanwire.launcher = [BINARY]
        return fanwire.wait_until_hosted(process, "t")

    engine = start()
    a.send(ticks(1, b"AAPL 1", b"MSFT 2"), b"not a packet at all")
    b.send(ticks(1, b"AAPL 1"), ticks(2, b"MSFT 2", b"AAPL 3"))
    fanwire.wait_for_counters("t", feed_messages=3, feed_duplicates=2, feed_malformed=1)
    engine.kill()

    engine = start()
    a.send(ticks(3, b"AAPL 3"), ticks(6, b"AAPL 6", b"MSFT 7"))
    fanwire.wait_for_counters("t", feed_messages=2, feed_missing=2, line_a_wins=1)
    engine.stop()
    assert "ticks/7: gap: messages 4 to 5 missing" in engine.err
    sub = fanwire.run("sub", "t", "--key", "AAPL", "--from", "feed:7:2", "--until", "end",
                      "--format", "tsv", status=3)
    assert [row.payload for row in sub.rows()] == ["AAPL 3", "AAPL 6"]
