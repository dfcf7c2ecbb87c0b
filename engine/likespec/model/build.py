"""From a Spec to its Likelihood."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from likespec.model.channels.binned.templates import CountedChannel
from likespec.model.channels.binned.terms import MultinomialBins, PoissonBins
from likespec.model.channels.binomial import Binomial
from likespec.model.channels.least_squares.choice import gaussian_term
from likespec.model.channels.unbinned.events import Events
from likespec.model.channels.unbinned.group import grouped
from likespec.model.constraints import constraint_terms
from likespec.model.likelihood import Likelihood
from likespec.model.parameters import ParameterTable
from likespec.model.term import Term
from likespec.problems import Problems
from likespec.spec.types import (
    BinnedChannel,
    BinomialChannel,
    Channel,
    CountingChannel,
    GaussianChannel,
    Spec,
    UnbinnedChannel,
)


def build_likelihood(spec: Spec, channels: Collection[str] | None = None) -> Likelihood:
    """The likelihood of these channels, or of all, with every constraint term."""
    table = ParameterTable(spec.parameters.values())
    chosen = [channel for name, channel in spec.channels.items() if channels is None or name in channels]
    is_alone = len(chosen) == 1 and not table.is_constrained.any()
    terms = _channel_terms([channel for channel in chosen if not channel.blind], table, is_alone)
    if blind := [channel for channel in chosen if channel.blind]:
        terms += _blind_terms(blind, table, is_alone)
    return Likelihood(table, [*terms, *constraint_terms(table, spec.correlations)])


def _channel_terms(channels: Sequence[Channel], table: ParameterTable, is_alone: bool) -> list[Term]:
    def is_poisson(channel: Channel) -> bool:
        return isinstance(channel, CountingChannel) or (isinstance(channel, BinnedChannel) and channel.extended)

    poisson = [channel for channel in channels if isinstance(channel, CountedChannel) and is_poisson(channel)]
    terms: list[Term] = [PoissonBins(poisson, table)] if poisson else []
    for kind, alike in itertools.groupby((channel for channel in channels if not is_poisson(channel)), type):
        neighbours: list[Any] = list(alike)
        if kind is UnbinnedChannel:
            terms += grouped([Events(channel, table) for channel in neighbours])
        elif kind is GaussianChannel:
            terms += [gaussian_term(channel, table, is_alone) for channel in neighbours]
        else:
            terms += [{BinnedChannel: MultinomialBins, BinomialChannel: Binomial}[kind](c, table) for c in neighbours]
    return terms


def _blind_terms(channels: Sequence[Channel], table: ParameterTable, is_alone: bool) -> list[Term]:
    """Terms whose data are the Asimov data at the spec's values."""
    problems = Problems()
    for channel in channels:
        if isinstance(channel, BinnedChannel | UnbinnedChannel) and not channel.extended:
            message = f"the channel '{channel.name}' is blind and not extended, so its number of events is not known"
            problems.add(channel.place, message, "make it extended, with yields that give the expected number")
    problems.raise_any()
    terms = _channel_terms(channels, table, is_alone)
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
