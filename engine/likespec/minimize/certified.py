"""The minimum that is reported: its parameters are measured, and MIGRAD agrees that it is one."""

import numpy as np

from likespec.minimize.covariance import Covariance, covariance_at, factorised
from likespec.minimize.factor import Factor
from likespec.minimize.minuit import certify
from likespec.minimize.objective import Minimum
from likespec.minimize.search import minimize
from likespec.problems import InferenceError


def certified(minimum: Minimum) -> tuple[Minimum, Covariance]:
    """The minimum, or a lower one that MIGRAD led to, with its covariance. Raises InferenceError otherwise."""
    for _ in range(5):
        factor = factorised(minimum)
        # Along an edge or a kink there is no smooth minimum for MIGRAD to judge.
        if minimum.edges or len(minimum.kinked):
            return minimum, covariance_at(minimum, factor)
        is_valid, lower = certify(minimum, factor.whitening())
        if lower is not None:
            minimum = minimize(minimum.objective, lower, lower)
        elif is_valid:
            _refuse_asymptote(minimum, factor)
            return minimum, covariance_at(minimum, factor)
        else:
            break
    raise InferenceError("Minuit does not confirm the minimum that was found: check the model and the starting values")


def _refuse_asymptote(minimum: Minimum, factor: Factor) -> None:
    """Where −ln L levels off towards infinity, as for outcomes that a step separates, slope and curvature both fade.

    That passes for a minimum with errors far beyond the way travelled, but a step of that way shows it lopsided.
    """
    objective, table = minimum.objective, minimum.objective.likelihood.parameters
    if objective.likelihood.has_sum_of_squares:  # their own descent does not stop on such a slope
        return
    whitening = factor.whitening()
    errors, travelled = np.sqrt(np.vecdot(whitening, whitening)), np.abs(minimum.point - table.start)
    suspects = ~table.has_pull_term & (errors > 1e3 * travelled) & (travelled > 1e-9 * errors)
    for position in np.flatnonzero(suspects)[:3]:
        step = whitening @ whitening[position] * travelled[position] / errors[position] ** 2
        here, *ends = (objective.value(objective.within_bounds(minimum.point + side * step)) for side in (0, 1, -1))
        if min(ends) <= here and max(ends) > here + 1e-4 + 1e-12 * abs(here):
            raise InferenceError(
                f"no minimum was found: the likelihood keeps rising as {table.listed(suspects)} runs away; "
                "give it a bound"
            )
