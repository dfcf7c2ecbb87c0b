"""The channels that count events: counting, binned and unbinned."""

from dataclasses import replace
from typing import Any

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.io.data.table import Table
from likespec.problems import mistake, suggest
from likespec.spec.binning import Axis, Contents, fitted_bins, read_contents
from likespec.spec.blinding import blind_bins, blind_window, is_wholly_blind
from likespec.spec.components import Setting, build_components, component_items
from likespec.spec.events import (
    Events,
    Ranges,
    fitted_events,
    held_histogram,
    is_histogram,
    read_events,
    read_fit_ranges,
    split_ranges,
    without_window,
)
from likespec.spec.generated import checked_column, headings, spelled
from likespec.spec.grids import read_bins
from likespec.spec.items import AlreadyReported, Attempts, Item, require
from likespec.spec.limits import check_magnitude
from likespec.spec.matrices import read_matrix
from likespec.spec.merged_bins import merged_axis
from likespec.spec.scope import Scope
from likespec.spec.types import BinnedChannel, CountingChannel, Observable, Simulation, UnbinnedChannel

_SINGLE_PRECISION = 1e-5  # relative: contents may be stored in single precision, unlike variances
_NO_ROWS = "the given columns take their values from the data, but these have no events"
_NOT_BESIDE_GIVEN = {
    "fit_ranges": "the share of a yield inside them would differ from event to event",
    "normalise_on": "a mean over simulated events is not conditional on any column",
}


def channel_fields(channel: Item, hides_all: bool = False) -> dict[str, Any]:
    return {
        **channel.naming(),
        "blind": hides_all or is_wholly_blind(channel),
        "is_blind_by_signal": bool(channel["blind"]["above"]),
        "validation": bool(channel["validation"].value),
    }


def _data(channel: Item) -> Item | None:
    """None for a blind channel, whose data must not be touched."""
    if is_wholly_blind(channel):
        return None
    if channel["blind"].is_mapping and channel["data"]["weight"].is_mapping:
        raise channel["blind"].key_mistake("sWeights rest on all events, so a channel that has them can hide none")
    if not channel["data"]:
        raise channel.key_mistake(f"the channel '{channel.key}' has no 'data'", "to do without, write 'blind: true'")
    return channel["data"]


def _blind_weight(channel: Item, is_blind: bool) -> float:
    """The stand-in data need the size of the weights, which only the spec may tell."""
    weight = channel["data"]["weight"]
    if not (is_blind and weight):
        return 1.0
    if not (isinstance(weight.value, int | float) and weight.value > 0):
        hint = "until it is unblinded, write the typical weight Σw²/Σw as a number above 0, as in 'weight: 1.3'"
        raise weight.mistake(f"the channel '{channel.key}' is blind, so its weights are not read", hint)
    check_magnitude(weight, weight.value)
    return float(weight.value)


def observables_of(channel: Item, scope: Scope) -> tuple[Observable, ...]:
    found: list[Observable] = []
    for item in channel["observable"].each():
        if item.value in scope.names.broken:
            raise AlreadyReported
        observable = scope.names.meaning(item.value)
        if not isinstance(observable, Observable):
            hint = suggest(item.value, scope.names.observables) or "declare it, with its range, under 'observables'"
            raise item.mistake(f"unknown observable '{item.value}'", hint)
        if observable in found:
            raise item.mistake(f"the observable '{item.value}' is listed twice")
        found.append(observable)
    return tuple(found)


def build_counting(channel: Item, scope: Scope) -> CountingChannel:
    with Attempts() as attempt:
        counts = None if channel["blind"].is_mapping else attempt(_repeats, channel, scope)
        components = build_components(channel, Setting(channel.key, "counting", axis=Axis(1)), scope)
    built = CountingChannel(**channel_fields(channel), components=components, counts=counts)
    if not channel["blind"].is_mapping:
        return built
    is_blind = bool(blind_bins(channel, built, scope).any())
    return replace(built, blind=is_blind, counts=None if is_blind else _repeats(channel, scope))


def counting_with_table(channel: CountingChannel, table: Table) -> CountingChannel:
    return replace(channel, counts=checked_column(table, channel.outcome, len(channel.fitted_bins), 0))


def _repeats(channel: Item, scope: Scope) -> Floats | None:
    data = _data(channel)
    if data is None:
        return None
    if data["column"]:
        hint = "name a column of counts with 'counts'; to count events, use a binned channel with one bin"
        raise data["column"].key_mistake("'column' holds events, but a counting channel takes counts", hint)
    contents = read_contents(data, Axis(1 if is_histogram(data) else None), scope, "'data'")
    if _fitted_data(data, contents, None).is_weighted:
        hint = "use a binned channel, or add 'weight: 1' to take its content as a count"
        raise data.mistake("this histogram holds weighted events, but a counting channel takes counts", hint)
    return contents.values


def build_binned(channel: Item, scope: Scope) -> BinnedChannel:
    observables = observables_of(channel, scope)
    for x in (x for x in observables if x.values):
        raise channel["observable"].mistake(f"'{x.name}' is discrete, so it has no bins", "make a channel for each")
    templates = [item["template"] for item in component_items(channel) if not item["response"]]
    sources = templates if is_wholly_blind(channel) else [channel["data"], *templates]
    setting = Setting(channel.key, "binned", tuple(observable.name for observable in observables))
    with Attempts() as attempt:
        axis = attempt(read_bins, channel, observables, sources, scope)
        if axis is None and (channel["bins"] or observables):
            raise AlreadyReported
        axis = axis or Axis()
        if channel["bins"].is_mapping:
            axis = merged_axis(channel, component_items(channel), axis, scope)
        source = attempt(_data, channel)
        data = attempt(read_contents, source, axis, scope, "'data'") if source else None
        if axis.size is None:
            axis = axis._replace(size=len(data.values) if data else attempt(_size_of_templates, channel, scope))
        fitted = attempt(fitted_bins, channel["fit_ranges"], axis, scope) if channel["fit_ranges"] else None
        if data and (fitted is not None or not channel["fit_ranges"]) and not channel["blind"].is_mapping:
            data = attempt(_fitted_data, channel["data"], data, fitted)
        components = build_components(channel, setting._replace(axis=axis), scope)
    built = BinnedChannel(
        **channel_fields(channel),
        blind_weight=_blind_weight(channel, is_wholly_blind(channel)),
        components=components,
        bins=axis.size or 1,
        unmerged_bins=axis.unmerged.size if axis.unmerged_edges else None,
        counts=None,
        observable=axis.observable,
        edges=axis.edges,
        observables=tuple(x for x, _ in axis.grid),
        grid={x.name: np.array(along) for x, along in axis.grid},
        fitted=fitted,
        extended=channel["extended"].value is not False,
    )
    if data and channel["blind"].is_mapping:
        hidden = blind_bins(channel, built, scope)
        if not (is_open := built.fitted_bins & ~hidden).any():
            return replace(built, blind=True, blind_weight=_blind_weight(channel, True))
        built = replace(built, blind_bins=hidden if hidden.any() else None)
        data = _fitted_data(channel["data"], data, is_open)
    if not data:
        return built
    squares = data.errors**2 if data.is_weighted and data.errors is not None else None
    return replace(built, counts=data.values, squared_weights=squares, left_out=data.left_out)


def binned_with_table(channel: BinnedChannel, table: Table) -> BinnedChannel:
    (outcome, variance), fitted = headings(channel), channel.fitted_bins
    counts = checked_column(table, outcome, channel.bins, -np.inf if variance in table.names else 0) * fitted
    squares = checked_column(table, variance, channel.bins, 0) * fitted if variance in table.names else None
    return replace(channel, counts=counts, squared_weights=squares, left_out=0, blind_bins=None)


def _fitted_data(data: Item, contents: Contents, fitted: Mask | None) -> Contents:
    """Bins outside the fit ranges are emptied here, so that nothing later can show them."""
    if fitted is not None:
        errors = None if contents.errors is None else np.where(fitted, contents.errors, 0)
        contents = contents._replace(values=np.where(fitted, contents.values, 0), errors=errors)
    if (held := held_histogram(data)) and held.lost_variances and not data["weight"]:
        hint = "fill it with storage Weight, or take its contents as counts with {'file': histogram, 'weight': 1}"
        raise data.mistake("this histogram is weighted or scaled, but it has not kept its variances", hint)
    if data["name"] and contents.errors is not None and not data["weight"]:
        # A bin that was set and not filled has no error.
        counted = np.sqrt(np.abs(contents.values))
        errors = np.where(contents.errors > 0, contents.errors, counted)
        is_weighted = not np.allclose(errors, counted, rtol=_SINGLE_PRECISION, atol=0)
        contents = contents._replace(errors=errors, is_weighted=is_weighted)
    if not contents.is_weighted:
        require(data, contents.values, contents.values >= 0, "a count cannot be negative")
    return contents


def _size_of_templates(channel: Item, scope: Scope) -> int:
    """With neither bins nor data, the first template says how many bins there are."""
    first = next((item for item in component_items(channel) if item["template"]), None)
    if first is None:
        return 1
    if first["response"]:
        return len(read_matrix(first["response"], scope, "a response"))
    if first["template"].is_mapping:
        return len(read_contents(first["template"], Axis(), scope, f"the template of '{first.key}'").values)
    return scope.expression(first["template"]).size or 1


def build_unbinned(channel: Item, scope: Scope) -> UnbinnedChannel:
    observables = observables_of(channel, scope)
    if not observables:
        raise channel.key_mistake(f"the unbinned channel '{channel.key}' needs an 'observable'")
    given = _given(channel, observables, scope)
    names = [column.name for column in (*observables, *given)]
    setting = Setting(channel.key, "unbinned", tuple(names[: len(observables)]), given=tuple(names[len(observables) :]))
    with Attempts() as attempt:
        ranges = attempt(_event_ranges, channel["fit_ranges"], observables, scope) if channel["fit_ranges"] else None
        window = attempt(blind_window, channel, observables, scope) if channel["blind"].is_mapping else None
        outside, inside = split_ranges(ranges or ((observables[0].lower, observables[0].upper),), window or (0, 0))
        is_blind = is_wholly_blind(channel) or not outside
        data = None if is_blind else attempt(_data, channel)
        events = attempt(read_events, data, names, scope) if data else Events([np.empty(0) for _ in names])
        components = build_components(channel, setting, scope)
        simulation = attempt(_simulation, channel["normalise_on"], observables, scope)
    events = without_window(events, window) if window else events
    kept, left_out = fitted_events(events, (*observables, *given), ranges)
    if given and not _total_weight(kept) > 0:
        raise channel["given"].mistake(_NO_ROWS, "to blind such a channel, blind its parameters" if not data else None)
    return UnbinnedChannel(
        **channel_fields(channel, is_blind),
        blind_weight=_blind_weight(channel, is_blind),
        blind_range=window if inside and outside else None,
        components=components,
        observables=observables,
        given=given,
        simulation=simulation,
        events=dict(zip(names, kept.values, strict=True)),
        weights=kept.weights,
        rows=kept.rows,
        fit_ranges=ranges,
        extended=channel["extended"].value is not False,
        left_out=left_out,
    )


def _given(channel: Item, observables: tuple[Observable, ...], scope: Scope) -> tuple[Observable, ...]:
    section, found = channel["given"], list[Observable]()
    for item in section.each():
        if item.value in scope.names.broken:
            raise AlreadyReported
        column = scope.names.meaning(item.value)
        if not isinstance(column, Observable):
            raise item.mistake(f"'{item.value}' is {scope.names.sorts[item.value][0]}, and no given column")
        if column in (*observables, *found):
            raise item.mistake(f"'{item.value}' is listed twice among the channel's observables and given columns")
        found.append(column)
    for key, cause in _NOT_BESIDE_GIVEN.items():
        if found and channel[key]:
            raise channel[key].key_mistake(f"'{key}' cannot stand beside 'given', since {cause}")
    return tuple(found)


def _total_weight(events: Events) -> float:
    return len(events.values[0]) if events.weights is None else events.weights.sum()


def _simulation(source: Item, observables: tuple[Observable, ...], scope: Scope) -> Simulation | None:
    if not source:
        return None
    names = [observable.name for observable in observables]
    kept, _ = fitted_events(read_events(source, names, scope), observables, None)
    if not _total_weight(kept) > 0:
        raise source.mistake("there are no simulated events of positive total weight inside the observables' ranges")
    return Simulation(place=source.place, events=dict(zip(names, kept.values, strict=True)), weights=kept.weights)


def unbinned_with_table(channel: UnbinnedChannel, table: Table) -> UnbinnedChannel:
    (outcome, variance), names = headings(channel), channel.column_names
    squares = checked_column(table, variance, table.size, 0) if variance in table.names else None
    values = [table.numbers(spelled(name, channel.column_names)) for name in names]
    weights = table.numbers(outcome) if outcome in table.names else None
    kept, left_out = fitted_events(Events(values, weights), channel.columns, channel.fit_ranges)
    if channel.given and not _total_weight(kept) > 0:
        raise mistake(None, _NO_ROWS)
    squares = fitted_events(Events(values, squares), channel.columns, channel.fit_ranges)[0].weights
    events = dict(zip(names, kept.values, strict=True))
    return replace(
        channel, events=events, weights=kept.weights, squared_weights=squares, left_out=left_out, blind_range=None
    )


def _event_ranges(item: Item, observables: tuple[Observable, ...], scope: Scope) -> Ranges:
    if len(observables) > 1 or observables[0].values:
        raise item.key_mistake(
            "'fit_ranges' needs a channel with one observable",
            "it must have a range" if observables[0].values else None,
        )
    return read_fit_ranges(item, observables[0].lower, observables[0].upper, scope)
