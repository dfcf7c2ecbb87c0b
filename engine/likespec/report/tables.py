"""Tables and their cells, apart from any format."""

import heapq
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import NamedTuple, Self

_LONGEST, _KEPT = 500, 30  # rows: nobody reads a longer table, and the second fit on a screen


@dataclass(frozen=True, kw_only=True)
class Estimate:
    value: float
    error: float | None  # None where a parabolic error would mislead


class Span(NamedTuple):
    """A value with the ends of its interval, as a table cell. An open end is None."""

    value: float
    lower: float | None
    upper: float | None


class About(str):
    """A parameter's name, or words around one. A table for a paper has its label and unit in the place of the name."""

    parts: tuple[str, str, str]

    @classmethod
    def of(cls, name: str, before: str = "", after: str = "") -> Self:
        words = cls(before + name + after)
        words.parts = before, name, after
        return words


Cell = str | int | float | Estimate | Span | None


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def facts(*rows: tuple[str, Cell]) -> Table:
    """Labelled values, without those that are None."""
    return Table((), [row for row in rows if row[1] is not None])


def is_long(rows: Sized) -> bool:
    return len(rows) > _LONGEST


def abridged(table: Table, which: str, rest: str, weights: Sequence[float] | None = None) -> list[Table]:
    """Of a long table only the first or the weightiest rows, and a line that says `which` and where the `rest` is."""
    rows = table.rows
    if not is_long(rows):
        return [table]
    kept = range(_KEPT) if weights is None else heapq.nlargest(_KEPT, range(len(rows)), key=weights.__getitem__)
    words = f"These are the {_KEPT} {which}; {len(rows) - _KEPT:,} more are left out, and {rest}."
    return [table._replace(rows=[rows[row] for row in kept]), Table((), [(words,)])]


BAND_LABELS = ("−2σ", "−1σ", "median", "+1σ", "+2σ")


def band_table(label: str, observed: Cell, expected: Sequence[Cell]) -> Table:
    return Table(
        ("", "observed", *(f"expected {name}" if name == "median" else name for name in BAND_LABELS)),
        [(label, observed, *expected)],
    )


def percent(level: float) -> str:
    return f"{100 * level:.4g}%"
