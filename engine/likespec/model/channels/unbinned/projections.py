"""An unbinned channel along each of its observables: a histogram of the events, and the components as curves."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from likespec.arrays import Floats
from likespec.model.channels.unbinned.event_sum import EventData
from likespec.model.channels.unbinned.events import Events
from likespec.model.pictures import Prediction, Stack, Viewpoint
from likespec.model.weights import weight_sizes
from likespec.spec.observables import edges_around
from likespec.spec.types import Observable, UnbinnedChannel

_CURVE_CELLS = 480
_FEWEST_BINS, _ENOUGH_BINS, _MOST_BINS = 6, 80, 100  # for a legible figure; only narrow peaks get more than enough
_STEP = 1e-4  # of a parameter's error, for the slopes of shapes


def event_pictures(channels: Sequence[UnbinnedChannel], view: Viewpoint) -> list[Stack]:
    """The sum of channels that agree in their observables and fitted ranges, and in whether they are blind."""
    bare = (c if c.given else replace(c, events={}, weights=None) for c in channels)
    terms = [view.shared(c.name, partial(Events, c, view.table)) for c in bare]
    title = channels[0]
    if len(channels) > 1:
        title = replace(title, name=f"sum of {len(channels)}", label=f"Sum of {len(channels)} channels")
    return [
        _stack(title, [_Projection(channel, term, x, view) for channel, term in zip(channels, terms, strict=True)])
        for x in title.observables
    ]


def _stack(channel: UnbinnedChannel, members: Sequence["_Projection"]) -> Stack:
    view, observable = members[0].view, members[0].observable
    edges = view.shared((*(member.channel.name for member in members), observable.name), partial(_edges, members))
    has_curve = view.series is None and all(member.term.sources[0].has_curve(observable) for member in members)
    split = math.ceil(_CURVE_CELLS / (len(edges) - 1)) if has_curve else 1
    fine = np.append(np.linspace(edges[:-1], edges[1:], split, endpoint=False, axis=1), edges[-1])

    components = {(c.role, c.name): c for member in members for c in member.channel.components}
    rows = {key: row for row, key in enumerate(components)}
    parts, jacobian = np.zeros((len(rows), len(fine) - 1)), np.zeros((len(fine) - 1, len(view.point)))
    for member in members:
        member_parts, member_jacobian = member.expansion(fine)
        parts[[rows[c.role, c.name] for c in member.channel.components]] += member_parts
        jacobian += member_jacobian
    error = view.uncertainty.propagated(jacobian.reshape(len(edges) - 1, split, -1).sum(axis=1))

    counts, variances = np.sum([member.histograms(edges) for member in members], axis=0)
    centres, ranges = (edges[:-1] + edges[1:]) / 2, channel.fit_ranges or [(-np.inf, np.inf)]
    is_fitted = np.any([(low < centres) & (centres < high) for low, high in ranges], axis=0)
    if channel.blind_range and members[0].truth is None:
        is_fitted &= (centres < channel.blind_range[0]) | (centres > channel.blind_range[1])
    return Stack(
        channel=channel,
        components=tuple(components.values()),
        observable=observable,
        prediction=Prediction(edges, parts.reshape(len(parts), -1, split).sum(axis=2), error),
        curves=Prediction(fine, parts, view.uncertainty.propagated(jacobian)) if has_curve else None,
        counts=np.where(is_fitted, counts, np.nan),
        variances=None if np.array_equal(counts, variances) else variances,
        is_projection=len(channel.observables) > 1,
        is_asimov=members[0].truth is not None,
    )


def _edges(members: Sequence["_Projection"]) -> Floats:
    """Bins of a round width, as far as the ends of the range and of the fitted ranges allow."""
    if (x := members[0].observable).values:
        return edges_around(x.values)
    quantiles = np.vstack([member.quantiles(0.01, 0.25, 0.75, 0.99) for member in members])
    # An open end is closed beyond all events and nearly all of each shape.
    reach = np.concatenate([quantiles.ravel(), *(member.events for member in members)])
    low, high = np.where(np.isfinite([x.lower, x.upper]), [x.lower, x.upper], [reach.min(), reach.max()])
    least = np.clip(1.2 * math.sqrt(max(sum(member.size() for member in members), 0)), _FEWEST_BINS, _ENOUGH_BINS)
    narrowest = (quantiles[:, 2] - quantiles[:, 1]).min()
    rough = np.clip(0.7 * narrowest, (high - low) / min(2 * least, _MOST_BINS), (high - low) / least)
    widths = np.array([1, 2, 2.5, 5, 10]) * 10.0 ** math.floor(math.log10(rough))
    width = widths[np.argmin(np.abs(np.log(widths / rough)))]
    low = low if math.isfinite(x.lower) else width * math.floor(low / width)
    high = high if math.isfinite(x.upper) else width * math.ceil(high / width)
    channel = members[0].channel
    cuts = np.unique(np.clip([low, high, *np.ravel(channel.fit_ranges or []), *(channel.blind_range or ())], low, high))
    pieces = [np.linspace(a, b, max(round((b - a) / width), 1) + 1) for a, b in itertools.pairwise(cuts)]
    return np.unique(np.concatenate(pieces))


class _Projection:
    """One channel along one observable."""

    def __init__(self, channel: UnbinnedChannel, term: Events, observable: Observable, view: Viewpoint) -> None:
        self.channel, self.term, self.observable, self.view = channel, term, observable, view
        self.truth = view.asimov_point(channel)
        self.events = channel.events.get(observable.name, np.empty(0))
        self.weights = np.ones(len(self.events)) if channel.weights is None else channel.weights
        self._total = EventData((), np.full((1, 1), self.weights.sum()))  # all that yields need of the data

    def size(self) -> float:
        return (
            len(self.events) if self.truth is None else self.term.component_yields(self.truth, self._total).values.sum()
        )

    def histograms(self, edges: Floats) -> list[Floats]:
        """Of the weights and of their squares."""
        channel = self.channel
        if self.truth is None:
            squares = self.weights**2 if channel.squared_weights is None else channel.squared_weights
            return [np.histogram(self.events, edges, weights=terms)[0] for terms in (self.weights, squares)]
        counts = self.term.component_yields(self.truth, self._total).values @ self._shares(edges, self.truth)(
            self.truth
        )
        if channel.weights is None and channel.blind_weight == 1:
            return [counts, counts]
        data = Events(channel, self.view.table).asimov(self.truth)
        events = data.columns[channel.observables.index(self.observable)]
        sums = (np.histogram(events, edges, weights=terms)[0] for terms in (data.weights, data.variances))
        return [counts, counts * weight_sizes(*sums)]

    def quantiles(self, *levels: float) -> Floats:
        """A row for each component."""
        values = self.view.table.by_name(self.view.point)
        return np.array([source.quantiles(self.observable, np.array(levels), values) for source in self.term.sources])

    def expansion(self, edges: Floats) -> tuple[Floats, Floats]:
        """Each component's counts in these bins, and the Jacobian of their sum."""
        point, errors = self.view.point, self.view.uncertainty.errors
        shares_at, yields = self._shares(edges, point), self.term.component_yields(point, self._total)
        shares = shares_at(point)
        jacobian = shares.T @ yields.jacobian
        for entry in self.term.parameters[errors[self.term.parameters] > 0]:
            step = _STEP * errors[entry]
            moved = shares_at(point + step * (np.arange(len(point)) == entry))
            jacobian[:, entry] += yields.values @ (moved - shares) / step
        return yields.values[:, None] * shares, jacobian

    def _shares(self, edges: Floats, near: Floats) -> Callable[[Floats], Floats]:
        """The share of each component in each bin, as a function of a point close to `near`."""
        by_name = self.view.table.by_name
        functions = [source.shares(self.observable, edges, by_name(near)) for source in self.term.integrated]
        return lambda point: np.array([shares(by_name(point)) for shares in functions])
