"""A few weighted rows that stand in for all those of the given columns, where a mean over them is needed."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from likespec.arrays import Floats, Indices
from likespec.expressions import Node, evaluate, stream
from likespec.expressions.graph import topological
from likespec.expressions.integrals import lower_integrals
from likespec.expressions.rewriting import frontier
from likespec.model.fields.formulas import Derivatives
from likespec.model.shapes.numeric import Values

Rows = tuple[Mapping[str, Floats], Floats]  # the columns, and weights that add up to 1

_FEW = 32  # distinct rows, which need no stand-ins
_MOST_MOMENTS, _HIGHEST_DEGREE = 28, 13  # that the stand-ins match
_MOST_CANDIDATES = 2048  # among which they are chosen


class StandIns:
    """At level n the rows are in up to 2ⁿ groups. A group's stand-ins have its moments, by non-negative least squares.

    The moments of any `traits` count too. Those are functions of the row that few powers would miss, such as the cosine
    of a date.
    """

    def __init__(self, columns: Mapping[str, Floats], weights: Floats, traits: Sequence[Floats] = ()) -> None:
        """The rows are distinct."""
        self._columns, self._weights, self._traits = columns, weights, traits
        self._groups: list[list[Indices]] = [[np.arange(len(weights))]]
        self._levels: list[Rows] = []

    def suited_to(self, functions: "RowFunctions", values: Values) -> "StandIns":
        traits, orders = [], set(self._orders)
        for trait in functions(self._columns, values) if len(self._weights) > _FEW else ():
            if np.ndim(trait) and np.isfinite(trait).all() and np.ptp(trait):
                # The powers of a column follow what rises with it.
                ranks = np.unique(trait, return_inverse=True)[1]
                if ranks.tobytes() not in orders:
                    traits.append(trait)
                    orders |= _both_ways(ranks)
        return StandIns(self._columns, self._weights, traits) if traits else self

    @cached_property
    def _orders(self) -> set[bytes]:
        return set().union(*(_both_ways(np.unique(x, return_inverse=True)[1]) for x in self._columns.values()))

    def at(self, level: int) -> Rows:
        while len(self._levels) <= level:
            if self._levels:
                self._groups.append([half for group in self._groups[-1] for half in self._halves(group)])
            groups = self._groups[-1]
            chosen, weights = map(np.concatenate, zip(*map(self._condensed, groups), strict=True))
            chosen, weights = chosen[weights > 0], weights[weights > 0]
            self._levels.append(({name: x[chosen] for name, x in self._columns.items()}, weights / weights.sum()))
        return self._levels[level]

    def __iter__(self) -> Iterator[Rows]:
        """Level by level. The last has all rows."""
        for level in itertools.count():
            yield self.at(level)
            if all(len(group) <= _FEW for group in self._groups[level]):
                return

    def _places(self, group: Indices) -> tuple[Floats, Floats]:
        """Of the columns and of the traits, each as (coordinates, rows) between −1 and 1."""
        traits = [2 * _scaled(trait[group]) - 1 for trait in self._traits]
        return np.array([_evened(x[group]) for x in self._columns.values()]), np.reshape(traits, (-1, len(group)))

    @cached_property
    def _all_places(self) -> Floats:
        return np.vstack(self._places(self._groups[0][0]))

    def _halves(self, group: Indices) -> list[Indices]:
        if len(group) <= _FEW:
            return [group]
        places = self._all_places[:, group]
        widest = places[np.ptp(places, axis=1).argmax()]
        is_low = widest < (widest.min() + widest.max()) / 2
        return [group[is_low], group[~is_low]]

    def _condensed(self, group: Indices) -> tuple[Indices, Floats]:
        from scipy.optimize import nnls

        if len(group) <= _FEW:
            return group, self._weights[group]
        places, traits = self._places(group)
        moments = np.vstack([_polynomials(some) for some in (places, traits) if len(some)])
        candidates = [np.arange(0, len(group), 1 + len(group) // _MOST_CANDIDATES)]
        for along in (*places, *traits):  # rare values too
            order = np.argsort(along)
            candidates.append(order[np.searchsorted(along[order], np.linspace(along.min(), along.max(), _FEW))])
        chosen = np.unique(np.concatenate(candidates))
        return group[chosen], nnls(moments[:, chosen], moments @ self._weights[group], maxiter=10_000)[0]


class RowFunctions:
    """The largest parts of some formulas that vary with the given columns alone, and their slopes by the parameters."""

    def __init__(self, formulas: Sequence[Node], names: Sequence[str]) -> None:
        columns = list(map(stream, names))
        parts = frontier(formulas, lambda node: any(free.is_bulk and free not in columns for free in node.symbols))
        parts = lower_integrals(part for part in parts if part.is_bulk and part.arguments)
        self._names = names
        self._parameters = [node for node in topological(parts) if node.is_symbol and node.symbols and not node.is_bulk]
        self._derivatives = Derivatives(parts, self._parameters, columns)

    @np.errstate(all="ignore")
    def __call__(self, rows: Mapping[str, Floats], values: Values) -> list[Floats]:
        point = [evaluate(free, values) for free in self._parameters]
        return self._derivatives.run([*point, *(rows[name] for name in self._names)], 1)


def _both_ways(ranks: Indices) -> set[bytes]:
    return {ranks.tobytes(), (ranks.max() - ranks).tobytes()}


def _scaled(values: Floats) -> Floats:
    return (values - values.min()) / (np.ptp(values) or 1)


def _evened(values: Floats) -> Floats:
    """Half by value and half by rank, which tames long tails."""
    ranks = np.searchsorted(np.sort(values), values) / len(values)
    return ranks + _scaled(np.log(values) if values.min() > 0 else values) - 1  # as of errors, whose inverse counts


def _polynomials(places: Floats) -> Floats:
    """As (polynomials, rows)."""
    count = len(places)
    degree = max(d for d in range(1, _HIGHEST_DEGREE + 1) if d == 1 or math.comb(count + d, d) <= _MOST_MOMENTS)
    powers = [chebyshev.chebvander(along, degree).T for along in places]
    choices = (c for total in range(degree + 1) for c in itertools.combinations_with_replacement(range(count), total))
    return np.array([math.prod(table[chosen.count(axis)] for axis, table in enumerate(powers)) for chosen in choices])
