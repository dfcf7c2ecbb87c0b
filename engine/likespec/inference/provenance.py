"""What a set of results came from."""

import hashlib
import os
import platform
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from likespec.spec.source.inference_schemas import kind_schemas
from likespec.spec.types import Spec
from likespec.stats.toys.engine import seed_or_default

_LIBRARIES = ("likespec", "numpy", "scipy", "iminuit")
_BLOCK = 2**20
_TEXT_SAMPLE = 8000  # git takes a file for text unless this many of its first bytes hold a zero


class Inputs:
    """The files of a spec that was just read. Digests wait until they are asked for, since files can be large."""

    def __init__(self, spec: Spec) -> None:
        self._spec, self._folder = spec, Path.cwd()
        self._stamps = {path: _stamp(path) for path in spec.inputs if path not in spec.blind_files}

    @cached_property
    def digests(self) -> dict[str, str | None]:
        """None for a file that is no longer the one that was read."""
        return {input_name(self._spec, path): self._digest_if_unchanged(path) for path in self._stamps}

    def _digest_if_unchanged(self, path: Path) -> str | None:
        try:
            digest = _digest(self._folder / path)
        except OSError:
            return None
        return digest if _stamp(self._folder / path) == self._stamps[path] else None


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:  # as on a worker, which has the spec without its files
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def provenance(spec: Spec, inputs: Inputs, settings: Any) -> dict[str, Any]:
    python = {name.removesuffix("()"): function.python for name, function in spec.functions.items() if function.python}
    return {
        "spec": Path(spec.file).name,
        "inputs": dict(inputs.digests),
        "set": dict(settings),
        "blind": [name for name, channel in spec.channels.items() if channel.blind],
        **({"functions": python} if python else {}),
        "seeds": {
            name: seed_or_default(inference.options.get("seed"))
            for name, inference in spec.inferences.items()
            if kind_schemas()[inference.kind].draws_toys
        },
        "versions": {"python": platform.python_version(), **{name: metadata.version(name) for name in _LIBRARIES}},
    }


def input_name(spec: Spec, path: Path) -> str:
    """Relative to the spec, so that it is the same in every checkout."""
    return Path(os.path.relpath(path, Path(spec.file).parent)).as_posix()


def _digest(path: Path) -> str:
    """Text counts with LF for CRLF, since git may convert one into the other."""
    total = hashlib.sha256()
    with path.open("rb") as stream:
        is_text = b"\0" not in stream.read(_TEXT_SAMPLE)
        stream.seek(0)
        while block := stream.read(_BLOCK):
            if is_text and block.endswith(b"\r") and stream.peek(1).startswith(b"\n"):
                block += stream.read(1)
            total.update(block.replace(b"\r\n", b"\n") if is_text else block)
    return f"sha256:{total.hexdigest()}"
