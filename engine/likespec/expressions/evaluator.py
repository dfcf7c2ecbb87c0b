"""The value of an expression as it was written, integrals included."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from likespec.expressions.graph import CONSTANT, Node
from likespec.expressions.integrals import lower_integrals
from likespec.expressions.program import Program


class Evaluator:
    """The value of one expression, given each name's number or whole vector. Invalid arithmetic gives NaN."""

    def __init__(self, node: Node) -> None:
        self._inputs = list(node.symbols)
        self._program = Program(lower_integrals([node]), self._inputs)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        arguments = []
        for free in self._inputs:
            whole = np.asarray(values[free.name])
            whole = whole.astype(float) if whole.dtype.kind in "iub" else whole
            arguments.append(whole[free.entries] if isinstance(free.entries, int | range) else whole[()])
        with np.errstate(all="ignore"):
            return self._program(arguments)[0]


def evaluate(node: Node, values: Mapping[str, Any] | None = None) -> Any:
    return node.value if node.operation is CONSTANT else Evaluator(node)(values or {})
