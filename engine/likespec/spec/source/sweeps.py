"""The points of a sweep."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from likespec.documents import LocatedDict, place_of
from likespec.io.data.files import DataFiles
from likespec.io.data.table import Table
from likespec.io.registry import Memo, open_patchset
from likespec.problems import Place, Problems, mistake
from likespec.spec.source import rows
from likespec.spec.source.limits import MAX_SWEEP_POINTS
from likespec.spec.source.placeholders import tidy
from likespec.spec.source.rows import Row, Variable
from likespec.spec.source.tables import open_table, path_in

if TYPE_CHECKING:
    from likespec.io.pyhf.patchset import Patchset

TableFinder = Callable[[str, Place], Table]


def sweep_points(
    sweep: LocatedDict, used: Collection[str], find_table: TableFinder, files: DataFiles, memo: Memo
) -> list[Row]:
    """Every combination of the variables' values. `used` are the names that the spec mentions."""
    problems, variables = Problems(), []
    for name, source in sweep.items():
        place = place_of(sweep, name, sweep.place)
        with problems.collecting(place):
            if isinstance(source, str):
                variable = _from_table(name, find_table(source, place), None, used, place)
            elif not isinstance(source, dict):
                variable = rows.list_variable(name, source)
            elif "patchset" in source:
                variable = _from_patchset(name, open_patchset(path_in(source, "patchset", place), files, memo))
            else:
                variable = _from_table(name, open_table(source, place, files), source.get("column"), used, place)
            if variable.size == 0:
                raise mistake(place, f"the sweep has no values for '{name}'")
            variables.append(variable)
    problems.raise_any()
    return rows.rows_at(variables, rows.combinations(variables, MAX_SWEEP_POINTS, sweep.place))


def _from_table(name: str, table: Table, column: str | None, used: Collection[str], place: Place) -> Variable:
    rows.check_row_count(table.size, MAX_SWEEP_POINTS, place)
    names_a_column = any(word.startswith(f"{name}.") for word in used)
    if column is None and len(table.names) == 1 and table.find(name) and not names_a_column:
        column = name
    return rows.table_variable(name, table, used) if column is None else rows.list_variable(name, table.column(column))


def _from_patchset(name: str, patchset: "Patchset") -> Variable:
    values = [patchset.values(patch) for patch in patchset.names]
    columns = {f"{name}.{label}": [tidy(row[i]) for row in values] for i, label in enumerate(patchset.labels)}
    return Variable(name, len(values), {name: list(patchset.names), **columns})
