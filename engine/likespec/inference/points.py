"""The points of a sweep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from likespec.inference.result import Result
from likespec.problems import InputError
from likespec.spec.types import Spec

At = Mapping[str, float | str]


def point_name(at: At) -> str:
    """Without the coordinates of a patch, whose name says enough."""
    named = {name: value for name, value in at.items() if name.partition(".")[0] not in at.keys() - {name}}
    return ", ".join(f"{name} = {value}" for name, value in named.items())


class Point(NamedTuple):
    at: At
    spec: Spec | InputError


class Points(NamedTuple):
    every: Sequence[Point]
    first_valid: At


@dataclass(frozen=True)
class PointResult:
    """The fields of its result can be read from it directly."""

    at: At
    result: Result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "result":
            raise AttributeError(name)
        return getattr(self.result, name)
