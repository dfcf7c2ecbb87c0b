"""Histograms and tables of named columns, whatever file they came from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likespec.arrays import Floats, Mask
from likespec.io.data.cells import DecimalMark, fault_of, stands_for_number, to_numbers
from likespec.problems import InputError, Place, Problems, inside, listed, mistake, suggest

MAX_ROWS = 100_000_000
SOLE_COLUMN = "value"
UNNAMED_ROW = "a row that is not named, since the file holds blind data"
ONE_PER_ROW = "a column holds one real number per row"


class Histogram(NamedTuple):
    """Without underflow and overflow. Two dimensions are flattened with y fastest, and their edges count the bins."""

    contents: Floats
    errors: Floats | None
    edges: Floats


class Table(ABC):
    """Columns are read when first asked for, and are read-only.

    An `anonymous` table has one column with no name of its own, which answers to any name.
    """

    mark = DecimalMark.POINT
    is_secret = False  # it holds hidden data, so messages tell neither its cells nor how many rows are at fault
    metadata: Mapping[bytes, bytes] = {}  # what a Parquet file says of itself

    def __init__(self, title: str, names: Iterable[str], *, anonymous: bool = False) -> None:
        self.title = title
        self.names = tuple(names)
        self.anonymous = anonymous
        self._numbers: dict[str, Floats] = {}
        self._texts: dict[str, NDArray[np.str_]] = {}

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of rows."""

    @abstractmethod
    def place_of_row(self, i: int) -> Place:
        """Where row `i`, counted from 0, is written."""

    @abstractmethod
    def _read(self, names: Sequence[str]) -> Mapping[str, Floats]:
        """These columns as numbers, with NaN for each cell that is none."""

    @abstractmethod
    def _cells(self, name: str) -> Iterator[str]:
        """The cells of a column as they are written."""

    def find(self, name: str) -> str | None:
        if self.anonymous:
            return self.names[0]
        folded = name.strip().casefold()
        matches = [heading for heading in self.names if heading == name]
        matches = matches or [heading for heading in self.names if heading.strip().casefold() == folded]
        if len(matches) > 1:
            raise mistake(None, f"'{name}' matches several columns of {self.title}: {listed(matches)}")
        return matches[0] if matches else None

    def load(self, names: Iterable[str]) -> None:
        problems, wanted = Problems(), []
        for name in names:
            with problems.collecting():
                wanted.append(self._heading(name))
        problems.raise_any()
        if unread := [name for name in dict.fromkeys(wanted) if name not in self._numbers]:
            for name, values in self._read(unread).items():
                values.flags.writeable = False
                self._numbers[name] = values

    def column(self, name: str) -> NDArray[Any]:
        """The numbers of a column, or its strings if any cell holds text."""
        name = self._heading(name)
        self.load([name])
        if name not in self._texts and np.isnan(self._numbers[name]).any():
            cells = list(self._cells(name))
            if not all(map(stands_for_number, set(cells))):
                if "" in cells:
                    raise self._bad_cell(name, cells.index(""), 0)
                self._texts[name] = np.array(cells, dtype=str)
                self._texts[name].flags.writeable = False
        return self._texts[name] if name in self._texts else self.numbers(name)

    def numbers(self, name: str, rows: Mask | None = None) -> Floats:
        """The finite numbers of a column, in the rows that the boolean mask selects."""
        name = self._heading(name)
        self.load([name])
        values = self._numbers[name]
        bad = ~np.isfinite(values) if rows is None else ~np.isfinite(values) & rows
        if bad.any():
            raise self._bad_cell(name, int(bad.argmax()), int(bad.sum()) - 1)
        return values if rows is None else values[rows]

    def _heading(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise self._no_column(name)
        return found

    def _no_column(self, name: str) -> InputError:
        return mistake(None, f"{self.title} has no column '{name}'", suggest(name, self.names))

    def _bad_cell(self, name: str, row: int, others: int) -> InputError:
        subject = "the cell" if self.anonymous else f"the cell in column '{name}'"
        if self.is_secret:
            return mistake(self.place_of_row(row), f"{subject} is not a plain, finite number")
        fault, hint = fault_of(next(islice(self._cells(name), row, None)), self.mark)
        more = f" ({others} more in this column cannot be used)" if others else ""
        return mistake(self.place_of_row(row), f"{subject} {fault}{more}", hint)


ColumnReader = Callable[[Sequence[str]], Mapping[str, NDArray[Any]]]


class ArrayTable(Table):
    """A table whose columns come as typed arrays. Its size is that of the columns read, unless it is stated."""

    def __init__(
        self,
        title: str,
        names: Iterable[str],
        read: ColumnReader,
        place: Place,
        *,
        size: int | None,
        anonymous: bool = False,
    ) -> None:
        super().__init__(title, names, anonymous=anonymous)
        if size is not None and size > MAX_ROWS:
            raise mistake(None, f"{title} has {size:,} rows, more than the limit of {MAX_ROWS:,}")
        self._read_arrays = read
        self._place = place
        self._size = size
        self._arrays: dict[str, NDArray[Any]] = {}

    @property
    def size(self) -> int:
        if self._size is None:
            self.load(self.names[:1])
        return self._size or 0

    def place_of_row(self, i: int) -> Place:
        return inside(self._place, f"row {i + 1}")

    def _read(self, names: Sequence[str]) -> Mapping[str, Floats]:
        columns = {}
        for name, array in self._read_arrays(names).items():
            self._check(name, array)
            if array.dtype.kind in "biuf":
                columns[name] = self._arrays[name] = np.ascontiguousarray(array, dtype=float)
            else:
                self._arrays[name] = array
                columns[name] = to_numbers(list(self._cells(name)), self.mark)
        return columns

    def _check(self, name: str, array: NDArray[Any]) -> None:
        if array.ndim != 1 or array.dtype.kind not in "biufOSU":
            found = f"has the shape {array.shape}" if array.ndim != 1 else f"holds values of type {array.dtype}"
            raise mistake(None, f"column '{name}' of {self.title} {found}", ONE_PER_ROW)
        if self._size is not None and len(array) != self._size:
            found = f"has {len(array)} rows, but the others have {self._size}"
            found = "differs in length from the others" if self.is_secret else found
            raise mistake(None, f"column '{name}' of {self.title} {found}")
        self._size = len(array)

    def _cells(self, name: str) -> Iterator[str]:
        return map(_as_written, self._arrays[name])


def _as_written(value: object) -> str:
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    return "" if value is None else str(value).strip()


def inline_table(columns: Mapping[str, Sequence[Any]], place: Place) -> Table:
    """A table that is written out in a spec."""
    lengths = {name: len(cells) for name, cells in columns.items()}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"'{name}' has {length}" for name, length in lengths.items())
        raise mistake(place, f"the columns differ in length: {found}")
    arrays = {name: _inline_column(name, cells, place) for name, cells in columns.items()}
    size = max(lengths.values(), default=0)
    return ArrayTable("the table", columns, lambda names: {name: arrays[name] for name in names}, place, size=size)


def _inline_column(name: str, cells: Sequence[Any], place: Place) -> NDArray[Any]:
    if isinstance(cells, np.ndarray):
        return np.array(cells)
    kinds = set(map(type, cells))
    if any(issubclass(kind, list | tuple | Mapping) for kind in kinds):
        raise mistake(place, f"column '{name}' must hold one number or word per row")
    return np.array(cells, dtype=float if kinds <= {float} else object)
