"""Floors, Combine's morphing and error nuisances, against the formulas worked out here."""

import numpy as np
import pytest

import likespec
from finite_differences import assert_derivatives
from likespec.problems import InputError

SEPARATE = {"separate_norm": True, "keep_sum": True}


def model(components, nuisances=None, bins=2):
    channel = {"kind": "binned", "data": [50 + i for i in range(bins)], "background": components}
    nuisances = nuisances or {"a": "normal"}
    return likespec.load({"likespec": 1, "parameters": {"k": 1}, "nuisances": nuisances, "channels": {"c": channel}})


def rates(analysis, **values):
    likelihood = analysis.likelihood()
    point = likelihood.parameters.replaced(likelihood.parameters.start, values)
    return likelihood.terms[0].expected(point, likelihood.observed[0])


def varied(up, down, **more):
    return {"shape": {"up": up, "down": down, **more}}


@pytest.mark.parametrize(
    ("strength", "logarithmic", "theta", "expected"),
    [
        (1, False, 0.5, (69.567183, 39.977328)),
        (0.5, False, 0.5, (64.632786, 40.030728)),
        (1, True, 0.5, (69.603275, 39.941236)),
        (1, False, -2, (19.6, 29.4)),
        (1, True, -2, (19.6, 29.4)),
    ],
)
def test_separate_morphing(strength, logarithmic, theta, expected):
    component = {
        "template": [60, 40],
        "scale": "k",
        "morphing": {**SEPARATE, "logarithmic": logarithmic},
        "systematics": {"a": varied([80, 40], [35, 35], strength=strength)},
    }
    assert rates(model({"b": component}), a=theta) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("template", "scale"), [([4, 10], "k"), ([4, 10], ["k", "2 * k - 2"]), (["2 * k + 2", 10], "k")]
)
def test_floor_acts_before_the_scale(template, scale):
    floored = {"template": template, "scale": scale, "floor": 0, "systematics": {"a": varied([7, 11], [1, 9])}}
    analysis = model({"b": floored, "other": {"template": [5, 5]}})
    assert rates(analysis, a=-3, k=2) == pytest.approx([5, 5 + 2 * 7])


def test_floor_of_a_template_without_systematics():
    component = {"template": [-2, 10], "scale": "k", "floor": 2, "morphing": {"keep_sum": True}}
    assert rates(model({"b": component})) == pytest.approx(np.array([2, 10]) * 8 / 12)


def with_error_nuisances():
    nuisances = {"a": "normal", "b": "normal", "x": "normal", "y": "normal", "n": {"poisson": {"count": 4}}}
    components = {
        "one": {
            "template": [30, 20, 5],
            "errors": [3, 2, 2.5],
            "error_nuisances": ["x", "y", "n"],
            "scale": "k",
            "floor": 1e-9,
            "morphing": {**SEPARATE, "logarithmic": True},
            "systematics": {"a": varied([36, 21, 0], [27, 17, 6], strength=0.5), "b": varied([30, 25, 6], [29, 18, 5])},
        },
        "two": {"template": [20, 30, 40], "errors": [4, 1, 0], "error_nuisances": ["x", None, None]},
        "three": {
            "template": [9, 1, 3],
            "floor": 0.5,
            "morphing": SEPARATE,
            "systematics": {"a": varied([12, -9, 13], [8, 2, 2])},
        },
    }
    return model(components, nuisances, bins=3)


def test_error_nuisances_have_a_moving_width():
    analysis = with_error_nuisances()
    shift = rates(analysis, k=2, x=0.5, y=-1, n=1.2) - rates(analysis, k=2)
    assert shift == pytest.approx([0.5 * np.hypot(2 * 3, 4), -2 * 2, 0.2 * 2 * 5])


def test_yields_add_up_with_error_nuisances():
    analysis = with_error_nuisances()
    fit = analysis.fit()
    total = rates(analysis, **{name: estimate.value for name, estimate in fit.parameters.items()}).sum()
    assert sum(component.postfit.value for component in fit.yields["c"].values()) == pytest.approx(total)


def test_derivatives_match_finite_differences():
    likelihood = with_error_nuisances().likelihood()
    start = likelihood.parameters.start
    for point in start + np.random.default_rng(1).uniform(-0.7, 0.7, (6, len(start))):
        assert_derivatives(likelihood, point)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"floor": -1}, "a floor cannot be negative"),
        ({"template": ["k", 1], "morphing": SEPARATE}, "needs a template of constants"),
        ({"template": [0, 0], "morphing": SEPARATE}, "must be above 0"),
        ({"morphing": SEPARATE, "systematics": {"a": varied([0, 0], [1, 1])}}, "need a sum above 0"),
        ({"systematics": {"a": varied([1, 1], [1, 1], strength=0)}}, "a strength must be above 0"),
        ({"systematics": {"a": varied([1, 1], [1, 1], strength=2, interpolation="code0")}}, "must be code4p"),
        ({"errors": [1, 1], "error_nuisances": ["a"]}, "has 1 entry"),
        ({"errors": [1, 1], "error_nuisances": ["a", "aa"]}, "unknown nuisance 'aa'"),
        ({"errors": [1, 1], "error_nuisances": ["a", "k"]}, "'normal' or 'poisson'"),
        ({"errors": [1, 1], "error_nuisances": ["a", None], "scale": [1, 2]}, "not a vector"),
    ],
)
def test_mistakes(keys, message):
    with pytest.raises(InputError, match=message):
        model({"b": {"template": [5, 5], **keys}})
