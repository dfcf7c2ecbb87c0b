"""Many small unbinned channels as one term, since a channel of few events costs little but its calls to NumPy."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.expressions import Node
from likespec.model.channels.unbinned.batching import ChannelBatch, Form, as_rows
from likespec.model.channels.unbinned.event_sum import EventData
from likespec.model.channels.unbinned.events import Events
from likespec.model.term import Evaluation, Order, Record, Term, Yields
from likespec.numerics.cells import cells
from likespec.problems import Problem

_MOST_EVENTS, _LEAST_MEMBERS = 2500, 3  # larger or fewer channels gain nothing from a batch
_YIELDS_AT_ONCE = 100  # members; it bounds the memory
_MOST_PADDING = 4  # times the real work
_ROW_COST = 32  # in events
_MOST_ROWS = 2048  # at a time, which bounds the memory for a batch of toys


class _Scatter:
    """Sums of the values that go to the same target."""

    def __init__(self, targets: Indices) -> None:
        self._order = np.argsort(targets, axis=None, kind="stable")
        self.targets, self._starts = np.unique(targets.ravel()[self._order], return_index=True)

    def sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values.reshape(-1, len(self._order)).take(self._order, axis=1), self._starts, axis=1)


class EventGroup(Term[EventData]):
    """Its arrays of data are (data sets, members, events)."""

    def __init__(self, forms: Sequence[Form]) -> None:
        self._members = members = [form.term for form in forms]
        self.channels, self.place = tuple(member.channel.name for member in members), members[0].place
        self.notes = tuple(note for member in members for note in member.notes)
        self.interpolated = np.concatenate([member.interpolated for member in members])
        self.kinked_at_zero = np.concatenate([member.kinked_at_zero for member in members])
        self._batch = ChannelBatch(forms)
        self.observed = self._batch.packed([member.observed for member in members])
        entries, size = self._batch.entries, len(members[0].table)
        self._by_entry, self._by_cell = _Scatter(entries), _Scatter(entries[:, :, None] * size + entries[:, None])
        self.parameters, self._cells = self._by_entry.targets, cells(*np.divmod(self._by_cell.targets, size))

    @property
    def cliques(self) -> list[Indices]:
        return [np.unique(entries) for entries in self._batch.entries]

    def _rows(self, theta: Floats) -> Floats:
        return theta.take(self._batch.entries.ravel(), axis=1).reshape(-1, self._batch.entries.shape[1])

    def add(self, theta: Floats, data: EventData, total: Evaluation) -> None:
        step, barrier, parts = max(1, _MOST_ROWS // len(self._members)), total.relaxation.barrier, []
        for points in (slice(start, start + step) for start in range(0, len(theta), step)):
            rows = self._rows(theta[points])
            parts.append(self._batch.loss(rows, as_rows(data, points, len(rows)), total.order, barrier))
        total.value += np.concatenate([part.value for part in parts]).reshape(len(theta), -1).sum(axis=1)
        if total.order >= Order.GRADIENT:
            total.gradient[:, self.parameters] += np.vstack([self._by_entry.sum(part.gradient) for part in parts])
        if total.order >= Order.GAUSS_NEWTON:
            total.hessian.add(self._cells, np.vstack([self._by_cell.sum(part.hessian) for part in parts]))

    def members(self) -> list[Term]:
        return list(self._members)

    def _split(self, data: EventData) -> list[tuple[Events, EventData]]:
        """Each member, with its part of the first data set."""
        return [(member, self._batch.unpacked(data, row)) for row, member in enumerate(self._members)]

    def constant(self, point: Floats, data: EventData) -> Floats:
        constants = self._members[0].constant(point, data)
        return np.broadcast_to(constants, data.columns[0].shape[:2]).sum(axis=1)

    def asimov(self, point: Floats) -> EventData:
        return self._batch.packed([member.asimov(point) for member in self._members])

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> EventData:
        return self._batch.packed([member.sample(point, count, generator) for member in self._members])

    def fault(self, point: Floats, data: EventData) -> Problem | None:
        return next(filter(None, (member.fault(point, part) for member, part in self._split(data))), None)

    def has_edges(self, data: EventData, strength: float) -> bool:
        return True

    def stays_positive(self, lower: Floats) -> bool:
        return all(member.stays_positive(lower) for member in self._members)

    def edges(self, point: Floats, data: EventData, strength: float) -> list[str]:
        return [edge for member, part in self._split(data) for edge in member.edges(point, part, strength)]

    def formulas(self) -> Iterator[Node]:
        return (node for member in self._members for node in member.formulas())

    def expectations(self, theta: Floats, data: EventData, events: int | None) -> Floats:
        loss, size = self._batch.loss, len(self._members)
        pooled = loss.guards
        if events is not None:
            pooled = data.mapped(lambda column: column.swapaxes(0, 1).reshape(size, -1)).some(1 + events // size)
        found = loss.log_density(self._rows(theta), pooled).reshape(len(theta), size, -1)
        is_real = True if pooled.weights is None else pooled.weights != 0
        return np.where(is_real, found, 0).reshape(len(theta), -1)

    def records(self, data: EventData) -> dict[str, Record]:
        return {name: record for member, part in self._split(data) for name, record in member.records(part).items()}

    def yields(self, point: Floats, data: EventData, with_slopes: bool = True) -> Iterator[Yields]:
        if not self._batch.loss.is_extended:
            yield from (member.component_yields(point, part) for member, part in self._split(data))
            return
        entries = self._batch.entries
        whole = self._batch.whole_yields.at(point[entries], 1)
        for some in (slice(first, first + _YIELDS_AT_ONCE) for first in range(0, len(entries), _YIELDS_AT_ONCE)):
            labels = [
                (term.channel.name, part.name) for term in self._members[some] for part in term.channel.components
            ]
            jacobian = np.zeros((*whole.value[some].shape, len(point)))
            slopes = np.broadcast_to(whole.jacobian, (len(entries), *whole.jacobian.shape[1:]))[some]
            np.put_along_axis(jacobian, entries[some, None], slopes, axis=2)
            yield Yields(labels, whole.value[some].ravel(), jacobian.reshape(-1, len(point)))


def _is_small(term: Events) -> bool:
    is_plain = term.is_factorised and not (term.not_a_likelihood or term.breaks)
    return is_plain and term.observed.length <= _MOST_EVENTS


def grouped(terms: Sequence[Events]) -> list[Term]:
    """Only neighbours are joined, so that results keep their order and toys their random numbers."""
    joined: list[Term] = []
    for is_small, alike in itertools.groupby(terms, _is_small):
        neighbours = list(alike)
        if not is_small or len(neighbours) < _LEAST_MEMBERS:
            joined += neighbours
            continue
        for run in _runs(map(Form, neighbours)):
            joined += [EventGroup(run)] if len(run) >= _LEAST_MEMBERS else [form.term for form in run]
    return joined


def _runs(forms: Iterable[Form]) -> Iterator[list[Form]]:
    run: list[Form] = []
    longest = work = 0
    for form in forms:
        cost = form.term.observed.length + _ROW_COST
        longest, work = max(longest, cost), work + cost
        if run and (form.key is None or form.key != run[0].key or longest * (len(run) + 1) > _MOST_PADDING * work):
            yield run
            run, longest, work = [], cost, cost
        run.append(form)
    yield run
