"""The fit to the open data, whose expectation stands in for the hidden ones; and what a blind parameter hides."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.model.blinding import open_part, with_stand_in
from likespec.model.build import build_likelihood
from likespec.model.choices import alternatives_of
from likespec.model.likelihood import Likelihood
from likespec.model.parameters import ParameterTable
from likespec.model.term import Order
from likespec.problems import InferenceError, InputError, listed
from likespec.spec.blinding import parameter_names
from likespec.spec.types import Channel, Spec
from likespec.stats.study import Setting, Study
from likespec.workers.pool import Workers
from likespec.workers.threads import one_blas_thread

_NUDGE = 1e-3  # of a starting value, at which a slope may happen to be 0
# A name in quotes, or a number other than that of −2 ln L.
_NAME_OR_NUMBER = re.compile(r"('[^' ]*'|−2(?= ln|Δ))|(?<![\w.])[-+−]?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?")


def without_values(text: str, spec: Spec) -> str:
    """A note or a reason without its numbers, if the spec has a blind parameter: any of them might be its value."""
    if not any(parameter.blind for parameter in spec.parameters.values()):
        return text
    return _NAME_OR_NUMBER.sub(lambda found: found[1] or "…", text)


def blind_entries(study: Study) -> Mask:
    """Those whose values the likelihood measures. The others keep the spec's values, which are no secret."""
    if not any(parameter.blind for parameter in study.parameters.declared):
        return np.zeros(len(study.parameters), dtype=bool)
    return study.likelihood.used & np.array([owner.blind is not None for owner in study.parameters.owners])


def revealing_channels(study: Study) -> list[str]:
    """Those whose expectations at the best fit would give a blind parameter away."""
    names = {study.parameters.owners[entry].name for entry in np.flatnonzero(blind_entries(study))}
    if not names or study.setting.is_asimov:
        return []
    return [name for name, channel in study.spec.channels.items() if names & parameter_names(channel)]


def with_stand_ins(spec: Spec) -> Spec:
    """The spec that inferences work on. It has data wherever the spec's own are hidden."""
    blind = [name for name, channel in spec.channels.items() if channel.hides_data]
    if not blind or spec.stand_in is not None:
        return spec
    table = ParameterTable(spec.parameters.values())
    try:
        with np.errstate(all="ignore"), one_blas_thread():
            values, notes = _open_fit(spec, table)
            point = table.replaced(table.start, values)
            channels = {name: with_stand_in(channel, table, point) for name, channel in spec.channels.items()}
            filled = replace(spec, channels=channels, stand_in=values, notes=(*spec.notes, *notes))
            build_likelihood(filled, [name for name, c in channels.items() if c.blind], with_validation=True)
    except (InferenceError, InputError) as error:
        reason = error.problems[0].message if isinstance(error, InputError) else error
        raise InferenceError(
            f"the fit to the open data gives no stand-in data for {listed(blind)}: {without_values(str(reason), spec)}"
        ) from None
    return filled


def has_open_data(spec: Spec, options: Mapping[str, Any]) -> bool:
    return bool(_opened(spec, (spec.channels[name] for name in options.get("channels", spec.channels)))[1])


def on_open_data(spec: Spec, options: Mapping[str, Any]) -> tuple[Spec, Likelihood, Mapping[str, Any]]:
    """The spec, likelihood and options of an inference that leaves the hidden data out, and what only they measure."""
    chosen = [spec.channels[name] for name in options.get("channels", spec.channels)]
    hiding = listed(channel.name for channel in chosen if channel.hides_data and not channel.validation)
    opened, names = _opened(spec, chosen)
    likelihood = build_likelihood(opened, names)
    table, given = likelihood.parameters, options.get("fix", {})
    is_blind = np.array([owner.blind is not None for owner in table.owners], dtype=bool)
    is_named = np.isin(table.names, [*given, *options.get("grid", ())])
    is_open = likelihood.used & ~(table.fixed | table.is_constrained | is_named)
    seen = replace(spec, channels={channel.name: channel for channel in chosen})
    with_signal = _with_hidden_signal(seen, table, _of_interest(spec, table)) & ~is_blind
    is_held = is_open & (with_signal | ~_measured(likelihood, np.zeros_like(is_open)))
    note = f"the hidden data of {hiding} are left out, so this is of the open data alone"
    if is_held.any():
        note += f", with {table.listed(is_held)} held at the spec's value"
    fix = {table.names[entry]: float(table.start[entry]) for entry in np.flatnonzero(is_held)} | given
    return replace(opened, notes=(*spec.notes, note)), likelihood, {**options, "channels": names, "fix": fix}


def _opened(spec: Spec, chosen: Iterable[Channel]) -> tuple[Spec, list[str]]:
    """With the open parts of these channels in their place, and the names of those that have one to fit."""
    channels = {channel.name: open_part(channel) for channel in chosen if not (channel.blind or channel.validation)}
    return replace(spec, channels={**spec.channels, **channels}), list(channels)


def _open_fit(spec: Spec, table: ParameterTable) -> tuple[dict[str, float], list[str]]:
    """The values of the entries that the open data measure."""
    opened, names = _opened(spec, spec.channels.values())
    if not names:
        return {}, []
    likelihood = build_likelihood(opened, names)
    is_held = _of_interest(spec, table)
    with_signal = _with_hidden_signal(spec, table, is_held) & ~is_held & ~table.fixed
    is_measured = _measured(likelihood, is_held) & ~is_held & ~with_signal
    notes = [f"the stand-in data keep the spec's values of {table.listed(with_signal)}, as of the signal's strength"]
    is_discrete = np.isin(np.arange(len(table)), list(table.choices)) & likelihood.used
    if not (is_measured & ~table.fixed | is_discrete).any():
        return {}, notes * bool(with_signal.any())
    # A nuisance stays free even if they lack it, since its constraint term may be correlated with others.
    held = np.flatnonzero(is_held | ~(is_measured | table.is_constrained | is_discrete))
    setting = Setting(opened, likelihood, {"fix": {table.names[entry]: table.start[entry] for entry in held}})
    best = Study(opened, setting, None, Workers()).certified_best()[0].point
    values = {table.names[entry]: float(best[entry]) for entry in np.flatnonzero(is_measured | is_discrete)}
    return values, notes * bool(with_signal.any())


def _of_interest(spec: Spec, table: ParameterTable) -> Mask:
    """The spec's POI, or else those of its inferences. Of a definition, the unconstrained parameters in it."""
    options = [inference.options for inference in spec.inferences.values()]
    names = [spec.poi] if spec.poi else [name for some in options for name in some.get("pois", [some.get("poi")])]
    defined = table.entries_in(spec.definitions[name] for name in names if name in spec.definitions)
    return np.isin(table.names, [name for name in names if name]) | (defined & ~table.is_constrained)


def _with_hidden_signal(spec: Spec, table: ParameterTable, of_interest: Mask) -> Mask:
    """Unconstrained parameters, such as a peak's place and width, that act only on the signal that is being hidden.

    Its tails in the open data do not measure them, and a fit would move the peak onto any fluctuation there.
    """
    sought = {table.owners[entry].name for entry in np.flatnonzero(of_interest)}
    inside: set[str] = set()
    elsewhere: set[str] = set()
    if all(channel.blind or not channel.hides_data for channel in spec.channels.values()):
        return np.zeros(len(table), dtype=bool)
    for channel in spec.channels.values():
        if channel.blind or channel.validation:
            continue
        for part in channel.components if channel.hides_data else [channel]:
            names = parameter_names(part)
            (inside if getattr(part, "role", None) == "signal" and names & sought else elsewhere).update(names)
    only_inside = inside - elsewhere
    return np.array([owner.name in only_inside and not owner.choices for owner in table.owners]) & ~table.is_constrained


def _measured(likelihood: Likelihood, is_held: Mask) -> Mask:
    """The entries that move the channels' terms. One that acts only on hidden bins is in those, but moves nothing."""
    table = likelihood.parameters
    channels = Likelihood(table, [term for term in likelihood.terms if term.channels])
    steps = _NUDGE * (np.abs(table.start) + (table.start == 0)) * ~(is_held | table.fixed)
    nudges = np.random.default_rng(0).uniform(0.5, 1, (2, len(table))) * [[1], [-1]]
    points: Floats = np.clip(table.start + steps * nudges, table.lower, table.upper)
    total = channels.evaluate(points, channels.observed, Order.GRADIENT)
    slopes = total.gradient[np.isfinite(total.value)]
    elsewhere = alternatives_of(likelihood).optional  # under other choices than those at the start
    return channels.used & ((slopes != 0).any(axis=0) | (len(slopes) == 0) | elsewhere)
