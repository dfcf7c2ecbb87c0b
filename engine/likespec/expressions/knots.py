"""Integrals of interpolated tables, cut at every knot.

A table may have thousands of knots, so the pieces are not written out. Instead t ∈ [0, 1] is mapped onto itself so
that the j-th of N equal parts covers the j-th piece. The knots then enter the integrand as limits do, which makes its
derivatives exact where they move, and each piece is smooth. N is a power of two, so integrals can share their panels.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import functions as fn
from likespec.expressions.features import solutions
from likespec.expressions.graph import InternalName, Node, Operation, placeholders, stream
from likespec.expressions.interpolation import NearestKnot, curves_along
from likespec.expressions.program import Program
from likespec.expressions.rewriting import frontier, rewrite, substitute
from likespec.expressions.roots import ENTRY

_KNOT = stream(InternalName("#knot"))
_START, _END = -1, -2  # in the place of a table's number

Knots = tuple[Node, Floats]  # the variable as an expression of a knot, and the knots


def knots_in(integrand: Node, variable: Node) -> list[Knots] | None:
    """None if the kinks of a linear table move, and cannot be solved for: second derivatives would miss them."""
    found: dict[tuple[Node, str], Floats] = {}
    for curve, argument in curves_along(integrand, variable):
        places = solutions(argument, _KNOT, variable)
        if places is None and curve.method == "linear" and not all(free.is_bulk for free in argument.symbols):
            return None
        found |= {(place, curve.digest): curve.x for place in places or ()}
    return [(place, knots) for (place, _), knots in found.items()]


def fixed_knots(function: Node, variable: Node) -> Floats:
    """The places of those knots that nothing moves."""
    tables = ((solutions(u, _KNOT, variable) or (), curve.x) for curve, u in curves_along(function, variable))
    with np.errstate(all="ignore"):
        found = [Program([at], [_KNOT])([x])[0] for places, x in tables for at in places if at.symbols == {_KNOT}]
    every = np.concatenate([[], *found])
    return np.unique(every[np.isfinite(every)])


def nearest_kinks(function: Node, variable: Node) -> list[Node]:
    """For each linear table, the place of the knot that is nearest to the variable's own value."""
    return [
        substitute(place, {_KNOT: NearestKnot(curve)(argument)})
        for curve, argument in curves_along(function, variable)
        if curve.method == "linear"
        for place in solutions(argument, _KNOT, variable) or ()
    ]


def cut_at_knots(piece: Node, t: Node, a: Node, b: Node, tables: Sequence[Knots]) -> tuple[Node, Node]:
    """An integrand over t with the same integral as `piece`, in which x = a + (b − a) t, and its number of parts."""
    places = [place for place, _ in tables]
    outside = frontier(places, lambda node: _KNOT in node.symbols)
    stand_ins = dict(zip(outside, placeholders(len(outside)), strict=True))
    definition = (rewrite(places, stand_ins.get), [_KNOT, *stand_ins.values()], [knots for _, knots in tables])
    found = _Pieces(*definition, False)(t, a, b, *outside)

    def boundary(table: Node, knot: Node) -> Node:
        share = fn.where(fn.equal(table, _START), 0, 1)
        for number, place in enumerate(places):
            share = fn.where(fn.equal(table, number), (substitute(place, {_KNOT: knot}) - a) / (b - a), share)
        return share

    count, within, *ends = (ENTRY(found, field) for field in range(6))
    low, high = boundary(*ends[:2]), boundary(*ends[2:])
    mapped = substitute(piece, {t: low + (high - low) * within}) * ((high - low) * count)
    return mapped, _Pieces(*definition, True)(a, b, *outside)


class _Pieces(Operation):
    """Gives N; or else, along a leading axis: N, t's share of its part, and the table and knot at each end of that."""

    def __init__(self, places: list[Node], inputs: list[Node], knots: list[Floats], only_counts: bool) -> None:
        super().__init__("pieces", self._count if only_counts else self._locate, is_unique=False)
        self._definition = (places, inputs, knots, only_counts)
        self._knots = np.concatenate(knots)
        self._tables = np.repeat(np.arange(len(knots)), list(map(len, knots)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Pieces, self._definition

    @cached_property
    def _programs(self) -> list[Program]:
        return [Program([place], self._definition[1]) for place in self._definition[0]]

    def _shares(self, a: Any, b: Any, *outside: Any) -> Floats:
        """How far each knot lies from a towards b, as (knots, ...), and inf unless it lies between them."""
        shape = np.broadcast_shapes(*map(np.shape, (a, b, *outside)))
        places = [
            np.broadcast_to(program([knots.reshape(-1, *[1] * len(shape)), *outside])[0], (len(knots), *shape))
            for program, knots in zip(self._programs, self._definition[2], strict=True)
        ]
        shares = (np.concatenate(places) - a) / (b - a)
        return np.where((shares > 0) & (shares < 1), shares, np.inf)

    def _count(self, *arguments: Any) -> Any:
        return _parts_for(np.isfinite(self._shares(*arguments)).sum(axis=0))

    def _locate(self, t: Any, *arguments: Any) -> Floats:
        shares = self._shares(*arguments)
        inside = np.isfinite(shares).sum(axis=0)
        order = np.argsort(shares, axis=0).reshape(len(shares), -1)
        columns = np.arange(inside.size).reshape(inside.shape)
        count = _parts_for(inside)
        part = np.minimum(np.floor(t * count), count - 1)
        fields = [count, t * count - part]
        for boundary in (part, part + 1):  # the parts that are left over lie, empty, at the last knot
            knot = order[np.clip(boundary - 1, 0, np.maximum(inside - 1, 0)).astype(np.intp), columns]
            table = np.where(boundary == 0, _START, np.where(boundary == count, _END, self._tables[knot]))
            fields += [table, self._knots[knot]]
        return np.array(np.broadcast_arrays(*fields), dtype=float)


def _parts_for(knots: Any) -> Any:
    return 2 ** np.ceil(np.log2(knots + 1))
