"""The closed curve on which a function of two coordinates is zero. It knows nothing of statistics.

Coordinates are such that the region is about one unit across. Each step lands on the curve at a set distance, and
counts only if a cubic through its ends also meets the curve halfway. At a corner the steps shrink, and then turn.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.numerics import TINY

# Points and gradients are complex numbers, x + iy.
Excess = Callable[[complex], tuple[float, complex]]

_ON_CURVE = 0.01  # in the function and in radians; the last Newton step squares it
# Towards the tip of a thin region the gradient shrinks. Where it has fallen to this share in one step, a point counts
# only if the function was seen to be negative, or at most so high.
_FLATTENED, _TOUCHING = 0.7, 1e-6
_ANGLE_RESOLUTION = 1e-5  # a bracket so narrow that holds no zero holds a jump
_HALFWAY_MISS = 2e-3  # how far the cubic may lie from the curve: the accuracy of the contour
_LEAST_DEPTH = 0.05  # that accuracy follows a steep function down to this distance
_WIDEST_ANGLE = 0.55  # between a step and the curve at its ends
_BRACKET = 0.1  # radians to either side of a good guess
_CORNER_STEP = 1e-3  # cutting a corner by so little stays within that accuracy
_SHORTEST_STEP = 1e-10  # in a hairpin too narrow to be taken as a corner
_FARTHEST = 1e5  # a curve that goes further is open
_MOST_STEPS = 4000  # a curve that takes more is ragged
_POINTS_PER_RADIAN = 40  # the polygon of a circle then lacks 1e-4 of its area
_MOST_ARC_POINTS = 50  # more than the widest turn of a step needs
_FIRST_STEP = 0.75  # turns by 45° on the unit circle
_LEFT_HOME, _AT_HOME = 10 * _CORNER_STEP, 2 * _CORNER_STEP  # a curve closes once it has gone so far and comes so near
_LAST_STRETCH = 1.3  # the step that closes the curve may be so much longer, which avoids a sliver
# The miss of a cubic grows as the fourth power of the step. The next step aims below the tolerance, within limits.
_SAFETY, _LEAST_GROWTH, _MOST_GROWTH, _RETREAT = 0.85, 0.7, 2, 0.4
_FINER_CORNER = 30  # by this factor the step around a corner shrinks when it fails, and grows back
_BEYOND_CORNER = 20  # times that step: the first one on the next side
_MOST_POLISH = 0.1  # a longer Newton step may land on another branch
_MOST_ATTEMPTS, _BISECT_EVERY = 60, 6  # for one point; Newton's steps may creep, so some attempts halve the bracket
# Headings in which to look beyond a corner: evenly around, and densely behind for hairpins.
_TURNS = math.pi - np.geomspace(0.01, 0.25, 6)
_AROUND = np.concatenate([-_TURNS, np.linspace(-2.7, 2.7, 19), _TURNS[::-1]]).tolist()


class Unclosed(Exception):
    """The curve could not be followed back to its start."""

    def __init__(self, point: complex, is_open: bool) -> None:
        self.point, self.is_open = point, is_open


class _Vertex(NamedTuple):
    point: complex
    heading: complex  # of unit length, with the region on its left
    depth: float = 1.0  # the distance over which the function changes by 1


def trace(excess: Excess, start: complex, outwards: complex) -> Floats:
    """The curve through `start` as a closed polygon of complex points, with the negative side on its left.

    `excess` gives a value and a gradient. It may jump to inf, and the gradient may be NaN.
    """
    value, gradient = excess(start)
    if abs(value) < _ON_CURVE * min(abs(gradient), 1):
        first: _Vertex | None = _smooth_vertex(start, gradient)
    else:
        first = _turn_corner(excess, _Vertex(start, 1j * outwards), _CORNER_STEP)
    if first is None:
        raise Unclosed(start, is_open=False)
    shortest = _CORNER_STEP
    here, path, length, curvature, travelled = first, [np.array([first.point])], _FIRST_STEP, 1.0, 0.0
    for _ in range(_MOST_STEPS):
        if abs(here.point) > _FARTHEST:
            raise Unclosed(here.point, is_open=True)
        home = first.point - here.point
        if travelled > _LEFT_HOME and abs(home) < _AT_HOME:
            return np.concatenate([*path, [first.point]])
        target: _Vertex | None = first
        if travelled and abs(home) < _LAST_STRETCH * length and _is_gentle(here, first):
            length = abs(home)
        else:
            angle = min(max(curvature * length / 2, -_WIDEST_ANGLE), _WIDEST_ANGLE)
            target = _land(excess, here, length, angle, -_WIDEST_ANGLE, _WIDEST_ANGLE)
        checked = target and _halfway(excess, here, target)
        if target and checked:
            middle, miss = checked
            path += [_arc(here, middle), _arc(middle, target)]
            if target is first:
                return np.concatenate(path)
            curvature = 2 * _angle(middle.heading, target.heading) / length
            here, travelled = target, travelled + length
            length *= min(max(_SAFETY / max(miss, TINY) ** 0.25, _LEAST_GROWTH), _MOST_GROWTH)
            length = min(length, _SAFETY / max(abs(curvature), TINY), max(1, abs(here.point) / 2))
            shortest = min(max(shortest, length / _FINER_CORNER), _CORNER_STEP)
        elif length > shortest:
            here, length = _polished(excess, here), max(_RETREAT * length, shortest)
        elif beyond := _turn_corner(excess, here, shortest):
            here, curvature, length, travelled = beyond, 0.0, _BEYOND_CORNER * shortest, travelled + shortest
            path.append(np.array([here.point]))
        elif (shortest := shortest / _FINER_CORNER) < _SHORTEST_STEP:
            break
    raise Unclosed(here.point, is_open=False)


def _angle(start: complex, end: complex) -> float:
    turn = end * start.conjugate()
    return math.atan2(turn.imag, turn.real)


def _turned(heading: complex, angle: float) -> complex:
    return heading * complex(math.cos(angle), math.sin(angle))


def _smooth_vertex(point: complex, gradient: complex) -> _Vertex:
    return _Vertex(point, 1j * gradient / abs(gradient), 1 / abs(gradient))


def _polished(excess: Excess, vertex: _Vertex) -> _Vertex:
    """Shorter steps need a start that is closer to the curve, which a further Newton step gives."""
    value, gradient = excess(vertex.point)
    if abs(value) < _ON_CURVE and abs(value) < _MOST_POLISH * abs(gradient) < math.inf:
        closer = _smooth_vertex(vertex.point - value / gradient.conjugate(), gradient)
        if abs(_angle(vertex.heading, closer.heading)) < _WIDEST_ANGLE:
            return closer
    return vertex


def _is_gentle(start: _Vertex, end: _Vertex) -> bool:
    chord = end.point - start.point
    return max(abs(_angle(start.heading, chord)), abs(_angle(chord, end.heading))) < _WIDEST_ANGLE


def _meet(
    excess: Excess, centre: _Vertex, radius: float, angle: float, outside: float, inside: float
) -> tuple[complex, complex | None] | None:
    """Where a circle enters the region between two angles from the heading, and the gradient unless that is a jump."""
    seen = set()
    for attempt in range(_MOST_ATTEMPTS):
        arm = radius * _turned(centre.heading, angle)
        value, gradient = excess(centre.point + arm)
        slope = (1j * arm * gradient.conjugate()).real
        proposal = angle - value / slope if slope < 0 and math.isfinite(value) else math.nan
        if abs(value) < _ON_CURVE and abs(proposal - angle) < _ON_CURVE:
            if value < _TOUCHING or True in seen or abs(gradient) * centre.depth > _FLATTENED:
                return centre.point + radius * _turned(centre.heading, proposal), gradient
            proposal += proposal - angle  # beyond the tip the function comes near 0, but turns back
        seen.add(value < 0)
        outside, inside = (outside, angle) if value < 0 else (angle, inside)
        if inside - outside < _ANGLE_RESOLUTION:
            return (centre.point + radius * _turned(centre.heading, inside), None) if len(seen) == 2 else None
        if outside < proposal < inside and (attempt + 1) % _BISECT_EVERY:
            angle = proposal
        elif len(seen) == 1:
            angle = outside if value < 0 else inside
        else:
            angle = (outside + inside) / 2
    return None


def _land(excess: Excess, here: _Vertex, radius: float, angle: float, outside: float, inside: float) -> _Vertex | None:
    """The vertex at a distance from `here`. At a jump, a second point close by gives the heading."""
    met = _meet(excess, here, radius, angle, outside, inside)
    if met is None:
        return None
    point, gradient = met
    if gradient is not None:
        return _smooth_vertex(point, gradient)
    angle = _angle(here.heading, point - here.point)
    beyond = _meet(excess, here, 1.01 * radius, angle, angle - _BRACKET, angle + _BRACKET)
    chord = beyond[0] - point if beyond else point - here.point
    return _Vertex(point, chord / abs(chord))


def _halfway(excess: Excess, start: _Vertex, end: _Vertex) -> tuple[_Vertex, float] | None:
    """The vertex in the middle of a step and the share of the tolerance by which a cubic misses it, if it is met."""
    if not _is_gentle(start, end):
        return None
    expected = complex(_cubic(start, end, np.array(0.5)))
    angle = _angle(start.heading, expected - start.point)
    middle = _land(excess, start, abs(expected - start.point), angle, angle - _BRACKET, angle + _BRACKET)
    if middle is None or not (_is_gentle(start, middle) and _is_gentle(middle, end)):
        return None
    # A corner off the middle shows in the heading more than in the position.
    ahead = complex(np.diff(_cubic(start, end, np.array([0.49, 0.51])))[0])
    swerve = abs(_angle(ahead, middle.heading) * (end.point - start.point)) / 8
    miss = max(abs(middle.point - expected), swerve) / (_HALFWAY_MISS * min(max(middle.depth, _LEAST_DEPTH), 1))
    return (middle, miss) if miss < 1 else None


def _turn_corner(excess: Excess, here: _Vertex, step: float) -> _Vertex | None:
    """Look all around for where the curve goes on."""
    radius, outside = 1.5 * step, None
    for angle in _AROUND:
        if excess(here.point + radius * _turned(here.heading, angle))[0] >= 0:
            outside = angle
        elif outside is not None:
            return _land(excess, here, radius, (outside + angle) / 2, outside, angle)
    return None


def _cubic(start: _Vertex, end: _Vertex, t: Floats) -> Floats:
    """Hermite's cubic, with the speed at its ends that fits a circular arc best."""
    chord = end.point - start.point
    speed = abs(chord) / math.cos(_angle(start.heading, end.heading) / 4) ** 2
    swing = (1 - t) * (speed * start.heading - chord) - t * (speed * end.heading - chord)
    return start.point + t * chord + t * (1 - t) * swing


def _arc(start: _Vertex, end: _Vertex) -> Floats:
    """Points after `start` up to `end`, so many that the polygon has the area of the curve."""
    chord = end.point - start.point
    turn = abs(_angle(start.heading, chord)) + abs(_angle(chord, end.heading))
    count = math.ceil(_POINTS_PER_RADIAN * max(turn, math.sqrt(turn * abs(chord) / min(end.depth, 1)))) + 1
    return np.append(_cubic(start, end, np.linspace(0, 1, min(count, _MOST_ARC_POINTS) + 1)[1:-1]), end.point)
