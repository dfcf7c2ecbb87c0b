"""Like parts of a model, such as two decays or two peaks, can change places without changing the likelihood.

A parameter then means the part that has its role in the best fit, as long as the data tell the parts apart.
"""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.local import local_minimum
from likespec.fit.objective import Minimum, is_lower
from likespec.fit.search.landscape import landscape_of
from likespec.problems import InferenceError
from likespec.stats.study import Study

_APART = 0.01  # in conditional errors; two fits of one minimum agree better
_MOST_PARTINGS = 4  # each halves the gap that the last has left

Answer = TypeVar("Answer")


def in_one_labelling(
    study: Study, tested: Indices, answer: Callable[[], Answer], fits_of: Callable[[Answer], Iterable[Floats]]
) -> Answer:
    """If parts have changed places in the fits that an answer rests on, it is found again with a bound between them.

    If one part reaches that bound, it moves. If both do, they run into each other, and the first answer stands.
    """
    mixed = answer()
    if not (pairs := _exchanged_pairs(study.best(), tested, fits_of(mixed))):
        return mixed
    whole, members = study.setting, np.unique(pairs)
    best, places = study.best().point, _parting_places(study, pairs)
    for _ in range(_MOST_PARTINGS):
        lower, upper = whole.objective.lower.copy(), whole.objective.upper.copy()
        np.minimum.at(upper, lows := [low for low, _ in pairs], places)
        np.maximum.at(lower, highs := [high for _, high in pairs], places)
        study.take(whole.varied(replace(whole.objective, lower=lower, upper=upper), best))
        try:
            parted = answer()
        except InferenceError:
            break
        points = np.array([best, *fits_of(parted)])
        is_stopped = (points <= lower) & (lower > whole.objective.lower)
        if not (is_stopped | (points >= upper) & (upper < whole.objective.upper)).any():
            return parted
        highest, lowest = points[:, lows].max(axis=0), points[:, highs].min(axis=0)
        if not (highest < lowest).all():
            break
        places = (highest + lowest) / 2
    study.take(whole)
    study.notes.append(
        f"the parts that {study.parameters.listed(members)} describe run into each other and change places, so the "
        "result holds for either part"
    )
    return mixed


def _exchanged_pairs(best: Minimum, tested: Indices, fits: Iterable[Floats]) -> list[list[int]]:
    """Pairs, lower first, whose order one of these points reverses, and whose exchange moves what is tested."""
    objective, landscape = best.objective, landscape_of(best.objective.likelihood)
    # The search keeps the solutions of a square or a sine apart, and those on a grid, and each is a piece of its own.
    is_part = landscape.suspects & ~landscape.recurrent & ~objective.likelihood.parameters.is_constrained
    among = np.flatnonzero(is_part & objective.holding(list(objective.grid)).free)
    ordered, at = itertools.combinations(among[np.argsort(best.point[among])].tolist(), 2), best.point
    pairs = [[i, j] for i, j in ordered if objective.lower[j] <= at[i] and at[j] <= objective.upper[i]]
    points = list(fits) if pairs else []
    return [pair for pair in pairs if any(p[pair[0]] > p[pair[1]] for p in points) and _has_copy(best, pair, tested)]


def _has_copy(best: Minimum, pair: list[int], tested: Indices) -> bool:
    objective, start = replace(best.objective, hopeless=best.value), best.point.copy()
    start[pair] = start[pair[::-1]]
    try:
        copy = local_minimum(objective, local_minimum(objective.holding(pair), start).point)
    except InferenceError:
        return False
    is_apart = np.abs(copy.point - best.point) * best.curvature.scale > _APART
    return bool(is_apart[tested].any() and is_apart[pair].all() and not is_lower(*sorted([copy.value, best.value])))


def _parting_places(study: Study, pairs: list[list[int]]) -> Floats:
    """Between the two of each pair, at the same number of errors from both."""
    best, covariance = study.certified_best()
    errors = [covariance.errors[pair[::-1]] for pair in pairs]
    weighted = zip(pairs, errors, strict=True)
    return np.array([np.average(best.point[pair], weights=both if both.all() else None) for pair, both in weighted])
