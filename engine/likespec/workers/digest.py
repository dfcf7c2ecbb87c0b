"""Digests that are the same in every process, which those of pickles are not."""

import hashlib
import re
from functools import cache
from importlib import metadata
from pathlib import Path
from types import BuiltinFunctionType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from likespec.problems import Place

_COUNTED_NAME = re.compile(r"(.+)#\d+")  # variables of integration are numbered by a counter of the process
_recipes: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def made_from(thing: Any, recipe: Any) -> None:
    """Let `recipe`, which must determine `thing` entirely, stand for it: its own state changes as its caches fill."""
    _recipes[thing] = recipe


@cache
def code_version() -> str:
    """The release, and a digest of the source that tells the states of a checkout apart."""
    sources = [path.read_text("utf-8") for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return f"{metadata.version('likespec')}+{digest(sources)[:12]}"


def digest(thing: Any) -> str:
    return _Walk().digest(thing).hex()


class _Walk:
    """Follows what pickle would, but by value: which parts are the same object makes no difference."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[Any, bytes]] = {}  # holding the object keeps its id from being reused
        self._names: dict[str, int] = {}

    def digest(self, thing: Any) -> bytes:
        if id(thing) not in self._seen:
            self._seen[id(thing)] = thing, b"cycle %32d" % len(self._seen)
            total = hashlib.sha256(type(thing).__qualname__.encode() + b"\0")
            for part in self._parts(thing):
                total.update(part)
            self._seen[id(thing)] = thing, total.digest()
        return self._seen[id(thing)][1]

    def _parts(self, thing: Any) -> list[bytes]:
        if isinstance(thing, str) and (counted := _COUNTED_NAME.fullmatch(thing)):
            thing = f"{counted[1]}#{self._names.setdefault(thing, len(self._names))}"
        if thing is None or type(thing) in (bool, int, float, complex, str, bytes):
            return [ascii(thing).encode()]
        if isinstance(thing, Place):
            return []
        if isinstance(thing, np.ndarray | np.generic) and not thing.dtype.hasobject:
            return [f"{thing.dtype.descr}{thing.shape}".encode(), thing.tobytes()]
        if isinstance(thing, set | frozenset):
            return sorted(map(self.digest, thing))
        return [self.digest(part) for part in _contents(thing)]


def _contents(thing: Any) -> Any:
    if type(thing) in (list, tuple):
        return thing
    if type(thing) is dict:
        return thing.items()
    if isinstance(thing, type | FunctionType | BuiltinFunctionType):
        return thing.__module__, thing.__qualname__
    if isinstance(thing, np.ufunc):
        return [thing.__name__]
    if recipes := [recipe for known, recipe in _recipes.items() if known is thing]:
        return recipes
    reduced = thing.__reduce_ex__(4)
    return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]
