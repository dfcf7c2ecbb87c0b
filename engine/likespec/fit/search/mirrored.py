"""Other minima of interpolated nuisances, which can act alike in both directions.

There may be hundreds of them, too many to scan. One batch of gradients on their other sides picks the few that are
worth a fit. The thresholds were set on the template models of benchmarks/reliability.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.local import HOPELESS_ABOVE, local_minima, local_minimum
from likespec.fit.minima import Minima
from likespec.fit.objective import Minimum, Objective, is_lower
from likespec.fit.search.landscape import GENTLE_TURN
from likespec.fit.solvers.newton import descend, gauss_newton_step, line_search
from likespec.model.term import Order, Term, TermData
from likespec.numerics.curvature import SLIGHT_DAMPING
from likespec.problems import InferenceError

_MOST_ROUNDS = 4  # each from a lower minimum than the last
_LEAST_IMPACT, _PULL_WEIGHT = (
    0.4,
    3,
)  # of the data on a nuisance: its weighted pull, plus the logarithm of its curvature
_LEAST_CURVATURE = 1e-3  # keeps that logarithm finite
_NEAR_PROBE, _FAR_PROBE, _PAST_THE_MIRROR = 0.6, 1.3, 0.5  # on the other side: the least sizes, and how far one adds
_MOST_PROBED, _MOST_FITTED = 14, 6
_MOST_LOPSIDED = 32  # that are fitted in one round
_TRUSTED_GAIN, _TRUSTED_SHARE = (
    0.5,
    0.25,
)  # in −ln L, or of a probe's rise; a step that gains more gives a poor estimate
_MAY_BE_AS_DEEP, _AS_DEEP = (
    0.1,
    0.02,
)  # in −ln L above the minimum: where a probe's slope may lead, and the probe itself
_EVEN, _PULLED = 0.5, 0.3  # a rise below that share of a parabola's, opposite a pull above this, marks an even effect
_NONLINEAR = 0.6  # the logarithm of a rise over that of a parabola
_CONVEX = 0.6  # the least ratio of a profile's slope to its chord in one valley; it is 2 for a parabola
_SMALL_MODEL, _RANDOM_STARTS = 50, 6  # up to so many parameters, a rugged model can afford so many
_OTHER_SIDE = 0.4  # where a valley lies at the least, given the smoothing of the interpolation around 0
_BEYOND_A_KINK = 0.005  # a valley that is nearer is no deeper than fits can tell
_GAIN_MARGIN = 0.7  # for the even part at a typical point standing in for that at each fit
_MOST_SCOUTING_STEPS, _MOST_FINISHING_STEPS = 5, 30  # by Gauss-Newton, and then by Newton
_SCOUTED_EDM = 1e-3  # from here Newton's method takes over
_MOST_STIFFENING = 1.25  # times its gain: the most that the even part of code 4p adds to a curvature
_BESIDE = 0.1  # squared standard deviations, within which a descent is back at the known minimum


def search_mirrored(minima: Minima, interpolated: Mask) -> None:
    for _ in range(_MOST_ROUNDS):
        base = minima.best
        for start in _starts(base, interpolated):
            with suppress(InferenceError):
                if (point := _scouted(base, start)) is not None:
                    minima.offer_minimum(local_minimum(minima.objective, point, is_near=True))
        _cross_together(minima, _most_lopsided(minima.best, interpolated)[:_MOST_LOPSIDED])
        if minima.best is base:
            break


def search_mirrored_together(minima: Minima, interpolated: Mask) -> None:
    """For a batch: a fit from the other side of each nuisance whose even part the data favour enough."""
    objective, likelihood, rows = minima.objective, minima.objective.likelihood, np.flatnonzero(minima.converged)
    nuisances = np.flatnonzero(interpolated)
    has_crossed = np.zeros((len(rows), len(nuisances)), dtype=bool)  # these need not go back
    for _ in range(_MOST_ROUNDS):
        if not len(rows):
            break
        points, before = minima.points[rows], minima.values[rows]
        typical, data = np.median(points, axis=0), objective.data.take(rows)
        gains = sum(_even_gains(term, part, points, typical, nuisances) for term, part in likelihood.pairs(data))
        among, moved = np.nonzero(np.where(has_crossed, 0, gains) > _needed_gains(objective, points)[:, nuisances])
        if not len(among):
            break
        impatient = replace(objective, data=data.take(among), hopeless=before[among].max())
        minima.offer(rows[among], local_minima(impatient, _crossed(points[among], nuisances[moved])))
        has_gained = is_lower(minima.values[rows], before)
        rows, has_crossed = rows[has_gained], (minima.points[rows] * points < 0)[has_gained][:, nuisances]


def _needed_gains(objective: Objective, points: Floats) -> Floats:
    """For a fit on the other side of each nuisance. Beyond a kink, a valley may lie however close to 0."""
    nearest = np.full(len(objective.free), _OTHER_SIDE)
    nearest[objective.kinked_at_zero] = _BEYOND_A_KINK
    return _GAIN_MARGIN * np.maximum(np.abs(points), nearest)


def _even_gains(term: Term, data: TermData, points: Floats, typical: Floats, nuisances: Indices) -> Floats:
    """As (points, nuisances): the gain in −ln L, to first order, from the part of ±1σ that is alike on both sides.

    The rest of the likelihood is convex, so the other side of a nuisance at α can be lower only if this exceeds |α|.
    """
    gains, used = np.zeros((len(points), len(nuisances))), np.flatnonzero(np.isin(nuisances, term.interpolated))
    tensions = term.tensions(points, data) if len(used) else None
    for which, where, even, odd in term.asymmetries(
        typical, data, nuisances[used], np.outer([-1, 0, 1], np.ones(len(used)))
    ):
        is_lopsided = np.linalg.norm(even, axis=1) > np.tan(GENTLE_TURN / 2) * np.linalg.norm(odd, axis=1)
        gains[:, used[which]] += np.where(is_lopsided, np.inf, 0) if tensions is None else -tensions[:, where] @ even.T
    return gains


def _cross_together(minima: Minima, nuisances: Indices) -> None:
    """The probes miss some valleys, so those that toys would try are fitted as toys are."""
    if not len(nuisances):
        return
    base = minima.best
    impatient = replace(base.objective, hopeless=base.value)
    fits = local_minima(impatient, _crossed(np.tile(base.point, (len(nuisances), 1)), nuisances))
    minima.offer(np.zeros(len(nuisances), dtype=int), fits)
    if len(moves := fits.points[fits.converged & is_lower(fits.values, base.value)] - base.point) > 1:
        # Valleys in separate parts of the model add up.
        minima.offer(np.zeros(1, dtype=int), local_minima(impatient, base.point + moves.sum(axis=0)))


def _crossed(points: Floats, nuisances: Indices) -> Floats:
    """Move one nuisance in each row to its other side."""
    here = points[moved := (np.arange(len(points)), nuisances)]
    points[moved] = -np.copysign(np.maximum(np.abs(here), _OTHER_SIDE), here)
    return points


def _most_lopsided(base: Minimum, interpolated: Mask) -> Indices:
    """Those whose other side may be lower, as in `_even_gains`, from the slopes on both sides of 0."""
    objective, point, is_moved = base.objective, base.point, interpolated & base.interior
    sides, slopes = np.array([point] * 3), np.zeros((3, len(point)))
    sides[1, is_moved], sides[2, is_moved] = -_OTHER_SIDE, _OTHER_SIDE
    for term, data in objective.likelihood.pairs(objective.data):
        term.add_slopes_elsewhere(sides, data, slopes)
    gains, needed = (slopes[1] - slopes[2]) / 2, _needed_gains(objective, point)
    if not len(lopsided := (is_moved & (gains > needed)).nonzero()[0]):
        return lopsided
    if (factor := base.curvature.factor(base.interior, SLIGHT_DAMPING)).is_positive:
        # Where the data measure a nuisance, its other side costs more than its constraint term says.
        variances = factor.covariance().rows(lopsided)[np.arange(len(lopsided)), lopsided]
        needed[lopsided] *= np.maximum(1 / variances - _MOST_STIFFENING * gains[lopsided], 1)
        lopsided = lopsided[gains[lopsided] > needed[lopsided]]
    return lopsided[np.argsort(-gains[lopsided] / needed[lopsided])]


def _starts(base: Minimum, interpolated: Mask) -> list[Floats]:
    """Move each nuisance that the data act on to its other side, and see whether the way back is all downhill."""
    objective, point, diagonal = base.objective, base.point, base.curvature.diagonal
    start = objective.likelihood.parameters.start
    impact = _PULL_WEIGHT * np.abs(point - start) + np.abs(np.log(np.maximum(diagonal, _LEAST_CURVATURE)))
    suspects = (interpolated & base.interior & (impact > _LEAST_IMPACT)).nonzero()[0]
    suspects = suspects[(-impact[suspects]).argsort()][: 2 * _MOST_PROBED]
    if not len(suspects) or not (factor := base.curvature.factor(base.interior, SLIGHT_DAMPING)).is_positive:
        return []
    side, size = np.where(point[suspects] < 0, -1, 1), np.abs(point[suspects])
    far = np.maximum(size + _PAST_THE_MIRROR, _FAR_PROBE)
    further = (-side * far)[:_MOST_PROBED], (side * (size + 1))[:_MOST_PROBED]
    targets = np.concatenate([-side * np.maximum(size, _NEAR_PROBE), *further])
    moved, rows = np.concatenate([suspects, *[suspects[:_MOST_PROBED]] * 2]), np.arange(len(targets))
    probes = point[None].repeat(len(moved), axis=0)
    probes[rows, moved] = targets
    probes = objective.within_bounds(probes)
    total = objective.evaluate(rows, probes, Order.GRADIENT)

    # A Newton step with the Hessian of the minimum estimates where the other parameters would settle.
    gradient, covariance = np.where(base.interior & np.isfinite(total.gradient), total.gradient, 0), factor.covariance()
    columns, steps = covariance.rows(moved), -covariance.times(gradient)
    slopes, distances = -steps[rows, moved] / columns[rows, moved], targets - point[moved]
    gains = -0.5 * np.vecdot(gradient, steps + columns * slopes[:, None])
    raw_rises = total.value - base.value
    rises = raw_rises - gains
    # In one convex valley the profile's slope is steeper than its chord. Another valley matters if it may be as deep.
    is_odd = ((slopes * distances < _CONVEX * rises) & (rises - slopes**2 < _MAY_BE_AS_DEEP)) | (rises < _AS_DEEP)
    linearity = raw_rises / (0.5 * diagonal[moved] * distances**2)
    oddity = np.abs(np.log(np.abs(linearity)))
    is_short = gains < np.maximum(_TRUSTED_GAIN, _TRUSTED_SHARE * raw_rises)
    is_worth = np.isfinite(rises) & np.where(is_short, is_odd, oddity > _NONLINEAR)
    lowest_of_each = {moved[row]: row for row in sorted(is_worth.nonzero()[0], key=lambda row: -raw_rises[row])}
    starts = [probes[row] for row in sorted(lowest_of_each.values(), key=lambda row: -oddity[row])[:_MOST_FITTED]]
    # Several that each act alike on both sides may only gain by crossing together.
    even = suspects[((linearity < _EVEN)[: len(suspects)]) & (size > _PULLED)]
    if len(even) > 2:
        starts.append(objective.within_bounds(np.where(np.isin(np.arange(len(point)), even), -point, point)))
    # The probes do not see what a parameter on a bound would do if it were let go.
    is_rugged = starts or (base.at_bound.any() and (oddity > _NONLINEAR).any())
    if is_rugged and np.count_nonzero(objective.free) <= _SMALL_MODEL:
        draws = np.random.default_rng(0).standard_normal((_RANDOM_STARTS, len(point)))
        inside = np.where(base.at_bound, start, point)
        starts += list(objective.within_bounds(np.where(interpolated & objective.free, draws, inside)))
    return starts


def _scouted(base: Minimum, point: Floats) -> Floats | None:
    """Where a short descent from a point ends. None if it leads back to the known minimum, or sticks above it."""
    objective = base.objective
    local = objective.at(point, Order.GAUSS_NEWTON)
    for _ in range(_MOST_SCOUTING_STEPS):
        step = gauss_newton_step(objective, local)
        if step is None or step.edm < _SCOUTED_EDM:
            break
        offset = np.where(objective.free, local.point + step.move - base.point, 0)
        if offset @ base.curvature.matvec(offset) < _BESIDE:
            return None
        if (following := line_search(objective, local, step.move, Order.GAUSS_NEWTON)[0]) is None:
            break
        local = following
    local = objective.at(local.point)
    local, converged, _ = descend(objective, local, gives_up_at_edges=True, most_steps=_MOST_FINISHING_STEPS)
    return local.point if converged or local.value < base.value + HOPELESS_ABOVE else None
