"""Sections and tables as the Markdown of a pull request. Users' text stays text."""

import re
from collections.abc import Iterable

from likespec.report.sections import Formula, Section, filled_columns, one_line
from likespec.report.tables import Cell, Table

# An underscore inside a word is plain, and common in names.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])")
_STARTS_A_BLOCK = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[-+=])")
# Forges turn these into links and notifications even where they are escaped, but not across a word joiner.
_LINKED = re.compile(r"(@|#(?=\d)|:(?=//|\w+:)|www(?=\.))", re.IGNORECASE)


def escaped(text: str) -> str:
    inline = _MARKUP.sub(r"\\\g<0>", one_line(text).strip())
    return _STARTS_A_BLOCK.sub(r"\1\\\2", _LINKED.sub(r"\1&NoBreak;", inline))


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text)
    return f"{fence}{padding}{one_line(text)}{padding}{fence}"


def _cell(cell: Cell) -> str:
    return _code(cell) if isinstance(cell, Formula) and cell and "|" not in cell else escaped(str(cell))


def table_markdown(table: Table) -> str:
    header, rows = filled_columns(table)
    if not rows:
        return ""
    titles = list(map(escaped, header)) or [""] * len(rows[0])
    lines = [titles, ["---"] * len(titles), *(list(map(_cell, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def sections_markdown(sections: Iterable[Section]) -> str:
    blocks = []
    for position, (heading, paragraphs, tables) in enumerate(sections):
        blocks.append(f"{'###' if position else '##'} {escaped(heading)}")
        blocks += [_code(text) if isinstance(text, Formula) else escaped(text) for text in paragraphs]
        blocks += map(table_markdown, tables)
    return "\n\n".join(filter(None, blocks))
