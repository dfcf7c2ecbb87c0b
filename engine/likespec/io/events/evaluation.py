"""Expressions on a chunk of events. Beside its value, each event carries a flaw if the value cannot be had."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likespec.arrays import Indices
from likespec.expressions import Node, evaluate
from likespec.expressions import functions as fn
from likespec.expressions.event_arrays import ENTRY, REDUCTIONS, RUN, TO_NUMBER
from likespec.expressions.graph import CONSTANT, topological

# The flaws, of which the larger prevails.
LACKS_ENTRY, NOT_FINITE = np.int8(1), np.int8(2)
Flaws = NDArray[np.int8] | None  # None if no event has one


class Column(NamedTuple):
    """A number or text for each event or, with `lengths`, the entries of all events' arrays in a row."""

    values: Any
    lengths: Indices | None = None
    flaws: Flaws = None  # one for each of `values`
    nulls: Flaws = None  # one for each event, if the file has no array at all for some

    @property
    def starts(self) -> Indices:
        assert self.lengths is not None
        return np.cumsum(self.lengths) - self.lengths


class UnequalArrays(ValueError):
    """Arrays of different lengths meet in one operation. The argument is the event's row in the chunk."""


def shared_nodes(roots: Iterable[Node]) -> frozenset[Node]:
    """Those that are needed more than once, and so are worth their memory."""
    roots = list(roots)
    uses = Counter([*roots, *(argument for node in topological(roots) for argument in node.arguments)])
    return frozenset(node for node, count in uses.items() if count > 1)


class Chunk:
    """`columns` are as the file stores them; arithmetic is in double precision. The caller sets np.errstate."""

    def __init__(self, columns: Mapping[str, Column], first: int, size: int, shared: frozenset[Node]) -> None:
        self.first, self.size = first, size
        self._columns, self._shared = columns, shared
        self._kept: dict[Node, Column] = {}

    def __call__(self, node: Node) -> Column:
        """The value for every event, even if it is a constant."""
        found = self._kept.get(node) or self._computed(node)
        return found if np.ndim(found.values) else Column(np.full(self.size, found.values))

    def _computed(self, root: Node) -> Column:
        def operands(node: Node) -> Any:
            return () if node in self._kept else node.arguments if _is_stepwise(node) else node.symbols

        known: dict[Node, Column] = {}
        for node in topological([root], lambda node: () if node.is_symbol else tuple(operands(node))):
            known[node] = self._kept.get(node) or self._step(node, known)
            if node in self._shared:
                self._kept[node] = known[node]
        return known[root]

    def _step(self, node: Node, known: Mapping[Node, Column]) -> Column:
        if node.operation is CONSTANT:
            return Column(node.value)
        if node.is_symbol:
            column = self._columns[node.name]
            return column if column.lengths is not None else _checked(column.values, column.flaws)
        if not _is_stepwise(node):
            columns = {free.name: known[free] for free in node.symbols}
            values = evaluate(node, {name: column.values for name, column in columns.items()})
            return Column(values, None, worst(column.flaws for column in columns.values()))
        arguments = [known[argument] for argument in node.arguments]
        if node.operation is RUN:
            return _run(arguments[0], int(arguments[1].values), int(arguments[2].values))
        if node.operation not in TO_NUMBER:
            return _elementwise(node.operation, arguments)
        array, *index = arguments
        found = entry(array, int(index[0].values)) if node.operation is ENTRY else _reduced(node.operation, array)
        return found._replace(flaws=worst([found.flaws, *(self._columns[free.name].nulls for free in node.symbols)]))


def _is_stepwise(node: Node) -> bool:
    """An integral is not: it is computed as a whole."""
    return node.operation.function is not None or node.operation in (*TO_NUMBER, RUN) or not node.arguments


def worst(flaws: Iterable[Flaws]) -> Flaws:
    present = [some for some in flaws if some is not None]
    return reduce(np.maximum, present) if present else None


def _checked(values: NDArray[Any], flaws: Flaws = None) -> Column:
    if values.dtype.kind == "U":
        return Column(values, None, flaws)
    if values.dtype.kind == "f" and not (is_finite := np.isfinite(values)).all():
        flaws = worst([flaws, ~is_finite * NOT_FINITE])
    return Column(values.astype(float, copy=False), None, flaws)


def _entries(array: Column) -> Column:
    """The numbers of a stored array are converted and checked only where they are used."""
    return _checked(array.values, array.flaws)._replace(lengths=array.lengths)


def entry(array: Column, index: int) -> Column:
    assert array.lengths is not None
    lacks = array.lengths <= index
    if lacks.all():
        return Column(np.zeros(len(lacks)), None, lacks * LACKS_ENTRY)
    is_regular = not lacks.any() and len(array.values) == len(lacks) * array.lengths.max()
    places = slice(index, None, array.lengths[0]) if is_regular else np.where(lacks, 0, array.starts + index)
    found = _checked(array.values[places], None if array.flaws is None else array.flaws[places])
    if not lacks.any():
        return found
    return found._replace(flaws=np.where(lacks, LACKS_ENTRY, np.int8(0) if found.flaws is None else found.flaws))


def _run(array: Column, start: int, stop: int) -> Column:
    assert array.lengths is not None
    places = np.arange(len(array.values)) - array.starts.repeat(array.lengths)
    kept = (start <= places) & (places < stop)
    flaws = None if array.flaws is None else array.flaws[kept]
    return Column(array.values[kept], array.lengths.clip(start, stop) - start, flaws)


_UFUNCS: dict[Any, np.ufunc] = {REDUCTIONS["sum"]: np.add, REDUCTIONS["min"]: np.minimum, REDUCTIONS["max"]: np.maximum}


def _reduced(operation: Any, array: Column) -> Column:
    assert array.lengths is not None
    if operation not in _UFUNCS:
        return Column(array.lengths.astype(float))
    entries, is_filled = _entries(array), array.lengths > 0
    starts = array.starts[is_filled]

    def by_event(ufunc: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        found = np.zeros(len(is_filled), values.dtype)
        found[is_filled] = ufunc.reduceat(values, starts)
        return found

    flaws = None if entries.flaws is None else by_event(np.maximum, entries.flaws)
    if _UFUNCS[operation] is not np.add and not is_filled.all():
        flaws = worst([flaws, ~is_filled * LACKS_ENTRY])
    return Column(by_event(_UFUNCS[operation], entries.values), None, flaws)


def _elementwise(operation: Any, arguments: list[Column]) -> Column:
    lengths = next((argument.lengths for argument in arguments if argument.lengths is not None), None)
    if lengths is not None:
        arguments = [_spread(argument, lengths) for argument in arguments]
    first, flaws = arguments[0], [_flaws_with_nans(a) if operation.logical else a.flaws for a in arguments]
    if operation in (fn.both, fn.either, fn.where) and any(some is not None for some in flaws[1:]):
        holds = np.asarray(first.values) != 0
        is_sound = True if flaws[0] is None else flaws[0] == 0
        needed = [~holds] if operation is fn.either else [holds, ~holds]
        flaws[1:] = [
            None if some is None else some * (is_sound & at) for some, at in zip(flaws[1:], needed, strict=False)
        ]
    return Column(operation.function(*(argument.values for argument in arguments)), lengths, worst(flaws))


def _flaws_with_nans(column: Column) -> Flaws:
    """Arithmetic hands a NaN on to its result, but a comparison would turn it into a plain false."""
    values = np.asarray(column.values)
    if values.dtype.kind != "f" or not values.ndim or not (is_nan := np.isnan(values)).any():
        return column.flaws
    found = is_nan * NOT_FINITE
    return found if column.flaws is None else np.where(column.flaws, column.flaws, found)


def _spread(column: Column, lengths: Indices) -> Column:
    """With a value for each entry of the arrays."""
    if column.lengths is not None:
        if column.lengths is not lengths and (differs := column.lengths != lengths).any():
            raise UnequalArrays(int(differs.argmax()))
        return _entries(column)
    if not np.ndim(column.values):
        return column
    return Column(
        column.values.repeat(lengths), lengths, None if column.flaws is None else column.flaws.repeat(lengths)
    )
