"""The statistics that toys are fitted for."""

from dataclasses import dataclass, replace

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.fit.minimize import minimize_batch, shared_hessian
from likespec.fit.objective import Objective
from likespec.fit.solvers.batch_tools import values_at
from likespec.model.term import Data, Term


@dataclass(frozen=True, eq=False)
class ProfileRatios:
    """Columns: the best value of a parameter, −2Δln L at each tested value, and ln L at each of `truths`."""

    position: int
    lower: float  # the parameter's bound in these fits
    tested: Floats  # the conditional fits to the observed data, one a row
    truths: Floats

    def bounded(self, objective: Objective) -> Objective:
        lower = objective.lower.copy()
        lower[self.position] = self.lower
        return replace(objective, lower=lower)

    def __call__(self, objective: Objective, truth: Floats) -> Floats:
        objective = self.bounded(objective)
        held, shift = objective.holding(self.position), 0.0 * truth
        depths, lowest, starts = [], np.full(1, np.inf), truth
        for point in self.tested:  # a toy's fit is displaced from the observed one much as at the value before
            fits = minimize_batch(held, point + shift, shared_hessian(held, point))
            shift = np.where(fits.converged[:, None], fits.points - point, 0)
            starts = np.where((fits.values < lowest)[:, None], fits.points, starts)
            lowest = np.fmin(lowest, fits.values)
            depths.append(fits.values)
        best = minimize_batch(objective, starts, shared_hessian(objective, objective.within_bounds(truth)))
        ratios = np.maximum(2 * (np.array(depths) - best.values), 0)
        likelihoods = [-values_at(objective, point) for point in self.truths]
        return np.column_stack([best.points[:, self.position], *ratios, *likelihoods])


@dataclass(frozen=True, eq=False)
class Deviance:
    """Against the saturated model. The auxiliary observations of the `silent` entries stay as they were observed."""

    silent: Mask

    def _silenced(self, term: Term, data: Data) -> Data:
        if "auxiliary" not in data:
            return data
        return {"auxiliary": np.where(self.silent[term.parameters], term.observed["auxiliary"], data["auxiliary"])}

    def __call__(self, objective: Objective, truth: Floats) -> Floats:
        data = tuple(map(self._silenced, objective.likelihood.terms, objective.data))
        return 2 * minimize_batch(objective.on(data), truth).values[:, None]
