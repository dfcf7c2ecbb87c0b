"""Opens users' files: local, regular, of bounded size, unpacked, and decoded where they are text."""

import io
import lzma
import math
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TextIO

from likespec.io.data.confinement import check_reach
from likespec.problems import InputError, MissingFile, Place, did_you_mean, mistake

MIB = 2**20
MAX_TEXT_BYTES = 128 * MIB
MAX_UNPACKED_BYTES = 256 * MIB
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}
_DAMAGED = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)

# Given the choice of all code pages, the detector takes the few letters in a table of numbers for Urdu or Chinese.
# Tables are no prose either, so it may judge only one byte for how orderly it looks. The whole sample must decode.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 4 * MIB
_BEYOND_ASCII = bytes(range(128, 256))


def file_size(path: Path) -> int:
    """The size of a regular file; anything else at `path` is a mistake. Every reader asks this first."""
    with reading(path, "the file", ValueError):
        check_reach(path)
        try:
            status = path.stat()
        except FileNotFoundError:
            raise InputError(MissingFile(None, f"the file '{path}' does not exist", _missing_file_hint(path))) from None
    if not stat.S_ISREG(status.st_mode):
        raise mistake(None, f"'{path}' is {'a folder' if stat.S_ISDIR(status.st_mode) else 'a device'}, not a file")
    return status.st_size


def _missing_file_hint(path: Path) -> str | None:
    if any(part in ("http:", "https:", "root:", "s3:") for part in path.parts):
        return "only local files are read: download it first"
    if any(part == "~" or part.startswith("$") for part in path.parts):
        return "~ and environment variables are not expanded: write the path out"
    if "\\" in path.name:
        return "separate folders with /"
    return did_you_mean(path.name, sorted(sibling.name for sibling in path.parent.glob("*")))


@contextmanager
def reading(path: Path, kind: str, *faults: type[Exception]) -> Iterator[None]:
    """Turns a damaged file into a mistake. `faults` are what the library that reads this kind raises for one."""
    try:
        yield
    except InputError:
        raise
    except _DAMAGED + faults as error:
        lines = map(str.strip, (getattr(error, "strerror", None) or str(error)).strip().split("\n"))
        reason = next((line for line in lines if line and line != "while reading"), type(error).__name__)
        is_content = kind != "the file" and not getattr(error, "errno", None)
        hint = "check that the file is whole, and in the format that its suffix says" if is_content else None
        raise mistake(None, f"cannot read {kind} '{path}': {reason.rstrip(',.')}", hint) from None


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in COMPRESSIONS


def content_suffix(path: Path) -> str:
    """The suffix that tells the format: '.csv' for 'a.CSV.gz'."""
    return (path.with_suffix("") if is_compressed(path) else path).suffix.lower()


def check_size(path: Path, limit: int) -> None:
    """Refuse a file that holds more than `limit` bytes, without keeping any of them in memory."""
    size = file_size(path)
    if is_compressed(path):
        # The size that an archive declares can be false, so count.
        limit, size = min(limit, MAX_UNPACKED_BYTES), 0
        with _bytes_of(path) as stream:
            while size <= limit and (block := stream.read(MIB)):
                size += len(block)
    check_bytes(f"the file '{path}'", size, limit, unpacked=is_compressed(path))


def check_bytes(subject: str, size: int, limit: int, *, unpacked: bool = False) -> None:
    if size > limit:
        raise mistake(None, f"{subject} is larger than the limit of {limit // MIB} MiB{' when unpacked' * unpacked}")


@contextmanager
def _bytes_of(path: Path) -> Iterator[IO[bytes]]:
    with reading(path, "the file"), path.open("rb") as file, _unpacked(file, path) as stream:
        yield stream


def _unpacked(file: IO[bytes], path: Path) -> IO[bytes]:
    if not is_compressed(path):
        return file
    # fsspec gets an open file, because it would take some names for URLs or patterns.
    from fsspec.compression import compr

    compression = COMPRESSIONS[path.suffix.lower()]
    member = {"filename": _sole_member(file, path)} if compression == "zip" else {}
    return compr[compression](file, mode="rb", **member)


def _sole_member(file: IO[bytes], path: Path) -> str:
    """Folders do not count, nor do the hidden files that macOS adds."""
    names = [name for name in zipfile.ZipFile(file).namelist() if name.rpartition("/")[2][:1] not in ("", ".")]
    if len(names) != 1:
        raise mistake(None, f"the zip archive '{path}' holds {len(names)} files", "unpack the one that is meant")
    return names[0]


def encoding_of(path: Path) -> str:
    from charset_normalizer import from_bytes

    with _bytes_of(path) as stream:
        sample = stream.read(_SAMPLE_BYTES)
        sample += stream.readline(_SAMPLE_BYTES)
        if stream.read(1):  # end between two characters, in UTF-16 too
            sample = sample.rstrip(_BEYOND_ASCII)
            sample = sample[: len(sample) // 2 * 2]
    match = from_bytes(
        sample, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    encoding = (match.encoding if match else "utf_8").replace("utf_8", "utf_8_sig")
    if match is None or "\0" in str(match):
        raise _not_text(path, encoding)
    return encoding


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    with _bytes_of(path) as stream:
        try:
            yield io.TextIOWrapper(stream, encoding)
        except UnicodeError:
            raise _not_text(path, encoding) from None


def _not_text(path: Path, encoding: str) -> InputError:
    """It stands at the first byte that is zero, or that cannot be decoded."""
    line, column = 1, 1
    with _bytes_of(path) as stream:
        text = io.TextIOWrapper(stream, encoding, errors="replace")
        while block := text.read(MIB):
            sound, *rest = re.split("[\0\N{REPLACEMENT CHARACTER}]", block, maxsplit=1)
            line += sound.count("\n")
            column = len(sound) - sound.rfind("\n") if "\n" in sound else column + len(sound)
            if rest:
                break
    message = "this is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark"
    hint = "check that it is in the format that its suffix says, and save text as UTF-8"
    return mistake(Place(str(path), line, column), message, hint)


def read_text(path: Path, limit: int | None = None) -> str:
    check_size(path, limit or MAX_TEXT_BYTES)
    with open_text(path, encoding_of(path)) as stream:
        return stream.read()
