"""The points of a sweep."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from likespec.inference.result import Result

At = Mapping[str, float | str]


def point_name(at: At) -> str:
    """Without the coordinates of a patch, whose name says enough."""
    named = {name: value for name, value in at.items() if name.partition(".")[0] not in at.keys() - {name}}
    return ", ".join(f"{name} = {value}" for name, value in named.items())


@dataclass(frozen=True)
class PointResult:
    """The fields of its result can be read from it directly."""

    at: At
    result: Result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "result":
            raise AttributeError(name)
        return getattr(self.result, name)
