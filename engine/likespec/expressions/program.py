"""Graphs evaluated as a straight list of NumPy calls."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from likespec.expressions.graph import CONSTANT, UNIT_INTEGRAL, Node, topological
from likespec.expressions.rewriting import frontier
from likespec.numerics import quadrature

_MOST_AT_ONCE = 256  # integrals that share their panels; this bounds the memory, and keeps the arrays in cache


class Program:
    """Computes `outputs` from the values of `inputs`, which broadcast as NumPy arrays do.

    What depends on no input is computed once. Integrals must be lowered already, and the caller sets np.errstate.
    """

    def __init__(self, outputs: Sequence[Node], inputs: Sequence[Node]) -> None:
        self._definition = (list(outputs), list(inputs))
        given = set(inputs)
        bundles = _bundle_integrals(outputs, given)

        def operands(item: Any) -> Sequence[Any]:
            return () if item in given else (bundles[item],) if item in bundles else item.arguments

        order = [item for item in topological(outputs, operands) if item not in given]
        known: dict[Any, Any] = {}
        varying = []
        for item in order:
            function = operator.itemgetter(bundles[item].position[item]) if item in bundles else _function_of(item)
            if all(operand in known for operand in operands(item)):
                with np.errstate(all="ignore"):
                    known[item] = function(*(known[operand] for operand in operands(item)))
            else:
                varying.append((item, function, operands(item)))
        needed = dict.fromkeys([*(operand for _, _, used in varying for operand in used), *outputs])
        constants = [item for item in needed if item in known]
        slots = {item: slot for slot, item in enumerate([*inputs, *constants])}
        self._steps, size = _assign_slots(varying, slots, len(inputs) + len(constants), set(outputs))
        self._rest = [known[item] for item in constants] + [None] * (size - len(inputs) - len(constants))
        self._outputs = [slots[output] for output in outputs]

    def __call__(self, values: Sequence[Any]) -> list[Any]:
        slots = [*values, *self._rest]
        for function, target, first, second, rest in self._steps:
            if second is None:
                slots[target] = function(slots[first])
            elif rest:
                slots[target] = function(slots[first], slots[second], *[slots[slot] for slot in rest])
            else:
                slots[target] = function(slots[first], slots[second])
        return [slots[slot] for slot in self._outputs]

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, self._definition


def _assign_slots(
    steps: list[tuple[Any, Callable[..., Any], Sequence[Any]]], slots: dict[Any, int], size: int, keep: set[Node]
) -> tuple[list[tuple[Any, ...]], int]:
    """Reuse the slots of values that are no longer needed, which frees their arrays while they are still in cache."""
    last_use = {operand: position for position, (_, _, used) in enumerate(steps) for operand in used}
    assigned, spare = [], []
    for position, (item, function, used) in enumerate(steps):
        sources = [slots[operand] for operand in used]
        spare += [slots[old] for old in dict.fromkeys(used) if last_use[old] == position and old not in keep]
        if not spare:
            spare.append(size)
            size += 1
        slots[item] = spare.pop()
        assigned.append((function, slots[item], sources[0], sources[1] if len(sources) > 1 else None, sources[2:]))
    return assigned, size


def _function_of(item: Any) -> Callable[..., Any]:
    if isinstance(item, _Integrals):
        return item
    if item.operation is CONSTANT:
        return lambda: item.value
    if item.is_symbol:
        raise KeyError(f"no value is given for '{item.name}'")
    return item.operation.function


class _Integrals:
    """An integral and its derivatives, which share their panels and most of their arithmetic."""

    def __init__(self, members: list[Node]) -> None:
        _, variable, guide, graded, *parts = members[0].arguments
        integrands = list(dict.fromkeys([guide, *(member.arguments[0] for member in members)]))
        self.position = {member: integrands.index(member.arguments[0]) for member in members}
        outside = _independent_parts(integrands, variable)
        self.arguments, self._has_parts = [*outside, *parts], bool(parts)
        self._program = Program(integrands, [variable, *outside])
        self._edges = quadrature.GRADED_EDGES if graded.value else quadrature.EVEN_EDGES

    def __call__(self, *values: Any) -> list[Any]:
        shape = np.broadcast_shapes(*map(np.shape, values))
        if math.prod(shape) <= _MOST_AT_ONCE:
            return self._integrate(values, shape)
        full = [np.broadcast_to(value, shape).ravel() if np.ndim(value) else value for value in values]
        blocks = []
        for start in range(0, math.prod(shape), _MOST_AT_ONCE):
            block = [value[start : start + _MOST_AT_ONCE] if np.ndim(value) else value for value in full]
            blocks.append(self._integrate(block, np.broadcast_shapes(*map(np.shape, block))))
        return [np.concatenate(parts).reshape(shape) for parts in zip(*blocks, strict=True)]

    def _integrate(self, values: Sequence[Any], shape: tuple[int, ...]) -> list[Any]:
        edges = self._edges
        if self._has_parts:  # the integrand jumps between so many equal parts of [0, 1]
            *values, parts = values
            edges = np.union1d(edges, np.linspace(0, 1, int(np.max(parts)) + 1))

        def integrands(points: np.ndarray) -> list[Any]:
            results = self._program([points.reshape(-1, *[1] * len(shape)), *values])
            full = (len(points), *shape)
            return [result if np.shape(result) == full else np.broadcast_to(result, full) for result in results]

        return quadrature.integrate(integrands, edges)[0]


def _independent_parts(integrands: list[Node], variable: Node) -> list[Node]:
    """What the integrands need from outside: the largest parts that hold no variable of integration."""
    bound = {variable}

    def is_inside(node: Node) -> bool:
        inside = not bound.isdisjoint(node.symbols)
        if inside and node.operation is UNIT_INTEGRAL:  # a nested integral brings its own variable
            bound.add(node.arguments[1])
        return inside

    return frontier(integrands, is_inside)


def _bundle_integrals(outputs: Sequence[Node], given: set[Node]) -> dict[Node, _Integrals]:
    """The integrals that this program itself computes, as opposed to those nested in another's integrand."""

    def outside_integrands(node: Node) -> Sequence[Node]:
        if node in given:
            return ()
        if node.operation is UNIT_INTEGRAL:
            return [*_independent_parts([node.arguments[0], node.arguments[2]], node.arguments[1]), *node.arguments[4:]]
        return node.arguments

    groups: dict[Node, list[Node]] = {}
    for node in topological(outputs, outside_integrands):
        if node.operation is UNIT_INTEGRAL and node not in given:
            groups.setdefault(node.arguments[2], []).append(node)
    bundles = [(_Integrals(members), members) for members in groups.values()]
    return {member: bundle for bundle, members in bundles for member in members}
