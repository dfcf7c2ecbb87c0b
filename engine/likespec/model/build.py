"""From a Spec to its Likelihood."""

from collections.abc import Collection, Sequence

import numpy as np

from likespec.model.channels.binned import MultinomialBins, PoissonBins
from likespec.model.channels.binomial import Binomial
from likespec.model.channels.event_group import grouped
from likespec.model.channels.measurements import gaussian_term
from likespec.model.channels.unbinned import Events
from likespec.model.likelihood import Likelihood
from likespec.model.parameters import ParameterTable
from likespec.model.pulls import pull_terms
from likespec.model.term import Term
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
    """The likelihood of these channels, or of all, with every pull term."""
    table = ParameterTable(spec.parameters.values())
    chosen = [channel for name, channel in spec.channels.items() if channels is None or name in channels]
    is_alone = len(chosen) == 1 and not table.has_pull_term.any()
    terms = _channel_terms([channel for channel in chosen if not channel.blind], table, is_alone)
    blind = _channel_terms([channel for channel in chosen if channel.blind], table, is_alone)
    terms += [_blinded(term, table) for term in blind]
    return Likelihood(table, [*grouped(terms), *pull_terms(table, spec.correlations)])


def _channel_terms(channels: Sequence[Channel], table: ParameterTable, is_alone: bool) -> list[Term]:
    terms: list[Term] = []
    poisson: list[BinnedChannel | CountingChannel] = []
    for channel in channels:
        match channel:
            case BinnedChannel(extended=False):
                terms.append(MultinomialBins(channel, table))
            case BinnedChannel() | CountingChannel():
                poisson.append(channel)
            case UnbinnedChannel():
                terms.append(Events(channel, table))
            case GaussianChannel():
                terms.append(gaussian_term(channel, table, is_alone))
            case BinomialChannel():
                terms.append(Binomial(channel, table))
    return [PoissonBins(poisson, table), *terms] if poisson else terms


def _blinded(term: Term, table: ParameterTable) -> Term:
    with np.errstate(all="ignore"):
        term.observed = term.asimov(table.start)
    term.notes += tuple(
        f"channel '{name}' is blind: Asimov data at the spec's values stand in" for name in term.channels
    )
    return term
