"""Errors on the columns too. Each row's true values are profiled on their own, so the cost is linear in the rows.

With u a row's true values, in units of their errors from the table's, and o the measured ones (0, except in toys),
the row adds the minimum over u of ½ (f(u) − y)²/σ² + ½ |u − o|².
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Differentiator, Node, constant, substitute, vector_symbol
from likespec.expressions.integrals import lower_integrals
from likespec.model.channels.least_squares.weighted import LeastSquares, Measurements
from likespec.model.channels.rows import with_columns
from likespec.model.fields.formulas import Vector
from likespec.model.parameters import Columns, ParameterTable
from likespec.model.term import Evaluation, Order, Record
from likespec.problems import Problem
from likespec.spec.types import GaussianChannel

_MOST_STEPS = 100


class _Shifted(Vector):
    """A vector that also depends on the true values. They follow the parameters in `theta`, column after column."""

    def __init__(self, nodes: Sequence[Node], shifts: Sequence[Node], size: int, columns: Columns) -> None:
        super().__init__(nodes[0], size, columns, shifts, *nodes[1:])

    def _inputs(self, theta: Floats) -> list[Any]:
        shifts = np.split(theta[:, self._width :], (theta.shape[1] - self._width) // self.size, axis=1)
        return [*(theta[:, np.atleast_1d(at)] for at in self._positions), *shifts]

    def values(self, theta: Floats) -> Floats:
        """All the expressions, as (points, rows, expressions)."""
        return np.stack([np.broadcast_to(part, (len(theta), self.size)) for part in self._run(theta, 0)], axis=2)


class ColumnErrors(LeastSquares):
    def __init__(self, channel: GaussianChannel, table: ParameterTable) -> None:
        super().__init__(channel, table)
        self._errors = errors = {name: np.full(self.size, error) for name, error in channel.column_errors.items()}
        shifts = [vector_symbol(name, self.size) for name in errors]
        true = {u: constant(channel.columns[u.name]) + constant(errors[u.name]) * u for u in shifts}
        (model,) = lower_integrals([substitute(with_columns(channel.model, channel, errors), true)])
        differentiate = Differentiator()
        slopes = [differentiate(model, u) for u in shifts]
        curvatures = [differentiate(slope, u) for slope in slopes for u in shifts]
        self._model, *self._slopes = (_Shifted([node], shifts, self.size, self.columns) for node in (model, *slopes))
        self._along_columns = _Shifted([model, *slopes, *curvatures], shifts, self.size, self.columns)
        self._log_norm = sum(np.log(np.sqrt(2 * np.pi) * error).sum() for error in errors.values())
        self._unit = np.eye(len(shifts))

    def _joined(self, theta: Floats, shifts: Floats) -> Floats:
        return np.hstack([theta[:, self.columns.selector], shifts.swapaxes(1, 2).reshape(len(theta), -1)])

    def _rows(
        self, theta: Floats, shifts: Floats, data: Measurements, inverse: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Each row's loss, its residual z in units of σ, and the first and second derivatives of z by u."""
        count = len(self._unit)
        values = self._along_columns.values(self._joined(theta, shifts))
        z = (values[:, :, 0] - data.measured) * inverse
        rest = values[:, :, 1:] * inverse[:, :, None]
        loss = 0.5 * (z**2 + ((shifts - _offsets(data)) ** 2).sum(axis=2))
        return loss, z, rest[:, :, :count], rest[:, :, count:].reshape(*z.shape, count, count)

    def _stiffness(self, z: Floats, slopes: Floats, curvatures: Floats) -> Floats:
        """The Hessian by u, or its positive part in rows where it is not safely positive."""
        positive = self._unit + slopes[..., None] * slopes[..., None, :]
        exact = positive + z[..., None, None] * curvatures
        if len(self._unit) == 1:
            return np.where(exact > 1e-6, exact, positive)
        is_safe = np.linalg.eigvalsh(np.nan_to_num(exact, posinf=0, neginf=0))[..., :1, None] > 1e-6
        return np.where(is_safe, exact, positive)

    def _profiled(
        self, theta: Floats, data: Measurements, inverse: Floats
    ) -> tuple[Floats, tuple[Floats, Floats, Floats, Floats]]:
        """Newton's method in all rows at once, each halving its own step. The loss is NaN where it fails."""
        shifts = np.broadcast_to(_offsets(data), (len(theta), self.size, len(self._unit)))
        rows = self._rows(theta, shifts, data, inverse)
        for _ in range(_MOST_STEPS):
            loss, z, slopes, curvatures = rows
            gradient = z[..., None] * slopes + shifts - _offsets(data)
            step = -_solve(self._stiffness(z, slopes, curvatures), gradient[..., None])[..., 0]
            edm = -np.vecdot(step, gradient)
            for _ in range(40):
                rows = self._rows(theta, shifts + step, data, inverse)
                is_worse = (edm > 1e-9 * (1 + loss)) & ~(rows[0] <= loss - 0.1 * -np.vecdot(step, gradient))
                if not is_worse.any():
                    break
                step = np.where(is_worse[..., None], step / 2, step)
            shifts = shifts + step
            is_moving = edm > 1e-13 * (1 + loss)
            if not is_moving.any():
                break
        return shifts, (np.where(is_moving, np.nan, rows[0]), *rows[1:])

    def add(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        inverse = self._weights(theta, total)
        shifts, (loss, z, slopes, curvatures) = self._profiled(theta, data, inverse)
        total.value += loss.sum(axis=1)
        if total.order is Order.VALUE:
            return
        joined = self._joined(theta, shifts)
        model = self._model.at(joined, total.order.derivatives)
        self._add_slopes(model, z * inverse, total)
        if total.order is Order.GAUSS_NEWTON:
            self._add_products(model.jacobian, inverse**2 / (1 + (slopes**2).sum(axis=2)), total)
        elif total.order is Order.HESSIAN:  # the Schur complement of each row's true values
            self._add_products(model.jacobian, inverse**2, total)
            turns = np.stack([slope.at(joined, 1).jacobian for slope in self._slopes], axis=2)
            mixed = slopes[..., None] * model.jacobian[:, :, None] + z[..., None, None] * turns
            mixed *= inverse[..., None, None]
            response = _solve(self._stiffness(z, slopes, curvatures), mixed)
            total.hessian.add(self.columns.block, -np.einsum("tnki,tnkj->tij", mixed, response))

    def constant(self, point: Floats, data: Measurements) -> Floats:
        return super().constant(point, data) + self._log_norm

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Measurements:
        """The table's values are taken as the true ones."""
        offsets = generator.standard_normal((count, self.size, len(self._unit)))
        return Measurements(super().sample(point, count, generator).measured, offsets)

    def records(self, data: Measurements) -> dict[str, Record]:
        offsets, columns = np.broadcast_to(_offsets(data)[0], (self.size, len(self._unit))).T, self.channel.columns
        moved = {
            name: columns[name] + error * u for (name, error), u in zip(self._errors.items(), offsets, strict=True)
        }
        return {self.name: Record({**columns, **moved}, data.measured[0])}

    def residuals(self, point: Floats, data: Measurements) -> Floats:
        """The signed distance of each row from the model, in units of its errors."""
        loss, z, _, _ = self._profiled(point[None], data, self._whitening(point))[1]
        return np.copysign(np.sqrt(2 * loss), -z)[0]

    def fault(self, point: Floats, data: Measurements) -> Problem | None:
        is_lost = ~np.isfinite(self.residuals(point, data))
        return super().fault(point, data) or self._fault_in(is_lost, "no true values of the columns are found for {}")


def _offsets(data: Measurements) -> Floats:
    return np.zeros((1, 1, 1)) if data.offsets is None else data.offsets


def _solve(matrices: Floats, right: Floats) -> Floats:
    if matrices.shape[-1] == 1:
        return right / matrices
    # The nudge keeps a row whose slopes are huge from being singular to rounding.
    return np.linalg.solve(matrices * (1 + 1e-14 * np.eye(matrices.shape[-1])), right)
