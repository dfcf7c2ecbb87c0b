"""The Neyman-Pearson test of one hypothesis against another, nested or not."""

import math
from collections.abc import Callable, Mapping
from dataclasses import field
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import chdtrc, chdtri, chndtr, ndtr, ndtri

from likespec.arrays import Floats
from likespec.fit.objective import Infeasible, Objective
from likespec.fit.search.landscape import landscape_of
from likespec.inference.result import result
from likespec.inference.toy_result import MethodResult, drawn, p_value_fields, p_value_label, with_error
from likespec.inference.veil import Blindness
from likespec.numerics.roots import crossing
from likespec.problems import InferenceError
from likespec.report.gallery import Gallery
from likespec.report.tables import Table, facts
from likespec.stats.asymptotics import asimov_profile
from likespec.stats.hypotheses import Hypothesis, Ratio, embedding, hypothesis
from likespec.stats.irregularity import AT_THE_END, USUAL_REACH, are_degenerate, dead_end, unidentified_at
from likespec.stats.method import LEAST_FOR_SIGNIFICANCE, Plan, Verdict, by_regularity, choose
from likespec.stats.neyman.discovery import weighted_null
from likespec.stats.profile import FAR_AWAY, ParameterProfile
from likespec.stats.study import Study, asimov_data
from likespec.stats.toys.engine import report_failures, run_toys
from likespec.stats.toys.rejection import POWER_TOYS, Rejection, can_resolve, null_toys, resolves
from likespec.stats.toys.tails import Tail, toy_tail
from likespec.stats.toys.weighted import Distributions, plain_tail, tails_summary

_H0, _H1 = "if h0 is true", "if h1 is true"
_FIT_NOISE = 1e-6  # in −ln L: two fits of one minimum agree to this
_FARTHEST_REACH = 16.0  # in −2 ln L; a bound beyond it at most halves a p-value that toys could hardly resolve
_LEAST_SEPARATION = 1e-9  # in −2 ln L on Asimov data; less is rounding


@result
class CompareResult(MethodResult):
    kind: ClassVar[str] = "compare"
    blindness: ClassVar[Blindness] = "profiles"
    statistic: float  # −2 ln(L₀/L₁)
    dof: int | None = None  # the parameters that h1 frees, if it contains h0
    p_value: float
    p_value_error: float | None = None  # the Monte Carlo error
    p_value_is_bound: bool | None = None  # true if too few toys were as extreme as the data
    alpha: float  # the size that was asked for
    critical_value: float  # the test rejects h0 above this
    rejected: bool  # whether the data reject h0 at this size
    type_1_error: float  # the chance to reject h0 if it is true; with counts it can be below alpha
    type_2_error: float  # the chance to keep h0 if h1 is true
    power: float
    power_error: float | None = None  # the Monte Carlo error, which is that of the type II error too
    distributions: Distributions | None = field(default=None, repr=False)  # of the statistic

    def tables(self) -> list[Table]:
        return [
            facts(
                ("−2 ln(L₀/L₁)", self.statistic),
                (p_value_label(self.p_value_is_bound), with_error(self.p_value, self.p_value_error)),
                (f"h0 at α = {self.alpha:g}", "rejected" if self.rejected else "not rejected"),
                ("critical value", self.critical_value),
                ("type I error rate", self.type_1_error),
                ("type II error rate", self.type_2_error),
                ("power", with_error(self.power, self.power_error)),
            )
        ]

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.distributions import statistic_plot

        if found := self.distributions:
            critical = self.critical_value, f"Critical value at α = {self.alpha:.2g}"
            gallery.add("statistic", statistic_plot(found, {}, "−2 ln($L_0/L_1$)", self.method, critical))


def run(
    study: Study,
    h0: Mapping[str, float],
    h1: Mapping[str, float] | None = None,
    alpha: float = 0.05,
    method: str = "auto",
    toys: int | None = None,
    seed: int | None = None,
) -> CompareResult:
    study.require_likelihood("a likelihood ratio")
    test = _Test(study, h0, h1 or {})
    plan = choose(study, np.flatnonzero(test.freed), method, toys, seed, test.verdict)
    numbers = test.by_toys(alpha, plan) if plan.uses_toys else test.asymptotic(alpha)
    return CompareResult(
        statistic=test.statistic,
        dof=test.dof,
        alpha=alpha,
        rejected=numbers["p_value"] <= alpha,
        type_2_error=1 - numbers["power"],
        distributions=tails_summary(test.tails, [test.statistic, numbers["critical_value"]], test.lowest),
        **numbers,
    )


def _fitted(given: Hypothesis, objective: Objective, name: str) -> tuple[Hypothesis, float]:
    """The hypothesis starting at its best fit, and the value there."""
    try:
        best = given.fit(objective)
    except Infeasible as error:
        raise InferenceError(f"the data are impossible under {name}: {error}") from None
    return given._replace(start=best.point), best.value


def _median_reaches(profile: ParameterProfile, null: float, level: float, side: int) -> float:
    """The truth to one side of h0 whose Asimov data have this statistic, or else the last that the model allows."""

    def excess(distance: float) -> tuple[float, float]:
        try:
            root = math.sqrt(asimov_profile(profile, null + side * distance).at(null).delta)
        except InferenceError:
            return math.inf, math.nan
        return root - math.sqrt(level), root / distance

    bound = profile.upper if side > 0 else profile.lower
    if bound == null:
        return null
    distance = crossing(excess, profile.width(level, side), abs(bound - null))
    if math.isinf(distance):  # the model levels off, or ends on a bound
        distance = min(abs(bound - null), FAR_AWAY * profile.width(1.0, side))
    return null + side * distance


def _one_sided_tail(separation: float, x: Floats) -> Floats:
    return np.where(x > 0, ndtr(math.sqrt(separation) - np.sqrt(np.abs(x))), 1)


def _normal_tail(mean: float, x: Floats) -> Floats:
    return ndtr((mean - x) / (2 * math.sqrt(abs(mean))))


class _Test:
    def __init__(self, study: Study, h0: Mapping[str, float], h1: Mapping[str, float]) -> None:
        index, choices = study.parameters.index, study.objective.choices
        if choices:  # a penalty serves to choose, so there is none where both hypotheses name the choice
            is_named = np.isin(np.arange(len(study.start)), [index[name] for name in h0.keys() & h1.keys()])
            study.objective = study.objective.choosing(choices.open & ~is_named)
        self.study, whole = study, hypothesis(study.objective, study.start)
        null, other = (whole.holding({index[name]: value for name, value in h.items()}) for h in (h0, h1))
        if null.contains(other):
            if other.contains(null):
                raise InferenceError("h0 and h1 are the same hypothesis")
            raise InferenceError("h1 is a special case of h0, so it never fits better: swap the two")
        self.is_nested = other.contains(null)
        self.chosen = other.varied & ~null.varied & ~other.objective.free  # the discrete entries that h1 frees
        self.null, null_value = _fitted(null, study.objective, "h0")
        self.other, value = _fitted(other, study.objective, "h1")
        if self.is_nested and value > null_value + _FIT_NOISE:  # the wider fit ended in a false minimum
            self.other, value = _fitted(other._replace(start=self.null.start), study.objective, "h1")
        self.statistic = 2 * (max(null_value - value, 0) if self.is_nested else null_value - value)
        self.freed = other.objective.free_at(self.other.start) & ~null.objective.free_at(self.null.start)
        self.inside = self.null.start  # where h0 lies among the points of h1
        self.dof = None
        if self.is_nested and not self.chosen.any():
            self.freed = other.objective.free & ~null.objective.free
            self.dof = int(self.freed.sum())
        elif choices and (inside := embedding(self.null, self.other)) is not None:
            self.is_nested, self.inside = True, inside
            self.dof = self.other.size - self.null.size
        self.tails: dict[str, Callable[[Floats], Floats]] = {}  # P(statistic ≥ x) under each, as the test finds it
        self.lowest = 0.0 if other.contains(null) else -math.inf
        if self.freed.any():
            study.notes.append(f"the power is that at the best fit of {study.parameters.listed(self.freed)} under h1")

    def irregularity(self) -> str | None:
        """Why Wilks' theorem does not hold, if it does not."""
        if not self.is_nested:
            return "the hypotheses are not nested"
        listed = self.study.parameters.listed
        if self.chosen.any():
            return f"h1 takes the best choice of {listed(self.chosen)}"
        if (unidentified := unidentified_at(self.other.objective, self.inside)).any():
            return f"under h0 the data hold no information on {listed(unidentified)}"
        if (bounded := self.other.objective.at_bound(self.inside)).any():
            return f"h0 lies on a bound of {listed(bounded)}"
        if are_degenerate(self.other.objective, self.freed, self.inside):
            return f"the data do not tell {listed(self.freed)} from each other or from the other parameters"
        if self.other.objective.axes:
            return "the likelihood has many minima"
        return None

    def verdict(self) -> Verdict:
        if doubt := self.irregularity():
            return Verdict(False, doubt)
        objective, freed = self.other.objective.on(self.study.objective.data), np.flatnonzero(self.freed)
        reach = min(max(self.statistic, USUAL_REACH), _FARTHEST_REACH)
        for point, level in ((self.inside, reach), (self.other.start, AT_THE_END)):
            if doubt := dead_end(objective, freed, point, level, with_bounds=True):
                return Verdict(False, doubt)
        # A best fit at or near h0 says nothing of the data that would reject it, so step away from it as well.
        null, others = self.inside, [self.other.start]
        curvature = self.study.objective.on(self.study.likelihood.asimov(null)).at(null).curvature.diagonal
        others.append(self.other.objective.within_bounds(np.where(self.freed, null + 2 * curvature**-0.5, null)))
        pairs = [(null, other) for other in others]
        holds, reason = by_regularity(self.study, freed, pairs, LEAST_FOR_SIGNIFICANCE)
        return Verdict(holds, f"the hypotheses are nested and regular; {reason}" if holds else reason)

    def by_toys(self, alpha: float, plan: Plan) -> dict[str, Any]:
        study, ratio, (_, toys, cap, seed) = self.study, Ratio(self.null, self.other), plan
        is_far = not toys and not can_resolve(min(alpha, chdtrc(1, max(self.statistic, 0))), cap)
        tail, test, count = (is_far and self._weighted_null(alpha, plan)) or self._plain_null(alpha, plan)
        other = run_toys(study, ratio, self.other.start, toys or min(POWER_TOYS, cap), seed=seed, stream="h1")
        power, self.tails[_H1] = test.power(other[:, 0]), plain_tail(other[:, 0])
        return {
            **p_value_fields(tail),
            "critical_value": test.critical_value,
            "type_1_error": test.size,
            "power": power.value,
            "power_error": power.error,
            **drawn(plan, count + len(other)),
        }

    def _plain_null(self, alpha: float, plan: Plan) -> tuple[Tail, Rejection, int]:
        study, ratio, (_, toys, cap, seed) = self.study, Ratio(self.null, self.other), plan
        needed = null_toys(alpha, toys, cap)
        tail, null = toy_tail(study, ratio, self.null.start, self.statistic, toys=toys, seed=seed, stream="h0", cap=cap)
        if (have := len(null)) < needed:
            more = run_toys(study, ratio, self.null.start, needed - have, seed=seed, stream="h0", first=have)
            report_failures(study, null := np.concatenate([null, more]))
        self.tails[_H0] = plain_tail(null[:, 0])
        return tail, Rejection.from_toys(null[:, 0], alpha), len(null)

    def _only_direction(self) -> ParameterProfile | None:
        """The profile along the one parameter that h1 frees, if data can differ from h0 in no other way."""
        likelihood, free = self.study.likelihood, self.other.objective.free
        is_rough = landscape_of(likelihood).suspects | likelihood.moving_steps
        if self.dof != 1 or self.inside is not self.null.start or (is_rough & free).any():
            return None
        return ParameterProfile(self.other.fit(self.study.objective), int(np.argmax(self.freed)))

    def _weighted_null(self, alpha: float, plan: Plan) -> tuple[Tail, Rejection, int] | None:
        """Toys on both sides of h0, at the threshold and as far out as the data, weighted to it; None if in vain."""
        if not (profile := self._only_direction()):
            return None
        value = float(self.null.start[profile.position])
        levels = (float(chdtri(1, alpha)), max(self.statistic, USUAL_REACH))
        ends = {_median_reaches(profile, value, level, side) for level in levels for side in (-1, 1)} - {value}
        others = [self.other.start, *(profile.at(end).point for end in sorted(ends))]
        toys = min(POWER_TOYS * len(others), plan.cap)
        null, count = weighted_null(self.study, profile, value, others, toys, plan.seed)
        if not all(resolves(null, threshold) for threshold in (self.statistic, float(null.threshold(0, alpha)))):
            return None
        p, self.tails[_H0] = math.exp(null.log_tail(0, self.statistic)), lambda x: np.exp(null.log_tail(0, x))
        return Tail(p, p * null.tail_error(0, self.statistic), count), Rejection.from_weights(null, alpha), count

    def _expected(self, truth: Hypothesis, rival: Hypothesis) -> float:
        """How much worse, in −2 ln L, the rival fits the Asimov data of the truth."""
        asimov = self.study.objective.on(asimov_data(self.study.likelihood, truth.start))
        own = truth.fit(asimov).value if self.study.likelihood.penalties else asimov.value(truth.start)
        return max(2 * (rival.fit(asimov).value - own), 0)

    def asymptotic(self, alpha: float) -> dict[str, Any]:
        separation, doubt = self._expected(self.other, self.null), self.irregularity()
        if doubt is None:
            critical = chdtri(self.dof, alpha)
            p_value, power = chdtrc(self.dof, max(self.statistic, 0)), 1 - chndtr(critical, self.dof, separation)
            self.tails[_H0] = lambda x: chdtrc(self.dof, np.maximum(x, 0))
            self.tails[_H1] = lambda x: 1 - chndtr(np.maximum(x, 0), self.dof, separation)
        elif (
            not self.is_nested
            and np.array_equal(self.null.varied, self.other.varied)
            and self.null.size == self.other.size
        ):
            p_value, critical, power = self._normal_approximation(alpha, separation)
        elif self._is_one_sided() and alpha < 0.5:
            self.study.notes.append(f"{doubt}, so the distribution is half a χ² (Chernoff)")
            critical = ndtri(alpha) ** 2
            p_value, power = ndtr(-math.sqrt(self.statistic)), ndtr(math.sqrt(separation) + ndtri(alpha))
            self.tails = {_H0: partial(_one_sided_tail, 0.0), _H1: partial(_one_sided_tail, separation)}
        else:
            raise InferenceError(f"no asymptotic formula holds, since {doubt}; use 'method: toys'")
        return {
            "method": "asymptotic",
            "p_value": float(p_value),
            "critical_value": float(critical),
            "type_1_error": alpha,
            "power": float(power),
        }

    def _is_one_sided(self) -> bool:
        """Whether h1 frees a single parameter, which h0 holds on its bound, and all else is regular."""
        point, objective = self.inside, self.other.objective
        is_single = self.dof == 1 and (objective.at_bound(point) == self.freed).all()
        return bool(is_single and not objective.grid and not unidentified_at(self.other.objective, point).any())

    def _normal_approximation(self, alpha: float, separation: float) -> tuple[float, float, float]:
        """The statistic is normal with mean ∓T and width 2√T (Blennow et al., JHEP 03 (2014) 028, section 3)."""
        null_separation = self._expected(self.null, self.other)
        if not (null_separation > _LEAST_SEPARATION and separation > _LEAST_SEPARATION):
            raise InferenceError(
                "one hypothesis can mimic the other, so no asymptotic formula holds; use 'method: toys'"
            )
        self.study.notes.append(
            "the hypotheses are not nested, so the statistic is taken to be normal; that is exact only for normal "
            "data and hypotheses without free parameters"
        )
        self.tails = {_H0: partial(_normal_tail, -null_separation), _H1: partial(_normal_tail, separation)}
        critical = -null_separation - 2 * math.sqrt(null_separation) * ndtri(alpha)
        p_value = ndtr(-(self.statistic + null_separation) / (2 * math.sqrt(null_separation)))
        return p_value, critical, ndtr((separation - critical) / (2 * math.sqrt(separation)))
