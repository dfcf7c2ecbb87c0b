"""Finds the files that HistFactory's XML names."""

import os
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from likespec.io.data.confinement import check_reach, is_within_reach
from likespec.problems import InputError, MissingFile, mistake, suggest


def find_file(written: str, folders: list[Path]) -> Path:
    """HistFactory reads a path from the folder where it is run, which the files do not record.

    That is taken to be one of `folders` or one of the two above each, and failing these the current folder. If the
    path's own folder is nowhere, the analysis has been moved, and ever shorter ends of the path are tried.
    """
    path = Path(PureWindowsPath(written).as_posix())
    bases = list(
        dict.fromkeys(Path(os.path.normpath(folder / up)) for up in (".", "..", "../..") for folder in folders)
    )
    tried = [base / path for base in bases]
    if found := _only(written, tried) or _only(written, [path]):
        return found
    homes = [candidate.parent for candidate in tried if _is(Path.is_dir, candidate.parent)]
    for start in range(1, 0 if homes else min(len(path.parts), 50)):
        if found := _only(written, [base.joinpath(*path.parts[start:]) for base in bases]):
            return found
    check_reach(tried[0])
    hint = suggest(path.name, sorted(sibling.name for home in homes for sibling in home.glob(f"*{path.suffix}")))
    searched = "" if path.is_absolute() else f" in '{folders[0]}' or the two folders above it"
    raise InputError(MissingFile(None, f"the file '{written}' does not exist{searched}", hint))


def _is(test: Callable[[Path], bool], path: Path) -> bool:
    try:
        return is_within_reach(path) and test(path)
    except OSError:  # a name that is too long, or a folder that is closed to us
        return False


def _only(written: str, candidates: list[Path]) -> Path | None:
    found = list({path.resolve(): path for path in candidates if _is(Path.is_file, path)}.values())
    if len(found) > 1:
        raise mistake(None, f"'{written}' could be '{found[0]}' or '{found[1]}'", "remove one, or write the whole path")
    return found[0] if found else None
