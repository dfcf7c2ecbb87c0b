"""Exact derivatives of graphs, as graphs."""

from likespec.expressions.functions import greater, maximum, real, sqrt, where
from likespec.expressions.graph import DIVIDE, INTEGRAL, ONE, POWER, UNIT_INTEGRAL, ZERO, Node, topological


class Differentiator:
    """Differentiates by symbols, remembering its work. A vector symbol acts entry by entry."""

    def __init__(self) -> None:
        self._known: dict[Node, dict[Node, Node]] = {}

    def __call__(self, node: Node, by: Node) -> Node:
        known = self._known.setdefault(by, {by: ONE})

        def unknown_arguments(part: Node) -> list[Node]:
            varying = part.arguments[:1] if part.operation is UNIT_INTEGRAL else part.arguments
            return [argument for argument in varying if argument not in known and by in argument.symbols]

        if node not in known and by in node.symbols:
            for part in topological([node], unknown_arguments):
                known[part] = _chain(part, [known.get(argument, ZERO) for argument in part.arguments])
        return known.get(node, ZERO)


def _chain(node: Node, slopes: list[Node]) -> Node:
    operation, arguments = node.operation, node.arguments
    if operation is INTEGRAL:
        raise TypeError("integrals are lowered before they are differentiated")
    if operation is where:  # selecting, not multiplying by 0, keeps a NaN in the unused branch out
        return where(arguments[0], slopes[1], slopes[2])
    if operation is real:
        return real(slopes[0])
    if operation is UNIT_INTEGRAL:
        return ZERO if slopes[0] is ZERO else UNIT_INTEGRAL(slopes[0], *arguments[1:])
    if operation is DIVIDE:
        return (slopes[0] - node * slopes[1]) / arguments[1]
    total = ZERO
    if operation.partials:
        for partial, slope in zip(operation.partials(node, *arguments), slopes, strict=True):
            total = total + slope * partial
    if operation in (sqrt, POWER) and arguments[0].operation is maximum and ZERO in arguments[0].arguments:
        return where(greater(arguments[0], 0), total, 0)  # below a threshold, where the slope would be 0 × ∞
    return total
