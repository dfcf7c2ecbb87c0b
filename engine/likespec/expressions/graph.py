"""Expression nodes. Equal expressions are one object, so common subexpressions are shared for free."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np


class SizeMismatch(ValueError):
    """Two vectors of different lengths meet in one operation."""


class Operation:
    """An elementwise function. `partials(result, *arguments)` gives its derivative by each argument."""

    registry: dict[str, Operation] = {}  # noqa: RUF012

    def __init__(
        self,
        name: str,
        function: Callable[..., Any] | None = None,
        partials: Callable[..., Sequence[Operand]] | None = None,
        *,
        build: Callable[..., Node] | None = None,
        logical: bool = False,
        is_unique: bool = True,
    ) -> None:
        self.name = name
        self.function = function
        self.partials = partials  # None if it is piecewise constant, or has a rule of its own in derivatives.py
        self.logical = logical  # its value is true or false
        self._build = build
        if is_unique:  # others carry data, and pickle themselves
            Operation.registry[name] = self

    def __call__(self, *arguments: Operand) -> Node:
        nodes = tuple(map(as_node, arguments))
        return self._build(*nodes) if self._build else apply(self, *map(as_number, nodes))

    def __reduce__(self) -> tuple[Any, ...]:
        return _registered, (self.name,)


def _registered(name: str) -> Operation:
    return Operation.registry[name]


class Node:
    """An immutable expression. Build nodes with `constant`, `symbol`, arithmetic and Operations."""

    __slots__ = ("__weakref__", "_symbols", "arguments", "is_bulk", "operation", "size", "value")
    __array_ufunc__ = None  # so that `array * node` comes to __rmul__

    operation: Operation
    arguments: tuple[Node, ...]
    value: Any  # a constant's number, text or array; a symbol's (name, entries)
    size: int | None  # the length of a vector
    is_bulk: bool  # holds many numbers for one set of scalars: a vector, or a function of a stream
    _symbols: frozenset[Node] | None

    @property
    def symbols(self) -> frozenset[Node]:
        """The free symbols that the value depends on."""
        return frozenset((self,)) if self._symbols is None else self._symbols

    @property
    def is_symbol(self) -> bool:
        return self.operation is SYMBOL

    @property
    def is_number(self) -> bool:
        return self.operation is CONSTANT and isinstance(self.value, np.number)

    @property
    def name(self) -> str:
        return self.value[0]

    @property
    def entries(self) -> int | range | None:
        """Which part of the named vector a symbol stands for; None for a scalar."""
        return self.value[1]

    def __add__(self, other: Operand) -> Node:
        return ADD(self, other)

    def __radd__(self, other: Operand) -> Node:
        return ADD(other, self)

    def __sub__(self, other: Operand) -> Node:
        return SUBTRACT(self, other)

    def __rsub__(self, other: Operand) -> Node:
        return SUBTRACT(other, self)

    def __mul__(self, other: Operand) -> Node:
        return MULTIPLY(self, other)

    def __rmul__(self, other: Operand) -> Node:
        return MULTIPLY(other, self)

    def __truediv__(self, other: Operand) -> Node:
        return DIVIDE(self, other)

    def __rtruediv__(self, other: Operand) -> Node:
        return DIVIDE(other, self)

    def __pow__(self, other: Operand) -> Node:
        return POWER(self, other)

    def __rpow__(self, other: Operand) -> Node:
        return POWER(other, self)

    def __neg__(self) -> Node:
        return MULTIPLY(-1, self)

    def __repr__(self) -> str:
        return f"<{self.operation.name} {self.value if not self.arguments else f'of {len(self.arguments)}'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # A flat list, since a long sum is deeper than pickle can recurse.
        order = topological([self])
        position = {node: i for i, node in enumerate(order)}
        return _restore, ([(n.operation, n.value, [position[a] for a in n.arguments]) for n in order],)


Operand = Node | float | np.ndarray
_interned: WeakValueDictionary[Hashable, Node] = WeakValueDictionary()
_NO_SYMBOLS: frozenset[Node] = frozenset()
_STREAM = "stream"


def _restore(steps: list[tuple[Operation, Any, list[int]]]) -> Node:
    nodes: list[Node] = []
    for operation, value, arguments in steps:
        if operation is CONSTANT:
            nodes.append(constant(value))
        elif operation is SYMBOL:
            nodes.append(symbol(*value))
        else:
            nodes.append(apply(operation, *(nodes[i] for i in arguments)))
    return nodes[-1]


def _create(key: Hashable, operation: Operation, value: Any, size: int | None, is_bulk: bool) -> Node:
    node = _interned[key] = Node()
    node.operation, node.value, node.size, node.is_bulk = operation, value, size, is_bulk
    node.arguments, node._symbols = (), _NO_SYMBOLS
    return node


def constant(value: Any) -> Node:
    """A number, a text, or a vector of either."""
    if isinstance(value, np.ndarray | list | tuple) and np.ndim(value):
        array = np.asarray(value)
        array = array if array.dtype.kind in "fcU" else array.astype(float)
        key: Any = ("array", id(array))
        return _interned.get(key) or _create(key, CONSTANT, array, len(array), True)
    if isinstance(value, str):
        value = np.str_(value)
    else:
        value = np.complex128(value) if isinstance(value, complex) else np.float64(value) + 0.0
    key = (type(value), value)
    return _interned.get(key) or _create(key, CONSTANT, value, None, False)


def symbol(name: str, entries: int | range | str | None = None) -> Node:
    """A named scalar, or one entry or a run of entries of a named vector."""
    key = ("symbol", name, entries)
    node = _interned.get(key)
    if node is None:
        size = len(entries) if isinstance(entries, range) else None
        node = _create(key, SYMBOL, (name, entries), size, size is not None or entries == _STREAM)
        node._symbols = None  # holding itself would be a cycle
    return node


def vector_symbol(name: str, size: int) -> Node:
    return symbol(name, range(size))


def stream(name: str) -> Node:
    """A symbol that is given many values at once, of any length: events, or the nodes of a quadrature."""
    return symbol(name, _STREAM)


class InternalName(str):
    """The name of a symbol that stands in for something. It equals no text, so no user's name can meet it."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InternalName) and str.__eq__(self, other)

    __ne__ = object.__ne__  # that of str would not ask __eq__

    def __hash__(self) -> int:
        return ~str.__hash__(self)


def placeholders(count: int, prefix: str = "#") -> list[Node]:
    return [symbol(InternalName(f"{prefix}{position}")) for position in range(count)]


def as_node(value: Operand) -> Node:
    return value if isinstance(value, Node) else constant(value)


def as_number(node: Node) -> Node:
    """NumPy adds truths as `or`, so arithmetic gets them as 0 and 1."""
    return apply(AS_NUMBER, node) if node.operation.logical else node


def common_size(nodes: Iterable[Node]) -> int | None:
    size = None
    for node in nodes:
        if node.size is not None:
            if size not in (None, node.size):
                raise SizeMismatch(f"a vector of {size} entries is combined with one of {node.size}")
            size = node.size
    return size


def apply(operation: Operation, *arguments: Node) -> Node:
    """The node as it stands, with no rewriting except that scalar constants are folded."""
    identities = [id(argument) for argument in arguments]
    key = (operation, *(sorted(identities) if operation is ADD or operation is MULTIPLY else identities))
    node = _interned.get(key)
    if node is not None:
        return node
    if operation.function and all(a.operation is CONSTANT and not a.is_bulk for a in arguments):
        with np.errstate(all="ignore"):
            return constant(np.asarray(operation.function(*(a.value for a in arguments)))[()])
    size, is_bulk, symbols = common_size(arguments), False, _NO_SYMBOLS
    for argument in arguments:
        is_bulk |= argument.is_bulk
        held = argument.symbols
        if not held <= symbols:
            symbols = held if symbols <= held else symbols | held
    if operation is INTEGRAL or operation is UNIT_INTEGRAL:
        symbols -= {arguments[1]}
        is_bulk = size is not None or any(free.is_bulk for free in symbols)
    node = _create(key, operation, None, size, is_bulk)
    node.arguments, node._symbols = arguments, symbols
    return node


Item = TypeVar("Item", bound=Hashable)


def topological(
    roots: Iterable[Item], children: Callable[[Item], Sequence[Item]] = operator.attrgetter("arguments")
) -> list[Item]:
    """Everything below the roots, each once and after its children."""
    order: list[Item] = []
    seen: set[Item] = set()
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        item, expanded = pending.pop()
        if expanded:
            order.append(item)
        elif item not in seen:
            seen.add(item)
            pending.append((item, True))
            pending += [(child, False) for child in reversed(children(item)) if child not in seen]
    return order


def split_coefficient(node: Node) -> tuple[Node, Node]:
    """A scalar and a bulk factor whose product is `node`."""
    if not node.is_bulk:
        return node, ONE
    if node.operation is MULTIPLY:
        left, right = node.arguments
        if not left.is_bulk:
            return left, right
        if not right.is_bulk:
            return right, left
    return ONE, node


def split_number(node: Node) -> tuple[Any, Node]:
    if node.is_number:
        return node.value, ONE
    if node.operation is MULTIPLY and node.arguments[0].is_number:
        return node.arguments[0].value, node.arguments[1]
    return 1.0, node


def _product(left: Node, right: Node) -> Node:
    return right if left is ONE else left if right is ONE else apply(MULTIPLY, left, right)


def _multiply(left: Node, right: Node) -> Node:
    left, right = as_number(left), as_number(right)
    if left is ZERO or right is ZERO:
        return ZERO
    if left is ONE or right is ONE:
        return _product(left, right)
    # Scalars move to the front, where they are multiplied once and not for each event.
    if left.is_bulk or right.is_bulk:
        (a, x), (b, y) = split_coefficient(left), split_coefficient(right)
        return _product(_multiply(a, b), _product(x, y))
    (m, x), (n, y) = split_number(left), split_number(right)
    return _product(constant(m * n), _product(x, y))


def _divide(left: Node, right: Node) -> Node:
    left, right = as_number(left), as_number(right)
    if right is ONE or (left is ZERO and not right.is_number):
        return left
    # Data divided by a constant stay a true division, so that a cut such as `x / 10 == 0.3` means what it says.
    if (left.is_bulk or right.is_bulk) and (left.symbols or right.symbols):
        (a, x), (b, y) = split_coefficient(left), split_coefficient(right)
        return _multiply(_divide(a, b), x if y is ONE else apply(DIVIDE, x, y))
    return apply(DIVIDE, left, right)


def _add(left: Node, right: Node) -> Node:
    left, right = as_number(left), as_number(right)
    return right if left is ZERO else left if right is ZERO else apply(ADD, left, right)


def _subtract(left: Node, right: Node) -> Node:
    left, right = as_number(left), as_number(right)
    return left if right is ZERO else -right if left is ZERO else apply(SUBTRACT, left, right)


def _power(base: Node, exponent: Node) -> Node:
    base, exponent = as_number(base), as_number(exponent)
    if exponent.is_number and not base.is_number and exponent.value in range(-4, 5):
        # Multiplying is many times faster than pow().
        result = ONE
        for _ in range(abs(int(exponent.value))):
            result = result * base
        return result if exponent.value >= 0 else 1 / result
    return apply(POWER, base, exponent)


def _times_log(factor: Any, x: Any) -> Any:
    return factor * np.log(np.where(factor == 0, 1.0, x))


CONSTANT = Operation("constant")
SYMBOL = Operation("symbol")
ZERO, ONE = constant(0), constant(1)
AS_NUMBER: Operation = Operation("as_number", lambda truth: truth * 1.0, build=as_number)
ADD: Operation = Operation("+", operator.add, lambda _, a, b: (1, 1), build=_add)
SUBTRACT: Operation = Operation("-", operator.sub, lambda _, a, b: (1, -1), build=_subtract)
MULTIPLY: Operation = Operation("*", operator.mul, lambda _, a, b: (b, a), build=_multiply)
DIVIDE: Operation = Operation("/", operator.truediv, build=_divide)
POWER: Operation = Operation("**", operator.pow, lambda r, a, b: (b * a ** (b - 1), TIMES_LOG(r, a)), build=_power)
LOG = Operation("log", np.log, lambda _, x: (1 / x,))
# factor × ln x, and 0 where the factor is 0: the derivative of x**b by b has a limit at x = 0.
TIMES_LOG: Operation = Operation("times_log", _times_log, lambda _, f, x: (LOG(_NONZERO(x)), f / _NONZERO(x)))
_NONZERO: Operation = Operation("nonzero", lambda x: np.where(x == 0, 1.0, x), lambda _, x: (1,))
# integral(integrand, variable, from, to), as written; it is lowered to unit integrals before any work is done on it.
INTEGRAL = Operation("integral")
# unit_integral(integrand, variable, guide, grading) runs over [0, 1] on panels that resolve `guide`.
UNIT_INTEGRAL = Operation("unit_integral")
