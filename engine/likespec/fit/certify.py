"""The minimum that is reported: its parameters are measured, and MIGRAD agrees that it is one."""

from dataclasses import replace

import numpy as np

from likespec.fit.covariance import FitCovariance, covariance_at, inverse_hessian
from likespec.fit.local import local_minimum, minimum_on_floors, runs_away
from likespec.fit.objective import Local, Minimum
from likespec.fit.solvers.minuit import judged
from likespec.numerics.covariance import Covariance
from likespec.problems import InferenceError

_MOST_APPEALS = 5  # new fits from where MIGRAD got to
_POLISHING_EDM = 5e-8  # a step below it changes nothing but the last digits of the values
_FAR_BEYOND = 1e3  # errors so many times the way travelled may come from an asymptote
_UNMOVED = 1e-9  # in errors: such a parameter started at its minimum
_MOST_PROBED = 30  # parameters, which bounds the cost where many are barely measured
_LOPSIDED, _LOPSIDED_ROUNDING = 1e-4, 1e-12  # a rise of −ln L on one side alone: so much, plus this share of its value


def certified(minimum: Minimum) -> tuple[Minimum, FitCovariance]:
    """The minimum, or a lower one that MIGRAD led to, with its covariance. Raises InferenceError otherwise."""
    if minimum.objective.choices:
        chosen, covariance = certified(minimum.chosen())
        return chosen.among(minimum.objective), covariance
    for _ in range(_MOST_APPEALS):
        # Along an edge or a kink there is no smooth minimum for MIGRAD to judge.
        if minimum.edges or len(minimum.kinked):
            return minimum, covariance_at(minimum)
        objective, minimum = minimum.objective, minimum.evaluated()
        value = minimum.value if minimum.evaluated_by is objective else np.inf
        fresh = Local(minimum.point, value, minimum.gradient, minimum.curvature)
        inverse = inverse_hessian(minimum)
        is_valid, lower = judged(objective, fresh, inverse.root)
        if lower is not None:
            minimum = local_minimum(objective, lower, is_near=True)
        elif is_valid and objective.likelihood.has_sum_of_squares:  # which does not stop on an asymptote
            return minimum, covariance_at(minimum)
        elif is_valid:
            _refuse_asymptote(minimum, inverse)
            return _polished(minimum, inverse), covariance_at(minimum)
        elif on_floor := minimum_on_floors(objective, minimum.point):
            minimum = on_floor
        else:
            break
    raise InferenceError("Minuit does not confirm the minimum that was found: check the model and the starting values")


def _polished(minimum: Minimum, inverse: Covariance) -> Minimum:
    """After one more Newton step."""
    gradient = np.where(minimum.interior, minimum.gradient, 0)
    move = -inverse.times(gradient)
    if not 0 <= -0.5 * move @ gradient < _POLISHING_EDM:
        return minimum
    return replace(minimum, point=minimum.objective.within_bounds(minimum.point + move), evaluated_by=None)


def _refuse_asymptote(minimum: Minimum, inverse: Covariance) -> None:
    """Where −ln L levels off towards infinity, as for outcomes that a step separates, slope and curvature both fade.

    That passes for a minimum with errors far beyond the way travelled, but a step of that way shows it lopsided.
    """
    objective, table = minimum.objective, minimum.objective.likelihood.parameters
    errors, travelled = inverse.errors, np.abs(minimum.point - table.start)
    suspects = ~table.is_constrained & (errors > _FAR_BEYOND * travelled) & (travelled > _UNMOVED * errors)
    positions = np.flatnonzero(suspects)
    for position in positions[np.argsort(travelled[positions] / errors[positions])][:_MOST_PROBED]:
        move = inverse.times(np.arange(len(errors)) == position) * travelled[position] / errors[position] ** 2
        here, *ends = objective.values(objective.within_bounds(minimum.point + np.outer([0, 1, -1], move)))
        if min(ends) <= here and max(ends) > here + _LOPSIDED + _LOPSIDED_ROUNDING * abs(here):
            raise InferenceError(runs_away(table.listed(suspects)))
