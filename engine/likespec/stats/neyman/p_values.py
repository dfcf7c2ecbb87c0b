"""The p-values that a belt gives at one tested value."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from likespec.arrays import Floats
from likespec.problems import InferenceError
from likespec.stats.asymptotics import Criterion
from likespec.stats.neyman.belt import Belt
from likespec.stats.toys.weighted import Distributions, WeightedDistribution

TESTED, OTHER = 0, 1
JUMP_SIGMAS = 3  # a jump that the noise of toys reaches with so many errors counts towards the error of a result
_LARGEST_JUMP = 10  # in ln p; a rise counts as the share by which p grows, since errors are reported as shares


class Unresolved(InferenceError):
    def __init__(self, toys: int) -> None:
        super().__init__(
            f"none of {toys} toys is as unlike the signal as the data, so CLs cannot be computed; ask for more "
            "'toys', or accept the formulas with 'method: asymptotic'"
        )


class ToyTest:
    """`log_p` holds the criterion's observed value, and then those expected from the belt's other truth.

    `band` gives these in standard deviations.
    """

    def __init__(self, belt: Belt, value: float, criterion: Criterion, band: Sequence[float]) -> None:
        best, ratio, log_weights = belt.at(value)
        self._is_cls, self._tails = criterion.is_ratio, ndtr(np.array(band, dtype=float))
        one_sided = np.where(best <= value, ratio, 0)
        statistic = one_sided if criterion.is_one_sided else ratio
        self.distribution = ranking = WeightedDistribution(statistic[1:], log_weights, belt.is_exact, belt.strata)
        if band and not criterion.is_one_sided:  # a limit is high for data that lie above the tested value, however far
            ranking = WeightedDistribution(one_sided[1:], log_weights, belt.is_exact, belt.strata)
        self._ranking = ranking
        self._thresholds = np.append(statistic[0], ranking.threshold(OTHER, self._tails) if band else [])
        self.log_p = self._log_p(self._thresholds)

    def _log_p(self, thresholds: Floats) -> Floats:
        log_p = self.distribution.log_tail(TESTED, thresholds)
        return np.minimum(log_p - self.distribution.log_tail(OTHER, thresholds), 0) if self._is_cls else log_p

    def _jump(self, which: int) -> float:
        """With few counts, a quantile of the band may lie so near the next outcome that other toys would give that."""
        tail, ranking = self._tails[which - 1], self._ranking
        step = JUMP_SIGMAS * tail * ranking.quantile_error(OTHER, tail)
        sides = self._log_p(ranking.threshold(OTHER, np.clip([tail - step, tail + step], tail / 2, (1 + tail) / 2)))
        jump = float(sides.sum() - 2 * self.log_p[which])  # a steady slope cancels
        return max(-jump, math.expm1(min(jump, _LARGEST_JUMP))) if math.isfinite(jump) else 0.0

    def error(self, which: int) -> float:
        """The Monte Carlo error of one entry of `log_p`."""
        distribution, threshold = self.distribution, self._thresholds[which]
        if not np.isfinite(self.log_p[which]):
            return 0.0 if distribution.is_exact else np.inf
        if which == 0:
            other = distribution.influence(OTHER, threshold) if self._is_cls else 0
            return distribution.error(distribution.influence(TESTED, threshold) - other)
        tail = self._tails[which - 1]
        influence = distribution.influence_at_quantile(TESTED, OTHER, tail)
        if self._is_cls:
            influence -= distribution.influence_at_quantile(OTHER, OTHER, tail)
        return max(distribution.error(influence), self._jump(which) / JUMP_SIGMAS)

    def summary(self) -> Distributions:
        return self.distribution.summary(["signal and background", "background"], float(self._thresholds[0]))
