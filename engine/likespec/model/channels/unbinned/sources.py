"""The components of an unbinned channel, as densities and as sources of events."""

import graphlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, constant, stream, substitute, symbol
from likespec.expressions.graph import ONE, ZERO
from likespec.model.modifiers.effect import OnYield
from likespec.model.modifiers.registry import effects_of
from likespec.model.shapes.numeric import NumericDensity, Ranges, Values, quadrature_for
from likespec.model.shapes.registry import density_of, factors_of
from likespec.problems import mistake
from likespec.spec.types import Component, Observable, UnbinnedChannel

# The order of the Gauss rule and the least number of panels for each observable, by the number of observables.
_RULES = {1: (8, 64), 2: (6, 8)}
_COARSEST_RULE = (4, 2)
_CONDITIONAL_PANELS = 16  # at least, since a conditional peak may lie anywhere between its typical places


def fitted_ranges(channel: UnbinnedChannel, observable: Observable) -> Ranges:
    return channel.fit_ranges or [(observable.lower, observable.upper)]


class EventSource:
    """One component: a factor for each observable, which may be conditional on others."""

    def __init__(self, channel: UnbinnedChannel, component: Component) -> None:
        assert component.shape is not None
        self.channel, self.component = channel, component
        self.densities = {x.name: density_of(component.shape, x) for x in channel.observables}
        self.given = {factor.observables[0]: factor.given for factor in factors_of(component.shape)}
        self.events: Node = component.scale * (component.events or ONE)  # before the effects
        self.effects = OnYield.among(effects_of(component))
        if len(self.effects) < len(component.modifiers):
            raise mistake(component.place, f"'{component.name}' has a modifier that needs a channel with bins")

    def density(self) -> Node:
        """Normalised over the whole range, with a stream for each observable."""
        streams = {symbol(name): stream(name) for name in self.densities}
        factors = (substitute(density.normalised(stream(name)), streams) for name, density in self.densities.items())
        return math.prod(factors, start=ONE)

    def fitted_share(self) -> Node:
        if self.channel.fit_ranges is None:
            return ONE
        (density,) = self.densities.values()
        return sum((density.fraction(constant(low), constant(high)) for low, high in self.channel.fit_ranges), ZERO)

    @cached_property
    def pdfs(self) -> dict[str, NumericDensity]:
        """Each after those that it is conditional on."""
        ordered = graphlib.TopologicalSorter(self.given).static_order()
        return {name: NumericDensity(self.densities[name]) for name in ordered}

    def typical_conditions(self, name: str, values: Values) -> Iterator[Values]:
        """`values` with low, middling and high values of the observables that a factor is conditional on."""
        given, choices = self.given[name], []
        for other in given:
            ranges = fitted_ranges(self.channel, self.densities[other].observable)
            quantile = self.pdfs[other].sampler(ranges, next(self.typical_conditions(other, values)))
            choices.append(quantile(np.array([0.5, 0.01, 0.99])))
        return ({**values, **dict(zip(given, chosen, strict=True))} for chosen in itertools.product(*choices))

    def draw(self, count: int, values: Values, generator: np.random.Generator) -> dict[str, Floats]:
        """Events inside the fitted ranges, by inverse-transform sampling."""
        events: dict[str, Floats] = {}
        for name, pdf in self.pdfs.items():
            probability = generator.random(count)
            if self.given[name]:
                events[name] = pdf.conditional_quantiles(probability, {**values, **events})
            else:
                ranges = fitted_ranges(self.channel, pdf.density.observable)
                events[name] = pdf.sampler(ranges, values)(probability)
        return events


def mesh(
    channel: UnbinnedChannel, sources: list[EventSource], values: Values, marks: Sequence[list[float]] = ()
) -> tuple[Mapping[str, Floats], Floats]:
    """Points and volumes that integrate every component's density, even one whose yield is zero."""
    order, least = _RULES.get(len(channel.observables), _COARSEST_RULE)
    rules = []
    for axis, x in enumerate(channel.observables):
        cases = [(part.pdfs[x.name], given) for part in sources for given in part.typical_conditions(x.name, values)]
        panels = max(least, _CONDITIONAL_PANELS) if any(source.given[x.name] for source in sources) else least
        rules.append(quadrature_for(cases, fitted_ranges(channel, x), order, panels, marks[axis] if marks else ()))
    points, weights = (np.meshgrid(*(rule[side] for rule in rules), indexing="ij") for side in (0, 1))
    columns = {x.name: grid.ravel() for x, grid in zip(channel.observables, points, strict=True)}
    return columns, np.prod(weights, axis=0).ravel()
