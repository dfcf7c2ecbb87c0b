"""A test of fixed size whose critical value comes from toys of the null hypothesis."""

import math
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.problems import InferenceError
from likespec.stats.toys.engine import check_failures
from likespec.stats.toys.tails import tail_start
from likespec.stats.toys.weighted import WeightedDistribution

_FEWEST_BEYOND = 10
_USUALLY_BEYOND = 625  # gives the size to 4%
POWER_TOYS = 10_000
_LOST_SIZE, _LOST_POWER = 1e-3, 1e-5  # what failed outcomes may take from an exact sum: a share of alpha, and a chance


class Share(NamedTuple):
    value: float
    error: float


def share(is_counted: np.ndarray) -> Share:
    """With its binomial error, which is not taken for zero when none or all are counted."""
    count, total = int(is_counted.sum()), is_counted.size
    smoothed = (count + 0.5) / (total + 1)
    return Share(count / total, math.sqrt(smoothed * (1 - smoothed) / total))


def can_resolve(alpha: float, toys: int) -> bool:
    return alpha * toys >= _FEWEST_BEYOND


def resolves(null: WeightedDistribution, threshold: float) -> bool:
    """Whether the weighted toys beyond a threshold are worth as many as plain ones have to be."""
    return null.tail_error(0, threshold) <= 1 / math.sqrt(_FEWEST_BEYOND)


def null_toys(alpha: float, toys: int | None, cap: int) -> int:
    """How many toys to draw for a critical value."""
    count = toys or min(max(math.ceil(_USUALLY_BEYOND / alpha), POWER_TOYS), cap)
    if not can_resolve(alpha, count):
        raise InferenceError(
            f"{count} toys cannot place the threshold of a test of size {alpha:.3g}: set 'toys' to at least "
            f"{math.ceil(_FEWEST_BEYOND / alpha)}, or use 'method: asymptotic'"
        )
    return count


def critical_values(null: Floats, alpha: float) -> Floats:
    """The value that at most a share alpha of the toys exceed, between those one standard error to either side."""
    check_failures(null, alpha)
    null = null[~np.isnan(null)]
    levels = 1 - alpha + np.array([-1, 0, 1]) * math.sqrt(alpha * (1 - alpha) / len(null))
    return np.quantile(null, levels.clip(0, 1), method="inverted_cdf")


class Rejection:
    """Rejects above the critical value. Ties do not reject, so with counts the size may be well below alpha."""

    def __init__(self, thresholds: Floats, size: float) -> None:
        """The critical value is between the two that are one standard error to either side."""
        self._thresholds, self.critical_value, self.size = thresholds, float(thresholds[1]), size

    @classmethod
    def from_toys(cls, null: Floats, alpha: float) -> "Rejection":
        thresholds = critical_values(null, alpha)
        return cls(thresholds, float(np.mean(tail_start(null[~np.isnan(null)]) > thresholds[1])))

    @classmethod
    def from_weights(cls, null: WeightedDistribution, alpha: float) -> "Rejection":
        """From weighted toys, which reach sizes that plain ones cannot."""
        threshold = float(null.threshold(0, alpha))
        if not resolves(null, threshold):
            raise InferenceError(f"too few toys come near the threshold of a test of size {alpha:.3g}; set more 'toys'")
        error = null.tail_error(0, threshold)
        thresholds = null.threshold(0, alpha * np.exp([error, 0, -error]))
        beyond = null.statistic[tail_start(null.statistic) > thresholds[1]]
        return cls(thresholds, float(np.exp(null.log_tail(0, beyond.min(initial=np.inf)))))

    def _rejects(self, values: Floats) -> np.ndarray:
        return tail_start(values[~np.isnan(values)]) > self._thresholds[:, None]

    def power(self, alternative: Floats) -> Share:
        """Its error includes that of the critical value."""
        looser, middle, tighter = map(share, self._rejects(alternative))
        return Share(middle.value, math.hypot(middle.error, (looser.value - tighter.value) / 2))


def exact_rates(statistic: Floats, null: Floats, alternative: Floats, alpha: float) -> tuple[float, float]:
    """The size and the power, from the probability of every outcome under each hypothesis."""
    is_failed = np.isnan(statistic)
    if null[is_failed].sum() > _LOST_SIZE * alpha or alternative[is_failed].sum() > _LOST_POWER:
        raise InferenceError("the fits of some likely outcomes failed")
    order = np.argsort(-statistic)[: np.count_nonzero(~is_failed)]
    critical = statistic[order[np.searchsorted(np.cumsum(null[order]), alpha, side="right")]]
    rejects = tail_start(statistic) > critical
    return float(null[rejects].sum()), float(alternative[rejects].sum())
