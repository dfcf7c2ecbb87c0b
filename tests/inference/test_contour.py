import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, special

from likespec.problems import InferenceError
from measurements import counted, measured

CL = 0.9
LEVEL = -2 * math.log(1 - CL)
RADIUS = math.sqrt(LEVEL)
DISC = math.pi * LEVEL


def region(analysis, **options):
    return analysis.contour(pois=["a", "b"], cl=[CL], method="asymptotic", **options).regions[0]


def close(area):
    return pytest.approx(area, rel=1e-3)


def segment(offset):
    """The area of the disc beyond a line at this signed distance from its centre."""
    return LEVEL * math.acos(offset / RADIUS) - offset * math.sqrt(LEVEL - offset**2)


@pytest.mark.parametrize(("x", "y"), [(1, 1), (1e-9, 1e9), (1e9, 1e9), (1e-9, 1e-9)])
@pytest.mark.parametrize("narrow", [1, 1e-4])
def test_ellipse_in_any_units_and_at_any_correlation(x, y, narrow):
    analysis = measured({"a": x, "b": y}, (f"a / {x} + b / {y}", 3, narrow), (f"a / {x} - b / {y}", 1, 1))
    found = region(analysis)
    assert found.area / (x * y * narrow) == close(DISC / 2)
    (path,) = np.array(found.paths) / (x, y)
    assert tuple(path[0]) == tuple(path[-1])
    assert ((path.sum(axis=1) - 3) / narrow) ** 2 + (path[:, 0] - path[:, 1] - 1) ** 2 == pytest.approx(LEVEL, rel=3e-3)


@pytest.mark.parametrize("minimizer", ["newton", "minuit"])
def test_other_parameters_are_profiled(minimizer):
    spec = {"nuisances": {"t": "normal"}} | ({"minimizer": minimizer} if minimizer == "minuit" else {})
    analysis = measured({"a": 0, "b": 0}, ("a + 2 * t", 1, 1), ("b", 2, 1), **spec)
    assert region(analysis).area == close(DISC * math.sqrt(5))


@pytest.mark.parametrize(
    "bend", [*(f"{k} * a**2" for k in (0.3, 3, 10, 15, 20, 25)), "4 * sin(3 * a)", "2 * abs(a - 0.5)"]
)
def test_shearing_a_disc_into_a_banana_keeps_its_area(bend):
    assert region(measured({"a": 0.1, "b": 0}, ("a", 0, 1), (f"b - {bend}", 0, 1))).area == close(DISC)


@settings(max_examples=25)
@given(offset=st.floats(-2.1, 0), slant=st.floats(-5, 5))
def test_cut_by_a_bound(offset, slant):
    analysis = measured({"a": {"value": 1, "min": offset}, "b": 0}, ("a", 0, 1), (f"b + {slant} * a", 0, 1))
    found = region(analysis)
    assert found.area == close(segment(offset))
    assert np.min(found.paths, axis=1)[0, 0] == pytest.approx(offset, abs=1e-6)


@pytest.mark.parametrize("beyond", [0.5, 3, 100])
def test_best_fit_pressed_against_a_bound(beyond):
    analysis = measured({"a": {"value": 1, "min": 0}, "b": 0}, ("a", -beyond, 1), ("b - a", 0, 1))
    squared = LEVEL + beyond**2
    assert region(analysis).area == close(squared * math.acos(beyond / math.sqrt(squared)) - beyond * RADIUS)
    assert any("cuts a region" in note for note in analysis.contour(pois=["a", "b"], method="asymptotic").notes)


def test_best_fit_in_a_corner_and_a_region_that_fills_its_box():
    positive, small = {"value": 1, "min": 0}, {"value": 0.1, "min": -0.2, "max": 0.3}
    assert region(measured({"a": positive, "b": positive}, ("a", 0, 1), ("b", 0, 1))).area == close(DISC / 4)
    assert region(measured({"a": small, "b": small}, ("a", 0, 1), ("b", 0, 1))).area == close(0.25)


def test_cut_by_an_edge_where_the_model_is_invalid():
    analysis = measured({"a": 0, "b": 0}, ("a + 1e-12 * sqrt(a + b + 1)", 0, 1), ("b", 0, 1))
    assert region(analysis).area == close(segment(-1 / math.sqrt(2)))


def test_cut_by_a_curved_edge():
    analysis = measured({"a": 0, "b": 0}, ("a + 1e-12 * sqrt(1 - a**2 - b**2)", 0, 1), ("b", 0, 1))
    assert region(analysis).area == close(math.pi)


def test_empty_count_puts_the_best_fit_on_an_edge():
    """With u = a + b ≥ 0 and v = b, −2Δln L is 2u plus the deviance of 5 counts at v."""
    analysis = counted({"a": 1, "b": 1}, ("a + b", 0), ("b", 5))

    def room(v):
        return LEVEL / 2 - special.kl_div(5, v)

    area = integrate.quad(room, optimize.brentq(room, 0.01, 5), optimize.brentq(room, 5, 50))[0]
    assert region(analysis).area == close(area)


def test_a_ring_has_a_hole():
    found = region(measured({"a": 2, "b": 0.1}, ("a**2 + b**2", 9, 1), ("1e-2 * a", 0.03, 1), ("1e-2 * b", 0, 1)))
    assert len(found.paths) == 2
    assert found.area == close(2 * math.pi * RADIUS)


def test_grid_finds_islands_even_between_its_nodes():
    analysis = measured({"a": {"value": 1, "min": -1, "max": 10}, "b": 0}, ("sin(a)", 0, 0.01), ("b", 0, 1))
    found = region(analysis, grid={"a": {"range": [-1, 10], "points": 15}})
    island = integrate.quad(lambda s: 2 * math.sqrt(LEVEL - s**2) * 0.01 / math.sqrt(1 - (0.01 * s) ** 2), 0, RADIUS)
    assert len(found.paths) == 4
    assert found.area == close(8 * island[0])


def test_grid_finds_holes():
    bump = "3 * exp(-((a - 1)**2 + b**2) / 0.01)"
    analysis = measured({"a": -0.5, "b": 0}, ("a", 0, 1), ("b", 0, 1), (bump, 0, 1))
    found = region(analysis, grid={name: {"range": [-3, 3], "points": 13} for name in "ab"})
    x, y = np.meshgrid(*[np.linspace(-0.2, 0.2, 801)] * 2)
    hole = ((x + 1) ** 2 + y**2 + 9 * np.exp(-200 * (x**2 + y**2)) > LEVEL).sum() * 0.0005**2
    assert len(found.paths) == 2
    assert found.area == pytest.approx(DISC - hole, abs=0.2 * hole)


@pytest.mark.parametrize("rows", [[("tanh(a)", 0, 1), ("b", 0, 1)], [("a * b", 3, 1), ("tanh(a)", 0.5, 1)]])
def test_open_region_fails(rows):
    with pytest.raises(InferenceError, match="open"):
        region(measured({"a": 0.5, "b": 1}, *rows))


def test_levels_are_those_of_two_degrees_of_freedom():
    contour = measured({"a": 0, "b": 0}, ("a", 1, 1), ("b", 2, 1)).contour(pois=["b", "a"], method="asymptotic")
    assert [own.area / math.pi for own in contour.regions] == close([2.2957, 6.1801])
    assert (contour.method, contour.best) == ("asymptotic", pytest.approx([2, 1]))


def test_without_a_signal_its_position_is_free():
    bounded = {"a": {"value": 0.5, "min": 0, "max": 10}, "b": {"value": 1, "min": 0, "max": 3}}
    analysis = measured(bounded, ("a * (1 + b)", -1, 1))
    assert region(analysis).area == close((math.sqrt(LEVEL + 1) - 1) * math.log(4))


def test_a_minimum_without_curvature():
    """|a|⁴ + b² < c has the area B(1/4, 3/2) c^(3/4)."""
    analysis = measured({"a": 0.5, "b": 0}, ("a**2", 0, 1), ("b", 0, 1))
    assert region(analysis).area == close(special.beta(0.25, 1.5) * LEVEL**0.75)


def test_a_nuisance_that_reaches_its_bound_on_the_way():
    """For a < 0 the nuisance t ≥ 0 cannot follow, so half of the ellipse is √2 times narrower."""
    analysis = measured({"a": 1, "b": 0, "t": {"value": 1, "min": 0}}, ("a - t", 0, 1), ("t", 0, 1), ("b", 0, 1))
    assert region(analysis).area == close(DISC * (1 + math.sqrt(2)) / 2)


def test_an_edge_that_a_nuisance_pushes_back():
    """The empty count keeps a + 2t at 0, for a² / 4 in χ², up to a = 4; beyond, the cost is 2a − 4."""
    analysis = counted({"a": 1, "b": 3}, ("a + 2 * t", 0), ("b", 5), nuisances={"t": "normal"})

    def width(v):
        room = max(LEVEL - 2 * special.kl_div(5, v), 0)
        return 2 * math.sqrt(room) + (2 * math.sqrt(room) if room < 4 else 2 + room / 2)

    assert region(analysis).area == close(integrate.quad(width, 1, 15, limit=200)[0])
