"""Minima that take a series of fits: with weights that follow the parameters, or with kinks that are sharpened."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from likespec.arrays import Floats
from likespec.fit.objective import Minimum, Objective
from likespec.model.term import Order
from likespec.numerics.curvature import Factor, natural_scale
from likespec.problems import InferenceError

Search = Callable[..., Minimum]  # takes an objective and starts

_MOST_REWEIGHTINGS = 300
_SMOOTHINGS = 10.0 ** -np.arange(10)


def reweighted_minimum(search: Search, objective: Objective, *starts: Floats) -> Minimum:
    """IRLS: the point that is the minimum for its own weights. The result's objective holds those weights."""
    anchor = starts[0]
    if np.isfinite((weighted := _weighted_at(objective, anchor)).value(anchor)):
        objective = weighted
    share, last_move = 1.0, np.zeros(len(anchor))
    for _ in range(_MOST_REWEIGHTINGS):
        minimum = search(objective, *starts)
        starts = (minimum.point, starts[-1])
        move = (minimum.point - anchor) * natural_scale(minimum.hessian, minimum.point)
        if np.abs(move).max(initial=0) < 1e-7 or objective.likelihood.reweighted(minimum.point, objective.data) is None:
            return minimum
        overshoots = move @ last_move < -0.5 * last_move @ last_move
        share, last_move = share / 2 if overshoots else min(1.0, 1.2 * share), move
        for length in share * 0.5 ** np.arange(30):  # σ may not be valid at the minimum for the old weights
            point = anchor + length * (minimum.point - anchor)
            if np.isfinite((weighted := _weighted_at(objective, point)).value(point)):
                anchor, objective = point, weighted
                break
    raise InferenceError("the weights of IRLS do not settle: check 'sigma', or use 'method: likelihood'")


def _weighted_at(objective: Objective, point: Floats) -> Objective:
    return objective.on(objective.likelihood.reweighted(point, objective.data) or objective.data)


def sharpened_minimum(search: Search, objective: Objective, *starts: Floats) -> Minimum:
    """Follow the minimum while the smoothing of the kinks falls to a billionth of a typical residual."""
    likelihood = objective.likelihood
    point = next((start for start in starts if np.isfinite(objective.value(start))), None)
    if point is None:
        raise InferenceError("the likelihood is not defined at the starting values")
    for share in (1.0, *_SMOOTHINGS):  # twice at first, since the residuals at the start say little
        smooth = objective.on(likelihood.smoothed(point, objective.data, share) or objective.data)
        try:
            minimum = search(smooth, *starts)
        except InferenceError:
            if share > 1e-6:  # beyond that it is rounding that stops the search, and the point is good enough
                raise
            break
        point, starts = minimum.point, (minimum.point, starts[-1])
    local = objective.at(point)
    kinked = [entry for term in likelihood.terms if term.has_kinks for entry in term.parameters]
    if not likelihood.has_kinks:  # a floor, which holds the parameters whose curvature grew as it was sharpened
        kinked = np.flatnonzero(minimum.hessian.diagonal() > 10 * np.abs(local.hessian.diagonal())).tolist()
        scale = natural_scale(local.hessian, point)
        if not Factor(local.hessian, minimum.interior, likelihood.separable, scale).is_positive:
            local = objective.at(point, Order.POSITIVE)  # beside a kink the curvature need not be that of a minimum
    return replace(
        minimum,
        objective=objective,
        value=local.value,
        hessian=minimum.hessian if minimum.edges else local.hessian,
        kinked=np.intersect1d(kinked, np.flatnonzero(minimum.interior)),
    )
