"""Complex numbers, as pairs of real expressions.

A pair exists only while a spec is read. Each operation on pairs is written out in real arithmetic at once, so the
graph that is differentiated, integrated and exported is real. Every rule that can be is linear in the parts of each
operand, which keeps |Σ c_k A_k|² a polynomial in the parts of the c_k and the A_k.
"""

import math
from collections.abc import Callable

from likespec.expressions import functions as fn
from likespec.expressions.areas import is_never_negative
from likespec.expressions.graph import (
    ADD,
    DIVIDE,
    INTEGRAL,
    MULTIPLY,
    ONE,
    POWER,
    SUBTRACT,
    ZERO,
    Node,
    Operation,
)

_HIGHEST_WHOLE_POWER = 64  # up to here a power is multiplied out, which also holds at z = 0

PAIR = Operation("complex_pair")


class NotReal(ValueError):
    """A complex value stands where only a real one has a meaning."""


def is_complex(node: Node) -> bool:
    return node.operation is PAIR


def parts(node: Node) -> tuple[Node, Node]:
    """The real and the imaginary part."""
    return (node.arguments[0], node.arguments[1]) if is_complex(node) else (node, ZERO)


def by_parts(linear: Callable[..., Node], *nodes: Node) -> Node:
    """A function that is linear over the reals, of arguments that may be complex."""
    if not any(map(is_complex, nodes)):
        return linear(*nodes)
    return PAIR(*(linear(*alike) for alike in zip(*map(parts, nodes), strict=True)))


def _real_only(*nodes: Node) -> None:
    if any(map(is_complex, nodes)):
        raise NotReal


def from_parts(re: Node, im: Node) -> Node:
    _real_only(re, im)
    return PAIR(re, im)


def polar(radius: Node, phase: Node) -> Node:
    _real_only(radius, phase)
    return PAIR(radius * fn.cos(phase), radius * fn.sin(phase))


def real(z: Node) -> Node:
    return parts(z)[0]


def imag(z: Node) -> Node:
    return parts(z)[1]


def conj(z: Node) -> Node:
    return PAIR(real(z), -imag(z)) if is_complex(z) else z


def arg(z: Node) -> Node:
    return fn.atan2(imag(z), real(z))


def _squared_modulus(z: Node) -> Node:
    re, im = parts(z)
    return re * re + im * im


def _times(left: Node, right: Node) -> Node:
    (a, b), (c, d) = parts(left), parts(right)
    return PAIR(a * c - b * d, a * d + b * c)


def _over(left: Node, right: Node) -> Node:
    if not is_complex(right):
        return by_parts(lambda part: part / right, left)
    size = _squared_modulus(right)
    return _times(left, by_parts(lambda part: part / size, conj(right)))


def _exp(z: Node) -> Node:
    return polar(fn.exp(real(z)), imag(z))


def _sqrt(z: Node) -> Node:
    re, im = parts(z)
    if im is ZERO:  # a threshold, which fits and integrals must be able to see
        return PAIR(fn.sqrt(fn.maximum(re, 0)), fn.sqrt(fn.maximum(-re, 0)))
    return polar(_squared_modulus(z) ** 0.25, arg(z) / 2)


def _power(base: Node, exponent: Node) -> Node:
    if exponent.is_number and exponent.value == 0.5:
        return _sqrt(base)
    if exponent.is_number and exponent.value in range(-_HIGHEST_WHOLE_POWER, _HIGHEST_WHOLE_POWER + 1):
        result = PAIR(ONE, ZERO)
        for digit in f"{abs(int(exponent.value)):b}":
            result = _times(result, result)
            result = _times(result, base) if digit == "1" else result
        return result if exponent.value >= 0 else _over(ONE, result)
    return _exp(_times(exponent, PAIR(0.5 * fn.log(_squared_modulus(base)), arg(base))))


def _where(condition: Node, then: Node, otherwise: Node) -> Node:
    _real_only(condition)
    return by_parts(lambda *branches: fn.where(condition, *branches), then, otherwise)


def _integral(integrand: Node, *rest: Node) -> Node:
    _real_only(*rest)
    return by_parts(lambda part: ZERO if part is ZERO else INTEGRAL(part, *rest), integrand)


def _without_root(builder: Callable[..., Node], arguments: tuple[Node, ...]) -> Node | None:
    """An even power of |z| = √(re² + im²), which has derivatives at z = 0 though the root has none."""
    root, other = arguments[0], arguments[-1]
    if root.operation is not fn.sqrt or builder not in (MULTIPLY, POWER):
        return None
    power = (2 if other is root else math.nan) if builder is MULTIPLY else other.value if other.is_number else math.nan
    return root.arguments[0] ** (power / 2) if power % 2 == 0 and is_never_negative(root.arguments[0]) else None


LANGUAGE: dict[str, tuple[Callable[..., Node], int, float]] = {
    "complex": (from_parts, 2, 2),
    "polar": (polar, 2, 2),
    **{function.__name__: (function, 1, 1) for function in (real, imag, conj, arg)},
}
_RULES: dict[Callable[..., Node], Callable[..., Node]] = {
    **{builder: builder for builder, _, _ in LANGUAGE.values()},
    ADD: lambda *nodes: by_parts(ADD, *nodes),
    SUBTRACT: lambda *nodes: by_parts(SUBTRACT, *nodes),
    MULTIPLY: _times,
    DIVIDE: _over,
    POWER: _power,
    INTEGRAL: _integral,
    fn.absolute: lambda z: fn.sqrt(_squared_modulus(z)),
    fn.exp: _exp,
    fn.sqrt: _sqrt,
    fn.where: _where,
}


def applied(builder: Callable[..., Node], *arguments: Node) -> Node:
    """An operation of the language, on real or complex arguments. Raises NotReal if it takes no complex ones."""
    if not any(map(is_complex, arguments)):
        return _without_root(builder, arguments) or builder(*arguments)
    if builder not in _RULES:
        raise NotReal
    return _RULES[builder](*arguments)
