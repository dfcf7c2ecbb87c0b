"""Expected counts per bin, and the chain rule from a loss of them to the parameters.

A row is one component in one bin. Its expectation is a field times a few per-bin parameters, which are kept apart
because there may be thousands and each touches only its own bin.
"""

import itertools

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.model.fields.field import Field, outer
from likespec.model.parameters import Columns
from likespec.model.term import Evaluation, Order
from likespec.numerics.cells import block, cells, selector
from likespec.numerics.curvature import HessianSum
from likespec.numerics.grouping import Grouping


class BinRates:
    """ν[b] = Σ rows[r] × Π θ[slots[s, r]] over the rows with bins[r] = b. A slot or bin of −1 is unused."""

    def __init__(self, rows: Field, columns: Columns, bins: Indices, size: int, slots: Indices) -> None:
        self.rows, self.columns, self.size = rows, columns, size
        self.by_bin = Grouping(bins, size)
        self.local: Indices = np.unique(slots[slots >= 0])
        self.slots = np.where(slots >= 0, np.searchsorted(self.local, slots), -1)
        self.by_slot = [Grouping(slot, len(self.local)) for slot in self.slots]
        self.parameters, self.separable = columns.indices, self.local
        if len(slots):
            self._index_per_bin(bins)

    def _index_per_bin(self, bins: Indices) -> None:
        columns, slots = self.columns, self.slots
        self.parameters = np.union1d(columns.indices, self.local)
        self.local_selector = selector(self.local)
        self.cross_blocks = block(self.local, columns.indices), block(columns.indices, self.local)

        # The Jacobian of ν by the per-bin parameters has one entry for each bin and parameter that meet.
        count = max(len(self.local), 1)
        self.by_entry, entries = _by_key(np.where((self.slots >= 0) & (bins >= 0), bins * count + self.slots, -1))
        self.entry_bins, entry_parameters = np.divmod(entries, count)
        self.by_parameter = Grouping(entry_parameters, len(self.local))
        self.entry_pairs = _pairs_with_equal(self.entry_bins)
        self.slot_pairs = list(itertools.permutations(range(len(slots)), 2))
        left, right = (
            np.concatenate([entry_parameters[self.entry_pairs[side]], *(self.slots[p[side]] for p in self.slot_pairs)])
            for side in (0, 1)
        )
        self.by_cell, keys = _by_key(np.where((left >= 0) & (right >= 0), left * count + right, -1))
        left, right = np.divmod(keys, count)
        self.cells = cells(self.local[left], self.local[right])
        self.separable = np.setdiff1d(self.local, np.union1d(self.local[left[left > right]], columns.indices))

    def at(self, theta: Floats, derivatives: int) -> "RatesAt":
        return RatesAt(self, theta, derivatives)


def _by_key(keys: Indices) -> tuple[Grouping, Indices]:
    """Group equal keys, leaving out those of −1."""
    keys = keys.ravel()
    distinct = np.unique(keys[keys >= 0])
    return Grouping(np.where(keys >= 0, np.searchsorted(distinct, keys), -1), len(distinct)), distinct


def _pairs_with_equal(keys: Indices) -> tuple[Indices, Indices]:
    """All ordered pairs of positions that hold the same key, in a sorted array."""
    starts, ends = np.searchsorted(keys, keys, "left"), np.searchsorted(keys, keys, "right")
    left = np.repeat(np.arange(len(keys)), ends - starts)
    return left, starts[left] + np.arange(len(left)) - np.searchsorted(left, left)


class RatesAt:
    """The rates at a batch of points: `value` is (points, bins), and `by_row` is (points, rows)."""

    def __init__(self, rates: BinRates, theta: Floats, derivatives: int) -> None:
        self._rates = rates
        self._width = theta.shape[1]
        self._rows = rates.rows.at(theta[:, rates.columns.selector], derivatives)
        self._factors: list[Floats] = []
        self._jacobian: Floats | None = None  # of the bins, once a Hessian has needed it
        if len(rates.local):
            padded = np.ones((len(theta), len(rates.local) + 1))
            padded[:, :-1] = theta[:, rates.local_selector]
            self._factors = [padded.take(slot, axis=1) for slot in rates.slots]
        self.by_row = self._times_factors(self._rows.value)
        self.value = rates.by_bin.sum(self.by_row)

    def _times_factors(self, values: Floats, *without: int) -> Floats:
        for slot, factor in enumerate(self._factors):
            if slot not in without:
                values = values * factor
        return values

    def _row_slopes(self, grouping: Grouping) -> Floats:
        weights = self._times_factors(self._factors[0], 0) if self._factors else None
        return grouping.weighted_sum(weights, self._rows.jacobian)

    def add_gradient(self, slope: Floats, gradient: Floats) -> None:
        """Add Σ_b slope[t, b] ∂ν[t, b] to the gradient, which is (points t, parameters)."""
        rates, jacobian = self._rates, self._jacobian
        weights = rates.by_bin.spread(slope)
        if jacobian is None:
            shared = np.zeros((len(gradient), len(rates.columns)))
            self._rows.add_gradient(self._times_factors(weights), shared)
        else:
            shared = (slope[:, None] @ jacobian)[:, 0]
        gradient[:, rates.columns.selector] += shared
        for slot, grouping in enumerate(rates.by_slot):
            gradient[:, rates.local_selector] += grouping.sum(self._times_factors(weights * self._rows.value, slot))

    def add_hessian(self, slope: Floats | None, curvature: Floats, hessian: HessianSum) -> None:
        """Add Jᵀ diag(curvature) J, and Σ slope ∂²ν if a slope is given. Both are (points, bins), and J = ∂ν."""
        rates, rows = self._rates, self._rows
        jacobian = self._jacobian = self._row_slopes(rates.by_bin)
        shared = outer(jacobian, curvature, jacobian)
        weights = np.zeros_like(self.by_row) if slope is None else rates.by_bin.spread(slope)
        if slope is not None:
            rows.add_curvature(self._times_factors(weights), shared)
        hessian.add(rates.columns.block, shared)
        if not self._factors:
            return
        slots = range(len(self._factors))
        entries = rates.by_entry.sum(np.hstack([self._times_factors(rows.value, slot) for slot in slots]))
        weighted = entries * curvature.take(rates.entry_bins, axis=1)
        cross = rates.by_parameter.weighted_sum(weighted, jacobian.take(rates.entry_bins, axis=1))
        if slope is not None:
            for slot, grouping in enumerate(rates.by_slot):
                cross += grouping.weighted_sum(self._times_factors(weights, slot), rows.jacobian)
        hessian.add(rates.cross_blocks[0], cross)
        hessian.add(rates.cross_blocks[1], cross.mT)
        parts = [weighted.take(rates.entry_pairs[0], axis=1) * entries.take(rates.entry_pairs[1], axis=1)]
        parts += [self._times_factors(weights * rows.value, *pair) for pair in rates.slot_pairs]
        hessian.add(rates.cells, rates.by_cell.sum(np.hstack(parts) if rates.slot_pairs else parts[0]))

    def add_loss(self, slope: Floats, curvature: Floats, total: Evaluation) -> None:
        """Add the derivatives of a loss, given those by each bin's rate."""
        if total.order >= Order.GAUSS_NEWTON:
            self.add_hessian(slope if total.order is Order.HESSIAN else None, curvature, total.hessian)
        if total.order >= Order.GRADIENT:
            self.add_gradient(slope, total.gradient)

    def slopes(self, grouping: Grouping) -> tuple[Floats, Indices]:
        """The Jacobian of sums of rows at the first point, as (groups, entries), and the entries that they may use."""
        rates = self._rates
        used = (rates.slots >= 0) & (grouping.groups >= 0)
        entries = np.union1d(rates.columns.indices, rates.local[rates.slots[used]])
        jacobian = np.zeros((grouping.size, len(entries)))
        jacobian[:, np.searchsorted(entries, rates.columns.indices)] = self._row_slopes(grouping)[0]
        for slot, (factors, rows) in enumerate(zip(rates.slots, used, strict=True)):
            slopes = self._times_factors(self._rows.value, slot)[0, rows]
            np.add.at(jacobian, (grouping.groups[rows], np.searchsorted(entries, rates.local[factors[rows]])), slopes)
        return jacobian, entries

    def sums(self, grouping: Grouping) -> tuple[Floats, Floats]:
        """Sums of rows at the first point, and their Jacobian as (groups, parameters)."""
        slopes, entries = self.slopes(grouping)
        jacobian = np.zeros((grouping.size, self._width))
        jacobian[:, entries] = slopes
        return grouping.sum(self.by_row)[0], jacobian
