"""−Σ w ln D over events, with its derivatives by the few scalars that the density D depends on."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import starmap
from typing import Any, NamedTuple, Self

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, Program, stream, symbol
from likespec.expressions import functions as fn
from likespec.expressions.compiled import CompiledSums
from likespec.expressions.graph import ADD, DIVIDE, MULTIPLY, ONE, SUBTRACT, InternalName, Operation, topological
from likespec.expressions.rewriting import Monomials, frontier
from likespec.model.fields.formulas import Derivatives, side_by_side
from likespec.model.term import Order, TermData
from likespec.numerics.grouping import Grouping
from likespec.workers.threads import usable_cores

_CHUNK = 12288  # events at a time, so that the intermediate arrays stay in cache
_LONG_CHUNK = 49152  # for large samples: threads gain only if each NumPy call outlasts the wait for the GIL
_LARGE_SAMPLE = 8 * _LONG_CHUNK
# Compiling takes about 0.1 s. About so many events repay that in a single fit, or in toys that fill such batches.
_HUGE_SAMPLE, _LARGE_BATCH, _LEAST_IN_A_ROW = 800_000, 32768, 32
_COMPILED_CHUNK = 2**17  # of one data set, where no arrays are made: a share for a thread
_WEIGHT, _FLOOR = stream(InternalName("weight")), symbol(InternalName("floor"))
_THREADS = min(usable_cores(), 4)

Rows = int | slice


@dataclass(frozen=True, eq=False)
class EventData(TermData):
    """Arrays of (data sets, events)."""

    columns: tuple[Floats, ...]  # the observables, then costly functions of them alone
    weights: Floats | None = None
    variances: Floats | None = None  # of weights that stand for many events each, as in Asimov data

    @property
    def length(self) -> int:
        return self.columns[0].shape[-1]

    @property
    def spread_width(self) -> int:
        return 0  # events are summed a chunk at a time

    @property
    def count(self) -> Floats:
        return np.full(1, float(self.length)) if self.weights is None else self.weights.sum(axis=-1)

    @property
    def squared_weights(self) -> Floats:
        return np.square(1 if self.weights is None else self.weights) if self.variances is None else self.variances

    def part(self, rows: Rows, events: slice) -> list[Floats]:
        return [column[0 if len(column) == 1 else rows, events] for column in self.columns]

    def weights_of(self, rows: Rows, events: slice) -> Floats | None:
        return None if self.weights is None else self.weights[0 if len(self.weights) == 1 else rows, events]

    def some(self, most: int) -> "EventData":
        return self.mapped(lambda column: column[..., :: 1 + self.length // most])

    def followed_by(self, others: Sequence[Self]) -> Self:
        parts = [self, *others]
        if len({(part.length, part.weights is None) for part in parts}) > 1:
            longest = max(parts, key=lambda part: part.length)
            parts = [part._padded(longest) for part in parts]
        return TermData.followed_by(parts[0], parts[1:])

    def _padded(self, longest: Self) -> Self:
        """With events of weight zero: copies of each data set's last, or of another's if there is none."""
        *rows, length = self.columns[0].shape
        weights, *columns = np.zeros((1 + len(self.columns), *rows, longest.length))
        weights[..., :length] = 1.0 if self.weights is None else self.weights
        for column, own, other in zip(columns, self.columns, longest.columns, strict=True):
            column[..., :length], column[..., length:] = own, (own if length else other[:1])[..., -1:]
        return type(self)(tuple(columns), weights)

    def pooled(self, most: int) -> "EventData":
        """The places of some events from all data sets, as one."""
        stride = 1 + self.columns[0].size // most
        return EventData(tuple([column.reshape(1, -1)[:, ::stride].copy() for column in self.columns]))


class Sums(NamedTuple):
    value: Floats
    gradient: Floats
    hessian: Floats


class EventSum:
    """Every derivative of D is a sum of a few functions of the event, the bases, with scalar coefficients.

    Only the bases are computed for each event; the coefficients multiply their sums.
    """

    def __init__(self, density: Node, observables: Sequence[Node], scalars: Sequence[Node]) -> None:
        derivatives = Derivatives([density], scalars)
        monomials = Monomials()
        bases: dict[Node, int] = {}

        def expand(node: Node) -> list[tuple[int, Node]]:
            return [(bases.setdefault(base, len(bases)), factor) for base, factor in monomials.terms(node).items()]

        first = [(i, base, factor) for _, i, slope in derivatives.first for base, factor in expand(slope)]
        slopes = list(bases)
        self._slope_bases = len(slopes)
        second = [(i, j, base, factor) for _, i, j, node in derivatives.second for base, factor in expand(node)]
        self._coefficients = Program([*(entry[-1] for entry in first), *(entry[-1] for entry in second)], scalars)
        # Where things are among the totals of `_sums`, and where the coefficients go in flattened matrices.
        count, size = len(slopes), len(scalars)
        larger, smaller = (pick.outer(np.arange(count), np.arange(count)) for pick in (np.maximum, np.minimum))
        self._products, pairs = 1 + count + larger * (larger + 1) // 2 + smaller, count * (count + 1) // 2
        self._first = np.array([i * count + base for i, base, _ in first], dtype=int)
        sides = {(len(first) + k, base, *cell) for k, (i, j, base, _) in enumerate(second) for cell in ((i, j), (j, i))}
        self._second, used, left, right = np.array(sorted(sides), dtype=int).reshape(-1, 4).T
        self._second_sums = 1 + used + pairs * (used >= count)
        self._cells, groups = np.unique(left * size + right, return_inverse=True)
        self._by_cell = Grouping(groups, len(self._cells))
        self._total_count = 1 + len(bases) + pairs
        # A further base is mostly one of the first times something simple, and that product is never formed.
        splits = [monomials.split(base, slopes) for base in list(bases)[len(slopes) :]]
        rests = list(dict.fromkeys(rest for _, rest in splits))
        self._splits = [(slope, rests.index(rest)) for slope, rest in splits]
        outputs = [density, *slopes, *rests]
        # Tabulated shapes fill their tables as they go, so threads cannot share them.
        operations = {node.operation for node in topological(outputs)}
        self._is_stateless = all(Operation.registry.get(used.name) is used for used in operations)
        self._stored = _worth_storing(outputs, set(observables))
        self._storing = Program(self._stored, observables)
        self._outputs, self._streams, self._scalars = outputs, [*observables, *self._stored], scalars
        inputs = [*self._streams, *scalars]
        self._programs = [Program(outputs[:n], inputs) for n in (1, 1 + self._slope_bases, len(outputs))]
        self._compiled: dict[tuple[Order, bool], CompiledSums] = {}

    def prepare(self, observables: Sequence[Floats], weights: Floats | None = None) -> EventData:
        with np.errstate(all="ignore"):
            return EventData((*observables, *self._storing(observables)), weights)

    def density(self, scalars: Floats, data: EventData) -> Floats:
        """D at every event, as (points, events)."""
        result = np.empty((len(scalars), data.length))
        for rows, values, chunks in self._blocks(scalars, data):
            for events in chunks:
                (result[rows, events],) = self._programs[0]([*data.part(rows, events), *values])
        return result

    def _blocks(
        self, scalars: Floats, data: EventData, compiled: CompiledSums | None = None
    ) -> Iterator[tuple[Rows, list[Any], list[slice]]]:
        """Some points at a time, with their scalars and the chunks of events. A lone point has no axis of its own."""
        is_long = self._is_stateless and data.length >= _LARGE_SAMPLE
        step, chunks = _layout(data.length, _LONG_CHUNK if is_long else _CHUNK)
        if compiled and compiled.is_whole:
            step, chunks = max(len(scalars), 1), _layout(data.length, _COMPILED_CHUNK)[1]
        for first in range(0, len(scalars), step):
            some = scalars[first : first + step]
            yield first if len(some) == 1 else slice(first, first + len(some)), _unpacked(some), chunks

    def __call__(self, scalars: Floats, data: EventData, order: Order, floor: float = 0.0) -> Sums:
        """−Σ w ln(D + floor) for `scalars` of (points, scalars), with its gradient and Hessian by them."""
        totals = np.zeros((len(scalars), self._total_count))
        compiled = self._machine_code(len(scalars), data, order)
        sums = partial(_compiled_sums, compiled) if compiled else partial(self._sums, order)
        for rows, values, chunks in self._blocks(scalars, data, compiled):
            if chunks:
                parts = summed(chunks, partial(sums, data, rows, values, floor), self._is_stateless)
                totals[rows, : len(parts)] = parts.T
        return Sums(-totals[:, 0], *self._derivatives(scalars, totals, order))

    def _machine_code(self, points: int, data: EventData, order: Order) -> CompiledSums | None:
        """The choice depends on sizes alone, so that results repeat whatever was done before."""
        (sets, length), is_weighted = data.columns[0].shape, data.weights is not None
        if length < _LEAST_IN_A_ROW or points * length < (_LARGE_BATCH if sets > 1 else _HUGE_SAMPLE):
            return None
        if (order, is_weighted) not in self._compiled:
            density, weights = self._outputs[0] + _FLOOR, _WEIGHT if is_weighted else None
            density = fn.where(fn.equal(_WEIGHT, 0), 1, density) if is_weighted else density
            products = [(fn.log(density), weights or ONE), *self._factors(density, self._outputs[1:], weights, order)]
            streams, scalars = [*self._streams, *[_WEIGHT] * is_weighted], [*self._scalars, _FLOOR]
            self._compiled[order, is_weighted] = CompiledSums(products, streams, scalars)
        compiled = self._compiled[order, is_weighted]
        return compiled if (compiled.is_whole or sets > 1) and compiled.function else None

    def _sums(self, order: Order, data: EventData, rows: Rows, values: list[Any], floor: float, events: slice) -> Any:
        """Σ w ln D, and then the sums of `_factors`."""
        length = events.stop - events.start
        shape = (length,) if isinstance(rows, int) else (rows.stop - rows.start, length)
        dot: Any = np.ndarray.dot if isinstance(rows, int) else np.vecdot
        results = self._programs[order.derivatives]([*data.part(rows, events), *values])
        density, *bases = [part if part.shape == shape else np.broadcast_to(part, shape) for part in results]
        density, weights = density + floor if floor else density, data.weights_of(rows, events)
        value = np.log(density).sum(axis=-1) if weights is None else dot(np.log(density), weights)
        if weights is not None and np.count_nonzero(np.isnan(value)):  # an event of weight 0 may lie anywhere
            density = np.where(weights == 0, 1.0, density)
            value = dot(np.log(density), weights)
        # For so few rows, dot products beat a matrix product.
        return [value, *starmap(dot, self._factors(density, bases, weights, order))]

    def _factors(self, density: Any, bases: list[Any], weights: Any, order: Order) -> list[tuple[Any, Any]]:
        """Of w base/D, w base base/D², and w further base/D, as far as `order` needs them. Arrays or nodes."""
        if order is Order.VALUE:
            return []
        inverse = 1 / density
        weighted = inverse if weights is None else inverse * weights
        slopes, rests = bases[: self._slope_bases], bases[self._slope_bases :]
        factors = [(base, weighted) for base in slopes]
        if order >= Order.GAUSS_NEWTON:
            scores = [base * inverse for base in slopes]
            lefts = scores if weights is None else [score * weights for score in scores]
            factors += [(left, score) for i, left in enumerate(lefts) for score in scores[: i + 1]]
        if order is Order.HESSIAN:
            factors += [(weighted if slope is None else lefts[slope], rests[rest]) for slope, rest in self._splits]
        return factors

    def _derivatives(self, scalars: Floats, totals: Floats, order: Order) -> tuple[Floats, Floats]:
        """g = −A s and H = A P Aᵀ − Σ w ∂²D/D, where ∂D = A b for the bases b, and A is (points, scalars, bases).

        `totals` are those of `_sums`, among them s = Σ w b/D and the lower triangle of P = Σ w b bᵀ/D².
        """
        (points, size), count = scalars.shape, self._slope_bases
        if order is Order.VALUE:
            return np.zeros((points, size)), np.empty((points, 0, 0))
        coefficients = side_by_side(self._coefficients(_unpacked(scalars)), points)
        mixing = np.zeros((points, size * count))
        mixing[:, self._first] = coefficients[:, : len(self._first)]
        mixing = mixing.reshape(points, size, count)
        gradient = -np.vecdot(mixing, totals[:, None, 1 : 1 + count])
        if order is Order.GRADIENT:
            return gradient, np.empty((points, 0, 0))
        hessian = mixing @ totals.take(self._products, axis=1) @ mixing.mT
        if order is Order.HESSIAN:
            parts = coefficients.take(self._second, axis=1) * totals.take(self._second_sums, axis=1)
            hessian.reshape(points, size * size)[:, self._cells] -= self._by_cell.sum(parts)
        return gradient, hessian


def _compiled_sums(
    compiled: CompiledSums, data: EventData, rows: Rows, values: list[Any], floor: float, events: slice
) -> Floats:
    weights = [] if data.weights is None else [data.weights_of(rows, events)]
    count = 1 if isinstance(rows, int) else rows.stop - rows.start
    return compiled([*data.part(rows, events), *weights, *values, floor], count, events.stop - events.start)


@lru_cache(maxsize=64)
def _layout(events: int, at_once: int) -> tuple[int, list[slice]]:
    """How many points to take at a time, and the chunks of events."""
    length = math.ceil(events / max(1, round(events / at_once))) or 1
    chunks = [slice(start, min(start + length, events)) for start in range(0, events, length)]
    return max(1, at_once // max(events, 1)), chunks


def summed(chunks: list[slice], function: Callable[[slice], Any], allows_threads: bool) -> Floats:
    """In the chunks' order, so that the sum does not depend on the number of threads."""
    if len(chunks) == 1:
        return np.array(function(chunks[0]))
    is_threaded = allows_threads and chunks[-1].stop >= _LARGE_SAMPLE and _THREADS > 1
    return np.add.reduce(list((_threads(_THREADS, os.getpid()).map if is_threaded else map)(function, chunks)))


@cache
def _threads(count: int, process: int) -> Any:
    """Kept, since a new thread has to fault its memory in again; a forked process needs its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(count, initializer=partial(np.seterr, all="ignore"))


def _unpacked(scalars: Floats) -> list[Any]:
    return list(scalars[0]) if len(scalars) == 1 else list(scalars.T[:, :, None])


def _worth_storing(outputs: Sequence[Node], observables: set[Node]) -> list[Node]:
    """Functions of the events alone, except for arithmetic, which is quicker to redo than to fetch."""

    def is_redone(node: Node) -> bool:
        cheap = node.operation in (ADD, SUBTRACT, MULTIPLY, DIVIDE) or node.operation.logical
        return cheap or not node.arguments or not node.symbols or not node.symbols <= observables

    return frontier(outputs, is_redone)
