"""One inference's results at the points of a sweep."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from likespec.inference.result import Result, Table, result

At = Mapping[str, float | str]


def point_name(at: At) -> str:
    """Without the coordinates of a patch, whose name says enough."""
    named = {name: value for name, value in at.items() if name.partition(".")[0] not in at.keys() - {name}}
    return ", ".join(f"{name} = {value}" for name, value in named.items())


@dataclass(frozen=True)
class PointResult:
    """Has the fields of its result as its own."""

    at: At
    result: Result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "result":
            raise AttributeError(name)
        return getattr(self.result, name)


@result
class SweptResult(Result):
    kind: str  # type: ignore[misc]
    points: tuple[PointResult, ...]  # in the order of the sweep
    reason: str | None = None  # if any point failed; the others keep their answers

    @property
    def status(self) -> str:  # type: ignore[override]
        return "ok" if self.reason is None else "failed"

    def tables(self) -> list[Table]:
        return []


def swept_result(kind: str, points: list[PointResult]) -> SweptResult:
    failed, reason = [point for point in points if point.status != "ok"], None
    if failed:
        count = f"no answer at {len(failed)} of {len(points)} points"
        reason = f"{count}; at {point_name(failed[0].at)}: {failed[0].reason}"
    return SweptResult(kind=kind, points=tuple(points), reason=reason)
