"""The curve that guides a search for a root."""

import pytest
from numpy.polynomial import Polynomial

from likespec.numerics.roots import hermite


@pytest.mark.parametrize("counts", [(3, 3), (3, 2), (1, 3), (2,), (2, 1, 3)])
def test_a_polynomial_is_recovered_from_as_many_coefficients_as_it_has(counts):
    curve = Polynomial([0.3, -1, 2, 0.7, -0.4, 0.1][: sum(counts)])
    nodes = [
        (place, [curve(place), curve.deriv()(place), curve.deriv(2)(place) / 2][:count])
        for place, count in zip((1.9, 0.0, 1.2), counts, strict=False)
    ]
    assert hermite(nodes, 2.7) == pytest.approx(curve(2.7))
