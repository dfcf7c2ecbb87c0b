"""The shapes by the names that specs use."""

from likespec.model.shapes.continua import Exponential, Uniform
from likespec.model.shapes.crystal_ball import CrystalBall
from likespec.model.shapes.density import Density
from likespec.model.shapes.formula import Formula
from likespec.model.shapes.peaks import BreitWigner, Normal, Voigt
from likespec.model.shapes.polynomials import Chebyshev
from likespec.spec.types import Observable, Shape

SHAPES: dict[str, type[Density]] = {
    "normal": Normal,
    "breit_wigner": BreitWigner,
    "voigt": Voigt,
    "crystal_ball": CrystalBall,
    "uniform": Uniform,
    "exponential": Exponential,
    "chebyshev": Chebyshev,
    "formula": Formula,
}


def factors_of(shape: Shape) -> tuple[Shape, ...]:
    """One shape for each observable."""
    return shape.arguments["factors"] if shape.kind == "product" else (shape,)


def density_of(shape: Shape, observable: Observable) -> Density:
    """The density of a shape's factor over one observable."""
    factor = next(factor for factor in factors_of(shape) if observable.name in factor.observables)
    return SHAPES[factor.kind](factor.arguments, observable)
