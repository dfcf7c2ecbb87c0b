"""Kinks and steps of a model whose places move with the parameters.

−ln L is then smooth only until such a place passes an event, a row or the edge of a bin. The expression graph gives
the places, and the model's values on either side tell what is there.
"""

import enum
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.expressions import Node, Program, stream, substitute
from likespec.expressions.features import deciding_symbols, features
from likespec.expressions.graph import CONSTANT, InternalName, split_coefficient, topological
from likespec.expressions.integrals import lower_integrals
from likespec.expressions.interpolation import curve_of, watching_ends
from likespec.expressions.knots import nearest_kinks
from likespec.expressions.rewriting import rewrite
from likespec.model.parameters import Columns, ParameterTable

_DISTANCES = np.array([1e-6, 1e-8])  # from a place, in spans of the variable: inside any feature, above rounding
_PERSISTS = 0.1  # from one distance to the next, what vanishes like the distance falls to 0.01
_ABOVE_ROUNDING = 1e-4  # rounding makes slopes uncertain by 1e-8 of their size
_JITTER = 0.013  # of the starting values, at which a jump may happen to be 0
_LADDER = np.outer([-1, 1], 0.5 ** np.arange(2, 18)).ravel()  # in spans, down to a place's error after 1e8 events
_LEAST_SPAN = 1e-5  # of a variable's size, so that 1e-9 of a span is still more than rounding
_EVENTS_FOR_A_RANGE, _TYPICAL_VALUES = 100, 7  # a few of each are enough to find the scale of a variable


class Severity(enum.IntEnum):
    SMOOTH = 0
    KINK = 1  # the slope jumps
    STEP = 2  # the value jumps, or the Fisher information on the place is infinite for another reason


class Sampling(enum.Enum):
    """How the data see a function."""

    POINTS = enum.auto()
    EVENTS = enum.auto()  # it is their density
    BINS = enum.auto()  # through its integrals, which turn a step into a kink


class Variable(NamedTuple):
    symbol: Node
    values: Floats  # in the rows, at the edges of the bins, or typical ones
    lower: float
    upper: float

    @property
    def span(self) -> float:
        size = float(np.abs(self.values).max())
        span = self.upper - self.lower if np.isfinite(self.upper - self.lower) else float(np.ptp(self.values))
        return max(span, _LEAST_SPAN * size) or 1.0


class Breaks:
    """Those of some functions of the same variables. They must hold no integrals that are not lowered."""

    def __init__(
        self, functions: Iterable[Node], variables: Sequence[Variable], table: ParameterTable, sampling: Sampling
    ) -> None:
        self._variables, self._table, self._sampling = variables, table, sampling
        self._symbols = [variable.symbol for variable in variables]
        self._found: dict[tuple[int, Node], Severity] = {}
        for function in functions:
            for axis, (x, _, lower, upper) in enumerate(variables):
                for place in (*features(function, x, lower, upper)[0], *nearest_kinks(function, x)):
                    if place.symbols.difference(self._symbols) and (severity := self._severity(function, axis, place)):
                        self._found[axis, place] = max(severity, self._found.get((axis, place), severity))

    @classmethod
    def of_rows(cls, formula: Node, table: ParameterTable) -> list["Breaks"]:
        """Every vector of numbers in the formula is a variable."""
        parts = topological([formula]) if formula.symbols else []
        if not any(deciding_symbols(part) or curve_of(part) for part in parts):
            return []
        vectors = [node for node in parts if node.operation is CONSTANT and node.is_bulk]
        variables = {
            node: Variable(stream(InternalName(f"#column{number}")), node.value, node.value.min(), node.value.max())
            for number, node in enumerate(vectors)
            if node.value.dtype.kind == "f"
        }
        lifted = rewrite([formula], lambda node: variables[node].symbol if node in variables else None)
        return cls(lower_integrals(lifted), list(variables.values()), table, Sampling.POINTS).if_any()

    @classmethod
    def of_bins(cls, pdf: Callable[[Node], Node], edges: Floats, table: ParameterTable) -> list["Breaks"]:
        x = Variable(stream(InternalName("#edge")), edges, edges[0], edges[-1])
        return cls(lower_integrals([split_coefficient(pdf(x.symbol))[1]]), [x], table, Sampling.BINS).if_any()

    def if_any(self) -> list["Breaks"]:
        return [self] if self._found else []

    def entries(self, least: Severity) -> Indices:
        """Those that move a break of this severity or worse."""
        places = [place for (_, place), severity in self._found.items() if severity >= least]
        return Columns(self._table, self._parameters(places)).indices

    def _parameters(self, nodes: Iterable[Node]) -> list[Node]:
        return list({free for node in nodes for free in node.symbols}.difference(self._symbols))

    def _inputs(self, parameters: list[Node], theta: Floats, columns: Sequence[Floats] | None) -> list[Any]:
        columns = [variable.values for variable in self._variables] if columns is None else columns
        values = (theta[:, np.atleast_1d(self._table.positions(parameter))] for parameter in parameters)
        return [*columns[: len(self._symbols)], *values]

    @np.errstate(all="ignore")
    @watching_ends()  # these probes are no use of a table
    def _severity(self, function: Node, axis: int, place: Node) -> Severity:
        """From the function's values at two distances δ and 2δ on either side, as δ shrinks.

        For a density f, the Fisher information ∫ (∂√f)² dx is finite only if (Δ√f)²/δ vanishes.
        """
        start, variable, shift = self._table.start, self._variables[axis], stream(InternalName("#shift"))
        jitter = _JITTER * np.where(start == 0, 1, start) * np.cos(np.arange(len(start)))
        theta = start + np.outer([1, -1, 1e-2], jitter)
        parameters, distances = self._parameters([function]), _DISTANCES[:, None, None] * variable.span
        beside = Program([substitute(function, {variable.symbol: place + shift})], [shift, *self._symbols, *parameters])
        shifts = np.multiply.outer([-2, -1, 1, 2], distances)
        values = beside([shifts, *self._inputs(parameters, theta, None)])[0] + 0 * shifts
        changes = np.diff(values, axis=0)
        size = np.abs(values).max(axis=0)[1]

        def persists(measure: Floats, floor: Floats, share: float = _PERSISTS) -> bool:
            return bool(((measure[1] > share * measure[0]) & (measure[1] > _ABOVE_ROUNDING * floor)).any())

        if self._sampling is Sampling.EVENTS:
            information = (np.diff(np.sqrt(np.abs(values)), axis=0) ** 2).sum(axis=0) / distances
            if persists(information, size / variable.span):
                return Severity.STEP
        elif persists(np.abs(changes[1]), _DISTANCES[1] * size, 1 - _PERSISTS):
            return Severity.KINK if self._sampling is Sampling.BINS else Severity.STEP
        left, _, right = changes / distances
        is_kink = persists(np.abs(right - left), np.abs(left[1]) + size / variable.span)
        return Severity.KINK if is_kink and self._sampling is not Sampling.BINS else Severity.SMOOTH

    @cached_property
    def _places(self) -> tuple[Program, list[Node]]:
        places = [place for _, place in self._found]
        parameters = self._parameters(places)
        return Program(places, [*self._symbols, *parameters]), parameters

    @np.errstate(all="ignore")
    def surroundings(self, point: Floats) -> list[list[float]]:
        """For each variable, values that close in on its breaks. Asimov events must resolve wherever those may move."""
        program, parameters = self._places
        found: list[list[float]] = [[] for _ in self._variables]
        for (axis, _), place in zip(self._found, program(self._inputs(parameters, point[None], None)), strict=True):
            if np.size(place) == 1 and np.isfinite(place).all():
                found[axis] += (np.ravel(place) + self._variables[axis].span * _LADDER).tolist()
        return found

    def offsets(self, theta: Floats, columns: Sequence[Floats] | None, least: Severity) -> list[Floats]:
        """For each break, how far every datum lies beyond it, in spans of the variable and as (points, data).

        `columns` stand in for the variables' values. Unless `least` is SMOOTH, only the breaks of that severity or
        worse count, and they are NaN where they lie outside the variable's range.
        """
        program, parameters = self._places
        inputs, offsets = self._inputs(parameters, theta, columns), []
        for ((axis, _), severity), place in zip(self._found.items(), program(inputs), strict=True):
            variable = self._variables[axis]
            counts = not least or (severity >= least) & (variable.lower <= place) & (place <= variable.upper)
            offsets.append((inputs[axis] - np.where(counts, place, np.nan)) / variable.span)
        return offsets


def typical_variable(name: str, lower: float, upper: float, events: Mapping[str, Floats]) -> Variable:
    """An observable, with a few values across its range, or across its events if the range is open."""
    known = np.array([lower, upper, *events.get(name, [])[:_EVENTS_FOR_A_RANGE]])
    known = known[np.isfinite(known)] if np.isfinite(known).any() else np.array([-1.0, 1.0])
    return Variable(stream(name), np.linspace(known.min(), known.max(), _TYPICAL_VALUES + 2)[1:-1], lower, upper)
