"""The functions of a spec: their signatures, interpolated tables, and those given in Python."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from likespec.expressions.external import PythonFunction
from likespec.expressions.interpolation import Curve
from likespec.expressions.parser import BUILT_IN_FUNCTIONS, RESERVED_NAMES
from likespec.problems import Place, Problem, mistake
from likespec.spec.items import Item, counted, require
from likespec.spec.namespace import Namespace
from likespec.spec.scope import Scope
from likespec.spec.sources import open_rows, per_row
from likespec.spec.types import Function

MAX_KNOTS = 100_000
_SIGNATURE = re.compile(r"([^\W\d]\w*)\s*\(([^()]*)\)")


def is_signature(key: Any) -> bool:
    return isinstance(key, str) and _SIGNATURE.fullmatch(key) is not None


def function_name(signature: str) -> str:
    return signature.partition("(")[0].strip()


def argument_names(entry: Item) -> tuple[str, ...]:
    name, listed = function_name(entry.key), entry.key.partition("(")[2][:-1]
    if name in BUILT_IN_FUNCTIONS | RESERVED_NAMES:
        raise entry.key_mistake(f"'{name}' is built in, so it cannot be defined", "choose another name")
    arguments = tuple(argument.strip() for argument in listed.split(","))
    for position, argument in enumerate(arguments):
        if not argument.isidentifier() or argument in RESERVED_NAMES:
            hint = f"write {name}(x, y), or {name} alone if it has no arguments"
            raise entry.key_mistake(f"'{argument}' cannot be the name of an argument", hint)
        if argument in arguments[:position]:
            raise entry.key_mistake(f"'{name}' has two arguments named '{argument}'")
    if entry["interpolate"] and entry["value"]:
        raise entry.key_mistake(f"'{name}' has either a 'value' or 'interpolate'")
    if entry["interpolate"] and len(arguments) > 1:
        raise entry.key_mistake(f"an interpolated table has one argument, but '{name}' has {len(arguments)}")
    return arguments


def read_curve(entry: Item, names: Namespace) -> Curve:
    source = entry["interpolate"]
    axes = source["x"], source["y"]
    is_table = bool(source["file"] or source["columns"])
    if source["file"] and source["columns"]:
        raise source.mistake("a table has either 'file' or 'columns'")
    if source["where"] and not is_table:
        raise source["where"].key_mistake("'where' selects rows of a table, so it needs 'file' or 'columns'")
    scope = open_rows(source, names, axes) if is_table else Scope(names)
    x, y = (per_row(axis, scope) for axis in axes)
    if len(x) != len(y):
        raise axes[1].mistake(f"'y' has {counted(len(y), 'entry', 'entries')}, but 'x' has {len(x):,}")
    if not 2 <= len(x) <= MAX_KNOTS:
        raise source.mistake(f"an interpolated table has from 2 to {MAX_KNOTS:,} points, but this one has {len(x):,}")
    for row in np.flatnonzero(np.diff(x) <= 0)[:1] + 1:
        place = scope.columns.place_of_row(int(row)) if scope.columns else axes[0].entry(int(row)).place
        raise mistake(place, f"'x' must increase, but {x[row]:.10g} follows {x[row - 1]:.10g}")
    slopes = np.diff(y) / np.diff(x)
    require(source, slopes, np.isfinite(slopes), "the slopes between the points must be finite")
    method, clamp = entry["method"].value or "linear", entry["outside"].value == "clamp"
    return Curve(function_name(entry.key), x.astype(float), y.astype(float), method, clamp)


def beyond_ends(misses: Mapping[Curve, float], functions: Mapping[str, Function]) -> Iterator[Problem]:
    for curve, point in misses.items():
        ends = f"from {curve.x[0]:.10g} to {curve.x[-1]:.10g}"
        message = f"'{curve.name}' is needed at {point:.10g}, outside its table, which runs {ends}"
        if function := functions.get(f"{curve.name}()"):
            yield Problem(function.place, message, "extend the table, or give it 'outside: clamp'")


def python_functions(given: Mapping[str, Callable[..., Any]] | None) -> dict[str, PythonFunction]:
    for name, function in (given or {}).items():
        if not (isinstance(name, str) and name.isidentifier()) or name in BUILT_IN_FUNCTIONS | RESERVED_NAMES:
            raise mistake(Place("functions"), f"{name!r} is built in, or cannot be the name of a function")
        if not callable(function):
            raise mistake(Place("functions"), f"'{name}' must be a function, but it is a {type(function).__name__}")
    return {name: PythonFunction(name, function) for name, function in (given or {}).items()}
