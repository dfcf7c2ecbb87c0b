"""From a Spec to its Likelihood."""

import itertools
from collections.abc import Collection, Sequence

import numpy as np

from likespec.model.channels.kinds.registry import kind_of
from likespec.model.choices import discrete_in, switched_terms
from likespec.model.constraints import constraint_terms
from likespec.model.likelihood import Likelihood
from likespec.model.parameters import ParameterTable
from likespec.model.penalties import penalty_terms
from likespec.model.term import Term
from likespec.model.weight_errors import WeightErrors
from likespec.problems import Problems
from likespec.spec.types import Channel, Spec


def build_likelihood(spec: Spec, channels: Collection[str] | None = None) -> Likelihood:
    """The likelihood of these channels, or of all, with every constraint term."""
    table = ParameterTable(spec.parameters.values())
    chosen = [channel for name, channel in spec.channels.items() if channels is None or name in channels]
    terms = _channel_terms([channel for channel in chosen if not channel.blind], table)
    if blind := [channel for channel in chosen if channel.blind]:
        terms += _blind_terms(blind, table)
    penalties = penalty_terms(spec.penalties.values(), table, terms if len(chosen) < len(spec.channels) else None)
    if len(chosen) == 1 and not (table.is_constrained.any() or penalties):
        terms[0].stand_alone()
    if any(channel.weighting for channel in chosen):
        terms.append(WeightErrors(chosen, terms, table))
    return Likelihood(table, [*terms, *constraint_terms(table, spec.correlations), *penalties])


def _channel_terms(channels: Sequence[Channel], table: ParameterTable) -> list[Term]:
    kinds = sorted(map(kind_of, channels), key=lambda kind: not kind.is_pooled())
    neighbours = itertools.groupby(kinds, lambda kind: (kind.builder(), discrete_in(kind.channel, table)))
    return [
        term for (build, _), alike in neighbours for term in switched_terms([k.channel for k in alike], table, build)
    ]


def _blind_terms(channels: Sequence[Channel], table: ParameterTable) -> list[Term]:
    """Terms whose data are the Asimov data at the spec's values."""
    problems = Problems()
    for channel in channels:
        if kind_of(channel).has_relative_yields():
            message = f"the channel '{channel.name}' is blind and not extended, so its number of events is not known"
            problems.add(channel.place, message, "make it extended, with yields that give the expected number")
    problems.raise_any()
    terms = _channel_terms(channels, table)
    with np.errstate(all="ignore"):
        for term in terms:
            term.observed = term.asimov(table.start)
            if fault := term.fault(table.start, term.observed):
                hint = "the Asimov data of a blind channel are made at the spec's values"
                problems.add(fault.place, fault.message, hint)
    problems.raise_any()
    names = ", ".join(f"'{channel.name}'" for channel in channels)
    subject = f"channel {names} is" if len(channels) == 1 else f"channels {names} are"
    terms[0].notes += (f"{subject} blind: Asimov data at the spec's values stand in",)
    return terms
