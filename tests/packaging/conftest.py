import os
import shutil
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "machine", "examples")

from harness import ROOT  # noqa: E402
from machine import Machine, run  # noqa: E402


@pytest.fixture(scope="session")
def git_url(tmp_path_factory):
    """Of a repository that has the working tree as its one commit."""
    repository = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in ["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]:
        run("git", *command, cwd=repository)
    return repository.as_uri()


@pytest.fixture(scope="session")
def clone(git_url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone") / "fanwire"
    run("git", "clone", git_url, folder)
    return folder


@pytest.fixture(scope="session")
def without_dpdk(tmp_path_factory):
    """An environment in which pkg-config knows every library but DPDK."""
    folder = tmp_path_factory.mktemp("pkgconfig")
    for place in run("pkg-config", "--variable=pc_path", "pkg-config").strip().split(":"):
        for file in Path(place).glob("*.pc"):
            if "dpdk" not in file.name and not (folder / file.name).exists():
                (folder / file.name).symlink_to(file)
    return {"PKG_CONFIG_LIBDIR": str(folder)}


@pytest.fixture(scope="session")
def debs(clone, tmp_path_factory):
    # debhelper has a HOME and a locale of its own, and with either, ccache would start afresh.
    cache = run("ccache", "--get-config", "cache_dir").strip()
    locale = f"LC_ALL={os.environ['LC_ALL']}" if "LC_ALL" in os.environ else "-u LC_ALL"
    shim = tmp_path_factory.mktemp("bin") / "ccache"
    shim.write_text(f'#!/bin/sh\nexec env {locale} {shutil.which("ccache")} "$@"\n')
    shim.chmod(0o755)
    run("dpkg-buildpackage", "--build=binary", "--no-sign", cwd=clone,
        env={"CCACHE_DIR": cache, "PATH": f"{shim.parent}:{os.environ['PATH']}",
             "DPKG_DEB_COMPRESSOR_TYPE": "none"})
    return sorted(clone.parent.glob("*.deb"))


@pytest.fixture(scope="session")
def debian(debs, tmp_path_factory):
    """A machine that has the packages."""
    with Machine(tmp_path_factory.mktemp("debian")) as machine:
        machine.run("dpkg", "--install", "--no-triggers", "--path-include=*", *debs)
        machine.run("ldconfig")
        yield machine


@pytest.fixture
def installed(debian, tmp_path):
    """The packaged command."""
    commands = debian.commands(tmp_path)
    yield commands
    commands.close()
