"""The sums of a source's weights in each bin, whatever sort of file holds its events."""

import math
from collections.abc import Sequence

import numpy as np

from likespec.arrays import Floats
from likespec.io.events.histograms import bin_numbers
from likespec.spec.events import read_columns
from likespec.spec.items import Item
from likespec.spec.ntuples import Booking, Ntuples, may_hold_trees
from likespec.spec.scope import Scope
from likespec.spec.source.samples import NOMINAL_WEIGHT


def booking_of(
    source: Item, columns: Sequence[Item], edges: Sequence[Floats], overflow: bool, scope: Scope
) -> Booking | None:
    """There are `edges` for each column. None if the source is no tree of events."""
    if not may_hold_trees(source):
        return None
    along = tuple(tuple(axis.tolist()) for axis in edges)
    return Ntuples.of(scope.names).book(source, columns, along, overflow)


def event_sums(source: Item, columns: Sequence[Item], edges: Sequence[Floats], overflow: bool, scope: Scope) -> Floats:
    """S[0, r, b] = Σw′ and S[1, r, b] = Σ(w′ − w)², as described at likespec.io.events.histograms.Request."""
    if booking := booking_of(source, columns, edges, overflow, scope):
        return Ntuples.of(scope.names).sums(booking)
    events = read_columns(source, columns, scope)
    bins, size = bin_numbers(events.values, edges, overflow), math.prod(len(axis) - 1 for axis in edges) + 1
    weights = np.ones(len(bins)) if events.weights is None else events.weights
    nominal = read_columns(source, columns, scope, (NOMINAL_WEIGHT,)).weights if source[NOMINAL_WEIGHT] else None
    shifts = weights if nominal is None else weights - nominal
    sums = np.array([[np.bincount(bins, terms, size)] for terms in (weights, shifts**2)], dtype=float)
    sums[..., -1] = np.count_nonzero(bins == size - 1)
    return sums
