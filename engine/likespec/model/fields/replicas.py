"""Graphs that differ only in their parameters and numbers, evaluated as one."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, constant
from likespec.expressions.graph import Operation, apply, topological
from likespec.model.fields.formulas import Scalars
from likespec.model.parameters import Columns

# A number that differs between replicas. Since it is no symbol, nothing is differentiated by it.
_REPLICA_NUMBER = Operation("replica_number")


def _is_free(node: Node) -> bool:
    return node.is_number and isinstance(node.value, float) and bool(np.isfinite(node.value))


def _label(node: Node) -> Hashable:
    """By text for a constant, since NaN does not equal itself."""
    return node.operation if node.arguments else node if node.is_bulk else repr(node.value)


class Skeleton:
    """`form` is equal for graphs that differ only in `numbers`, and in symbols for which `role` gives the same.

    Each use of a number counts on its own, so that two which happen to be equal do not change the form.
    """

    def __init__(self, roots: Sequence[Node], role: Callable[[Node], Hashable]) -> None:
        self._roots = list(roots)
        self.nodes = [node for node in topological(roots) if not _is_free(node)]
        position = {node: i for i, node in enumerate(self.nodes)}
        uses = [*(node.arguments for node in self.nodes), self._roots]
        self.numbers = [float(used.value) for group in uses for used in group if _is_free(used)]
        labels = [role(node) if node.is_symbol else _label(node) for node in self.nodes]
        self.form = (tuple(labels), tuple(tuple(map(position.get, group)) for group in uses))

    def shared(self, replicas: Sequence["Skeleton"], stand_in: Callable[[Floats], Node]) -> list[Node]:
        """The roots, with a stand-in for each number that is not the same in all replicas."""
        columns = np.array([replica.numbers for replica in replicas]).T
        numbers = (constant(values[0]) if (values == values[0]).all() else stand_in(values) for values in columns)
        rebuilt: dict[Node, Node] = {}

        def filled(nodes: Sequence[Node]) -> list[Node]:
            return [next(numbers) if _is_free(node) else rebuilt[node] for node in nodes]

        for node in self.nodes:
            rebuilt[node] = apply(node.operation, *filled(node.arguments)) if node.arguments else node
        return filled(self._roots)


class ReplicaNumbers:
    """Stand-ins for numbers that have one value in each replica."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[float, ...], Node] = {}

    def __call__(self, values: Floats) -> Node:
        return self.nodes.setdefault(tuple(values), apply(_REPLICA_NUMBER, constant(len(self.nodes))))


class Replicas(Scalars):
    """Scalars whose batch runs over two or more replicas, again and again: row r belongs to replica r mod K."""

    def __init__(self, nodes: Sequence[Node], columns: Columns, numbers: ReplicaNumbers) -> None:
        super().__init__(nodes, columns, list(numbers.nodes.values()))
        self._numbers = np.array(list(numbers.nodes))

    def _inputs(self, theta: Floats) -> list[Floats]:
        values = super()._inputs(theta)
        if len(self._numbers):
            values += list(np.tile(self._numbers, len(theta) // self._numbers.shape[1])[:, :, None])
        return values
