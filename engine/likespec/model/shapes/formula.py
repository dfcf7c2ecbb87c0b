"""A density that the user writes."""

from likespec.arrays import Floats
from likespec.expressions import Node, substitute, symbol
from likespec.expressions.areas import is_never_negative
from likespec.expressions.integrals import bound_variable
from likespec.expressions.knots import fixed_knots
from likespec.model.shapes.density import Density, Hs3


class Formula(Density, kind="formula"):
    proportional_to = None
    positive = ()
    hs3 = Hs3("generic_dist")

    @property
    def may_be_negative(self) -> bool:  # type: ignore[override]
        known = [symbol(self.observable.name)] if self.observable.lower >= 0 else []
        return not is_never_negative(self.arguments["formula"], known)

    def unnormalised_pdf(self, x: Node) -> Node:
        return substitute(self.arguments["formula"], {symbol(self.observable.name): x})

    def knots(self) -> Floats:
        return fixed_knots(self.unnormalised_pdf(x := bound_variable("x")), x)
