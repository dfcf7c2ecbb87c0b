"""Smoothers of a row of numbers."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from likespec.arrays import Floats

_LEAST_ERROR = 1e-5  # as a share of the largest, which keeps the decomposition well conditioned
_LARGEST_RATIO = 3  # of a fluctuation in number; a bin with a heavy event keeps its large error
_PENALTIES = 40  # strengths that are tried
_TRENDS = 3  # the smoothest modes: a constant, the slope that a shift gives, and the bend that a change of width gives
_SAFE_SHARE = 0.05  # the chance that the noise is beyond a limit on it


def smooth_353qh(values: Floats) -> Floats:
    """Friedman's "353QH twice" (CERN 74-23), which ROOT's TH1::Smooth applies. It needs three values or more."""
    first = _353qh(values)
    smoothed = first + _353qh(values - first)
    return smoothed if values.min() < 0 else np.maximum(smoothed, 0)


def _353qh(values: Floats) -> Floats:
    """Running medians of 3, 5 and 3, a parabola through each flat top, and a running mean."""
    z = _running_median(values, 3)
    for end, near, far in ((0, 1, 2), (-1, -2, -3)):
        z[end] = np.median([z[end], z[near], 3 * z[near] - 2 * z[far]])
    threes, z = _running_median(z, 3), _running_median(z, 5)
    z[[1, -2]] = threes[[1, -2]]
    z = _running_median(z, 3)
    y = z.copy()
    for i in range(2, len(z) - 2):
        left, right = z[i - 2] - z[i], z[i + 2] - z[i]
        if z[i - 1] == z[i] == z[i + 1] and left * right > 0:
            step = -1 if abs(right) > abs(left) else 1
            y[i] = -0.5 * z[i - 2 * step] + z[i] / 0.75 + z[i + 2 * step] / 6
            y[i + step] = 0.5 * (z[i + 2 * step] - z[i - 2 * step]) + z[i]
    y[1:-1] = 0.25 * y[:-2] + 0.5 * y[1:-1] + 0.25 * y[2:]
    return y


def _running_median(values: Floats, width: int) -> Floats:
    """The ends stay as they are."""
    medians, half = values.copy(), width // 2
    if len(values) >= width:
        medians[half:-half] = np.sort(sliding_window_view(values, width))[:, half]
    return medians


def smooth_weighted(values: Floats, errors: Floats) -> Floats:
    """The simplest curve f that the values allow, of those that minimise χ² + λ Σ(f″)² (Whittaker).

    The `_TRENDS` stay whole whatever their errors, which may be overstated: to drop one would drop a systematic effect.
    Each curve gains some χ² over those, and costs max(2, ln n) for each further degree of freedom (after Schwarz).
    The best keeps 1 − (cost/gain)² of its departure from them, so that a detail fades in as it becomes significant.
    """
    if len(values) <= _TRENDS or not errors.max() > 0:
        return values
    errors, modes, roughness = _modes(errors)
    amplitudes = modes @ (values / errors)
    details, roughness = amplitudes[_TRENDS:], roughness[_TRENDS:]
    strengths = np.geomspace(100 / roughness[0], 0.01 / roughness[-1], _PENALTIES)
    kept = np.vstack([0 * details, 1 / (1 + strengths[:, None] * roughness), np.ones(len(details))])
    gain = (1 - (1 - kept) ** 2) @ details**2
    # Only what is surely noise may go, so this is the lower limit on it.
    cost = _noise_share(amplitudes, _TRENDS, _SAFE_SHARE) * max(2, np.log(len(values))) * kept.sum(axis=1)
    best = int((gain - cost).argmax())
    details *= kept[best] * (1 - (cost[best] / gain[best]) ** 2) if best else 0
    return errors * (amplitudes @ modes)


def smooth_ratio(ratios: Floats, errors: Floats) -> Floats:
    """Of two histograms, with errors that are those of their difference over the denominator.

    Such errors are smaller where a ratio has fluctuated down, which would tilt the curve in sparse bins. Over the
    geometric mean of the denominator and the average of the two, they follow the denominator alone.
    """
    return smooth_weighted(ratios, errors / np.sqrt((1 + np.clip(ratios, 0, _LARGEST_RATIO)) / 2))


def noise_share(values: Floats, errors: Floats) -> float:
    """How much of the stated variance the values' scatter bears out at most. It needs three, and an error above 0."""
    errors, modes, _ = _modes(errors)
    return _noise_share(modes @ (values / errors), 2, 1 - _SAFE_SHARE)


def _modes(errors: Floats) -> tuple[Floats, Floats, Floats]:
    """Errors above 0, orthonormal rows for values/errors, and their Σ(f″)²: a constant, a slope, then ever rougher."""
    errors = np.maximum(errors, _LEAST_ERROR * errors.max())
    line = np.linalg.qr(np.vander(np.linspace(-1, 1, len(errors)), 2, increasing=True) / errors[:, None])[0].T
    _, singular, bends = np.linalg.svd(np.diff(np.diag(errors / errors.max()), 2, axis=0), full_matrices=False)
    return errors, np.vstack([line, bends[::-1]]), np.concatenate([[0, 0], singular[::-1] ** 2])


def _noise_share(amplitudes: Floats, trends: int, chance_of_less: float) -> float:
    """Samples that share events scatter less than their errors say, and a real trend would pass for noise.

    The rougher half of the modes holds nothing but noise, so it gives a limit on the share.
    """
    rough = amplitudes[max(trends, len(amplitudes) // 2) :]
    return min(1.0, float(rough @ rough / special.chdtri(len(rough), chance_of_less)))
