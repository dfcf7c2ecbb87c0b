"""Bins that are merged until each holds enough background, known well enough."""

from collections.abc import Iterable

import numpy as np

from likespec.arrays import Floats
from likespec.spec.binning import Axis, read_contents, read_errors
from likespec.spec.items import Attempts, Item, require
from likespec.spec.scope import Scope
from likespec.spec.shares import read_share

_ROUNDING = 1e-12  # relative; a sum that should equal a threshold meets it


def merged_axis(channel: Item, components: Iterable[Item], axis: Axis, scope: Scope) -> Axis:
    """`axis` has the bins of `start`."""
    bins = channel["bins"]
    if axis.edges is None:
        raise bins.key_mistake("merging needs bin edges", "give the channel an 'observable', or list them in 'start'")
    least = scope.number(bins["min_background"], "'min_background'") if bins["min_background"] else 0.0
    require(bins["min_background"], least, least >= 0, "'min_background' cannot be negative")
    largest = read_share(bins["max_error"]) if bins["max_error"] else np.inf
    with Attempts() as attempt:
        parts = [attempt(_background, component, axis, scope) for component in components]
    if not (backgrounds := [part for part in parts if part is not None]):
        raise bins.key_mistake(f"bins are merged by their background, but the channel '{channel.key}' has none")
    counts, variances = np.sum(backgrounds, axis=0)
    if bins["max_error"] and not variances.any() and counts.any():
        raise bins["max_error"].key_mistake("'max_error' needs simulation errors, but no background has any")
    edges = axis.edges[kept_edges(counts, variances, least, largest)]
    return axis._replace(size=len(edges) - 1, edges=edges, unmerged_edges=tuple(axis.edges.tolist()))


def kept_edges(counts: Floats, variances: Floats, least: float, largest_error: float) -> list[int]:
    """From the top downwards. What is left at the bottom joins its neighbour."""
    kept, count, variance = [len(counts)], 0.0, 0.0
    for index in reversed(range(len(counts))):
        count, variance = count + counts[index], variance + variances[index]
        generous = count * (1 + _ROUNDING)
        if count > 0 and generous >= least and np.sqrt(variance) <= largest_error * generous:
            kept.append(index)
            count = variance = 0.0
    return [0, *reversed(kept[:-1] or kept)]


def _background(component: Item, axis: Axis, scope: Scope) -> tuple[Floats, Floats] | None:
    """Its counts and their variances at the starting values; None for a signal."""
    name, is_signal = component.intact().key, component.ancestor(1).key == "signal"
    for key in ("response", "error_nuisances", *(() if is_signal else ("yield", "shape"))):
        if component[key]:
            raise component[key].key_mistake(f"bins cannot be merged beside this '{key}' of '{name}'", "list the edges")
    scale = component["scale"]
    if scale.is_mapping or (scale and scope.expression(scale).size is not None):
        raise scale.mistake(f"where bins are merged, the scale of '{name}' must be a single number", "list the edges")
    if not component["template"]:
        return None
    contents = read_contents(component["template"], axis, scope, f"a template whose bins are merged, as of '{name}',")
    if is_signal:
        return None
    errors = read_errors(component["errors"], contents, axis, scope) if component["errors"] else contents.errors
    factor = float(scope.at_start(scope.expression(scale))) if scale else 1.0
    return factor * contents.values, np.zeros_like(contents.values) if errors is None else (factor * errors) ** 2
