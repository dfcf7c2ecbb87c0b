"""The shapes by the names that specs use."""

from weakref import WeakKeyDictionary

from likespec.expressions.integrals import bound_variable
from likespec.model.shapes.continua import Exponential, Uniform
from likespec.model.shapes.convolution import ConditionalConvolution, Convolution
from likespec.model.shapes.crystal_ball import CrystalBall, DoubleCrystalBall
from likespec.model.shapes.density import Density
from likespec.model.shapes.empirical import Histogram, KernelEstimate
from likespec.model.shapes.formula import Formula
from likespec.model.shapes.mixture import Mixture
from likespec.model.shapes.peaks import BreitWigner, Normal, RelativisticBreitWigner, StudentT, Voigt
from likespec.model.shapes.polynomials import Bernstein, Chebyshev
from likespec.model.shapes.thresholds import Argus, Gamma, Lognormal, PowerLaw
from likespec.spec.shapes import unbounded
from likespec.spec.types import Observable, Shape

SHAPES: dict[str, type[Density]] = {
    "normal": Normal,
    "breit_wigner": BreitWigner,
    "relativistic_breit_wigner": RelativisticBreitWigner,
    "voigt": Voigt,
    "student_t": StudentT,
    "crystal_ball": CrystalBall,
    "double_crystal_ball": DoubleCrystalBall,
    "uniform": Uniform,
    "exponential": Exponential,
    "lognormal": Lognormal,
    "power_law": PowerLaw,
    "gamma": Gamma,
    "argus": Argus,
    "chebyshev": Chebyshev,
    "bernstein": Bernstein,
    "formula": Formula,
    "histogram": Histogram,
    "kde": KernelEstimate,
}
_built: WeakKeyDictionary[Shape, dict[tuple[float, float], Density]] = WeakKeyDictionary()  # tables take time


def factors_of(shape: Shape) -> tuple[Shape, ...]:
    """One shape for each observable."""
    return shape.arguments["factors"] if shape.kind == "product" else (shape,)


def density_of(shape: Shape, observable: Observable) -> Density:
    """The density of a shape's factor over one observable."""
    factor = next(factor for factor in factors_of(shape) if observable.name in factor.observables)
    known = _built.setdefault(factor, {})
    ends = (observable.lower, observable.upper)
    if ends not in known:
        known[ends] = _density(factor, observable)
    return known[ends]


def _density(shape: Shape, observable: Observable) -> Density:
    if "parts" not in shape.arguments:
        return SHAPES[shape.kind](shape.arguments, observable)
    written = shape.arguments["parts"]
    if shape.kind == "sum":
        return Mixture(
            {**shape.arguments, "parts": tuple(density_of(part, observable) for part in written)}, observable
        )
    parts = density_of(written[0], observable), density_of(written[1], unbounded(observable))
    is_conditional = any(
        free.name in shape.given for part in parts for free in part.unnormalised_pdf(bound_variable("x")).symbols
    )
    return (ConditionalConvolution if is_conditional else Convolution)({"parts": parts}, observable)
