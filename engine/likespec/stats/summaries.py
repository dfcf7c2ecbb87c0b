"""Location, width and skewness of weighted values, and of a batch of histograms."""

from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats

PERCENTILES = (0.16, 0.5, 0.84)
_FWHM_OF_NORMAL = 2 * np.sqrt(2 * np.log(2))
_LEAST_KERNEL = 0.6  # of a bin's width; a narrower one would show the bins as ripples
STEPS_IN_A_WIDTH = 20  # of the grid on which a density is followed
_GRID = np.arange(-7 * STEPS_IN_A_WIDTH, 7 * STEPS_IN_A_WIDTH + 1)  # seven widths to either side
_FIT_ROUNDS = 30  # for a normal peak each halves what the variance is off by


class Moments(NamedTuple):
    mean: Floats
    variance: Floats  # with n in the denominator
    skewness: Floats


def moments(values: Floats, weights: Floats) -> Moments:
    """Over the last axis."""
    shares = weights / weights.sum(axis=-1, keepdims=True)
    mean = np.vecdot(shares, values)
    offsets = values - mean[..., None]
    variance = np.vecdot(shares, offsets**2)
    return Moments(mean, variance, np.vecdot(shares, offsets**2 * offsets) / variance**1.5)


def quantiles(values: Floats, weights: Floats) -> Floats:
    """Linear between the sorted values. With equal weights these are the usual sample percentiles."""
    order = np.argsort(values)
    ranks = np.maximum.accumulate(np.cumsum(weights[order]) - weights[order] / 2)
    return np.interp(ranks[0] + (ranks[-1] - ranks[0]) * np.array(PERCENTILES), ranks, values[order])


def histogram_quantiles(edges: Floats, counts: Floats) -> Floats:
    """With each bin's count spread evenly over it."""
    below = np.maximum.accumulate(np.concatenate([[0], np.cumsum(counts)]))
    return np.interp(below[-1] * np.array(PERCENTILES), below, edges)


class Peaks:
    """Histograms smoothed by a normal kernel of Silverman's width. The widths have that smoothing taken out again."""

    def __init__(self, edges: Floats, counts: Floats, centre: float, scale: float, size: float) -> None:
        centres, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        kernels = np.maximum(0.9 * scale * size**-0.2, _LEAST_KERNEL * widths)
        self._blur = counts @ (kernels**2 + widths**2 / 12) / counts.sum(axis=1)
        self._step = max(scale, float(np.median(kernels))) / STEPS_IN_A_WIDTH
        self._x = centre + self._step * _GRID
        kernel = np.exp(-0.5 * ((self._x - centres[:, None]) / kernels[:, None]) ** 2) / kernels[:, None]
        self._density = np.maximum(counts @ kernel, 0)
        self._rows = np.arange(len(counts))
        self._top = self._density[:, 1:-1].argmax(axis=1) + 1

    def mode(self) -> Floats:
        left, top, right = (self._density[self._rows, self._top + side] for side in (-1, 0, 1))
        return self._x[self._top] + self._step * np.nan_to_num(0.5 * (left - right) / (left - 2 * top + right))

    def width_fwhm(self) -> Floats:
        """Between the outermost points at half the maximum."""
        half = self._density[self._rows, self._top, None] / 2
        margins = []
        for density in (self._density, self._density[:, ::-1]):
            first = np.maximum((density >= half).argmax(axis=1), 1)
            outside, inside = density[self._rows, first - 1], density[self._rows, first]
            margins.append(first - np.clip((inside - half[:, 0]) / (inside - outside), 0, 1))
        return self._sharpened((len(self._x) - 1 - sum(margins)) * self._step / _FWHM_OF_NORMAL)

    def width_fit(self) -> Floats:
        """Of the least-squares normal curve. Density × curve then has the curve's mean and half its variance."""
        mean, variance = self._x[self._top], np.full(len(self._rows), (STEPS_IN_A_WIDTH * self._step) ** 2)
        for _ in range(_FIT_ROUNDS):
            product = self._density * np.exp(-0.5 * (self._x - mean[:, None]) ** 2 / variance[:, None])
            mean, half_variance, _ = moments(self._x, product)
            variance = 2 * half_variance
        return self._sharpened(np.sqrt(variance))

    def _sharpened(self, width: Floats) -> Floats:
        return np.sqrt(np.maximum(width**2 - self._blur, 0))
