"""A likelihood under the choices of its discrete parameters.

A discrete parameter is an entry of the point, as any other: it holds one of `Choices.values`, and the table calls it
fixed, since no solver moves it. So a point says what is chosen, and the whole likelihood can be evaluated, drawn from
and pictured at any point, with other choices in each row of a batch. The penalty is no part of it: that belongs to the
`Objective`, whose `choices.open` marks the discrete entries that neither `fix` nor `fixed: true` holds.

`alternatives_of(likelihood)` says which entries are discrete, and which parameters a choice leaves without effect. It
also gives the likelihood of one combination alone, which costs no more than if the spec had no other.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.model.likelihood import Likelihood
from likespec.model.parameters import ParameterTable
from likespec.model.term import Dataset, Switch, Term
from likespec.problems import mistake
from likespec.spec.choices import under_choices, uses_of, with_chosen_shapes
from likespec.spec.limits import MAX_COMBINATIONS
from likespec.spec.types import Channel

Builder = Callable[[Sequence[Channel], ParameterTable], Iterable[Term]]
FEW_COMBINATIONS = 32  # trying so many costs about as much as finding out which are worth a try


def with_values(points: Floats, positions: Indices | list[int], values: Floats | float) -> Floats:
    changed = points.copy()
    changed[..., positions] = values
    return changed


def _entries_in(part: object, table: ParameterTable) -> Mask:
    nodes, names = uses_of(part)
    used = table.entries_in(nodes)
    used[table.entries(names)] = True
    return used


def discrete_in(channel: Channel, table: ParameterTable) -> tuple[int, ...]:
    """The discrete entries that a channel uses."""
    used = _entries_in(channel, table) if table.choices else ()
    positions = tuple(position for position in table.choices if used[position])
    if (count := math.prod(len(table.choices[position].labels) for position in positions)) > MAX_COMBINATIONS:
        found = f"the choices in channel '{channel.name}' make {count:,} combinations"
        raise mistake(channel.place, f"{found}, more than the limit of {MAX_COMBINATIONS:,}")
    return positions


def combinations(table: ParameterTable, positions: Iterable[int]) -> Iterator[dict[str, float]]:
    """The values of these discrete entries by name, with the last running fastest."""
    axes = {table.names[position]: table.choices[position].values.tolist() for position in positions}
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def switched_terms(channels: Sequence[Channel], table: ParameterTable, build: Builder) -> list[Term]:
    """The terms of channels that use the same discrete parameters, each with its `switch`."""
    positions = discrete_in(channels[0], table)
    if not positions:
        return list(build(channels, table))
    first = next(combinations(table, positions))
    alone = [channel for channel in channels if with_chosen_shapes(channel, first) is not channel]
    terms = [term for channel in alone for term in build([channel], table)]
    terms += build(rest, table) if (rest := [channel for channel in channels if channel not in alone]) else ()
    for term in terms:
        own = tuple(channel for channel in channels if channel.name in term.channels)
        used = np.array([_entries_in(under_choices(own, values), table) for values in combinations(table, positions)])
        unused = _entries_in(own, table) & ~used
        unused[:, positions] = False
        sizes = [len(table.choices[position].labels) for position in positions]
        variants = _Variants(own[0], table, build, positions) if own[0] in alone else None
        term.switch = Switch(np.array(positions), unused.reshape(*sizes, -1), variants)
    return terms


@dataclass
class _Variants:
    """The terms of a channel that chooses among shapes, built as they are needed."""

    channel: Channel
    table: ParameterTable
    build: Builder
    positions: tuple[int, ...]
    _built: dict[tuple[int, ...], Term] = field(default_factory=dict)

    def __call__(self, picks: tuple[int, ...]) -> Term:
        if picks not in self._built:
            table = self.table
            values = {table.names[at]: table.choices[at].values[i] for at, i in zip(self.positions, picks, strict=True)}
            (self._built[picks],) = self.build([with_chosen_shapes(self.channel, values)], table)
        return self._built[picks]


class Alternatives:
    """`points` below is one point or has a row for each, and so has what is returned."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._table, self._terms, self._observed = likelihood.parameters, likelihood.terms, likelihood.observed
        self._switches = [term.switch for term in self._terms if term.switch and self._table.choices]
        self._likelihoods: dict[tuple[int, ...], Likelihood] = {}
        table = self._table
        self.positions: Indices = np.array([at for at in table.choices if likelihood.used[at]], dtype=int)
        always = np.zeros(len(table), dtype=bool)
        for term in self._terms:
            may_drop = term.switch.optional if term.switch else np.zeros(len(table), dtype=bool)
            always[term.parameters[~may_drop[term.parameters]]] = True
        self.optional: Mask = likelihood.used & ~always  # the parameters that only some choices use

    def picks(self, points: Floats, positions: Indices) -> tuple[Indices, ...]:
        """For each of these discrete entries, which of its choices is made: the nearest, counting from 0."""
        return tuple(np.abs(points[..., at, None] - self._table.choices[at].values).argmin(axis=-1) for at in positions)

    def made(self, point: Floats, positions: Indices) -> Floats:
        """The values of the choices that one point makes, which may itself lie between them."""
        picks = zip(positions.tolist(), self.picks(point, positions), strict=True)
        return np.array([self._table.choices[at].values[pick] for at, pick in picks])

    def described(self, point: Floats, positions: Indices) -> str:
        table = self._table
        return ", ".join(f"'{table.names[at]}' = {table.choices[at].label(point[at])}" for at in positions.tolist())

    def count(self, positions: Indices) -> int:
        return math.prod(len(self._table.choices[at].values) for at in positions.tolist())

    def every(self, point: Floats, positions: Indices) -> list[Floats]:
        """The values of these entries in each of their combinations, starting with that of one point."""
        made = self.made(point, positions).tolist()
        found = (list(values.values()) for values in combinations(self._table, positions.tolist()))
        return [np.array(values) for values in sorted(found, key=lambda values: values != made)]

    def examples(self) -> list[Likelihood]:
        """Of every combination, or of too many of a few in which each choice is made."""
        start, axes = self._table.start, [self._table.choices[at].values for at in self.positions.tolist()]
        if self.count(self.positions) <= FEW_COMBINATIONS:
            found = self.every(start, self.positions)
        else:
            found = list(np.transpose([np.resize(values, max(map(len, axes))) for values in axes]))
        return [self.likelihood_at(with_values(start, self.positions, values)) for values in found]

    def unused_at(self, points: Floats) -> Mask:
        """The parameters that have no effect under the choices of a point."""
        unused = np.broadcast_to(self.optional, points.shape)
        for switch in self._switches:
            unused = unused & (switch.unused[self.picks(points, switch.positions)] | ~switch.optional)
        return unused

    def governed_by(self, positions: Indices | int) -> Mask:
        """The parameters whose use depends on the choices of these discrete entries."""
        governed = np.zeros(len(self._table), dtype=bool)
        for switch in self._switches:
            for axis in np.flatnonzero(np.isin(switch.positions, positions)).tolist():
                varies = switch.unused.any(axis=axis) & ~switch.unused.all(axis=axis)
                governed |= varies.reshape(-1, len(governed)).any(axis=0)
        return governed & self.optional

    def penalties(self, positions: Indices, free: Mask) -> Floats:
        """What each free parameter adds to −ln L where it is used, if these entries are chosen by a fit."""
        each = (self._table.choices[at].penalty / 2 * self.governed_by(at) for at in positions.tolist())
        return free * np.max([np.zeros(len(free)), *each], axis=0)

    def likelihood_at(self, point: Floats) -> Likelihood:
        """With the shapes that one point chooses and no others, over the same entries. Its data are `adopted`."""
        key = tuple(map(int, self.picks(point, self.positions)))
        if key not in self._likelihoods:
            table = copy(self._table)
            table.start = with_values(table.start, self.positions, self.made(point, self.positions))
            table.choices = {}
            chosen = self._likelihoods[key] = Likelihood(table, [self._term_at(term, point) for term in self._terms])
            chosen.observed = self.adopted(chosen, self._observed)
        return self._likelihoods[key]

    def _term_at(self, term: Term, point: Floats) -> Term:
        if term.switch is None or term.switch.variant is None:
            return term
        return term.switch.variant(tuple(map(int, self.picks(point, term.switch.positions))))

    def adopted(self, chosen: Likelihood, data: Dataset) -> Dataset:
        """Data of the whole likelihood, for one that `likelihood_at` gave."""
        triples = zip(self._terms, chosen.terms, data, strict=False)
        return Dataset(part if variant is term else variant.adopted(part) for term, variant, part in triples)


_alternatives: WeakKeyDictionary[Likelihood, Alternatives] = WeakKeyDictionary()


def alternatives_of(likelihood: Likelihood) -> Alternatives:
    if likelihood not in _alternatives:
        _alternatives[likelihood] = Alternatives(likelihood)
    return _alternatives[likelihood]
