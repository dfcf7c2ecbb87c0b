"""A definition as the parameter of interest answers as the same model does when that is one of its parameters."""

import math

import numpy as np
import pytest
from scipy.special import gammainc, gammainccinv

import likespec
from likespec.problems import InferenceError


def two_signals(is_defined, counts=(75, 52, 131)):
    """total = a (1 + lumi/10) + 2 b, which is not linear in the parameters."""
    signals = {"one": {"template": [20, 5, 0], "scale": "a"}, "two": {"template": [2, 10, 30], "scale": "b"}}
    background = {"template": [50, 40, 90], "systematics": {"rate": "6%"}}
    return likespec.load(
        {
            "likespec": 1,
            "poi": "total",
            "parameters": {"a": 1, "b": 1} if is_defined else {"total": 3, "b": 1},
            "nuisances": {"rate": {"normal": {"mean": 0, "sigma": 1}, "group": "theory"}, "lumi": "normal"},
            "define": {"total": "a * (1 + lumi / 10) + 2 * b"}
            if is_defined
            else {"a": "(total - 2 * b) / (1 + lumi / 10)"},
            "channels": {"c": {"kind": "binned", "data": counts, "signal": signals, "background": {"k": background}}},
        }
    )


DEFICIT, SLIGHT = (44, 36, 80), (58, 45, 101)
ASYMPTOTIC, TOYS = {"method": "asymptotic"}, {"method": "toys", "toys": 600}


@pytest.mark.parametrize(
    ("kind", "options", "counts", "fields", "tolerance"),
    [
        ("limit", ASYMPTOTIC, SLIGHT, ("observed", "expected"), 2e-3),
        ("limit", ASYMPTOTIC, DEFICIT, ("observed", "expected"), 2e-3),
        ("limit", ASYMPTOTIC | {"criterion": "feldman_cousins"}, DEFICIT, ("observed", "expected"), 2e-3),
        ("cls", ASYMPTOTIC, DEFICIT, ("observed", "expected"), 2e-3),
        ("cls", TOYS, DEFICIT, ("observed", "expected"), 0.03),
        ("significance", ASYMPTOTIC, SLIGHT, ("z", "expected_z"), 2e-3),
        ("significance", ASYMPTOTIC, DEFICIT, ("p_value",), 2e-3),
        ("significance", TOYS, SLIGHT, ("p_value",), 0.03),
        ("power", ASYMPTOTIC, SLIGHT, ("power", "required"), 2e-3),
        ("power", TOYS, SLIGHT, ("power", "required"), 0.03),
        ("ensemble", {"toys": 300}, SLIGHT, ("truth", "bias", "spread", "pull_width", "coverage"), 0.02),
        ("breakdown", {}, SLIGHT, ("value", "total", "stat", "syst"), 2e-3),
        ("breakdown", {"by": "sources"}, SLIGHT, ("stat", "syst"), 2e-3),
    ],
)
def test_each_kind(kind, options, counts, fields, tolerance):
    defined, plain = (two_signals(is_defined, counts).infer(kind, **options) for is_defined in (True, False))
    for field in fields:
        assert getattr(defined, field) == pytest.approx(getattr(plain, field), rel=tolerance, abs=1e-4), field


def test_limit_by_toys():
    defined, plain = (two_signals(is_defined, DEFICIT).limit(**TOYS) for is_defined in (True, False))
    assert [defined.observed, defined.expected[2]] == pytest.approx([plain.observed, plain.expected[2]], rel=0.08)


def test_impacts_leave_out_the_free_parameters_of_the_definition():
    defined, plain = (two_signals(is_defined).impacts().impacts for is_defined in (True, False))
    assert set(defined) == {"rate", "lumi"}
    for name, impact in defined.items():
        assert (impact.up, impact.down) == pytest.approx((plain[name].up, plain[name].down), abs=1e-3)


def test_contour():
    defined, plain = (
        two_signals(is_defined).contour(pois=["total", "b"], cl=0.9, **ASYMPTOTIC) for is_defined in (True, False)
    )
    assert defined.best == pytest.approx(plain.best, rel=1e-3)
    assert defined.regions[0].area == pytest.approx(plain.regions[0].area, rel=5e-3)


def counting(definition, parameter, signal="mu", count=0):
    components = {"signal": {"s": {"yield": signal}}, "background": {"b": {"yield": 3}}}
    spec = {"likespec": 1, "poi": "g", "parameters": {"mu": parameter}, "define": {"g": definition}}
    return likespec.load(spec | {"channels": {"c": {"kind": "counting", "data": count, **components}}})


@pytest.mark.parametrize("parameter", [1, {"value": 1, "min": 0}])
@pytest.mark.parametrize(("definition", "signal", "factor"), [("5 * mu", "mu", 5), ("mu**2", "mu**2", 1)])
def test_no_events_exclude_three(parameter, definition, signal, factor):
    limit = counting(definition, parameter, signal).limit()
    assert (limit.method, limit.observed) == ("exact", pytest.approx(-factor * math.log(0.05), rel=3e-3))


def test_exact_clsb_of_a_definition():
    limit = counting("2 * mu", 1, count=4).limit(criterion="clsb")
    assert limit.observed == pytest.approx(2 * (gammainccinv(5, 0.05) - 3), rel=3e-3)


def test_exact_significance_of_a_definition():
    assert counting("2 * mu", 1, count=9).significance().p_value == pytest.approx(gammainc(9, 3))


def test_a_limit_beyond_the_values_of_the_definition_fails():
    with pytest.raises(InferenceError, match=r"largest value|upper bound"):
        counting("2 * mu", {"value": 1, "min": 0, "max": 2}, count=4).limit(**ASYMPTOTIC)
    with pytest.raises(InferenceError, match="no parameters"):
        counting("1 + mu**2", 1, count=4).limit(**ASYMPTOTIC)


def test_a_free_place_keeps_the_significance_local_and_can_be_searched():
    x = np.arange(20) + 0.5
    peak = {"yield": "20 * mu", "shape": {"normal": {"mean": "m", "sigma": 1}}}
    channel = {"kind": "binned", "observable": "x", "bins": 20, "signal": {"s": peak}}
    channel |= {"data": np.round(100 + 30 * np.exp(-((x - 9) ** 2) / 2)), "background": {"b": {"template": [100] * 20}}}
    parameters = {"mu": 1, "m": {"value": 9, "min": 2, "max": 18}}
    spec = {"likespec": 1, "observables": {"x": {"range": [0, 20]}}, "parameters": parameters}
    model = likespec.load(spec | {"define": {"xs": "3 * mu"}, "channels": {"c": channel}})
    for options in ({}, {"search": {"over": "m", "range": [2, 18]}}):
        defined, plain = (model.significance(poi=poi, **options, **ASYMPTOTIC) for poi in ("xs", "mu"))
        assert (defined.poi, defined.is_local) == ("xs", plain.is_local)
        assert (defined.z, defined.global_z or 0) == pytest.approx((plain.z, plain.global_z or 0), rel=1e-3)
