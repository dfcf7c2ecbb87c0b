"""Works out from the first lines of a text table how it is written: separator, header and decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from likespec.io.data.cells import (
    SPREADSHEET_ERROR,
    DecimalMark,
    decimal_mark,
    is_number,
    stands_for_number,
    to_numbers,
)
from likespec.problems import Place, mistake

T = TypeVar("T")

SPACES = " "
MAX_COLUMNS = 10_000

# Commas come late because they may be decimal marks; spaces may pad any of the others.
_SEPARATORS = (";", "\t", "|", ",", SPACES)
_NUMBER_AS_NAME = re.compile(r"0|(?:19|20)[0-9]{2}")
_GAP_IN_SPANS = 2  # a spectrum that falls by a factor of e in each row stays below this
_LEAST_GAP = 20  # a count of 0 beside smaller ones may be chance
_HEADER_OR_DATA = "if it is a header, remove it or write names; if it holds data, put a line of names above it"
_RULE = re.compile(r"[\s|+#,;:]*[-=_]{2}[-=_\s|+,;:]*")
_NAME_IN_BRACKETS = re.compile(r'"([^"]*)"|\[([^\]]*)\](?!\S)|(\S+)')
_NAME_WITH_UNIT = re.compile(r'"([^"]*)"|(\S+(?:\s+[(\[][^)\]]*[)\]])?)')


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    mark: DecimalMark
    names: tuple[str, ...] | None  # one per column, empty for a column without one; None without a header
    surplus_names: tuple[str, ...]
    width: int  # cells in a row
    lines_before_rows: int
    header_line: int | None


class _Row(NamedTuple):
    line: int
    text: str
    cells: list[str]
    commented: bool


def is_comment(line: str) -> bool:
    text = line.lstrip()
    return text.startswith("#") and not SPREADSHEET_ERROR.match(text)


def cell_reader(lines: Iterable[str], separator: str, *, strict: bool = True) -> Iterator[list[str]]:
    """Yields the cells of each row, unpadded. Aligned spaces count as one separator."""
    if separator == SPACES:
        lines = (" ".join(line.split()) for line in lines)
    for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
        yield [cell.strip() for cell in cells]


def split_line(line: str, separator: str) -> list[str]:
    if '"' in line:
        try:
            return next(cell_reader([line], separator, strict=False), [])
        except csv.Error:
            return [line]
    return line.split() if separator == SPACES else [cell.strip() for cell in line.split(separator)]


def without_empty_end(cells: Sequence[str]) -> Sequence[str]:
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def separators_in(lines: Sequence[str]) -> list[str]:
    """The separators that split at least half of the later lines, the likeliest first."""
    filled = [line for line in lines if line.strip() and not is_comment(line)]
    later = _later(filled)[-50:]
    return [s for s in _SEPARATORS if later and 2 * sum(_splits(line, s) for line in later) >= len(later)]


def _splits(line: str, separator: str) -> bool:
    return len(split_line(line, separator)) > 1 and not (separator == "," and _has_decimal_commas(line.split()))


def _has_decimal_commas(words: Sequence[str]) -> bool:
    """True for '1,5 2', but not for '1, 2' or 'region 1,25'."""
    with_comma = [word for word in words if "," in word]
    if len(words) < 2 or not all(is_number(word) and word == word.strip(",") for word in with_comma):
        return False
    return len(with_comma) > 1 or all(map(is_number, words))


def check_not_numbered(rows: Sequence[Sequence[str]], place: Place) -> None:
    """pandas names columns 0, 1, ... by default. Such a first row shows above a column that has no whole numbers."""
    first, *others = rows
    if list(first) == list(map(str, range(len(first)))) and any(
        all(is_number(cell) and not cell.lstrip("+-−").isdigit() for cell in column)
        for column in zip(*others, strict=False)
    ):
        raise mistake(place, "this row may be the numbers of the columns, as pandas writes them", _HEADER_OR_DATA)


def _check_not_headed_by_number(column: Sequence[str], mark: DecimalMark, place: Place) -> None:
    """A 0 or a year above a single column shows by standing far from all the numbers below it."""
    values = to_numbers(column, mark)
    others = values[1:][np.isfinite(values[1:])]
    if len(others) > 1 and _NUMBER_AS_NAME.fullmatch(column[0]):
        gap = np.abs(others - values[0]).min()
        if gap > max(_GAP_IN_SPANS * np.ptp(others), _LEAST_GAP):
            message = "this number is far from all the others, and may be a header: a year, or the 0 that pandas writes"
            raise mistake(place, message, _HEADER_OR_DATA)


def default_mark(separator: str) -> DecimalMark:
    return DecimalMark.COMMA if separator == ";" else DecimalMark.POINT


def find_layout(lines: Sequence[str], file: str, known_separator: str | None) -> Layout:
    separators = [known_separator] if known_separator else separators_in(lines)
    for separator in separators:
        if layout := _layout_with(lines, separator, file):
            return layout
    # A tab splits no cell of a single column, not even one with a decimal comma.
    single = _layout_with(lines, "\t", file)
    if single and single.width == 1 and (not separators or _is_column_with_commas(lines, single)):
        return single
    rows = _rows(lines, separators[0] if separators else SPACES)
    if not rows:
        raise mistake(None, f"the file '{file}' is empty")
    first = next((row for row in rows if not row.commented and any(map(is_number, row.cells))), rows[0])
    raise mistake(
        Place(file, first.line),
        f"no header above this row names its {len(first.cells)} cells",
        "name each column, that of row names too, and separate cells by semicolons if the numbers have decimal commas",
    )


def _is_column_with_commas(lines: Sequence[str], layout: Layout) -> bool:
    body = [line.strip() for line in lines[layout.lines_before_rows :] if line.strip()]
    return layout.names is not None and 2 * sum(map(stands_for_number, body)) > len(body)


def _rows(lines: Sequence[str], separator: str) -> list[_Row]:
    rows = []
    for number, line in enumerate(lines, 1):
        commented = is_comment(line)
        text = line.lstrip().lstrip("#") if commented else line
        cells = split_line(text, separator)
        if any(cells) and not _RULE.fullmatch(line):
            rows.append(_Row(number, text, cells, commented))
    return rows


def _later(items: Sequence[T]) -> Sequence[T]:
    """Title lines can outnumber the rows of a short table, so its end is what counts."""
    return items[len(items) // 3 :]


def _commonest(counts: Sequence[int]) -> int:
    later, overall = Counter(_later(counts)), Counter(counts)
    return max(later, key=lambda count: (later[count], overall[count], count))


def _layout_with(lines: Sequence[str], separator: str, file: str) -> Layout | None:
    rows = _rows(lines, separator)
    plain = [row for row in rows if not row.commented]
    if not plain:
        return None
    with_numbers = [row for row in plain if any(map(is_number, row.cells))]
    if separator in ("\t", SPACES) and not with_numbers and any(re.search(r"\s[0-9]", row.text) for row in plain[1:]):
        return None
    typical = with_numbers or plain
    width = _commonest([len(row.cells) for row in typical])
    if width > MAX_COLUMNS:
        raise mistake(Place(file, typical[0].line), f"the table has more than the limit of {MAX_COLUMNS:,} columns")
    typical = [row for row in _later(typical) if len(row.cells) == width]
    filled = _commonest([len(without_empty_end(row.cells)) for row in typical])
    header = _header_of_r(plain, width) or _header(rows, typical, filled, separator)
    if header is None and filled > 1:
        return None
    start = header.line if header else 0
    while start < len(lines) and _RULE.fullmatch(lines[start]):
        start += 1
    body = (cell for row in plain if row.line > start for cell in row.cells)
    mark = decimal_mark(body, default_mark(separator))
    if header is None:
        check_not_numbered([row.cells for row in plain], Place(file, plain[0].line))
        _check_not_headed_by_number([row.cells[0] for row in plain], mark, Place(file, plain[0].line))
        return Layout(separator, mark, None, (), width, start, None)
    names = _names(header, separator, filled)
    return Layout(separator, mark, tuple(names[:width]), tuple(names[width:]), width, start, header.line)


def _header_of_r(rows: Sequence[_Row], width: int) -> _Row | None:
    """R's write.table quotes all names, and its header has no cell above the names of the rows."""
    first, *body = rows
    is_quoted = first.text.count('"') >= 2 * len(first.cells) and all(row.text.startswith('"') for row in rows)
    # A quoted title above the quoted header of two columns has the same shape, but no number in the next row.
    has_row_names = len({row.cells[0] for row in body}) == len(body) > 0 and any(map(stands_for_number, body[0].cells))
    if is_quoted and has_row_names and len(first.cells) == width - 1:
        return first._replace(cells=["", *first.cells])
    return None


def _header(rows: Sequence[_Row], typical: Sequence[_Row], filled: int, separator: str) -> _Row | None:
    """The line nearest above the first full row of numbers that has a name for each column."""
    numeric = [i for i in range(filled) if 2 * sum(is_number(row.cells[i]) for row in typical) > len(typical)]
    wide = [row for row in rows if len(without_empty_end(row.cells)) >= filled]
    above = []
    for row in wide:
        if not row.commented and all(is_number(row.cells[i]) for i in numeric):
            break
        above.append(row)
    named = [row for row in above if any(_is_name(row.cells[i]) for i in numeric)]
    named = [row for row in named if not any(is_number(row.cells[i]) for i in numeric)] or named[:1]
    if named:
        return _header_among(named, filled, separator)
    # Names that are numbers, or columns of text alone: nothing but its position marks the header.
    first = next((row for row in wide if not row.commented), None)
    if first is None or not any(map(_is_name, first.cells)):
        return None
    follows_narrower_header = any(sum(map(_is_name, row.cells)) > 1 for row in rows if row.line < first.line)
    return None if numeric and follows_narrower_header else first


def _header_among(candidates: Sequence[_Row], filled: int, separator: str) -> _Row:
    """The last one, unless it is a remark with '#' below an ordinary header."""
    last = candidates[-1]
    ordinary = [row for row in candidates if not row.commented and len(row.cells) == filled]
    if not (last.commented and ordinary):
        return last
    # Any title splits at spaces, so there the number of words decides.
    fits = (separator == SPACES or filled == 1) and len(last.text.split()) == filled
    return last if fits else ordinary[-1]


def _is_name(cell: str) -> bool:
    """'91.2 GeV' is a bad cell: taken for a name, it would drop the first number of a list."""
    return not stands_for_number(cell) and not re.match(r"\W?\d+[.,．]\d", cell)


def _names(header: _Row, separator: str, filled: int) -> Sequence[str]:
    """Spaces inside a name, as in 'mass (GeV)', must not shift the later names onto other columns."""
    if separator == "\t" and sum(map(bool, header.cells)) == filled:
        return list(filter(None, header.cells))  # further tabs only align the names
    if separator == SPACES and "[" in header.text:
        names = ["".join(parts).strip() for parts in _NAME_IN_BRACKETS.findall(header.text)]
        if len(names) == filled and header.cells[0]:
            return names
    if separator != SPACES or len(header.cells) == filled:
        return without_empty_end(header.cells)
    text = header.text.split(None, 1)[1] if header.cells[0].endswith(":") else header.text
    aligned = re.split(r"\s{2,}|\t", text.strip())
    if len(aligned) == filled and '"' not in text:
        return aligned
    return [quoted or bare for quoted, bare in _NAME_WITH_UNIT.findall(text)]
