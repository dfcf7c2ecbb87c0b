"""The expected counts in the bins of channels, all components summed, with errors by linear propagation."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.model.channels.binned.rates import RatesAt
from likespec.model.channels.binned.terms import PoissonBins
from likespec.model.channels.binned.tiles import Tile
from likespec.model.parameters import ParameterTable
from likespec.model.term import Term
from likespec.numerics.grouping import Grouping
from likespec.spec.types import CountedChannel

BINS_AT_ONCE = 500  # bounds the size of a Jacobian


class Uncertainty(Protocol):
    @property
    def errors(self) -> Floats: ...

    def propagated(self, jacobian: Floats, entries: Indices | None = None) -> Floats: ...


class Counted(NamedTuple):
    """One channel. Repeats of a count have one bin."""

    expected: Floats
    errors: Floats
    total_error: float


class WholeChannels:
    """Extended channels or one that is not, with every bin, be it fitted or not."""

    def __init__(self, term: PoissonBins, shaped: CountedChannel | None = None) -> None:
        """`shaped` is the channel whose expectations are scaled to the observed number in its fitted bins."""
        self.term, self._shaped = term, shaped

    @classmethod
    def of(
        cls, channels: Sequence[CountedChannel], table: ParameterTable, terms: Iterable[Term]
    ) -> Iterator["WholeChannels"]:
        """Those of the terms serve that have nothing but all the bins of some of these channels."""
        whole = {channel.name for channel in channels if channel.fitted is None and channel.extended}
        served: set[str] = set()
        for term in terms:
            if isinstance(term, PoissonBins) and whole.issuperset(term.channels):
                served.update(term.channels)
                yield cls(term)
        rest = [channel for channel in channels if channel.name not in served]
        if extended := [replace(channel, fitted=None) for channel in rest if channel.extended]:
            yield cls(PoissonBins(extended, table))
        for channel in rest:
            if not channel.extended:
                yield cls(PoissonBins([replace(channel, fitted=None)], table, may_cut=False), channel)

    def at(self, point: Floats, uncertainty: Uncertainty) -> dict[str, Counted]:
        term = self.term
        fitted = self._shaped.fitted_bins if self._shaped else np.ones(term.size, dtype=bool)
        total = term.observed.counts[0, fitted].sum() if self._shaped else None
        owners = np.repeat(np.arange(len(term.specs)), np.diff(term.starts))
        for channel, first, end in zip(term.specs, term.starts, term.starts[1:], strict=False):
            if channel.has_repeats:
                owners[first + 1 : end] = -1
        (expected, errors), total_errors = np.empty((2, term.size)), np.empty(len(term.specs))
        for _, windows in itertools.groupby(term.tiles, lambda tile: tile.labels):
            totals: Floats | float = 0.0
            for tile in windows:
                rates, bins = tile.rates.at(point[None], 1), np.arange(term.size)[tile.bins]
                scale, log_slope = normalisation(rates, tile, fitted, total)
                expected[bins] = scale * rates.value[0]
                errors[bins] = abs(scale) * bin_errors(rates, tile, log_slope, uncertainty)
                present, local = np.unique(np.append(owners[bins], -1), return_inverse=True)
                sums, jacobian = rates.sums(Grouping(local[tile.rates.by_bin.groups] - 1, len(present) - 1))
                totals += jacobian if log_slope is None else scale * (jacobian - np.outer(sums, log_slope))
            total_errors[present[1:]] = uncertainty.propagated(np.asarray(totals))
        parts = (np.split(values, term.starts[1:-1]) for values in (expected, errors, owners >= 0))
        return {
            name: Counted(values[kept], spreads[kept], total_error)
            for name, total_error, values, spreads, kept in zip(
                term.channels, total_errors.tolist(), *parts, strict=True
            )
        }


def normalisation(rates: RatesAt, tile: Tile, fitted: Mask, total: float | None) -> tuple[float, Floats | None]:
    """The factor that gives the fitted bins of a sole tile this total, if any, and the gradient of minus its log."""
    if total is None:
        return 1.0, None
    inside, slope = rates.sums(Grouping(np.where(fitted[tile.rates.by_bin.groups], 0, -1), 1))
    return total / inside[0], slope[0] / inside[0]


def bin_errors(rates: RatesAt, tile: Tile, log_slope: Floats | None, uncertainty: Uncertainty) -> Floats:
    errors = []
    for first in range(0, tile.rates.size, BINS_AT_ONCE):
        count, groups = min(BINS_AT_ONCE, tile.rates.size - first), tile.rates.by_bin.groups - first
        grouping = Grouping(np.where((groups >= 0) & (groups < count), groups, -1), count)
        if log_slope is None:
            errors.append(uncertainty.propagated(*rates.slopes(grouping)))
        else:
            values, jacobian = rates.sums(grouping)
            errors.append(uncertainty.propagated(jacobian - np.outer(values, log_slope)))
    return np.concatenate(errors)
