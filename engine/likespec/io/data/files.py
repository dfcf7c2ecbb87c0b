"""The one door to users' files: whatever was opened or read is kept for the next request."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from likespec.arrays import Floats
from likespec.io.data.file_patterns import files_matching
from likespec.io.data.json_text import parse_json
from likespec.io.data.root import RootFile
from likespec.io.data.table import UNNAMED_ROW, Histogram, Table
from likespec.io.data.text import content_suffix, file_size, is_compressed, read_text
from likespec.io.data.text_matrix import parse_matrix
from likespec.io.data.text_table import TextTable
from likespec.problems import InputError, Place, Problem, mistake
from likespec.workers.pool import Workers

if TYPE_CHECKING:
    from likespec.io.data.hepdata import HepDataTable
    from likespec.io.data.numpy_files import NumpyFile
    from likespec.io.data.parquet import ParquetFile
    from likespec.io.events.filling import Filler

T = TypeVar("T")

_MOST_NOTES = 10  # from importers
_FORMATS = {".root": "root", ".npy": "numpy", ".npz": "numpy", ".parquet": "parquet", ".pq": "parquet"}
_FORMATS |= dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook")
_HEPDATA = (".yaml", ".yml")
_NOT_READ = {
    "an HDF5 file": ".h5 .hdf5 .hdf .he5",
    "a Python pickle": ".pkl .pickle",
    "an Arrow (Feather) file": ".feather .arrow .ipc",
    "a FITS file": ".fits .fit .fts",
    "a NetCDF file": ".nc",
    "a MATLAB file": ".mat",
    "an R data file": ".rds .rda .rdata",
    "a Stata, SPSS or SAS file": ".dta .sav .sas7bdat",
    "an SQLite database": ".sqlite .sqlite3 .db",
    "an Apple Numbers file": ".numbers",
    "a PDF, Word or HTML document": ".pdf .doc .docx .odt .rtf .html .htm",
    "a JSON or XML document": ".json .jsonl .ndjson .xml",
    "a YODA file": ".yoda",
    "a tar, 7z or RAR archive": ".tar .tgz .7z .rar",
    "compressed with Zstandard or LZ4": ".zst .lz4",
}


@lru_cache(maxsize=256)
def _format(path: Path) -> str:
    suffix = content_suffix(path)
    for name, suffixes in _NOT_READ.items():
        if suffix in suffixes.split():
            message = f"'{path}' is {name}, a format from which data are not read"
            raise mistake(None, message, "save them as CSV, .xlsx, Parquet, .npz or ROOT")
    if suffix in _FORMATS and is_compressed(path):
        raise mistake(None, f"'{path}' is a compressed {suffix} file, but only text is unpacked", "unpack it")
    return "hepdata" if is_hepdata(path) else _FORMATS.get(suffix, "text")


def is_hepdata(path: Path) -> bool:
    return content_suffix(path) in _HEPDATA


def _sheet(path: Path) -> str | None:
    if _format(path) != "workbook":
        return None
    from likespec.io.data.workbook import sheet_text

    return sheet_text(path)


class DataFiles:
    """Results are shared between callers, who must not change them. The suffix of a path gives its format."""

    def __init__(self, workers: Workers | None = None) -> None:
        self._workers = workers or Workers()
        self._paths: dict[Path, None] = {}
        self._kept: dict[tuple[Any, ...], Any] = {}
        self._notes: dict[str, None] = {}
        self._open_files = ExitStack()
        self.hiding: frozenset[Path] = frozenset()  # resolved; see `hide`

    def hide(self, paths: Iterable[Path]) -> None:
        """These hold hidden data, so no message may quote their cells, or number or count their rows."""
        self.hiding |= {path.resolve() for path in paths}
        for (path, *_), table in self._kept.items():
            if isinstance(table, Table):
                table.is_secret = self.is_hiding(path)

    def is_hiding(self, path: Path | str) -> bool:
        return bool(self.hiding) and "\0" not in str(path) and Path(path).resolve() in self.hiding

    def without_row(self, problem: Problem) -> Problem:
        place = problem.place
        if not (place and (place.line or place.within) and self.is_hiding(place.file)):
            return problem
        return replace(problem, place=Place(place.file, within=UNNAMED_ROW))

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(self._paths)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader of a result must know about how the files were read."""
        notes = [note for table in self._kept.values() if isinstance(table, TextTable) for note in table.notes]
        notes += islice(self._notes, _MOST_NOTES)
        more = len(self._notes) - _MOST_NOTES
        return (*notes, f"the files have {more} more such places") if more > 0 else tuple(notes)

    def note(self, place: Place, message: str) -> None:
        """For what a model's own program reads otherwise than its author may think. Results name no folders."""
        self._notes[f"line {place.line} of '{Path(place.file).name}': {message}"] = None

    def close(self) -> None:
        self._open_files.close()
        self._kept.clear()

    @cached_property
    def filler(self) -> "Filler":
        from likespec.io.events.filling import Filler

        return Filler(self._workers)

    def matching(self, folder: Path, pattern: str) -> list[Path]:
        """The files that a name or a pattern stands for, which count as read."""
        if (paths := self._kept.get(key := ("matching", folder, pattern))) is None:
            paths = self._kept[key] = [self._once(path, "path", Path) for path in files_matching(folder, pattern)]
        return paths

    def text(self, path: Path | str, limit: int | None = None) -> str:
        return self._once(path, "text", lambda path: read_text(path, limit))

    def json(self, path: Path | str) -> Any:
        return self._once(path, "json", lambda path: parse_json(read_text(path), str(path)))

    def table(self, path: Path | str, tree: str | None = None) -> Table:
        table = self._once(path, ("table", tree), lambda path: self._table(path, tree))
        table.is_secret = self.is_hiding(path)
        return table

    def histogram(self, path: Path | str, name: str) -> Histogram:
        return self._once(path, ("histogram", name), lambda path: self._histogram(path, name))

    def outside(self, path: Path, name: str) -> Histogram:
        """The underflow and the overflow of a ROOT histogram."""
        return self._once(path, ("outside", name), lambda path: self._root(path).outside(name))

    def histogram_shape(self, path: Path, name: str) -> tuple[int, ...]:
        """The number of bins on each axis."""
        size = len(self.histogram(path, name).contents)
        return self._root(path).histogram_shape(name) if _format(path) == "root" else (size,)

    def grid(self, path: Path, name: str | None) -> tuple[Floats | None, list[Floats] | None]:
        """An array or a ROOT histogram in any number of dimensions, and the edges along each axis of the latter."""
        if _format(path) == "root":
            edges = self._once(path, ("edges", name), lambda path: self._root(path).edges(_required(name, path)))
            return self.array(path, name).reshape([len(along) - 1 for along in edges]), edges
        array = self._numpy(path).array(name) if _format(path) == "numpy" else None
        return None if array is None or array.ndim < 2 else _checked(array, array.ndim, path, name), None

    def has_histogram(self, path: Path | str, name: str) -> bool:
        return _format(Path(path)) == "root" and self._root(path).has_histogram(name)

    def array(self, path: Path | str, name: str | None = None) -> Floats:
        return self._once(path, ("array", name), lambda path: self._array(path, name))

    def matrix(
        self, path: Path | str, name: str | None = None, symmetric: bool = False, compact: bool = False
    ) -> Floats:
        """A symmetric one may be a table with a row for each pair of bins, whose order then leaves no doubt.

        A `compact` one stays in single precision if it is stored so.
        """
        what = ("matrix", name, symmetric, compact)
        return self._once(path, what, lambda at: _checked(self._matrix(at, name, symmetric), 2, at, name, compact))

    def _once(self, path: Path | str, what: Hashable, read: Callable[[Path], T]) -> T:
        path = path if isinstance(path, Path) else Path(path)
        if (found := self._kept.get(key := (path, what))) is None:
            if path not in self._paths:
                file_size(path)
                self._paths[path] = None
            found = self._kept[key] = read(path)
        return found

    def _opened(self, path: Path | str, kind: Callable[[Path], Any]) -> Any:
        return self._once(path, "open", lambda path: self._open_files.enter_context(closing(kind(path))))

    def _root(self, path: Path | str) -> RootFile:
        return self._opened(path, RootFile)

    def _numpy(self, path: Path) -> "NumpyFile":
        from likespec.io.data.numpy_files import NumpyFile

        return self._opened(path, NumpyFile)

    def _parquet(self, path: Path) -> "ParquetFile":
        from likespec.io.data.parquet import ParquetFile

        return self._opened(path, ParquetFile)

    def _hepdata(self, path: Path) -> "HepDataTable":
        from likespec.io.data.hepdata import HepDataTable

        return self._once(path, "open", HepDataTable)

    def _table(self, path: Path, tree: str | None) -> Table:
        kind = _format(path)
        if kind == "root":
            return self._root(path).table(tree)
        if tree is not None:
            raise mistake(None, f"'{path}' is no ROOT file, so it has no tree '{tree}'")
        if kind == "hepdata":
            return self._hepdata(path)
        if kind in ("text", "workbook"):
            return TextTable(path, _sheet(path))
        return self._numpy(path).table() if kind == "numpy" else self._parquet(path).table()

    def _histogram(self, path: Path, name: str) -> Histogram:
        if _format(path) == "hepdata":
            return self._hepdata(path).histogram(name)
        if _format(path) != "root":
            contents = self.array(path, name)
            return Histogram(contents, None, np.arange(len(contents) + 1.0))
        contents, errors, edges = self._root(path).histogram(name)
        errors = None if errors is None else _checked(errors, 1, path, f"errors of {name}")
        return Histogram(_checked(contents, 1, path, name), errors, edges)

    def _array(self, path: Path, name: str | None) -> Floats:
        kind = _format(path)
        if kind == "root":
            return self.histogram(path, _required(name, path)).contents
        if kind == "numpy":
            return _checked(self._numpy(path).array(name), 1, path, name)
        table = self.table(path)
        return table.numbers(table.names[0] if name is None and len(table.names) == 1 else _required(name, path))

    def _matrix(self, path: Path, name: str | None, symmetric: bool) -> NDArray[Any]:
        kind = _format(path)
        if kind == "root":
            return self._root(path).matrix(_required(name, path))
        if kind == "numpy":
            return self._numpy(path).array(name)
        if kind == "hepdata":
            return self._hepdata(path).matrix(name, symmetric)
        if kind == "parquet":
            raise mistake(None, f"a matrix cannot be read from '{path}'", "use a text, .npy, .npz or ROOT file")
        if name is not None:
            raise mistake(None, f"'{path}' holds a single matrix, so it has none named '{name}'")
        sheet = _sheet(path)
        text, separator = (read_text(path), None) if sheet is None else (sheet, ",")
        return parse_matrix(text, str(path), separator, symmetric=symmetric)


def _required(name: str | None, path: Path) -> str:
    if name is None:
        raise mistake(None, f"'{path}' can hold several things", "say which one with 'name'")
    return name


def _checked(array: NDArray[Any], dimensions: int, path: Path, name: str | None, compact: bool = False) -> Floats:
    def refusal(fault: str) -> InputError:
        return mistake(None, f"'{path}' {fault}" if name is None else f"'{name}' in '{path}' {fault}")

    if array.dtype.kind not in "biuf":
        raise refusal(f"holds values of type {array.dtype}, not real numbers")
    if array.ndim != dimensions:
        wanted = "a list of numbers" if dimensions == 1 else "a matrix"
        raise refusal(f"has the shape {array.shape}, but {wanted} is needed")
    values = array if compact and array.dtype == np.float32 else np.asarray(array, dtype=float)
    if np.count_nonzero(np.isfinite(values)) < values.size:  # quicker than `all` on a few bins
        index = np.unravel_index(np.isfinite(values).argmin(), values.shape)
        raise refusal(f"holds {values[index]} at index {', '.join(map(str, index))}")
    values.flags.writeable = False
    return values
