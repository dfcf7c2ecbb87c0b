"""Which parameter touches which component, and by how much."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from likespec.expressions import Node
from likespec.model.channels.kinds.registry import kind_of
from likespec.model.likelihood import Likelihood
from likespec.report.tables import Cell, Table
from likespec.review.words import listed, percent
from likespec.spec.types import BinErrors, Channel, Shape, Spec

_SHOWN_CHANGE = 5e-5  # a smaller one would be printed as 0.00%


class Touch(NamedTuple):
    channel: str
    component: str  # empty in a channel without components
    how: str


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
        value = tuple(value.arguments.values())
    return set().union(*map(_names, value)) if isinstance(value, tuple) else set()


def is_bin_error(touches: list[Touch]) -> bool:
    return bool(touches) and all(touch.how == BinErrors.kind for touch in touches)


@np.errstate(all="ignore")
def yields_at(likelihood: Likelihood, values: Mapping[str, float]) -> dict[tuple[str, str], float]:
    point = likelihood.parameters.replaced(likelihood.parameters.start, values)
    parts = likelihood.yields(point, likelihood.observed, with_slopes=False)
    return {label: value for part in parts for label, value in zip(part.labels, part.values.tolist(), strict=True)}


def reach_table(spec: Spec, likelihood: Likelihood, touches: Mapping[str, list[Touch]], full: bool) -> Table:
    """A row for each nuisance, or if `full` for each component that it touches."""
    nominal = yields_at(likelihood, {})
    totals = dict.fromkeys(spec.channels, 0.0)
    for (channel, _), value in nominal.items():
        totals[channel] += abs(value)
    rows: list[tuple[Cell, ...]] = []
    for name, parameter in spec.parameters.items():
        touched = touches[name]
        if parameter.constraint is None or not touched or (is_bin_error(touched) and not full):
            continue
        moved = () if parameter.is_vector else parameter.constraint.one_sigma(parameter.value[0])
        sides = [yields_at(likelihood, {name: value}) for value in moved]
        places = list(dict.fromkeys((touch.channel, touch.component) for touch in touched))
        ratios = {
            at: np.array([side[at] for side in sides]) / nominal[at] for at in places if sides and nominal.get(at)
        }
        ratios = {
            at: both for at, both in ratios.items() if np.isfinite(both).all() and abs(both - 1).max() > _SHOWN_CHANGE
        }
        if full:
            hows = {at: [touch.how for touch in touched if touch[:2] == at] for at in places}
            rows += [(name, listed(hows[at]), *at, *map(percent, ratios.get(at, ())), "", "")[:6] for at in places]
            continue
        most = max(ratios, key=lambda at: abs((ratios[at] - 1) * nominal[at]).max() / totals[at[0]], default=None)
        effect = ("", "", "") if most is None else (*map(percent, ratios[most]), f"{most[1]} in {most[0]}")
        rows.append((name, listed(dict.fromkeys(touch.how for touch in touched)), where(touched, spec), *effect))
    if full:
        return Table(("nuisance", "through", "channel", "component", "+1σ", "−1σ"), rows)
    return Table(("nuisance", "through", "touches", "+1σ", "−1σ", "on"), rows)


def where(touches: list[Touch], spec: Spec) -> str:
    channels = dict.fromkeys(touch.channel for touch in touches)
    components = dict.fromkeys(touch.component for touch in touches if touch.component)
    everywhere = len(channels) == len(spec.channels) > 2
    among = "all channels" if everywhere else listed(channels) if len(channels) < 3 else f"{len(channels)} channels"
    return f"{listed(components, 3)} in {among}" if components else among
