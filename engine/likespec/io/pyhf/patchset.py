"""pyhf patchsets: named RFC 6902 patches, each of which adds one signal point to a background workspace."""

import hashlib
import json
from typing import Any

import jsonpatch
import jsonpointer

from likespec.io.json_checks import check_version, fields, is_finite, items, named, shown
from likespec.problems import Place, Problems, inside, mistake, placed, suggest

MAX_OPERATIONS = 100_000
# Copying a part into itself doubles it, so a short patch could describe an enormous workspace.
MAX_COPIED_VALUES = 1_000_000

_DIGESTS = ("sha256", "md5")


class _Shared(dict[str, Any]):
    """Spares jsonpatch its deep copy of an added value, which is needless as nothing is changed in place."""

    def __deepcopy__(self, _: Any) -> dict[str, Any]:
        return dict(self)


class Patchset:
    """`names` lists the patches in file order, and `labels` the coordinates that each of them has."""

    def __init__(self, content: Any, place: Place) -> None:
        self._place = place
        self._values: dict[str, tuple[float | str, ...]] = {}
        self._operations: dict[str, list[Any]] = {}
        with placed(place) as problems:
            fields(content, "the patchset", ("metadata", "patches"), ("version",))
            check_version(content)
            self._digests, self.labels = _read_metadata(content["metadata"])
            self._read_patches(items(content["patches"], "'patches'"), problems)
        self.names = tuple(self._values)

    def _read_patches(self, patches: list[Any], problems: Problems) -> None:
        for position, patch in enumerate(patches, 1):
            fields(patch, f"patch number {position}", ("metadata", "patch"))
        operations = {id(patch["metadata"]): patch["patch"] for patch in patches}
        owners: dict[tuple[float | str, ...], str] = {}
        for name, metadata in named([patch["metadata"] for patch in patches], "patch", self._place, problems):
            with problems.collecting(inside(self._place, f"patch '{name}'")):
                self._operations[name] = items(operations[id(metadata)], "'patch'", may_be_empty=True)
                if len(self._operations[name]) > MAX_OPERATIONS:
                    raise mistake(None, f"the patch has more than the limit of {MAX_OPERATIONS:,} operations")
                values = self._values[name] = tuple(items(metadata.get("values"), "'values'"))
                if len(values) != len(self.labels) or not all(isinstance(v, str) or is_finite(v) for v in values):
                    raise mistake(None, f"'values' must hold a number or word for each of {', '.join(self.labels)}")
                if owners.setdefault(values, name) != name:
                    raise mistake(None, f"the patch '{owners[values]}' has the same 'values'")

    def values(self, name: str) -> tuple[float | str, ...]:
        """The coordinates of a patch, in the order of `labels`."""
        self._check_name(name)
        return self._values[name]

    def verify(self, workspace: dict[str, Any]) -> None:
        """Refuse a workspace other than the one that the patches were made for."""
        canonical = json.dumps(workspace, sort_keys=True, ensure_ascii=False).encode(errors="surrogatepass")
        for algorithm, stated in self._digests.items():
            found = hashlib.new(algorithm, canonical, usedforsecurity=False).hexdigest()
            if found != stated.lower():
                message = f"the patchset is for a workspace with the {algorithm} digest {stated}, not {found}"
                raise mistake(self._place, message, "use the unchanged background workspace published with it")

    def apply(self, workspace: dict[str, Any], name: str) -> dict[str, Any]:
        """The patched workspace, which shares with `workspace` every container that the patch leaves alone."""
        self._check_name(name)
        patched, budget = workspace, MAX_COPIED_VALUES
        for position, operation in enumerate(self._operations[name], 1):
            try:
                if not isinstance(operation, dict):
                    raise ValueError(f"an operation must be an object, not {shown(operation)}")
                jsonpatch.JsonPatch([operation])
                if operation["op"] == "copy":
                    budget -= _count_values(_source(patched, operation))
                    if budget < 0:
                        raise ValueError(f"it copies more than the limit of {MAX_COPIED_VALUES:,} values")
                patched = _applied(patched, operation)
            except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, ValueError, TypeError) as error:
                place = inside(self._place, f"patch '{name}'", f"operation {position}")
                raise mistake(place, f"the patch does not apply: {str(error)[:160]}") from None
        return patched

    def _check_name(self, name: str) -> None:
        if name not in self._values:
            raise mistake(None, f"the patchset '{self._place.file}' has no patch '{name}'", suggest(name, self.names))


def _read_metadata(metadata: Any) -> tuple[dict[str, str], tuple[str, ...]]:
    if not isinstance(metadata, dict):
        raise mistake(None, f"'metadata' must be an object, not {shown(metadata)}")
    digests = fields(metadata.get("digests"), "'digests'", (), _DIGESTS)
    if not digests or not all(isinstance(digest, str) for digest in digests.values()):
        raise mistake(None, "'digests' must give the sha256 or md5 digest of the background workspace")
    labels = tuple(items(metadata.get("labels"), "'labels'"))
    if not all(isinstance(label, str) for label in labels) or len(set(labels)) < len(labels):
        raise mistake(None, "'labels' must be distinct names")
    return digests, labels


def _source(document: Any, operation: dict[str, Any]) -> Any:
    if not isinstance(operation.get("from"), str) or operation["from"].endswith("/-"):
        raise ValueError(f"'{operation['op']}' needs the path of an existing value in 'from'")
    return jsonpointer.resolve_pointer(document, operation["from"])


def _count_values(value: Any) -> int:
    values = [value]
    for each in values:
        if isinstance(each, dict | list):
            values.extend(each.values() if isinstance(each, dict) else each)
    return len(values)


def _applied(document: Any, operation: dict[str, Any]) -> Any:
    if operation["op"] in ("move", "copy"):
        value = _source(document, operation)
        if operation["op"] == "move":
            if operation["path"].startswith(operation["from"] + "/"):
                raise ValueError("a value cannot be moved into itself")
            # In two steps, because the removal can shift the indices along the target's path.
            document = _applied(document, {"op": "remove", "path": operation["from"]})
        operation = {"op": "add", "path": operation["path"], "value": value}
    if isinstance(operation.get("value"), dict) and operation["op"] != "test":
        operation = operation | {"value": _Shared(operation["value"])}
    return jsonpatch.apply_patch(_copied_along(document, operation["path"]), [operation], in_place=True)


def _copied_along(document: Any, path: str) -> Any:
    """A document with fresh containers from its root down to the one that `path` ends in."""
    pointer = jsonpointer.JsonPointer(path)
    root = container = _shallow_copy(document, path)
    for step in pointer.parts[:-1]:
        key = pointer.get_part(container, step)
        try:
            container[key] = _shallow_copy(container[key], path)
        except (LookupError, TypeError):
            raise ValueError(f"the workspace has no '{step}' on the path '{path}'") from None
        container = container[key]
    return root


def _shallow_copy(container: Any, path: str) -> Any:
    if not isinstance(container, dict | list):
        raise ValueError(f"the path '{path}' leads through a plain value")
    return container.copy()
