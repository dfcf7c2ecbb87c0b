"""The formulas that `explain` prints are read back as text, and must give the numbers that are minimised."""

import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

from likespec.expressions import evaluate, parse, symbol
from likespec.model.shapes.registry import shape_kinds
from likespec.report.sections import Formula
from likespec.review.explanation import explain
from likespec.review.words import math as formula_of
from likespec.review.writing import Writer
from small_specs import one_channel

FUNCTIONS = {"exp": np.exp, "ln": np.log, "sign": np.sign, "abs": np.abs, "total": np.sum}
FUNCTIONS["lnfactorial"] = np.vectorize(lambda n: math.lgamma(n + 1))
SPELLINGS = {"−": "-", "·": "*", "²": "**2", "³": "**3", "⁵": "**5", "^": "**", "½": "(1/2)", "≥": ">=", "≤": "<="}
SPELLINGS |= {"₊": "up", "₋": "down", "[": "(", "]": ")", "π": "pi"}


def python(text):
    text = re.sub(r"Σ_\w \[(.*)\]", r"total(\1)", text)
    text = re.sub(r"_[a-z]", "", text)
    text = re.sub(r"\|([^|]+)\|", r"abs(\1)", text)
    text = re.sub(r"ln (\w+)!", r"lnfactorial(\1)", text)
    text = re.sub(r"(ln|sign) (\w+?)\b", r"\1(\2)", text)
    for sign, spelling in SPELLINGS.items():
        text = text.replace(sign, spelling)
    tokens = re.findall(r"\d+|[^\W\d]+|\*\*|[<>]=|\S", text)
    code = tokens[:1]
    for before, token in zip(tokens, tokens[1:], strict=False):  # noqa: RUF007
        ends = (before.isalnum() or before == ")") and before not in (*FUNCTIONS, "h", "if", "else")
        starts = (token.isalnum() or token == "(") and token not in ("if", "else")
        code += ["*", token] if ends and starts else [token]
    return " ".join(code)


def value_of(formula, **known):
    """Later clauses define names, which `known` overrides."""
    main, *clauses = formula.replace(",  else", " else").split(",  ")
    names = {**FUNCTIONS, "pi": math.pi, **known}
    for name, _, text in (clause.removesuffix(" unless given").partition(" = ") for clause in reversed(clauses)):
        if name not in known:
            names[name] = eval(python(text), names)
    return eval(python(main.split(" = ")[-1]), names)


def formulas(analysis):
    (section,) = (section for section in explain(analysis).sections if section.heading == "Likelihood")
    return [paragraph for paragraph in section.paragraphs if isinstance(paragraph, Formula)]


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("normal", {"mean": 2, "sigma": 0.7}),
        ("breit_wigner", {"mean": 2, "width": 0.7}),
        ("relativistic_breit_wigner", {"mean": 2, "width": 0.7}),
        ("student_t", {"mean": 2, "sigma": 0.7, "dof": 3}),
        ("crystal_ball", {"mean": 3, "sigma": 0.5, "alpha": 1.2, "n": 3}),
        ("crystal_ball", {"mean": 2, "sigma": 0.5, "alpha": -1.2, "n": 3}),
        ("exponential", {"slope": -0.4}),
        ("power_law", {"index": -1.5}),
        ("lognormal", {"median": 2, "kappa": 1.5}),
        ("gamma", {"shape": 3, "scale": 0.8}),
        ("argus", {"endpoint": 4.8, "slope": -2}),
    ],
)
def test_a_shape_is_what_its_formula_says(kind, arguments):
    def density(x):
        return value_of(formula_of(shape_kinds()[kind].proportional_to), x=x, **arguments)

    events = [1.2, 2.5, 4.4]
    component = {"shape": {kind: arguments}, "yield": "count"}
    channel = {"kind": "unbinned", "observable": "x", "data": events, "signal": {"peak": component}}
    analysis = one_channel(channel, {"count": 5}, observables={"x": {"range": [1, 5]}})
    area = quad(density, 1, 5, points=[2.4, 2.6, 4.8])[0]
    assert formulas(analysis)[0].startswith("S − Σ_i ln D(x_i) + ln N!")
    assert analysis.nll() == pytest.approx(5 - sum(math.log(5 * density(x) / area) for x in events) + math.log(6))


@pytest.mark.parametrize("theta", [-1.7, -0.3, 0.4, 0.8, 2.1])
@pytest.mark.parametrize("code", ["code0", "code2", "code4p", "strength", "code1", "combine"])
def test_interpolations_and_poisson_and_normal_terms(code, theta):
    is_norm = code in ("code1", "combine")
    sides = {"up": 1.3, "down": 0.9} if is_norm else {"up": [13], "down": [9]}
    sides |= {"strength": 0.5} if code == "strength" else {"interpolation": code}
    component = {"template": [10], "systematics": {"pull": {"norm" if is_norm else "shape": sides}}}
    channel = {"kind": "binned", "data": [7], "background": {"all": component}}
    analysis = one_channel(channel, {}, nuisances={"pull": {"normal": {"mean": 0.1, "sigma": 2}}})
    poisson, normal, *rest = formulas(analysis)
    definition = [text for text in rest if not text.startswith("h(")][-1].split(":  ")[-1]
    known = {"θ": theta, "up": 1.3, "down": 0.9, "dup": 3, "ddown": -1, "s": 0.5, "r": 0.5}
    varied = value_of(definition, h=lambda x: value_of(rest[-1], θ=x), **known)
    rate = 10 * math.exp(varied) if code == "combine" else 10 * varied if is_norm else 10 + varied
    expected = value_of(poisson.split(",  ")[0], ν=rate, n=7) + value_of(normal, θ=theta, m=0.1, σ=2)
    assert analysis.nll({"pull": theta}) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("pull", "known"),
    [
        ({"lognormal": {"median": 1.1, "kappa": 1.4}}, {"m": 1.1, "κ": 1.4}),
        ({"poisson": {"count": 6.5}}, {"a": 6.5, "τ": 6.5}),
    ],
)
def test_pull_terms(pull, known):
    analysis = one_channel({"kind": "counting", "data": 0, "signal": {"s": {"yield": 2}}}, {}, nuisances={"k": pull})
    assert analysis.nll({"k": 0.8}) == pytest.approx(2 + value_of(formulas(analysis)[1], θ=0.8, **known))


def test_a_free_sigma_keeps_its_logarithm_only_as_a_likelihood():
    channel = {"kind": "gaussian", "measured": [1, 2, 4], "model": "a", "sigma": "0.5 * a"}
    analysis = one_channel({**channel, "method": "likelihood"}, {"a": 3})
    known = {"y": np.array([1, 2, 4]), "f": 3, "\N{GREEK SMALL LETTER SIGMA}": 1.5}
    assert analysis.nll() == pytest.approx(value_of(formulas(analysis)[0], **known))
    reweighted = one_channel(channel, {"a": 3})
    assert "ln" not in formulas(reweighted)[0]
    assert "IRLS" in str(explain(reweighted))


LEAVES = st.sampled_from(["a", "b", "c", "2", "0.5", "-3", "1", "pi"])
FORMS = [*(f"({{}}) {sign} ({{}})" for sign in ("+", "-", "*", "/", "<")), "-({}) * ({})", "({})**2 * ({})**-1"]
FORMS += ["abs({})**sin({})", "where(a > b or not c > 1, {}, {})", "min({}, {})"]
EXPRESSIONS = st.recursive(LEAVES, lambda part: st.builds(str.format, st.sampled_from(FORMS), part, part), max_leaves=8)
SPEC = one_channel({"kind": "counting", "data": 1, "signal": {"s": {"yield": "a"}}}, {"a": 1}).spec


def read(text):
    return parse(text, lambda name, _: symbol(name))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(EXPRESSIONS)
def test_a_written_expression_reads_back_to_the_same_value(text):
    values = {"a": np.float64(0.7), "b": np.float64(-1.3), "c": np.float64(2.9)}
    with np.errstate(all="ignore"):
        node = read(text)
        written, expected = Writer(SPEC)(node), evaluate(node, values)
        if np.isfinite(expected) and "nan" not in written:
            assert float(evaluate(read(written), values)) == pytest.approx(float(expected), rel=1e-6, abs=1e-8)


def test_an_expression_of_exponential_length_is_cut_short():
    node = symbol("a")
    for _ in range(200):
        node = (node + 1) * (node + 2)
    assert len(Writer(SPEC)(node)) < 2000
