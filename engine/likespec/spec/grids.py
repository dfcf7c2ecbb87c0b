"""Bins in several observables: those of a binned channel, and those of a histogram shape."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from likespec.arrays import Floats
from likespec.spec.binning import (
    Axis,
    check_edges,
    equal_bins,
    histogram_title,
    nested_contents,
    read_axis,
    stored_grid,
    written_axis,
)
from likespec.spec.events import is_histogram
from likespec.spec.items import Attempts, Item, counted
from likespec.spec.limits import check_bins
from likespec.spec.observables import edges_around
from likespec.spec.scope import Scope
from likespec.spec.types import Observable


def read_bins(channel: Item, observables: Sequence[Observable], sources: Iterable[Item], scope: Scope) -> Axis:
    """Those of a binned channel, in any number of observables."""
    if len(observables) < 2:
        return read_axis(channel, observables[0] if observables else None, sources, scope)
    if channel["fit_ranges"]:
        raise channel["fit_ranges"].key_mistake("'fit_ranges' needs a channel with one observable")
    if (item := channel["bins"]).is_mapping:
        raise item.key_mistake("bins are merged along one observable, but this channel has several")
    if item:
        entries = _one_for_each(item, observables)
    elif histogram := next(filter(is_histogram, sources), None):
        entries = [Item(edges, histogram.place) for edges in _stored_edges(histogram, observables, scope)]
    else:
        raise channel["observable"].mistake("a channel in several observables needs 'bins', with an entry for each")
    with Attempts() as attempt:
        axes = [attempt(written_axis, entry, x, (), scope) for entry, x in zip(entries, observables, strict=True)]
    grid = grid_axis(observables, [np.asarray(axis.edges) for axis in axes])
    check_bins(item or channel, grid.size or 0)
    return grid._replace(overflow=bool(channel["overflow"].value))


def grid_axis(observables: Sequence[Observable], edges: Sequence[Floats]) -> Axis:
    grid = tuple((x, tuple(along.tolist())) for x, along in zip(observables, edges, strict=True))
    return Axis(math.prod(len(along) - 1 for along in edges), grid=grid)


def _one_for_each(item: Item, observables: Sequence[Observable]) -> list[Item]:
    if not item.is_list or len(item.value) != len(observables):
        names = ", ".join(x.name for x in observables)
        hint = "each is a number of equal bins or a list of edges, as in [5, [0, 1, 3]]"
        raise item.mistake(f"'{item.key}' needs one entry for each of {names}", hint)
    return list(item)


def _stored_edges(source: Item, observables: Sequence[Observable], scope: Scope) -> list[Floats]:
    edges = stored_grid(source, scope)[1] or []
    if len(edges) != len(observables):
        found, needed = counted(len(edges), "axis", "axes"), counted(len(observables), "observable")
        raise source["name"].mistake(f"{histogram_title(source)} has {found}, but there are {needed}")
    return edges


def histogram_edges(body: Item, observables: Sequence[Observable], scope: Scope) -> list[Floats]:
    """As written, or those of a ROOT histogram, or else equal bins over the ranges, and one for each discrete value."""
    source = body["contents"]
    if body["edges"]:
        entries = _one_for_each(body["edges"], observables)
    elif is_histogram(source):
        return _stored_edges(source, observables, scope)
    else:
        contents = stored_grid(source, scope)[0] if source.is_mapping else nested_contents(source, scope, "'contents'")
        if contents is None or contents.ndim != len(observables):
            hint = "give 'edges', or write a list of lists with the first observable outermost"
            raise source.mistake("these contents do not show how many bins each observable has", hint)
        entries = [Item(size, source.place) for size in contents.shape]
    with Attempts() as attempt:
        return [attempt(_edges, entry, x, scope) for entry, x in zip(entries, observables, strict=True)]


def _edges(item: Item, x: Observable, scope: Scope) -> Floats:
    if (written := scope.constants(item, "'edges'")).ndim:
        check_edges(item, written)
        return written
    return (
        discrete_edges(item, x, float(written)) if x.values else np.asarray(equal_bins(item, float(written), x).edges)
    )


def discrete_edges(item: Item, x: Observable, bins: float) -> Floats:
    assert x.values
    if bins != len(x.values) or np.diff(x.values).min() < 0:
        hint = "list them in rising order, with a bin for each, or give 'edges'"
        raise item.mistake(f"these bins do not follow the {len(x.values)} values of '{x.name}'", hint)
    return edges_around(x.values)
