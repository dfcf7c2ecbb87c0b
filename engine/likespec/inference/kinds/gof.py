"""Goodness of fit: the likelihood ratio to the saturated model, or for events their counts in cells."""

from dataclasses import field
from functools import partial
from typing import ClassVar

import numpy as np
from scipy.special import chdtr, chdtrc

from likespec.arrays import Floats, Mask
from likespec.inference.result import result
from likespec.inference.toy_result import MethodResult, drawn, p_value_fields, p_value_label, with_error
from likespec.inference.veil import Blindness
from likespec.model.constraints import priors
from likespec.problems import InferenceError
from likespec.report.gallery import Gallery, Headline
from likespec.report.tables import Table, facts
from likespec.stats.method import Plan, Verdict, by_deviance, choose
from likespec.stats.neyman.belt import EXACT_NOTE
from likespec.stats.study import Study
from likespec.stats.toys.engine import Statistic
from likespec.stats.toys.outcomes import all_outcomes, log_probabilities
from likespec.stats.toys.statistics import Deviance, deviance_at
from likespec.stats.toys.tails import toy_tail
from likespec.stats.toys.weighted import Distributions, WeightedDistribution, plain_summary

_FITS_WITH_EVENTS = 3  # a toy's fit, and as much twice over for the expectations in its cells


@result
class GofResult(MethodResult):
    kind: ClassVar[str] = "gof"
    blindness: ClassVar[Blindness] = "profiles"
    takes_stand_ins: ClassVar[bool] = False  # they agree with the model by construction
    statistic: float
    dof: int | None  # None with unbinned channels, where the statistic is no deviance
    p_value: float
    p_value_error: float | None = None  # Monte Carlo error
    p_value_is_bound: bool | None = None  # too few toys reached the data, so the p-value is an upper bound
    distributions: Distributions | None = field(default=None, repr=False)  # of the deviance

    @property
    def _statistic_name(self) -> str:
        return "largest discrepancy" if self.dof is None else "deviance"

    def tables(self) -> list[Table]:
        p_value = (p_value_label(self.p_value_is_bound), with_error(self.p_value, self.p_value_error))
        return [facts((self._statistic_name, self.statistic), ("degrees of freedom", self.dof), p_value)]

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.distributions import statistic_plot

        if found := self.distributions:
            formulas = {"best fit": partial(chdtr, self.dof)} if self.dof and self.dof > 0 else {}
            gallery.add("toys", statistic_plot(found, formulas, self._statistic_name.capitalize(), self.method))

    def headline(self, gallery: Gallery) -> Headline:
        return Headline("p-value", self.p_value)


def run(study: Study, method: str = "auto", toys: int | None = None, seed: int | None = None) -> GofResult:
    likelihood, free = study.likelihood, study.objective.free
    if not (likelihood.has_deviance and likelihood.is_reweighted):  # IRLS has χ² with its final weights
        study.require_likelihood("goodness of fit")
    unbinned = [name for term in likelihood.terms if term.measurements is None for name in term.channels]
    if unbinned and method == "asymptotic":
        raise InferenceError(
            f"channel '{unbinned[0]}' has no saturated model to compare with, so no formula gives its goodness of fit; "
            "use 'method: toys'"
        )
    best, covariance = study.certified_best()
    # A fixed nuisance that sits on its auxiliary observation, as that of an empty bin does, measures nothing.
    centre, _ = priors(study.parameters)
    silent = ~free & (best.point == centre)
    if unbinned:
        return _with_events(study, best.point, silent, method, toys, seed)
    dof = likelihood.measurements - int(silent.sum()) - int(study.objective.free_at(best.point).sum())
    if dof < 1 and (method == "asymptotic" or not likelihood.penalties):
        raise InferenceError("the model has as many free parameters as there are measurements, so it fits any data")
    statistic = max(float(deviance_at(best.objective, best.point[None], np.array([best.value]))[0]), 0.0)
    verdict = partial(by_deviance, study, best.point, covariance.root, dof)
    plan = choose(study, np.empty(0, dtype=int), method, toys, seed, verdict, fits=1)
    if not plan.uses_toys:
        return GofResult(method="asymptotic", statistic=statistic, dof=dof, p_value=float(chdtrc(dof, statistic)))
    deviance = Deviance(silent)
    if distribution := _exact_distribution(study, deviance, best.point):
        p, summary = float(np.exp(distribution.log_tail(0, statistic))), distribution.summary(["best fit"], statistic)
        return GofResult(
            method="exact", statistic=statistic, dof=dof, p_value=p, p_value_error=0.0, distributions=summary
        )
    return _from_toys(study, deviance, best.point, statistic, dof, plan)


def _with_events(
    study: Study, point: Floats, silent: Mask, method: str, toys: int | None, seed: int | None
) -> GofResult:
    from likespec.stats.toys.event_agreement import EventAgreement

    verdict = partial(Verdict, False, "there are none for an unbinned channel")
    plan = choose(study, np.empty(0, dtype=int), method, toys, seed, verdict, _FITS_WITH_EVENTS)
    agreement = EventAgreement(study, point, silent)
    statistic, worst = agreement.observed(study.objective, point)
    study.notes.append(f"the largest discrepancy is in {worst}")
    return _from_toys(study, agreement, point, statistic, None, plan)


def _from_toys(
    study: Study, of_toys: Statistic, truth: Floats, statistic: float, dof: int | None, plan: Plan
) -> GofResult:
    _, toys, cap, seed = plan
    tail, values = toy_tail(study, of_toys, truth, statistic, toys=toys, seed=seed, stream="gof", cap=cap)
    return GofResult(
        statistic=statistic,
        dof=dof,
        distributions=plain_summary("best fit", values[:, 0], statistic),
        **p_value_fields(tail),
        **drawn(plan, len(values)),
    )


def _exact_distribution(study: Study, deviance: Deviance, truth: Floats) -> WeightedDistribution | None:
    outcomes = all_outcomes(study.objective, truth)
    if outcomes is None or np.isnan(values := deviance(outcomes, truth)[:, 0]).any():
        return None
    study.notes.append(EXACT_NOTE)
    return WeightedDistribution(values, log_probabilities(outcomes, truth), is_exact=True)
