"""Shapes as formulas, up to their normalisation."""

from collections.abc import Iterator
from typing import Any

from likespec.expressions import Node
from likespec.report.sections import Formula
from likespec.review.words import joined, math, name_in_math, shown
from likespec.review.writing import Writer
from likespec.spec.types import Shape

_Z = ",  z = (x − mean)/sigma"
_TAIL = "exp(−α²/2) (1 + (α/n)(|z| − α))^{−n}"
DENSITIES = {
    "normal": math("exp(−z²/2)" + _Z),
    "breit_wigner": math("1/((x − mean)² + width²/4)"),
    "relativistic_breit_wigner": math("1/((x² − mean²)² + mean² width²)"),
    "voigt": math("∫ exp(−(x − t)²/(2 sigma²)) / ((t − mean)² + width²/4) dt"),
    "student_t": math("(1 + z²/dof)^{−(dof + 1)/2}" + _Z),
    "crystal_ball": math(f"exp(−z²/2) if z ≥ −α,  else {_TAIL},  α = |alpha|,  z = sign(alpha) (x − mean)/sigma"),
    "double_crystal_ball": math(f"exp(−z²/2) if |z| ≤ α,  else {_TAIL}{_Z},  with the α, n and sigma of that side"),
    "uniform": math("1"),
    "exponential": math("exp(slope · x)"),
    "power_law": math("x^{index} if x > 0,  else 0"),
    "lognormal": math("exp(−(ln x − mu)²/(2 sigma²))/x,  mu = ln median,  sigma = ln kappa"),
    "gamma": math("u^{shape − 1} exp(−u) if u > 0,  else 0,  u = (x − location)/scale,  location = 0 unless given"),
    "argus": math("x u^{power} exp(slope · u) if u > 0,  else 0,  u = 1 − (x/endpoint)²,  power = ½ unless given"),
    "chebyshev": math("1 + Σ_k a_k T_k(2t − 1),  k = 1, 2, …,  t = (x − lower)/(upper − lower)"),
    "bernstein": math("Σ_k c_k binomial(n, k) t^{k} (1 − t)^{n − k},  k = 0 … n,  t = (x − lower)/(upper − lower)"),
    "histogram": math("content / width of the bin that holds x"),
    "kde": math("Σ_i w_i exp(−(x − x_i)²/(2 bandwidth²)),  mirrored at the ends of the range"),
    "sum": math("Σ_k fraction_k f_k(x),  each f_k normalised over the range"),
    "convolve": math("∫ f(t) g(x − t) dt over the whole line"),
}


def shapes_in(shape: Shape) -> Iterator[Shape]:
    yield shape
    for part in shape.arguments.get("parts", shape.arguments.get("factors", ())):
        yield from shapes_in(part)


def shape_formula(shape: Shape, write: Writer) -> Formula:
    arguments = shape.arguments
    if "factors" in arguments:
        return joined(" × ", (shape_formula(factor, write) for factor in arguments["factors"]))
    if "parts" in arguments:
        parts = [shape_formula(part, write) for part in arguments["parts"]]
        if "fractions" not in arguments:
            return math("@(@)", name_in_math(shape.kind), joined(", ", parts))
        pairs = zip(arguments["fractions"], parts, strict=True)
        return math("sum(@)", joined(", ", (math("@ × @", write.factor(share), part) for share, part in pairs)))
    of = joined(" | ", (joined(", ", map(name_in_math, names)) for names in (shape.observables, shape.given) if names))
    if shape.kind == "formula":
        return math("formula(@; @)", of, write(arguments["formula"]))
    named = [math("@ = @", name_in_math(name), _argument(value, write)) for name, value in arguments.items()]
    return math("@(@)", name_in_math(shape.kind), joined("; ", [of, joined(", ", named)] if named else [of]))


def _argument(value: Any, write: Writer) -> Formula:
    if isinstance(value, tuple):
        return math("[@]", joined(", ", map(write, value)))
    return write(value) if isinstance(value, Node) else name_in_math(shown(value))
