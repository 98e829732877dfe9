"""Keeps a forked child off its parent's engines, publishers and subscribers."""

import ctypes
import os
import weakref
from typing import Any, NoReturn

from ._native import Error

_owners: "weakref.WeakKeyDictionary[object, str]" = weakref.WeakKeyDictionary()


class _Inherited:
    def close(self) -> None:
        """The parent's to close."""

    def __getattr__(self, name: str) -> NoReturn:
        raise Error("it belongs to the parent process; a forked child must make its own")


def guard(owner: object, attribute: str) -> None:
    """In a child, the native object in that attribute is neither used nor destroyed."""
    _owners[owner] = attribute


def _disown() -> None:
    owners: list[tuple[Any, str]] = list(_owners.items())
    _owners.clear()
    for owner, attribute in owners:
        # Its destructor would end the parent's connection, and join threads that are not here.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(getattr(owner, attribute)))
        setattr(owner, attribute, _Inherited())
        if hasattr(owner, "_finalizer"):
            owner._finalizer.detach()


os.register_at_fork(after_in_child=_disown)
