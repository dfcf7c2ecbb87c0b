"""The prior of one parameter, cut at its bounds."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import gammainc, gammaincc, gammaln, log_ndtr, xlogy

from likespec.arrays import Floats
from likespec.expressions import Node, evaluate, stream, substitute
from likespec.expressions import functions as fn
from likespec.expressions.features import features
from likespec.expressions.integrals import lower_integrals
from likespec.model.fields.formulas import Derivatives
from likespec.numerics.quadrature import gauss_rule, integrate

_BULK = np.array([0.1, 0.9])  # the quantiles that say where a prior lies
_REACH, _FAR_TAILS = 3.0, np.array([1e-12, 1 - 1e-12])  # times the bulk's width; a formula's quantiles
_NEAREST, _FARTHEST = 1e-40, 1e40  # a formula is integrated between these distances, and is a power law beyond
_RESOLVED = 1e-7  # of a place: nearer to it than this, rounding spoils a formula that is singular there
_EDGES_IN_A_DECADE = 3
_LEAST_POWER = 1e-3  # by which the mass in each decade must fall towards an end, for the integral to exist


@dataclass(frozen=True)
class Prior(ABC):
    lower: float
    upper: float
    spans_decades: ClassVar[bool] = False  # it may have mass at every distance from its lower end
    may_be_heavy: ClassVar[bool] = False  # its tails may fall as a power, or not at all

    @abstractmethod
    def log_shape(self, x: Floats) -> Floats:
        """ln of the density within the bounds, up to a constant."""

    @property
    @abstractmethod
    def log_area(self) -> float:
        """That constant: inf for an improper prior."""

    @property
    @abstractmethod
    def bulk(self) -> Floats:
        """Roughly the ends of its central 80%, strictly within the bounds. Only for a proper prior."""

    @property
    def is_proper(self) -> bool:
        return self.log_area < math.inf

    @property
    def reach(self) -> Floats:
        """The ends beyond which the likelihood's minima are not sought. Only for a proper prior."""
        return np.asarray(self.bulk + _REACH * np.ptp(self.bulk) * np.array([-1, 1]))

    def _around(self, centre: float, width: float) -> Floats:
        span = min(3 * width, self.upper - self.lower)
        return np.asarray(min(max(centre - span / 2, self.lower), self.upper - span) + span * _BULK)


@dataclass(frozen=True)
class Flat(Prior):
    may_be_heavy = True

    def log_shape(self, x: Floats) -> Floats:
        return np.zeros_like(x)

    @property
    def log_area(self) -> float:
        return math.log(self.upper - self.lower)

    @property
    def bulk(self) -> Floats:
        return self.lower + (self.upper - self.lower) * _BULK


@dataclass(frozen=True)
class LogUniform(Prior):
    spans_decades = True

    def log_shape(self, x: Floats) -> Floats:
        return -np.log(x)

    @property
    def log_area(self) -> float:
        return math.log(math.log(self.upper) - math.log(self.lower))

    @property
    def bulk(self) -> Floats:
        return np.asarray(self.lower ** (1 - _BULK) * self.upper**_BULK)


def _log_normal_mass(low: float, high: float) -> float:
    """ln [Φ(high) − Φ(low)], which keeps its digits in either tail."""
    if not low < high:
        return -math.inf
    low, high = (-high, -low) if low > 0 else (low, high)
    return float(log_ndtr(high) + np.log(-np.expm1(log_ndtr(low) - log_ndtr(high))))


@dataclass(frozen=True)
class Normal(Prior):
    mean: float
    below: float  # the widths on either side
    above: float

    def log_shape(self, x: Floats) -> Floats:
        return -0.5 * ((x - self.mean) / np.where(x > self.mean, self.above, self.below)) ** 2

    @property
    def log_area(self) -> float:
        low, high = self.lower - self.mean, self.upper - self.mean
        left = math.log(self.below) + _log_normal_mass(low / self.below, min(high, 0) / self.below)
        right = math.log(self.above) + _log_normal_mass(max(low, 0) / self.above, high / self.above)
        return float(np.logaddexp(left, right)) + 0.5 * math.log(2 * math.pi)

    @property
    def bulk(self) -> Floats:
        return self._around(self.mean, (self.below + self.above) / 2)


@dataclass(frozen=True)
class LogNormal(Prior):
    spans_decades = True
    median: float
    sigma: float  # of the logarithm

    @property
    def _of_log(self) -> Normal:
        lower = math.log(self.lower) if self.lower > 0 else -math.inf
        return Normal(lower, math.log(self.upper), math.log(self.median), self.sigma, self.sigma)

    def log_shape(self, x: Floats) -> Floats:
        return self._of_log.log_shape(np.log(x)) - np.log(x)

    @property
    def log_area(self) -> float:
        return self._of_log.log_area

    @property
    def bulk(self) -> Floats:
        return np.exp(self._of_log.bulk)


@dataclass(frozen=True)
class Gamma(Prior):
    shape: float
    rate: float

    def log_shape(self, x: Floats) -> Floats:
        return np.asarray(xlogy(self.shape - 1, self.rate * x) - self.rate * x - gammaln(self.shape))

    @property
    def log_area(self) -> float:
        ends = self.rate * np.array([self.lower, self.upper])
        below_or_above = gammainc if ends[0] < self.shape else gammaincc
        return float(np.log(np.ptp(below_or_above(self.shape, ends)) / self.rate))

    @property
    def bulk(self) -> Floats:
        return self._around(self.shape / self.rate, math.sqrt(self.shape) / self.rate)


class FormulaShape:
    """A formula in one symbol, for arrays of any shape."""

    def __init__(self, node: Node) -> None:
        self.variable = stream("x")
        (self.node,) = lower_integrals([substitute(node, dict.fromkeys(node.symbols, self.variable))])
        self._energy = Derivatives([-fn.log(self.node)], [self.variable])

    def values(self, x: Floats) -> Floats:
        return np.broadcast_to(evaluate(self.node, {self.variable.name: x}), x.shape)

    def energy(self, x: Floats, derivatives: int) -> list[Floats]:
        """−ln f, and its first two derivatives; 0 for those that were not asked for."""
        found = [*self._energy.run([x.ravel()], derivatives), 0.0, 0.0][:3]
        return [np.broadcast_to(part, x.size).reshape(x.shape) for part in found]


@dataclass(frozen=True)
class Formula(Prior):
    spans_decades = may_be_heavy = True
    shape: FormulaShape
    start: float  # of the parameter, near which a narrow peak may lie

    def log_shape(self, x: Floats) -> Floats:
        return np.log(self.shape.values(x))

    @cached_property
    def _edges(self) -> Floats:
        """Of panels that close in geometrically on the bounds, 0, the start, and the formula's steps and peaks."""
        steps, peaks = features(self.shape.node, self.shape.variable, self.lower, self.upper)
        places = np.array([self.lower, self.upper, 0, self.start, *(evaluate(place) for place in (*steps, *peaks))])
        edges = []
        for place in np.unique(places[np.isfinite(places)]):
            near, far = np.log10([max(_RESOLVED * abs(place), _NEAREST), _FARTHEST])
            distances = 10 ** np.arange(near, far, 1 / _EDGES_IN_A_DECADE)
            edges += [place - distances, place + distances]
        found = np.unique(np.concatenate(edges))
        first, last = (_RESOLVED / 2 * abs(end) if math.isfinite(end) else 0 for end in (self.lower, self.upper))
        return found[(found > self.lower + first) & (found < self.upper - last)]

    def _masses(self, x: Floats) -> Floats:
        """The formula, where an overflow in a far tail counts as 0."""
        return np.nan_to_num(self.shape.values(x), nan=0, posinf=np.inf)

    @cached_property
    def remainders(self) -> list[float]:
        """The integrals from the outermost edges to the lower and the upper bound; inf where there is none."""
        found = []
        for end, edge in ((self.lower, self._edges[0]), (self.upper, self._edges[-1])):
            origin, factor = (end, 2) if math.isfinite(end) else (0, 0.5)
            distances = (edge - origin) * np.array([1, factor])
            outer, inner = self._masses(origin + distances) * np.abs(distances)
            power = np.log2(inner / outer)
            found.append(0.0 if outer == 0 else float(outer / power) if power > _LEAST_POWER else math.inf)
        return found

    def flaw(self) -> str | None:
        x = gauss_rule(self._edges[:-1], self._edges[1:], 2)[0].ravel()
        x = x[np.argsort(np.abs(x - self.start))]
        values = self.shape.values(x)
        # inf/inf far out is an overflow, and no mistake.
        is_wrong = (values < 0) | (np.isnan(values) & (np.abs(x) <= 10 * max(abs(self.start), 1)))
        if is_wrong.any():
            first = np.flatnonzero(is_wrong)[0]
            return f"is {'negative' if values[first] < 0 else 'not a number'} at {x[first]:.4g}"
        if math.isnan(self.log_area):
            return "cannot be integrated, as if it had a pole between the bounds"
        return "is 0 everywhere" if self.log_area == -math.inf else None

    @cached_property
    def _integral(self) -> tuple[float, Floats]:
        (area,), edges = integrate(lambda x: [self._masses(x)], self._edges)
        return float(area), edges

    @property
    def log_area(self) -> float:
        outside = sum(self.remainders)
        return outside if math.isinf(outside) else float(np.log(self._integral[0] + outside))

    @property
    def bulk(self) -> Floats:
        return self._quantiles(_BULK)

    @property
    def reach(self) -> Floats:
        """A posterior may lie far out in a tail that falls as a power."""
        return np.sort([*super().reach, *self._quantiles(_FAR_TAILS)])[[0, -1]]

    def _quantiles(self, levels: Floats) -> Floats:
        edges = self._integral[1]
        x, weights = (part.ravel() for part in gauss_rule(edges[:-1], edges[1:], 8))
        below = np.cumsum(self._masses(x) * weights)
        return np.interp(levels * below[-1], below, x)
