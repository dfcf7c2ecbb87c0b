"""The contours of a swept CLs, for a normal measurement whose CLs has a closed form."""

import jsonschema
import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import lambertw, ndtr, ndtri

import likespec
from likespec.numerics.level_paths import crossed_edges, on_edges, triangles_of
from likespec.spec.source.inference_schemas import results_schema

# The signals, in standard deviations, at which CLs is 0.05 if the data lie k of them above the background.
THRESHOLDS = [k - ndtri(0.05 * ndtr(k)) for k in range(-2, 3)]


def swept(signal, **axes):
    channel = {"kind": "gaussian", "measured": [1], "model": f"mu * ({signal})", "sigma": 1}
    spec = {"likespec": 1, "sweep": {name: list(map(float, axis)) for name, axis in axes.items()}}
    spec |= {"parameters": {"mu": 1}, "channels": {"c": channel}}
    return likespec.load(spec | {"inferences": {"test": {"kind": "cls", "method": "asymptotic"}}}).run()


def test_closed_paths_around_an_island():
    results = swept("5 / (1 + x**2 + y**2)", x=np.linspace(-2.4, 2.4, 13), y=np.linspace(-2.4, 2.4, 13))
    contours = results["test"].contours
    for (path,), threshold in zip([contours.observed, *contours.expected], [THRESHOLDS[3], *THRESHOLDS], strict=True):
        assert path[0] == path[-1]
        assert np.hypot(*np.transpose(path)) == pytest.approx(np.sqrt(5 / threshold - 1), abs=0.003)
    jsonschema.validate(results.to_dict(), results_schema())
    drawn = results["test"].plot()["sweep"].axes[0].lines[0].get_xydata()
    assert np.abs(drawn[:, None] - contours.observed[0]).sum(axis=2).min(axis=0) == pytest.approx(0, abs=1e-8)


def test_an_open_path_on_a_logarithmic_axis():
    contours = swept("1 + log10(g) / 2", m=[1, 2, 3], g=[1, 100, 1e4, 1e6])["test"].contours
    ((start, *_, end),) = contours.expected[2]
    assert (contours.coordinates, sorted([start[0], end[0]])) == (["m", "g"], [1, 3])
    assert start[1] == pytest.approx(10 ** (2 * (THRESHOLDS[2] - 1)), rel=0.01)  # points are a factor of 100 apart


def test_a_signal_that_falls_steeply_on_a_coarse_grid():
    ((start, *_, end),) = swept("4000 * exp(-m)", m=[0, 3, 6, 9, 12], y=[0, 1])["test"].contours.expected[2]
    assert [start[0], end[0]] == pytest.approx([np.log(4000 / THRESHOLDS[2])] * 2, abs=0.02)


@pytest.mark.parametrize(
    ("formula", "signal", "masses"),
    [
        ("3000 * g / m", lambda m, g: 3000 * g / m, [1, 10, 100, 1000]),
        ("5e4 * g**2 * exp(-m / 300)", lambda m, g: 5e4 * g**2 * np.exp(-m / 300), [500, 750, 1000, 1250, 1500]),
    ],
)
def test_a_count_on_a_grid_of_decades(formula, signal, masses):
    """Its significance is not proportional to its signal, and CLs rounds to 0 at the next point beyond the contour."""
    b, n = 100, 107
    channel = {"kind": "counting", "data": n, "signal": {"s": {"yield": f"mu * {formula}"}}}
    spec = {"likespec": 1, "sweep": {"m": masses, "g": [0.001, 0.01, 0.1, 1, 10]}, "parameters": {"mu": 1}}
    spec["channels"] = {"c": channel | {"background": {"b": {"yield": b}}}}
    contours = likespec.load(spec).cls(method="asymptotic").contours

    def root_q(s, count):
        return np.sqrt(2 * (s + b - count - count * np.log((s + b) / count)))

    observed = brentq(lambda s: ndtr(-root_q(s, n)) / ndtr(root_q(s, b) - root_q(s, n)) - 0.05, 8, 100)
    expected = [brentq(lambda s, z=z: root_q(s, b) - z, 1, 100) for z in THRESHOLDS]
    for paths, excluded in zip([contours.observed, *contours.expected], [observed, *expected], strict=True):
        assert signal(*np.vstack(paths).T) == pytest.approx(excluded, rel=0.025)
    assert contours.error < 0.02


def test_the_error_allows_for_a_signal_that_ends_between_two_points():
    """A long-lived particle decays too soon if its coupling is large, so no point near that edge has a telling CLs."""
    signal, masses = {"yield": "mu * (1e12 * g**2 * m * exp(-1e6 * (g * m)**2) + 1e-30)"}, np.logspace(-2, 1, 7)
    spec = {
        "likespec": 1,
        "sweep": {"m": masses.tolist(), "g": np.logspace(-7, -1, 13).tolist()},
        "parameters": {"mu": 1},
    }
    spec["channels"] = {
        "c": {"kind": "counting", "data": 54, "signal": {"s": signal}, "background": {"b": {"yield": 50}}}
    }
    contours = likespec.load(spec).cls(method="asymptotic").contours
    excluded = brentq(lambda s: 2 * (s - 50 * np.log1p(s / 50)) - THRESHOLDS[2] ** 2, 1, 100)
    m, g = np.vstack(contours.expected[2]).T
    on_a_mass = np.isin(m.round(9), masses.round(9))
    m, g = m[on_a_mass], g[on_a_mass]
    true = np.sqrt(-lambertw(-excluded * m / 1e6, np.where(g * m > 1e-3, -1, 0)).real) / (1e3 * m)
    assert np.sqrt(np.mean((2 * np.log10(g / true)) ** 2)) < 2 * contours.error


def test_a_grid_that_cannot_tell_says_so():
    assert swept("x * y", x=[1, 5], y=[0.2, 1])["test"].contours.error == 0.5


def test_one_coordinate_has_none():
    assert swept("x", x=[1, 2, 3], y=[1])["test"].contours is None


def test_a_path_ends_beside_a_point_that_failed():
    points = np.array([(x, y) for x in range(2) for y in range(7)], dtype=float)
    heights = np.where(points[:, 1] == 3, np.nan, points[:, 0] - 0.25)
    paths = [on_edges(points, edges, 0.25) for edges in crossed_edges(triangles_of(points), heights)]
    assert sorted((path[:, 1].min(), path[:, 1].max()) for path in paths) == [(0, 2), (4, 6)]
    assert np.vstack(paths)[:, 0] == pytest.approx(0.25)
