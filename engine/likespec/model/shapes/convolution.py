"""A shape smeared by a resolution."""

import math
from functools import cached_property

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, constant
from likespec.expressions import functions as fn
from likespec.expressions.graph import ZERO
from likespec.expressions.integrals import bound_variable, lower_integrals, split_integral
from likespec.expressions.interpolation import curves_along
from likespec.model.shapes.decay import Mode, has_decay, smeared_modes
from likespec.model.shapes.density import Builder, Density
from likespec.model.shapes.lookup import TabulatedDensity
from likespec.model.shapes.mixture import Composite
from likespec.model.shapes.smearing import Smearing
from likespec.spec.shapes import unbounded
from likespec.spec.types import Observable, Shape


class Convolution(Composite, TabulatedDensity, kind="convolve"):
    """Read from a table that is made for each set of parameters."""

    proportional_to = "∫ f(t) g(x − t) dt over the whole line"
    hs3 = None

    @classmethod
    def of(cls, shape: Shape, observable: Observable, build_part: Builder) -> Density:
        parts = tuple(map(build_part, shape.arguments["parts"], (observable, unbounded(observable))))
        used = (free.name for part in parts for free in part.unnormalised_pdf(bound_variable("x")).symbols)
        is_conditional = not set(shape.given).isdisjoint(used)
        if (is_conditional or has_decay(parts[0])) and smeared_modes(*(part.over_whole_line() for part in parts)):
            return SmearedDecay({"parts": parts}, observable)
        return (ConditionalConvolution if is_conditional else cls)({"parts": parts}, observable)

    @cached_property
    def _factors(self) -> list[Density]:
        return [part.over_whole_line() for part in self.parts]

    def requirements(self) -> dict[str, Node]:
        x = bound_variable("x")
        pdfs = [part.unnormalised_pdf(x) for part in self.parts]
        if ZERO in pdfs:
            return {"a part of a convolution is 0 everywhere": ZERO}
        # Second derivatives would miss the kinks of a linear table.
        tables = (table for pdf in pdfs for table in curves_along(pdf, x))
        moving = [curve.name for curve, u in tables if curve.method == "linear" and u.symbols != {x}]
        words = (f"the table '{name}' moves inside a convolution, where it needs 'method: pchip'" for name in moving)
        return super().requirements() | dict.fromkeys(words if type(self) is Convolution else (), ZERO)

    def tabulate(self) -> Smearing:
        return Smearing(self._factors, self.observable.lower, self.observable.upper)

    def peaks(self) -> list[Node]:
        shape, resolution = (factor.landmarks() or [constant(0)] for factor in self._factors)
        return [a + b for a in shape for b in resolution]

    def knots(self) -> Floats:
        return np.add.outer(*(np.append(part.knots(), 0) for part in self.parts)).ravel()

    def over_whole_line(self) -> Density:
        return type(self)(self.arguments, unbounded(self.observable))


class ConditionalConvolution(Convolution):
    """Each event has a shape of its own, so no table serves, and each is integrated."""

    def stated_factor(self) -> Node:
        shape, resolution = self._factors
        return shape.stated_factor() / resolution.norm

    def _smeared(self, weight: Node, t: Node, edges: list[Node]) -> Node:
        shape, resolution = self._factors
        peaks = [*shape.peaks(), *(edge - mark for edge in edges for mark in resolution.landmarks())]
        (integrand,) = lower_integrals([shape.unnormalised_pdf(t) * weight])
        return split_integral(integrand, t, -math.inf, math.inf, peaks)

    def unnormalised_pdf(self, x: Node) -> Node:
        t = bound_variable("t")
        return self._smeared(self._factors[1].unnormalised_pdf(x - t), t, [x])

    def area(self, low: Node, high: Node) -> Node:
        t = bound_variable("t")
        edges = [edge for edge in (low, high) if not (edge.is_number and np.isinf(edge.value))]
        shifted = (edge - t if edge in edges else edge for edge in (low, high))
        return self._smeared(self._factors[1].area(*shifted), t, edges)


class SmearedDecay(Convolution):
    """Decays and normal resolutions, in closed form."""

    @cached_property
    def _modes(self) -> list[Mode]:
        return smeared_modes(*self._factors) or []

    def unnormalised_pdf(self, x: Node) -> Node:
        return sum((mode.pdf(x) for mode in self._modes), ZERO)

    def area(self, low: Node, high: Node) -> Node:
        return sum((mode.area(low, high) for mode in self._modes), ZERO)

    def peaks(self) -> list[Node]:
        return list(dict.fromkeys(mode.start for mode in self._modes))

    def cancelling_length(self) -> Node:
        lengths = (length for mode in self._modes for length in (1 / fn.absolute(mode.rate), mode.sigma or ZERO))
        return sum(dict.fromkeys(lengths), ZERO)
