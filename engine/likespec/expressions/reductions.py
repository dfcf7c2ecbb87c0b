"""One number from a vector. Every operation of a graph acts entry by entry, so a reduction is written out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from likespec.expressions import functions as fn
from likespec.expressions.evaluator import evaluate
from likespec.expressions.graph import ADD, Node, Operation, as_number, constant
from likespec.expressions.rewriting import take

MAX_REDUCED = 5000  # entries that vary; each becomes an expression with derivatives of its own

_FOLDS: dict[str, tuple[Operation, Callable[[Any], Any]]] = {
    "sum": (ADD, np.sum),
    "min": (fn.minimum, np.min),
    "max": (fn.maximum, np.max),
}
REDUCTIONS = ("len", *_FOLDS)


class NotReducible(ValueError):
    """The argument of a reduction is no vector, or too long a one."""


def reduced(name: str, vector: Node) -> Node:
    """`name`, one of REDUCTIONS, of a vector."""
    if (size := vector.size) is None:
        others = "" if name in ("len", "sum") else ", or at least 2 arguments"
        raise NotReducible(f"'{name}' takes a vector{others}, but this is a single number")
    if name == "len":
        return constant(size)
    operation, of_numbers = _FOLDS[name]
    vector = as_number(vector)
    if not vector.symbols:
        return constant(of_numbers(evaluate(vector)))
    if size > MAX_REDUCED:
        raise NotReducible(f"this is the '{name}' of {size:,} entries, more than the limit of {MAX_REDUCED:,}")
    # In pairs, so that an entry's derivative passes through log n nodes, and not n.
    parts = [take(vector, index) for index in range(size)]
    while len(parts) > 1:
        parts = [*map(operation, parts[::2], parts[1::2]), *parts[len(parts) // 2 * 2 :]]
    return parts[0]
