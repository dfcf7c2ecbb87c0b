"""Many histograms from one pass over a chunk of events."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.expressions import Node
from likespec.io.events.evaluation import LACKS_ENTRY, NOT_FINITE, Chunk, Column, UnequalArrays, entry


class Selection(NamedTuple):
    """Which events count, and in which bin. With several columns, the bins of the last run fastest."""

    conditions: tuple[Node, ...]
    columns: tuple[Node, ...]
    edges: tuple[tuple[float, ...], ...] = ()  # for each column
    overflow: bool = False

    @property
    def bins(self) -> int:
        return math.prod(len(edges) - 1 for edges in self.edges)


class Weighting(NamedTuple):
    """The weight w′ is `weight` × `reweight`. A `reweight` that is an array gives a histogram for each entry."""

    weight: Node
    reweight: Node
    reference: Node  # the w of Σ(w′ − w)²: the nominal weight of the same events, or 0


class Request(NamedTuple):
    """Its sums are S[0, r, b] = Σw′ and S[1, r, b] = Σ(w′ − w)², for the entries r of `reweight` and the bins b.

    One more bin at the end holds the number of selected events that lie outside the bins.
    """

    selection: Selection
    weighting: Weighting

    @property
    def nodes(self) -> tuple[Node, ...]:
        return (*self.selection.conditions, *self.selection.columns, *self.weighting)


class EventFault(Exception):
    """An expression has no valid value in an event."""

    def __init__(self, node: Node, row: int, fault: str) -> None:
        super().__init__(node, row, fault)
        self.node, self.row, self.fault = node, row, fault


def bin_numbers(columns: Sequence[Floats], edges: Sequence[Any], overflow: bool) -> Indices:
    """Each event's bin, or the number of bins if it is outside. The last edge belongs to the last bin."""
    numbers, is_outside = np.zeros(len(columns[0]), np.intp), np.zeros(len(columns[0]), bool)
    for values, along in zip(columns, map(np.asarray, edges), strict=True):
        numbers = numbers * (len(along) - 1) + np.searchsorted(along[1:-1], values, side="right")
        if not overflow:
            is_outside |= (values < along[0]) | (values > along[-1])
    numbers[is_outside] = math.prod(len(along) - 1 for along in edges)
    return numbers


def selected(chunk: Chunk, selection: Selection) -> tuple[Indices, list[Floats]]:
    """The rows that pass and lack no entry, and their values in each column."""
    conditions = {node: _value(chunk, node) for node in selection.conditions}
    passes = np.ones(chunk.size, bool)
    for condition in conditions.values():  # an event that one of them rejects needs none of the others
        holds, flaws = condition.values != 0, condition.flaws
        passes &= holds if flaws is None else (holds & (flaws == 0)) | (flaws == NOT_FINITE)
    rows = np.flatnonzero(passes)
    for node, condition in conditions.items():
        values = _sound(node, condition, rows)
        _require(node, rows, values == 1, "must be true or false, but it is {}", values)
    columns = [_value(chunk, node) for node in selection.columns]
    for column in columns:
        rows = rows if column.flaws is None else rows[column.flaws[rows] != LACKS_ENTRY]
    return rows, [_sound(node, column, rows) for node, column in zip(selection.columns, columns, strict=True)]


def weights_at(chunk: Chunk, node: Node, rows: Indices) -> Floats:
    return _sound(node, _value(chunk, node), rows)


def _value(chunk: Chunk, node: Node) -> Column:
    try:
        return chunk(node)
    except UnequalArrays as error:
        raise EventFault(node, error.args[0], "combines arrays of different lengths") from None


def _sound(node: Node, column: Column, rows: Indices) -> Floats:
    values = column.values[rows]
    if column.flaws is not None:
        flaws = column.flaws[rows]
        _require(node, rows, flaws != LACKS_ENTRY, "needs an entry that the array lacks", values)
        _require(node, rows, flaws == 0, "needs a value that is no finite number", values)
    _require(node, rows, np.isfinite(values), "must be a finite number, but it is {}", values)
    return values


def _require(node: Node, rows: Indices, valid: Mask, fault: str, values: Any) -> None:
    if not valid.all():
        first = np.flatnonzero(~valid)[rows[~valid].argmin()]
        raise EventFault(node, int(rows[first]), fault.format(f"{values[first]:.10g}"))


class Plan:
    """Requests, arranged so that each selection and each weight is computed once.

    A bin adds its events in their order, so its sum does not depend on what else is asked for.
    """

    def __init__(self, requests: Sequence[Request]) -> None:
        self.requests = requests
        self.selections = list(dict.fromkeys(request.selection for request in requests))
        numbers = {selection: number for number, selection in enumerate(self.selections)}
        users: dict[Weighting, list[tuple[int, int]]] = {}
        for place, (selection, weighting) in enumerate(requests):
            users.setdefault(weighting, []).append((numbers[selection], place))
        # For each set of selections, the weightings that it shares and the places of their requests.
        self._groups: dict[tuple[int, ...], list[tuple[Weighting, tuple[int, ...]]]] = {}
        for weighting, pairs in users.items():
            group, places = zip(*sorted(pairs), strict=True)
            self._groups.setdefault(group, []).append((weighting, places))

    @property
    def roots(self) -> Iterable[Node]:
        """The expressions, each as often as it is evaluated."""
        for selection in self.selections:
            yield from (*selection.conditions, *selection.columns)
        yield from (node for group in self._groups.values() for weighting, _ in group for node in weighting)

    def sums(self, chunk: Chunk) -> list[Floats]:
        """For each request."""
        events = []
        for selection in self.selections:
            rows, columns = selected(chunk, selection)
            events.append((rows, bin_numbers(columns, selection.edges, selection.overflow)))
        found: list[Any] = [None] * len(self.requests)
        for group, weightings in self._groups.items():
            # The bins of these selections stand in a row, so that one call fills them all.
            borders = np.cumsum([0, *(self.selections[number].bins + 1 for number in group)])
            rows = np.concatenate([events[number][0] for number in group])
            bins = np.concatenate([events[n][1] + first for n, first in zip(group, borders, strict=False)])
            counts = np.bincount(bins, minlength=borders[-1])
            gathered: dict[Node, Floats] = {}
            for weighting, places in weightings:
                gathered = {n: gathered[n] if n in gathered else weights_at(chunk, n, rows) for n in weighting[::2]}
                sums = _weighted(chunk, weighting, gathered, rows, bins, borders[-1])
                sums[..., borders[1:] - 1] = counts[borders[1:] - 1]
                for place, first, last in zip(places, borders, borders[1:], strict=False):
                    found[place] = sums[..., first:last]
        return found


def _weighted(
    chunk: Chunk, weighting: Weighting, gathered: dict[Node, Floats], rows: Indices, bins: Indices, size: int
) -> Floats:
    weight, reference, node = gathered[weighting.weight], gathered[weighting.reference], weighting.reweight
    reweight = _value(chunk, node)
    count = 1
    if reweight.lengths is not None:
        lengths = reweight.lengths[rows]
        count = int(lengths[rows.argmin()]) if len(rows) else 0
        _require(node, rows, lengths == count, f"has {count} entries in an earlier event, but {{}}", lengths)
        _require(node, rows, lengths > 0, "is an empty array", lengths)
    sums = np.zeros((2, count, size))
    for index in range(count):
        weights = weight * _sound(node, reweight if reweight.lengths is None else entry(reweight, index), rows)
        sums[0, index] = np.bincount(bins, weights, size)
        weights -= reference
        sums[1, index] = np.bincount(bins, np.square(weights, out=weights), size)
    return sums


def added(total: Floats | None, sums: Floats) -> Floats:
    """Where no event was selected, an array has no entries. Raises ValueError if their numbers differ otherwise."""
    if total is None or not total.shape[1]:
        return sums
    if sums.shape[1] not in (0, total.shape[1]):
        raise ValueError(f"has {total.shape[1]} entries in earlier events, but {sums.shape[1]}")
    return total + sums if sums.shape[1] else total
