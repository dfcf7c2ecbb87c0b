"""The lowest combination of choices that belong to separate channels, without trying them all.

A category is a group of terms with discrete parameters and free parameters of its own. With the shared parameters s
held, categories are independent, so one fit gives the j-th choice of them all: its cost a in −ln L over the present
choice, and the change d of its slope by s. Setting s free then gains at most ½ dᵀ C d, summed over the categories
before it is squared, where C is the widest covariance of s that a combination leaves. Every combination that could win
with twice that gain is fitted. That holds if −ln L is nearly a parabola in s. So it is a failure if a fit ends below
the allowance, or if a combination still falls at twice the distance to which the parabolas can move s.
"""

from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.local import local_minima
from likespec.fit.minima import Minima
from likespec.fit.objective import SAME_DEPTH, Fits, Objective, is_lower
from likespec.fit.search.landscape import landscape_of
from likespec.fit.search.parabolas import contenders, profiled, widest_roots
from likespec.fit.solvers.batch_newton import expanded
from likespec.model.choices import alternatives_of
from likespec.model.term import Evaluation, Order
from likespec.spec.limits import MAX_COMBINATIONS

_ALLOWANCE = 2.0  # times the gain and the move of the parabola: room for a count that is twice what is expected
_MOST_ROUNDS = 30  # each moves to a lower combination; three or four are usual
_SETS_AT_ONCE = 256  # data sets, which bounds the memory for their combinations
_BELOW_ALLOWANCE = 10 * SAME_DEPTH  # in −ln L: more than the sum of the fits' tolerances
_SLIGHT_MOVE = 0.5  # errors of a shared parameter: minima that near lie in the same valley
_NODES = np.union1d(np.linspace(1, 0, 16, endpoint=False), np.geomspace(1e-3, 1, 16))  # shares of the farthest move

Fit = Callable[[Objective, Floats], Minima]  # of an objective without choices, from one start or a row for each


class _Category(NamedTuple):
    terms: list[int]
    positions: Indices  # its discrete entries
    own: Mask  # the free parameters that nothing else uses
    used: Mask  # the free parameters of its terms
    values: Floats  # of the discrete entries, a row for each of its combinations


class _Survey(NamedTuple):
    """Of each category under each of its choices; the axes are (data sets, categories, choices, shared parameters)."""

    points: Floats  # without the axis of the categories
    costs: Floats  # a, which is inf for a choice that a category does not have, and NaN after a failure
    slopes: Floats  # d
    present: Indices
    gradient: Floats  # of the present combination, by s
    is_possible: Mask  # the data are, under every choice

    def take(self, rows: Indices) -> "_Survey":
        return _Survey(*(array[rows] for array in self))


class Categories:
    def __init__(self, objective: Objective, start: Floats, fit: Fit) -> None:
        self._objective, self._fit = objective, fit
        self._categories = _categories_of(objective)
        self._shared = objective.free_at(start) & ~np.any([category.own for category in self._categories], axis=0)
        self._is_rough = landscape_of(objective.likelihood).suspects.copy()
        self._is_rough[list(objective.axes)] = True
        self._is_used = np.any([category.used for category in self._categories], axis=0)
        self.are_one = len(self._categories) == 1  # then there is nothing to search
        self.have_valleys = bool((self._is_rough & self._shared & self._is_used).any())  # in what they share

    def on(self, objective: Objective) -> "Categories":
        """For other data."""
        other = copy(self)
        other._objective = objective
        return other

    def _among(self, rows: Indices) -> "Categories":
        return self.on(self._objective.on(self._objective.data.take(rows)))

    def lowest(self, fits: Fits) -> Fits:
        """From fits of any combination. A data set for which no lowest one can be vouched for has failed."""
        fits.values[~fits.converged] = np.nan
        rows = np.flatnonzero(fits.converged)
        for _ in range(_MOST_ROUNDS):
            if not len(rows):
                break
            before = fits.values[rows]
            survey = self._among(rows)._survey(fits.points[rows])
            for part in np.array_split(np.arange(len(rows)), 1 + len(rows) // _SETS_AT_ONCE):
                some = Fits(*(array[rows[part]] for array in fits))
                self._among(rows[part])._improve(some, survey.take(part))
                fits.points[rows[part]], fits.values[rows[part]] = some.points, some.values
            rows = rows[fits.values[rows] < before]
        fits.values[rows] = np.nan
        return fits._replace(converged=np.isfinite(fits.values))

    def valleys(self, lowest: Floats) -> Fits:
        """Of one data set: fits of the combinations that are the best somewhere along a shared parameter."""
        survey = self._survey(lowest[None])
        moves = self._farthest_moves(survey, self._roots(lowest[None], survey))[1]
        moves = (_NODES[:, None, None] * moves).reshape(-1, len(lowest))
        points, known = self._objective.within_bounds(lowest + moves), {tuple(survey.present[0])}
        found = [Fits(np.empty((0, len(lowest))), np.empty(0), np.empty(0, dtype=bool))]
        while len(points):  # a fit may end where yet another combination is the best
            survey = self._survey(points)
            picks, rows = np.unique(np.nan_to_num(survey.costs, nan=np.inf).argmin(axis=2), axis=0, return_index=True)
            is_new = np.array([tuple(row) not in known for row in picks])
            known.update(map(tuple, picks))
            found.append(self._fitted(points, survey, rows[is_new], picks[is_new]))
            points = found[-1].points[found[-1].converged]
        return Fits(*map(np.concatenate, zip(*found, strict=True)))

    def _under_each_choice(self, points: Floats) -> Iterator[tuple[Objective, Floats]]:
        """`points` has a row for each data set and choice. A category that has no more choices keeps its last."""
        for choice in range(max(len(category.values) for category in self._categories)):
            starts = points[:, choice % points.shape[1]].copy()
            for category in self._categories:
                starts[:, category.positions] = category.values[min(choice, len(category.values) - 1)]
            yield self._objective.chosen_at(starts[0]), starts

    def _survey(self, points: Floats) -> _Survey:
        categories, shared = self._categories, np.flatnonzero(self._shared)
        shape = (len(points), len(categories), max(len(category.values) for category in categories))
        costs, slopes, found = np.full(shape, np.inf), np.zeros((*shape, len(shared))), []
        is_possible = np.ones(len(points), dtype=bool)
        for choice, (chosen, starts) in enumerate(self._under_each_choice(points[:, None])):
            minima = self._fit(chosen.holding(self._shared), starts)
            found.append(ends := np.where(minima.converged[:, None], minima.points, starts))
            is_possible &= ~np.isinf(minima.values)
            if not choice:
                gradient = expanded(chosen, np.arange(len(ends)), ends, Order.GRADIENT)[1][:, shared]
            for number, category in enumerate(categories):
                if choice < len(category.values):
                    total = _evaluated(chosen, category, ends, Order.GRADIENT)
                    cost = total.value + self._objective.penalty_of_choices(starts[0], category.own)
                    costs[:, number, choice] = np.where(minima.converged, cost, np.nan)
                    slopes[:, number, choice] = total.gradient[:, shared]
                else:
                    slopes[:, number, choice] = slopes[:, number, 0]
        present = np.stack(
            [(points[:, None, c.positions] == c.values).all(axis=2).argmax(axis=1) for c in categories], 1
        )
        costs -= np.take_along_axis(costs, present[..., None], axis=2)
        slopes -= np.take_along_axis(slopes, present[..., None, None], axis=2)
        gradient -= slopes[:, :, 0].sum(axis=1)
        return _Survey(np.stack(found, axis=1), costs, slopes, present, gradient, is_possible)

    def _roots(self, points: Floats, survey: _Survey) -> Floats:
        """R with R Rᵀ = C for each data set."""
        objective, rows, branches = self._objective, np.arange(len(points)), [*self._under_each_choice(survey.points)]

        def losses() -> Iterator[tuple[Indices, Floats]]:
            for number, category in enumerate(self._categories):
                used, totals = category.used, (_evaluated(c, category, p, Order.GAUSS_NEWTON) for c, p in branches)
                each = np.stack(
                    [profiled(t.hessian.among(np.flatnonzero(used)), self._shared[used]) for t in totals], 1
                )
                yield np.flatnonzero(used[self._shared]), each[rows, survey.present[:, number], None] - each

        whole = expanded(objective, rows, points, Order.GAUSS_NEWTON)[2]
        return widest_roots(profiled(whole, self._shared[objective.free]), losses())

    def _farthest_moves(self, survey: _Survey, roots: Floats, among: Mask | bool = True) -> tuple[Indices, Floats]:
        """With their data sets: to either side of each shared parameter that the choices move, the others following."""
        directions = roots @ roots.mT / np.linalg.norm(roots, axis=2)[..., None]  # by one error each
        steps = -survey.slopes @ directions.mT[:, None]
        shifts = np.stack([steps.min(axis=2).sum(axis=1), steps.max(axis=2).sum(axis=1)], axis=2)
        is_wanted = (self._is_used & among)[self._shared, None] & (np.abs(shifts) > _SLIGHT_MOVE)
        sets, entries, _ = is_wanted.nonzero()
        moves = np.zeros((len(sets), len(self._shared)))
        moves[:, self._shared] = _ALLOWANCE * shifts[is_wanted, None] * directions[sets, entries]
        return sets, moves

    def _still_falling(self, points: Floats, survey: _Survey, roots: Floats) -> Indices:
        """The data sets in which some combination does, past the farthest move. Rough parameters have their search."""
        sets, moves = self._farthest_moves(survey, roots, ~self._is_rough)
        if not len(sets):
            return sets
        ends = self._objective.within_bounds(points[sets] + moves)
        far, ways = self._among(sets)._survey(ends), np.where(ends == points[sets] + moves, moves, 0)[:, self._shared]
        slopes = np.vecdot(far.gradient, ways) + np.vecdot(far.slopes, ways[:, None, None]).min(axis=2).sum(axis=1)
        is_stopped = ~far.is_possible | (ends != points[sets] + moves).any(axis=1)
        return sets[~is_stopped & (np.isnan(far.costs).any(axis=(1, 2)) | ~(slopes > 0))]

    def _improve(self, fits: Fits, survey: _Survey) -> None:
        """Take each category's best choice. If that changes nothing, try all that could win together."""
        is_failed = np.asarray(np.isnan(survey.costs).any(axis=(1, 2)))
        gains = survey.costs.min(axis=2) < -SAME_DEPTH
        sets, resting = (np.flatnonzero(~is_failed & (gains.any(axis=1) == wanted)) for wanted in (True, False))
        picks, floors = np.where(gains, survey.costs.argmin(axis=2), survey.present)[sets], np.full(len(sets), -np.inf)
        if len(resting):
            rows, *more, is_failed[resting] = self._among(resting)._contenders(
                fits.points[resting], survey.take(resting)
            )
            sets, picks, floors = (
                np.append(sets, resting[rows]),
                np.vstack([picks, more[0]]),
                np.append(floors, more[1]),
            )
        found = self._fitted(fits.points, survey, sets, picks)
        is_failed[sets[~found.converged | (found.values < fits.values[sets] + floors - _BELOW_ALLOWANCE)]] = True
        order = np.lexsort((found.values, sets))
        lowest = order[np.unique(sets[order], return_index=True)[1]]
        wins = lowest[is_lower(found.values[lowest], fits.values[sets[lowest]])]
        fits.points[sets[wins]], fits.values[sets[wins]] = found.points[wins], found.values[wins]
        fits.values[is_failed] = np.nan

    def _contenders(self, points: Floats, survey: _Survey) -> tuple[Indices, Indices, Floats, Mask]:
        """As `contenders`. The last result also marks the data sets for which the parabolas do not hold."""
        roots = self._roots(points, survey)
        pulls = np.sqrt(_ALLOWANCE / 2) * survey.slopes @ roots[:, None]
        is_void = ~np.isfinite(pulls).all(axis=(1, 2, 3))
        is_void[self._still_falling(points, survey, roots)] = True
        pulls[is_void] = 0
        sets, picks, floors, is_endless = contenders(np.maximum(survey.costs, 0), pulls)
        return sets, picks, floors, is_void | is_endless

    def _fitted(self, points: Floats, survey: _Survey, sets: Indices, picks: Indices) -> Fits:
        """Of these combinations, each on its data set and with the shared parameters free."""
        starts = points[sets]
        for number, category in enumerate(self._categories):
            starts[:, category.own] = survey.points[sets, picks[:, number]][:, category.own]
            starts[:, category.positions] = category.values[picks[:, number]]
        objective = self._among(sets)._objective
        return local_minima(objective.holding(objective.open_choices), starts)


def _evaluated(chosen: Objective, category: _Category, points: Floats, order: Order) -> Evaluation:
    total = Evaluation(points, order)
    for term in category.terms:
        chosen.likelihood.terms[term].add(points, chosen.data[term], total)
    return total


def _categories_of(objective: Objective) -> list[_Category]:
    """Terms belong together if they share an open choice, or a parameter that only some choices use."""
    from scipy.sparse.csgraph import connected_components

    likelihood, alternatives = objective.likelihood, alternatives_of(objective.likelihood)
    uses = np.zeros((len(likelihood.terms), len(objective.free)), dtype=bool)
    for row, term in zip(uses, likelihood.terms, strict=True):
        row[term.parameters] = True
    is_open = np.isin(np.arange(len(objective.free)), objective.open_choices)
    links = 1 * uses[:, is_open | (alternatives.optional & objective.free)]
    groups, found = connected_components(links @ links.T, directed=False)[1], []
    for group in np.unique(groups[uses[:, is_open].any(axis=1)]).tolist():
        inside, outside = uses[groups == group].any(axis=0), uses[groups != group].any(axis=0)
        positions = np.flatnonzero(inside & is_open)
        if alternatives.count(positions) > MAX_COMBINATIONS:
            return [_Category([], positions, inside, inside, np.empty(0))]
        values = np.array(alternatives.every(likelihood.parameters.start, positions))
        terms, used = np.flatnonzero(groups == group).tolist(), objective.free & inside
        found.append(_Category(terms, positions, used & ~outside, used, values))
    return found
