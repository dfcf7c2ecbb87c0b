"""Rank-normalised R̂ and effective sample sizes: Vehtari et al., Bayesian Analysis 16 (2021) 667.

Arrays are (quantities, chains, draws). ArviZ has the same, but takes longer to import than most posteriors to sample.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from likespec.arrays import Floats

_TAIL = 0.05  # the tail ESS is that of this quantile and its mirror image


class Diagnostics(NamedTuple):
    r_hat: Floats
    bulk_ess: Floats
    tail_ess: Floats


def _halves(draws: Floats) -> Floats:
    half = draws.shape[2] // 2
    return np.concatenate([draws[:, :, :half], draws[:, :, -half:]], axis=1)


def _normal_scores(draws: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Each draw's score, from those of all ranks in steps of ½; and the draws in order. Ties share their mean rank."""
    flat = draws.reshape(len(draws), -1)
    found, ordered = np.empty(flat.shape, dtype=np.float32), np.empty(flat.shape)
    for row, values in enumerate(flat):
        order = values.argsort()
        ordered[row] = values[order]
        edges = np.flatnonzero(np.concatenate([[True], ordered[row, 1:] != ordered[row, :-1], [True]]))
        found[row, order] = np.repeat(scores[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return found.reshape(draws.shape), ordered


def _r_hat(draws: Floats) -> Floats:
    length, within = draws.shape[2], draws.var(axis=2, ddof=1).mean(axis=1, dtype=float)
    between = draws.mean(axis=2).var(axis=1, ddof=1, dtype=float)
    return np.where(between > 0, np.sqrt((length - 1) / length + between / within), 1.0)


def _ess(draws: Floats) -> Floats:
    """Autocorrelations are summed in pairs while those are positive, and made monotone (Geyer)."""
    _, chains, length = draws.shape
    means = draws.mean(axis=2, keepdims=True, dtype=np.float32)
    size = 2 ** int(np.ceil(np.log2(2 * length - 1)))
    spectrum = np.fft.rfft(draws - means, size)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1, dtype=float)
    covariance = np.fft.irfft(power, size)[:, :length] / length
    within = covariance[:, :1] * length / (length - 1)
    total = covariance[:, :1] + means.var(axis=1, ddof=1, dtype=float)
    correlation = 1 - (within - covariance) / total
    correlation[:, 0] = 1
    pairs = correlation[:, 0 : length - 1 : 2] + correlation[:, 1::2]
    time = 2 * np.maximum(np.minimum.accumulate(pairs, axis=1), 0).sum(axis=1) - 1
    count = chains * length
    return np.where(total[:, 0] > 0, count / np.maximum(time, 1 / np.log10(count)), count)


@np.errstate(all="ignore")
def diagnose(draws: Floats) -> Diagnostics:
    """A quantity that never changes has an R̂ of 1, and as many effective samples as draws."""
    halves = _halves(draws)
    count = halves[0].size
    scores = ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4)).astype(np.float32)
    bulk, ordered = _normal_scores(halves, scores)
    median = (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2
    folded = _normal_scores(np.abs(halves - median[:, None, None]), scores)[0]
    ends = (ordered[:, int(share * (count - 1)), None, None] for share in (_TAIL, 1 - _TAIL))
    tail = np.minimum(*(_ess((halves <= end).astype(np.float32)) for end in ends))
    return Diagnostics(np.maximum(_r_hat(bulk), _r_hat(folded)), _ess(bulk), tail)
