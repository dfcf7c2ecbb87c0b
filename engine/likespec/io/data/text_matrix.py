"""Matrices in text files: rows of numbers, a size followed by the entries, or a row for each pair of bins."""

import math
from collections.abc import Sequence

import numpy as np

from likespec.arrays import Floats
from likespec.io.data.cells import DecimalMark, decimal_mark, fault_of, is_number, stands_for_number, to_numbers
from likespec.io.data.layout import (
    SPACES,
    check_not_numbered,
    default_mark,
    is_comment,
    separators_in,
    split_line,
    without_empty_end,
)
from likespec.problems import Place, mistake

_SAMPLE_LINES = 50


def parse_matrix(text: str, file: str, separator: str | None, *, symmetric: bool = False) -> Floats:
    lines = text.split("\n")
    start = next((i for i, line in enumerate(lines) if _is_row(line)), None)
    sample = lines[start or 0 :][:_SAMPLE_LINES]
    separator = separator or next(iter(separators_in(sample)), SPACES)
    last = without_empty_end(split_line(next(filter(_is_filled, reversed(lines)), ""), separator))
    if len(last) > 2:
        filled = [i for i, line in enumerate(lines) if _is_filled(line)]
        if symmetric and (matrix := _from_pairs(lines, filled, len(last), separator, file)) is not None:
            return matrix
        if len(filled) >= len(last) and _has_labels([lines[i] for i in filled[-len(last) :]], separator):
            rows = {
                i: separator.join(map(_quoted, split_line(lines[i], separator)[1:])) for i in filled[1 - len(last) :]
            }
            return parse_matrix("\n".join(rows.get(i, "") for i in range(len(lines))), file, separator)
    if start is None:
        raise mistake(None, f"the file '{file}' holds no rows of numbers")
    first = without_empty_end(split_line(lines[start], separator))
    if start and len(first) > 1 and _is_faulty_row(lines[start - 1], separator, len(first)):
        start -= 1
    if not any(map(_is_filled, lines[:start])):
        check_not_numbered([split_line(line, separator) for line in sample if _is_row(line)], Place(file, start + 1))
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


def _is_filled(line: str) -> bool:
    return bool(line.strip(' \t,;|"')) and not is_comment(line)


def _from_pairs(lines: Sequence[str], filled: Sequence[int], width: int, separator: str, file: str) -> Floats | None:
    """n² rows that name two bins and end with their entry, as HEPData writes them; None for anything else."""
    first = next((k for k, i in enumerate(filled) if _ends_pair(lines[i], width, separator)), len(filled))
    count = len(filled) - first
    size = math.isqrt(count)
    if size < 2 or size**2 != count or count == width:
        return None
    rows = {i: without_empty_end(split_line(lines[i], separator)) for i in filled[first:]}
    bins = np.array([cells[0] for cells in rows.values()]).reshape(size, size)
    if not ((bins == bins[0]).all() or (bins.T[0] == bins.T).all()):
        return None
    mark = decimal_mark((cell for cells in rows.values() for cell in cells), default_mark(separator))
    entries = to_numbers([cells[-1] if len(cells) == width else "" for cells in rows.values()], mark)
    for (i, cells), entry in zip(rows.items(), entries, strict=True):
        if not math.isfinite(entry):
            fault, hint = fault_of(cells[-1] if len(cells) == width else "", mark)
            raise mistake(Place(file, i + 1), f"cell {width} {fault}", hint)
    return entries.reshape(size, size)


def _ends_pair(line: str, width: int, separator: str) -> bool:
    cells = without_empty_end(split_line(line, separator))
    return len(cells) == width and stands_for_number(cells[-1])


def _has_labels(lines: Sequence[str], separator: str) -> bool:
    """Whether a header and n rows are a square matrix with named rows, as R and pandas write it."""
    header = without_empty_end(split_line(lines[0], separator))
    labels = [split_line(line[:1000], separator)[0] for line in lines[1:]]
    are_quoted = all(line[0] == '"' and line.rstrip()[-1] != '"' for line in lines[1:])
    if are_quoted or not any(map(stands_for_number, labels)):
        return len(header) >= len(labels) and (header[-len(labels) :] == labels or not any(map(is_number, header)))
    count_rows = any(labels == [str(i + first) for i in range(len(labels))] for first in (0, 1))
    return count_rows and header[0] == "" and (header[1:] == labels or not any(map(is_number, header)))


def _quoted(cell: str) -> str:
    return f'"{cell}"' if "," in cell else cell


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
