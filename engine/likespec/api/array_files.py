"""The per-event and per-sample arrays of results, as a Parquet file for each inference."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from likespec.inference.result import Result
from likespec.inference.swept import SweptResult
from likespec.outputs import check_folder, check_output, replacing
from likespec.problems import Place, mistake
from likespec.report.figure_files import make_folder


def _path(folder: Path, inference: str) -> Path:
    return folder / f"{quote(inference, safe='')}.parquet"


def check_arrays(folder: Path, inferences: Iterable[str], inputs: Sequence[Path], outputs: Collection[Path]) -> None:
    """Which results have arrays is known only after the run, so the file of each must be free. `outputs` are real."""
    check_folder(folder)
    for path in (_path(folder, name) for name in inferences):
        if Path(os.path.realpath(path)) in outputs:
            raise mistake(Place(str(path)), "the arrays of an inference would replace this file", "name another file")
        if os.path.lexists(path):
            check_output(path, inputs)


def write_arrays(results: Mapping[str, Result], folder: Path, inputs: Sequence[Path]) -> list[Path]:
    import pyarrow.parquet as pq

    tables = {name: table for name, result in results.items() if (table := _table(result)) is not None}
    check_arrays(folder, tables, inputs, ())
    make_folder(folder)
    for name, table in tables.items():
        with replacing(_path(folder, name), inputs) as stream:
            pq.write_table(table, stream)
    return [_path(folder, name) for name in tables]


def _table(result: Result) -> Any:
    """The points of a sweep follow each other, with their coordinates in the columns `at.NAME`."""
    import pyarrow as pa

    if not isinstance(result, SweptResult):
        return pa.table(dict(result.arrays)) if result.arrays else None
    # A coordinate that is text at any point is text at all, since a column has one type.
    texts = {name for point in result.points for name, value in point.at.items() if isinstance(value, str)}
    tables = []
    for point in result.points:
        if (table := _table(point.result)) is not None:
            for position, (name, value) in enumerate(point.at.items()):
                column = pa.repeat(str(value) if name in texts else float(value), len(table))
                table = table.add_column(position, f"at.{name}", column)
            tables.append(table)
    return pa.concat_tables(tables, promote_options="permissive") if tables else None
