"""Joint shapes against densities that are written out here: values, derivatives, Asimov data, toys and projections."""

import pickle
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from finite_differences import assert_derivatives, hessians
from likespec.model.channels.unbinned.source_kinds import for_integrals, source_of
from likespec.model.term import Order
from small_specs import one_channel

OBSERVABLES = {
    "x": {"range": [0, 1]},
    "y": {"range": [-1, 2]},
    "z": {"range": [-1, 1]},
    "t": {"range": [0, np.inf]},
    "tag": {"values": [1, -1]},
}
A, B = 0.4, 0.3
ROWS = np.random.default_rng(3).uniform(0.1, 0.4, 60)


def midpoints(low, high, count):
    nodes, weights = np.polynomial.legendre.leggauss(6)
    edges = np.linspace(low, high, count + 1)
    return (edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2).ravel(), np.tile(weights, count) * np.ptp(
        edges
    ) / count / 2


RULES = {
    "x": midpoints(0, 1, 20),
    "y": midpoints(-1, 2, 30),
    "z": (-np.cos(midpoints(0, np.pi, 4)[0]), midpoints(0, np.pi, 4)[1] * np.sin(midpoints(0, np.pi, 4)[0])),
    "t": midpoints(0, 60, 120),
    "tag": (np.array([-1.0, 1.0]), np.ones(2)),
}


class Case(NamedTuple):
    names: list[str]
    shape: dict
    pdf: Callable  # of the observables and then the given column, up to a factor
    area: float | None = None  # if the rules above would not find it
    is_conditional: bool = False


def normalised(function, *names):
    grid = np.meshgrid(*(RULES[name][0] for name in names), indexing="ij")
    weights = np.prod(np.meshgrid(*(RULES[name][1] for name in names), indexing="ij"), axis=0)
    area = (function(*grid) * weights).sum()
    return lambda *point: function(*point) / area


def smeared(t, rate, sigma):
    return stats.exponnorm.pdf(t, 1 / (rate * sigma), scale=sigma) / rate


CONTENTS, EDGES = np.array([[1.0, 4, 2], [3, 0.5, 6]]), [[0, 0.25, 1], [-1, 0, 0.5, 2]]
HEIGHTS = CONTENTS / np.outer(*map(np.diff, EDGES))
CASES = {
    "linear": Case(
        ["x", "y", "z"],
        {"formula": "1 + a * x * sqrt(1 - z**2) * cos(y - b)", "efficiency": "1 / (5 + x * y * z + z)"},
        lambda x, y, z: (1 + A * x * np.sqrt(1 - z**2) * np.cos(y - B)) / (5 + x * y * z + z),
    ),
    "moving resonance": Case(
        ["x", "y"],
        {"formula": "abs(x + 0.1 / complex(a - x - y, -b))**2"},
        lambda x, y: np.abs(x + 0.1 / (A - x - y - 1j * B)) ** 2,
    ),
    "disc": Case(
        ["y", "z"],
        {"formula": "where(y**2 + z**2 < 0.81, 1 + a * y**2 + b * z, 0)"},
        lambda y, z: np.where(y**2 + z**2 < 0.81, 1 + A * y**2 + B * z, 0),
        area=np.pi * 0.81 * (1 + A * 0.81 / 4),
    ),
    "narrow ridge": Case(
        ["x", "y"],
        {"formula": "b / 300 + exp(-((y - a * x) / 1e-3)**2 / 2)"},
        lambda x, y: B / 300 + np.exp(-(((y - A * x) / 1e-3) ** 2) / 2),
        area=B / 100 + 1e-3 * np.sqrt(2 * np.pi),
    ),
    "moving kink": Case(
        ["x", "y"],
        {"formula": "b + abs(y - a * x)"},
        lambda x, y: B + np.abs(y - A * x),
        area=3 * B + 2.5 - A / 2 + A**2 / 3,
    ),
    "terms that cancel at a pole": Case(
        ["x", "y"],
        {"formula": "(exp(-b * x) - exp(-3 * x)) / x * (1 + a * y)"},
        lambda x, y: (np.exp(-B * x) - np.exp(-3 * x)) / x * (1 + A * y),
    ),
    "open range": Case(
        ["x", "t"],
        {"formula": "exp(-t * (1 + a * x)) * (1 + b * t)"},
        lambda x, t: np.exp(-t * (1 + A * x)) * (1 + B * t),
    ),
    "sum of a product and a formula": Case(
        ["x", "y"],
        {
            "sum": [
                {
                    "fraction": "a",
                    "product": {"x": "uniform", "y": {"normal": {"mean": "b * x", "sigma": 0.5}, "given": ["x"]}},
                },
                {"formula": "(x + y)**2"},
            ],
            "efficiency": "2 + y",
        },
        lambda x, y: (
            (2 + y)
            * (
                A * stats.truncnorm.pdf(y, (-1 - B * x) / 0.5, (2 - B * x) / 0.5, B * x, 0.5)
                + (1 - A) * normalised(lambda x, y: (x + y) ** 2, "x", "y")(x, y)
            )
        ),
    ),
    "joint factor": Case(
        ["x", "y", "z"],
        {
            "product": {
                "z, x": {"formula": "1 + a * x * z"},
                "y": {"exponential": {"slope": "b"}, "efficiency": "y + 1.5"},
            }
        },
        lambda x, y, z: (1 + A * x * z) * np.exp(B * y) * (y + 1.5),
    ),
    "histogram": Case(
        ["x", "y"],
        {"histogram": {"contents": CONTENTS.tolist(), "edges": EDGES}, "efficiency": "1 + a * x + b * x * y"},
        lambda x, y: HEIGHTS[1 * (x >= 0.25), np.searchsorted([0, 0.5], y, "right")] * (1 + A * x + B * x * y),
    ),
    "tag in a slope": Case(
        ["y", "tag"], {"exponential": {"slope": "a + b * tag"}}, lambda y, tag: np.exp((A + B * tag) * y)
    ),
    "tag in a width": Case(
        ["y", "tag"],
        {"breit_wigner": {"mean": "b", "width": "1 + a * tag"}},
        lambda y, tag: 1 / ((y - B) ** 2 + (1 + A * tag) ** 2 / 4),
    ),
    "tag alone": Case(["tag"], {"formula": "1 + a * b * tag + a"}, lambda tag: 1 + A * B * tag + A),
    "tag in one factor": Case(
        ["x", "y", "tag"],
        {"product": {"x": {"formula": "1 + a * tag * x"}, "y": {"exponential": {"slope": "b"}}}},
        lambda x, y, tag: (1 + A * tag * x) * np.exp(B * y),
    ),
    "smeared sum with a tag": Case(
        ["t", "tag"],
        {
            "convolve": [
                {"sum": [{"fraction": "b", "decay": {"tau": 1, "cosh": "1 + a * tag"}}, {"decay": {"tau": 2}}]},
                {"normal": {"mean": 0, "sigma": "0.5 + 0.1 * tag"}},
            ]
        },
        lambda t, tag: (
            B * (1 + A * tag) * smeared(t, 1, 0.5 + 0.1 * tag) + (1 - B) / 2 * smeared(t, 0.5, 0.5 + 0.1 * tag)
        ),
    ),
    "given width": Case(
        ["y"],
        {"normal": {"mean": "b", "sigma": "(1 + a) * error"}, "efficiency": "1 / (2 + y)"},
        lambda y, error: np.exp(-0.5 * ((y - B) / (1 + A) / error) ** 2) / (2 + y),
        is_conditional=True,
    ),
    "given in a joint formula": Case(
        ["x", "y"],
        {"formula": "exp(-a * x * y * error * 5) + b * error"},
        lambda x, y, error: np.exp(-A * x * y * error * 5) + B * error,
        is_conditional=True,
    ),
}


@pytest.fixture(scope="module", params=CASES)
def fitted(request):
    """A case, its analysis, and its events with their densities."""
    case, random = CASES[request.param], np.random.default_rng(1)
    columns = [random.choice(RULES[name][0][:60], len(ROWS)) for name in case.names] + [ROWS] * case.is_conditional
    columns = [column[case.pdf(*columns) > 0] for column in columns]
    if case.is_conditional:
        rows = zip(*columns, strict=True)
        expected = [normalised(lambda *x, g=row[-1]: case.pdf(*x, g), *case.names)(*row[:-1]) for row in rows]
    else:
        expected = case.pdf(*columns) / case.area if case.area else normalised(case.pdf, *case.names)(*columns)
    channel = {"kind": "unbinned", "observable": case.names, "signal": {"s": {"yield": "n", "shape": case.shape}}}
    channel["data"] = {"columns": dict(zip([*case.names, "error"], columns, strict=False))}
    channel |= {"given": ["error"]} if case.is_conditional else {}
    return case, one_channel(channel, {"n": 1000, "a": A, "b": B}, observables=OBSERVABLES), np.array(expected)


def test_the_likelihood(fitted):
    _, analysis, densities = fitted
    likelihood = pickle.loads(pickle.dumps(analysis.likelihood()))
    value = likelihood.value(likelihood.parameters.start, likelihood.observed)
    assert value == pytest.approx(1000 - np.log(1000 * densities).sum(), abs=2e-6)


def test_derivatives(fitted):
    likelihood = fitted[1].likelihood()
    assert_derivatives(likelihood, likelihood.parameters.start * [0.06, 1, 1], tolerance=1e-5)


def test_asimov_data_have_their_minimum_at_the_truth(fitted):
    likelihood = fitted[1].likelihood()
    data = likelihood.asimov(truth := likelihood.parameters.start)
    total = likelihood.evaluate(truth[None], data, Order.HESSIAN)
    assert data[0].count[0] == pytest.approx(1000, rel=1e-6)
    assert np.abs(total.gradient[0] / np.sqrt(hessians(total)[0].diagonal())).max() < 1e-3


def test_toys_and_projections_agree_with_asimov_moments(fitted):
    case, analysis, _ = fitted
    likelihood, channel = analysis.likelihood(), analysis.spec.channels["sample"]
    truth, size = likelihood.parameters.start, len(channel.columns)
    (toys,), (asimov,) = likelihood.sample(truth, 40, np.random.default_rng(2)), likelihood.asimov(truth)
    drawn = [column[toys.weights > 0] for column in toys.columns[:size]]
    for i, j in zip(*np.triu_indices(size), strict=True):
        sample = np.sin(drawn[i] + 2 * drawn[j])
        mean = np.average(np.sin(asimov.columns[i] + 2 * asimov.columns[j]), weights=asimov.weights)
        assert abs(sample.mean() - mean) < 4 * stats.sem(sample)
    if case.is_conditional:
        assert np.isin(drawn[-1], ROWS).all()
    values = likelihood.parameters.by_name(truth)
    (source,) = for_integrals([source_of(channel, channel.components[0])])
    for x, sample in zip(channel.observables, drawn, strict=False):
        edges = np.array([-2.0, 0, 2]) if x.values else np.linspace(x.lower, min(x.upper, 5), 8)
        expected = len(sample) * source.shares(x, edges, values)(values)
        assert (np.abs(np.histogram(sample, edges)[0] - expected) <= 4 * np.sqrt(expected) + 1e-6).all()


def dalitz(width, simulated, **more):
    points = np.random.default_rng(5).random((3, simulated))
    shape = {"formula": "abs(x * y + polar(0.1, b) / complex(a - (x + 2 * y), -width))**2"}
    channel = {"kind": "unbinned", "observable": ["x", "y"], "data": points[:2, :20].T.tolist(), "extended": False}
    source = {"columns": dict(zip("xyw", points, strict=True)), "weight": "w"}
    channel |= {"normalise_on": source, "signal": {"s": {"shape": shape}}, **more}
    return one_channel(channel, {"a": 1.2, "b": B, "width": width}, observables=OBSERVABLES).likelihood(), points


@pytest.mark.parametrize(("width", "simulated"), [(0.1, 500), (0.3, 20_000), (0.01, 200_000), (1e-4, 20_000)])
def test_means_over_simulated_events(width, simulated):
    likelihood, (x, y, w) = dalitz(width, simulated)
    rate = np.abs(x * y + 0.1 * np.exp(1j * B) / (1.2 - x - 2 * y - 1j * width)) ** 2
    value = likelihood.value(start := likelihood.parameters.start, likelihood.observed)
    assert value == pytest.approx(-np.log(rate[:20] / np.average(rate, weights=w)).sum(), abs=2e-8)
    assert_derivatives(likelihood, start, step=1e-4, tolerance=1e-5)


def test_toys_are_simulated_events():
    likelihood, (x, y, w) = dalitz(0.1, 30)
    chances = w * np.abs(x * y + 0.1 * np.exp(1j * B) / (1.2 - x - 2 * y - 0.1j)) ** 2
    (toys,) = likelihood.sample(likelihood.parameters.start, 2000, np.random.default_rng(1))
    counts = (toys.columns[0].ravel() == x[:, None]).sum(axis=1)
    assert stats.chisquare(counts, chances / chances.sum() * 40_000).pvalue > 1e-3


def test_fit_ranges_with_an_efficiency():
    shape = {"normal": {"mean": "a", "sigma": 1}, "efficiency": "exp(y)"}
    channel = {"kind": "unbinned", "observable": "y", "data": [-0.5, 0.7, 1.5], "fit_ranges": [[-1, 0], [1, 2]]}
    analysis = one_channel(channel | {"signal": {"s": {"yield": 5, "shape": shape}}}, {"a": A}, observables=OBSERVABLES)
    likelihood, peak = analysis.likelihood(), stats.truncnorm(-2 - A, 1 - A, 1 + A)
    expected = 5 * (1 - peak.cdf(1) + peak.cdf(0)) - np.log(5 * peak.pdf([-0.5, 1.5])).sum()
    start = likelihood.parameters.start
    assert likelihood.value(start, likelihood.observed) == pytest.approx(expected)
    (toys,) = likelihood.sample(start, 2000, np.random.default_rng(1))
    drawn = toys.columns[0][toys.weights > 0]
    assert not ((drawn > 0) & (drawn < 1)).any()
    assert stats.poisson.sf((drawn < 0).sum(), 10_000 * peak.cdf(0)) == pytest.approx(0.5, abs=0.499)


def test_a_density_stays_positive_between_the_events():
    channel = {"kind": "unbinned", "observable": ["x", "z"], "extended": False, "data": [[0.9, 0.8], [0.5, 0.9]]}
    channel["signal"] = {"s": {"shape": {"formula": "1 + a * x * z"}}}
    assert one_channel(channel, {"a": 0}, observables=OBSERVABLES).fit().parameters["a"].value == pytest.approx(
        1, abs=1e-4
    )


def test_a_dip_that_the_guards_miss_is_objected_to():
    channel = {"kind": "unbinned", "observable": ["x", "z"], "extended": False, "data": [[0.9, 0.8], [0.5, 0.9]]}
    channel["signal"] = {"s": {"shape": {"formula": "1 - b * exp(-((x - a) / 1e-3)**2)"}}}
    likelihood = one_channel(channel, {"a": 0.1, "b": 0.5}, observables=OBSERVABLES).likelihood()
    found = [likelihood.objections(np.array([0.7109, b]), likelihood.observed, np.ones(2, bool)) for b in (0.9, 3)]
    assert not found[0]
    assert "negative near x = 0.71" in found[1][0].message


def test_the_information_with_a_given_column_is_its_mean_over_the_rows():
    errors = np.random.default_rng(1).lognormal(0, 0.6, 3000)
    channel = {"kind": "unbinned", "observable": "u", "given": ["error"], "extended": False}
    channel |= {"data": {"columns": {"u": 0 * errors, "error": errors}}}
    channel["signal"] = {"s": {"shape": {"normal": {"mean": "a", "sigma": "error"}}}}
    best = one_channel(channel, {"a": A}, observables={"u": {"range": [-np.inf, np.inf]}}).fit(
        data={"asimov": {"a": A}}
    )
    assert best.parameters["a"].error == pytest.approx((errors**-2).sum() ** -0.5, rel=5e-3)


def test_a_conditional_peak_with_a_floating_place():
    """The weighted mean, since the range cuts nothing off."""
    u = np.random.default_rng(1).normal(0.5, ROWS / 3)
    channel = {"kind": "unbinned", "observable": "y", "given": ["error"], "extended": False}
    channel |= {"data": {"columns": {"y": u, "sigma": ROWS}, "column": {"error": "sigma / 3"}}}
    channel["signal"] = {"s": {"shape": {"normal": {"mean": "a", "sigma": "width"}}}}
    best = one_channel(channel, {"a": A}, observables=OBSERVABLES, define={"width": "error"}).fit()
    assert best.parameters["a"].value == pytest.approx(np.average(u, weights=ROWS**-2), abs=1e-6)
