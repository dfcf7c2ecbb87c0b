"""The lowest minimum over the choices of discrete parameters (Dauncey et al., JINST 10 (2015) P04015).

Each combination is fitted as a model of its own, with its search for other minima. Where there are many, and they
belong to separate channels, `search/categories.py` tells which of them can be the lowest.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from likespec.arrays import Floats
from likespec.fit.minima import RIVAL_WITHIN, Minima
from likespec.fit.objective import Fits, Minimum, Objective, is_lower
from likespec.fit.search.categories import Categories, Fit
from likespec.fit.solvers.rough import rough_fits
from likespec.model.choices import FEW_COMBINATIONS, alternatives_of, with_values
from likespec.problems import InferenceError
from likespec.spec.limits import MAX_COMBINATIONS

_STALLING_STEPS = 30  # of Gauss-Newton: a fit that runs away has all but levelled off by then


def lowest_choice(objective: Objective, starts: Floats, fit: Fit) -> Minima:
    """Of equal combinations, that of the first start wins."""
    alternatives, positions = alternatives_of(objective.likelihood), objective.open_choices
    count = alternatives.count(positions)
    if count <= FEW_COMBINATIONS:
        return _tried(objective, starts, fit)
    too_many = (
        f"the choices of {objective.likelihood.parameters.listed(positions)} make {count:,} combinations, more than "
        f"the limit of {MAX_COMBINATIONS:,} that are tried one by one"
    )
    if (categories := Categories(objective, starts[0], fit)).are_one:
        if count > MAX_COMBINATIONS:
            raise InferenceError(f"{too_many}, and they do not fall into channels with parameters of their own")
        return _tried(objective, starts, fit)
    starts = with_values(starts, positions, alternatives.made(starts[0], positions))
    minima = _searched(objective, starts, fit, categories)
    if minima.converged.all():
        return minima
    if count > MAX_COMBINATIONS:
        reason = "the lowest could not be told, since a fit failed or is far from parabolic, or too many are as good"
        minima.first = InferenceError(f"{too_many}, and {reason}; hold some with 'fix'")
    elif minima.is_single:
        return _tried(objective, starts, fit)
    else:
        rows = np.flatnonzero(~minima.converged)
        rest = _tried(objective.on(objective.data.take(rows)), starts[rows % len(starts)], fit)
        minima.offer(rows, Fits(rest.points, rest.values, rest.converged))
    return minima


def _tried(objective: Objective, starts: Floats, fit: Fit) -> "Envelope":
    positions = objective.open_choices
    every = alternatives_of(objective.likelihood).every(starts[0], positions)
    return Envelope(objective, starts, [_branch(objective, with_values(starts, positions, v), fit) for v in every])


def _searched(objective: Objective, starts: Floats, fit: Fit, categories: Categories) -> Minima:
    """Where shared parameters can have several minima, the search starts from each, and takes data sets one by one."""
    count = max(len(starts), objective.data.size)
    if count > 1 and categories.have_valleys:
        singles = (objective.on(objective.data.take([row])) for row in range(count))
        each = [_searched(one, starts[[row % len(starts)]], fit, categories.on(one)) for row, one in enumerate(singles)]
        parts = zip(*((minima.points, minima.values, minima.converged) for minima in each), strict=True)
        return Minima(objective, starts, Fits(*map(np.concatenate, parts)), None)
    first = _branch(objective, starts, fit)
    found = categories.lowest(Fits(first.points.copy(), first.values.copy(), first.converged.copy()))
    if count > 1 or not found.converged[0]:
        return Minima(objective, starts, found, None)
    best = first if np.array_equal(found.points, first.points) else _branch(objective, found.points, fit)
    if categories.have_valleys and best.converged[0]:
        valleys = [best.best, *best.rivals(), *(first.rivals() if first is not best else ())]
        points, values = np.array([m.point for m in valleys]), np.array([m.value for m in valleys])
        found = categories.lowest(Fits(points, values, np.ones(len(values), dtype=bool)))
        if not found.converged.all():
            return Minima(objective, starts, Fits(starts.copy(), np.full(1, np.nan), np.zeros(1, dtype=bool)), None)
        if is_lower(found.values.min(), values[0]):
            best = _branch(objective, found.points[[found.values.argmin()]], fit)
    return _Searched(objective, starts, best, fit, categories)


def _branch(objective: Objective, starts: Floats, fit: Fit) -> Minima:
    """The best values under one choice may be a poor start for another, so failed fits start again from the spec's."""
    minima = fit(chosen := objective.chosen_at(starts[0]), starts)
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
    """Only the lowest combination is known. Its rivals differ from it in one choice, or are the best somewhere."""

    def __init__(self, objective: Objective, starts: Floats, best: Minima, fit: Fit, categories: Categories) -> None:
        super().__init__(objective, starts, [best])
        self._fit, self._categories = fit, categories

    def _competing(self) -> list[Minima]:
        return [self.chosen, *self._others]

    @cached_property
    @np.errstate(all="ignore")
    def _others(self) -> list[Minima]:
        point, positions = self.best.point, self.objective.open_choices
        valleys = self._categories.valleys(point).points
        starts = [*_one_step_from(self.objective, point), *valleys[(valleys != point)[:, positions].sum(axis=1) > 1]]
        return [_branch(self.objective, start[None], self._fit) for start in starts]

    def depths(self, position: int) -> None:
        return None


def _one_step_from(objective: Objective, point: Floats) -> Iterator[Floats]:
    for at in objective.open_choices.tolist():
        values = objective.likelihood.parameters.choices[at].values
        yield from (with_values(point, np.array([at]), value) for value in values[values != point[at]])


def _lowest_nodes(surveys: list[Fits]) -> Fits:
    """A grid over parameters that only some choices use is no survey of the others, which have fewer nodes."""
    surveys = [survey for survey in surveys if len(survey.values) == max(len(other.values) for other in surveys)]
    lowest = np.argmin([survey.values for survey in surveys], axis=0)
    return Fits(*(np.array(parts)[lowest, np.arange(len(lowest))] for parts in zip(*surveys, strict=True)))
