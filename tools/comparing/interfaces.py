"""Each interface, on inputs that nothing was tuned to."""

from .kinds import Row


def rows() -> list[Row]:
    return []
