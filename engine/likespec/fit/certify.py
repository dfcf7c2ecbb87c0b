"""The minimum that is reported: its parameters are measured, and MIGRAD agrees that it is one."""

from dataclasses import replace

import numpy as np

from likespec.fit.covariance import Covariance, covariance_at, factorised
from likespec.fit.local import minimize, minimum_on_floors
from likespec.fit.objective import Minimum
from likespec.fit.solvers.minuit import certify
from likespec.model.term import Order
from likespec.numerics.curvature import Factor
from likespec.problems import InferenceError


def certified(minimum: Minimum) -> tuple[Minimum, Covariance]:
    """The minimum, or a lower one that MIGRAD led to, with its covariance. Raises InferenceError otherwise."""
    for _ in range(5):
        # Along an edge or a kink there is no smooth minimum for MIGRAD to judge.
        if minimum.edges or len(minimum.kinked):
            return minimum, covariance_at(minimum)
        # The last step was not evaluated, so the point itself is now, for the judge and for the errors. A sum of
        # squares converges too far for its Hessian to change.
        objective = minimum.objective
        is_squares = objective.likelihood.has_sum_of_squares
        fresh = objective.at(minimum.point, Order.GRADIENT if is_squares else Order.HESSIAN)
        minimum = minimum if is_squares or np.isinf(fresh.value) else Minimum(objective, *fresh)
        factor = factorised(minimum)
        is_valid, lower = certify(objective, fresh, factor.whitening())
        if lower is not None:
            minimum = minimize(minimum.objective, lower, lower)
        elif is_valid:
            _refuse_asymptote(minimum, factor)
            covariance = covariance_at(minimum, factor)
            return minimum if is_squares else _polished(minimum, factor), covariance
        elif (on_floor := minimum_on_floors(minimum.objective, minimum.point)) is not None:
            minimum = on_floor
        else:
            break
    raise InferenceError("Minuit does not confirm the minimum that was found: check the model and the starting values")


def _polished(minimum: Minimum, factor: Factor) -> Minimum:
    """After one more Newton step, which is too short to change anything but the last digits of the values."""
    step = -factor.solve(minimum.gradient)
    if not -1e-7 < step[minimum.interior] @ minimum.gradient[minimum.interior] <= 0:
        return minimum
    return replace(minimum, point=minimum.objective.within_bounds(minimum.point + step))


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
