"""`$(...)` in keys and strings, and the other expressions that are evaluated before there is a model."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from likespec.documents import Bindings
from likespec.expressions import ExpressionError, Node, constant, evaluate, parse
from likespec.problems import InputError, Place, Problem, mistake, suggest

_BRACKET = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|[()]""")
_POWER = re.compile(r"\s*\*\*")
_FLAGS = {"1": True, "true": True, "0": False, "false": False}
_LARGEST_EXACT = 2**53
MAX_FILLED_TEXT = 100_000


def tidy(value: Any) -> float | str:
    """A cell or a result as a Python value; whole numbers become ints, which print without '.0'."""
    if isinstance(value, str):
        return str(value)
    number = float(value)
    return int(number) if number.is_integer() and abs(number) < _LARGEST_EXACT else number


def as_text(value: float | str) -> str:
    """Fifteen digits keep every number that was typed, and hide the rounding in one like 3 * 0.1."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def evaluate_at(text: str, place: Place, value_of: Callable[[str], Any], known: Callable[[], list[str]]) -> Any:
    """The value of an expression that is written at `place`. `value_of` gives None for a name that is not `known`."""

    def resolve(name: str, offset: int) -> Node:
        if (value := value_of(name)) is not None:
            return constant(value)
        hint = suggest(name, known()) or "only the variables of 'for' and 'sweep' can be used here"
        raise ExpressionError(offset, f"unknown name '{name}'", hint)

    try:
        return evaluate(parse(text, resolve))
    except ExpressionError as error:
        problems = [Problem(_shifted(place, offset), message, hint) for offset, message, hint in error.problems]
        raise InputError(*problems) from None


def fill_value(text: str, bindings: Bindings, place: Place) -> float | str:
    """Like `fill_text`, but a string that is one `$(...)` and nothing else gives the value itself."""
    if text.startswith("$(") and next(_spans(text, place)) == (0, len(text)):
        return _value(text, 0, len(text), bindings, place)
    return fill_text(text, bindings, place)


def fill_flag(text: str, bindings: Bindings, place: Place) -> float | str:
    """Like `fill_value`, where true or false is wanted: conditions give 1 and 0, and a table's cells give words."""
    value = fill_value(text, bindings, place)
    return _FLAGS.get(str(value).lower(), value)


def fill_text(text: str, bindings: Bindings, place: Place) -> str:
    pieces, done, length = [], 0, 0
    for start, stop in _spans(text, place):
        value = _value(text, start, stop, bindings, place)
        # Without brackets, -2**2 is -4.
        bracketed = not isinstance(value, str) and value < 0 and _POWER.match(text, stop)
        pieces += [text[done:start], f"({as_text(value)})" if bracketed else as_text(value)]
        done, length = stop, length + len(pieces[-1])
        if length > MAX_FILLED_TEXT:
            raise mistake(place, f"this text grows too long: the limit is {MAX_FILLED_TEXT:,} characters")
    return "".join(pieces) + text[done:]


def _spans(text: str, place: Place) -> Iterator[tuple[int, int]]:
    """Where each `$(...)` starts and stops."""
    stop = 0
    while (start := text.find("$(", stop)) >= 0:
        depth = 0
        for bracket in _BRACKET.finditer(text, start):
            depth += (bracket[0] == "(") - (bracket[0] == ")")
            if depth == 0:
                stop = bracket.end()
                break
        else:
            raise mistake(_shifted(place, start), "this '$(' is not closed", "add a ')'")
        yield start, stop


def _value(text: str, start: int, stop: int, bindings: Bindings, place: Place) -> float | str:
    expression = text[start + 2 : stop - 1]
    if expression in bindings:
        return bindings[expression]
    value = tidy(evaluate_at(expression, _shifted(place, start + 2), bindings.get, lambda: list(bindings)))
    if isinstance(value, float) and not math.isfinite(value):
        raise mistake(_shifted(place, start), f"$({expression}) is not a finite number")
    return value


def _shifted(place: Place, offset: int) -> Place:
    return place if place.column is None else replace(place, column=place.column + offset)
