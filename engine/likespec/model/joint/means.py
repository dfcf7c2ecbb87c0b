"""Weighted means over simulated events. Those without parameters are taken once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, Program, constant, stream
from likespec.expressions.graph import ZERO, InternalName
from likespec.expressions.rewriting import frontier, rewrite
from likespec.model.joint.integrals import Observables, checked_sum, separated, streams
from likespec.model.joint.tabulation import Point, Tabulation
from likespec.numerics.chunks import chunks_of, in_chunks
from likespec.spec.types import Simulation


class SimulatedEvents:
    def __init__(self, simulation: Simulation, observables: Observables) -> None:
        self.observables, self.events = observables, simulation.events
        self._columns = [simulation.events[x.name] for x in observables]
        weights = np.ones(len(self._columns[0])) if simulation.weights is None else simulation.weights
        self.weights = weights / weights.sum()

    def mean(self, node: Node) -> Node:
        terms, variables = separated(node, self.observables), frozenset(streams(self.observables))
        alike: dict[frozenset[Node], list[Node]] = {}
        for basis in terms:
            alike.setdefault(basis.symbols - variables, []).append(basis)
        means: dict[Node, Node] = {}
        for parameters, bases in alike.items():
            if parameters:
                found = _Means(bases, self).nodes()
            else:
                found = list(
                    map(constant, _means(Program(bases, streams(self.observables)), self._columns, self.weights))
                )
            means.update(zip(bases, found, strict=True))
        return checked_sum([factor * means[basis] for basis, factor in terms.items() if means[basis] is not ZERO])

    @np.errstate(all="ignore")
    def values(self, nodes: Sequence[Node]) -> list[Floats]:
        """Of functions of the events alone."""
        return in_chunks(Program(nodes, streams(self.observables)), self._columns, len(nodes))


@np.errstate(all="ignore")
def _means(function: Callable[[list[Floats]], Sequence[Any]], columns: Sequence[Floats], weights: Floats) -> Floats:
    sums = []
    for some in chunks_of(len(weights)):
        found, shares = function([column[some] for column in columns]), weights[some]
        sums.append([shares @ values if np.ndim(values) else shares.sum() * values for values in found])
    return np.sum(sums, axis=0)


class _Means(Tabulation):
    """Whatever depends on the events alone is kept."""

    def __init__(self, functions: Sequence[Node], simulated: SimulatedEvents) -> None:
        variables = frozenset(streams(simulated.observables))
        kept = frontier(functions, lambda node: not node.symbols <= variables)
        stand_ins = [stream(InternalName(f"#kept{number}")) for number in range(len(kept))]
        super().__init__(rewrite(functions, dict(zip(kept, stand_ins, strict=True)).get), stand_ins, ())
        self._kept, self._weights = simulated.values(kept), simulated.weights

    def compute(self, point: Point, order: int, *columns: Floats) -> Floats:
        return _means(lambda some: self.derivatives.run([*point, *some], order), self._kept, self._weights)
