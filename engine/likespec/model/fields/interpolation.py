"""Systematic variations between and beyond their values at θ = ±1.

Every scheme but code 4 is a straight line plus an even function: with Δ₊ and Δ₋ the shifts at ±1,
Δ(θ) = θ (Δ₊ − Δ₋)/2 + e(θ) (Δ₊ + Δ₋)/2, applied to a template or to the logarithm of a factor.
The codes are HistFactory's (Cranmer et al., CERN-OPEN-2012-016, section 4.1).
"""

from collections.abc import Callable, Sequence

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.model.fields.field import Expansion, Field, add_to_diagonal, outer
from likespec.model.parameters import Columns
from likespec.spec.types import Variations

Even = Callable[[Floats], tuple[Floats, Floats, Floats]]  # e, e′ and e″


def _kinked(x: Floats) -> tuple[Floats, Floats, Floats]:
    return np.abs(x), np.sign(x), np.zeros_like(x)


def _parabolic(x: Floats) -> tuple[Floats, Floats, Floats]:
    inner = np.minimum(np.maximum(x, -1.0), 1.0)
    return inner * (2 * x - inner), 2 * inner, 2.0 * (inner == x)


def _smooth(x: Floats) -> tuple[Floats, Floats, Floats]:
    """θ h(θ), where h = (3θ⁵ − 10θ³ + 15θ)/8 turns into sign θ at ±1 with two continuous derivatives."""
    inner = np.minimum(np.maximum(x, -1.0), 1.0)
    square = inner * inner
    step = inner * (1.875 + square * (0.375 * square - 1.25))
    return x * step, inner * (3.75 + square * (2.25 * square - 5)), (1 - square) * (3.75 - 11.25 * square)


# Each scheme's even function, and the |θ| from which it is a straight line.
SCHEMES: dict[str, tuple[Even, float]] = {
    "code0": (_kinked, 1.0),
    "code1": (_kinked, 1.0),
    "code2": (_parabolic, 1.0),
    "code4p": (_smooth, 1.0),
    "combine": (_smooth, 0.5),
}


class Morph(Field):
    """Nominal rows plus the shifts that `vary` adds to them."""

    def __init__(self, nominal: Floats, width: int) -> None:
        self.size = len(nominal)
        self._nominal = nominal
        self._odd = np.zeros((self.size, width))
        self._even: dict[tuple[Even, float], Floats] = {}

    def vary(self, rows: slice, columns: Indices, up: Floats, down: Floats, scheme: tuple[Even, float]) -> None:
        """`up` and `down` are the shifts at ±1, as (columns, rows)."""
        self._odd[rows, columns] += (up - down).T / 2
        even = (up + down).T / 2
        if (np.abs(even) > 1e-14 * np.abs(up.T)).any():  # rounding must not put a kink in a symmetric variation
            if scheme not in self._even:
                self._even[scheme] = np.zeros_like(self._odd)
            self._even[scheme][rows, columns] += even

    def vary_by_name(self, rows: slice, columns: Indices, up: Floats, down: Floats, names: Sequence[str]) -> None:
        for name in set(names):
            own = slice(None) if len(set(names)) == 1 else np.array(names) == name
            self.vary(rows, columns[own], up[own], down[own], SCHEMES[name])

    def at(self, theta: Floats, derivatives: int) -> Expansion:
        value = theta @ self._odd.T + self._nominal
        parts = []
        for (even, reach), matrix in self._even.items():
            level, slope, bend = even(theta if reach == 1 else theta / reach)
            value += (level if reach == 1 else reach * level) @ matrix.T
            parts.append((matrix, slope, bend, reach))

        def jacobian() -> Floats:
            result = self._odd[None]
            for matrix, slope, _, _ in parts:
                part = matrix * slope[:, None]
                result = np.add(part, result, out=part)
            return result

        def add_gradient(weights: Floats, out: Floats) -> None:
            out += weights @ self._odd
            for matrix, slope, _, _ in parts:
                out += (weights @ matrix) * slope

        def add_curvature(weights: Floats, out: Floats) -> None:
            for matrix, _, bend, reach in parts:
                add_to_diagonal((weights @ matrix) * bend / reach, out)

        return Expansion(value, jacobian, add_gradient, add_curvature)


_EXPONENTS = np.arange(7)
_ENDS = np.array([1.0, -1.0])[:, None]
# Code 4 is the polynomial 1 + Σ cᵢθⁱ (i = 1…6) with the value, slope and curvature of u^θ at 1 and of d^−θ at −1.
_MATCHING = np.linalg.inv(
    np.vstack([_ENDS**_EXPONENTS * f for f in (1, _EXPONENTS * _ENDS, _EXPONENTS * (_EXPONENTS - 1))])[:, 1:]
)


class _Code4:
    """The factors κ(θⱼ) of every component and nuisance, as one product of powers of θ with coefficients."""

    def __init__(self, columns: Indices, up: Floats, down: Floats) -> None:
        """`up` and `down` are (columns, components)."""
        self.columns = columns
        self._log_up, self._log_down = rise, fall = np.log(up), np.log(down)
        targets = np.stack([up - 1, down - 1, up * rise, -down * fall, up * rise**2, down * fall**2], axis=1)
        # The last two rows give the slopes of ln κ beyond ±1, where the polynomial is switched to 1.
        rows = [np.ones_like(up)[:, None], _MATCHING @ targets, rise[:, None], -fall[:, None]]
        self._coefficients = np.concatenate(rows, axis=1)

    def at(self, theta: Floats, derivatives: int) -> tuple[Floats, Floats, Floats, Floats]:
        """Their product; κ′/κ and κ″/κ as (columns, points, components); and where θ is inside ±1."""
        x = theta.T[self.columns]
        above, below = x >= 1, x <= -1
        inside = ~(above | below)
        basis = np.zeros((9, derivatives + 1, *x.shape))
        powers = basis[:7, 0]
        powers[0] = 1
        powers[1:] = x * inside
        np.multiply.accumulate(powers, axis=0, out=powers)
        if derivatives >= 1:
            basis[1:7, 1] = powers[:6] * _EXPONENTS[1:, None, None]
            basis[1, 1], basis[7, 1], basis[8, 1] = inside, above, below
        if derivatives >= 2:
            basis[2:7, 2] = basis[1:6, 1] * _EXPONENTS[2:, None, None]
        by_column = np.ascontiguousarray(basis.transpose(2, 1, 3, 0)).reshape(len(x), -1, 9)
        results = (by_column @ self._coefficients).reshape(len(x), derivatives + 1, len(theta), -1)
        factors = results[:, 0]
        product = factors.prod(axis=0)
        if not inside.all():
            product *= np.exp((x * above).T @ self._log_up - (x * below).T @ self._log_down)
        ratios = results[:, 1:] / factors[:, None]
        return product, ratios[:, 0] if derivatives else ratios, ratios[:, -1] if derivatives else ratios, inside


class NormFactors(Field):
    """The product of each component's normalisation systematics."""

    def __init__(self, variations: Sequence[Variations | None], columns: Columns) -> None:
        self.size = len(variations)
        self._exponent: Morph | None = None
        up, down = np.ones((2, len(columns), self.size))
        for row, own in enumerate(variations):
            if own is None:
                continue
            at, names = columns.of_entries(own.nuisances), np.array(own.interpolations)
            is_code4 = names == "code4"
            up[at[is_code4], row], down[at[is_code4], row] = own.up[is_code4], own.down[is_code4]
            if not is_code4.all():
                self._exponent = self._exponent or Morph(np.zeros(self.size), len(columns))
                shifts = np.log(own.up[~is_code4, None]), np.log(own.down[~is_code4, None])
                self._exponent.vary_by_name(slice(row, row + 1), at[~is_code4], *shifts, names[~is_code4].tolist())
        used = np.flatnonzero(((up != 1) | (down != 1)).any(axis=1))
        self._code4 = _Code4(used, up[used], down[used]) if len(used) else None

    def at(self, theta: Floats, derivatives: int) -> Expansion:
        exponent = self._exponent.at(theta, derivatives) if self._exponent else None
        value = np.exp(exponent.value) if exponent else np.ones((len(theta), self.size))
        code4 = self._code4
        if code4:
            product, slopes, bends, inside = code4.at(theta, derivatives)
            value *= product
        memo: list[Floats] = []

        def log_jacobian() -> Floats:
            if not memo:
                memo.append(np.zeros((len(theta), self.size, theta.shape[1])))
                if code4:
                    memo[0][:, :, code4.columns] = slopes.transpose(1, 2, 0)
                if exponent:
                    memo[0] += exponent.jacobian
            return memo[0]

        def add_gradient(weights: Floats, out: Floats) -> None:
            weights = weights * value
            if exponent:
                exponent.add_gradient(weights, out)
            if code4:
                out[:, code4.columns] += np.einsum("jtc,tc->tj", slopes, weights)

        def add_curvature(weights: Floats, out: Floats) -> None:
            weights = weights * value
            out += outer(log_jacobian(), weights, log_jacobian())
            if exponent:
                exponent.add_curvature(weights, out)
            if code4:
                log_bends = np.einsum("jtc,tc->tj", bends - slopes * slopes, weights)
                out[:, code4.columns, code4.columns] += log_bends * inside.T

        return Expansion(value, lambda: log_jacobian() * value[:, :, None], add_gradient, add_curvature)
