"""What a shape is: a formula for its density, and if one is known, for its area."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from likespec.expressions import Node, constant, evaluate
from likespec.expressions import functions as fn
from likespec.expressions.graph import ONE, Operand
from likespec.expressions.integrals import bound_variable, features, lower_integrals, split_integral
from likespec.spec.types import Observable


class Density(ABC):
    """A shape over one observable. Only graphs are built here, so no shape needs derivatives of its own."""

    may_be_negative = False

    def __init__(self, arguments: Mapping[str, Any], observable: Observable) -> None:
        self.arguments = arguments
        self.observable = observable

    @abstractmethod
    def height(self, x: Node) -> Node:
        """The density, up to a factor that does not depend on x."""

    def area(self, low: Node, high: Node) -> Node:
        """The integral of `height`. Limits may be vectors, and infinite if they are constants."""
        x = bound_variable("x")
        return split_integral(lower_integrals([self.height(x)])[0], x, low, high, self.peaks())

    def peaks(self) -> list[Node]:
        """Where the shape may be narrow, if its formula does not show it."""
        return []

    def requirements(self) -> dict[str, Node]:
        """Conditions on the arguments, in words and as expressions."""
        return {}

    def positive(self, *names: str) -> dict[str, Node]:
        return {f"{name} must be positive": fn.greater(self.arguments[name], 0) for name in names}

    @cached_property
    def norm(self) -> Node:
        """The area over the observable's range, and NaN where the shape is not a density."""
        area = self.area(constant(self.observable.lower), constant(self.observable.upper))
        valid = fn.both(fn.greater(area, 0), fn.less(area, math.inf))
        for condition in self.requirements().values():
            valid = fn.both(valid, condition)
        return area * fn.where(valid, 1, math.nan)

    def normalised(self, x: Node) -> Node:
        return self.height(x) * (ONE / self.norm)

    def fraction(self, low: Node, high: Node) -> Node:
        return self.area(low, high) / self.norm

    def landmarks(self) -> list[Node]:
        """The places of steps, kinks and peaks."""
        x = bound_variable("x")
        steps, peaks = features(self.height(x), x)
        return [*steps, *peaks, *self.peaks()]


def at_edge(function: Callable[[Node], Node], edge: Node, below: Operand, above: Operand) -> Node:
    """`function` at an edge, with the given limits at −∞ and +∞, where its derivatives would be NaN."""
    values = None if edge.symbols else evaluate(edge)
    if values is None or np.isfinite(values).all():
        return function(edge)
    inside = function(constant(np.where(np.isfinite(values), values, 0.0)[()]))
    return fn.where(fn.equal(edge, -math.inf), below, fn.where(fn.equal(edge, math.inf), above, inside))


def exponential_area(slope: Node, low: Node, high: Node) -> Node:
    """∫ e^(slope·x) dx between finite limits, smooth through slope = 0."""
    rising = fn.greater(slope, 0)  # start from the higher end, so that neither factor overflows
    top, bottom = fn.where(rising, high, low), fn.where(rising, low, high)
    return (high - low) * fn.exp(slope * top) * fn.exp_moment(0, slope * (bottom - top))


def normal_area(low: Node, high: Node, standardise: Callable[[Node], Node]) -> Node:
    """Φ(z(high)) − Φ(z(low)). Above the mean both round to 1, so there the mirrored tail is used."""
    side = at_edge(lambda x: fn.where(fn.greater(standardise(x), 0), -1, 1), low, 1, -1)
    lower_limit, upper_limit = (1 - side) / 2, (1 + side) / 2
    ends = [at_edge(lambda x: fn.normal_cdf(side * standardise(x)), e, lower_limit, upper_limit) for e in (low, high)]
    return side * (ends[1] - ends[0])
