"""Sums of squares from poor starts."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

import likespec
from likespec.problems import InferenceError

X = np.arange(1.0, 17)
PROBLEMS = {  # the model, the same in Python, the truth and a start
    "plateau": ("a * (1 - exp(-b * x))", lambda x, a, b: a * (1 - np.exp(-b * x)), [300, 0.4], [1, 1]),
    "bent_valley": ("a * exp(b / (x + c))", lambda x, a, b, c: a * np.exp(b / (x + c)), [0.01, 900, 70], [2, 4e4, 3e3]),
    "far_peak": (
        "a * exp(-((x - b) / c)**2)",
        lambda x, a, b, c: a * np.exp(-(((x - b) / c) ** 2)),
        [4, 6, 1.5],
        [1, 12, 4],
    ),
}


def fit(model, y, start, **options):
    channel = {"kind": "gaussian", "data": {"columns": {"x": X, "y": y}}, "measured": "y", "model": model} | options
    parameters = dict(zip("abc", start, strict=False))
    return likespec.load({"likespec": 1, "parameters": parameters, "channels": {"rows": channel}}).fit()


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_poor_start_ends_where_scipy_does_from_the_truth(name, is_weighted):
    model, function, truth, start = PROBLEMS[name]
    sigma = 1e-3 * function(X, *truth).max()
    y = np.random.default_rng(0).normal(function(X, *truth), sigma)
    expected, covariance = curve_fit(function, X, y, truth, xtol=1e-14, ftol=1e-14)
    found = fit(model, y, start, **({"sigma": sigma} if is_weighted else {})).parameters.values()
    assert [abs(own.value) for own in found] == pytest.approx(expected, rel=1e-5)
    if not is_weighted:
        assert [own.error for own in found] == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-3)


def test_the_size_of_a_common_sigma_does_not_move_the_minimum():
    model, function, truth, start = PROBLEMS["bent_valley"]
    y = function(X, *truth) + np.sin(X)
    tight, loose = ([own.value for own in fit(model, y, start, sigma=sigma).parameters.values()] for sigma in (1, 1e4))
    assert loose == pytest.approx(tight, rel=1e-6)


@pytest.mark.parametrize("options", [{}, {"sigma": 1}])
@pytest.mark.parametrize("model", ["a * b * x + c", "(a + b) * x + c", "a * exp(b + x / 9) + c"])
def test_a_degenerate_model_fails_by_name(model, options):
    with pytest.raises(InferenceError, match="'a', 'b' are degenerate"):
        fit(model, 2 * X + np.sin(X), [1, 1, 0], **options)
