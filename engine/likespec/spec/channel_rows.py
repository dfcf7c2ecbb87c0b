"""Where a finished channel's data lie: the rows of a table, with the sWeights that they carry, or stored counts."""

from dataclasses import replace

import numpy as np

from likespec.arrays import Indices, Mask
from likespec.io.events.histograms import bin_numbers
from likespec.spec.earlier_records import StoredCounts, TableRows
from likespec.spec.events import fitted_events, read_events
from likespec.spec.files import unread_paths
from likespec.spec.items import Item
from likespec.spec.scope import Scope
from likespec.spec.source.samples import CONDITIONS
from likespec.spec.sweights import weighting
from likespec.spec.types import BinnedChannel, Channel, UnbinnedChannel


def with_rows(channel: Channel, data: Item, scope: Scope, is_wanted: bool) -> Channel:
    """Few specs need the rows behind a histogram, which are many, so they are looked up again for those."""
    has_sweights, slots = data["weight"].is_mapping, None
    if channel.hides_data or not (_holds_events(data) and (is_wanted or has_sweights)):
        return channel
    if isinstance(channel, BinnedChannel):
        rows, slots = _rows_in_bins(channel, channel.fitted_bins, data, scope)
        channel = replace(channel, rows=rows)
    if has_sweights and channel.rows:
        return replace(channel, weighting=weighting(data, channel.rows, slots, scope.names))
    return channel


def selected_rows(channel: Channel, data: Item, scope: Scope, hidden: bool) -> TableRows | None:
    """Those that a channel hides, or else those that it shows. No channel may keep them: they count hidden events."""
    if not _holds_events(data):
        return None
    if channel.rows:
        return channel.rows
    if isinstance(channel, BinnedChannel):
        return _rows_in_bins(channel, channel.fitted_bins & (channel.hidden_bins == hidden), data, scope)[0]
    if not isinstance(channel, UnbinnedChannel):
        return None
    events, _ = fitted_events(read_events(data, channel.column_names, scope, ()), channel.columns, channel.fit_ranges)
    low, high = channel.blind_range or (-np.inf, np.inf)
    return events.rows and events.rows.only(((low <= events.values[0]) & (events.values[0] <= high)) == hidden)


def template_rows(channel: Channel, template: Item, scope: Scope) -> TableRows | None:
    if not (isinstance(channel, BinnedChannel) and _holds_events(template)):
        return None
    return _rows_in_bins(channel, np.ones(channel.bins, dtype=bool), template, scope)[0]


def stored_as(data: Item) -> StoredCounts | None:
    if not (data["file"] and (data["name"] or data["counts"])):
        return None
    files = tuple(path.resolve() for path in unread_paths(data["file"]))
    return files, *(str(data[key].value) for key in ("name", "counts", *CONDITIONS))


def _holds_events(data: Item) -> bool:
    return data.is_mapping and not (data["name"] or data["counts"])


def _rows_in_bins(
    channel: BinnedChannel, bins: Mask, data: Item, scope: Scope
) -> tuple[TableRows | None, Indices | None]:
    """Of its data or of a template, with the bin of each."""
    if not channel.grid and channel.edges is None:
        return None, None
    grid = channel.grid or {channel.observable.name if channel.observable else "": np.asarray(channel.edges)}
    events = read_events(data, list(grid), scope, ("weight",) * data["weight"].is_mapping)
    entry = data.ancestor(1 if data.key == "data" else 3)
    slots = bin_numbers(events.values, list(grid.values()), bool(entry["overflow"].value))
    is_inside = np.isin(slots, np.flatnonzero(bins))
    return events.rows and events.rows.only(is_inside), slots[is_inside]
