import math

import pytest
from scipy import optimize, special

from measurements import counted, measured

MINIMIZERS = pytest.mark.parametrize("spec", [{}, {"minimizer": "minuit"}], ids=["newton", "minuit"])


def interval(analysis, poi, **options):
    return analysis.interval(poi=poi, method="asymptotic", **options)


def ends(analysis, poi, **options):
    found = interval(analysis, poi, **options)
    return found.lower, found.upper


def poisson_ends(count):
    def excess(mean):
        return 2 * special.kl_div(count, mean) - 1

    return optimize.brentq(excess, 1e-6, count), optimize.brentq(excess, count, 10 * count + 10)


@MINIMIZERS
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_count_in_any_units(spec, unit):
    low, high = ends(counted({"a": unit}, (f"a / {unit}", 3), **spec), "a")
    assert (low / unit, high / unit) == pytest.approx(poisson_ends(3), rel=1e-5)


@MINIMIZERS
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("cl", [0.68, 0.9999])
@pytest.mark.parametrize(("function", "inverse"), [("a / b", "r * b"), ("a * b", "r / b"), ("b / a", "b / r")])
def test_function_of_two_parameters_matches_the_reparametrised_model(spec, unit, cl, function, inverse):
    derived = counted({"a": 5, "b": 5}, ("a", 7), ("b", 12), define={"r": f"{unit} * {function}"}, **spec)
    direct = counted({"r": 1, "b": 5}, (inverse, 7), ("b", 12))
    assert [end / unit for end in ends(derived, "r", cl=cl)] == pytest.approx(ends(direct, "r", cl=cl), rel=1e-4)


def test_function_of_two_parameters_stops_where_their_bounds_do():
    positive = {"value": 1, "min": 0}
    analysis = measured({"a": positive, "b": positive}, ("a", 0.3, 1), ("b", 0.2, 1), define={"s": "a + b"})
    assert ends(analysis, "s") == pytest.approx((0, 0.5 + math.sqrt(2)), abs=1e-4)


def test_function_of_two_parameters_that_both_sit_on_bounds():
    positive = {"value": 1, "min": 0}
    analysis = measured({"a": positive, "b": positive}, ("a", -1, 1), ("b", -5, 1), define={"s": "1e-9 * (a + b)"})
    assert [1e9 * end for end in ends(analysis, "s")] == pytest.approx((0, math.sqrt(2) - 1), abs=1e-4)


def test_ratio_with_a_denominator_that_may_be_zero():
    """Fieller's interval: (3 − r/2)² < 1 + r² holds outside the roots of 3r² + 12r − 32."""
    analysis = measured({"a": 1, "b": 1}, ("a", 3, 1), ("b", 0.5, 1), define={"r": "a / b"})
    found = interval(analysis, "r")
    assert found.upper is None
    assert (found.pieces or [(found.lower, None)])[-1][0] == pytest.approx(-2 + math.sqrt(4 + 32 / 3), rel=1e-4)


@pytest.mark.parametrize(
    ("function", "pieces"),
    [
        ("exp(-a)", [(math.exp(-1.4), math.exp(0.6))]),
        ("a**2", [(0, 1.96)]),
        ("sqrt(a)", [(0, math.sqrt(1.4))]),
        ("log(a)", [(None, math.log(1.4))]),
        ("1 / a**2", [(1 / 1.96, None)]),
        ("1 / a", [(None, -1 / 0.6), (1 / 1.4, None)]),
        ("1e-9 / (a - 1.01)", [(None, -1e-9 / 1.61), (1e-9 / 0.39, None)]),
        ("cos(4 * a)", [(-1, 1)]),
        ("where(a > 0, a + 1, a)", [(-0.6, 0), (1, 2.4)]),
    ],
)
def test_function_of_one_parameter(function, pieces):
    found = interval(measured({"a": 1}, ("a", 0.4, 1), define={"f": function}), "f")
    unit = 1e-9 if "1e-9" in function else 1
    assert (found.pieces or [(found.lower, found.upper)]) == [pytest.approx(p, abs=1e-5 * unit) for p in pieces]


@pytest.mark.parametrize("best", [0.5, -0.5])
def test_lifetime_has_no_upper_end_when_the_rate_may_be_zero(best):
    analysis = measured({"a": {"value": 1, "min": 0}}, ("a", best, 1), define={"life": "1 / a"})
    assert ends(analysis, "life") == (pytest.approx(1 / (best + math.hypot(1, min(best, 0)))), None)


@MINIMIZERS
def test_open_interval_and_functions_of_it(spec):
    define = {"falling": "exp(-a)", "slow": "log(a)", "peaked": "a * exp(-a / 5)"}
    analysis = measured({"a": 1}, ("tanh(a)", 0.8, 0.5), define=define, **spec)
    low = math.atanh(0.3)
    assert ends(analysis, "a") == (pytest.approx(low, rel=1e-4), None)
    assert ends(analysis, "falling") == pytest.approx((0, math.exp(-low)), abs=1e-4)
    assert ends(analysis, "slow") == (pytest.approx(math.log(low), rel=1e-4), None)
    assert ends(analysis, "peaked") == pytest.approx((0, 5 / math.e), abs=1e-4)


def test_bound_ends_the_interval_with_a_note():
    found = interval(measured({"a": {"value": 1, "min": 0}}, ("a", 0.3, 1)), "a")
    assert (found.lower, found.upper) == pytest.approx((0, 1.3))
    assert any("lower bound" in note for note in found.notes)


@MINIMIZERS
@pytest.mark.parametrize("sigma", [0.01, 0.5, 0.99])
def test_islands(spec, sigma):
    analysis = measured({"a": {"value": 1, "min": -1.5, "max": 7.8}}, ("sin(a)", 0, sigma), **spec)
    found = interval(analysis, "a", grid={"a": {"range": [-1.5, 7.8], "points": 11}})
    half = math.asin(sigma)
    assert found.pieces == [pytest.approx((k * math.pi - half, k * math.pi + half), abs=1e-4) for k in range(3)]


@pytest.mark.parametrize(("poi", "error"), [("b", math.hypot(0.1, 0.1)), ("half_sum", math.hypot(0.1, 0.05))])
def test_islands_that_come_from_the_grid_of_another_parameter(poi, error):
    analysis = measured({"a": 1, "b": 0}, ("abs(a)", 2, 0.1), ("b - a", 0, 0.1), define={"half_sum": "(a + b) / 2"})
    found = interval(analysis, poi, grid={"a": {"range": [-3, 3], "points": 6}})
    assert found.pieces == [pytest.approx((centre - error, centre + error), abs=1e-4) for centre in (-2, 2)]


def test_grid_finds_a_narrow_minimum_among_many_whose_nodes_look_deeper():
    analysis = measured({"a": 1}, ("sin(a)", 0, 0.01), ("a", 15 * math.pi, 30))
    assert analysis.fit(grid={"a": {"range": [0, 100], "points": 90}}).parameters["a"].value == pytest.approx(
        15 * math.pi
    )


def test_a_second_peak_is_an_island_without_a_grid():
    peak = {"yield": 4, "shape": {"normal": {"mean": "a", "sigma": 0.2}}}
    channel = {
        "kind": "unbinned",
        "observable": "x",
        "data": [1.9, 2, 2, 2.1, 6.89, 7, 7, 7.11],
        "signal": {"peak": peak},
        "background": {"flat": {"yield": 4, "shape": "uniform"}},
    }
    bounded = {"a": {"value": 2.1, "min": 1, "max": 9}}
    found = interval(measured(bounded, channels={"c": channel}, observables={"x": {"range": [0, 10]}}), "a")
    assert [sum(piece) / 2 for piece in found.pieces] == pytest.approx([2, 7], abs=1e-3)


def test_an_end_that_comes_from_an_inner_piece_has_its_monte_carlo_error():
    """Feldman and Cousins' lower end lies 1.645σ below a measurement that is 0.6σ inside its bound."""
    analysis = measured({"angle": 0.6}, ("mixing", 0.97, 0.05), define={"mixing": "sin(2 * angle)**2"})
    found = analysis.interval(poi="mixing", cl=0.9, seed=1)
    assert 2e-4 < found.lower_error < 4e-3
    assert found.lower == pytest.approx(0.8878, abs=3.5 * found.lower_error)
