"""Processes that share nothing but the streams' folder, and users who must share nothing."""

import os
import stat
import subprocess
from pathlib import Path

import pytest
from caps import SMALL, needs_root
from harness import Line, assert_exactly, numbered, wait_until

pytestmark = needs_root

# The folder is mounted at a path of the container's own, and its usual path is hidden.
ENTER = 'mount --bind "$1" "$2"; mount -t tmpfs none "$1"; shift 2; exec "$@"'
APART = ["unshare", "--pid", "--mount", "--ipc", "--uts", "--net", "--fork", "--mount-proc"]


@pytest.fixture
def container(fanwire):
    """Starts a command as pid 1 of new namespaces, and as a user who is not root."""
    if subprocess.run([*APART, "true"]).returncode != 0:
        pytest.skip("cannot make namespaces")
    user, as_user = fanwire.new_user()
    fanwire.dir.mkdir()
    os.chown(fanwire.dir, user, user)

    def start(*arguments):
        volume = fanwire.scratch / f"volume-{len(list(fanwire.scratch.glob('volume-*')))}"
        volume.mkdir()
        with fanwire.launching(*APART, "sh", "-ec", ENTER, "-", fanwire.dir, volume, *as_user):
            return fanwire.start(*arguments, "--dir", volume)

    return start


def serving(engine):
    engine.wait_for_err("serving")
    return engine


def inner_pid(process):
    pid = process.popen.pid
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def test_containers_see_each_others_deaths_and_restarts(fanwire, container):
    def subscribe():
        options = ["--prefix", "K", "--cursor", "c", "--from", "earliest", "--format", "tsv"]
        return container("sub", "s", *options)

    engine = serving(container("serve", "s", *SMALL))
    follower = container("sub", "s", "--from", "earliest", "--format", "tsv")
    keyed = subscribe()
    publisher = container("pub", "s", "--patience", 60)
    publisher.send(numbered(1, 3000, 2000))
    for subscriber in (follower, keyed):
        subscriber.wait_for_lines(3000)
    assert "another engine already hosts" in container("serve", "s").wait(1).err
    assert "in use by another subscription" in subscribe().wait(1).err

    wait_until(lambda: fanwire.cursors("s")["c"]["lag"] == 0, "the cursor")
    keyed.kill()
    wait_until(lambda: len(fanwire.stat("s")["subscribers"]) == 1, "the death to be seen")
    engine.kill()
    follower.wait_for_err("engine")
    publisher.send(numbered(3001, 3100))
    serving(container("serve", "s", *SMALL))
    keyed = subscribe()
    follower.wait_for_lines(3100)
    keyed.wait_for_lines(100)
    assert_exactly(follower.rows(), range(1, 3101))
    assert_exactly(keyed.rows(), range(3001, 3101))
    publisher.kill()
    wait_until(lambda: fanwire.stat("s")["publishers"] == 0, "the publisher's death to be seen")


@pytest.mark.parametrize("engine_is_inside", [False, True])
def test_a_pid_is_right_or_absent(fanwire, container, engine_is_inside):
    def pids(process):
        return [entry["pid"] for entry in process.wait().json()["subscribers"]]

    engine = serving((container if engine_is_inside else fanwire.start)("serve", "s", *SMALL))
    subprocess.run(["chown", "-R", str(fanwire.new_user()[0]), fanwire.dir], check=True)
    if engine_is_inside:
        with fanwire.launching("nsenter", f"--target={inner_pid(engine)}", "--pid",
                               *fanwire.launcher):
            fanwire.start("sub", "s")
            inside = wait_until(lambda: pids(fanwire.start("stat", "s", "--json")), "it")
        assert inside != [None] and inside[0] < 100
        expected = None
    else:
        subscriber = container("sub", "s")
        wait_until(lambda: fanwire.stat("s")["subscribers"], "subscribing")
        expected = inner_pid(subscriber)
    assert pids(fanwire.start("stat", "s", "--json")) == [expected]
    assert pids(container("stat", "s", "--json")) == [None]


def test_a_missing_proc_is_named(fanwire, container):
    fanwire.host(*SMALL)
    hide = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none /proc; exec "$@"', "-"]
    with fanwire.launching(*hide, *fanwire.launcher):
        assert "needs a /proc" in fanwire.run("pub", "s", status=1).err
        assert "needs a /proc" in fanwire.run("sub", "s", status=1).err


def use_everything(fanwire, umask):
    """Leaves a journal, indexes, cursors, a socket, a relay's copy and a remote cursor."""
    link = Line().endpoint
    fanwire.host(*SMALL, "--listen", link, umask=umask)
    fanwire.run("pub", "s", input=numbered(1, 3000, 2000), umask=umask)
    for where in ([], ["--connect", link]):
        fanwire.run("sub", "s", "--cursor", "c", "--until", 5, *where, umask=umask)
    copies = fanwire.dir / "new" / "relay"
    fanwire.host(*SMALL, "--upstream", link, "--dir", copies, umask=umask)
    for path in (fanwire.dir / "s" / "0000000001.index", copies / "s" / "control"):
        wait_until(path.exists, path)


@pytest.mark.parametrize("made_by_another", [False, True])
def test_another_user_can_read_nothing_whatever_the_umask(fanwire, made_by_another):
    if made_by_another:
        (fanwire.dir / "s").mkdir(0o755, parents=True)
    given = {fanwire.dir, fanwire.dir / "s"} if made_by_another else set()
    use_everything(fanwire, umask=0)
    modes = {}
    for path in {fanwire.dir, *fanwire.dir.rglob("*")} - given:
        if path.suffix != ".new":
            modes[path] = stat.S_IMODE(path.stat().st_mode)
    assert len(modes) > 20 and [path for path, mode in modes.items() if mode & 0o007] == []
    assert [path.name for path, mode in modes.items() if mode & 0o070] == ["c", "c"]

    # Not even with the owner's group.
    as_other = fanwire.new_user()[1]
    as_other[2] = "--regid=0"
    with fanwire.launching(*as_other[:-1], "find", fanwire.dir):
        found = fanwire.run("(", "-readable", "-o", "-writable", ")", status=None).out.decode()
    assert set(map(Path, found.split())) == given
    with fanwire.launching(*as_other):
        for command in ("sub", "pub", "stat", "cursors"):
            assert "Permission denied" in fanwire.run(command, "s", status=1).err


def test_a_set_group_id_folder_lets_its_group_in_and_nobody_else(fanwire):
    member, as_member = fanwire.new_user()
    fanwire.dir.mkdir()
    os.chown(fanwire.dir, 0, member)
    fanwire.dir.chmod(0o2755)
    use_everything(fanwire, umask=0o022)
    with fanwire.launching(*as_member):
        fanwire.run("pub", "s", input=numbered(3001, 3001))
        rest = fanwire.run("sub", "s", "--cursor", "own", "--until", "end", "--format", "tsv")
        assert_exactly(rest.rows(), range(1, 3002))
        assert fanwire.cursors("s")["c"]["lag"] == 2996
    with fanwire.launching(*as_member[:-1], "find", fanwire.dir / "s"):
        assert fanwire.run("-maxdepth", 1, "-type", "f", "-writable").out == b""
    with fanwire.launching(*fanwire.new_user(1)[1]):
        assert "Permission denied" in fanwire.run("range", "s", status=1).err
