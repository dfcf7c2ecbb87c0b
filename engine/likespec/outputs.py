"""Writing files: whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from likespec.problems import InputError, Place, mistake


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a destination before any work is spent on it."""
    place = Place(str(path))
    try:
        status = path.stat()
    except FileNotFoundError:
        if not path.resolve().parent.is_dir():
            raise mistake(place, f"the folder '{path.parent}' does not exist") from None
        return
    except OSError as error:
        raise _unwritable(path, error) from None
    if path.is_dir():
        raise mistake(place, "this is a folder", "name a file to write")
    if any(source.exists() and os.path.samestat(status, source.stat()) for source in inputs):
        raise mistake(place, "this file is an input of the analysis and will not be overwritten", "choose another name")


def _unwritable(path: Path, error: OSError) -> InputError:
    return mistake(Place(str(path)), f"cannot be written: {error.strerror or error}")


@contextmanager
def replacing(path: Path, inputs: Iterable[Path] = ()) -> Iterator[BinaryIO]:
    """A stream whose contents replace `path` only once the block has finished."""
    check_output(path, inputs)
    try:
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
    except OSError as error:
        raise _unwritable(path, error) from None


def write_text(path: Path, text: str, inputs: Iterable[Path] = ()) -> None:
    with replacing(path, inputs) as stream:
        stream.write(text.encode(errors="backslashreplace"))  # the name of a file need not be valid Unicode
