"""Text tables, read block by block so that memory holds only the columns asked for."""

import csv
import io
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from likespec.arrays import Floats, Mask
from likespec.io.data.cells import DecimalMark, is_number, to_numbers
from likespec.io.data.layout import SPACES, cell_reader, find_layout, is_comment, split_line, without_empty_end
from likespec.io.data.summaries import summary_rows
from likespec.io.data.table import SOLE_COLUMN, Table
from likespec.io.data.text import MIB, check_size, encoding_of, open_text
from likespec.problems import InputError, Place, mistake, suggest

MAX_TABLE_BYTES = 4096 * MIB
MAX_LINE_CHARACTERS = 1_000_000
LAYOUT_LINES = 300
_BLOCK_CHARACTERS = 2**18

# The lines on which the rows of a block start, and one array of numbers or list of cells per column.
_Block = tuple[Sequence[int], Sequence[Any]]


class TextTable(Table):
    def __init__(self, path: Path, sheet: str | None = None) -> None:
        """`sheet` is the comma-separated text that stands for a workbook."""
        check_size(path, MAX_TABLE_BYTES)
        self._path, self._is_sheet = path, sheet is not None
        self._open = partial(open_text, path, encoding_of(path)) if sheet is None else partial(io.StringIO, sheet)
        with self._open() as stream:
            self._head = self._next_text(stream, 1).split("\n", LAYOUT_LINES)[:LAYOUT_LINES]
        self._layout = layout = find_layout(self._head, str(path), None if sheet is None else ",")
        self._tail: deque[tuple[int, str]] = deque(maxlen=2)  # the last blocks, each after its first line's number
        self._summaries: set[int] = set()
        self._commented_rows: set[int] = set()
        self._header = layout.names or (SOLE_COLUMN,)
        self._lines: list[Sequence[int]] | None = None
        self.mark = layout.mark
        title = f"'{path}'" if sheet is None else f"the first sheet of '{path}'"
        super().__init__(title, filter(None, self._header), anonymous=layout.names is None)

    @property
    def notes(self) -> list[str]:
        if not self._commented_rows:
            return []
        if self.is_secret:
            return [f"the rows of '{self._path.name}' that start with # are left out as comments"]
        first, *others = sorted(self._commented_rows)
        more = f", as are {len(others)} more" if others else ""
        return [f"the row on line {first} of '{self._path.name}' starts with #, so it is left out as a comment{more}"]

    def numbers(self, name: str, rows: Mask | None = None) -> Floats:
        self.load([name])
        for i in sorted(self._summaries):
            if rows is None or rows[i]:
                message = "this row looks like a total, an average or another summary of the others, not like data"
                hint = "remove it or leave it out with 'where'; if it is data, rename or move it"
                raise mistake(self.place_of_row(i), message, hint)
        return super().numbers(name, rows)

    @property
    def size(self) -> int:
        return sum(map(len, self._lines_of_rows()))

    def place_of_row(self, i: int) -> Place:
        return Place(str(self._path), next(islice(chain.from_iterable(self._lines_of_rows()), i, None)))

    def _lines_of_rows(self) -> list[Sequence[int]]:
        if self._lines is None:
            self._lines = [lines for lines, _ in self._blocks([0], as_numbers=False)]
        return self._lines

    def _no_column(self, name: str) -> InputError:
        if name in self._layout.surplus_names:
            width = self._layout.width
            return mistake(None, f"the header of {self.title} names '{name}', but its rows end after cell {width}")
        message = f"{self.title} has no column '{name}' in its header on line {self._layout.header_line}"
        return mistake(None, message, suggest(name, self.names))

    def _read(self, names: Sequence[str]) -> Mapping[str, Floats]:
        lines_of_rows = []
        parts: list[list[Floats]] = [[np.empty(0)] for _ in names]
        for lines, columns in self._blocks([self._header.index(name) for name in names], as_numbers=True):
            lines_of_rows.append(lines)
            for part, column in zip(parts, columns, strict=True):
                part.append(column if isinstance(column, np.ndarray) else to_numbers(column, self.mark))
        self._lines = lines_of_rows
        if self._commented_rows and not self.size:
            place = Place(str(self._path), min(self._commented_rows))
            raise mistake(place, "every row starts with #, and so is a comment", 'write such a label in quotes: "#1"')
        numbers = {name: np.concatenate(parts.pop(0)) for name in names}
        in_use = {self._header.index(name): values for name, values in (self._numbers | numbers).items()}
        self._summaries.update(summary_rows(self._rows_at_ends(), in_use))
        return numbers

    def _rows_at_ends(self) -> dict[int, list[str]]:
        """The cells of the first and last rows, by index. A row that takes several lines is left out."""
        tail = (enumerate(text.removesuffix("\n").split("\n"), line) for line, text in self._tail)
        texts = dict([*enumerate(self._head, 1), *deque(chain.from_iterable(tail), LAYOUT_LINES)])
        blocks = self._lines_of_rows()
        forwards = enumerate(chain.from_iterable(blocks))
        backwards = zip(range(self.size - 1, -1, -1), chain.from_iterable(map(reversed, blocks[::-1])), strict=True)
        lines = sorted({*islice(forwards, LAYOUT_LINES), *islice(backwards, LAYOUT_LINES)})
        rows = {i: split_line(texts[line], self._layout.separator) for i, line in lines if line in texts}
        return {i: cells for i, cells in rows.items() if len(cells) >= len(self._header)}

    def _cells(self, name: str) -> Iterator[str]:
        for _, (cells,) in self._blocks([self._header.index(name)], as_numbers=False):
            yield from cells

    def _next_text(self, stream: TextIO, line: int) -> str:
        text = stream.read(_BLOCK_CHARACTERS)
        rest_of_line = stream.readline(MAX_LINE_CHARACTERS)
        if len(text) - text.rfind("\n") - 1 + len(rest_of_line) >= MAX_LINE_CHARACTERS:
            place = Place(str(self._path), line + text.count("\n"))
            raise mistake(place, f"the line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
        if "\0" in text:
            place = Place(str(self._path), line + text.count("\n", 0, text.index("\0")))
            raise mistake(place, "this is not text: it holds a zero byte")
        return text + rest_of_line

    def _blocks(self, indices: Sequence[int], *, as_numbers: bool) -> Iterator[_Block]:
        line = self._layout.lines_before_rows + 1
        self._tail.clear()
        with self._open() as stream:
            for _ in range(line - 1):
                stream.readline()
            while text := self._next_text(stream, line):
                count = text.count("\n") + (not text.endswith("\n"))
                self._tail.append((line, text))
                if text.strip():
                    columns = self._regular_numbers(text, count, indices) if as_numbers else None
                    columns = columns or self._regular_cells(text, count, indices)
                    if columns:
                        yield range(line, line + count), columns
                    else:
                        block, count = self._row_by_row(text, stream, line, indices)
                        yield block
                line += count

    def _regular_numbers(self, text: str, count: int, indices: Sequence[int]) -> Sequence[Any] | None:
        if self.mark is DecimalMark.MIXED or (self.mark is DecimalMark.COMMA and self._layout.separator == ","):
            return None
        if self.mark is DecimalMark.COMMA:
            text = text.replace(".", "?").replace(",", ".")
        return self._regular(text, count, indices, float)

    def _regular_cells(self, text: str, count: int, indices: Sequence[int]) -> Sequence[Any] | None:
        arrays = None if '"' in text else self._regular(text, count, indices, object)
        columns = [[cell.strip() for cell in array.tolist()] for array in arrays or ()]
        return columns if columns and "" not in columns[0] else None

    def _regular(self, text: str, count: int, indices: Sequence[int], kind: type) -> list[NDArray[Any]] | None:
        """The columns of a block in which every line is a full row; None for any other block."""
        lines = text.split("\n")
        if ("#" in text and any(map(is_comment, lines))) or text.count('"') % 2:
            return None
        # With `usecols` NumPy would let short and long rows pass, so the other cells are kept as one character.
        fields = [(f"c{i}", kind if i in indices else "U1") for i in range(self._layout.width)]
        delimiter = None if self._layout.separator == SPACES else self._layout.separator
        try:
            rows = np.loadtxt(lines, dtype=fields, delimiter=delimiter, comments=None, quotechar='"', ndmin=1)
        except ValueError:
            return None
        unnamed_are_empty = all(i in indices or not any(rows[f"c{i}"]) for i in range(len(self._header), len(fields)))
        return [rows[f"c{i}"].copy() for i in indices] if len(rows) == count and unnamed_are_empty else None

    def _row_by_row(self, text: str, stream: TextIO, first: int, indices: Sequence[int]) -> tuple[_Block, int]:
        """Also returns the number of lines taken: a quoted cell may run on past the block's end."""
        lines = text.removesuffix("\n").split("\n")
        taken = 0

        def source() -> Iterator[str]:
            nonlocal taken
            for line in chain(lines, iter(lambda: stream.readline(MAX_LINE_CHARACTERS), "")):
                taken += 1
                if is_comment(line):
                    self._check_comment(line, first + taken - 1)
                yield "" if is_comment(line) else line.rstrip(" \n") + "\n"

        reader = cell_reader(source(), self._layout.separator)
        starts: list[int] = []
        rows = []
        while taken < len(lines):
            start = first + taken
            try:
                cells = next(reader)
            except csv.Error as error:
                raise mistake(Place(str(self._path), start), f"the quotes in this row are broken: {error}") from None
            if any(cells) or len(cells) == len(self._header) == 1:  # "" is the empty cell of a single column
                if not self._is_sheet:  # a sheet's cells cannot slip, and may have remarks beside them
                    self._check_length(cells, start)
                starts.append(start)
                rows.append(cells)
        return (starts, [[row[i] for row in rows] for i in indices]), taken

    def _check_comment(self, text: str, line: int) -> None:
        """A comment with the cells of a row may be data that were struck out, or data whose label starts with #."""
        for row in (text, text.lstrip().lstrip("#")):
            cells = split_line(row, self._layout.separator)
            fits = len(without_empty_end(cells)) <= len(self._header) <= len(cells)
            if fits and any(is_number(cell.lstrip("# ")) for cell in cells):
                self._commented_rows.add(line)

    def _check_length(self, cells: Sequence[str], line: int) -> None:
        expected = len(self._header)
        if len(cells) != expected and (len(cells) < expected or len(without_empty_end(cells)) > expected):
            noun = "cell" if len(cells) == 1 else "cells"
            hint = "a cell is missing or the file is cut short" if len(cells) < expected else None
            message = f"this row has {len(cells)} {noun}, but the table has {expected} columns"
            raise mistake(Place(str(self._path), line), message, hint)
