"""The one interface of everything that a channel's expectation is made of."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from likespec.arrays import Floats

_WORTH_SYMMETRY = 200  # columns; for fewer, sorting the rows by sign costs as much as it saves

Accumulator = Callable[[Floats, Floats], None]


class Expansion:
    """A field f around a batch of points. Derivatives are computed when asked for, up to the order given to `at`.

    - `value`: (points, size).
    - `jacobian`: (points, size, columns), or with a first axis of 1 if it is the same at all points. Read-only.
    - `add_gradient(w, out)` adds Σᵢ wᵢ ∂fᵢ to `out`, (points, columns), without forming the Jacobian.
    - `add_curvature(w, out)` adds Σᵢ wᵢ ∂²fᵢ to `out`, (points, columns, columns).
    """

    __slots__ = ("_jacobian", "_make_jacobian", "add_curvature", "add_gradient", "value")

    def __init__(
        self, value: Floats, jacobian: Callable[[], Floats], add_gradient: Accumulator, add_curvature: Accumulator
    ) -> None:
        self.value = value
        self.add_gradient = add_gradient
        self.add_curvature = add_curvature
        self._make_jacobian = jacobian
        self._jacobian: Floats | None = None

    @property
    def jacobian(self) -> Floats:
        if self._jacobian is None:
            self._jacobian = self._make_jacobian()
        return self._jacobian


class Field(ABC):
    """A vector function of a term's columns."""

    size: int

    @abstractmethod
    def at(self, theta: Floats, derivatives: int) -> Expansion:
        """`theta` is (points, columns), and `derivatives` is the highest order that will be asked for."""


def outer(left: Floats, weights: Floats, right: Floats) -> Floats:
    """Σ_r L[t, r, i] w[t, r] R[t, r, j], as (points t, i, j)."""
    if left is right and len(weights) == len(left) == 1 and left.shape[2] >= _WORTH_SYMMETRY:
        return _symmetric_outer(left[0], weights[0])[None]
    return (left * weights[:, :, None]).mT @ right


def _symmetric_outer(rows: Floats, weights: Floats) -> Floats:
    """NumPy computes only half of a product XᵀX."""
    scaled, is_negative = rows * np.sqrt(np.abs(weights))[:, None], weights < 0
    if not is_negative.any():
        return scaled.T @ scaled
    positive, negative = scaled[~is_negative], scaled[is_negative]
    total = positive.T @ positive
    total -= negative.T @ negative
    return total


def add_symmetrised(matrix: Floats, out: Floats) -> None:
    out += matrix
    out += matrix.mT
