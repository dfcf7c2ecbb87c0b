"""Tables and histograms of other Python packages. They are known by their protocols, so that none is imported."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from likespec.arrays import Floats
from likespec.io.data.table import Histogram
from likespec.problems import mistake


class TableColumn(np.ndarray[Any, Any]):
    """A column of a table object. As in a file, its cells are checked only if it is used."""


def is_table(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.names is not None
    return any(hasattr(type(value), name) for name in ("columns", "column_names"))


def columns_of(table: Any) -> dict[str, NDArray[Any]]:
    """Of pandas, Polars or Arrow, or of a structured array. A pandas index counts if it has a name."""
    if isinstance(table, np.ndarray):
        pairs = [(name, table[name]) for name in table.dtype.names or ()]
        if any(np.ma.is_masked(column) for _, column in pairs):
            raise mistake(None, "this array has masked entries", "leave them out, or fill them in")
    elif hasattr(type(table), "column_names"):
        from likespec.io.data.parquet import decoded

        pairs = [(name, decoded(column)) for name, column in zip(table.column_names, table.columns, strict=True)]
    elif hasattr(type(table), "items"):
        pairs = [(str(name), column) for name, column in table.items()]
        levels = [name for name in table.index.names if name is not None and name not in table.columns]
        pairs += [(str(name), table.index.get_level_values(name)) for name in levels]
    elif hasattr(type(table), "get_columns"):
        pairs = [(column.name, column) for column in table.get_columns()]
    else:
        hint = "collect a lazy one first, or give a pandas, Polars or Arrow table"
        raise mistake(None, f"the rows of a {type(table).__name__} cannot be read", hint)
    columns: dict[str, NDArray[Any]] = {}
    for name, column in pairs:
        if name in columns:
            raise mistake(None, f"this table has two columns named '{name}'")
        columns[name] = np.asarray(column).view(TableColumn)
    return columns


def is_histogram(value: Any) -> bool:
    return _is_plottable(value) or _numpy_edges(value) is not None


def _is_plottable(value: Any) -> bool:
    return all(hasattr(type(value), name) for name in ("values", "variances")) and hasattr(value, "axes")


def _numpy_edges(value: Any) -> Sequence[Any] | None:
    """If this is what `histogram`, `histogram2d` or `histogramdd` returns."""
    if not (isinstance(value, tuple) and len(value) > 1 and isinstance(contents := value[0], np.ndarray)):
        return None
    edges = value[1] if isinstance(value[1], list | tuple) else value[1:]
    shapes = [along.shape if isinstance(along, np.ndarray) else None for along in edges]
    return edges if shapes == [(size + 1,) for size in contents.shape] else None


class HeldHistogram(str):
    """A histogram in memory. It stands in a document where the name of its file would, and so it is text."""

    contents: Floats  # with all axes
    errors: Floats | None
    edges: list[Floats]
    axis_names: list[str]  # empty where an axis has none
    outside: Histogram | None  # the underflow and the overflow, if it has one axis and keeps them
    lost_variances: bool  # it does not hold plain counts, and does not say how they were weighted

    @classmethod
    def of(cls, value: Any, title: str) -> Self:
        held = cls(title)
        if (edges := _numpy_edges(value)) is not None:
            held.contents, held.errors, held.outside = _finite(value[0], "content"), None, None
            held.lost_variances, held.axis_names = bool((held.contents % 1).any()), [""] * len(edges)
        else:
            if getattr(value, "kind", "COUNT") != "COUNT":
                raise mistake(
                    None, "this is a profile, whose bins hold means and no counts", "give its values() as a list"
                )
            edges, variances = [_edges_of(axis) for axis in value.axes], value.variances()
            held.contents, held.lost_variances = _finite(value.values(), "content"), variances is None
            held.errors = None if variances is None else _roots(variances)
            held.outside = _outside(value) if len(edges) == 1 else None
            held.axis_names = [str(getattr(axis, "name", "")) for axis in value.axes]
        held.edges = [np.array(along, dtype=float) for along in edges]
        if not held.edges or held.contents.shape != tuple(len(along) - 1 for along in held.edges):
            raise mistake(None, "this histogram does not have one number in each bin of its axes")
        return held

    @property
    def flat(self) -> Histogram:
        edges = self.edges[0] if len(self.edges) == 1 else np.arange(self.contents.size + 1.0)
        return Histogram(self.contents.ravel(), None if self.errors is None else self.errors.ravel(), edges)


def _edges_of(axis: Any) -> Floats:
    bins = np.array(list(axis))
    if bins.ndim == 2:
        return np.append(bins[:, 0], bins[-1, 1])
    if bins.dtype.kind == "i" and (np.diff(bins) == 1).all():
        return np.append(bins, bins[-1] + 1)
    hint = "pick one category, as in h[{'process': 'ttbar'}], or give its values() as a list"
    raise mistake(None, "this histogram has an axis of categories, whose order cannot be checked", hint)


def _outside(histogram: Any) -> Histogram | None:
    """The protocol has no word for these bins, but boost-histogram and uproot agree on `flow`."""
    try:
        values, variances = histogram.values(flow=True), histogram.variances(flow=True)
    except TypeError:
        return None
    if len(values) != len(histogram.axes[0]) + 2:
        return None
    errors = None if variances is None else np.sqrt(np.abs(variances[[0, -1]]))
    return Histogram(np.array(values[[0, -1]], dtype=float), errors, np.empty(0))


def _finite(values: Any, what: str) -> Floats:
    array = np.array(values, dtype=float)
    for index in np.argwhere(~np.isfinite(array))[:1]:
        raise mistake(None, f"the {what} of bin {', '.join(map(str, index))} of this histogram is not finite")
    return array


def _roots(variances: Any) -> Floats:
    if ((array := _finite(variances, "variance")) < 0).any():
        raise mistake(
            None, "this histogram has a negative variance", "fill weights into a storage that keeps their squares"
        )
    return np.sqrt(array)
