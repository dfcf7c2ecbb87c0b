"""A confidence interval for one parameter, or for one function of the parameters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from scipy.special import chdtri, erf

from likespec.inference.kinds.fit import derived_estimate
from likespec.inference.result import Estimate, Span, Table, facts, result
from likespec.inference.toy_result import MethodResult, drawn
from likespec.problems import InferenceError
from likespec.stats.method import Plan, Verdict, choose
from likespec.stats.neyman.interval import FITS_FOR_AN_INTERVAL, toy_ends, wilks_holds
from likespec.stats.profile import ParameterProfile
from likespec.stats.profile_interval import Piece, profile_interval
from likespec.stats.residual_law import residual_law
from likespec.stats.study import Study

ONE_SIGMA = float(erf(1 / math.sqrt(2)))


@result
class IntervalResult(MethodResult):
    kind: ClassVar[str] = "interval"
    poi: str
    cl: float
    value: float
    lower: float | None  # None for an open end
    upper: float | None
    lower_error: float | None = None  # Monte Carlo error
    upper_error: float | None = None  # Monte Carlo error
    pieces: list[tuple[float | None, float | None]] | None = None  # if the region is not one interval
    derived: Mapping[str, Estimate] | None = None  # at the best fit

    def tables(self) -> list[Table]:
        row = (self.poi, Span(self.value, self.lower, self.upper), f"{100 * self.cl:.4g}%")
        errors = facts(
            ("Monte Carlo error of the lower end", self.lower_error or None),
            ("Monte Carlo error of the upper end", self.upper_error or None),
            *(self.derived or {}).items(),
        )
        return [Table(("parameter", "interval", "CL"), [row]), Table(("from", "to"), self.pieces or []), errors]


def run(
    study: Study,
    cl: float = ONE_SIGMA,
    method: str = "auto",
    toys: int | None = None,
    seed: int | None = None,
    derived: Sequence[str] = (),
) -> IntervalResult:
    law = residual_law(study, "a profile interval", method)
    best, covariance = study.certified_best()
    notes_before = len(study.notes)
    value, pieces = profile_interval(study, law.level(cl, 1) if law else float(chdtri(1, 1 - cl)))
    asymptotic_notes = slice(notes_before, len(study.notes))
    is_derived = study.poi_name not in study.parameters.index
    if is_derived and method == "toys":
        raise InferenceError(
            f"toys need a parameter as the 'poi', but '{study.poi_name}' is a definition; make it a parameter"
        )

    def verdict() -> Verdict:
        if is_derived:
            return Verdict(True, "toys cannot hold a definition fixed, so the formulas were not checked")
        if len(pieces) > 1:
            return Verdict(True, "toys do not resolve separate pieces, so the formulas were not checked")
        return wilks_holds(study, ParameterProfile(best, study.poi), pieces[0])

    plan = choose(study, "asymptotic" if law else method, toys, seed, verdict, FITS_FOR_AN_INTERVAL)
    if len(pieces) > 1:
        study.notes.append(f"the region has {len(pieces)} separate pieces; 'lower' and 'upper' enclose them all")
    ends = [(_closed(low), _closed(high)) for low, high in pieces]
    if None in (ends[0][0], ends[-1][1]):
        study.notes.append(f"the interval is open: the data do not limit '{study.poi_name}' on one side")
    answer = IntervalResult(
        poi=study.poi_name,
        cl=cl,
        method="asymptotic",
        value=value,
        lower=ends[0][0],
        upper=ends[-1][1],
        pieces=ends if len(ends) > 1 else None,
        derived={name: derived_estimate(study, name, best, covariance) for name in derived} or None,
    )
    if not plan.uses_toys:
        return answer
    del study.notes[asymptotic_notes]
    return _from_toys(study, ParameterProfile(best, study.poi), answer, pieces, plan)


def _closed(end: float) -> float | None:
    return end if math.isfinite(end) else None


def _from_toys(
    study: Study, profile: ParameterProfile, guess: IntervalResult, pieces: list[Piece], plan: Plan
) -> IntervalResult:
    bounds = profile.lower, profile.upper
    lower, upper = toy_ends(study, profile, guess.cl, pieces, plan)
    for end, bound, word in zip((lower, upper), bounds, ("lower", "upper"), strict=True):
        if end.value == bound and math.isfinite(bound):
            study.notes.append(f"the interval reaches the {word} bound of '{profile.name}', {bound:g}")
    if math.isinf(lower.value) and math.isinf(upper.value):
        return guess
    return replace(
        guess,
        lower=_closed(lower.value),
        upper=_closed(upper.value),
        lower_error=lower.error,
        upper_error=upper.error,
        pieces=None,
        **drawn(plan, lower.toys + upper.toys),
    )
