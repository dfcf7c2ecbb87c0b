"""Mappings and lists that remember where they were written.

A document is a tree of mappings, lists and scalars in the spec language. The functions here also take plain dicts,
lists and arrays, which know no places, so importers and the Python API need not use the located types.
"""

import enum
import gc
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from likespec.problems import Place

# The loop and sweep variables that are visible in a part of a document: {"p.res": 1.63, "mass": 500}.
Bindings = Mapping[str, float | str]

# A line and column in the container's own file, which is cheap to keep, or a whole place.
Spot = tuple[int, int] | Place


class _Broken(enum.Enum):
    BROKEN = "broken"


# Stands for a named entry whose mistake is already reported. The name exists; skip the entry and whatever needs it.
BROKEN = _Broken.BROKEN


class LocatedDict(dict[str, Any]):
    """A dict that knows the place of itself, of each key and of each value."""

    __slots__ = ("bindings", "key_spots", "place", "spots")

    def __init__(self, place: Place, bindings: Bindings | None = None) -> None:
        self.place = place
        self.bindings: Bindings = bindings or {}
        self.spots: dict[str, Spot] = {}
        self.key_spots: dict[str, Spot] = {}

    def put(self, key: str, value: Any, key_spot: Spot, spot: Spot | None = None) -> None:
        self[key] = value
        self.key_spots[key] = key_spot
        self.spots[key] = spot or key_spot

    def take(self, key: str, other: Mapping[str, Any], default: Place) -> None:
        """Copy an entry of another mapping, which keeps its places there."""
        self.put(key, other[key], key_place_of(other, key, default), place_of(other, key, default))

    def taking(self, other: Mapping[str, Any], keys: Iterable[str] | None = None) -> "LocatedDict":
        """This dict, once it has taken those of `keys` that `other` has; by default all."""
        for key in other if keys is None else filter(other.__contains__, keys):
            self.take(key, other, self.place)
        return self


class Assembled(LocatedDict):
    """A mapping whose entries were written in several places, each among its own loop variables."""

    __slots__ = ("bindings_by_key", "written")

    def __init__(self, place: Place, written: frozenset[str]) -> None:
        super().__init__(place)
        self.written = written  # the keys that stand at its own place
        self.bindings_by_key: dict[str, Bindings] = {}


class LocatedList(list[Any]):
    """A list that knows the place of itself and of each item."""

    __slots__ = ("bindings", "place", "spots")

    def __init__(self, place: Place, bindings: Bindings | None = None) -> None:
        self.place = place
        self.bindings: Bindings = bindings or {}
        self.spots: list[Spot] = []

    def put(self, value: Any, spot: Spot) -> None:
        self.append(value)
        self.spots.append(spot)


def place_of(container: Any, key: str | int, default: Place) -> Place:
    """Where the value under `key` starts; for a quoted string, that is inside the quotes."""
    if isinstance(container, LocatedDict) and isinstance(key, str):
        return _place_at(container.spots.get(key), container.place)
    if isinstance(container, LocatedList) and isinstance(key, int):
        return _place_at(container.spots[key] if key < len(container.spots) else None, container.place)
    return default


def key_place_of(container: Any, key: str | int, default: Place) -> Place:
    """Where `key` itself is written. The items of a list have no key, so theirs is the item's place."""
    if isinstance(container, LocatedDict) and isinstance(key, str):
        return _place_at(container.key_spots.get(key), container.place)
    return place_of(container, key, default)


def bindings_of(container: Any, key: Any = None) -> Bindings:
    """The loop and sweep variables that the strings directly inside `container` may use, or that under `key`."""
    if isinstance(container, Assembled):
        return container.bindings_by_key.get(key, {})
    return container.bindings if isinstance(container, LocatedDict | LocatedList) else {}


@contextmanager
def collector_paused() -> Iterator[None]:
    """A document has no cycles, and searching a large one for them takes as long as making it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _place_at(spot: Spot | None, owner: Place) -> Place:
    if isinstance(spot, tuple):
        return Place(owner.file, *spot, owner.within, owner.source, owner.point)
    return spot or owner
