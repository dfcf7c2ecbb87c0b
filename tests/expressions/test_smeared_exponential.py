"""The moments of a smeared exponential, from a sharp resolution to one that swamps the lifetime."""

import numpy as np
import pytest
from scipy import integrate, special

from likespec.expressions import constant, evaluate, stream
from likespec.expressions.faddeeva import scaled_erfc
from likespec.expressions.smeared_exponential import SmearedExponential


def test_the_rational_series_holds_in_the_whole_half_plane():
    sizes, angles = np.geomspace(1e-6, 1e6, 400), np.linspace(-np.pi / 2, np.pi / 2, 41)
    x = np.outer(sizes, np.exp(1j * angles)).ravel()
    np.testing.assert_allclose(scaled_erfc(x), special.erfcx(x), rtol=1e-13)


@pytest.mark.parametrize("sigma", [1e-3, 0.3, 5, 20, 1e4])
@pytest.mark.parametrize("turn", [0, 1e-3, 2, 30])
@pytest.mark.parametrize("k", [0, 1, 2])
def test_moments_against_quadrature(sigma, turn, k):
    z = np.array([-25, -3, 0, 0.7, 6, 9, 30])
    frequency, nodes = turn / sigma, np.linspace(0, 1, 40_001)
    re, im = SmearedExponential(stream("u"), *map(constant, (sigma, 1, frequency))).moment(k)
    found = evaluate(re, {"u": z * sigma}) + 1j * evaluate(im, {"u": z * sigma})
    for place, value in zip(z, found, strict=True):
        peak = place - sigma  # of the integrand, in units of sigma
        low, high = max(peak - 10, 0), peak + 10 if peak > -10 else 50 / -peak
        s = low + (max(high, 4 * (peak > -10)) - low) * nodes
        heights = (sigma * s) ** k * np.exp(-sigma * s - 0.5 * (place - s) ** 2) / np.sqrt(2 * np.pi)
        size = integrate.simpson(heights, x=s)
        assert value == pytest.approx(integrate.simpson(heights * np.exp(1j * turn * s), x=s), abs=1e-8 * size)
