"""An expression as Σ coefficient × basis, where the coefficients do not depend on some variables."""

import itertools
from collections.abc import Iterable, Set

from likespec.expressions import functions as fn
from likespec.expressions.areas import is_never_negative
from likespec.expressions.graph import (
    ADD,
    DIVIDE,
    MULTIPLY,
    ONE,
    SUBTRACT,
    ZERO,
    Node,
    Operation,
    split_coefficient,
    split_number,
    topological,
)
from likespec.expressions.rewriting import rewrite

Expansion = dict[tuple[Node, Node], float]  # the number that multiplies each pair of a basis and a coefficient

STORED = Operation("stored", lambda x: x, lambda _, x: (1,))  # a function of the data that is worth keeping
_EXPANDED = (ADD, SUBTRACT, MULTIPLY, DIVIDE, fn.where, fn.sin, fn.cos, fn.sqrt, fn.absolute)


class Separator:
    """Multiplies out whatever holds both `variables` and `others`, unless a product would have over `most` terms.

    What cannot be taken apart, such as 1/(x − m), stays whole as a basis.
    """

    def __init__(self, variables: Set[Node], others: Set[Node], most: int) -> None:
        self._variables, self._others, self._most = variables, others, most
        self._known: dict[Node, Expansion] = {}

    def is_mixed(self, node: Node) -> bool:
        return not (node.symbols.isdisjoint(self._variables) or node.symbols.isdisjoint(self._others))

    def terms(self, node: Node) -> dict[Node, Node]:
        """The coefficient of each basis. Bases that share their coefficient and their `others` are added up."""
        sums: dict[tuple[Node, frozenset[Node]], Node] = {}
        for (basis, coefficient), number in self._expansion(node).items():
            key = coefficient, basis.symbols & self._others
            sums[key] = sums.get(key, ZERO) + number * basis
        terms: dict[Node, Node] = {}
        for (coefficient, _), total in sums.items():
            number, basis = split_number(total)
            terms[basis] = terms.get(basis, ZERO) + number * coefficient
        return terms

    def _expansion(self, node: Node) -> Expansion:
        def parts(part: Node) -> tuple[Node, ...]:
            is_open = part not in self._known and part.operation in _EXPANDED and self.is_mixed(part)
            return part.arguments if is_open else ()

        for part in topological([node], parts):
            if part not in self._known:
                found = self._multiplied_out(part) if parts(part) else None
                self._known[part] = self._whole(part) if found is None else found
        return self._known[node]

    def _whole(self, node: Node) -> Expansion:
        coefficient, basis = (node, ONE) if node.symbols.isdisjoint(self._variables) else split_coefficient(node)
        number, coefficient = split_number(coefficient)
        if not coefficient.symbols.isdisjoint(self._variables):  # which are scalars
            coefficient, basis = ONE, coefficient * basis
        return {(basis, coefficient): number} if number else {}

    def _multiplied_out(self, node: Node) -> Expansion | None:
        operation, arguments = node.operation, node.arguments
        left, right = self._known[arguments[0]], self._known[arguments[-1]]
        if operation in (ADD, SUBTRACT):
            sign = 1 if operation is ADD else -1
            total = _collected([*left.items(), *((pair, sign * number) for pair, number in right.items())])
            # The powers of x − m would cancel to a few digits where m is large.
            varying = [pair for pair in total if pair[0] is not ONE]
            return None if len(varying) == 1 and varying[0][0].is_symbol and varying[0][1] is ONE else total
        if operation is MULTIPLY:
            if arguments[0] is arguments[1] and (square := self._square(arguments[0])) is not None:
                return square
            return self._product(left, right)
        if operation is DIVIDE:
            return self._quotient(left, right)
        if operation is fn.where:
            return self._branches(*arguments)
        return self._of_angle(operation, arguments[0]) if operation in (fn.sin, fn.cos) else None

    def _product(self, left: Expansion, right: Expansion) -> Expansion | None:
        if len(left) * len(right) > max(self._most, len(left), len(right)):
            return None
        pairs = itertools.product(left.items(), right.items())
        return _collected(((a * b, c * d), m * n) for ((a, c), m), ((b, d), n) in pairs)

    def _square(self, node: Node) -> Expansion | None:
        inner = self._known.get(node.arguments[0]) if node.arguments else None
        if inner is not None and node.operation is fn.absolute:
            return self._product(inner, inner)
        return inner if node.operation is fn.sqrt and is_never_negative(node.arguments[0]) else None

    def _quotient(self, left: Expansion, right: Expansion) -> Expansion | None:
        """Not where the numerator's terms may cancel at a pole, as in a resonance or in (e^(ax) − e^(bx))/x."""
        if len(right) != 1 or (len(left) > 1 and any(self.is_mixed(basis) for basis, _ in left)):
            return None
        (((basis, coefficient), number),) = right.items()
        return None if self.is_mixed(basis) else self._product(left, {(1 / basis, 1 / coefficient): 1 / number})

    def _branches(self, condition: Node, then: Node, otherwise: Node) -> Expansion | None:
        if self.is_mixed(condition) or condition.symbols.isdisjoint(self._variables):
            return None
        first, second = self._known[then].items(), self._known[otherwise].items()
        return _collected(
            [
                *(((fn.where(condition, basis, 0), factor), number) for (basis, factor), number in first),
                *(((fn.where(condition, 0, basis), factor), number) for (basis, factor), number in second),
            ]
        )

    def _of_angle(self, function: Operation, angle: Node) -> Expansion | None:
        """By the addition theorems, for an angle of the variables plus a phase."""
        if angle.operation not in (ADD, SUBTRACT) or any(map(self.is_mixed, angle.arguments)):
            return None
        a, b = angle.arguments
        sign = 1 if angle.operation is ADD else -1
        if function is fn.sin:
            return self._expansion(fn.sin(a) * fn.cos(b) + sign * fn.cos(a) * fn.sin(b))
        return self._expansion(fn.cos(a) * fn.cos(b) - sign * fn.sin(a) * fn.sin(b))


def _collected(terms: Iterable[tuple[tuple[Node, Node], float]]) -> Expansion:
    total: Expansion = {}
    for pair, number in terms:
        total[pair] = total.get(pair, 0.0) + number
    return {pair: number for pair, number in total.items() if number}


def with_stored_bases(nodes: Iterable[Node], variables: Set[Node], most: int) -> list[Node]:
    """The same values, with each largest part that is Σ coefficient × function of the variables written as that sum."""
    nodes = list(nodes)
    separator = Separator(variables, frozenset().union(*(node.symbols for node in nodes)) - variables, most)

    def replacement(node: Node) -> Node | None:
        if node.symbols.isdisjoint(variables):
            return node
        if not node.symbols <= variables and node.operation not in _EXPANDED:
            return None
        if node.operation.logical:
            return node
        terms = separator.terms(node)
        if any(map(separator.is_mixed, terms)):
            return None
        return sum((factor * (STORED(basis) if basis.arguments else basis) for basis, factor in terms.items()), ZERO)

    return rewrite(nodes, replacement)
