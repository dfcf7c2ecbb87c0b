"""Counting and binned channels."""

from collections.abc import Iterator, Sequence

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.model.channels.binned.grids import cell_shares
from likespec.model.channels.binned.terms import MultinomialBins, PoissonBins
from likespec.model.channels.kinds.base import ChannelKind, ExportForm, Fact, Sample, TermBuilder
from likespec.model.parameters import ParameterTable
from likespec.model.pictures import Stack, Viewpoint, counted_picture, projections_of
from likespec.model.shapes.numeric import NumericDensity, Values
from likespec.model.shapes.registry import density_of
from likespec.model.term import Term, TermData
from likespec.problems import InferenceError
from likespec.spec.items import counted
from likespec.spec.records import Phrase, Statement
from likespec.spec.types import BinnedChannel, Component, CountedChannel


def _poisson(channels: Sequence[CountedChannel], table: ParameterTable) -> list[Term]:
    return [PoissonBins(channels, table)]


def _multinomial(channels: Sequence[CountedChannel], table: ParameterTable) -> list[Term]:
    return [MultinomialBins(channel, table) for channel in channels]


class _Counted(ChannelKind):
    channel: CountedChannel
    data_fields = ("counts", "squared_weights")

    @property
    def _counts(self) -> Floats:
        assert self.channel.counts is not None
        return self.channel.counts

    def builder(self) -> TermBuilder:
        return _poisson if self.channel.extended else _multinomial

    def is_pooled(self) -> bool:
        return self.channel.extended

    def pictures(self, view: Viewpoint, term: Term, data: TermData) -> list[Stack]:
        return [counted_picture(self.channel, term, view)]


class CountingKind(_Counted):
    entry = "repeat"

    def statement(self, table: ParameterTable) -> Statement:
        return Statement("a Poisson term for each count n", "Σ_i [ν − n_i ln ν + ln n_i!],  ν = Σ_c ν_c")

    def layout(self) -> list[Fact]:
        return []

    def data_summary(self) -> Phrase:
        counts = self._counts
        return ("{}", counts[0]) if len(counts) == 1 else ("{}: {}", counted(len(counts), "repeat"), counts)

    def unordered_data(self) -> dict[tuple[str, str], Floats]:
        return {("counts", ""): self._counts}

    def sample(self) -> Sample:
        return Sample("counts", self._counts, np.ones(len(self._counts)), np.ones(len(self._counts)))

    def export_form(self) -> ExportForm:
        return "templates"


class BinnedKind(_Counted):
    channel: BinnedChannel
    entry = "bin"

    def has_relative_yields(self) -> bool:
        return not self.channel.extended

    def pdfs(self, component: Component, values: Values) -> Iterator[tuple[NumericDensity, Values]]:
        if component.shape and self.channel.observable:
            yield NumericDensity(density_of(component.shape, self.channel.observable)), values

    def flaw(self, component: Component, values: Values) -> str | None:
        shape = component.shape
        return cell_shares(self.channel, shape).flaw(values) if shape and self.channel.grid else None

    def pictures(self, view: Viewpoint, term: Term, data: TermData) -> list[Stack]:
        cells = counted_picture(self.channel, term, view)
        return [*projections_of(cells, self.channel, view), cells]

    def statement(self, table: ParameterTable) -> Statement:
        if self.channel.extended:
            words = "a Poisson term for the count n in each fitted bin b"
            return Statement(words, "Σ_b [ν_b − n_b ln ν_b + ln n_b!],  ν_b = Σ_c ν_cb")
        words = "a multinomial term over the fitted bins b, whose counts n add up to N"
        return Statement(words, "−Σ_b [n_b ln(ν_b/S) − ln n_b!] − ln N!,  ν_b = Σ_c ν_cb,  S = Σ_b ν_b")

    def layout(self) -> Iterator[Fact]:
        channel = self.channel
        yield "observable", channel.observable
        for x in channel.observables:
            yield from (("observable", x), (f"edges in {x.name}", ("{}", channel.grid[x.name])))
        yield "bins", channel.bins
        yield "edges", None if channel.edges is None else ("{}", channel.edges)
        yield "fitted bins", None if channel.fitted is None else int(channel.fitted.sum())

    def data_summary(self) -> Phrase:
        text = "{}, total {}" if self.channel.fitted is None else "{} in the fitted bins, total {}"
        return text, self._counts[self.channel.fitted_bins], self._counts.sum()

    def empty_bins(self) -> Mask:
        return (self._counts == 0) & self.channel.fitted_bins

    def fitted_ends(self) -> Floats:
        fitted, edges = self.channel.fitted, self.channel.edges
        return np.empty(0) if fitted is None or edges is None else edges[np.diff(fitted, prepend=False, append=False)]

    def sample(self) -> Sample:
        channel = self.channel
        edges = np.arange(channel.bins + 1) - 0.5 if channel.edges is None else channel.edges
        if not np.isfinite(edges).all():
            raise InferenceError(f"channel '{channel.name}' has a bin without an end, and so without a centre")
        note = "moments are those of the bin centres, and percentiles are interpolated within the bins"
        squares = self._counts if channel.squared_weights is None else channel.squared_weights
        quantity = channel.observable.name if channel.observable and channel.edges is not None else "bin numbers"
        return Sample(quantity, (edges[1:] + edges[:-1]) / 2, self._counts, squares, edges, note)

    def export_form(self) -> ExportForm:
        is_parametric = all(component.shape and component.scale.size is None for component in self.channel.components)
        return "binned shapes" if is_parametric and not self.channel.grid else "templates"

    def has_squared_weights(self) -> bool:
        return self.channel.squared_weights is not None
