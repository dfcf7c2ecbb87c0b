"""Numbers as people write them in the cells of a table."""

import enum
import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from likespec.arrays import Floats

_NUMBER = re.compile(r"[+\-−]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eEdD][+\-−]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[+\-−]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(r"[+\-−]?[0-9]{1,3}(?:[.,'’ \u00a0\u202f][0-9]{3})+(?:[.,][0-9]*)?")
_MISSING = re.compile(r"|[+-]?(?:nan|inf|infinity)|n/?a|null|none|[-–—?.]", re.IGNORECASE)
SPREADSHEET_ERROR = re.compile(r"#(?:N/A\b|NV\b|[A-Z/0]+[!?])")
_TO_PYTHON = str.maketrans(",−dD", ".-ee")


class DecimalMark(enum.Enum):
    POINT = "."
    COMMA = ","
    MIXED = ".,"


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def stands_for_number(cell: str) -> bool:
    """Whether the cell is a number, a badly written one or a mark for a missing one, and so is no text."""
    return any(pattern.fullmatch(cell) for pattern in (_NUMBER, _GROUPED, _MISSING, SPREADSHEET_ERROR))


def decimal_mark(cells: Iterable[str], default: DecimalMark) -> DecimalMark:
    """The mark that the cells prove to be in use. 1.234 and 1,234 prove nothing: they may be thousands."""
    telling = "".join(cell for cell in cells if is_number(cell) and not _MAYBE_THOUSANDS.fullmatch(cell))
    marks = "".join(mark for mark in ".," if mark in telling)
    return DecimalMark(marks) if marks else default


def to_number(cell: str, mark: DecimalMark) -> float:
    """NaN for a cell that is not plainly a number."""
    if mark is DecimalMark.MIXED:
        doubtful = _MAYBE_THOUSANDS.fullmatch(cell) is not None
    else:
        doubtful = ("," if mark is DecimalMark.POINT else ".") in cell
    return float(cell.translate(_TO_PYTHON)) if is_number(cell) and not doubtful else math.nan


def last_digit(number: str) -> float:
    """What a step in the last written digit is worth: 0.01 for '2.47'."""
    mantissa, _, exponent = number.translate(_TO_PYTHON).lower().partition("e")
    return float(f"1e{exponent or 0}") * 0.1 ** len(mantissa.partition(".")[2])


def to_numbers(cells: Sequence[str], mark: DecimalMark) -> Floats:
    values = {cell: to_number(cell, mark) for cell in set(cells)}
    return np.array([values[cell] for cell in cells], dtype=float)


def fault_of(cell: str, mark: DecimalMark) -> tuple[str, str | None]:
    """Why a cell gave no finite number, as the end of a sentence about it, and a hint."""
    if not cell:
        return "is empty", None
    holds = f"holds '{cell[:60]}'"
    if is_number(cell) and math.isnan(to_number(cell, mark)):
        usage = {".": "decimal points", ",": "decimal commas", ".,": "both decimal points and commas"}[mark.value]
        return f"{holds}, which is ambiguous in a table read with {usage}", (
            "use one decimal mark throughout and no thousands separators"
        )
    if _GROUPED.fullmatch(cell):
        return f"{holds}, which is not a plain number", "leave out the thousands separators"
    return f"{holds}, which is not a finite number", None
