"""Stand-ins for arrays that write down, in LLVM's language, what NumPy is asked to do with them.

So an operation is compiled from the very function that NumPy runs. Whatever has no translation raises a TypeError.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

LANES = 16  # values at a time. Several registers' worth, since each step of an exponential waits for the one before
REAL, INTEGER, TRUTH = (f"<{LANES} x {entry}>" for entry in ("double", "i64", "i1"))
DECLARATIONS = f"""
declare {REAL} @llvm.fmuladd.v{LANES}f64({REAL}, {REAL}, {REAL})
declare {REAL} @llvm.sqrt.v{LANES}f64({REAL})
declare {REAL} @llvm.fabs.v{LANES}f64({REAL})
"""

_MANTISSA, _BIAS = 52, 1023  # of a double: its bits, and what is added to its exponent
# ln 2 in two parts. The first is short enough for its products with exponents to be exact.
_LN2_HIGH, _LN2_LOW = float.fromhex("0x1.62e42feep-1"), float.fromhex("0x1.a39ef35793c76p-33")


class Lanes(np.lib.mixins.NDArrayOperatorsMixin):
    """The result of an instruction, which is appended to `code`."""

    def __init__(self, code: list[str], instruction: str, kind: str = REAL) -> None:
        self.code, self.name, self.kind = code, f"%v{len(code)}", kind
        code.append(f"{self.name} = {instruction}")

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("compiled code cannot branch on a value")

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError("compiled code holds no arrays")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in _UFUNCS:
            return NotImplemented
        return _UFUNCS[ufunc](*map(self.real, arguments))

    def __array_function__(self, function: Any, _: Any, arguments: Sequence[Any], options: Any) -> Any:
        if function is not np.where:
            return NotImplemented
        condition, then, otherwise = arguments
        return Lanes(self.code, f"select {self.truth(condition)}, {self.real(then)}, {self.real(otherwise)}")

    def real(self, value: Any) -> Any:
        """A truth or a plain number as doubles, in the same code."""
        if isinstance(value, Lanes):
            return Lanes(self.code, f"uitofp {value} to {REAL}") if value.kind == TRUTH else value
        if not isinstance(value, int | float):
            raise TypeError("compiled code knows only real numbers")
        return Lanes(self.code, f"bitcast {INTEGER} {_repeated(_bits_of(value))} to {REAL}")

    def truth(self, value: Any) -> Any:
        return value if isinstance(value, Lanes) and value.kind == TRUTH else self.real(value) != 0

    def reread(self, kind: str) -> Any:
        """The same bits as another kind."""
        return Lanes(self.code, f"bitcast {self} to {kind}", kind)

    def then(self, instruction: str, other: Lanes | int, kind: str | None = None) -> Any:
        operand = other.name if isinstance(other, Lanes) else _repeated(other)
        return Lanes(self.code, f"{instruction} {self}, {operand}", kind or self.kind)


def _bits_of(value: float) -> int:
    return struct.unpack("q", struct.pack("d", value))[0]


def _repeated(integer: int) -> str:
    return f"splat (i64 {integer})"


def _intrinsic(name: str, first: Lanes, *others: Any) -> Any:
    arguments = ", ".join(str(first.real(argument)) for argument in (first, *others))
    return Lanes(first.code, f"call {REAL} @llvm.{name}.v{LANES}f64({arguments})")


multiply_add = partial(_intrinsic, "fmuladd")


def _polynomial(x: Any, coefficients: Sequence[Any]) -> Any:
    """By Estrin's scheme, whose steps need not wait for each other."""
    pairs = [multiply_add(x, high, low) for low, high in zip(coefficients[::2], coefficients[1::2], strict=False)]
    pairs += coefficients[2 * len(pairs) :]
    return pairs[0] if len(pairs) == 1 else _polynomial(x * x, pairs)


def _exp(x: Any) -> Any:
    """2ⁿ e^r, with |r| ≤ ln 2 / 2 and Taylor's series. 2ⁿ comes in two factors, so that it may under- and overflow."""
    x = np.where(x < -746, -746, x)
    x = np.where(x > 710, 710, x)
    shift = 1.5 * 2**_MANTISSA + 2 * _BIAS  # adding it rounds to an integer, which the lowest bits then hold
    shifted = multiply_add(x, 1 / math.log(2), shift)
    n = shifted - shift
    r = multiply_add(n, -_LN2_LOW, multiply_add(n, -_LN2_HIGH, x))
    result = 1 + multiply_add(r * r, _polynomial(r, [1 / math.factorial(k) for k in range(2, 14)]), r)
    both = shifted.reread(INTEGER)
    half = both.then("lshr", 1)
    for exponent in (half, both.then("sub", half)):
        result = result * exponent.then("shl", _MANTISSA).reread(REAL)
    return result


def _log(x: Any) -> Any:
    """n ln 2 + 2 artanh s, for x = 2ⁿ (1 + f) and s = f/(2 + f). The first term of that series is f − (1 − s) f²/2."""
    is_subnormal, least = x < np.finfo(float).smallest_normal, _bits_of(math.sqrt(0.5))
    normal: Any = np.where(is_subnormal, x * 2.0**_MANTISSA, x)
    bits = normal.reread(INTEGER).then("add", _bits_of(1) - least)  # so that 1 + f lies between √½ and √2
    offset = 2**_MANTISSA + _BIAS
    n = bits.then("lshr", _MANTISSA).then("or", _bits_of(2**_MANTISSA)).reread(REAL)
    n = n - np.where(is_subnormal, offset + _MANTISSA, offset)
    f = bits.then("and", 2**_MANTISSA - 1).then("add", least).reread(REAL) - 1
    s, half_square = f / (2 + f), 0.5 * f * f
    square = s * s
    rest = multiply_add(square, _polynomial(square, [2 / k for k in range(3, 23, 2)]), half_square)
    result = multiply_add(n, _LN2_HIGH, f - (half_square - multiply_add(s, rest, n * _LN2_LOW)))
    return np.where(x > 0, np.where(x < math.inf, result, x), np.where(x == 0, -math.inf, math.nan))


def _log1p(x: Any) -> Any:
    """With what rounding took from 1 + x put back to first order."""
    whole = 1 + x
    lost = (x - (whole - 1)) / whole
    return _log(whole) + np.where(lost == lost, lost, 0)


def _arithmetic(instruction: str, kind: str = REAL) -> Callable[[Lanes, Lanes], Lanes]:
    return lambda left, right: left.then(instruction, right, kind)


_UFUNCS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: _arithmetic("fadd"),
    np.subtract: _arithmetic("fsub"),
    np.multiply: _arithmetic("fmul"),
    np.divide: _arithmetic("fdiv"),
    np.less: _arithmetic("fcmp olt", TRUTH),
    np.less_equal: _arithmetic("fcmp ole", TRUTH),
    np.greater: _arithmetic("fcmp ogt", TRUTH),
    np.greater_equal: _arithmetic("fcmp oge", TRUTH),
    np.equal: _arithmetic("fcmp oeq", TRUTH),
    np.not_equal: _arithmetic("fcmp une", TRUTH),
    np.logical_and: lambda a, b: (a != 0).then("and", b != 0),
    np.logical_or: lambda a, b: (a != 0).then("or", b != 0),
    np.logical_not: lambda x: x == 0,
    np.positive: lambda x: x,
    np.negative: lambda x: -1 * x,
    np.minimum: lambda a, b: np.where((a < b).then("or", a != a), a, b),  # NaN wins
    np.maximum: lambda a, b: np.where((a > b).then("or", a != a), a, b),
    np.sign: lambda x: np.where(x > 0, 1, np.where(x < 0, -1, np.abs(x))),
    np.absolute: partial(_intrinsic, "fabs"),
    np.sqrt: partial(_intrinsic, "sqrt"),
    np.exp: _exp,
    np.log: _log,
    np.log1p: _log1p,
}
