"""Iteratively reweighted least squares: the point that is the minimum for the weights that belong to it."""

import numpy as np

from likespec.arrays import Floats
from likespec.fit.kinks import Search
from likespec.fit.objective import Minimum, Objective
from likespec.problems import InferenceError

_MOST_REWEIGHTINGS = 300
_SETTLED = 1e-7  # conditional errors between the minimum and the point of its weights
_ROUNDING = 1e-12  # of a parameter's value; it matters where the errors are tiny
_OVERSHOOT = 0.5  # of the last move: one that goes so far back shows an oscillation, and halves the share that is taken
_RECOVERY = 1.2  # the factor on that share after any other move
_SHORTENINGS = 0.5 ** np.arange(30)  # σ may not be valid at the minimum for the old weights


def reweighted_minimum(search: Search, objective: Objective, starts: list[Floats], is_near: bool) -> Minimum:
    """The result's objective holds the last weights."""

    def is_valid(point: Floats) -> bool:
        return objective.relaxed(weights_at=point).value(point) < np.inf

    anchor = starts[0] if is_valid(starts[0]) else objective.likelihood.parameters.start
    share, last_move = 1.0, np.zeros(len(anchor))
    for _ in range(_MOST_REWEIGHTINGS):
        minimum = search(objective.relaxed(weights_at=anchor), starts, is_near)
        starts, is_near = [minimum.point, starts[-1]], True
        move = (minimum.point - anchor) * minimum.curvature.scale
        if (np.abs(move) <= _SETTLED + _ROUNDING * np.abs(anchor) * minimum.curvature.scale).all():
            return minimum
        overshoots = move @ last_move < -_OVERSHOOT * last_move @ last_move
        share, last_move = share / 2 if overshoots else min(1.0, _RECOVERY * share), move
        nearer = (anchor + length * (minimum.point - anchor) for length in share * _SHORTENINGS)
        anchor = next(filter(is_valid, nearer), anchor)
    raise InferenceError("the weights of IRLS do not settle: check 'sigma', or use 'method: likelihood'")
