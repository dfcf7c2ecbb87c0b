"""The priors of a spec's Bayesian inferences, for a person who has to approve them."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from likespec.inference.checked_model import CheckedModel
from likespec.model.term import Order
from likespec.problems import InferenceError
from likespec.report.sections import Section
from likespec.report.tables import Cell, Table
from likespec.review.flags import Flag
from likespec.review.words import listed
from likespec.spec.types import Inference

if TYPE_CHECKING:
    from likespec.stats.sampling.densities import Prior

# An error above this share of a parameter's distance from a bound: a prior that is flat in its square or its logarithm
# would then move the mean by about a fifth of the error.
_LOOSE = 0.2
_BULK_WIDTHS = 2.56  # standard deviations within the central 80% of a normal density
_FROM_CONSTRAINTS = {
    "normal": "a normal term gives that normal density",
    "lognormal": "with a lognormal term, ln θ is normal",
    "poisson": "a Poisson term of a events gives the gamma density of shape a + 1 and rate τ",
}


def _bayesian(model: CheckedModel) -> list[Inference]:
    return [inference for inference in model.spec.inferences.values() if inference.is_bayesian]


def _written(inference: Inference, name: str) -> tuple[str, Mapping[str, float] | str]:
    return next(iter(inference.options.get("priors", {}).get(name, {"default": {}}).items()))


def prior_section(model: CheckedModel) -> Section:
    names, rows = model.whole.parameters.names, list[tuple[Cell, ...]]()
    for inference in _bayesian(model):
        alike: dict[tuple[str, str, str], list[str]] = {}
        for entry, prior in model.loose_priors(inference).items():
            family, given = _written(inference, names[entry])
            words = {"default": "flat, by default", "uniform": "flat", "log_uniform": "∝ 1/θ", "formula": f"∝ {given}"}
            density = words.get(family) or "normal({mean:g}, {sigma:g})".format_map(given)  # type: ignore[arg-type]
            cells = density, f"[{prior.lower:g}, {prior.upper:g}]", "" if prior.is_proper else "improper"
            alike.setdefault(cells, []).append(names[entry])
        rows += [(inference.name, listed(some, 4), *cells) for cells, some in alike.items()]
    families = dict.fromkeys(p.term.family for p in model.spec.parameters.values() if p.term)
    paragraphs = ["Each prior is cut at its parameter's bounds, and then normalised."]
    paragraphs += (
        [f"For a nuisance, {'; '.join(_FROM_CONSTRAINTS[family] for family in families)}."] if families else []
    )
    paragraphs += ["Choices have equal weights, and no penalty."] * bool(model.whole.parameters.choices)
    paragraphs += ["The penalties multiply the prior by exp(−penalty/2)."] * bool(model.spec.penalties)
    table = Table(("inference", "parameter", "prior", "within", ""), rows)
    return Section("Priors", paragraphs if _bayesian(model) else [], [table])


def prior_flags(model: CheckedModel) -> Iterator[Flag]:
    """Flat priors that a result leans on. No fit is made: errors are those expected at the spec's values."""
    table = model.whole.parameters
    for inference in _bayesian(model):
        priors = model.loose_priors(inference)
        errors = _expected_errors(model, inference, priors)
        for (entry, prior), error in zip(priors.items(), errors, strict=True):
            name, start = table.names[entry], table.start[entry]
            if _written(inference, name)[0] not in ("default", "uniform"):
                continue
            if inference.kind == "limit" and name == inference.options.get("poi", model.spec.poi):
                yield Flag(
                    "flat prior", name, f"the limit '{inference.name}' would differ if it were flat in another power"
                )
            elif not error < _LOOSE * min(start - prior.lower, prior.upper - start):
                yield Flag(
                    "flat prior", name, f"'{inference.name}' leans on it: the data measure it to only ±{error:.2g}"
                )
            elif inference.options.get("evidence"):
                yield Flag("flat prior", name, f"the evidence of '{inference.name}' goes as 1 over its width")


@np.errstate(all="ignore")
def _expected_errors(model: CheckedModel, inference: Inference, priors: Mapping[int, "Prior"]) -> list[float]:
    """From the data, the constraint terms, and the widths of the priors that are not flat."""
    entries = list(priors)
    likelihood = model.likelihood_of(inference)
    table = likelihood.parameters
    varied = np.union1d(entries, np.flatnonzero(table.is_constrained & ~table.fixed)).astype(int)
    try:
        total = likelihood.evaluate(table.start[None], likelihood.asimov(table.start), Order.GAUSS_NEWTON)
        hessian = total.hessian.among(varied)[0]
        for at, (entry, prior) in zip(np.searchsorted(varied, entries), priors.items(), strict=True):
            if _written(inference, table.names[entry])[0] in ("normal", "formula") and prior.is_proper:
                hessian[at, at] += (_BULK_WIDTHS / np.ptp(prior.bulk)) ** 2
        scale = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), np.finfo(float).eps ** 2))
        # The ridge gives what the data do not measure a huge error, and leaves the others theirs.
        inverse = np.linalg.inv(np.nan_to_num(hessian / np.outer(scale, scale)) + 1e-12 * np.eye(len(scale)))
    except (InferenceError, np.linalg.LinAlgError):
        return [np.inf] * len(entries)
    return list((np.sqrt(np.abs(inverse.diagonal())) / scale)[np.searchsorted(varied, entries)])
