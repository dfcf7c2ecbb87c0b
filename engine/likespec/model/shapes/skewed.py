"""Peaks with one long tail: Landau's, and Johnson's S_U."""

import math

from likespec.expressions import Node
from likespec.expressions import functions as fn
from likespec.expressions.areas import normal_area, tail_area
from likespec.expressions.landau import landau_density, landau_tail
from likespec.model.shapes.density import Density, Hs3


class Landau(Density, kind="landau"):
    proportional_to = "∫_0^{∞} t^{−t} exp(−z t) sin(π t) dt,  z = (x − location)/scale"
    positive = ("scale",)
    hs3 = Hs3("landau_dist", lambda ours: {"mean": ours["location"], "sigma": ours["scale"]})

    def _standardised(self, x: Node) -> Node:
        return (x - self.arguments["location"]) / self.arguments["scale"]

    def unnormalised_pdf(self, x: Node) -> Node:
        return landau_density(self._standardised(x))

    def area(self, low: Node, high: Node) -> Node:
        return self.arguments["scale"] * tail_area(low, high, self._standardised, landau_tail)

    def cancelling_length(self) -> Node:
        return self.arguments["scale"]

    def peaks(self) -> list[Node]:
        return [self.arguments["location"]]


class Johnson(Density, kind="johnson"):
    proportional_to = "exp(−(gamma + delta asinh z)²/2)/(1 + z²)^{1/2},  z = (x − mean)/sigma"
    positive = ("sigma", "delta")
    hs3 = Hs3("generic_dist")

    def _standardised(self, x: Node) -> Node:
        return (x - self.arguments["mean"]) / self.arguments["sigma"]

    def _normal(self, x: Node) -> Node:
        return self.arguments["gamma"] + self.arguments["delta"] * fn.asinh(self._standardised(x))

    def unnormalised_pdf(self, x: Node) -> Node:
        return fn.exp(-0.5 * self._normal(x) ** 2) / fn.sqrt(1 + self._standardised(x) ** 2)

    def area(self, low: Node, high: Node) -> Node:
        return math.sqrt(2 * math.pi) * self.cancelling_length() * normal_area(low, high, self._normal)

    def cancelling_length(self) -> Node:
        return self.arguments["sigma"] / self.arguments["delta"]

    def peaks(self) -> list[Node]:
        mean, sigma, gamma, delta = self.named("mean", "sigma", "gamma", "delta")
        return [mean - sigma * fn.sinh(gamma / delta)]
