"""Starts for the search for other minima, with interpolated nuisances on their other side."""

import numpy as np

from likespec.arrays import Floats
from likespec.fit.objective import Minimum
from likespec.model.landscape import Landscape
from likespec.model.term import Order
from likespec.numerics.curvature import Factor

_MOST_PROBED = 14
_MOST_FITTED = 6
_TRUSTED_GAIN = 0.5
_BENT = 0.6
_CONVEX = 0.6
_SMALL_MODEL = 50
_RANDOM_STARTS = 6


def mirrored_starts(landscape: Landscape, base: Minimum, factor: Factor) -> list[Floats]:
    """Move each nuisance that the data act on to its other side, and see whether the way back is all downhill."""
    objective, point = base.objective, base.point
    offset = point - objective.likelihood.parameters.start
    strain = 3 * np.abs(offset) + np.abs(np.log(np.maximum(base.hessian.diagonal(), 1e-3)))
    suspects = np.flatnonzero(landscape.interpolated & base.interior & (strain > 0.4))
    suspects = suspects[np.argsort(-strain[suspects])][: 2 * _MOST_PROBED]
    if not len(suspects):
        return []
    root = factor.whitening()
    side, size = np.where(point[suspects] < 0, -1, 1), np.abs(point[suspects])
    further = (-side * np.maximum(size + 0.5, 1.3))[:_MOST_PROBED], (side * (size + 1))[:_MOST_PROBED]
    targets = np.concatenate([-side * np.maximum(size, 0.6), *further])
    moved, rows = np.concatenate([suspects, *[suspects[:_MOST_PROBED]] * 2]), np.arange(len(targets))
    probes = np.tile(point, (len(moved), 1))
    probes[rows, moved] = targets
    probes = objective.within_bounds(probes)
    total = objective.likelihood.evaluate(probes, objective.data, Order.GRADIENT)

    # A Newton step with the Hessian of the minimum estimates where the other parameters would settle.
    gradient = np.where(base.interior & np.isfinite(total.gradient), total.gradient, 0)
    columns = root[moved] @ root.T
    steps = -(gradient @ root) @ root.T - gradient * factor.lone_variances()
    slopes, distances = -steps[rows, moved] / columns[rows, moved], targets - point[moved]
    gains = -0.5 * np.vecdot(gradient, steps + columns * slopes[:, None])
    raw_rises = total.value - base.value
    rises = raw_rises - gains
    # In one convex valley the profile's slope is steeper than its chord. Another valley matters if it may be as deep.
    is_odd = ((slopes * distances < _CONVEX * rises) & (rises - slopes**2 < 0.1)) | (rises < 0.02)
    # A long step makes a poor estimate. Then what counts is whether the nuisance is far from linear.
    linearity = raw_rises / (0.5 * base.hessian.diagonal()[moved] * distances**2)
    bend = np.abs(np.log(np.abs(linearity)))
    is_worth = np.isfinite(rises) & np.where(gains < np.maximum(_TRUSTED_GAIN, raw_rises / 4), is_odd, bend > _BENT)
    lowest_of_each = {moved[row]: row for row in np.argsort(-raw_rises) if is_worth[row]}
    starts = [probes[row] for row in sorted(lowest_of_each.values(), key=lambda row: -bend[row])[:_MOST_FITTED]]
    # Several that each act alike on both sides may only gain by crossing together.
    even = suspects[((linearity < 0.5)[: len(suspects)]) & (size > 0.3)]
    if len(even) > 2:
        starts.append(objective.within_bounds(np.where(np.isin(np.arange(len(point)), even), -point, point)))
    # The probes do not see what a parameter on a bound would do if it were let go.
    if (starts or (base.at_bound.any() and (bend > _BENT).any())) and np.count_nonzero(objective.free) <= _SMALL_MODEL:
        starts += _random_starts(landscape, base)
    return starts


def _random_starts(landscape: Landscape, base: Minimum) -> list[Floats]:
    """For a model that is rugged, and small enough to afford them."""
    objective = base.objective
    point = np.where(base.at_bound, objective.likelihood.parameters.start, base.point)
    draws = np.random.default_rng(0).standard_normal((_RANDOM_STARTS, len(point)))
    return list(objective.within_bounds(np.where(landscape.interpolated & objective.free, draws, point)))
