"""Whether two files mean the same by one name, and what it means once the including file has redefined it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from textwrap import shorten
from typing import Any

import numpy as np

from likespec.documents import BROKEN, Bindings, LocatedDict, bindings_of
from likespec.problems import Place
from likespec.spec.source.tables import path_in

_STANDARD_NORMAL = {"mean": 0, "sigma": 1}
_TERMS = ("normal", "lognormal", "poisson", "uniform", "from")
_BOUNDS = {"min": np.minimum, "max": np.maximum}  # with the wider of two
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
    base = _long_form(old)
    if old.section == "parameters" and "value" in changes:
        if "blind" not in base:
            return new
        base = LocatedDict(base.place, base.bindings).taking(base)  # a new value must not unblind it
        for key in base.keys() - {"blind"}:
            del base[key]
    joined = LocatedDict(new.place, {**base.bindings, **changes.bindings}).taking(base).taking(changes)
    return Entry(old.section, joined, new.key_place, new.place, {})


def agree(first: Entry, second: Entry) -> bool:
    if first.value is BROKEN or second.value is BROKEN:
        return True
    return first.section == second.section and same(_essentials(first), _essentials(second))


def reconciled(first: Entry, second: Entry) -> Entry | str:
    """One entry for two includes, with the wider range, the first start and all groups; or what else differs."""
    if agree(first, second):
        return first
    if not {first.section, second.section} <= {"parameters", "nuisances"}:
        return f"see {first.key_place} and {second.key_place}"
    one, other = _flattened(first), _flattened(second)
    if (size := _size(one)) != _size(other):
        sorts = ("a single number" if n is None else f"a vector of {n}" for n in (size, _size(other)))
        return "it is {} in the first and {} in the second".format(*sorts)
    may_differ = {"group", *_BOUNDS, *([] if "fixed" in one or "fixed" in other else ["value", "size"])}
    for key in sorted((one.keys() | other.keys()) - may_differ, key=lambda key: (key == "value", key)):
        if found := _difference(one, other, key):
            return found
    joined = LocatedDict(first.place, {**other.bindings, **one.bindings}).taking(_long_form(first)).taking(one)
    joined.pop("uniform", None)
    for key, wider in _BOUNDS.items():
        if key not in one or key not in other:
            joined.pop(key, None)
        elif found := _difference(one, other, key):
            if not all(np.asarray(side[key]).dtype.kind in "fi" for side in (one, other)):
                return found
            joined[key] = wider(one[key], other[key]).tolist()
    if groups := [group for side in (one, other) for group in np.atleast_1d(side.get("group", [])).tolist()]:
        joined["group"] = list(dict.fromkeys(groups))
    if size is not None and _size(joined) is None:
        joined["size"] = size
    is_nuisance = "nuisances" in (first.section, second.section)
    if is_nuisance and joined.keys().isdisjoint(_TERMS):
        joined["uniform"] = {}
    return replace(first, section="nuisances" if is_nuisance else "parameters", value=joined)


def _flattened(entry: Entry) -> LocatedDict:
    """A `uniform` nuisance has no constraint term, so it is a parameter with bounds."""
    form = _essentials(entry)
    if "uniform" in form and form["uniform"].keys().isdisjoint(form):
        form.taking(flat := form.pop("uniform"))
        if "value" not in form and all(isinstance(flat.get(key), int | float) for key in _BOUNDS):
            form["value"] = (flat["min"] + flat["max"]) / 2
    return form


def _size(form: Mapping[str, Any]) -> Any:
    parts = (part for key, part in form.items() if key != "group")
    sizes = (len(part) if isinstance(part, list) else _size(part) for part in parts if isinstance(part, list | dict))
    return form.get("size") or next(filter(None, sizes), None)


def _difference(one: Mapping[str, Any], other: Mapping[str, Any], key: str) -> str | None:
    if key in one and key in other:
        if _same_item(one, other, key):
            return None
        if isinstance(inner := one[key], dict) and isinstance(other[key], dict):
            return next(filter(None, (_difference(inner, other[key], part) for part in {**inner, **other[key]})), None)
    elif key in _TERMS:
        terms = (next((term for term in _TERMS if term in side), "none") for side in (one, other))
        return "its constraint term is {} in the first and {} in the second".format(*terms)
    was, now = (
        shorten(json.dumps(side[key], default=str), 60) if key in side else "not given" for side in (one, other)
    )
    if was == now:
        return f"its '{key}' is written alike, but stands for other values"
    return f"its '{key}' is {was} in the first and {now} in the second"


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
    if key in ("file", "spec"):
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
