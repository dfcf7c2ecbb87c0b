"""Smoothers of a row of numbers."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from likespec.arrays import Floats

_LEAST_ERROR = 1e-5  # as a share of the largest, which keeps the decomposition well conditioned
_PENALTIES = 40  # strengths that are tried
_SAFE_SHARE = 0.05  # the chance that errors are scaled below their true size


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
    """The simplest curve f that the values allow: a constant, or one that minimises χ² + λ Σ(f″)² (Whittaker).

    A large λ gives a straight line. Each curve gains some χ² over the constant, and costs max(2, ln n) for each further
    degree of freedom (Schwarz's criterion). The best keeps 1 − (cost/gain)² of its departure from the constant, so
    that a trend fades in as it becomes significant. It needs three values or more.
    """
    if not errors.max() > 0:
        return values
    errors, modes, roughness = _modes(errors)
    amplitudes = modes @ (values / errors)
    strengths = np.geomspace(0.01 / roughness[-1], 100 / roughness[2], _PENALTIES)
    order = np.arange(len(values))
    kept = np.vstack([order < 1, order < 2, 1 / (1 + strengths[::-1, None] * roughness), order >= 0])
    gain = (1 - (1 - kept[:, 1:]) ** 2) @ amplitudes[1:] ** 2  # in χ², over the constant
    cost = _noise_share(amplitudes) * max(2, np.log(len(values))) * kept[:, 1:].sum(axis=1)
    if best := int((gain - cost).argmax()):
        kept[best, 1:] *= 1 - (cost[best] / gain[best]) ** 2
    return errors * ((kept[best] * amplitudes) @ modes)


def noise_share(values: Floats, errors: Floats) -> float:
    """How much of the stated variance the values' scatter bears out. It needs three values, and an error above 0."""
    errors, modes, _ = _modes(errors)
    return _noise_share(modes @ (values / errors))


def _modes(errors: Floats) -> tuple[Floats, Floats, Floats]:
    """Errors above 0, orthonormal rows for values/errors, and their Σ(f″)²: a constant, a slope, then ever rougher."""
    errors = np.maximum(errors, _LEAST_ERROR * errors.max())
    line = np.linalg.qr(np.vander(np.linspace(-1, 1, len(errors)), 2, increasing=True) / errors[:, None])[0].T
    _, singular, bends = np.linalg.svd(np.diff(np.diag(errors / errors.max()), 2, axis=0), full_matrices=False)
    return errors, np.vstack([line, bends[::-1]]), np.concatenate([[0, 0], singular[::-1] ** 2])


def _noise_share(amplitudes: Floats) -> float:
    """Samples that share events scatter less than their errors say, and a real trend would pass for noise.

    The rougher half of the modes holds nothing but noise, so it gives an upper limit on the share.
    """
    rough = amplitudes[max(2, len(amplitudes) // 2) :]
    return min(1.0, float(rough @ rough / special.chdtri(len(rough), 1 - _SAFE_SHARE)))
