"""Errors on the columns too. Each row's true values are profiled on their own, so the cost is linear in the rows.

With u a row's true values, in units of their errors from the table's, and o the measured ones (0, except in toys),
the row adds the lowest minimum over u of ½ (f(u) − y)²/σ² + ½ |u − o|².
"""

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import constant, substitute, vector_symbol
from likespec.expressions.integrals import lower_integrals
from likespec.model.channels.least_squares.true_values import RowFits, RowProblem, Shifted, TrueValues, joined, solve
from likespec.model.channels.least_squares.weighted import LeastSquares, Measurements
from likespec.model.channels.rows import with_columns
from likespec.model.fields.field import Expansion
from likespec.model.fields.formulas import Vector
from likespec.model.parameters import ParameterTable
from likespec.model.term import Evaluation, Order, Record
from likespec.problems import Problem
from likespec.spec.types import GaussianChannel

_ON_A_CORNER = 1e-12  # true values are put exactly there


class _WithoutErrors(Measurements):
    """Data whose columns count as exact."""


class ColumnErrors(LeastSquares):
    def __init__(self, channel: GaussianChannel, table: ParameterTable) -> None:
        super().__init__(channel, table)
        self._errors = errors = {name: np.full(self.size, error) for name, error in channel.column_errors.items()}
        shifts = [vector_symbol(name, self.size) for name in errors]
        true = {u: constant(channel.columns[u.name]) + constant(errors[u.name]) * u for u in shifts}
        (model,) = lower_integrals([substitute(with_columns(channel.model, channel, errors), true)])
        self._true = TrueValues(model, shifts, self.size, self.columns)
        self._slopes = [Shifted([slope], shifts, self.size, self.columns) for slope in self._true.slopes]
        self._corners = [
            [Vector(node, self.size, self.columns) for node in (corner, substitute(model, {shifts[0]: corner}))]
            for corner in self._true.corners
        ]
        self._log_norm = sum(np.log(np.sqrt(2 * np.pi) * error).sum() for error in errors.values())

    def _profiled(self, theta: Floats, data: Measurements, inverse: Floats) -> RowFits:
        origin = np.broadcast_to(_offsets(data), (len(theta), self.size, len(self._errors)))
        return self._true.fit(RowProblem(theta[:, self.columns.selector], data.measured, inverse, origin))

    def add(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        """With u at its minimum, the gradient is Σ z ∂z. The Gauss-Newton weight of a row is 1/(σ² (1 + |∂z/∂u|²))."""
        if isinstance(data, _WithoutErrors):
            return super().add(theta, data, total)
        inverse = self._weights(theta, total)
        shifts, loss, z, slopes, _, _ = rows = self._profiled(theta, data, inverse)
        total.value += loss.sum(axis=1)
        if total.order is Order.VALUE:
            return
        theta = theta[:, self.columns.selector]
        for corner, height in self._corners:  # a true value that rests on one moves with it
            place = corner.at(theta, total.order.derivatives)
            if (weight := inverse * (np.abs(place.value - shifts[..., 0]) < _ON_A_CORNER)).any():
                self._add_square(place, place.value - _offsets(data)[..., 0], 1.0 * (weight > 0), total)
                self._add_square(height.at(theta, total.order.derivatives), z, weight, total)
                inverse = inverse - weight
        both = joined(theta, shifts)
        model = self._true.model.at(both, total.order.derivatives)
        self._add_slopes(model, z * inverse, total)
        if total.order is Order.GAUSS_NEWTON:
            self._add_products(model.jacobian, inverse**2 / (1 + (slopes**2).sum(axis=2)), total)
        elif total.order is Order.HESSIAN:  # the Schur complement of each row's true values
            self._add_products(model.jacobian, inverse**2, total)
            turns = np.stack([slope.at(both, 1).jacobian for slope in self._slopes], axis=2)
            mixed = slopes[..., None] * model.jacobian[:, :, None] + z[..., None, None] * turns
            mixed *= inverse[..., None, None]
            total.hessian.add(self.columns.block, -np.einsum("tnki,tnkj->tij", mixed, solve(rows.stiffness(), mixed)))

    def _add_square(self, field: Expansion, pull: Floats, weight: Floats, total: Evaluation) -> None:
        """The derivatives of ½ pull², where the pull is the field times the weight, less a constant."""
        self._add_slopes(field, pull * weight, total)
        if total.order >= Order.GAUSS_NEWTON:
            self._add_products(field.jacobian, weight**2, total)

    def subsample(self, data: Measurements) -> Measurements:
        """From afar a fit can run to a vertical curve, which comes near all rows. Without the errors it cannot."""
        return data if isinstance(data, _WithoutErrors) else _WithoutErrors(data.measured)

    def expectations(self, theta: Floats, data: Measurements, events: int | None) -> Floats:
        """NaN where the errors blur the model. χ² falls to 0 with a rising frequency, which is no rival minimum."""
        is_unresolved = self._true.is_unresolved(theta[:, self.columns.selector])
        return np.where(is_unresolved[:, None], np.nan, super().expectations(theta, data, events))

    def constant(self, point: Floats, data: Measurements) -> Floats:
        return super().constant(point, data) + self._log_norm

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Measurements:
        """The table's values are taken as the true ones."""
        offsets = generator.standard_normal((count, self.size, len(self._errors)))
        return Measurements(super().sample(point, count, generator).measured, offsets)

    def records(self, data: Measurements) -> dict[str, Record]:
        offsets, columns = np.broadcast_to(_offsets(data)[0], (self.size, len(self._errors))).T, self.channel.columns
        moved = {
            name: columns[name] + error * u for (name, error), u in zip(self._errors.items(), offsets, strict=True)
        }
        return {self.name: Record({**columns, **moved}, data.measured[0])}

    def residuals(self, point: Floats, data: Measurements) -> Floats:
        """The signed distance of each row from the model, in units of its errors."""
        rows = self._profiled(point[None], data, self._whitening(point))
        return np.copysign(np.sqrt(2 * rows.loss), -rows.z)[0]

    def fault(self, point: Floats, data: Measurements) -> Problem | None:
        is_lost = ~np.isfinite(self.residuals(point, data))
        return super().fault(point, data) or self._fault_in(is_lost, "no true values of the columns are found for {}")


def _offsets(data: Measurements) -> Floats:
    return np.zeros((1, 1, 1)) if data.offsets is None else data.offsets
