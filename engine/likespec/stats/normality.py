"""Whether the widths of a sample agree as well as those of normal samples of its size and binning do."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from likespec.arrays import Floats
from likespec.stats.summaries import Peaks, histogram_quantiles, moments

WIDTHS = ("rms", "width_68", "width_fit", "width_fwhm")
_REPLICAS = 500
_FALSE_ALARMS = 0.01  # the share of normal samples that get any flag
_NO_OUTLIERS = 0.2  # relative; outliers would put the root mean square farther from the 68% width


class Comparison(NamedTuple):
    mode: float
    width_fit: float
    width_fwhm: float
    errors: dict[str, float]  # of the widths and the skewness, in normal samples
    flags: tuple[str, ...]


def compare_with_normal(
    edges: Floats, counts: Floats, size: float, mean: float, sigma: float, skewness: float, blur: float
) -> Comparison:
    """`sigma` is the root mean square without `blur`, the variance that the bins add."""
    start, centre, end = histogram_quantiles(edges, counts)
    scale = np.sqrt(max(((end - start) / 2) ** 2 - 2 * blur, blur))
    if abs(sigma / scale - 1) < _NO_OUTLIERS:  # then the moments are the more precise
        centre, scale = mean, sigma
    chances = np.diff(ndtr((edges - centre) / scale))
    replicas = np.random.default_rng(0).multinomial(round(size), chances / chances.sum(), _REPLICAS)
    every = np.vstack([counts, replicas])
    peaks, found = Peaks(edges, every, centre, scale, size), moments((edges[1:] + edges[:-1]) / 2, every)
    low, _, high = np.transpose([histogram_quantiles(edges, row) for row in every])
    sigmas = np.sqrt(np.maximum(found.variance - every @ np.diff(edges) ** 2 / 12 / every.sum(axis=1), 0))
    sigmas[0], found.skewness[0] = sigma, skewness  # those of the sample, with any tails beyond the bins
    widths = dict(zip(WIDTHS, (sigmas, (high - low) / 2, peaks.width_fit(), peaks.width_fwhm()), strict=True))
    pairs = list(combinations(WIDTHS, 2))
    contrasts = np.nan_to_num([*((widths[a] - widths[b]) / (widths[a] + widths[b]) for a, b in pairs), found.skewness])
    spread = contrasts[:, 1:].std(axis=1, keepdims=True)
    z = (contrasts - contrasts[:, 1:].mean(axis=1, keepdims=True)) / np.where(spread > 0, spread, np.inf)
    # One threshold for all the comparisons, from their largest in each replica (Westfall and Young, 1993).
    threshold = np.quantile(np.abs(z[:, 1:]).max(axis=0), 1 - _FALSE_ALARMS)
    subjects = [*(f"{a} is {{}} {b}" for a, b in pairs), "skewness is {} 0"]
    flags = tuple(
        f"{subject.format('above' if score > 0 else 'below')} by {abs(score):.1f} standard errors"
        for subject, score in zip(subjects, z[:, 0], strict=True)
        if abs(score) > threshold
    )
    errors = {name: float(np.nanstd(values[1:])) for name, values in {**widths, "skewness": found.skewness}.items()}
    return Comparison(
        float(peaks.mode()[0]), float(widths["width_fit"][0]), float(widths["width_fwhm"][0]), errors, flags
    )
