"""What a set of results came from."""

import hashlib
import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from likespec.spec.types import Spec

_LIBRARIES = ("likespec", "numpy", "scipy", "iminuit")


def provenance(spec: Spec, settings: Any) -> dict[str, Any]:
    """Files are named relative to the spec, so that the record is the same in every checkout."""
    folder = Path(spec.file).parent
    return {
        "spec": Path(spec.file).name,
        "inputs": {Path(os.path.relpath(path, folder)).as_posix(): _digest(path) for path in spec.inputs},
        "set": dict(settings),
        "blind": [name for name, channel in spec.channels.items() if channel.blind],
        "versions": {"python": platform.python_version(), **{name: metadata.version(name) for name in _LIBRARIES}},
    }


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return f"sha256:{hashlib.file_digest(stream, 'sha256').hexdigest()}"
