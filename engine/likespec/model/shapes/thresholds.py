"""Shapes that start or end at a threshold. Their areas are taken over a logarithm, which removes it."""

import math
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property

from likespec.expressions import Node, constant, evaluate
from likespec.expressions import functions as fn
from likespec.expressions.areas import at_edge
from likespec.expressions.graph import ZERO
from likespec.expressions.integrals import bound_variable, split_integral
from likespec.model.shapes.continua import Exponential
from likespec.model.shapes.density import Arguments, Density, Hs3
from likespec.model.shapes.peaks import Normal
from likespec.spec.types import Observable

_HALF = constant(0.5)
_NEGLIGIBLE_LOG = 40  # e⁻⁴⁰ of an area is below rounding
_BELOW_THE_PEAK = 5  # in ln z: a margin for the bend near the peak, where the fall is slower than z^k
_GAMMA_TAIL = 100  # scales; nothing is left of a gamma's area so far beyond twice its mean


def _logarithm(edge: Node) -> Node:
    return fn.log(fn.maximum(edge, 0))


class OfLogarithm(Density):
    """A shape of x > 0 that is a simpler one of ln x."""

    @abstractmethod
    def simpler(self, logarithm: Observable) -> Density: ...

    @cached_property
    def _simpler(self) -> Density:
        ends = (self.observable.lower, self.observable.upper)
        lower, upper = (float(evaluate(_logarithm(constant(end)))) for end in ends)
        return self.simpler(replace(self.observable, lower=lower, upper=upper))

    def unnormalised_pdf(self, x: Node) -> Node:
        return fn.where(fn.greater(x, 0), self._simpler.unnormalised_pdf(fn.log(x)) / x, 0)

    def stated_factor(self) -> Node:
        return self._simpler.stated_factor()

    def area(self, low: Node, high: Node) -> Node:
        return fn.where(fn.greater(high, 0), self._simpler.area(_logarithm(low), _logarithm(high)), 0)


def _of_logarithm(ours: Arguments) -> Arguments:
    return ours if "mu" in ours else {"mu": fn.log(ours["median"]), "sigma": fn.log(ours["kappa"])}


class Lognormal(OfLogarithm, kind="lognormal"):
    proportional_to = "exp(−(ln x − mu)²/(2 sigma²))/x,  mu = ln median,  sigma = ln kappa"
    positive = ("median", "sigma")
    hs3 = Hs3("lognormal_dist", _of_logarithm)

    def simpler(self, logarithm: Observable) -> Density:
        logs = _of_logarithm(self.arguments)
        return Normal({"mean": logs["mu"], "sigma": logs["sigma"]}, logarithm)

    def peaks(self) -> list[Node]:
        return [fn.exp(self._simpler.arguments["mean"])]

    def requirements(self) -> dict[str, Node]:
        kappa = self.arguments.get("kappa")
        return super().requirements() | ({"kappa must be above 1": fn.greater(kappa, 1)} if kappa else {})

    def cancelling_length(self) -> Node:
        x, log = self.observable, self._simpler.observable
        stretch = (x.upper - x.lower) / (log.upper - log.lower) if math.isfinite(log.upper - log.lower) else 0
        return self._simpler.cancelling_length() * stretch


class PowerLaw(OfLogarithm, kind="power_law"):
    proportional_to = "x^{index} if x > 0,  else 0"
    positive = ()
    hs3 = Hs3("generic_dist", pdf=lambda ours, x: x ** ours["index"])

    def simpler(self, logarithm: Observable) -> Density:
        return Exponential({"slope": self.arguments["index"] + 1}, logarithm)

    def formulas(self) -> list[Node]:
        return [fn.exp(self.arguments["index"] * fn.log(bound_variable("x")))]


def _gamma_area(k: Node, slope: Node, offset: Node, low: Node, high: Node) -> Node:
    """∫ z^(k − 1) e^(slope·z + offset) dz over the part of [low, high] above 0, by quadrature in ln z."""
    peak = fn.where(fn.less(slope, 0), fn.log(-k / slope), math.inf)
    end = fn.where(fn.greater(high, 0), fn.log(high), 0)
    negligible = fn.frozen(fn.minimum(end, peak) - _NEGLIGIBLE_LOG / k - _BELOW_THE_PEAK)
    start = fn.where(fn.greater(low, 0), fn.log(low), negligible)
    u = bound_variable("u")
    area = split_integral(fn.exp(k * u + slope * fn.exp(u) + offset), u, start, end, [peak])
    return fn.where(fn.greater(high, 0), area, 0)


class Gamma(Density, kind="gamma"):
    proportional_to = "u^{shape − 1} exp(−u) if u > 0,  else 0,  u = (x − location)/scale,  location = 0 unless given"
    positive = ("shape", "scale")
    hs3 = Hs3("gamma_dist", lambda a: {"gamma": a["shape"], "beta": a["scale"], "mu": a.get("location", ZERO)})

    def _standardised(self, x: Node) -> Node:
        return (x - self.arguments.get("location", ZERO)) / self.arguments["scale"]

    @property
    def _offset(self) -> Node:
        """Keeps the pdf near 1 at its peak."""
        k = self.arguments["shape"]
        return k - k * fn.log(k)

    def unnormalised_pdf(self, x: Node) -> Node:
        z = self._standardised(x)
        return fn.where(fn.greater(z, 0), fn.exp((self.arguments["shape"] - 1) * fn.log(z) - z + self._offset), 0)

    def stated_factor(self) -> Node:
        return fn.exp(-self._offset)

    def area(self, low: Node, high: Node) -> Node:
        k, scale = self.named("shape", "scale")
        start = at_edge(self._standardised, low, 0, 0)
        nothing_left = fn.frozen(fn.maximum(start, 0) + 2 * k + _GAMMA_TAIL)
        end = at_edge(self._standardised, high, 0, nothing_left)
        return scale * _gamma_area(k, constant(-1), self._offset, start, end)

    def peaks(self) -> list[Node]:
        return [self.arguments.get("location", ZERO) + self.arguments["shape"] * self.arguments["scale"]]

    def cancelling_length(self) -> Node:
        return self.observable.lower - self.arguments.get("location", ZERO)


class Argus(Density, kind="argus"):
    """Phys. Lett. B 241 (1990) 278."""

    proportional_to = "x u^{power} exp(slope · u) if u > 0,  else 0,  u = 1 − (x/endpoint)²,  power = ½ unless given"
    positive = ("endpoint",)
    hs3 = Hs3(
        "ARGUS_dist",
        lambda a: {"resonance": a["endpoint"], "slope": a["slope"], "power": a.get("power", _HALF)},
        "mass",
    )

    def _u(self, x: Node) -> Node:
        endpoint = self.arguments["endpoint"]
        return (endpoint - x) * (endpoint + x) / endpoint**2

    def unnormalised_pdf(self, x: Node) -> Node:
        endpoint, slope = self.named("endpoint", "slope")
        inside, u = fn.both(fn.greater(x, 0), fn.less(x, endpoint)), self._u(x)
        return fn.where(inside, x * fn.exp(self.arguments.get("power", _HALF) * fn.log(u) + slope * u), 0)

    def area(self, low: Node, high: Node) -> Node:
        endpoint, slope = self.named("endpoint", "slope")
        ends = [at_edge(lambda x: self._u(fn.maximum(x, 0)), edge, 1, 0) for edge in (high, low)]
        return endpoint**2 / 2 * _gamma_area(self.arguments.get("power", _HALF) + 1, slope, ZERO, *ends)

    def requirements(self) -> dict[str, Node]:
        return super().requirements() | {"power must be above -1": fn.greater(self.arguments.get("power", _HALF), -1)}

    def cancelling_length(self) -> Node:
        return self.arguments["endpoint"] ** 2 / self.observable.upper
