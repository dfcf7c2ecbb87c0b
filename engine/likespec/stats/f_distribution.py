"""Regions for a model that is ordinary least squares alone, by the F distribution on the residual sum of squares.

Its −2Δln L is n ln(RSS/RSS₀), and with k parameters held RSS₀/RSS follows Beta((n − p)/2, k/2). That is exact for a
linear model with normal errors (Bates and Watts, Nonlinear Regression Analysis and Its Applications, chapter 6).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from scipy.special import betainc, betaincinv, betaln, chdtri, ndtri_exp

from likespec.expressions import constant
from likespec.fit.search.landscape import landscape_of
from likespec.model.build import build_likelihood
from likespec.problems import InferenceError
from likespec.stats.method import Verdict
from likespec.stats.study import Study

_UNDERFLOW = 1e-300  # a smaller p-value is taken from its expansion, in logarithms


@dataclass(frozen=True)
class FDistribution:
    rows: int
    dof: int

    def level(self, cl: float, held: int) -> float:
        """The −2Δln L that encloses a region in `held` parameters."""
        return -self.rows * math.log(betaincinv(self.dof / 2, held / 2, 1 - cl))

    def require_regular(self, study: Study, level: float, verdict: Callable[[Study, float], Verdict]) -> None:
        """Fails unless the same region would follow χ² if σ were known, as `verdict` says of a study and a level."""
        is_curved = landscape_of(study.likelihood).nonlinear.any() or study.poi_name in study.spec.definitions
        if not (is_curved or study.objective.is_bounded or len(study.objective.open_choices)):
            return
        best, (term,) = study.best(), study.likelihood.terms
        scatter = term.scatter(best.point, best.objective.data[0], self.rows - self.dof)
        if scatter is None or scatter.is_rounding:
            return
        (name,) = term.channels
        channel = replace(study.spec.channels[name], sigma=constant(scatter.sigma))  # type: ignore[call-arg]
        spec = replace(study.spec, channels={name: channel})
        likelihood = build_likelihood(spec)
        objective = replace(study.objective, likelihood=likelihood, data=likelihood.observed)
        known = Study(spec, study.setting.varied(objective, best.point), study.poi_name, study.workers)
        holds, reason = verdict(known, self.dof * math.expm1(level / self.rows))
        if not holds:
            formula = "; or write 'method: asymptotic' to accept it" * (not likelihood.moving_steps.any())
            raise InferenceError(
                f"the F distribution cannot be trusted, since {reason}; for toys, give channel '{name}' a 'sigma', or "
                f"make that a parameter with 'method: likelihood'{formula}"
            )

    def as_chi_square(self, delta: float) -> float:
        """The χ² of one degree of freedom that has the p-value of this −2Δln L."""
        half, log_share = self.dof / 2, -delta / self.rows
        if (p := betainc(half, 0.5, math.exp(log_share))) > _UNDERFLOW:
            return float(chdtri(1, p))
        log_p = half * log_share - 0.5 * math.log(-math.expm1(log_share)) - math.log(half) - betaln(half, 0.5)
        return float(ndtri_exp(log_p - math.log(2))) ** 2


def f_distribution(study: Study, purpose: str, method: str = "auto") -> FDistribution | None:
    """None for a true likelihood. Raises InferenceError for a model that is neither."""
    term, *others = study.likelihood.terms
    if others or not term.unweighted_rows or method == "toys":
        study.require_likelihood(purpose)
        return None
    chosen = study.best().point if len(study.objective.open_choices) else study.start
    dof = term.unweighted_rows - int(study.objective.free_at(chosen).sum())
    if dof < 1:
        raise InferenceError(
            f"channel '{term.channels[0]}' has no more rows than free parameters, so its σ is not known"
        )
    study.notes.append(
        f"the levels come from the F distribution (Student's t for one parameter) with {dof} degrees of freedom, "
        "which is exact for a linear model with normal errors"
    )
    return FDistribution(term.unweighted_rows, dof)
