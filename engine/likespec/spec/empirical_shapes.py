"""The data behind the shapes `histogram` and `kde`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.spec.binning import Axis, check_edges, nested_contents, read_axis, read_contents, stored_grid
from likespec.spec.events import read_events
from likespec.spec.grids import discrete_edges, grid_axis, histogram_edges
from likespec.spec.items import Item, counted, require
from likespec.spec.scope import Scope
from likespec.spec.types import Observable

MAX_KERNEL_CELLS = 5000  # places two bandwidths apart that hold events


def read_histogram(body: Item, observables: Sequence[Observable], scope: Scope) -> dict[str, Any]:
    """In several observables, `edges` is a tuple. A plain list of contents leaves out those that are discrete."""
    source, continuous = body["contents"], [x for x in observables if not x.values]
    if (len(observables) == 1 and continuous) or (len(continuous) == 1 and not _has_rows(body, scope)):
        return _histogram_in_one(body, continuous[0], scope)
    if len(observables) == 1 and not body["edges"]:
        edges = [discrete_edges(source, observables[0], len(read_contents(source, Axis(), scope, "'contents'").values))]
    elif len(observables) == 1:
        return _histogram_in_one(body, observables[0], scope)
    else:
        edges = histogram_edges(body, observables, scope)
    return {"contents": _contents(source, histogram_axis(tuple(edges), observables), scope), "edges": tuple(edges)}


def histogram_axis(edges: Floats | tuple[Floats, ...], observables: Sequence[Observable]) -> Axis:
    """Of a histogram that has been read."""
    if isinstance(edges, tuple):
        return grid_axis(observables, edges)._replace(owner="the histogram")
    observable = next((x for x in observables if not x.values), observables[0])
    return Axis(len(edges) - 1, edges, observable, owner="the histogram")


def _has_rows(body: Item, scope: Scope) -> bool:
    source = body["contents"]
    stored = stored_grid(source, scope)[0] if source.is_mapping else nested_contents(source, scope, "'contents'")
    return any(entry.is_list for entry in body["edges"].each()) or (stored is not None and stored.ndim > 1)


def _contents(source: Item, axis: Axis, scope: Scope) -> Floats:
    contents = read_contents(source, axis, scope, "'contents'").values
    flat = Item(contents, source.place) if axis.grid else source
    require(flat, contents, contents >= 0, "a shape cannot be negative")
    return contents


def _histogram_in_one(body: Item, observable: Observable, scope: Scope) -> dict[str, Any]:
    source = body["contents"]
    edges: Floats | None
    if body["edges"]:
        edges = scope.constants(body["edges"], "'edges'")
        check_edges(body["edges"], edges)
    else:
        edges = read_axis(body, None, [source], scope).edges
    axis = Axis(None if edges is None else len(edges) - 1, edges, observable, owner="the histogram")
    contents = _contents(source, axis, scope)
    if edges is None:
        if np.isinf(observable.upper - observable.lower):
            raise source.mistake("this histogram has no finite range to divide into equal bins", "give 'edges'")
        edges = np.linspace(observable.lower, observable.upper, len(contents) + 1)
    return {"contents": contents, "edges": edges}


def read_kernel_estimate(body: Item, observable: Observable, scope: Scope) -> dict[str, Any]:
    (events,), weights, _ = read_events(body["events"], [observable.name], scope)
    if body["weights"]:
        weights = _listed_weights(body, len(events), scope)
    weights = np.ones(len(events)) if weights is None else weights
    inside = (observable.lower <= events) & (events <= observable.upper) & (weights != 0)
    events, weights = events[inside], weights[inside]
    if not weights.sum() > 0:
        raise body["events"].mistake(
            f"there are no events of positive total weight in the range of '{observable.name}'"
        )
    item = body["bandwidth"]
    bandwidth = scope.number(item, "a bandwidth") if item else _silverman(events, weights)
    if not bandwidth > 0:
        if item:
            raise item.mistake(f"a bandwidth must be above 0, but it is {bandwidth:.10g}")
        raise body["events"].mistake("these events have no spread to take a bandwidth from", "give 'bandwidth'")
    if len(np.unique(np.round(events / (2 * bandwidth)))) > MAX_KERNEL_CELLS:
        message = f"a bandwidth of {bandwidth:.4g} gives more than the limit of {MAX_KERNEL_CELLS} separate peaks"
        raise (item or body["events"]).mistake(message, "give a larger 'bandwidth'")
    return {"events": events, "weights": weights, "bandwidth": bandwidth}


def _listed_weights(body: Item, size: int, scope: Scope) -> Floats:
    item = body["weights"]
    if body["events"].is_mapping:
        raise item.key_mistake("'weights' is for events that are listed", "give the source a 'weight'")
    weights = np.atleast_1d(scope.constants(item, "a weight"))
    if len(weights) != size:
        raise item.mistake(f"this gives {counted(len(weights), 'weight')} for {counted(size, 'event')}")
    return weights


def _silverman(events: Floats, weights: Floats) -> float:
    """Silverman, Density Estimation (1986), equation 3.31, with the effective number of events."""
    sizes = np.abs(weights)
    deviation = np.sqrt(np.cov(events, aweights=sizes, ddof=0)) if np.ptp(events) else 0.0
    low, high = np.quantile(events, [0.25, 0.75], weights=sizes, method="inverted_cdf")
    spread = min(deviation, (high - low) / 1.34) or deviation
    return float(0.9 * spread * (weights.sum() ** 2 / (weights**2).sum()) ** -0.2)
