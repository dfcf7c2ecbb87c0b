"""The search for other minima on a part of a large sample of events, and when that is enough.

A feature that a subsample alone shows clearly has no rival in the whole sample that the subsample would not show too.
The exception is a rival close by, behind a low ridge; but that flattens the valley, which the whole sample shows.
"""

from collections.abc import Callable

import numpy as np

from likespec.arrays import Indices
from likespec.fit.local import local_minima
from likespec.fit.minima import RIVAL_WITHIN, Minima
from likespec.fit.objective import Minimum, Objective
from likespec.fit.search.doubts import CLEAR_WITHIN, significance_of
from likespec.fit.search.landscape import GENTLE_TURN, along_axes, turns_around
from likespec.model.term import Order
from likespec.problems import InferenceError

_LEAST_STRIDE = 4  # a subsample that is not so many times smaller saves too little
_MOST_FLATTENING = 0.12  # of a conditional error, from what the events' scores promise; a subsample gives that to 2%
_NOISE = 5.0  # standard deviations by which a subsample may have set a rival back
_PROBED_EVENTS = 512


def settles_search(minima: Minima, suspects: Indices, search: Callable[[Minima], None]) -> bool:
    """Offer what `search` finds in a subsample. Returns whether the whole sample then needs no search."""
    objective, likelihood = minima.objective, minima.objective.likelihood
    if not (minima.is_single and minima.converged[0]) or likelihood.not_a_likelihood or likelihood.has_moving_breaks:
        return False
    if (sample := likelihood.subsample(objective.data)) is None:
        return False
    thinned = (pair for pair in zip(objective.data, sample, strict=True) if pair[0] is not pair[1])
    stride = max(next(iter(whole.arrays())).size / next(iter(part.arrays())).size for whole, part in thinned)
    if stride < _LEAST_STRIDE:
        return False
    few = objective.on(sample)
    rough = Minima(few, minima.starts, local_minima(few, minima.points), None)
    seen = [rough.points[0].copy()]

    def offer(valleys: list[Minimum]) -> None:
        for valley in valleys:
            if not any((np.abs(valley.point - known) * valley.curvature.scale < 1).all() for known in seen):
                seen.append(valley.point)
                minima.offer(np.zeros(1, dtype=int), local_minima(objective, valley.point))

    try:
        search(rough)
        offer([rough.best])
        if not (significance := _significance(minima.best, few, suspects, stride)):
            return False
        # Two features of Z standard deviations each differ in −ln L by a noise of √2 Z, and weights scale that.
        offer(rough.rivals(RIVAL_WITHIN + stride * _NOISE * np.sqrt(2) * significance))
        return bool(_significance(minima.best, few, suspects, stride)) if len(seen) > 1 else True
    except InferenceError:
        return False


def _significance(best: Minimum, few: Objective, suspects: Indices, stride: float) -> float:
    """Of the clearest feature in the subsample alone; 0 if any is not clear there, or if its valley is flattened."""
    factor, axes = best.curvature.factor(best.interior), along_axes(suspects, len(best.point))
    promised = few.at(best.point, Order.GAUSS_NEWTON).curvature.scale[suspects]
    if not factor.is_positive or not (np.abs(best.curvature.scale[suspects] / promised - 1) < _MOST_FLATTENING).all():
        return 0.0
    errors = np.sqrt(stride * np.vecdot([factor.solve(axis) for axis in axes], axes))
    turns = turns_around(few, best.point[None], (CLEAR_WITHIN * errors[:, None] * axes)[None], _PROBED_EVENTS)
    return float(significance_of(turns.min())) if (turns < GENTLE_TURN).all() else 0.0
