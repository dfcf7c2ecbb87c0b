"""The asymptotic formulas of Cowan, Cranmer, Gross and Vitells, Eur. Phys. J. C 71 (2011) 1554."""

import math

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

from likespec.arrays import Floats
from likespec.fit.minimize import minimize
from likespec.fit.objective import SAME_DEPTH, Minimum, Objective, is_lower
from likespec.numerics.roots import crossing
from likespec.problems import InferenceError
from likespec.stats.expected import expected_dataset
from likespec.stats.profile import Conditional, ParameterProfile
from likespec.stats.study import LowerMinimum, Study, asimov_data

BAND = (-2, -1, 0, 1, 2)  # the standard deviations at which expected values are given
_FAR_FROM_DATA = 100.0  # in −2 ln L. So far out the nuisances stand in for the signal, in many ways
_LEAST_ASIMOV = 1e-8  # of q; it keeps the formulas finite where the Asimov statistic is 0
_TELLING = 1.0  # q̃. Where the Asimov statistic is lost in the fits' tolerance, so much is a deficit of 35 errors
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


def log_two_sided(q: float, q_asimov: float) -> float:
    """ln p for t̃, the statistic of Feldman and Cousins, from their equations 43 and 44."""
    if math.isinf(q):
        return -math.inf
    below = math.sqrt(q) if q <= q_asimov else (q + q_asimov) / (2 * math.sqrt(max(q_asimov, _LEAST_ASIMOV * q)))
    return float(np.logaddexp(log_ndtr(-math.sqrt(q)), log_ndtr(-below)))


def _two_sided_level(k: int, alpha: float) -> float:
    """The Asimov statistic at which a best fit k standard deviations from 0 has the p-value alpha."""

    def excess(root: float) -> tuple[float, float]:
        q = max(root - k, 0) ** 2 - min(k, 0) ** 2
        return math.log(alpha) - log_two_sided(max(q, 0), root**2), math.nan

    return crossing(excess, 2.0, math.inf) ** 2


def background_truth(study: Study, observed: ParameterProfile) -> Floats:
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
    study.notes.append(
        f"the data are impossible with '{study.poi_name}' = 0, so the background is taken from the best fit"
    )
    return np.where(np.arange(len(null.point)) == study.poi, 0.0, observed.best.point)


def asimov_profile(observed: ParameterProfile, value: float) -> ParameterProfile:
    """The profile on the Asimov data of the conditional fit at `value`, whose best fit is that very point."""
    return AsimovProfile(asimov_minimum(observed.best.objective, observed.possible_at(value).point), observed.position)


def asimov_minimum(objective: Objective, truth: Floats) -> Minimum:
    """The truth itself, unless a choice with a smaller penalty fits its data nearly as well."""
    expected = objective.on(expected_dataset(objective, truth))
    if math.isinf((local := expected.at(truth)).value):
        asimov_data(objective.likelihood, truth)  # fails with the reason
    if len(objective.open_choices) and objective.penalty_of_choices(truth):
        best = minimize(expected, truth, is_near=True).best
        if is_lower(best.value, local.value):
            return best
    return Minimum(expected, *local)


class AsimovProfile(ParameterProfile):
    def _fit(self, value: float) -> Conditional:
        try:
            return super()._fit(value)
        except LowerMinimum:
            raise InferenceError("the Asimov data fit another point better than the one that they come from") from None


class _UpperAsimovProfile(AsimovProfile):
    """q̃ is 0 below the best fit, which another choice may have moved above the truth."""

    def at(self, value: float) -> Conditional:
        return self.centre._replace(at=value) if value < self.centre.at else super().at(value)


class Exclusion:
    """Asymptotic CLs with q̃, or the p-value of Feldman and Cousins, as a function of the tested value."""

    def __init__(self, study: Study, is_cls: bool = True) -> None:
        study.require_likelihood("CLs" if is_cls else "a limit")
        self.is_cls = is_cls
        self.observed = ParameterProfile(study.best_nonnegative(), study.poi)
        self.background = background_truth(study, self.observed)
        self.asimov = _UpperAsimovProfile(asimov_minimum(self.observed.best.objective, self.background), study.poi)

    def points(self, value: float) -> list[Floats]:
        """The fits on which the test of this value rests."""
        profiles = [self.asimov, self.observed] if value > self.observed.centre.at else [self.asimov]
        fits = [profile.at(value) for profile in profiles if value <= profile.upper]
        return [self.observed.best.point, self.background, *(fit.point for fit in fits if math.isfinite(fit.delta))]

    def statistic(self, value: float) -> tuple[float, float]:
        """The observed q̃ and its slope."""
        if value <= self.observed.centre.at:
            return 0.0, 0.0
        conditional = self.observed.at(value)
        return conditional.delta, conditional.slope

    def cls(self, value: float) -> float:
        return math.exp(log_cls(self.statistic(value)[0], self.asimov.possible_at(value).delta))

    def mimics_background(self, value: float) -> bool:
        """Whether the data speak against a value that the Asimov data cannot tell from 0. Then CLs has no formula."""
        return self.is_cls and self.asimov.at(value).delta < 2 * SAME_DEPTH and self.statistic(value)[0] > _TELLING

    def require_sensitivity(self, value: float) -> None:
        if math.isfinite(value) and self.mimics_background(value):
            raise InferenceError(
                f"with '{self.observed.name}' = {value:.4g} the model can mimic the background alone, so the formulas "
                "give no CLs there; bound or fix the parameters that shape the signal, or ask for an interval"
            )

    def expected_cls(self, value: float) -> list[float]:
        band = np.array(BAND)
        return np.exp(log_ndtr(band - math.sqrt(self.asimov.possible_at(value).delta)) - log_ndtr(band)).tolist()

    def expected_limits(self, alpha: float) -> list[float]:
        """The median is found first, so that the others start near their answers."""
        levels = {
            k: (k - ndtri_exp(math.log(alpha) + log_ndtr(k))) ** 2 if self.is_cls else _two_sided_level(k, alpha)
            for k in BAND
        }
        limits = {k: float(self.asimov.end(levels[k], 1)) for k in sorted(BAND, key=abs)}
        return [limits[k] for k in BAND]

    def limit(self, alpha: float) -> float:
        def two_sided(q: float, q_asimov: float) -> float:
            return -float(ndtri_exp(log_p(max(q, 0), max(q_asimov, 0)) - math.log(2)))

        def excess(value: float) -> tuple[float, float]:
            (q, slope), asimov, step = self.statistic(value), self.asimov.at(value), _SLOPE_STEP * value
            here = two_sided(q, asimov.delta)
            return here - target, (two_sided(q + step * slope, asimov.delta + step * asimov.slope) - here) / step

        log_p = log_cls if self.is_cls else log_two_sided
        target = -float(ndtri(alpha / 2))
        guess = self.observed.centre.at + self.asimov.first_guess(target**2)
        return float(crossing(excess, guess, self.observed.upper))

    def check(self, observed: float, expected: list[float]) -> None:
        """A limit that was not found is inf, and a failure."""
        if math.isfinite(observed + expected[-1]):
            return
        what = "limit" if math.isfinite(expected[-1]) else "expected limit"
        name, bound = self.observed.name, self.observed.upper
        if math.isfinite(bound):
            raise InferenceError(
                f"the {what} lies above the upper bound of '{name}', {bound:g}: raise or remove that bound"
            )
        raise InferenceError(f"there is no {what}: no value of '{name}', however large, is excluded")
