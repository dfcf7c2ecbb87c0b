"""From a Spec to its Likelihood."""

import itertools
from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from likespec.arrays import Floats
from likespec.model.channels.kinds.registry import kind_of
from likespec.model.choices import Builder, discrete_in, switched_terms
from likespec.model.constraints import constraint_terms
from likespec.model.likelihood import Likelihood
from likespec.model.parameters import ParameterTable
from likespec.model.penalties import penalty_terms
from likespec.model.rounding import NEAR_A_KINK, Rewrite, Rounded, kinks_in
from likespec.model.term import Term
from likespec.model.weight_errors import WeightErrors
from likespec.problems import Problems, listed
from likespec.spec.choices import with_expressions
from likespec.spec.types import Channel, Spec


def build_likelihood(spec: Spec, channels: Collection[str] | None = None, with_validation: bool = False) -> Likelihood:
    """The likelihood of these channels, or of all, with every constraint term.

    Validation channels have terms only for what describes the whole model or draws data from it.
    """
    table = ParameterTable(spec.parameters.values())
    candidates = [channel for channel in spec.channels.values() if with_validation or not channel.validation]
    chosen = [channel for channel in candidates if channels is None or channel.name in channels]
    terms = _terms(spec, chosen, table)
    penalties = penalty_terms(spec.penalties.values(), table, terms if len(chosen) < len(candidates) else None)
    if len(chosen) == 1 and not (table.is_constrained.any() or penalties):
        terms[0].stand_alone()
    if any(channel.weighting for channel in chosen):
        terms.append(WeightErrors(chosen, terms, table))
    return Likelihood(table, [*terms, *constraint_terms(table, spec.correlations), *penalties])


def validation_terms(spec: Spec, table: ParameterTable) -> list[Term]:
    return _terms(spec, [channel for channel in spec.channels.values() if channel.validation], table)


def _terms(spec: Spec, channels: Sequence[Channel], table: ParameterTable) -> list[Term]:
    problems, hiding = Problems(), [channel for channel in channels if channel.hides_data]
    for channel in hiding:
        if kind_of(channel).has_relative_yields():
            message = f"the channel '{channel.name}' is blind and not extended, so its number of events is not known"
            problems.add(channel.place, message, "make it extended, with yields that give the expected number")
    problems.raise_any()
    terms = _channel_terms([channel for channel in channels if not channel.blind], table)
    if blind := [channel for channel in hiding if channel.blind]:
        terms += _blind_terms(blind, table, table.replaced(table.start, spec.stand_in or {}))
    if hiding:
        terms[-1].notes += (_note_on_blinding(hiding, bool(spec.stand_in)),)
    return terms


def _note_on_blinding(channels: Sequence[Channel], is_fitted: bool) -> str:
    names, wholes = listed(channel.name for channel in channels), [channel.blind for channel in channels]
    subject = f"channel {names} is" if len(channels) == 1 else f"channels {names} are"
    extent = "" if all(wholes) else ", wholly or in part" if any(wholes) else " in part"
    source = "the fit to the open data" if is_fitted else "the spec's values"
    return f"{subject} blind{extent}: Asimov data at {source} stand in"


def _channel_terms(channels: Sequence[Channel], table: ParameterTable) -> list[Term]:
    kinds = sorted(map(kind_of, channels), key=lambda kind: not kind.is_pooled())
    neighbours = itertools.groupby(kinds, lambda kind: (kind.builder(), discrete_in(kind.channel, table)))
    return [
        term
        for (build, _), alike in neighbours
        for term in switched_terms([kind.channel for kind in alike], table, partial(_with_rounding, build))
    ]


def _with_rounding(build: Builder, channels: Sequence[Channel], table: ParameterTable) -> list[Term]:
    """A kink that several parameters share needs rounding. In that of a single one, a fit just holds it."""
    terms = list(build(channels, table))
    for number, term in enumerate(terms):
        kinks = [kink for kink in kinks_in(term.formulas(), table) if not (kink.is_bulk and term.breaks)]
        if any(len(kink.symbols) > 1 for kink in kinks):
            term.rounded = Rounded(
                kinks, table, partial(_rewritten, build, tuple(channels), table, number), NEAR_A_KINK
            )
    return terms


def _rewritten(
    build: Builder, channels: tuple[Channel, ...], table: ParameterTable, number: int, rewrite: Rewrite
) -> Term:
    return list(build(with_expressions(channels, rewrite), table))[number]


def _blind_terms(channels: Sequence[Channel], table: ParameterTable, point: Floats) -> list[Term]:
    """Terms whose data are the Asimov data at a point."""
    terms, problems = _channel_terms(channels, table), Problems()
    with np.errstate(all="ignore"):
        for term in terms:
            term.observed = term.asimov(point)
            if fault := term.fault(point, term.observed):
                hint = (
                    "until the open data are fitted, the Asimov data of a blind channel are made at the spec's values"
                )
                problems.add(fault.place, fault.message, hint)
    problems.raise_any()
    return terms
