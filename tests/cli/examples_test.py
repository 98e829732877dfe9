"""The first programs that the manual shows."""

import pytest

from harness import BINARY, ROOT


@pytest.mark.parametrize("name", ["publish", "subscribe"])
def test_the_manual_shows_the_example_whole_and_it_fits_15_lines(name):
    source = (ROOT / "tools" / "examples" / f"{name}.cpp").read_text()
    assert source in (ROOT / "docs" / "api.md").read_text()
    assert len(source.splitlines()) <= 15


def test_the_subscriber_gets_history_and_then_the_next_run_of_the_publisher(fanwire):
    def start(name):
        fanwire.launcher = [BINARY.parents[1] / "examples" / f"example-{name}"]
        return fanwire.start()

    start("publish").wait()
    subscriber = start("subscribe")
    subscriber.wait_for_lines(1)
    start("publish").wait()
    subscriber.wait_for_lines(2)
    assert subscriber.out == b"1 AAPL bid 227.15\n3 AAPL bid 227.15\n"
