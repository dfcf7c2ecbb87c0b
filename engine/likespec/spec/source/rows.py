"""The rows over which a loop or a sweep runs."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from likespec.arrays import Indices
from likespec.documents import Bindings
from likespec.io.data.table import Table
from likespec.problems import InputError, Place, mistake, suggest
from likespec.spec.source.placeholders import as_text, evaluate_at, fill_text, tidy
from likespec.spec.source.tables import as_mask

T = TypeVar("T")

# Evaluating a condition is counted as the copying of this many values.
COST_OF_A_CONDITION = 100


class Row(NamedTuple):
    bindings: dict[str, float | str]
    note: str  # tells the row from the others in a message


@dataclass(frozen=True, slots=True)
class Variable:
    """A variable's values: under its own name for a list, and under NAME.column for a table."""

    name: str
    size: int
    columns: Mapping[str, Sequence[float | str]]

    def row(self, index: int, key: str | None) -> Row:
        values = {name: column[index] for name, column in self.columns.items()}
        return Row(values, f"{key} = {as_text(values[key])}" if key else f"{index + 1} of {self.name}")

    def telling_column(self) -> str | None:
        if self.name in self.columns:
            return self.name
        return next((name for name, column in self.columns.items() if len(set(column)) == self.size), None)


def list_variable(name: str, values: Any) -> Variable:
    return Variable(name, len(values), {name: [tidy(value) for value in values]})


def table_variable(name: str, table: Table, used: Collection[str]) -> Variable:
    """A column with a bad cell is a mistake only if it is among the `used` names, and is otherwise left out."""
    prefix = f"{name}."
    wanted = sorted(word.removeprefix(prefix) for word in used if word.startswith(prefix))
    columns = {}
    for column in dict.fromkeys([*table.names, *filter(table.find, wanted)]):
        try:
            columns[prefix + column] = [tidy(cell) for cell in table.column(column).tolist()]
        except InputError:
            if column in wanted:
                raise
    return Variable(name, table.size, columns)


def named_table(name: str, tables: Mapping[str, T], place: Place) -> T:
    if name not in tables:
        hint = suggest(name, tables) or "name it under 'tables', or write a list in [...]"
        raise mistake(place, f"unknown table '{name}'", hint)
    return tables[name]


def check_row_count(count: int, limit: int, place: Place) -> None:
    if count > limit:
        raise mistake(place, f"this runs over {count:,} rows, more than the limit of {limit:,}")


def combinations(variables: Sequence[Variable], limit: int, place: Place) -> list[Indices]:
    """Each variable's row in every combination. The last variable changes fastest."""
    stride = count = math.prod(variable.size for variable in variables)
    check_row_count(count, limit, place)
    indices = []
    for variable in variables:
        stride //= max(variable.size, 1)
        indices.append(np.arange(count) // max(stride, 1) % max(variable.size, 1))
    return indices


def keep_where(
    condition: str,
    place: Place,
    variables: Sequence[Variable],
    indices: list[Indices],
    outer: Bindings,
    spend: Callable[[int], None],
) -> list[Indices]:
    """The combinations for which the condition holds, found for all at once. `spend` hears of the work first."""
    columns = {
        name: (column, index)
        for variable, index in zip(variables, indices, strict=True)
        for name, column in variable.columns.items()
    }

    def value_of(name: str) -> Any:
        return np.array(columns[name][0])[columns[name][1]] if name in columns else outer.get(name)

    if len(indices[0]) == 0:
        return indices
    try:
        text = fill_text(condition, outer, place)
    except InputError:
        # A $(...) of the loop's own variables makes another text for each row.
        spend(len(indices[0]) * COST_OF_A_CONDITION)
        answers = [_holds(condition, {**outer, **row.bindings}, place) for row in rows_at(variables, indices)]
    else:
        spend(len(indices[0]) // 10)
        answers = evaluate_at(text, place, value_of, lambda: [*columns, *outer])
    kept = as_mask(answers, len(indices[0]), place)
    return [index[kept] for index in indices]


def _holds(condition: str, bindings: Bindings, place: Place) -> Any:
    return evaluate_at(fill_text(condition, bindings, place), place, bindings.get, lambda: list(bindings))


def rows_at(variables: Sequence[Variable], indices: Sequence[Indices]) -> list[Row]:
    keys = [variable.telling_column() for variable in variables]
    rows = []
    for combination in zip(*(index.tolist() for index in indices), strict=True):
        parts = list(map(Variable.row, variables, combination, keys))
        bindings = {name: value for part in parts for name, value in part.bindings.items()}
        rows.append(Row(bindings, ", ".join(part.note for part in parts)))
    return rows
