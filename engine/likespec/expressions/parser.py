"""Text to graph. Nothing but arithmetic can be written, so nothing else can run."""

import math
import re
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple, NoReturn

import numpy as np

from likespec.expressions import complexes, event_arrays
from likespec.expressions import functions as fn
from likespec.expressions.complexes import NotReal, by_parts, is_complex
from likespec.expressions.graph import (
    ADD,
    CONSTANT,
    DIVIDE,
    INTEGRAL,
    MULTIPLY,
    POWER,
    SUBTRACT,
    ZERO,
    Node,
    Operation,
    SizeMismatch,
    as_number,
    common_size,
    constant,
    topological,
)
from likespec.expressions.integrals import bound_variable
from likespec.expressions.reductions import REDUCTIONS, NotReducible, reduced
from likespec.expressions.rewriting import take
from likespec.problems import suggest

MAX_LENGTH = 50_000
MAX_DEPTH = 100
MAX_NESTED_INTEGRALS = 2
RESERVED_NAMES = frozenset({"pi", "and", "or", "not"})
_BUILT_IN = fn.LANGUAGE | complexes.LANGUAGE
BUILT_IN_FUNCTIONS = frozenset({*_BUILT_IN, *REDUCTIONS, "integral"})
COMPLEX_HINT = "make it real with abs(), arg(), real() or imag()"

Resolver = Callable[[str, int], Node]
Bound = list[tuple[str, Node]]  # a function's arguments and the variables of integration, the innermost last

_NAME = r"[^\W\d]\w*"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|\.inf\b)
    |(?P<name>(?:{_NAME}|`[^`]+`)(?:\.(?:\w+|`[^`]+`))*)
    |(?P<text>'[^']*'|"[^"]*")
    |(?P<sign>\*\*|[<>=!]=|&&|\|\||\S))""",
    re.VERBOSE,
)
_COMPARISONS = {c.name: c for c in (fn.less, fn.less_equal, fn.greater, fn.greater_equal, fn.equal, fn.not_equal)}
_OR, _AND, _NOT, _COMPARE, _SUM, _PRODUCT, _SIGN = range(1, 8)
_BINARY: dict[str, tuple[int, Operation]] = {
    "or": (_OR, fn.either),
    "and": (_AND, fn.both),
    **{sign: (_COMPARE, comparison) for sign, comparison in _COMPARISONS.items()},
    "+": (_SUM, ADD),
    "-": (_SUM, SUBTRACT),
    "*": (_PRODUCT, MULTIPLY),
    "/": (_PRODUCT, DIVIDE),
}
_ADVICE = {
    "^": "write a power as **",
    "=": "compare with ==",
    "%": "a percentage is valid only as a systematic; elsewhere write 0.05 for 5%",
    ",": "a decimal number takes a point, not a comma",
    "−": "write the minus sign as a hyphen, -",
    "×": "write a product as *",
    "`": "a name in backquotes needs a closing one",
    "!": "write 'not'",
    **dict.fromkeys(("&", "&&"), "write 'and'"),
    **dict.fromkeys(("|", "||"), "write 'or'"),
}


class ExpressionError(ValueError):
    """`problems` lists (offset in the text, message, hint). A resolver raises this for a name that it refuses."""

    def __init__(self, offset: int, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.problems = [(offset, message, hint)]


class Functions(NamedTuple):
    """`find(name, offset)` gives what builds a call from its arguments, or None. Both may raise ExpressionError.

    It is asked about all but the built-in functions of real numbers.
    """

    find: Callable[[str, int], Callable[..., Node] | None] = lambda name, offset: None
    names: Callable[[], Iterable[str]] = tuple  # to suggest


class _Token(NamedTuple):
    kind: str
    text: str
    offset: int


def quoted(name: str) -> str:
    """A name as it must be written in an expression."""
    return name if re.fullmatch(_NAME, name) and name not in RESERVED_NAMES else f"`{name}`"


def parse(text: str, resolve: Resolver, bound: Bound | None = None, functions: Functions | None = None) -> Node:
    """Parse an expression. `resolve(name, offset)` gives each name's node; `a.b` arrives as one name.

    `bound` holds the variables of the integrals around the text. It is kept up to date, so `resolve` may read it.
    """
    if len(text) > MAX_LENGTH:
        raise ExpressionError(0, f"this expression is longer than the limit of {MAX_LENGTH} characters")
    parser = _Parser(text, resolve, [] if bound is None else bound, functions or Functions())
    try:
        node = parser.whole()
    except ExpressionError as error:
        error.problems[:0] = parser.refused
        raise
    if parser.refused:
        refusal = ExpressionError(*parser.refused[0])
        refusal.problems = parser.refused
        raise refusal
    return node


def is_text(node: Node) -> bool:
    if node.is_symbol:
        return node.entries == event_arrays.TEXT
    return node.operation is CONSTANT and node.value.dtype.kind == "U"


@lru_cache(maxsize=64)
def _zeros(size: int) -> Node:
    return constant(np.zeros(size))


def _keeping_size(builder: Callable[..., Node], arguments: tuple[Node, ...]) -> Node:
    """A vector that simplifies to a scalar, as 0 * v does, becomes that scalar plus zeros, and goes on simplifying."""
    size = common_size(arguments)
    if size is None:
        return builder(*arguments)
    zeros = _zeros(size)
    bare = [a.arguments[0] if a.operation is ADD and a.arguments[1] is zeros else a for a in arguments]
    node = builder(*(ZERO if argument is zeros else argument for argument in bare))
    return by_parts(lambda part: part + zeros, node) if node.size is None else node


def check_count(function: str, offset: int, count: int, least: int, most: float) -> None:
    if not least <= count <= most:
        limit, words = (least, "at least " * (most > least)) if count < least else (most, "at most " * (most > least))
        raise ExpressionError(offset, f"'{function}' takes {words}{limit} argument{'s' * (limit != 1)}, not {count}")


def _nesting(integrand: Node, variable: Node) -> int:
    """How many levels of integrals are done anew for each value of the variable."""
    parts = topological([integrand], lambda node: node.arguments if variable in node.symbols else ())
    inner = (part for part in parts if part.operation is INTEGRAL and variable in part.symbols)
    return max((1 + _nesting(*part.arguments[:2]) for part in inner), default=0)


def _is_long_identifier(node: Node) -> bool:
    """As an event's number in 64 bits may be. A round number of that size is rather a mark for a missing value."""
    size = abs(node.value) if node.is_number and not is_text(node) else 0
    return bool(2**53 <= size < 2**64 and float(f"{size:.12g}") != size)


def _not_real(token: _Token) -> ExpressionError:
    return ExpressionError(token.offset, f"'{token.text}' needs real numbers, but gets a complex one", COMPLEX_HINT)


class _Parser:
    def __init__(self, text: str, resolve: Resolver, bound: Bound, functions: Functions) -> None:
        found = _TOKEN.finditer(text.rstrip())
        self.tokens = [_Token(kind, m[kind], m.start(kind)) for m in found if (kind := m.lastgroup)]
        self.tokens.append(_Token("end", "", len(text)))
        self.position = 0
        self.depth = 0
        self.resolve = resolve
        self.bound = bound
        self.functions = functions
        self.integrals = 0  # that are open
        self.refused: list[tuple[int, str, str | None]] = []

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def advance(self) -> _Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, text: str) -> bool:
        found = self.next.text == text
        self.position += found
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            self.unexpected(f"'{text}'")

    def unexpected(self, wanted: str) -> NoReturn:
        token = self.next
        if token.kind == "end":
            raise ExpressionError(token.offset, f"the expression ends where {wanted} should follow")
        hint = _ADVICE.get(token.text)
        if hint is None and self.position and (token.kind in ("name", "number") or token.text == "("):
            hint = "write a product with *"
        raise ExpressionError(token.offset, f"found '{token.text[:40]}' where {wanted} should be", hint)

    def build(self, token: _Token, builder: Callable[..., Node], *arguments: Node) -> Node:
        texts = [is_text(argument) for argument in arguments]
        if any(texts) and not (all(texts) and builder in (fn.equal, fn.not_equal)) and not self.refused:
            message = f"'{token.text}' is applied to text"
            raise ExpressionError(token.offset, message, "text can only be compared with text, by == or !=")
        if builder in (fn.equal, fn.not_equal) and any(map(_is_long_identifier, arguments)):
            message = "a whole number above 2**53 cannot be told from its neighbours in double precision"
            raise ExpressionError(token.offset, message, "store its digits in two columns, or as text")
        try:
            return arguments[0] if self.refused else _keeping_size(partial(complexes.applied, builder), arguments)
        except SizeMismatch as error:
            raise ExpressionError(token.offset, str(error)) from None
        except NotReal:
            raise _not_real(token) from None

    def whole(self) -> Node:
        node = self.expression()
        if self.next.kind != "end":
            self.unexpected("an operator")
        return as_number(node)

    def expression(self, weakest: int = _OR) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ExpressionError(self.next.offset, f"this expression is nested deeper than the limit of {MAX_DEPTH}")
        left = self.prefixed()
        compared: Node | None = None
        while self.next.text in _BINARY and _BINARY[self.next.text][0] >= weakest:
            token = self.advance()
            strength, operation = _BINARY[token.text]
            right = self.expression(strength + 1)
            if strength == _COMPARE and compared is not None:  # a < x < b
                left = self.build(token, fn.both, left, self.build(token, operation, compared, right))
            else:
                left = self.build(token, operation, left, right)
            compared = right if strength == _COMPARE else None
        self.depth -= 1
        return left

    def prefixed(self) -> Node:
        token = self.next
        if self.accept("not"):
            return self.build(token, fn.negation, self.expression(_NOT))
        if self.accept("-") or self.accept("+"):
            return self.build(token, MULTIPLY, constant(-1 if token.text == "-" else 1), self.expression(_SIGN))
        base = self.atom()
        while self.next.text == "[":
            base = self.indexed(base)
        token = self.next
        return self.build(token, POWER, base, self.expression(_SIGN)) if self.accept("**") else base

    def atom(self) -> Node:
        token = self.next
        if self.accept("("):
            node = self.expression()
            self.expect(")")
            return node
        if token.kind not in ("number", "text", "name") or token.text in ("and", "or"):
            self.unexpected("a number or a name")
        self.advance()
        if token.kind == "number":
            return constant(math.inf if token.text == ".inf" else float(token.text))
        if token.kind == "text":
            return constant(token.text[1:-1])
        return self.call(token) if self.accept("(") else self.named(token)

    def named(self, token: _Token) -> Node:
        if token.text == "pi":
            return constant(math.pi)
        name = token.text.replace("`", "")
        variable = dict(self.bound).get(name)
        try:
            return variable or self.resolve(name, token.offset)
        except ExpressionError as error:
            self.refused += error.problems
            return constant(1)

    def indexed(self, vector: Node) -> Node:
        bracket = self.advance()
        start = None if self.next.text == ":" else self.whole_number()
        is_run = self.accept(":")
        stop = self.whole_number() if is_run and self.next.text != "]" else None
        self.expect("]")
        if self.refused:
            return vector
        if event_arrays.whole_arrays(vector):
            start = start or 0
            if start < 0 or (stop is not None and stop <= start):
                raise ExpressionError(bracket.offset + 1, "the entries of an event's array count upwards from 0")
            run, entry = (
                partial(event_arrays.run_of, start=start, stop=stop),
                partial(event_arrays.entry_of, index=start),
            )
            return self.build(bracket, run if is_run else entry, vector)
        if vector.size is None:
            raise ExpressionError(bracket.offset, "this is a single number, not a vector, so it takes no index")
        start = start or 0
        stop = (vector.size if stop is None else stop) if is_run else start + 1
        if not 0 <= start < stop <= vector.size:
            message = f"this index is outside a vector of {vector.size} entries"
            raise ExpressionError(bracket.offset + 1, message, f"entries count from 0 to {vector.size - 1}")
        return take(vector, slice(start, stop) if is_run else start)

    def whole_number(self) -> int:
        token, node = self.next, self.expression()
        if self.refused:
            return 0
        if not node.is_number or not float(node.value).is_integer():
            raise ExpressionError(token.offset, "an index must be a constant whole number")
        return int(node.value)

    def call(self, name: _Token) -> Node:
        if name.text == "integral":
            return self.integral(name)
        if name.text not in fn.LANGUAGE and name.text not in REDUCTIONS and (node := self.defined_call(name)):
            return node
        if name.text not in BUILT_IN_FUNCTIONS:
            known = [*_BUILT_IN, *REDUCTIONS, *self.functions.names()]
            hint = "the natural logarithm is 'log'" if name.text == "ln" else suggest(name.text, known)
            hint = "write a power as **" if name.text == "pow" else hint
            raise ExpressionError(name.offset, f"unknown function '{name.text[:40]}'", hint)
        arguments = self.arguments()
        if name.text in REDUCTIONS and (len(arguments) == 1 or name.text not in fn.LANGUAGE):
            return self.reduction(name, arguments)
        builder, least, most = _BUILT_IN[name.text]
        check_count(name.text, name.offset, len(arguments), least, most)
        return self.build(name, builder, *arguments)

    def arguments(self) -> list[Node]:
        arguments = [self.expression()]
        while self.accept(","):
            arguments.append(self.expression())
        self.expect(")")
        return arguments

    def defined_call(self, name: _Token) -> Node | None:
        try:
            builder = self.functions.find(name.text.replace("`", ""), name.offset)
        except ExpressionError as error:
            self.refused += error.problems
            return self.arguments()[0]
        if builder is None:
            return None
        arguments = self.arguments()
        return arguments[0] if self.refused else builder(*arguments)

    def reduction(self, name: _Token, arguments: list[Node]) -> Node:
        if len(arguments) > 1:
            raise ExpressionError(name.offset, f"'{name.text}' takes one vector, not {len(arguments)} arguments")
        if self.refused:
            return arguments[0]
        if is_text(arguments[0]) and name.text != "len":
            raise ExpressionError(name.offset, f"'{name.text}' is applied to text")
        if is_complex(arguments[0]) and name.text in ("min", "max"):
            raise _not_real(name)
        if event_arrays.whole_arrays(arguments[0]):
            if is_complex(arguments[0]):
                raise _not_real(name)
            return event_arrays.reduction_of(name.text, arguments[0])
        try:
            if is_complex(vector := arguments[0]) and name.text == "sum" and vector.size:
                return by_parts(lambda part: reduced("sum", part + _zeros(vector.size)), vector)
            return reduced(name.text, vector)
        except NotReducible as error:
            raise ExpressionError(name.offset, str(error)) from None

    def integral(self, name: _Token) -> Node:
        too_deep = f"integrals are nested deeper than the limit of {MAX_NESTED_INTEGRALS}"
        if self.integrals >= MAX_NESTED_INTEGRALS:
            raise ExpressionError(name.offset, too_deep)
        variable_name = self.second_argument()
        if variable_name is None:
            raise ExpressionError(name.offset, "an integral is written integral(integrand, variable, from, to)")
        variable = bound_variable(variable_name)
        self.bound.append((variable_name, variable))
        self.integrals += 1
        integrand = self.expression()
        self.integrals -= 1
        self.bound.pop()
        if _nesting(integrand, variable) >= MAX_NESTED_INTEGRALS:  # through definitions and functions
            raise ExpressionError(name.offset, too_deep)
        self.expect(",")
        self.advance()
        limits = []
        for _ in range(2):
            self.expect(",")
            limits.append(self.expression())
        self.expect(")")
        return self.build(name, INTEGRAL, integrand, variable, *limits)

    def second_argument(self) -> str | None:
        """Look ahead for the variable of integration, which is named only after the integrand."""
        depth = 0
        for position in range(self.position, len(self.tokens) - 1):
            text = self.tokens[position].text
            depth += (text in ("(", "[")) - (text in (")", "]"))
            if depth < 0 or (depth == 0 and text == ","):
                following = self.tokens[position + 1]
                return following.text.replace("`", "") if depth == 0 and following.kind == "name" else None
        return None
