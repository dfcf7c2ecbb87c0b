"""Picks the importer for a model file."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likespec.io.data.files import DataFiles
from likespec.io.data.text import content_suffix
from likespec.problems import Place, mistake

if TYPE_CHECKING:
    from likespec.io.pyhf.patchset import Patchset

# What importers keep between calls, so that the points of a sweep share what they have in common.
Memo = dict[Any, Any]


def read_foreign(path: Path, options: Mapping[str, Any], files: DataFiles, memo: Memo) -> dict[str, Any] | None:
    """The model in `path` as a document in the spec language, or None if the file is itself a spec.

    `options` are those of the `include` item, without `file`; `patchset` is already a whole path.
    """
    suffix = content_suffix(path)
    if suffix == ".xml":
        from likespec.io.xml.document import xml_document

        _check_options(options, ("measurement",), "HistFactory XML")
        return xml_document(path, files, options.get("measurement"))
    if suffix == ".json":
        content = files.json(path)
        if not (isinstance(content, dict) and "likespec" in content):
            return _from_json(content, path, options, files, memo)
    elif suffix not in (".yaml", ".yml"):
        from likespec.io.combine.document import datacard_document, is_datacard

        if is_datacard(path, files):
            _check_options(options, ("mass", "strengths"), "a Combine datacard")
            return datacard_document(path, files, **options)
    _check_options(options, (), "a likespec spec")
    return None


def open_patchset(path: Path, files: DataFiles, memo: Memo) -> "Patchset":
    from likespec.io.pyhf.patchset import Patchset

    if ("patchset", path) not in memo:
        memo["patchset", path] = Patchset(files.json(path), Place(str(path)))
    return memo["patchset", path]


def _from_json(content: Any, path: Path, options: Mapping[str, Any], files: DataFiles, memo: Memo) -> dict[str, Any]:
    from likespec.io.pyhf.workspace import is_workspace, workspace_document

    if is_workspace(content):
        _check_options(options, ("measurement", "patchset", "patch"), "a pyhf workspace")
        if "patchset" in options:
            patchset = open_patchset(options["patchset"], files, memo)
            if (verified := ("verified", options["patchset"], path)) not in memo:
                patchset.verify(content)
                memo[verified] = True
            content = patchset.apply(content, options["patch"])
        return workspace_document(content, Place(str(path)), options.get("measurement"), memo)
    if isinstance(content, dict) and ("distributions" in content or "likelihoods" in content):
        from likespec.io.hs3.document import hs3_document

        _check_options(options, ("analysis",), "an HS3 file")
        return hs3_document(content, Place(str(path)), options.get("analysis"))
    if isinstance(content, dict) and "patches" in content:
        hint = "include its workspace, as in {file: WORKSPACE, patchset: PATCHSET, patch: NAME}"
        raise mistake(None, f"'{path}' is a patchset, not a model", hint)
    hint = "a spec has the key 'likespec', a pyhf workspace a list of 'channels', and an HS3 file 'distributions'"
    raise mistake(None, f"'{path}' is not a model in a known format", hint)


def _check_options(options: Mapping[str, Any], valid: Collection[str], kind: str) -> None:
    for name in options:
        if name not in valid:
            raise mistake(None, f"the option '{name}' does not apply to {kind}", "remove it")
