"""The files that a source names: one, a list, or patterns."""

from contextlib import suppress
from pathlib import Path

from likespec.io.data.file_patterns import files_matching
from likespec.io.data.files import DataFiles
from likespec.problems import InputError
from likespec.spec.items import Attempts, Item, counted
from likespec.spec.patterns import is_pattern


def paths_of(file: Item, files: DataFiles) -> dict[Path, Item]:
    """Each with the entry that names it. They all exist, and become inputs of the analysis."""
    found: dict[Path, Item] = {}
    seen: dict[tuple[int, int], Path] = {}

    def add(entry: Item) -> None:
        for path in entry.read(files.matching, Path(entry.place.file).parent, entry.value):
            status = path.stat()
            if first := seen.get(identity := (status.st_dev, status.st_ino or id(path))):
                also = "" if first == path else f", once as '{first}'"
                raise entry.mistake(f"the file '{path}' is named twice{also}", "its events would count double")
            seen[identity], found[path] = path, entry

    with Attempts() as attempt:
        for entry in file.each():
            attempt(add, entry)
    return found


def sole_path(file: Item, files: DataFiles) -> Path:
    if not (file.is_list or is_pattern(file.value)):
        return file.path
    if len(paths := paths_of(file, files)) > 1:
        raise file.mistake(f"this names {counted(len(paths), 'file')}, but only events are read from several")
    return next(iter(paths))


def unread_paths(file: Item) -> list[Path]:
    """Those of blind data, which need not exist."""
    found = []
    for entry in file.each():
        with suppress(InputError):
            found += files_matching(Path(entry.place.file).parent, entry.value)
    return found
