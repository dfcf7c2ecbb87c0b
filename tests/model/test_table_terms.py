"""Gaussian and binomial terms: derivatives, batches, constants and the data that they generate."""

import numpy as np
import pytest
from scipy import stats

import likespec
from finite_differences import assert_derivatives, hessians
from likespec.model.term import Order, Relaxation

X = np.linspace(0.5, 3, 7)
COLUMNS = {"x": X, "z": np.cos(X), "y": 2 * np.exp(-0.5 * X) + 0.2 * np.sin(9 * X), "k": [0, 3, 9, 4, 12, 11, 5]}
COVARIANCE = (0.01 * 0.6 ** np.abs(np.subtract.outer(range(7), range(7)))).tolist()
CURVE = {"kind": "gaussian", "measured": "y", "model": "a * exp(-b * x) + c * z**2"}
MOVING = {"sigma": "0.1 * a * sqrt(x + b) + c**2"}
CHANNELS = {
    "wls": CURVE | {"sigma": "0.1 * x"},
    "gls": CURVE | {"sigma": 0.1, "covariance": COVARIANCE},
    "ols": CURVE,
    "irls": CURVE | MOVING,
    "likelihood": CURVE | MOVING | {"method": "likelihood"},
    "likelihood_gls": CURVE | MOVING | {"method": "likelihood", "covariance": COVARIANCE},
    "one_column": CURVE | {"sigma": 0.1, "column_errors": {"x": 0.2}},
    "two_columns": CURVE | {"sigma": 0.1, "column_errors": {"x": "0.1 * x", "z": 0.3}},
    "vector": CURVE | {"sigma": 0.1, "model": "a * v * exp(-b * x * v) + c", "column_errors": {"x": 0.2}},
    "huber": CURVE | {"sigma": 0.1, "loss": {"huber": {"delta": 1.2}}},
    "pseudo_huber": CURVE | {"sigma": 0.1, "loss": {"pseudo_huber": {"delta": 0.7}}},
    "binomial": {"kind": "binomial", "passed": "k", "trials": 12, "model": "c + b / (1 + exp(a - x))"},
}


def load(name, columns=COLUMNS):
    spec = {"likespec": 1, "parameters": {"a": 1.9, "b": 0.55, "c": 0.1}}
    if name == "vector":
        spec["nuisances"] = {"v": {"normal": {"mean": [1.0] * 7, "sigma": 0.1}}}
    return likespec.load(spec | {"channels": {"rows": CHANNELS[name] | {"data": {"columns": columns}}}})


def check_derivatives(likelihood, data):
    point = likelihood.parameters.start
    assert_derivatives(likelihood, point, data)
    assert np.linalg.eigvalsh(hessians(likelihood.evaluate(point[None], data, Order.GAUSS_NEWTON))[0]).min() > 0


@pytest.mark.parametrize("name", CHANNELS)
def test_derivatives_match_finite_differences(name):
    likelihood = load(name).likelihood()
    check_derivatives(likelihood, likelihood.observed)


@pytest.mark.parametrize("name", sorted(CHANNELS.keys() - {"ols"}))
def test_asimov_data_give_back_their_point(name):
    likelihood = load(name).likelihood()
    truth = likelihood.parameters.start * 1.05
    data = likelihood.asimov(truth)
    assert likelihood.evaluate(truth[None], data, Order.GRADIENT).gradient == pytest.approx(0, abs=1e-9)
    check_derivatives(likelihood, data)


@pytest.mark.parametrize("name", ["wls", "gls", "likelihood", "likelihood_gls", "binomial"])
def test_the_scores_of_toys_have_the_variance_that_asimov_data_predict(name):
    likelihood = load(name).likelihood()
    truth, count = likelihood.parameters.start, 4000
    toys = likelihood.sample(truth, count, np.random.default_rng(1))
    scores = likelihood.evaluate(np.tile(truth, (count, 1)), toys, Order.GRADIENT).gradient
    information = hessians(likelihood.evaluate(truth[None], likelihood.asimov(truth), Order.HESSIAN))[0]
    white = np.linalg.solve(np.linalg.cholesky(information), scores.T)
    assert white @ white.T / count == pytest.approx(np.eye(3), abs=0.1)


@pytest.mark.parametrize("name", CHANNELS)
@pytest.mark.parametrize("order", [Order.GAUSS_NEWTON, Order.HESSIAN])
def test_a_batch_equals_its_points(name, order):
    likelihood = load(name).likelihood()
    points = likelihood.parameters.start * np.array([[1], [1.1]])
    held = Relaxation(weights_at=points[0])
    batch, single = (likelihood.evaluate(theta, likelihood.observed, order, held) for theta in (points, points[1:]))
    for many, one in ((batch.value, single.value), (batch.gradient, single.gradient), map(hessians, (batch, single))):
        assert many[1] == pytest.approx(one[0], rel=1e-9, abs=1e-9)


def test_long_tables_are_summed_in_chunks():
    x = np.linspace(0.5, 3, 20001)
    analysis = load("wls", {"x": x, "z": np.cos(x), "y": 2 * np.exp(-x / 2)})
    expected = 1.9 * np.exp(-0.55 * x) + 0.1 * np.cos(x) ** 2
    assert analysis.nll() == pytest.approx(-stats.norm.logpdf(2 * np.exp(-x / 2), expected, 0.1 * x).sum())
    check_derivatives(analysis.likelihood(), analysis.likelihood().observed)


def test_nll_keeps_every_constant():
    mean, sigma = 1.9 * np.exp(-0.55 * X) + 0.1 * np.cos(X) ** 2, 0.19 * np.sqrt(X + 0.55) + 0.01
    y, normal = COLUMNS["y"], stats.multivariate_normal
    expected = {
        "gls": normal.logpdf(y, mean, COVARIANCE + 0.01 * np.eye(7)),
        "ols": normal.logpdf(y, mean, np.mean((y - mean) ** 2)),
        "likelihood": normal.logpdf(y, mean, sigma**2),
        "likelihood_gls": normal.logpdf(y, mean, COVARIANCE + np.diag(sigma**2)),
        "binomial": stats.binom.logpmf(COLUMNS["k"], 12, 0.1 + 0.55 / (1 + np.exp(1.9 - X))).sum(),
    }
    assert {name: -load(name).nll() for name in expected} == pytest.approx(expected)
