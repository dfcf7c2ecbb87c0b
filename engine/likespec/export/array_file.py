"""Moves a document's large arrays into an .npz file."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.spec.types import ROLES

_PER_BIN = ("template", "errors", "up", "down", "contents")
_LONGEST_PART = 80  # of an array's name


class ArrayFile:
    """Takes the arrays of more than `most_inline` numbers, wherever the language allows a file in their place."""

    def __init__(self, name: str, most_inline: int) -> None:
        self.arrays: dict[str, Floats] = {}
        self._name, self._most_inline = name, most_inline
        self._taken: set[str] = set()

    def emptied(self, document: Mapping[str, Any]) -> dict[str, Any]:
        # The arrays serve as columns, whose names must differ from all others, even in another letter case.
        sections = ("observables", "parameters", "nuisances", "define")
        self._taken = {name.casefold() for section in sections for name in document.get(section, ())}
        channels = {name: self._channel(name, entry) for name, entry in document["channels"].items()}
        return {**document, "channels": channels}

    def _channel(self, name: str, channel: dict[str, Any]) -> dict[str, Any]:
        changed = {
            role: {part: self._inside(entry, (name, part)) for part, entry in channel[role].items()}
            for role in ROLES
            if role in channel
        }
        data = channel["data"]
        if channel["kind"] == "unbinned" and isinstance(data, dict):
            changed["data"] = self._events(name, data, channel["observable"])
        elif channel["kind"] in ("binned", "unbinned"):
            changed["data"] = self._reference(data, (name, "data"))
        return channel | changed

    def _events(self, channel: str, data: dict[str, Any], observables: str | list[str]) -> dict[str, Any]:
        columns = data["columns"]
        if sum(map(len, columns.values())) <= self._most_inline:
            return data
        stored = {name: self._stored(values, (channel, name)) for name, values in columns.items()}
        listed = [observables] if isinstance(observables, str) else observables
        weight = {"weight": stored[data["weight"].strip("`")]} if "weight" in data else {}
        return {"file": self._name, "column": {name: stored[name] for name in listed}, **weight}

    def _inside(self, entry: Any, path: tuple[str, ...]) -> Any:
        if not isinstance(entry, dict):
            return entry
        return {
            key: self._reference(value, (*path, key))
            if key in _PER_BIN and isinstance(value, list)
            else self._inside(value, path if key in ("systematics", "shape") else (*path, key))
            for key, value in entry.items()
        }

    def _reference(self, values: Any, path: tuple[str, ...]) -> Any:
        if not isinstance(values, list) or len(values) <= self._most_inline or str in map(type, values):
            return values
        return {"file": self._name, "name": self._stored(values, path)}

    def _stored(self, values: list[float], path: tuple[str, ...]) -> str:
        name = stem = ".".join(re.sub(r"\W", "_", part[:_LONGEST_PART], flags=re.ASCII) for part in path)
        while name.casefold() in self._taken or name.endswith(".npy"):
            name = f"{stem}_{len(self._taken)}" if name == stem else f"{name}_"
        self._taken.add(name.casefold())
        self.arrays[name] = np.array(values, dtype=float)
        return name
