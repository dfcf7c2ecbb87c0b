"""Where a function crosses zero: one whose every value costs a fit, or many cheap ones at once."""

import math
from collections.abc import Callable

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.problems import InferenceError

_TOLERANCE = 3e-4  # on the function, in standard deviations; the last Newton step squares it
_FARTHEST = 1e12  # times the first guess
_SMALL_STEP = 0.01  # of the distance; a longer Newton step is not trusted to square the error
_NARROWEST = 1e-9  # of the distance; a bracket so narrow holds a jump
HALVINGS_TO_ROUNDING = 45  # for a cell of a grid of some hundreds


def bisect(is_before: Callable[[Floats], Mask], low: Floats, high: Floats, halvings: int) -> tuple[Floats, Floats]:
    """Narrow brackets, of any one shape, on the places where `is_before` turns false."""
    for _ in range(halvings):
        middle = (low + high) / 2
        before = is_before(middle)
        low, high = np.where(before, middle, low), np.where(before, high, middle)
    return low, high


def crossing(function: Callable[[float], tuple[float, float]], guess: float, reach: float) -> float:
    """The distance in (0, reach] at which `function`, giving a value and a slope, rises through zero.

    It must be negative at 0, and may be inf where it is not defined. Returns inf if it stays negative.
    """
    near, far = 0.0, math.inf
    distance = min(guess, reach)
    for attempt in range(200):
        value, slope = function(distance)
        if value < 0:
            if distance >= min(reach, _FARTHEST * guess):
                return math.inf
            near = distance
        else:
            far = distance
        proposal = distance - value / slope if slope > 0 and math.isfinite(value) else math.nan
        is_bracketed = near <= proposal <= min(far, reach)
        if is_bracketed and abs(value) < _TOLERANCE and abs(proposal / distance - 1) < _SMALL_STEP:
            return proposal
        if far - near <= _NARROWEST * near or far < guess / _FARTHEST:
            return near
        if math.isinf(far):
            longest = distance * (4 if attempt < 4 else 30)
            distance = min(proposal if proposal > near else math.inf, longest, reach)
        elif near < proposal < far and attempt % 8 < 7:
            distance = proposal
        else:
            distance = (near + far) / 2 if near > far / 10 else far / 10 if near == 0 else math.sqrt(near * far)
    raise InferenceError("the search for where the likelihood ratio reaches its threshold did not converge")
