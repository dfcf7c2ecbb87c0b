"""Rewrites the C-like expressions of HS3 files, datacards and HistFactory XML in the spec's syntax."""

import re
from collections.abc import Container, Sequence
from itertools import pairwise
from typing import NamedTuple

from likespec.expressions import ExpressionError, Node, parse, quoted, symbol
from likespec.expressions.parser import MAX_DEPTH, MAX_LENGTH
from likespec.problems import InputError, Problem, mistake, suggest

_TOKEN = re.compile(
    r"@[0-9]+|x\[[0-9]+\]|"
    r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[^\W\d]\w*(?:::\w+)*|\*\*|[=!]==|[<>=!]=|&&|\|\||\S"
)
_CHOICE, _OR, _AND, _EQUAL, _ORDER, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(10)
_BINARY = {
    "||": (_OR, "or"),
    "&&": (_AND, "and"),
    **{sign: (_EQUAL, sign[:2]) for sign in ("==", "!=", "===", "!==")},
    **{sign: (_ORDER, sign) for sign in ("<", "<=", ">", ">=")},
    **{sign: (_SUM, sign) for sign in "+-"},
    **{sign: (_PRODUCT, sign) for sign in "*/"},
    **dict.fromkeys(("^", "**"), (_POWER, "**")),
}
_ALIKE = "exp log log10 sqrt abs erf erfc sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
# By lower-case name without a namespace: the number of arguments, and the same function in the spec's syntax.
_FUNCTIONS = {
    **{name: (1, f"{name}({{}})") for name in _ALIKE.split()},
    **{name: (2, f"{name}({{}}, {{}})") for name in ("min", "max", "atan2")},
    **dict.fromkeys(("gamma", "tgamma"), (1, "gamma({})")),
    "fabs": (1, "abs({})"),
    "gaus": (3, "exp(-((({}) - ({})) / ({})) ** 2 / 2)"),
    "sq": (1, "(({}) ** 2)"),
    "pi": (0, "pi"),
    "twopi": (0, "(2 * pi)"),
    "e": (0, "exp(1)"),
}
_CONSTANTS = {"PI": "pi", "pi": "pi", "EULER": "exp(1)", "TRUE": "1", "FALSE": "0", "true": "1", "false": "0"}


class _Part(NamedTuple):
    text: str
    binding: int
    is_whole: bool = False  # of type int in C

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def translate(
    expression: object, known_names: Container[str], *, from_root: bool = False, numbered: Sequence[str] = ()
) -> str:
    """A name among `known_names` is the file's own, even if it is also that of a constant.

    `numbered` are the names that @0 or x[0], @1 or x[1], ... stand for.
    """
    if not isinstance(expression, str) or len(expression) > MAX_LENGTH:
        raise mistake(None, f"'expression' must be text of at most {MAX_LENGTH} characters")
    parser = _Parser(expression, known_names, from_root, numbered)
    text = parser.part(_CHOICE, 0).text
    parser.expect("")
    return text


def needs_brackets_as_factor(expression: str) -> bool:
    """Whether its outermost operators include one that binds less than a product, and no `*`."""
    depth, outer = 0, set()
    for before, token in pairwise(["(", *_TOKEN.findall(expression)]):
        depth += (token == "(") - (token == ")")
        is_sign = before in _BINARY or before in ("(", "!")
        if depth == 0 and not is_sign:
            outer.add(token)
    return "*" not in outer and any(t == "?" or (t in _BINARY and _BINARY[t][0] < _PRODUCT) for t in outer)


def _joined(left: _Part, binding: int, sign: str, right: _Part) -> _Part:
    if binding == _POWER:
        return _Part(f"{left.within(_ATOM)} ** {right.within(_ATOM)}", _POWER)
    if binding in (_EQUAL, _ORDER):  # C does not chain comparisons
        return _Part(f"{left.within(_SUM)} {sign} {right.within(_SUM)}", binding, is_whole=True)
    text = f"{left.within(binding)} {sign} {right.within(binding + 1)}"
    return _Part(text, binding, binding < _EQUAL or (left.is_whole and right.is_whole))


class _Parser:
    def __init__(self, text: str, known_names: Container[str], from_root: bool, numbered: Sequence[str]) -> None:
        self._numbered = {word: name for i, name in enumerate(numbered) for word in (f"@{i}", f"x[{i}]")}
        self._text, self._known, self._from_root = text, known_names, from_root
        self._tokens = ["", *reversed(_TOKEN.findall(text))]

    def _takes(self, token: str) -> bool:
        if found := self._tokens[-1] == token:
            self._tokens.pop()
        return found

    def expect(self, token: str) -> None:
        if not self._takes(token):
            raise self._unexpected()

    def _unexpected(self) -> InputError:
        found = f"has an unexpected '{self._tokens[-1]}'" if self._tokens[-1] else "ends too soon"
        return mistake(None, f"the expression '{self._text[:80]}' {found}")

    def part(self, least: int, depth: int) -> _Part:
        if depth > MAX_DEPTH:
            raise mistake(None, f"the expression is nested more deeply than the limit of {MAX_DEPTH} levels")
        left = self._operand(depth + 1)
        while self._tokens[-1] in _BINARY and _BINARY[self._tokens[-1]][0] >= least:
            binding, sign = _BINARY[self._tokens.pop()]
            right = self.part(min(binding + 1, _POWER), depth + 1)
            if sign == "/" and self._from_root and left.is_whole and right.is_whole:
                message = (
                    f"{left.within(_ATOM)}/{right.within(_ATOM)} is ambiguous: ROOT rounds a whole-number division"
                )
                raise mistake(None, message, "write the number that is meant, with a decimal point")
            left = _joined(left, binding, sign, right)
        if least == _CHOICE and self._takes("?"):
            chosen = self.part(_CHOICE, depth + 1)
            self.expect(":")
            other = self.part(_CHOICE, depth + 1)
            return _Part(f"where({left.text}, {chosen.text}, {other.text})", _ATOM, chosen.is_whole and other.is_whole)
        return left

    def _operand(self, depth: int) -> _Part:
        if self._takes("("):
            inner = self.part(_CHOICE, depth)
            self.expect(")")
            return inner
        if self._takes("+"):
            return self.part(_SIGN, depth)
        if self._takes("-"):
            inner = self.part(_SIGN, depth)
            return _Part(f"-{inner.within(_POWER)}", _SIGN, inner.is_whole)
        if self._takes("!"):
            return _Part(f"(not {self.part(_SIGN, depth).within(_ATOM)})", _ATOM, is_whole=True)
        if self._tokens[-1] in self._numbered:
            return _Part(quoted(self._numbered[self._tokens.pop()]), _ATOM)
        if not re.match(r"(?!x\[)\w|\.[0-9]", self._tokens[-1]):
            raise self._unexpected()
        token = self._tokens.pop()
        if self._from_root and re.fullmatch("0+[1-9][0-9]+", token):
            raise mistake(None, f"ROOT takes the whole number {token} for octal", "write it without the leading 0")
        if token[0] in ".0123456789":
            return _Part(token, _ATOM, token.isdigit())
        if self._takes("("):
            return self._call(token, depth)
        return _Part(quoted(token) if token in self._known else _CONSTANTS.get(token, quoted(token)), _ATOM)

    def _call(self, written: str, depth: int) -> _Part:
        given: list[_Part] = []
        while not self._takes(")"):
            if given:
                self.expect(",")
            given.append(self.part(_CHOICE, depth))
        name = written.removeprefix("TMath::").removeprefix("std::").lower()
        if name in ("pow", "power") and len(given) == 2:
            return _joined(given[0], _POWER, "**", given[1])
        count, pattern = _FUNCTIONS.get(name, (None, ""))
        if count != len(given):
            message = f"the function '{written}' with {len(given)} arguments is not supported"
            raise mistake(None, message, None if name in _FUNCTIONS else suggest(name, _FUNCTIONS))
        is_whole = name in ("abs", "min", "max") and all(part.is_whole for part in given)
        return _Part(pattern.format(*(part.text for part in given)), _ATOM, is_whole)


def mentions(text: str) -> list[str]:
    names = []

    def note(name: str, _: int) -> Node:
        names.append(name)
        return symbol(name)

    try:
        parse(text, note)
    except ExpressionError as error:
        raise InputError(*(Problem(None, message, hint) for _, message, hint in error.problems)) from None
    return names
