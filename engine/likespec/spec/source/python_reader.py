"""Python objects to a located document, whose places are the keys that lead to each value."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from likespec.documents import LocatedDict, LocatedList
from likespec.problems import Place, mistake
from likespec.spec.source.limits import MAX_NESTING

PYTHON_SPEC = Place("<spec>")


def read_python(value: Any, place: Place = PYTHON_SPEC, depth: int = 0) -> Any:
    """A copy of `value` in the types that YAML gives. Arrays of numbers are kept, and not copied."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if depth >= MAX_NESTING:
        message = f"the spec is nested too deeply, or contains itself: the limit is {MAX_NESTING} levels"
        raise mistake(Place(place.file), message)
    if isinstance(value, Mapping):
        return _mapping(value, place, depth + 1)
    if isinstance(value, list | tuple | range):
        return _list(value, place, depth + 1)
    if hasattr(value, "__array__"):
        array = np.asanyarray(value)
        if hasattr(array, "mask") and array.mask.any():
            raise mistake(place, "this array has masked entries", "leave them out, or fill them in")
        array = np.asarray(array)
        return array if array.ndim and array.dtype.kind in "iuf" else read_python(array.tolist(), place, depth + 1)
    return value


def _mapping(value: Mapping[Any, Any], place: Place, depth: int) -> LocatedDict:
    mapping = LocatedDict(place)
    for key, item in value.items():
        name = str(key)
        inner = replace(place, within=f"{place.within}.{name}" if place.within else name)
        if name in mapping:
            raise mistake(inner, f"the key '{name}' is repeated")
        mapping.put(name, read_python(item, inner, depth), inner)
    return mapping


def _list(value: list[Any] | tuple[Any, ...] | range, place: Place, depth: int) -> LocatedList:
    items = LocatedList(place)
    if set(map(type, value)) <= {int, float}:
        items.extend(value)
        return items
    for index, item in enumerate(value):
        inner = replace(place, within=f"{place.within or ''}[{index}]")
        items.put(read_python(item, inner, depth), inner)
    return items
