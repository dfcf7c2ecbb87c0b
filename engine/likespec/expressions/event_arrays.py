"""Columns that hold an array for each event, whose lengths are known only when the events are read.

Arithmetic on such a column acts entry by entry, and an index or a reduction makes one number of it again.
"""

from likespec.expressions.graph import Node, Operation, apply, as_number, constant, symbol, topological

_ARRAY, TEXT = "array", "text"  # in place of the entries of a symbol
_LONGEST = 2**40
ENTRY = Operation("entry of array")
RUN = Operation("run of array")
REDUCTIONS = {name: Operation(f"{name} of array") for name in ("len", "sum", "min", "max")}
TO_NUMBER = frozenset({ENTRY, *REDUCTIONS.values()})


def array_column(name: str) -> Node:
    return symbol(name, _ARRAY)


def is_array_column(node: Node) -> bool:
    return node.is_symbol and node.entries == _ARRAY


def whole_arrays(node: Node) -> list[str]:
    """The array columns that stand outside any index or reduction. With one, the value is an array too."""
    if not any(map(is_array_column, node.symbols)):
        return []
    outside = topological([node], lambda part: () if part.operation in TO_NUMBER else part.arguments)
    return [part.name for part in outside if is_array_column(part)]


def entry_of(array: Node, index: int) -> Node:
    return apply(ENTRY, as_number(array), constant(min(index, _LONGEST)))


def run_of(array: Node, start: int, stop: int | None) -> Node:
    """Those entries from `start` to before `stop` that an event has."""
    return apply(
        RUN,
        as_number(array),
        constant(min(start, _LONGEST)),
        constant(_LONGEST if stop is None else min(stop, _LONGEST)),
    )


def reduction_of(name: str, array: Node) -> Node:
    return apply(REDUCTIONS[name], as_number(array))


def text_column(name: str) -> Node:
    return symbol(name, TEXT)
