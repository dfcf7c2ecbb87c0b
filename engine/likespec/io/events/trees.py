"""TTrees, RNTuples and Parquet files, read by runs of entries and only in the columns that are asked for."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from likespec.io.data.root import RootFile
from likespec.io.data.text import MIB, reading
from likespec.io.events.baskets import read_baskets
from likespec.io.events.evaluation import NOT_FINITE, Column
from likespec.problems import mistake

NUMBER, ARRAY, TEXT, OTHER = "a number", "an array", "text", "something else"
_CHUNK_ENTRIES = 50_000  # enough to hide the cost of a call to NumPy
_CHUNK_BYTES = 64 * MIB  # of all columns unpacked, since the chunks must not depend on which are read


class Header(NamedTuple):
    """What a tree holds. `cuts` part its entries, from 0 to their number, where it is cheap to start reading."""

    name: str | None
    kinds: Mapping[str, str]
    cuts: Sequence[int]


def holds_trees(path: Path) -> bool:
    return path.suffix.lower() in (".root", ".parquet", ".pq")


def title_of(path: Path, tree: str | None) -> str:
    return f"'{path}'" if tree is None else f"the tree '{tree}' in '{path}'"


class Tree(ABC):
    @abstractmethod
    def header(self) -> Header: ...

    @abstractmethod
    def chunks(self, names: Sequence[str], start: int, stop: int) -> Iterator[tuple[int, dict[str, Column]]]:
        """The size and the columns of each chunk between two neighbouring cuts."""


@contextmanager
def opened_tree(path: Path, name: str | None) -> Iterator[Tree]:
    if path.suffix.lower() == ".root":
        with closing(RootFile(path)) as file, reading(path, "the ROOT file", Exception):
            name, tree = file.tree(name)
            with path.open("rb") as stream:
                yield (_TTree if hasattr(tree, "branches") else _RNTuple)(name, tree, stream)
        return
    if name is not None:
        raise mistake(None, f"'{path}' is no ROOT file, so it has no tree '{name}'")
    import pyarrow as pa
    import pyarrow.parquet as pq

    with reading(path, "the Parquet file", pa.ArrowException), pa.OSFile(str(path)) as stream:
        yield _Parquet(pq.ParquetFile(stream, buffer_size=MIB, pre_buffer=False))


def _entries_per_chunk(entries: int, unpacked_bytes: int) -> int:
    return max(1, min(_CHUNK_ENTRIES, _CHUNK_BYTES * entries // max(unpacked_bytes, 1)))


def _cuts(borders: Sequence[int], least: int, most: float = np.inf) -> list[int]:
    """Of the rising `borders`, those that are `least` apart, and more where they are over `most` apart."""
    cuts = [0]
    for border in borders:
        if (gap := border - cuts[-1]) >= least or (gap and border == borders[-1]):
            pieces = max(1, int(np.ceil(gap / most)))
            cuts += [border - gap * left // pieces for left in reversed(range(pieces))]
    return cuts


class _RootTree(Tree):
    def __init__(self, name: str, tree: Any, stream: IO[bytes]) -> None:
        self._name, self._tree, self._stream = name, tree, stream

    def chunks(self, names: Sequence[str], start: int, stop: int) -> Iterator[tuple[int, dict[str, Column]]]:
        columns = {name: self._read(name, start, stop) for name in names}
        for name, column in columns.items():
            if len(column.values if column.lengths is None else column.lengths) != stop - start:
                raise ValueError(f"the column '{name}' has not as many entries as its tree")
        pieces = max(1, (stop - start) // _CHUNK_ENTRIES)  # a basket may be far larger than a chunk
        for first, last in pairwise((stop - start) * piece // pieces for piece in range(pieces + 1)):
            yield last - first, {name: _part(column, first, last) for name, column in columns.items()}

    @abstractmethod
    def _read(self, name: str, start: int, stop: int) -> Column: ...


def _part(column: Column, first: int, last: int) -> Column:
    flaws, nulls = (None if some is None else some[first:last] for some in (column.flaws, column.nulls))
    if column.lengths is None:
        return Column(column.values[first:last], None, flaws)
    before, lengths = column.lengths[:first].sum(), column.lengths[first:last]
    return Column(column.values[before : before + lengths.sum()], lengths, None, nulls)


class _TTree(_RootTree):
    def header(self) -> Header:
        branches, entries = dict(self._tree.items()), int(self._tree.num_entries)
        short_names = Counter(branch.name for branch in branches.values())  # Jet.PT stands for Jet/Jet.PT
        branches = {b.name: b for b in branches.values() if short_names[b.name] == 1} | branches
        kinds = {name: _kind_of_branch(branch) for name, branch in branches.items()}
        offsets = [branches[name].entry_offsets for name, kind in kinds.items() if kind != OTHER]
        common = set.intersection(*map(set, offsets)) if offsets else set()
        least = _entries_per_chunk(entries, int(self._tree.member("fTotBytes")))
        basket = entries // max(map(len, offsets), default=1)  # a cut inside one has it unpacked twice
        borders = sorted({int(border) for border in common if border < entries} | {entries})
        return Header(self._name, kinds, _cuts(borders, least, 2 * max(least, basket)))

    def _read(self, name: str, start: int, stop: int) -> Column:
        branch = self._tree[name]
        with suppress(Exception):  # uproot has the last word on whatever this fails at
            return read_baskets(self._stream, branch, start, stop)
        if type(branch.interpretation).__name__ != "AsDtype":
            return _from_awkward(branch.array(entry_start=start, entry_stop=stop))
        values = branch.array(entry_start=start, entry_stop=stop, library="np")
        return Column(values) if values.ndim == 1 else Column(values.ravel(), np.full(len(values), values.shape[1]))


def _kind_of_branch(branch: Any) -> str:
    try:
        return _kind_of_form(branch.interpretation.awkward_form(branch.file))
    except Exception:  # a class that uproot cannot read matters only if it is used
        return OTHER


def _kind_of_form(form: Any) -> str:
    if form.parameter("__array__") == "string":
        return TEXT
    if form.is_option:
        return _kind_of_form(form.content)
    if form.is_list:
        return ARRAY if _kind_of_form(form.content) == NUMBER else OTHER
    if form.is_numpy and re.match("bool|u?int|float", form.primitive):
        return {0: NUMBER, 1: ARRAY}.get(len(form.inner_shape), OTHER)
    return OTHER


def _from_awkward(array: Any) -> Column:
    import awkward as ak

    kind, lengths = _kind_of_form(array.layout.form), None
    nulls = ak.to_numpy(ak.is_none(array)) * NOT_FINITE if array.layout.is_option else None
    if kind == TEXT:
        return Column(np.array(ak.fill_none(array, "").tolist(), dtype=str), None, nulls)
    if kind == ARRAY:
        lengths, array = np.ma.filled(ak.to_numpy(ak.num(array)), 0).astype(np.intp), ak.flatten(array)
    values = ak.to_numpy(array)
    values = np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else values
    return Column(values, lengths, None, nulls)


class _RNTuple(_RootTree):
    def header(self) -> Header:
        kinds = dict(_fields(self._tree.to_akform()[0], "", in_list=False))
        borders = [int(cluster.num_first_entry + cluster.num_entries) for cluster in self._tree.cluster_summaries]
        return Header(self._name, kinds, _cuts(borders, _CHUNK_ENTRIES))

    def _read(self, name: str, start: int, stop: int) -> Column:
        return _from_awkward(self._tree[name].array(entry_start=start, entry_stop=stop))


def _fields(record: Any, prefix: str, *, in_list: bool) -> Iterator[tuple[str, str]]:
    """The members of a record are named `record.member`. Those of a list of records are arrays."""
    for name, form in zip(record.fields, record.contents, strict=True):
        kind = _kind_of_form(form)
        yield prefix + name, (ARRAY if kind == NUMBER else OTHER) if in_list else kind
        if form.is_record:
            yield from _fields(form, f"{prefix}{name}.", in_list=in_list)
        elif form.is_list and form.content.is_record and not in_list:
            yield from _fields(form.content, f"{prefix}{name}.", in_list=True)


class _Parquet(Tree):
    def __init__(self, file: Any) -> None:
        self._file = file
        self._groups = [file.metadata.row_group(index) for index in range(file.metadata.num_row_groups)]
        self._borders = list(accumulate(group.num_rows for group in self._groups))

    def header(self) -> Header:
        kinds = {field.name: _kind_of_arrow(field.type) for field in self._file.schema_arrow}
        return Header(None, kinds, _cuts(self._borders, _CHUNK_ENTRIES))

    def chunks(self, names: Sequence[str], start: int, stop: int) -> Iterator[tuple[int, dict[str, Column]]]:
        groups = [index for index, border in enumerate(self._borders) if start < border <= stop]
        size = _entries_per_chunk(stop - start, sum(self._groups[index].total_byte_size for index in groups))
        for batch in self._file.iter_batches(size, groups, list(names), use_threads=False):
            yield batch.num_rows, {name: _from_arrow(batch[name]) for name in names}


def _kind_of_arrow(stored: Any) -> str:
    from pyarrow import types

    if types.is_dictionary(stored):
        return _kind_of_arrow(stored.value_type)
    if types.is_list(stored) or types.is_large_list(stored) or types.is_fixed_size_list(stored):
        return ARRAY if _kind_of_arrow(stored.value_type) == NUMBER else OTHER
    if types.is_string(stored) or types.is_large_string(stored):
        return TEXT
    is_number = types.is_boolean(stored) or types.is_integer(stored) or types.is_floating(stored)
    return NUMBER if is_number or types.is_decimal(stored) else OTHER


def _from_arrow(array: Any) -> Column:
    """A null is no finite number, also in the place of text or of a list."""
    import pyarrow.compute as pc

    kind, lengths = _kind_of_arrow(array.type), None
    nulls = array.is_null().to_numpy(zero_copy_only=False) * NOT_FINITE if array.null_count else None
    if kind == TEXT:
        return Column(np.array([text or "" for text in array.to_pylist()], dtype=str), None, nulls)
    if kind == ARRAY:
        lengths, array = pc.list_value_length(array).fill_null(0).to_numpy().astype(np.intp), array.flatten()
    return Column(array.cast("float64", safe=False).to_numpy(zero_copy_only=False), lengths, None, nulls)
