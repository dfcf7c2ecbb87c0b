"""The shapes by the names that specs use. Any module of this package may define some."""

import pkgutil
from functools import cache
from importlib import import_module
from weakref import WeakKeyDictionary

from likespec.model import shapes
from likespec.model.shapes.density import KINDS, Density
from likespec.model.shapes.efficiency import WithEfficiency
from likespec.spec.types import Observable, Shape

_built: WeakKeyDictionary[Shape, dict[tuple[float, float], Density]] = WeakKeyDictionary()  # tables take time


@cache
def shape_kinds() -> dict[str, type[Density]]:
    """The modules are imported on the first call, so a model without shapes never pays for them."""
    for module in pkgutil.iter_modules(shapes.__path__, f"{shapes.__name__}."):
        import_module(module.name)
    return KINDS


def class_of(shape: Shape) -> type[Density]:
    return shape_kinds()[shape.kind].variant(shape.arguments)


def factors_of(shape: Shape) -> tuple[Shape, ...]:
    """One shape for each observable."""
    return shape.arguments.get("factors", (shape,))


def is_plain_product(shape: Shape) -> bool:
    """Of shapes in one observable each, with no efficiency."""
    return not shape.efficiency and all(
        len(part.observables) == 1 and not part.efficiency for part in factors_of(shape)
    )


def density_of(shape: Shape, observable: Observable) -> Density:
    """The density of a shape's factor over one observable."""
    factor = next(factor for factor in factors_of(shape) if observable.name in factor.observables)
    known = _built.setdefault(factor, {})
    ends = (observable.lower, observable.upper)
    if ends not in known:
        density = class_of(factor).of(factor, observable, density_of)
        for efficiency in filter(None, (part.efficiency for part in dict.fromkeys([factor, shape]))):
            density = WithEfficiency(density, efficiency)
        known[ends] = density
    return known[ends]
