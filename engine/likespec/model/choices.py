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
        self._switches = [term.switch for term in self._terms if term.switch]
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

    def unused_at(self, points: Floats) -> Mask:
        """The parameters that have no effect under the choices of a point."""
        unused = np.broadcast_to(self.optional, points.shape)
        for switch in self._switches:
            unused = unused & (switch.unused[self.picks(points, switch.positions)] | ~switch.optional)
        return unused

    def governed_by(self, position: int) -> Mask:
        """The parameters whose use depends on the choice of one discrete entry."""
        governed = np.zeros(len(self._table), dtype=bool)
        for switch in self._switches:
            for axis in np.flatnonzero(switch.positions == position).tolist():
                varies = switch.unused.any(axis=axis) & ~switch.unused.all(axis=axis)
                governed |= varies.reshape(-1, len(governed)).any(axis=0)
        return governed & self.optional

    def likelihood_at(self, point: Floats) -> Likelihood:
        """With the shapes that one point chooses and no others, over the same entries. Its data are `adopted`."""
        key = tuple(map(int, self.picks(point, self.positions)))
        if key not in self._likelihoods:
            table = copy(self._table)
            values = [table.choices[at].values[pick] for at, pick in zip(self.positions.tolist(), key, strict=True)]
            table.start = table.start.copy()
            table.start[self.positions] = values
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
