"""What the results of inferences with a `method` share."""

from typing import Any

from likespec.inference.result import Result, result
from likespec.report.tables import Cell, Estimate
from likespec.stats.method import Plan
from likespec.stats.toys.tails import Tail


@result
class MethodResult(Result):
    method: str  # asymptotic, toys, or exact where all outcomes were summed
    toys: int | None = None  # the number drawn, for all hypotheses together
    seed: int | None = None  # of the toys

    def methods(self) -> list[str]:
        return [self.method]


def drawn(plan: Plan, toys: int) -> dict[str, Any]:
    """The fields of a MethodResult after this many toys; none means an exact sum."""
    return {"method": "toys", "toys": toys, "seed": plan.seed} if toys else {"method": "exact"}


def p_value_fields(tail: Tail) -> dict[str, Any]:
    """Where too few toys reached the data, the p-value is an upper bound, which has no error."""
    return {"p_value": tail.p, **({"p_value_is_bound": True} if tail.is_bound else {"p_value_error": tail.error})}


def with_error(value: float, error: float | None) -> Cell:
    return Estimate(value=value, error=error) if error else value


def with_errors(values: list[float], errors: list[float] | None) -> list[Cell]:
    return list(map(with_error, values, errors or [0.0] * len(values)))


def p_value_label(is_bound: bool | None) -> str:
    return "p-value is below" if is_bound else "p-value"
