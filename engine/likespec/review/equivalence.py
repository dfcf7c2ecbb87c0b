"""When two spellings mean the same."""

import hashlib
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, evaluate
from likespec.expressions.calls import Call
from likespec.expressions.graph import ADD, DIVIDE, MULTIPLY, SUBTRACT, topological
from likespec.model.channels.rows import with_columns
from likespec.review.writing import written_name
from likespec.spec.types import Component, TableChannel

_ROUNDING = 1e-13  # the relative difference that reordered arithmetic can make
_PRIME = 2**127 - 1
_SYMMETRIC = ("min", "max", "and", "or", "==", "!=")
_MIRRORED = {">": "<", ">=": "<="}


def differs(old: Any, new: Any) -> Any:
    """For each entry of two arrays of one shape."""
    if np.asarray(old).dtype.kind == np.asarray(new).dtype.kind == "f":
        return ~np.isclose(old, new, rtol=_ROUNDING, atol=0, equal_nan=True)
    return np.asarray(old != new)


def same_expression(old: Node | None, new: Node | None) -> bool:
    return old is new or (old is not None and new is not None and _fingerprint(old) == _fingerprint(new))


def _fingerprint(root: Node) -> int:
    """The value modulo a prime, with a hash in the place of each symbol and function.

    Expressions that the distribution of + − × ÷ turn into each other agree, and others do with a negligible chance
    (Schwartz, J. ACM 27 (1980) 701).
    """
    values: dict[Node, int] = {}
    for node in topological([root], lambda node: node.arguments if node.symbols else ()):
        if not node.symbols:
            values[node] = _of_constant(evaluate(node))
        elif node.is_symbol:
            values[node] = _hash("symbol", written_name(node), written_name(node) == node.name, node.entries)
        else:
            values[node] = _of_operation(node, [values[argument] for argument in node.arguments]) % _PRIME
    return values[root]


def _of_operation(node: Node, arguments: list[int]) -> int:
    operation, name = node.operation, node.operation.name
    if operation is ADD or operation is SUBTRACT:
        return arguments[0] + (arguments[1] if operation is ADD else -arguments[1])
    if operation is MULTIPLY:
        return math.prod(arguments)
    if operation is DIVIDE and arguments[1]:
        return arguments[0] * pow(arguments[1], -1, _PRIME)
    if isinstance(operation, Call):
        return _hash(operation.meaning, arguments)
    if name in _MIRRORED:
        return _hash(_MIRRORED[name], arguments[::-1])
    return _hash(name, sorted(arguments) if name in _SYMMETRIC else arguments)


def _of_constant(value: Any) -> int:
    array = np.atleast_1d(value)
    if array.dtype.kind not in "fb":
        return _hash("other", array.tolist())
    array = array + 0.0
    if np.isfinite(array[0]) and (array == array[0]).all():
        exact = Fraction(f"{array[0]:.13e}")
        return exact.numerator * pow(exact.denominator, -1, _PRIME) % _PRIME
    mantissas, exponents = np.frexp(array)
    return _hash("numbers", hashlib.sha256(np.round(mantissas, 13).tobytes() + exponents.tobytes()).digest())


def _hash(*parts: Any) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()) % _PRIME


def equivalent_fields(old: Any, new: Any) -> set[str]:
    """The fields of two records that say the same when they are taken together."""
    if isinstance(old, Component) and isinstance(new, Component) and old.events and new.events:
        return {"scale", "events"} if same_expression(old.scale * old.events, new.scale * new.events) else set()
    if isinstance(old, TableChannel) and type(old) is type(new):
        if _same_rows(old, new):
            return set(_ROW_FIELDS)
        if _same_with_columns(old, new):
            return {"columns", "model", "sigma"}
    return set()


_ROW_FIELDS = ("columns", "column_errors", "measured", "passed", "trials")


def _same_with_columns(old: TableChannel, new: TableChannel) -> bool:
    """It does not matter whether numbers are listed or come from a column, nor what that is called."""
    if any(channel.column_errors or getattr(channel, "scaled", ()) for channel in (old, new)):
        return False
    sides = (
        [node and with_columns(node, channel) for node in (channel.model, channel.sigma)] for channel in (old, new)
    )
    return all(map(same_expression, *sides))


def _same_rows(old: TableChannel, new: TableChannel) -> bool:
    if not (_has_free_order(old) and _has_free_order(new)):
        return False
    before, after = dict(_row_values(old)), dict(_row_values(new))
    return before.keys() == after.keys() and same_set([before[key] for key in before], [after[key] for key in before])


def same_set(old: list[Floats], new: list[Floats]) -> bool:
    """Whether two lists of columns hold the same rows, in any order."""
    if not old or len({len(column) for column in (*old, *new)}) > 1:
        return False
    before, after = (np.array(columns)[:, np.lexsort(columns)] for columns in (old, new))
    return not differs(before, after).any()


def _has_free_order(channel: TableChannel) -> bool:
    """Whether nothing but the table says which row is which."""
    nodes = topological(filter(None, (channel.model, channel.sigma)))
    leaves = [
        node
        for node in nodes
        if not node.arguments and (node.size or (node.is_symbol and node.name in channel.columns))
    ]
    return channel.covariance is None and all(
        leaf.is_symbol and leaf.name in channel.columns and leaf.entries == range(len(channel.columns[leaf.name]))
        for leaf in leaves
    )


def _row_values(channel: TableChannel) -> Iterator[tuple[tuple[str, str], Floats]]:
    for field in _ROW_FIELDS:
        value = getattr(channel, field, None)
        if value is not None:
            named = {"": value} if isinstance(value, np.ndarray) else value
            yield from (((field, name), column) for name, column in named.items())
