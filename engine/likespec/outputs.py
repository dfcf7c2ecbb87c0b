"""Writing files: whole or not at all, and never over an input, a lock or a read-only file."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from likespec.problems import Place, mistake


def check_output(path: Path, inputs: Iterable[Path], *, is_lock: bool = False) -> None:
    """Refuse a destination before any work is spent on it."""
    place = Place(str(path))
    with writing(path):
        status = _status(path)
        target = path.resolve()
        if path.is_dir():
            raise mistake(place, "this is a folder", "name a file to write")
        if status and any(source.exists() and os.path.samestat(status, source.stat()) for source in inputs):
            message = "this file is an input of the analysis and will not be overwritten"
            raise mistake(place, message, "choose another name")
        if is_lock and path.is_symlink() and not _holds_lock(target):
            raise mistake(place, "this is a link to something that is no lock", "remove the link")
        if not is_lock and (target.suffix.lower() == ".lock" or _holds_lock(target)):
            raise mistake(place, "only 'likespec lock' writes a lock", "choose another name")
        if status and _is_read_only(path):
            raise mistake(place, "this file is read-only and will not be overwritten")
        if status is None or path.is_file():
            _check_makes_files(target.parent, path)


def check_folder(folder: Path) -> None:
    """Refuse a folder that could not be filled, or made if it is missing."""
    with writing(folder):
        nearest = next(path for path in (folder, *folder.absolute().parents) if _status(path))
        if not nearest.is_dir():
            raise mistake(Place(str(folder)), "this is a file", "name a folder")
        _check_makes_files(nearest, folder)


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _holds_lock(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as stream:
        return b'"likespec_lock"' in stream.read(200)


def _is_read_only(path: Path) -> bool:
    """The mode counts too, since root may write anything."""
    return not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


def _check_makes_files(folder: Path, output: Path) -> None:
    if not folder.is_dir():
        raise mistake(Place(str(output)), f"the folder '{output.parent}' does not exist")
    if _is_read_only(folder):
        raise mistake(Place(str(output)), f"cannot be written: the folder '{folder}' is read-only")
    TemporaryFile(dir=folder).close()  # only a trial shows what a network file system allows


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a refusal by the system into a mistake."""
    try:
        yield
    except OSError as error:
        raise mistake(Place(str(path)), f"cannot be written: {error.strerror or error}") from None


@contextmanager
def replacing(path: Path, inputs: Iterable[Path] = (), *, is_lock: bool = False) -> Iterator[BinaryIO]:
    """A stream whose contents replace `path` only once the block has finished."""
    check_output(path, inputs, is_lock=is_lock)
    with writing(path):
        if path.exists() and not path.is_file():  # a pipe or device must be written to, not replaced
            with path.open("wb") as stream:
                yield stream
            return
        target = path.resolve()
        draft = target.with_name(f".{secrets.token_hex(8)}.part")
        try:
            with draft.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str, inputs: Iterable[Path] = (), *, is_lock: bool = False) -> None:
    with replacing(path, inputs, is_lock=is_lock) as stream:
        stream.write(text.encode(errors="backslashreplace"))  # the name of a file need not be valid Unicode
