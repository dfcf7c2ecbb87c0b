"""Tables as text for a person."""

from likespec.report.numbers import text_of
from likespec.report.tables import Table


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
