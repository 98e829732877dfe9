import pytest

pytest.register_assert_rewrite("harness")

from harness import Fanwire  # noqa: E402


@pytest.fixture
def fanwire():
    yield from Fanwire.in_scratch_folder()


@pytest.fixture
def engine(fanwire):
    """Hosts the stream "s"."""
    return fanwire.serve("s", "--segment-size", "4MiB")
