"""Points at which the likelihood is defined, as it may not be where a yield is zero or a peak too narrow."""

from collections.abc import Callable, Iterator

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.model.parameters import ParameterTable

_MOST_SINGLE_MOVES = 40  # parameters that are tried alone, the unconstrained ones first
_MOVES = (0.1, 1.0, -0.5, 9.0, -2.0, 99.0, -0.999, -1 + 1e-6, -1 + 1e-9, -1.0)  # in shares of the starting value
_UNITS = (1e3, 1e-3, 1e6, 1e-6, 1e9, 1e-9)  # a start of 0 says nothing of them


def valid_starts(
    table: ParameterTable,
    values: Callable[[Indices, Floats], Floats],
    points: Floats,
    free: Mask,
    lower: Floats,
    upper: Floats,
    around: Floats | None = None,
) -> tuple[Floats, Floats]:
    """For each row, the first valid point near `around` or else the spec's values, with its value; inf if none is.

    `values(rows, points)` evaluates some rows. Parameters that are not free keep the values in `points`.
    """
    points, found, rows = points.copy(), np.full(len(points), np.inf), np.arange(len(points))
    start = table.start if around is None else around
    for candidate in _candidates(table, start, free):
        is_unsized = free & (start == 0) & (candidate != 0)
        for unit in (1.0, *_UNITS) if is_unsized.any() else (1.0,):
            trials = np.where(free, np.clip(np.where(is_unsized, unit, 1) * candidate, lower, upper), points[rows])
            is_better = (trial := values(rows, trials)) < found[rows]
            points[rows[is_better]], found[rows[is_better]] = trials[is_better], trial[is_better]
            if np.isinf(found[rows]).all():
                break
        if not len(rows := rows[np.isinf(found[rows])]):
            break
    return points, found


def _candidates(table: ParameterTable, start: Floats, free: Mask) -> Iterator[Floats]:
    yield start
    positions = np.flatnonzero(free)[np.argsort(table.is_constrained[free], kind="stable")][:_MOST_SINGLE_MOVES]
    for move in _MOVES:
        with np.errstate(over="ignore"):
            moved = np.nan_to_num(start + move * np.where(start == 0, 1.0, start))
        yield np.where(table.is_constrained, start, moved)
        for position in positions:
            yield np.where(np.arange(len(start)) == position, moved, start)
