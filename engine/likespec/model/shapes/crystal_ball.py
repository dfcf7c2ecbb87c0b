"""A normal core with power-law tails (Gaiser, SLAC-R-255, appendix F)."""

import math
from typing import Any

import numpy as np

from likespec.expressions import Node
from likespec.expressions import functions as fn
from likespec.expressions.areas import at_edge, normal_area
from likespec.expressions.graph import ZERO, Operand, Operation
from likespec.model.shapes.density import Arguments, Density, Hs3

_TAIL = "exp(−α²/2) (1 + (α/n)(|z| − α))^{−n}"
_CORE_REACH = 40  # in standard deviations; the core underflows there


def _log_flank(t: Any, a: Any, n: Any) -> Any:
    """−min(t, a)²/2 − n ln(1 + (a/n) max(t − a, 0)), entry by entry."""
    core = np.minimum(t, a)
    return -0.5 * core * core - n * np.log1p(a / n * (t - core))


def _log_flank_slopes(_: Node, t: Node, a: Node, n: Node) -> tuple[Node, ...]:
    excess, rate = fn.ramp(t - a), a / n
    damped = _DAMPED(excess, rate)
    return excess - t + a * rate * damped, -(1 + a * rate) * damped, rate * damped - fn.log1p(rate * excess)


# Operations of their own, since the chain rule would give several times as many terms for each event.
_LOG_FLANK = Operation("log_flank", _log_flank, _log_flank_slopes)
_DAMPED = Operation("damped", lambda r, b: r / (1 + b * r), lambda p, r, b: ((1 - b * p) ** 2, -p * p))


class Flank:
    """One side of a peak. With t the distance from the mean in units of `step`, whose sign gives the side, it is
    exp(−t²/2) out to t = a, and then e^(−a²/2) [1 + (a/n)(t − a)]^(−n).
    """

    def __init__(self, mean: Node, step: Node, a: Node, n: Node) -> None:
        self.mean, self.step, self.a, self.n = mean, step, a, n
        self.junction = mean + a * step

    def distance(self, x: Node) -> Node:
        return (x - self.mean) * (1 / self.step)

    def _depth(self, t: Node) -> Node:
        """The logarithm of the bracket; 0 in the core."""
        return fn.log1p(self.a / self.n * fn.ramp(t - self.a))

    def log_pdf(self, t: Node) -> Node:
        return _LOG_FLANK(t, self.a, self.n)

    def _ends(self, low: Node, high: Node) -> list[Node]:
        """The distances of two edges, the nearer one first."""
        side = fn.sign(self.step)
        ends = [at_edge(self.distance, edge, -side * math.inf, side * math.inf) for edge in (low, high)]
        return [fn.where(fn.greater(side, 0), *pair) for pair in (ends, ends[::-1])]

    def area(self, low: Node, high: Node, start: Operand, includes_start: bool = True) -> Node:
        """Of the part beyond the distance `start`. Each piece is taken by itself, so far tails keep their digits."""
        near, far = self._ends(low, high)
        is_beyond = fn.greater_equal if includes_start else fn.greater

        def in_core(t: Node) -> Node:
            kept = fn.where(is_beyond(t, start), t, start)
            return fn.where(fn.greater(t, self.a), self.a, kept)

        core = math.sqrt(2 * math.pi) * normal_area(in_core(near), in_core(far), lambda t: t)
        is_open = fn.equal(far, math.inf)
        first = self._depth(fn.where(fn.greater(near, self.a), near, ZERO))
        extent = self._depth(fn.where(fn.both(fn.greater(far, self.a), fn.negation(is_open)), far, ZERO)) - first
        closed = extent * fn.exp_moment(0, (1 - self.n) * extent)  # smooth through n = 1
        tail = fn.where(is_open, fn.where(fn.greater(self.n, 1), 1 / (self.n - 1), math.inf), closed)
        return fn.absolute(self.step) * (core + self.n / self.a * fn.exp((1 - self.n) * first - self.a**2 / 2) * tail)


class CrystalBall(Density, kind="crystal_ball"):
    """One tail: on the low side for alpha > 0, and on the high side for alpha < 0."""

    proportional_to = f"exp(−z²/2) if z ≥ −α,  else {_TAIL},  α = |alpha|,  z = sign(alpha) (x − mean)/sigma"
    positive = ("sigma", "n")
    hs3 = Hs3(
        "crystalball_dist", lambda ours: {"m0": ours["mean"]} | {k: ours[k] for k in ("sigma", "alpha", "n")}, "m"
    )

    @property
    def _flank(self) -> Flank:
        mean, sigma, alpha, n = self.named("mean", "sigma", "alpha", "n")
        return Flank(mean, -fn.sign(alpha) * sigma, fn.absolute(alpha), n)

    def unnormalised_pdf(self, x: Node) -> Node:
        return fn.exp(self._flank.log_pdf(self._flank.distance(x)))

    def area(self, low: Node, high: Node) -> Node:
        return self._flank.area(low, high, start=-_CORE_REACH)

    def peaks(self) -> list[Node]:
        return [self.arguments["mean"], self._flank.junction]

    def requirements(self) -> dict[str, Node]:
        return super().requirements() | {"alpha must not be 0": fn.not_equal(self.arguments["alpha"], 0)}

    def cancelling_length(self) -> Node:
        return fn.absolute(self.arguments["mean"] - self.observable.lower) + self.arguments["sigma"]


def _hs3_tails(ours: Arguments) -> Arguments:
    sides = (("L", "low"), ("R", "high"))
    tails = {f"{key}_{letter}": ours[f"{key}_{side}"] for key in ("alpha", "n") for letter, side in sides}
    return {"m0": ours["mean"], "sigma_L": ours["sigma"], "sigma_R": ours.get("sigma_high", ours["sigma"]), **tails}


class DoubleCrystalBall(Density, kind="double_crystal_ball"):
    proportional_to = (
        f"exp(−z²/2) if |z| ≤ α,  else {_TAIL},  z = (x − mean)/sigma,  with the α, n and sigma of that side"
    )
    positive = ("sigma", "sigma_high", "alpha_low", "n_low", "alpha_high", "n_high")
    hs3 = Hs3("crystalball_doublesided_dist", _hs3_tails, "m")

    @property
    def _flanks(self) -> tuple[Flank, Flank]:
        mean, sigma = self.named("mean", "sigma")
        return (
            Flank(mean, -sigma, *self.named("alpha_low", "n_low")),
            Flank(mean, self.arguments.get("sigma_high", sigma), *self.named("alpha_high", "n_high")),
        )

    def unnormalised_pdf(self, x: Node) -> Node:
        below, above = self._flanks
        # Each flank sees a distance of 0 on the other side. The mean itself belongs to the upper one.
        offset = x - self.arguments["mean"]
        depth = fn.ramp(-offset)
        return fn.exp(below.log_pdf(-depth / below.step) + above.log_pdf((offset + depth) / above.step))

    def area(self, low: Node, high: Node) -> Node:
        below, above = self._flanks
        return below.area(low, high, 0, includes_start=False) + above.area(low, high, 0)

    def peaks(self) -> list[Node]:
        return [self.arguments["mean"], *(flank.junction for flank in self._flanks)]

    def cancelling_length(self) -> Node:
        below, above = self._flanks
        return fn.absolute(below.mean - self.observable.lower) + fn.maximum(-below.step, above.step)
