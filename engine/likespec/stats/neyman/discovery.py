"""The p-value of an excess from toys."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri_exp

from likespec.arrays import Floats
from likespec.fit.search.landscape import landscape_of
from likespec.stats.method import Plan
from likespec.stats.neyman.belt import Belt, make_belt
from likespec.stats.profile import Profile
from likespec.stats.study import Study
from likespec.stats.toys.rejection import can_resolve
from likespec.stats.toys.tails import FIRST_TOYS, P_VALUE_PRECISION, add_until_precise, note_bound, tail_probability
from likespec.stats.toys.weighted import Distributions, WeightedDistribution

_WORTH_WEIGHTING = 2.0  # q₀; below it plain toys reach the data often enough
_FAR_TAIL = 100.0  # q₀; beyond it only Z is of interest, which needs less of the p-value


class Excess(NamedTuple):
    log_p: float
    relative_error: float
    toys: int  # 0 after an exact sum
    is_bound: bool
    distributions: Distributions


def z_of(log_p: float) -> float:
    """A deficit has no significance, as with the asymptotic formula."""
    return max(-float(ndtri_exp(min(log_p, -0.5))), 0.0)


def _distribution(belt: Belt, value: float = 0.0) -> tuple[WeightedDistribution, float]:
    _, ratio, log_weights = belt.at(value)
    return WeightedDistribution(ratio[1:], log_weights, belt.is_exact, belt.strata), float(ratio[0])


def excesses_are_alike(profile: Profile) -> bool:
    """Whether toys of one signal can stand for all large excesses. They cannot if it may be in several places."""
    objective = profile.best.objective
    return not (
        landscape_of(objective.likelihood).suspects
        & objective.holding([] if profile.position is None else [profile.position]).free
    ).any()


def weighted_null(
    study: Study, profile: Profile, value: float, others: list[Floats], toys: int, seed: int
) -> tuple[WeightedDistribution, int]:
    """The distribution of −2Δln L at a value, if it is true and if the first of `others` is, from toys of them all.

    Their number comes with it, and is 0 after an exact sum.
    """
    belt = make_belt(study, profile, [value], others, seed)
    belt.extend(toys)
    belt.report()
    return _distribution(belt, value)[0], 0 if belt.is_exact else belt.size


def toy_excess(study: Study, observed: Profile, plan: Plan) -> Excess:
    """Unless their number is given, half of the toys are drawn at the best fit and weighted to the background.

    That resolves any p-value.
    """
    is_weighted = excesses_are_alike(observed) and not plan.toys and observed.at(0.0).delta > _WORTH_WEIGHTING
    belt = make_belt(study, observed, [0.0], [observed.best.point] * is_weighted, plan.seed)

    def extend(total: int) -> float:
        belt.extend(total)
        distribution, statistic = _distribution(belt)
        return distribution.tail_error(0, statistic) / (P_VALUE_PRECISION * max(statistic / _FAR_TAIL, 1))

    add_until_precise(study, extend, plan.toys, plan.cap, first=2 * FIRST_TOYS)
    belt.report()
    distribution, statistic = _distribution(belt)
    summary, log_p = distribution.summary(["background"], statistic), float(distribution.log_tail(0, statistic))
    if math.isinf(log_p) or not (is_weighted or belt.is_exact):
        failed = np.full(belt.size - len(distribution.statistic), np.nan)
        note_bound(study, tail := tail_probability(np.append(distribution.statistic, failed), statistic))
        return Excess(math.log(tail.p), tail.error / tail.p, belt.size, tail.is_bound, summary)
    if not belt.is_exact:
        study.notes.append("half of the toys were drawn at the best fit, and weighted to the background alone")
    return Excess(log_p, distribution.tail_error(0, statistic), 0 if belt.is_exact else belt.size, False, summary)


def toy_expected_z(study: Study, observed: Profile, plan: Plan) -> float | None:
    """The significance of the median toy with the parameter of interest at 1."""
    toys = min(2 * FIRST_TOYS, plan.cap)
    distribution = weighted_null(study, observed, 0.0, [observed.at(1.0).point], toys, plan.seed)[0]
    log_p = float(distribution.log_tail(0, distribution.threshold(1, 0.5)))
    if not (distribution.is_exact or excesses_are_alike(observed) or can_resolve(math.exp(log_p), toys // 2)):
        study.notes.append("there is no expected significance: too few toys of the background are as extreme")
        return None
    z = z_of(log_p)
    return z if math.isfinite(z) else None
