"""A confidence interval for one parameter, or for one function of the parameters."""

import math
from typing import ClassVar

from scipy.special import chdtri, erf

from likespec.inference.profile_interval import profile_interval
from likespec.inference.result import Result, Span, Table, result
from likespec.inference.study import Study

ONE_SIGMA = float(erf(1 / math.sqrt(2)))


@result
class IntervalResult(Result):
    kind: ClassVar[str] = "interval"
    poi: str
    cl: float
    method: str
    value: float
    lower: float | None  # None for an open end
    upper: float | None
    pieces: list[tuple[float | None, float | None]] | None = None  # if the region is not one interval

    def tables(self) -> list[Table]:
        row = (self.poi, Span(self.value, self.lower, self.upper), f"{100 * self.cl:.4g}%")
        return [Table(("parameter", "interval", "CL"), [row]), Table(("from", "to"), self.pieces or [])]


def run(study: Study, cl: float = ONE_SIGMA, method: str = "asymptotic") -> IntervalResult:
    study.require_likelihood("a profile interval")
    value, pieces = profile_interval(study, float(chdtri(1, 1 - cl)))
    if len(pieces) > 1:
        study.notes.append(f"the region has {len(pieces)} separate pieces; 'lower' and 'upper' enclose them all")
    ends = [(low if math.isfinite(low) else None, high if math.isfinite(high) else None) for low, high in pieces]
    if None in (ends[0][0], ends[-1][1]):
        study.notes.append(f"the interval is open: the data do not limit '{study.poi_name}' on one side")
    return IntervalResult(
        poi=study.poi_name,
        cl=cl,
        method=method,
        value=value,
        lower=ends[0][0],
        upper=ends[-1][1],
        pieces=ends if len(ends) > 1 else None,
    )
