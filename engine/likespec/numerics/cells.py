"""Places in a Hessian, whatever its storage."""

import numpy as np

from likespec.arrays import Indices


def selector(indices: Indices) -> slice | Indices:
    """A slice where one will do, since that makes a view and not a copy."""
    is_run = len(indices) > 0 and not np.count_nonzero(indices[1:] - indices[:-1] - 1)
    return slice(int(indices[0]), int(indices[-1]) + 1) if is_run else indices


def crossed(rows: Indices, columns: Indices) -> tuple[slice | Indices, ...]:
    """The index of these rows and columns in a stack of matrices."""
    row_selector, column_selector = selector(rows), selector(columns)
    if isinstance(row_selector, slice) or isinstance(column_selector, slice):
        return slice(None), row_selector, column_selector
    return slice(None), rows[:, None], columns


class Cells:
    """Made once by `block` or `cells`, and equal only to itself: a sparse Hessian remembers where they lie."""

    __slots__ = ("_flat", "columns", "index", "is_block", "is_scattered", "rows")

    def __init__(self, rows: Indices, columns: Indices, is_block: bool) -> None:
        self.rows, self.columns, self.is_block = rows, columns, is_block
        self.index = crossed(rows, columns) if is_block else (slice(None), rows, columns)
        self.is_scattered = not all(isinstance(part, slice) for part in self.index)
        self._flat: dict[int, Indices] = {}

    def flat(self, size: int) -> Indices:
        """Their positions in one flattened matrix, by which NumPy reaches them several times faster."""
        if size not in self._flat:
            self._flat[size] = (size * (self.rows[:, None] if self.is_block else self.rows) + self.columns).ravel()
        return self._flat[size]


def block(rows: Indices, columns: Indices) -> Cells:
    """Every pair of a row and a column. Values for it are (points, rows, columns)."""
    return Cells(rows, columns, True)


def cells(rows: Indices, columns: Indices) -> Cells:
    """The distinct pairs (rows[k], columns[k]). Values for them are (points, k)."""
    return Cells(rows, columns, False)
