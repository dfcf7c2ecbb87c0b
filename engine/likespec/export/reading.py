"""What is to be converted."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from likespec.documents import LocatedDict
from likespec.inference.earlier_specs import EarlierSpecs
from likespec.io.data.files import DataFiles
from likespec.io.registry import read_foreign
from likespec.model.blinding import nominal_counts
from likespec.model.build import build_likelihood
from likespec.model.checks import check_model
from likespec.problems import Place, Problems, mistake, placed
from likespec.spec.build import build_spec
from likespec.spec.source.loading import Document, open_documents
from likespec.spec.types import Spec

Source = str | Path | Mapping[str, Any] | Spec


def read_model(path: Path, options: Mapping[str, Any]) -> tuple[dict[str, Any], Spec] | None:
    """Another program's model as a document and as a Spec, or None if the file is a spec.

    `options` are those of an `include`.
    """
    place, problems = Place(str(path)), Problems()
    given = {name: value for name, value in options.items() if value is not None}
    if ("patch" in given) != ("patchset" in given):
        raise mistake(place, "a patchset and the name of one of its patches must be given together")
    if given.get("strengths", "common") not in ("common", "per_process"):
        raise mistake(place, f"'{given['strengths']}' is no choice of strengths", "choose from common, per_process")
    if "patchset" in given:
        given["patchset"] = Path(given["patchset"])
    with closing(DataFiles()) as files:
        with placed(place):
            content = read_foreign(path, given, files, {})
        if content is None:
            return None
        (located := LocatedDict(place)).update(content)
        return content, build_spec(Document(located, place, {}), files, problems)


def read_spec(source: Source, options: Mapping[str, Any]) -> Spec:
    if isinstance(source, str | Path):
        model = read_model(Path(source), options)
        spec = model[1] if model else _single_spec(source)
    elif any(value is not None for value in options.values()):
        raise mistake(None, "options apply only to the file of another program's model")
    else:
        spec = source if isinstance(source, Spec) else _single_spec(source)
    check_model(spec, build_likelihood(spec, None))
    return spec


def _single_spec(source: str | Path | Mapping[str, Any]) -> Spec:
    problems = Problems()
    with closing(DataFiles()) as files:
        documents = open_documents(source, files, problems)
        if documents.points is not None:
            message = "a spec with a 'sweep' cannot be exported: it is one model for each point, but a file holds one"
            problems.add(Place(documents.document().place.file), message, "put the values of one point under 'define'")
        return build_spec(
            documents.document(), files, problems, earlier=EarlierSpecs(source), nominal_counts=nominal_counts
        )
