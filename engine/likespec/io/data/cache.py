"""What took long to get from large files, kept on disk. A cache that cannot be used costs time, and is no error."""

import hashlib
import json
import os
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from likespec.io.data.text import MIB
from likespec.problems import Place, mistake
from likespec.workers.checkpoints import cache_folder

_DEFAULT_LIMIT_MIB = 1024
_LIMIT_VARIABLE = "LIKESPEC_CACHE_MIB"
_CHECKSUM = hashlib.sha256().digest_size
_BLOCK = 4096  # the least that an entry takes on disk
_ENDS = 16384  # bytes at either end of a file, where ROOT and Parquet keep what identifies it
# Seconds within which a file can change again and keep its times, if those have fractions and if they have none.
_FINE_TICK, _COARSE_TICK = 0.03, 2.0


def identity_of(path: Path) -> str | None:
    """Text that changes whenever the file does, or None if that cannot be promised.

    Unlike the time of modification, that of the last change of status cannot be set back by a program.
    """
    try:
        status = path.stat()
        tick = _FINE_TICK if status.st_ctime_ns % 10**9 else _COARSE_TICK
        wait = status.st_ctime + tick - time.time()
        if wait > tick:  # the file server's clock is ahead
            return None
        time.sleep(max(wait, 0))
        with path.open("rb") as stream:
            ends = hashlib.sha256(stream.read(_ENDS))
            stream.seek(max(status.st_size - _ENDS, 0))
            ends.update(stream.read(_ENDS))
        stamp = _stamp(status)
        return f"{path.resolve()!a} {stamp} {ends.hexdigest()}" if stamp == stamp_of(path) else None
    except OSError:
        return None


class Stamp(NamedTuple):
    inode: int
    size: int
    modified: int  # in nanoseconds
    changed: int


def stamp_of(path: Path) -> Stamp | None:
    try:
        return _stamp(path.stat())
    except OSError:  # as on a worker, which has a spec without its files
        return None


def _stamp(status: os.stat_result) -> Stamp:
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class Cache:
    """An entry is a description in JSON and any bytes. It is replaced whole, so that runs can share the folder."""

    def __init__(self) -> None:
        self._folder = cache_folder() / "ntuples"
        self._has_grown = False
        written = os.environ.get(_LIMIT_VARIABLE) or str(_DEFAULT_LIMIT_MIB)
        if not written.replace(".", "", 1).isdecimal():
            raise mistake(Place(_LIMIT_VARIABLE), f"'{written}' is no size in MiB", "0 turns the cache off")
        self.limit = float(written) * MIB

    def _path(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()}.entry"

    def get(self, key: str) -> tuple[Any, bytes] | None:
        path = self._path(key)
        try:
            stored = path.read_bytes() if self.limit else b""
        except OSError:
            return None
        if stored[:_CHECKSUM] != _checksum(key, stored[_CHECKSUM:]):
            return None
        with suppress(OSError):
            os.utime(path)
        description, _, contents = stored[_CHECKSUM:].partition(b"\n")
        return json.loads(description), contents

    def put(self, key: str, description: Any, contents: bytes = b"") -> None:
        body = json.dumps(description).encode() + b"\n" + contents
        if len(body) > self.limit:
            return
        draft = self._folder / f"{secrets.token_hex(8)}.part"
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._has_grown = True
            draft.write_bytes(_checksum(key, body) + body)
            draft.replace(self._path(key))

    def trim(self) -> None:
        """Remove what has gone unused the longest, until the rest is within the limit."""
        if not self._has_grown:
            return
        entries, total, self._has_grown = [], 0, False
        with suppress(OSError):
            for path in self._folder.iterdir():
                with suppress(OSError):  # another run may remove it
                    entries += [(path.stat(), path)] if path.suffix in (".entry", ".part") else []
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            total += max(status.st_size, _BLOCK)
            if total > self.limit:
                with suppress(OSError):
                    path.unlink()


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + b"\0" + body).digest()
