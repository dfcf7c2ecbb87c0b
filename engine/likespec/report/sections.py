"""A document of headings, paragraphs and tables, and its form in a terminal."""

import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from likespec.inference.result import Table
from likespec.report.numbers import text_of
from likespec.report.terminal import printable, table_lines

_WIDTH = 118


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
            lines = table_lines(Table(header, [[one_line(str(cell)) for cell in row] for row in rows]))
            blocks.append("\n".join(f"  {line}" for line in lines))
    return "\n\n".join(filter(None, blocks))


def _paragraph(text: str) -> str:
    if isinstance(text, Formula):
        return f"    {one_line(text)}"
    return textwrap.fill(one_line(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
