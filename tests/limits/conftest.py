import pytest

pytest.register_assert_rewrite("harness", "caps")

from caps import Capped  # noqa: E402


@pytest.fixture
def fanwire():
    yield from Capped.in_scratch_folder()
