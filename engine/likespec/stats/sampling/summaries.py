"""Means and quantiles with their Monte Carlo errors, which come from the scatter of independent chains.

Arrays are (quantities, chains, draws).
"""

from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask

_TAIL_SHARE, _FARTHEST_DRAWS = 0.01, 20
_SPAN = 2.0  # errors of a level to either side, over which the slope of the quantiles is taken


class Summary(NamedTuple):
    mean: Floats
    mean_error: Floats
    std: Floats
    std_error: Floats
    quantiles: Floats  # (quantities, levels)
    quantile_errors: Floats
    level_errors: Floats  # of the share of the posterior that lies below each quantile
    tail_index: Floats  # k of a tail that falls as x^(−1/k), by Hill's estimator

    def has_heavy_tail(self, index: float) -> Mask:
        return self.tail_index > index


def error_of_mean(by_chain: Floats) -> Floats:
    return np.asarray(by_chain.std(axis=-1, ddof=1) / np.sqrt(by_chain.shape[-1]))


def _quantiles(ordered: Floats, levels: Floats) -> Floats:
    place = np.clip(levels, 0, 1) * (ordered.shape[1] - 1)
    low, high = (np.take_along_axis(ordered, side(place).astype(int), axis=1) for side in (np.floor, np.ceil))
    return np.asarray(low + (high - low) * (place % 1))


def _tail_index(ordered: Floats) -> Floats:
    """The very farthest draws must spread as well, or the tail is only a small mode far away."""
    count, middle = max(int(_TAIL_SHARE * ordered.shape[1]), _FARTHEST_DRAWS), ordered[:, [ordered.shape[1] // 2]]
    ends = np.abs(np.hstack([ordered[:, : count + 1], ordered[:, -count - 1 :]]) - middle)
    logs = np.log(np.sort(ends, axis=1))
    outer, outermost = (logs[:, -n:].mean(axis=1) - logs[:, -n - 1] for n in (count, _FARTHEST_DRAWS))
    return np.nan_to_num(np.minimum(outer, 2 * outermost), posinf=0)


@np.errstate(all="ignore")
def summarise(draws: Floats, levels: Floats) -> Summary:
    ordered = np.sort(draws.reshape(len(draws), -1), axis=1)
    middle = ordered[:, ordered.shape[1] // 2]  # taken out first, so that a constant has no error at all
    centred = draws - middle[:, None, None]
    means = centred.mean(axis=2)
    centred -= means.mean(axis=1)[:, None, None]
    variances = np.vecdot(centred, centred) / draws.shape[2]
    std = np.sqrt(variances.mean(axis=1))
    quantiles = _quantiles(ordered, np.tile(levels, (len(draws), 1)))
    errors = np.column_stack([error_of_mean((draws <= at[:, None, None]).mean(axis=2)) for at in quantiles.T])
    spans = _quantiles(ordered, levels + _SPAN * errors) - _quantiles(ordered, levels - _SPAN * errors)
    std_error = np.where(std > 0, error_of_mean(variances) / (2 * std), 0)
    moments = middle + means.mean(axis=1), error_of_mean(means), std, std_error
    return Summary(*moments, quantiles, spans / (2 * _SPAN), errors, _tail_index(ordered))
