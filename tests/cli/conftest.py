import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Fanwire  # noqa: E402


@pytest.fixture
def fanwire():
    with tempfile.TemporaryDirectory(prefix="fanwire-test-") as scratch:
        commands = Fanwire(Path(scratch))
        yield commands
        commands.close()


@pytest.fixture
def engine(fanwire):
    """Hosts the stream "s"."""
    return fanwire.serve("s", "--segment-size", "4MiB")
