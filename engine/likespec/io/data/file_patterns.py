"""Patterns of files, such as `data_*.root`. Only `*` and `?` are special, and a file of that very name wins."""

import glob
import os
from pathlib import Path

from likespec.io.data.confinement import check_reach, is_within_reach
from likespec.problems import InputError, MissingFile, listed, mistake

MAX_FILES = 100_000


def files_matching(folder: Path, pattern: str) -> list[Path]:
    """In the order of their names. Without `*` or `?` it is the one path, whether or not that exists."""
    path = folder / pattern
    if not {"*", "?"} & set(pattern) or "\0" in pattern:
        return [path]
    check_reach(path)
    if os.path.lexists(path):
        return [path]
    found = []
    for name in glob.iglob(pattern.replace("[", "[[]"), root_dir=folder):  # noqa: PTH207 - it leaves hidden files out
        if not is_within_reach(folder / name):  # the message must not tell its name
            raise mistake(None, f"'{path}' leads out of the repository, where a spec under review may not read")
        found += [] if (folder / name).is_dir() else [folder / name]
        if len(found) > MAX_FILES:
            raise mistake(None, f"'{path}' matches more than the limit of {MAX_FILES:,} files")
    if not found:
        others = sorted(other.name for other in path.parent.glob("*") if other.suffix == path.suffix)
        raise InputError(
            MissingFile(None, f"no file matches '{path}'", f"there are {listed(others)}" if others else None)
        )
    return sorted(found)
