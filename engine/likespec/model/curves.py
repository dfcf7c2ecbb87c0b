"""What one channel expects at any values of the parameters, and the densities of its components."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from likespec.arrays import Floats
from likespec.expressions.graph import ONE
from likespec.model.channels.binned.terms import PoissonBins
from likespec.model.channels.rows import with_columns
from likespec.model.channels.unbinned.events import Events
from likespec.model.fields.formulas import Vector
from likespec.model.parameters import Columns, ParameterTable
from likespec.problems import mistake
from likespec.spec.types import (
    BinomialChannel,
    Channel,
    Component,
    CountedChannel,
    GaussianChannel,
    Norms,
    Observable,
    UnbinnedChannel,
)

Coordinates = Mapping[str, Floats]  # equally long, by observable


class Curves:
    """Each term is built when it is first needed, and kept."""

    def __init__(self, channel: Channel, table: ParameterTable) -> None:
        self.channel, self._table = channel, table
        self._shapes: dict[str, Events] = {}

    @cached_property
    def _bins(self) -> PoissonBins:
        return PoissonBins([replace(cast(CountedChannel, self.channel), fitted=None)], self._table)

    @cached_property
    def _events(self) -> Events:
        return Events(cast(UnbinnedChannel, self.channel), self._table)

    def by_component(self, point: Floats) -> Floats:
        """Expected counts as (components, bins). An unbinned channel has one bin, as do the repeats of a count."""
        channel = self.channel
        if not isinstance(channel, CountedChannel):
            return self._events.component_yields(point, self._events.observed).values[:, None]
        term, position = self._bins, {component.name: row for row, component in enumerate(channel.components)}
        parts = np.zeros((len(position), term.size))
        for tile in term.tiles:
            owners = np.array([position[name] for _, name in tile.labels])[tile.by_component.groups]
            bins = np.arange(term.size)[tile.bins][tile.rates.by_bin.groups]
            np.add.at(parts, (owners, bins), tile.rates.at(point[None], 0).by_row[0])
        if not channel.extended:
            parts *= term.observed.counts[0, channel.fitted_bins].sum() / parts[:, channel.fitted_bins].sum()
        return parts[:, :1] if channel.has_repeats else parts

    @cached_property
    def _model(self) -> tuple[Columns, Vector]:
        channel = cast(GaussianChannel | BinomialChannel, self.channel)
        size = channel.size if isinstance(channel, GaussianChannel) else len(channel.trials)
        columns = Columns(self._table, [formula := with_columns(channel.model, channel)])
        return columns, Vector(formula, size, columns)

    def rows(self, point: Floats) -> Floats:
        """The model in each row of a table."""
        columns, model = self._model
        return np.array(model.at(point[None, columns.selector], 0).value[0])

    @property
    def coordinates(self) -> tuple[Observable, ...]:
        """What a density of this channel is a function of."""
        match channel := self.channel:
            case UnbinnedChannel():
                return channel.columns
            case CountedChannel():
                return (channel.observable,) if channel.observable else channel.observables
        return ()

    def density(self, component: Component, point: Floats, at: Coordinates) -> Floats:
        """Normalised over the observables' ranges, and 0 outside them."""
        if component.name not in self._shapes:
            self._shapes[component.name] = Events(self._alone(component), self._table)
        term, inside = self._shapes[component.name], np.ones(len(next(iter(at.values()))), dtype=bool)
        for x in self.coordinates:
            inside &= np.isin(at[x.name], x.values) if x.values else (x.lower <= at[x.name]) & (at[x.name] <= x.upper)
        density = np.zeros(len(inside))
        if inside.any():
            events = term.density(point, {name: values[inside] for name, values in at.items()})[0]
            density[inside] = events / term.component_yields(point, term.observed).values[0]
        return density

    def _alone(self, component: Component) -> UnbinnedChannel:
        """An extended channel with nothing but this shape, since the component's own yield may be 0."""
        channel, subject = self.channel, f"'{component.name}' in channel '{self.channel.name}'"
        if component.shape is None or not self.coordinates:
            raise mistake(None, f"{subject} has no shape, and so no density", "expected() gives its bins")
        modifiers = tuple(modifier for modifier in component.modifiers if not isinstance(modifier, Norms))
        if not isinstance(channel, UnbinnedChannel):
            if modifiers or component.scale.size is not None or component.response is not None:
                raise mistake(
                    None, f"{subject} is changed bin by bin, so it has no density", "expected() gives its bins"
                )
            channel = UnbinnedChannel(name=channel.name, place=channel.place, observables=self.coordinates, events={})
        elif not channel.given:
            channel = replace(channel, events={}, weights=None, squared_weights=None)
        return replace(
            channel, components=(replace(component, scale=ONE, events=ONE, modifiers=modifiers),), extended=True
        )
