"""Goodness of fit: the likelihood ratio to the saturated model."""

from typing import ClassVar

from scipy.special import chdtrc

from likespec.inference.result import Result, Table, facts, result
from likespec.inference.study import Study
from likespec.model.pulls import priors
from likespec.problems import InferenceError


@result
class GofResult(Result):
    kind: ClassVar[str] = "gof"
    method: str
    statistic: float
    dof: int
    p_value: float

    def tables(self) -> list[Table]:
        return [facts(("deviance", self.statistic), ("degrees of freedom", self.dof), ("p-value", self.p_value))]


def run(study: Study, method: str = "asymptotic") -> GofResult:
    study.require_likelihood("goodness of fit")
    likelihood, free = study.likelihood, study.objective.free
    for term in likelihood.terms:
        if term.measurements is None:
            raise InferenceError(
                f"channel '{term.channels[0]}' has no saturated model to compare with; "
                "bin its events or give its errors, or leave it out with 'channels'"
            )
    best, _ = study.certified_best()
    # A fixed nuisance that sits on its auxiliary observation, as that of an empty bin does, measures nothing.
    centre, _ = priors(study.parameters)
    silent = int((~free & (best.point == centre)).sum())
    dof = sum(term.measurements or 0 for term in likelihood.terms) - silent - int(free.sum())
    if dof < 1:
        raise InferenceError("the model has as many free parameters as there are measurements, so it fits any data")
    statistic = max(2 * best.value, 0.0)
    return GofResult(method=method, statistic=statistic, dof=dof, p_value=float(chdtrc(dof, statistic)))
