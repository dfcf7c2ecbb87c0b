"""Boundaries that move with a parameter, and meet the ends of ranges, the edges of cells or each other."""

import pytest

from finite_differences import hessians
from likespec.model.term import Order
from small_specs import one_channel

OBSERVABLES = {"x": {"range": [0, 1]}, "y": {"range": [0, 1]}}
EVENTS = {"kind": "unbinned", "data": [[0.3, 0.31], [0.9, 0.2]]}
CELLS = {"kind": "binned", "bins": [3, 2], "data": [1, 5, 2, 3, 7, 1]}
STAIRS = " + ".join(f"where(x < {k / 13}, {k}, 0)" for k in range(1, 13))


@pytest.mark.parametrize(
    ("channel", "formula"),
    [
        (EVENTS, "1 + where(x**2 + y**2 < c, 3, 0)"),
        (EVENTS, "1 + where(x < c * y and y < 1.3 - x, 3, 0)"),
        (EVENTS, "1 + where((x - 0.5)**2 + (x - 0.5) * (y - 0.4) + (y - 0.4)**2 < c / 20, 3, 0)"),
        (EVENTS, f"exp(sin(x)) * (1 + {STAIRS} + where(x < c / 1.47, 30, 0))"),
        (CELLS, "1 + where(x < c * y, 3, 0)"),
        (CELLS, "1 + where(x * y < c / 3, 3, 0)"),
    ],
)
def test_derivatives_are_those_of_the_values(channel, formula):
    channel = {**channel, "observable": ["x", "y"], "extended": False, "signal": {"s": {"shape": {"formula": formula}}}}
    analysis, step = one_channel(channel, {"c": 1.4}, observables=OBSERVABLES), 1e-3
    likelihood = analysis.likelihood()
    found = likelihood.evaluate(likelihood.parameters.start[None], likelihood.observed, Order.HESSIAN)
    below, centre, above = (analysis.nll({"c": 1.4 + k * step}) for k in (-1, 0, 1))
    assert found.gradient.item() == pytest.approx((above - below) / (2 * step), rel=2e-4)
    assert hessians(found).item() == pytest.approx((above - 2 * centre + below) / step**2, rel=1e-3)
