"""Starts for the search for other minima, with a floating peak moved onto an excess of the data."""

from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy

from likespec.arrays import Floats, Indices
from likespec.fit.objective import Minimum, Objective
from likespec.model.derived import Derived
from likespec.model.landscape import Landscape, Peak, Spectrum
from likespec.numerics.curvature import Factor

_MOST_BUMPS = 4
_BROAD = 0.09  # of the range; a wider peak can be significant by taking in background
_FARTHEST = 10.0  # ranges from the data; far beyond, a tail's normalisation is mostly rounding
_CLEAR_PEAK = 7.0  # standard deviations, above which a fluctuation cannot fit better
_UNMISTAKABLE_PEAK = 20.0  # above which it is the peak that was meant, even if the data hold another


def peak_starts(
    landscape: Landscape, objective: Objective, peak: Peak, base: Minimum | None, factor: Factor | None, start: Floats
) -> Iterator[tuple[Floats, Indices]]:
    """Put a peak where the data exceed the fit, unless it is already far more significant than any such place."""
    places, widths = (landscape.movers(function, objective.free) for function in (peak.place, peak.width))
    held = np.concatenate([places, widths])
    if not len(held):
        return
    point = base.point if base else start
    width = abs(peak.width.value(point))
    significance = 0.0
    # A yield on its bound may mean that the peak has taken the background's place.
    if base and factor and not (base.at_bound & ~objective.likelihood.parameters.has_pull_term).any():
        slope = (peak.place if len(places) else peak.width).gradient(point)
        significance = width * np.sqrt(2 / (slope @ factor.solve(slope) + 1e-300))
    if significance > _UNMISTAKABLE_PEAK:
        return
    spectrum = landscape.spectrum(peak, point, objective.data)
    bumps = _bumps(spectrum) if spectrum else []
    span = spectrum.edges[-1] - spectrum.edges[0] if spectrum else np.inf
    if width < _BROAD * span and significance > max(_CLEAR_PEAK, 1.5 * max((z for z, _, _ in bumps), default=0)):
        return
    place = peak.place.value(point)
    if spectrum:
        bumps += [(0, place, own) for own in (min(3 * width, span / 6), max(width / 3, span / 300))]
    if point is not start:
        yield start, held
    for _, place, width in bumps:
        moved = _solved(peak.width, widths, _solved(peak.place, places, point, place), width)
        yield objective.within_bounds(moved), held


def _bumps(spectrum: Spectrum) -> list[tuple[float, float, float]]:
    """The significance, place and width of the largest separate excesses, over windows of every size."""
    edges, bins = spectrum.edges, len(spectrum.counts)
    sizes = [size for size in (1, 2, 3, 5, 8, 13, 21, 34) if size == 1 or size <= bins / 3]
    first = np.concatenate([np.arange(bins - size + 1) for size in sizes])
    last = first + np.repeat(sizes, [bins - size + 1 for size in sizes])
    counts, expected = (np.concatenate([[0], np.cumsum(own)]) for own in spectrum[1:])
    counts, expected = counts[last] - counts[first], np.maximum(expected[last] - expected[first], 1e-9)
    deviance = np.where(counts > expected, 2 * (xlogy(counts, counts / expected) - counts + expected), 0)
    found: list[tuple[float, float, float]] = []
    while len(found) < _MOST_BUMPS and deviance.max() > 1:
        top = int(deviance.argmax())
        low, high = edges[first[top]], edges[last[top]]
        found.append((float(np.sqrt(deviance[top])), (low + high) / 2, (high - low) / 2.8))
        deviance[(first < last[top]) & (last > first[top])] = 0
    return found


def _solved(function: Derived, movers: Indices, point: Floats, target: float) -> Floats:
    """The point with its first mover changed so that the function is near the target."""
    point = point.copy()
    for position in np.tile(movers[:1], 2):
        step = (target - function.value(point)) / function.gradient(point)[position]
        point[position] += step if np.isfinite(step) else 0
    return point


def is_no_peak(landscape: Landscape, minimum: Minimum) -> bool:
    """Whether a peak has closed in on one event, or run far out of the data. Neither says anything about them."""
    for peak in landscape.peaks:
        spectrum = landscape.spectrum(peak, minimum.point, minimum.objective.data)
        if spectrum is None:
            continue
        edges, place, width = spectrum.edges, peak.place.value(minimum.point), peak.width.value(minimum.point)
        if len(landscape.movers(peak.width, minimum.interior)) and abs(width) < 0.03 * np.diff(edges).min():
            return True
        is_far = abs(place - edges.mean()) > _FARTHEST * (edges[-1] - edges[0])
        if is_far and len(landscape.movers(peak.place, minimum.interior)):
            return True
    return False
