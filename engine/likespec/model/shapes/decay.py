"""Decays in time, with mixing, and their convolutions with normal resolutions in closed form."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from likespec.expressions import Differentiator, Node, substitute
from likespec.expressions import functions as fn
from likespec.expressions.areas import at_edge, exponential_area, is_open, tail_area
from likespec.expressions.features import features
from likespec.expressions.graph import ONE, ZERO, split_coefficient
from likespec.expressions.integrals import bound_variable, lower_integrals
from likespec.expressions.smeared_exponential import SmearedExponential, normal_tail
from likespec.model.shapes.density import Density, Hs3
from likespec.model.shapes.mixture import Mixture
from likespec.model.shapes.peaks import Normal

_DEFAULTS = {"dm": ZERO, "dgamma": ZERO, "cosh": ONE, "sinh": ZERO, "cos": ZERO, "sin": ZERO}


class Mode(NamedTuple):
    """e^(−rate·u) (cos × cos(frequency·u) + sin × sin(frequency·u)) where u = side × (x − start) is positive.

    With a `sigma` it is convolved with a normal density of that width.
    """

    rate: Node
    cos: Node
    sin: Node = ZERO
    frequency: Node = ZERO
    side: int = 1
    start: Node = ZERO
    sigma: Node | None = None

    def scaled(self, factor: Node) -> "Mode":
        return self._replace(cos=factor * self.cos, sin=factor * self.sin)

    def _since_start(self, x: Node) -> Node:
        return self.side * (x - self.start)

    def _waves(self, u: Node) -> tuple[Node, Node]:
        """What `cos` and `sin` multiply: the parts of F = e^(−Γu), with Γ = rate − i·frequency."""
        if self.sigma:
            return SmearedExponential(u, self.sigma, self.rate, self.frequency).moment()
        height, phase = fn.exp(-self.rate * u), self.frequency * u
        return height * fn.cos(phase), height * fn.sin(phase)

    def pdf(self, x: Node) -> Node:
        """Without a `sigma`, it holds only on the mode's own side."""
        re, im = self._waves(self._since_start(x))
        return self.cos * re + self.sin * im

    def area(self, low: Node, high: Node) -> Node:
        """From ∂F/∂u = g − ΓF, where g is the resolution."""
        first, last = (low, high)[:: self.side]

        def reached(x: Node) -> Node:
            u = self._since_start(x)
            return u if self.sigma else fn.where(fn.less(u, 0), 0, u)

        if not self.sigma and self.frequency is ZERO and not is_open(low, high):  # smooth through a rate of 0
            return self.cos * exponential_area(-self.rate, reached(first), reached(last))
        sigma, far_on = self.sigma, fn.where(fn.greater(self.rate, 0), 0, math.nan)
        entering = ZERO
        if sigma:
            entering = tail_area(low, high, lambda x: x - self.start, lambda side, u: normal_tail(side, u / sigma))

        def fall(part: int, before: float) -> Node:
            limits = (before, far_on)[:: self.side]
            a, b = (at_edge(lambda x: self._waves(reached(x))[part], edge, *limits) for edge in (first, last))
            return a - b

        re = entering + fall(0, 0 if sigma else 1)
        if self.frequency is ZERO:
            return self.cos / self.rate * re
        size = self.rate * self.rate + self.frequency * self.frequency
        even, odd = self.rate / size, self.frequency / size
        return (self.cos * even + self.sin * odd) * re + (self.sin * even - self.cos * odd) * fall(1, 0)


class Decay(Density, kind="decay"):
    proportional_to = (
        "exp(−|x|/tau) [cosh·cosh(dgamma x/2) + sinh·sinh(dgamma x/2) + cos·cos(dm x) + sin·sin(dm x)]"
        " if x > 0 or two-sided,  else 0"
    )
    positive = ("tau",)
    hs3 = Hs3("generic_dist")

    @property
    def may_be_negative(self) -> bool:  # type: ignore[override]
        given = _DEFAULTS | dict(self.arguments)
        return any(given[name] is not _DEFAULTS[name] for name in ("cosh", "sinh", "cos", "sin"))

    @cached_property
    def modes(self) -> list[Mode]:
        given, rate = _DEFAULTS | dict(self.arguments), 1 / self.arguments["tau"]
        modes = []
        for side in (1, -1) if given.get("two_sided") else (1,):
            if given["dgamma"] is ZERO:
                modes.append(Mode(rate, given["cosh"], side=side))
            for sign in () if given["dgamma"] is ZERO else (1, -1):
                share = (given["cosh"] + sign * side * given["sinh"]) / 2
                modes.append(Mode(rate - sign * given["dgamma"] / 2, share, side=side))
            modes.append(Mode(rate, given["cos"], side * given["sin"], given["dm"], side))
        return [mode for mode in modes if mode.cos is not ZERO or mode.sin is not ZERO]

    def unnormalised_pdf(self, x: Node) -> Node:
        after, before = (sum((mode.pdf(x) for mode in self.modes if mode.side == side), ZERO) for side in (1, -1))
        return fn.where(fn.less(x, 0), before, after)

    def area(self, low: Node, high: Node) -> Node:
        return sum((mode.area(low, high) for mode in self.modes), ZERO)

    def cancelling_length(self) -> Node:
        waves = (mode for mode in self.modes if mode.frequency is not ZERO)
        return next((1 / fn.sqrt(mode.rate**2 + mode.frequency**2) for mode in waves), ZERO)

    def peaks(self) -> list[Node]:
        return [ZERO]


def has_decay(shape: Density) -> bool:
    return any(isinstance(part, Decay) for _, part in _summands(shape, ONE, is_normalised=False))


def smeared_modes(shape: Density, resolution: Density) -> list[Mode] | None:
    """The terms of a convolution, if its shape is a sum of decays and its resolution one of normals."""
    normals = list(_summands(resolution, ONE, is_normalised=False))
    if not all(type(part) is Normal for _, part in normals):
        return None
    modes: list[Mode] = []
    for share, part in _summands(shape, ONE, is_normalised=True):
        if (found := part.modes if isinstance(part, Decay) else _written_mode(part)) is None:
            return None
        modes += [mode.scaled(share) for mode in found]
    return [
        mode.scaled(share)._replace(start=mode.start + normal.arguments["mean"], sigma=normal.arguments["sigma"])
        for mode in modes
        for share, normal in normals
    ]


def _written_mode(shape: Density) -> list[Mode] | None:
    """Of a formula that is where(x > start, exp(line), 0)."""
    x = bound_variable("x")
    outer, pdf = split_coefficient(lower_integrals([shape.unnormalised_pdf(x)])[0])
    if pdf.operation is not fn.where:
        return None
    condition, decay, otherwise = pdf.arguments
    inner, decay = split_coefficient(decay)
    is_threshold = condition.operation in (fn.greater, fn.greater_equal) and condition.arguments[0] is x
    if not is_threshold or otherwise is not ZERO or decay.operation is not fn.exp:
        return None
    start, rate = condition.arguments[1], -Differentiator()(decay.arguments[0], x)
    if x in start.symbols | rate.symbols or len(features(pdf, x)[0]) > 1:
        return None
    return [Mode(rate, outer * inner * substitute(decay, {x: start}), start=start)]


def _summands(density: Density, share: Node, is_normalised: bool) -> Iterator[tuple[Node, Density]]:
    """The parts of nested sums, each with its share, and if `is_normalised` with that over its norm."""
    if not isinstance(density, Mixture):
        yield share, density
        return
    for fraction, part in zip(density.arguments["fractions"], density.parts, strict=True):
        yield from _summands(part, share * fraction / (part.norm if is_normalised else ONE), is_normalised)
