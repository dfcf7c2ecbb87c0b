"""Mixtures and products of shapes, multiplied out into a flat list of components."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from likespec.expressions import quoted
from likespec.expressions.parser import MAX_LENGTH
from likespec.io.hs3.catalogue import Entry, arguments, factor_names, names_in, type_of
from likespec.io.hs3.formulas import Formulas, operand, product
from likespec.io.hs3.shapes import SHAPES, Context, Shape
from likespec.io.hs3.variables import flag
from likespec.io.json_checks import items
from likespec.problems import mistake

MAX_COMPONENTS = 1000

_EXTENDERS = {"rate_extended_dist": ("rate", "dist"), "extend_pdf": ("norm", "pdf")}
_PART_KEYS = ("factors", "summands", "dist", "pdf")


class Component(NamedTuple):
    name: str
    weight: str
    shapes: dict[str, Any]  # by observable, in the spec language


class Density(NamedTuple):
    """The weights are yields if it is extended, and add up to 1 otherwise."""

    components: list[Component]
    extended: bool

    def scaled(self, factor: str) -> list[Component]:
        """The components, with weights that add up to `factor`."""
        parts = self.components
        if len(parts) == 1:
            return [parts[0]._replace(weight=factor)]
        if sum(len(part.weight) for part in parts) > MAX_LENGTH:
            raise mistake(None, f"multiplied out, the coefficients exceed the limit of {MAX_LENGTH} characters")
        divisor = f" / ({' + '.join(part.weight for part in parts)})" if self.extended else ""
        return [part._replace(weight=product([factor, part.weight]) + divisor) for part in parts]


class Densities:
    """The distributions of one data set. `constrain` gets the factors that depend on none of its observables."""

    def __init__(self, formulas: Formulas, observables: list[str], constrain: Callable[[str], None]) -> None:
        self._catalogue, self._formulas, self._constrain = formulas.catalogue, formulas, constrain
        self._observables = {quoted(name): name for name in observables}
        self._context = Context(formulas, self._observables)
        self._dependent: dict[str, bool] = {}
        self._read: dict[str, Density] = {}

    def factors(self, name: str) -> list[str]:
        """The factors that describe the data, with products opened."""
        if not self._describes_data(name):
            self._constrain(name)
            return []
        with self._catalogue.reading("distribution", name) as entry:
            if entry.get("type") != "product_dist":
                return [name]
            factors = [inner for factor in factor_names(entry) for inner in self.factors(factor)]
            _check_parts(len(factors))
            return factors

    def _describes_data(self, name: str) -> bool:
        if name not in self._dependent:
            with self._catalogue.reading("distribution", name) as entry:
                parts = [part for key in _PART_KEYS for part in names_in(entry.get(key, []), f"'{key}'")]
                self._dependent[name] = (
                    not entry.get("type")  # to be refused as a density
                    or not entry.keys().isdisjoint(("axes", "data"))
                    or any(map(self._describes_data, parts))
                    or any(map(self._observables_in, self._arguments(entry)))
                )
        return self._dependent[name]

    def _arguments(self, entry: Entry) -> Iterator[str]:
        formulas = self._formulas
        if "expression" in entry:
            yield formulas.translated(entry["expression"])
        for key in entry.keys() - {"name", "type", "expression"}:
            for value in entry[key] if isinstance(entry[key], list) else [entry[key]]:
                if isinstance(value, str) and (value in formulas.variables or value in formulas.functions):
                    yield formulas.text(value)

    def _observables_in(self, text: str) -> list[str]:
        leaves = self._formulas.leaves(text)
        return [name for name in self._observables.values() if name in leaves]

    def joint(self, name: str, factors: list[str]) -> Density:
        densities = [self._density(factor) for factor in factors]
        if len(densities) == 1:
            return densities[0]
        if sum(density.extended for density in densities) > 1:
            raise mistake(None, f"more than one factor of '{name}' is extended")
        _check_parts(math.prod(len(density.components) for density in densities))
        choices = list(itertools.product(*(density.components for density in densities)))
        components = [_multiplied(name, parts, sole=len(choices) == 1) for parts in choices]
        return Density(components, any(density.extended for density in densities))

    def _density(self, name: str) -> Density:
        if name not in self._read:
            if self._catalogue.find("distribution", name).get("type") == "product_dist":
                self._read[name] = self.joint(name, self.factors(name))
            else:
                with self._catalogue.reading("distribution", name) as entry:
                    self._read[name] = self._read_density(name, entry)
        return self._read[name]

    def _read_density(self, name: str, entry: Entry) -> Density:
        kind = type_of(entry, ("mixture_dist", "binsampling_dist", *_EXTENDERS, *SHAPES))
        if kind == "binsampling_dist":  # shapes are always integrated over bins
            return self._density(arguments(entry, "pdf", "observable", "epsilon")[0])
        if kind == "mixture_dist":
            return self._mixture(entry)
        if kind in _EXTENDERS:
            return self.extended(*arguments(entry, *_EXTENDERS[kind]), multiplies=kind == "extend_pdf")
        return Density([Component(name, "1", self._written(SHAPES[kind](entry, self._context)))], extended=False)

    def extended(self, rate: Any, name: Any, *, multiplies: bool = False) -> Density:
        """The standard's rate replaces any yields that the distribution has, while RooFit's `multiplies` them."""
        self._catalogue.find("distribution", name)
        density, factor = self._density(name), self._weight(rate)
        if multiplies and density.extended:
            return Density([part._replace(weight=product([factor, part.weight])) for part in density.components], True)
        return Density(density.scaled(factor), extended=True)

    def _weight(self, argument: Any) -> str:
        text = self._formulas.text(argument)
        if observables := self._observables_in(text):
            message = f"the coefficient {text} depends on the observable '{observables[0]}', which is not supported"
            raise mistake(None, message)
        return text

    def _mixture(self, entry: Entry) -> Density:
        (listed,) = arguments(entry, "summands", optional=("coefficients", "extended", "x"))
        parts = [self._density(name) for name in names_in(items(listed, "'summands'"), "'summands'")]
        _check_parts(sum(len(part.components) for part in parts))
        weights = list(map(self._weight, items(entry.get("coefficients", []), "'coefficients'", may_be_empty=True)))
        parts_have_yields = not weights and all(part.extended for part in parts)
        complete = parts_have_yields or len(weights) == len(parts)
        extended = flag(entry, "extended", default=complete)
        if not complete:
            if extended or len(weights) != len(parts) - 1:
                wanted = "as many yields" if extended else "as many fractions, or one fewer"
                raise mistake(None, f"{len(parts)} summands need {wanted}, but there are {len(weights)} coefficients")
            weights.append(" - ".join(["1", *map(operand, weights)]))
        groups = [part.components for part in parts] if parts_have_yields else list(map(Density.scaled, parts, weights))
        density = Density([component for group in groups for component in group], extended=complete)
        return Density(density.scaled("1"), extended=False) if complete and not extended else density

    def _written(self, shape: Shape) -> dict[str, Any]:
        if shape.x not in self._observables:
            hint = f"the axes of the data are {', '.join(self._observables.values())}"
            raise mistake(None, f"the variable of the distribution, {shape.x}, is no axis of its data", hint)
        x, given = self._observables[shape.x], {}

        def use(body: Any) -> Any:
            if isinstance(body, dict):
                return {key: use(value) for key, value in body.items()}
            if isinstance(body, list):
                return list(map(use, body))
            if not isinstance(body, str):
                return body
            given.update(dict.fromkeys(self._observables_in(body)))
            return self._formulas.use(body)

        written = {shape.kind: use(shape.body)}
        if x in given and shape.kind != "formula":
            raise mistake(None, f"an argument depends on '{x}', the distribution's own variable; this is not supported")
        given.pop(x, None)
        return {x: written | {"given": list(given)} if given else "uniform" if shape.kind == "uniform" else written}


def _multiplied(name: str, parts: tuple[Component, ...], *, sole: bool) -> Component:
    shapes: dict[str, Any] = {}
    for part in parts:
        for observable, shape in part.shapes.items():
            if shapes.get(observable, "uniform") == "uniform":
                shapes[observable] = shape
            elif shape != "uniform":
                hint = "write their product as one generic_dist"
                raise mistake(None, f"two factors of '{name}' are densities of '{observable}'", hint)
    return Component(name if sole else "_".join(p.name for p in parts), product(p.weight for p in parts), shapes)


def _check_parts(count: int) -> None:
    if count > MAX_COMPONENTS:
        raise mistake(None, f"the distribution has more than the limit of {MAX_COMPONENTS} parts when multiplied out")
