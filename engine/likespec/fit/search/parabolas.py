"""What the parabolas of separate categories say of all their combinations. Every first axis runs over data sets."""

from collections.abc import Iterable

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.objective import SAME_DEPTH
from likespec.numerics.curvature import SLIGHT_DAMPING
from likespec.spec.limits import MAX_COMBINATIONS

_MOST_PARTIAL = 20 * MAX_COMBINATIONS  # unfinished combinations of one data set that are kept in mind


def profiled(hessians: Floats, is_kept: Mask) -> Floats:
    """Among some parameters, with the others set free."""
    hessians = np.nan_to_num(hessians)
    own, mixed = (hessians[:, ~is_kept][:, :, columns] for columns in (~is_kept, is_kept))
    scale = _damped(own)
    mixed = mixed / scale[..., None]
    return hessians[:, is_kept][:, :, is_kept] - mixed.mT @ np.linalg.solve(own, mixed)


def _damped(hessians: Floats) -> Floats:
    """Scale them in place to a diagonal just above 1, and give the scales."""
    diagonal = np.einsum("tii->ti", hessians)
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    hessians /= scale[:, None] * scale[:, :, None]
    diagonal[...] = 1 + SLIGHT_DAMPING
    return scale


def widest_roots(present: Floats, losses: Iterable[tuple[Indices, Floats]]) -> Floats:
    """R, where R Rᵀ is at least the covariance of every combination; NaN if some may leave a direction unmeasured.

    `present` is the Hessian of one. A loss has the parameters of a category, and what each choice takes from it there.
    """
    scale = _damped(present := present.copy())
    roots = _inverse_roots(present) / scale[..., None]
    left = np.tile(np.eye(roots.shape[1]), (len(roots), 1, 1))
    for entries, each in losses:
        basis, triangle = np.linalg.qr(np.nan_to_num(roots[:, entries].mT))
        most = np.zeros_like(triangle)
        for loss in np.nan_to_num(each).swapaxes(0, 1):
            levels, axes = np.linalg.eigh(triangle @ loss @ triangle.mT - most)
            most += axes * np.maximum(levels, 0)[:, None] @ axes.mT
        left -= basis @ most @ basis.mT
    return roots @ _inverse_roots(left)


def _inverse_roots(matrices: Floats) -> Floats:
    levels, axes = np.linalg.eigh(matrices)
    return axes / np.sqrt(np.where(levels > 0, levels, np.nan))[:, None]


def contenders(costs: Floats, pulls: Floats) -> tuple[Indices, Indices, Floats, Mask]:
    """The combinations with Σa − |Σd|² < 0, by branch and bound: the data set, the choices and that floor of each.

    The categories that are left can lengthen Σd at no less than the cost of their cheapest steps, a/|d|, taken in turn.
    The last result marks the data sets that have too many.
    """
    count, categories, choices = costs.shape
    lengths, is_endless = np.linalg.norm(pulls, axis=3), np.zeros(count, dtype=bool)
    sets, picks, cost, pull = np.arange(count), np.empty((count, 0), int), np.zeros(count), 0 * pulls[:, 0, 0]
    for done in range(categories):
        cost = (cost[:, None] + costs[sets, done]).ravel()
        pull = (pull[:, None] + pulls[sets, done]).reshape(len(cost), pulls.shape[3])
        picks = np.column_stack([picks.repeat(choices, axis=0), np.tile(np.arange(choices), len(sets))])
        sets, left = sets.repeat(choices), (categories - done - 1) * choices
        prices, steps = (part[:, done + 1 :].reshape(count, left) for part in (costs, lengths))
        order = np.argsort(prices / steps, axis=1)
        paid, gone = (np.cumsum(np.take_along_axis(part, order, axis=1), axis=1) for part in (prices, steps))
        length = np.linalg.norm(pull, axis=1)
        floors = cost - length**2
        for step in range(left):
            floors = np.minimum(floors, cost + paid[sets, step] - (length + gone[sets, step]) ** 2)
        is_kept = floors < -SAME_DEPTH
        is_endless |= np.bincount(sets[is_kept], minlength=count) > (_MOST_PARTIAL if left else MAX_COMBINATIONS)
        sets, picks, cost, pull, floors = (
            part[is_kept & ~is_endless[sets]] for part in (sets, picks, cost, pull, floors)
        )
    return sets, picks, floors, is_endless
