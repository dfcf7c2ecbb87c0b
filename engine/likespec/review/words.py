"""Numbers, lists and formulas as a reviewer reads them."""

import re
import string
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from likespec.report.latex import SYMBOLS, escaped
from likespec.report.sections import Formula
from likespec.spec.records import Phrase

_MOST_VALUES = 6
_LARGEST_IN_FULL = 1e12  # a larger whole number is easier to read with an exponent
_IN_LATEX = SYMBOLS | {
    "Σ": r"\sum ",
    "Π": r"\prod ",
    "⁻¹": "^{-1}",
    "²": "^2",
    "⁵": "^5",
    "ᵀ": r"^\top ",
    "₊": "_+",
    "₋": "_-",
}
_PROSE = ("if", "else", "over", "unless")
_TOKEN = re.compile(r"_[A-Za-z]+|\^\{|⁻¹|[A-Za-z]{2,}|, +|.")


def math(pattern: str, *parts: Formula) -> Formula:
    """One pattern gives both the text and the LaTeX, so that they cannot disagree.

    `@` takes the next part, `_ab` is a subscript, `^{...}` is a power, and a run of letters is a word.
    """
    text, latex, pending = [], [], iter(parts)
    for token in _TOKEN.findall(pattern):
        part = next(pending) if token == "@" else _token(token)
        text.append(part)
        latex.append(part.latex)
    return Formula("".join(text), "".join(latex))


def _token(token: str) -> Formula:
    if token[0] == "_":
        return Formula(token, f"_{{{token[1:]}}}")
    if token[0] == ",":
        return Formula(token, r",\quad " if len(token) > 2 else r",\allowbreak ")
    if token in _PROSE:
        return Formula(token, rf"\text{{ {token} }}")
    if len(token) > 1 and token.isascii() and token.isalpha():
        return Formula(token, rf"\operatorname{{{token}}}")
    return Formula({"^{": "^(", "}": ")"}.get(token, token), _IN_LATEX.get(token, token))


def joined(separator: str, parts: Iterable[Formula]) -> Formula:
    parts = list(parts)
    return math(separator.join("@" * len(parts)), *parts)


def name_in_math(name: str, spelling: str | None = None) -> Formula:
    is_letter = len(name) == 1 and name.isascii() and name.isalpha()
    return Formula(spelling or name, name if is_letter else rf"\text{{{escaped(name)}}}")


def number_in_math(value: float) -> Formula:
    text = f"{value:.10g}"
    latex = re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", text).replace("inf", r"\infty ")
    return Formula(text, latex)


def shown(value: Any, digits: int = 6) -> str:
    """Any plain value, briefly."""
    if isinstance(value, np.ndarray):
        if value.ndim > 1:
            return f"a {' × '.join(map(str, value.shape))} matrix"
        if value.size > _MOST_VALUES:
            return f"[{', '.join(shown(item, digits) for item in value[:3].tolist())}, … {value.size:,} values]"
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {shown(item, digits)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(shown(item, digits) for item in value) + "]"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < _LARGEST_IN_FULL else f"{value:.{digits}g}"
    return "none" if value is None else str(value)


def entries(values: Any) -> str:
    """The values of a parameter's entries: one if they are all alike, and their span if they are many."""
    if (values == values[0]).all():
        return shown(values[0])
    return shown(values, 4) if len(values) <= 3 else f"{shown(values.min(), 4)} to {shown(values.max(), 4)}"


class _Wording(string.Formatter):
    def format_field(self, value: object, format_spec: str) -> str:
        return entries(value) if format_spec == "span" else shown(value)


def worded(phrase: Phrase) -> str:
    return _Wording().format(*phrase)


def listed(names: Iterable[Any], most: int | None = 4) -> str:
    names = list(map(str, names))
    if most is None or len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def percent(ratio: float) -> str:
    """A factor as a change."""
    change = 100 * (ratio - 1)
    return f"{round(change, 2) + 0.0:+.{0 if abs(change) >= 100 else 1 if abs(change) >= 1 else 2}f}%"
