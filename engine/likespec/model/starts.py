"""A point at which the likelihood is defined, near one at which it may not be."""

from collections.abc import Iterator

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.model.likelihood import Dataset, Likelihood

_MOST_SINGLE_MOVES = 40
_SIZES = (1.0, 1e3, 1e-3, 1e6, 1e-6, 1e9, 1e-9)
_STEPS = (
    0.1,
    1.0,
    -0.5,
    9.0,
    -2.0,
    99.0,
    -0.999,
    -1 + 1e-6,
    -1 + 1e-9,
    -1.0,
)  # the last are for a start in other units


def valid_start(
    likelihood: Likelihood, data: Dataset, start: Floats, free: Mask, lower: Floats, upper: Floats
) -> Floats | None:
    """`start` itself if it is valid: a yield that starts at zero or a peak that starts too narrow need not be."""
    for candidate in candidate_starts(start, free, likelihood.parameters.has_pull_term):
        point = np.where(free, np.clip(candidate, lower, upper), start)
        if np.isfinite(likelihood.value(point, data)):
            # A start of 0 says nothing of the units.
            sized = [np.where(free & (start == 0), np.clip(point * size, lower, upper), point) for size in _SIZES]
            return min(sized, key=lambda own: likelihood.value(own, data)) if point[start == 0].any() else point
    return None


def candidate_starts(start: Floats, free: Mask, has_pull_term: Mask) -> Iterator[Floats]:
    yield start
    size = np.where(start == 0, 1.0, start)
    positions = np.flatnonzero(free)[np.argsort(has_pull_term[free], kind="stable")][:_MOST_SINGLE_MOVES]
    for step in _STEPS:
        with np.errstate(over="ignore"):
            moved = np.nan_to_num(start + step * size)
        yield np.where(has_pull_term, start, moved)
        for position in positions:
            yield np.where(np.arange(len(start)) == position, moved, start)
