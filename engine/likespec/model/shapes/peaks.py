"""Normal, Breit-Wigner, Voigt and Student peaks."""

import math

from likespec.expressions import Node
from likespec.expressions import functions as fn
from likespec.expressions.areas import at_edge, normal_area
from likespec.expressions.faddeeva import faddeeva
from likespec.expressions.graph import ONE
from likespec.model.shapes.density import Density


class Normal(Density):
    """exp(−z²/2), with z = (x − mean)/sigma."""

    def _standardised(self, x: Node) -> Node:
        return (x - self.arguments["mean"]) / self.arguments["sigma"]

    def unnormalised_pdf(self, x: Node) -> Node:
        return fn.exp(-0.5 * self._standardised(x) ** 2)

    def area(self, low: Node, high: Node) -> Node:
        return math.sqrt(2 * math.pi) * self.arguments["sigma"] * normal_area(low, high, self._standardised)

    def requirements(self) -> dict[str, Node]:
        return self.positive("sigma")


class BreitWigner(Density):
    """1/(1 + z²), with z = 2(x − mean)/width, so that `width` is the full width at half maximum."""

    def _standardised(self, x: Node) -> Node:
        return (x - self.arguments["mean"]) * (2 / self.arguments["width"])

    def unnormalised_pdf(self, x: Node) -> Node:
        return 1 / (1 + self._standardised(x) ** 2)

    def area(self, low: Node, high: Node) -> Node:
        # atan b − atan a as the angle between the directions (1, a) and (1, b), which keeps its digits in the tails.
        a, b = (at_edge(self._standardised, edge, -1, 1) for edge in (low, high))
        p, q = (at_edge(lambda _: ONE, edge, 0, 0) for edge in (low, high))
        return self.arguments["width"] / 2 * fn.atan2(fn.absolute(p * b - q * a), p * q + a * b)

    def requirements(self) -> dict[str, Node]:
        return self.positive("width")


class Voigt(Density):
    """A Breit-Wigner convolved with a normal: Re w((x − mean + i·width/2)/(sigma √2)), DLMF 7.19.3."""

    def unnormalised_pdf(self, x: Node) -> Node:
        mean, width, sigma = self.named("mean", "width", "sigma")
        unit = sigma * math.sqrt(2)
        return fn.real(faddeeva(fn.as_complex((x - mean) / unit, width / 2 / unit)))

    def peaks(self) -> list[Node]:
        return [self.arguments["mean"]]

    def requirements(self) -> dict[str, Node]:
        return {**self.positive("sigma"), "width must not be negative": fn.greater_equal(self.arguments["width"], 0)}


class RelativisticBreitWigner(Density):
    """1/(1 + z²), with z = (x² − mean²)/(mean·width): a resonance of constant width."""

    def unnormalised_pdf(self, x: Node) -> Node:
        mean, width = self.named("mean", "width")
        return 1 / (1 + ((x - mean) * (x + mean) / (mean * width)) ** 2)

    def peaks(self) -> list[Node]:
        mean = self.arguments["mean"]
        return [mean, -mean] if self.observable.lower < 0 else [mean]

    def requirements(self) -> dict[str, Node]:
        return self.positive("mean", "width")


class StudentT(Density):
    """(1 + z²/dof)^(−(dof + 1)/2), with z = (x − mean)/sigma."""

    def unnormalised_pdf(self, x: Node) -> Node:
        mean, sigma, dof = self.named("mean", "sigma", "dof")
        return fn.exp(-(dof + 1) / 2 * fn.log1p(((x - mean) / sigma) ** 2 / dof))

    def requirements(self) -> dict[str, Node]:
        return self.positive("sigma", "dof")
