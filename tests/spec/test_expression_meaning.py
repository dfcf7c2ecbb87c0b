"""An expression means its text, however it is simplified or split into definitions."""

import math

import pytest

import likespec
from likespec.problems import InputError
from small_specs import one_channel

F = {"f": {"normal": {"mean": [1, 1], "sigma": [0.1, 0.1]}}}
ROWS = {"kind": "gaussian", "data": {"columns": {"z": [1, 2], "y": [1, 8]}}, "measured": "y", "sigma": 0.1}


def fitted(analysis):
    found = analysis.fit().parameters["a"]
    return found.value, found.error


@pytest.mark.parametrize(
    "template",
    [
        *("50 + 0 * f", "50 + 0 / f", "50 + f - f", "50 * f**0", "where(f > 1, 50, 50)", "where(1 < 2, 50, f)"),
        *("50 + off * exp(idle)", "50 + 0 * f * log(-idle)", "50 + off[1] + off[0:2]", "50 * (off < 1)"),
    ],
)
def test_a_vector_that_simplifies_away_keeps_its_length(template):
    channel = {"kind": "binned", "data": [50, 60], "signal": {"s": {"template": template, "scale": "a"}}}
    analysis = one_channel(channel, {"a": 1, "idle": 1}, nuisances=F, define={"off": "0 * f"})
    assert fitted(analysis) == pytest.approx((1.1, math.sqrt(110) / 100))


def test_its_length_is_still_checked():
    with pytest.raises(InputError, match="a vector of 2 entries is combined with one of 3"):
        one_channel({**ROWS, "model": "a + 0 * f * v"}, {"a": 1}, nuisances=F, define={"v": [1, 2, 3]})


def test_a_column_that_simplifies_away_keeps_its_rows_and_may_have_errors():
    line = {**ROWS, "model": "a + 0 * z", "column_errors": {"z": 0.3}}
    assert fitted(one_channel(line, {"a": 1})) == pytest.approx((4.5, 0.1 / math.sqrt(2)))
    events = {"kind": "unbinned", "observable": "x", "data": {**ROWS["data"], "column": "z**0"}}
    events["signal"] = {"s": {"yield": "a", "shape": {"formula": "1 + 0 * x"}}}
    assert fitted(one_channel(events, {"a": 1}, observables={"x": {"range": [0, 2]}})) == pytest.approx((2, 2**0.5))


@pytest.mark.parametrize(
    ("model", "define"),
    [
        ("a * integral(g, z, 0, z)", {"g": "z**2"}),
        ("a * integral(g, t, 0, z)", {"g": "t**2"}),
        ("a * integral(g, t, 0, z)", {"g": "t**2", "t": 7}),
        ("a * integral(g, a, 0, z)", {"g": "a**2"}),
        ("area", {"area": "integral(g, z, 0, z)", "g": "a * h * h", "h": "z"}),
        ("a * integral(inner, z, 0, z)", {"inner": "integral(g, z, 0, z)", "g": "2 * z"}),
        ("a * integral(inner, z, 0, z)", {"inner": "integral(g, u, 0, 1)", "g": "2 * u * z**2"}),
        ("a * integral(g, z, 0, z) + g - z**2", {"g": "z**2"}),
        ("a * third * z**3", {"third": "integral(g, z, 0, 1)", "g": "z**2"}),
        ("a * integral(g2000**2, z, 0, z)", {"g0": "z", **{f"g{i + 1}": f"max(g{i}, 0) * 0 + z" for i in range(2000)}}),
    ],
)
def test_a_definition_sees_the_variable_of_an_integral(model, define):
    analysis = one_channel({**ROWS, "model": model}, {"a": 2}, define=define)
    assert fitted(analysis) == pytest.approx((3, 0.3 / math.sqrt(65)))


def test_an_integral_of_definitions_is_a_constant_or_a_derived_quantity():
    define = {"g": "x**2", "third": "integral(g, x, 0, 1)", "h": "a * g", "area": "integral(h, x, 0, 2)"}
    channel = {"kind": "counting", "data": 9, "signal": {"s": {"yield": "integral(h, x, 0, 1)"}}}
    analysis = one_channel(channel, {"a": "third"}, define=define, observables={"x": {"range": [0, 1]}})
    area = analysis.fit(derived=["area"]).derived["area"]
    assert (area.value, area.error) == pytest.approx((72, 24))


@pytest.mark.parametrize("kind", [{"kind": "unbinned"}, {"kind": "binned", "bins": 2}])
def test_a_shape_may_integrate_a_definition_of_its_observable(kind):
    """The density is 4x³ + 3x², normalised; with x held in the integrand its terms would weigh otherwise."""
    signal = {"s": {"yield": 1, "shape": {"formula": "integral(g, x, 0, x)"}}}
    channel = {**kind, "observable": "x", "data": {"columns": {"x": [0.75]}}, "signal": signal, "extended": False}
    analysis = one_channel(channel, {"a": 1}, define={"g": "12 * x**2 + 6 * x"}, observables={"x": {"range": [0, 1]}})
    assert analysis.fit().nll == pytest.approx(-math.log(29 / 32 if "bins" in kind else 27 / 16))


def test_a_setting_replaces_the_text_of_a_definition():
    spec = {"likespec": 1, "parameters": {"a": 1}, "define": {"t": 1, "g": "t**2"}}
    spec["channels"] = {"c": {"kind": "counting", "data": 8, "signal": {"s": {"yield": "a * integral(g, t, 0, 1)"}}}}
    assert fitted(likespec.load(spec, values={"g": 2}))[0] == pytest.approx(4)
