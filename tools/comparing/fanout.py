"""The sequencer with and without workers, and what its hot path must not do."""

from .kinds import Row


def rows() -> list[Row]:
    return []
