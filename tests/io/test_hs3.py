import copy
import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import likespec
from likespec.expressions import constant, evaluate, parse
from likespec.io.expressions import translate
from likespec.io.hs3.document import hs3_document
from likespec.problems import InputError, Place

X = np.array([0.7, 2.2, 3.1, 4.4, 4.9, 5.3, 6.0, 8.8])
Y = np.array([-1.0, 0.3, 0.2, 1.5, -0.4, 0.0, 2.1, -2.2])
X_AXIS, Y_AXIS = {"name": "x", "min": 0, "max": 10}, {"name": "y", "min": -3, "max": 3}
EVENTS = {"type": "unbinned", "axes": [X_AXIS], "entries": [[x] for x in X.tolist()]}
PAIRS = {"type": "unbinned", "axes": [X_AXIS, Y_AXIS], "entries": np.c_[X, Y].tolist()}
VALUES = {"m": 5.0, "s": 1.3, "c": 0.2, "f": 0.3, "a": 3.0, "b": 6.0}
ROOT = [{"name": "ROOT", "version": "6.40.00"}]


def dist(kind, name="model", **keys):
    return {"name": name, "type": kind, **keys}


PEAK = dist("gaussian_dist", "peak", x="x", mean="m", sigma="s")
FALL = dist("exponential_dist", "fall", x="x", c="c")
YIELDS = dist("mixture_dist", "both", summands=["peak", "fall"], coefficients=["a", "b"], extended=True)


def hs3(*distributions, data=EVENTS, functions=(), values=VALUES, const=None, packages=(), poi=(), aux=()):
    """The first distribution describes the data."""
    parameters = [{"name": name, "value": value} for name, value in values.items()]
    parameters += [{"name": name, "value": value, "const": True} for name, value in (const or {}).items()]
    likelihood = {"name": "L", "distributions": [distributions[0]["name"]], "data": ["d"], "aux_distributions": [*aux]}
    content = {
        "metadata": {"hs3_version": "0.2", "packages": list(packages)},
        "distributions": list(distributions),
        "functions": list(functions),
        "data": [{"name": "d", **data}],
        "likelihoods": [likelihood],
        "parameter_points": [{"name": "default_values", "parameters": parameters}],
        "analyses": [{"name": "main", "likelihood": "L", "parameters_of_interest": list(poi)}],
    }
    return copy.deepcopy(content)


def document(content, analysis=None):
    return hs3_document(content, Place("m.json"), analysis)


def load(content):
    """As a spec of its own, so that the schema checks it."""
    return likespec.load({"likespec": 1, **document(content)})


def refusal(content, analysis=None):
    with pytest.raises(InputError) as caught:
        document(content, analysis)
    return str(caught.value)


def normalised(f, points=X, limits=(0, 10)):
    return np.vectorize(f)(points) / integrate.quad(f, *limits, points=(2, 3, 5), epsabs=1e-13, limit=200)[0]


def ball(t, alpha, n):
    return math.exp(-t * t / 2) if t < alpha else math.exp(-(alpha**2) / 2) * (1 + alpha / n * (t - alpha)) ** -n


def peak(x):
    return stats.norm.pdf(x, 5, 1.3)


def fall(x):
    return math.exp(-0.2 * x)


BALL = {"m": "x", "m0": "m", "sigma": "s", "alpha": 1, "n": 3}
SIDED = {"m": "x", "m0": "m", "sigma_L": "s", "sigma_R": 2, "alpha_L": 1, "n_L": 3, "alpha_R": 1.5, "n_R": 4}
STEPS = {"axes": [{"name": "x", "edges": [0, 2, 10]}], "contents": [3, 4]}


@pytest.mark.parametrize(
    ("model", "density"),
    [
        (PEAK, peak),
        (dist("normal_dist", x="m", mean="x", sigma="s"), peak),
        (FALL, fall),
        (dist("lognormal_dist", x="x", mu="s", sigma="f"), lambda x: stats.lognorm.pdf(x, 0.3, scale=math.exp(1.3))),
        (dist("gamma_dist", x="x", gamma="a", beta="s", mu=0), lambda x: stats.gamma.pdf(x, 3, scale=1.3)),
        (dist("polynomial_dist", x="x", coefficients=[1, "c", "f"]), lambda x: 1 + 0.2 * x + 0.3 * x * x),
        (dist("chebychev_dist", x="x", coefficients=["c"]), lambda x: 1 + 0.2 * (x / 5 - 1)),
        (dist("bernstein_poly_dist", x="x", coefficients=[1, "a"]), lambda x: 1 - x / 10 + 0.3 * x),
        (dist("power_sum_dist", x="x", coefficients=[1, "c"], exponents=[1, 2]), lambda x: x + 0.2 * x * x),
        (dist("crystalball_dist", **BALL), lambda x: ball(abs(x - 5) / 1.3, 1, 3)),
        (
            dist("crystalball_doublesided_dist", **SIDED),
            lambda x: ball((5 - x) / 1.3, 1, 3) if x < 5 else ball((x - 5) / 2, 1.5, 4),
        ),
        (
            dist("ARGUS_dist", mass="x", resonance=10, slope="c", power=1),
            lambda x: x * (1 - x * x / 100) * math.exp(0.2 * (1 - x * x / 100)),
        ),
        (
            dist("bifurkated_gaussian_dist", x="x", mean="m", sigmaL="s", sigmaR=2),
            lambda x: math.exp(-(((x - 5) / (1.3 if x < 5 else 2)) ** 2) / 2),
        ),
        (
            dist("generic_dist", expression="exp(-x/m)*(1+x^2) + TMath::Erf(x)*(x>3 ? 1 : 1/2)"),
            lambda x: math.exp(-x / 5) * (1 + x * x) + special.erf(x) * (1 if x > 3 else 0.5),
        ),
    ],
)
def test_a_shape_has_its_density(model, density):
    assert load(hs3(model)).nll() == pytest.approx(-np.log(normalised(density)).sum(), abs=1e-7)


def test_plain_crystal_ball_keys_are_one_tail_in_roots_files():
    expected = -np.log(normalised(lambda x: ball((5 - x) / 1.3, 1, 3))).sum()
    assert load(hs3(dist("crystalball_dist", **BALL), packages=ROOT)).nll() == pytest.approx(expected)


def test_roots_inverted_slope_reads_as_the_slope():
    inverted = dist("generic_function", "c_exponential_inverted", expression="-c")
    found = document(hs3(FALL | {"c": "c_exponential_inverted"}, functions=[inverted]))
    assert found["channels"]["fall"]["background"]["fall"]["shape"] == {"exponential": {"slope": "c"}}
    assert "define" not in found


def test_nested_and_recursive_fractions():
    inner = dist("mixture_dist", "inner", summands=["fall", "flat", "steps"], coefficients=["c", "rest"])
    rest = dist("generic_function", "rest", expression="(1-c)*f")
    outer = dist("mixture_dist", summands=["peak", "inner"], coefficients=["f"], extended=False)
    parts = (PEAK, FALL, dist("uniform_dist", "flat", x=["x"]), dist("histogram_dist", "steps", data=STEPS))
    steps = np.where(X < 2, 3 / 2, 4 / 8) / 7
    density = 0.3 * normalised(peak) + 0.7 * (0.2 * normalised(fall) + 0.24 / 10 + 0.56 * steps)
    assert load(hs3(outer, inner, *parts, functions=[rest])).nll() == pytest.approx(-np.log(density).sum())


def extended_change(weights=1.0):
    """The change of −ln L from yields (3, 6) to (4, 6)."""
    first, second = (np.log(a * normalised(peak) + 6 * normalised(fall)) for a in (3, 4))
    return 1 - np.sum(weights * (second - first))


def change(analysis, **values):
    return analysis.nll(values) - analysis.nll()


@pytest.mark.parametrize(
    ("model", "total"),
    [(dist("extend_pdf", norm="f", pdf="both"), 2.7), (dist("rate_extended_dist", rate="f", dist="both"), 0.3)],
)
def test_only_roofits_extension_multiplies_the_yields(model, total):
    assert change(load(hs3(model, YIELDS, PEAK, FALL)), f=0.6) == pytest.approx(total - len(X) * math.log(2))


BIFURCATED = "bifurkated_gaussian_dist"


def two_sided(t):
    return -((t / (1 if t < 0 else 2)) ** 2) / 2


def test_yields_of_a_mixture_or_of_its_summands():
    extended = dist("extend_pdf", "p", norm="a", pdf="peak"), dist("rate_extended_dist", "q", rate="b", dist="fall")
    summed = dist("mixture_dist", summands=["p", "q"], coefficients=[], extended=True)
    for content in (hs3(YIELDS, PEAK, FALL, poi=["a"]), hs3(summed, *extended, PEAK, FALL, poi=["a"])):
        assert change(load(content), a=4) == pytest.approx(extended_change())
        assert list(*(c["signal"] for c in document(content)["channels"].values())) == ["peak"]


def test_weighted_events():
    weights = np.linspace(0.5, 2, len(X))
    analysis = load(hs3(YIELDS, PEAK, FALL, data=EVENTS | {"weights": weights.tolist()}))
    assert change(analysis, a=4) == pytest.approx(extended_change(weights))


def test_a_shape_is_integrated_over_bins():
    data = {"type": "binned", "axes": [X_AXIS | {"nbins": 2}], "contents": [4, 1]}
    rates = 3 * np.diff(np.exp(-0.2 * np.array([0, 5, 10]))) / (math.exp(-2) - 1)
    for model in (
        dist("rate_extended_dist", rate="a", dist="fall"),
        dist("bincounts_extended_dist", rate="a", dist="fall", axes=data["axes"]),
    ):
        assert load(hs3(model, FALL, data=data)).nll() == pytest.approx(-stats.poisson.logpmf([4, 1], rates).sum())


def test_a_product_with_a_conditional_factor():
    shifted = dist("sum", "shifted", summands=["m", "y"])
    factors = PEAK | {"mean": "shifted"}, dist("gaussian_dist", "side", x="y", mean="c", sigma=1)
    analysis = load(hs3(dist("product_dist", factors=["side", "peak"]), *factors, data=PAIRS, functions=[shifted]))
    in_x = stats.truncnorm.logpdf(X, -(5 + Y) / 1.3, (5 - Y) / 1.3, 5 + Y, 1.3)
    assert analysis.nll() == pytest.approx(-(in_x + stats.truncnorm.logpdf(Y, -3.2, 2.8, 0.2)).sum())


FUNCTIONS = [dist("product", "twice", factors=["a", 2]), dist("sum", "total", summands=["a", "b"])]
FUNCTIONS += [dist("generic_function", "log_a", expression="log(a)")]


@pytest.mark.parametrize(
    ("term", "log_density", "is_pull"),
    [
        (dist("gaussian_dist", "t", x="a0", mean="a", sigma=0.5), lambda a: stats.norm.logpdf(7, a, 0.5), True),
        (dist("gaussian_dist", "t", x="a", mean=7, sigma=0.5), lambda a: stats.norm.logpdf(7, a, 0.5), True),
        (dist("gaussian_dist", "t", x="a0", mean="total", sigma=2), lambda a: stats.norm.logpdf(7, a + 6, 2), False),
        (dist("gaussian_dist", "t", x="a0", mean="b", sigma="a"), lambda a: stats.norm.logpdf(7, 6, a), False),
        (dist("poisson_dist", "t", x="a0", mean="twice"), lambda a: stats.poisson.logpmf(7, 2 * a), True),
        (dist("poisson_dist", "t", x="a0", mean="total"), lambda a: stats.poisson.logpmf(7, a + 6), False),
        (
            dist("lognormal_dist", "t", x="a0", mu="log_a", sigma=0.3),
            lambda a: stats.lognorm.logpdf(7, 0.3, 0, a),
            True,
        ),
        (dist(BIFURCATED, "t", x="a", mean=3.5, sigmaL=1, sigmaR=2), lambda a: two_sided(a - 3.5), True),
        (dist(BIFURCATED, "t", x=3.5, mean="a", sigmaL=1, sigmaR=2), lambda a: two_sided(3.5 - a), True),
        (dist("lognormal_dist", "t", x="a", mu=0, sigma=0.3), lambda a: stats.lognorm.logpdf(a, 0.3), True),
        (
            dist("multivariate_normal_dist", "t", x=["a0", 5], mean=["a", "b"], covariances=[[4, 1], [1, 2]]),
            lambda a: stats.multivariate_normal.logpdf([7, 5], [a, 6], [[4, 1], [1, 2]]),
            True,
        ),
    ],
)
def test_a_constraint_counts_once_wherever_it_is_named(term, log_density, is_pull):
    model = dist("product_dist", factors=["both", "t"])
    content = hs3(model, YIELDS, PEAK, FALL, term, functions=FUNCTIONS, const={"a0": 7}, aux=["t"])
    assert change(load(content), a=4) == pytest.approx(extended_change() - log_density(4) + log_density(3))
    assert ("a" in document(content).get("nuisances", {})) == is_pull


def test_simultaneous_fit_with_counts_and_a_number_for_data():
    count = dist("poisson_dist", "count", x="n", mean="total")
    content = hs3(YIELDS, PEAK, FALL, count, functions=FUNCTIONS)
    content["data"].append({"name": "n", "type": "unbinned", "axes": [{"name": "n", "min": 0}], "entries": [[12]]})
    content["likelihoods"][0] |= {"distributions": ["both", "count", "count"], "data": ["d", "n", 5]}
    assert change(load(content), a=4) == pytest.approx(extended_change() + 2 - 17 * math.log(10 / 9))


BINS = [{"name": "obs", "min": 0, "max": 2, "nbins": 2.0}]
NOMINAL = np.array([100.0, 50.0])


def templates(*modifiers, extra=(), **keys):
    samples = [{"name": "s", "data": {"contents": NOMINAL.tolist(), "errors": [10, 10]}, "modifiers": list(modifiers)}]
    samples.append({"name": "b", "data": {"contents": [5, 5]}})
    data = {"type": "binned", "axes": BINS, "contents": [110, 45]}
    return hs3(dist("histfactory_dist", "model_ch", axes=BINS, samples=samples), *extra, data=data, **keys)


def counts_nll(rates):
    return -stats.poisson.logpmf([110, 45], np.asarray(rates) + 5).sum()


NORMSYS = dist("normsys", "n", data={"hi": 1.2, "lo": 0.7}, constraint="Gauss")
HISTOSYS = dist("histosys", "n", data={"hi": {"contents": [120, 60]}, "lo": {"contents": [70, 35]}}, constraint="Gauss")
SHIFTS = HISTOSYS | {"data": {"hi": {"contents": [20, 10]}, "lo": {"contents": [-30, -15]}}}
# The value at α = −2, −0.5 and 0.25 of a nominal 100 that is 120 at α = 1 and 70 at α = −1.
CURVES = {"lin": (40, 85, 105), "log": (49, 83.666003, 104.663514), "parabolic": (35, 86.25, 105.9375)}
CURVES["poly6"] = (40, 85.517578, 105.688019)


@pytest.mark.parametrize(
    ("modifier", "curve"),
    [(m | {"interpolation": code}, curve) for m in (NORMSYS, HISTOSYS) for code, curve in CURVES.items()]
    + [(NORMSYS | keys, (49, 84.627598, 105.759654)) for keys in ({}, {"interpolation": 5})]
    + [(HISTOSYS, CURVES["poly6"]), (SHIFTS, CURVES["poly6"]), (NORMSYS | {"interpolation": 0}, CURVES["lin"])],
)
def test_interpolations(modifier, curve):
    analysis = load(templates(modifier))
    for alpha, value in zip((-2, -0.5, 0.25), curve, strict=True):
        expected = counts_nll(NOMINAL * value / 100) - stats.norm.logpdf(alpha)
        assert analysis.nll({"alpha_n": alpha}) == pytest.approx(expected, abs=1e-5)


def test_roots_histosys_is_always_a_template():
    analysis = load(templates(SHIFTS, packages=ROOT))
    assert analysis.nll({"alpha_n": 1}) == pytest.approx(counts_nll([20, 10]) - stats.norm.logpdf(1))


@pytest.mark.parametrize(("packages", "pull"), [(ROOT, 0.5), ([], 0)])
def test_only_root_implies_a_constraint(packages, pull):
    analysis = load(templates(dist("normsys", "n", data=NORMSYS["data"]), packages=packages))
    assert change(analysis, alpha_n=1) == pytest.approx(counts_nll(NOMINAL * 1.2) - counts_nll(NOMINAL) + pull)


@pytest.mark.parametrize("keys", [{"data": {"hi": 2, "lo": 0}}, {"interpolation": 0}])
def test_a_norm_stops_at_zero(keys):
    analysis = load(templates(NORMSYS | keys))
    assert analysis.nll({"alpha_n": -4}) == pytest.approx(counts_nll([0, 0]) - stats.norm.logpdf(4))


def plane(modifier, contents=(10, 20, 30, 40, 50, 60), errors=(1, 4, 9, 16, 25, 36), packages=ROOT):
    axes = [{"name": "u", "min": 0, "max": 2, "nbins": 2}, {"name": "v", "min": 0, "max": 3, "nbins": 3}]
    modifier = modifier | {"constraint": "Gauss", "parameters": [f"g{k}" for k in range(6)]}
    samples = [{"data": {"contents": list(contents), "errors": list(errors)}, "modifiers": [modifier]}]
    samples.append({"data": {"contents": [25] * 6}})
    data = {"type": "binned", "axes": axes, "contents": [0] * 6}
    return hs3(dist("histfactory_dist", axes=axes, samples=samples), data=data, packages=packages)


PLANE_STAT = {"type": "staterror"}


@pytest.mark.parametrize(
    ("content", "scaled"),
    [
        (plane(PLANE_STAT), 40),
        (plane(PLANE_STAT, contents=(10, -20, 30, 40, 50, 60)), 40),
        (plane({"type": "shapesys", "data": {"vals": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]}}), 40),
        (plane(PLANE_STAT, packages=[]), 20),
    ],
)
def test_roots_parameters_run_along_the_first_axis(content, scaled):
    assert change(load(content), g1=1.2) == pytest.approx(0.2 * scaled + 0.5)  # no events, and a pull of 1σ


def with_part(expression):
    """As ROOT 6.40 exports a formula k that has this between two *."""
    part = dist("generic_function", "k_part1", expression=expression)
    return templates(dist("custom", "k_part1"), functions=[part], packages=ROOT)


@pytest.mark.parametrize("expression", ["a+b", "1-0.1", "(a)+(b)", "a>1", "a?1:2", "exp(2*a)-1"])
def test_a_formula_that_roots_export_may_have_changed_is_refused(expression):
    assert "has cut a formula at each *" in refusal(with_part(expression))


@pytest.mark.parametrize(
    ("expression", "factor"),
    [
        ("(a+b)", 9),
        ("1+2*a", 7),
        ("1e-1", 0.1),
        ("-a/-b", 0.5),
        ("a^-1", 1 / 3),
        ("TMath::Gaus(a,b,3)", math.exp(-0.5)),
    ],
)
def test_other_parts_of_a_formula_are_factors(expression, factor):
    assert load(with_part(expression)).nll() == pytest.approx(counts_nll(NOMINAL * factor))


@pytest.mark.parametrize(("first", "packages", "value"), [("1.0", ROOT, 18), ("1", ROOT, 19), ("1.0", [], 19)])
def test_roots_polynomial_function_lacks_the_orders_that_pad_it(first, packages, value):
    """RooPolyVar(a, {2}, lowestOrder=2) is 2a², and ROOT 6.40 writes it as in the first case."""
    function = dist("polynomial", "k", x="a", coefficients=[first, "0.0", "2"])
    analysis = load(templates(dist("custom", "k"), functions=[function], packages=packages))
    assert analysis.nll() == pytest.approx(counts_nll(NOMINAL * value))


def test_a_morphed_sample_is_floored():
    assert load(templates(HISTOSYS)).nll({"alpha_n": -4}) == pytest.approx(counts_nll([0, 0]) - stats.norm.logpdf(4))


@pytest.mark.parametrize("modifier", [dist("staterror", "e"), dist("shapesys", "e", data={"vals": [0.1, 0.2]})])
@pytest.mark.parametrize(
    ("keys", "log_density"),
    [
        ({"constraint": "Gauss"}, lambda g: stats.norm.logpdf(1, g, 0.2)),
        ({"constraint_type": "Poisson"}, lambda g: stats.poisson.logpmf(25, 25 * g)),
        ({"constraint": "LogNormal"}, lambda g: stats.norm.logpdf(math.log(g), 0, math.log(1.2))),
        ({"constraints": [None, "own"]}, lambda g: stats.norm.logpdf(0.9, g, 0.3)),
    ],
)
def test_constraints_of_bins(modifier, keys, log_density):
    own = dist("gaussian_dist", "own", x=0.9, mean="g1", sigma=0.3)
    analysis = load(templates(modifier | keys | {"parameters": ["g0", "g1"]}, extra=[own]))
    expected = counts_nll([100, 40]) - counts_nll(NOMINAL) - log_density(0.8) + log_density(1)
    assert change(analysis, g1=0.8) == pytest.approx(expected)


def test_roots_shapesys_without_widths_is_a_shapefactor():
    modifier = dist("shapesys", "sf", data={"vals": [0, 0]}, constraint_type="Gauss", parameters=["a", "b"])
    best = load(templates(modifier, values={"a": 1, "b": 1})).fit().parameters
    assert (best["a"].value, best["b"].value) == pytest.approx((1.05, 0.8), abs=1e-4)


def test_stated_bounds_are_kept_and_the_implicit_upper_one_is_not():
    content = templates(dist("normfactor", "mu"), dist("normfactor", "other", parameter="f"))
    content["domains"] = [dist("product_domain", "box", axes=[{"name": "f", "min": 0, "max": 2}])]
    content["parameter_points"].append({"name": "start", "parameters": [{"name": "f", "value": 1.5}]})
    content["analyses"][0] |= {"domain": "box", "init": "start"}
    assert document(content)["parameters"] == {"mu": {"value": 1, "min": -3}, "f": {"value": 1.5, "min": 0, "max": 2}}


def test_the_default_analysis_is_never_a_guess():
    content = hs3(PEAK)
    content["analyses"].insert(0, {"name": "sim_asimovData", "likelihood": "L"})
    assert document(content)["title"].endswith("main")
    assert "did you mean 'main'" in refusal(content, "mian")
    content["analyses"].append({"name": "toy", "likelihood": "L"})
    assert "several analyses" in refusal(content)


LOOP = [dist("sum", "u", summands=["v"]), dist("sum", "v", summands=["u"])]
CHAIN = [YIELDS | {"name": f"d{i}", "summands": [f"d{i + 1}", "fall"]} for i in range(30)]
DOUBLING = [dist("mixture_dist", f"d{i}", summands=[f"d{i + 1}"] * 2, coefficients=["f"]) for i in range(30)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (hs3(PEAK) | {"analyses": [], "data": []}, "no 'data', no 'analyses'"),
        (hs3(PEAK) | {"metadata": {"hs3_version": "0.1.90"}}, "version 0.1.90"),
        (hs3(dist("fft_conv_pdf", t="x")), "'fft_conv_pdf' is not supported here (distribution 'model')"),
        (hs3({"name": "model"}), "has no 'type' (distribution 'model')"),
        (hs3(PEAK | {"mean": "mm"}), "did you mean 'm'"),
        (hs3(PEAK | {"skew": 1}), "unknown key 'skew'"),
        (hs3(PEAK | {"mean": "u"}, functions=LOOP), "in terms of itself"),
        (hs3(PEAK, poi=["mass"]), "no parameter 'mass'"),
        (hs3(PEAK, data=EVENTS | {"entries": [[1], [2, 3]]}), "'entries'[1]"),
        (hs3(dist("product_dist", factors=["peak", "fall"]), PEAK, FALL), "two factors"),
        (hs3(*CHAIN, PEAK | {"name": "d30"}, FALL), "limit of 50000 characters"),
        (hs3(*DOUBLING, PEAK | {"name": "d30"}), "limit of 1000"),
        (hs3(dist("generic_dist", expression="x + 1/2"), packages=ROOT), "1/2 is ambiguous"),
        (hs3(dist("generic_dist", expression="system(x)")), "function 'system'"),
        (hs3(dist("generic_dist", expression="(" * 500 + "x" + ")" * 500)), "nested more deeply"),
        (templates(NORMSYS | {"interpolation": 6}), "(distribution 'model_ch', sample 's', modifier 'n')"),
        (templates(HISTOSYS, SHIFTS | {"name": "m"}), "some histosys of this file look like shifts"),
        (plane(PLANE_STAT, (10, 0, 30, 40, 50, 60), (1, None, 9, 16, 25, 36)), "has lost the error of 'g1'"),
        (hs3(PEAK, data={"type": "point", "value": 1, "axes": [Y_AXIS]}), "must be the 'x' of its distribution"),
        (templates(NORMSYS | {"constraint": "Gaus"}), "no distribution 'Gaus'"),
    ],
)
def test_refusals(content, words):
    assert words in refusal(content)


@pytest.mark.parametrize(
    ("text", "value"),
    [("-2^2", -4), ("2^-1*3", 1.5), ("1-(2-3)", 2), ("8/(2*2)", 2), ("3>2>1", 0), ("0?1:1?2:3", 2), ("!0&&2<1||0", 0)],
)
def test_expressions_keep_the_precedence_of_c(text, value):
    assert evaluate(parse(translate(text, ()), lambda *_: constant(0))) == value


def test_the_standards_truth_values_and_exact_comparisons():
    text = translate("TRUE + 2*FALSE + 4*(2 === 2) + 8*(2 !== 2)", ())
    assert evaluate(parse(text, lambda *_: constant(0))) == 5


def test_optional_keys_change_nothing():
    whole = dist("product_dist", factors=["both"], x="x")
    assert change(load(hs3(whole, YIELDS | {"x": "x"}, PEAK, FALL)), a=4) == pytest.approx(extended_change())
    count = hs3(dist("poisson_dist", x="x", mean="a"), data={"type": "point", "value": 7, "axes": [X_AXIS]})
    assert load(count).nll() == pytest.approx(-stats.poisson.logpmf(7, 3))


def paths_in(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [found for key, child in children for found in [(*path, key), *paths_in(child, (*path, key))]]


PULL = dist("poisson_dist", "t", x=3, mean="twice")
SAMPLES = [
    hs3(dist("product_dist", factors=["both", "t"]), YIELDS, PEAK, FALL, PULL, functions=FUNCTIONS, poi=["a"]),
    templates(NORMSYS, HISTOSYS, dist("staterror", "e", constraint="Gauss"), dist("normfactor", "mu")),
    hs3(dist("poisson_dist", x="x", mean="total"), functions=FUNCTIONS),
]
SPOTS = [(sample, path) for sample in SAMPLES for path in paths_in(sample)]


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.sampled_from(SPOTS), st.sampled_from([None, [], {}, [[]], [{}], "", "x", "a", -1, 0, True]))
def test_a_damaged_file_is_read_or_refused_without_a_traceback(spot, junk):
    holder = content = json.loads(json.dumps(spot[0]))
    for key in spot[1][:-1]:
        holder = holder[key]
    holder[spot[1][-1]] = junk
    try:
        outcome = document(content)["channels"]
    except InputError as error:
        outcome = all(problem.place for problem in error.problems)
    assert outcome


def test_a_file_is_included_with_its_analysis(tmp_path):
    (tmp_path / "m.json").write_text(json.dumps(hs3(YIELDS, PEAK, FALL, poi=["a"])))
    analysis = likespec.load({"likespec": 1, "include": [{"file": str(tmp_path / "m.json"), "analysis": "main"}]})
    assert analysis.spec.poi == "a"
    assert change(analysis, a=4) == pytest.approx(extended_change())
