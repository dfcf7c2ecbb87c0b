"""Where a function over the whole line varies, and on what scale, found from its values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, Program
from likespec.numerics import TINY

_RUNG_RATIO = 4.0  # between the distances of two neighbouring edges from their mark
_OFFSETS = np.array([-1.0, 1.0])[:, None] * _RUNG_RATIO ** np.arange(-50, 51)
_FURTHEST = 1e13  # times the largest scale: the end of a tail that never reaches 0
_LAST_STRETCH = 100  # the horizon is so many times nearer, so that what lies beyond it shows a divergence
_CHANGE = 0.3  # a function's scale is the distance over which it changes by this share
_LEAST_MASS = 1e-9  # of the first peak's; the first panel may hold so much without being resolved
_ROUNDING = 1e-14  # of a mark; a nearer point is the mark itself
_HIGHEST = 1e250  # stands for a pole, and can still be multiplied by a distance


class Outline(NamedTuple):
    edges: Floats  # of panels that no peak can hide in; the function is negligible outside
    marks: Floats
    steps: Floats
    finest: float  # the smallest scale; 0 if the function has steps
    horizon: float  # beyond this distance from 0, an integral must have nothing left


class Outliner:
    """`steps` and `peaks` are expressions of the scalars; `knots` are fixed steps."""

    def __init__(
        self, pdf: Node, x: Node, scalars: Sequence[Node], steps: list[Node], peaks: list[Node], knots: Floats
    ) -> None:
        self._pdf = Program([pdf], [x, *scalars])
        self._marks = Program([*steps, *peaks], scalars)
        self._step_count, self._knots = len(steps), knots

    def __call__(self, scalars: Sequence[float], span: float) -> Outline:
        """`span` is the scale to take for a function that shows none."""
        found = np.array(self._marks(scalars), dtype=float)
        found[~np.isfinite(found)] = 0
        steps = np.concatenate([found[: self._step_count], self._knots])
        marks = np.unique(found) if len(found) or len(self._knots) else np.zeros(1)
        points = (marks[:, None, None] + _OFFSETS).reshape(-1, _OFFSETS.shape[1])
        values = np.abs(np.broadcast_to(self._pdf([points, *scalars])[0], points.shape)).clip(0, _HIGHEST)
        origins = np.repeat(marks, 2)
        ladders = list(map(_ladder, origins, points, values))
        scales = [abs(ladder[0] - mark) for mark, ladder in zip(origins, ladders, strict=True) if len(ladder)]
        furthest = _FURTHEST * max([*scales, np.abs(marks).max(initial=0)] if scales else [span])
        flat = [[np.sign(side[-1]) * furthest] for side, along in zip(points, values, strict=True) if along[-1] != 0]
        rungs = np.unique(np.concatenate([np.empty(0), *ladders, *flat]).clip(-furthest, furthest))
        edges = np.unique(np.concatenate([marks, self._knots, _without_overlaps(rungs, marks)]))
        finest = 0.0 if len(steps) else min(scales, default=0.0)
        return Outline(edges, np.union1d(marks, self._knots), steps, finest, furthest / _LAST_STRETCH)


def _without_overlaps(rungs: Floats, marks: Floats) -> Floats:
    """The ladders of several marks overlap. One rung for each `_RUNG_RATIO` from the nearest mark is enough."""
    if len(marks) < 2 or not len(rungs):
        return rungs
    nearest = np.abs(rungs[:, None] - marks).argmin(axis=1)
    offsets = rungs - marks[nearest]
    levels = np.round(np.log(np.abs(offsets) + TINY) / np.log(_RUNG_RATIO))
    is_new = (np.diff(nearest) != 0) | (np.diff(np.sign(offsets)) != 0) | (np.diff(levels) != 0)
    return np.append(rungs[np.append(True, is_new)], rungs[-1])


def _ladder(mark: float, points: Floats, values: Floats) -> Floats:
    """Of points ever further to one side of a mark, those from where the function has changed to where it is gone."""
    distances = np.abs(points - mark)
    apart = distances > _ROUNDING * abs(mark)
    points, values, distances = points[apart], values[apart], distances[apart]
    present = np.flatnonzero(values > 0)
    if not len(present):
        return points[:0]
    changed = ~(np.abs(values - values[0]) <= _CHANGE * np.maximum(values, values[0]))
    if values[0] == 0 or changed[1]:  # it rises from 0 or falls from a pole: start where it has some weight
        masses = np.nan_to_num(values * distances)
        falls = np.flatnonzero(masses[1:] < masses[:-1])
        changed &= masses > _LEAST_MASS * masses[falls[0]] if len(falls) else True
    return points[np.argmax(changed) : present[-1] + 2] if changed.any() else points[:0]
