"""What a shape is: a formula for its density, and if one is known, for its area."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, constant
from likespec.expressions import functions as fn
from likespec.expressions.features import features
from likespec.expressions.graph import ONE
from likespec.expressions.integrals import bound_variable, lower_integrals, split_integral
from likespec.spec.types import Observable


class Density(ABC):
    """A shape over one observable. Only graphs are built here, so no shape needs derivatives of its own."""

    may_be_negative = False

    def __init__(self, arguments: Mapping[str, Any], observable: Observable) -> None:
        self.arguments = arguments
        self.observable = observable

    @abstractmethod
    def unnormalised_pdf(self, x: Node) -> Node:
        """The density, up to a factor that does not depend on x."""

    def area(self, low: Node, high: Node) -> Node:
        """The integral of `unnormalised_pdf`. Limits may be vectors, and infinite if they are constants."""
        x = bound_variable("x")
        return split_integral(lower_integrals([self.unnormalised_pdf(x)])[0], x, low, high, self.peaks())

    def formulas(self) -> list[Node]:
        """Expressions that show how each parameter enters."""
        return [self.unnormalised_pdf(bound_variable("x"))]

    def peaks(self) -> list[Node]:
        """Where the shape may be narrow, if its formula does not show it."""
        return []

    def knots(self) -> Floats:
        """Fixed places that cut a tabulated shape into smooth pieces."""
        return np.empty(0)

    def named(self, *names: str) -> list[Node]:
        return [self.arguments[name] for name in names]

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
        return fn.where(valid, area, math.nan)

    def normalised(self, x: Node) -> Node:
        return self.unnormalised_pdf(x) * (ONE / self.norm)

    def fraction(self, low: Node, high: Node) -> Node:
        is_whole = low is constant(self.observable.lower) and high is constant(self.observable.upper)
        return (self.norm if is_whole else self.area(low, high)) / self.norm

    def landmarks(self) -> list[Node]:
        """The places of steps, kinks and peaks."""
        x = bound_variable("x")
        steps, peaks = features(lower_integrals([self.unnormalised_pdf(x)])[0], x)
        return list(dict.fromkeys([*steps, *peaks, *self.peaks()]))

    def over_whole_line(self) -> "Density":
        """The same shape, with a `unnormalised_pdf` that holds outside the range too."""
        return self
