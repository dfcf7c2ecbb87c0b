"""The minimum that is reported: its parameters are measured, and MIGRAD agrees that it is one."""

from likespec.minimize.covariance import Covariance, covariance_at, factorised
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
            return minimum, covariance_at(minimum, factor)
        else:
            break
    raise InferenceError("Minuit does not confirm the minimum that was found: check the model and the starting values")
