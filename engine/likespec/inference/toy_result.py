"""What the results of inferences with a `method` share."""

from typing import Any

from likespec.inference.result import Cell, Estimate, Result, result
from likespec.stats.method import Plan


@result
class MethodResult(Result):
    method: str  # asymptotic, toys, or exact where all outcomes were summed
    toys: int | None = None  # the number drawn, for all hypotheses together
    seed: int | None = None  # of the toys


def drawn(plan: Plan, toys: int) -> dict[str, Any]:
    """The fields of a MethodResult after this many toys; none means an exact sum."""
    return {"method": "toys", "toys": toys, "seed": plan.seed} if toys else {"method": "exact"}


def with_error(value: float, error: float | None) -> Cell:
    return Estimate(value=value, error=error) if error else value


def with_errors(values: list[float], errors: list[float] | None) -> list[Cell]:
    return list(map(with_error, values, errors or [0.0] * len(values)))


def p_value_label(is_bound: bool | None) -> str:
    return "p-value is below" if is_bound else "p-value"
