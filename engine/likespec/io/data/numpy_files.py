"""NumPy's .npy and .npz files. Pickled objects are never loaded."""

import zipfile
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likespec.io.data.table import SOLE_COLUMN, ArrayTable, Table
from likespec.io.data.text import MIB, check_bytes, reading
from likespec.problems import Place, mistake, suggest

MAX_ARRAY_BYTES = 1024 * MIB

_FAULTS = (ValueError, SyntaxError, TokenError, MemoryError, OverflowError)


class NumpyFile:
    """One array, or an archive of named ones."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reading = partial(reading, path, "the NumPy file", *_FAULTS)
        self._archive: zipfile.ZipFile | None = None
        with self._reading():
            if path.suffix.lower() == ".npz":
                self._archive = zipfile.ZipFile(path)
                self._members = {m.filename.removesuffix(".npy"): m for m in self._archive.infolist()}
            else:
                # Mapping checks the declared shape against the file's size, and reads only what is used.
                self._sole = np.lib.format.open_memmap(path, mode="r")

    def close(self) -> None:
        if self._archive:
            self._archive.close()

    def array(self, name: str | None) -> NDArray[Any]:
        if self._archive is None:
            if name is None:
                return np.array(self._sole)
            self._check_name(name, self._sole.dtype.names or ())
            return np.array(self._sole[name])
        if name is None and len(self._members) != 1:
            raise mistake(None, f"'{self._path}' holds {len(self._members)} arrays", suggest("", self._members))
        name = next(iter(self._members)) if name is None else name
        self._check_name(name, tuple(self._members))
        check_bytes(f"the array '{name}' in '{self._path}'", self._members[name].file_size, MAX_ARRAY_BYTES)
        with self._reading(), self._archive.open(self._members[name]) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    def _check_name(self, name: str, names: tuple[str, ...]) -> None:
        if name not in names:
            raise mistake(None, f"'{self._path}' has no array named '{name}'", suggest(name, names))

    def table(self) -> Table:
        title, place = f"'{self._path}'", Place(str(self._path))
        if self._archive is None and self._sole.ndim != 1:
            message = f"{title} holds an array of shape {self._sole.shape}, whose columns have no names"
            raise mistake(None, message, "save named columns with numpy.savez")
        size = None if self._archive else len(self._sole)
        names = tuple(self._members) if self._archive else self._sole.dtype.names
        if names is None:
            sole = [SOLE_COLUMN]
            return ArrayTable(title, sole, lambda _: {SOLE_COLUMN: self.array(None)}, place, size=size, anonymous=True)
        return ArrayTable(title, names, lambda wanted: {name: self.array(name) for name in wanted}, place, size=size)
