"""A weighted sum of shapes."""

from collections.abc import Iterable

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node
from likespec.expressions.graph import ZERO
from likespec.model.shapes.density import Arguments, Builder, Density, Hs3
from likespec.spec.types import Observable, Shape


class Composite(Density):
    """A shape made of the densities under its argument `parts`."""

    positive = ()

    def __init__(self, arguments: Arguments, observable: Observable) -> None:
        super().__init__(arguments, observable)
        self.parts: tuple[Density, ...] = arguments["parts"]
        self.may_be_negative = any(part.may_be_negative for part in self.parts)

    def requirements(self) -> dict[str, Node]:
        return {
            f"{words} in part {number}": condition
            for number, part in enumerate(self.parts, start=1)
            for words, condition in part.requirements().items()
        }

    def formulas(self) -> list[Node]:
        return [*self.arguments.get("fractions", ()), *(node for part in self.parts for node in part.formulas())]

    def knots(self) -> Floats:
        return np.concatenate([part.knots() for part in self.parts])


class Mixture(Composite, kind="sum"):
    proportional_to = "Σ_k fraction_k f_k(x),  each f_k normalised over the range"
    hs3 = Hs3("mixture_dist")

    @classmethod
    def of(cls, shape: Shape, observable: Observable, build_part: Builder) -> Density:
        parts = tuple(build_part(part, observable) for part in shape.arguments["parts"])
        return cls({**shape.arguments, "parts": parts}, observable)

    def __init__(self, arguments: Arguments, observable: Observable) -> None:
        super().__init__(arguments, observable)
        self.may_be_negative |= not all(share.is_number and share.value >= 0 for share in arguments["fractions"])

    def _weighted(self, values: Iterable[Node]) -> Node:
        return sum((share * value for share, value in zip(self.arguments["fractions"], values, strict=True)), ZERO)

    def unnormalised_pdf(self, x: Node) -> Node:
        return self._weighted(part.normalised(x) for part in self.parts)

    def area(self, low: Node, high: Node) -> Node:
        return self._weighted(part.fraction(low, high) for part in self.parts)

    def peaks(self) -> list[Node]:
        return [peak for part in self.parts for peak in part.peaks()]

    def over_whole_line(self) -> Density:
        parts = tuple(part.over_whole_line() for part in self.parts)
        return Mixture({**self.arguments, "parts": parts}, self.observable)
