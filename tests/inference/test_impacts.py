import math

import numpy as np
import pytest
from scipy import optimize, special

import likespec
from measurements import counted, measured


def shifts(impact):
    return impact.up, impact.down, impact.prefit_up, impact.prefit_down


def test_linear_model_is_ranked_with_signs():
    rows = ("a + b - 3 * t + 0.1 * u", 1, 1), ("b", 0, 0.5), ("t", 0, 1)
    impacts = measured({"a": 0, "b": 0}, *rows, nuisances={"u": "normal", "t": "normal"}).impacts(poi="a").impacts
    assert list(impacts) == ["t", "b", "u"]
    assert shifts(impacts["t"]) == pytest.approx((3 / math.sqrt(2), -3 / math.sqrt(2), 3, -3))
    assert shifts(impacts["b"]) == pytest.approx((-0.5, 0.5, None, None))


@pytest.mark.parametrize("spec", [{}, {"minimizer": "minuit"}])
@pytest.mark.parametrize("counts", [(30, 14, 9), (7, 9, 9), (6, 14, 9)], ids=["inside", "near", "on the bound"])
def test_refits_agree_with_scipy(spec, counts):
    names = ["a", "t", "u", "v", "w"]
    rates = ["10 * a * 1.2**t + 8 * 1.4**u * 1.1**w", "2 * a + 10 * 1.3**u * 0.8**v", "12 * 1.3**v * 1.2**w"]

    def nll(x):
        a, t, u, v, w = x
        means = [10 * a * 1.2**t + 8 * 1.4**u * 1.1**w, 2 * a + 10 * 1.3**u * 0.8**v, 12 * 1.3**v * 1.2**w]
        return special.kl_div(counts, means).sum() + x[1:] @ x[1:] / 2

    def refit(name, value):
        bounds = [(value, value) if own == name else (0, None) if own == "a" else (None, None) for own in names]
        return optimize.minimize(nll, np.full(5, 0.1), bounds=bounds, method="SLSQP", tol=1e-14).x[0]

    nuisances = dict.fromkeys(names[1:], "normal")
    analysis = counted({"a": {"value": 1, "min": 0}}, *zip(rates, counts, strict=True), nuisances=nuisances, **spec)
    found = analysis.impacts(poi="a")
    for name, own in found.impacts.items():
        expected = [refit(name, own.value + move) - refit(None, 0) for move in (own.error, -own.error, 1, -1)]
        assert shifts(own) == pytest.approx(expected, abs=1e-4)


def test_on_a_bound_the_ranking_still_tells_which_matter():
    analysis = measured(
        {"a": {"value": 1, "min": 0}}, ("a + t + 2 * u", -30, 1), nuisances={"t": "normal", "u": "normal"}
    )
    found = analysis.impacts(poi="a")
    assert [(name, own.up, own.down) for name, own in found.impacts.items()] == [("u", 0, 0), ("t", 0, 0)]
    assert found.impacts["u"].unbounded == pytest.approx(-2)
    assert any("sits on a bound" in note for note in found.notes)


def test_moves_are_clipped_at_bounds_and_one_on_its_bound_uses_its_interval():
    bounded = {"value": 1, "min": 0}
    rows = ("a + b + c", 0, 1), ("b", 0.25, 1), ("c", -0.75, 1)
    impacts = measured({"a": 0, "b": bounded, "c": bounded}, *rows).impacts(poi="a").impacts
    assert (impacts["b"].up, impacts["b"].down) == pytest.approx((-1, 0.25))
    assert (impacts["c"].up, impacts["c"].down, impacts["c"].error) == pytest.approx((-0.5, 0, None), abs=1e-6)


def test_an_impossible_refit_is_missing_and_the_others_stand():
    found = counted({"a": 1}, ("a + t", 9), ("1 + 4 * t", 1), nuisances={"t": "normal"}).impacts(poi="a")
    assert shifts(found.impacts["t"]) == pytest.approx((-(17**-0.5), 17**-0.5, -1, None), abs=1e-6)
    assert any("missing for 't'" in note for note in found.notes)


def test_the_largest_impacts_include_one_that_has_no_slope():
    """With one bin, μ = (120 − background)/20, and `even` adds 8 events on either side."""
    sides = {f"t{k}": ([100 + k], [100 - k]) for k in range(1, 7)} | {"even": ([108], [108])}
    systematics = {name: {"shape": {"up": up, "down": down}} for name, (up, down) in sides.items()}
    channel = {"kind": "binned", "data": [120], "signal": {"s": {"template": [20], "scale": "mu"}}}
    channel["background"] = {"b": {"template": [100], "systematics": systematics}}
    spec = {
        "likespec": 1,
        "parameters": {"mu": 1},
        "nuisances": dict.fromkeys(sides, "normal"),
        "channels": {"c": channel},
    }
    found = likespec.load(spec).impacts(poi="mu", largest=2)
    assert {name: impact.up for name, impact in found.impacts.items()} == pytest.approx({"even": -0.4, "t6": -0.3})
    assert "the leading 4 were refitted" in found.notes[-1]


def test_the_largest_impacts_include_a_square_in_a_formula():
    model = "mu + 3 * q**2 + " + " + ".join(f"{k / 5} * t[{k - 1}]" for k in range(1, 7))
    nuisances = {"q": "normal", "t": {"normal": {}, "size": 6}}
    found = measured({"mu": 0}, (model, 0, 1), nuisances=nuisances).impacts(poi="mu", largest=2).impacts
    assert {name: impact.up for name, impact in found.items()} == pytest.approx({"q": -3, "t[5]": -1.2})
