"""A converted model, and its files."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from likespec import outputs
from likespec.io.data.text import is_compressed
from likespec.problems import Place, mistake


@dataclass(frozen=True)
class Conversion:
    """`content` is the model as plain mappings and lists. `notes` tell how it differs from its source."""

    content: dict[str, Any]
    inputs: tuple[Path, ...]
    notes: tuple[str, ...] = ()

    def text(self) -> str:
        return json.dumps(self.content, indent=1, allow_nan=False) + "\n"

    def write(self, path: str | Path, *, force: bool = False) -> list[Path]:
        """Returns the files that were written. One that exists is replaced only with `force`, and an input never."""
        check_destination(path := Path(path), self.inputs, force=force)
        outputs.write_text(path, self.text(), self.inputs)
        return [path]


def check_destination(path: Path, inputs: Iterable[Path], *, force: bool) -> None:
    outputs.check_output(path, inputs)
    if path.is_file() and not force:
        raise mistake(Place(str(path)), "this file exists", "replace it with --force, or choose another name")
    if is_compressed(path):
        raise mistake(Place(str(path)), "the output is not compressed", f"leave out '{path.suffix}'")
