"""Covariances in parts, some of which depend on parameters."""

import numpy as np
import pytest
from scipy import stats

import likespec
from finite_differences import assert_derivatives, hessians
from likespec.model.term import Order
from likespec.problems import InputError
from likespec.review.comparison import changes_between

X, Y = np.arange(1.0, 6), np.array([8.1, 6.9, 4.4, 3.9, 2.1])
STATISTICAL = 0.2 * 0.4 ** np.abs(X - X[:, None])
RELATIVE = 0.01 * np.exp(-((X - X[:, None]) ** 2) / 8)


def spec_of(covariance=None, x=X, **channel):
    parts = [
        STATISTICAL.tolist(),
        {"matrix": RELATIVE.tolist(), "scale": "curve"},
        {"matrix": np.ones((5, 5)).tolist(), "scale": "b**2 * (w - 3)"},
    ]
    data = {"columns": {"x": X.tolist(), "w": x.tolist(), "y": Y.tolist()}}
    rows = {"kind": "gaussian", "data": data, "measured": "y", "model": "curve", "covariance": covariance or parts}
    definitions = {"curve": "a * exp(-b * x)"}
    return {"likespec": 1, "parameters": {"a": 10, "b": 0.3}, "define": definitions, "channels": {"c": rows | channel}}


def moments(a, b):
    curve, tilt = a * np.exp(-b * X), b**2 * (X - 3)
    return curve, STATISTICAL + RELATIVE * np.outer(curve, curve) + np.outer(tilt, tilt)


def test_the_likelihood_keeps_its_determinant_and_has_exact_derivatives():
    analysis = likespec.load(spec_of(method="likelihood", sigma="0.02 * a"))
    curve, covariance = moments(9, 0.4)
    expected = -stats.multivariate_normal(curve, covariance + 0.18**2 * np.eye(5)).logpdf(Y)
    assert analysis.nll({"a": 9, "b": 0.4}) == pytest.approx(expected)
    assert_derivatives(analysis.likelihood(), np.array([9, 0.4]))


def test_asimov_data_give_back_their_values_with_the_fisher_information():
    likelihood, point = likespec.load(spec_of(method="likelihood")).likelihood(), np.array([10, 0.3])
    precision = np.linalg.inv(moments(*point)[1])
    pairs = [zip(moments(*point + step), moments(*point - step), strict=True) for step in 1e-6 * np.eye(2)]
    slopes = [[(up - down) / 2e-6 for up, down in pair] for pair in pairs]
    fisher = [[f @ precision @ g + np.trace(precision @ c @ precision @ d) / 2 for g, d in slopes] for f, c in slopes]
    for order in (Order.GAUSS_NEWTON, Order.HESSIAN):
        total = likelihood.evaluate(point[None], likelihood.asimov(point), order)
        np.testing.assert_allclose(total.gradient, 0, atol=1e-9)
        np.testing.assert_allclose(hessians(total)[0], fisher, rtol=1e-6)


def test_toys_scatter_as_the_whole_covariance_says():
    (toys,) = likespec.load(spec_of()).likelihood().sample(np.array([10, 0.3]), 40_000, np.random.default_rng(1))
    np.testing.assert_allclose(np.cov(toys.measured.T), moments(10, 0.3)[1], atol=0.02)


def test_irls_ends_where_the_held_covariance_leaves_no_slope():
    a, b = (parameter.value for parameter in likespec.load(spec_of()).fit().parameters.values())
    curve, covariance = moments(a, b)
    jacobian = np.array([curve / a, -X * curve])
    weighted = jacobian @ np.linalg.inv(covariance)
    np.testing.assert_allclose(np.linalg.solve(weighted @ jacobian.T, weighted @ (Y - curve)), 0, atol=1e-4)


def test_constant_parts_are_one_matrix():
    parts = likespec.load(spec_of([STATISTICAL.tolist(), {"matrix": RELATIVE.tolist(), "scale": "y"}]))
    whole = likespec.load(spec_of((STATISTICAL + RELATIVE * np.outer(Y, Y)).tolist()))
    assert not changes_between(parts.spec, whole.spec)


def test_diff_sees_a_column_that_only_a_scale_uses():
    assert changes_between(likespec.load(spec_of()).spec, likespec.load(spec_of(x=X + 1)).spec)


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ([{"matrix": np.ones((5, 5)).tolist(), "scale": "a"}], "not positive definite"),
        ([STATISTICAL.tolist(), {"matrix": RELATIVE.tolist(), "scale": [1, 2]}], "2 entries"),
        ([STATISTICAL.tolist(), [[1, 0], [0, 1]]], "2 rows"),
        ([STATISTICAL.tolist(), {"scale": "a"}], "matrix"),
        ([{"matrix": STATISTICAL.tolist(), "scale": "log(3 - x)"}], "finite"),
    ],
)
def test_mistakes(parts, words):
    with pytest.raises(InputError, match=words):
        likespec.load(spec_of(parts))
