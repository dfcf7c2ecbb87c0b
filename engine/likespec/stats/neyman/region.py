"""Feldman-Cousins regions: a place is inside if its −2Δln L is below the critical value that toys give there.

The critical value varies far more slowly than the likelihood. So toys are drawn only at anchors along the boundary,
the boundary is traced again with the surface through them, and this goes on until it stays near its anchors.
"""

import math
from collections.abc import Callable

import numpy as np

from likespec.arrays import Floats
from likespec.numerics.kriging import Chart, CriticalSurface
from likespec.numerics.plane_region import PlaneRegion
from likespec.problems import InferenceError
from likespec.stats.method import Plan
from likespec.stats.study import Study
from likespec.stats.surface import Height, Surface
from likespec.stats.toys.engine import report_failures, run_toys
from likespec.stats.toys.outcomes import all_outcomes
from likespec.stats.toys.rejection import can_resolve, critical_values
from likespec.stats.toys.statistics import HeldRatio
from likespec.stats.toys.tails import LIMIT_PRECISION, add_until_precise, in_tail, tail_probability, tail_start

Level = Callable[[Floats], tuple[float, Floats]]  # the critical value at a place, and its gradient

_STEPS = 7  # spacings across a region
_MOST_ANCHORS = 300
_USUAL_ANCHORS = 20
_FIRST_BEYOND = 40  # toys above the critical value at each anchor
_FEWEST_TOYS = 500
_AREA_PRECISION = 2 * LIMIT_PRECISION
_LOWEST_LEVEL = 0.05
_MANY_TIES = 0.05  # of the toys beyond the critical value; fewer hardly move it
_NEARLY_AN_ISLAND = 1.5  # times the critical value
_ON_A_BOUND = 1e-9  # of a region's extent; fits that start a rounding error off a bound are slow
_ON_THE_LEVEL = 0.05  # relative; where the outline is farther from the critical value, it runs along a bound


def fits_for_each_toy(study: Study) -> int:
    """At all anchors together."""
    return _USUAL_ANCHORS * (math.prod(map(len, study.objective.axes.values())) + 1)


class ToyRegion:
    """`trace` gives the region below a level. The regions of several confidence levels share their toys."""

    def __init__(
        self, study: Study, surface: Surface, valleys: list[Height], trace: Callable[[Level], PlaneRegion], plan: Plan
    ) -> None:
        self._study, self._surface, self._valleys, self._trace, self._plan = study, surface, valleys, trace, plan
        self._is_log = np.array([at is not None and _is_log(study.objective.grid.get(at)) for at in surface.axes])
        is_jagged = all_outcomes(study.objective, surface.best.point) is not None  # few counts put steps in the level
        self._steps = _STEPS * (1 + is_jagged)
        self._anchors: list[Floats] = []
        self._values: list[Floats] = []

    def at(self, cl: float, plane: PlaneRegion, level: Level) -> tuple[PlaneRegion, float]:
        """The region and the Monte Carlo error of its area, starting from the region of another level."""
        plan, alpha, error = self._plan, 1 - cl, math.inf
        if not can_resolve(alpha, plan.toys or plan.cap):
            raise InferenceError(
                f"{plan.toys or plan.cap} toys at each place cannot resolve a level of {100 * cl:.6g}%: set 'toys' "
                "higher, or use 'method: asymptotic'"
            )
        chart = Chart(np.concatenate(plane.paths), self._is_log, self._steps)

        def extend(toys: int) -> float:
            nonlocal plane, level, error
            added = self._gaps(chart, plane, level)
            while True:
                level = critical = self._critical_surface(chart, added, toys, alpha)
                plane = self._trace(level)
                if not (added := self._gaps(chart, plane, level)):
                    error = self._area_error(plane, critical)
                    return error / plane.area / _AREA_PRECISION

        first = max(math.ceil(_FIRST_BEYOND / alpha / 100) * 100, _FEWEST_TOYS)
        add_until_precise(self._study, extend, plan.toys, plan.cap, first)
        return plane, error

    def finish(self) -> int:
        """Note what the regions rest on, and return the number of toys."""
        values = np.concatenate(self._values)
        report_failures(self._study, values)
        self._study.notes.append(
            f"critical values come from toys at {len(self._anchors)} places along the boundary, and are interpolated "
            "between them"
        )
        return len(values)

    def _critical_surface(self, chart: Chart, added: list[Floats], toys: int, alpha: float) -> CriticalSurface:
        self._anchors += added
        self._values += [np.empty(0)] * len(added)
        if len(self._anchors) > _MOST_ANCHORS:
            raise InferenceError("the boundary of the region does not settle; give the two parameters bounds")
        self._values = [self._topped_up(number, toys) for number in range(len(self._anchors))]
        observed = (self._surface.at(anchor).delta for anchor in self._anchors)
        levels = [_levels(toys, delta, alpha) for toys, delta in zip(self._values, observed, strict=True)]
        low, values, high = np.maximum(levels, _LOWEST_LEVEL).T
        # The spread of the three is too noisy a measure of each error: that of χ² keeps it from being too small.
        usual = values / -math.log(alpha) * np.sqrt((1 - alpha) / alpha / np.array(list(map(len, self._values))))
        return CriticalSurface(chart, np.array(self._anchors), values, np.maximum((high - low) / 2, usual))

    def _gaps(self, chart: Chart, plane: PlaneRegion, level: Level) -> list[Floats]:
        """Places on the boundary, or in valleys that may yet become islands, that have no anchor near them."""
        surface, points = self._surface, list(plane.paths)
        for valley in self._valleys:
            place = surface.place(valley.point)
            if valley.delta < _NEARLY_AN_ISLAND * level(place)[0]:
                points.append(place[None])
        places = np.concatenate(points)
        for bound in (surface.lower, surface.upper):
            places = np.where(np.abs(places - bound) < _ON_A_BOUND * np.ptp(places, axis=0), bound, places)
        possible = [place for place in places if surface.at(place).delta < math.inf]
        return chart.gaps(np.array(possible), self._anchors)

    def _topped_up(self, number: int, toys: int) -> Floats:
        study, have, seed = self._study, self._values[number], self._plan.seed
        if len(have) >= toys:
            return have
        truth = self._surface.at(self._anchors[number]).point
        statistic = HeldRatio(self._surface.coordinate, truth)
        more = run_toys(study, statistic, truth, toys - len(have), seed=seed, stream=f"place {number}", first=len(have))
        return np.concatenate([have, more[:, 0]])

    def _area_error(self, plane: PlaneRegion, level: CriticalSurface) -> float:
        """A piece of the boundary moves outwards by δc / |∇(Δ − c)|, unless it lies on a bound."""
        shifts = np.zeros(len(self._anchors))
        for path in plane.paths:
            lengths = np.linalg.norm(np.diff(path, axis=0), axis=1)
            for place, length in zip(path, (lengths + np.roll(lengths, 1)) / 2, strict=False):
                height, (value, gradient) = self._surface.at(place), level(place)
                if abs(height.delta / value - 1) < _ON_THE_LEVEL:
                    shifts += length * level.fluctuations(place) / np.linalg.norm(height.gradient - gradient)
        return float(np.linalg.norm(shifts))


def _levels(toys: Floats, observed: float, alpha: float) -> Floats:
    """The critical value, between those one standard error to either side.

    With few counts the data tie with many toys, and the quantile stays at their own statistic over a wide area. Their
    p-value still falls outwards, about as e^(−Δ/2), so it says how far above or below them the level lies.
    """
    quantiles, tail = critical_values(toys, alpha), tail_probability(toys, observed)
    ties = np.count_nonzero(in_tail(toys, observed) & (tail_start(toys) <= observed))
    if tail.is_bound or ties < _MANY_TIES * alpha * tail.toys:
        return quantiles
    return observed + 2 * math.log(tail.p / alpha) + 2 * tail.error / tail.p * np.array([-1, 0, 1])


def _is_log(axis: Floats | None) -> bool:
    return axis is not None and len(axis) > 2 and not np.allclose(np.diff(axis), axis[1] - axis[0], atol=0)
