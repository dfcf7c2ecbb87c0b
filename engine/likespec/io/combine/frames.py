"""Histograms in a pandas frame that is saved as CSV or Parquet."""

import json
from contextlib import suppress

import numpy as np

from likespec.io.combine.lines import is_number
from likespec.io.data.table import Histogram, Table
from likespec.problems import mistake, suggest

_SUMS = ("sum_w", "sum_ww")


class Frame:
    """The last level of its index is the bin. Bins are in the order of the rows, whatever their labels."""

    def __init__(self, table: Table) -> None:
        levels = [table.column(name).tolist() for name in _index(table)[:-1]]
        if not levels or not table.size:
            raise mistake(None, f"{table.title} needs rows, and the columns of an index, a bin, 'sum_w' and 'sum_ww'")
        self._table, self._is_numeric = table, [not isinstance(level[0], str) for level in levels]
        self._rows: dict[str, list[int]] = {}
        for row, labels in enumerate(zip(*levels, strict=True)):
            self._rows.setdefault(":".join(map(label, labels)), []).append(row)

    def _key(self, name: str) -> str:
        words = name.partition(",")[0].split(":")
        words += ["nominal"] * (len(words) == len(self._is_numeric) - 1)
        if len(words) == len(self._is_numeric):
            pairs = zip(words, self._is_numeric, strict=True)
            words = [label(float(word)) if is_numeric and is_number(word) else word for word, is_numeric in pairs]
        return ":".join(words)

    def has(self, name: str) -> bool:
        return self._key(name) in self._rows

    def histogram(self, name: str) -> Histogram:
        table, key, written = self._table, self._key(name), name.partition(",")[2]
        if key not in self._rows:
            raise mistake(None, f"{table.title} has no rows '{key}'", suggest(key, self._rows))
        columns = written.split(":") if written else _SUMS
        if len(columns) != 2:
            raise mistake(None, f"'{name}' must end with two columns", "write them as in ',sum_w:sum_ww'")
        rows = self._rows[key]
        contents, variances = (table.numbers(column)[rows] for column in columns)
        if (variances < 0).any():
            raise mistake(table.place_of_row(rows[variances.argmin()]), "a sum of squares cannot be negative")
        return Histogram(contents, np.sqrt(variances), np.arange(len(rows) + 1.0))


def _index(table: Table) -> tuple[str, ...]:
    """The columns that pandas names in a Parquet file's metadata, or else all but the last two."""
    with suppress(LookupError, TypeError, ValueError, RecursionError):
        names = tuple(json.loads(table.metadata[b"pandas"])["index_columns"])
        if names and all(isinstance(name, str) for name in names):
            return names
    return table.names[:-2]


def label(cell: float | str) -> str:
    return cell if isinstance(cell, str) else f"{cell:.15g}"
