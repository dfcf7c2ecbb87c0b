"""Two decays that can change places, against χ² on a grid of both rates with the amplitudes solved for."""

import numpy as np
import pytest
from scipy import optimize, stats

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
    analysis, delta, _, _ = two_decays(1.8)
    assert np.nanmin(delta.diagonal(5)) < LEVEL
    found = analysis.interval(poi="r", cl=0.95, method="asymptotic")
    assert (found.lower, found.upper) == pytest.approx(RATES[(delta < LEVEL).any(axis=1)][[0, -1]], rel=0.01)
    assert any("either part" in note for note in found.notes)


def test_a_profile_does_not_stay_in_a_valley_that_another_undercuts():
    """Coming from slow rates, the other decay has run off to its bound, where no local fit brings it back."""
    t = np.linspace(0.0, 6.0, 14)
    y = np.array([7.348, 4.252, 2.557, 1.759, 0.894, 0.886, 0.498, 0.373, 0.17, 0.033, 0.13, 0.24, 0.16, 0.208])
    channel = {"kind": "gaussian", "data": {"columns": {"t": t.tolist(), "y": y.tolist()}}, "measured": "y"}
    channel |= {"sigma": 0.12455733796618718, "model": "a * exp(-r * t) + b * exp(-q * t)"}
    parameters = {
        name: {"value": value, "min": 0, "max": 20} for name, value in {"a": 6, "b": 1, "r": 1.3, "q": 0.4}.items()
    }
    analysis = one_channel(channel, parameters)
    found = analysis.interval(poi="r", cl=0.95, method="asymptotic")

    def squares(r):
        return (
            min(optimize.nnls(np.exp(-np.outer(t, [r, q])), y)[1] for q in np.linspace(0, 1, 201)) ** 2
            / 0.12455733796618718**2
        )

    assert found.pieces is None
    assert squares(found.lower) - squares(found.value) == pytest.approx(LEVEL, abs=0.01)


def test_one_part_may_pass_the_place_that_first_divided_them():
    analysis, delta, amplitude, error = two_decays(1.1)
    found = analysis.interval(poi="a", cl=0.95, method="asymptotic")
    assert (found.lower, found.upper) == pytest.approx(
        amplitude_range(delta, amplitude, error, RATES[:, None] > RATES), rel=3e-3
    )


def test_a_width_whose_sign_has_no_effect_has_one_sign():
    x = np.linspace(0.0, 10.0, 26)
    left = [1.8, 1.64, 1.7, 1.64, 2.1, 3.63, 2.63, 2.66, 1.53, 0.57, 1.2, 1.5, 1.12]
    y = np.array([*left, 0.45, 1.18, 1.25, 1.58, 1.51, 0.36, 0.65, 1.42, -0.19, 1.54, 0.41, 0.7, 2.01])
    channel = {
        "kind": "gaussian",
        "data": {"columns": {"x": x.tolist(), "y": y.tolist()}},
        "measured": "y",
        "sigma": 0.7,
    }
    model = "c + a * exp(-(x - m)**2 / 2 / w**2)"
    found = one_channel(channel | {"model": model}, {"a": 2, "c": 1, "m": 5, "w": 1}).interval(
        poi="w", cl=0.95, method="asymptotic"
    )

    def squares(w):
        peaks = np.exp(-0.5 * ((x - np.linspace(1, 4, 601)[:, None]) / w) ** 2)
        return min(np.linalg.lstsq(np.column_stack([peak, 1 + 0 * x]), y)[1][0] for peak in peaks) / 0.7**2

    assert found.lower > 0
    assert [squares(end) - squares(found.value) for end in (found.lower, found.upper)] == pytest.approx(
        [LEVEL] * 2, abs=0.01
    )
