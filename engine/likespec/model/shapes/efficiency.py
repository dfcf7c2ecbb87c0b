"""A shape in one observable times an efficiency, for a channel with bins."""

from likespec.arrays import Floats
from likespec.expressions import Node
from likespec.model.shapes.density import Density
from likespec.model.shapes.formula import Formula


class WithEfficiency(Density):
    def __init__(self, shape: Density, efficiency: Node) -> None:
        super().__init__({}, shape.observable)
        self._shape, self._efficiency = shape, Formula({"formula": efficiency}, shape.observable)
        self.may_be_negative = shape.may_be_negative or self._efficiency.may_be_negative

    def unnormalised_pdf(self, x: Node) -> Node:
        return self._shape.unnormalised_pdf(x) * self._efficiency.unnormalised_pdf(x)

    def formulas(self) -> list[Node]:
        return [*self._shape.formulas(), *self._efficiency.formulas()]

    def requirements(self) -> dict[str, Node]:
        return self._shape.requirements()

    def peaks(self) -> list[Node]:
        return self._shape.peaks()

    def knots(self) -> Floats:
        return self._shape.knots()
