"""`weight: {from, component}`: the sWeights of another spec, matched to a source's rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.problems import Place, listed, suggest
from likespec.spec.columns import Columns
from likespec.spec.earlier import earlier_result, reference_in
from likespec.spec.earlier_records import SWeights, TableRows, Weighting
from likespec.spec.files import paths_of
from likespec.spec.items import Item
from likespec.spec.namespace import Namespace, names_in
from likespec.spec.scope import Scope
from likespec.spec.source.samples import CONDITIONS
from likespec.spec.sources import columns_behind


def _source(weight: Item, names: Namespace) -> tuple[SWeights, TableRows, int]:
    sweights, reference = earlier_result(weight["from"], "sweights", names).sweights, reference_in(weight["from"])
    assert sweights
    if (component := weight["component"]).value not in sweights.components:
        message = f"the sWeights {reference} have no component '{component.value}'"
        raise component.mistake(message, suggest(component.value, sweights.components))
    if sweights.rows is None:
        raise weight.mistake(f"the sWeights {reference} belong to a list of events, and not to the rows of a file")
    return sweights, sweights.rows, sweights.components.index(component.value)


def table_rows(source: Item, measured: Sequence[Item], scope: Scope) -> TableRows:
    """Those that a scope from `open_rows` has selected, of which the expressions `measured` are taken."""
    assert scope.columns
    table, selected = scope.columns.table, scope.columns.rows
    paths = paths_of(source["file"], scope.names.files) if source["file"] else ()
    places = tuple(Place(str(path), within=source["tree"].value) for path in paths)
    return TableRows(
        sources=places or (replace(source["columns"].place, within=None),),
        size=table.size,
        columns=frozenset(name for item in measured for name in columns_behind(item, table, scope.names)),
        chosen=None if selected is None else np.flatnonzero(selected),
    )


def matched_sweights(weight: Item, rows: TableRows, names: Namespace) -> tuple[Mask, Floats]:
    """Which of the rows have a weight, and their weights."""
    sweights, theirs, component = _source(weight, names)
    subject = f"the sWeights {reference_in(weight['from'])}"
    if not rows.has_table_of(theirs):
        files = listed(" in ".join(filter(None, (source.within, source.file))) for source in theirs.sources)
        raise weight.mistake(f"{subject} belong to the rows of another table, {files}", "read the same file in both")
    has_weight = np.isin(rows.numbers, theirs.numbers, kind="table")
    if len(has_weight) and not has_weight.any():
        raise weight.mistake(f"{subject} belong to none of the rows that are selected here")
    return has_weight, sweights.weights[np.searchsorted(theirs.numbers, rows.numbers[has_weight]), component]


def with_sweights(weight: Item, scope: Scope, rows: TableRows) -> tuple[Scope, TableRows, Floats]:
    """The scope is narrowed to the rows that have a weight, so that the cells of the others need not be numbers."""
    assert scope.columns
    has_weight, weights = matched_sweights(weight, rows, scope.names)
    rows, selected = rows.only(has_weight), np.zeros(rows.size, dtype=bool)
    selected[rows.numbers] = True
    return Scope(scope.names, columns=Columns(scope.columns.table, selected)), rows, weights


def weighting(data: Item, rows: TableRows, slots: Indices | None, names: Namespace) -> Weighting:
    """For the events that a channel fits. `slots` are their bins, if it has bins."""
    weight = data["weight"]
    sweights, theirs, component = _source(weight, names)
    events, reference = np.searchsorted(theirs.numbers, rows.numbers), reference_in(weight["from"])
    if rows.columns and rows.columns <= theirs.columns:
        message = f"the sWeights {reference} were made from {listed(sorted(rows.columns))}, so they cannot weight it"
        raise weight.mistake(message, "sWeights hold only for variables that are independent of the fitted ones")
    found = Weighting(
        sweights=sweights,
        component=component,
        events=events,
        slots=np.arange(len(events)) if slots is None else slots,
        words=f"the sWeights of '{weight['component'].value}' from {reference}",
    )
    conditions = [data[key].value for key in CONDITIONS if data[key] and len(events) < len(theirs.numbers)]
    cut_on = [name for condition in conditions for name in names_in(str(condition))]
    if shared := sorted(theirs.columns & {*rows.columns, *cut_on}):
        note = (
            f"the events of '{data.ancestor(1).key}' are chosen or measured by {listed(shared)}, from which their "
            "sWeights were made. The background cancels only if, in each component, they do not depend on it"
        )
        return replace(found, notes=(note,))
    return found
