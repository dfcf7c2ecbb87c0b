"""A density that the user writes."""

from likespec.expressions import Node, substitute, symbol
from likespec.expressions.antiderivatives import area_under, is_never_negative
from likespec.expressions.integrals import bound_variable, lower_integrals
from likespec.model.shapes.density import Density


class Formula(Density):
    @property
    def may_be_negative(self) -> bool:  # type: ignore[override]
        known = [symbol(self.observable.name)] if self.observable.lower >= 0 else []
        return not is_never_negative(self.arguments["formula"], known)

    def unnormalised_pdf(self, x: Node) -> Node:
        return substitute(self.arguments["formula"], {symbol(self.observable.name): x})

    def area(self, low: Node, high: Node) -> Node:
        x = bound_variable("x")
        return area_under(lower_integrals([self.unnormalised_pdf(x)])[0], x, low, high)
