"""Results as CSV."""

import csv
import io
from collections.abc import Iterator, Mapping
from typing import Any

from likespec.inference.fields import leaves, plain, pruned
from likespec.inference.result import Result
from likespec.inference.swept import SweptResult
from likespec.report.terminal import printable


def results_csv(results: Mapping[str, Result]) -> str:
    """A row for each point of a sweep; without a sweep, a row for each value."""
    swept = {name: result for name, result in results.items() if isinstance(result, SweptResult)}
    if swept:
        rows = _point_rows(swept)
    else:
        rows = [["inference", "field", "value"]]
        rows += [[name, *field] for name, result in results.items() for field in _fields(result)]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()


def _point_rows(results: Mapping[str, SweptResult]) -> list[list[Any]]:
    points = next(iter(results.values())).points
    rows: list[list[Any]] = [list(points[0].at), *(list(point.at.values()) for point in points)]
    for name, result in results.items():
        fields = [dict(_fields(point.result)) for point in result.points]
        titles = list(dict.fromkeys(title for cells in fields for title in cells))
        titles.sort(key=lambda title: title in ("notes", "reason"))
        rows[0] += [f"{name}.{title}" for title in titles]
        for row, cells in zip(rows[1:], fields, strict=True):
            row += map(cells.get, titles)
    return rows


def _fields(result: Result) -> Iterator[tuple[str, Any]]:
    for name, value in pruned(plain(result), "csv").items():
        if name == "notes":
            yield name, "; ".join(value)
        elif name != "kind":
            yield from ((".".join(map(str, keys)), leaf) for keys, leaf in leaves(value, (name,)))


def _cell(value: Any) -> Any:
    """A spreadsheet takes text that starts with one of these signs for a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = printable(value).replace("\n", " ")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
