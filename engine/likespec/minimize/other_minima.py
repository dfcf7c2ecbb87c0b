"""A search for other minima, where the model's structure makes them likely.

It cannot prove that there is none. Cheap probes pick the few starts that are worth a fit, so that a likelihood with
one clear minimum pays little.
"""

from collections.abc import Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import xlogy

from likespec.arrays import Floats, Indices
from likespec.minimize.factor import Factor, natural_scale
from likespec.minimize.newton import descend, line_search, plan_with
from likespec.minimize.objective import Minimum, Objective
from likespec.minimize.search import minimize
from likespec.minimize.second_solutions import are_other_solutions, second_solutions
from likespec.model.derived import Derived
from likespec.model.landscape import Landscape, Peak, Spectrum
from likespec.model.likelihood import Likelihood
from likespec.model.term import Order
from likespec.problems import InferenceError

_SAME_DEPTH = 1e-4
_MOST_ROUNDS = 4
_MOST_PROBED = 14
_MOST_FITTED = 6
_TRUSTED_GAIN = 0.5
_BENT = 0.6
_CONVEX = 0.6
_SMALL_MODEL = 50
_RANDOM_STARTS = 6
_MOST_SCOUTING_STEPS = 5
_BESIDE = 0.1  # squared standard deviations
_CLEAR_PEAK = 7.0  # standard deviations, above which a fluctuation cannot fit better
_UNMISTAKABLE_PEAK = 20.0  # above which it is the peak that was meant, even if the data hold another

_landscapes: WeakKeyDictionary[Likelihood, Landscape] = WeakKeyDictionary()


def all_minima(objective: Objective, start: Floats, first: Minimum | None) -> list[Minimum]:
    """`first` and the distinct minima that were found besides, lowest first. `first` is None if its fit failed."""
    if objective.likelihood not in _landscapes:
        _landscapes[objective.likelihood] = Landscape(objective.likelihood)
    landscape = _landscapes[objective.likelihood]
    minima = [first] if first else []
    base = first
    for _ in range(_MOST_ROUNDS):
        for point, held in _promising_starts(landscape, objective, base, start):
            with suppress(InferenceError):
                if len(held):
                    point = minimize(objective.holding(held), point, point).point
                elif base:
                    if (elsewhere := _scouted(base, point)) is None:
                        continue
                    point = elsewhere
                found = minimize(objective, point, point)
                if not _is_spike(landscape, found) and all(_differ(landscape, found, known) for known in minima):
                    minima.append(found)
        minima.sort(key=lambda minimum: minimum.value - _SAME_DEPTH * (minimum is base))
        if not minima or minima[0] is base:
            break
        base = minima[0]
    return minima


def _scouted(base: Minimum, point: Floats) -> Floats | None:
    """Where a short descent from a point ends. None if it leads back to the known minimum, or sticks above it."""
    objective = base.objective
    local = objective.at(point, Order.POSITIVE)
    for _ in range(_MOST_SCOUTING_STEPS):
        scale = natural_scale(local.hessian, local.point)
        plan = plan_with(objective, local, local.hessian, objective.movable(local), scale, [1e-9])
        if plan is None or plan.fall < 1e-3:
            break
        offset = np.where(objective.free, local.point + plan.step - base.point, 0)
        if offset @ base.hessian @ offset < _BESIDE:
            return None
        following = line_search(objective, local, plan.step, Order.POSITIVE)[0]
        if following is None:
            break
        local = following
    local, converged, _ = descend(objective, objective.at(local.point), gives_up_at_edges=True, most_steps=30)
    return local.point if converged or local.value < base.value + 1 else None


def _differ(landscape: Landscape, a: Minimum, b: Minimum) -> bool:
    return abs(a.value - b.value) > _SAME_DEPTH + 1e-13 * abs(a.value) or are_other_solutions(a, b, landscape.in_powers)


def _promising_starts(
    landscape: Landscape, objective: Objective, base: Minimum | None, start: Floats
) -> Iterator[tuple[Floats, Indices]]:
    """Points to fit from, each with the parameters to hold until the others have settled."""
    if base and len(landscape.in_powers):
        yield from second_solutions(base, landscape.in_powers)
    if not landscape.peaks and not landscape.interpolated.any():
        return
    factor = None
    if base:
        scale = natural_scale(base.hessian, base.point)
        factor = Factor(base.hessian, base.interior, objective.likelihood.separable, scale, 1e-9)
        factor = factor if factor.is_positive else None
    for peak in landscape.peaks:
        yield from _peak_starts(landscape, objective, peak, base, factor, start)
    if base and factor and landscape.interpolated.any():
        yield from ((point, np.empty(0, dtype=int)) for point in _mirrored_starts(landscape, base, factor))


def _mirrored_starts(landscape: Landscape, base: Minimum, factor: Factor) -> list[Floats]:
    """Move each nuisance that the data act on to its other side, and see whether the way back is all downhill."""
    objective, point = base.objective, base.point
    offset = point - objective.likelihood.parameters.start
    strain = 3 * np.abs(offset) + np.abs(np.log(np.maximum(base.hessian.diagonal(), 1e-3)))
    suspects = np.flatnonzero(landscape.interpolated & base.interior & (strain > 0.4))
    suspects = suspects[np.argsort(-strain[suspects])][: 2 * _MOST_PROBED]
    if not len(suspects):
        return []
    root = factor.whitening()
    side, size = np.where(point[suspects] < 0, -1, 1), np.abs(point[suspects])
    further = (-side * np.maximum(size + 0.5, 1.3))[:_MOST_PROBED], (side * (size + 1))[:_MOST_PROBED]
    targets = np.concatenate([-side * np.maximum(size, 0.6), *further])
    moved, rows = np.concatenate([suspects, *[suspects[:_MOST_PROBED]] * 2]), np.arange(len(targets))
    probes = np.tile(point, (len(moved), 1))
    probes[rows, moved] = targets
    probes = objective.within_bounds(probes)
    total = objective.likelihood.evaluate(probes, objective.data, Order.GRADIENT)

    # A Newton step with the Hessian of the minimum estimates where the other parameters would settle.
    gradient = np.where(base.interior & np.isfinite(total.gradient), total.gradient, 0)
    columns = root[moved] @ root.T
    steps = -(gradient @ root) @ root.T - gradient * factor.lone_variances()
    slopes, distances = -steps[rows, moved] / columns[rows, moved], targets - point[moved]
    gains = -0.5 * np.vecdot(gradient, steps + columns * slopes[:, None])
    raw_rises = total.value - base.value
    rises = raw_rises - gains
    # In one convex valley the profile's slope is steeper than its chord. Another valley matters if it may be as deep.
    is_odd = ((slopes * distances < _CONVEX * rises) & (rises - slopes**2 < 0.1)) | (rises < 0.02)
    # A long step makes a poor estimate. Then what counts is whether the nuisance is far from linear.
    linearity = raw_rises / (0.5 * base.hessian.diagonal()[moved] * distances**2)
    bend = np.abs(np.log(np.abs(linearity)))
    is_worth = np.isfinite(rises) & np.where(gains < np.maximum(_TRUSTED_GAIN, raw_rises / 4), is_odd, bend > _BENT)
    lowest_of_each = {moved[row]: row for row in np.argsort(-raw_rises) if is_worth[row]}
    starts = [probes[row] for row in sorted(lowest_of_each.values(), key=lambda row: -bend[row])[:_MOST_FITTED]]
    # Several that each act alike on both sides may only gain by crossing together.
    even = suspects[((linearity < 0.5)[: len(suspects)]) & (size > 0.3)]
    if len(even) > 2:
        starts.append(objective.within_bounds(np.where(np.isin(np.arange(len(point)), even), -point, point)))
    # The probes do not see what a parameter on a bound would do if it were let go.
    if (starts or (base.at_bound.any() and (bend > _BENT).any())) and np.count_nonzero(objective.free) <= _SMALL_MODEL:
        starts += _random_starts(landscape, base)
    return starts


def _random_starts(landscape: Landscape, base: Minimum) -> list[Floats]:
    """For a model that is rugged, and small enough to afford them."""
    objective = base.objective
    point = np.where(base.at_bound, objective.likelihood.parameters.start, base.point)
    draws = np.random.default_rng(0).standard_normal((_RANDOM_STARTS, len(point)))
    return list(objective.within_bounds(np.where(landscape.interpolated & objective.free, draws, point)))


def _peak_starts(
    landscape: Landscape, objective: Objective, peak: Peak, base: Minimum | None, factor: Factor | None, start: Floats
) -> Iterator[tuple[Floats, Indices]]:
    """Put a peak where the data exceed the fit, unless it is already far more significant than any such place."""
    places, widths = (landscape.movers(function, objective.free) for function in (peak.place, peak.width))
    held = np.concatenate([places, widths])
    if not len(held):
        return
    point = base.point if base else start
    width = abs(_value(peak.width, point))
    significance = 0.0
    if base and factor and not base.at_bound[held].any():
        slope = (peak.place if len(places) else peak.width).gradient(point)
        significance = width * np.sqrt(2 / (slope @ factor.solve(slope) + 1e-300))
    if significance > _UNMISTAKABLE_PEAK:
        return
    spectrum = landscape.spectrum(peak, point, objective.data)
    bumps = _bumps(spectrum) if spectrum else []
    if significance > max(_CLEAR_PEAK, 1.5 * max((z for z, _, _ in bumps), default=0)):
        return
    place = _value(peak.place, point)
    if spectrum:
        span = spectrum.edges[-1] - spectrum.edges[0]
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
    while len(found) < _MOST_FITTED - 2 and deviance.max() > 1:
        top = int(deviance.argmax())
        low, high = edges[first[top]], edges[last[top]]
        found.append((float(np.sqrt(deviance[top])), (low + high) / 2, (high - low) / 2.8))
        deviance[(first < last[top]) & (last > first[top])] = 0
    return found


def _value(function: Derived, point: Floats) -> float:
    return float(function.values(point[None])[0])


def _solved(function: Derived, movers: Indices, point: Floats, target: float) -> Floats:
    """The point with its first mover changed so that the function is near the target."""
    point = point.copy()
    for position in np.tile(movers[:1], 2):
        step = (target - _value(function, point)) / function.gradient(point)[position]
        point[position] += step if np.isfinite(step) else 0
    return point


def _is_spike(landscape: Landscape, minimum: Minimum) -> bool:
    """A peak that closes in on one event has no lowest point, and says nothing about the data."""
    for peak in landscape.peaks:
        widths = landscape.movers(peak.width, minimum.interior)
        spectrum = landscape.spectrum(peak, minimum.point, minimum.objective.data) if len(widths) else None
        if spectrum and abs(_value(peak.width, minimum.point)) < 0.03 * np.diff(spectrum.edges).min():
            return True
    return False
