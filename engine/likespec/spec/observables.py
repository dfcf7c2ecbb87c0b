"""Observables, continuous or discrete, and the columns that channels are conditional on."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from likespec.arrays import Floats
from likespec.spec.items import Item, require
from likespec.spec.limits import check_count
from likespec.spec.namespace import OBSERVABLE, Namespace
from likespec.spec.scope import Scope
from likespec.spec.types import Observable

MAX_VALUES = 100  # of a discrete observable; each is a term of the normalisation


def build_observable(entry: Item, scope: Scope) -> Observable:
    if not (item := entry["values"]):
        lower, upper = scope.interval(entry["range"] or entry, infinite=True)
        return Observable(**entry.naming(), lower=lower, upper=upper)
    if entry["range"]:
        raise item.key_mistake("an observable has either a 'range' or 'values'")
    values = np.atleast_1d(scope.constants(item, "a value of an observable"))
    check_count(item, len(values), MAX_VALUES, "values")
    if len(values) < 2:
        raise item.mistake("a discrete observable needs at least two values")
    is_first = np.isin(np.arange(len(values)), np.unique(values, return_index=True)[1])
    require(item, values, is_first, "each value may be listed only once")
    return Observable(
        **entry.naming(), lower=float(values.min()), upper=float(values.max()), values=tuple(values.tolist())
    )


def declare_given(channels: Item, names: Namespace) -> Iterator[Item]:
    """A given column that is not declared is an observable over the whole line. Yields those that are new."""
    for item in (item for channel in channels for item in channel["given"].each() if isinstance(item.value, str)):
        if item.value not in names.sorts:
            names.sorts[item.value] = [OBSERVABLE]
            yield item


def given_column(item: Item) -> Observable:
    return Observable(name=item.value, place=item.place, lower=-math.inf, upper=math.inf)


def edges_around(values: Sequence[float]) -> Floats:
    """A bin for each value of a discrete observable."""
    rising = sorted(values)
    padded = np.array([2 * rising[0] - rising[1], *rising, 2 * rising[-1] - rising[-2]])
    return (padded[1:] + padded[:-1]) / 2
