"""`top`, into a pipe and in a real terminal."""

import os
import pty
import re
import shutil
import signal
import subprocess
import termios

import pytest
from harness import BINARY, PATIENCE_S, Line, numbered, wait_until
from wire import mold

ODD_NAME = b'x"\x1b[2J\n\xff'
ODD_NAME_SHOWN = 'x"\\x1b[2J\\n\\xff'


def rows(text):
    return [line.split() for line in text.splitlines()]


def stopped_subscriber(fanwire, name):
    before = len(fanwire.stat("s")["subscribers"])
    process = fanwire.start("sub", "s", "--name", name)
    live = ["live"] * (before + 1)
    wait_until(lambda: [each["state"] for each in fanwire.stat("s")["subscribers"]] == live, name)
    process.halt(signal.SIGSTOP)


class Tmux:
    """A terminal of our own, which shows what a user would see."""

    def __init__(self, fanwire):
        self._command = ["tmux", "-u", "-f", "/dev/null", "-S", fanwire.scratch / "tmux"]
        self._environment = fanwire.environment(LC_ALL="C.UTF-8")

    def __call__(self, *arguments):
        command = [*self._command, *map(str, arguments)]
        return subprocess.check_output(command, env=self._environment, timeout=PATIENCE_S).decode()

    def wait_for(self, pattern):
        def shown():
            screen = self("capture-pane", "-p")
            return re.search(pattern, screen) and screen

        return wait_until(shown, pattern)


@pytest.fixture
def tmux(fanwire):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    terminal = Tmux(fanwire)
    script = 'echo before; "$0" top --interval 50ms; echo "status $?"; exec cat'
    terminal("new-session", "-d", "-x", 100, "-y", 24, "sh", "-c", script, BINARY)
    yield terminal
    terminal("kill-server")


def test_into_a_pipe_it_prints_plain_tables_with_laggards_first(fanwire, engine):
    stopped_subscriber(fanwire, ODD_NAME)
    fanwire.run("pub", "s", input=numbered(1, 30))
    stopped_subscriber(fanwire, "a-later")
    fanwire.run("pub", "s", input=numbered(31, 42))
    fanwire.serve("stored", "--segment-size", "4MiB").stop()
    (fanwire.dir / "not-a-stream").mkdir()
    text = fanwire.run("top", "--interval", "10ms").out.decode()
    assert re.fullmatch(r"[ -~\n]*", text)
    table = rows(text)
    assert table[2][:3] == ["s", "0", "42"]
    assert table[3][:3] == ["stored", "no", "engine"]
    assert [(row[1], row[-1]) for row in table[6:]] == [("42", ODD_NAME_SHOWN), ("12", "a-later")]


def test_lines_show_their_losses_and_silence_and_rates_follow_traffic(fanwire):
    a, b = Line(), Line()
    fanwire.serve("s", "--feed", a.url, "--feed", b.url, "--silence-wait", "10ms")
    top = fanwire.start("top", "s", "--interval", "20ms", "--count", 100_000)
    top.wait_for_lines(6)
    a.send(mold(1, 2), mold(3, 2), mold(5, 2))
    fanwire.wait_for_counters("s", feed_messages=6)
    b.send(mold(1, 2), mold(5, 2))
    for row in (r"s +[1-9][\d.]*k? +\d ", r"s +A +0 +3 +0 +\d+ +silent", r"s +B +0 +0 +2 "):
        top.wait_until(lambda: re.search(row, top.out.decode()), row)
    top.stop()


def test_a_stopped_engine_hides_no_other_stream(fanwire, engine):
    fanwire.serve("t", "--segment-size", "4MiB")
    engine.halt(signal.SIGSTOP)
    top = fanwire.start("top", "--interval", "10ms", "--count", 100)
    top.wait_for_lines(4)
    assert re.search(r"\nt +[-0] +0 .* ok\ns +its engine does not answer", top.out.decode())
    top.stop()


def test_in_a_terminal_it_follows_the_size_and_leaves_the_screen_as_it_was(fanwire, tmux):
    tmux.wait_for("no streams")
    fanwire.serve("s", "--segment-size", "4MiB")
    stopped_subscriber(fanwire, ODD_NAME)
    fanwire.run("pub", "s", input=numbered(1, 5))
    for _ in range(3):
        fanwire.subscribe("s")
    stopped_subscriber(fanwire, "東京" * 10)
    screen = tmux.wait_for("東京" * 10)
    assert rows(screen)[5][1::6] == ["5", ODD_NAME_SHOWN]

    tmux("resize-window", "-x", 30, "-y", 8)
    screen = tmux.wait_for("and 3 more")
    assert [row[:1] for row in rows(screen)] == [[x] if x else [] for x in (
        "q", "STREAM", "s", "", "STREAM", "s", "s", "and")]
    tmux("resize-window", "-x", 2, "-y", 1)
    tmux("resize-window", "-x", 100, "-y", 24)
    tmux.wait_for("東京" * 10)
    tmux("send-keys", "q")
    assert "STREAM" not in tmux.wait_for("status 0")


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGTERM, "hang-up"])
def test_it_ends_cleanly_and_restores_the_terminals_modes(fanwire, end):
    ours, its = pty.openpty()
    before = termios.tcgetattr(its)
    top = fanwire.start("top", stdin=its, stdout=its, env=fanwire.environment(TERM="xterm"))
    top.wait_until(lambda: not termios.tcgetattr(its)[3] & termios.ECHO, "taking the terminal")
    if end == "hang-up":
        os.close(ours)
        top.wait()
    else:
        top.signal(end)
        top.wait()
        assert termios.tcgetattr(its) == before
        os.close(ours)
    os.close(its)


@pytest.mark.parametrize("kind", ["dumb", "no-such-terminal"])
def test_a_terminal_with_no_cursor_gets_plain_text(fanwire, kind):
    ours, its = pty.openpty()
    environment = fanwire.environment(TERM=kind)
    fanwire.start("top", "--interval", "10ms", stdin=its, stdout=its, env=environment).wait()
    assert b"no streams" in wait_until(lambda: os.read(ours, 4096), "its output")
    os.close(ours)
    os.close(its)


def test_nonsense_is_wrong_usage(fanwire):
    assert "10ms at least" in fanwire.run("top", "--interval", "0s", status=2).err
    assert "1 at least" in fanwire.run("top", "--count", 0, status=2).err
    fanwire.run("top", "../s", status=2)
