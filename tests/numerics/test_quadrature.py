import numpy as np
import pytest

from likespec.numerics.quadrature import EVEN_EDGES, Panels, Refinement, integrate


def test_a_kink_is_resolved_and_other_integrands_share_its_panels():
    (root, square), edges = integrate(lambda x: [np.sqrt(np.abs(x - 0.3)), x**2], EVEN_EDGES)
    assert root == pytest.approx(2 / 3 * (0.3**1.5 + 0.7**1.5), rel=1e-8)
    assert square == pytest.approx(1 / 3, rel=1e-13)
    assert edges[np.diff(edges).argmin()] == pytest.approx(0.3, abs=1e-4)


def test_only_the_integral_that_cannot_be_resolved_is_nan():
    (areas,), _ = integrate(lambda x: [np.cos(x[:, None] * np.array([1, 1e9]))], EVEN_EDGES)
    np.testing.assert_allclose(areas, [np.sin(1), np.nan], rtol=1e-12)


@pytest.mark.parametrize(("limits", "widths"), [((3,), [1, 1, 2, 4]), ((3, 0), [8])])
def test_final_panels_tile_the_range_when_a_limit_is_reached(limits, widths):
    refinement = Refinement(Panels.between(np.array([0.0, 8.0])), Panels.split, *limits)
    final = Panels.joined([panels.only(refinement.settle(panels.starts == 0)) for panels in refinement])
    assert final.widths[np.argsort(final.starts)].tolist() == widths
    assert refinement.has_given_up
