"""Checks on the JSON values of pyhf and HS3 files. They raise mistakes without a place, which the caller knows."""

import math
from collections.abc import Collection, Iterator
from numbers import Real
from typing import Any

from likespec.problems import InputError, Place, Problem, Problems, mistake, suggest

SCHEMA_VERSION = "1.0.0"

_PLAIN_NUMBERS = frozenset({int, float})


def shown(value: object) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    return {"None": "null", "True": "true", "False": "false"}.get(text := repr(value)[:60], text)


def check_version(content: dict[str, Any]) -> None:
    if content.get("version", SCHEMA_VERSION) != SCHEMA_VERSION:
        raise mistake(None, f"version {shown(content['version'])} is not supported", f"only {SCHEMA_VERSION} is")


def fields(value: Any, what: str, required: Collection[str], optional: Collection[str] = ()) -> dict[str, Any]:
    """An object with all the required keys and no unknown ones."""
    if not isinstance(value, dict):
        raise mistake(None, f"{what} must be an object, not {shown(value)}")
    unused = [key for key in (*required, *optional) if key not in value]
    problems = [
        Problem(None, f"{what} has the unknown key '{key}'", suggest(str(key), unused))
        for key in value
        if key not in required and key not in optional
    ]
    problems += [Problem(None, f"{what} lacks '{key}'") for key in required if key not in value]
    if problems:
        raise InputError(*problems)
    return value


def items(value: Any, what: str, *, may_be_empty: bool = False) -> list[Any]:
    if not isinstance(value, list):
        raise mistake(None, f"{what} must be a list, not {shown(value)}")
    if not value and not may_be_empty:
        raise mistake(None, f"{what} must not be empty")
    return value


def named(entries: list[Any], noun: str, place: Place, problems: Problems) -> Iterator[tuple[str, dict[str, Any]]]:
    """The entries that have a name of their own; the others are recorded as mistakes."""
    seen = set()
    for position, entry in enumerate(entries, 1):
        name = entry.get("name") if isinstance(entry, dict) else None
        if not isinstance(name, str) or not name:
            problems.add(place, f"{noun} number {position} must be an object with a 'name'")
        elif name in seen:
            problems.add(place, f"the {noun} '{name}' is listed twice")
        else:
            seen.add(name)
            yield name, entry


def is_finite(value: object) -> bool:
    try:
        return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    except OverflowError:
        return False


def numbers(value: Any, what: str, length: int | None = None) -> list[float]:
    """A list of finite numbers."""
    try:
        plain = _PLAIN_NUMBERS.issuperset(map(type, value)) and math.isfinite(sum(value))
    except (TypeError, OverflowError):
        plain = False
    if not (plain and value and type(value) is list):
        for index, item in enumerate(items(value, what)):
            if not is_finite(item):
                raise mistake(None, f"{what}[{index}] must be a finite number, not {shown(item)}")
    if length is not None and len(value) != length:
        raise mistake(None, f"{what} has length {len(value)}, but must have length {length}")
    return value
