"""The Spec at each point of a sweep."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from likespec.inference.points import At, Point, point_name
from likespec.problems import InputError, Place, Problem, mistake, suggest
from likespec.spec.types import Spec

_MOST_NAMED = 3  # points, so that a message stays one line
_MOST_LISTED = 20  # beyond this, one message stands for all at its place


def read_points(points: Sequence[At], spec_at: Callable[[int], Spec]) -> list[Point]:
    read = []
    for index, at in enumerate(points):
        try:
            read.append(Point(at, spec_at(index)))
        except InputError as error:
            read.append(Point(at, InputError(*error.problems)))  # without the traceback, which holds a whole document
    return read


def find_point(points: Sequence[At] | None, wanted: Mapping[str, Any]) -> int:
    """The index of the one point with these values. A number may be given as text."""
    place = Place("--at")
    if points is None:
        raise mistake(place, "this spec has no sweep to choose a point from")
    found = list(range(len(points)))
    for name, value in wanted.items():
        if name not in points[0]:
            raise mistake(place, f"the sweep has no variable '{name}'", suggest(name, points[0]))
        choices = dict.fromkeys(str(points[index][name]) for index in found)
        found = [index for index in found if _is_equal(points[index][name], value)]
        if not found:
            raise mistake(place, f"the sweep has no point with {point_name(wanted)}", suggest(str(value), choices))
    if len(found) > 1:
        differing = [name for name in points[0] if len({points[index][name] for index in found}) > 1]
        hint = f"also give {' or '.join(differing)}" if differing else None
        raise mistake(place, f"{len(found)} points of the sweep match", hint)
    return found[0]


def _is_equal(written: float | str, given: Any) -> bool:
    try:
        return written == (str(given) if isinstance(written, str) else float(given))
    except (TypeError, ValueError):
        return False


def mistakes_at(faulty: Iterable[tuple[At, InputError]], total: int) -> InputError:
    """Each written mistake once, with the points at which it shows unless those are all."""
    alike: dict[Any, dict[str, Problem]] = {}
    for at, error in faulty:
        for problem in error.problems:
            key = problem.written_at or problem
            alike.setdefault((key, problem.message), {}).setdefault(point_name(at), problem)
    first: dict[Any, Problem] = {}
    for (key, _), problems in alike.items():
        problem = next(iter(problems.values()))
        first.setdefault(key if len(alike) > _MOST_LISTED else problem, _naming(problem, list(problems), total))
    return InputError(*first.values())


def _naming(problem: Problem, names: list[str], total: int) -> Problem:
    if len(names) == total or (len(names) == 1 and problem.place and names[0] == problem.place.point):
        return problem
    more = f" and {len(names) - _MOST_NAMED} more points" if len(names) > _MOST_NAMED else ""
    return replace(problem, message=f"{problem.message}, at {'; '.join(names[:_MOST_NAMED])}{more}")
