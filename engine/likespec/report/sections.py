"""A document of headings, paragraphs and tables, and its form in a terminal."""

import itertools
import textwrap
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from likespec.report.numbers import text_of
from likespec.report.tables import Table
from likespec.report.terminal import printable, table_lines

_WIDTH, _NARROW = 118, 45


class Formula(str):
    """A paragraph or a cell that is mathematics. It is its own plain text, and also knows its LaTeX."""

    latex: str

    def __new__(cls, text: str, latex: str = "") -> "Formula":
        formula = super().__new__(cls, text)
        formula.latex = latex
        return formula


class Section(NamedTuple):
    heading: str
    paragraphs: list[str]
    tables: list[Table]


def one_line(text: str) -> str:
    return printable(text.replace("\n", " "))


def filled_columns(table: Table) -> Table:
    """The table with text in every cell, and without the columns that are empty."""
    rows = [[cell if isinstance(cell, str) else text_of(cell) for cell in row] for row in table.rows]
    kept = [index for index, column in enumerate(zip(*rows, strict=True)) if any(column)]
    return Table([table.header[i] for i in kept] if table.header else (), [[row[i] for i in kept] for row in rows])


def sections_text(sections: Iterable[Section]) -> str:
    blocks = []
    for heading, paragraphs, tables in sections:
        blocks.append(f"{one_line(heading)}\n{'═' * min(len(heading), _WIDTH)}")
        blocks += map(_paragraph, paragraphs)
        for header, rows in map(filled_columns, tables):
            lines = table_lines(Table(header, list(_wrapped([[one_line(str(cell)) for cell in row] for row in rows]))))
            blocks.append("\n".join(f"  {line}" for line in lines))
    return "\n\n".join(filter(None, blocks))


def _wrapped(rows: list[list[str]]) -> Iterator[tuple[str, ...]]:
    """The widest columns give way until the table fits, or until they are narrow."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    fitting = (most for most in range(_WIDTH, _NARROW, -1) if sum(min(w, most) + 2 for w in widths) <= _WIDTH)
    most = next(fitting, _NARROW)
    for row in rows:
        cells = ([cell] if len(cell) <= most else _lines(cell, most) for cell in row)
        yield from itertools.zip_longest(*cells, fillvalue="")


def _lines(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def _paragraph(text: str) -> str:
    if isinstance(text, Formula):
        return f"    {one_line(text)}"
    return "\n".join(_lines(one_line(text), _WIDTH))
