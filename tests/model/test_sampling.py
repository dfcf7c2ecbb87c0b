"""Each term's random data against its distribution, which is written down here independently."""

import numpy as np
import pytest
from scipy import stats

import likespec
from small_specs import one_channel

OBSERVABLES = {"x": {"range": [0, 4]}, "y": {"range": [-6, 10]}, "t": {"range": [0, np.inf]}}


def drawn(analysis, count=4000):
    likelihood = analysis.likelihood()
    return likelihood.sample(likelihood.parameters.start, count, np.random.default_rng(11))[0]


def assert_follows(values, cdf):
    assert stats.kstest(values, cdf).pvalue > 1e-3


def assert_counts_follow(counts, distribution):
    """A count, spread evenly over its step of the distribution function, is uniform."""
    assert_follows(
        distribution.cdf(counts - 1) + np.random.default_rng(2).random(len(counts)) * distribution.pmf(counts),
        "uniform",
    )


def events(components, observable="x", **more):
    """The events of all toys together, and the number in each."""
    channel = {"kind": "unbinned", "observable": observable, "blind": True, "background": components, **more}
    data = drawn(one_channel(channel, {}, observables=OBSERVABLES), 1000)
    is_real = data.weights > 0
    return *(x[is_real] for x in data.columns[: np.size(observable)]), is_real.sum(axis=1)


def within(cdf, low=0, high=4):
    return lambda x: (cdf(x) - cdf(low)) / (cdf(high) - cdf(low))


@pytest.mark.parametrize(
    ("shape", "cdf"),
    [
        ({"normal": {"mean": 3.5, "sigma": 1}}, stats.norm(3.5).cdf),
        ({"normal": {"mean": 1.234, "sigma": 1e-3}}, stats.norm(1.234, 1e-3).cdf),
        ({"breit_wigner": {"mean": 2, "width": 0.1}}, stats.cauchy(2, 0.05).cdf),
        ({"crystal_ball": {"mean": 3, "sigma": 0.3, "alpha": 1, "n": 3}}, stats.crystalball(1, 3, 3, 0.3).cdf),
        ({"formula": "1 + sin(5 * x)"}, lambda x: x - np.cos(5 * x) / 5),
        ({"formula": "where(x > 1, 3, 1)"}, lambda x: x + 2 * np.maximum(x - 1, 0)),
    ],
)
def test_one_shape(shape, cdf):
    x, sizes = events({"all": {"yield": 20, "shape": shape}})
    assert_follows(x, within(cdf))
    assert_counts_follow(sizes, stats.poisson(20))


def test_an_open_range():
    assert_follows(events({"all": {"yield": 20, "shape": {"exponential": {"slope": -1}}}}, "t")[0], "expon")


@pytest.mark.parametrize("peak", [10, -4])
@pytest.mark.parametrize("ranges", [[[0, 4]], [[0, 1.5], [2.2, 4]]])
def test_a_peak_or_a_dip_in_all_or_parts_of_the_range(peak, ranges):
    def expected_below(x):
        ends = [(low, np.clip(x, low, high)) for low, high in ranges]
        return sum(10 * (b - a) + peak * (stats.norm.cdf(b, 2, 0.3) - stats.norm.cdf(a, 2, 0.3)) for a, b in ends)

    shape = {"normal": {"mean": 2, "sigma": 0.3}}
    components = {"flat": {"yield": 40, "shape": "uniform"}, "peak": {"yield": peak, "shape": shape}}
    x, sizes = events(components, fit_ranges=ranges)
    assert_follows(x, within(expected_below))
    assert_counts_follow(sizes, stats.poisson(expected_below(4)))


def test_a_conditional_shape():
    product = {"y": {"normal": {"mean": "x", "sigma": "0.2 + 0.2 * x"}, "given": ["x"]}, "x": {"formula": "x"}}
    x, y, _ = events({"all": {"yield": 10, "shape": {"product": product}}}, ["x", "y"])
    assert_follows(x, lambda x: x**2 / 16)
    assert_follows((y - x) / (0.2 + 0.2 * x), "norm")


def test_each_event_takes_all_its_observables_from_one_component():
    def component(x, y):
        product = {name: {"normal": {"mean": mean, "sigma": 0.1}} for name, mean in (("x", x), ("y", y))}
        return {"yield": 5 * x, "shape": {"product": product}}

    x, y, _ = events({"low": component(1, 1), "high": component(3, 3)}, ["x", "y"])
    assert_follows(x - y, stats.norm(0, 0.02**0.5).cdf)
    assert (x > 2).mean() == pytest.approx(0.75, abs=0.012)


@pytest.mark.parametrize(("extended", "distribution"), [(True, stats.poisson(2)), (False, stats.binom(12, 0.25))])
def test_bins(extended, distribution):
    channel = {"kind": "binned", "extended": extended, "data": [5, 7], "signal": {"all": {"template": [2, 6]}}}
    assert_counts_follow(drawn(one_channel(channel, {})).counts[:, 0], distribution)


def test_trials():
    channel = {
        "kind": "binomial",
        "data": {"columns": {"k": [1], "n": [9]}},
        "passed": "k",
        "trials": "n",
        "model": "p",
    }
    assert_counts_follow(drawn(one_channel(channel, {"p": 0.3})).counts[:, 0], stats.binom(9, 0.3))


def test_correlated_measurements():
    channel = {"kind": "gaussian", "data": {"columns": {"v": [0, 0]}}, "measured": "v", "model": "a", "sigma": 1}
    y = drawn(one_channel({**channel, "covariance": [[3, 2], [2, 8]]}, {"a": 5})).measured
    for mix, mean, variance in (([1, 0], 5, 4), ([0, 1], 5, 9), ([1, -1], 0, 9)):
        assert_follows(y @ mix, stats.norm(mean, variance**0.5).cdf)


def auxiliary(nuisances, **more):
    return drawn(likespec.load({"likespec": 1, "nuisances": nuisances, **more})).values


@pytest.mark.parametrize(
    ("pull", "cdf"),
    [
        ({"normal": {"mean": 1, "sigma": 3}}, stats.norm(2, 3).cdf),
        ({"lognormal": {"median": 1, "kappa": 1.5}}, stats.lognorm(np.log(1.5), scale=2).cdf),
        (
            {"normal": {"mean": 1, "sigma": 1, "sigma_above": 3}},
            lambda a: np.where(a < 2, 1.5 * stats.norm.cdf(a, 2, 3), 0.5 + 0.5 * stats.norm.cdf(a, 2, 1)),
        ),
    ],
)
def test_auxiliary_observations_scatter_around_the_true_value(pull, cdf):
    assert_follows(auxiliary({"a": {**pull, "value": 2}})[:, 0], cdf)


def test_a_poisson_pull():
    assert_counts_follow(auxiliary({"a": {"poisson": {"count": 2.5}, "value": 2}})[:, 0], stats.poisson(5))


def test_correlated_pulls():
    pulls = {"a": "normal", "b": {"normal": {"mean": 1, "sigma": 2}}}
    values = auxiliary(pulls, correlations=[{"between": ["a", "b"], "rho": -0.5}])
    assert_follows(values.sum(axis=1), stats.norm(1, 3**0.5).cdf)
    assert_follows(values[:, 1], stats.norm(1, 2).cdf)
