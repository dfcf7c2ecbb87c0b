"""A decay smeared by normal resolutions, in closed form: for lifetime fits with an error for each event."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from likespec.expressions import Differentiator, Node
from likespec.expressions import functions as fn
from likespec.expressions.areas import at_edge, normal_area
from likespec.expressions.features import features
from likespec.expressions.graph import ONE, ZERO, split_coefficient
from likespec.expressions.integrals import bound_variable, lower_integrals
from likespec.model.shapes.density import Density
from likespec.model.shapes.mixture import Mixture
from likespec.model.shapes.peaks import Normal


class SmearedDecay(NamedTuple):
    """weight × exp(−rate·u) for u = x − start > 0, convolved with a normal of unit area."""

    weight: Node
    start: Node
    rate: Node
    sigma: Node

    def _standardised(self, x: Node) -> Node:
        return (x - self.start) / self.sigma

    def unnormalised_pdf(self, x: Node) -> Node:
        z, blur = self._standardised(x), self.rate * self.sigma
        return self.weight * fn.exp(blur * (blur / 2 - z) + fn.log_normal_cdf(z - blur))

    def area(self, low: Node, high: Node) -> Node:
        """From pdf′ = weight × normal − rate × pdf."""
        at_infinity = fn.where(fn.greater(self.rate, 0), 0, math.nan)
        ends = [at_edge(self.unnormalised_pdf, edge, 0, at_infinity) for edge in (low, high)]
        return (self.weight * normal_area(low, high, self._standardised) + ends[0] - ends[1]) / self.rate


def smeared_decays(shape: Density, resolution: Density) -> list[SmearedDecay] | None:
    """The terms of a convolution, if its shape is where(x > start, exp(line), 0) and its resolution is normal."""
    x = bound_variable("x")
    pdf = split_coefficient(lower_integrals([shape.unnormalised_pdf(x)])[0])[1]
    normals = list(_parts(resolution, ONE))
    if pdf.operation is not fn.where or not all(isinstance(part, Normal) for _, part in normals):
        return None
    condition, decay, otherwise = pdf.arguments
    decay = split_coefficient(decay)[1]
    is_threshold = condition.operation in (fn.greater, fn.greater_equal) and condition.arguments[0] is x
    if not is_threshold or otherwise is not ZERO or decay.operation is not fn.exp:
        return None
    start, rate = condition.arguments[1], -Differentiator()(decay.arguments[0], x)
    if x in start.symbols | rate.symbols or len(features(pdf, x)[0]) > 1:
        return None
    return [SmearedDecay(share, start + g.arguments["mean"], rate, g.arguments["sigma"]) for share, g in normals]


def _parts(density: Density, share: Node) -> Iterator[tuple[Node, Density]]:
    if isinstance(density, Mixture):
        for fraction, part in zip(density.arguments["fractions"], density.parts, strict=True):
            yield from _parts(part, share * fraction)
    else:
        yield share, density
