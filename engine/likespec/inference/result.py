"""What every inference returns. A result's fields are its JSON keys, and its tables are what a person is shown."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, dataclass_transform

import numpy as np

from likespec.arrays import Floats
from likespec.spec.types import Spec

if TYPE_CHECKING:
    from likespec.report.figure_files import Figures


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


@dataclass(slots=True, eq=False)
class Origin:
    """Enough to set an inference up again, for its figures. A pickle holds None in its place, and so stays small."""

    spec: Spec
    options: Mapping[str, Any]
    seed: Floats | None  # where the fit was restarted

    @property
    def poi(self) -> str | None:
        return self.options.get("poi", self.spec.poi)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


@result
class Result:
    kind: ClassVar[str]
    status: ClassVar[str] = "ok"
    notes: tuple[str, ...] = ()
    origin: Origin | None = field(default=None, repr=False, compare=False)

    def tables(self) -> list[Table]:
        raise NotImplementedError

    def plot(self) -> "Figures":
        """Its matplotlib figures, by name. A result that is one number has none."""
        from likespec.report.figures.gallery import result_figures

        return result_figures(self)

    def _repr_html_(self) -> str:
        from likespec.report.page import results_html

        return results_html(None, {"": self})


@result
class Failure(Result):
    """An inference without an answer. It holds no number that could be mistaken for one."""

    status: ClassVar[str] = "failed"
    kind: str  # type: ignore[misc]
    reason: str

    def tables(self) -> list[Table]:
        return []


class Deferred(Mapping[str, Any]):
    """A mapping that is worked out when it is first read, and pickles as a plain one."""

    def __init__(self, make: Callable[[], Mapping[str, Any]]) -> None:
        self._make = make

    @cached_property
    def _items(self) -> Mapping[str, Any]:
        with np.errstate(all="ignore"):
            return self._make()

    def __getitem__(self, name: str) -> Any:
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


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


BAND_LABELS = ("−2σ", "−1σ", "median", "+1σ", "+2σ")


def band_table(label: str, observed: Cell, expected: Sequence[Cell]) -> Table:
    return Table(
        ("", "observed", *(f"expected {name}" if name == "median" else name for name in BAND_LABELS)),
        [(label, observed, *expected)],
    )
