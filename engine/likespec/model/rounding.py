"""Kinks that expressions make among the parameters alone, as |a − b| does, and the same expressions without them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from likespec.expressions import Differentiator, Node, evaluate
from likespec.expressions import functions as fn
from likespec.expressions.graph import ADD, DIVIDE, MULTIPLY, POWER, topological
from likespec.model.parameters import ParameterTable
from likespec.model.term import Term

Rewrite = Callable[[Node], Node]
NEAR_A_KINK = 0.01  # the widest rounding for a fit that has come to a kink: more would lose its valley


def kinks_in(nodes: Iterable[Node], table: ParameterTable) -> list[Node]:
    """Each abs, min, max and root of a sum of squares that holds parameters, and no observable."""
    return [node for node in topological(nodes) if _offsets(node) and _holds_only_parameters(node, table)]


def _holds_only_parameters(node: Node, table: ParameterTable) -> bool:
    return bool(node.symbols) and all(table.entries_in([symbol]).any() for symbol in node.symbols)


def _offsets(node: Node) -> list[Node]:
    """What is 0 in the node's kink; nothing if it has none."""
    if node.operation is fn.absolute:
        return [node.arguments[0]]
    if node.operation in (fn.minimum, fn.maximum):
        return [node.arguments[0] - node.arguments[1]]
    is_root = node.operation is POWER and node.arguments[1].is_number and node.arguments[1].value == 0.5
    return _squared(node.arguments[0]) if is_root or node.operation is fn.sqrt else []


def _squared(node: Node) -> list[Node]:
    """The terms whose squares add up to the node, if there are such."""
    found, pending = [], [(1.0, node)]
    while pending:
        weight, part = pending.pop()
        left, right = part.arguments if part.operation in (ADD, MULTIPLY, DIVIDE) else (None, None)
        if left is None or right is None:
            return []
        if part.operation is ADD:
            pending += [(weight, left), (weight, right)]
        elif part.operation is MULTIPLY and left is right:
            found.append(weight**0.5 * left)
        elif part.operation is MULTIPLY and left.is_number and left.value > 0:
            pending.append((weight * left.value, right))
        elif part.operation is DIVIDE and right.is_number and right.value > 0:
            pending.append((weight / right.value, left))
        else:
            return []
    return found


@dataclass(eq=False)
class Rounded:
    """The stand-ins of a term, in which each |x| is √(x² + w²). They are built as they are needed."""

    kinks: list[Node]
    table: ParameterTable
    build: Callable[[Rewrite], Term]
    widest: float = 1.0  # the largest share that is rounded off
    _built: dict[float, Term] = field(default_factory=dict)

    def __call__(self, share: float) -> Term:
        """With w at this share of the size that the starting values give x."""
        if (share := min(share, self.widest)) not in self._built:
            widths = {kink: share * self._size(kink) for kink in self.kinks}
            self._built[share] = self.build(lambda node: _rounded(node, widths))
        return self._built[share]

    @np.errstate(all="ignore")
    def _size(self, kink: Node) -> float:
        start, slope, size = self.table.start, Differentiator(), 0.0
        values, typical = self.table.by_name(start), np.where(start == 0, 1, np.abs(start))
        for offset in _offsets(kink):
            for symbol in offset.symbols:
                changes = np.abs(evaluate(slope(offset, symbol), values)) * typical[self.table.positions(symbol)]
                size += float(np.nan_to_num(changes, posinf=0).max())
        return size or 1.0


def _rounded(root: Node, widths: dict[Node, float]) -> Node:
    new: dict[Node, Node] = {}
    for node in topological([root]):
        parts = [new[argument] for argument in node.arguments]
        if node not in widths:
            new[node] = node if tuple(parts) == node.arguments else node.operation(*parts)
        elif node.operation in (fn.minimum, fn.maximum):
            gap = fn.sqrt((parts[0] - parts[1]) ** 2 + widths[node] ** 2)
            new[node] = (parts[0] + parts[1] + (gap if node.operation is fn.maximum else -gap)) / 2
        else:
            new[node] = fn.sqrt((parts[0] ** 2 if node.operation is fn.absolute else parts[0]) + widths[node] ** 2)
    return new[root]
