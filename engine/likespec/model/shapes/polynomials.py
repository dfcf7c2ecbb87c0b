"""Polynomials over the observable's range."""

import math

from likespec.expressions import Node, constant
from likespec.expressions import functions as fn
from likespec.expressions.graph import ONE, ZERO
from likespec.model.shapes.density import Density


class Chebyshev(Density):
    """1 + Σ aₖ Tₖ(z) from k = 1, where z runs from −1 to 1 over the range."""

    may_be_negative = True

    def _terms(self, x: Node, count: int) -> list[Node]:
        lower, upper = self.observable.lower, self.observable.upper
        z = (x - (lower + upper) / 2) * (2 / (upper - lower))
        terms = [ONE, z]
        while len(terms) < count:
            terms.append(2 * z * terms[-1] - terms[-2])
        return terms

    def height(self, x: Node) -> Node:
        coefficients = [ONE, *self.arguments["coefficients"]]
        return sum((a * term for a, term in zip(coefficients, self._terms(x, len(coefficients)), strict=False)), ZERO)

    def area(self, low: Node, high: Node) -> Node:
        coefficients = [ONE, *self.arguments["coefficients"]]
        ends = zip(self._terms(low, len(coefficients) + 1), self._terms(high, len(coefficients) + 1), strict=True)
        rises = [at_high - at_low for at_low, at_high in ends]
        # 2 ∫Tₖ = Tₖ₊₁/(k + 1) − Tₖ₋₁/(k − 1), where the last part is absent for k < 2, and ∫T₀ = T₁.
        total = rises[1]
        for k, a in enumerate(coefficients[1:], start=1):
            total = total + a * (rises[k + 1] / (k + 1) - (rises[k - 1] / (k - 1) if k > 1 else 0)) / 2
        return total * ((self.observable.upper - self.observable.lower) / 2)

    def requirements(self) -> dict[str, Node]:
        span = constant(self.observable.upper - self.observable.lower)
        return {"the observable's range must be finite": fn.less(span, math.inf)}
