"""Fisher's combination: for k independent p-values, −2 Σ ln p follows χ² with 2k degrees of freedom."""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

from scipy.special import chdtrc, ndtri

from likespec.inference.result import Failure, Result, result
from likespec.inference.toy_result import p_value_label
from likespec.inference.veil import Blindness
from likespec.problems import InferenceError
from likespec.report.tables import Table, facts
from likespec.stats.study import Study
from likespec.stats.toys.tails import Tail


@result
class CombineResult(Result):
    kind: ClassVar[str] = "combine"
    blindness: ClassVar[Blindness] = "ignores"
    statistic: float
    dof: int
    p_value: float
    p_value_error: float | None = None  # from the Monte Carlo errors of the inputs
    p_value_is_bound: bool | None = None  # true if an input is only an upper bound, so that this is one too
    z: float | None  # the one-sided significance of the p-value
    p_values: list[float]  # the inputs

    def tables(self) -> list[Table]:
        rows = (
            ("−2 Σ ln p", self.statistic),
            ("degrees of freedom", self.dof),
            (p_value_label(self.p_value_is_bound), self.p_value),
        )
        return [facts(*rows, ("Monte Carlo error", self.p_value_error), ("Z", self.z))]

    draw = Result.draw  # it has no figure


def run(study: Study, p_values: Sequence[float | str], earlier: Mapping[str, Result]) -> CombineResult:
    names = [name for name in p_values if isinstance(name, str)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InferenceError(f"'{repeated[0]}' is listed twice, but Fisher's method needs independent p-values")
    _refuse_shared_data(study, names)
    inputs = [
        _p_value_of(study, given, earlier[given]) if isinstance(given, str) else Tail(given, 0, 0) for given in p_values
    ]
    half = abs(sum(math.log(tail.p) for tail in inputs))
    p_value, is_bound = float(chdtrc(2 * len(inputs), 2 * half)), any(tail.is_bound for tail in inputs)
    # The slope of the p-value by Σ ln p is the density of a gamma distribution.
    slope = math.exp((len(inputs) - 1) * math.log(half or 1e-300) - half - math.lgamma(len(inputs)))
    error = slope * math.hypot(*(tail.error / tail.p for tail in inputs))
    return CombineResult(
        statistic=2 * half,
        dof=2 * len(inputs),
        p_value=p_value,
        p_value_error=None if is_bound else error or None,
        p_value_is_bound=is_bound or None,
        z=-float(ndtri(p_value)) if 0 < p_value < 1 else None,
        p_values=[tail.p for tail in inputs],
    )


def _p_value_of(study: Study, name: str, earlier: Result) -> Tail:
    if isinstance(earlier, Failure):
        raise InferenceError(f"it needs the p-value of '{name}', which failed")
    field = "p_value" if getattr(earlier, "global_p_value", None) is None else "global_p_value"
    if field == "p_value" and getattr(earlier, "is_local", None):
        raise InferenceError(f"the p-value of '{name}' is a local one, which is too small; give it a 'search'")
    if getattr(earlier, "z", getattr(earlier, "statistic", None)) == 0:
        return Tail(1.0, 0.0, 0)  # every deficit ties with it; the formulas' 0.5 would reject too often
    if field != "p_value":
        study.notes.append(f"the p-value taken from '{name}' is the global one")
    p_value, is_bound = getattr(earlier, field), bool(getattr(earlier, f"{field}_is_bound", False))
    if not p_value > 0:
        raise InferenceError(f"the p-value of '{name}' is too small to be represented, so its logarithm is not known")
    if is_bound:
        study.notes.append(f"the p-value of '{name}' is only an upper bound, and so is the combined one")
    return Tail(p_value, getattr(earlier, f"{field}_error", None) or 0.0, 0, is_bound)


def _refuse_shared_data(study: Study, names: list[str]) -> None:
    users: dict[str, str] = {}
    for name in names:
        for channel in study.spec.inferences[name].options.get("channels", study.spec.channels):
            if not study.spec.channels[channel].validation and users.setdefault(channel, name) != name:
                raise InferenceError(
                    f"'{users[channel]}' and '{name}' both use channel '{channel}', but Fisher's method holds only "
                    "for independent p-values; give each its own 'channels'"
                )
