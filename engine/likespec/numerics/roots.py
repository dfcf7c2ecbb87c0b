"""Where a function crosses zero: one whose every value costs a fit, or many cheap ones at once."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.problems import InferenceError

TOLERANCE = 3e-4  # on the function, in standard deviations; the last Newton step squares it
_FARTHEST = 1e12  # times the first guess
_SMALL_STEP = 0.01  # of the distance; a longer Newton step is not trusted to square the error
_NARROWEST = 1e-9  # of the distance; a bracket so narrow holds a jump
_MOST_ATTEMPTS = 200  # bisection alone would reach the farthest place and close the narrowest bracket in fewer
_CAUTIOUS_ATTEMPTS, _CAUTIOUS_GROWTH, _BOLD_GROWTH = 4, 4, 30  # of an open bracket: fits far from the last may fail
_BISECT_EVERY = 8  # attempts, since Newton's steps may creep along one end of a bracket
_WIDE_BRACKET = 10  # a ratio of its ends, from which it is halved on a logarithmic scale
HALVINGS_TO_ROUNDING = 45  # for a cell of a grid of some hundreds


def bisect(is_before: Callable[[Floats], Mask], low: Floats, high: Floats, halvings: int) -> tuple[Floats, Floats]:
    """Narrow brackets, of any one shape, on the places where `is_before` turns false."""
    for _ in range(halvings):
        middle = (low + high) / 2
        before = is_before(middle)
        low, high = np.where(before, middle, low), np.where(before, high, middle)
    return low, high


def hermite(nodes: Sequence[tuple[float, Sequence[float]]], at: float) -> float:
    """The polynomial through distinct places, each with a value and its first few Taylor coefficients."""
    places, series = zip(*((place, terms) for place, terms in nodes for _ in terms), strict=True)
    differences, total, power = [terms[0] for terms in series], 0.0, 1.0
    for order, place in enumerate(places, 1):
        total, power = total + differences[0] * power, power * (at - place)
        differences = [
            terms[order] if first == last else (after - before) / (last - first)
            for terms, first, last, before, after in zip(
                series, places, places[order:], differences, differences[1:], strict=False
            )
        ]
    return total


def crossing(function: Callable[[float], tuple[float, float]], guess: float, reach: float, start: float = 0.0) -> float:
    """The distance in (0, reach] at which `function`, giving a value and a slope, rises through zero.

    It must be negative at 0, and may be inf where it is not defined. Returns inf if it stays negative.
    `start` is the value from which the distance counts. It tells what is next to nothing, should the guess be absurd.
    """
    near, beyond = 0.0, {math.inf: math.nan}  # the values that are not negative, by their distance
    distance, least = min(guess, reach), min(guess, reach, abs(start) or math.inf) / _FARTHEST
    for attempt in range(_MOST_ATTEMPTS):
        value, slope = function(distance)
        was_undefined = beyond.pop(distance, None) == math.inf
        if value < 0:
            if distance >= min(reach, _FARTHEST * guess):
                return math.inf
            near = distance
        else:
            beyond[distance] = value
        far = min(beyond)
        proposal = distance - value / slope if slope > 0 and math.isfinite(value) else math.nan
        is_bracketed = near <= proposal <= min(far, reach)
        if is_bracketed and abs(value) < TOLERANCE and abs(proposal / distance - 1) < _SMALL_STEP:
            return proposal
        is_closed = far - near <= _NARROWEST * near
        if is_closed and beyond[far] == math.inf and not (was_undefined and distance == far):
            distance = far  # a fit may find a valid start from close by, though it found none from afar
        elif is_closed or (not near and far < least):
            return near
        elif math.isinf(far):
            longest = distance * (_CAUTIOUS_GROWTH if attempt < _CAUTIOUS_ATTEMPTS else _BOLD_GROWTH)
            distance = min(proposal if proposal > near else math.inf, longest, reach)
        elif near < proposal < far and (attempt + 1) % _BISECT_EVERY:
            distance = proposal
        elif near > far / _WIDE_BRACKET:
            distance = (near + far) / 2
        else:
            distance = math.sqrt(near * far) if near else far / _WIDE_BRACKET
    raise InferenceError("the search for where the likelihood ratio reaches its threshold did not converge")
