"""Every shape against an independent density: values, bin integrals, derivatives, sampling and Asimov events."""

import itertools
import math
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from scipy import integrate, special, stats

import likespec
from finite_differences import assert_derivatives, hessians
from likespec.expressions import constant, evaluate
from likespec.model.shapes.registry import density_of
from likespec.model.term import Order
from likespec.problems import InputError

INF = math.inf


class Case(NamedTuple):
    shape: object
    values: dict
    reference: object  # the density, up to a factor
    range: tuple = (-3, 6)
    marks: tuple = (0,)
    open: tuple | None = None


def named(kind, reference, *rest, **values):
    return Case({kind: {name: name for name in values}}, values, reference, *rest)


def normal(mean, sigma):
    return {"normal": {"mean": mean, "sigma": sigma}}


def box(low, high):
    return {"formula": f"where({low} < x < {high}, 1, 0)"}


def two_tails(x):
    if x < 1:
        return stats.crystalball.pdf((x - 1) / 0.5, 1.2, 3) / stats.crystalball.pdf(0, 1.2, 3)
    return stats.crystalball.pdf((1 - x) / 0.8, 1.7, 5) / stats.crystalball.pdf(0, 1.7, 5)


def mixture(x):
    peak = stats.truncnorm.pdf(x, -4 / 2, 5 / 2, 1, 2)
    return 0.3 * peak + 0.7 * (0.25 / 9 + 0.75 * stats.truncexpon.pdf(x, 4.5, -3, 2))


def between(low, high, x, sigma):
    """A box smeared by a normal, taken on the side where it keeps its digits."""
    side = 1 if x < (low + high) / 2 else -1
    return abs(special.ndtr(side * (x - low) / sigma) - special.ndtr(side * (x - high) / sigma))


def mixing(t):
    if abs(t) > 400:
        return 0.0
    bracket = np.cosh(0.15 * t) + 0.2 * np.sinh(0.15 * t) + 0.4 * np.cos(3 * t) - 0.3 * np.sin(3 * t)
    return np.exp(-abs(t) / 1.5) * bracket


@np.vectorize
def smeared_mixing(x, mean, sigma, start):
    nodes, weights = GAUSS
    low, high = max(x - mean - 14 * sigma, start), max(x - mean + 14 * sigma, start + 6 * sigma)
    total = 0
    for a, b in itertools.pairwise([low, *[0] * int(low < 0 < high), high]) if abs(x) < 300 else ():
        t = a + (b - a) * (nodes + 1) / 2
        bracket = np.cosh(0.15 * t) + 0.2 * np.sinh(0.15 * t) + 0.4 * np.cos(3 * t) - 0.3 * np.sin(3 * t)
        total += (b - a) / sigma * weights @ (np.exp(-np.abs(t) / 1.5 - 0.5 * ((x - mean - t) / sigma) ** 2) * bracket)
    return total + 0.0


GAUSS = np.polynomial.legendre.leggauss(120)
MIXING = {"tau": 1.5, "dm": 3, "dgamma": 0.3, "sinh": 0.2, "cos": 0.4, "sin": -0.3}
ONE_SIDED = {"decay": {name: name for name in MIXING}}
TWO_SIDED = {"decay": ONE_SIDED["decay"] | {"two_sided": True}}
EVENTS, WEIGHTS = np.array([-2.9, -1.0, -0.7, 0.2, 0.25, 1.4]), np.array([1, 2, 1, 0.5, 3, 1])
DECAY = {"formula": "where(x > start, exp(-x / tau), 0)"}
LINE, ABOVE = (-INF, INF), (-3, INF)
CASES = {
    "normal": named("normal", stats.norm(1, 0.3).pdf, (-3, 6), (1,), LINE, mean=1, sigma=0.3),
    "exponential": named("exponential", lambda x: np.exp(-2 * x), (-3, 6), (0,), ABOVE, slope=-2),
    "flat exponential": named("exponential", lambda x: 1.0, slope=0),
    "breit_wigner": named("breit_wigner", stats.cauchy(1, 0.2).pdf, (-3, 6), (1,), LINE, mean=1, width=0.4),
    "relativistic": named(
        "relativistic_breit_wigner", stats.rel_breitwigner(10, scale=0.3).pdf, (0, 6), (3,), (0, INF), mean=3, width=0.3
    ),
    "voigt": named(
        "voigt", lambda x: special.voigt_profile(x - 1, 0.3, 0.2), (-3, 6), (1,), LINE, mean=1, width=0.4, sigma=0.3
    ),
    "student_t": named("student_t", stats.t(3.5, 1, 0.4).pdf, (-3, 6), (1,), LINE, mean=1, sigma=0.4, dof=3.5),
    "crystal_ball": named(
        "crystal_ball", stats.crystalball(1.5, 3, 1, 0.4).pdf, (-3, 6), (0.4,), LINE, mean=1, sigma=0.4, alpha=1.5, n=3
    ),
    "high steep tail": named(
        "crystal_ball", lambda x: stats.crystalball.pdf(-x / 0.1, 2.1, 40), mean=0, sigma=0.1, alpha=-2.1, n=40
    )._replace(marks=(0, 0.21), range=(-2, 6.1), open=LINE),
    "double_crystal_ball": named(
        "double_crystal_ball",
        two_tails,
        *((-3, 6), (0.4, 1, 2.36), LINE),
        **{"mean": 1, "sigma": 0.5, "sigma_high": 0.8, "alpha_low": 1.2, "n_low": 3, "alpha_high": 1.7, "n_high": 5},
    ),
    "lognormal": named("lognormal", stats.lognorm(np.log(1.5), 0, 2).pdf, (0, 6), (2,), ABOVE, median=2, kappa=1.5),
    "lognormal by logs": named("lognormal", stats.lognorm(0.7, 0, np.exp(0.2)).pdf, mu=0.2, sigma=0.7),
    "gamma": named(
        "gamma", stats.gamma(2.5, -1.1, 0.6).pdf, (-3, 6), (-1.1,), LINE, shape=2.5, scale=0.6, location=-1.1
    ),
    "gamma with a pole": named("gamma", stats.gamma(0.7, 0, 2).pdf, (0, 6), (1,), (0, INF), shape=0.7, scale=2),
    "power_law": named("power_law", lambda x: x**-3.5, (1, 7), (2,), (1, INF), index=-3.5),
    "power_law of -1": named("power_law", lambda x: 1 / x, (1, 7), (2,), index=-1),
    "power_law from 0": named("power_law", lambda x: x**1.5, (0, 7), (2,), index=1.5),
    "argus": named("argus", stats.argus(2, 0, 5.3).pdf, (1, 6), (5.3,), (0, INF), endpoint=5.3, slope=-2, power=0.5),
    "chebyshev": Case(
        {"chebyshev": {"coefficients": ["a", "b", 0.1]}},
        {"a": -0.3, "b": 0.2},
        np.polynomial.Chebyshev([1, -0.3, 0.2, 0.1], (-3, 6)),
    ),
    "bernstein": Case(
        {"bernstein": {"coefficients": [1, "a", "b", 0]}},
        {"a": 2, "b": 0.4},
        lambda x: stats.binom.pmf(range(4), 3, (x + 3) / 9) @ [1, 2, 0.4, 0],
    ),
    "formula with a step": Case(DECAY, {"start": 0.3, "tau": 1.5}, stats.expon(0.3, 1.5).pdf, (-3, 6), (0.3,), LINE),
    "formula in closed form": Case(
        {"formula": "a * exp(-(x - m)**2 / (2 * s**2)) + exp(1 - x / t) + (x - m)**2 * x / 9 + x**p"},
        {"a": 5, "m": 3, "s": 0.3, "t": 2, "p": -1.5},
        lambda x: 5 * np.exp(-((x - 3) ** 2) / 0.18) + np.exp(1 - x / 2) + (x - 3) ** 2 * x / 9 + x**-1.5,
        (1, 7),
        (3,),
    ),
    "sum": Case(
        {
            "sum": [
                {"fraction": "f", **normal("m", 2)},
                {"sum": [{"fraction": 0.25, "uniform": {}}, {"exponential": {"slope": "c"}}]},
            ]
        },
        {"f": 0.3, "m": 1, "c": -0.5},
        mixture,
    ),
    "histogram": Case(
        {"histogram": {"contents": [4, 1, 6], "edges": [-4, -1, 0.5, 5]}},
        {},
        lambda x: 4 / 3 if x < -1 else 1 / 1.5 if x < 0.5 else 6 / 4.5 * (x < 5),
        marks=(-1, 0.5, 5),
    ),
    "kde": Case(
        {"kde": {"events": EVENTS.tolist(), "weights": WEIGHTS.tolist(), "bandwidth": 0.3}},
        {},
        lambda x: sum(WEIGHTS @ np.exp(-0.5 * ((x - at) / 0.3) ** 2) for at in (EVENTS, -6 - EVENTS, 12 - EVENTS)),
    ),
    "smeared decay": Case(
        {"convolve": [DECAY, normal("m", "s")]},
        {"start": 0.3, "tau": 1.5, "m": 0.1, "s": 0.25},
        stats.exponnorm(6, 0.4, 0.25).pdf,
        open=LINE,
    ),
    "narrow resolution": Case(
        {"convolve": [DECAY, normal(0, 1e-4)]},
        {"start": -0.4, "tau": 1.5},
        stats.exponnorm(1.5e4, -0.4, 1e-4).pdf,
        marks=(-0.401, -0.4, -0.399),
    ),
    "wide resolution": Case(
        {"convolve": [normal("m", 1e-5), normal(0, "s")]}, {"m": 1, "s": 2}, stats.norm(1, np.hypot(2, 1e-5)).pdf
    ),
    "heavy tails": Case(
        {"convolve": [{"breit_wigner": {"mean": "m", "width": "a"}}, {"breit_wigner": {"mean": 0, "width": "b"}}]},
        {"m": 1, "a": 0.4, "b": 0.1},
        stats.cauchy(1, 0.25).pdf,
        marks=(1,),
        open=LINE,
    ),
    "two boxes": Case(
        {"convolve": [box("a", 3.1), box("-w", "w")]},
        {"a": -0.2, "w": 0.7},
        stats.trapezoid(1.4 / 4.7, 3.3 / 4.7, -0.9, 4.7).pdf,
        marks=(-0.9, 0.5, 2.4, 3.8),
    ),
    "smeared histogram": Case(
        {"convolve": [{"histogram": {"contents": [3, 1], "edges": [-1, 0, 2]}}, normal("m", "s")]},
        {"m": 0.2, "s": 0.4},
        lambda x: 3 * between(-1, 0, x - 0.2, 0.4) + 0.5 * between(0, 2, x - 0.2, 0.4),
    ),
    "two resolutions": Case(
        {"convolve": [normal("m", 0.3), {"sum": [{"fraction": "f", **normal(0, 0.4)}, normal(0, "s")]}]},
        {"m": 1, "f": 0.8, "s": 4},
        lambda x: 0.8 * stats.norm.pdf(x, 1, 0.5) + 0.2 * stats.norm.pdf(x, 1, np.hypot(4, 0.3)),
    ),
    "sigma_high": named(
        "normal",
        lambda x: np.exp(-0.5 * ((x - 1) / (0.4 if x < 1 else 1.1)) ** 2),
        *((-3, 6), (1,), LINE),
        **{"mean": 1, "sigma": 0.4, "sigma_high": 1.1},
    ),
    "landau": named(
        "landau", stats.landau(0.3 * np.log(np.pi / 2) - 1.3, 0.15 * np.pi).pdf, (-2.5, 6), location=-1.3, scale=0.3
    )._replace(open=(-2.5, INF)),
    "johnson": named(
        "johnson", stats.johnsonsu(-0.5, 1.1, 1, 0.7).pdf, (-3, 6), (1,), LINE, mean=1, sigma=0.7, gamma=-0.5, delta=1.1
    ),
    "decay": Case(ONE_SIDED, MIXING, lambda t: mixing(t) * (t >= 0), open=LINE),
    "two-sided decay": Case(TWO_SIDED, MIXING, mixing, open=LINE),
    "smeared mixing": Case(
        {"convolve": [ONE_SIDED, normal("m", "s")]},
        MIXING | {"m": 0.1, "s": 0.25},
        lambda x: smeared_mixing(x, 0.1, 0.25, 0),
    ),
    "two-sided mixing with two resolutions": Case(
        {"convolve": [TWO_SIDED, {"sum": [{"fraction": "f", **normal("m", 0.2)}, normal(0, "s")]}]},
        MIXING | {"f": 0.8, "m": -0.2, "s": 0.7},
        lambda x: 0.8 * smeared_mixing(x, -0.2, 0.2, -INF) + 0.2 * smeared_mixing(x, 0, 0.7, -INF),
        open=LINE,
    ),
    "two smeared lifetimes": Case(
        {"convolve": [{"sum": [{"fraction": "f", "decay": {"tau": "a"}}, {"decay": {"tau": "b"}}]}, normal(0, "s")]},
        {"f": 0.3, "a": 0.02, "b": 2, "s": 0.5},
        lambda x: 0.3 * stats.exponnorm.pdf(x, 0.04, 0, 0.5) + 0.7 / -np.expm1(-3) * stats.exponnorm.pdf(x, 4, 0, 0.5),
    ),
    "smeared twice": Case(
        {"convolve": [{"convolve": [normal("m", 0.3), normal(0, 0.4)]}, normal(0, "s")]},
        {"m": 1, "s": 1.2},
        stats.norm(1, 1.3).pdf,
    ),
}
EVERY = [pytest.param(case, id=name) for name, case in CASES.items()]
OPEN = [pytest.param(c._replace(range=c.open), id=f"{name}, open") for name, c in CASES.items() if c.open]


def spec_of(case, **channel):
    return {
        "likespec": 1,
        "observables": {"x": {"range": list(case.range)}},
        "parameters": {"events": 100, **case.values},
        "channels": {"c": {"observable": "x", "signal": {"s": {"yield": "events", "shape": case.shape}}, **channel}},
    }


def area(case, low, high):
    cuts = [low, *sorted(mark for mark in case.marks if low < mark < high), high]
    return sum(integrate.quad(case.reference, *ends, epsabs=0, epsrel=1e-11)[0] for ends in itertools.pairwise(cuts))


def inner_edges(case, bins):
    return np.linspace(max(case.range[0], -3), min(case.range[1], 7), bins + 1)


def typical_events(case):
    x = inner_edges(case, 12)[:-1] + 0.0123
    heights = np.array([case.reference(place) for place in x])
    return x[heights > 1e-80], heights[heights > 1e-80]


def unbinned(case, **channel):
    return likespec.load(spec_of(case, **{"kind": "unbinned", "data": typical_events(case)[0].tolist(), **channel}))


@pytest.mark.parametrize("case", EVERY + OPEN)
def test_density_and_its_derivatives(case):
    likelihood = pickle.loads(pickle.dumps(unbinned(case).likelihood()))
    x, heights = typical_events(case)
    (term,) = likelihood.terms
    with np.errstate(all="ignore"):
        found = term.density(likelihood.parameters.start, {"x": x[None]})[0]
    np.testing.assert_allclose(found, 100 * heights / area(case, *case.range), rtol=1e-7)
    assert_derivatives(likelihood, likelihood.parameters.start)


@pytest.mark.parametrize("case", EVERY + OPEN)
def test_bin_integrals_and_their_derivatives(case):
    edges = np.union1d(inner_edges(case, 6), case.range)
    expected = np.array([area(case, *ends) for ends in itertools.pairwise(edges)]) / area(case, *case.range)
    counts = np.ceil(80 * expected - 1e-9).tolist()
    analysis = likespec.load(spec_of(case, kind="binned", bins=edges.tolist(), data=counts))
    density = density_of(analysis.spec.channels["c"].components[0].shape, analysis.spec.observables["x"])
    found = evaluate(density.fraction(constant(edges[:-1]), constant(edges[1:])), case.values)
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-95)
    assert_derivatives(analysis.likelihood(), analysis.likelihood().parameters.start)


@pytest.mark.parametrize("case", EVERY + OPEN)
def test_sampled_and_asimov_events(case):
    likelihood = unbinned(case).likelihood()
    start = likelihood.parameters.start
    (toys,) = likelihood.sample(start, 200, np.random.default_rng(5))
    events = toys.columns[0][toys.weights > 0]
    for cut in inner_edges(case, 4)[1:-1]:
        assert np.mean(events < cut) == pytest.approx(
            area(case, case.range[0], cut) / area(case, *case.range), abs=0.015
        )
    (asimov,) = likelihood.asimov(start)
    assert asimov.weights.sum() == pytest.approx(100, rel=1e-6)
    if case.shape != DECAY:  # no event tells of a step's pull
        at_truth = likelihood.evaluate(start[None], (asimov,), Order.GAUSS_NEWTON)
        assert (np.abs(at_truth.gradient[0]) < 0.01 * np.sqrt(np.diag(hessians(at_truth)[0]))).all()


@pytest.mark.parametrize("name", ["double_crystal_ball", "argus", "sum", "kde", "smeared decay"])
def test_sidebands(name):
    case = CASES[name]
    ranges = [[case.range[0], 1.5], [3, 6]]
    x, heights = typical_events(case)
    whole, heights = area(case, *case.range), heights[(x < 1.5) | (x > 3)]
    expected = 100 * sum(area(case, *ends) for ends in ranges) / whole - np.log(100 * heights / whole).sum()
    likelihood = unbinned(case, fit_ranges=ranges).likelihood()
    assert likelihood.value(likelihood.parameters.start, likelihood.observed) == pytest.approx(expected, rel=1e-8)


CONDITIONAL = {
    "convolve": (
        {"convolve": [{"formula": "where(x > 0, exp(-x / a), 0)"}, normal(0, "b * y")]},
        lambda y: stats.exponnorm(2.5 / (1.1 * y), 0, 1.1 * y),
    ),
    "convolve by quadrature": (
        {"convolve": [normal("a", "b"), normal(0, "y")]},
        lambda y: stats.norm(2.5, np.hypot(1.1, y)),
    ),
    "gamma": ({"gamma": {"shape": "a", "scale": "b * y"}}, lambda y: stats.gamma(2.5, 0, 1.1 * y)),
    "student_t": ({"student_t": {"mean": "y", "sigma": "b", "dof": "a"}}, lambda y: stats.t(2.5, y, 1.1)),
    "lognormal": ({"lognormal": {"median": "a", "kappa": "b + y"}}, lambda y: stats.lognorm(np.log(1.1 + y), 0, 2.5)),
    "crystal_ball": (
        {"crystal_ball": {"mean": 1, "sigma": "y", "alpha": "b", "n": "a"}},
        lambda y: stats.crystalball(1.1, 2.5, 1, y),
    ),
    "sum": (
        {"sum": [{"fraction": "y", **normal("a", "b")}, normal("a", "b")]},
        lambda y: stats.norm(2.5, 1.1),
    ),
}


@pytest.mark.parametrize("name", CONDITIONAL)
def test_conditional_shapes(name):
    shape, reference = CONDITIONAL[name]
    x, y = np.array([0.1, 0.9, 2.5, 4.0]), np.array([0.3, 0.8, 0.5, 0.25])
    product = {"product": {"x": {**shape, "given": ["y"]}, "y": "uniform"}}
    spec = spec_of(Case(product, {"a": 2.5, "b": 1.1}, None), kind="unbinned", observable=["x", "y"])
    spec["channels"]["c"]["data"] = np.c_[x, y].tolist()
    spec["observables"]["y"] = {"range": [0.2, 0.9]}
    likelihood = likespec.load(spec).likelihood()
    density = reference(y).pdf(x) / (reference(y).cdf(6) - reference(y).cdf(-3)) / 0.7
    value = likelihood.value(likelihood.parameters.start, likelihood.observed)
    assert value == pytest.approx(100 - np.log(100 * density).sum(), rel=1e-9)
    assert_derivatives(likelihood, likelihood.parameters.start)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("ends", [(-3, 6), LINE])
@pytest.mark.parametrize(
    "shape",
    [
        {"voigt": {"mean": "u", "width": "u", "sigma": "u / 3"}},
        {"student_t": {"mean": "u", "sigma": "u", "dof": 2}},
        {"gamma": {"shape": 3, "scale": "u", "location": "-u"}},
        {"formula": "exp(-abs(x / u - 1)**1.5)"},
        {"convolve": [{"formula": "where(x > 0, exp(-x / u), 0)"}, normal(0, "u / 3")]},
    ],
    ids=lambda shape: next(iter(shape)),
)
def test_units_do_not_matter(shape, ends, unit):
    def nll(u):
        case = Case(shape, {"u": u}, None, tuple(u * end for end in ends))
        return likespec.load(spec_of(case, kind="unbinned", data=[-0.5 * u, u, 4 * u])).nll()

    assert nll(unit) - 3 * np.log(unit) == pytest.approx(nll(1.0), abs=1e-7)


def test_a_resonance_with_a_tail_in_its_resolution():
    resolution = {"crystal_ball": {"mean": 0, "sigma": "s", "alpha": "a", "n": "n"}}
    shape = {"convolve": [{"breit_wigner": {"mean": "m", "width": 0.5}}, resolution]}
    x = np.array([-2.5, 0.3, 1.0, 5.0])
    spec = spec_of(Case(shape, {"m": 1, "s": 0.4, "a": 1.5, "n": 3}, None), kind="unbinned", data=x.tolist())
    likelihood = likespec.load(spec).likelihood()
    peak, smear = stats.cauchy(1, 0.25), stats.crystalball(1.5, 3, 0, 0.4)

    def integrand(u):
        return smear.pdf(u) * np.append(peak.pdf(x - u), peak.cdf(6 - u) - peak.cdf(-3 - u))

    *heights, whole = sum(integrate.quad_vec(integrand, *ends)[0] for ends in ((-INF, -0.6), (-0.6, 8)))
    value = likelihood.value(likelihood.parameters.start, likelihood.observed)
    assert value == pytest.approx(100 - np.log(100 * np.array(heights) / whole).sum(), abs=1e-7)
    assert_derivatives(likelihood, likelihood.parameters.start)


def test_a_large_batch_of_convolutions():
    likelihood = unbinned(
        CASES["smeared twice"]._replace(shape={"convolve": [normal("m", 1), normal(0, "s")]})
    ).likelihood()
    points = likelihood.parameters.start * np.linspace(1, 1.2, 130)[:, None]
    batch, single = (likelihood.evaluate(theta, likelihood.observed, Order.HESSIAN) for theta in (points, points[:1]))
    np.testing.assert_allclose(hessians(batch)[0], hessians(single)[0], atol=1e-9)


def test_a_smeared_exponential_that_overflows_outside_its_range():
    def nll(shape):
        return likespec.load(spec_of(Case(shape, {}, None, (1000, 1060)), kind="unbinned", data=[1001, 1050])).nll()

    falling = {"exponential": {"slope": -1}}
    assert nll({"convolve": [falling, normal(0, 2)]}) == pytest.approx(nll(falling), abs=1e-7)


def test_default_bandwidth_and_many_events():
    events = np.random.default_rng(2).normal(size=20_000)
    bandwidth = 0.9 * min(events.std(), stats.iqr(events) / 1.34) * len(events) ** -0.2
    case = Case({"kde": {"events": {"columns": {"x": events.tolist()}}}}, {}, None, LINE)
    x = np.array([-3.0, 0.1, 2.0])
    expected = np.log(100 * stats.norm.pdf(x[:, None], events, bandwidth).mean(axis=1)).sum()
    nll = likespec.load(spec_of(case, kind="unbinned", data=x.tolist())).nll()
    assert nll == pytest.approx(100 - expected + np.log(6), abs=1e-4)


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        ({"sum": [normal(0, 1), "uniform"]}, "needs a 'fraction'"),
        ({"sum": [{"fraction": 0.5, **normal(0, 1)}, {"fraction": 0.6, **normal(0, 2)}]}, "add up to 1.1"),
        ({"sum": [{"fraction": 3, **normal(0, 1)}, "uniform"]}, "is negative at"),
        ({"fraction": 0.5, **normal(0, 1)}, "inside a 'sum'"),
        ({"lognormal": {"median": 1, "sigma": 1}}, "either 'median' and 'kappa'"),
        ({"convolve": [normal(0, 1), normal(0, -1)]}, "sigma must be positive in part 2"),
        ({"convolve": ["uniform", "uniform"]}, "cannot be normalised"),
        ({"convolve": [{"exponential": {"slope": -1}}, {"breit_wigner": {"mean": 0, "width": 1}}]}, "normalised"),
        ({"power_law": {"index": -2}}, "cannot be normalised"),
        ({"histogram": {"contents": [1, -2]}}, "cannot be negative"),
        ({"histogram": {"contents": [1, 2], "edges": [0, 1]}}, "has 2 entries"),
        ({"kde": {"events": [1, 1]}}, "no spread"),
        ({"kde": {"events": [10]}}, "no events"),
        ({"kde": {"events": [1, 2], "weights": [1]}}, "1 weight for 2 events"),
        ({"formula": "x"}, "is negative at"),
    ],
)
def test_bad_shapes_are_refused(shape, words):
    with pytest.raises(InputError, match=words):
        likespec.load(spec_of(Case(shape, {}, None), kind="unbinned", data=[1])).likelihood()


@pytest.mark.parametrize("names", [("#t", "#s0", "#0"), ("#root", "#share0", "#u"), ("u", "t", "x"), ("a", "c", "b")])
def test_names_do_not_matter(names):
    def evaluated(x, start, sigma):
        at, edge, width = (f"`{name}`" for name in (x, start, sigma))
        decay = {"formula": f"where({at} + {at}**3 > {edge}, exp(-{at}), 0)"}
        component = {"yield": 3, "shape": {"convolve": [decay, normal(0, width)]}}
        channel = {"kind": "unbinned", "observable": x, "data": [0.1, 1, 2], "signal": {"s": component}}
        document = {"observables": {x: {"range": [-1, 4]}}, "parameters": {start: 0.3, sigma: 0.4}}
        likelihood = likespec.load({"likespec": 1, **document, "channels": {"c": channel}}).likelihood()
        found = likelihood.evaluate(likelihood.parameters.start[None], likelihood.observed, Order.HESSIAN)
        return [*found.value, *found.gradient[0], *hessians(found).ravel()]

    np.testing.assert_allclose(evaluated(*names), evaluated("time", "start", "resolution"), rtol=1e-10)


def test_a_narrow_peak_whose_formula_overflows_in_its_tail():
    """The far event has a density only from the flat component, which is too thin to matter at the peak."""
    events = stats.gumbel_r(125, 0.02).ppf(np.arange(0.5, 50) / 50)
    peak = {"yield": 50, "shape": {"formula": "exp(-(x - mode) / scale - exp(-(x - mode) / scale))"}}
    components = {"signal": {"peak": peak}, "background": {"flat": {"yield": 1e-3, "shape": "uniform"}}}
    document = {
        "observables": {"x": {"range": [100, 160]}},
        "parameters": {"mode": 125.01, "scale": 0.03},
        "channels": {"c": {"kind": "unbinned", "observable": "x", "data": [101, *events], **components}},
    }
    found = likespec.load({"likespec": 1, **document}).fit().parameters
    assert [found["mode"].value, found["scale"].value] == pytest.approx(stats.gumbel_r.fit(events), abs=1e-5)
