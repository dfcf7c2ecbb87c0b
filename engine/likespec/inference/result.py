"""What every inference returns. A result's fields are its JSON keys, and its tables are what a person is shown."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import NDArray

from likespec.arrays import Floats
from likespec.inference.veil import Blindness, Veil
from likespec.problems import InferenceError
from likespec.report.answers import Answer, answer_text, answers_html
from likespec.report.figure_files import Figures
from likespec.report.gallery import Gallery, Headline
from likespec.report.listings import Listing, listings_of
from likespec.report.origin import Origin
from likespec.report.tables import About, Cell, Table
from likespec.workers.threads import one_blas_thread

_Record = TypeVar("_Record")
Json = Mapping[str, Any]  # a result as `--json` writes it
Rows = dict[str, dict[str, Cell]]  # by caption, the cells that one point adds to each table of a sweep


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def result(cls: type[_Record]) -> type[_Record]:
    """Fields that default to None are left out of the JSON while they are None, and those with repr=False always."""
    return dataclass(frozen=True, kw_only=True)(cls)


@result
class Result:
    """Every kind states its `tables` and how to `draw` it. The other traits have defaults that suit most."""

    kind: ClassVar[str]
    status: ClassVar[str] = "ok"
    fits_in_a_row: ClassVar[bool] = True  # whether a sweep can show each point as a row of its tables
    row_name: ClassVar[str] = "row"  # what a sweep calls a row of its tables that starts with no label
    draws_channels: ClassVar[bool] = False  # whether its figures show the data with the model
    blindness: ClassVar[Blindness] = "refuses"  # what it does with a blind parameter
    takes_stand_ins: ClassVar[bool] = True  # for hidden data; if not, it sees the open data alone
    notes: tuple[str, ...] = ()
    origin: Origin | None = field(default=None, repr=False, compare=False)
    # Equally long columns, with an entry for each event or sample. They are in no JSON, CSV or lock.
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict, repr=False, compare=False)

    def tables(self) -> list[Table]:
        return []

    def listings(self, gallery: Gallery) -> Iterable[Listing]:
        """For `--tables` and `--hepdata`. A kind whose `tables` leave numbers out gives them all here."""
        return listings_of(self.tables(), self.described(), gallery.labels)

    def described(self, subject: str | None = None) -> str:
        methods = "".join(f" ({method})" for method in self.methods())
        return " ".join([f"The {subject or self.kind}{methods}.", *(f"Note: {note}." for note in self.notes)])

    def draw(self, gallery: Gallery) -> None:
        """Add its figures. matplotlib is slow to import, so `report.figures` is imported in here."""

    def headline(self, gallery: Gallery) -> Headline | None:
        """The number to draw along a sweep, if there is one."""
        return None

    def veiled(self, veil: Veil) -> Self:
        """Without anything that gives a blind parameter away. A kind that "shifts" must say how."""
        if self.blindness != "profiles":
            raise InferenceError(f"an inference of kind '{self.kind}' cannot hide a blind parameter")
        derived: dict[str, Any] = {"derived": veil.derived(self.derived)} if hasattr(self, "derived") else {}
        return replace(self, arrays={}, **derived)

    def sweep_rows(self) -> Rows:
        """Its tables turned on their side."""
        rows: Rows = {}
        unlabelled = 0
        for header, lines in self.tables():
            for label, *cells in lines:
                if not header:
                    rows.setdefault("", {})[label if isinstance(label, str) else str(label)] = cells[0]
                elif isinstance(label, str):
                    rows[_headed(header[0], label)] = dict(zip(header[1:], cells, strict=False))
                else:
                    unlabelled += 1
                    rows[f"{self.row_name} {unlabelled}"] = dict(zip(header, [label, *cells], strict=False))
        return rows

    @staticmethod
    def lock_scale(fields: Json, name: str, entry: str | int | None) -> float | None:
        """The statistical error of the field `name`, or of an entry in it, if the JSON does not give it as `error`."""
        return None

    @staticmethod
    def diff_scale(fields: Json, name: str) -> float | None:
        """The error in units of which `diff` gives a shift, if it is not one that the names of the fields imply."""
        return None

    def methods(self) -> list[str]:
        """How its numbers were found, where there is a choice."""
        return []

    def answer(self, name: str) -> Answer:
        tables = [("", table) for table in self.tables()]
        return Answer(name, self.kind, self.methods(), None, tables, [f"note: {note}" for note in self.notes])

    def text(self, name: str) -> str:
        return answer_text(self.answer(name))

    def plot(self) -> Figures:
        """Its matplotlib figures, by name. A result that is one number has none."""
        return self.figures_from(self.origin)

    def figures_from(self, origin: Origin | None) -> Figures:
        """`origin` gives the labels, and says whether the data are the observed ones."""
        gallery = Gallery(origin)
        with gallery.attempt():
            self.draw(gallery)
        return gallery

    def _repr_html_(self) -> str:
        return answers_html(None, [self.answer("")])


def _headed(heading: str, label: str) -> str:
    if not isinstance(label, About):
        return f"{heading} {label}".strip()
    before, name, after = label.parts
    return About.of(name, f"{heading} {before}".lstrip(), after)


@result
class Failure(Result):
    """An inference without an answer. It holds no number that could be mistaken for one."""

    status: ClassVar[str] = "failed"
    kind: str  # type: ignore[misc]
    reason: str

    def answer(self, name: str) -> Answer:
        return super().answer(name)._replace(failure=self.reason)


class Deferred(Mapping[str, Any]):
    """A mapping that is worked out when it is first read, and pickles as a plain one."""

    def __init__(self, make: Callable[[], Mapping[str, Any]]) -> None:
        self._make = make

    @cached_property
    def _items(self) -> Mapping[str, Any]:
        with np.errstate(all="ignore"), one_blas_thread():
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

    def among(self, names: Iterable[str]) -> "NamedMatrix | None":
        """Those of these names that it has, or None if it has none of them."""
        rows = [self._rows[name] for name in names if name in self._rows]
        return NamedMatrix([self.names[row] for row in rows], self.array[np.ix_(rows, rows)]) if rows else None

    def draw_correlations(self, gallery: Gallery, name: str = "correlations") -> None:
        from likespec.report.figures.correlations import correlation_figures

        if len(self) > 1:
            apart = gallery.simulation_factors
            gallery.add_all(correlation_figures(name, self.names, self.array, gallery.poi, apart, gallery.labels))
