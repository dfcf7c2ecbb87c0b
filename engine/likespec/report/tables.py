"""Tables and their cells, apart from any format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True, kw_only=True)
class Estimate:
    value: float
    error: float | None  # None where a parabolic error would mislead


class Span(NamedTuple):
    """A value with the ends of its interval, as a table cell. An open end is None."""

    value: float
    lower: float | None
    upper: float | None


Cell = str | int | float | Estimate | Span | None


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def facts(*rows: tuple[str, Cell]) -> Table:
    """Labelled values, without those that are None."""
    return Table((), [row for row in rows if row[1] is not None])


BAND_LABELS = ("−2σ", "−1σ", "median", "+1σ", "+2σ")


def band_table(label: str, observed: Cell, expected: Sequence[Cell]) -> Table:
    return Table(
        ("", "observed", *(f"expected {name}" if name == "median" else name for name in BAND_LABELS)),
        [(label, observed, *expected)],
    )


def percent(level: float) -> str:
    return f"{100 * level:.4g}%"
