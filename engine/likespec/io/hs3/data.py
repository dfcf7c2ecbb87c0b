"""Data sets and their axes."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from likespec.io.hs3.catalogue import Entry, arguments, type_of
from likespec.io.hs3.formulas import Formulas
from likespec.io.hs3.variables import bound, number, variable_name
from likespec.io.json_checks import fields, is_finite, items, numbers, shown
from likespec.problems import mistake

MAX_BINS = 1_000_000
_EDGE_ROUNDING = 1e-9  # of the range; edges that were computed differ by less from those that are listed


@dataclass(frozen=True, slots=True)
class Axis:
    name: str
    lower: float
    upper: float
    bins: int | list[float] | None

    @property
    def edges(self) -> list[float]:
        if isinstance(self.bins, int):
            return np.linspace(self.lower, self.upper, self.bins + 1).tolist()
        return self.bins or []

    @property
    def size(self) -> int:
        return self.bins if isinstance(self.bins, int) else len(self.edges) - 1


@dataclass(frozen=True, slots=True)
class Data:
    """Bin `contents`, or `columns` of events by axis, or a single `value`."""

    axes: tuple[Axis, ...] = ()
    contents: list[float] | None = None
    columns: dict[str, list[float]] | None = None
    weights: list[float] | None = None
    value: float | None = None

    def counts_in(self, axes: tuple[Axis, ...]) -> list[float]:
        """The contents of the bins of a distribution, with the last axis fastest."""
        if self.value is not None:
            return numbers([self.value], "the data", bin_count(axes))
        if self.columns is not None:
            if missing := [axis.name for axis in axes if axis.name not in self.columns]:
                raise mistake(None, f"the data have no axis '{missing[0]}'")
            events = [np.array(self.columns[axis.name], dtype=float) for axis in axes]
            return np.histogramdd(events, [axis.edges for axis in axes], weights=self.weights)[0].ravel().tolist()
        assert self.contents is not None
        if len(axes) != len(self.axes) or not all(map(_same_bins, axes, self.axes)):
            raise mistake(None, "the distribution and its data have different axes or bins")
        return self.contents


def _same_bins(one: Axis, other: Axis) -> bool:
    alike = one.name == other.name and len(one.edges) == len(other.edges)
    return alike and np.allclose(one.edges, other.edges, rtol=0, atol=_EDGE_ROUNDING * (one.upper - one.lower))


def bin_count(axes: tuple[Axis, ...]) -> int:
    return math.prod(axis.size for axis in axes)


def read_axes(listed: Any, formulas: Formulas, *, binned: bool) -> tuple[Axis, ...]:
    axes = tuple(_read_axis(entry, formulas, binned) for entry in items(listed, "'axes'"))
    if len({axis.name for axis in axes}) < len(axes):
        raise mistake(None, "an axis is listed twice")
    if binned and bin_count(axes) > MAX_BINS:
        raise mistake(None, f"the axes have more than the limit of {MAX_BINS:,} bins")
    return axes


def _read_axis(entry: Any, formulas: Formulas, binned: bool) -> Axis:
    fields(entry, "an axis", ("name",), ("min", "max", "nbins", "edges", "value", "const"))
    name = variable_name(entry)
    variable = formulas.declare(name)
    if binned and "edges" in entry:
        edges = numbers(entry["edges"], "'edges'")
        if len(edges) < 2 or any(a >= b for a, b in pairwise(edges)):
            raise mistake(None, f"the 'edges' of '{name}' must be at least two rising numbers")
        return Axis(name, edges[0], edges[-1], edges)
    lower, upper = bound(entry, "min", variable.lower), bound(entry, "max", variable.upper)
    axis = Axis(name, -math.inf if lower is None else lower, math.inf if upper is None else upper, None)
    if axis.lower >= axis.upper:
        raise mistake(None, f"'min' of the axis '{name}' must be below its 'max'")
    if not binned:
        return axis
    bins = entry.get("nbins", 0)
    if not is_finite(bins) or bins % 1 or bins < 1 or lower is None or upper is None:
        raise mistake(None, f"the axis '{name}' needs 'edges', or 'min', 'max' and a whole number 'nbins'")
    return Axis(name, lower, upper, int(bins))


def read_data(entry: Entry, formulas: Formulas) -> Data:
    kind = type_of(entry, ("binned", "unbinned", "point"))
    for key in ("uncertainty", "entries_uncertainties"):
        if key in entry:
            raise mistake(None, f"data with '{key}' are not supported", "remove it to fit the numbers as they are")
    if kind == "point":
        value = number(arguments(entry, "value", optional=("axes",))[0], "'value'")
        return Data(read_axes(entry["axes"], formulas, binned=False) if entry.get("axes") else (), value=value)
    if kind == "binned":
        listed, contents = arguments(entry, "axes", "contents")
        axes = read_axes(listed, formulas, binned=True)
        return Data(axes, numbers(contents, "'contents'", bin_count(axes)))
    listed, rows = arguments(entry, "axes", "entries", optional=("weights",))
    axes = read_axes(listed, formulas, binned=False)
    for index, row in enumerate(items(rows, "'entries'", may_be_empty=True)):
        if type(row) is not list or len(row) != len(axes):
            raise mistake(None, f"'entries'[{index}] must be a list of {len(axes)} numbers, not {shown(row)}")
    columns = {axis.name: [row[i] for row in rows] for i, axis in enumerate(axes)}
    if not rows:
        return Data(axes, columns=columns)
    for name, column in columns.items():
        numbers(column, f"'{name}' in 'entries'")
    weights = numbers(entry["weights"], "'weights'", len(rows)) if "weights" in entry else [1.0]
    return Data(axes, columns=columns, weights=None if set(weights) == {1} else weights)
