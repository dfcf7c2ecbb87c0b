"""The Fisher information, which gives the errors where a kink moves with a parameter.

The Hessian misses the spike of curvature in the kink itself, but the variance of the score does not.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from likespec.arrays import Floats, Mask
from likespec.fit.breaks import break_slopes
from likespec.fit.objective import Minimum, Objective
from likespec.model.breaks import Severity
from likespec.model.term import Dataset, Order
from likespec.numerics.curvature import Curvature, DenseCurvature

_ASIDE = 1e-7  # in spans: enough to take a break off the datum that it rests on
_SAME_DIRECTION = 1e-6  # the slopes of breaks are differences, and no better than this


def moving_steps(objective: Objective, point: Floats) -> Mask:
    """The free parameters that move a step, such as an end point, inside the range of the data.

    Their estimates converge as 1/n and are not normal, so they have no parabolic error and Wilks' theorem fails.
    """
    return np.asarray(break_slopes(objective, point, Severity.STEP).any(axis=0))


@np.errstate(all="ignore")
def with_fisher_information(minimum: Minimum) -> Minimum:
    """The minimum with the information as its curvature and with its steps held, if any break moves."""
    objective, point = minimum.objective, minimum.point
    speeds = np.abs(break_slopes(objective, point, Severity.KINK)).max(axis=0, initial=0)
    if not speeds.any():
        return minimum
    everything = np.arange(len(point))
    matrix = minimum.curvature.among(everything)
    if not minimum.edges:
        # The information jumps where a break passes a row or the edge of a bin. The side that has less counts.
        moves = np.where(everything[speeds > 0, None] == everything, _ASIDE / speeds, 0)
        sides = [_information(objective, aside).among(everything) for aside in point + np.vstack([moves, -moves])]
        matrix = min(sides, key=lambda side: np.nan_to_num(np.log1p(side.diagonal()[objective.free]).sum(), nan=np.inf))
    # Each step takes one parameter away, which follows the others so that the step stays where it is.
    steps = break_slopes(objective.holding(minimum.at_bound), point, Severity.STEP) / np.where(speeds > 0, speeds, 1)
    if steps.any():
        triangle, order = qr(steps, mode="r", pivoting=True)
        rank = np.count_nonzero(np.abs(triangle.diagonal()) > _SAME_DIRECTION * abs(triangle[0, 0]))
        units, follows = np.where(speeds > 0, speeds, 1)[order], np.eye(len(point))
        response = -np.linalg.solve(triangle[:rank, :rank], triangle[:rank, rank:]) * units[rank:] / units[:rank, None]
        follows[order[:rank]] = 0
        follows[np.ix_(order[:rank], order[rank:])] = response
        matrix, objective = follows.T @ np.nan_to_num(matrix) @ follows, objective.holding(order[:rank])
    curvature = DenseCurvature(matrix, point, objective.likelihood.separable)
    return replace(minimum, objective=objective, curvature=curvature)


def _information(objective: Objective, point: Floats) -> Curvature:
    """The Gauss-Newton Hessian on Asimov data. A sum of squares needs none, nor a term without parameters."""
    pairs = objective.likelihood.pairs(objective.data)
    expected = Dataset(data if t.is_sum_of_squares or not len(t.parameters) else t.asimov(point) for t, data in pairs)
    return objective.on(expected).at(point, Order.GAUSS_NEWTON).curvature
