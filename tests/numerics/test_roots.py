"""The search for a root, and the curve that guides it."""

import math

import pytest
from numpy.polynomial import Polynomial

from likespec.numerics.roots import crossing, hermite


@pytest.mark.parametrize("counts", [(3, 3), (3, 2), (1, 3), (2,), (2, 1, 3)])
def test_a_polynomial_is_recovered_from_as_many_coefficients_as_it_has(counts):
    curve = Polynomial([0.3, -1, 2, 0.7, -0.4, 0.1][: sum(counts)])
    nodes = [
        (place, [curve(place), curve.deriv()(place), curve.deriv(2)(place) / 2][:count])
        for place, count in zip((1.9, 0.0, 1.2), counts, strict=False)
    ]
    assert hermite(nodes, 2.7) == pytest.approx(curve(2.7))


def test_a_root_is_found_far_below_an_absurd_guess():
    assert crossing(lambda x: (min(x, 5) - 2, float(x < 5)), 1e15, math.inf, start=20) == pytest.approx(2)


def test_an_edge_that_only_a_far_start_has_seen_is_no_end():
    reached = [0.0]

    def like_a_fit(x):
        if x > max(reached) + 1:
            return math.inf, math.nan
        reached.append(x)
        return x - 2.5, 1.0

    assert crossing(like_a_fit, 2.0, math.inf) == pytest.approx(2.5)


def test_a_true_edge_is_an_end():
    assert crossing(lambda x: (x - 2.5, 1.0) if x < 1.5 else (math.inf, math.nan), 2.0, 9) == pytest.approx(1.5)
