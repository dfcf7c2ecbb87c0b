"""Which parameter touches which component, and by how much."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from likespec.expressions import Node
from likespec.model.channels.kinds.registry import kind_of
from likespec.model.constraints import priors
from likespec.model.likelihood import Likelihood
from likespec.model.term import Yields
from likespec.report.tables import Cell, Table, abridged
from likespec.review.words import listed, percent
from likespec.spec.types import BinErrors, Channel, Parameter, Shape, Spec, VectorShifts

_SHOWN_CHANGE = 5e-5  # a smaller one would be printed as 0.00%


class Touch(NamedTuple):
    channel: str
    component: str  # empty in a channel without components
    how: str


class _Response(NamedTuple):
    entry: str  # that was moved
    at: tuple[str, str]  # a channel and a component
    up: float  # factors on its yield
    down: float
    share: float  # the larger change, over the channel's yield


def touches_of(spec: Spec) -> dict[str, list[Touch]]:
    """For every parameter, by its name."""
    found: dict[str, dict[Touch, None]] = {name: {} for name in spec.parameters}
    owners = {entry: name for name, p in spec.parameters.items() for entry in (name, *p.entry_names)}
    for channel in spec.channels.values():
        for component, how, names in _uses(channel):
            for name in filter(owners.__contains__, names):
                found[owners[name]][Touch(channel.name, component, how)] = None
    return {name: list(touches) for name, touches in found.items()}


def _uses(channel: Channel) -> Iterator[tuple[str, str, Any]]:
    yield from (("", how, _names(node)) for how, node in kind_of(channel).expressions().items())
    for c in channel.components:
        written = {"scale": c.scale, "yield": c.events, "shape": c.shape, "template": c.template}
        yield from ((c.name, how, _names(value)) for how, value in written.items())
        yield from ((c.name, modifier.kind, modifier.nuisances) for modifier in c.modifiers)


def _names(value: Any) -> set[str]:
    if isinstance(value, Node):
        return {free.name for free in value.symbols}
    if isinstance(value, Shape):
        value = (*value.arguments.values(), value.efficiency)
    return set().union(*map(_names, value)) if isinstance(value, tuple) else set()


def is_bin_error(touches: list[Touch]) -> bool:
    return bool(touches) and all(touch.how == BinErrors.kind for touch in touches)


def yields_at(likelihood: Likelihood, values: Mapping[str, float]) -> dict[tuple[str, str], float]:
    parts = _yields(likelihood, values)
    return {label: value for part in parts for label, value in zip(part.labels, part.values.tolist(), strict=True)}


@np.errstate(all="ignore")
def _yields(likelihood: Likelihood, values: Mapping[str, float]) -> list[Yields]:
    point = likelihood.parameters.replaced(likelihood.parameters.start, values)
    return list(likelihood.yields(point, likelihood.observed, with_slopes=False))


def _apart(touches: Mapping[str, list[Touch]]) -> list[list[str]]:
    """The parameters in a few sets, in each of which no two touch the same channel (a greedy colouring)."""
    sets: list[list[str]] = []
    taken: dict[str, set[int]] = defaultdict(set)
    for name, touched in touches.items():
        near = [taken[channel] for channel in {touch.channel for touch in touched}]
        free = next(itertools.filterfalse(set().union(*near).__contains__, itertools.count()))
        if free == len(sets):
            sets.append([])
        sets[free].append(name)
        for numbers in near:
            numbers.add(free)
    return sets


def _responses(spec: Spec, likelihood: Likelihood, touches: Mapping[str, list[Touch]]) -> dict[str, list[_Response]]:
    """Of the yields that each nuisance changes visibly. Those in different channels are moved together."""
    nominal = yields_at(likelihood, {})
    rows, yields = {label: row for row, label in enumerate(nominal)}, np.array(list(nominal.values()))
    totals = dict.fromkeys(spec.channels, 0.0)
    for (channel, _), value in nominal.items():
        totals[channel] += abs(value)
    vectors = [name for name, touched in touches.items() if any(touch.how == VectorShifts.kind for touch in touched)]
    entries = {name: 0 for name in touches if not spec.parameters[name].is_vector}
    entries |= _strongest_entries(likelihood, vectors, totals) if vectors else {}
    moves = {name: _one_sigma(spec.parameters[name], entry) for name, entry in entries.items()}
    movable = {name: touches[name] for name, (_, ends) in moves.items() if ends and nominal}
    found = {}
    for names in _apart(movable):
        points = ({entry: ends[side] for entry, ends in map(moves.__getitem__, names)} for side in (0, 1))
        sides = (_yields(likelihood, point) for point in points)
        with np.errstate(all="ignore"):
            ratios = np.array([np.concatenate([part.values for part in parts]) for parts in sides]) / yields
            shifts = np.abs((ratios - 1) * yields).max(axis=0).tolist()
        is_shown = (np.isfinite(ratios).all(axis=0) & (np.abs(ratios - 1).max(axis=0) > _SHOWN_CHANGE)).tolist()
        ups, downs = ratios.tolist()
        for name in names:
            found[name] = [
                _Response(moves[name][0], at, ups[row], downs[row], shifts[row] / totals[at[0]])
                for at in dict.fromkeys(touch[:2] for touch in touches[name])
                if (row := rows.get(at)) is not None and is_shown[row]
            ]
    return found


@np.errstate(all="ignore")
def _strongest_entries(likelihood: Likelihood, vectors: list[str], totals: Mapping[str, float]) -> dict[str, int]:
    """Of each vector, the one that to first order changes a component by the largest share of its channel."""
    table, shares = likelihood.parameters, np.zeros(len(likelihood.parameters))
    for part in likelihood.yields(table.start, likelihood.observed):
        sizes = np.array([totals[channel] for channel, _ in part.labels])
        shares = np.fmax(shares, np.fmax.reduce(np.abs(part.jacobian) / sizes[:, None]))
    shares = np.nan_to_num(shares * priors(table)[1])
    return {name: int(shares[table.span(name)].argmax()) for name in vectors}


def _one_sigma(parameter: Parameter, entry: int) -> tuple[str, tuple[float, ...]]:
    """The entry's name, and its values above and below."""
    constraint = parameter.constraint
    assert constraint is not None
    if entry:
        arrays = {key: value[entry:] for key, value in vars(constraint).items() if isinstance(value, np.ndarray)}
        constraint = replace(constraint, **arrays)
    return parameter.entry_names[entry], constraint.one_sigma(parameter.value[entry])


def _through(name: str, hows: Iterable[str], response: _Response | None) -> str:
    return listed(hows) + (f", shown for {response.entry}" if response and response.entry != name else "")


def reach_tables(spec: Spec, likelihood: Likelihood, touches: Mapping[str, list[Touch]], full: bool) -> list[Table]:
    """A row for each nuisance, or if `full` for each component that it touches."""
    touches = {
        name: touched
        for name, touched in touches.items()
        if spec.parameters[name].constraint and touched and (full or not is_bin_error(touched))
    }
    responses = _responses(spec, likelihood, touches)
    rows: list[tuple[Cell, ...]] = []
    if full:
        for name, touched in touches.items():
            by_place = {response.at: response for response in responses.get(name, ())}
            hows = defaultdict(list)
            for touch in touched:
                hows[touch[:2]].append(touch.how)
            for at, how in hows.items():
                sides = (percent(found.up), percent(found.down)) if (found := by_place.get(at)) else ("", "")
                rows.append((name, _through(name, how, found), *at, *sides))
        return [Table(("nuisance", "through", "channel", "component", "+1σ", "−1σ"), rows)]
    shares = []
    for name, touched in touches.items():
        most = max(responses.get(name, ()), key=lambda response: response.share, default=None)
        effect = (percent(most.up), percent(most.down), f"{most.at[1]} in {most.at[0]}") if most else ("", "", "")
        through = _through(name, dict.fromkeys(touch.how for touch in touched), most)
        rows.append((name, through, where(touched, spec), *effect))
        shares.append(most.share if most else 0.0)
    table = Table(("nuisance", "through", "touches", "+1σ", "−1σ", "on"), rows)
    return abridged(table, "nuisances that change a channel's yield most", "explain --full lists all", shares)


def where(touches: list[Touch], spec: Spec) -> str:
    channels = dict.fromkeys(touch.channel for touch in touches)
    components = dict.fromkeys(touch.component for touch in touches if touch.component)
    everywhere = len(channels) == len(spec.channels) > 2
    among = "all channels" if everywhere else listed(channels) if len(channels) < 3 else f"{len(channels)} channels"
    return f"{listed(components, 3)} in {among}" if components else among
