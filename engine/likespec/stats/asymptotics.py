"""The asymptotic formulas of Cowan, Cranmer, Gross and Vitells, Eur. Phys. J. C 71 (2011) 1554."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

from likespec.arrays import Floats
from likespec.fit.minimize import minimize
from likespec.fit.objective import SAME_DEPTH, Minimum, Objective, is_lower
from likespec.numerics.roots import crossing
from likespec.problems import InferenceError
from likespec.stats.expected import expected_dataset
from likespec.stats.interest import profile_like, signal_profile
from likespec.stats.profile import ParameterProfile, Profile
from likespec.stats.study import Study, asimov_data

BAND = (-2, -1, 0, 1, 2)  # the standard deviations at which expected values are given
_FAR_FROM_DATA = 100.0  # in −2 ln L. So far out the nuisances stand in for the signal, in many ways
_LEAST_ASIMOV = 1e-8  # of q; it keeps the formulas finite where the Asimov statistic is 0
_TELLING = 1.0  # q̃. Where the Asimov statistic is lost in the fits' tolerance, so much is a deficit of 35 errors
_JUST_ABOVE_ZERO = 0.02  # standard deviations; there the statistics still stand out of the fits' tolerance
_JUST_BEYOND = 1.001  # times a limit, which is past the tolerance of its search
_SLOPE_STEP = 1e-5  # relative, for a slope that only guides the search for a limit


def log_cls(q: float, q_asimov: float) -> float:
    """ln CLs for q̃, from their equations 65 to 67. Logarithms keep the ratio where both tails underflow."""
    if math.isinf(q):
        return -math.inf
    if q <= q_asimov:
        return float(log_ndtr(-math.sqrt(q)) - log_ndtr(math.sqrt(q_asimov) - math.sqrt(q)))
    q_asimov = max(q_asimov, _LEAST_ASIMOV * q)  # towards 0 the ratio tends to exp(−q/2)
    width = 2 * math.sqrt(q_asimov)
    return float(log_ndtr(-(q + q_asimov) / width) - log_ndtr(-(q - q_asimov) / width))


def log_clsb(q: float, q_asimov: float) -> float:
    """ln CLs+b, the numerator of CLs."""
    return float(log_ndtr(-_deficit(q, q_asimov)))


def _deficit(q: float, q_asimov: float) -> float:
    """By how many standard deviations the best fit, were it not bounded, lies below the tested value."""
    if q <= q_asimov or math.isinf(q):
        return math.sqrt(q)
    return (q + q_asimov) / (2 * math.sqrt(max(q_asimov, _LEAST_ASIMOV * q)))


def log_two_sided(q: float, q_asimov: float) -> float:
    """ln p for t̃, the statistic of Feldman and Cousins, from their equations 43 and 44."""
    return float(np.logaddexp(log_ndtr(-math.sqrt(q)), log_clsb(q, q_asimov)))


def _two_sided_level(k: float, alpha: float) -> float:
    """The Asimov statistic at which a best fit k standard deviations from 0 has the p-value alpha."""

    def excess(root: float) -> tuple[float, float]:
        q = max(root - k, 0) ** 2 - min(k, 0) ** 2
        return math.log(alpha) - log_two_sided(max(q, 0), root**2), math.nan

    return crossing(excess, 2.0, math.inf) ** 2


def _cls_level(k: float, alpha: float) -> float:
    return float(k - ndtri_exp(math.log(alpha) + log_ndtr(k))) ** 2


def _clsb_level(k: float, alpha: float) -> float:
    """0 where so deep a deficit excludes every value."""
    return max(k - float(ndtri(alpha)), 0) ** 2


class Criterion(NamedTuple):
    """What excludes a value."""

    label: str
    is_one_sided: bool
    is_ratio: bool  # it is divided by the same tail of the background
    log_p: Callable[[float, float], float]  # from the observed and the Asimov statistic
    level: Callable[[float, float], float]  # the Asimov statistic at the limit of the band's k, for an alpha

    @property
    def may_exclude_all(self) -> bool:
        return self.is_one_sided and not self.is_ratio


CRITERIA = {
    "cls": Criterion("CLs", True, True, log_cls, _cls_level),
    "clsb": Criterion("CLs+b", True, False, log_clsb, _clsb_level),
    "feldman_cousins": Criterion("the p-value of Feldman and Cousins", False, False, log_two_sided, _two_sided_level),
}


def background_truth(study: Study, observed: Profile) -> Floats:
    """The fit without a signal. If the data are impossible without one, the best fit with its signal removed."""
    advice = "so the background that this test needs is not known; if the signal is plain, ask for an interval"
    try:
        null = observed.impatient_at(0.0, _FAR_FROM_DATA)
    except InferenceError as error:
        raise InferenceError(f"there is no fit without a signal ({error}), {advice}") from None
    if _FAR_FROM_DATA < null.delta < math.inf:
        far = f"the fit with '{study.poi_name}' = 0 is {math.sqrt(null.delta):.0f} standard deviations from the data"
        if null.has_rivals:
            raise InferenceError(f"{far} and has several minima, {advice}")
        study.notes.append(f"{far}, and the expected values rest on it")
    if math.isfinite(null.delta):
        return null.point
    if observed.position is None:
        raise InferenceError(f"no parameters that the data allow give '{observed.name}' = 0, {advice}")
    study.notes.append(
        f"the data are impossible with '{study.poi_name}' = 0, so the background is taken from the best fit"
    )
    return np.where(np.arange(len(null.point)) == study.poi, 0.0, observed.best.point)


def asimov_profile(observed: Profile, value: float) -> Profile:
    """The profile on the Asimov data of the conditional fit at `value`."""
    return _on_asimov_data(observed, observed.possible_at(value).point)


def _on_asimov_data(observed: Profile, truth: Floats) -> Profile:
    profile = profile_like(observed, asimov_minimum(observed.best.objective, truth))
    profile.is_asimov = True
    return profile


def asimov_minimum(objective: Objective, truth: Floats) -> Minimum:
    """The truth itself, unless a penalty pulls the fit away, or a choice with a smaller one fits nearly as well."""
    expected = objective.on(expected_dataset(objective, truth))
    if math.isinf((local := expected.at(truth)).value):
        asimov_data(objective.likelihood, truth)  # fails with the reason
    if objective.likelihood.penalties:
        return minimize(expected, truth).best
    if len(objective.open_choices) and objective.penalty_of_choices(truth):
        best = minimize(expected, truth, is_near=True).best
        if is_lower(best.value, local.value):
            return best
    return Minimum(expected, *local)


class AsimovProfile(ParameterProfile):
    is_asimov = True


class Exclusion:
    """The asymptotic p-value of a criterion, as a function of the tested value."""

    def __init__(self, study: Study, criterion: str = "cls") -> None:
        study.require_likelihood("CLs" if criterion == "cls" else "a limit")
        self.criterion = CRITERIA[criterion]
        self.observed = signal_profile(study)
        self.background = background_truth(study, self.observed)
        self.asimov = _on_asimov_data(self.observed, self.background)

    def points(self, value: float) -> list[Floats]:
        """The fits on which the test of this value rests."""
        profiles = [self.asimov, self.observed] if value > self.observed.centre.at else [self.asimov]
        fits = [profile.beside(value) for profile in profiles if value <= profile.upper]
        return [self.observed.best.point, self.background, *(fit.point for fit in fits if math.isfinite(fit.delta))]

    def statistic(self, value: float) -> tuple[float, float]:
        """The observed q̃ and its slope."""
        if value <= self.observed.centre.at:
            return 0.0, 0.0
        conditional = self.observed.at(value)
        return conditional.delta, conditional.slope

    def _expected_statistic(self, value: float) -> float:
        """A penalty or another choice may have moved the best fit above the truth."""
        return self.asimov.possible_at(value).delta if value > self.asimov.centre.at else 0.0

    def cls(self, value: float) -> float:
        """CLs+b if that is the criterion."""
        log_p = log_clsb if self.criterion.may_exclude_all else log_cls
        return math.exp(log_p(self.statistic(value)[0], self._expected_statistic(value)))

    def mimics_background(self, value: float) -> bool:
        """Whether the data speak against a value that the Asimov data cannot tell from 0. Then CLs has no formula."""
        is_flat = self.criterion.is_one_sided and self.asimov.beside(value).delta < 2 * SAME_DEPTH
        return is_flat and self.statistic(value)[0] > _TELLING

    def require_sensitivity(self, value: float) -> None:
        if math.isfinite(value) and self.mimics_background(value):
            raise InferenceError(
                f"with '{self.observed.name}' = {value:.4g} the model can mimic the background alone, so the formulas "
                "give no CLs there; bound or fix the parameters that shape the signal, or ask for an interval"
            )

    def expected_cls(self, value: float) -> list[float]:
        band = np.array(BAND)
        log_p = log_ndtr(band - math.sqrt(self._expected_statistic(value)))
        return np.exp(log_p - log_ndtr(band) * self.criterion.is_ratio).tolist()

    def expected_limits(self, alpha: float, band: Sequence[float] = BAND) -> list[float]:
        """The median is found first, so that the others start near their answers."""
        levels = {k: self.criterion.level(k, alpha) for k in sorted(band, key=abs)}
        limits = {k: float(self.asimov.end(level, 1)) if level else 0.0 for k, level in levels.items()}
        return [limits[k] for k in band]

    def limit(self, alpha: float) -> float:
        def two_sided(q: float, q_asimov: float) -> float:
            return -float(ndtri_exp(log_p(max(q, 0), max(q_asimov, 0)) - math.log(2)))

        def excess(value: float) -> tuple[float, float]:
            (q, slope), step = self.statistic(value), _SLOPE_STEP * value
            asimov = self.asimov.at(max(value, self.asimov.centre.at))
            here = two_sided(q, asimov.delta)
            return here - target, (two_sided(q + step * slope, asimov.delta + step * asimov.slope) - here) / step

        log_p, target = self.criterion.log_p, -float(ndtri(alpha / 2))
        if self.criterion.may_exclude_all:
            least = min(self.asimov.centre.at + _JUST_ABOVE_ZERO * self.asimov.width(1.0), self.observed.upper)
            if (start := excess(least))[0] >= 0:
                return max(least - start[0] / start[1], 0.0) if start[1] > 0 else 0.0
        guess = self.observed.centre.at + self.asimov.first_guess(target**2)
        return float(crossing(excess, guess, self.observed.upper))

    def check(self, observed: float, expected: list[float]) -> None:
        """A limit that was not found is inf, and a failure."""
        if math.isfinite(observed + expected[-1]):
            highest = _JUST_BEYOND * max(observed, expected[-1])
            if self.observed.position is None and math.isinf(self.asimov.at(highest).delta):
                raise InferenceError(
                    f"a limit lies above {highest:.3g}, the largest value that '{self.observed.name}' can take: raise "
                    "or remove the bounds of its parameters"
                )
            return
        what = "limit" if math.isfinite(expected[-1]) else "expected limit"
        name, bound = self.observed.name, self.observed.upper
        if math.isfinite(bound):
            raise InferenceError(
                f"the {what} lies above the upper bound of '{name}', {bound:g}: raise or remove that bound"
            )
        raise InferenceError(f"there is no {what}: no value of '{name}', however large, is excluded")
