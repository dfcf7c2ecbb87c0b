"""What a set of results came from."""

import hashlib
import os
import platform
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from importlib import metadata
from pathlib import Path
from typing import Any

from likespec.inference.open_digest import open_digest
from likespec.io.data.cache import Cache, identity_of, stamp_of
from likespec.spec.source.inference_schemas import kind_schemas
from likespec.spec.types import Spec
from likespec.stats.toys.engine import seed_or_default
from likespec.workers.threads import usable_cores

_LIBRARIES = ("likespec", "numpy", "scipy", "iminuit")
_WORTH_KEEPING = 2**22  # bytes of a file whose digest the cache keeps
_BLOCK = 2**20
_TEXT_SAMPLE = 8000  # git takes a file for text unless this many of its first bytes hold a zero


class Inputs:
    """The files of a spec that was just read. Digests wait until they are asked for, since files can be large."""

    def __init__(self, spec: Spec, points: Sequence[Spec] = ()) -> None:
        """`points` are the specs of a sweep."""
        self._spec, self._points, self._folder = spec, points or [spec], Path.cwd()
        self._mixed = [path for path in spec.inputs if holds_hidden_data(spec, path)]
        self._stamps = {path: stamp_of(path) for path in spec.inputs if path not in self._mixed}
        self._mixed = [path for path in self._mixed if path in spec.partly_blind_files or path not in spec.blind_files]

    @cached_property
    def digests(self) -> dict[str, str | None]:
        """None for a file that is no longer the one that was read."""
        found = self._large_digests()
        return {
            input_name(self._spec, path): found[path] if path in found else self._digest_if_unchanged(path)
            for path in self._stamps
        } | dict.fromkeys(
            (input_name(self._spec, path) for path in self._mixed), open_digest(self._points) if self._mixed else None
        )

    def _large_digests(self) -> dict[Path, str | None]:
        if not (large := [path for path, stamp in self._stamps.items() if stamp and stamp.size >= _WORTH_KEEPING]):
            return {}
        cache = Cache()
        with ThreadPoolExecutor(usable_cores()) as threads:
            found = dict(zip(large, threads.map(partial(self._digest_if_unchanged, cache=cache), large), strict=True))
        cache.trim()
        return found

    def _digest_if_unchanged(self, path: Path, cache: Cache | None = None) -> str | None:
        key = cache and (identity := identity_of(self._folder / path)) and f"sha256 {identity}"
        kept = cache.get(key) if cache and key else None
        try:
            digest = kept[0] if kept else _digest(self._folder / path)
        except OSError:
            return None
        if stamp_of(self._folder / path) != self._stamps[path]:
            return None
        if cache and key and not kept:
            cache.put(key, digest)
        return digest


def provenance(spec: Spec, inputs: Inputs, settings: Any) -> dict[str, Any]:
    python = {name.removesuffix("()"): function.python for name, function in spec.functions.items() if function.python}
    shifted = [name for name, parameter in spec.parameters.items() if parameter.blind]
    return {
        "spec": Path(spec.file).name,
        "inputs": dict(inputs.digests),
        "set": dict(settings),
        "blind": [name for name, channel in spec.channels.items() if channel.hides_data],
        **({"blind_parameters": shifted} if shifted else {}),
        **({"functions": python} if python else {}),
        "seeds": {
            name: seed_or_default(inference.options.get("seed"))
            for name, inference in spec.inferences.items()
            if kind_schemas()[inference.kind].draws_toys
        },
        "versions": {"python": platform.python_version(), **{name: metadata.version(name) for name in _LIBRARIES}},
    }


def holds_hidden_data(spec: Spec, path: Path) -> bool:
    """Under any of its spellings."""
    hiding = (*spec.partly_blind_files, *spec.blind_files)
    return path in hiding or any(other.name == path.name and other.resolve() == path.resolve() for other in hiding)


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
