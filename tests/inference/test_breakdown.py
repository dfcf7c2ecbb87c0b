import math

import pytest

from likespec.problems import InferenceError
from measurements import measured


def test_independent_parts_add_in_quadrature():
    groups = {"t": "theory", "u": "detector", "v": "detector"}
    nuisances = {name: {"normal": {"mean": 0, "sigma": 1}, "group": group} for name, group in groups.items()}
    rows = ("a + b + 2 * t + 3 * u + 4 * v + 6 * w", 1, 0.6), ("b", 0, 0.8)
    parts = measured({"a": 0, "b": 0}, *rows, nuisances=nuisances | {"w": "normal"}).breakdown(poi="a")
    assert (parts.total, parts.stat, parts.syst) == pytest.approx((math.sqrt(66), 1, math.sqrt(65)))
    assert list(parts.groups.items()) == [("detector", pytest.approx(5)), ("theory", pytest.approx(2))]
    assert parts.ungrouped == pytest.approx(6)


def test_a_nuisance_as_the_parameter_of_interest_is_never_held():
    parts = measured({}, ("t + u", 0, 1), nuisances={"t": "normal", "u": "normal"}).breakdown(poi="t")
    assert (parts.total**2, parts.stat**2, parts.ungrouped) == (pytest.approx(2 / 3), pytest.approx(1 / 2), None)


def test_no_parabolic_error_on_a_bound():
    analysis = measured({"a": {"value": 1, "min": 0}}, ("a + t", -1, 1), nuisances={"t": "normal"})
    with pytest.raises(InferenceError, match="asimov"):
        analysis.breakdown(poi="a")
    assert analysis.breakdown(poi="a", data={"asimov": {"a": 1}}).syst == pytest.approx(1)


@pytest.mark.parametrize("kind", ["scan", "contour", "breakdown", "impacts", "information"])
def test_a_robust_loss_is_refused(kind):
    line = {"kind": "gaussian", "measured": "y", "model": "a + b * x", "sigma": 1, "loss": {"huber": {"delta": 1}}}
    data = {"columns": {"x": [0, 1, 2, 3], "y": [0, 1.2, 1.9, 3.1]}}
    analysis = measured({"a": 0, "b": 1}, channels={"line": line | {"data": data}}, poi="a")
    with pytest.raises(InferenceError, match="true likelihood"):
        analysis.infer(kind, **({"pois": ["a", "b"]} if kind == "contour" else {}))
