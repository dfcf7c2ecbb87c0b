"""Opens users' files: local, regular, of bounded size, and as UTF-8 where they are text."""

import gzip
import io
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TextIO, cast

from likespec.data.confinement import check_reach
from likespec.problems import InputError, Place, mistake, suggest

MIB = 2**20
MAX_TEXT_BYTES = 128 * MIB
MAX_UNPACKED_BYTES = 256 * MIB


def file_size(path: Path) -> int:
    """The size of a regular file; anything else at `path` is a mistake. Every reader asks this first."""
    try:
        check_reach(path)
        status = path.stat()
    except InputError:
        raise
    except FileNotFoundError:
        raise mistake(None, f"the file '{path}' does not exist", _missing_file_hint(path)) from None
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from None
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
    hint = suggest(path.name, sorted(sibling.name for sibling in path.parent.glob("*")))
    return hint if hint and hint.endswith("?") else None


def unreadable(path: Path, error: Exception, kind: str = "the file") -> InputError:
    reason = (getattr(error, "strerror", None) or str(error)).strip().split("\n")[0] or type(error).__name__
    is_content = kind != "the file" and not getattr(error, "errno", None)
    hint = "check that the file is whole, and in the format that its suffix says" if is_content else None
    return mistake(None, f"cannot read {kind} '{path}': {reason.rstrip(',.')}", hint)


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def check_size(path: Path, limit: int) -> None:
    """Refuse a file that holds more than `limit` bytes, without keeping any of them in memory."""
    size = file_size(path)
    if is_compressed(path):
        # The size that a gzip file declares can be false, so count.
        limit, size = min(limit, MAX_UNPACKED_BYTES), 0
        with _bytes_of(path) as stream:
            while size <= limit and (block := stream.read(MIB)):
                size += len(block)
    if size > limit:
        unpacked = " when unpacked" if is_compressed(path) else ""
        raise mistake(None, f"the file '{path}' is larger than the limit of {limit // MIB} MiB{unpacked}")


@contextmanager
def _bytes_of(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if is_compressed(path) else path.open("rb") as stream:
            yield cast(IO[bytes], stream)
    except (OSError, EOFError, zlib.error) as error:
        raise unreadable(path, error) from None


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with _bytes_of(path) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
            yield text
    except UnicodeDecodeError:
        raise mistake(_place_of_bad_byte(path), "this is not UTF-8 text", "save the file as UTF-8") from None


def _place_of_bad_byte(path: Path) -> Place:
    line, column = 1, 1
    with _bytes_of(path) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace") as text:
        while block := text.read(MIB):
            before, bad, _ = block.partition("\N{REPLACEMENT CHARACTER}")
            line += before.count("\n")
            column = len(before) - before.rfind("\n") if "\n" in before else column + len(before)
            if bad:
                break
    return Place(str(path), line, column)


def read_text(path: Path) -> str:
    check_size(path, MAX_TEXT_BYTES)
    with open_text(path) as stream:
        return stream.read()
