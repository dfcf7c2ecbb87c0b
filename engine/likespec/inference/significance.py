"""The significance of an excess, with the discovery statistic q₀."""

import math
from typing import ClassVar

from scipy.special import ndtr

from likespec.inference.asymptotics import asimov_profile
from likespec.inference.profile import Profile
from likespec.inference.result import Result, Table, facts, result
from likespec.inference.study import Study
from likespec.problems import InferenceError


@result
class SignificanceResult(Result):
    kind: ClassVar[str] = "significance"
    poi: str
    method: str
    z: float
    p_value: float
    expected_z: float | None  # the median if the parameter of interest is 1

    def tables(self) -> list[Table]:
        return [facts(("Z", self.z), ("p-value", self.p_value), (f"expected Z at {self.poi} = 1", self.expected_z))]


def run(study: Study, method: str = "asymptotic") -> SignificanceResult:
    study.require_likelihood("a significance")
    observed = Profile(study.best_nonnegative(), study.poi)
    null = observed.possible_at(0.0)
    curvature = study.objective.at(null.point).hessian.diagonal()
    absent = study.objective.holding(study.poi).free & (curvature == 0) & (observed.best.hessian.diagonal() != 0)
    if absent.any():
        study.notes.append(
            f"without a signal the likelihood does not depend on {study.parameters.listed(absent)}, so this "
            "significance is local; 'search' accounts for the look-elsewhere effect"
        )
    z = math.sqrt(null.delta)
    return SignificanceResult(
        poi=study.poi_name, method=method, z=z, p_value=float(ndtr(-z)), expected_z=_expected(study, observed)
    )


def _expected(study: Study, observed: Profile) -> float | None:
    if observed.upper < 1:
        return None
    try:
        return math.sqrt(asimov_profile(study, observed, 1.0).possible_at(0.0).delta)
    except InferenceError as error:
        study.notes.append(f"there is no expected significance: {error}")
        return None
