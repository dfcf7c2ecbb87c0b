"""Unbinned channels."""

from collections.abc import Iterable, Iterator, Sequence
from typing import cast

import numpy as np

from likespec.arrays import Floats
from likespec.model.channels.kinds.base import ChannelKind, ExportForm, Fact, Sample, TermBuilder
from likespec.model.channels.unbinned.events import Events
from likespec.model.channels.unbinned.group import grouped
from likespec.model.channels.unbinned.projections import event_pictures
from likespec.model.channels.unbinned.source_kinds import source_of
from likespec.model.parameters import ParameterTable
from likespec.model.pictures import Stack, Viewpoint
from likespec.model.shapes.numeric import NumericDensity, Values
from likespec.model.term import Term, TermData
from likespec.spec.items import counted
from likespec.spec.records import Phrase, Statement
from likespec.spec.types import Channel, Component, UnbinnedChannel

_LEAST_SUMMED = 4  # so many channels over the same observables also get a picture of their sum


def _terms(channels: Sequence[UnbinnedChannel], table: ParameterTable) -> list[Term]:
    return grouped([Events(channel, table) for channel in channels])


class UnbinnedKind(ChannelKind):
    channel: UnbinnedChannel
    entry, data_fields = "event", ("events", "weights", "squared_weights")

    def builder(self) -> TermBuilder:
        return _terms

    def has_relative_yields(self) -> bool:
        return not self.channel.extended

    def pdfs(self, component: Component, values: Values) -> Iterable[tuple[NumericDensity, Values]]:
        return source_of(self.channel, component).factors(values)

    def flaw(self, component: Component, values: Values) -> str | None:
        return source_of(self.channel, component).flaw(values)

    def statement(self, table: ParameterTable) -> Statement:
        channel = self.channel
        events = "N events x" if channel.weights is None else "events x, whose weights w add up to N"
        weight = "" if channel.weights is None else "w_i "
        total = f"∫ D(x) dx over the {'fit ranges' if channel.fit_ranges else 'range'}"
        if channel.simulation:
            total = "the mean of D(x) over the simulated events"
            total += ", with 0 outside the fit ranges" if channel.fit_ranges else ""
        parts = f",  D(x) = Σ_c ν_c(x),  S = {total}"
        if channel.extended:
            return Statement(f"an extended term for the {events}", f"S − Σ_i {weight}ln D(x_i) + ln N!" + parts)
        return Statement(f"a term for the shape alone of the {events}", f"−Σ_i {weight}ln(D(x_i)/S)" + parts)

    def layout(self) -> Iterator[Fact]:
        yield from (("observable", observable) for observable in self.channel.observables)
        yield "given", ", ".join(x.name for x in self.channel.given) or None
        if simulation := self.channel.simulation:
            yield "normalised on", counted(len(simulation.events[self.channel.column_names[0]]), "simulated event")
        yield "fit ranges", ("{}", self.channel.fit_ranges) if self.channel.fit_ranges else None

    def data_summary(self) -> Phrase:
        events, weights = counted(len(next(iter(self.channel.events.values()))), "event"), self.channel.weights
        return (events,) if weights is None else ("{} of total weight {}", events, weights.sum())

    def fitted_ends(self) -> Floats:
        return np.ravel(self.channel.fit_ranges or [])

    def unordered_data(self) -> dict[tuple[str, str], Floats]:
        weights = {} if self.channel.weights is None else {("weights", ""): self.channel.weights}
        return {("events", name): values for name, values in self.channel.events.items()} | weights

    def pictures(self, view: Viewpoint, term: Term, data: TermData) -> list[Stack]:
        return event_pictures([self.channel], view)

    @staticmethod
    def overviews(channels: Sequence[Channel], view: Viewpoint) -> list[Stack]:
        alike: dict[object, list[UnbinnedChannel]] = {}
        for channel in cast(Sequence[UnbinnedChannel], channels):
            hidden = channel.blind, channel.blind_range, channel.validation
            alike.setdefault((*channel.column_names, channel.fit_ranges, *hidden), []).append(channel)
        groups = (group for group in alike.values() if len(group) >= _LEAST_SUMMED)
        return [stack for group in groups for stack in event_pictures(group, view)]

    def sample(self) -> Sample:
        channel, (name, *others) = self.channel, (x.name for x in self.channel.observables)
        note = f"of the channel's observables, the first is described: '{name}'" if others else None
        weights = np.ones(len(channel.events[name])) if channel.weights is None else channel.weights
        return Sample(name, channel.events[name], weights, weights**2, note=note)

    def export_form(self) -> ExportForm:
        return "events"

    def has_squared_weights(self) -> bool:
        return self.channel.squared_weights is not None
