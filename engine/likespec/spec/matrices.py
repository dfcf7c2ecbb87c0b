"""Matrices, written as rows or read from a file."""

import numpy as np

from likespec.arrays import Floats
from likespec.io.data.python_objects import HeldHistogram
from likespec.spec.files import sole_path
from likespec.spec.items import Item, attempt_each, counted
from likespec.spec.limits import LARGEST, check_magnitude
from likespec.spec.scope import Scope, plain_numbers

# Published covariances are rounded entry by entry. This is a difference of correlation coefficients.
_ASYMMETRY = 1e-5
# A Cholesky pivot of a correlation matrix below this is rounding noise: the matrix is singular.
_LEAST_PIVOT = 1e-7


def read_matrix(item: Item, scope: Scope, what: str, symmetric: bool = False, compact: bool = False) -> Floats:
    if isinstance(held := item["file"].value, HeldHistogram):
        if len(held.edges) != 2:
            raise item.mistake(f"{what} needs two axes, but this histogram has {len(held.edges)}")
        check_magnitude(item, held.contents)
        return held.contents
    if item.is_mapping:
        if not item["file"]:
            raise item.mistake(f"{what} is a list of rows, or {{file: ...}}")
        path = sole_path(item["file"], scope.names.files)
        stored = item["file"].read(scope.names.files.matrix, path, item["name"].value, symmetric, compact)
        if stored.dtype == float:  # single precision cannot be too large
            check_magnitude(item, stored)
        return stored
    matrix = plain_numbers(item.value)
    if matrix is not None and matrix.ndim == 2 and matrix.size and (np.abs(matrix) < LARGEST).all():
        return matrix
    rows = attempt_each(scope.constants, item, what)
    if not rows or any(row.ndim != 1 or not row.size for row in rows):
        raise item.mistake(f"{what} is a list of rows, such as [[1, 0], [0, 1]], or {{file: ...}}")
    for index, row in enumerate(rows):
        if len(row) != len(rows[0]):
            length = counted(len(row), "entry", "entries")
            raise item[index].mistake(f"row {index + 1} has {length}, but the first has {len(rows[0])}")
    return np.array(rows)


def read_side_rows(item: Item, subject: str, shape: tuple[int, int], scope: Scope) -> Floats:
    """A side of a systematic whose nuisance is a vector."""
    hint = "it needs a row for each entry of the vector, and a column for each bin"
    if item.is_mapping:
        for key in sorted(set(getattr(item.value, "written", item.value)) - {"file", "name", "description"}):
            raise item[key].key_mistake(f"'{key}' has no meaning here, since {subject} is a matrix", hint)
    elif not item.is_list:
        raise item.mistake(f"{subject} is a list of rows, or {{file: ...}}", hint)
    if (rows := read_matrix(item, scope, subject, compact=True)).shape != shape:
        needed = f"{counted(shape[0], 'row')} and {counted(shape[1], 'column')}"
        raise item.mistake(f"{subject} has {dimensions(rows)} in place of {needed}", hint)
    return rows


def read_symmetric(item: Item, scope: Scope, what: str) -> Floats:
    matrix = read_matrix(item, scope, what, symmetric=True)
    if matrix.shape[0] != matrix.shape[1]:
        raise item.mistake(f"{what} must be square, but this one has {dimensions(matrix)}")
    widths = np.sqrt(np.abs(np.diag(matrix)))
    uneven = np.abs(matrix - matrix.T) > _ASYMMETRY * np.outer(widths, widths)
    if uneven.any():
        i, j = map(int, np.unravel_index(uneven.argmax(), uneven.shape))
        one, other = (f"row {a + 1}, column {b + 1} is {matrix[a, b]:.10g}" for a, b in ((i, j), (j, i)))
        raise item.entry(i).entry(j).mistake(f"{what} must be symmetric, but {one} and {other}")
    return (matrix + matrix.T) / 2


def check_positive_definite(item: Item, matrix: Floats, subject: str) -> None:
    from scipy.linalg.lapack import dpotrf

    variances = np.diag(matrix)
    if (variances <= 0).any():
        row = int(np.argmax(variances <= 0))
        cause = f"its diagonal is {variances[row]:.10g} in row {row + 1}"
        raise item.entry(row).mistake(f"{subject} is not positive definite: {cause}")
    widths = np.sqrt(variances)
    factor, failed_row = dpotrf(matrix / np.outer(widths, widths))
    if failed_row or np.diag(factor).min() < _LEAST_PIVOT:
        row = failed_row or int(np.diag(factor).argmin()) + 1
        cause = f"row {row} is too strongly correlated with the rows before it"
        raise item.mistake(f"{subject} is not positive definite: {cause}")


def dimensions(matrix: Floats) -> str:
    return f"{counted(matrix.shape[0], 'row')} and {counted(matrix.shape[1], 'column')}"
