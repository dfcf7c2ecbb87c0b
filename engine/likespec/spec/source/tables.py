"""The tables that a spec names for its loops, sweeps and vector expressions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from likespec.arrays import Mask
from likespec.documents import bindings_of, place_of
from likespec.io.data.files import DataFiles
from likespec.io.data.table import ArrayTable, Table, inline_table
from likespec.problems import InputError, Place, mistake, placed
from likespec.spec.source.placeholders import evaluate_at


def path_in(container: Any, key: str | int, default: Place) -> Path:
    """A path is relative to the file that names it."""
    return Path(place_of(container, key, default).file).parent / container[key]


def open_table(written: Mapping[str, Any], place: Place, files: DataFiles) -> Table:
    with placed(place_of(written, "file" if "file" in written else "columns", place)):
        if "file" in written:
            table = files.table(path_in(written, "file", place), written.get("tree"))
        else:
            table = inline_table(written["columns"], place_of(written, "columns", place))
        return _selected(table, written, place_of(written, "where", place)) if "where" in written else table


def as_mask(condition: Any, size: int, place: Place) -> Mask:
    """Which of `size` rows the value of a `where` keeps."""
    values = np.asarray(condition)
    if values.dtype.kind == "U" or not np.isin(values, (0, 1)).all():
        raise mistake(place, "'where' must be a condition", "write a comparison, as in p.exposure > 0")
    if values.ndim and values.shape != (size,):
        raise mistake(place, f"'where' gives {values.size} answers for {size} rows")
    return np.broadcast_to(values.astype(bool), size)


def _selected(table: Table, written: Mapping[str, Any], place: Place) -> Table:
    bindings = bindings_of(written)

    def value_of(name: str) -> Any:
        if name in bindings and name in table.names:
            raise mistake(place, f"'{name}' is both a column and a variable", f"write $({name}) for the variable")
        return bindings[name] if name in bindings else table.column(name) if table.find(name) else None

    def read(names: Sequence[str]) -> dict[str, Any]:
        return {name: _cells(table, name, rows) for name in names}

    rows = as_mask(evaluate_at(written["where"], place, value_of, lambda: [*table.names, *bindings]), table.size, place)
    return ArrayTable(table.title, table.names, read, place, size=int(rows.sum()), anonymous=table.anonymous)


def _cells(table: Table, name: str, rows: Mask) -> Any:
    try:
        return table.column(name)[rows]
    except InputError:
        return table.numbers(name, rows)  # the bad cells may all be in rows that are left out
