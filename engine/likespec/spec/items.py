"""A way through a document that finds a value's place only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar, cast

import numpy as np

from likespec.documents import BROKEN, Bindings, LocatedDict, LocatedList, bindings_of, key_place_of, place_of
from likespec.problems import InputError, Place, Problem, Problems, mistake

LISTS = (list, tuple, np.ndarray)
NAMING_KEYS = ("label", "unit", "description")
MOST_PROBLEMS = 100  # each may cost a search for the nearest name
T = TypeVar("T")
P = ParamSpec("P")


class AlreadyReported(InputError):
    """Gives up on an entry because of a mistake that has its message elsewhere."""


class Item:
    """A value of a document with the keys that lead to it. The value of an absent key is None."""

    __slots__ = ("key", "parent", "value")

    def __init__(self, value: Any, parent: Item | Place, key: Any = None) -> None:
        self.value = value
        self.parent = parent
        self.key = key

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: Any) -> Item:
        if isinstance(self.value, dict):
            return Item(self.value.get(key), self, key)
        if isinstance(key, int) and isinstance(self.value, LISTS):
            return Item(self.value[key], self, key)
        return Item(self.value.get(key) if self.is_mapping else None, self, key)

    def __iter__(self) -> Iterator[Item]:
        """The entries of a mapping or list."""
        keys = self.value if self.is_mapping else range(len(self.value)) if self.is_list else ()
        return (Item(self.value[key], self, key) for key in keys)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.value, (dict, Mapping))

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, LISTS)

    @property
    def bindings(self) -> Bindings:
        return bindings_of(self.parent.value, self.key) if isinstance(self.parent, Item) else {}

    @property
    def place(self) -> Place:
        return self._place(place_of)

    @property
    def key_place(self) -> Place:
        return self._place(key_place_of)

    def _place(self, find: Callable[[Any, Any, Place], Place]) -> Place:
        """In a source without lines, the keys that lead here say where it is."""
        if isinstance(self.parent, Place):
            return self.parent
        outer, container = self.parent.place, self.parent.value
        if isinstance(container, LocatedDict | LocatedList):
            found = outer if self.value is None else find(container, self.key, outer)
            if found.line is not None or (found.within and found.within != container.place.within):
                return found
            outer = (
                found
                if found.file != outer.file and found.within
                else replace(found, within=outer.within, point=outer.point)
            )
        if outer.line is not None or self.value is None:
            return outer
        step = f"[{self.key}]" if isinstance(self.key, int) else f"{'.' if outer.within else ''}{self.key}"
        return Place(outer.file, within=(outer.within or "") + step, point=outer.point)

    @property
    def path(self) -> Path:
        """The file that the value names."""
        return _beside(self.place.file, self.value)

    def ancestor(self, levels: int) -> Item:
        return self if levels == 0 else cast(Item, self.parent).ancestor(levels - 1)

    def each(self) -> list[Item]:
        """The entries of a list, or a single value as a list of one."""
        return list(self) if self.is_list else [self] if self else []

    def entry(self, index: int) -> Item:
        """What to point at for one entry of a vector, however the vector is written."""
        return self[index] if self.is_list else self

    def intact(self) -> Self:
        if self.value is BROKEN:
            raise AlreadyReported
        return self

    def mistake(self, message: str, hint: str | None = None) -> InputError:
        return mistake(self.place, message, hint)

    def key_mistake(self, message: str, hint: str | None = None) -> InputError:
        return mistake(self.key_place, message, hint)

    def read(self, reader: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a reader of files; its mistakes that have no place get this one."""
        try:
            return reader(*args, **kwargs)
        except InputError as error:
            raise InputError(*(replace(p, place=p.place or self.place) for p in error.problems)) from None

    def naming(self) -> dict[str, Any]:
        """The fields that every named record has."""
        texts = {key: self[key].value for key in NAMING_KEYS}
        return {"name": self.key, "place": self.key_place, **texts}


@lru_cache(maxsize=256)  # a spec may name one file for thousands of histograms
def _beside(file: str, name: str) -> Path:
    return Path(file).parent / name


class Attempts:
    """Runs independent steps, and raises all their mistakes at the end of the block. A failed step gives None."""

    def __init__(self) -> None:
        self._found: list[Problem] = []
        self._failed = False

    def __enter__(self) -> Self:
        return self

    def __call__(self, step: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        if len(self._found) > MOST_PROBLEMS:
            return cast(T, None)
        try:
            return step(*args, **kwargs)
        except InputError as error:
            self.fail(error)
            return cast(T, None)

    def fail(self, error: InputError) -> None:
        self._found += error.problems
        self._failed = True

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError):
            self.fail(error)
        elif error is not None:
            return
        if self._failed:
            raise InputError(*self._found) from None


def attempt_each(step: Callable[..., T], items: Iterable[Item], *arguments: object) -> list[T]:
    """`step(item, *arguments)` for each item, with the mistakes of all."""
    with Attempts() as attempt:
        return [attempt(step, item, *arguments) for item in items]


def check_flood(problems: Problems) -> None:
    if len(problems.found) > MOST_PROBLEMS:
        place = problems.found[-1].place
        raise mistake(place and Place(place.file), "there may be more mistakes, which were not looked for")


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def require(item: Item, values: Any, valid: Any, rule: str, hint: str | None = None) -> None:
    """Refuse the first of `values` that is not `valid`."""
    if valid is True or np.asarray(valid).all():
        return
    index = int(np.argmin(valid))
    which = f"entry {index}" if np.size(values) > 1 else "it"
    found = np.broadcast_to(values, np.shape(valid)).flat[index]
    raise item.entry(index).mistake(f"{rule}, but {which} is {found:.10g}", hint)
