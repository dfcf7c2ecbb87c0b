"""Many small unbinned channels as one term, since a channel of few events costs little but its calls to NumPy."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.model.channels.unbinned.batching import MEMBER_WEIGHTS, EventRows, Form, as_rows
from likespec.model.channels.unbinned.events import BARRIER, Events
from likespec.model.term import Data, Evaluation, Order, Term, Yields
from likespec.problems import Problem

_MOST_EVENTS, _LEAST_MEMBERS = 2500, 3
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


class EventGroup(Term):
    """Its arrays of data are (data sets, members, events)."""

    def __init__(self, forms: Sequence[Form]) -> None:
        self.members = [form.term for form in forms]
        self.specs = tuple(member.channel for member in self.members)
        self.channels, self.place = tuple(channel.name for channel in self.specs), self.members[0].place
        self.notes = tuple(note for member in self.members for note in member.notes)
        self._rows = EventRows(forms)
        self.observed = self._rows.packed([member.observed for member in self.members])
        entries, size = self._rows.entries, len(self.members[0].table)
        self._by_entry, self._by_cell = _Scatter(entries), _Scatter(entries[:, :, None] * size + entries[:, None])
        self.parameters, self._cells = self._by_entry.targets, np.divmod(self._by_cell.targets, size)

    def add(self, theta: Floats, data: Data, total: Evaluation) -> None:
        size, order = len(self.members), total.order
        step = max(1, _MOST_ROWS // size)
        for points in (slice(start, start + step) for start in range(0, len(theta), step)):
            own = theta[points].take(self._rows.entries.ravel(), axis=1).reshape(-1, self._rows.entries.shape[1])
            part = Evaluation(own, order)
            self._rows.add(own, as_rows(data, points, len(own)), part)
            total.value[points] += part.value.reshape(-1, size).sum(axis=1)
            if order >= Order.GRADIENT:
                total.gradient[points, self.parameters] += self._by_entry.sum(part.gradient)
            if order >= Order.POSITIVE:
                total.hessian[points, *self._cells] += self._by_cell.sum(part.hessian)

    def split(self, data: Data) -> list[tuple[Events, Data]]:
        """Each member, with its part of the first data set."""
        return [(member, self._rows.unpacked(data, row)) for row, member in enumerate(self.members)]

    def pooled(self, rows: Indices, observable: str, data: Data) -> tuple[Floats, Floats]:
        """The events and weights of some members in the first data set."""
        events = data[observable][0, rows]
        weights = data[MEMBER_WEIGHTS][0, rows] if MEMBER_WEIGHTS in data else np.ones(events.shape)
        return events[weights != 0], weights[weights != 0]

    def densities(self, point: Floats, events: dict[str, Floats], data: Data) -> Floats:
        return self._rows.densities(point, events, as_rows(data, slice(0, 1), len(self.members)))

    def constant(self, data: Data) -> Floats:
        if not self.specs[0].extended:
            return np.zeros(1)
        rows = len(self.members) * len(data[self.specs[0].observables[0].name])
        constants = self._rows.constant(as_rows(data, slice(None), rows))
        return np.broadcast_to(constants, rows).reshape(-1, len(self.members)).sum(axis=1)

    def asimov(self, point: Floats) -> Data:
        return self._rows.packed([member.asimov(point) for member in self.members])

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Data:
        return self._rows.packed([member.sample(point, count, generator) for member in self.members])

    def fault(self, point: Floats, data: Data) -> Problem | None:
        return next(filter(None, (member.fault(point, own) for member, own in self.split(data))), None)

    def softened(self, data: Data, strength: float) -> Data:
        return {**data, BARRIER: np.full((1, 1), strength)}

    def edges(self, point: Floats, data: Data, strength: float) -> list[str]:
        return [edge for member, own in self.split(data) for edge in member.edges(point, own, strength)]

    def yields(self, point: Floats, data: Data) -> Yields:
        labels = [(channel.name, component.name) for channel in self.specs for component in channel.components]
        if not self.specs[0].extended:
            parts = [member.yields(point, own) for member, own in self.split(data)]
            return Yields(
                labels, np.concatenate([p.values for p in parts]), np.concatenate([p.jacobian for p in parts])
            )
        entries = self._rows.entries
        whole = self._rows.whole_yields.at(point[entries], 1)
        jacobian = np.zeros((*whole.value.shape, len(point)))
        np.put_along_axis(jacobian, entries[:, None], whole.jacobian, axis=2)
        return Yields(labels, whole.value.ravel(), jacobian.reshape(-1, len(point)))


def grouped(terms: Sequence[Term]) -> list[Term]:
    """Only neighbours are joined, so that results keep their order and toys their random numbers."""
    joined: list[Term] = []
    for is_small, alike in itertools.groupby(terms, _is_small):
        neighbours = list(alike)
        if not is_small or len(neighbours) < _LEAST_MEMBERS:
            joined += neighbours
            continue
        for run in _runs(Form(term) for term in neighbours if isinstance(term, Events)):
            joined += [EventGroup(run)] if len(run) >= _LEAST_MEMBERS else [form.term for form in run]
    return joined


def ungrouped(terms: Iterable[Term]) -> list[Term]:
    return [own for term in terms for own in (term.members if isinstance(term, EventGroup) else [term])]


def _size(term: Events) -> int:
    return term.observed[term.channel.observables[0].name].shape[1]


def _is_small(term: Term) -> bool:
    return isinstance(term, Events) and not term.not_a_likelihood and _size(term) <= _MOST_EVENTS


def _runs(forms: Iterable[Form]) -> Iterator[list[Form]]:
    run: list[Form] = []
    longest = work = 0
    for form in forms:
        cost = _size(form.term) + _ROW_COST
        longest, work = max(longest, cost), work + cost
        if run and (form.key is None or form.key != run[0].key or longest * (len(run) + 1) > _MOST_PADDING * work):
            yield run
            run, longest, work = [], cost, cost
        run.append(form)
    yield run
