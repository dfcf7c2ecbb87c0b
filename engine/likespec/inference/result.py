"""What every inference returns. A result's fields are its JSON keys, and its tables are what a person is shown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, dataclass_transform

from likespec.arrays import Floats


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def result(cls: Any) -> Any:
    """Fields that default to None are left out of the JSON while they are None, and those with repr=False always."""
    return dataclass(frozen=True, kw_only=True)(cls)


@result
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


@result
class Result:
    kind: ClassVar[str]
    status: ClassVar[str] = "ok"
    notes: tuple[str, ...] = ()

    def tables(self) -> list[Table]:
        raise NotImplementedError


@result
class Failure(Result):
    """An inference without an answer. It holds no number that could be mistaken for one."""

    status: ClassVar[str] = "failed"
    kind: str  # type: ignore[misc]
    reason: str

    def tables(self) -> list[Table]:
        return []


class NamedMatrix(Mapping[str, Mapping[str, float]]):
    """A square matrix that is read as `matrix[name][name]`."""

    def __init__(self, names: Sequence[str], array: Floats) -> None:
        self.names, self.array = list(names), array
        self._rows = {name: row for row, name in enumerate(names)}

    def __getitem__(self, name: str) -> dict[str, float]:
        return dict(zip(self.names, self.array[self._rows[name]].tolist(), strict=True))

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<matrix over {len(self)} names>"


BAND = (-2, -1, 0, 1, 2)
BAND_LABELS = ("−2σ", "−1σ", "median", "+1σ", "+2σ")


def band_table(label: str, observed: Cell, expected: Sequence[Cell]) -> Table:
    return Table(
        ("", "observed", *(f"expected {name}" if name == "median" else name for name in BAND_LABELS)),
        [(label, observed, *expected)],
    )
