"""Functions of the parameters that are reported, and a term that ties one to a value."""

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node
from likespec.model.fields.field import outer
from likespec.model.fields.formulas import Scalars
from likespec.model.parameters import Columns, ParameterTable
from likespec.model.term import Data, Evaluation, Order, Term


class Derived(Term):
    """As a term, (g − target)² × stiffness / 2, with `target` and `stiffness` as its data."""

    def __init__(self, node: Node, table: ParameterTable) -> None:
        self._columns = Columns(table, [node])
        self._field = Scalars([node], self._columns)
        self.parameters = self._columns.indices
        self.observed = self.tied(0, 0)

    @staticmethod
    def tied(target: float, stiffness: float) -> Data:
        return {"target": np.full((1, 1), target), "stiffness": np.full((1, 1), stiffness)}

    def values(self, points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self._field.at(points[:, self._columns.selector], 0).value[:, 0]

    def value(self, point: Floats) -> float:
        return float(self.values(point[None])[0])

    def gradient(self, point: Floats) -> Floats:
        gradient = np.zeros(len(point))
        with np.errstate(all="ignore"):
            gradient[self.parameters] = self._field.at(point[None, self._columns.selector], 1).jacobian[0, 0]
        return gradient

    def add(self, theta: Floats, data: Data, total: Evaluation) -> None:
        function = self._field.at(theta[:, self._columns.selector], total.order.derivatives)
        offset = function.value - data["target"]
        slope = data["stiffness"] * offset
        total.value += 0.5 * (slope * offset)[:, 0]
        if total.order >= Order.GRADIENT:
            total.gradient[:, self._columns.selector] += slope * function.jacobian[:, 0]
        if total.order >= Order.POSITIVE:
            hessian = outer(function.jacobian, data["stiffness"], function.jacobian)
            if total.order is Order.HESSIAN:
                function.add_curvature(slope, hessian)
            total.hessian[self._columns.block] += hessian

    def constant(self, data: Data) -> Floats:
        return np.zeros(1)

    def asimov(self, point: Floats) -> Data:
        return self.observed

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Data:
        return self.observed
