"""Matrices in text files: rows of numbers, or a size followed by the entries."""

from collections.abc import Sequence

import numpy as np

from likespec.arrays import Floats
from likespec.data.cells import DecimalMark, decimal_mark, fault_of, is_number, stands_for_number, to_numbers
from likespec.data.layout import SPACES, default_mark, is_comment, separators_in, split_line, without_empty_end
from likespec.problems import Place, mistake

_SAMPLE_LINES = 50


def parse_matrix(text: str, file: str) -> Floats:
    lines = text.split("\n")
    start = next((i for i, line in enumerate(lines) if _is_row(line)), None)
    if start is None:
        raise mistake(None, f"the file '{file}' holds no rows of numbers", "a matrix has no row labels")
    sample = lines[start : start + _SAMPLE_LINES]
    separator = next(iter(separators_in(sample)), SPACES)
    first = without_empty_end(split_line(lines[start], separator))
    if start and len(first) > 1 and _is_faulty_row(lines[start - 1], separator, len(first)):
        start -= 1
    is_size = len(first) == 1 and first[0].isascii() and first[0].isdigit() and len(first[0]) < 10
    if is_size and separator == "," and sum(bool(line.strip()) for line in lines[start + 1 :]) == int(first[0]) ** 2:
        separator = SPACES  # one entry per line, so the commas are decimal
    mark = decimal_mark((cell for line in sample for cell in split_line(line, separator)), default_mark(separator))
    if is_size and any(line.strip() for line in lines[start + 1 :]):
        size, entries = int(first[0]), _entries(lines, start + 1, separator, mark, file, ragged=True)
        if entries.size != size**2:
            message = f"a matrix of size {size} has {size**2} entries, but {entries.size} follow"
            raise mistake(Place(file, start + 1), message)
        return entries.reshape(size, size)
    return _entries(lines, start, separator, mark, file, ragged=False).reshape(-1, len(first))


def _is_row(line: str) -> bool:
    cells = line.replace(";", " ").replace(",", " ").replace("|", " ").replace('"', " ").split(None, 50)[:50]
    if is_comment(line) or not any(map(is_number, cells)):
        return False
    return 2 * sum(map(stands_for_number, cells)) > len(cells) or is_number(cells[0])


def _is_faulty_row(line: str, separator: str, width: int) -> bool:
    """A first row with a bad cell must not be skipped as a title."""
    cells = split_line(line, separator)
    return not is_comment(line) and len(cells) == width and any(map(stands_for_number, filter(None, cells)))


def _entries(lines: Sequence[str], start: int, separator: str, mark: DecimalMark, file: str, *, ragged: bool) -> Floats:
    if mark is DecimalMark.POINT and (entries := _regular_entries(lines[start:], separator)) is not None:
        return entries
    rows: list[Floats] = [np.empty(0)]
    for number, line in enumerate(lines[start:], start + 1):
        cells = without_empty_end(split_line(line, separator))
        if not cells or is_comment(line):
            continue
        row = to_numbers(cells, mark)
        if not np.isfinite(row).all():
            column = int(np.isfinite(row).argmin())
            fault, hint = fault_of(cells[column], mark)
            raise mistake(Place(file, number), f"cell {column + 1} {fault}", hint)
        if not ragged and len(rows) > 1 and len(row) != len(rows[1]):
            raise mistake(Place(file, number), f"this row has {len(row)} entries, but the first has {len(rows[1])}")
        rows.append(row)
    return np.concatenate(rows)


def _regular_entries(lines: Sequence[str], separator: str) -> Floats | None:
    try:
        entries = np.loadtxt(lines, delimiter=None if separator == SPACES else separator, comments=None, ndmin=1)
    except ValueError:
        return None
    return entries.ravel() if np.isfinite(entries).all() else None
