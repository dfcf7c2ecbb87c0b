"""One unbinned channel as a term."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy.special import gammaln

from likespec.arrays import Floats, Indices, Mask
from likespec.expressions import Node, stream
from likespec.expressions.areas import is_never_negative
from likespec.expressions.graph import ZERO, placeholders, split_coefficient
from likespec.expressions.integrals import lower_integrals
from likespec.expressions.rewriting import frontier, linear_terms, rewrite
from likespec.expressions.separation import with_stored_bases
from likespec.model import poisson
from likespec.model.breaks import Breaks, Sampling, Severity, typical_variable
from likespec.model.channels.unbinned.event_sum import EventData, EventSum, summed
from likespec.model.channels.unbinned.linear_sum import LinearSum
from likespec.model.channels.unbinned.loss import EventLoss
from likespec.model.channels.unbinned.source_kinds import for_integrals, source_of
from likespec.model.channels.unbinned.sources import Source
from likespec.model.fields.field import Field
from likespec.model.modifiers.registry import modified_yields
from likespec.model.parameters import Columns, ParameterTable
from likespec.model.term import Evaluation, Order, Record, Simulated, Term, Yields, beyond_chance
from likespec.model.weights import sizes_along
from likespec.numerics import TINY
from likespec.numerics.chunks import chunks_of
from likespec.problems import InferenceError, Problem
from likespec.spec.types import UnbinnedChannel

_SUBSAMPLED_FROM, _SUBSAMPLE = 50_000, 8192  # events; a fit to the few then saves two or three steps on the many
_SORTED_AT_ONCE = 50_000  # events, which then stay in cache
_MOST_BASES = 24  # in a product that is multiplied out; the Hessian costs the square of their number
_LONGEST_STRIDE = 64  # through the events, beyond which a subsample is too rough a start
_NEGLIGIBLE = 1e-17  # of the total weight; an Asimov event of less is lost in rounding
_LIGHTEST = 0.01  # of the heaviest weights; drawing lighter ones would take too many events
# Of an event's starting density. Interference moves zeros past single events, whose ln D must not count as a valley.
_BESIDE_A_ZERO = 0.05
_MESH_ERROR = 3e-4  # of all events: so much a mesh may miss, or find where the density is negative
_MOST_ASIMOV_EVENTS = 1_000_000  # beyond which no more given rows are tried
_INFORMATION_ERROR = 2e-3  # relative, in any direction; an error is then right to half of that
_DEGENERATE = 1e-8  # an eigenvalue of the correlations that is lost in the error of a mesh
_ON_EDGE = 1e-6  # of its parts' size; a lower density is held up by the barrier alone


class Events(Term[EventData]):
    def __init__(self, channel: UnbinnedChannel, table: ParameterTable) -> None:
        self.channel, self.table, self.channels, self.place = channel, table, (channel.name,), channel.place
        self.names = channel.column_names
        self.sources = [source_of(channel, component) for component in channel.components]
        count = len(self.sources)
        densities = lower_integrals(source.events * source.density() for source in self.sources)
        heights, bodies = zip(*map(split_coefficient, densities), strict=True)
        columns, self.is_factorised = list(map(stream, self.names)), self.sources[0].is_factorised
        searched = [source.with_breaks(body) for source, body in zip(self.sources, bodies, strict=True)]
        if not self.is_factorised:
            bodies = tuple(with_stored_bases(bodies, set(columns), _MOST_BASES))
        totals = [source.events * source.fitted_share() for source in self.sources]

        # The events see only a few scalars: each component's height, and the arguments of its shape.
        arguments = [node for node in frontier(bodies, lambda node: node.is_bulk) if node.symbols]
        self.scalar_nodes = [*heights, *totals, *arguments]
        scalars = placeholders(len(self.scalar_nodes))
        bodies_of_scalars = rewrite(bodies, dict(zip(arguments, scalars[2 * count :], strict=True)).get)
        self.density_node = sum((height * body for height, body in zip(scalars, bodies_of_scalars, strict=False)), ZERO)

        self.effects = [source.effects for source in self.sources]
        systematics = [name for row in self.effects for effect in row for name in effect.systematics]
        self.columns = Columns(table, self.scalar_nodes, systematics)
        effects = [effect for source in self.sources for effect in (*source.effects, *source.shape_effects)]
        self.parameters = self.columns.indices
        self.interpolated = table.entries(name for effect in effects for name in effect.systematics)
        self.kinked_at_zero = table.entries(name for effect in effects for name in effect.kinked_at_zero)
        terms = {} if self.is_factorised else linear_terms(self.density_node)
        is_linear = bool(terms) and all(basis.symbols <= set(columns) for basis in terms)
        self.loss = EventLoss(
            modified_yields(self.scalar_nodes, [*self.effects * 2, *[[]] * len(arguments)], self.columns),
            LinearSum(terms, columns, scalars) if is_linear else EventSum(self.density_node, columns, scalars),
            count,
            channel.extended,
            any(source.may_be_negative for source in self.sources),
            self._guards,
        )

        variables = [typical_variable(x.name, x.lower, x.upper, channel.events) for x in channel.columns]
        self.breaks = Breaks(searched, variables, table, Sampling.EVENTS).if_any()

        weights = None if channel.weights is None or (channel.weights == 1).all() else channel.weights[None]
        self.observed = self._data({name: channel.events.get(name, np.empty(0)) for name in self.names}, weights)
        if channel.squared_weights is not None:
            self.observed = replace(self.observed, variances=channel.squared_weights[None])
        if channel.blind_weight != 1 or (weights is not None and (self.observed.squared_weights != weights).any()):
            self.not_a_likelihood, self.has_sandwich = f"channel '{channel.name}' holds weighted events", True
        if channel.left_out:
            self.notes += (f"channel '{channel.name}': {channel.left_out} events outside the range were left out",)
        if channel.fit_ranges:
            self.notes += (f"channel '{channel.name}' is fitted in parts of its range; yields refer to all of it",)

    def _data(self, events: Mapping[str, Floats], weights: Floats | None = None) -> EventData:
        return self.loss.event_sum.prepare([np.atleast_2d(events[name]) for name in self.names], weights)

    def adopted(self, data: EventData) -> EventData:
        return replace(data, columns=self.loss.event_sum.prepare(data.columns[: len(self.names)]).columns)

    def _scalars(self, point: Floats) -> Floats:
        return self.loss.scalars.at(point[None, self.columns.selector], 0).value

    def _density(self, scalars: Floats, data: EventData) -> Floats:
        return self.loss.event_sum.density(scalars, data)

    def add(self, theta: Floats, data: EventData, total: Evaluation) -> None:
        sums = self.loss(theta[:, self.columns.selector], data, total.order, total.relaxation.barrier)
        total.add(self.columns.selector, self.columns.block, *sums)

    def add_score_variance(self, theta: Floats, data: EventData, total: Evaluation) -> None:
        if self.not_a_likelihood and data.weights is not None:
            total.hessian.add(self.columns.block, self.loss.score_variance(theta[:, self.columns.selector], data))
        else:
            self.add(theta, data, total)

    def constant(self, point: Floats, data: EventData) -> Floats:
        return gammaln(np.maximum(data.count, 0) + 1) if self.channel.extended else np.zeros(1)

    def _guards(self) -> EventData:
        guards = self._data(self.sources[0].guards(self.sources, self.table.by_name(self.table.start)))
        usable = np.isfinite(self._density(self._start, guards)[0])
        guards = guards.mapped(lambda column: column[:, usable])
        return replace(guards, weights=np.full((1, guards.length), 1 / max(guards.length, 1)))

    def _normalisation(self, scalars: Floats, count: float) -> float:
        return 1.0 if self.channel.extended else float(count / scalars[0, self.loss.totals].sum())

    @cached_property
    def _slices(self) -> tuple[Floats, Floats]:
        """The edges of slices along the first observable, and the size of the weights in each."""
        data = self.observed
        if self.channel.blind or not self.not_a_likelihood or data.weights is None:
            return np.empty(0), np.array([self.channel.blind_weight])
        return sizes_along(data.columns[0][0], data.weights[0], data.squared_weights[0])

    def _weight_sizes(self, data: EventData) -> Floats:
        edges, sizes = self._slices
        return sizes[np.searchsorted(edges, data.columns[0])]

    def density(self, point: Floats, events: Mapping[str, Floats]) -> Floats:
        """Expected events for each unit of the observables, at these values of them."""
        scalars = self._scalars(point)
        return self._density(scalars, self._data(events)) * self._normalisation(scalars, self.observed.count[0])

    def asimov(self, point: Floats) -> EventData:
        """With given columns, on the fewest rows whose information two larger sets confirm, or else on all."""
        marks = [cuts for some in self.breaks for cuts in some.surroundings(point)]
        agreeing: list[tuple[EventData, Floats]] = []
        for mesh in self.integrated[0].meshes(self.integrated, self.table.by_name(point), marks):
            data = self._expected(point, *mesh)
            if not self.channel.given:
                break
            information = self.loss.score_variance(point[None, self.columns.selector], data)[0]
            agreeing = [*(pair for pair in agreeing if _is_alike(pair[1], information)), (data, information)]
            is_last = data.length > _MOST_ASIMOV_EVENTS
            if len(agreeing) > (1 if is_last else 2):
                return agreeing[0][0]
            if is_last:
                raise self._too_many_points()
        return data

    @cached_property
    def integrated(self) -> Sequence[Source]:
        """The sources for Asimov data and projections."""
        return for_integrals(self.sources)

    def _too_many_points(self) -> InferenceError:
        name = self.channel.name
        return InferenceError(f"the Asimov data of channel '{name}' would need too many points for its shapes")

    def _expected(self, point: Floats, points: Mapping[str, Floats], volumes: Floats) -> EventData:
        """The points x of a mesh as events, with the weights D(x) × volume."""
        data, weights = self._data(points), volumes * self.density(point, points)
        if not self.integrated[0].is_factorised:
            total = self._scalars(point)[0, self.loss.totals].sum()
            expected = total if self.channel.extended else self.observed.count[0]
            if abs(weights.sum() - expected) > _MESH_ERROR * abs(expected):
                raise self._too_many_points()
        data = replace(data, weights=weights, variances=weights * self._weight_sizes(data))
        return data.mapped(lambda column: column[:, weights[0] > _NEGLIGIBLE * weights.sum()])

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> EventData:
        """Data sets of unequal length are padded with events of weight zero."""
        totals = self._scalars(point)[0, self.loss.totals]
        lightest = max(self._slices[1].min(), _LIGHTEST * self._slices[1].max())
        if self.channel.extended:
            sizes = generator.poisson(max(totals.sum(), 0) / lightest, count)
        else:
            sizes = np.full(count, round(self.observed.count[0] / lightest))
        needed = int(sizes.sum())
        events, position = self._draw(point, totals, needed, generator), np.arange(sizes.max(initial=0))
        is_real = position < sizes[:, None]
        chosen = np.minimum((np.cumsum(sizes) - sizes)[:, None] + np.minimum(position, sizes[:, None] - 1), needed - 1)
        data = self._data({name: values[chosen] for name, values in events.items()})
        if self.not_a_likelihood:  # where events are heavier, fewer of them are kept
            weights = np.maximum(self._weight_sizes(data), lightest)
            return replace(data, weights=weights * (is_real & (generator.random(weights.shape) * weights < lightest)))
        return data if is_real.all() else replace(data, weights=is_real.astype(float))

    def _draw(self, point: Floats, totals: Floats, needed: int, generator: np.random.Generator) -> dict[str, Floats]:
        """Events from the components of positive yield, less those that rejection gives to negative ones."""
        values, positive = self.table.by_name(point), np.maximum(totals, 0)
        events = {name: np.empty(0) for name in self.names}
        while (missing := needed - len(events[self.names[0]])) > 0:
            sizes = generator.multinomial(round(missing * positive.sum() / totals.sum()), positive / positive.sum())
            parts = [source.draw(n, values, generator) for source, n in zip(self.sources, sizes, strict=True) if n]
            drawn = {name: np.concatenate([part[name] for part in parts]) for name in self.names}
            kept = generator.permutation(sizes.sum())
            if (totals < 0).any():
                scalars = np.repeat(self._scalars(point), 2, axis=0)
                scalars[1, self.loss.heights][totals < 0] = 0
                true, envelope = self._density(scalars, self._data(drawn))
                kept = kept[(generator.random(len(kept)) * envelope < true)[kept]]
            events = {name: np.concatenate([events[name], drawn[name][kept[:missing]]]) for name in self.names}
        return events

    def _words_for(self, data: EventData, position: int) -> str:
        return ", ".join(f"{name} = {x[0, position]:.6g}" for name, x in zip(self.names, data.columns, strict=False))

    def fault(self, point: Floats, data: EventData) -> Problem | None:
        scalars, name, place = self._scalars(point), self.channel.name, self.channel.place
        for source, height in zip(self.sources, scalars[0], strict=False):
            if not np.isfinite(height):
                subject = f"'{source.component.name}' in channel '{name}'"
                return Problem(source.component.place, f"the yield or shape of {subject} is not defined")
        density = self._density(scalars, data)[0]
        for position in np.flatnonzero(~((density > 0) & (density < np.inf)))[:1]:
            state = "zero" if density[position] == 0 else "negative" if density[position] < 0 else "not defined"
            where = self._words_for(data, position)
            return Problem(place, f"channel '{name}' has an event at {where}, where the density is {state}")
        for position in np.flatnonzero(self._density(scalars, self.loss.guards)[0] < 0)[:1]:
            where = self._words_for(self.loss.guards, position)
            return Problem(place, f"the density of channel '{name}' is negative at {where}")
        return None

    def objection(self, point: Floats, data: EventData, free: Mask) -> Problem | None:
        scalars = self._scalars(point)
        may_be_negative = self.loss.may_be_negative or (scalars[0, self.loss.heights] < 0).any()
        if not may_be_negative or (mesh := self.sources[0].unguarded(self.table.by_name(point))) is None:
            return None
        nodes = self._data(mesh[0])
        masses = np.nan_to_num(self._density(scalars, nodes)[0] * np.abs(mesh[1]))
        if -np.minimum(masses, 0).sum() <= _MESH_ERROR * masses.sum():
            return None
        where = self._words_for(nodes, int(masses.argmin()))
        return Problem(self.place, f"the density of channel '{self.channel.name}' is negative near {where}")

    def break_offsets(self, theta: Floats, data: EventData, least: Severity) -> list[Floats]:
        columns = data.columns if data.weights is None else [np.where(data.weights, x, np.nan) for x in data.columns]
        return [offsets for some in self.breaks for offsets in some.offsets(theta, columns, least)]

    def has_edges(self, data: EventData, strength: float) -> bool:
        return True

    def stays_positive(self, lower: Floats) -> bool:
        table, yields = self.table, [source.events for source in self.sources]
        known = [s for node in yields for s in node.symbols if table.is_entry(s) and lower[table.positions(s)] >= 0]
        has_signs = self.loss.may_be_negative or any(self.effects)
        return not has_signs and all(is_never_negative(node, known) for node in yields)

    def edges(self, point: Floats, data: EventData, strength: float) -> list[str]:
        scalars, loss = np.repeat(self._scalars(point), 2, axis=0), self.loss
        scalars[1, loss.heights] = np.abs(scalars[1, loss.heights])
        density, gross = self._density(scalars, loss.guards)
        # The density is on an edge where its parts cancel, or where a shape that can change sign is about to.
        share = density / (np.maximum(gross, np.median(gross) * loss.may_be_negative) + TINY) + (gross == 0)
        lowest = int(np.argmin(share))
        place = f"channel '{self.channel.name}' at {self._words_for(loss.guards, lowest)}"
        return [place] if share[lowest] < _ON_EDGE else []

    def subsample(self, data: EventData) -> EventData:
        if data.length < _SUBSAMPLED_FROM:
            return data
        stride = min(data.length // _SUBSAMPLE, _LONGEST_STRIDE) | 1
        sample = data.mapped(lambda column: np.ascontiguousarray(column[:, ::stride]))
        weights = np.ones((1, sample.length)) if sample.weights is None else sample.weights
        return replace(sample, weights=weights * (data.length / sample.length))

    def formulas(self) -> Iterator[Node]:
        for source in self.sources:
            yield source.written_events
            yield from source.formulas()

    def expectations(self, theta: Floats, data: EventData, events: int | None) -> Floats:
        pooled = self.loss.guards if events is None else data.pooled(events)
        floor = 0.0 if self.is_factorised else _BESIDE_A_ZERO * np.fmax(self._density(self._start, pooled), 0)
        return self.loss.log_density(theta[:, self.columns.selector], pooled, floor)

    @cached_property
    def _start(self) -> Floats:
        return self._scalars(self.table.start)

    @cached_property
    def _mesh(self) -> tuple[EventData, Floats, list[Floats]]:
        """With the inner edges of a histogram along each observable."""
        points, volumes, edges = self.sources[0].binned_mesh(self.sources, self.table.by_name(self.table.start))
        return self._data(points), volumes, edges

    def misfit(self, theta: Floats, data: EventData) -> Floats:
        """The largest along any observable, in a histogram whose bins hold equally many points of the mesh."""
        (nodes, volumes, binnings), found = self._mesh, np.zeros(len(theta))
        masses = volumes * self._density(self.loss.scalars.at(theta[:, self.columns.selector], 0).value, nodes)
        masses *= (data.count / masses.sum(axis=1))[:, None]
        for edges, node, events in zip(binnings, nodes.columns, data.columns, strict=False):
            counts, rates = _histograms(events, data.weights, edges), _histograms(node, masses, edges)
            deviance = 2 * poisson.loss(counts, rates, Order.VALUE).value.sum(axis=1)
            found = np.maximum(found, beyond_chance(np.fmin(deviance, np.inf), len(edges) + 1))
        return found

    def records(self, data: EventData) -> dict[str, Record]:
        kept = slice(None) if data.weights is None else data.weights[0] != 0
        real = data.mapped(lambda column: column[:1, kept])
        columns = {name: x[0] for name, x in zip(self.names, real.columns, strict=False)}
        weights, variances = (None if part is None else part[0] for part in (real.weights, real.variances))
        return {self.channel.name: Record(columns, weights, variances)}

    def simulated(self, point: Floats, size: int, generator: np.random.Generator) -> Simulated:
        totals = self._scalars(point)[0, self.loss.totals]
        if not totals.sum() > 0:
            raise InferenceError(f"the best fit expects no events in channel '{self.channel.name}'")
        events = {name: x[:size] for name, x in self._draw(point, totals, size, generator).items()}
        observables = {x.name: events[x.name] for x in self.channel.observables}
        return Simulated(observables, partial(self._densities, self._data(events)), bool(self.channel.simulation))

    def _densities(self, data: EventData, theta: Floats) -> tuple[Floats, Floats | None]:
        scalars = self.loss.scalars.at(theta[:, self.columns.selector], 0).value
        return self._density(scalars, data), scalars[:, self.loss.totals].sum(axis=1) if self.channel.extended else None

    def sample_size(self, data: EventData) -> float:
        return float(data.count[0])

    @cached_property
    def _whole_yields(self) -> Field:
        return modified_yields([source.events for source in self.sources], self.effects, self.columns)

    def yields(self, point: Floats, data: EventData, with_slopes: bool = True) -> list[Yields]:
        return [self.component_yields(point, data)]

    def component_yields(self, point: Floats, data: EventData) -> Yields:
        theta, totals = point[None, self.columns.selector], self.loss.totals
        whole = self._whole_yields.at(theta, 1)
        values, slopes = whole.value[0], whole.jacobian[0]
        if not self.channel.extended:
            scalars = self.loss.scalars.at(theta, 1)
            log_slope = scalars.jacobian[0, totals].sum(axis=0) / scalars.value[0, totals].sum()
            scale = self._normalisation(scalars.value, data.count[0])
            values, slopes = scale * values, scale * (slopes - np.outer(values, log_slope))
        jacobian = np.zeros((len(values), len(point)))
        jacobian[:, self.columns.selector] = slopes
        return Yields([(self.channel.name, component.name) for component in self.channel.components], values, jacobian)


def _is_alike(first: Floats, second: Floats) -> bool:
    """Whether two information matrices agree in every direction. Parameters with none that is finite do not count."""
    sizes = np.sqrt(np.abs(np.diag(first + second)))
    kept = np.flatnonzero(np.isfinite(sizes) & (sizes > 0))
    first, second = (matrix[np.ix_(kept, kept)] / np.outer(sizes[kept], sizes[kept]) for matrix in (first, second))
    ratios = np.linalg.solve((first + second) / 2 + _DEGENERATE * np.eye(len(kept)), first - second)
    return bool((np.abs(np.linalg.eigvals(ratios)) <= _INFORMATION_ERROR).all())


def _histograms(values: Floats, weights: Floats | None, inner_edges: Floats) -> Floats:
    """From values and weights of (data sets or 1, events) to (data sets, bins)."""
    if weights is None:  # sorting is several times faster than looking each value up
        edges = np.concatenate([[-np.inf], inner_edges, [np.inf]])

        def counts_below(some: slice) -> list[Indices]:
            return [row.searchsorted(edges, side="right") for row in np.sort(values[:, some])]

        below = summed(chunks_of(values.shape[1] or 1, _SORTED_AT_ONCE), counts_below, allows_threads=True)
        return below[:, 1:] - below[:, :-1]
    slots, size = np.searchsorted(inner_edges, values), len(inner_edges) + 1
    rows = max(len(values), len(weights))
    slots = (slots + size * np.arange(rows)[:, None]).ravel()
    return np.bincount(slots, weights.ravel(), rows * size).reshape(rows, size)
