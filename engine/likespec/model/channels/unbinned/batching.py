"""Unbinned channels of one form as a single channel, whose batch has a row for each point and channel."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.expressions import Node, stream
from likespec.expressions.graph import INTEGRAL, UNIT_INTEGRAL, placeholders
from likespec.model.channels.unbinned.event_sum import EventData, EventSum, Sums
from likespec.model.channels.unbinned.events import Events
from likespec.model.channels.unbinned.loss import EventLoss
from likespec.model.fields.algebra import product
from likespec.model.fields.field import Field
from likespec.model.fields.replicas import ReplicaNumbers, Replicas, Skeleton
from likespec.model.modifiers.effect import OnYield
from likespec.model.modifiers.registry import yield_factors
from likespec.model.term import Order


class Form:
    """Channels with equal `key` can be rows of one batch, unless it is None. `entries` then correspond in order."""

    def __init__(self, term: Events) -> None:
        self.term, table, count = term, term.table, len(term.sources)
        self._roles: dict[int, int] = {}
        nodes = [*(source.events for source in term.sources), *term.scalar_nodes]
        self.effects: list[list[OnYield]] = [[] for _ in term.sources]  # those that do not become expressions
        for position, row in enumerate(term.effects):
            for effect in row:
                if factor := effect.expression(table):
                    scaled = slice(position, 3 * count, count)  # its yield, its height and its part of the total
                    nodes[scaled] = [node * factor for node in nodes[scaled]]
                else:
                    self.effects[position].append(effect)
        self.scalars = Skeleton(nodes, lambda free: self._role(table.positions(free)) if table.is_entry(free) else free)
        self.density = Skeleton([term.density_node], lambda free: free)
        variations = [
            (position, type(effect), [*map(self._role, table.entries(effect.systematics))], effect.form())
            for position, row in enumerate(self.effects)
            for effect in row
        ]
        self.entries = list(self._roles)
        self.key: list[object] | None = None
        parts = [*self.scalars.nodes, *self.density.nodes]
        is_plain = not any(node.size or node.operation in (INTEGRAL, UNIT_INTEGRAL) for node in parts)
        if is_plain and self.entries and sorted(self.entries) == term.parameters.tolist():
            self.key = [self.scalars.form, self.density.form, variations, term.names, count, term.channel.extended]

    def _role(self, entry: int) -> int:
        return self._roles.setdefault(int(entry), len(self._roles))


class _RowSum(EventSum):
    """Data with one row for each channel serve every point. A row of padding alone adds nothing."""

    def __call__(self, scalars: Floats, data: EventData, order: Order, floor: float = 0.0) -> Sums:
        data = _repeated(data, len(scalars))
        sums = super().__call__(scalars, data, order, floor)
        if data.weights is not None and (is_empty := ~data.weights.any(axis=1)).any():
            for part in sums:
                part[is_empty] = 0
        return sums

    def density(self, scalars: Floats, data: EventData) -> Floats:
        return super().density(scalars, _repeated(data, len(scalars)))


def _repeated(data: EventData, rows: int) -> EventData:
    return data.mapped(lambda column: column if len(column) == rows else np.tile(column, (rows // len(column), 1)))


def as_rows(data: EventData, sets: slice, rows: int) -> EventData:
    """Some of a batch of packed data sets, with a row for each member of each."""
    chosen = data.mapped(lambda column: column if len(column) == 1 else column[sets])
    return _repeated(chosen.mapped(lambda column: column.reshape(len(column) * column.shape[1], data.length)), rows)


class ChannelBatch:
    """The loss of all members. A row of its `theta` holds one member's `entries`."""

    def __init__(self, forms: Sequence[Form]) -> None:
        first, self._members = forms[0], [form.term for form in forms]
        self.entries: Indices = np.array([form.entries for form in forms])[:, np.argsort(first.entries)]
        count, numbers, columns = len(first.effects), ReplicaNumbers(), first.term.columns
        nodes = first.scalars.shared([form.scalars for form in forms], numbers)
        yields, nodes = nodes[:count], nodes[count:]

        def as_scalar(values: Floats) -> Node:
            if (node := numbers(values)) not in nodes:
                nodes.append(node)
            return placeholders(len(nodes))[nodes.index(node)]

        def field(nodes: list[Node], effects: list[list[OnYield]]) -> Field:
            replicas, factors = Replicas(nodes, columns, numbers), yield_factors(effects, columns)
            return product(factors, replicas) if factors else replicas

        (density,) = first.density.shared([form.density for form in forms], as_scalar)
        self._observables = len(first.term.names)
        self.loss = EventLoss(
            field(nodes, [*first.effects * 2, *[[]] * (len(nodes) - 2 * count)]),
            _RowSum(density, list(map(stream, first.term.names)), placeholders(len(nodes))),
            count,
            first.term.channel.extended,
            any(member.loss.may_be_negative for member in self._members),
            self._guards,
        )
        self.whole_yields = field(yields, first.effects)

    def _guards(self) -> EventData:
        return as_rows(self.packed([member.loss.guards for member in self._members]), slice(None), len(self._members))

    def packed(self, parts: Sequence[EventData]) -> EventData:
        """The members' data as (data sets, members, events). Padding repeats a row's last event, with weight zero."""
        sets, length = np.max([part.columns[0].shape for part in parts], axis=0)
        weights, *columns = np.zeros((1 + self._observables, sets, len(parts), length))
        for row, part in enumerate(parts):
            weights[:, row, : part.length] = 1.0 if part.weights is None else part.weights
            for column, events in zip(columns, part.columns if part.length else (), strict=False):
                column[:, row, : part.length], column[:, row, part.length :] = events, events[:, -1:]
        flat = self.loss.event_sum.prepare([column.reshape(sets * len(parts), length) for column in columns])
        data = replace(flat.mapped(lambda column: column.reshape(weights.shape)), weights=weights)
        if (weights == 1).all():
            return replace(data, weights=None)
        return replace(data, variances=None if parts[0].variances is None else weights)  # only Asimov data have them

    def unpacked(self, data: EventData, row: int) -> EventData:
        """The first data set of one member, in the form that the member has alone."""
        kept = slice(None) if data.weights is None else data.weights[0, row] != 0
        part = data.mapped(lambda column: column[:1, row, kept])
        weights = None if part.weights is None or (part.weights == 1).all() else part.weights
        alone = self._members[row].loss.event_sum.prepare(part.columns[: self._observables], weights)
        return replace(alone, variances=part.variances)
