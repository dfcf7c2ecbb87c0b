"""Products in one standard form, so that equal ones are found equal however they were multiplied."""

import math
from collections import Counter
from collections.abc import Sequence

from likespec.expressions.graph import AS_NUMBER, ONE, ZERO, Node
from likespec.expressions.rewriting import factors, linear_terms


class Monomials:
    """Keeps the first product that it meets of each set of factors."""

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
