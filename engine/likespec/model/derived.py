"""Functions of the parameters that are reported, and a term that ties one to a value."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Differentiator, Node
from likespec.model.fields.field import outer
from likespec.model.fields.formulas import Scalars
from likespec.model.parameters import Columns, ParameterTable
from likespec.model.rounding import NEAR_A_KINK, Rewrite, Rounded, kinks_in
from likespec.model.term import Evaluation, Order, Term, TermData


@dataclass(frozen=True, eq=False)
class Tie(TermData):
    """Arrays of (data sets, 1)."""

    target: Floats
    stiffness: Floats


class Derived(Term[Tie]):
    """A function g. As a term, it is stiffness × (g − target)² / 2."""

    def __init__(self, node: Node, table: ParameterTable) -> None:
        self._columns = Columns(table, [node])
        self._field = Scalars([node], self._columns)
        self.parameters = self._columns.indices
        self.node, self.observed = node, Tie(*np.zeros((2, 1, 1)))
        if kinks := kinks_in([node], table):
            self.rounded = Rounded(kinks, table, self._rewritten, NEAR_A_KINK)

    def _rewritten(self, rewrite: Rewrite) -> Term:
        return Derived(rewrite(self.node), self._columns.table)

    def values(self, points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self._field.at(points[:, self._columns.selector], 0).value[:, 0]

    def value(self, point: Floats) -> float:
        return float(self.values(point[None])[0])

    def gradient(self, point: Floats) -> Floats:
        return self.gradients(point[None])[0]

    def gradients(self, points: Floats) -> Floats:
        gradients = np.zeros(points.shape)
        gradients[:, self.parameters] = self.slopes(points)
        return gradients

    @cached_property
    def is_linear(self) -> bool:
        slope = Differentiator()
        return not any(slope(self.node, symbol).symbols for symbol in self.node.symbols)

    def slopes(self, points: Floats) -> Floats:
        """By its own parameters, as (points, parameters)."""
        with np.errstate(all="ignore"):
            return self._field.at(points[:, self._columns.selector], 1).jacobian[:, 0]

    def add(self, theta: Floats, data: Tie, total: Evaluation) -> None:
        function = self._field.at(theta[:, self._columns.selector], total.order.derivatives)
        offset = function.value - data.target
        slope = data.stiffness * offset
        total.value += 0.5 * (slope * offset)[:, 0]
        if total.order >= Order.GRADIENT:
            total.gradient[:, self._columns.selector] += slope * function.jacobian[:, 0]
        if total.order >= Order.GAUSS_NEWTON:
            hessian = outer(function.jacobian, data.stiffness, function.jacobian)
            if total.order is Order.HESSIAN:
                function.add_curvature(slope, hessian)
            total.hessian.add(self._columns.block, hessian)

    def constant(self, point: Floats, data: Tie) -> Floats:
        return np.zeros(1)

    def asimov(self, point: Floats) -> Tie:
        return self.observed

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Tie:
        return self.observed
