"""Where a stream is, and what it holds."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple

from . import _native
from ._native import Remote

Path = str | os.PathLike[str]


class Range(NamedTuple):
    """Before the first message, the sequences and times are 0."""

    first_sequence: int
    last_sequence: int
    first_time: int
    last_time: int
    bytes: int


@dataclass(frozen=True)
class Etcd:
    """How to reach a cascade's etcd. `endpoints` are URLs, with commas between them."""

    endpoints: str
    prefix: str | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    user: str = ""
    password: str = field(default="", repr=False)


def connect(
    *addresses: str,
    etcd: str | Etcd | None = None,
    secret_file: Path | None = None,
    timeout: float = 3,
    keep_trying: bool = False,
) -> Remote:
    """The way to streams on other hosts: each `HOST:PORT` in turn, or a cascade's etcd.

    Subscribing waits `timeout` seconds for an address to answer, and then raises Error. With
    `keep_trying` it returns at once, and an "engine_lost" event says what is wrong.
    """
    if not timeout > 0:
        raise ValueError(f"the timeout is {timeout}, and must be above 0")
    options = _native.EtcdOptions()
    if etcd is not None:
        given = Etcd(etcd) if isinstance(etcd, str) else etcd
        options.endpoints = [given.endpoints]
        options.prefix = given.prefix or options.prefix
        options.user, options.password = given.user, given.password
        options.set_files(*map(_file_of, (given.ca_file, given.cert_file, given.key_file)))
    timeout_ns = int(min(timeout * 1e9, 2**60))
    return Remote(list(addresses), options, _file_of(secret_file), timeout_ns, keep_trying)


def read_range(stream: str, *, dir: Path | None = None, remote: Remote | None = None) -> Range:
    """What the journal holds, with or without an engine."""
    return Range(*source_of(stream, dir, remote).range())


def source_of(stream: str, dir: Path | None, remote: Remote | None) -> _native.Source:
    return _native.Source(stream, folder_of(dir), remote)


def folder_of(dir: Path | None) -> bytes:
    return _native.default_dir() if dir is None else path_bytes(dir)


def _file_of(path: Path | None) -> bytes:
    return b"" if path is None else path_bytes(path)


def path_bytes(path: Path) -> bytes:
    name = os.fsencode(os.path.expanduser(path))
    if not name or b"\0" in name:
        raise ValueError(f"{path!r} is not a path")
    return name
