"""What the batched minimisers share: fits in progress, slices that bound memory, BFGS steps and a line search."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.objective import Objective
from likespec.model.likelihood import Dataset, select
from likespec.model.term import Evaluation, Order

_FLOATS_AT_ONCE = 3_000_000
_MOST_HALVINGS = 12

Update = tuple[Floats, Floats, Floats]  # a step, the change of the gradient along it, and 1 / their product


class BatchMinima(NamedTuple):
    """One row for each fit. A value is inf where the data are impossible, and NaN where the fit failed."""

    points: Floats
    values: Floats
    converged: Mask


def batch_length(data: Dataset) -> int:
    return max((len(array) for own in data for array in own.values()), default=1)


def data_width(data: Dataset) -> int:
    """How many numbers one data set holds."""
    return sum(array.size // max(len(array), 1) for own in data for array in own.values())


def slices(objective: Objective, rows: Indices, order: Order) -> Iterator[Indices]:
    """These rows, in parts small enough to be evaluated at once."""
    size, width = len(objective.free), data_width(objective.data)
    each = 4 * size * (width + size) if order >= Order.POSITIVE else 40 * size + 10 * width
    length = max(_FLOATS_AT_ONCE // max(each, 1), 1)
    return (rows[first : first + length] for first in range(0, len(rows), length))


def evaluate(objective: Objective, rows: Indices, points: Floats, order: Order) -> Evaluation:
    """The data sets `rows` of the batch, each at its own point."""
    return objective.likelihood.evaluate(points, select(objective.data, rows), order)


def values_at(objective: Objective, points: Floats, rows: Indices | None = None) -> Floats:
    """The value of every data set, or of `rows`, at one point or each at its own."""
    points = np.atleast_2d(points)
    if rows is None:
        rows = np.arange(max(len(points), batch_length(objective.data)))
    points = np.broadcast_to(points, (len(rows), points.shape[1]))
    parts = slices(objective, np.arange(len(rows)), Order.VALUE)
    return np.concatenate([np.empty(0), *(evaluate(objective, rows[p], points[p], Order.VALUE).value for p in parts)])


def dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("ti,ti->t", left, right)


def bfgs_steps(gradient: Floats, updates: list[Update], first: Callable[[Floats], Floats] | None = None) -> Floats:
    """The two-loop recursion (Nocedal, Math. Comp. 35 (1980) 773).

    `first` multiplies by the inverse Hessian that the updates correct, if that is not the identity.
    """
    direction, shares = -gradient, []
    for step, change, weight in reversed(updates):
        shares.append(weight * dot(step, direction))
        direction -= shares[-1][:, None] * change
    if first:
        direction = first(direction)
    for (step, change, weight), share in zip(updates, reversed(shares), strict=True):
        direction += (share - weight * dot(change, direction))[:, None] * step
    return direction


def step_lengths(
    objective: Objective, rows: Indices, points: Floats, steps: Floats, values: Floats, slopes: Floats
) -> Floats:
    """For steps that were too long, a share of each that goes downhill, or 0 if there is none."""
    lengths, waiting = np.full(len(rows), 0.4), np.arange(len(rows))
    for attempt in range(_MOST_HALVINGS):
        trial = points[waiting] + lengths[waiting, None] * steps[waiting]
        rise = evaluate(objective, rows[waiting], trial, Order.VALUE).value - values[waiting]
        waiting = waiting[~(rise <= 1e-4 * lengths[waiting] * slopes[waiting])]
        if not len(waiting):
            break
        lengths[waiting] *= 0.4 if attempt < 4 else 0.1
    lengths[waiting] = 0
    return lengths
