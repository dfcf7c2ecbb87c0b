"""CLs and upper limits from toys."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.fit.local import local_minimum
from likespec.problems import InferenceError
from likespec.stats.asymptotics import BAND, Exclusion
from likespec.stats.interest import SignalProfile
from likespec.stats.method import Plan
from likespec.stats.neyman.belt import make_belt
from likespec.stats.neyman.construction import NEARLY_ZERO, Construction, Ends, require_enough_toys
from likespec.stats.neyman.p_values import ToyTest, Unresolved
from likespec.stats.study import Study
from likespec.stats.toys.tails import P_VALUE_PRECISION, add_until_precise

FITS_FOR_A_LIMIT = 7
_DEEP_DEFICIT = 1.0  # in ln L
_UNBOUNDED_LEVEL, _INSIDE = 1e6, 0.999  # a profile reaches this level only where it ends; toys stay just inside
_FAR_ABOVE = 1.3  # times the top of the band; a higher observed limit gets a window of its own
_BAND_WINDOW = 0.8, 1.25  # where toys look first, in units of the lowest and the highest asymptotic limit
_LONE_WINDOW = 0.6, 1.6  # and for the observed limit alone, in units of its distance from the best fit


class Curve(NamedTuple):
    """CLs, or the p-value of Feldman and Cousins, along the parameter of interest."""

    values: list[float]
    observed: list[float]
    expected: list[list[float]]  # the band at each value


def _backgrounds(study: Study, test: Exclusion) -> list[Floats]:
    """Few toys of the background fall as low as a deep deficit, so some are then drawn with a negative signal."""
    best = test.observed.best
    if test.criterion.is_ratio and test.observed.centre.at == 0:
        with suppress(InferenceError):
            if isinstance(test.observed, SignalProfile):
                below = test.observed.unbounded
            else:
                below = local_minimum(best.objective.bounded(study.poi, -np.inf), best.point, is_near=True)
            if below.value < best.value - _DEEP_DEFICIT:
                return [test.background, below.point]
    return [test.background]


def toy_cls(study: Study, test: Exclusion, at: float, plan: Plan) -> tuple[ToyTest, int]:
    """The test at one value, and the number of toys; 0 after an exact sum."""
    test.observed.possible_at(at)
    others = _backgrounds(study, test)
    belt = make_belt(study, test.observed, [at], others, plan.seed)
    require_enough_toys(belt, plan)
    found: list[ToyTest] = []

    def extend(each: int) -> float:
        belt.extend(each * (1 + len(others)))
        found[:] = [ToyTest(belt, at, test.criterion, BAND)]
        return found[0].error(0) / P_VALUE_PRECISION

    add_until_precise(study, extend, plan.toys, plan.cap)
    belt.report()
    if np.isnan(found[0].log_p[0]) or math.isinf(found[0].error(0)):
        raise Unresolved(belt.size)
    return found[0], 0 if belt.is_exact else belt.size


def _scale(sigmas: Sequence[float], least: float, limits: Floats) -> Floats:
    """The edges of the band, which jump with few counts, need only half the precision."""
    return np.maximum(limits, least) * np.where(np.array([0, *sigmas]) == 0, 1, 2)[-len(limits) :]


def _largest_value(test: Exclusion, farthest: float) -> float:
    """The bound of a parameter, or where a function ends if that is not beyond `farthest`."""
    profile = test.observed
    if profile.position is None and math.isinf(profile.at(farthest).delta):
        return _INSIDE * profile.end(_UNBOUNDED_LEVEL, 1)
    return profile.upper


def toy_limits(
    study: Study, test: Exclusion, alpha: float, guesses: list[float], plan: Plan, sigmas: Sequence[float] = BAND
) -> Ends:
    """The observed limit and then those expected at `sigmas`, from the asymptotic ones in that order."""
    construction = Construction(study, test.observed, plan, alpha, test.criterion, _backgrounds(study, test), sigmas)
    guesses = np.minimum(guesses, upper := _largest_value(test, 2 * max(guesses))).tolist()
    (observed, *band), (low, high), entries = guesses, _BAND_WINDOW, range(len(guesses))
    nearest = NEARLY_ZERO * max(band) if test.criterion.may_exclude_all else math.inf
    scale = partial(_scale, sigmas, band[sigmas.index(0)] * test.criterion.may_exclude_all)

    def window(limits: list[float]) -> tuple[float, float]:
        return min(low * min(limits), nearest) or nearest, high * max(limits)

    if observed < _FAR_ABOVE * max(band):
        found = construction.ends(0, *window(guesses), entries, scale, upper)
    else:
        best = test.observed.centre.at
        first, last = (best + share * (observed - best) for share in _LONE_WINDOW)
        far = construction.ends(best, first, last, [0], np.abs, upper)
        rest = construction.ends(0, *window(band), entries[1:], scale, upper)
        is_below = rest.scanned < far.scanned[0]
        found = Ends(
            np.append(far.values, rest.values),
            np.append(far.errors, rest.errors),
            far.toys + rest.toys,
            np.append(rest.scanned[is_below], far.scanned),
            np.vstack([rest.p_values[is_below], far.p_values]),
        )
    return found


def curve_of(found: Ends) -> Curve:
    return Curve(found.scanned.tolist(), found.p_values[:, 0].tolist(), found.p_values[:, 1 : 1 + len(BAND)].tolist())
