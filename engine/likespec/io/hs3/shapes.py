"""Distributions of one observable, as shapes whose arguments are expressions."""

import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from likespec.io.hs3.catalogue import Entry, arguments, type_of
from likespec.io.hs3.data import bin_count, read_axes
from likespec.io.hs3.formulas import Formulas, operand, polynomial
from likespec.io.json_checks import fields, items, numbers
from likespec.problems import mistake

NORMAL_TYPES = ("gaussian_dist", "normal_dist")


class Shape(NamedTuple):
    """The shape `kind` of the variable `x`. `body` is an expression, or names expressions and lists of them."""

    x: str
    kind: str
    body: Any


class Context(NamedTuple):
    formulas: Formulas
    observables: Collection[str]


def _texts(entry: Entry, context: Context, *keys: str) -> list[str]:
    return [context.formulas.text(argument) for argument in arguments(entry, *keys)]


def _renaming(kind: str, x: str, **keys: str) -> Callable[[Entry, Context], Shape]:
    def read(entry: Entry, context: Context) -> Shape:
        variable, *given = _texts(entry, context, x, *keys.values())
        return Shape(variable, kind, dict(zip(keys, given, strict=True)))

    return read


def _series(build: Callable[[str, list[str]], tuple[str, Any]]) -> Callable[[Entry, Context], Shape]:
    def read(entry: Entry, context: Context) -> Shape:
        variable, coefficients = arguments(entry, "x", "coefficients")
        x = context.formulas.text(variable)
        return Shape(x, *build(x, context.formulas.texts(coefficients, "'coefficients'")))

    return read


def _normal(entry: Entry, context: Context) -> Shape:
    x, mean, sigma = _texts(entry, context, "x", "mean", "sigma")
    if mean in context.observables and x not in context.observables:
        x, mean = mean, x
    return Shape(x, "normal", {"mean": mean, "sigma": sigma})


def _exponential(entry: Entry, context: Context) -> Shape:
    """HS3 has exp(−cx). ROOT points c at a function that negates its own slope, which is undone here."""
    x, c = _texts(entry, context, "x", "c")
    negated = re.fullmatch(r"-([\w.]+|`[^`]+`)", context.formulas.inlined(entry["c"]))
    return Shape(x, "exponential", {"slope": negated[1] if negated else f"-{operand(c)}"})


def _uniform(entry: Entry, context: Context) -> Shape:
    """Whatever has no shape of its own is flat, so one of the variables stands for all."""
    (listed,) = arguments(entry, "x")
    names = context.formulas.texts(listed if isinstance(listed, list) else [listed], "'x'")
    return Shape(next((name for name in names if name in context.observables), names[0]), "uniform", {})


def _crystal_ball(entry: Entry, context: Context) -> Shape:
    """The standard reads plain keys as two equal tails, while ROOT writes its one-tailed shape with them."""
    sided = [f"{key}{side}" for key in ("sigma", "alpha", "n") for side in ("", "_L", "_R")]
    x, mean = map(context.formulas.text, arguments(entry, "m", "m0", optional=sided))

    def get(key: str, side: str) -> str:
        if (key in entry) == (key + side in entry):
            raise mistake(None, f"the {entry['type']} needs either '{key}' or '{key}{side}'")
        return context.formulas.text(entry.get(key, entry.get(key + side)))

    sigma, alpha, n = (get(key, "_L") for key in ("sigma", "alpha", "n"))
    sigma_right = get("sigma", "_R")
    follows_root = context.formulas.catalogue.follows_root
    plain = follows_root and entry["type"] == "crystalball_dist" and "alpha" in entry and "n" in entry
    if sigma == sigma_right and (plain or not {"alpha", "alpha_R", "n", "n_R"} & entry.keys()):
        return Shape(x, "crystal_ball", {"mean": mean, "sigma": sigma, "alpha": alpha, "n": n})
    tails = {"alpha_low": alpha, "n_low": n, "alpha_high": get("alpha", "_R"), "n_high": get("n", "_R")}
    widths = {"sigma": sigma} | ({} if sigma == sigma_right else {"sigma_high": sigma_right})
    return Shape(x, "double_crystal_ball", {"mean": mean, **widths, **tails})


def _histogram(entry: Entry, context: Context) -> Shape:
    data = fields(arguments(entry, "data")[0], "'data'", ("axes", "contents"), ("errors",))
    axis, *others = axes = read_axes(data["axes"], context.formulas, binned=True)
    if others:
        raise mistake(None, "a histogram_dist is supported in one observable only")
    contents = numbers(data["contents"], "'contents'", bin_count(axes))
    return Shape(context.formulas.text(axis.name), "histogram", {"contents": contents, "edges": axis.edges})


def _decay(entry: Entry, context: Context) -> Shape:
    """RooDecay. Its types are 0 for t > 0, 1 for both sides, and 2 for t < 0."""
    _, _, model, sides = arguments(entry, "t", "tau", "resolutionModel", "decayType")
    if sides not in (0, 1, 2):
        raise mistake(None, "'decayType' must be 0, 1 or 2")
    t, tau = (context.formulas.text(entry[key]) for key in ("t", "tau"))
    if sides == 2:
        raise mistake(None, "a decay towards negative times is not supported", "change the sign of the times")
    decay = {"tau": tau} | ({"two_sided": True} if sides else {})
    resolution = _resolution(model, t, context)
    return Shape(t, "convolve", [{"decay": decay}, resolution]) if resolution else Shape(t, "decay", decay)


def _resolution(name: Any, t: str, context: Context) -> dict[str, Any] | None:
    """None if it is perfect."""
    with context.formulas.catalogue.reading("distribution", name) as entry:
        kind = type_of(entry, ("gauss_model_function", "truth_model_function", "mixture_model"))
        if kind == "mixture_model":
            summands, coefficients = arguments(entry, "summands", "coefficients", optional=("extended",))
            parts = [_resolution(part, t, context) or {} for part in items(summands, "'summands'")]
            shares = context.formulas.texts(coefficients, "'coefficients'")
            if not all(parts) or len(shares) != len(parts) - 1:
                raise mistake(None, "a mixture_model is supported for normals, with a fraction for all but the last")
            return {"sum": [*({"fraction": f, **part} for f, part in zip(shares, parts, strict=False)), parts[-1]]}
        x, *given = _texts(entry, context, "x", *(("mean", "sigma") if kind == "gauss_model_function" else ()))
        if x != t:
            raise mistake(None, f"the variable of the resolution is {x}, but that of the decay is {t}")
        return {"normal": dict(zip(("mean", "sigma"), given, strict=True))} if given else None


def _power_sum(entry: Entry, context: Context) -> Shape:
    variable, coefficients, exponents = arguments(entry, "x", "coefficients", "exponents")
    if len(items(coefficients, "'coefficients'")) != len(items(exponents, "'exponents'")):
        raise mistake(None, "'coefficients' and 'exponents' must have the same length")
    text = context.formulas.text
    pairs = zip(coefficients, exponents, strict=True)
    terms = (f"{operand(text(c))} * {text(variable)} ** {operand(text(k))}" for c, k in pairs)
    return Shape(text(variable), "formula", " + ".join(terms))


def _generic(entry: Entry, context: Context) -> Shape:
    formulas = context.formulas
    text = formulas.translated(arguments(entry, "expression")[0])
    variables = sorted(name for name in map(formulas.text, formulas.leaves(text)) if name in context.observables)
    if len(variables) != 1:
        message = f"a generic_dist is supported in one observable, but this one depends on {len(variables)}"
        raise mistake(None, message)
    return Shape(variables[0], "formula", text)


_ARGUS = _renaming("argus", "mass", endpoint="resonance", slope="slope", power="power")

SHAPES: dict[str, Callable[[Entry, Context], Shape]] = {
    **dict.fromkeys(NORMAL_TYPES, _normal),
    "exponential_dist": _exponential,
    "uniform_dist": _uniform,
    "lognormal_dist": _renaming("lognormal", "x", mu="mu", sigma="sigma"),
    "crystalball_dist": _crystal_ball,
    "crystalball_doublesided_dist": _crystal_ball,
    "argus_dist": _ARGUS,
    "ARGUS_dist": _ARGUS,
    "bifurkated_gaussian_dist": _renaming("normal", "x", mean="mean", sigma="sigmaL", sigma_high="sigmaR"),
    "landau_dist": _renaming("landau", "x", location="mean", scale="sigma"),
    "decay_dist": _decay,
    "gamma_dist": _renaming("gamma", "x", shape="gamma", scale="beta", location="mu"),
    "histogram_dist": _histogram,
    "polynomial_dist": _series(lambda x, terms: ("formula", polynomial(x, terms))),
    "legacy_exp_poly_dist": _series(lambda x, terms: ("formula", f"exp({polynomial(x, terms)})")),
    "chebychev_dist": _series(lambda _, terms: ("chebyshev", {"coefficients": terms})),
    "bernstein_poly_dist": _series(lambda _, terms: ("bernstein", {"coefficients": terms})),
    "power_sum_dist": _power_sum,
    "generic_dist": _generic,
}
