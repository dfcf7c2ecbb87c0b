"""How the numbers of two runs differ, in units of their errors."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from likespec.inference.fields import pruned
from likespec.inference.points import point_name
from likespec.inference.registry import kind_named
from likespec.inference.run import Run
from likespec.report.sections import Section
from likespec.report.tables import BAND_LABELS, Cell, Table
from likespec.review.change_words import arrow
from likespec.review.words import shown
from likespec.spec.items import counted

_WORDING = ("kind", "reason", "notes")
_STILL = 0.005  # in errors
_STILL_RELATIVE = 1e-4  # for a number that has no error
_OF_THE_LIKELIHOOD, _NOISE = {"nll", "deviance", "statistic", "delta"}, 1e-4
_MOST_ROWS = 25


class Number(NamedTuple):
    value: Any
    error: float | None = None
    noise: float = 0.0  # a smaller change is the minimiser's rounding


def movement(old: Run, new: Run, full: bool = False) -> list[Section]:
    """A section for each inference. Unless `full`, it has the numbers that moved most."""
    before, after = (results.to_dict()["results"] for results in (old, new))
    return [_section(name, before.get(name), after.get(name), full) for name in after | before]


def _section(name: str, old: Any, new: Any, full: bool) -> Section:
    heading = f"Result {name} ({(new or old)['kind']})"
    if old is None or new is None:
        return Section(heading, [f"Only the {'new' if old is None else 'old'} spec asks for it."], [])
    sides = (("old", old), ("new", new))
    paragraphs = [f"The {side} one failed: {result['reason']}" for side, result in sides if result["status"] != "ok"]
    before, after = (dict(_numbers(pruned(side, "diff"), ())) for side in (old, new))
    shared = [path for path in after if path in before]
    moved = sorted((p for p in shared if _has_moved(before[p], after[p])), key=lambda p: _rank(p, before[p], after[p]))
    rows = [_row(path, before[path], after[path]) for path in (moved if full else moved[:_MOST_ROWS])]
    if not paragraphs or "points" in new:
        words = f"{len(moved) or 'None'} of {counted(len(shared), 'value')} moved noticeably."
        if lone := len(before) + len(after) - 2 * len(shared):
            words += f" {counted(lone, 'more is', 'more are')} in only one of the two results."
        paragraphs.append(words + f" The first {len(rows)} follow; --full lists all." * (len(rows) < len(moved)))
    return Section(heading, paragraphs, [Table(("quantity", "old → new", "error", "shift"), rows)])


def _numbers(value: Any, path: tuple[str, ...], error: float | None = None) -> Iterator[tuple[tuple[str, ...], Number]]:
    if isinstance(value, Mapping):
        is_result = isinstance(value.get("status"), str)
        for key, item in value.items():
            if is_result and key == "points" and isinstance(item, list):
                for point in item:
                    fields = {name: field for name, field in point.items() if name != "at"}
                    yield from _numbers(fields, (*path, f"({point_name(dict(sorted(point['at'].items())))})"))
            elif not (is_result and key in _WORDING):
                yield from _numbers(item, (*path, key), _error_of(key, value, is_result))
    elif isinstance(value, list):
        is_band = path[-1] == "expected" and len(value) == len(BAND_LABELS)
        for index, item in enumerate(value):
            yield from _numbers(item, (*path, BAND_LABELS[index] if is_band else f"[{index}]"), error)
    else:
        yield path, Number(value, error, _NOISE if _OF_THE_LIKELIHOOD.intersection(path[-2:]) else 0.0)


def _error_of(key: str, fields: Mapping[str, Any], is_result: bool) -> float | None:
    """The statistical error where there is one, and else that from toys."""

    def number(name: str) -> float | None:
        return fields[name] if isinstance(fields.get(name), float) else None

    if is_result and fields["status"] == "ok" and "points" not in fields:
        scale = kind_named(fields["kind"]).result.diff_scale(fields, key)
        if scale is not None:
            return scale
    lower, upper = number("lower"), number("upper")
    if key in ("value", "lower", "upper") and lower is not None and upper is not None:
        return (upper - lower) / 2
    if key in ("z", "expected_z") and number(key) is not None:
        return 1.0
    return number("error" if key == "value" else f"{key}_error")


def _shift(old: Number, new: Number) -> float | None:
    error = old.error or new.error
    is_known = error and isinstance(old.value, float) and isinstance(new.value, float)
    return (new.value - old.value) / error if is_known else None


def _has_moved(old: Number, new: Number) -> bool:
    if (shift := _shift(old, new)) is not None:
        return abs(shift) >= _STILL
    if isinstance(old.value, float) and isinstance(new.value, float):
        return not math.isclose(old.value, new.value, rel_tol=_STILL_RELATIVE, abs_tol=new.noise)
    return bool(old.value != new.value)


def _rank(path: tuple[str, ...], old: Number, new: Number) -> tuple[bool, bool, float]:
    """Yields follow from the parameters, so they come last."""
    shift = _shift(old, new)
    return "yields" in path[:2], shift is None and path[-1] != "status", -abs(math.inf if shift is None else shift)


def _row(path: tuple[str, ...], old: Number, new: Number) -> tuple[Cell, ...]:
    words = [word for word in path if word != "value" or len(path) == 1]
    shift = _shift(old, new)
    error = "" if shift is None else shown(old.error or new.error, 2)
    return " ".join(words), arrow(old.value, new.value, 4), error, "" if shift is None else f"{shift:+.2f} σ"
