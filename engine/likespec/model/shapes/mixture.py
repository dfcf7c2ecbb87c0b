"""A weighted sum of shapes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node
from likespec.expressions.graph import ZERO
from likespec.model.shapes.density import Density
from likespec.spec.types import Observable


class Composite(Density):
    """A shape made of the densities under its argument `parts`."""

    def __init__(self, arguments: Mapping[str, Any], observable: Observable) -> None:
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


class Mixture(Composite):
    """Σ fraction × part, with each part normalised over the range."""

    def __init__(self, arguments: Mapping[str, Any], observable: Observable) -> None:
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
