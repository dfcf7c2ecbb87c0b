import math

import pytest

from likespec.problems import InferenceError
from measurements import counted, measured


def test_independent_parts_add_in_quadrature():
    groups = {"t": "theory", "u": "detector", "v": "detector"}
    nuisances = {name: {"normal": {"mean": 0, "sigma": 1}, "group": group} for name, group in groups.items()}
    rows = ("a + b + 2 * t + 3 * u + 4 * v + 6 * w", 1, 0.6), ("b", 0, 0.8)
    parts = measured({"a": 0, "b": 0}, *rows, nuisances=nuisances | {"w": "normal"}).breakdown(poi="a")
    assert (parts.total, parts.stat, parts.syst) == pytest.approx((math.sqrt(66), 1, math.sqrt(65)))
    assert list(parts.groups.items()) == [("detector", pytest.approx(5)), ("theory", pytest.approx(2))]
    assert parts.ungrouped == pytest.approx(6)


def test_sources_add_up_where_holding_nuisances_does_not():
    """With a = y₁ − t − u and y₂ = t + u, the estimate is y₁ − (2y₂ + a_t + a_u)/3."""
    nuisances = {name: {"normal": {}, "group": name} for name in "tu"}
    parts = measured({"a": 0}, ("a + t + u", 1, 1), ("t + u", 0, 1), nuisances=nuisances).breakdown(
        poi="a", by="sources"
    )
    assert parts.sources == pytest.approx({"t": -1 / 3, "u": -1 / 3})
    assert parts.groups == pytest.approx({"t": 1 / 3, "u": 1 / 3})
    assert (parts.stat**2, parts.syst**2, parts.total**2) == pytest.approx((1 + 4 / 9, 2 / 9, 5 / 3))


def test_sources_are_the_shifts_of_refits_for_each_family():
    def analysis(t=0.0, u=0.0, w=0.0, ratio=0.0, side=0.0):
        """Each auxiliary observation is moved by so many errors."""
        nuisances = {
            "t": {"normal": {"mean": 0.2 * t, "sigma": 0.2}},
            "u": {"normal": {"mean": 3 * u, "sigma": 3}},
            "w": {"normal": {"mean": 2 * w, "sigma": 1, "sigma_above": 2}},
            "ratio": {"lognormal": {"median": 1.1**ratio, "kappa": 1.1}},
            "side": {"poisson": {"count": 50, "observed": 64 + 8 * side}},
        }
        rows = ("100 * mu * ratio + 80 * side + 30 * t + 2 * u + 5 * w", 230), ("40 * side * ratio + u + 4 * w", 75)
        return counted(
            {"mu": 1}, *rows, nuisances=nuisances, correlations=[{"between": ["t", "u"], "rho": -0.6}], poi="mu"
        )

    def shift(name):
        above, below = (analysis(**{name: step}).fit().parameters["mu"].value for step in (0.01, -0.01))
        return (above - below) / 0.02

    parts, shifts = analysis().breakdown(by="sources"), {name: shift(name) for name in ("t", "u", "w", "ratio", "side")}
    assert parts.sources == pytest.approx(shifts, rel=1e-3)
    variance = sum(value**2 for value in shifts.values()) - 1.2 * shifts["t"] * shifts["u"]
    assert parts.syst == pytest.approx(math.sqrt(variance), rel=1e-3)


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
