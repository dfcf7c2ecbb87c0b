"""Functions with arguments, interpolated tables and Python functions, from the spec to the results."""

import math
import pickle

import numpy as np
import pytest
from scipy import integrate, interpolate

import likespec
from finite_differences import assert_derivatives, hessians
from likespec.expressions import evaluate
from likespec.model.term import Order
from likespec.problems import InferenceError, InputError
from likespec.review.comparison import changes_between
from likespec.review.writing import Writer

X, Y = [0.5, 1.5, 2.5], [2, 3.5, 5]
KNOTS, HEIGHTS = [-1, 0, 1, 2.5, 3.5, 4.25, 6], [1, 1.4, 2, 6, 3, 2.5, 0.7]
CURVES = {
    "linear": interpolate.make_interp_spline(KNOTS, HEIGHTS, k=1),
    "cubic": interpolate.CubicSpline(KNOTS, HEIGHTS),
    "pchip": interpolate.PchipInterpolator(KNOTS, HEIGHTS),
}


def table(method="linear", **keys):
    return {"interpolate": {"x": KNOTS, "y": HEIGHTS}, "method": method, **keys}


def spec_of(define, model="a * x", x=X, y=Y, **sections):
    rows = {"kind": "gaussian", "data": {"columns": {"x": x, "y": y}}, "measured": "y", "sigma": 0.2, "model": model}
    return {"likespec": 1, "parameters": {"a": 2, "b": 0.3}, "define": define, "channels": {"c": rows}, **sections}


@np.errstate(all="ignore")
def predicted(define, model, **options):
    likelihood = likespec.load(spec_of(define, model), **options).likelihood()
    assert_derivatives(likelihood := pickle.loads(pickle.dumps(likelihood)), likelihood.parameters.start)
    return likelihood.terms[0].predicted(likelihood.parameters.start)


@pytest.mark.parametrize(
    ("define", "model", "expected"),
    [
        ({"f(a, x)": "a - x"}, "f(x, a)", lambda x: x - 2),
        ({"f(u)": "g + 1", "g": "u * a"}, "f(x)", lambda x: 2 * x + 1),
        ({"f(u)": "u * x"}, "integral(f(a), x, 0, 1)", lambda x: 2 * x),
        ({"f(top)": "integral(u * top, u, 0, top)"}, "a * integral(f(u), u, 0, x)", lambda x: x**4 / 4),
        ({"f(u)": "integral(u, u, 0, u)"}, "f(a * x)", lambda x: 2 * x**2),
        ({"x(a)": "a + 1"}, "x(x) * a", lambda x: 2 * x + 2),
        ({"f(v)": "sum(v * v) + v[0]", "w": ["a", 3]}, "f(w) * x", lambda x: 15 * x),
        ({"f(z)": "z * conj(z)", "c": ["polar(a, b)", 1]}, "real(sum(f(c))) * x", lambda x: 5 * x),
        ({"f(u)": "2 * u", "k": "f(f(1))"}, "k * x * a", lambda x: 8 * x),
    ],
)
def test_what_a_name_means(define, model, expected):
    np.testing.assert_allclose(predicted(define, model), expected(np.array(X)))


@pytest.mark.parametrize("method", CURVES)
def test_a_table_is_scipys_curve(method):
    found = predicted({"f(u)": table(method, outside="clamp")}, "f(a * x**2 - b)")
    np.testing.assert_allclose(found, CURVES[method](np.minimum(2 * np.square(X) - 0.3, 6)))


@pytest.mark.parametrize("method", CURVES)
@pytest.mark.parametrize(
    ("integrand", "function", "low"),
    [
        ("f(u - b) * f(0.9 * a * u)", lambda f, u: f(u - 0.3) * f(1.8 * u), 0),
        ("f(a * log(u) + b) * exp(-u)", lambda f, u: f(2 * np.log(u) + 0.3) * np.exp(-u), 0.1),
        ("f(b - a * u) * exp(-u)", lambda f, u: f(0.3 - 2 * u) * np.exp(-u), math.inf),
    ],
)
def test_integrals_have_exact_derivatives_where_knots_move(method, integrand, function, low):
    def curve(u):
        return CURVES[method](np.clip(u, -1, 6))

    def area(x):
        cuts = np.linspace(min(low, 40), x, 60)
        pieces = (integrate.quad(lambda u: function(curve, u), *cuts[i : i + 2], limit=200)[0] for i in range(59))
        return sum(pieces)

    model = f"integral({integrand}, u, {str(low).replace('inf', '.inf')}, x)"
    found = predicted({"f(u)": table(method, outside="clamp")}, model)
    np.testing.assert_allclose(found, [area(x) for x in X], rtol=1e-6)


def test_a_spike_between_thousands_of_knots_is_integrated():
    x, y = np.linspace(0, 3, 3001), np.ones(3001)
    y[1234] = 1001
    found = predicted({"f(u)": {"interpolate": {"x": x.tolist(), "y": y.tolist()}}}, "a * integral(f(u), u, 0, x)")
    np.testing.assert_allclose(found, [1, 5, 7])


@pytest.mark.parametrize("seed", range(12))
def test_the_minimum_among_the_kinks_of_a_linear_table_is_found(seed):
    x = np.linspace(0.3, 4.9, 9)
    y = 2 * CURVES["linear"](x - 0.3) + np.random.default_rng(seed).normal(0, 1.5, 9)
    spec = spec_of({"f(u)": table(outside="clamp")}, "a * f(x - b)", x.tolist(), y.tolist())
    spec["channels"]["c"]["sigma"] = 1.5
    curves = CURVES["linear"](np.clip(x - (shifts := np.linspace(-1, 1.5, 100_001))[:, None], -1, 6))
    best = shifts[np.argmax((curves @ y) ** 2 / np.vecdot(curves, curves))]
    assert likespec.load(spec).fit().parameters["b"].value == pytest.approx(best, abs=1e-3)


def test_a_minimum_on_a_knot_of_a_parameter():
    define = {"f(u)": {"interpolate": {"x": [0, 1, 5], "y": [1, 2, -1]}}}
    spec = spec_of(define, "f(a) + b * x", y=[3, 3, 3]) | {"parameters": {"a": 2, "b": {"value": 0, "fixed": True}}}
    assert likespec.load(spec).fit().parameters["a"].value == pytest.approx(1, abs=1e-3)


def test_a_sweep_follows_what_a_function_uses():
    define = {"k": "m", "f(u)": "k * g(u)", "g(u)": {"interpolate": {"x": [0, 3], "y": [0, "3 * k"]}}}
    sweep = likespec.load(spec_of(define, "a * f(x) + 0 * b", sweep={"m": [1, 2]}))
    values = [evaluate(spec.channels["c"].model, {"a": 1, "x": X}) for spec in sweep.specs]
    np.testing.assert_allclose(values, [X, np.multiply(4, X)])


def test_explain_and_diff_show_calls_as_they_were_written():
    old, new, same = (
        likespec.load(spec_of({"f(u)": body, "z": "polar(a, b)"}, "abs(z + 1)**2 * f(x)")).spec
        for body in (table(), table("pchip"), table())
    )
    assert Writer(old)(old.channels["c"].model) == "abs(z + 1)**2 * f(x)"
    assert not changes_between(old, same)
    assert any("linear → pchip" in str(change) for change in changes_between(old, new))
    assert any(change.matters for change in changes_between(old, new))


@pytest.mark.parametrize(
    ("define", "model", "words"),
    [
        ({"f(u, v)": "u * v"}, "f(x)", "'f' takes 2 arguments, not 1"),
        ({"f(u)": "g(u)", "g(u)": "h", "h": "f(1)"}, "f(x)", "defined by itself"),
        ({"f(u, u)": "u"}, "a * x", "two arguments"),
        ({"f()": "1"}, "a * x", "alone"),
        ({"exp(u)": "u"}, "a * x", "built in"),
        ({"f(u)": "u", "f(v)": "v"}, "a * x", "also defined"),
        ({"f(u)": "u"}, "a * f", "is a function"),
        ({"curve(u)": "u"}, "curv(x)", "did you mean 'curve'"),
        ({"f(u)": "u * typo"}, "a * x", "unknown name 'typo'"),
        ({"f(u)": "u * (1"}, "a * x", "ends where"),
        ({"f(u)": "polar(u, 1)"}, "f(x)", "complex number"),
        ({"f": table()}, "a * x", "name its argument"),
        ({"f(u)": table()}, "f(a * x**2)", "needed at 12.5, outside its table"),
        ({"f(u)": table(), "k": "f(7)"}, "k * x", "needed at 7, outside its table"),
        ({"f(u)": table()}, "integral(f(u), u, 0, 4 * x) * a", "outside its table"),
        ({"f(u)": table()}, "f(polar(a, 1))", "real numbers"),
        ({"f(u)": {"interpolate": {"x": [0, 2, 1], "y": [1, 2, 3]}}}, "f(x)", "must increase"),
        ({"f(u)": {"interpolate": {"x": [0, 2], "y": [1, 2, 3]}}}, "f(x)", "3 entries"),
        ({"f(u)": {"interpolate": {"x": [0, 9], "y": [1, "a"]}}}, "f(x)", "must be a constant"),
        (
            {"f0(u)": "u", **{f"f{i + 1}(u)": f"f{i}(u + 1) + f{i}(3 * u)" for i in range(30)}},
            "f30(a)",
            "limit",
        ),
        ({"f0(u)": "u", **{f"f{i + 1}(u)": f"f{i}(u)" for i in range(400)}}, "f400(a)", "too deeply"),
        ({"f(v)": "integral(integral(u * w * v, u, 0, 1), w, 0, 1)"}, "integral(f(t), t, 0, a)", "nested deeper"),
    ],
)
def test_mistakes(define, model, words, monkeypatch):
    monkeypatch.setattr("likespec.spec.scope.MAX_CALLS", 500)
    with pytest.raises(InputError, match=words):
        likespec.load(spec_of(define, model))


def test_a_function_may_compare_text():
    spec = spec_of({"gain(part)": "where(part == 'barrel', a, b)"}, "gain(kind)")
    spec["channels"]["c"]["data"]["columns"]["kind"] = ["barrel", "cap", "barrel"]
    assert [found.value for found in likespec.load(spec).fit().parameters.values()] == pytest.approx([3.5, 3.5])


def shaped(shape, heights, **keys):
    channel = {"kind": "unbinned", "observable": "t", "extended": False, "data": X, "signal": {"s": {"shape": shape}}}
    curve = {"interpolate": {"x": np.linspace(0, 3, len(heights)).tolist(), "y": list(heights)}, **keys}
    return spec_of({"f(u)": curve}, observables={"t": {"range": [0, 3]}}) | {"channels": {"c": channel}}


@pytest.mark.parametrize("shape", [{"formula": "f(t)"}, {"uniform": {}, "efficiency": "f(t)"}])
def test_a_shape_and_its_toys_have_the_spike_of_a_table(shape):
    heights = [1.0] * 3001
    heights[1234] = 1001.0
    analysis = likespec.load(shaped(shape, heights))
    assert analysis.nll() == pytest.approx(3 * math.log(4))
    (toys,) = analysis.likelihood().sample(np.array([2, 0.3]), 1000, np.random.default_rng(1))
    assert np.mean(np.abs(toys.columns[0] - 1.234) < 0.001) == pytest.approx(0.25, abs=0.03)


def test_a_linear_table_that_moves_is_not_convolved():
    shape = {"convolve": [{"formula": "where(0 < t < 3, f(t - b), 0)"}, {"normal": {"mean": 0, "sigma": 0.3}}]}
    with pytest.raises(InputError, match="pchip"):
        likespec.load(shaped(shape, HEIGHTS))


def test_a_fit_that_runs_off_a_table_says_so():
    spec = spec_of({"f(u)": {"interpolate": {"x": [0, 3], "y": [0, 0.3]}}}, "f(a) * x") | {"parameters": {"a": 2}}
    with pytest.raises(InferenceError, match="outside its table"):
        likespec.load(spec).fit()


@pytest.mark.parametrize("kind", ["interval", "limit", "contour"])
def test_the_end_of_a_table_is_no_end_of_a_region(kind):
    def answer(end):
        define = {"f(u)": {"interpolate": {"x": [-1, end], "y": [-1, end]}}}
        options = {"pois": ["a", "b"]} if kind == "contour" else {"poi": "a", "method": "asymptotic"}
        return likespec.load(spec_of(define, "f(a) * x + b") | {"parameters": {"a": 1, "b": 1}}).infer(kind, **options)

    assert answer(2.1).status == "ok"
    with pytest.raises(InferenceError, match="outside the table of 'f'"):
        answer(1.6)


def test_a_table_may_end_where_it_is_not_used():
    assert predicted({"f(u)": table()}, "a * where(x < 2, f(3 * x), 1)")[-1] == 2


@pytest.mark.parametrize(
    ("function", "written", "model"),
    [
        (lambda u, v: np.exp(-u * v) + u, "exp(-u * v) + u", "f(a, b * x)"),
        (lambda u, v: math.log(u) * math.sin(v), "log(u) * sin(v)", "f(a * x, b - 0.3)"),
        (lambda u, v: v * np.exp(-((u - 5000) ** 2) / 0.02), "v * exp(-(u - 5000)**2 / 0.02)", "f(4998 + a, b * x)"),
        (lambda u, v: np.tanh(u * 1e40) * v, "tanh(u * 1e40) * v", "f(1e-40 * b * x, a)"),
        (lambda u, v: np.array([a**b for a, b in zip(u, v, strict=True)]), "u**v", "f(a, b) * x"),
        (lambda u, v: u**3 if u > v else v, "where(u > v, u**3, v)", "integral(f(a + t, b), t, 0, x)"),
    ],
)
def test_a_python_function_has_the_derivatives_of_its_formula(function, written, model):
    given, plain = likespec.load(spec_of({}, model), functions={"f": function}), spec_of({"f(u, v)": written}, model)
    likelihoods = pickle.loads(pickle.dumps(given.likelihood())), likespec.load(plain).likelihood()
    with np.errstate(all="ignore"):
        found, expected = (one.evaluate(np.array([[2, 0.3]]), one.observed, Order.HESSIAN) for one in likelihoods)
    np.testing.assert_allclose(found.gradient, expected.gradient, rtol=1e-7, atol=1e-7)
    np.testing.assert_allclose(hessians(found), hessians(expected), rtol=1e-6, atol=1e-6)


def test_a_python_function_is_fitted_in_workers_and_recorded():
    offset = 0.1
    spec = spec_of({}, "f(a, x) + m * b", sweep={"m": [1, 2]}, inferences={"best": {"kind": "fit"}})
    results = likespec.load(spec, functions={"f": lambda a, x: a * x + offset}, jobs=2).run()
    slope, _ = np.polyfit(X, Y, 1)
    assert [point.result.parameters["a"].value for point in results["best"].points] == pytest.approx([slope] * 2)
    assert "<lambda> sha256:" in results.provenance["functions"]["f"]


@pytest.mark.parametrize(
    ("functions", "words"),
    [
        ({"f": math.hypot, "sin": abs}, "built in"),
        ({"f": 3}, "must be a function"),
        ({"f": np.sin}, "1 argument"),
        ({"f": lambda a, x: a * 1j}, "one real number"),
        ({"f": lambda a, x: a * np.cumsum(x)}, "each entry by itself"),
    ],
)
def test_mistakes_with_python_functions(functions, words):
    with pytest.raises(InputError, match=words):
        likespec.load(spec_of({}, "f(a, x)"), functions=functions)


def test_a_derived_integral_that_leaves_its_table_is_a_failure():
    define = {"f(x)": {"interpolate": {"x": [0, 2], "y": [1, 2]}}, "g": "integral(f(t), t, 0, a)", "h": "sqrt(2 - a)"}
    channels = {"c": {"kind": "gaussian", "measured": [3], "sigma": 1, "model": "a"}}
    analysis = likespec.load({"likespec": 1, "parameters": {"a": 1}, "define": define, "channels": channels})
    with pytest.raises(likespec.InferenceError, match="'g' has no value at the best fit"):
        analysis.fit(derived=["g"])
    assert analysis.fit(derived=["h"]).notes == ("'h' is not defined at the best fit",)
