"""The lowest combination of choices that belong to separate channels, without trying them all.

A category is a group of terms with discrete parameters and free parameters of its own. With the shared parameters s
held, categories are independent, so one fit gives the j-th choice of them all: its cost a in −ln L over the present
choice, and the change d of its slope by s. Setting s free then gains ½ dᵀ C d, summed over the categories before it is
squared, where C is the covariance of s. Every combination that could win with twice that gain is fitted. A fit that
ends below that allowance shows that −ln L is no parabola in s, and is a failure.
"""

from collections.abc import Callable
from copy import copy
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.local import local_minima
from likespec.fit.minima import Minima
from likespec.fit.objective import SAME_DEPTH, Fits, Objective, is_lower
from likespec.fit.search.landscape import landscape_of
from likespec.fit.solvers.batch_newton import expanded
from likespec.model.choices import alternatives_of, with_values
from likespec.model.term import Evaluation, Order
from likespec.numerics.curvature import SLIGHT_DAMPING
from likespec.spec.limits import MAX_COMBINATIONS

_ALLOWANCE = 2.0  # times the gain of the parabola: room for choices that leave s half as well measured
_MOST_ROUNDS = 30  # each moves to a lower combination; three or four are usual
_MOST_PARTIAL = 20 * MAX_COMBINATIONS  # unfinished combinations of one data set that are kept in mind
_SETS_AT_ONCE = 256  # data sets, which bounds the memory for those
_BELOW_ALLOWANCE = 10 * SAME_DEPTH  # in −ln L: more than the sum of the fits' tolerances


class _Category(NamedTuple):
    terms: list[int]
    positions: Indices  # its discrete entries
    own: Mask  # the free parameters that nothing else uses
    values: Floats  # of the discrete entries, a row for each of its combinations


class _Survey(NamedTuple):
    """Of each category under each of its choices; the axes are (data sets, categories, choices, ...)."""

    points: Floats  # without the axis of the categories
    costs: Floats  # a, which is inf for a choice that a category does not have
    pulls: Floats  # d, in units where the allowance for the gain is |Σ d|²
    present: Indices


class Categories:
    def __init__(self, objective: Objective, start: Floats) -> None:
        self._objective = objective
        self._categories = _categories_of(objective)
        self._shared = objective.free_at(start) & ~np.any([category.own for category in self._categories], axis=0)
        is_rough = landscape_of(objective.likelihood).suspects.copy()
        is_rough[list(objective.axes)] = True
        used = [
            at for some in self._categories for term in some.terms for at in objective.likelihood.terms[term].parameters
        ]
        self.are_one = len(self._categories) == 1  # then there is nothing to search
        self.have_valleys = bool((is_rough & self._shared)[used].any())  # in the parameters that they share

    def on(self, objective: Objective) -> "Categories":
        """For other data."""
        other = copy(self)
        other._objective = objective
        return other

    def lowest(self, fits: Fits, fit: Callable[[Objective, Floats], Minima]) -> Fits:
        """From fits of any combination. A data set for which no lowest one can be vouched for has failed."""
        fits.values[~fits.converged] = np.nan
        rows = np.flatnonzero(fits.converged)
        for _ in range(_MOST_ROUNDS):
            if not len(rows):
                break
            before = fits.values[rows]
            survey = self._survey(self._objective.on(self._objective.data.take(rows)), fits.points[rows], fit)
            for part in np.array_split(np.arange(len(rows)), 1 + len(rows) // _SETS_AT_ONCE):
                self._improve(fits, rows[part], _Survey(*(array[part] for array in survey)))
            rows = rows[fits.values[rows] < before]
        fits.values[rows] = np.nan
        return fits._replace(converged=np.isfinite(fits.values))

    def _survey(self, objective: Objective, points: Floats, fit: Callable[[Objective, Floats], Minima]) -> _Survey:
        categories, shared = self._categories, np.flatnonzero(self._shared)
        shape = (len(points), len(categories), max(len(category.values) for category in categories))
        costs, slopes, found = np.full(shape, np.inf), np.zeros((*shape, len(shared))), []
        roots, volumes = np.zeros((len(points), len(shared), len(shared))), np.full(len(points), -np.inf)
        for choice in range(shape[2]):
            starts = points.copy()
            for category in categories:
                starts[:, category.positions] = category.values[min(choice, len(category.values) - 1)]
            chosen = objective.chosen_at(starts[0])
            minima = fit(chosen.holding(self._shared), starts)
            found.append(ends := np.where(minima.converged[:, None], minima.points, starts))
            for number, category in enumerate(categories):
                if choice < len(category.values):
                    total = Evaluation(ends, Order.GRADIENT)
                    for term in category.terms:
                        chosen.likelihood.terms[term].add(ends, chosen.data[term], total)
                    cost = total.value + objective.penalty_of_choices(starts[0], category.own)
                    costs[:, number, choice] = np.where(minima.converged, cost, np.nan)
                    slopes[:, number, choice] = total.gradient[:, shared]
            root, volume = _covariance_roots(chosen, ends, self._shared)
            roots, volumes = np.where((volume > volumes)[:, None, None], root, roots), np.fmax(volume, volumes)
        present = np.stack(
            [(points[:, None, c.positions] == c.values).all(axis=2).argmax(axis=1) for c in categories], 1
        )
        costs -= np.take_along_axis(costs, present[..., None], axis=2)
        slopes -= np.take_along_axis(slopes, present[..., None, None], axis=2)
        return _Survey(np.stack(found, axis=1), costs, np.sqrt(_ALLOWANCE / 2) * slopes @ roots[:, None], present)

    def _improve(self, fits: Fits, rows: Indices, survey: _Survey) -> None:
        """Take each category's best choice. If that changes nothing, try all that could win together."""
        is_failed = np.asarray(np.isnan(survey.costs).any(axis=(1, 2)) | ~np.isfinite(survey.pulls).all(axis=(1, 2, 3)))
        gains = survey.costs.min(axis=2) < -SAME_DEPTH
        moving, resting = (np.flatnonzero(~is_failed & (gains.any(axis=1) == wanted)) for wanted in (True, False))
        sets, picks, floors, is_endless = _contenders(np.maximum(survey.costs[resting], 0), survey.pulls[resting])
        is_failed[resting[is_endless]] = True
        sets, floors = np.append(moving, resting[sets]), np.append(np.full(len(moving), -np.inf), floors)
        picks = np.vstack([np.where(gains, survey.costs.argmin(axis=2), survey.present)[moving], picks])
        starts = fits.points[rows[sets]]
        for number, category in enumerate(self._categories):
            starts[:, category.own] = survey.points[sets, picks[:, number]][:, category.own]
            starts = with_values(starts, category.positions, category.values[picks[:, number]])
        objective = self._objective.holding(self._objective.open_choices)
        found = local_minima(objective.on(objective.data.take(rows[sets])), starts)
        is_failed[sets[~found.converged | (found.values < fits.values[rows[sets]] + floors - _BELOW_ALLOWANCE)]] = True
        order = np.lexsort((found.values, sets))
        lowest = order[np.unique(sets[order], return_index=True)[1]]
        wins = lowest[is_lower(found.values[lowest], fits.values[rows[sets[lowest]]])]
        fits.points[rows[sets[wins]]], fits.values[rows[sets[wins]]] = found.points[wins], found.values[wins]
        fits.values[rows[is_failed]] = np.nan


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
            return [_Category([], positions, inside, np.empty(0))]
        values = np.array(alternatives.every(likelihood.parameters.start, positions))
        found.append(
            _Category(np.flatnonzero(groups == group).tolist(), positions, objective.free & inside & ~outside, values)
        )
    return found


def _covariance_roots(objective: Objective, points: Floats, among: Mask) -> tuple[Floats, Floats]:
    """R with R Rᵀ = C among some of the free parameters, and ln det C, for each data set."""
    hessian = np.nan_to_num(expanded(objective, np.arange(len(points)), points, Order.GAUSS_NEWTON)[2])
    diagonal, kept = np.einsum("tii->ti", hessian), np.flatnonzero(among[objective.free])
    diagonal[...] = np.where(diagonal > 0, diagonal * (1 + SLIGHT_DAMPING), 1)
    scale = np.sqrt(diagonal)
    columns = np.linalg.solve(hessian / scale[:, None] / scale[:, :, None], np.eye(hessian.shape[1])[:, kept])
    levels, axes = np.linalg.eigh(columns[:, kept])
    root = axes * np.sqrt(np.abs(levels))[:, None] / scale[:, kept, None]
    return root, 2 * np.linalg.slogdet(root)[1]


def _contenders(costs: Floats, pulls: Floats) -> tuple[Indices, Indices, Floats, Mask]:
    """The combinations with Σa − |Σd|² < 0, by branch and bound: the data set, the choices and that floor of each.

    The categories that are left can lengthen Σd at no less than the cost of their cheapest steps, a/|d|, taken in turn.
    The last result marks the data sets that have too many.
    """
    count, categories, choices = costs.shape
    lengths, is_endless = np.linalg.norm(pulls, axis=3), np.zeros(count, dtype=bool)
    sets, picks, cost, pull = np.arange(count), np.empty((count, 0), int), np.zeros(count), 0 * pulls[:, 0, 0]
    for done in range(categories):
        cost = (cost[:, None] + costs[sets, done]).ravel()
        pull = (pull[:, None] + pulls[sets, done]).reshape(len(cost), pulls.shape[3])
        picks = np.column_stack([picks.repeat(choices, axis=0), np.tile(np.arange(choices), len(sets))])
        sets, left = sets.repeat(choices), (categories - done - 1) * choices
        prices, steps = (part[:, done + 1 :].reshape(count, left) for part in (costs, lengths))
        order = np.argsort(prices / steps, axis=1)
        paid, gone = (np.cumsum(np.take_along_axis(part, order, axis=1), axis=1) for part in (prices, steps))
        length = np.linalg.norm(pull, axis=1)
        floors = cost - length**2
        for step in range(left):
            floors = np.minimum(floors, cost + paid[sets, step] - (length + gone[sets, step]) ** 2)
        is_kept = floors < -SAME_DEPTH
        is_endless |= np.bincount(sets[is_kept], minlength=count) > (_MOST_PARTIAL if left else MAX_COMBINATIONS)
        sets, picks, cost, pull, floors = (
            part[is_kept & ~is_endless[sets]] for part in (sets, picks, cost, pull, floors)
        )
    return sets, picks, floors, is_endless
