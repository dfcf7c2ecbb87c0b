"""An upper limit on the parameter of interest, with the band expected from the background alone."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from likespec.inference.asymptotics import Exclusion
from likespec.inference.result import Result, Table, band_table, result
from likespec.inference.study import Study
from likespec.model.derived import Derived
from likespec.problems import InferenceError


@result
class DerivedLimit:
    side: str  # "lower" where the function falls as the parameter of interest rises
    observed: float
    expected: list[float]


@result
class LimitResult(Result):
    kind: ClassVar[str] = "limit"
    poi: str
    cl: float
    method: str
    observed: float
    expected: list[float]
    derived: Mapping[str, DerivedLimit] | None = None

    def tables(self) -> list[Table]:
        level = f"{100 * self.cl:.4g}%"
        header, rows = band_table(f"{level} upper limit on {self.poi}", self.observed, self.expected)
        more = [
            (f"{level} {own.side} limit on {name}", own.observed, *own.expected)
            for name, own in (self.derived or {}).items()
        ]
        return [Table(header, [*rows, *more])]


def run(study: Study, cl: float = 0.95, method: str = "asymptotic", derived: Sequence[str] = ()) -> LimitResult:
    test = Exclusion(study)
    expected = test.expected_limits(1 - cl)
    observed = test.limit(1 - cl)
    limits = {name: _derived_limit(study, name, observed, expected) for name in derived}
    return LimitResult(
        poi=study.poi_name, cl=cl, method=method, observed=observed, expected=expected, derived=limits or None
    )


def _derived_limit(study: Study, name: str, observed: float, expected: list[float]) -> DerivedLimit:
    function = Derived(study.spec.definitions[name], study.parameters)
    varying = function.parameters[study.objective.free[function.parameters]]
    if varying.tolist() != [study.poi]:
        raise InferenceError(
            f"a limit on '{study.poi_name}' gives one on '{name}' only if that depends on no other free parameter; "
            f"make '{name}' a parameter and the parameter of interest"
        )
    limits = [observed, *expected]
    points = np.tile(study.start, (len(limits) + 200, 1))
    points[:, study.poi] = [*limits, *np.linspace(0, max(limits), 201)[1:]]
    values = function.values(points)
    steps = np.diff(values[len(limits) :])
    if not ((steps > 0).all() or (steps < 0).all()):
        raise InferenceError(f"'{name}' does not rise or fall steadily with '{study.poi_name}', so it has no limit")
    side = "upper" if steps[0] > 0 else "lower"
    return DerivedLimit(side=side, observed=float(values[0]), expected=sorted(values[1 : len(limits)].tolist()))
