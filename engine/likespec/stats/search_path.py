"""How quickly a signal turns into another as its position moves.

Without a signal, the local significance Z(m) is a normal process of unit variance. The angle between two positions is
the arc cosine of the correlation of their Z. Summed along the range, it is the length that sets both the spacing of a
search and the number of upcrossings (Davies, Biometrika 74 (1987) 33).
"""

import math
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.fit.objective import Objective
from likespec.model.term import Dataset, Order
from likespec.numerics.curvature import FAINT_DAMPING
from likespec.problems import InferenceError
from likespec.stats.expected import NO_INFORMATION

_FIRST_NODES = 17
_FINEST = 2.0**-20  # of the range; what still turns within this is a jump
_MOST_NODES = 20_000
_LARGEST_ANGLE = 0.2  # chords then fall short of the arc by 0.3% for a normal peak
_MIMICKED = 1e-8  # of the information on a signal; if other parameters leave less, the rest may be the damping's
_SMALL_SIGNAL = 0.1  # conditional errors, to which the response is still linear


class _Node(NamedTuple):
    point: Floats  # without a signal
    direction: Floats  # the signal, less what the other parameters can mimic
    error: float  # of the parameter of interest
    bump: Dataset  # the Asimov data of a small signal


class SearchPath:
    """`null` is the fit without a signal, and `objective` frees what that fit frees."""

    def __init__(self, objective: Objective, null: Floats, poi: int, over: int, ends: list[float]) -> None:
        self._objective, self._null, self._poi, self._over = objective, null, poi, over
        self.positions, angles = [ends[0]], [0.0]
        waiting = [(position, self._node(position)) for position in np.linspace(ends[1], ends[0], _FIRST_NODES)]
        last = waiting.pop()[1]
        while waiting:
            position, node = waiting[-1]
            angle = self._angle(last, node)
            if angle > _LARGEST_ANGLE and position - self.positions[-1] > _FINEST * (ends[1] - ends[0]):
                middle = (position + self.positions[-1]) / 2
                waiting.append((middle, self._node(middle)))
                continue
            last = waiting.pop()[1]
            self.positions.append(position)
            angles.append(angle)
            if len(angles) > _MOST_NODES:
                raise InferenceError("the range holds thousands of independent positions; search it in parts")
        self._arc = np.cumsum(angles)
        self.length = float(self._arc[-1])
        if last is None and not self.length:
            raise InferenceError(
                "a search needs a signal that grows in proportion to the parameter of interest, over a background, "
                "somewhere in the range"
            )

    def spaced(self, angle: float) -> Floats:
        """Positions from end to end that are at most this angle apart."""
        steps = np.linspace(0, self.length, math.ceil(self.length / angle) + 1)
        inner = np.interp(steps[1:-1], self._arc, self.positions)
        return np.unique([self.positions[0], *inner, self.positions[-1]])

    def signal(self, position: float, z: float) -> tuple[Floats, Floats] | None:
        """The points without and with a signal there of about this significance."""
        if (node := self._node(position)) is None:
            return None
        return node.point, node.point + z * node.error * (np.arange(len(node.point)) == self._poi)

    def _node(self, position: float) -> _Node | None:
        """None where the data cannot see a signal."""
        likelihood, point = self._objective.likelihood, self._null.copy()
        point[self._over] = position
        curvature = self._objective.on(likelihood.asimov(point)).at(point, Order.GAUSS_NEWTON).curvature
        active = self._objective.free & ~self._objective.at_bound(point) & (curvature.diagonal > 0)
        factor, row = curvature.factor(active, FAINT_DAMPING), curvature.row(self._poi)
        if not factor.is_positive:
            return None
        direction = -factor.solve(row)
        direction[self._poi] = 1
        information = row @ direction
        if not _MIMICKED * row[self._poi] < information < math.inf or information < NO_INFORMATION:
            return None
        signal = point.copy()
        signal[self._poi] = _SMALL_SIGNAL / math.sqrt(row[self._poi])
        return _Node(point, direction, information**-0.5, likelihood.asimov(signal))

    def _response(self, test: _Node, truth: _Node) -> float:
        """The score is linear in the data, so its shift under a small signal is proportional to a covariance."""
        moving = test.direction != 0
        gradient = self._objective.on(truth.bump).at(test.point, Order.GRADIENT).gradient
        return -float(gradient[moving] @ test.direction[moving])

    def _angle(self, a: _Node | None, b: _Node | None) -> float:
        if a is None or b is None:
            return 0.0 if a is b else math.pi / 2
        there, back = (np.divide(self._response(x, y), self._response(y, y)) for x, y in ((a, b), (b, a)))
        squared = there * back
        return math.acos(math.copysign(math.sqrt(min(squared, 1)), there)) if squared > 0 else math.pi / 2
