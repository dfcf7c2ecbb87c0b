"""Parquet tables, through pyarrow."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from likespec.io.data.table import ONE_PER_ROW, ArrayTable, Table
from likespec.io.data.text import reading
from likespec.problems import Place, mistake


class ParquetFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._reading = partial(reading, path, "the Parquet file", pa.ArrowException)
        with self._reading():
            # An open file, because pyarrow would take some names for URLs.
            self._file = pq.ParquetFile(pa.OSFile(str(path)))

    def close(self) -> None:
        self._file.close(force=True)

    def table(self) -> Table:
        with self._reading():
            schema, size = self._file.schema_arrow, self._file.metadata.num_rows
        table = ArrayTable(f"'{self._path}'", schema.names, self._columns, Place(str(self._path)), size=size)
        table.metadata = schema.metadata or {}
        return table

    def _columns(self, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        with self._reading():
            for name in names:
                if pa.types.is_nested(kind := self._file.schema_arrow.field(name).type):
                    message = f"column '{name}' of '{self._path}' holds values of type {kind}"
                    raise mistake(None, message, ONE_PER_ROW)
            table = self._file.read(columns=list(names), use_threads=False)
            return {name: decoded(table[name]).to_numpy() for name in names}


def decoded(column: Any) -> Any:
    """Converted as it is, a dictionary-encoded column would lose its nulls."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
