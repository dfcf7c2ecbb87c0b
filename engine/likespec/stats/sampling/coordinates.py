"""Coordinates in which chains meet no bounds and no power-law tails.

A softened parameter is θ = v + s ln(1 + e^((l − v)/s)) − s ln(1 + e^((v − u)/s)) between its bounds l and u. That is v
itself many s from a bound and logarithmic within s of it, so the one scale s spans all from a linear coordinate to a
logarithm or a logit. A stretched one is θ = c + s sinh((v − c)/s). Any other is v, and its bounds are walls.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices, Mask

LOGARITHMIC = 1e6  # times a parameter's size: a scale at which a softened coordinate is a logarithm wherever it goes
FAR = 4.0  # standard deviations between a mean and a bound that chains seldom meet
_SOFTENINGS = (0.25, 1.0, 4.0, LOGARITHMIC)  # the scales that are tried, in standard deviations
_STRETCHINGS = (0.5, 2.0)  # in half widths of the central 68%
# In the mean ln density of a normal approximation: less than the first is noise, and the second makes up for a wall.
_WORTH_BENDING, _WORTH_A_WALL = 0.01, 0.3


class Mapped(NamedTuple):
    """`slope` is dθ/dv, `bend` is d ln(slope)/dv and `stiffness` is −d bend/dv, as (points, curved parameters)."""

    values: Floats
    log_jacobian: Floats
    slope: Floats
    bend: Floats
    stiffness: Floats


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Each array has an item for each parameter."""

    lower: Floats
    upper: Floats
    scale: Floats  # 0 for a parameter that is its own coordinate
    centre: Floats  # NaN unless it is stretched

    @classmethod
    def softened(cls, lower: Floats, upper: Floats, scale: Floats) -> "Coordinates":
        is_bounded = np.isfinite(lower) | np.isfinite(upper)
        return cls(lower, upper, is_bounded * np.minimum(scale, upper - lower), np.full(len(lower), np.nan))

    @cached_property
    def _soft(self) -> Indices:
        return np.flatnonzero((self.scale > 0) & np.isnan(self.centre))

    @cached_property
    def _stretched(self) -> Indices:
        return np.flatnonzero(~np.isnan(self.centre))

    @cached_property
    def curved(self) -> Indices:
        return np.concatenate([self._soft, self._stretched])

    def mapped(self, points: Floats) -> Mapped:
        values, parts = points.copy(), [(points[:, :0],) * 3]
        if len(at := self._soft):
            v, lower, upper, scale = points[:, at], self.lower[at], self.upper[at], self.scale[at]
            below, above = (lower - v) / scale, (v - upper) / scale
            first, second = np.log1p(np.exp(-np.abs(below))), np.log1p(np.exp(-np.abs(above)))
            values[:, at] = np.minimum(np.maximum(v, lower), upper) + scale * (first - second)
            first += np.maximum(below, 0)
            second += np.maximum(above, 0)
            log_slope, low, high = (
                np.log(-np.expm1((lower - upper) / scale)) - first - second,
                np.exp(-first),
                np.exp(-second),
            )
            parts.append((log_slope, (high - low) / scale, (low * (1 - low) + high * (1 - high)) / scale**2))
        if len(at := self._stretched):
            reduced = (points[:, at] - self.centre[at]) / self.scale[at]
            values[:, at] = self.centre[at] + self.scale[at] * np.sinh(reduced)
            slope, scale = np.cosh(reduced), self.scale[at]
            parts.append((np.log(slope), np.tanh(reduced) / scale, -((scale * slope) ** -2.0)))
        log_slope, bend, stiffness = parts[-1] if len(parts) < 3 else map(np.hstack, zip(*parts, strict=True))
        return Mapped(values, log_slope.sum(axis=1), np.exp(log_slope), bend, stiffness)

    def points_of(self, values: Floats) -> Floats:
        points, at = values.copy(), self._soft
        gaps = (values[:, at] - self.lower[at], self.upper[at] - values[:, at])
        first, second = (np.log(-np.expm1(-np.maximum(gap / self.scale[at], np.finfo(float).tiny))) for gap in gaps)
        points[:, at] += self.scale[at] * (first - second)
        at = self._stretched
        points[:, at] = self.centre[at] + self.scale[at] * np.arcsinh(
            (values[:, at] - self.centre[at]) / self.scale[at]
        )
        return points

    def walled(self, which: Mask) -> "Coordinates":
        return replace(self, scale=np.where(which, 0, self.scale))

    def alone(self, column: int) -> "Coordinates":
        return Coordinates(*(part[[column]] for part in (self.lower, self.upper, self.scale, self.centre)))

    def _trial(self, column: int, scale: float, centre: float = np.nan) -> "Coordinates":
        lower, upper = self.lower[[column]], self.upper[[column]]
        return Coordinates(lower, upper, np.minimum(scale, upper - lower), np.array([centre]))

    def suited_to(self, values: Floats, columns: Indices) -> "Coordinates":
        """For each of these parameters, the coordinate in which these samples of it are most nearly normal.

        That is judged given the other parameters, so that no thin straight ridge is bent.
        """
        points = self.points_of(values)
        basis, triangle = np.linalg.qr(points - points.mean(axis=0))
        # Each column of `own` is the part of that coordinate that the others do not explain.
        own = np.linalg.pinv(triangle / np.linalg.norm(triangle, axis=0)).T
        own /= np.linalg.norm(own, axis=0)
        scale, centre = self.scale.copy(), self.centre.copy()
        for column in columns.tolist():
            x = values[:, [column]]
            trials, is_clear = self._trials(column, x[:, 0])
            tried = [trial.points_of(x) for trial in trials]
            centred = np.hstack(tried) - np.hstack(tried).mean(axis=0)
            explained = basis.T @ centred
            residual = ((centred - basis @ explained) ** 2).sum(axis=0) + (own[:, column] @ explained) ** 2
            costs = 0.5 * np.log(residual) + [
                t.mapped(v).log_jacobian.mean() for t, v in zip(trials, tried, strict=True)
            ]
            costs[0] += -_WORTH_BENDING if is_clear else _WORTH_A_WALL
            best = trials[int(np.argmin(np.where(np.isfinite(costs), costs, np.inf)))]
            scale[column], centre[column] = best.scale[0], best.centre[0]
        return replace(self, scale=scale, centre=centre)

    def _trials(self, column: int, x: Floats) -> tuple[list["Coordinates"], bool]:
        """The parameter itself comes first. Also whether its samples stay clear of its bounds."""
        lower, upper, spread = self.lower[column], self.upper[column], x.std()
        low, median, high = np.quantile(x, [0.16, 0.5, 0.84])
        gap, trials = min(x.mean() - lower, upper - x.mean()), [self._trial(column, 0)]
        if is_clear := gap > FAR * spread and min(x.min() - lower, upper - x.max()) > spread / 2:
            trials += [self._trial(column, factor * (high - low) / 2, median) for factor in _STRETCHINGS]
        if gap < LOGARITHMIC * spread:
            trials += [self._trial(column, factor * spread) for factor in _SOFTENINGS]
        return trials, bool(is_clear)
