"""An exponential of complex rate convolved with a unit normal density, and its derivatives.

With Γ = rate − i·frequency and g the normal density of width σ, the moments

    M_k(u) = ∫₀^∞ t^k e^(−Γt) g(u − t) dt

are closed under differentiation: ∂M_k/∂Γ = −M_{k+1}, ∂M_k/∂u = k M_{k−1} − Γ M_k + δ_k0 g, and ∂/∂σ = σ ∂²/∂u².
Only M_0 needs the Faddeeva function, and only near u = 0; the others follow by recurrence.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from likespec.expressions.faddeeva import scaled_erfc
from likespec.expressions.graph import ZERO, Node, Operand, Operation, constant

_UNTOUCHED = 8.5  # in σ beyond the rise, where the resolution's tail is below rounding
_UNDERFLOW = 37.0  # in σ, where a normal density nears the subnormal numbers, whose arithmetic is slow
_BLURRED, _SERIES_TERMS = 14, 16  # for Γσ − u/σ above this the recurrence cancels, and a series reaches rounding


def _bell(z: Any) -> Any:
    """e^(−z²/2)."""
    square = z * z
    is_far = square > _UNDERFLOW**2
    if not (count := np.count_nonzero(is_far)):
        return np.exp(-0.5 * square)
    return 0 * square if count == np.size(z) else np.exp(-0.5 * np.minimum(square, _UNDERFLOW**2)) * ~is_far


def _tail(side: Any, z: Any) -> Any:
    """Φ(side × z). At the far end of a range it is 0 or 1 for every event."""
    z = side * z
    return (z > 0) * 1.0 if np.all(np.abs(z) > _UNDERFLOW) else special.ndtr(z)


def _zeroth(u: Any, sigma: Any, rate: Any, frequency: Any) -> Any:
    """M_0 = ½ e^(−z²/2) erfcx(a/√2), with z = u/σ and a = Γσ − z. It is real if the frequency is a scalar 0.

    For Re a < 0 that would overflow, so erfcx(x) = 2 exp(x²) − erfcx(−x) gives the undamped decay and a remainder.
    """
    is_real = np.ndim(frequency) == 0 and frequency == 0
    z, blur = u / sigma, rate * sigma
    a, turn = blur - z, 0.0 if is_real else frequency * sigma
    if is_real:
        result = np.asarray(np.exp(blur * (a - 0.5 * blur)))
    else:
        tangent = np.tan(-0.5 * turn * a)  # of half the phase, which is quicker than a sine and a cosine
        square = tangent * tangent
        height = np.exp(blur * (a - 0.5 * blur) - 0.5 * turn * turn) / (1 + square)
        result = np.empty(np.shape(tangent), complex)
        np.multiply(height, 1 - square, out=result.real)
        np.multiply(height, 2 * tangent, out=result.imag)
    shape, flat = result.shape, result.reshape(-1)
    a, z, turn = (_spread(part, shape) for part in (a, z, a if is_real else turn))
    if count := np.count_nonzero(is_near := a > -_UNTOUCHED):
        near = slice(None) if count == len(a) else is_near.nonzero()[0]
        a, z = a[near], z[near]
        x = math.sqrt(0.5) * np.abs(a)
        x = x if is_real else x - 1j * (np.copysign(math.sqrt(0.5), a) * turn[near])
        remainder = 0.5 * _bell(z) * scaled_erfc(x)
        flat[near] = np.where(np.signbit(a), flat[near] - remainder, remainder)
    return flat.reshape(shape)[()]


def _spread(values: Any, shape: tuple[int, ...]) -> Any:
    return np.ravel(values if np.shape(values) == shape else np.broadcast_to(values, shape))


def _higher(k: float, u: Any, sigma: Any, rate: Any, frequency: Any, previous: Any, earlier: Any) -> Any:
    """M_k = (u − Γσ²) M_{k−1} + max(k − 1, 1) σ² M_{k−2}, where g stands for M_{−1}."""
    variance = sigma * sigma
    lag = u - rate * variance
    shift = lag + 1j * (frequency * variance) if np.iscomplexobj(previous) else lag
    result = shift * previous + (max(k - 1, 1) * variance) * earlier
    if not np.count_nonzero(is_blurred := lag < -_BLURRED * sigma):
        return result
    inverse, series = -sigma / shift, 0.0
    for m in reversed(range(_SERIES_TERMS)):
        series = -series * inverse**2 + math.factorial(int(k) + 2 * m) / (math.factorial(m) * 2**m)
    far = series * inverse ** int(k + 1) * sigma**k * _bell(u / sigma) / math.sqrt(2 * math.pi)
    return np.where(is_blurred, far, result)[()]


class _Pair(NamedTuple):
    re: Node
    im: Node

    def times(self, re: Operand, im: Operand = 0) -> "_Pair":
        return _Pair(self.re * re - self.im * im, self.re * im + self.im * re)

    def plus(self, other: "_Pair") -> "_Pair":
        return _Pair(self.re + other.re, self.im + other.im)


class SmearedExponential(NamedTuple):
    u: Node
    sigma: Node
    rate: Node
    frequency: Node

    def moment(self, k: int = 0) -> _Pair:
        """The real and the imaginary part of M_k."""
        if k < 0:
            return _Pair(_BELL(self.u / self.sigma) / (math.sqrt(2 * math.pi) * self.sigma), ZERO)
        packed = (self._packed(k), constant(k), *self)
        return _Pair(_REAL_PART(*packed), ZERO if self.frequency is ZERO else _IMAGINARY_PART(*packed))

    def _packed(self, k: int) -> Node:
        if k <= 0:
            return self.moment(k).re if k else _ZEROTH(*self)
        return _HIGHER(k, *self, self._packed(k - 1), self._packed(k - 2))

    def _along_u(self, k: int, order: int) -> _Pair:
        if not order:
            return self.moment(k)
        if k < 0:
            return self.moment(k).times(-self.u / (self.sigma * self.sigma))
        source = self._along_u(k - 1, order - 1).times(max(k, 1))
        return source.plus(self._along_u(k, order - 1).times(-self.rate, self.frequency))

    def slopes(self, k: int) -> list[_Pair]:
        following = self.moment(k + 1)
        return [self._along_u(k, 1), self._along_u(k, 2).times(self.sigma), following.times(-1), following.times(0, 1)]


def _part(name: str, position: int, take: Any) -> Operation:
    """Its first argument holds the numbers, and has no derivative; the others say what they are."""

    def partials(_: Node, packed: Node, k: Node, *arguments: Node) -> list[Operand]:
        return [0, 0, *(slope[position] for slope in SmearedExponential(*arguments).slopes(int(k.value)))]

    return Operation(name, lambda packed, *_: take(packed), partials)


_BELL: Operation = Operation("bell", _bell, lambda r, z: (-z * r,))
normal_tail = Operation("normal_tail", _tail, lambda _, side, z: (0, side / math.sqrt(2 * math.pi) * _BELL(z)))
_ZEROTH = Operation("smeared_exponential", _zeroth)
_HIGHER = Operation("smeared_moment", _higher)
_REAL_PART = _part("smeared_cosine", 0, lambda packed: packed.real.copy() if np.iscomplexobj(packed) else packed)
_IMAGINARY_PART = _part("smeared_sine", 1, lambda packed: packed.imag.copy())
