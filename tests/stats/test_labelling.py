"""Two decays that can change places, against χ² on a grid of both rates with the amplitudes solved for."""

import numpy as np
import pytest
from scipy import stats

from small_specs import one_channel

TIMES = np.linspace(0, 8, 25)
RATES = np.geomspace(0.05, 20, 900)
LEVEL = stats.chi2.ppf(0.95, 1)


def two_decays(sigma):
    """The analysis, and for each pair of rates (r, q) Δχ², the best amplitude of r and its error."""
    y = 10 * np.exp(-2 * TIMES) + 5 * np.exp(-0.4 * TIMES) + sigma * np.random.default_rng(1).normal(size=25)
    table = {"columns": {"t": TIMES.tolist(), "y": y.tolist()}}
    channel = {"kind": "gaussian", "data": table, "measured": "y", "sigma": sigma}
    starts = {"a": 8, "b": 4, "r": 2, "q": 0.5}
    parameters = {name: {"value": value, "min": 0.05, "max": 20} for name, value in starts.items()}
    analysis = one_channel(channel | {"model": "a * exp(-r * t) + b * exp(-q * t)"}, parameters)
    curves = np.exp(-np.outer(RATES, TIMES))
    gram, overlap = curves @ curves.T, curves @ y
    determinant = np.outer(gram.diagonal(), gram.diagonal()) - gram**2
    determinant[determinant < 1e-9] = np.nan
    amplitude = (np.outer(overlap, gram.diagonal()) - overlap * gram) / determinant
    squares = (y @ y - amplitude * overlap[:, None] - amplitude.T * overlap) / sigma**2
    return analysis, squares - np.nanmin(squares), amplitude, sigma * np.sqrt(gram.diagonal() / determinant)


def amplitude_range(delta, amplitude, error, among):
    inside = among & (delta < LEVEL)
    reach = error[inside] * np.sqrt(LEVEL - delta[inside])
    return (amplitude[inside] - reach).min(), (amplitude[inside] + reach).max()


def test_a_parameter_means_the_part_that_has_its_role_in_the_best_fit():
    """The amplitudes of the two overlap, so the lowest fit at a small `a` is one with the rates exchanged."""
    analysis, delta, amplitude, error = two_decays(0.5)
    is_faster = RATES[:, None] > RATES
    found, expected = (
        analysis.interval(poi="a", cl=0.95, method="asymptotic"),
        amplitude_range(delta, amplitude, error, is_faster),
    )
    assert (found.lower, found.upper) == pytest.approx(expected, rel=2e-3)
    assert analysis.scan(poi="a", values=list(expected)).delta == pytest.approx([LEVEL] * 2, abs=0.02)
    rate = analysis.interval(poi="r", cl=0.95, method="asymptotic")
    assert (rate.lower, rate.upper) == pytest.approx(
        RATES[(is_faster & (delta < LEVEL)).any(axis=1)][[0, -1]], rel=0.01
    )


def test_parts_that_run_into_each_other_share_one_interval():
    analysis, delta, amplitude, error = two_decays(0.9)
    found = analysis.interval(poi="a", cl=0.95, method="asymptotic")
    assert (found.lower, found.upper) == pytest.approx(amplitude_range(delta, amplitude, error, True), rel=2e-3)
    assert any("either part" in note for note in found.notes)
