"""A wall clock of their own for some processes."""

import os
from pathlib import Path

import pytest

FAKETIME = Path("/usr/lib/x86_64-linux-gnu/faketime/libfaketimeMT.so.1")


class WallClock:
    """Steps the wall clock of the processes that have its `env`, and leaves the monotonic one."""

    def __init__(self, fanwire):
        if not FAKETIME.exists():
            pytest.skip("needs libfaketime")
        self._file = fanwire.file(b"+0\n")
        self.env = fanwire.environment(
            LD_PRELOAD=str(FAKETIME),
            FAKETIME_TIMESTAMP_FILE=str(self._file),
            FAKETIME_NO_CACHE="1",
            FAKETIME_DONT_FAKE_MONOTONIC="1",
            FAKETIME_FORCE_MONOTONIC_FIX="0",
            NO_FAKE_STAT="1",
            ASAN_OPTIONS=os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        )

    def set(self, offset):
        self._file.with_suffix(".new").write_text(f"{offset}\n")
        self._file.with_suffix(".new").replace(self._file)
