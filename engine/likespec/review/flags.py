"""What a reviewer looks for in a model. None of it need be a mistake."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.expressions import evaluate
from likespec.model.blinding import open_part
from likespec.model.channels.kinds.registry import kind_of
from likespec.model.likelihood import Likelihood
from likespec.model.modifiers.effect import Effect, OnBins, OnTemplate, OnYield, Sides
from likespec.model.modifiers.registry import effects_of
from likespec.report.tables import Table, is_long
from likespec.review.hidden_data import blind_part
from likespec.review.reach import Touch
from likespec.review.words import listed, percent
from likespec.spec.types import NOISE, Channel, Component, Spec

_NOTICEABLE = 0.005  # a smaller relative variation is not worth calling one-sided
_HUGE = 2.0  # as a factor, either way
_LARGE_SIMULATION_ERROR = 0.2  # of a bin's expected count
_MOST_OF_A_KIND = 20  # in a table that is too long to read
_ORDER = (
    *("blind channel", "unused parameter", "negative template", "nothing expected", "empty template", "no events"),
    *("left-out events", "large simulation error", "huge variation", "one-sided variation", "noisy variation"),
    "variation without effect",
)


class Flag(NamedTuple):
    kind: str
    subject: str
    detail: str
    size: float = 0.0  # of several with one kind and subject, the largest is shown


def flags_of(spec: Spec, likelihood: Likelihood, touches: Mapping[str, list[Touch]]) -> list[Flag]:
    flags = [
        Flag("unused parameter", name, "no channel depends on it") for name in spec.parameters if not touches[name]
    ]
    values = likelihood.parameters.by_name(likelihood.parameters.start)
    expected = _expected_counts(likelihood)
    with np.errstate(all="ignore"):
        for channel in spec.channels.values():
            flags += _data_flags(channel)
            if channel.bin_count:
                flags += _bin_flags(channel, expected[channel.name], values)
            for component in channel.components:
                flags += _component_flags(component, f"{component.name} in {channel.name}", values)
    return sorted(flags, key=lambda flag: _ORDER.index(flag.kind))


def flag_table(flags: list[Flag], full: bool) -> Table:
    alike: dict[Any, list[Flag]] = {}
    for flag in flags:
        alike.setdefault(flag if full else flag[:2], []).append(flag)
    shown = []
    for group in alike.values():
        flag = max(group, key=lambda flag: flag.size)
        shown.append(flag._replace(detail=flag.detail + f"; and {len(group) - 1} more" * (len(group) > 1)))
    if is_long(shown) and not full:
        shown = [flag for _, group in groupby(shown, lambda flag: flag.kind) for flag in _largest(list(group))]
    return Table(("what", "of", "detail"), [flag[:3] for flag in shown])


def _largest(flags: list[Flag]) -> list[Flag]:
    if len(flags) <= _MOST_OF_A_KIND:
        return flags
    rest = Flag(flags[0].kind, f"{len(flags) - _MOST_OF_A_KIND:,} more", "explain --full lists all")
    return [*sorted(flags, key=lambda flag: -flag.size)[:_MOST_OF_A_KIND], rest]


def _bins(mask: Mask) -> str:
    return f"bin{'s' * bool(mask.sum() > 1)} {listed(np.flatnonzero(mask))}"


def _expected_counts(likelihood: Likelihood) -> dict[str, Floats]:
    """In every bin, and NaN in those that are not fitted."""
    start = likelihood.parameters.start
    with np.errstate(all="ignore"):
        return {name: rates for term in likelihood.terms for name, rates in term.expected_counts(start).items()}


def _data_flags(channel: Channel) -> Iterator[Flag]:
    if channel.blind:
        yield Flag("blind channel", channel.name, "its data are not read, and Asimov data stand in")
        return
    if part := blind_part(channel):
        yield Flag("blind channel", channel.name, f"Asimov data stand in for {part}")
    if channel.left_out:
        yield Flag("left-out events", channel.name, f"{channel.left_out:,} outside the range")
    if (is_empty := kind_of(open_part(channel)).empty_bins()).any():
        yield Flag("no events", channel.name, f"the data have empty {_bins(is_empty)}")


def _bin_flags(channel: Channel, expected: Floats, values: Mapping[str, Any]) -> Iterator[Flag]:
    if (expected <= 0).any():
        yield Flag("nothing expected", channel.name, f"in {_bins(expected <= 0)}")
    variance = np.zeros(channel.bin_count)
    for component in channel.components:
        for errors in (component.errors, *(effect.errors for effect in OnBins.among(effects_of(component)))):
            variance += 0 if errors is None else (evaluate(component.scale, values) * errors) ** 2
    relative = np.where(expected > 0, np.sqrt(variance) / expected, 0)
    if (is_large := relative > _LARGE_SIMULATION_ERROR).any():
        detail = f"up to {relative.max():.0%} of the expected count, in {_bins(is_large)}"
        yield Flag("large simulation error", channel.name, detail)


def _component_flags(component: Component, place: str, values: Mapping[str, Any]) -> Iterator[Flag]:
    template = component.template
    contents = component.shape.arguments.get("contents", np.ones(1)) if component.shape else np.ones(1)
    nominal = contents if template is None else np.atleast_1d(evaluate(template, values))
    if (nominal < 0).any():
        yield Flag("negative template", place, f"in {_bins(nominal < 0)}")
    if component.role == "background" and template and not template.symbols and (nominal == 0).any():
        yield Flag("empty template", place, f"in {_bins(nominal == 0)}")
    acting = {name for modifier in component.modifiers for name in modifier.nuisances}
    for step in component.steps:
        if step.action == NOISE and step.systematic in acting:
            yield Flag("noisy variation", step.systematic, f"shape of {place}: mostly simulation noise")
    for effect in (part for whole in effects_of(component) for part in whole.in_parts()):
        if sides := effect.sides(nominal):
            yield from _variation_flags(effect, sides, place)
            if isinstance(effect, OnTemplate):
                yield from _negative_sides(effect, sides, place)


def _negative_sides(effect: Effect, sides: Sides, place: str) -> Iterator[Flag]:
    for side, templates in (("up", sides.up), ("down", sides.down)):
        is_negative = (templates < 0) & (sides.nominal >= 0)
        for row in np.flatnonzero(is_negative.any(axis=1)):
            yield Flag("negative template", effect.systematics[row], f"'{side}' of {place}, {_bins(is_negative[row])}")


def _variation_flags(effect: Effect, sides: Sides, place: str) -> Iterator[Flag]:
    (up, down, nominal), names, sort = sides, effect.systematics, effect.modifier.kind
    ups, downs = (np.where(nominal > 0, side / nominal, 1) for side in (up, down))
    reach = np.maximum(abs(ups - 1), abs(downs - 1))
    is_huge = (np.maximum(ups, downs) > _HUGE) | (np.minimum(ups, downs) < 1 / _HUGE)
    # A side that changes nothing in one bin is chance, but in all of them it is a missing variation.
    lacks_a_side = ((ups == 1).all(axis=1) | (downs == 1).all(axis=1))[:, None]
    agree = ((ups - 1) * (downs - 1) > 0) & (np.minimum(abs(ups - 1), abs(downs - 1)) > _NOTICEABLE)
    is_one_sided = agree | (lacks_a_side & (reach > _NOTICEABLE))
    for kind, applies in (("huge variation", is_huge), ("one-sided variation", is_one_sided)):
        for row in np.flatnonzero(applies.any(axis=1)):
            worst = np.argmax(reach[row] * applies[row])
            at = "" if isinstance(effect, OnYield) else f", bin {worst}"
            detail = f"{sort} of {place}{at}: up {percent(ups[row, worst])}, down {percent(downs[row, worst])}"
            yield Flag(kind, names[row], detail, reach[row, worst])
    for row in np.flatnonzero(((up == nominal) & (down == nominal)).all(axis=1)):
        yield Flag("variation without effect", names[row], f"{sort} of {place}")
