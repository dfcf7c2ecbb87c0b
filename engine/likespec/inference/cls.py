"""CLs at one value of the parameter of interest."""

from typing import ClassVar

from likespec.inference.asymptotics import Exclusion
from likespec.inference.result import Result, Table, band_table, result
from likespec.inference.study import Study
from likespec.problems import InferenceError


@result
class ClsResult(Result):
    kind: ClassVar[str] = "cls"
    poi: str
    at: float
    method: str
    observed: float
    expected: list[float]

    def tables(self) -> list[Table]:
        return [band_table(f"CLs at {self.poi} = {self.at:g}", self.observed, self.expected)]


def run(study: Study, at: float = 1.0, method: str = "asymptotic") -> ClsResult:
    if at <= 0:
        raise InferenceError(f"CLs tests a signal, so '{study.poi_name}' must be above 0")
    test = Exclusion(study)
    return ClsResult(poi=study.poi_name, at=at, method=method, observed=test.cls(at), expected=test.expected_cls(at))
