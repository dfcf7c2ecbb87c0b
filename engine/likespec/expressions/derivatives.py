"""Exact derivatives of graphs, as graphs."""

from likespec.expressions import functions as fn
from likespec.expressions.graph import DIVIDE, INTEGRAL, ONE, POWER, UNIT_INTEGRAL, ZERO, Node, topological

_EXPONENTIALS = (fn.exp, fn.cosh, fn.sinh)
_HUGE = 1e280  # the derivatives of an exponential overflow some way before it does
_NEGLIGIBLE = 1e-100


class Differentiator:
    """Differentiates by symbols, remembering its work. A vector symbol acts entry by entry."""

    def __init__(self) -> None:
        self._known: dict[Node, dict[Node, Node]] = {}
        self._may_overflow: dict[Node, bool] = {}

    def __call__(self, node: Node, by: Node) -> Node:
        known = self._known.setdefault(by, {by: ONE})

        def unknown_arguments(part: Node) -> list[Node]:
            varying = part.arguments[:1] if part.operation is UNIT_INTEGRAL else part.arguments
            return [argument for argument in varying if argument not in known and by in argument.symbols]

        if node not in known and by in node.symbols:
            for part in topological([node], unknown_arguments):
                slope = _chain(part, [known.get(argument, ZERO) for argument in part.arguments])
                known[part] = self._flat_in_far_tails(part, slope)
        return known.get(node, ZERO)

    def _flat_in_far_tails(self, node: Node, slope: Node) -> Node:
        """exp(−exp(z)), 1/(1 + exp(z)) and cosh(z)**−2 vanish for large z, where the chain rule would give 0 × ∞."""
        if slope is ZERO or node.operation not in (fn.exp, DIVIDE, POWER):
            return slope
        inner, known = node.arguments[1 if node.operation is DIVIDE else 0], self._may_overflow
        for part in topological([inner], lambda part: part.arguments if part.is_bulk and part not in known else ()):
            known[part] = part.is_bulk and (part.operation in _EXPONENTIALS or any(map(known.get, part.arguments)))
        if not known[inner]:
            return slope
        is_far = fn.both(fn.greater(fn.absolute(inner), _HUGE), fn.less(fn.absolute(node), _NEGLIGIBLE))
        return fn.where(is_far, 0, slope)


def _chain(node: Node, slopes: list[Node]) -> Node:
    operation, arguments = node.operation, node.arguments
    if operation is INTEGRAL:
        raise TypeError("integrals are lowered before they are differentiated")
    if operation is fn.where:  # selecting, not multiplying by 0, keeps a NaN in the unused branch out
        return fn.where(arguments[0], slopes[1], slopes[2])
    if operation is fn.real:
        return fn.real(slopes[0])
    if operation is UNIT_INTEGRAL:
        return ZERO if slopes[0] is ZERO else UNIT_INTEGRAL(slopes[0], *arguments[1:])
    if operation is DIVIDE:
        return (slopes[0] - node * slopes[1]) / arguments[1]
    total = ZERO
    if operation.partials:
        for partial, slope in zip(operation.partials(node, *arguments), slopes, strict=True):
            total = total + slope * partial
    if operation in (fn.sqrt, POWER) and arguments[0].operation is fn.maximum and ZERO in arguments[0].arguments:
        return fn.where(fn.greater(arguments[0], 0), total, 0)  # below a threshold, where the slope would be 0 × ∞
    return total
