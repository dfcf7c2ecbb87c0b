"""Events, from a list or from the columns of a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.io.data.files import is_hepdata
from likespec.io.data.python_objects import HeldHistogram
from likespec.problems import suggest
from likespec.spec.earlier_records import TableRows
from likespec.spec.items import Attempts, Item, counted
from likespec.spec.limits import check_magnitude
from likespec.spec.matrices import dimensions, read_matrix
from likespec.spec.ntuples import Ntuples, may_hold_trees
from likespec.spec.scope import Scope
from likespec.spec.sources import open_rows, per_row
from likespec.spec.sweights import matched_sweights, table_rows, with_sweights
from likespec.spec.types import Observable

Ranges = tuple[tuple[float, float], ...]


class Events(NamedTuple):
    values: list[Floats]  # for each observable
    weights: Floats | None = None
    rows: TableRows | None = None


def read_events(
    data: Item, observables: list[str], scope: Scope, weighted_by: tuple[str, ...] = ("weight", "reweight")
) -> Events:
    if not data.is_mapping:
        return Events(_listed(data, observables, scope))
    if data["counts"] or is_histogram(data):
        binned = data["counts"] or data["name"]
        raise binned.key_mistake(f"'{binned.key}' gives bin contents, but events are needed here", "write 'column'")
    if data["name"] and data["column"]:
        raise data["name"].key_mistake("'name' and 'column' both say what to read", "keep 'column'")
    return read_columns(data, column_items(data, observables), scope, weighted_by)


def read_columns(
    data: Item, wanted: Sequence[Item], scope: Scope, weighted_by: tuple[str, ...] = ("weight", "reweight")
) -> Events:
    ntuples = may_hold_trees(data) and Ntuples.of(scope.names)
    if ntuples and ntuples.has_arrays(data, wanted) and (booking := ntuples.book(data, wanted)):
        events = Events(*ntuples.events(booking))
        check_magnitude(data["weight"], events.weights)
        if data["weight"].is_mapping:
            assert events.rows and events.weights is not None
            kept, sweights = matched_sweights(data["weight"], events.rows, scope.names)
            return Events([x[kept] for x in events.values], sweights * events.weights[kept], events.rows.only(kept))
        return events if data["weight"] or data["reweight"] else events._replace(weights=None)
    factors = [data[key] for key in weighted_by if data[key]]
    rows = open_rows(data, scope.names, [*wanted, *factors])
    origin, weights = table_rows(data, wanted, rows), None
    if factors and factors[0].is_mapping:
        rows, origin, weights = with_sweights(factors.pop(0), rows, origin)
    with Attempts() as attempt:
        values = [attempt(_column, item, rows) for item in wanted]
        parts = [attempt(per_row, factor, rows) for factor in factors]
    for factor, part in zip(factors, parts, strict=True):
        check_magnitude(factor, weights := part if weights is None else weights * part)
    return Events(values, weights, origin)


def is_root(source: Item) -> bool:
    return any(str(entry.value).lower().endswith(".root") for entry in source["file"].each())


def held_histogram(source: Item) -> HeldHistogram | None:
    return held if isinstance(held := source["file"].value, HeldHistogram) else None


def is_histogram(source: Item) -> bool:
    """Whether it names one that knows its bin edges."""
    if not source["name"]:
        return False
    return bool(is_root(source) or held_histogram(source) or is_hepdata(Path(str(source["file"].value))))


def _listed(data: Item, observables: list[str], scope: Scope) -> list[Floats]:
    if len(observables) == 1:
        return [np.atleast_1d(scope.constants(data, "an event"))]
    if data.is_list and not len(data.value):
        return [np.empty(0) for _ in observables]
    rows = read_matrix(data, scope, "a list of events in several observables")
    if rows.shape[1] != len(observables):
        raise data.mistake(f"each event needs {len(observables)} numbers, but the data have {dimensions(rows)}")
    return list(np.ascontiguousarray(rows.T))


def column_items(data: Item, observables: list[str]) -> list[Item]:
    """What to read for each observable. A column that is not named is the observable's own name, with no key."""
    column = data["column"] or data["name"]
    if column and not column.is_mapping:
        if len(column.each()) != len(observables):
            given, needed = counted(len(column.each()), "column"), counted(len(observables), "observable")
            raise column.mistake(f"this names {given}, but the channel has {needed}")
        return column.each()
    for entry in column:
        if entry.key not in observables:
            raise entry.key_mistake(f"the channel has no observable '{entry.key}'", suggest(entry.key, observables))
    return [column[name] or Item(name, data.place) for name in observables]


def _column(item: Item, rows: Scope) -> Floats:
    assert rows.columns
    if item.key is None:
        return item.read(rows.columns.table.numbers, item.value, rows.columns.rows)
    return per_row(item, rows)


def read_fit_ranges(item: Item, lower: float, upper: float, scope: Scope) -> Ranges:
    """Rising and disjoint pieces of [lower, upper]; those that touch become one."""
    with Attempts() as attempt:
        pieces = [(attempt(scope.interval, entry, infinite=True), entry) for entry in item]
    if not pieces:
        raise item.mistake("'fit_ranges' needs at least one range")
    ranges: list[tuple[float, float]] = []
    for (start, end), entry in sorted(pieces, key=lambda piece: piece[0]):
        if start < lower or end > upper:
            raise entry.mistake(f"this fit range reaches outside the channel's range [{lower:.10g}, {upper:.10g}]")
        if ranges and start < ranges[-1][1]:
            raise entry.mistake(f"this fit range overlaps [{ranges[-1][0]:.10g}, {ranges[-1][1]:.10g}]")
        ranges.append((ranges.pop()[0] if ranges and start == ranges[-1][1] else start, end))
    return tuple(ranges)


def split_ranges(ranges: Ranges, window: tuple[float, float]) -> tuple[Ranges, Ranges]:
    """Their parts outside the window, and those inside it."""
    low, high = window
    outside = [piece for start, end in ranges for piece in ((start, min(end, low)), (max(start, high), end))]
    inside = [(max(start, low), min(end, high)) for start, end in ranges]
    return tuple((a, b) for a, b in outside if a < b), tuple((a, b) for a, b in inside if a < b)


def without_window(events: Events, window: tuple[float, float]) -> Events:
    """The rest no longer know their rows, whose numbers would tell how many were dropped."""
    is_open = (events.values[0] < window[0]) | (events.values[0] > window[1])
    return Events(
        [values[is_open] for values in events.values], None if events.weights is None else events.weights[is_open]
    )


def fitted_events(events: Events, observables: tuple[Observable, ...], fit_ranges: Ranges | None) -> tuple[Events, int]:
    """With the number outside the observables' ranges. That between fit ranges is hidden, like the events."""
    in_range = _inside_ranges(events, observables, None)
    kept = _inside_ranges(in_range, observables, fit_ranges) if fit_ranges else in_range
    return kept, len(events.values[0]) - len(in_range.values[0])


def _inside_ranges(events: Events, observables: tuple[Observable, ...], fit_ranges: Ranges | None) -> Events:
    inside: Mask = np.ones(len(events.values[0]), dtype=bool)
    for values, observable in zip(events.values, observables, strict=True):
        ranges = fit_ranges or ((observable.lower, observable.upper),)
        inside &= np.logical_or.reduce([(start <= values) & (values <= end) for start, end in ranges])
        if observable.values:
            inside &= np.isin(values, observable.values)
    if inside.all():
        return events
    weights = None if events.weights is None else events.weights[inside]
    return Events([values[inside] for values in events.values], weights, events.rows and events.rows.only(inside))
