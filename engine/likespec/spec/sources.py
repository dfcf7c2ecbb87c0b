"""Tables that a channel names: their rows, and expressions of their columns."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, evaluate, is_text
from likespec.expressions.graph import topological
from likespec.io.data.joined_table import JoinedTable
from likespec.io.data.table import UNNAMED_ROW, Table, inline_table
from likespec.problems import mistake, suggest
from likespec.spec.columns import Columns
from likespec.spec.files import paths_of
from likespec.spec.items import Attempts, Item, counted
from likespec.spec.namespace import Namespace, names_in
from likespec.spec.scope import Scope
from likespec.spec.source.samples import CHANNEL_WHERE, CONDITIONS, SAMPLE_WHERE


def open_rows(source: Item, names: Namespace, needed: Iterable[Item]) -> Scope:
    """The rows that `where` selects. The columns behind the `needed` expressions are read in one pass."""
    table = open_table(source, names)
    names.uses.update(dict.fromkeys(("column", name) for name in table.names))
    conditions = [source[key] for key in CONDITIONS if source[key]]
    wanted = dict.fromkeys(name for item in (*conditions, *needed) for name in columns_behind(item, table, names))
    source.read(table.load, wanted)
    scope, rows = Scope(names, columns=Columns(table)), np.ones(table.size if conditions else 0, dtype=bool)
    for condition in conditions:
        selected = per_row(condition, scope)
        hint = "write a comparison, such as x > 0"
        require_rows(condition, scope, selected, (selected == 0) | (selected == 1), "must be true or false", hint)
        rows = rows.copy()
        rows[rows.nonzero()] = selected != 0
        scope = Scope(names, columns=Columns(table, rows))
    return scope


def open_table(source: Item, names: Namespace) -> Table:
    if source["columns"]:
        return inline_table(source["columns"].value, source["columns"].place)
    if not source["file"]:
        raise source.mistake("a table is needed here: {file: ...} or {columns: {...}}")
    paths = paths_of(source["file"], names.files)
    with Attempts() as attempt:
        tables = [attempt(entry.read, names.files.table, path, source["tree"].value) for path, entry in paths.items()]
    return tables[0] if len(tables) == 1 else source["file"].read(JoinedTable, tables)


def columns_behind(item: Item, table: Table, names: Namespace) -> list[str]:
    """The columns that an expression needs, directly or through definitions, as the table spells them."""

    def mentioned(name: str) -> tuple[str, ...]:
        return definition.mentions if (definition := names.definitions.get(name)) else ()

    if not isinstance(item.value, str):
        return []
    whole = named_column(item, table, names)
    candidates = [whole] if whole else topological(names_in(item.value), mentioned)
    free = (name for name in candidates if whole or (name not in names.nodes and name not in names.definitions))
    return [heading for name in free if name not in item.bindings and (heading := item.read(table.find, name))]


def named_column(item: Item, table: Table, names: Namespace) -> str | None:
    """A value that is just a column's name is that column, even if it reads like an expression: 'mass (GeV)'."""
    name = item.value
    if not isinstance(name, str) or table.anonymous:
        return None
    names.meaning(name)
    could_be_another = name in names.definitions or name in item.bindings
    return None if could_be_another and not _asks_for_column(item) else item.read(table.find, name)


def _asks_for_column(item: Item) -> bool:
    """Under 'column' and 'column_errors' the keys are the user's names, and say nothing."""
    return item.key in ("column", "counts") and item.ancestor(1).key not in ("column", "column_errors")


def per_row(item: Item, scope: Scope) -> Floats:
    """One finite number for each selected row, from a column, a constant or an expression of them."""
    columns = scope.columns
    if columns and (name := named_column(item, columns.table, scope.names)):
        return item.read(columns.table.numbers, name, columns.rows)
    node = scope.anything(item, f"'{item.key}'" if isinstance(item.key, str) else "a column")
    if is_text(node):
        raise item.mistake("this is text, but a number is needed")
    if columns and node.size is None:
        check_constant(item, node, columns.table)
    size = columns.size if columns else node.size or 1
    check_rows(item, node.size, size)
    values = np.asarray(evaluate(node), dtype=float)
    values = values if values.ndim else np.full(size, values)
    require_rows(item, scope, values, np.isfinite(values), "must be a finite number")
    return values


def check_constant(item: Item, node: Node, table: Table) -> None:
    """Refuse what has the same value in every row, where that cannot be meant."""
    if _asks_for_column(item):
        hint = suggest(item.value, table.names)
        raise item.mistake(f"'{item.value}' names no column, and would give every row the same value", hint)
    if item.key in (SAMPLE_WHERE, CHANNEL_WHERE) and not evaluate(node):
        hint = "to keep rows of a loop, it may use only the variables of 'for' and 'sweep'"
        raise item.mistake("this 'where' names no column, and would select no event", hint)


def check_rows(item: Item, size: int | None, rows: int) -> None:
    if size is not None and size != rows:
        length = counted(size, "entry", "entries")
        raise item.mistake(f"'{item.key}' has {length}, but the data have {counted(rows, 'row')}")


def require_rows(item: Item, scope: Scope, values: Floats, valid: Any, rule: str, hint: str | None = None) -> None:
    """Refuse the first row that is not valid. The message stands at the expression, and names the row."""
    if np.all(valid):
        return
    index = int(np.argmin(valid))
    subject = f"'{item.key}'" if isinstance(item.key, str) else "this"
    if scope.columns and scope.columns.table.is_secret:
        raise item.mistake(f"{subject} {rule}, but is not in {scope.columns.table.title} ({UNNAMED_ROW})", hint)
    place = scope.columns.place_of_row(index) if scope.columns else None
    if place is None:
        row = f"row {index + 1}"
    elif place.within:
        row = place.within.rpartition(", ")[2] + (f" of {place.file}" if place.file != item.place.file else "")
    else:
        row = f"line {place.line} of {replace(place, line=None)}"
    raise mistake(item.entry(index).place, f"{subject} {rule}, but it is {values[index]:.10g} in {row}", hint)
