"""Each job at its usual size and at ten times it."""

from .kinds import Row


def rows() -> list[Row]:
    return []
