"""The choice between asymptotic formulas and toys. docs/toys.md gives the measurements behind its thresholds."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.fisher import moving_steps
from likespec.fit.search.landscape import landscape_of
from likespec.model import poisson
from likespec.model.term import Evaluation, Order, Term, TermData
from likespec.numerics.covariance import Root
from likespec.problems import InferenceError
from likespec.stats.expected import expected_data
from likespec.stats.interest import function_named
from likespec.stats.irregularity import (
    bent_definition,
    competing_choice,
    competing_valley,
    dead_end,
    irregularity,
    moving_step,
    near_bounds,
)
from likespec.stats.profile import tested_parameters
from likespec.stats.study import Study
from likespec.stats.toys.engine import seed_or_default
from likespec.stats.toys.tails import affordable_toys, fit_cost, most_toys

LEAST_FOR_LIMITS = 100  # effective events
LEAST_FOR_SIGNIFICANCE = 25
LEAST_FOR_INTERVALS = 25
_LEAST_FOR_A_PARAMETER = 25  # events or rows; then a 68% interval covers at least 67%
_LEAST_IN_A_BIN = 10
_MOST_DEVIANCE_SHIFT = 0.1  # in standard deviations of χ²
_MOST_REWEIGHTING = 0.3  # of those, by which a parameter's error may change χ² through σ; it adds 4% to the width
_FITS_FOR_A_SCAN = 50  # what the search for other minima costs along one parameter
_AUTO_WORK = 3e7  # in the units of `fit_cost`; about half a minute of one core
_UNASKED_WORK = 4e9  # about an hour, which nobody should have to wait without having asked for it
_FEWEST_TOYS = 4000  # however slow they are; they give a limit to about 1%
_AS_GOOD_AS_NORMAL = 1e5  # effective events; a note does not quote a larger number
_NO_SKEW = 1e-9  # of the variance; a smaller third cumulant is rounding


class Verdict(NamedTuple):
    holds: bool  # whether the asymptotic formulas do
    reason: str


class Plan(NamedTuple):
    uses_toys: bool
    toys: int | None  # as asked for
    cap: int
    seed: int


def choose(
    study: Study,
    tested: Indices,
    method: str,
    toys: int | None,
    seed: int | None,
    verdict: Callable[[], Verdict],
    fits: int = 2,
    is_test: bool = True,
) -> Plan:
    """Settle `method`, and for `auto` note the reason. `fits` is the number of fits that each toy would need.

    Unless it `is_test`, the answer is a region, which may be that of the penalised likelihood.
    """
    if method == "asymptotic":
        _refuse_steps(study, tested)
    if method == "asymptotic" and (toys or seed is not None):
        study.notes.append("'toys' and 'seed' have no effect with 'method: asymptotic'")
    seed, objective = seed_or_default(seed), study.objective
    suspects = landscape_of(study.likelihood).suspects & objective.holding(list(objective.grid)).free
    fits *= 1 + _FITS_FOR_A_SCAN * int(suspects.sum())
    if method != "auto":
        return Plan(method == "toys", toys, most_toys(study.objective, fits), seed)
    is_biased = is_test and study.likelihood.penalties
    holds, reason = Verdict(False, "a penalty changes the distribution of the statistic") if is_biased else verdict()
    if not (holds or toys) and fit_cost(objective) * fits * _FEWEST_TOYS > _UNASKED_WORK:
        raise InferenceError(
            f"the asymptotic formulas cannot be trusted, since {reason}, and toys of this model take hours; write "
            "'method: toys' to run them, or 'method: asymptotic' to accept the formulas"
        )
    study.notes.append(f"asymptotic formulas were {'chosen' if holds else 'not trusted'}: {reason}")
    return Plan(not holds, toys, max(affordable_toys(study.objective, fits, _AUTO_WORK), _FEWEST_TOYS), seed)


def _refuse_steps(study: Study, tested: Indices) -> None:
    """The formulas are the user's to choose where more events would make them right. Along a step none would."""
    if study.likelihood.moving_steps[tested].any():
        steps = tested[moving_steps(study.objective, study.best().point)[tested]]
        if len(steps):
            raise InferenceError(
                f"no asymptotic formula holds, since {study.parameters.listed(steps)} moves a step or an end point of "
                "the model; use 'method: toys'"
            )


def by_regularity(study: Study, tested: Indices, pairs: list[tuple[Floats, Floats]], least: float) -> Verdict:
    """Whether the formulas hold for tests of these parameters that tell each pair of points apart."""
    if reason := competing_choice(study, *(point for pair in pairs for point in pair)):
        return Verdict(False, reason)
    study = study.chosen_at(pairs[0][0]) if pairs else study
    verdict = by_events(study, pairs, least)
    reasons = (irregularity(study, tested, *pair) for pair in pairs if verdict.holds)
    return next((Verdict(False, reason) for reason in reasons if reason), verdict)


def for_a_signal(study: Study, pairs: list[tuple[Floats, Floats]], least: float) -> Verdict:
    """As `by_regularity`, for the parameter of interest or its definition."""
    verdict = by_regularity(study, tested := tested_parameters(study), pairs, least)
    if not verdict.holds or study.poi_name in study.parameters.index:
        return verdict
    # The bound of a sole amplitude is that of the test itself, but those of several are bounds of nuisances.
    is_tested = np.isin(np.arange(len(study.start)), tested)
    is_sole = np.count_nonzero(is_tested & ~study.parameters.is_constrained) == 1
    bounded = is_tested & (study.parameters.is_constrained | (not is_sole))
    for point in (point for pair in pairs for point in pair):
        function = function_named(study, study.poi_name)
        if reason := near_bounds(study, bounded, None, point) or bent_definition(study, function, point):
            return Verdict(False, reason)
    return verdict


def by_events(study: Study, pairs: list[tuple[Floats, Floats]], least: float) -> Verdict:
    """Whether enough events tell apart each of these pairs of points."""
    events = min((effective_events(study, *pair) for pair in pairs), default=math.inf)
    if events >= least and (reason := _small_sample(study)):
        return Verdict(False, reason)
    if events > _AS_GOOD_AS_NORMAL:
        return Verdict(True, "the measurement is normally distributed, or very nearly")
    words = f"the measurement rests in effect on {float(f'{events:.2g}'):g} events, and the formulas need {least:g}"
    return Verdict(events >= least, words)


def _small_sample(study: Study) -> str | None:
    """A spread fitted to few values widens the tails, as in Student's t, without any skewness to show it."""
    size, is_fitted = 0.0, np.zeros(len(study.start), dtype=bool)
    for term, data in study.likelihood.pairs(study.objective.data):
        if (values := term.sample_size(data)) is not None:
            size += values
            is_fitted[term.parameters] = True
    fitted = np.count_nonzero(is_fitted & study.objective.free & ~study.parameters.is_constrained)
    if fitted < 2 or size >= _LEAST_FOR_A_PARAMETER * fitted:
        return None
    return f"{fitted} parameters rest on {size:.0f} values, and the formulas need {_LEAST_FOR_A_PARAMETER} for each"


def effective_events(study: Study, first: Floats, second: Floats) -> float:
    """The count of the Poisson bin whose ln L ratio is as skewed as that between these points; inf if it is normal.

    The Kullback-Leibler divergences, one each way, sum to the variance of that ratio, and differ by a sixth
    of its third cumulant. Differences are added without their signs, so that none cancels another.
    """
    variance = third = 0.0
    with np.errstate(all="ignore"):
        for term in (member for group in study.likelihood.terms for member in group.members()):
            forth, back = _divergences(study, term, first, second)
            variance, third = variance + float((forth + back).sum()), third + 6 * float(np.abs(forth - back).sum())
    if not math.isfinite(variance + third):
        return 0.0
    return variance**3 / third**2 if third > _NO_SKEW * variance > 0 else math.inf


def _divergences(study: Study, term: Term, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Bin by bin where the term has counts."""
    a, b = (expected_data(study.objective, term, point) for point in (first, second))
    if (rates := term.counts(a)).size:
        others = term.counts(b)
        return poisson.loss(rates, others, Order.VALUE).value, poisson.loss(others, rates, Order.VALUE).value
    return _rise(term, a, first, second), _rise(term, b, second, first)


def _rise(term: Term, data: TermData, start: Floats, end: Floats) -> Floats:
    points = np.stack([start, end])
    total = Evaluation(points, Order.VALUE)
    term.add(points, data, total)
    return np.diff(total.value)


def by_deviance(study: Study, point: Floats, root: Root, dof: int) -> Verdict:
    """Whether the deviance follows χ². A bin's mean deviance is 1 + 1/6ν (Williams, Biometrika 63 (1976) 33).

    `root` is that of the parameters' covariance.
    """
    if study.likelihood.is_reweighted:
        moves = root.coloured(np.eye(root.width))
        values = [study.objective.relaxed(weights_at=point + move).value(point) for move in (0, *moves)]
        if not dof * np.ptp(values) <= _MOST_REWEIGHTING * math.sqrt(2 * dof) * values[0]:
            return Verdict(False, "the weights of IRLS are too uncertain for the χ² distribution")
    objective = study.objective
    if (
        reason := competing_choice(study, point)
        or near_bounds(study, objective.free, None, point)
        or moving_step(study, point)
    ):
        return Verdict(False, reason)
    may_turn = landscape_of(study.likelihood).suspects & objective.free & ~study.parameters.is_constrained
    turning = np.flatnonzero(may_turn & (not study.likelihood.is_reweighted))  # IRLS has no profile
    if len(turning) and (reason := competing_valley(study, 0) or dead_end(objective, turning, point)):
        return Verdict(False, reason)
    rates = np.concatenate([term.counts(expected_data(objective, term, point))[0] for term in study.likelihood.terms])
    rates = rates[rates > 0]
    if not len(rates):
        return Verdict(True, "no channel holds counts")
    if rates.min() < _LEAST_IN_A_BIN:
        return Verdict(
            False, f"a bin expects {rates.min():.2g} events, and the χ² distribution needs {_LEAST_IN_A_BIN}"
        )
    if (1 / (6 * rates)).sum() > _MOST_DEVIANCE_SHIFT * math.sqrt(2 * dof):
        return Verdict(False, "so many bins of few events shift the deviance away from the χ² distribution")
    return Verdict(True, f"every bin expects {_LEAST_IN_A_BIN} events or more")
