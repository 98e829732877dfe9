"""Somewhere to install things: this system, with /etc, /usr and /var as private copies."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, Fanwire

BUILD_S_MAX = 3000
SET_UP = """
mount -t tmpfs layers "$1"
for folder in etc usr var; do
  mkdir "$1/$folder" "$1/$folder-work"
  layers="lowerdir=/$folder,upperdir=$1/$folder,workdir=$1/$folder-work"
  mount -t overlay $folder -o "$layers" /$folder
done
mount -t tmpfs run /run
mount -t tmpfs checkout "$2"
echo ready
read -r _
"""


def run(*command, status=0, env={}, **options):
    """Returns its standard output and error together."""
    done = subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        timeout=BUILD_S_MAX, env=os.environ | {"PYTHONPATH": ""} | env, **options,
    )
    assert done.returncode == status, done.stdout[-8000:]
    return done.stdout


class Machine:
    """The checkout and the host's systemd are out of its sight, and it ends with the test."""

    def __init__(self, folder):
        if os.geteuid() != 0:
            pytest.skip("needs root")
        self.folder = folder
        (folder / "layers").mkdir()
        self._keeper = subprocess.Popen(
            ["unshare", "--mount", "sh", "-ec", SET_UP, "-", folder / "layers", ROOT],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
        )
        assert self._keeper.stdout.readline() == b"ready\n"
        self.enter = ["nsenter", f"--target={self._keeper.pid}", "--mount", "env", "PYTHONPATH="]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._keeper.communicate()

    def path(self, inside):
        return Path(f"/proc/{self._keeper.pid}/root{inside}")

    def run(self, *command, **options):
        return run(*self.enter, *command, **options)

    def run_as(self, user, *command, **options):
        return self.run(*as_user(user), *command, **options)

    def commands(self, scratch):
        commands = Fanwire(scratch)
        commands.launcher = [*self.enter, "fanwire"]
        return commands


def as_user(user):
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", "--no-new-privs",
            "--bounding-set=-all"]
