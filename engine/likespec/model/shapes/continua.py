"""Flat and exponential shapes."""

import math

from likespec.expressions import Node, constant
from likespec.expressions import functions as fn
from likespec.expressions.areas import at_edge, exponential_area, is_open
from likespec.expressions.graph import ONE
from likespec.expressions.integrals import bound_variable
from likespec.model.shapes.density import Density, Hs3

_STEEP = 100  # a rise by more factors of e over the range is counted from the top, or its square could overflow


class Uniform(Density, kind="uniform"):
    proportional_to = "1"
    positive = ()
    hs3 = Hs3("uniform_dist")

    def unnormalised_pdf(self, x: Node) -> Node:
        return ONE


class Exponential(Density, kind="exponential"):
    proportional_to = "exp(slope · x)"
    positive = ()
    hs3 = Hs3("exponential_dist", lambda ours: {"c": -ours["slope"]})

    @property
    def _origin(self) -> Node:
        """The end of the range where the shape is highest, so that nothing overflows."""
        lower, upper = self.observable.lower, self.observable.upper
        if math.isinf(lower) or math.isinf(upper):
            return constant(lower if math.isfinite(lower) else upper if math.isfinite(upper) else 0)
        steep = fn.greater(self.arguments["slope"] * (upper - lower), _STEEP)
        return fn.where(steep, upper, lower)

    def unnormalised_pdf(self, x: Node) -> Node:
        return fn.exp(self.arguments["slope"] * (x - self._origin))

    def stated_factor(self) -> Node:
        return fn.exp(self.arguments["slope"] * self._origin)

    def formulas(self) -> list[Node]:
        return [fn.exp(self.arguments["slope"] * bound_variable("x"))]

    def area(self, low: Node, high: Node) -> Node:
        slope = self.arguments["slope"]
        if is_open(low, high):
            limits = fn.where(fn.greater(slope, 0), 0, math.inf), fn.where(fn.less(slope, 0), 0, math.inf)
            start, end = (at_edge(self.unnormalised_pdf, edge, *limits) for edge in (low, high))
            return (end - start) / slope
        return exponential_area(slope, low - self._origin, high - self._origin)
