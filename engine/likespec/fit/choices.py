"""The lowest minimum over the choices of discrete parameters (Dauncey et al., JINST 10 (2015) P04015).

Each combination is fitted as a model of its own, with its search for other minima. Where there are many, and they
belong to separate channels, `search/categories.py` tells which of them can be the lowest.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from likespec.arrays import Floats
from likespec.fit.minima import RIVAL_WITHIN, Minima
from likespec.fit.objective import Fits, Minimum, Objective, is_lower
from likespec.fit.search.categories import Categories
from likespec.fit.solvers.rough import rough_fits
from likespec.model.choices import FEW_COMBINATIONS, alternatives_of, with_values
from likespec.problems import InferenceError
from likespec.spec.limits import MAX_COMBINATIONS

_STALLING_STEPS = 30  # of Gauss-Newton: a fit that runs away has all but levelled off by then

Fit = Callable[[Objective, Floats], Minima]  # of an objective without choices, from one start or a row for each


def lowest_choice(objective: Objective, starts: Floats, fit: Fit) -> "Envelope":
    """Of equal combinations, that of the first start wins. Raises InferenceError if there are too many to try."""
    alternatives, positions = alternatives_of(objective.likelihood), objective.open_choices
    count, table = alternatives.count(positions), objective.likelihood.parameters

    def branch(points: Floats) -> Minima:
        return _retried(objective.chosen_at(points[0]), points, fit)

    if count > FEW_COMBINATIONS and (categories := Categories(objective)).are_searchable:
        first = branch(with_values(starts, positions, alternatives.made(starts[0], positions)))
        found = categories.lowest(Fits(first.points.copy(), first.values.copy(), first.converged.copy()), fit)
        return _Searched(objective, starts, first, found, branch)
    if count > MAX_COMBINATIONS:
        raise InferenceError(
            f"the choices of {table.listed(positions)} make {count:,} combinations, more than the limit of "
            f"{MAX_COMBINATIONS:,} that are tried one by one; none can be ruled out, since {categories.obstacle}"
        )
    every = alternatives.every(starts[0], positions)
    return Envelope(objective, starts, [branch(with_values(starts, positions, values)) for values in every])


def _retried(chosen: Objective, starts: Floats, fit: Fit) -> Minima:
    """The best values under one choice may be a poor start for another, so failed fits start again from the spec's."""
    minima = fit(chosen, starts)
    if len(rows := np.flatnonzero(np.isnan(minima.values))):
        afresh = np.where(chosen.free, chosen.likelihood.parameters.start, minima.points[rows])
        again = fit(chosen.on(chosen.data.take(rows)), afresh)
        if minima.is_single:
            return again if again.converged[0] else minima
        minima.offer(rows, Fits(again.points, again.values, again.converged))
    return minima


class Envelope(Minima):
    """A point also holds each parameter that it does not use, at its value in the best branch that does use it."""

    def __init__(self, objective: Objective, starts: Floats, branches: list[Minima]) -> None:
        self.branches, depths = branches, np.array([np.where(b.converged, b.values, np.inf) for b in branches])
        self._winners, lowest = np.zeros(depths.shape[1], dtype=int), depths[0].copy()
        for number, depth in enumerate(depths):
            wins = is_lower(depth, lowest)
            self._winners[wins], lowest[wins] = number, depth[wins]
        super().__init__(objective, starts, Fits(self._merged(depths), lowest, np.isfinite(lowest)), None)
        self.first = None if self.converged.all() else branches[0].first
        for branch in branches:
            self._doubt(branch)
        if surveys := [branch.survey for branch in branches if branch.survey]:
            self.survey = _lowest_nodes(surveys)

    def _merged(self, depths: Floats) -> Floats:
        points = self.branches[0].points.copy()
        taken_at = np.full(points.shape, np.inf)
        for number, (branch, depth) in enumerate(zip(self.branches, depths, strict=True)):
            is_used = branch.objective.free | branch.objective.likelihood.parameters.fixed
            height = np.where(self._winners == number, -np.inf, depth)[:, None]
            is_taken = is_used & (height < taken_at)
            points, taken_at = np.where(is_taken, branch.points, points), np.where(is_taken, height, taken_at)
        return points

    def _doubt(self, branch: Minima) -> None:
        """A branch whose fit failed may be the lowest, unless it stalls far above another."""
        if not len(rows := np.flatnonzero(~branch.converged & ~np.isinf(branch.values))):
            return
        stalled = rough_fits(branch.objective, branch.points[rows], _STALLING_STEPS, rows)[0].values
        rows = rows[~(np.isfinite(stalled) & (stalled > self.values[rows] + RIVAL_WITHIN))]
        self.values[rows], self.converged[rows] = np.nan, False
        if self.is_single and len(rows):
            chosen = alternatives_of(self.objective.likelihood).described(branch.starts[0], self.objective.open_choices)
            reason = branch.first if isinstance(branch.first, InferenceError) else "the fit did not converge"
            self.first = InferenceError(f"for {chosen}, {reason}" if chosen else str(reason))

    @property
    def chosen(self) -> Minima:
        return self.branches[self._winners[0]]

    @cached_property
    def best(self) -> Minimum:
        if not self.converged[0]:
            return super().best
        return self._whole_minimum(self.chosen.best)

    def _whole_minimum(self, minimum: Minimum) -> Minimum:
        is_unused = self.objective.free & ~minimum.objective.free
        return replace(minimum.among(self.objective), point=np.where(is_unused, self.points[0], minimum.point))

    def _competing(self) -> list[Minima]:
        return self.branches

    def rivals(self, within: float = RIVAL_WITHIN) -> list[Minimum]:
        """The minima of all combinations, and not only of the best."""
        ceiling, found = self.best.value + within, list[Minimum]()
        for branch in (branch for branch in self._competing() if branch.converged[0] and branch.values[0] < ceiling):
            found += [branch.best] * (branch is not self.chosen) + branch.rivals(ceiling - branch.values[0])
        return sorted(map(self._whole_minimum, found), key=lambda minimum: minimum.value)

    def depths(self, position: int) -> Floats | None:
        choices = self.objective.likelihood.parameters.choices[position]
        found = np.full(len(choices.values), np.inf)
        for branch in self.branches:
            at = choices.values == branch.starts[0, position]
            found[at] = np.fmin(found[at], branch.values[0])
        return found


class _Searched(Envelope):
    """Only the lowest combination is known. Its rivals are sought among those that differ from it in one choice."""

    def __init__(
        self, objective: Objective, starts: Floats, first: Minima, found: Fits, branch: Callable[[Floats], Minima]
    ) -> None:
        self._branch = branch
        if first.is_single and found.converged[0]:
            is_same = np.array_equal(found.points, first.points)
            super().__init__(objective, starts, [first if is_same else branch(found.points)])
        else:
            reason = InferenceError(_UNSETTLED) if first.converged.all() else first.first
            Minima.__init__(self, objective, starts, found, reason)

    def _competing(self) -> list[Minima]:
        return [self.chosen, *self._neighbours]

    @cached_property
    def _neighbours(self) -> list[Minima]:
        return [self._branch(point[None]) for point in _one_step_from(self.objective, self.best.point)]

    def depths(self, position: int) -> None:
        return None


_UNSETTLED = (
    "the lowest combination of the choices was not found: some cannot be fitted, or too many fit nearly as well as "
    "each other; hold some with 'fix', or give them fewer choices"
)


def _one_step_from(objective: Objective, point: Floats) -> Iterator[Floats]:
    for at in objective.open_choices.tolist():
        values = objective.likelihood.parameters.choices[at].values
        yield from (with_values(point, np.array([at]), value) for value in values[values != point[at]])


def _lowest_nodes(surveys: list[Fits]) -> Fits:
    """A grid over parameters that only some choices use is no survey of the others, which have fewer nodes."""
    surveys = [survey for survey in surveys if len(survey.values) == max(len(other.values) for other in surveys)]
    lowest = np.argmin([survey.values for survey in surveys], axis=0)
    return Fits(*(np.array(parts)[lowest, np.arange(len(lowest))] for parts in zip(*surveys, strict=True)))
