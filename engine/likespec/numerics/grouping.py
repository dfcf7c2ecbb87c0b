"""Sums of rows into groups."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from likespec.arrays import Floats, Indices

_SHORTEST_TILE = 32  # groups that come round in order are summed without a product, if they are so many
_DENSE_LIMIT = 40_000  # below this a dense product is as fast, and spares the import of scipy.sparse


def spans(lengths: Sequence[int]) -> list[slice]:
    """Slices of these lengths, end to end."""
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(lengths, initial=0))]


class Grouping:
    """Row r belongs to group `groups[r]`, or to none if that is −1. Rows are axis 1; axis 0 is the batch."""

    def __init__(self, groups: Indices, size: int) -> None:
        self.groups, self.size = groups, size
        rows = np.flatnonzero(groups >= 0)
        self._is_complete = len(rows) == len(groups)
        self._is_dense = size * len(groups) <= _DENSE_LIMIT
        self._is_tiled = size >= _SHORTEST_TILE and np.array_equal(groups, np.arange(len(groups) // size * size) % size)
        self._matrix: Any
        if self._is_dense:
            self._matrix = np.zeros((size, len(groups)))
            self._matrix[groups[rows], rows] = 1
        else:
            from scipy.sparse import csr_array

            self._matrix = csr_array((np.ones(len(rows)), (groups[rows], rows)), shape=(size, len(groups)))

    def sum(self, values: Floats) -> Floats:
        """(batch, rows) to (batch, groups)."""
        if self._is_tiled and len(values) > 1:
            return values.reshape(len(values), -1, self.size).sum(axis=1)
        return values @ self._matrix.T if self._is_dense else (self._matrix @ values.T).T

    def weighted_sum(self, weights: Floats | None, matrices: Floats) -> Floats:
        """Σ_r w[t, r] M[t, r, j] over the rows r of each group, as (batch, groups, columns)."""
        if self._is_tiled and len(matrices) > 1 and weights is None:
            return matrices.reshape(len(matrices), -1, self.size, matrices.shape[2]).sum(axis=1)
        if self._is_dense and len(matrices) > 1 and 4 * matrices.shape[2] < self.size:  # one product for the batch
            columns = matrices.mT if weights is None else matrices.mT * weights[:, None]
            sums = columns.reshape(len(matrices) * matrices.shape[2], len(self.groups)) @ self._matrix.T
            return sums.reshape(*columns.shape[:2], self.size).mT
        if self._is_dense:
            return (self._matrix if weights is None else self._matrix * weights[:, None]) @ matrices
        if weights is None:
            weights = np.ones((1, len(self.groups)))
        weights = np.broadcast_to(weights, (max(len(weights), len(matrices)), len(self.groups)))
        sums = np.empty((len(weights), self.size, matrices.shape[2]))
        weighted = self._matrix.copy()
        for i, row_weights in enumerate(weights):
            weighted.data = row_weights[weighted.indices]
            sums[i] = weighted @ matrices[i % len(matrices)]
        return sums

    def spread(self, values: Floats) -> Floats:
        """Each row's group's value, and 0 for a row of no group."""
        spread = values.take(self.groups, axis=1) if self.size else np.zeros((len(values), len(self.groups)))
        return spread if self._is_complete else np.where(self.groups >= 0, spread, 0.0)
