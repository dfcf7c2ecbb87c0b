"""Normal, Breit-Wigner and Voigt peaks."""

import math

from likespec.expressions import Node
from likespec.expressions import functions as fn
from likespec.model.shapes.density import Density, at_edge, normal_area


class Normal(Density):
    """exp(−z²/2), with z = (x − mean)/sigma."""

    def _standardised(self, x: Node) -> Node:
        return (x - self.arguments["mean"]) / self.arguments["sigma"]

    def height(self, x: Node) -> Node:
        return fn.exp(-0.5 * self._standardised(x) ** 2)

    def area(self, low: Node, high: Node) -> Node:
        return math.sqrt(2 * math.pi) * self.arguments["sigma"] * normal_area(low, high, self._standardised)

    def requirements(self) -> dict[str, Node]:
        return self.positive("sigma")


class BreitWigner(Density):
    """1/(1 + z²), with z = 2(x − mean)/width, so that `width` is the full width at half maximum."""

    def _standardised(self, x: Node) -> Node:
        return (x - self.arguments["mean"]) * (2 / self.arguments["width"])

    def height(self, x: Node) -> Node:
        return 1 / (1 + self._standardised(x) ** 2)

    def area(self, low: Node, high: Node) -> Node:
        ends = [at_edge(lambda x: fn.atan(self._standardised(x)), e, -math.pi / 2, math.pi / 2) for e in (low, high)]
        return self.arguments["width"] / 2 * (ends[1] - ends[0])

    def requirements(self) -> dict[str, Node]:
        return self.positive("width")


class Voigt(Density):
    """A Breit-Wigner convolved with a normal: Re w((x − mean + i·width/2)/(sigma √2)), DLMF 7.19.3."""

    def height(self, x: Node) -> Node:
        mean, width, sigma = (self.arguments[name] for name in ("mean", "width", "sigma"))
        unit = sigma * math.sqrt(2)
        return fn.real(fn.faddeeva(fn.as_complex((x - mean) / unit, width / 2 / unit)))

    def peaks(self) -> list[Node]:
        return [self.arguments["mean"]]

    def requirements(self) -> dict[str, Node]:
        return {**self.positive("sigma"), "width must not be negative": fn.greater_equal(self.arguments["width"], 0)}
