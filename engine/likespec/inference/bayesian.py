"""What a posterior and a Bayesian limit share: the checks of their priors, and the notes on them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node
from likespec.model.choices import alternatives_of
from likespec.model.likelihood import Likelihood
from likespec.problems import InferenceError, Place, listed, mistake
from likespec.spec.types import Inference, Spec
from likespec.stats.sampling.densities import Flat, LogUniform, Prior
from likespec.stats.sampling.posterior import Posterior
from likespec.stats.sampling.priors import Stated, priors_of
from likespec.stats.sampling.sampler import Request, Samples, sample
from likespec.stats.study import Setting, Study

_NEAR_THE_END, _PRESSED = 0.1, 0.02  # of the way from the median to a prior's end; the share of the posterior in that


def _definitions(spec: Spec, names: Iterable[str]) -> list[Node]:
    return [spec.definitions[name] for name in names if name in spec.definitions]


def loose_priors(spec: Spec, inference: Inference, likelihood: Likelihood) -> dict[int, Prior]:
    """Those of the entries that an inference varies and no constraint term holds, found without a fit."""
    table, options = likelihood.parameters, inference.options
    held = {name: value for name, value in options.get("fix", {}).items() if not isinstance(value, str)}
    held = {name: held.get(name, table.start[table.index[name]]) for name in options.get("fix", {})}
    setting = Setting(spec, likelihood, {"fix": held})
    objective, lower = setting.objective, table.lower.copy()
    governed = alternatives_of(likelihood).governed_by(objective.open_choices)
    poi = options.get("poi", spec.poi)
    reported = _definitions(spec, [poi] if inference.kind == "limit" else options.get("derived", ()))
    is_idle = setting.idle & ~table.fixed & table.entries_in(reported)
    is_varied = objective.free_at(setting.start) | objective.free & governed | is_idle
    entries = np.flatnonzero(is_varied & ~table.is_constrained)
    if inference.kind == "limit" and poi in table.index:
        lower[table.index[poi]] = max(lower[table.index[poi]], 0)
    try:
        priors = priors_of(table, options.get("priors", {}), entries, lower, {})
    except InferenceError as error:
        raise mistake(inference.place, str(error)) from None
    with np.errstate(all="ignore"):
        improper = [entry for entry, prior in zip(entries.tolist(), priors, strict=True) if not prior.is_proper]
    optional = [entry for entry in improper if governed[entry]]
    _require_proper(
        [table.names[e] for e in improper],
        [table.names[e] for e in optional],
        options.get("evidence", False),
        likelihood,
        inference.place,
    )
    return dict(zip(entries.tolist(), priors, strict=True))


def _require_proper(
    improper: list[str], optional: list[str], evidence: bool, likelihood: Likelihood, place: Place
) -> None:
    hint = "give it both bounds, or a proper prior under 'priors'"
    if optional:
        raise mistake(
            place, f"only some choices use {listed(optional)}, whose prior is improper, so they cannot be weighed", hint
        )
    if improper and evidence:
        raise mistake(place, f"the prior of {listed(improper)} is improper, so there is no evidence", hint)
    if evidence and likelihood.penalties:
        hint = "write the penalty as a constraint term or a prior"
        raise mistake(place, "penalties act as a prior that is not normalised, so there is no evidence", hint)


def checked_posterior(
    study: Study, stated: Stated, reported: Iterable[str], evidence: bool = False, is_nonnegative: bool = False
) -> Posterior:
    """A spec's inferences were checked as it was read, but a call from Python is checked here."""
    posterior = Posterior(study, stated, is_nonnegative, _definitions(study.spec, reported))
    is_improper = np.array([not prior.is_proper for prior in posterior.priors], dtype=bool)
    improper, optional = (
        np.array(posterior.names)[some].tolist() for some in (is_improper, is_improper & posterior.is_optional)
    )
    _require_proper(improper, optional, evidence, study.likelihood, Place("priors"))
    return posterior


def notes_on_priors(posterior: Posterior, stated: Stated, found: Samples) -> Iterator[str]:
    names, table = posterior.names, posterior.study.parameters
    is_default = [
        table.owners[entry].constraint is None and table.names[entry] not in stated for entry in posterior.entries
    ]
    if any(is_default):
        yield f"no prior is given for {listed(np.array(names)[is_default])}, so it is flat within the bounds"
    if idle := [name for name in stated if name not in names]:
        yield f"the prior of {listed(idle)} plays no part, since this inference does not vary that"
    if posterior.is_idle.any():
        yield f"a reported quantity uses {table.listed(posterior.is_idle)}, so here that follows its prior"
    if posterior.is_optional.any():
        optional = listed(np.array(names)[posterior.is_optional])
        yield f"only some choices use {optional}; under the others it follows its prior"
    if posterior.likelihood.penalties:
        yield "the penalties act as a further prior, exp(−penalty/2)"
    for name, prior, draws in zip(names, posterior.priors, found.draws, strict=False):
        if isinstance(prior, Flat | LogUniform):
            scale = np.log if isinstance(prior, LogUniform) else np.asarray
            values = scale(draws)
            median = np.median(values)
            for end in (prior.lower, prior.upper):
                if (
                    end
                    and np.isfinite(end)
                    and np.mean((scale(end) - values) / (scale(end) - median) < _NEAR_THE_END) > _PRESSED
                ):
                    yield f"the posterior of '{name}' reaches its prior's end at {end:g}, so results depend on that"


class UpperLimit(NamedTuple):
    value: float
    error: float  # Monte Carlo error
    draws: dict[str, Floats]  # (chains, draws) of each quantity
    priors: dict[str, Prior]


def upper_limit(study: Study, stated: Stated, cl: float, samples: int | None, seed: int) -> UpperLimit:
    """The quantile of the posterior in which the parameter of interest is at 0 or above."""
    posterior, poi = checked_posterior(study, stated, [study.poi_name], is_nonnegative=True), study.poi_name
    derived = {poi: posterior.positive} if posterior.positive else {}
    found = sample(posterior, Request(np.array([cl]), derived, seed, samples, limit_on=poi))
    study.notes += [*notes_on_priors(posterior, stated, found), *found.notes]
    row, priors = found.names.index(poi), dict(zip(posterior.names, posterior.priors, strict=True))
    value, error = (float(part[row, 0]) for part in (found.summary.quantiles, found.summary.quantile_errors))
    return UpperLimit(value, error, draws_of(posterior, found), priors)


def draws_of(posterior: Posterior, found: Samples) -> dict[str, Any]:
    """Those of a discrete parameter are numbers or names, as its choices are."""
    table, draws = posterior.study.parameters, dict(zip(found.names, found.draws, strict=True))
    for at, values in zip(posterior.discrete.tolist(), found.choices, strict=False):
        choices = table.choices[at]
        draws[table.names[at]] = values if choices.is_numeric else np.array(choices.labels)[values.astype(int)]
    return draws
