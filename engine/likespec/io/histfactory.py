"""What the readers of HistFactory models share: ROOT's factor for a norm systematic, and values by bin."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.problems import mistake

LEAST_WIDTH = 1e-100  # a per-bin factor with a smaller relative error has none; its inverse square must not overflow
_LARGEST_FACTOR = 1e100  # its powers must not overflow
_ROUNDING = 1e-9  # a polynomial that dips by less only touches 0


def code4_coefficients(up: float | Floats, down: float | Floats) -> Floats:
    """The cᵢ of κ(θ) = Σ cᵢθⁱ, with the value, slope and curvature of up^θ at 1 and of down^−θ at −1.

    A first axis for i = 0…6 is put before those of the sides. s and a are the half sums and half differences of the
    derivatives at ±1.
    """
    ends = [(up * np.log(up) ** k, down * (-np.log(down)) ** k) for k in range(3)]
    s0, s1, s2 = ((high + low) / 2 for high, low in ends)
    a0, a1, a2 = ((high - low) / 2 for high, low in ends)
    eighths = (
        *(np.full(np.shape(up), 8), 15 * a0 - 7 * s1 + a2, 24 * (s0 - 1) - 9 * a1 + s2),
        *(-10 * a0 + 10 * s1 - 2 * a2, -24 * (s0 - 1) + 14 * a1 - 2 * s2),
        *(3 * a0 - 3 * s1 + a2, 8 * (s0 - 1) - 5 * a1 + s2),
    )
    return np.array(eighths) / 8


def positive_factor(factor: float) -> float:
    """ROOT accepts 0, as the limit of small factors."""
    if not 0 <= factor < _LARGEST_FACTOR:
        raise mistake(None, f"the sides of a norm systematic are factors, and cannot be {factor:g}")
    return factor or sys.float_info.epsilon


def dips_below_zero(up: float, down: float) -> bool:
    """The polynomial can overshoot between extreme sides. ROOT then stops the factor at 0, and `norm` does not."""
    if min(up, down) > 0.5 and max(up, down) < 2:
        return False
    return bool(np.polyval(code4_coefficients(up, down)[::-1], np.linspace(-1, 1, 2001)).min() < -_ROUNDING)


def code4_formula(x: str, up: float, down: float) -> str:
    coefficients = code4_coefficients(up, down).tolist()
    inside = " + ".join(f"{c!r} * {x} ** {k}" if k else "1" for k, c in enumerate(coefficients))
    return f"where(abs({x}) < 1, {inside}, {up!r} ** max({x}, 0) * {down!r} ** max(-{x}, 0))"


def relative_errors(templates: Sequence[Sequence[float]], errors: Sequence[Sequence[float]]) -> list[float]:
    """√(Σ error²) / Σ nominal in each bin, summed over samples; 0 where the bin is empty."""
    totals = map(math.fsum, zip(*templates, strict=True))
    pooled = map(math.hypot, *errors)
    return [error / total if total > 0 else 0.0 for error, total in zip(pooled, totals, strict=True)]


def poisson_keys(count: Any, observed: Any) -> dict[str, Any]:
    return {"count": count} | ({} if observed == count else {"observed": observed})


def range_keys(lower: Sequence[float], upper: Sequence[float | None], fixed: Sequence[bool]) -> dict[str, Any]:
    """The keys `min`, `max` and `fixed` of a vector, each with one value if its entries are alike."""
    if lower == upper:
        return {"fixed": True}
    keys = {"min": lower} | ({} if upper[0] is None else {"max": upper}) | ({"fixed": fixed} if any(fixed) else {})
    return {key: values[0] if len(set(values)) == 1 else list(values) for key, values in keys.items()}
