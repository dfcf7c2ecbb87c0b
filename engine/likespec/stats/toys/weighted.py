"""The distribution of a statistic under several hypotheses, from one set of weighted toys or of enumerated outcomes.

A toy drawn from a mixture of truths counts for a hypothesis with the weight L(hypothesis) / Σ L(truth)
(Veach and Guibas, SIGGRAPH 1995, 419). Logarithms keep tails that would underflow.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.stats.toys.mixture import Strata
from likespec.stats.toys.tails import tail_start

_HISTOGRAM_BINS = 40
_SHOWN_TAIL, _MARGIN = 1e-3, 1.05  # a summary reaches just past this tail of every hypothesis
_PROBES = np.geomspace(0.01, 1e6, 200)  # sizes of a statistic, 10% apart, among which its tails are looked for
_ROUNDING = 1e-12  # in ln p, so that a sum which equals a probability reaches it
_TIED_SHARE, _FEWEST_TIED = 0.01, 5  # of the toys; so many equal statistics are no accident
_SLOPE_STEP = 0.3  # of the smaller tail; wide enough for a slope to stand out of the noise of toys


class Distributions(NamedTuple):
    """A summary for plots: the probability in each bin of the statistic, by hypothesis. The last holds the overflow."""

    edges: list[float]
    probabilities: dict[str, list[float]]
    observed: float


class WeightedDistribution:
    """`log_weights` has a row for each hypothesis, which need not be normalised."""

    def __init__(self, statistic: Floats, log_weights: Floats, is_exact: bool, strata: Strata | None = None) -> None:
        self._order = order = np.argsort(-statistic)
        self.statistic, self.is_exact, self._strata = statistic[order], is_exact, strata
        log_weights = np.atleast_2d(log_weights)[:, order]
        tails = np.logaddexp.accumulate(log_weights, axis=1)
        self._log_weights = log_weights - tails[:, -1:]
        self._log_tails = np.hstack([np.full((len(tails), 1), -np.inf), tails - tails[:, -1:]])

    def _reaching(self, thresholds: Floats | float) -> np.ndarray:
        return np.searchsorted(-self.statistic, -tail_start(thresholds), side="right")

    def log_tail(self, hypothesis: int, thresholds: Floats | float) -> Floats:
        """ln P(statistic ≥ threshold), ties included."""
        return self._log_tails[hypothesis, self._reaching(thresholds)]

    def threshold(self, hypothesis: int, tails: Floats | float) -> Floats:
        """The largest values that the statistic reaches with these probabilities or more."""
        return self.statistic[np.searchsorted(self._log_tails[hypothesis, 1:], np.log(tails) - _ROUNDING)]

    @property
    def has_ties(self) -> bool:
        """Whether the same outcomes recur, apart from those whose statistic is 0."""
        values = self.statistic[np.isfinite(self.statistic) & (tail_start(self.statistic) > 0)]
        run = max(int(_TIED_SHARE * len(self.statistic)), _FEWEST_TIED)
        return bool((values[run:] >= tail_start(values[:-run])).any())

    def influence(self, hypothesis: int, threshold: float) -> Floats:
        """How much each toy moves `log_tail`."""
        return self._influence(hypothesis, int(self._reaching(threshold)))

    def _influence(self, hypothesis: int, count: int) -> Floats:
        if self.is_exact:
            return np.zeros(1)
        weights = self._log_weights[hypothesis]
        influence = -np.exp(weights)
        influence[:count] += np.exp(weights[:count] - self._log_tails[hypothesis, count])
        return influence

    def error(self, influence: Floats) -> float:
        """The Monte Carlo error of what the toys have this influence on."""
        if self._strata is None:
            return float(np.linalg.norm(influence))
        as_drawn = np.empty(len(influence))
        as_drawn[self._order] = influence
        return self._strata.error(as_drawn)

    def tail_error(self, hypothesis: int, threshold: float) -> float:
        """The Monte Carlo error of `log_tail`; inf if nothing reaches the threshold."""
        return self.error(self.influence(hypothesis, threshold)) if self._reaching(threshold) else math.inf

    def quantile_error(self, hypothesis: int, tail: float) -> float:
        """The relative error of the weight of the toys that make up this tail, which may end among ties."""
        count = int(np.searchsorted(self._log_tails[hypothesis], math.log(tail)))
        return self.error(self._influence(hypothesis, count))

    def influence_at_quantile(self, hypothesis: int, other: int, tail: float) -> Floats:
        """As `influence`, at a threshold that is itself the quantile of the `other` hypothesis in these toys."""
        step = _SLOPE_STEP * min(tail, 1 - tail)
        threshold, *ends = self.threshold(other, np.array([tail, tail - step, tail + step])).tolist()
        rise, theirs = (float(np.diff(self.log_tail(which, np.array(ends)))[0]) for which in (hypothesis, other))
        slope = rise / theirs if theirs > 0 and math.isfinite(rise) else 0.0
        return self.influence(hypothesis, threshold) - slope * self.influence(other, threshold)

    def summary(self, names: list[str], observed: float) -> Distributions:
        reach = [observed, *(float(self.threshold(row, _SHOWN_TAIL)) for row in range(len(names)))]
        top = _MARGIN * max([1.0, *filter(math.isfinite, reach)])
        edges, values = np.linspace(0, top, _HISTOGRAM_BINS + 1), np.clip(self.statistic, 0, top)
        shares = [
            np.histogram(values, edges, weights=np.exp(row))[0].tolist() for row in self._log_weights[: len(names)]
        ]
        return Distributions(edges.tolist(), dict(zip(names, shares, strict=True)), observed)


def tails_summary(
    tails: Mapping[str, Callable[[Floats], Floats]], marks: Sequence[float], lowest: float
) -> Distributions:
    """From P(statistic ≥ x) by hypothesis. It spans the `marks`, of which the first is the observed value.

    The first bin holds the underflow.
    """
    probes = np.unique(np.maximum(np.r_[-_PROBES, 0, _PROBES], lowest))
    above = np.array([tail(probes) for tail in tails.values()])
    first = probes[(above > 1 - _SHOWN_TAIL).all(axis=0)].max(initial=probes[0])
    last = probes[(above < _SHOWN_TAIL).all(axis=0)].min(initial=probes[-1])
    reach = [first, last, *filter(math.isfinite, marks)]
    margin = (_MARGIN - 1) * max(np.ptp(reach), 1)
    edges = np.linspace(max(min(reach) - margin, lowest), max(reach) + margin, _HISTOGRAM_BINS + 1)
    shares = {name: np.maximum(-np.diff([1, *tail(edges[1:-1]), 0]), 0).tolist() for name, tail in tails.items()}
    return Distributions(edges.tolist(), shares, marks[0])


def plain_tail(values: Floats) -> Callable[[Floats], Floats]:
    """P(statistic ≥ x) among unweighted toys."""
    rising = np.sort(values[~np.isnan(values)])
    return lambda x: 1 - np.searchsorted(rising, x) / len(rising)


def plain_summary(name: str, values: Floats, observed: float) -> Distributions:
    """The summary of unweighted toys."""
    values = values[~np.isnan(values)]
    return WeightedDistribution(values, np.zeros(len(values)), is_exact=False).summary([name], observed)
