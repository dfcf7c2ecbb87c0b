"""The parts of the samplers, against ArviZ, SciPy and finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, signal, stats

from likespec.expressions import parse, symbol
from likespec.stats.sampling.chains import Chains, State
from likespec.stats.sampling.coordinates import Coordinates
from likespec.stats.sampling.densities import Formula, FormulaShape, Gamma, LogNormal, LogUniform, Normal
from likespec.stats.sampling.diagnostics import diagnose
from likespec.stats.sampling.mixture import Mixture
from likespec.stats.sampling.summaries import summarise


def autoregressive(memory, shape, seed=0):
    noise = np.random.default_rng(seed).normal(size=(*shape[:-1], shape[-1] + 100))
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)[..., 100:]


@pytest.mark.parametrize("change", [lambda x: x, np.exp, np.round, lambda x: x + (np.arange(20) == 0)[:, None]])
def test_diagnostics_are_those_of_arviz(change):
    from arviz_stats.base import array_stats

    draws = change(autoregressive(0.6, (20, 300)))
    found = diagnose(draws[None])
    assert found.r_hat[0] == pytest.approx(array_stats.rhat(draws), abs=1e-4)
    assert found.bulk_ess[0] == pytest.approx(array_stats.ess(draws, method="bulk"), rel=0.03)
    assert found.tail_ess[0] == pytest.approx(array_stats.ess(draws, method="tail", prob=(0.05, 0.95)), rel=0.03)


def test_monte_carlo_errors_are_the_spread_of_repeats():
    found = summarise(autoregressive(0.7, (400, 50, 60)), np.array([0.5, 0.9]))
    assert found.mean_error.mean() == pytest.approx(np.sqrt(1.7 / 0.3 / 3000), rel=0.06)
    assert found.std_error.mean() == pytest.approx(found.std.std(), rel=0.12)
    assert found.quantile_errors.mean(axis=0) == pytest.approx(found.quantiles.std(axis=0), rel=0.12)


@settings(max_examples=40)
@given(
    ends=st.sampled_from([(0, np.inf), (-np.inf, 2), (-1, 3), (-np.inf, np.inf)]),
    scale=st.floats(0.3, 4),
    v=st.floats(-3, 3),
)
def test_coordinates_have_their_inverse_and_derivatives(ends, scale, v):
    centre = 0.5 if np.isinf(ends).all() else np.nan
    coordinates, step = Coordinates(*np.array([[*ends, scale, centre]], dtype=float).T), 1e-5
    found = coordinates.mapped(np.array([[v - step], [v], [v + step]]))
    assert coordinates.points_of(found.values)[1, 0] == pytest.approx(v, abs=1e-7)
    for function, slope in [
        (found.values, found.slope),
        (found.log_jacobian, found.bend),
        (found.bend, -found.stiffness),
    ]:
        assert (function[2] - function[0]) / (2 * step) == pytest.approx(slope[1, 0], rel=1e-4, abs=1e-6)


def formula(text, lower, upper):
    return Formula(lower, upper, FormulaShape(parse(text, lambda name, _: symbol(name))), 0.5)


@pytest.mark.parametrize(
    "prior",
    [
        Normal(0, 9, -1, 2, 2),
        Normal(-1, 3, 1, 0.5, 2),
        LogNormal(0, 2, 1.5, 0.4),
        Gamma(1, 5, 3, 2),
        LogUniform(0.1, 7),
    ],
)
def test_priors_are_normalised_within_their_bounds(prior):
    area = integrate.quad(lambda x: np.exp(prior.log_shape(np.array(x))), prior.lower, prior.upper)[0]
    assert np.log(area) == pytest.approx(prior.log_area, abs=1e-6)
    assert prior.lower < prior.bulk[0] < prior.bulk[1] < prior.upper


@pytest.mark.parametrize(
    ("text", "lower", "upper", "area"),
    [
        ("1 / sqrt(x * (1 - x))", 0, 1, np.pi),
        ("x**-0.9", 0, 1, 10),
        ("1 / (1 + x**2)", -np.inf, np.inf, np.pi),
        ("exp(-(x - 125)**2 / 2e-4)", -np.inf, np.inf, 0.01 * np.sqrt(2 * np.pi)),
        ("where(x < 3, 1, 0)", 0, np.inf, 3),
        ("1 / x", 0, 1, np.inf),
        ("1 / x", 1, np.inf, np.inf),
    ],
)
def test_the_area_of_a_formula(text, lower, upper, area):
    with np.errstate(all="ignore"):
        assert np.exp(formula(text, lower, upper).log_area) == pytest.approx(area, rel=1e-4)


@pytest.mark.parametrize("is_wary", [False, True])
def test_a_poor_guide_does_not_change_the_target(is_wary):
    def energy(points):
        return (points**4).sum(axis=1) / 4, points**3

    parts = [Mixture.independent(np.array([mean]), np.array([width])) for mean, width in [(-1, 0.4), (0.5, 1.1)]]
    points, target = np.zeros((4000, 1)), stats.gennorm(4, scale=np.sqrt(2))
    chains = Chains(
        energy, State(points, *energy(points)), Mixture.joined(parts, [3, 1]), np.random.default_rng(0), is_wary
    )
    chains.step_size = 0.5
    with np.errstate(all="ignore"):
        assert stats.kstest(chains.run(25)[-1, :, 0], target.cdf).pvalue > 0.01
