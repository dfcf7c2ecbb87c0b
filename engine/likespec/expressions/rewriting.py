"""New graphs from old ones, and the algebraic parts of a graph."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from likespec.expressions import functions as fn
from likespec.expressions.graph import (
    ADD,
    AS_NUMBER,
    DIVIDE,
    MULTIPLY,
    ONE,
    POWER,
    SUBTRACT,
    ZERO,
    Node,
    constant,
    split_coefficient,
    symbol,
    topological,
)

_MOST_FACTORS = 1000  # a product that squares itself again and again has exponentially many


def rewrite(roots: Iterable[Node], replacement: Callable[[Node], Node | None]) -> list[Node]:
    """Rebuild the roots from the top down. `replacement` gives a node's stand-in, or None to look inside it."""
    roots = list(roots)
    rebuilt: dict[Node, Node] = {}

    def children(node: Node) -> tuple[Node, ...]:
        stand_in = replacement(node)
        if stand_in is None:
            return node.arguments
        rebuilt[node] = stand_in
        return ()

    for node in topological(roots, children):
        if node not in rebuilt:
            arguments = tuple(rebuilt[argument] for argument in node.arguments)
            rebuilt[node] = node if arguments == node.arguments else node.operation(*arguments)
    return [rebuilt[root] for root in roots]


def substitute(node: Node, values: Mapping[Node, Node]) -> Node:
    """Put expressions in the place of symbols."""
    return rewrite([node], lambda part: part if part.symbols.isdisjoint(values) else values.get(part))[0]


def take(node: Node, index: int | slice) -> Node:
    """One entry, or a run of entries, of a vector expression."""

    def replacement(part: Node) -> Node | None:
        if part.size is None:
            return part
        if part.arguments:
            return None
        return symbol(part.name, part.value[1][index]) if part.is_symbol else constant(part.value[index])

    return rewrite([node], replacement)[0]


def factors(node: Node) -> list[Node]:
    """The factors of a product, none of them a product itself."""
    found: list[Node] = []
    pending = [node]
    while pending and len(found) < _MOST_FACTORS:
        part = pending.pop()
        if part.operation is MULTIPLY:
            pending += reversed(part.arguments)
        elif part is not ONE:
            found.append(part)
    return found + pending


def linear_terms(node: Node) -> dict[Node, Node]:
    """Write a node as a sum of bulk expressions, the keys, each times a scalar coefficient."""

    def parts(part: Node) -> list[tuple[Node, Node]]:
        if part.is_bulk and part.operation in (ADD, SUBTRACT):
            left, right = part.arguments
            return [(ONE, left), (ONE if part.operation is ADD else -ONE, right)]
        coefficient, rest = split_coefficient(part)
        return [] if rest is part else [(coefficient, rest)]

    coefficients = {node: ONE}
    for part in reversed(topological([node], lambda part: [rest for _, rest in parts(part)])):
        inner = parts(part)
        if inner:
            outer = coefficients.pop(part)
            for coefficient, rest in inner:
                coefficients[rest] = coefficients.get(rest, ZERO) + outer * coefficient
    return {term: coefficient for term, coefficient in coefficients.items() if coefficient is not ZERO}


def frontier(roots: Iterable[Node], is_inside: Callable[[Node], bool]) -> list[Node]:
    """The largest subexpressions that are not inside a region which starts at the roots, plain numbers apart."""
    reached = topological(roots, lambda node: node.arguments if is_inside(node) else ())
    return [node for node in reached if not is_inside(node) and not node.is_number]


def parts_along(node: Node, x: Node) -> list[Node]:
    """The parts that depend on x and their direct arguments, each after its arguments."""
    return topological([node], lambda part: part.arguments if x in part.symbols else ())


def polynomial_degree(node: Node, x: Node, with_roots: bool = False) -> float:
    """Infinite if it is no polynomial in x. `with_roots` counts any positive power or root of one as its square."""
    return polynomial_degrees(node, x, with_roots)[node]


def polynomial_degrees(node: Node, x: Node, with_roots: bool = False) -> dict[Node, float]:
    degrees: dict[Node, float] = {}
    for part in parts_along(node, x):
        inner = [degrees.get(argument, 0) for argument in part.arguments]
        if x not in part.symbols or part is x:
            degrees[part] = float(part is x)
        elif part.operation in (ADD, SUBTRACT):
            degrees[part] = max(inner)
        elif part.operation is MULTIPLY or (part.operation is DIVIDE and not inner[1]):
            degrees[part] = sum(inner)
        elif with_roots and (part.operation is fn.sqrt or _is_positive_power(part)):
            degrees[part] = 2 * inner[0]
        else:
            degrees[part] = math.inf
    return degrees


def _is_positive_power(node: Node) -> bool:
    return node.operation is POWER and node.arguments[1].is_number and node.arguments[1].value > 0


class Monomials:
    """Finds products equal however they were multiplied, by keeping the first that it meets of each set of factors."""

    def __init__(self) -> None:
        self._products: dict[frozenset[tuple[Node, int]], Node] = {}

    def terms(self, node: Node) -> dict[Node, Node]:
        """As `linear_terms`, with equal products merged."""
        merged: dict[Node, Node] = {}
        for term, coefficient in linear_terms(node).items():
            product = self._products.setdefault(frozenset(_powers(term).items()), term)
            merged[product] = merged.get(product, ZERO) + coefficient
        return merged

    def split(self, product: Node, divisors: Sequence[Node]) -> tuple[int | None, Node]:
        """The position of the largest divisor that the product holds, if any, and what is left of it."""
        powers = _powers(product)
        held = {i: needed for i, divisor in enumerate(divisors) if (needed := _powers(divisor)) <= powers}
        if not held:
            return None, product
        largest = max(held, key=lambda i: held[i].total())
        rest = powers - held[largest]
        return largest, self._products.setdefault(frozenset(rest.items()), math.prod(rest.elements(), start=ONE))


def _powers(product: Node) -> Counter[Node]:
    powers = Counter(factors(product))
    return Counter({part: 1 if part.operation is AS_NUMBER else power for part, power in powers.items()})
