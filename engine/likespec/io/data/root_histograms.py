"""One-dimensional histograms straight from their bytes, since a model may have a hundred thousand of them.

An object, and each base class and object inside it, starts with its length and the version of its class. So whatever
is not needed can be stepped over, and each length that is read is checked against the one around it.
"""

from collections.abc import Container
from functools import lru_cache
from struct import Struct

import numpy as np

from likespec.arrays import Floats
from likespec.io.data.root_keys import UnknownLayoutError, text_at
from likespec.io.data.table import Histogram

CONTENT_TYPES = {
    kind: np.dtype(code)
    for kind, code in {"TH1D": ">f8", "TH1F": ">f4", "TH1I": ">i4", "TH1S": ">i2", "TH1C": "i1"}.items()
}

_DOUBLE = CONTENT_TYPES["TH1D"]
_HEADER, _COUNT, _EQUAL_BINS = Struct(">IH"), Struct(">I"), Struct(">Idd")
_HAS_LENGTH = 0x4000_0000  # the flag on the length of an object
_CONCRETE_VERSIONS, _AXIS_VERSIONS = (1, 2, 3), (9, 10)
# By version of TH1, the bytes from fBufferSize on: it and an empty fBuffer, then fBinStatErrOpt, then fStatOverflows.
_LAST_BYTES = {6: 5, 7: 9, 8: 13}
_STATISTICS_BYTES = 2 * 2 + 8 * 8  # from fBarOffset to fNormFactor


def parse_histogram(record: bytes, kind: str) -> Histogram:
    """`kind` is one of CONTENT_TYPES. A histogram with a buffer of entries counts as unknown."""
    _, at, end = _entered(record, 0, _CONCRETE_VERSIONS)
    version, at, base_end = _entered(record, at, _LAST_BYTES)
    at = _past_objects(record, at, 4)  # TNamed, TAttLine, TAttFill, TAttMarker
    (cells,) = _COUNT.unpack_from(record, at)
    contents, contents_end = _array_at(record, base_end, CONTENT_TYPES[kind])
    if len(contents) != cells or contents_end != end or end != len(record):
        raise UnknownLayoutError
    edges, at = _edges_at(record, at + _COUNT.size, cells - 2)
    at = _past_objects(record, at, 2) + _STATISTICS_BYTES  # the y and z axes
    at += _COUNT.size + _DOUBLE.itemsize * _COUNT.unpack_from(record, at)[0]  # fContour
    squares, at = _array_at(record, at, _DOUBLE)
    at = _past_objects(record, text_at(record, at)[1], 1)  # fOption, fFunctions
    if at + _LAST_BYTES[version] != base_end or _COUNT.unpack_from(record, at)[0] or len(squares) not in (0, cells):
        raise UnknownLayoutError
    contents, squares = contents[1:-1].astype(float), squares[1:-1].astype(float)
    return Histogram(contents, np.sqrt(np.where(squares > 0, squares, 0.0) if len(squares) else abs(contents)), edges)


def _edges_at(record: bytes, at: int, bins: int) -> tuple[Floats, int]:
    _, at, end = _entered(record, at, _AXIS_VERSIONS)
    at = _past_objects(record, at, 2)  # TNamed, TAttAxis
    (listed,) = _COUNT.unpack_from(record, at + _EQUAL_BINS.size)
    if _COUNT.unpack_from(record, at)[0] != bins or bins < 1 or listed not in (0, bins + 1):
        raise UnknownLayoutError
    if listed:
        return _array_at(record, at + _EQUAL_BINS.size, _DOUBLE)[0].astype(float), end
    return _equal_edges(record[at : at + _EQUAL_BINS.size]), end


@lru_cache(maxsize=1)  # the histograms of a channel are read in a row
def _equal_edges(axis: bytes) -> Floats:
    bins, lower, upper = _EQUAL_BINS.unpack(axis)
    edges = np.linspace(lower, upper, bins + 1)
    edges.flags.writeable = False
    return edges


def _entered(record: bytes, at: int, versions: Container[int]) -> tuple[int, int, int]:
    """The version of an object, and where its members start and end."""
    length, version = _HEADER.unpack_from(record, at)
    if version not in versions:
        raise UnknownLayoutError
    return version, at + _HEADER.size, at + _COUNT.size + (length ^ _HAS_LENGTH)


def _past_objects(record: bytes, at: int, count: int) -> int:
    """A length without its flag leads far past the end of the record."""
    for _ in range(count):
        at += 4 + (_COUNT.unpack_from(record, at)[0] ^ _HAS_LENGTH)
    return at


def _array_at(record: bytes, at: int, dtype: np.dtype) -> tuple[Floats, int]:
    """A TArray, and where it ends."""
    array = np.frombuffer(record, dtype, _COUNT.unpack_from(record, at)[0], at + _COUNT.size)
    return array, at + _COUNT.size + array.nbytes
