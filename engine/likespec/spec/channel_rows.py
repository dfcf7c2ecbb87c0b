"""The rows of a table that a finished channel fits, and the sWeights that they carry."""

from dataclasses import replace

import numpy as np

from likespec.io.events.histograms import bin_numbers
from likespec.spec.events import read_events
from likespec.spec.items import Item
from likespec.spec.scope import Scope
from likespec.spec.sweights import weighting
from likespec.spec.types import BinnedChannel, Channel


def with_rows(channel: Channel, data: Item, scope: Scope, is_wanted: bool) -> Channel:
    """Few specs need the rows behind a histogram, which are many, so they are looked up again for those."""
    has_sweights, slots = data["weight"].is_mapping, None
    if channel.hides_data or not data.is_mapping or data["name"] or data["counts"] or not (is_wanted or has_sweights):
        return channel
    if isinstance(channel, BinnedChannel) and (channel.grid or channel.edges is not None):
        grid = channel.grid or {channel.observable.name if channel.observable else "": np.asarray(channel.edges)}
        events = read_events(data, list(grid), scope)
        slots = bin_numbers(events.values, list(grid.values()), bool(data.ancestor(1)["overflow"].value))
        is_fitted = np.isin(slots, np.flatnonzero(channel.fitted_bins))
        channel, slots = replace(channel, rows=events.rows and events.rows.only(is_fitted)), slots[is_fitted]
    if has_sweights and channel.rows:
        return replace(channel, weighting=weighting(data, channel.rows, slots, scope.names))
    return channel
