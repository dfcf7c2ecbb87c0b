"""Covariances, kept as a square root because they may have tens of thousands of rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from likespec.arrays import Floats, Indices


class Root(Protocol):
    """A matrix R of (parameters, width), for a covariance RRᵀ. Its columns are independent moves by one error."""

    @property
    def width(self) -> int: ...

    def whitened(self, gradients: Floats) -> Floats:
        """gR for each row g: its slopes along those moves."""

    def coloured(self, steps: Floats) -> Floats:
        """zRᵀ for each row z: the change of the parameters by so much of each move."""

    def rows(self, entries: Indices, weights: Floats | None = None) -> Floats:
        """R[entries], or weights @ R[entries]. Columns of zeros may be left out."""

    def among(self, entries: Indices) -> Floats:
        """Those rows and columns of RRᵀ."""

    def variances(self) -> Floats:
        """diag RRᵀ."""


class DenseRoot:
    def __init__(self, matrix: Floats) -> None:
        self._matrix, self.width = matrix, matrix.shape[1]

    def whitened(self, gradients: Floats) -> Floats:
        return gradients @ self._matrix

    def coloured(self, steps: Floats) -> Floats:
        return steps @ self._matrix.T

    def rows(self, entries: Indices, weights: Floats | None = None) -> Floats:
        return self._matrix[entries] if weights is None else weights @ self._matrix[entries]

    def among(self, entries: Indices) -> Floats:
        rows = self._matrix[entries]
        return rows @ rows.T

    def variances(self) -> Floats:
        return np.vecdot(self._matrix, self._matrix)


@dataclass(frozen=True, eq=False)
class Covariance:
    """RRᵀ + diag(lone). The rows of held parameters are 0."""

    root: Root
    lone: Floats

    @cached_property
    def errors(self) -> Floats:
        return np.sqrt(self.root.variances() + self.lone)

    def whole_root(self) -> Root:
        """A root that takes in `lone` too."""
        if not len(separate := np.flatnonzero(self.lone)):
            return self.root
        everything = np.arange(len(self.lone))
        columns = np.sqrt(self.lone)[:, None] * (everything[:, None] == separate)
        return DenseRoot(np.hstack([self.root.rows(everything), columns]))

    def times(self, vectors: Floats) -> Floats:
        """The product with each row of `vectors`."""
        return self.root.coloured(self.root.whitened(vectors)) + vectors * self.lone

    def rows(self, entries: Indices) -> Floats:
        """As (entries, parameters)."""
        return self.times(1.0 * (entries[:, None] == np.arange(len(self.lone))))

    def among(self, entries: Indices) -> Floats:
        matrix = self.root.among(entries)
        matrix.flat[:: len(matrix) + 1] += self.lone[entries]
        return matrix

    def propagated(self, jacobian: Floats, entries: Indices | None = None) -> Floats:
        """√diag(J C Jᵀ), the errors of functions whose Jacobian J is (functions, parameters or these entries)."""
        used = np.flatnonzero((self.errors if entries is None else self.errors[entries]) * jacobian.any(axis=0) > 0)
        entries, slopes = used if entries is None else entries[used], jacobian[:, used]
        whitened = self.root.rows(entries, slopes)
        return np.sqrt(np.vecdot(whitened, whitened) + slopes**2 @ self.lone[entries])
