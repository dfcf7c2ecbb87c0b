"""Polynomials over the observable's range."""

import math
from abc import abstractmethod
from functools import partial

from likespec.expressions import Node, constant
from likespec.expressions import functions as fn
from likespec.expressions.areas import polynomial_area
from likespec.expressions.graph import ONE, ZERO
from likespec.model.shapes.density import Density, Hs3


class Polynomial(Density):
    """A sum over a basis of polynomials of t, which runs from 0 to 1 over the range."""

    positive = ()
    may_be_negative = True

    @property
    def coefficients(self) -> list[Node]:
        return list(self.arguments["coefficients"])

    @abstractmethod
    def basis(self, k: int, t: Node) -> Node: ...

    def _term(self, k: int, x: Node) -> Node:
        lower, upper = self.observable.lower, self.observable.upper
        return self.basis(k, (x - lower) / (upper - lower))

    def unnormalised_pdf(self, x: Node) -> Node:
        return sum((a * self._term(k, x) for k, a in enumerate(self.coefficients)), ZERO)

    def area(self, low: Node, high: Node) -> Node:
        degree = len(self.coefficients) - 1
        areas = (polynomial_area(partial(self._term, k), degree, low, high) for k in range(degree + 1))
        return sum((a * area for a, area in zip(self.coefficients, areas, strict=True)), ZERO)

    def requirements(self) -> dict[str, Node]:
        span = constant(self.observable.upper - self.observable.lower)
        return {"the observable's range must be finite": fn.less(span, math.inf)}


class Chebyshev(Polynomial, kind="chebyshev"):
    proportional_to = "1 + Σ_k a_k T_k(2t − 1),  k = 1, 2, …,  t = (x − lower)/(upper − lower)"
    hs3 = Hs3("chebychev_dist")

    @property
    def coefficients(self) -> list[Node]:
        return [ONE, *self.arguments["coefficients"]]

    def basis(self, k: int, t: Node) -> Node:
        z = 2 * t - 1
        term, following = ONE, z
        for _ in range(k):
            term, following = following, 2 * z * following - term
        return term


class Bernstein(Polynomial, kind="bernstein"):
    proportional_to = "Σ_k c_k binomial(n, k) t^{k} (1 − t)^{n − k},  k = 0 … n,  t = (x − lower)/(upper − lower)"
    hs3 = Hs3("bernstein_poly_dist")

    def basis(self, k: int, t: Node) -> Node:
        n = len(self.coefficients) - 1
        return float(math.comb(n, k)) * t**k * (1 - t) ** (n - k)
