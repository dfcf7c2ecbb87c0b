"""Numbers as text, rounded to their errors."""

import math

from likespec.report.tables import Cell, Estimate, Span

_NOISE = 1e-13  # a smaller relative error is the rounding of double precision
_NO_SIDE = 0.01  # of an interval: a shorter side means a value at its end, and does not set the digits


def text_of(cell: Cell) -> str:
    match cell:
        case None:
            return ""
        case Estimate(value=value, error=error):
            if not error or not math.isfinite(error + value):
                return f"{value:.6g}"
            if error < _NOISE * abs(value):
                return f"{value:.13g}"
            (shown, spread), power = _rounded([value, error], error)
            return f"({shown} ± {spread})e{power}" if power else f"{shown} ± {spread}"
        case Span():
            return _span(cell)
        case float():
            return f"{cell:.4g}" if not 1e4 <= abs(cell) < 1e6 else f"{cell:.0f}"
    return str(cell)


def count_text(count: float) -> str:
    """A whole number keeps all its digits."""
    return f"{count:.0f}" if count.is_integer() else f"{count:.6g}"


def surprise(pull: float | None, constraint: float | None) -> float:
    """Ranks nuisances: twice the Kullback-Leibler divergence of the fitted normal from the constraint term, plus 1."""
    return (pull or 0) ** 2 + (constraint or 1) ** 2 - 2 * math.log(constraint or 1)


def _rounded(values: list[float], error: float) -> tuple[list[str], int]:
    """The values to the second digit of the error, and the power of ten that they share."""
    last = int(f"{error:.1e}".split("e")[1]) - 1
    first = math.floor(math.log10(max(*map(abs, values), error)))
    power = first if first < -3 or last > 3 else 0
    decimals = min(max(power - last, 0), 17)
    return [f"{round(value, -last) / 10.0**power + 0.0:.{decimals}f}" for value in values], power


def rounded_span(span: Span) -> tuple[list[str], int] | None:
    """The value, its errors up and down, and the ends; and their power of ten. None if it is open or has no width."""
    value, lower, upper = span
    if lower is None or upper is None or not math.isfinite(value) or upper - lower <= _NOISE * abs(value):
        return None
    below, above = value - lower, upper - value
    error = min(side for side in (below, above) if side > _NO_SIDE * (upper - lower))
    return _rounded([value, above, below, lower, upper], error)


def _span(span: Span) -> str:
    if not (rounded := rounded_span(span)):
        value, lower, upper = span
        return f"{value:.4g}  [{'−∞' if lower is None else f'{lower:.4g}'}, {'∞' if upper is None else f'{upper:.4g}'}]"
    (shown, up, down, low, high), power = rounded
    if power:
        return f"({shown} +{up} −{down})e{power}  [{low}e{power}, {high}e{power}]"
    return f"{shown} +{up} −{down}  [{low}, {high}]"
