"""Histograms, TTrees and RNTuples in ROOT files.

Plain one-dimensional histograms are read directly. uproot, which is slow to import and to build an object, reads all
else, and has the last word on whatever the direct way fails at.
"""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likespec.arrays import Floats
from likespec.io.data.root_histograms import CONTENT_TYPES, parse_histogram
from likespec.io.data.root_keys import Key, list_keys, object_bytes
from likespec.io.data.table import ONE_PER_ROW, ArrayTable, Histogram, Table
from likespec.io.data.text import MIB, check_bytes, reading
from likespec.problems import Place, mistake, suggest

MAX_HISTOGRAM_BYTES = 256 * MIB

_HISTOGRAMS = ("TH1", "TH2", "TH3")
_TREES = ("TTree", "TNtuple", "ROOT::RNTuple", "ROOT::Experimental::RNTuple")


class RootFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        # uproot and its decompressors have no common class for a damaged file.
        self._reading = partial(reading, path, "the ROOT file", Exception)
        self._opened = ExitStack()
        self._keys: dict[str, Key] = {}
        with self._reading():
            self._stream = self._opened.enter_context(path.open("rb"))
        with suppress(Exception):
            self._keys = list_keys(self._stream)

    def close(self) -> None:
        self._opened.close()

    @cached_property
    def _file(self) -> Any:
        import uproot

        # An open file, because uproot reads URLs and object paths into a name.
        return self._opened.enter_context(uproot.open(self._stream, array_cache=None, use_threads=False))

    @cached_property
    def _classes(self) -> dict[str, str]:
        if self._keys:
            return {name: key.kind for name, key in self._keys.items()}
        with self._reading():
            return dict(self._file.classnames(recursive=True, cycle=False))

    def _names_of(self, kinds: tuple[str, ...]) -> list[str]:
        return [name for name, kind in self._classes.items() if kind.startswith(kinds)]

    def _class_of(self, name: str) -> str:
        return self._classes.get(_tidy(name).partition(";")[0], "")

    def _get(self, name: str, kinds: tuple[str, ...], noun: str) -> Any:
        kind = self._class_of(name)
        if not kind.startswith(kinds):
            message = f"'{name}' in '{self._path}' is a {kind}, not a {noun}"
            message = message if kind else f"'{self._path}' has no {noun} '{name}'"
            raise mistake(None, message, suggest(name, self._names_of(kinds)))
        with self._reading():
            folder, _, last = _tidy(name).rpartition("/")
            key = (self._file[folder] if folder else self._file).key(last)
            check_bytes(f"'{name}' in '{self._path}'", key.data_uncompressed_bytes, MAX_HISTOGRAM_BYTES)
            return key.get()

    def has_histogram(self, name: str) -> bool:
        return self._class_of(name).startswith(_HISTOGRAMS)

    def histogram(self, name: str) -> Histogram:
        return self._direct_histogram(name) or self._general_histogram(name)

    def _direct_histogram(self, name: str) -> Histogram | None:
        key = self._keys.get(name) or self._keys.get(_tidy(name))
        if key is None or key.kind not in CONTENT_TYPES or key.unpacked_bytes > MAX_HISTOGRAM_BYTES:
            return None
        try:
            return parse_histogram(object_bytes(self._stream, key), key.kind)
        except Exception:
            return None

    def _general_histogram(self, name: str) -> Histogram:
        stored = self._get(name, _HISTOGRAMS, "histogram")
        with self._reading():
            contents = self._contents(stored, name)
            # Without a stored sum of squared weights ROOT's errors are sqrt(|content|).
            variances = np.abs(np.array(stored.variances(), dtype=float))
            edges = stored.axis().edges() if contents.ndim == 1 else np.arange(contents.size + 1)
        return Histogram(contents.ravel(), np.sqrt(variances).ravel(), np.array(edges, dtype=float))

    def histogram_shape(self, name: str) -> tuple[int, ...]:
        if direct := self._direct_histogram(name):
            return direct.contents.shape
        return tuple(map(len, self._get(name, _HISTOGRAMS, "histogram").axes))

    def edges(self, name: str) -> list[Floats]:
        """Along each axis of a histogram."""
        stored = self._get(name, _HISTOGRAMS, "histogram")
        with self._reading():
            return [np.array(axis.edges(), dtype=float) for axis in stored.axes]

    def matrix(self, name: str) -> Floats:
        """Row i, column j is the content of x bin i and y bin j."""
        stored = self._get(name, ("TH2",), "two-dimensional histogram")
        with self._reading():
            return self._contents(stored, name)

    def _contents(self, stored: Any, name: str) -> Floats:
        # ROOT sorts buffered entries into the bins when it is first asked for one, but uproot gives the bins as stored.
        buffer = stored.member("fBuffer", none_if_missing=True)
        if buffer is not None and len(buffer) and buffer[0] > 0:
            message = f"the entries of '{name}' in '{self._path}' are still in its buffer, not in its bins"
            raise mistake(None, message, "call BufferEmpty(1) on it before it is written")
        return np.array(stored.values(), dtype=float)

    def outside(self, name: str) -> Histogram:
        """The underflow and the overflow of a histogram in one dimension."""
        stored = self._get(name, ("TH1",), "one-dimensional histogram")
        with self._reading():
            contents, variances = (
                np.array(part(flow=True), dtype=float)[[0, -1]] for part in (stored.values, stored.variances)
            )
        return Histogram(contents, np.sqrt(np.abs(variances)), np.arange(3.0))

    def tree(self, name: str | None) -> tuple[str, Any]:
        """Its name, which the only one in a file need not be given, and uproot's object."""
        if name is None:
            trees = self._names_of(_TREES)
            if len(trees) != 1:
                hint = f"name one with 'tree': {', '.join(trees[:12])}" if trees else "a histogram is read with 'name'"
                raise mistake(None, f"'{self._path}' holds {len(trees) or 'no'} trees", hint)
            name = trees[0]
        return name, self._get(name, _TREES, "tree")

    def table(self, name: str | None) -> Table:
        name, tree = self.tree(name)
        title = f"the tree '{name}' in '{self._path}'"

        def columns(names: Sequence[str]) -> dict[str, NDArray[Any]]:
            with self._reading():
                return {column: _flat(tree[column], f"column '{column}' of {title}") for column in names}

        with self._reading():
            names, size = tree.keys(), int(tree.num_entries)
        return ArrayTable(title, names, columns, Place(str(self._path), within=f"tree '{name}'"), size=size)


def _tidy(name: str) -> str:
    return "/".join(filter(None, name.split("/")))


def _flat(branch: Any, title: str) -> NDArray[Any]:
    from uproot import TBranch

    if isinstance(branch, TBranch):
        values = branch.array(library="np")
        if isinstance(values, np.ndarray) and (values.dtype != object or all(isinstance(v, str) for v in values[:1])):
            return values
    elif (values := branch.array()).ndim == 1 and not values.fields:
        return np.array(values.tolist(), dtype=object) if values.layout.is_option else values.to_numpy()
    raise mistake(None, f"{title} holds several values per row", ONE_PER_ROW)
