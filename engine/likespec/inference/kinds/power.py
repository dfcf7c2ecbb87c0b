"""The chance that the discovery test rejects a parameter of interest of 0, and the signal that a given chance needs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import field
from functools import cache
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from likespec.inference.result import result
from likespec.inference.toy_result import MethodResult, drawn, with_error
from likespec.inference.veil import Blindness
from likespec.problems import InferenceError
from likespec.report.gallery import Gallery
from likespec.report.origin import replayed
from likespec.report.tables import About, Table, facts
from likespec.stats.asymptotics import asimov_profile
from likespec.stats.hypotheses import Ratio, hypothesis
from likespec.stats.interest import own_parameters, signal_profile
from likespec.stats.irregularity import unidentified_at
from likespec.stats.method import LEAST_FOR_SIGNIFICANCE, Plan, Verdict, choose, for_a_signal
from likespec.stats.neyman.discovery import excesses_are_alike, weighted_null
from likespec.stats.profile import tested_parameters
from likespec.stats.study import Study
from likespec.stats.toys.engine import Statistic, run_toys
from likespec.stats.toys.outcomes import all_outcomes, log_probabilities
from likespec.stats.toys.rejection import POWER_TOYS, Rejection, Share, can_resolve, exact_rates, null_toys
from likespec.stats.toys.statistics import HeldRatio

_CURVE_POINTS, _CURVE_REACH = 31, 1.3  # of its figure, which ends at this times the largest value of the result
_FITS = 12  # for each toy, over the whole search for the required value
_SMALLEST_EXACT_SIZE = 1e-10  # a smaller one lies among the rare outcomes that an exact sum leaves out
_SLOPE_STEP = 0.15  # relative; wide enough for the change of the power to stand out of the noise of toys
_FARTHEST = 1e4  # times the first guess; a power that is still too low there has levelled off
_LEAST_GUESS = 0.1  # standard deviations of signal, for a wanted power that is hardly above the size
_NEARLY_NEVER = 1e-15  # keeps the normal quantile of a chance of 0 or 1 finite
_TOY_TOLERANCE, _TOLERANCE = 3e-3, 1e-6  # relative, of the required value; the noise of toys makes more digits idle
_TOLERANCE_AT_ZERO = 1e-12  # of the bracket, where a relative one could not be met


@result
class PowerResult(MethodResult):
    kind: ClassVar[str] = "power"
    blindness: ClassVar[Blindness] = "profiles"
    poi: str
    at: float  # the true value of the parameter of interest
    alpha: float  # the size that was asked for
    z: float  # the same, as a significance
    type_1_error: float  # the chance to reject 0 if it is true; with counts it can be below alpha
    power: float
    power_error: float | None = None  # the Monte Carlo error
    wanted_power: float
    required: float | None  # the true value at which the test has the wanted power
    required_error: float | None = None  # the Monte Carlo error
    tried: Sequence[tuple[float, float, float]] = field(
        default=(), repr=False
    )  # true values, their power and its error

    def tables(self) -> list[Table]:
        required = None if self.required is None else with_error(self.required, self.required_error)
        return [
            facts(
                ("threshold Z", self.z),
                ("type I error rate", self.type_1_error),
                (About.of(self.poi, "power at ", f" = {self.at:g}"), with_error(self.power, self.power_error)),
                (About.of(self.poi, after=f" for a power of {self.wanted_power:g}"), required),
            )
        ]

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.excesses import power_plot

        with replayed(self.origin) as study:
            test, is_exact = _Test(study, self.alpha), self.method == "exact"
            reach = max(self.at, self.required or test.guess(self.wanted_power))
            values = np.linspace(0, min(_CURVE_REACH * reach, test.observed.upper), _CURVE_POINTS).tolist()
            chance = test.asymptotic()[0]
            powers = [test.exact(value)[1] if is_exact else chance(value).value for value in values]
        curve = np.array(values), np.array(powers), "exact" if is_exact else "asymptotic"
        caption = f"The chance to reach a significance of {self.z:.3g}, against the true '{self.poi}' ({self.method})."
        toys = self.tried if self.method == "toys" else ()
        marks = self.wanted_power, self.required
        gallery.add("power", power_plot(caption, curve, toys, marks, gallery.labels.axis(self.poi)))


def run(
    study: Study,
    at: float = 1.0,
    alpha: float = 0.05,
    z: float | None = None,
    power: float = 0.9,
    method: str = "auto",
    toys: int | None = None,
    seed: int | None = None,
) -> PowerResult:
    study.require_likelihood("the power of a test")
    alpha, z = (alpha, -float(ndtri(alpha))) if z is None else (float(ndtr(-z)), z)
    if not 0 < alpha < 0.5:
        raise InferenceError(f"a test for an excess needs a size above 0 and below 0.5, not {alpha:g}")
    test = _Test(study, alpha)
    if not 0 <= at <= test.observed.upper:
        raise InferenceError(
            f"the test is for an excess, so 'at' must lie between 0 and the upper bound, not at {at:g}"
        )
    plan = choose(study, tested_parameters(study), method, toys, seed, lambda: test.verdict(at, power), _FITS)
    found, fields = test.numerical(plan, at) if plan.uses_toys else test.asymptotic()
    tried: dict[float, Share] = {}

    def chance(value: float) -> Share:
        return tried.setdefault(value, found(value))

    reached = chance(at)
    required, required_error = test.required(chance, power)
    return PowerResult(
        poi=study.poi_name,
        at=at,
        alpha=alpha,
        z=z,
        power=reached.value,
        power_error=reached.error or None,
        wanted_power=power,
        required=required,
        required_error=required_error,
        tried=[(value, *share) for value, share in sorted(tried.items())],
        **fields,
    )


Chance = Callable[[float], Share]


class _Test:
    """The other parameters are at their conditional fit to the data, as they are for an expected significance."""

    def __init__(self, study: Study, alpha: float) -> None:
        self.study, self.alpha = study, alpha
        self.observed = signal_profile(study)
        self.null = self.observed.possible_at(0.0).point
        self._whole = hypothesis(self.observed.best.objective, self.observed.best.point)
        self._ratio: Statistic = HeldRatio(self.observed.coordinate, self.null)
        if self.observed.position is not None:
            self._ratio = Ratio(self._whole._replace(start=self.null).holding({study.poi: 0.0}), self._whole)

    def _truth(self, value: float) -> np.ndarray:
        return self.observed.possible_at(value).point

    def _doubt(self) -> str | None:
        unidentified = unidentified_at(self._whole.objective, self.null)
        unidentified[own_parameters(self.study)] = False
        names = self.study.parameters.listed(unidentified)
        return f"without a signal the data say nothing of {names}" if unidentified.any() else None

    def verdict(self, at: float, wanted: float) -> Verdict:
        if doubt := self._doubt():
            return Verdict(False, doubt)
        pairs = [(self.null, self._truth(value)) for value in (at, self.guess(wanted)) if value > 0]
        return for_a_signal(self.study, pairs, LEAST_FOR_SIGNIFICANCE)

    def guess(self, wanted: float) -> float:
        distance = self.observed.first_guess(max(ndtri(wanted) - ndtri(self.alpha), _LEAST_GUESS) ** 2)
        return min(distance, self.observed.upper)

    def asymptotic(self) -> tuple[Chance, dict[str, Any]]:
        """√q₀ is normal, of unit width, around its value on the Asimov data."""

        def chance(value: float) -> Share:
            delta = asimov_profile(self.observed, value).possible_at(0.0).delta
            return Share(float(ndtr(math.sqrt(delta) + ndtri(self.alpha))), 0.0)

        if doubt := self._doubt():
            self.study.notes.append(f"{doubt}, so the threshold is a local significance")
        return cache(chance), {"method": "asymptotic", "type_1_error": self.alpha}

    def numerical(self, plan: Plan, at: float) -> tuple[Chance, dict[str, Any]]:
        study = self.study
        if self.alpha > _SMALLEST_EXACT_SIZE and all_outcomes(study.objective, np.stack([self.null, self._truth(at)])):
            size = self.exact(at)[0]
            return cache(lambda value: Share(self.exact(value)[1], 0)), {**drawn(plan, 0), "type_1_error": size}
        each = plan.toys or min(POWER_TOYS, plan.cap)
        if can_resolve(self.alpha, plan.toys or plan.cap) or not excesses_are_alike(self.observed):
            count = null_toys(self.alpha, plan.toys, plan.cap)
            null = run_toys(study, self._ratio, self.null, count, seed=plan.seed, stream="h0")[:, 0]
            test = Rejection.from_toys(null, self.alpha)
        else:  # toys of a signal whose median is at the threshold, weighted to the background, reach any size
            signal = self._truth(_reach(self.asymptotic()[0], 0.5, self.guess(0.5), self.observed.upper))
            distribution = weighted_null(study, self.observed, 0.0, [signal], count := 2 * each, plan.seed)[0]
            test = Rejection.from_weights(distribution, self.alpha)
        fields = {**drawn(plan, count), "type_1_error": test.size}

        def chance(value: float) -> Share:
            fields["toys"] += each
            return test.power(run_toys(study, self._ratio, self._truth(value), each, seed=plan.seed, stream="h1")[:, 0])

        return cache(chance), fields

    def exact(self, value: float) -> tuple[float, float]:
        truths = np.stack([self.null, self._truth(value)])
        outcomes = all_outcomes(self.study.objective, truths)
        if outcomes is None:
            raise InferenceError(f"at {value:.3g} there are too many outcomes to sum over")
        null, other = (np.exp(log_probabilities(outcomes, truth)) for truth in truths)
        return exact_rates(self._ratio(outcomes, self.null), null, other, self.alpha)

    def required(self, chance: Chance, wanted: float) -> tuple[float | None, float | None]:
        """The value with the wanted power, and its Monte Carlo error."""
        try:
            if wanted <= self.alpha:
                raise InferenceError("a test of this size has that power without any signal")
            value = _reach(chance, wanted, self.guess(wanted), self.observed.upper)
            if not (error := chance(value).error):
                return value, None
            low, high = (1 - _SLOPE_STEP) * value, min((1 + _SLOPE_STEP) * value, self.observed.upper)
            slope = (chance(high).value - chance(low).value) / (high - low)
            if slope <= 0:
                raise InferenceError("the power hardly changes around it")
            return value, error / slope
        except InferenceError as error:
            self.study.notes.append(f"the value for a power of {wanted:g} was not found: {error}")
            return None, None


def _reach(chance: Chance, wanted: float, guess: float, bound: float) -> float:
    from scipy.optimize import brentq

    def excess(value: float) -> float:
        """As a normal quantile, which is nearly straight in the value."""
        return float(ndtri(np.clip(chance(value).value, _NEARLY_NEVER, 1 - _NEARLY_NEVER)) - ndtri(wanted))

    low, high = 0.0, guess
    while excess(high) < 0:
        if high >= min(bound, _FARTHEST * guess):
            raise InferenceError(f"the power is only {chance(high).value:.3g} at {high:.3g}")
        low, high = high, min(2 * high, bound)
    if excess(low) >= 0:
        return low
    tolerance = _TOY_TOLERANCE if chance(high).error else _TOLERANCE
    return float(brentq(excess, low, high, xtol=_TOLERANCE_AT_ZERO * high, rtol=tolerance))
