"""A normal core with power-law tails (Gaiser, SLAC-R-255, appendix F)."""

import math

from likespec.expressions import Node
from likespec.expressions import functions as fn
from likespec.expressions.graph import ZERO
from likespec.model.shapes.density import Density, at_edge


class Tail:
    """The side t < 0 of a peak in standard units: exp(−t²/2) down to −a, then e^(−a²/2) [1 − (a/n)(a + t)]^(−n)."""

    def __init__(self, a: Node, n: Node) -> None:
        self.a, self.n = a, n

    def _depth(self, t: Node) -> Node:
        """The logarithm of the bracket; 0 in the core."""
        return fn.log1p(self.a / self.n * fn.maximum(-self.a - t, 0))

    def log_height(self, t: Node) -> Node:
        return -0.5 * self.a**2 - self.n * self._depth(t)

    def holds(self, t: Node) -> Node:
        return fn.less(t, -self.a)

    def area_from(self, t: Node) -> Node:
        """The tail's area between t and −a, which is smooth through n = 1; 0 for t in the core."""
        depth = self._depth(t)
        return self._scale() * depth * fn.exp_moment(0, (1 - self.n) * depth)

    def whole_area(self) -> Node:
        return fn.where(fn.greater(self.n, 1), self._scale() / (self.n - 1), math.inf)

    def _scale(self) -> Node:
        return fn.exp(-0.5 * self.a**2) * self.n / self.a


class CrystalBall(Density):
    """One tail: on the low side for alpha > 0, and on the high side for alpha < 0."""

    @property
    def _side(self) -> Node:
        return fn.sign(self.arguments["alpha"])

    @property
    def _tail(self) -> Tail:
        return Tail(fn.absolute(self.arguments["alpha"]), self.arguments["n"])

    def _standardised(self, x: Node) -> Node:
        return (x - self.arguments["mean"]) * (self._side / self.arguments["sigma"])

    def height(self, x: Node) -> Node:
        t = self._standardised(x)
        return fn.exp(fn.where(self._tail.holds(t), self._tail.log_height(t), -0.5 * t * t))

    def area(self, low: Node, high: Node) -> Node:
        tail = self._tail

        def area_above(x: Node) -> Node:
            """Counted from the side without a tail, where the values are small and differences would lose them."""
            t = self._standardised(x)
            return math.sqrt(2 * math.pi) * fn.normal_cdf(-fn.maximum(t, -tail.a)) + tail.area_from(t)

        whole = math.sqrt(2 * math.pi) * fn.normal_cdf(tail.a) + tail.whole_area()
        is_low = fn.greater(self._side, 0)
        limits = fn.where(is_low, whole, ZERO), fn.where(is_low, ZERO, whole)
        return (
            self._side
            * self.arguments["sigma"]
            * (at_edge(area_above, low, *limits) - at_edge(area_above, high, *limits))
        )

    def requirements(self) -> dict[str, Node]:
        return {**self.positive("sigma", "n"), "alpha must not be 0": fn.not_equal(self.arguments["alpha"], 0)}
