"""A list of events. With D = Σ yield × shape and S its integral over the fitted ranges, −ln L is
S − Σ w ln D + ln N! for an extended channel, and N ln S − Σ w ln D for a fit of the shape alone.
"""

from functools import cached_property

import numpy as np
from scipy.special import gammaln

from likespec.arrays import Floats
from likespec.expressions import stream, symbol
from likespec.expressions.graph import ZERO, split_coefficient
from likespec.expressions.integrals import lower_integrals
from likespec.expressions.rewriting import frontier, rewrite
from likespec.model.channels.binned.templates import component_factors
from likespec.model.channels.unbinned.event_sum import WEIGHTS, EventSum, Sums
from likespec.model.channels.unbinned.sources import EventSource, mesh
from likespec.model.fields.field import Expansion, Field
from likespec.model.parameters import Columns, ParameterTable
from likespec.model.term import Data, Evaluation, Order, Term, Yields
from likespec.model.weights import sizes_along
from likespec.problems import Problem
from likespec.spec.types import UnbinnedChannel

BARRIER = "#barrier"
VARIANCES = "#variances"  # of weights that stand for many events each; otherwise they are the squares
_THINNING_STARTS = 50_000
_THINNED_SIZE = 8192


class Events(Term):
    def __init__(self, channel: UnbinnedChannel, table: ParameterTable) -> None:
        self.channel, self.specs, self.table = channel, (channel,), table
        self.channels, self.place = (channel.name,), channel.place
        self.sources = [EventSource(channel, component) for component in channel.components]
        count = len(self.sources)
        densities = lower_integrals(source.events * source.density() for source in self.sources)
        heights, bodies = zip(*map(split_coefficient, densities), strict=True)
        totals = [source.events * source.fitted_share() for source in self.sources]

        # The events see only a few scalars: each component's height, and the arguments of its shape.
        arguments = [node for node in frontier(bodies, lambda node: node.is_bulk) if node.symbols]
        nodes = [*heights, *totals, *arguments]
        scalars = [symbol(f"#{position}") for position in range(len(nodes))]
        bodies_of_scalars = rewrite(bodies, dict(zip(arguments, scalars[2 * count :], strict=True)).get)
        density = sum((height * body for height, body in zip(scalars, bodies_of_scalars, strict=False)), ZERO)
        self._sum = EventSum(density, [stream(x.name) for x in channel.observables], scalars)
        self.density_node, self.scalar_nodes = density, nodes
        self._heights, self._totals = slice(0, count), slice(count, 2 * count)

        self._norms = [component.norms for component in channel.components]
        systematics = [name for norms in self._norms if norms for name in norms.nuisances]
        self._columns = Columns(table, nodes, systematics)
        self._scalars = component_factors(nodes, [*self._norms, *self._norms, *[None] * len(arguments)], self._columns)
        self.parameters = self._columns.indices
        self._may_be_negative = any(d.may_be_negative for source in self.sources for d in source.densities.values())

        weights = None if channel.weights is None or (channel.weights == 1).all() else channel.weights[None]
        events = {x.name: channel.events.get(x.name, np.empty(0))[None] for x in channel.observables}
        self.observed = self._sum.prepare(events, weights)
        if channel.squared_weights is not None:
            self.observed = {**self.observed, VARIANCES: channel.squared_weights[None]}
        is_weighted = weights is not None and not np.array_equal(self._variances(self.observed), weights)
        if is_weighted or channel.blind_weight != 1:
            self.not_a_likelihood = f"channel '{channel.name}' holds weighted events"
        if channel.left_out:
            self.notes += (f"channel '{channel.name}': {channel.left_out} events outside the range were left out",)
        if channel.fit_ranges:
            self.notes += (f"channel '{channel.name}' is fitted in parts of its range; yields refer to all of it",)

    def _count(self, data: Data) -> Floats:
        if WEIGHTS in data:
            return data[WEIGHTS].sum(axis=1)
        return np.full(1, float(data[self.channel.observables[0].name].shape[1]))

    def _variances(self, data: Data) -> Floats:
        return data[VARIANCES] if VARIANCES in data else data[WEIGHTS] ** 2

    @cached_property
    def _slices(self) -> tuple[Floats, Floats]:
        if self.channel.blind or not self.not_a_likelihood:
            return np.empty(0), np.array([self.channel.blind_weight])
        data = self.observed
        return sizes_along(data[self.channel.observables[0].name][0], data[WEIGHTS][0], self._variances(data)[0])

    def _weight_sizes(self, data: Data) -> Floats:
        edges, sizes = self._slices
        return sizes[np.searchsorted(edges, data[self.channel.observables[0].name])]

    def _at(self, theta: Floats, derivatives: int) -> Expansion:
        return self._scalars.at(theta[:, self._columns.selector], derivatives)

    def add(self, theta: Floats, data: Data, total: Evaluation) -> None:
        order = total.order
        scalars = self._at(theta, order.derivatives)
        sums = self._sum(scalars.value, data, order)
        value, gradient, hessian = sums
        expected = scalars.value[:, self._totals].sum(axis=1)
        if self.channel.extended:
            value += expected
            gradient[:, self._totals] += 1
        else:
            count = self._count(data)
            value += count * np.log(expected)
            if order is Order.POSITIVE:
                self._centre(sums, count, expected)
            elif order is Order.HESSIAN:
                hessian[:, self._totals, self._totals] -= (count / expected**2)[:, None, None]
            gradient[:, self._totals] += (count / expected)[:, None]
        if BARRIER in data:
            barrier = self._sum(scalars.value, self._guards, order, floor=1e-300)
            for own, part in zip(sums, barrier, strict=True):
                own += data[BARRIER][0, 0] * part
        elif self._may_be_negative or (scalars.value[:, self._heights] < 0).any():
            value[(self._sum.density(scalars.value, self._guards) < 0).any(axis=1)] = np.inf
        total.value += value
        self._chain(scalars, sums, total, order)

    def _centre(self, sums: Sums, count: Floats, expected: Floats) -> None:
        """Turn the products of ∂ln D into those of ∂ln (D/S)."""
        slope = np.zeros_like(sums.gradient)
        slope[:, self._totals] = 1 / expected[:, None]
        mixed = (sums.gradient + 0.5 * count[:, None] * slope)[:, :, None] * slope[:, None]
        sums.hessian[...] += mixed + mixed.swapaxes(1, 2)

    def _chain(self, scalars: Expansion, sums: Sums, total: Evaluation, order: Order) -> None:
        if order >= Order.GRADIENT:
            gradient = np.zeros((len(sums.value), len(self._columns)))
            scalars.add_gradient(sums.gradient, gradient)
            total.gradient[:, self._columns.selector] += gradient
        if order >= Order.POSITIVE:
            hessian = scalars.jacobian.swapaxes(1, 2) @ sums.hessian @ scalars.jacobian
            if order is Order.HESSIAN:
                scalars.add_curvature(sums.gradient, hessian)
            total.hessian[self._columns.block] += hessian

    def add_score_variance(self, theta: Floats, data: Data, total: Evaluation) -> None:
        if not self.not_a_likelihood or WEIGHTS not in data:
            self.add(theta, data, total)
            return
        squared = {**data, WEIGHTS: self._variances(data)}
        scalars = self._at(theta, 1)
        sums = self._sum(scalars.value, squared, Order.POSITIVE)
        if not self.channel.extended:
            self._centre(sums, self._count(squared), scalars.value[:, self._totals].sum(axis=1))
        self._chain(scalars, sums, total, Order.POSITIVE)

    def constant(self, data: Data) -> Floats:
        return gammaln(np.maximum(self._count(data), 0) + 1) if self.channel.extended else np.zeros(1)

    @cached_property
    def _guards(self) -> Data:
        """Points that keep the density from turning negative between the events, where nothing else would."""
        points, _ = mesh(self.channel, self.sources, self.table.by_name(self.table.start))
        if len(points) == 1:
            ((name, inner),) = points.items()
            ends = np.ravel(
                self.channel.fit_ranges or [self.channel.observables[0].lower, self.channel.observables[0].upper]
            )
            points = {name: np.union1d(inner, ends[np.isfinite(ends)])}
        guards = self._sum.prepare({name: own[None] for name, own in points.items()}, None)
        usable = np.isfinite(self._sum.density(self._at(self.table.start[None], 0).value, guards)[0])
        return {key: column[:, usable] for key, column in guards.items()}

    def density(self, point: Floats, events: dict[str, Floats], data: Data) -> Floats:
        """Expected events for each unit of the observables, at these values of them."""
        scalars = self._at(point[None], 0).value
        prepared = self._sum.prepare({name: own[None] for name, own in events.items()}, None)
        return self._sum.density(scalars, prepared)[0] * self._normalisation(scalars, data)

    def _normalisation(self, scalars: Floats, data: Data) -> float:
        return 1.0 if self.channel.extended else float(self._count(data)[0] / scalars[0, self._totals].sum())

    def asimov(self, point: Floats) -> Data:
        points, volumes = mesh(self.channel, self.sources, self.table.by_name(point))
        weights = volumes * self.density(point, dict(points), self.observed)
        kept = weights > 1e-17 * weights.sum()
        data = self._sum.prepare({name: own[None, kept] for name, own in points.items()}, weights[None, kept])
        return {**data, VARIANCES: data[WEIGHTS] * self._weight_sizes(data)} if self.not_a_likelihood else data

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Data:
        """Data sets of unequal length are padded with events of weight zero."""
        totals = self._at(point[None], 0).value[0, self._totals]
        lightest = max(self._slices[1].min(), 0.01 * self._slices[1].max())
        if self.channel.extended:
            sizes = generator.poisson(max(totals.sum(), 0) / lightest, count)
        else:
            sizes = np.full(count, round(self._count(self.observed)[0] / lightest))
        needed = int(sizes.sum())
        events = self._draw(point, totals, needed, generator)
        position = np.arange(sizes.max(initial=0))
        is_real = position < sizes[:, None]
        chosen = np.minimum((np.cumsum(sizes) - sizes)[:, None] + np.minimum(position, sizes[:, None] - 1), needed - 1)
        events = {name: values[chosen] for name, values in events.items()}
        weights = None if is_real.all() else is_real.astype(float)
        if self.not_a_likelihood:  # where events are heavier, fewer of them are kept
            weights = np.maximum(self._weight_sizes(events), lightest)
            weights *= is_real & (generator.random(weights.shape) * weights < lightest)
        return self._sum.prepare(events, weights)

    def _draw(self, point: Floats, totals: Floats, needed: int, generator: np.random.Generator) -> dict[str, Floats]:
        """Events from the components of positive yield, thinned by rejection if others are negative."""
        values, positive = self.table.by_name(point), np.maximum(totals, 0)
        names = [x.name for x in self.channel.observables]
        events = {name: np.empty(0) for name in names}
        while (missing := needed - len(events[names[0]])) > 0:
            sizes = generator.multinomial(round(missing * positive.sum() / totals.sum()), positive / positive.sum())
            parts = [own.draw(size, values, generator) for own, size in zip(self.sources, sizes, strict=True) if size]
            drawn = {name: np.concatenate([part[name] for part in parts]) for name in names}
            kept = generator.permutation(sizes.sum())
            if (totals < 0).any():
                scalars = np.repeat(self._at(point[None], 0).value, 2, axis=0)
                scalars[1, self._heights][totals < 0] = 0
                true, envelope = self._sum.density(scalars, self._sum.prepare({n: drawn[n][None] for n in names}, None))
                kept = kept[(generator.random(len(kept)) * envelope < true)[kept]]
            events = {name: np.concatenate([events[name], drawn[name][kept[:missing]]]) for name in names}
        return events

    def _words_for(self, data: Data, position: int) -> str:
        return ", ".join(f"{x.name} = {data[x.name][0, position]:.6g}" for x in self.channel.observables)

    def fault(self, point: Floats, data: Data) -> Problem | None:
        scalars, name = self._at(point[None], 0).value, self.channel.name
        for source, height in zip(self.sources, scalars[0], strict=False):
            if not np.isfinite(height):
                subject = f"'{source.component.name}' in channel '{name}'"
                return Problem(source.component.place, f"the yield or shape of {subject} is not defined")
        density = self._sum.density(scalars, data)[0]
        for position in np.flatnonzero(~((density > 0) & (density < np.inf)))[:1]:
            state = "zero" if density[position] == 0 else "negative" if density[position] < 0 else "not defined"
            where = self._words_for(data, position)
            return Problem(self.place, f"channel '{name}' has an event at {where}, where the density is {state}")
        for position in np.flatnonzero(self._sum.density(scalars, self._guards)[0] < 0)[:1]:
            where = self._words_for(self._guards, position)
            return Problem(self.place, f"the density of channel '{name}' is negative at {where}")
        return None

    def softened(self, data: Data, strength: float) -> Data:
        return {**data, BARRIER: np.full((1, 1), strength / self._guards[self.channel.observables[0].name].size)}

    def edges(self, point: Floats, data: Data, strength: float) -> list[str]:
        scalars = np.repeat(self._at(point[None], 0).value, 2, axis=0)
        scalars[1, self._heights] = np.abs(scalars[1, self._heights])
        density, gross = self._sum.density(scalars, self._guards)
        # The density is on an edge where its parts cancel, or where a shape that can change sign is about to.
        share = density / (np.maximum(gross, np.median(gross) * self._may_be_negative) + 1e-300) + (gross == 0)
        lowest = int(np.argmin(share))
        return [f"channel '{self.channel.name}' at {self._words_for(self._guards, lowest)}"] * int(share[lowest] < 1e-6)

    def sample_size(self, data: Data) -> float:
        return float(self._count(data)[0])

    def thinned(self, data: Data) -> Data | None:
        size = data[self.channel.observables[0].name].shape[1]
        if size < _THINNING_STARTS or BARRIER in data:
            return None
        stride = min(size // _THINNED_SIZE, 64) | 1
        sample = {key: np.ascontiguousarray(column[:, ::stride]) for key, column in data.items()}
        weights = sample.get(WEIGHTS, np.ones((1, -(-size // stride))))
        return {**sample, WEIGHTS: weights * (size / weights.shape[1])}

    @cached_property
    def _whole_yields(self) -> Field:
        return component_factors([source.events for source in self.sources], self._norms, self._columns)

    def yields(self, point: Floats, data: Data) -> Yields:
        whole = self._whole_yields.at(point[None, self._columns.selector], 1)
        values, slopes = whole.value[0], whole.jacobian[0]
        if not self.channel.extended:
            scalars = self._at(point[None], 1)
            log_slope = scalars.jacobian[0, self._totals].sum(axis=0) / scalars.value[0, self._totals].sum()
            scale = self._normalisation(scalars.value, data)
            values, slopes = scale * values, scale * (slopes - np.outer(values, log_slope))
        jacobian = np.zeros((len(values), len(point)))
        jacobian[:, self._columns.selector] = slopes
        return Yields([(self.channel.name, component.name) for component in self.channel.components], values, jacobian)
