"""What gives a likelihood more than one minimum: floating peaks, bent variations, powers."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.expressions import Node, constant, symbol
from likespec.expressions.antiderivatives import polynomial_degree
from likespec.expressions.features import features
from likespec.model.channels.binned.terms import PoissonBins
from likespec.model.channels.rows import RowTerm
from likespec.model.channels.unbinned.event_sum import WEIGHTS
from likespec.model.channels.unbinned.events import Events
from likespec.model.channels.unbinned.group import EventGroup
from likespec.model.derived import Derived
from likespec.model.likelihood import Dataset, Likelihood
from likespec.spec.types import BinnedChannel, Shape, UnbinnedChannel

_HISTOGRAM_BINS = 128
_MOST_HISTOGRAMMED = 200_000


class Spectrum(NamedTuple):
    edges: Floats
    counts: Floats
    expected: Floats


class Peak(NamedTuple):
    channels: list[str]  # several if they are in one group, whose events are then looked at together
    observable: str
    place: Derived
    width: Derived


class Landscape:
    def __init__(self, likelihood: Likelihood) -> None:
        self._terms, self._table = likelihood.terms, likelihood.parameters
        self._channels: dict[str, tuple[int, Any]] = {}
        for position, term in enumerate(likelihood.terms):
            specs = term.specs if isinstance(term, PoissonBins | Events | EventGroup) else ()
            self._channels |= {channel.name: (position, channel) for channel in specs}

    @cached_property
    def interpolated(self) -> Mask:
        """The nuisances of systematics, which can act alike in both directions and so have mirrored minima."""
        components = [component for _, channel in self._channels.values() for component in channel.components]
        variations = [own for c in components for own in (c.norms, c.shifts, c.response_shifts) if own]
        names = set().union(*(own.nuisances for own in variations))
        return np.array([name in names for name in self._table.names], dtype=bool)

    @cached_property
    def in_powers(self) -> Indices:
        """The parameters without pull terms in whose powers or roots an expectation is a sum, and not just linear."""
        components = [component for _, channel in self._channels.values() for component in channel.components]
        nodes = {node for c in components for node in (c.scale, c.events, c.template) if node is not None}
        nodes |= {term.formula for term in self._terms if isinstance(term, RowTerm)}
        table = self._table
        names = {name for name, is_pulled in zip(table.names, table.has_pull_term, strict=True) if not is_pulled}
        pairs = ((node, free) for node in nodes for free in node.symbols if free.name in names and free.size is None)
        return np.array(sorted({table.index[free.name] for node, free in pairs if _has_powers(node, free)}), dtype=int)

    @cached_property
    def peaks(self) -> list[Peak]:
        """The peaks whose place or width depends on a parameter without a pull term."""
        found: dict[Any, Peak] = {}
        declared = {parameter.name for parameter in self._table.declared}
        for position, channel in self._channels.values():
            for component in channel.components:
                for name, place, width in _peaks_in(component.shape, channel):
                    symbols = place.symbols | width.symbols
                    if not all(free.name in declared and free.size is None for free in symbols):
                        continue
                    movers = frozenset(s for s in symbols if not self._table.has_pull_term[self._table.positions(s)])
                    is_grouped = isinstance(self._terms[position], EventGroup)
                    key = (position, name, movers) if is_grouped else (channel.name, name, place, width)
                    if movers and key not in found:
                        found[key] = Peak([], name, Derived(place, self._table), Derived(width, self._table))
                    if movers and channel.name not in found[key].channels:
                        found[key].channels.append(channel.name)
        return list(found.values())

    def spectrum(self, peak: Peak, point: Floats, data: Dataset) -> Spectrum | None:
        """Data and expectation along a peak's observable."""
        position, channel = self._channels[peak.channels[0]]
        term, own = self._terms[position], data[position]
        if isinstance(term, PoissonBins):
            first, fitted = term.starts[term.channels.index(channel.name)], np.arange(channel.bins)
            fitted = fitted if channel.fitted is None else fitted[channel.fitted]
            counts, expected = np.zeros((2, channel.bins))
            counts[fitted] = own["counts"][0, first : first + len(fitted)]
            expected[fitted] = term.expected(point, own)[first : first + len(fitted)]
            return Spectrum(channel.edges, counts, expected)
        assert isinstance(term, Events | EventGroup)
        rows = np.array([term.channels.index(name) for name in peak.channels])
        weights: Floats | None
        if isinstance(term, EventGroup):
            events, weights = term.pooled(rows, peak.observable, own)
        else:
            events, weights = own[peak.observable][0], own[WEIGHTS][0] if WEIGHTS in own else None
        if len(channel.observables) > 1 or len(events) < 2:
            return None
        stride = 1 + len(events) // _MOST_HISTOGRAMMED
        events, weights = events[::stride], None if weights is None else weights[::stride]
        edges = np.linspace(events.min(), events.max(), _HISTOGRAM_BINS + 1)
        step = edges[1] - edges[0]
        if not step > 0:
            return None
        counts = np.bincount(
            np.minimum((events - edges[0]) * (1 / step), _HISTOGRAM_BINS - 1).astype(int), weights, _HISTOGRAM_BINS
        )
        x = edges[0] + step * (np.arange(2 * _HISTOGRAM_BINS) + 0.5) / 2
        density = term.densities if isinstance(term, EventGroup) else term.density
        parts = np.atleast_2d(density(point, {peak.observable: x}, own))
        for row in rows:
            if ranges := term.specs[row].fit_ranges:
                parts[row] *= np.any([(low <= x) & (x <= high) for low, high in ranges], axis=0)
        expected = parts[rows].sum(axis=0)
        return Spectrum(edges, counts, expected.reshape(-1, 2).mean(axis=1) * step / stride)

    def movers(self, function: Derived, free: Mask) -> Indices:
        """The free parameters without pull terms that move a peak's place or width."""
        return function.parameters[free[function.parameters] & ~self._table.has_pull_term[function.parameters]]


def _has_powers(node: Node, x: Node) -> bool:
    return 1 < polynomial_degree(node, x, with_roots=True) < np.inf


def _peaks_in(value: Any, channel: BinnedChannel | UnbinnedChannel) -> Iterator[tuple[str, Node, Node]]:
    """The observable, place and width of each peak in a shape, or in the shapes among its arguments."""
    if isinstance(value, tuple | list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _peaks_in(item, channel)
    if not isinstance(value, Shape):
        return
    name, arguments = value.observables[0], value.arguments
    if "mean" in arguments:
        yield name, arguments["mean"], arguments.get("sigma") or arguments["width"]
    elif value.kind == "formula":
        observables = channel.observables if isinstance(channel, UnbinnedChannel) else [channel.observable]
        span = next(x.upper - x.lower for x in observables if x and x.name == name)
        places = features(arguments["formula"], symbol(name))[1] if np.isfinite(span) else []
        yield from ((name, place, constant(span / 50)) for place in places)
    else:
        yield from _peaks_in(arguments, channel)
