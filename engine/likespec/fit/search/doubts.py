"""Whether a fit may be in the wrong valley. A well-measured feature in a good fit has no rival, unless it recurs."""

from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.covariance import batch_covariance
from likespec.fit.minima import Minima
from likespec.fit.search.landscape import GENTLE_TURN, Landscape, along_axes, turns_around

CLEAR_WITHIN = 4.0  # errors. A peak that turns gently over so many is above ten standard deviations
COMES_BACK = 0.6 * np.pi  # a curve that turns by less in all has no second valley for data that lie near it
PLAIN_KINK = 0.2  # the slopes on both sides absorb most of a moving kink, and what is left turns much faster
_PLAIN_TURN = 0.35  # above twenty standard deviations
_PROBED_EVENTS = 128
_BENT_FITS_UP_TO = 4096  # numbers in a data set; the tails of peaks in larger samples bend without a second valley
_ENTANGLED = 1.5  # a suspect's error over its conditional error, above which others can mimic its feature
_WORTH_GAINING = 0.1  # of Z² of a feature, which a fit in another valley has to give up or find again


class Doubts(NamedTuple):
    """Where other parameters make up for a suspect, its valley is long and bent, and may dip again farther along."""

    is_doubtful: Mask  # (data sets, suspects)
    bent: Indices = np.empty(0, dtype=int)  # the data sets with such a valley
    along: Floats = np.empty(0)  # for each of them, the move to its far end


def significance_of(turn: Floats) -> Floats:
    """In standard deviations, of a normal peak that turns so far over CLEAR_WITHIN errors of its place."""
    return np.sqrt(3) * CLEAR_WITHIN / turn


def doubts(minima: Minima, landscape: Landscape, suspects: Indices) -> Doubts:
    objective, likelihood = minima.objective, minima.objective.likelihood
    is_doubtful = landscape.recurrent[suspects] | ~minima.converged[:, None]
    if not len(rows := np.nonzero(~is_doubtful.all(axis=1))[0]):
        return Doubts(is_doubtful)
    points, axes = minima.points[rows], along_axes(suspects, len(objective.free))
    if not minima.is_single:
        columns, scale = batch_covariance(objective.on(objective.data.take(rows)), points, suspects)
    elif (factor := (best := minima.best).curvature.factor(best.interior)).is_positive:
        columns, scale = np.array([[factor.solve(axis) for axis in axes]]), best.curvature.scale[suspects]
    else:
        return Doubts(np.ones_like(is_doubtful))
    errors = np.sqrt(np.vecdot(columns, axes))
    tangents = CLEAR_WITHIN * columns / errors[..., None]
    may_bend = objective.data.width <= _BENT_FITS_UP_TO
    moves = np.concatenate([tangents * axes, tangents], axis=1) if may_bend else tangents * axes
    angles = turns_around(objective, points, moves, _PROBED_EVENTS)
    turns, bends = angles[:, : len(suspects)], angles[:, len(suspects) :]
    is_doubtful[rows] |= ~(turns < np.where(likelihood.moving_breaks[suspects], PLAIN_KINK, GENTLE_TURN))
    # A clear feature may still be the wrong one, such as a side lobe, or a broad peak that has taken in background.
    # Real data may also hold a second peak that the model lacks, and that its one peak would fit better.
    is_checked = ((turns > _PLAIN_TURN) | (errors * scale > _ENTANGLED)).any(axis=1)
    is_checked |= likelihood.has_deviance or minima.is_single
    if len(checked := (is_checked & ~is_doubtful[rows].all(axis=1)).nonzero()[0]):
        misfit = likelihood.misfit(points[checked], objective.data.take(rows[checked]))
        if np.count_nonzero(misfit):
            significance = significance_of(turns[checked].max(axis=1))
            is_doubtful[rows[checked]] |= (misfit > _WORTH_GAINING * significance**2)[:, None]
    if not np.count_nonzero(is_bent := bends > COMES_BACK):
        return Doubts(is_doubtful)
    bent = np.flatnonzero(is_bent.any(axis=1))
    return Doubts(is_doubtful, rows[bent], tangents[bent, np.argmax(np.nan_to_num(bends[bent]), axis=1)])
