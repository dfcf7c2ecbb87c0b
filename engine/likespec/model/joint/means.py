"""Weighted means over simulated events. Those without parameters are taken once.

A resonance whose mass floats is a function f of one mass z alone, times functions u of the event. Where polynomials on
narrow cells match f, the sum Σ w u f(z) over all events is one over the cells' nodes, with weights that never change.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from likespec.arrays import Floats
from likespec.expressions import Node, Program, constant, stream
from likespec.expressions.features import SWITCHES
from likespec.expressions.graph import ZERO, InternalName, topological
from likespec.expressions.rewriting import frontier, rewrite
from likespec.expressions.separation import Separator
from likespec.model.joint.integrals import Observables, checked_sum, separated, streams
from likespec.model.joint.tabulation import Point, Tabulation
from likespec.numerics.chunks import chunks_of, in_chunks
from likespec.spec.types import Simulation

_CELLS = (512, 8192)  # for a broad and for a narrow resonance; if neither serves, every event is evaluated
_NODES = (1 + chebyshev.chebpts2(5)) / 2  # in a cell. They include its ends, so that no step hides there
_LAST_TERM = np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, len(_NODES) - 1))[-1]
_TOLERANCE = 3e-8  # on that term, relative to the mean of |u f|; the error is of the next order, and far smaller
_LEAST_GAIN = 4  # times fewer nodes than events
_MOST_TERMS = 16  # functions u, each of which costs as much as some evaluations
_Z = stream(InternalName("#mass"))


class SimulatedEvents:
    def __init__(self, simulation: Simulation, observables: Observables) -> None:
        self.observables, self.events = observables, simulation.events
        self.columns = [simulation.events[x.name] for x in observables]
        size, weights = len(self.columns[0]), simulation.weights
        self.weights = np.full(size, 1 / size) if weights is None else weights / weights.sum()

    def mean(self, node: Node) -> Node:
        terms, variables = separated(node, self.observables), streams(self.observables)
        alike: dict[frozenset[Node], list[Node]] = {}
        for basis in terms:
            alike.setdefault(basis.symbols.difference(variables), []).append(basis)
        means: dict[Node, Node] = {}
        for parameters, bases in alike.items():
            if parameters:
                found = _Means(bases, self).nodes()
            else:
                found = list(map(constant, _sums(Program(bases, variables), self.columns, self.weights)))
            means.update(zip(bases, found, strict=True))
        return checked_sum([factor * means[basis] for basis, factor in terms.items() if means[basis] is not ZERO])


@np.errstate(all="ignore")
def _sums(function: Any, columns: Sequence[Floats], weights: Floats) -> Floats:
    """Σ w f for each result f of a function of some rows of the columns."""
    sums = []
    for some in chunks_of(len(weights)):
        found, shares = function([column[some] for column in columns]), weights[some]
        sums.append([shares @ values if np.ndim(values) else shares.sum() * values for values in found])
    return np.sum(sums, axis=0)


def _stand_ins(nodes: Sequence[Node]) -> dict[Node, Node]:
    return {node: stream(InternalName(f"#kept{number}")) for number, node in enumerate(nodes)}


def _along_one(functions: Sequence[Node], variables: frozenset[Node]) -> tuple[Node, list[dict[Node, Node]]] | None:
    """z, and the factor u of each f(z) in each function, if they have that form and every f is smooth."""
    parameters = functions[0].symbols - variables
    terms = list(map(Separator(parameters, variables, _MOST_TERMS).terms, functions))
    shapes = [shape for some in terms for shape in some]
    has_switch = any(part.operation in SWITCHES and not part.symbols <= variables for part in topological(shapes))
    if has_switch or len({factor for some in terms for factor in some.values()}) > _MOST_TERMS:
        return None
    inner = frontier(shapes, lambda node: not node.symbols <= variables)
    for z in (node for node in reversed(topological(inner)) if node.is_bulk and not node.operation.logical):
        if all(node.symbols <= {_Z} for node in rewrite(inner, {z: _Z}.get)):
            return z, [dict(zip(rewrite(some, {z: _Z}.get), some.values(), strict=True)) for some in terms]
    return None


class _Means(Tabulation):
    """The functions are written in stand-ins for whatever depends on the events alone, which is `_kept`."""

    def __init__(self, functions: Sequence[Node], simulated: SimulatedEvents) -> None:
        variables = streams(simulated.observables)
        self._simulated, self._cells = simulated, list[int]()
        self._nodes: dict[int, list[Floats]] = {}
        if found := _along_one(functions, frozenset(variables)):
            z, terms = found
            factors = _stand_ins(list(dict.fromkeys(factor for some in terms for factor in some.values())))
            stand_ins, kept = [_Z, *factors.values()], [z, *factors]
            functions = [sum((shape * factors[factor] for shape, factor in some.items()), ZERO) for some in terms]
            self._cells = [cells for cells in _CELLS if _LEAST_GAIN * cells * len(_NODES) < len(simulated.weights)]
        else:
            kept = frontier(functions, lambda node: not node.symbols <= set(variables))
            stand_ins = list(_stand_ins(kept).values())
            functions = rewrite(functions, _stand_ins(kept).get)
        super().__init__(functions, stand_ins, ())
        self._program, self._count = Program(kept, variables), len(kept)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_kept"} | {"_nodes": {}}

    @cached_property
    def _kept(self) -> list[Floats]:
        return in_chunks(self._program, self._simulated.columns, self._count)

    def _at_nodes(self, cells: int) -> list[Floats]:
        """z, and for each u the weights W[c, n] = Σ w u Lₙ(z), with the Lagrange polynomials L of a cell c."""
        if cells not in self._nodes:
            (z, *factors), weights = self._kept, self._simulated.weights
            low, width = z.min(), np.ptp(z) / cells or 1.0
            moments = np.zeros((len(factors), len(_NODES), cells))
            for some in chunks_of(len(z)) if np.isfinite(width) else ():
                place = (z[some] - low) / width
                cell = np.minimum(place.astype(np.intp), cells - 1)
                place -= cell
                for by_power, factor in zip(moments, factors, strict=True):
                    term = factor[some] * weights[some]
                    for total in by_power:
                        total += np.bincount(cell, term, cells)
                        term *= place
            used = np.flatnonzero(moments.any(axis=(0, 1)))
            shares = moments[:, :, used].mT @ np.linalg.inv(polynomial.polyvander(_NODES, len(_NODES) - 1))
            self._nodes[cells] = [low + width * (used[:, None] + _NODES), *shares]
        return self._nodes[cells]

    def _are_matched(self, point: Point, z: Floats, *shares: Floats) -> bool:
        """The functions are linear in the weights, so each u can be tested alone: along a leading axis."""
        alone = np.eye(len(shares))[:, :, None, None] * np.abs(shares).sum(axis=2, keepdims=True)
        values = np.array(self.derivatives.run([*point, z, *alone.swapaxes(0, 1)], 0))
        errors, sizes = np.abs(values @ _LAST_TERM).sum(axis=(1, 2)), np.abs(values).mean(axis=3).sum(axis=(1, 2))
        return bool((errors < _TOLERANCE * sizes).all())

    @np.errstate(all="ignore")
    def compute(self, point: Point, order: int, *columns: Floats) -> Floats:
        def functions(some: list[Floats]) -> list[Any]:
            return self.derivatives.run([*point, *some], order)

        for nodes in map(self._at_nodes, self._cells):
            if self._are_matched(point, *nodes):
                return _sums(functions, [column.ravel() for column in nodes], np.ones(nodes[0].size))
        return _sums(functions, self._kept, self._simulated.weights)
