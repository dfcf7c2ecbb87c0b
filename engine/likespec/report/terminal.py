"""Results as text for a person."""

from collections.abc import Mapping

from likespec.inference.result import Failure, Result, Table
from likespec.inference.swept import SweptResult, point_name
from likespec.report.numbers import text_of
from likespec.report.sweep_text import point_notes, point_tables


def printable(text: str) -> str:
    """Users' text without the control characters that could steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def table_lines(table: Table) -> list[str]:
    if not table.rows:
        return []
    rows = [[text_of(cell) for cell in row] for row in table.rows]
    columns = [_on_plus_minus(list(column)) for column in zip(*rows, strict=True)]
    if table.header:
        columns = [
            [title, "─" * max(map(len, [title, *column])), *column]
            for title, column in zip(table.header, columns, strict=True)
            if any(column)
        ]
    widths = [max(map(len, column)) for column in columns]
    padded = [[cell.ljust(width) for cell in column] for column, width in zip(columns, widths, strict=True)]
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def _on_plus_minus(column: list[str]) -> list[str]:
    """Line a column of values with errors up on its ± signs."""
    if not any(" ± " in cell for cell in column):
        return column
    lengths = [len(cell.partition(" ± ")[0]) for cell in column]
    longest = max(lengths)
    return [" " * (longest - length) + cell if cell else "" for cell, length in zip(column, lengths, strict=True)]


def result_text(name: str, result: Result) -> str:
    if isinstance(result, SweptResult):
        return _swept_text(name, result)
    method = getattr(result, "method", None)
    lines = [f"{name}: {result.kind}" + (f" ({method})" if method else "")]
    if isinstance(result, Failure):
        lines.append(f"  FAILED: {result.reason}")
    for table in result.tables():
        lines += [f"  {line}" for line in table_lines(table)] + [""] * bool(table.rows)
    lines += [f"  note: {note}" for note in result.notes]
    return printable("\n".join(lines).rstrip())


def _swept_text(name: str, result: SweptResult) -> str:
    points, tables = result.points, point_tables(result.points)
    if tables is None:
        return "\n\n".join(result_text(f"{name} at {point_name(point.at)}", point.result) for point in points)
    methods = sorted({getattr(point, "method", None) or "" for point in points} - {""})
    lines = [f"{name}: {result.kind}" + (f" ({', '.join(methods)})" if methods else "")]
    for caption, table in tables.items():
        lines += [f"  {line}" for line in [caption, *table_lines(table)] if line] + [""]
    lines += [f"  {line}" for line in point_notes(points)]
    return printable("\n".join(lines).rstrip())


def results_text(title: str | None, results: Mapping[str, Result]) -> str:
    parts = [printable(title)] if title else []
    return "\n\n".join([*parts, *(result_text(name, result) for name, result in results.items())])
