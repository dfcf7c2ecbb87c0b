"""Unbinned channels of one form as a single channel, whose batch has a row for each point and channel."""

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.expressions import Node, stream, symbol
from likespec.expressions.functions import exp
from likespec.expressions.graph import INTEGRAL, UNIT_INTEGRAL
from likespec.model.channels.unbinned.event_sum import WEIGHTS, EventSum, Sums
from likespec.model.channels.unbinned.events import BARRIER, Events
from likespec.model.fields.algebra import product
from likespec.model.fields.field import Field
from likespec.model.fields.interpolation import NormFactors
from likespec.model.fields.replicas import OwnNumbers, Replicas, Skeleton
from likespec.model.parameters import ParameterTable
from likespec.model.term import Data, Order
from likespec.spec.types import Variations

MEMBER_WEIGHTS = "#member weights"  # not WEIGHTS, by which others know a plain list of events


class Form:
    """Channels with equal `key` can be rows of one batch, unless it is None. `entries` then correspond in order."""

    def __init__(self, term: Events) -> None:
        self.term, table, count = term, term.table, len(term.sources)
        self._roles: dict[int, int] = {}
        nodes = [*(source.events for source in term.sources), *term.scalar_nodes]
        self.norms = [component.norms for component in term.channel.components]
        for position, norms in enumerate(self.norms):
            if norms and (factor := _as_expression(norms, table)):
                self.norms[position] = None
                nodes[position : 3 * count : count] = [node * factor for node in nodes[position : 3 * count : count]]
        self.scalars = Skeleton(
            nodes, lambda free: self._role(table.positions(free)) if _is_entry(free, table) else free
        )
        self.density = Skeleton([term.density_node], lambda free: free)
        variations = [
            own and ([self._role(table.index[name]) for name in own.nuisances], *_effects(own)) for own in self.norms
        ]
        self.entries = list(self._roles)
        self.key: list[object] | None = None
        parts = [*self.scalars.nodes, *self.density.nodes]
        is_plain = not any(node.size or node.operation in (INTEGRAL, UNIT_INTEGRAL) for node in parts)
        if is_plain and self.entries and sorted(self.entries) == term.parameters.tolist():
            observables = [x.name for x in term.channel.observables]
            self.key = [self.scalars.form, self.density.form, variations, observables, count, term.channel.extended]

    def _role(self, entry: int) -> int:
        return self._roles.setdefault(int(entry), len(self._roles))


def _is_entry(free: Node, table: ParameterTable) -> bool:
    return not free.is_bulk and (free.entries is not None or free.name in table.index)


def _effects(norms: Variations) -> tuple[object, ...]:
    return norms.up.tolist(), norms.down.tolist(), norms.interpolations


def _as_expression(norms: Variations, table: ParameterTable) -> Node | None:
    """Percentages are plain powers, and as expressions they may differ from channel to channel."""
    if set(norms.interpolations) != {"code1"} or (norms.down != 1 / norms.up).any():
        return None
    exponent: Node | float = 0.0
    for name, up in zip(norms.nuisances, norms.up, strict=True):
        owner = table.owners[table.index[name]]
        exponent += float(np.log(up)) * symbol(owner.name, owner.entry_names.index(name) if owner.is_vector else None)
    return exp(exponent)


class _RowSum(EventSum):
    """Data with one row for each channel serve every point. A row of padding alone adds nothing."""

    def __call__(self, scalars: Floats, data: Data, order: Order, floor: float = 0.0) -> Sums:
        data = repeated(data, len(scalars))
        sums = super().__call__(scalars, data, order, floor)
        if WEIGHTS in data and (is_empty := ~data[WEIGHTS].any(axis=1)).any():
            for part in sums:
                part[is_empty] = 0
        return sums

    def density(self, scalars: Floats, data: Data) -> Floats:
        return super().density(scalars, repeated(data, len(scalars)))


def repeated(data: Data, rows: int) -> Data:
    return {key: own if len(own) == rows else np.tile(own, (rows // len(own), 1)) for key, own in data.items()}


def as_rows(data: Data, sets: slice, rows: int) -> Data:
    """Some of a batch of packed data sets, with a row for each member of each."""
    chosen = {key: own if len(own) == 1 else own[sets] for key, own in data.items() if key != BARRIER}
    flat = {key: own.reshape(len(own) * own.shape[1], own.shape[2]) for key, own in chosen.items()}
    if MEMBER_WEIGHTS in flat:
        flat[WEIGHTS] = flat.pop(MEMBER_WEIGHTS)
    return {**repeated(flat, rows), BARRIER: data[BARRIER]} if BARRIER in data else repeated(flat, rows)


class EventRows(Events):
    """Of a term it offers only `add` and `constant`. A row of `theta` holds one member's `entries`."""

    def __init__(self, forms: Sequence[Form]) -> None:
        first, self._members = forms[0], [form.term for form in forms]
        self.channel, self._heights, self._totals = first.term.channel, first.term._heights, first.term._totals
        self._may_be_negative = any(member._may_be_negative for member in self._members)
        self.entries: Indices = np.array([form.entries for form in forms])[:, np.argsort(first.entries)]
        self._columns = copy.copy(first.term._columns)
        self._columns.selector, self._columns.block = slice(None), (slice(None),) * 3

        count, numbers = len(first.norms), OwnNumbers()
        nodes = first.scalars.shared([form.scalars for form in forms], numbers)
        yields, nodes = nodes[:count], nodes[count:]

        def as_scalar(values: Floats) -> Node:
            if (node := numbers(values)) not in nodes:
                nodes.append(node)
            return symbol(f"#{nodes.index(node)}")

        (density,) = first.density.shared([form.density for form in forms], as_scalar)
        self._names = [x.name for x in self.channel.observables]
        self._sum = _RowSum(density, list(map(stream, self._names)), [symbol(f"#{i}") for i in range(len(nodes))])
        self._scalars = self._field(nodes, [*first.norms * 2, *[None] * (len(nodes) - 2 * count)], numbers)
        self.whole_yields = self._field(yields, first.norms, numbers)

    def _field(self, nodes: list[Node], norms: list[Variations | None], numbers: OwnNumbers) -> Field:
        replicas = Replicas(nodes, self._columns, numbers)
        return product(NormFactors(norms, self._columns), replicas) if any(norms) else replicas

    def packed(self, parts: Sequence[Data]) -> Data:
        """The members' data as (data sets, members, events). Padding repeats a row's last event, with weight zero."""
        shapes = [part[self._names[0]].shape for part in parts]
        sets, length = np.max(shapes, axis=0)
        events = {name: np.zeros((sets, len(parts), length)) for name in self._names}
        weights = np.zeros((sets, len(parts), length))
        for row, (part, (_, size)) in enumerate(zip(parts, shapes, strict=True)):
            weights[:, row, :size] = part.get(WEIGHTS, 1.0)
            for name in self._names if size else ():
                events[name][:, row, :size], events[name][:, row, size:] = part[name], part[name][:, -1:]
        flat = self._sum.prepare({name: own.reshape(sets * len(parts), length) for name, own in events.items()}, None)
        data = {key: own.reshape(weights.shape) for key, own in flat.items()}
        return data if (weights == 1).all() else {**data, MEMBER_WEIGHTS: weights}

    def unpacked(self, data: Data, row: int) -> Data:
        """One member's own form of the first data set."""
        weights = data[MEMBER_WEIGHTS][0, row] if MEMBER_WEIGHTS in data else np.ones(data[self._names[0]].shape[2])
        kept = weights != 0
        events = {name: data[name][0, row, kept][None] for name in self._names}
        return self._members[row]._sum.prepare(events, None if (weights[kept] == 1).all() else weights[None, kept])

    def densities(self, point: Floats, events: dict[str, Floats], data: Data) -> Floats:
        """Each member's expected events for each unit of the observables, at the same values of them."""
        scalars = self._at(point[self.entries], 0).value
        found = self._sum.density(scalars, self._sum.prepare({name: own[None] for name, own in events.items()}, None))
        if self.channel.extended:
            return found
        return found * (self._count(data) / scalars[:, self._totals].sum(axis=1))[:, None]

    @cached_property
    def _guards(self) -> Data:
        """Weighted so that each member's barrier is its mean over its own points."""
        parts = [member._guards for member in self._members]
        sizes = [part[self._names[0]].size for part in parts]
        weighted = [{**part, WEIGHTS: np.full((1, n), 1 / max(n, 1))} for part, n in zip(parts, sizes, strict=True)]
        return as_rows(self.packed(weighted), slice(None), len(parts))
