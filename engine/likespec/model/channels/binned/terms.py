"""Counts in bins: Poisson for counting and extended binned channels, and multinomial where the total is given."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.expressions import Node
from likespec.model import poisson
from likespec.model.channels.binned.rates import RatesAt
from likespec.model.channels.binned.templates import component_rows, systematics_of
from likespec.model.channels.binned.tiles import Tile, tiles_of
from likespec.model.modifiers.registry import effects_of
from likespec.model.parameters import ParameterTable
from likespec.model.term import MOST_MOVED, Asymmetry, Evaluation, Order, Record, Term, TermData, Yields, batches
from likespec.model.weights import weight_sizes
from likespec.numerics.cells import block
from likespec.numerics.curvature import HessianSum
from likespec.problems import Problem
from likespec.spec.types import CountedChannel

_MOST_ENUMERATED = 50  # bins; more have too many outcomes for an exact sum
_MOST_TRIED = 30  # times the outcomes that may be kept, which bounds the memory
_NEGLIGIBLE = 18.0  # in ln L: outcomes that much less likely than the data are left out of exact sums
_PARTS_OF_A_SHIFT = 10  # a floor is first rounded over one of them, and then over ever less


@dataclass(frozen=True, eq=False)
class Counts(TermData):
    """Arrays of (data sets, fitted bins)."""

    counts: Floats
    variances: Floats | None = None  # Σw², if the events are weighted
    walls: Floats | None = None  # the rates at which soft walls begin, if not at 0


def _is_weighted(channel: CountedChannel) -> bool:
    if channel.squared_weights is None or channel.counts is None:
        return channel.blind_weight != 1
    return not np.array_equal(channel.squared_weights, channel.counts)


def _counts(channel: CountedChannel, squared: bool = False) -> Floats:
    fitted = channel.fitted_bins
    if channel.counts is None:
        return np.zeros(int(fitted.sum()))
    if squared and channel.squared_weights is not None:
        return channel.squared_weights[fitted]
    return channel.counts[fitted]


def _weight_sizes(channel: CountedChannel) -> Floats:
    counts = _counts(channel)
    if channel.blind or not _is_weighted(channel):
        return np.full(len(counts), channel.blind_weight)
    return weight_sizes(counts, _counts(channel, squared=True))


class PoissonBins(Term[Counts]):
    """Σ_b [ν_b − n_b + n_b ln(n_b/ν_b)] over the fitted bins b of any number of channels."""

    def __init__(self, channels: Sequence[CountedChannel], table: ParameterTable, may_cut: bool = True) -> None:
        self.channels = tuple(channel.name for channel in channels)
        self.place = channels[0].place
        self.specs = tuple(channels)
        counts = [_counts(channel) for channel in channels]
        self.starts = np.cumsum([0, *map(len, counts)])  # of each channel's bins
        self.observed = Counts(np.concatenate(counts)[None])
        self.blocks = component_rows(channels)
        self.size, self._table = int(self.starts[-1]), table
        self.tiles = tiles_of(channels, self.blocks, table, may_cut)
        self.interpolated = table.entries(systematics_of(self.blocks))
        effects = (effect for rows in self.blocks for effect in effects_of(rows.component))
        self.kinked_at_zero = table.entries({name for effect in effects for name in effect.kinked_at_zero})
        is_used, is_coupled = np.zeros((2, len(table)), dtype=bool)
        is_used[self.interpolated] = is_coupled[self.interpolated] = True
        for rates in (tile.rates for tile in self.tiles):
            stays = is_coupled[rates.separable]
            is_used[rates.parameters] = is_coupled[rates.parameters] = True
            is_coupled[rates.separable] = stays
        self.parameters, self.separable = np.flatnonzero(is_used), np.flatnonzero(is_used & ~is_coupled)
        self._typical = self._typical_rates()
        self._walls = poisson.Walls(self._typical)
        self.measurements = int(np.count_nonzero(self._typical))  # a bin that can expect nothing measures nothing
        self.breaks = [some for rows in self.blocks for some in rows.breaks(table)]
        self.has_floors = any(rows.template.has_kinks for rows in self.blocks)
        self.notes = tuple(
            f"channel '{channel.name}': {channel.left_out} events outside the bins were left out"
            for channel in channels
            if channel.left_out
        )
        self.weight_sizes = np.concatenate([_weight_sizes(channel) for channel in channels])
        weighted = [channel.name for channel in channels if _is_weighted(channel)]
        if weighted:
            self.not_a_likelihood, self.has_sandwich = f"channel '{weighted[0]}' holds weighted events", True
            variances = np.concatenate([_counts(channel, squared=True) for channel in channels])
            self.observed = Counts(self.observed.counts, variances[None])

    @property
    def cliques(self) -> list[Indices]:
        return [tile.rates.parameters for tile in self.tiles]

    def _typical_rates(self) -> Floats:
        """The size of each bin's parts near the starting values, which is zero only if it is always zero."""
        typical, points = np.empty(self.size), self._table.near_start()
        for tile in self.tiles:
            with np.errstate(all="ignore"):
                rows = np.nan_to_num(tile.rates.at(points, 0).by_row, nan=1, posinf=1, neginf=1)
            typical[tile.bins] = tile.rates.by_bin.sum(np.abs(rows)).max(axis=0)
        return np.where((typical == 0) & (self.observed.counts[0] != 0), 1, typical)

    def _rates(self, theta: Floats) -> Floats:
        """As (points, fitted bins)."""
        rates = np.empty((len(theta), self.size))
        for tile in self.tiles:
            rates[:, tile.bins] = tile.rates.at(theta, 0).value
        return rates

    def expected(self, point: Floats, data: Counts) -> Floats:
        """The expected count in each fitted bin."""
        rates = self._rates(point[None])
        return rates[0] * self._normalisation(rates, data)[0]

    def _normalisation(self, rates: Floats, data: Counts) -> Floats:
        return np.ones((1, 1))

    def _relaxed(self, theta: Floats, data: Counts, total: Evaluation) -> Iterator[tuple[RatesAt, Floats]]:
        """For each tile, the rates with their floors rounded off, and the counts with the log barrier in them."""
        barrier, widths = total.relaxation.barrier, total.relaxation.kink_widths
        counts = poisson.with_barrier(data.counts, self._typical, barrier) if barrier else data.counts
        for tile in self.tiles:
            yield tile.rounded(widths[self] if widths else 0.0).at(theta, total.order.derivatives), counts[:, tile.bins]

    def add(self, theta: Floats, data: Counts, total: Evaluation) -> None:
        for tile, (rates, counts) in zip(self.tiles, self._relaxed(theta, data, total), strict=True):
            if total.relaxation.has_walls:
                starts = 0.0 if data.walls is None else data.walls[:, tile.bins]
                loss = self._walls.loss(counts, rates.value, total.order, starts, tile.bins)
            else:
                loss = poisson.loss(counts, rates.value, total.order)
            total.value += loss.value.sum(axis=1)
            rates.add_loss(loss.slope, loss.curvature, total)

    def add_score_variance(self, theta: Floats, data: Counts, total: Evaluation) -> None:
        """Jᵀ diag(Σw²/ν²) J for weighted events, with J = ∂ν."""
        if data.variances is None:
            self.add(theta, data, total)
            return
        for tile in self.tiles:
            rates, variances = tile.rates.at(theta, 1), data.variances[:, tile.bins]
            rates.add_hessian(None, np.where(rates.value > 0, variances / rates.value**2, 0), total.hessian)

    def constant(self, point: Floats, data: Counts) -> Floats:
        return poisson.saturated(data.counts).sum(axis=1)

    def asimov(self, point: Floats) -> Counts:
        return self._data_of(np.maximum(self.expected(point, self.observed), 0)[None])

    def _data_of(self, counts: Floats) -> Counts:
        return Counts(counts, counts * self.weight_sizes if self.not_a_likelihood else None)

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Counts:
        """A weighted bin holds equal weights, as many as give it the right mean and variance."""
        entries = self.expected(point, self.observed) / self.weight_sizes
        return self._data_of(self._draw(entries, count, generator) * self.weight_sizes)

    def _draw(self, entries: Floats, count: int, generator: np.random.Generator) -> Floats:
        return poisson.draw(entries, count, generator)

    def outcomes(self, points: Floats, data: Counts, most: int) -> Counts | None:
        if self.size > _MOST_ENUMERATED:
            return None
        rates = np.maximum(self._rates(points), 0)
        observed = poisson.loss(data.counts, rates, Order.VALUE).value.sum(axis=1)
        depth = _NEGLIGIBLE + np.where(np.isfinite(observed), observed, 0)[:, None]
        counts, losses = np.zeros((1, 0)), np.zeros((len(points), 1))
        for rate in rates.T[:, :, None]:
            reach = np.sqrt(2 * depth * rate)  # by Bernstein's inequality
            first, last = np.floor(max((rate - reach).min(), 0)), np.ceil((rate + reach + depth).max())
            if not (last - first) * len(counts) < _MOST_TRIED * most:
                return None
            values = np.arange(first, last + 1)
            joint = losses[:, :, None] + poisson.loss(values[None], rate, Order.VALUE).value[:, None]
            earlier, added = np.nonzero((joint <= depth[:, :, None]).any(axis=0))
            if len(added) > most:
                return None
            counts, losses = np.column_stack([counts[earlier], values[added]]), joint[:, earlier, added]
        return Counts(counts)

    def _locate(self, position: int) -> tuple[CountedChannel, str]:
        """The channel of one of the term's bins, and words for that bin."""
        owner = int(np.searchsorted(self.starts, position, "right")) - 1
        channel = self.specs[owner]
        if channel.has_repeats:
            return channel, f"channel '{channel.name}'"
        number = np.flatnonzero(channel.fitted_bins)[position - self.starts[owner]]
        return channel, f"bin {number} (counting from 0) of channel '{channel.name}'"

    def fault(self, point: Floats, data: Counts) -> Problem | None:
        for tile in self.tiles:
            for row in np.flatnonzero(~np.isfinite(tile.rates.at(point[None], 0).by_row[0]))[:1]:
                rows = tile.blocks[tile.by_component.groups[row]]
                subject = f"the expectation of '{rows.component.name}' in channel '{rows.channel.name}'"
                return Problem(rows.component.place, f"{subject} is not a finite number")
        rates, counts = self._rates(point[None])[0], data.counts[0]
        for position in np.flatnonzero((rates < poisson.LEAST_RATE) | ((rates <= 0) & (counts != 0)))[:1].tolist():
            channel, words = self._locate(position)
            if rates[position] < poisson.LEAST_RATE:
                return Problem(channel.place, f"the expected count in {words} is negative ({rates[position]:.3g})")
            return Problem(channel.place, f"{words} has a count of {counts[position]:g} where nothing is expected")
        return None

    def kink_width(self, point: Floats, data: Counts, share: float) -> float:
        """As a share of each bin's largest shift."""
        return self.has_floors * share / _PARTS_OF_A_SHIFT

    def has_walls(self, data: Counts) -> bool:
        return not data.counts.all()

    def walls_moved(self, theta: Floats, data: Counts) -> tuple[Counts, Mask, Floats]:
        starts = 0.0 if data.walls is None else data.walls
        walls, is_met, surplus = self._walls.moved(data.counts, self._rates(theta), starts)
        return replace(data, walls=walls), is_met, surplus

    def has_edges(self, data: Counts, strength: float) -> bool:
        return bool(np.abs(data.counts).min() < strength)

    def edges(self, point: Floats, data: Counts, strength: float) -> list[str]:
        is_held = poisson.is_on_edge(data.counts[0], self._rates(point[None])[0], self._typical, strength)
        return [self._locate(position)[1] for position in np.flatnonzero(is_held).tolist()]

    def formulas(self) -> Iterator[Node]:
        return (node for rows in self.blocks for node in rows.formulas())

    def expectations(self, theta: Floats, data: Counts, events: int | None) -> Floats:
        return poisson.stabilised(self._rates(theta))

    def asymmetries(self, point: Floats, data: Counts, entries: Indices, values: Floats) -> Iterator[Asymmetry]:
        theta = np.tile(point, (min(len(entries), MOST_MOVED), 1))
        for tile in self.tiles:
            for which in batches(np.flatnonzero(np.isin(entries, tile.rates.parameters))):
                moved, sides = (np.arange(len(which)), entries[which]), []
                for side in values:
                    theta[moved] = side[which]
                    sides.append(poisson.stabilised(tile.rates.at(theta[: len(which)], 0).value))
                theta[moved] = point[entries[which]]
                yield Asymmetry.of(which, tile.bins, *sides)

    def add_slopes_elsewhere(self, theta: Floats, data: Counts, gradient: Floats) -> None:
        for tile in self.tiles:
            rates = tile.rates.at(theta, 1)
            scale = self._normalisation(rates.value[:1], data)
            slope = scale * poisson.loss(data.counts[:, tile.bins], rates.value[:1] * scale, Order.GRADIENT).slope
            rates.add_gradient(slope.repeat(len(theta), axis=0), gradient)

    def tensions(self, theta: Floats, data: Counts) -> Floats:
        rates = self._rates(theta)
        return np.where(rates > 0, (rates * self._normalisation(rates, data) - data.counts) / np.sqrt(rates), 0)

    def poisson_rates(self, theta: Floats) -> Floats | None:
        return self._rates(theta)

    def counts(self, data: Counts) -> Floats:
        return data.counts

    def _by_channel(self, values: Floats, unfitted: float) -> Iterator[tuple[CountedChannel, Floats]]:
        for channel, part in zip(self.specs, np.split(values, self.starts[1:-1], axis=-1), strict=True):
            whole = np.full((*values.shape[:-1], len(fitted := channel.fitted_bins)), unfitted)
            whole[..., fitted] = part
            yield channel, whole

    def expected_counts(self, point: Floats) -> dict[str, Floats]:
        expected = self._rates(point[None])[0]
        return {channel.name: rates for channel, rates in self._by_channel(expected, np.nan)}

    def records(self, data: Counts) -> dict[str, Record]:
        """Bins outside the fitted ranges are left empty."""
        both, records = np.array([data.counts[0], (data.counts if data.variances is None else data.variances)[0]]), {}
        for channel, (counts, variances) in self._by_channel(both, 0.0):
            edges = channel.edges
            columns = {} if edges is None else {"from": edges[:-1], "to": edges[1:]}
            for (name, along), bins in zip(channel.grid.items(), channel.cells, strict=True):
                columns |= {f"{name}_from": along[bins], f"{name}_to": along[bins + 1]}
            records[channel.name] = Record(columns, counts, None if np.array_equal(counts, variances) else variances)
        return records

    def yields(self, point: Floats, data: Counts, with_slopes: bool = True) -> Iterator[Yields]:
        def of_tile(tile: Tile) -> tuple[Floats, Floats]:
            rates = tile.rates.at(point[None], int(with_slopes))
            if with_slopes:
                return rates.sums(tile.by_component)
            return tile.by_component.sum(rates.by_row)[0], np.empty((len(tile.blocks), 0))

        for labels, windows in itertools.groupby(self.tiles, lambda tile: tile.labels):
            values, jacobian = of_tile(first := next(windows))
            for more, slopes in map(of_tile, windows):
                values, jacobian = values + more, jacobian + slopes
            for row, rows in enumerate(first.blocks):
                if rows.channel.has_repeats and len(rows.bins) > 1:
                    values[row] /= len(rows.bins)
                    jacobian[row] /= len(rows.bins)
            yield Yields(labels, values, jacobian)


class MultinomialBins(PoissonBins):
    """Σ_b n_b ln(n_b S/(N ν_b)) for one channel: the Poisson deviance with S = Σ ν scaled to N = Σ n."""

    def __init__(self, channel: CountedChannel, table: ParameterTable) -> None:
        super().__init__([channel], table, may_cut=False)
        self.rates = self.tiles[0].rates
        self.separable, self._block = self.parameters[:0], block(self.parameters, self.parameters)
        self.measurements = int(np.count_nonzero(self._typical)) - 1

    def _normalisation(self, rates: Floats, data: Counts) -> Floats:
        return data.counts.sum(axis=1, keepdims=True) / rates.sum(axis=1, keepdims=True)

    def _log_total_slope(self, rates: RatesAt) -> Floats:
        """∂ ln Σ_b ν_b, as (points, parameters)."""
        slope = np.zeros((len(rates.value), len(self._table)))
        rates.add_gradient(np.ones_like(rates.value) / rates.value.sum(axis=1, keepdims=True), slope)
        return slope

    def add(self, theta: Floats, data: Counts, total: Evaluation) -> None:
        ((rates, counts),) = self._relaxed(theta, data, total)
        scale = self._normalisation(rates.value, Counts(counts))
        loss = poisson.loss(counts, rates.value * scale, total.order)
        total.value += np.where(scale[:, 0] >= 0, loss.value.sum(axis=1), np.inf)
        rates.add_loss(loss.slope * scale, loss.curvature * scale**2, total)
        if total.order is Order.HESSIAN:
            slope = self._log_total_slope(rates)[:, self.parameters]
            total.hessian.add(self._block, -counts.sum(axis=1)[:, None, None] * slope[:, :, None] * slope[:, None])
        elif total.order is Order.GAUSS_NEWTON:
            self._centre(rates, loss.curvature * scale**2, total.hessian)

    def _centre(self, rates: RatesAt, curvature: Floats, hessian: HessianSum) -> None:
        """Turn Jᵀ diag(curvature) J into the same for J − ν ∂ln(total), the Jacobian of the bins' shares."""
        slope = self._log_total_slope(rates)
        rates.add_gradient(curvature * rates.value, mixed := np.zeros(slope.shape))
        mixed -= 0.5 * (curvature * rates.value**2).sum(axis=1, keepdims=True) * slope
        product = slope[:, self.parameters, None] * mixed[:, None, self.parameters]
        hessian.add(self._block, -product - product.mT)

    def add_score_variance(self, theta: Floats, data: Counts, total: Evaluation) -> None:
        super().add_score_variance(theta, data, total)
        if data.variances is not None:
            rates = self.rates.at(theta, 1)
            self._centre(rates, np.where(rates.value > 0, data.variances / rates.value**2, 0), total.hessian)

    def constant(self, point: Floats, data: Counts) -> Floats:
        return super().constant(point, data) - poisson.saturated(data.counts.sum(axis=1))

    def _draw(self, entries: Floats, count: int, generator: np.random.Generator) -> Floats:
        entries = np.maximum(entries, 0)
        return generator.multinomial(round(entries.sum()), entries / entries.sum(), count).astype(float)

    def has_walls(self, data: Counts) -> bool:
        return False

    def poisson_rates(self, theta: Floats) -> None:
        return None

    def outcomes(self, points: Floats, data: Counts, most: int) -> None:
        return None

    def yields(self, point: Floats, data: Counts, with_slopes: bool = True) -> Iterator[Yields]:
        ((labels, values, jacobian),) = super().yields(point, data)
        rates = self.rates.at(point[None], 1)
        scale, log_slope = self._normalisation(rates.value, data)[0, 0], self._log_total_slope(rates)
        yield Yields(labels, scale * values, scale * (jacobian - np.outer(values, log_slope)))
