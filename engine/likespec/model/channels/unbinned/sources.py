"""The components of an unbinned channel, as densities and as sources of events."""

import graphlib
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, constant, stream, substitute, symbol
from likespec.expressions.graph import ONE, ZERO
from likespec.model.modifiers.effect import OnYield
from likespec.model.modifiers.registry import effects_of
from likespec.model.shapes.numeric import NumericDensity, Ranges, Values, quadrature_for
from likespec.model.shapes.registry import density_of, factors_of
from likespec.problems import mistake
from likespec.spec.types import Component, Modifier, Observable, UnbinnedChannel

# The order of the Gauss rule and the least number of panels for each observable, by the number of observables.
_RULES = {1: (8, 64), 2: (6, 8)}
_COARSEST_RULE = (4, 2)
_CONDITIONAL_PANELS = 16  # at least, since a conditional peak may lie anywhere between its typical places
_NODES_IN_A_BIN = 24  # whole panels of the Gauss rules of order 4, 6 and 8

Points = Mapping[str, Floats]
Marks = Sequence[list[float]]  # further cuts along each observable


def fitted_ranges(channel: UnbinnedChannel, observable: Observable) -> Ranges:
    return channel.fit_ranges or [(observable.lower, observable.upper)]


class Source(ABC):
    """One component. All of a channel are of the same class, so any can answer for the channel's mesh."""

    is_factorised: ClassVar[bool]
    may_be_negative: bool

    def __init__(self, channel: UnbinnedChannel, component: Component, *in_shape: type[Modifier]) -> None:
        """`in_shape` are the modifiers that the subclass takes care of."""
        self.channel, self.component = channel, component
        self.written_events: Node = component.scale * (component.events or ONE)
        self.events = self.written_events  # with what the shape systematics add, but before the other effects
        self.effects = OnYield.among(effects_of(component))
        self.shape_effects = [effect for effect in effects_of(component) if isinstance(effect.modifier, in_shape)]
        if len(self.effects) + len(self.shape_effects) < len(component.modifiers):
            raise mistake(component.place, f"'{component.name}' has a modifier that needs a channel with bins")

    @abstractmethod
    def density(self) -> Node:
        """Normalised over the whole range, with a stream for each observable and each given column."""

    def with_breaks(self, density: Node) -> Node:
        """The simplest expression that has all the steps and kinks of its density."""
        return density

    @abstractmethod
    def formulas(self) -> Iterator[Node]: ...

    @abstractmethod
    def fitted_share(self) -> Node: ...

    @abstractmethod
    def draw(self, count: int, values: Values, generator: np.random.Generator) -> dict[str, Floats]:
        """Events inside the fitted ranges."""

    @abstractmethod
    def meshes(self, sources: Sequence[Self], values: Values, marks: Marks) -> Iterable[tuple[Points, Floats]]:
        """Points and volumes that integrate every component's density, even one whose yield is zero.

        There is one mesh, or one on ever more of the given rows, up to all.
        """

    @abstractmethod
    def guards(self, sources: Sequence[Self], values: Values) -> Points:
        """Where the density must not be negative."""

    @abstractmethod
    def binned_mesh(self, sources: Sequence[Self], values: Values) -> tuple[Points, Floats, list[Floats]]:
        """A mesh, with the inner edges of a histogram along each observable that it can fill."""

    @abstractmethod
    def quantiles(self, x: Observable, levels: Floats, values: Values) -> Floats: ...

    @abstractmethod
    def shares(self, x: Observable, edges: Floats, near: Values) -> Callable[[Values], Floats]:
        """Its share in each bin along one observable, as a function of values close to `near`."""

    def unguarded(self, values: Values) -> tuple[Points, Floats] | None:
        """A mesh at these values, if the density may have turned negative there between its `guards`."""
        return None

    def has_curve(self, x: Observable) -> bool:
        """Whether its shares can be had in bins as narrow as a curve needs."""
        return True

    def factors(self, values: Values) -> Iterable[tuple[NumericDensity, Values]]:
        """Densities of one observable, each with the values at which it is to be checked."""
        return ()

    def flaw(self, values: Values) -> str | None:
        """Why it is no density, beyond what its `factors` show."""
        return None


class EventSource(Source):
    """A factor for each observable, which may be conditional on others."""

    is_factorised = True

    def __init__(self, channel: UnbinnedChannel, component: Component) -> None:
        super().__init__(channel, component)
        assert component.shape is not None
        self.densities = {x.name: density_of(component.shape, x) for x in channel.observables}
        self.given = {factor.observables[0]: factor.given for factor in factors_of(component.shape)}
        self.may_be_negative = any(density.may_be_negative for density in self.densities.values())

    def formulas(self) -> Iterator[Node]:
        return (node for density in self.densities.values() for node in density.formulas())

    def factors(self, values: Values) -> Iterable[tuple[NumericDensity, Values]]:
        """Lazily, since a factor's conditions are drawn from those before it."""
        return ((pdf, next(self.typical_conditions(x, values))) for x, pdf in self.pdfs.items())

    def density(self) -> Node:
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
        """By inverse-transform sampling."""
        events: dict[str, Floats] = {}
        for name, pdf in self.pdfs.items():
            probability = generator.random(count)
            if self.given[name]:
                events[name] = pdf.conditional_quantiles(probability, {**values, **events})
            else:
                ranges = fitted_ranges(self.channel, pdf.density.observable)
                events[name] = pdf.sampler(ranges, values)(probability)
        return events

    def meshes(self, sources: Sequence[Self], values: Values, marks: Marks) -> Iterable[tuple[Points, Floats]]:
        return [self.mesh(sources, values, marks)]

    def mesh(self, sources: Sequence[Self], values: Values, marks: Marks = ()) -> tuple[Points, Floats]:
        channel = self.channel
        order, least = _RULES.get(len(channel.observables), _COARSEST_RULE)
        rules = []
        for axis, x in enumerate(channel.observables):
            cases = [(part.pdfs[x.name], at) for part in sources for at in part.typical_conditions(x.name, values)]
            panels = max(least, _CONDITIONAL_PANELS) if any(source.given[x.name] for source in sources) else least
            rules.append(quadrature_for(cases, fitted_ranges(channel, x), order, panels, marks[axis] if marks else ()))
        points, weights = (np.meshgrid(*(rule[side] for rule in rules), indexing="ij") for side in (0, 1))
        columns = {x.name: grid.ravel() for x, grid in zip(channel.observables, points, strict=True)}
        return columns, np.prod(weights, axis=0).ravel()

    def guards(self, sources: Sequence[Self], values: Values) -> Points:
        (points, _), (x, *others) = self.mesh(sources, values), self.channel.observables
        ends = np.ravel(self.channel.fit_ranges or [x.lower, x.upper])
        return points if others else {x.name: np.union1d(points[x.name], ends[np.isfinite(ends)])}

    def binned_mesh(self, sources: Sequence[Self], values: Values) -> tuple[Points, Floats, list[Floats]]:
        points, volumes = self.mesh(sources, values)
        distinct = (np.unique(x) for x in points.values())
        return points, volumes, [((x[1:] + x[:-1]) / 2)[_NODES_IN_A_BIN - 1 :: _NODES_IN_A_BIN] for x in distinct]

    def quantiles(self, x: Observable, levels: Floats, values: Values) -> Floats:
        return self.pdfs[x.name].sampler([(x.lower, x.upper)], next(self.typical_conditions(x.name, values)))(levels)

    def shares(self, x: Observable, edges: Floats, near: Values) -> Callable[[Values], Floats]:
        pdf = self.pdfs[x.name]
        panels = pdf.edges(edges[0], edges[-1], near)  # these resolve narrow peaks
        cuts = np.union1d(edges, panels.clip(edges[0], edges[-1]))
        firsts = np.searchsorted(cuts, edges[:-1])
        return lambda values: np.add.reduceat(pdf.masses(cuts[:-1], cuts[1:], values, 4), firsts)
