"""pip, from a wheel and from a git URL."""

import json
import zipfile

import pytest

from examples import TOPS
from harness import BINARY, data_file
from machine import run
from wire import manifest

PYTHON = "/usr/bin/python3"
# The folder and the flag are those with which ccache knows every object.
BUILDING = ["--no-build-isolation", "--no-index", "--no-deps", "--no-cache-dir",
            "--config-settings=builddir=build-wheel", "--config-settings=setup-args=-Dwerror=true"]
COUNT = """
import fanwire, json, sys
assert fanwire.__file__.startswith(sys.prefix + "/lib")
assert "librte" not in open("/proc/self/maps").read()
day = fanwire.read("iex", dir=sys.argv[1])
print(json.dumps([len(day), {chr(day[int(rows["sequence"][0]) - 1].payload[0]): len(rows)
                             for rows in day.iex().values()}]))
"""


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")
    run(BINARY, "--dir", folder, "import", "iex", data_file(TOPS), "--segment-size", "4MiB")
    return folder


@pytest.fixture
def python(tmp_path):
    """In a new virtual environment, which has the system's pip, NumPy and build tools."""
    run(PYTHON, "-m", "venv", "--without-pip", "--system-site-packages", tmp_path / "venv")
    return tmp_path / "venv/bin/python"


def assert_reads_the_capture(python, journal):
    expected = manifest(TOPS)
    counts = json.loads(run(python, "-Ic", COUNT, journal))
    assert counts == [expected["messages"], expected["messages_by_type"]]


def test_a_wheel_is_typed_and_reads_the_capture(clone, without_dpdk, python, journal, tmp_path):
    run(python, "-m", "pip", "wheel", *BUILDING, "-w", tmp_path, clone, env=without_dpdk)
    (wheel,) = tmp_path.glob("fanwire-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert all(name.startswith(("fanwire/", "fanwire-")) for name in archive.namelist())
        assert ".data/" not in "".join(archive.namelist())
        (metadata,) = (name for name in archive.namelist() if name.endswith("METADATA"))
        assert b"Requires-Dist: numpy" in archive.read(metadata)
    run(python, "-m", "pip", "install", "--no-index", wheel)
    assert_reads_the_capture(python, journal)

    program = "import fanwire\nfor message in fanwire.Subscriber('s'): reveal_type(message.payload)"
    assert "builtins.bytes" in run(python, "-m", "mypy", "--strict", "-c", program, cwd=tmp_path)


def test_pip_installs_from_a_git_url(git_url, without_dpdk, python, journal):
    run(python, "-m", "pip", "install", *BUILDING, f"git+{git_url}", env=without_dpdk)
    assert_reads_the_capture(python, journal)
