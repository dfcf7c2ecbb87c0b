"""Whether two files mean the same by one name, and what it means once the including file has redefined it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from likespec.documents import BROKEN, Bindings, LocatedDict, bindings_of
from likespec.problems import Place
from likespec.spec.source.tables import path_in

_STANDARD_NORMAL = {"mean": 0, "sigma": 1}
_COSMETIC = frozenset({"label", "description", "unit"})


@dataclass(frozen=True, slots=True)
class Entry:
    section: str
    value: Any
    key_place: Place
    place: Place
    bindings: Bindings


def redefined(old: Entry, new: Entry) -> Entry:
    """An entry under `parameters` adjusts a nuisance, but not its constraint, or a parameter if it has no value."""
    if new.section != "parameters" or old.value is BROKEN or new.value is BROKEN:
        return new
    changes = _long_form(new)
    if old.section == "parameters" and "value" in changes:
        return new
    base = _long_form(old)
    joined = LocatedDict(new.place, {**base.bindings, **changes.bindings}).taking(base).taking(changes)
    return Entry(old.section, joined, new.key_place, new.place, {})


def agree(first: Entry, second: Entry) -> bool:
    if first.value is BROKEN or second.value is BROKEN:
        return True
    return first.section == second.section and same(_essentials(first), _essentials(second))


def same(first: Any, second: Any) -> bool:
    """Whether two mappings or lists hold equal values, given their variables and the folders of their files."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_same_item(first, second, key) for key in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(_same_item(first, second, i) for i in range(len(first)))
    return np.array_equal(np.asarray(first, dtype=object), np.asarray(second, dtype=object))


def _same_item(first: Any, second: Any, key: str | int) -> bool:
    one, other = first[key], second[key]
    if not (isinstance(one, str) and isinstance(other, str)):
        return one is other or same(one, other)
    if key == "file":
        return path_in(first, key, Place("")).resolve() == path_in(second, key, Place("")).resolve()
    used, used_by_other = ({name: v for name, v in bindings_of(c).items() if name in one} for c in (first, second))
    return one.split() == other.split() and used == used_by_other


def _long_form(entry: Entry) -> LocatedDict:
    if isinstance(entry.value, dict):
        return LocatedDict(entry.place, bindings_of(entry.value)).taking(entry.value)
    form = LocatedDict(entry.place, entry.bindings)
    if entry.section == "nuisances":
        form.put("normal", _STANDARD_NORMAL, entry.place)
    else:
        form.put("value", entry.value, entry.place)
    return form


def _essentials(entry: Entry) -> LocatedDict:
    """Without what is only for show, and what only spells out a default."""
    form = _long_form(entry)
    for key in _COSMETIC:
        form.pop(key, None)
    if form.get("fixed") is False:
        del form["fixed"]
    if "normal" in form and "value" in form and same(form["value"], form["normal"].get("mean")):
        del form["value"]
    return form
