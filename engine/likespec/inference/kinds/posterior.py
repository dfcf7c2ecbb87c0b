"""The posterior of the parameters, and the evidence of the model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import ndtr

from likespec.arrays import Floats
from likespec.inference.bayesian import checked_posterior, draws_of, notes_on_priors
from likespec.inference.draws import columns_of
from likespec.inference.result import Json, NamedMatrix, Result, result
from likespec.inference.veil import Blindness, Veil
from likespec.model.derived import Derived
from likespec.problems import InferenceError, listed
from likespec.report.gallery import Gallery, Headline
from likespec.report.tables import About, Cell, Estimate, Span, Table, abridged, facts, percent
from likespec.stats.sampling.densities import Flat, Prior
from likespec.stats.sampling.posterior import Posterior
from likespec.stats.sampling.priors import Stated
from likespec.stats.sampling.sampler import Request, Samples, sample
from likespec.stats.sampling.summaries import error_of_mean
from likespec.stats.study import Study
from likespec.stats.toys.engine import seed_or_default

_UNCUT = 4.0  # half widths of the central interval between a blind parameter and the ends of its prior
_MOST_CORRELATED = 200  # parameters; of more, only those without a constraint term


@result
class Marginal:
    """`mean` and `std` are None where the tails are too heavy. Each `_error` is a Monte Carlo error."""

    mean: float | None
    mean_error: float | None
    std: float | None
    std_error: float | None
    median: float
    median_error: float
    lower: float
    lower_error: float
    upper: float
    upper_error: float
    ess: float
    tail_ess: float
    r_hat: float

    def cells(self) -> list[Cell]:
        moments = None if self.mean is None else Estimate(value=self.mean, error=self.std)
        return [moments, Span(self.median, self.lower, self.upper), round(self.ess), f"{self.r_hat:.3f}"]


@result
class Odds:
    probability: Mapping[str, float]
    probability_error: Mapping[str, float]


@result
class PosteriorResult(Result):
    kind: ClassVar[str] = "posterior"
    draws_channels: ClassVar[bool] = True
    blindness: ClassVar[Blindness] = "shifts"
    cl: float
    parameters: Mapping[str, Marginal]
    derived: Mapping[str, Marginal] | None = None
    correlation: NamedMatrix
    choices: Mapping[str, Odds] | None = None
    log_evidence: float | None = None
    log_evidence_error: float | None = None
    samples: int
    chains: int
    divergences: int
    seed: int
    draws: Mapping[str, Any] = field(repr=False, compare=False)  # (chains, draws) of each quantity, as ArviZ takes them
    priors: Mapping[str, Prior] = field(repr=False, compare=False)

    def veiled(self, veil: Veil) -> Self:
        """The evidence goes too, since it holds the prior's density at the true value."""
        parameters = {
            name: self._shifted(name, veil) if name in veil else self.parameters[name] for name in self.parameters
        }
        draws = {name: values for name, values in self.draws.items() if not veil.reveals(name)}
        return veil.only(
            self,
            *("cl", "correlation", "choices", "samples", "chains", "divergences", "seed"),
            parameters=parameters,
            derived=veil.derived(self.derived),
            draws=draws,
            priors={name: prior for name, prior in self.priors.items() if name in draws},
            arrays=columns_of(draws),
        )

    def _shifted(self, name: str, veil: Veil) -> Marginal:
        """A prior that shapes the posterior is a known feature on it, from which the shift could be read."""
        marginal, prior, draws = self.parameters[name], self.priors[name], self.draws[name]
        reach = _UNCUT * np.ptp(np.quantile(draws, ndtr([-1, 1]))) / 2
        if not (isinstance(prior, Flat) and prior.lower + reach < marginal.median < prior.upper - reach):
            raise InferenceError(
                f"the posterior is withheld, since the prior of the blind '{name}' would reveal the shift; make it "
                "flat, with its ends far away"
            )
        places = ("mean", "median", "lower", "upper")
        return replace(marginal, **{place: veil.shifted(name, getattr(marginal, place)) for place in places})

    def tables(self) -> list[Table]:
        heads = ("mean ± std", f"median and {percent(self.cl)} interval", "ESS", "R̂")
        tables = [
            Table((title, *heads), [(About.of(name), *marginal.cells()) for name, marginal in some.items()])
            for title, some in (("parameter", self.parameters), ("derived", self.derived))
            if some
        ]
        for name, odds in (self.choices or {}).items():
            rows = [
                (label, Estimate(value=p, error=odds.probability_error[label] or None))
                for label, p in odds.probability.items()
            ]
            tables.append(Table((f"choice of {name}", "probability"), rows))
        evidence = (
            None
            if self.log_evidence is None
            else Estimate(value=self.log_evidence, error=self.log_evidence_error or None)
        )
        tables.append(facts(("ln evidence", evidence), ("samples", self.samples)))
        return [part for table in tables for part in abridged(table, "first rows", "the JSON has all")]

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.posteriors import add_posterior_figures

        add_posterior_figures(gallery, self.origin, self.draws, self.priors, [*(self.derived or ())], self.cl)

    def headline(self, gallery: Gallery) -> Headline | None:
        if (found := {**self.parameters, **(self.derived or {})}.get(gallery.poi or "")) is None:
            return None if self.log_evidence is None else Headline("ln evidence", self.log_evidence)
        return Headline(gallery.labels.axis(gallery.poi or ""), found.median, ends=(found.lower, found.upper))

    @staticmethod
    def diff_scale(fields: Json, name: str) -> float | None:
        return (fields["upper"] - fields["lower"]) / 2 if name in ("mean", "median", "lower", "upper") else None


def run(
    study: Study,
    priors: Stated | None = None,
    cl: float = 0.6827,
    derived: Sequence[str] = (),
    evidence: bool = False,
    samples: int | None = None,
    seed: int | None = None,
) -> PosteriorResult:
    posterior, seed = checked_posterior(study, priors or {}, derived, evidence), seed_or_default(seed)
    functions = {name: Derived(study.spec.definitions[name], study.parameters) for name in derived}
    levels = np.array([0.5, (1 - cl) / 2, (1 + cl) / 2])
    found = sample(posterior, Request(levels, functions, seed, samples, evidence=evidence))
    study.notes += [*notes_on_priors(posterior, priors or {}, found), *found.notes]
    if not found.has_variance.all():
        heavy = listed(np.array(found.names)[~found.has_variance])
        study.notes.append(f"the tail of {heavy} is too heavy for a mean and a standard deviation; quote the quantiles")
    if (is_unsteady := found.has_variance & ~found.has_std).any():
        heavy = listed(np.array(found.names)[is_unsteady])
        study.notes.append(f"the tail of {heavy} is too heavy to measure a standard deviation; quote the quantiles")
    marginals, (_, chains, length) = dict(zip(found.names, _marginals(found), strict=True)), found.draws.shape
    draws = draws_of(posterior, found)
    log_evidence, log_evidence_error = found.evidence or (None, None)
    return PosteriorResult(
        cl=cl,
        parameters={name: marginals[name] for name in posterior.names},
        derived={name: marginals[name] for name in derived} or None,
        correlation=_correlation(posterior, found),
        choices=dict(_odds(posterior, found)) or None,
        log_evidence=log_evidence,
        log_evidence_error=log_evidence_error,
        samples=chains * length,
        chains=chains,
        divergences=found.divergences,
        seed=seed,
        draws=draws,
        priors=dict(zip(posterior.names, posterior.priors, strict=True)),
        arrays=columns_of(draws),
    )


def _marginals(found: Samples) -> Iterator[Marginal]:
    summary, diagnostics = found.summary, found.diagnostics
    for row, (has_mean, has_std) in enumerate(zip(found.has_variance, found.has_std, strict=True)):
        moments = {"mean": has_mean, "mean_error": has_mean, "std": has_std, "std_error": has_std}
        numbers: dict[str, Any] = {
            name: float(getattr(summary, name)[row]) if is_known else None for name, is_known in moments.items()
        }
        for column, name in enumerate(("median", "lower", "upper")):
            numbers[name] = float(summary.quantiles[row, column])
            numbers[f"{name}_error"] = float(summary.quantile_errors[row, column])
        r_hat, ess, tail_ess = (float(part[row]) for part in diagnostics)
        yield Marginal(**numbers, ess=ess, tail_ess=tail_ess, r_hat=r_hat)


def _correlation(posterior: Posterior, found: Samples) -> NamedMatrix:
    size = len(posterior.names)
    rows = np.arange(size) if size <= _MOST_CORRELATED else np.flatnonzero(~posterior.is_constrained)
    flat: Floats = found.draws[rows].reshape(len(rows), math.prod(found.draws.shape[1:]))
    flat -= found.summary.mean[rows, None]
    flat /= np.where(found.has_variance, found.summary.std, np.nan)[rows, None]
    matrix = flat @ flat.T / flat.shape[1]
    np.fill_diagonal(matrix, 1)
    return NamedMatrix([posterior.names[row] for row in rows], matrix)


def _odds(posterior: Posterior, found: Samples) -> Iterator[tuple[str, Odds]]:
    """The mean of each choice's probability given the other parameters, which scatters less than its frequency."""
    table, rows = posterior.study.parameters, iter(found.probabilities)
    for at in posterior.discrete.tolist() if len(found.probabilities) else ():
        shares = {label: next(rows) for label in table.choices[at].labels}
        errors = {label: float(error_of_mean(share)) for label, share in shares.items()}
        yield (
            table.names[at],
            Odds(probability={label: float(share.mean()) for label, share in shares.items()}, probability_error=errors),
        )
