"""The largest excess anywhere in a range, and the chance that background alone gives as large a one."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from likespec.arrays import Floats
from likespec.fit.objective import Objective
from likespec.problems import InferenceError
from likespec.stats.hypotheses import Hypothesis, Ratio, hypothesis
from likespec.stats.irregularity import competing_choice, near_bounds, unidentified_at
from likespec.stats.method import LEAST_FOR_SIGNIFICANCE, Plan, Verdict, by_events
from likespec.stats.search_path import SearchPath
from likespec.stats.study import Study
from likespec.stats.toys.tails import Tail, toy_tail

# Angles between the nodes of a grid. The deepest valleys are then fitted freely, so a toy's grid need only find them.
_FOR_THE_DATA = 0.25
_FOR_TOYS = 0.7
_FOR_A_CURVE = 0.1
_TIGHT_BELOW = 0.1  # the formula is an upper bound, and too high by about half its square
_NULL_PROBES = 5  # positions, at all of which −ln L without a signal must be the same
_FLAT, _FLAT_ROUNDING = 1e-5, 1e-12  # to within so much, plus this share of its value
_CHECKED_PARTS = 8  # of the path, at whose ends the formula must have enough events


class Search:
    def __init__(self, study: Study, name: str, ends: list[float]) -> None:
        self.study, self.over = study, study.parameters.index[name]
        start = study.start.copy()
        start[self.over] = np.clip(start[self.over], ends[0], ends[1])
        self._whole = hypothesis(_searched(study, self.over, ends), start)
        null = self._whole.holding({study.poi: 0.0, self.over: start[self.over]})
        self.unidentified = unidentified_at(null.objective, null.start)
        null = null._replace(objective=null.objective.holding(self.unidentified))
        background = null.fit(study.objective)
        self.null = null._replace(start=background.point)
        self._check_absent(background.objective, name, ends)
        self.path = SearchPath(null.objective, background.point, study.poi, self.over, ends)
        self.best = self.on_grid(_FOR_THE_DATA).fit(study.objective)
        self.z = math.sqrt(max(2 * (background.value - self.best.value), 0)) if self.best.point[study.poi] else 0.0
        if self.z and self.best.at_bound[self.over]:
            study.notes.append(f"the largest excess lies at an end of the range of '{name}'")

    def _check_absent(self, objective: Objective, name: str, ends: list[float]) -> None:
        points = np.tile(self.null.start, (_NULL_PROBES, 1))
        points[:, self.over] = np.linspace(ends[0], ends[1], _NULL_PROBES)
        values = np.array([objective.value(point) for point in points])
        if not np.isfinite(values).all():
            raise InferenceError(f"the model is not defined over the whole range of '{name}'")
        if np.ptp(values) > _FLAT + _FLAT_ROUNDING * abs(values[0]):
            raise InferenceError(
                f"the likelihood depends on '{name}' even without a signal, so there is nothing to search: "
                "it must only place the signal, and have no constraint term"
            )

    def on_grid(self, angle: float) -> Hypothesis:
        objective = self._whole.objective
        return Hypothesis(
            replace(objective, grid={**objective.grid, self.over: self.path.spaced(angle)}), self.null.start
        )

    def local_significances(self) -> tuple[Floats, Floats]:
        """Places along the range, that of the largest excess among them, and √q₀ with the signal held at each."""
        objective = self.study.objective
        places = np.union1d(self.path.spaced(_FOR_A_CURVE), [self.best.point[self.over]])
        start = self._whole._replace(start=self.null.start)
        fits = [start.holding({self.over: place}).fit(objective) for place in places]
        falls = [self.null.objective.on(objective.data).value(self.null.start) - fit.value for fit in fits]
        return places, np.sqrt(np.maximum(2 * np.array(falls), 0))

    def fits_for_each_toy(self) -> int:
        return len(self.path.spaced(_FOR_TOYS))

    def by_toys(self, plan: Plan) -> tuple[Tail, int]:
        """The global p-value, and the number of toys that it took."""
        ratio, truth = Ratio(self.null, self.on_grid(_FOR_TOYS)), self.null.start
        tail, values = toy_tail(
            self.study, ratio, truth, self.z**2, toys=plan.toys, seed=plan.seed, stream="search", cap=plan.cap
        )
        return tail, len(values)

    def _doubt(self) -> str | None:
        names = self.study.parameters.listed(self.unidentified)
        return f"the signal has further free parameters ({names})" if self.unidentified.any() else None

    def verdict(self) -> Verdict:
        if doubt := self._doubt() or competing_choice(self.study, self.null.start):
            return Verdict(False, doubt)
        if self._upcrossing_bound() > _TIGHT_BELOW:
            return Verdict(False, "the Gross-Vitells formula is only an upper bound for so small an excess")
        if reason := near_bounds(self.study, self.null.objective.free, np.array([self.study.poi]), self.null.start):
            return Verdict(False, reason)
        # Where the background is thinnest, the tail of the local significance is farthest from normal.
        positions = self.path.spaced(self.path.length / _CHECKED_PARTS or 1)
        pairs = [self.path.signal(position, self.z) for position in positions]
        return by_events(self.study, [pair for pair in pairs if pair], LEAST_FOR_SIGNIFICANCE)

    def _upcrossing_bound(self) -> float:
        """Gross and Vitells, Eur. Phys. J. C 70 (2010) 525, with the mean number of upcrossings by Rice's formula."""
        return min(float(ndtr(-self.z)) + self.path.length / (2 * math.pi) * math.exp(-(self.z**2) / 2), 1.0)

    def by_upcrossings(self) -> Tail:
        if doubt := self._doubt():
            raise InferenceError(f"the Gross-Vitells formula covers one parameter, but {doubt}; use 'method: toys'")
        if (p_value := self._upcrossing_bound() if self.z else 1.0) > _TIGHT_BELOW:
            self.study.notes.append("the Gross-Vitells formula overstates a global p-value as large as this")
        return Tail(p_value, 0.0, 0)


def _searched(study: Study, over: int, ends: list[float]) -> Objective:
    """The objective with a signal that cannot be negative, and with its position free within the range."""
    objective, poi = study.objective, study.poi
    if not study.likelihood.used[over]:
        raise InferenceError(f"the likelihood does not depend on '{study.parameters.names[over]}'")
    if objective.lower[poi] > 0 or objective.upper[poi] <= 0:
        raise InferenceError(f"a search needs bounds of '{study.poi_name}' that allow 0 and values above it")
    freed = replace(objective, free=objective.free | (np.arange(len(study.start)) == over))
    return freed.bounded(poi, 0).bounded(over, *ends)
