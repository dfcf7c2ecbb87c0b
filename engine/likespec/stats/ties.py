"""Fits in which functions of the parameters are held at given values."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.minimize import explore, minimize
from likespec.fit.objective import Fits, Objective, is_lower
from likespec.fit.search.landscape import GENTLE_TURN, along_axes, landscape_of
from likespec.model.derived import Derived, Tie
from likespec.model.likelihood import Likelihood
from likespec.model.term import Dataset, Order
from likespec.numerics.curvature import FAINT_DAMPING
from likespec.problems import InferenceError

_MOST_MULTIPLIERS = 25
_MET_WITHIN = 1e-5  # of a function's error; the multiplier corrects −ln L for what is left, to first order
_UNCORRECTED = 1e-5  # in −ln L: the second order, which matters where the function turns, as a square does at 0
_FIRST_STIFFNESS, _STIFFEST = 100.0, 1e5  # in units of that error; what so stiff a tie cannot meet is out of reach
_SLOW, _STUCK = 0.1, 0.9  # shares of the last miss that are left: the tie is stiffened, and at its stiffest given up
_STIFFENING = 10
_SHARES = (1, -1, 0.5, -0.5)  # of the way from a free minimum to where −ln L is as high as at the tied one

_likelihoods: WeakKeyDictionary[Likelihood, Likelihood] = WeakKeyDictionary()


class TiedFits(NamedTuple):
    """A value is inf where no parameters give what is asked for."""

    points: Floats
    values: Floats
    converged: Mask
    slopes: Floats  # λ, of −ln L by each function, as (fits, functions)
    stiffness: Floats

    @property
    def fits(self) -> Fits:
        return Fits(self.points, self.values, self.converged)


@dataclass(frozen=True, eq=False)
class Ties:
    """Each function is to have its value. `units` are typical changes of the functions."""

    objective: Objective
    functions: Sequence[Derived]
    values: Floats
    units: Floats

    def lowest(self, starts: Floats, slopes: Floats | float = 0.0, centres: Floats | None = None) -> TiedFits:
        """The lowest such fit of each data set. `slopes` is a guess of λ, and `centres` are free minima, if known."""
        count = max(len(starts := np.atleast_2d(starts)), self.objective.data.size)
        steepest = _FIRST_STIFFNESS / self.units  # a guess from where the function turns is all but infinite
        found = self._below(np.arange(count), starts, np.clip(slopes, -steepest, steepest))
        with np.errstate(all="ignore"):
            self._try_other_branches(found, centres)
            self._try_other_valleys(found)
        return found

    def _pulled(self, sets: Indices, slopes: Floats, stiffness: Floats) -> Objective:
        """−ln L + Σ ρ (g − value − λ/ρ)²/2. Where each g has its value, that is −ln L up to a constant."""
        likelihood, springs = self.objective.likelihood, stiffness[:, None] / self.units**2
        terms = (*likelihood.terms, *self.functions)
        if likelihood not in _likelihoods or _likelihoods[likelihood].terms != terms:
            _likelihoods[likelihood] = Likelihood(likelihood.parameters, terms)
        ties = map(Tie, (self.values + slopes / springs).T[..., None], springs.T[..., None])
        data = Dataset((*self.objective.data.take(sets), *ties))
        return replace(self.objective, likelihood=_likelihoods[likelihood], data=data)

    def _below(self, sets: Indices, starts: Floats, guess: Floats | float = 0.0) -> TiedFits:
        """The fits below these starts, by the method of multipliers: after each fit, add ρ (value − g) to λ."""
        count = len(sets)
        points, values, converged, slopes, stiffness = found = TiedFits(
            starts * np.ones((count, 1)),
            np.full(count, np.inf),
            np.zeros(count, dtype=bool),
            guess * np.ones((count, len(self.functions))),
            np.full(count, _FIRST_STIFFNESS),
        )
        rows, missed = np.arange(count), np.full(count, np.inf)
        for _ in range(_MOST_MULTIPLIERS):
            pulled = self._pulled(sets[rows], slopes[rows], stiffness[rows])
            fits = minimize(pulled, points[rows], is_near=True, explores=False)
            points[rows] = fits.points
            misses = self.values - np.column_stack([function.values(fits.points) for function in self.functions])
            slopes[rows] += stiffness[rows, None] / self.units**2 * misses
            miss = np.abs(misses / self.units).max(axis=1)
            converged[rows] = is_met = (
                fits.converged & (miss < _MET_WITHIN) & (stiffness[rows] * miss**2 < _UNCORRECTED)
            )
            depths = self.objective.values(fits.points, sets[rows]) + np.vecdot(slopes[rows], misses)
            values[rows] = np.where(is_met, depths, np.where(fits.converged, np.inf, fits.values))
            is_stuck = (miss > _STUCK * missed[rows]) & (stiffness[rows] > _STIFFEST)
            stiffness[rows] *= np.where(miss > _SLOW * missed[rows], _STIFFENING, 1)
            missed[rows] = miss
            if not len(rows := rows[fits.converged & ~is_met & ~is_stuck]):
                break
        return found

    def _try(self, found: TiedFits, sets: Indices, starts: Floats) -> None:
        """Take the fits from these starts that are lower."""
        if not len(sets):
            return
        others = self._below(sets, starts)
        order = np.argsort(np.where(others.converged, others.values, np.inf), kind="stable")
        lowest = order[np.unique(sets[order], return_index=True)[1]]
        is_better = ~found.converged[sets[lowest]] | is_lower(others.values[lowest], found.values[sets[lowest]])
        wins = lowest[others.converged[lowest] & is_better]
        for whole, part in zip(found, others, strict=True):
            whole[sets[wins]] = part[wins]

    def _try_other_valleys(self, found: TiedFits) -> None:
        """A lower fit is lower in the pulled likelihood too, so the usual search for other minima finds it there."""
        landscape, sets = landscape_of(self.objective.likelihood), np.arange(len(found.values))
        if not ((landscape.suspects | landscape.interpolated) & self.objective.free).any():
            return
        stiffness = np.where(found.converged, np.minimum(found.stiffness, _STIFFEST), _FIRST_STIFFNESS)
        pulled = self._pulled(sets, np.where(found.converged[:, None], found.slopes, 0), stiffness)
        depths = np.where(found.converged, pulled.values(found.points), np.inf)
        minima = minimize(pulled, found.points, is_near=True, explores=len(sets) > 1)
        if len(sets) > 1:
            rows = np.flatnonzero(minima.converged & is_lower(minima.values, depths))
            return self._try(found, rows, minima.points[rows])
        with suppress(InferenceError):
            minima = explore(minima.best)
            lower = [other.point for other in (minima.best, *minima.rivals()) if is_lower(other.value, depths[0])]
            self._try(found, np.zeros(len(lower), dtype=int), np.array(lower))

    def _try_other_branches(self, found: TiedFits, centres: Floats | None) -> None:
        """A function that bends has its value in several places, as a product does with both signs changed.

        Only a place where −ln L is lower matters. Fits start from the parts of that region in which the function's
        gradient has turned, as measured by the covariance.
        """
        objective, bending = self.objective, [function for function in self.functions if not function.is_linear]
        own = np.unique([at for function in bending for at in function.parameters if objective.free[at]])
        if not len(own):
            return
        if centres is None:
            centres = minimize(objective, found.points, is_near=True, explores=False).points
        centres = np.broadcast_to(centres, found.points.shape)
        curvature = objective.on(objective.data.take([0])).at(centres[0], Order.GAUSS_NEWTON).curvature
        factor, axes = curvature.factor(objective.free, FAINT_DAMPING), along_axes(own, len(objective.free))
        columns = np.array(list(map(factor.solve, axes))) if factor.is_positive else axes / curvature.scale**2
        covariance, moves = columns[:, own], objective.free * columns / np.sqrt(np.vecdot(columns, axes))[:, None]
        offsets = np.column_stack([function.values(centres) for function in self.functions]) - self.values
        heights = np.sqrt(2 * np.maximum(found.values - objective.values(centres), 0))
        reach = np.where(found.converged, heights, np.nan_to_num(np.abs(offsets / self.units)).max(axis=1))

        def directions(points: Floats) -> Floats:
            gradients = np.array([function.gradients(points)[:, own] for function in bending])
            return np.asarray(gradients / np.sqrt(np.vecdot(gradients @ covariance, gradients))[..., None])

        central, sets, starts = directions(centres) @ covariance, [], []

        def turned_at(points: Floats) -> Indices:
            return np.flatnonzero(~(np.vecdot(directions(points), central) > np.cos(GENTLE_TURN)).all(axis=0))

        for move in np.concatenate(np.multiply.outer(_SHARES, moves)):
            probes = objective.within_bounds(centres + reach[:, None] * move)
            sets.append(rows := turned_at(probes))
            starts.append(probes[rows])
        doubtful = np.unique(np.concatenate([*sets, turned_at(found.points), np.flatnonzero(~found.converged)]))
        self._try(found, np.concatenate([doubtful, *sets]), np.concatenate([centres[doubtful], *starts]))
