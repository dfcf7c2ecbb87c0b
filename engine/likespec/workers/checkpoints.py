"""Finished chunks of a long run, kept on disk until the run succeeds."""

import os
import time
from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from likespec.outputs import replacing
from likespec.problems import InputError
from likespec.workers.digest import code_version, digest

_WORTH_KEEPING = 2.0  # seconds into a run
_ABANDONED = 30 * 86400


def cache_folder() -> Path:
    from platformdirs import user_cache_dir

    return Path(os.environ.get("LIKESPEC_CACHE") or user_cache_dir("likespec"))


@cache
def _library_versions() -> list[str]:
    return [metadata.version(name) for name in ("numpy", "scipy", "iminuit")]


class Work:
    """One call of `Workers.map`. Its digest is computed only if a chunk is looked for or written."""

    def __init__(self, function: Any, shared: Any) -> None:
        self._definition = function, shared

    @cached_property
    def _digest(self) -> str:
        return digest((code_version(), _library_versions(), self._definition))

    def file_name(self, task: Any) -> str:
        return f"{digest((self._digest, task))}.npz"


class Checkpoints:
    """Those of one run. A cache that cannot be read or written costs time on a rerun, and is no error."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._unsaved: list[tuple[Work, Any, Any]] = []
        self._used: list[Path] = []

    @cached_property
    def _folder(self) -> Path:
        return cache_folder() / "chunks"

    @cached_property
    def _left_over(self) -> set[str]:
        names = set()
        with suppress(OSError):
            for path in self._folder.glob("*.npz"):
                if time.time() - path.stat().st_mtime > _ABANDONED and len(path.stem) == 64:
                    path.unlink()
                else:
                    names.add(path.name)
        return names

    def find(self, work: Work, task: Any) -> Any:
        """The result that an earlier run left, or None."""
        if not self._left_over or (name := work.file_name(task)) not in self._left_over:
            return None
        self._used.append(path := self._folder / name)
        with suppress(OSError, ValueError, EOFError, BadZipFile), path.open("rb") as stream, np.load(stream) as arrays:
            return arrays["whole"] if "whole" in arrays else tuple(arrays.values())
        return None

    def keep(self, work: Work, task: Any, result: Any) -> None:
        self._unsaved.append((work, task, result))
        if time.monotonic() - self._started < _WORTH_KEEPING:
            return
        unsaved, self._unsaved = self._unsaved, []
        with suppress(OSError, InputError):
            self._folder.mkdir(parents=True, exist_ok=True)
            for chunk in unsaved:
                self._write(*chunk)

    def _write(self, work: Work, task: Any, result: Any) -> None:
        parts = result if type(result) is tuple else (result,)
        if not all(type(part) is np.ndarray and not part.dtype.hasobject for part in parts):
            raise TypeError("a resumable task must return an array or a plain tuple of arrays")
        self._used.append(path := self._folder / work.file_name(task))
        with replacing(path) as stream:
            if parts is result:
                np.savez(stream, *parts)
            else:
                np.savez(stream, whole=result)

    def discard(self) -> None:
        with suppress(OSError):
            for path in self._used:
                path.unlink(missing_ok=True)
