"""The integral of a formula over several observables, with as little as possible left to do in a fit.

The formula is written as Σ coefficient × basis, and each basis as far as possible as a product over the observables.
What then remains to integrate are the factors. Those without parameters become numbers.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, Program, constant, stream, substitute, symbol
from likespec.expressions import functions as fn
from likespec.expressions.areas import area_under
from likespec.expressions.features import deciding_symbols, features, searched_features
from likespec.expressions.graph import ONE, ZERO, InternalName, split_coefficient, topological
from likespec.expressions.rewriting import rewrite
from likespec.expressions.separation import Separator
from likespec.model.joint.tabulation import Point, Tabulation
from likespec.numerics.cubature import Axis, Cubature
from likespec.numerics.quadrature import ORDER
from likespec.spec.types import Observable

Observables = Sequence[Observable]
Factor = tuple[Node, tuple[Observable, ...]]  # a function, and the continuous observables that it cannot be split over

_TOLERANCE = 1e-7  # see Cubature; smooth integrals are then right to rounding
_ROUNDING = 1e-13  # of ∫|f|: a smaller integral is 0, as of a cosine, and its coefficient drops out
_MOST_TERMS = 4096  # in a product that is multiplied out: the square of thirty resonances
_MOST_PRODUCTS = 96  # over the observables, in one basis
_MOST_CANCELLATION = 1e6  # a sum of terms so much larger than itself has lost the accuracy of its integrals
_MOST_MOVING = 2  # observables with steps that move, since `integral()` goes two deep
_NODES_OVER_KNOTS, _LEAST_ORDER = 128, 8  # narrow bins need no high order
_POINTS_AT_ONCE = 16384


class TooManySteps(Exception):
    """Steps or kinks move with the parameters in more observables than can be integrated with exact derivatives."""


@dataclass(frozen=True)
class Landmarks:
    """What the formula of a shape does not show, by the name of the observable."""

    knots: Mapping[str, Floats] = field(default_factory=dict)
    peaks: Mapping[str, Sequence[Node]] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: Iterable["Landmarks"]) -> "Landmarks":
        knots: dict[str, Floats] = {}
        peaks: dict[str, Sequence[Node]] = {}
        for part in parts:
            knots |= {name: np.union1d(knots.get(name, ()), found) for name, found in part.knots.items() if len(found)}
            peaks |= {name: [*peaks.get(name, ()), *found] for name, found in part.peaks.items()}
        return cls(knots, peaks)

    def peaks_in(self, node: Node, name: str) -> list[Node]:
        """Without those that move with an observable or column that this function does not hold."""
        return [p for p in self.peaks.get(name, ()) if not any(free.is_bulk for free in p.symbols - node.symbols)]


def streams(observables: Observables) -> list[Node]:
    return [stream(x.name) for x in observables]


def separated(node: Node, observables: Observables) -> dict[Node, Node]:
    """The coefficient of each basis. No coefficient depends on these observables."""
    variables = frozenset(streams(observables))
    return Separator(variables, node.symbols - variables, _MOST_TERMS).terms(node)


def checked_sum(terms: Sequence[Node]) -> Node:
    """NaN where they cancel so far that the sum is noise."""
    total = sum(terms, ZERO)
    if len(terms) < 2:
        return total
    gross = sum(map(fn.absolute, terms), ZERO)
    return total * fn.where(fn.less_equal(gross, _MOST_CANCELLATION * fn.absolute(total)), 1, math.nan)


def factorised(node: Node, observables: Observables, of_factor: Callable[[Factor], Node]) -> Node:
    """∫ node, given that of each factor. Discrete observables are summed over."""
    used = tuple(x for x in observables if stream(x.name) in node.symbols)
    extent = math.prod(len(x.values) if x.values else x.upper - x.lower for x in observables if x not in used)
    coefficient, body = split_coefficient(node) if used else (node, ONE)
    return extent * coefficient * (_factorised(body, used, of_factor) if used else ONE)


def _factorised(node: Node, used: tuple[Observable, ...], of_factor: Callable[[Factor], Node]) -> Node:
    for x in used if len(used) > 1 else ():
        rest = [other for other in used if other is not x]
        separator = Separator({stream(x.name)}, frozenset(streams(rest)), _MOST_PRODUCTS)
        terms = separator.terms(node)
        if len(terms) <= _MOST_PRODUCTS and not any(map(separator.is_mixed, terms)):
            along = ((factorised(basis, [x], of_factor), others) for basis, others in terms.items())
            return sum((area * factorised(others, rest, of_factor) for area, others in along if area is not ZERO), ZERO)
    for x in (x for x in used if x.values):
        rest = [other for other in used if other is not x]
        cases = (substitute(node, {stream(x.name): constant(value)}) for value in x.values or ())
        return sum((factorised(case, rest, of_factor) for case in cases), ZERO)
    return of_factor((node, used))


def integral_terms(
    node: Node, observables: Observables, landmarks: Landmarks, finish: Callable[[Node, Node], Node] | None = None
) -> list[Node]:
    """Terms that add up to ∫ node over the ranges. `finish` gets the integral of each factor, and the factor."""
    stand_ins: dict[Factor, Node] = {}

    def stand_in(factor: Factor) -> Node:
        return stand_ins.setdefault(factor, symbol(InternalName(f"#integral{len(stand_ins)}")))

    terms = [scale * factorised(basis, observables, stand_in) for basis, scale in separated(node, observables).items()]
    needed = frozenset().union(*(term.symbols for term in terms))
    found = factor_integrals([factor for factor, name in stand_ins.items() if name in needed], landmarks)
    values = {stand_ins[factor]: finish(area, factor[0]) if finish else area for factor, area in found.items()}
    return [term for term in rewrite(terms, values.get) if term is not ZERO]


def factor_integrals(factors: Sequence[Factor], landmarks: Landmarks) -> dict[Factor, Node]:
    """Those that depend on the same things share their points."""
    found: dict[Factor, Node] = {}
    alike: dict[tuple[tuple[Observable, ...], frozenset[Node]], dict[Factor, Node]] = {}
    for factor in factors:
        node, rest = factor
        for x in _integrated_by_graph(factor, landmarks):
            node = area_under(
                node, stream(x.name), constant(x.lower), constant(x.upper), landmarks.peaks_in(node, x.name)
            )
            rest = tuple(other for other in rest if other is not x)
        found[factor] = node
        if rest:
            alike.setdefault((rest, node.symbols), {})[factor] = node
    for (rest, held), nodes in alike.items():
        integrands = list(nodes.values())
        if held <= set(streams(rest)):
            values, sizes, _ = Integrator(integrands, rest, landmarks, []).cubature((), _TOLERANCE)()
            areas = list(map(constant, np.where(np.abs(values) < _ROUNDING * sizes, 0, values)[:, 0]))
        else:
            areas = _Integrals(integrands, rest, landmarks).nodes()
        found.update(zip(nodes, areas, strict=True))
    return found


def _integrated_by_graph(factor: Factor, landmarks: Landmarks) -> list[Observable]:
    """One observable may have a closed form. And only the graph has the derivatives of a step or kink that moves."""
    node, observables = factor

    def has_parameters(symbols: frozenset[Node]) -> bool:
        return not all(free.is_bulk for free in symbols)

    def written_parts(part: Node) -> Sequence[Node]:
        is_check = part.operation is fn.where and part.arguments[2].is_number and math.isnan(part.arguments[2].value)
        return part.arguments[1:] if is_check else part.arguments if part.is_bulk else ()

    if not has_parameters(node.symbols):
        return []
    if len(observables) == 1 and observables[0].name not in landmarks.knots:
        return list(observables)
    switches = map(deciding_symbols, topological([node], written_parts))
    moving = frozenset().union(*filter(has_parameters, switches))
    found = [x for x in observables if stream(x.name) in moving]
    if len(found) > _MOST_MOVING:
        raise TooManySteps(", ".join(x.name for x in found))
    return found[::-1]


class Integrator:
    """Cubatures of some functions, which are cut at the steps and peaks that their formulas show.

    `scalars` and then `columns` are the functions' other symbols.
    """

    def __init__(
        self,
        functions: Sequence[Node],
        observables: Observables,
        landmarks: Landmarks,
        scalars: Sequence[Node],
        columns: Sequence[Node] = (),
    ) -> None:
        self._observables, self._knots, self._count = observables, landmarks.knots, len(functions)
        outer = [*scalars, *columns]
        self._program = Program(functions, [*outer, *streams(observables)])
        self._cuts: list[Program] = []
        total = sum(functions, ZERO)
        for x, variable in zip(observables, streams(observables), strict=True):
            steps, peaks = features(total, variable, x.lower, x.upper)
            places = [*steps, *peaks, *searched_features(total, variable, x.lower, x.upper)]
            places += landmarks.peaks.get(x.name, ())
            self._cuts.append(Program([p for p in dict.fromkeys(places) if p.symbols <= set(outer)], outer))
            outer = [*outer, variable]

    def cubature(self, point: Point, tolerance: float, order: int = ORDER, least_order: int = _LEAST_ORDER) -> Cubature:
        def at(program: Program, coordinates: list[Floats]) -> list[Any]:
            return program([*point, *coordinates])

        axes = []
        for x, cuts in zip(self._observables, self._cuts, strict=True):
            knots = self._knots.get(x.name, np.empty(0))
            reduced = min(max(_NODES_OVER_KNOTS // max(len(knots), 1), least_order), order)
            axes.append(Axis(x.lower, x.upper, knots, partial(at, cuts), reduced))
        return Cubature(partial(at, self._program), self._count, axes, tolerance)


class _Integrals(Tabulation):
    """The points are placed anew for each set of scalars, so a resonance is resolved wherever it moves."""

    def __init__(self, functions: Sequence[Node], observables: Observables, landmarks: Landmarks) -> None:
        inside = streams(observables)
        held = [node for node in topological(functions) if node.is_symbol and node in functions[0].symbols]
        columns = [free for free in held if free.is_bulk and free not in inside]
        peaks = itertools.chain(*(landmarks.peaks.get(x.name, ()) for x in observables))
        super().__init__(functions, inside, columns, [peak for peak in peaks if peak.symbols <= functions[0].symbols])
        self._integrator = Integrator(self.functions, observables, landmarks, self.inputs, columns)

    def compute(self, point: Point, order: int, *columns: Floats) -> Floats:
        if not columns:
            return self._integrate(point, order, [])
        distinct, rows = np.unique(np.array(columns), axis=1, return_inverse=True)
        return self._integrate(point, order, list(distinct))[:, rows]

    def _integrate(self, point: Point, order: int, lines: list[Floats]) -> Floats:
        values, _, rule = self._integrator.cubature(point, _TOLERANCE)(lines, with_rule=order > 0)
        slopes = np.zeros((self.counts[order] - len(values), values.shape[1]))
        for first in range(0, len(rule.weights) if rule else 0, _POINTS_AT_ONCE):
            assert rule
            some = slice(first, first + _POINTS_AT_ONCE)
            found = self.derivatives.run([*point, *(x[some] for x in rule.points)], order)[len(values) :]
            for total, slope in zip(slopes, found, strict=True):
                parts = slope * rule.weights[some]
                total += np.bincount(rule.owners[some], parts, len(total)) if lines else parts.sum()
        return np.vstack([values, slopes])
