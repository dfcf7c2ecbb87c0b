"""The statistics that toys are fitted for."""

from dataclasses import dataclass, replace

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.fit.minima import Minima
from likespec.fit.minimize import minimize
from likespec.fit.objective import Fits, Objective, is_lower
from likespec.model.term import Dataset
from likespec.stats.coordinates import Coordinate


def nested_fits(toys: Objective, held: Coordinate, tested: Floats) -> tuple[Minima, Floats]:
    """The free fits of a batch, and −2Δln L with a coordinate held as at each tested point, as (points, toys).

    The free fit starts from the lowest of the others, so that it cannot end above them.
    """
    depths, lowest, starts, shift = [], np.full(1, np.inf), np.atleast_2d(tested)[0], np.zeros(1)
    for point in np.atleast_2d(tested):  # a toy's fit is displaced from the tested point much as at the one before
        fits = held.held_fits(toys, point + shift, point)
        shift = np.where(fits.converged[:, None], fits.points - point, 0)
        starts = np.where((fits.values < lowest)[:, None], fits.points, starts)
        lowest = np.fmin(lowest, fits.values)
        depths.append(fits.values)
    best = minimize(toys, starts, is_near=True)
    if len(rows := np.flatnonzero(is_lower(lowest, best.values) & best.converged)):  # a log barrier led them away
        best.offer(rows, Fits(starts[rows], lowest[rows], best.converged[rows]))
    held.keep_in_range(best)
    return best, np.maximum(2 * (np.array(depths) - best.values), 0)


def log_likelihood(toys: Objective, point: Floats) -> Floats:
    """ln L of each toy, up to a constant of its own."""
    chosen = toys.chosen_at(point)
    return chosen.offset + toys.likelihood.penalty(point[None]) - chosen.values(point)


@dataclass(frozen=True, eq=False)
class LogLikelihoods:
    """A column for each of these points."""

    points: Floats

    def __call__(self, toys: Objective, truth: Floats) -> Floats:
        return np.column_stack([log_likelihood(toys, point) for point in self.points])


@dataclass(frozen=True, eq=False)
class ProfileRatios:
    """Columns: the best value of a coordinate, −2Δln L at each tested value, and ln L at each of `truths`."""

    free: Mask
    lower: Floats
    coordinate: Coordinate
    tested: Floats  # the conditional fits to the observed data, one a row
    truths: Floats

    def __call__(self, toys: Objective, truth: Floats) -> Floats:
        toys = replace(toys, free=self.free, lower=self.lower)
        best, ratios = nested_fits(toys, self.coordinate, self.tested)
        log_likelihoods = (log_likelihood(toys, point) for point in self.truths)
        return np.column_stack([self.coordinate.values(best.points), *ratios, *log_likelihoods])


@dataclass(frozen=True, eq=False)
class HeldRatio:
    """−2Δln L with a coordinate held as at the point `like`."""

    coordinate: Coordinate
    like: Floats

    def __call__(self, toys: Objective, truth: Floats) -> Floats:
        return nested_fits(toys, self.coordinate, self.like)[1][0]


@dataclass(frozen=True, eq=False)
class Deviance:
    """Against the saturated model. The auxiliary observations of the `silent` entries stay as they were observed."""

    silent: Mask

    def __call__(self, toys: Objective, truth: Floats) -> Floats:
        best = minimize(with_silent(toys, self.silent), truth, is_near=True)
        return deviance_at(toys, best.points, best.values)[:, None]


def with_silent(toys: Objective, silent: Mask) -> Objective:
    return toys.on(Dataset(term.with_observed(part, silent) for term, part in toys.likelihood.pairs(toys.data)))


def deviance_at(objective: Objective, points: Floats, values: Floats) -> Floats:
    """Twice the values of these fits, without any penalty."""
    return 2 * (values - objective.penalty_of_choices(points) - objective.likelihood.penalty(points))
