"""Another program's model as a spec."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from likespec import outputs
from likespec.arrays import Floats
from likespec.export.array_file import ArrayFile
from likespec.export.conversion import Conversion, check_destination
from likespec.export.reading import read_model
from likespec.export.tidying import tidy_document
from likespec.export.yaml_text import yaml_text
from likespec.io.data.text import MIB
from likespec.problems import Place, mistake
from likespec.spec.source.limits import MAX_SPEC_BYTES

_MOST_INLINE = 16  # numbers of one array
_LIMIT = f"the limit of {MAX_SPEC_BYTES // MIB} MiB for a spec"


def to_spec(path: str | Path, **options: Any) -> "SpecConversion":
    """The model in a pyhf workspace, a datacard, an HS3 file or HistFactory XML, with the same likelihood.

    `options` are those of an `include`: measurement, patchset, patch, mass, strengths, analysis.
    """
    model = read_model(path := Path(path), options)
    if model is None:
        raise mistake(Place(str(path)), "this is already a spec", "export it with --to pyhf or --to hs3")
    chosen = (
        f", {name} {Path(value).name if name == 'patchset' else value}"
        for name, value in options.items()
        if value is not None
    )
    origin = "".join(c if c.isprintable() else " " for c in path.name + "".join(chosen))
    return SpecConversion(tidy_document(model[0]), model[1].inputs, model[1].notes, origin=origin)


@dataclass(frozen=True, kw_only=True)
class SpecConversion(Conversion):
    origin: str

    def text(self) -> str:
        """The spec with all its arrays inline."""
        if len((text := self._yaml(self.content)).encode()) > MAX_SPEC_BYTES:
            raise self._mistake(f"with its arrays inline this model is above {_LIMIT}", "write it to a file")
        return text

    def write(self, path: str | Path, *, force: bool = False) -> list[Path]:
        """Large arrays go into an .npz file of the same name."""
        check_destination(path := Path(path), self.inputs, force=force)
        if path.exists() and not path.is_file():  # a pipe or device has nothing beside it
            return super().write(path)
        if path.suffix.lower() in (".npz", ".json", ".xml", ".root"):
            hint = "end the name with .yaml, or export with --to pyhf or --to hs3"
            raise mistake(Place(str(path)), f"a spec is YAML, so its name cannot end with {path.suffix}", hint)
        beside = path.with_suffix(".npz")
        text, arrays = self._split(beside.name)
        if arrays:
            check_destination(beside, self.inputs, force=force)
        with outputs.replacing(path, self.inputs) as stream:
            stream.write(text)
            stream.flush()  # a full disk must show before the arrays of an older spec are replaced
            if arrays:
                with outputs.replacing(beside, self.inputs) as archive:
                    np.savez(archive, **arrays)  # type: ignore[arg-type]
        return [path, beside] if arrays else [path]

    def _split(self, name: str) -> tuple[bytes, dict[str, Floats]]:
        for most_inline in (_MOST_INLINE, _MOST_INLINE // 4):
            file = ArrayFile(name, most_inline)
            if len(text := self._yaml(file.emptied(self.content)).encode()) <= MAX_SPEC_BYTES:
                return text, file.arrays
        raise self._mistake(f"even without its arrays this model is above {_LIMIT}", "'include' it as it is")

    def _yaml(self, document: Mapping[str, Any]) -> str:
        try:
            return f"# Converted from {self.origin}\n{yaml_text(document)}"
        except UnicodeEncodeError as error:
            raise self._mistake(f"{error.object!a} is not valid Unicode, so YAML cannot hold it", "rename it") from None

    def _mistake(self, message: str, hint: str) -> Exception:
        return mistake(Place(str(self.inputs[0])), message, hint)
