"""Weighted means over simulated events. Those without parameters are taken once.

A resonance whose mass floats is a function f of one mass z alone, times functions u of the event. The sums Σ w u f(z)
over all events are then condensed into sums over a few values of z.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, Program, constant, stream
from likespec.expressions.features import deciding_symbols
from likespec.expressions.graph import ZERO, InternalName, topological
from likespec.expressions.rewriting import frontier, rewrite
from likespec.expressions.separation import Separator
from likespec.model.joint.integrals import Observables, checked_sum, separated, streams
from likespec.model.joint.tabulation import Point, Tabulation
from likespec.numerics.chunks import chunks_of, in_chunks
from likespec.numerics.condensed_sums import Condensed, condensed
from likespec.spec.types import Simulation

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
    has_switch = any(deciding_symbols(part) - variables for part in topological(shapes))
    if has_switch or len({factor for some in terms for factor in some.values()}) > _MOST_TERMS:
        return None
    inner = frontier(shapes, lambda node: not node.symbols <= variables)
    for z in (node for node in reversed(topological(inner)) if node.is_bulk and not node.operation.logical):
        if all(node.symbols <= {_Z} for node in rewrite(inner, {z: _Z}.get)):
            return z, [dict(zip(rewrite(some, {z: _Z}.get), some.values(), strict=True)) for some in terms]
    return None


class _Means(Tabulation):
    """The functions are written in stand-ins for whatever depends on the events alone."""

    def __init__(self, functions: Sequence[Node], simulated: SimulatedEvents) -> None:
        variables, self._simulated = streams(simulated.observables), simulated
        pairs: list[tuple[Node, Node]] = []
        if found := _along_one(functions, frozenset(variables)):
            z, terms = found
            pairs = list(dict.fromkeys(pair for some in terms for pair in some.items()))
            factors = _stand_ins(list(dict.fromkeys(factor for _, factor in pairs)))
            stand_ins, kept = [_Z, *factors.values()], [z, *factors]
            functions = [sum((shape * factors[factor] for shape, factor in some.items()), ZERO) for some in terms]
        else:
            kept = frontier(functions, lambda node: not node.symbols <= set(variables))
            stand_ins = list(_stand_ins(kept).values())
            functions = rewrite(functions, _stand_ins(kept).get)
        shapes = [shape for shape, _ in pairs]
        super().__init__(functions, stand_ins, (), shapes)
        self._program, self._count = Program(kept, variables), len(kept)
        self._shapes, self._factor_of = Program(shapes, [*self.inputs, _Z]), [kept.index(u, 1) - 1 for _, u in pairs]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_kept"}

    @cached_property
    def _kept(self) -> list[Floats]:
        return in_chunks(self._program, self._simulated.columns, self._count)

    @cached_property
    def _condensed(self) -> list[Condensed]:
        return condensed(self._kept[0], self._kept[1:], self._simulated.weights) if self._factor_of else []

    @np.errstate(all="ignore")
    def compute(self, point: Point, order: int, *columns: Floats) -> Floats:
        def functions(some: list[Floats]) -> list[Any]:
            return self.derivatives.run([*point, *some], order)

        for rule in self._condensed:
            values = np.broadcast_arrays(rule.nodes, *self._shapes([*point, rule.nodes]))[1:]
            if rule.matches(np.array(values), self._factor_of):
                return np.array(functions([rule.nodes, *rule.weights])).sum(axis=1)
        return _sums(functions, self._kept, self._simulated.weights)
