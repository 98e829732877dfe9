import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "caps")

from caps import Capped  # noqa: E402


@pytest.fixture
def fanwire():
    with tempfile.TemporaryDirectory(prefix="fanwire-test-") as scratch:
        commands = Capped(Path(scratch))
        yield commands
        commands.close()
