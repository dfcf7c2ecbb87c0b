"""Minima that rest in a kink of the likelihood, where Newton's method cannot converge."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.objective import BESIDE_ZERO, ROUNDING, Fits, Local, Minimum, Objective, is_lower
from likespec.fit.solvers.batch_newton import batch_newton
from likespec.fit.solvers.newton import LEAST_FALL, descend
from likespec.model.rounding import NEAR_A_KINK
from likespec.model.term import Order
from likespec.problems import InferenceError

Search = Callable[[Objective, list[Floats], bool], Minimum]  # from the first valid start, which may be near

_ROUNDINGS = (1.0, *10.0 ** -np.arange(10))  # of a typical residual; 1 twice, since those at the start say little
_FIRST_IN_A_BATCH, _SHARPENING, _STAGES_IN_A_BATCH = 0.1, 0.1, 6
WEAKEST_BARRIER = 1e-8  # in events; −ln L ends too high by about so much
_ROUNDING_OVER_BARRIER = 10  # the share that is rounded off, over the barrier's strength at that stage
_HELD_BY_A_FLOOR = 10  # times a parameter's curvature beside the floor
_SHARP_ENOUGH = 1e-6  # beyond it, a fit that fails was stopped by rounding, and its start is good enough
_MOST_CHANGES = 40  # of the set of parameters that are held in kinks
_MOST_PROBED = 300  # parameters, at two evaluations each
_MOST_PAIRED = 30  # parameters, at four evaluations for each pair
_ASIDE = 1e-5  # in errors: the step to either side that shows a kink
_LEAST_KINK = 1e-8  # in −ln L over those steps, where a parabola would give 1e-10
_RELEASE = 1e-3  # in errors: the step that shows whether a held parameter wants to leave its kink
_JUMP = 0.01  # in −ln L over the steps aside; a kink would need a slope of a thousand
_FAINT_KINK = 1e-3  # the change of slope, in −ln L per error, that is left of none on Asimov data
_MARKED_KINK = 0.1  # the change of slope, in −ln L per error; it makes a parabolic error 5% too large


def sharpened_minimum(search: Search, objective: Objective, starts: list[Floats], is_near: bool) -> Minimum:
    """For kinks that the terms know: follow the minimum while they are rounded off less and less.

    If it lies on an edge too, the log barrier weakens along with the rounding, and not anew at each stage.
    """
    likelihood, is_on_edge = objective.likelihood, False
    point = next((start for start in starts if np.isfinite(objective.value(start))), None)
    if point is None:
        raise InferenceError("the likelihood is not defined at the starting values")
    for share in _ROUNDINGS:
        rounded = _rounded(objective, point, share)
        if is_on_edge:
            rounded = rounded.relaxed(barrier=max(share / _ROUNDING_OVER_BARRIER, WEAKEST_BARRIER))
        try:
            minimum = search(rounded, starts, is_near)
        except InferenceError:
            if share > _SHARP_ENOUGH:
                raise
            break
        point, starts, is_near = minimum.point, [minimum.point, starts[-1]], True
        is_on_edge |= bool(minimum.edges and likelihood.edges(point, objective.data, WEAKEST_BARRIER))
    local = objective.at(point)
    kinked = np.array([at for term in likelihood.terms if term.has_kinks for at in term.parameters], dtype=int)
    if all(term.is_penalty for term in likelihood.terms if term.has_kinks):
        # A floor or a penalty, which holds the parameters whose curvature grew as it was sharpened
        blunt = _rounded(objective, point, NEAR_A_KINK).at(point)  # beside the tip of a cone it is as large unrounded
        beside = np.fmin(np.abs(local.curvature.diagonal), np.abs(blunt.curvature.diagonal))
        kinked = np.flatnonzero(minimum.curvature.diagonal > _HELD_BY_A_FLOOR * beside)
        if (local.curvature.diagonal > _HELD_BY_A_FLOOR * beside)[kinked].any():
            local = _rounded(objective, point, 1.0).at(point, Order.GAUSS_NEWTON)._replace(value=local.value)
        if not local.curvature.factor(minimum.interior).is_positive:  # beside a kink it need not be that of a minimum
            local = objective.at(point, Order.GAUSS_NEWTON)
    curvature, inner = minimum.curvature if minimum.edges else local.curvature, np.flatnonzero(minimum.interior)
    sharp = replace(minimum, objective=objective, value=local.value, curvature=curvature)
    return replace(sharp, kinked=np.intersect1d(kinked, inner))


def descend_on_floors(objective: Objective, fits: Fits) -> None:
    """The same for the unfinished fits of a batch, and only as far as their values need. Walls move at each stage."""
    rows, likelihood = fits.unfinished, objective.likelihood
    rest, found = objective.relaxed(has_walls=True), fits.take(rows)
    before, data = None, objective.data.take(rows)
    for stage in range(_STAGES_IN_A_BATCH):
        last, rest = found.points.copy(), rest.on(data)
        if before is not None:  # a minimum lies off its floor by a distance that shrinks with the rounding
            found.points[:] = rest.within_bounds(last + _SHARPENING * (last - before))
        batch_newton(_rounded(rest, last[0], _FIRST_IN_A_BATCH * _SHARPENING**stage), np.arange(len(rows)), found)
        before = last if stage else None
        data, is_met, surplus = likelihood.walls_moved(found.points, data)
    values = rest.values(found.points) - surplus
    is_done = found.converged & is_met & np.isfinite(values) & ~is_lower(fits.values[rows], values)
    fits.put(rows[is_done], found._replace(values=values).take(is_done))


def _rounded(objective: Objective, point: Floats, share: float) -> Objective:
    return objective.relaxed(kink_widths=objective.likelihood.kink_widths(point, objective.data, share), rounding=share)


def with_kinks_at_zero(minimum: Minimum) -> Minimum:
    """The same minimum, which now names the nuisances that rest in the kink of their interpolation."""
    objective = minimum.objective
    if not len(kinked := objective.kinked_at_zero) or not len(resting := kinked[minimum.point[kinked] == 0]):
        return minimum
    sides = np.array([minimum.point] * 2)
    sides[:, resting] = [[BESIDE_ZERO], [-BESIDE_ZERO]]
    above, below = (objective.at(side, Order.GRADIENT).gradient for side in sides)
    if not len(resting := resting[((above - below) / minimum.curvature.scale)[resting] > _FAINT_KINK]):
        return minimum
    curvature = minimum.curvature
    if not (minimum.edges or curvature.factor(minimum.interior).is_positive):  # the kinks make it a minimum
        curvature = objective.at(minimum.point, Order.GAUSS_NEWTON).curvature
    return replace(minimum, curvature=curvature, kinked=np.union1d(minimum.kinked, resting))


def settle_in_kinks(objective: Objective, local: Local) -> Minimum | None:
    """For other kinks: hold the parameters that sit in one, fit the rest, and release those that then want to move."""
    held = np.zeros(len(local.point), dtype=bool)
    for _ in range(_MOST_CHANGES):
        kinks = _kinks(objective.holding(held), local)
        if not len(kinks) and not held.any():
            return None
        held[kinks] = True
        local, converged, _ = descend(objective.holding(held), local)
        if not converged and not len(kinks):
            return None
        if not converged:
            continue
        moves = [(i, point) for i in np.flatnonzero(held).tolist() for point in _to_either_side(local, i, _RELEASE)]
        lower = [(i, point) for i, point in moves if objective.value(point) < local.value - LEAST_FALL]
        if not lower:
            kinked = np.flatnonzero(held)
            return None if _share_a_kink(objective, local, kinked) else Minimum(objective, *local, kinked=kinked)
        held[lower[0][0]] = False
        local, converged, _ = descend(objective.holding(held), objective.at(lower[0][1]))
        if converged and not held.any():
            return Minimum(objective, *local)
    return None


def _share_a_kink(objective: Objective, local: Local, held: Indices) -> bool:
    """Whether two of them could move together along one kink, in which case holding both finds no minimum."""

    def rises(moves: Floats) -> Floats:
        return objective.values(local.point + moves) + objective.values(local.point - moves) - 2 * local.value

    if len(held) < 2:
        return False
    moves = np.equal.outer(held[:_MOST_PAIRED], np.arange(len(local.point))) * _ASIDE / local.curvature.scale
    first, second = np.triu_indices(len(moves), 1)
    least = (alone := rises(moves)).min()
    moves *= least / alone[:, None]  # so that each alone rises by as much, and two in different kinks by twice that
    return bool((rises(np.vstack([moves[first] + moves[second], moves[first] - moves[second]])) < least).any())


def in_corners(minimum: Minimum) -> Mask:
    """The parameters that rest against a jump of the likelihood, as at `where(t > 5, ...)`, or in a marked kink.

    A kink that moves across the data is one of many, which the Fisher information accounts for.
    """
    likelihood, found = minimum.objective.likelihood, np.zeros(len(minimum.point), dtype=bool)
    if likelihood.not_a_likelihood:  # its values have units
        return found
    unprobed = minimum.kinked[_MOST_PROBED:]
    found[unprobed] = ~likelihood.moving_breaks[unprobed]  # no error is better than one that may be wrong
    for position in minimum.kinked[:_MOST_PROBED].tolist():
        rises = minimum.objective.values(_to_either_side(minimum, position, _ASIDE)) - minimum.value
        is_marked = not likelihood.moving_breaks[position] and rises.sum() > _MARKED_KINK * _ASIDE
        found[position] = is_marked or np.ptp(rises) > _JUMP
    return found


def _to_either_side(local: Local | Minimum, position: int, errors: float) -> Floats:
    move = np.where(np.arange(len(local.point)) == position, errors / local.curvature.scale, 0)
    return np.array([local.point + move, local.point - move])


def _kinks(objective: Objective, local: Local) -> Indices:
    """The parameters whose slope jumps from falling to rising here, as at 0 in a piecewise linear interpolation."""
    suspects = np.flatnonzero(objective.free & ~objective.at_bound(local.point))
    suspects = suspects[np.argsort(np.abs(local.point * local.curvature.scale)[suspects])][:_MOST_PROBED]
    rises = np.array(
        [(objective.values(_to_either_side(local, i, _ASIDE)) - local.value).sum() for i in suspects.tolist()]
    )
    return suspects[(_LEAST_KINK + ROUNDING * abs(local.value) < rises) & (rises < np.inf)]
