import pytest

import fanwire
from harness import Fanwire, data_file
from samples import TOPS


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """The command, which shares its folder of streams with the package."""
    commands = Fanwire(tmp_path)
    monkeypatch.setenv("FANWIRE_DIR", str(commands.dir))
    yield commands
    commands.close()


@pytest.fixture
def stream(cli):
    """The stream "s", hosted in this process."""
    with fanwire.Engine() as engine:
        yield engine.open("s", segment_bytes=4 << 20)


@pytest.fixture
def tops(cli):
    """The real capture, as the stream "iex", with no engine."""
    cli.run("import", "iex", data_file(TOPS), "--segment-size", "4MiB")
