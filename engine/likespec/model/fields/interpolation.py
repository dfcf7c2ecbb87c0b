"""Systematic variations between and beyond their values at θ = ±1.

Every scheme but code 4 is a straight line plus an even function: with Δ₊ and Δ₋ the shifts at ±1,
Δ(θ) = θ (Δ₊ − Δ₋)/2 + e(θ) (Δ₊ + Δ₋)/2, applied to a template or to the logarithm of a factor.
The codes are HistFactory's (Cranmer et al., CERN-OPEN-2012-016, section 4.1).
"""

from collections.abc import Callable, Sequence

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.io.histfactory import code4_coefficients
from likespec.model.fields.field import Expansion, Field, outer
from likespec.model.parameters import Columns
from likespec.spec.types import Variations

Even = Callable[[Floats], tuple[Floats, Floats, Floats]]  # e, e′ and e″
_SYMMETRIC = 1e-14  # a smaller even part, as a share of the shift, is rounding and must not make a kink


def _kinked(x: Floats) -> tuple[Floats, Floats, Floats]:
    return np.abs(x), np.sign(x), np.zeros_like(x)


def _parabolic(x: Floats) -> tuple[Floats, Floats, Floats]:
    """θ² for |θ| ≤ 1, and 2|θ| − 1 beyond."""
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
    """f[r] = nominal[r] + Σⱼ (odd[r, j] θⱼ + Σₛ evenₛ[r, j] R eₛ(θⱼ/R)), for rows r and schemes s of reach R."""

    def __init__(self, nominal: Floats, width: int) -> None:
        self.size = len(nominal)
        self._nominal = nominal
        self._odd = np.zeros((self.size, width))
        self._even: dict[tuple[Even, float], Floats] = {}

    def vary(self, rows: slice, columns: Indices, up: Floats, down: Floats, scheme: tuple[Even, float]) -> None:
        """`up` and `down` are the shifts at ±1, as (columns, rows)."""
        self._odd[rows, columns] += (up - down).T / 2
        even = (up + down).T / 2
        if (np.abs(even) > _SYMMETRIC * np.abs(up.T)).any():
            if scheme not in self._even:
                self._even[scheme] = np.zeros_like(self._odd)
            self._even[scheme][rows, columns] += even

    def vary_by_name(self, rows: slice, columns: Indices, up: Floats, down: Floats, names: Sequence[str]) -> None:
        for name in set(names):
            alike = slice(None) if len(set(names)) == 1 else np.array(names) == name
            self.vary(rows, columns[alike], up[alike], down[alike], SCHEMES[name])

    def at(self, theta: Floats, derivatives: int) -> Expansion:
        value = theta @ self._odd.T + self._nominal
        parts = []
        for (even, reach), matrix in self._even.items():
            level, slope, curvature = even(theta if reach == 1 else theta / reach)
            value += (level if reach == 1 else reach * level) @ matrix.T
            parts.append((matrix, slope, curvature, reach))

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
            for matrix, _, curvature, reach in parts:
                np.einsum("tii->ti", out)[...] += (weights @ matrix) * curvature / reach

        return Expansion(value, jacobian, add_gradient, add_curvature)


class _Code4:
    """The factors κ(θⱼ) of every component and nuisance, as one product of powers of θ with coefficients."""

    def __init__(self, columns: Indices, up: Floats, down: Floats) -> None:
        """`up` and `down` are (columns, components)."""
        self.columns = columns
        self._log_up, self._log_down = np.log(up), np.log(down)
        # Rows: the powers of θ, which are zero outside ±1, and whether θ is above and below. Out there the
        # polynomial is switched to 1, and its derivatives to those of the exponential that takes over.
        tables = np.zeros((3, len(columns), 9, up.shape[1]))
        tables[0, :, :7], tables[0, :, 7:] = code4_coefficients(up, down).swapaxes(0, 1), 1
        for order in (1, 2):
            tables[order, :, :6] = tables[order - 1, :, 1:7] * np.arange(1, 7)[:, None]
            tables[order, :, 7], tables[order, :, 8] = self._log_up**order, (-self._log_down) ** order
        self._tables = tables

    def at(self, theta: Floats, derivatives: int) -> tuple[Floats, Floats]:
        """Their product, and κ′/κ and κ″/κ as (order, columns, points, components)."""
        x = theta.T[self.columns]
        basis = np.empty((9, *x.shape))
        basis[7], basis[8] = x >= 1, x <= -1
        basis[0] = 1 - basis[7] - basis[8]
        basis[1] = x * basis[0]
        basis[2] = basis[1] * basis[1]
        np.multiply(basis[1:3], basis[2], out=basis[3:5])
        np.multiply(basis[3:5], basis[2], out=basis[5:7])
        results = basis.transpose(1, 2, 0) @ self._tables[: derivatives + 1]
        product = np.multiply.reduce(results[0])
        if np.count_nonzero(basis[0]) < x.size:
            product *= np.exp((x * basis[7]).T @ self._log_up - (x * basis[8]).T @ self._log_down)
        return product, np.divide(results[1:], results[0], out=results[1:])


class NormFactors(Field):
    """f[c] = Πⱼ κ[c, j](θⱼ), for components c. Every scheme but code 4 is a Morph of ln κ."""

    def __init__(self, variations: Sequence[Variations | None], columns: Columns) -> None:
        self.size = len(variations)
        self._exponent: Morph | None = None
        up, down = np.ones((2, len(columns), self.size))
        for row, norms in enumerate(variations):
            if norms is None:
                continue
            at, names = columns.of_entries(norms.nuisances), np.array(norms.interpolations)
            is_code4 = names == "code4"
            up[at[is_code4], row], down[at[is_code4], row] = norms.up[is_code4], norms.down[is_code4]
            if not is_code4.all():
                self._exponent = self._exponent or Morph(np.zeros(self.size), len(columns))
                shifts = np.log(norms.up[~is_code4, None]), np.log(norms.down[~is_code4, None])
                self._exponent.vary_by_name(slice(row, row + 1), at[~is_code4], *shifts, names[~is_code4].tolist())
        used = np.flatnonzero(((up != 1) | (down != 1)).any(axis=1))
        self._code4 = _Code4(used, up[used], down[used]) if len(used) else None

    def at(self, theta: Floats, derivatives: int) -> Expansion:
        exponent = self._exponent.at(theta, derivatives) if self._exponent else None
        value = np.exp(exponent.value) if exponent else np.ones((len(theta), self.size))
        code4 = self._code4
        if code4:
            product, ratios = code4.at(theta, derivatives)
            value *= product
        memo: list[Floats] = []

        def log_jacobian() -> Floats:
            if exponent and not code4:
                return exponent.jacobian
            if not memo:
                memo.append(np.zeros((len(theta), self.size, theta.shape[1])))
                if code4:
                    memo[0][:, :, code4.columns] = ratios[0].transpose(1, 2, 0)
                if exponent:
                    memo[0] += exponent.jacobian
            return memo[0]

        def add_gradient(weights: Floats, out: Floats) -> None:
            weights = weights * value
            if exponent:
                exponent.add_gradient(weights, out)
            if code4:
                out[:, code4.columns] += np.vecdot(ratios[0], weights).T

        def add_curvature(weights: Floats, out: Floats) -> None:
            weights = weights * value
            out += outer(log_jacobian(), weights, log_jacobian())
            if exponent:
                exponent.add_curvature(weights, out)
            if code4:
                out[:, code4.columns, code4.columns] += np.vecdot(ratios[1] - ratios[0] ** 2, weights).T

        return Expansion(value, lambda: log_jacobian() * value[:, :, None], add_gradient, add_curvature)
