"""The table of contents of a ROOT file, and the bytes of its objects, by the layout of TFile, TDirectory and TKey."""

import io
import zlib
from struct import Struct
from typing import IO, NamedTuple, cast

# Each record has a narrow form and, for files past 2 GB, a wide one with offsets of 64 bits.
# Of the file: version, start of the first record, end, length of the first record's name.
_FILE = Struct(">4xiii12xi"), Struct(">4xiiq16xi")
# Of a directory: version, length and position of its list of keys.
_DIRECTORY = Struct(">h8xi12xi"), Struct(">h8xi20xq")
# Of a key: length with its object, version, the object's length unpacked, its own length, cycle, position.
_KEY = Struct(">ihi4xhhi4x"), Struct(">ihi4xhhq8x")
_WIDE_FILE, _WIDE_RECORD = 1_000_000, 1000  # what the wide form adds to a version
_INTEGER = Struct(">i")
_LONG_TEXT = 255  # as the length of a text, says that the true length follows
_BLOCK_HEADER = 9  # of a compressed block: the algorithm, and the lengths packed and unpacked
_LARGE = 8192  # bytes, from which libdeflate repays its longer start
_DIRECTORIES = ("TDirectory", "TDirectoryFile")


class UnknownLayoutError(ValueError):
    """The bytes are damaged, or in a form that only uproot knows."""


class Key(NamedTuple):
    kind: str  # the class of its object
    cycle: int
    start: int
    stored_bytes: int
    unpacked_bytes: int


def list_keys(stream: IO[bytes]) -> dict[str, Key]:
    """The latest cycle of each name, with the names in subdirectories as 'folder/name'."""
    size = stream.seek(0, io.SEEK_END)
    header = _read(stream, 0, _FILE[1].size)
    _, begin, end, name_bytes = _FILE[_FILE[0].unpack_from(header)[0] >= _WIDE_FILE].unpack_from(header)
    if not header.startswith(b"root") or end > size:
        raise UnknownLayoutError
    keys: dict[str, Key] = {}
    visited = set()

    def add_directory(start: int, prefix: str) -> None:
        record = _read(stream, start, _DIRECTORY[1].size)
        _, length, position = _DIRECTORY[_DIRECTORY[0].unpack_from(record)[0] > _WIDE_RECORD].unpack_from(record)
        if not position:
            return
        if position in visited or position + length > end:
            raise UnknownLayoutError
        visited.add(position)
        for name, key in _latest_keys(_read(stream, position, length)).items():
            keys[prefix + name] = key
            if key.kind in _DIRECTORIES:
                add_directory(key.start, f"{prefix}{name}/")

    add_directory(begin + name_bytes, "")
    return keys


def _latest_keys(listing: bytes) -> dict[str, Key]:
    _, _, at = _key_at(listing, 0)  # the list has a key of its own
    (count,), at = _INTEGER.unpack_from(listing, at), at + _INTEGER.size
    keys: dict[str, Key] = {}
    for _ in range(count):
        name, key, at = _key_at(listing, at)
        earlier = keys.setdefault(name, key)
        is_in_doubt = earlier is not key and (key.kind in _DIRECTORIES or earlier.kind in _DIRECTORIES)
        if is_in_doubt or key.cycle < 1 or not name or "/" in name or ";" in name:
            raise UnknownLayoutError
        if key.cycle > earlier.cycle:
            keys[name] = key
    return keys


def _key_at(listing: bytes, at: int) -> tuple[str, Key, int]:
    """With its name, and where the next one starts."""
    total, version, unpacked_bytes, own, cycle, position = (form := _KEY[0]).unpack_from(listing, at)
    if version > _WIDE_RECORD:
        total, version, unpacked_bytes, own, cycle, position = (form := _KEY[1]).unpack_from(listing, at)
    kind, at = text_at(listing, at + form.size)
    name, at = text_at(listing, at)
    _, at = text_at(listing, at)  # the title
    return name, Key(kind, cycle, position + own, total - own, unpacked_bytes), at


def text_at(record: bytes, at: int) -> tuple[str, int]:
    """A TString, and where it ends."""
    length, at = record[at], at + 1
    if length == _LONG_TEXT:
        length, at = int.from_bytes(record[at : at + 4]), at + 4
    return record[at : at + length].decode("utf-8", "surrogateescape"), at + length


def object_bytes(stream: IO[bytes], key: Key) -> bytes:
    if key.stored_bytes > key.unpacked_bytes:
        raise UnknownLayoutError
    record = _read(stream, key.start, key.stored_bytes)
    if key.stored_bytes < key.unpacked_bytes:
        record = _unpacked(record, key.unpacked_bytes)
    if len(record) != key.unpacked_bytes:
        raise UnknownLayoutError
    return record


def _unpacked(packed: bytes, size: int) -> bytes:
    """ROOT's default, one block of zlib, needs no import of uproot."""
    if packed.startswith(b"ZL") and int.from_bytes(packed[3:6], "little") == len(packed) - _BLOCK_HEADER:
        if size < _LARGE:
            return zlib.decompress(packed[_BLOCK_HEADER:], bufsize=size)
        from deflate import zlib_decompress

        return cast(bytes, zlib_decompress(memoryview(packed)[_BLOCK_HEADER:], size))  # a bytearray, to spare a copy
    from uproot.compression import decompress
    from uproot.source.chunk import Chunk
    from uproot.source.cursor import Cursor

    return bytes(decompress(Chunk.wrap(None, packed), Cursor(0), {}, len(packed), size).raw_data)


def _read(stream: IO[bytes], start: int, length: int) -> bytes:
    if length < 0:
        raise UnknownLayoutError
    stream.seek(start)
    return stream.read(length)
