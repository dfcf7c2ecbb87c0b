"""What the channels that fit a model to the rows of a table have in common."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, constant, substitute
from likespec.model.breaks import Breaks
from likespec.model.fields.field import Expansion, outer
from likespec.model.fields.formulas import Vector
from likespec.model.parameters import Columns, ParameterTable
from likespec.model.term import Data, Evaluation, Order, Term
from likespec.problems import InferenceError, Problem
from likespec.spec.types import TableChannel

_LEAST_DOF = 0.5  # fewer are none, since the leverage is a whole number only up to rounding


def with_columns(node: Node, channel: TableChannel, kept: Collection[str] = ()) -> Node:
    """The expression with the table's numbers in the place of its columns, except those that are kept as symbols."""
    known = [free for free in node.symbols if free.name in channel.columns and free.name not in kept]
    return substitute(node, {free: constant(channel.columns[free.name][free.entries]) for free in known})


class RowTerm(Term[Data]):
    """One channel with one prediction for each row. `others` are further expressions that it evaluates."""

    def __init__(self, channel: TableChannel, size: int, table: ParameterTable, *others: Node) -> None:
        self.name, self.place, self.channels, self.size = channel.name, channel.place, (channel.name,), size
        self.channel, self.formula = channel, with_columns(channel.model, channel)
        self.columns = Columns(table, [self.formula, *others])
        self.parameters = self.columns.indices
        self.model = Vector(self.formula, size, self.columns)
        self.breaks = Breaks.of_rows(self.formula, table)

    def predicted(self, point: Floats) -> Floats:
        """The model's value in each row."""
        return self.model.at(point[None, self.columns.selector], 0).value[0]

    def formulas(self) -> list[Node]:
        return [self.formula]

    @abstractmethod
    def residuals(self, point: Floats, data: Data) -> Floats: ...

    @abstractmethod
    def plotted(self, point: Floats, data: Data) -> tuple[Floats, Floats | None]:
        """The rows as they compare with the model, and their errors below and above as (2, rows) if there are any."""

    def _expand(self, theta: Floats, order: Order) -> Expansion:
        return self.model.at(theta[:, self.columns.selector], order.derivatives)

    def _add_slopes(self, field: Expansion, slope: Floats, total: Evaluation) -> None:
        """Add Σ_r s_r ∂f_r to the gradient and Σ_r s_r ∂²f_r to the Hessian, for slopes s of (points, rows)."""
        points, width = len(total.value), len(self.columns)
        gradient = np.zeros((points, width))
        if total.order >= Order.GRADIENT:
            field.add_gradient(slope, gradient)
            total.gradient[:, self.columns.selector] += gradient
        if total.order is Order.HESSIAN:
            hessian = np.zeros((points, width, width))
            field.add_curvature(slope, hessian)
            total.hessian.add(self.columns.block, hessian)

    def _add_products(self, jacobian: Floats, weights: Any, total: Evaluation) -> None:
        """Add the Gauss-Newton part Jᵀ diag(w) J, for J of (points, rows, columns) and w of (points, rows)."""
        total.hessian.add(self.columns.block, outer(jacobian, weights, jacobian))

    def _degrees_of_freedom(self, leverage: float) -> float:
        if self.size - leverage < _LEAST_DOF:
            raise InferenceError(
                f"channel '{self.name}' has no more rows than the parameters that it measures, so its residuals "
                "say nothing about the errors; give 'sigma' with the squared loss, or fix a parameter"
            )
        return self.size - leverage

    def _row(self, position: int) -> str:
        return f"row {position} (counting from 0) of channel '{self.name}'"

    def _fault_in(self, is_bad: Any, message: str, *values: Floats) -> Problem | None:
        """A problem for the first bad row. The message has a place for the row's name and one for each value."""
        assert self.place
        for position in np.flatnonzero(is_bad)[:1]:
            return Problem(self.place, message.format(self._row(position), *(column[position] for column in values)))
        return None

    def fault(self, point: Floats, data: Data) -> Problem | None:
        return self._fault_in(~np.isfinite(self.predicted(point)), "the model is not a finite number in {}")
