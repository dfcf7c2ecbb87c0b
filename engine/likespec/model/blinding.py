"""The open part of a channel that hides some of its data, and the expectations that stand in for the rest."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from likespec.arrays import Floats
from likespec.model.channels.binned.terms import PoissonBins
from likespec.model.channels.unbinned.events import Events
from likespec.model.parameters import ParameterTable
from likespec.model.term import Record, Term
from likespec.problems import InferenceError
from likespec.spec.events import Ranges, split_ranges
from likespec.spec.types import ROLES, Channel, CountedChannel, Parameter, UnbinnedChannel


def nominal_counts(channel: CountedChannel, parameters: Iterable[Parameter]) -> list[Floats]:
    """The signal and the background in each bin, at the parameters' starting values."""
    table, found = ParameterTable(parameters), []
    for role in ROLES:
        components = tuple(component for component in channel.components if component.role == role)
        part = replace(channel, components=components, counts=None, fitted=None)
        with np.errstate(all="ignore"):
            counts = PoissonBins([part], table).expected_counts(table.start)[part.name] if components else 0
        found.append(counts + np.zeros(len(part.fitted_bins)))
    return found


def _sides(channel: UnbinnedChannel) -> tuple[Ranges, Ranges]:
    assert channel.blind_range
    x = channel.observables[0]
    return split_ranges(channel.fit_ranges or ((x.lower, x.upper),), channel.blind_range)


def open_part(channel: Channel) -> Channel:
    """Fitted only where its data are open. A wholly blind channel has no such part."""
    match channel:
        case CountedChannel() if channel.blind_bins is not None:
            return replace(channel, fitted=channel.fitted_bins & ~channel.blind_bins, blind_bins=None)
        case UnbinnedChannel() if channel.blind_range:
            return replace(channel, fit_ranges=_sides(channel)[0], blind_range=None)
    return channel


def with_stand_in(channel: Channel, table: ParameterTable, point: Floats) -> Channel:
    """With the expectation at a point in its blind bins or range. Their weights have the size of the open ones."""
    match channel:
        case CountedChannel(counts=counts, squared_weights=squares) if channel.blind_bins is not None:
            _, expected, variances = _expected(PoissonBins([channel], table), point)
            assert counts is not None and expected is not None
            if squares is not None:
                squares = np.where(channel.blind_bins, expected if variances is None else variances, squares)
            return replace(channel, counts=np.where(channel.blind_bins, expected, counts), squared_weights=squares)
        case UnbinnedChannel() if channel.blind_range:
            columns, weights, variances = _expected(
                Events(replace(channel, fit_ranges=_sides(channel)[1]), table), point
            )
            assert weights is not None and variances is not None
            own = (
                np.ones(len(channel.events[channel.observables[0].name]))
                if channel.weights is None
                else channel.weights
            )
            return replace(
                channel,
                events={name: np.append(values, columns[name]) for name, values in channel.events.items()},
                weights=np.append(own, weights),
                squared_weights=np.append(own**2, variances),
            )
    return channel


def _expected(term: Term, point: Floats) -> Record:
    data = term.asimov(point)
    if fault := term.fault(point, data):
        raise InferenceError(fault.message)
    return term.records(data)[term.channels[0]]
