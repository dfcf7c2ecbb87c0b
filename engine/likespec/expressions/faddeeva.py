"""The Faddeeva function w(z) and its derivatives in the upper half-plane, as Voigt profiles need them."""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from likespec.expressions.graph import Node, Operation, constant

_FIRST_SOURCE = -1j / math.sqrt(math.pi)  # makes the recurrence hold for k = 1 too
_MANY = 2048  # fewer points do not repay a grid
_GRID, _TERMS, _WIDEST = 16, 9, 64  # points for each unit, terms that then reach rounding, and the grid's largest |x|
_FAR, _FAR_TERMS = 20, 9  # beyond this |z|, so many terms of the asymptotic series reach rounding
_LEAST_HEIGHT = 1e-6  # nearer the real axis, Re w is too small for the series to keep its digits
_RATIONAL_TERMS, _WORTH_RATIONAL = 40, 400  # so many reach rounding, and for so many points they beat SciPy


@cache
def _rational_series() -> tuple[float, Any]:
    """The scale L, and the Fourier coefficients of (L² + t²) e^(−t²) in θ, where t = L tan(θ/2), the highest first."""
    scale, count = math.sqrt(_RATIONAL_TERMS / math.sqrt(2)), 2 * _RATIONAL_TERMS
    angles = (np.arange(count) + 0.5) * math.pi / count
    squares = (scale * np.tan(angles / 2)) ** 2
    waves = np.cos(np.outer(np.arange(_RATIONAL_TERMS, 0, -1), angles))
    return scale, (waves @ ((scale**2 + squares) * np.exp(-squares)) / count).astype(complex)


def scaled_erfc(x: Any) -> Any:
    """e^(x²) erfc x = w(ix) for Re x ≥ 0, by Weideman's series in (L − x)/(L + x)."""
    if np.size(x) < _WORTH_RATIONAL or not np.iscomplexobj(x):
        return special.erfcx(x)
    scale, (highest, *lower) = _rational_series()
    inverse = 1 / (scale + x)
    ratio, total = (scale - x) * inverse, np.full(x.shape, highest)
    for coefficient in lower:
        total *= ratio
        total += coefficient
    return (2 * total * inverse + 1 / math.sqrt(math.pi)) * inverse


def _values(z: Any) -> Any:
    """w(z) = e^(−z²) erfc(−iz). Many points of equal Im z take Taylor series about a grid, which is much faster."""
    if np.size(z) < _MANY:
        return special.wofz(z)
    x, y = z.real, z.imag.flat[0]
    low, high = x.min(), x.max()
    if not (low > -_WIDEST and high < _WIDEST and y > _LEAST_HEIGHT and (z.imag == y).all()):
        return special.wofz(z)
    first = math.floor(low * _GRID)
    grid = np.arange(first, math.ceil(high * _GRID) + 1) / _GRID + 1j * y
    series: list[Any] = [_FIRST_SOURCE, special.wofz(grid)]
    for k in range(1, _TERMS):
        series.append(-2 / k * (grid * series[-1] + series[-2]))
    nearest = np.rint(x * _GRID)
    cell, offset = nearest.astype(np.intp) - first, (x - nearest / _GRID).astype(complex)
    total = series.pop().take(cell)
    for coefficients in reversed(series[1:]):
        total *= offset
        total += coefficients.take(cell, mode="clip")
    return total


def _derivative(k: float, z: Any, previous: Any, earlier: Any) -> Any:
    """The recurrence of DLMF 7.10.3. Far out it cancels to nothing, so there the series 7.12.1 is differentiated."""
    result = np.asarray(-2 * (z * previous + max(k - 1, 1) * earlier))
    far = np.abs(z) > _FAR
    if far.any():
        inverse, total = 1 / np.asarray(z)[far], 0
        for m in reversed(range(_FAR_TERMS)):
            total = total * inverse**2 + special.poch(0.5, m) * special.poch(2 * m + 1, k)
        result[far] = _FIRST_SOURCE * (-inverse) ** int(k + 1) * total
    return result[()]


def _next(result: Node, k: Node, z: Node, previous: Node, _: Node) -> tuple[Any, ...]:
    return 0, _DERIVATIVE(k + 1, z, result, previous), 0, 0


_DERIVATIVE: Operation = Operation("faddeeva_derivative", _derivative, _next)
faddeeva = Operation("faddeeva", _values, lambda w, z: (_DERIVATIVE(1, z, w, constant(_FIRST_SOURCE)),))
