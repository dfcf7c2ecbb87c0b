"""Normal, Breit-Wigner, Voigt and Student peaks."""

import math

from likespec.expressions import Node
from likespec.expressions import functions as fn
from likespec.expressions.areas import at_edge, is_open, normal_area
from likespec.expressions.faddeeva import faddeeva
from likespec.expressions.graph import ONE
from likespec.model.shapes.density import Arguments, Density, Hs3


class Normal(Density, kind="normal"):
    proportional_to = "exp(−z²/2),  z = (x − mean)/sigma"
    positive = ("sigma",)
    hs3 = Hs3("gaussian_dist")

    @classmethod
    def variant(cls, arguments: Arguments) -> type[Density]:
        return TwoSidedNormal if "sigma_high" in arguments else cls

    def _standardised(self, x: Node) -> Node:
        return (x - self.arguments["mean"]) / self.arguments["sigma"]

    def unnormalised_pdf(self, x: Node) -> Node:
        return fn.exp(-0.5 * self._standardised(x) ** 2)

    def area(self, low: Node, high: Node) -> Node:
        return math.sqrt(2 * math.pi) * self.arguments["sigma"] * normal_area(low, high, self._standardised)

    def cancelling_length(self) -> Node:
        return self.arguments["sigma"]


class TwoSidedNormal(Density):
    proportional_to = "exp(−z²/2),  z = (x − mean)/sigma if x < mean,  else (x − mean)/sigma_high"
    positive = ("sigma", "sigma_high")
    hs3 = Hs3(
        "bifurkated_gaussian_dist",
        lambda ours: {"mean": ours["mean"], "sigmaL": ours["sigma"], "sigmaR": ours["sigma_high"]},
    )

    def unnormalised_pdf(self, x: Node) -> Node:
        mean, below, above = self.named("mean", "sigma", "sigma_high")
        return fn.exp(-0.5 * ((x - mean) * fn.where(fn.less(x, mean), 1 / below, 1 / above)) ** 2)

    def area(self, low: Node, high: Node) -> Node:
        mean, below, above = self.named("mean", "sigma", "sigma_high")

        def lower_tail(x: Node) -> Node:
            return fn.where(fn.less(x, mean), fn.normal_cdf((x - mean) / below), 0.5)

        def upper_tail(x: Node) -> Node:
            return fn.where(fn.less(x, mean), 0.5, fn.normal_cdf((mean - x) / above))

        left = at_edge(lower_tail, high, 0, 0.5) - at_edge(lower_tail, low, 0, 0.5)
        right = at_edge(upper_tail, low, 0.5, 0) - at_edge(upper_tail, high, 0.5, 0)
        return math.sqrt(2 * math.pi) * (below * left + above * right)

    def cancelling_length(self) -> Node:
        return fn.maximum(*self.named("sigma", "sigma_high"))

    def peaks(self) -> list[Node]:
        return [self.arguments["mean"]]


class BreitWigner(Density, kind="breit_wigner"):
    proportional_to = "1/((x − mean)² + width²/4)"
    positive = ("width",)
    hs3 = Hs3("generic_dist")

    def _standardised(self, x: Node) -> Node:
        return (x - self.arguments["mean"]) * (2 / self.arguments["width"])

    def unnormalised_pdf(self, x: Node) -> Node:
        return 1 / (1 + self._standardised(x) ** 2)

    def stated_factor(self) -> Node:
        return 4 / self.arguments["width"] ** 2

    def area(self, low: Node, high: Node) -> Node:
        # atan b − atan a as the angle between the directions (1, a) and (1, b), which keeps its digits in the tails.
        a, b = (at_edge(self._standardised, edge, -1, 1) for edge in (low, high))
        p, q = (at_edge(lambda _: ONE, edge, 0, 0) for edge in (low, high))
        half_width = self.arguments["width"] / 2
        cross = p * b - q * a if is_open(low, high) else (high - low) / half_width  # b − a cancels far from the mean
        return half_width * fn.atan2(fn.absolute(cross), p * q + a * b)


class Voigt(Density, kind="voigt"):
    """A Breit-Wigner convolved with a normal: Re w((x − mean + i·width/2)/(sigma √2)), DLMF 7.19.3."""

    proportional_to = "∫ exp(−(x − t)²/(2 sigma²)) / ((t − mean)² + width²/4) dt"
    positive = ("sigma",)
    hs3 = None

    def unnormalised_pdf(self, x: Node) -> Node:
        mean, width, sigma = self.named("mean", "width", "sigma")
        unit = sigma * math.sqrt(2)
        return fn.real(faddeeva(fn.as_complex((x - mean) / unit, width / 2 / unit)))

    def stated_factor(self) -> Node:
        return 2 * math.pi / self.arguments["width"]

    def peaks(self) -> list[Node]:
        return [self.arguments["mean"]]

    def requirements(self) -> dict[str, Node]:
        return super().requirements() | {"width must not be negative": fn.greater_equal(self.arguments["width"], 0)}


class RelativisticBreitWigner(Density, kind="relativistic_breit_wigner"):
    proportional_to = "1/((x² − mean²)² + mean² width²)"
    positive = ("mean", "width")
    hs3 = Hs3("generic_dist")

    def unnormalised_pdf(self, x: Node) -> Node:
        mean, width = self.named("mean", "width")
        return 1 / (1 + ((x - mean) * (x + mean) / (mean * width)) ** 2)

    def stated_factor(self) -> Node:
        return math.prod(self.named("mean", "width"), start=ONE) ** -2

    def peaks(self) -> list[Node]:
        mean = self.arguments["mean"]
        return [mean, -mean] if self.observable.lower < 0 else [mean]


class StudentT(Density, kind="student_t"):
    proportional_to = "(1 + z²/dof)^{−(dof + 1)/2},  z = (x − mean)/sigma"
    positive = ("sigma", "dof")
    hs3 = Hs3("generic_dist")

    def unnormalised_pdf(self, x: Node) -> Node:
        mean, sigma, dof = self.named("mean", "sigma", "dof")
        return fn.exp(-(dof + 1) / 2 * fn.log1p(((x - mean) / sigma) ** 2 / dof))
