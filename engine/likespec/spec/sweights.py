"""`weight: {from, component}`: the sWeights of another spec, matched to a source's rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.expressions import Node, constant
from likespec.io.data.table import Table
from likespec.problems import InputError, Place, listed, suggest
from likespec.spec.columns import Columns
from likespec.spec.earlier import earlier_result, reference_in
from likespec.spec.earlier_records import SWeights, TableRows, Weighting
from likespec.spec.files import paths_of
from likespec.spec.items import Item
from likespec.spec.namespace import Namespace
from likespec.spec.scope import Scope
from likespec.spec.source.samples import CONDITIONS
from likespec.spec.sources import columns_behind, open_table, per_row

_CUT_THERE = "make the cut in the spec that gives the weights; rows that it leaves out are left out here"
_BEYOND_CHANCE = 5.0  # standard deviations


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
    is_kept = np.isin(theirs.numbers, rows.numbers, kind="table")
    if not is_kept.all():
        _check_cuts(weight.ancestor(1), theirs, subject, names)
        _check_yields(weight, sweights, is_kept)
    return has_weight, sweights.weights[is_kept, component]


def _check_cuts(source: Item, theirs: TableRows, subject: str, names: Namespace) -> None:
    """The other components cancel only in a sum over the whole range of the fitted variables."""
    table = open_table(source, names)
    for condition in filter(None, (source[key] for key in CONDITIONS)):
        shared = theirs.columns.intersection(columns_behind(condition, table, names))
        if shared and _depends_on(condition, shared, table, theirs, names):
            message = f"this cuts on {listed(sorted(shared))}, from which {subject} were made"
            raise condition.mistake(f"{message}, so the other components would not cancel", _CUT_THERE)


def _check_yields(weight: Item, sweights: SWeights, is_kept: Mask) -> None:
    """A cut that follows the fitted variables under another name leaves a component a negative yield on one side."""
    weights, shares, entries = sweights.weights, sweights.shares, sweights.entries
    for side, words in ((is_kept, "selected"), (~is_kept, "left out")):
        yields = weights[side].sum(axis=0)
        # A few events may all miss a narrow peak, so their own squares can understate the scatter.
        variance = np.maximum((weights[side] ** 2).sum(axis=0), side.sum() * (weights**2).mean(axis=0))
        half = sweights.share_slopes.mT @ shares
        slopes = (side @ sweights.share_slopes - (half + half.mT) @ yields) @ (weights.T @ weights)
        variance += (slopes * (sweights.covariance[np.ix_(entries, entries)] @ slopes)).sum(axis=0)
        for at in np.flatnonzero(yields < -_BEYOND_CHANCE * np.sqrt(variance)):
            message = (
                f"the sWeights of '{sweights.components[at]}' add up to {yields[at]:.4g} ± {variance[at] ** 0.5:.2g} "
                f"in the rows that are {words} here, so the cut depends on the variables from which they were made"
            )
            raise weight.mistake(message, _CUT_THERE)


def _depends_on(condition: Item, columns: frozenset[str], table: Table, rows: TableRows, names: Namespace) -> bool:
    """Among these rows. A cut that they all pass, such as the other spec's own, selects the same after a shuffle."""
    is_among = np.isin(np.arange(table.size), rows.numbers, kind="table")
    views = Columns(table, is_among), _Shuffled(table, is_among, columns)
    try:
        plain, shuffled = (per_row(condition, Scope(names, columns=view)) for view in views)
    except InputError:  # it needs array columns, or holds only for the rows that another condition leaves
        return True
    return not np.array_equal(plain, shuffled)


class _Shuffled(Columns):
    """Some of the columns are dealt out to other rows, all in the same way."""

    def __init__(self, table: Table, rows: Mask, shuffled: frozenset[str]) -> None:
        super().__init__(table, rows)
        self._shuffled, self._order = shuffled, np.random.default_rng(0).permutation(self.size)

    def node(self, name: str, *, may_be_text: bool = False) -> Node:
        node = super().node(name, may_be_text=may_be_text)
        return constant(node.value[self._order]) if self.table.find(name) in self._shuffled else node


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
    if shared := sorted(theirs.columns & rows.columns):
        note = (
            f"the events of '{data.ancestor(1).key}' are measured by {listed(shared)}, from which their "
            "sWeights were made. The background cancels only if, in each component, they do not depend on it"
        )
        return replace(found, notes=(note,))
    return found
