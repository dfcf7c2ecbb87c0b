"""Python objects to a located document, whose places are the keys that lead to each value."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from likespec.documents import LocatedDict, LocatedList
from likespec.io.data.python_objects import HeldHistogram, columns_of, is_histogram, is_table
from likespec.problems import Place, mistake, placed
from likespec.spec.source.limits import MAX_NESTING

PYTHON_SPEC = Place("<spec>")
_SECTIONS = ("tables", "samples")  # each of whose entries is a source
_SETS = ("envelope", "replicas")  # lists of sources
# Elsewhere a table is a matrix, and a pair of arrays is a list of two lists.
_TAKE_TABLES = {"file", "data", "template", "up", "down", "contents", "events", "normalise_on", *_SETS}
_TAKE_HISTOGRAMS = {*_TAKE_TABLES, "errors", "scale", "response", "covariance", "matrix"}
_WITHOUT_BINS = {"unbinned": "events", "gaussian": "a table", "binomial": "a table"}


def read_python(value: Any, place: Place = PYTHON_SPEC, depth: int = 0, key: str | None = None) -> Any:
    """A copy of `value` in the types that YAML gives. Arrays of numbers are kept, and not copied.

    Under a `key` that takes a source, a table or a histogram becomes one.
    """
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
        return _mapping(value, place, depth + 1, key)
    if key == "columns" and is_table(value):
        return _columns(value, place)
    if source := _source(value, place, key):
        return source
    if isinstance(value, list | tuple | range):
        return _list(value, place, depth + 1, key if key in _SETS else None)
    if hasattr(value, "__array__"):
        array = np.asanyarray(value)
        if hasattr(array, "mask") and array.mask.any():
            raise mistake(place, "this array has masked entries", "leave them out, or fill them in")
        array = np.asarray(array)
        return array if array.ndim and array.dtype.kind in "iuf" else read_python(array.tolist(), place, depth + 1)
    return value


def _source(value: Any, place: Place, key: str | None) -> LocatedDict | None:
    """The keys that stand for a table or a histogram."""
    source = LocatedDict(place)
    if key in _TAKE_TABLES and is_table(value):
        source.put("columns", _columns(value, place), place)
    elif key in _TAKE_HISTOGRAMS and is_histogram(value):
        with placed(place):
            source.put("file", HeldHistogram.of(value, "<histogram>"), place)
        source.put("name", type(value).__name__, place)
    return source or None


def _columns(table: Any, place: Place) -> LocatedDict:
    columns = LocatedDict(place)
    with placed(place):
        for name, column in columns_of(table).items():
            columns.put(name, column, place)
    return columns


def _mapping(value: Mapping[Any, Any], place: Place, depth: int, outer: str | None) -> LocatedDict:
    mapping = LocatedDict(place)
    for key, item in value.items():
        name = str(key)
        inner = replace(place, within=f"{place.within}.{name}" if place.within else name)
        if name in mapping:
            raise mistake(inner, f"the key '{name}' is repeated")
        if name == "data" and is_histogram(item) and (kind := str(value.get("kind"))) in _WITHOUT_BINS:
            raise mistake(inner, f"this is a histogram, but a channel of kind '{kind}' takes {_WITHOUT_BINS[kind]}")
        if name == "file" and (source := _source(item, inner, name)):
            mapping.taking(source)
        else:
            mapping.put(name, read_python(item, inner, depth, "data" if outer in _SECTIONS else name), inner)
            if name == "file" and isinstance(mapping[name], np.ndarray):
                raise mistake(inner, "an array or a series is a list", "give it without 'file', or as a table's column")
    return mapping


def _list(value: list[Any] | tuple[Any, ...] | range, place: Place, depth: int, key: str | None) -> LocatedList:
    items = LocatedList(place)
    if set(map(type, value)) <= {int, float}:
        items.extend(value)
        return items
    for index, item in enumerate(value):
        inner = replace(place, within=f"{place.within or ''}[{index}]")
        items.put(read_python(item, inner, depth, key), inner)
    return items
