"""A density that the user writes."""

from likespec.expressions import Node, substitute, symbol
from likespec.model.shapes.density import Density


class Formula(Density):
    may_be_negative = True

    def height(self, x: Node) -> Node:
        return substitute(self.arguments["formula"], {symbol(self.observable.name): x})
