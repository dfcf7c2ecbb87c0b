"""A normalised spectrum is fitted as it would be with one bin left out."""

import math

import numpy as np
import pytest
from scipy import stats

from likespec.problems import InferenceError, InputError
from likespec.spec.singularity import lost_directions
from small_specs import one_channel

Y = np.array([412, 301, 168, 77, 43]) / 1001
BASE, SHIFT = np.array([0.4, 0.3, 0.17, 0.085, 0.045]), np.array([0.04, 0.01, -0.02, -0.02, -0.01])


def multinomial(shares):
    return (np.diag(shares) - np.outer(shares, shares)) / 1001


def digits(matrix, count):
    return np.vectorize(lambda entry: float(f"{entry:.{count}g}"))(matrix)


def from_correlations(matrix):
    scale = np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    return (matrix / scale).round(3) * scale


WRITINGS = {
    "full": lambda matrix: matrix,
    "digits": lambda matrix: digits(matrix, 3),
    "decimals": lambda matrix: matrix.round(7),
    "single": lambda matrix: matrix.astype(np.float32).astype(float),
    "correlations": from_correlations,
}


def spectrum(covariance, model="base + a * shift", y=Y, a=0):
    data = {"columns": {"y": y.tolist(), "base": BASE.tolist(), "shift": SHIFT.tolist()}}
    channel = {"kind": "gaussian", "data": data, "measured": "y", "model": model, "covariance": covariance.tolist()}
    return one_channel(channel, {"a": a}, poi="a")


@pytest.mark.parametrize("writing", WRITINGS)
def test_the_fit_is_that_without_one_bin(writing):
    precision, shift, misses = np.linalg.inv(multinomial(Y)[1:, 1:]), SHIFT[1:], (Y - BASE)[1:]
    information = shift @ precision @ shift
    value = shift @ precision @ misses / information
    analysis = spectrum(WRITINGS[writing](multinomial(Y)))
    fit, gof = analysis.fit(), analysis.gof()
    expected = (value, information**-0.5, misses @ precision @ misses - value**2 * information)
    found = (fit.parameters["a"].value, fit.parameters["a"].error, gof.statistic)
    assert found == pytest.approx(expected, rel=1e-8 if writing == "full" else 5e-3)
    assert gof.dof == 3
    assert any("singular" in note for note in fit.notes)


def test_toys_and_the_constant_are_those_of_the_degenerate_normal_distribution():
    analysis = spectrum(multinomial(Y))
    fit, gof = analysis.fit(), analysis.gof(method="toys", toys=4000)
    normal = stats.multivariate_normal(BASE + fit.parameters["a"].value * SHIFT, multinomial(Y), allow_singular=True)
    assert fit.nll == pytest.approx(-normal.logpdf(Y))
    assert gof.p_value == pytest.approx(stats.chi2.sf(gof.statistic, 3), abs=4 * gof.p_value_error)
    assert analysis.ensemble(toys=4000).pull_width == pytest.approx(1, abs=0.04)


def test_a_model_or_data_that_are_not_normalised_are_refused():
    with pytest.raises(InputError, match="moves along it with 'a'"):
        spectrum(digits(multinomial(Y), 4), "a * base", a=1).fit()
    with pytest.raises(InputError, match="data differ from the model"):
        spectrum(multinomial(Y), y=1.01 * Y).fit()
    with pytest.raises(InferenceError, match="at the best fit"):
        spectrum(multinomial(Y), "base + a * shift + 0.1 * a**2 * base").fit()


@pytest.mark.parametrize("writing", WRITINGS)
@pytest.mark.parametrize(("size", "spectra"), [(3, 1), (8, 1), (40, 1), (6, 3)])
def test_each_normalised_spectrum_loses_one_direction(writing, size, spectra):
    generator = np.random.default_rng(size)
    for _ in range(20):
        matrix = np.zeros((size * spectra,) * 2)
        for first in range(0, size * spectra, size):
            matrix[first : first + size, first : first + size] = multinomial(generator.dirichlet(np.full(size, 5)))
        assert len(lost_directions(WRITINGS[writing](matrix), np.zeros(len(matrix))).vectors) == spectra


def test_an_empty_bin_is_a_lost_direction():
    channel = {"kind": "gaussian", "measured": [1, 3, 0], "model": ["a", "a", 0]}
    fit = one_channel({**channel, "covariance": np.diag([1, 1, 0]).tolist()}, {"a": 1}).fit()
    assert (fit.parameters["a"].value, fit.parameters["a"].error) == pytest.approx((2, math.sqrt(0.5)))


@pytest.mark.parametrize(
    "matrix",
    [
        *(np.where(np.eye(size), 1, rho) for size in (2, 10) for rho in (0.9, 0.99, 0.999, 0.999999, 1 - 1e-12)),
        np.array([[2.26, 2.25], [2.25, 2.26]]),
        np.array([[0.04, 0.039], [0.039, 0.04]]),
        0.99 ** np.abs(np.subtract.outer(np.arange(20), np.arange(20))),
        1 / np.add.outer(np.arange(1, 9), np.arange(8)),
    ],
)
def test_an_ill_conditioned_matrix_keeps_all_its_directions(matrix):
    assert lost_directions(matrix, np.zeros(len(matrix))) is None
