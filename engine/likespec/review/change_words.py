"""Words for a value that came, went or changed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, evaluate
from likespec.model.modifiers.registry import effects_of
from likespec.review.equivalence import differs
from likespec.review.shape_formulas import shape_formula
from likespec.review.words import entries, listed, shown, worded
from likespec.review.writing import Writer
from likespec.spec.constraints import Constraint
from likespec.spec.items import counted
from likespec.spec.types import (
    Channel,
    Component,
    Function,
    Inference,
    Modifier,
    Observable,
    Parameter,
    Shape,
    WrittenSides,
)

_MOST_SHOWN = 3


def arrow(old: Any, new: Any, digits: int = 6) -> str:
    """With as many digits as it takes to tell the two apart."""
    while shown(old, digits) == shown(new, digits) and digits < 17:
        digits += 1
    return f"{shown(old, digits)} → {shown(new, digits)}"


def array_change(old: Any, new: Any, unit: str, has_total: bool) -> str:
    """What follows the array's name."""
    if unit == "row" and old.ndim == new.ndim == 2 and old.shape[1] == new.shape[1]:
        return _rows_change(old, new)
    units = "entries" if unit == "entry" or old.ndim > 1 else f"{unit}s"
    total = ""
    if has_total and old.dtype.kind == new.dtype.kind == "f" and unit in ("bin", "repeat") and old.ndim == 1:
        sums = old.sum(), new.sum()
        total = f", total {arrow(*sums, 4)}" if differs(*sums) else f", total still {shown(sums[0], 4)}"
    if old.shape != new.shape:
        sizes = (" × ".join(map(str, array.shape)) for array in (old, new))
        return f"changed from {' to '.join(sizes)} {units}{total}"
    if old.size == 1:
        return arrow(old.flat[0], new.flat[0])
    changed = np.argwhere(differs(old, new))
    words = f"changed in {len(changed):,} of {old.size:,} {units}{total}"
    if len(changed) > _MOST_SHOWN and total:
        return words
    at = unit if old.ndim == 1 else "entry"
    details = [f"{at} {listed(index)}: {arrow(old[*index], new[*index])}" for index in changed[:_MOST_SHOWN]]
    return f"{words} ({'; '.join(details)}{'; …' * (len(changed) > _MOST_SHOWN)})"


def _rows_change(old: Floats, new: Floats) -> str:
    """Of a matrix with a row for each entry of a vector, and a column for each bin."""
    shared = min(len(old), len(new))
    rows = [
        row for row in np.flatnonzero((old[:shared] != new[:shared]).any(axis=1)) if differs(old[row], new[row]).any()
    ]
    words = [f"has {counted(len(new), 'row')} in place of {len(old):,}"] * (len(old) != len(new))
    if rows:
        first = array_change(old[rows[0]], new[rows[0]], "bin", has_total=False)
        others = f"changed in {len(rows):,} of {shared:,} rows ({listed(rows)}): " * (len(rows) > 1)
        words.append(f"{others}row {rows[0]} {first}")
    return "; ".join(words)


def summary(value: Any, write: Writer) -> str:
    match value:
        case Node():
            return str(write(value)) if value.symbols else shown(evaluate(value))
        case Shape():
            return str(shape_formula(value, write))
        case Function():
            return value.words
        case Parameter():
            constraint = f", constraint term {worded(value.constraint.phrase())}" if value.constraint else ""
            return f"value {entries(value.value)}{', fixed' * bool(value.fixed.all())}{constraint}"
        case Observable():
            return f"range {shown([value.lower, value.upper])}"
        case Channel():
            names = listed(component.name for component in value.components)
            marks = "blind, " * value.hides_data + "validation, " * value.validation
            return f"{marks}{value.kind}{' with ' * bool(names)}{names}"
        case Component():
            return _component(value, write)
        case Inference():
            return f"{value.kind} {shown(value.options) if value.options else ''}".rstrip()
        case Modifier():
            return listed(filter(None, value.nuisances), 2)
        case WrittenSides():
            return f"{counted(len(value.nuisances), 'row')} ({value.form})"
        case Mapping() if "up" in value and "down" in value:
            return f"up {shown(value['up'])}, down {shown(value['down'])}"
        case Constraint():
            return worded(value.phrase())
    return shown(value)


def _component(component: Component, write: Writer) -> str:
    parts = {"yield": component.events, "shape": component.shape, "template": component.template}
    words = [f"{name} {summary(value, write)}" for name, value in parts.items() if value is not None]
    if not component.scale.is_number or component.scale.value != 1:
        words.append(f"scale {summary(component.scale, write)}")
    if nuisances := {name for effect in effects_of(component) for name in effect.systematics}:
        words.append(counted(len(nuisances), "systematic"))
    return ", ".join(words)
