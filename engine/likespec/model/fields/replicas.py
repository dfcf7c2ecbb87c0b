"""Graphs that differ only in their parameters and numbers, evaluated as one."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, Program, constant
from likespec.expressions.graph import Operation, apply, topological
from likespec.model.fields.formulas import Scalars
from likespec.model.parameters import Columns

# A number that differs between replicas. Since it is no symbol, nothing is differentiated by it.
_OWN_NUMBER = Operation("own_number")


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
        self.numbers = [float(used.value) for own in uses for used in own if _is_free(used)]
        labels = [role(node) if node.is_symbol else _label(node) for node in self.nodes]
        self.form = (tuple(labels), tuple(tuple(map(position.get, own)) for own in uses))

    def shared(self, replicas: Sequence["Skeleton"], stand_in: Callable[[Floats], Node]) -> list[Node]:
        """The roots, with a stand-in for each number that is not the same in all replicas."""
        columns = np.array([replica.numbers for replica in replicas]).T
        numbers = (constant(own[0]) if (own == own[0]).all() else stand_in(own) for own in columns)
        rebuilt: dict[Node, Node] = {}

        def filled(nodes: Sequence[Node]) -> list[Node]:
            return [next(numbers) if _is_free(node) else rebuilt[node] for node in nodes]

        for node in self.nodes:
            rebuilt[node] = apply(node.operation, *filled(node.arguments)) if node.arguments else node
        return filled(self._roots)


class OwnNumbers:
    """Stand-ins for numbers that have one value in each replica."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[float, ...], Node] = {}

    def __call__(self, values: Floats) -> Node:
        return self.nodes.setdefault(tuple(values), apply(_OWN_NUMBER, constant(len(self.nodes))))


class Replicas(Scalars):
    """Scalars whose batch runs over two or more replicas, again and again: row r belongs to replica r mod K."""

    def __init__(self, nodes: Sequence[Node], columns: Columns, numbers: OwnNumbers) -> None:
        super().__init__(nodes, columns)
        self._stand_ins, self._numbers = list(numbers.nodes.values()), np.array(list(numbers.nodes))

    def _run(self, theta: Floats, derivatives: int) -> list[Any]:
        if derivatives not in self._programs:
            inputs = [*self._derivatives.inputs, *self._stand_ins]
            self._programs[derivatives] = Program(self._derivatives.outputs(derivatives), inputs)
        values = [theta[:, position, None] for position in self._positions]
        if self._stand_ins:
            values += list(np.tile(self._numbers, len(theta) // self._numbers.shape[1])[:, :, None])
        return self._programs[derivatives](values)
