"""What a shape is: an unnormalised pdf, its area, and the traits that `explain` and the export to HS3 read."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, constant
from likespec.expressions import functions as fn
from likespec.expressions.areas import area_under, keeps_digits
from likespec.expressions.features import features
from likespec.expressions.graph import ONE, ZERO
from likespec.expressions.integrals import bound_variable, lower_integrals
from likespec.spec.types import Observable, Shape

Arguments = Mapping[str, Any]  # expressions, tuples of them, or whatever else the kind's reader gives
Builder = Callable[[Shape, Observable], "Density"]
KINDS: dict[str, type["Density"]] = {}
_LEAST_AREA = 1e-290  # below this, the terms of an area may have underflowed


def checked_area(area: Node, conditions: Iterable[Node]) -> Node:
    """NaN unless it is positive and finite, and the conditions hold."""
    valid = fn.both(fn.greater(area, _LEAST_AREA), fn.less(area, math.inf))
    for condition in conditions:
        valid = fn.both(valid, condition)
    return fn.where(valid, area, math.nan)


class Hs3(NamedTuple):
    """A shape as an HS3 distribution. A `generic_dist` is written from `pdf`, or else from the unnormalised pdf."""

    type: str
    arguments: Callable[[Arguments], Arguments] = dict  # theirs from ours
    observable_key: str = "x"
    pdf: Callable[[Arguments, Node], Node] | None = None


class Density(ABC):
    """A shape over one observable. Only graphs are built here, so no shape needs derivatives of its own.

    A subclass that names a `kind` is the shape of that name in specs, and must set the three traits below.
    """

    proportional_to: ClassVar[str | None]  # for `explain`, as a pattern of review.words.math; None if it is the user's
    positive: ClassVar[tuple[str, ...]]  # the arguments that must be; `requirements` adds other conditions
    hs3: ClassVar[Hs3 | None]  # None refuses the export
    may_be_negative = False

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind and KINDS.setdefault(kind, cls) is not cls:
            raise TypeError(f"two shapes are named '{kind}'")

    @classmethod
    def variant(cls, arguments: Arguments) -> type["Density"]:
        """The class, with its own traits, that serves for these arguments."""
        return cls

    @classmethod
    def of(cls, shape: Shape, observable: Observable, build_part: Builder) -> "Density":
        return cls(shape.arguments, observable)

    def __init__(self, arguments: Arguments, observable: Observable) -> None:
        self.arguments = arguments
        self.observable = observable

    @abstractmethod
    def unnormalised_pdf(self, x: Node) -> Node:
        """The density, up to a factor that does not depend on x."""

    def area(self, low: Node, high: Node) -> Node:
        """The integral of `unnormalised_pdf`. Limits may be vectors, and infinite if they are constants."""
        x = bound_variable("x")
        return area_under(lower_integrals([self.unnormalised_pdf(x)])[0], x, low, high, self.peaks())

    def stated_factor(self) -> Node:
        """The documented formula over `unnormalised_pdf`. It sets the shares of the values of a discrete observable."""
        return ONE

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
        names = (name for name in self.positive if name in self.arguments)
        return {f"{name} must be positive": fn.greater(self.arguments[name], 0) for name in names}

    def cancelling_length(self) -> Node:
        """If `area` is a difference of terms at its limits, the length L for which it loses log₁₀(L/range) digits."""
        return ZERO

    @cached_property
    def norm(self) -> Node:
        """The area over the observable's range, and NaN where the shape is not a density or the area is noise."""
        lower, upper = constant(self.observable.lower), constant(self.observable.upper)
        conditions = (keeps_digits(upper - lower, self.cancelling_length()), *self.requirements().values())
        return checked_area(self.area(lower, upper), conditions)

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
        """The same shape, with an `unnormalised_pdf` that holds outside the range too."""
        return self
