"""Changed copies of a document's parts, which other includes and other points of a sweep share."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeVar

from likespec.documents import LocatedDict, bindings_of
from likespec.problems import Place

T = TypeVar("T")


def copy_of(mapping: Mapping[str, Any], default: Place) -> LocatedDict:
    return LocatedDict(getattr(mapping, "place", default), bindings_of(mapping)).taking(mapping)


class Revisions:
    """A copy that comes out as it did at the point before is the same object again, so that it is built only once."""

    def __init__(self) -> None:
        self._previous: dict[Hashable, Any] = {}

    def kept(self, path: Hashable, copy: T) -> T:
        previous = self._previous.get(path)
        if previous is None or _identities(previous) != _identities(copy):
            self._previous[path] = copy
        return self._previous[path]

    def changed(self, path: Hashable, mapping: Mapping[str, Any], values: Mapping[str, Any], default: Place) -> Any:
        """`mapping` with these values in place of its own; itself if they are its own."""
        if all(mapping.get(key) is value for key, value in values.items()):
            return mapping
        copy = copy_of(mapping, default)
        copy.update(values)
        return self.kept(path, copy)


def _identities(part: Any) -> list[Any]:
    entries = part.items() if isinstance(part, dict) else enumerate(part)
    return [part.bindings, *((key, id(value), bindings_of(part, key)) for key, value in entries)]
