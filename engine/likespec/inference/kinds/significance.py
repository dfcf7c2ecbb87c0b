"""The significance of an excess, with the discovery statistic q₀."""

import math
from collections.abc import Mapping
from dataclasses import field, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from likespec.arrays import Floats, Mask
from likespec.inference.result import result
from likespec.inference.toy_result import MethodResult, drawn, p_value_label, with_error
from likespec.inference.veil import Blindness
from likespec.problems import InferenceError
from likespec.report.gallery import Gallery, Headline
from likespec.report.origin import replayed
from likespec.report.tables import About, Table, facts
from likespec.stats.asymptotics import asimov_profile
from likespec.stats.interest import amplitude, own_parameters, profile_like, signal_profile
from likespec.stats.irregularity import AT_THE_END, USUAL_REACH, dead_end
from likespec.stats.look_elsewhere import Search
from likespec.stats.method import LEAST_FOR_SIGNIFICANCE, Plan, Verdict, choose, for_a_signal
from likespec.stats.neyman.discovery import toy_excess, toy_expected_z, z_of
from likespec.stats.profile import ParameterProfile, Profile, tested_parameters
from likespec.stats.study import Study
from likespec.stats.toys.weighted import Distributions

_CLEAR_OF_ZERO = 4 * AT_THE_END  # in −2 ln L, twice as far: then the bound at 0 is not what has stopped the fit


@result
class SignificanceResult(MethodResult):
    kind: ClassVar[str] = "significance"
    blindness: ClassVar[Blindness] = "profiles"
    poi: str
    z: float
    p_value: float
    expected_z: float | None  # the median if the parameter of interest is 1
    p_value_error: float | None = None  # Monte Carlo error
    z_error: float | None = None  # Monte Carlo error
    p_value_is_bound: bool | None = None  # too few toys reached the data: p is an upper bound, and Z a lower one
    global_p_value: float | None = None  # after `trials` or a `search`
    global_p_value_error: float | None = None  # Monte Carlo error
    global_p_value_is_bound: bool | None = None  # as for the local one
    global_z: float | None = None  # the significance of `global_p_value`
    found_at: float | None = None  # where the search found the largest excess
    is_local: bool | None = None  # true if the signal has a free place, which Z and the p-value take as known
    distributions: Distributions | None = field(default=None, repr=False)  # of q₀

    def tables(self) -> list[Table]:
        local = "local " if self.is_local or self.global_p_value is not None else ""
        overall = self.global_p_value and with_error(self.global_p_value, self.global_p_value_error)
        return [
            facts(
                (local + ("Z, at least" if self.p_value_is_bound else "Z"), with_error(self.z, self.z_error)),
                (local + p_value_label(self.p_value_is_bound), with_error(self.p_value, self.p_value_error)),
                (About.of(self.poi, "expected Z at ", " = 1"), self.expected_z),
                ("found at", self.found_at),
                (f"global {p_value_label(self.global_p_value_is_bound)}", overall),
                ("global Z", self.global_z),
            )
        ]

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.distributions import statistic_plot

        if found := self.distributions:
            gallery.add("toys", statistic_plot(found, {"background": lambda q: ndtr(np.sqrt(q))}, "$q_0$", self.method))
        if self.origin and (search := self.origin.options.get("search")):
            self._draw_search(gallery, search["over"], search["range"])

    def _draw_search(self, gallery: Gallery, over: str, ends: list[float]) -> None:
        from likespec.report.figures.canvas import Plot
        from likespec.report.figures.excesses import draw_local_p

        with replayed(self.origin) as study:
            study.poi_name = amplitude(study)
            places, z = Search(study, over, ends).local_significances()
        caption = f"The local p-value along '{over}', from √q₀. The global one is {self.global_p_value:.2g}"
        plot = Plot(caption + (" or less." if self.global_p_value_is_bound else "."))
        (axes := plot.subplots()).set_xlabel(gallery.labels.axis(over))
        if ends[0] > 0 and gallery.labels.is_log(over, False):
            axes.set_xscale("log")
        draw_local_p(axes, places, ndtr(-z))
        gallery.add("local p", plot)

    def headline(self, gallery: Gallery) -> Headline:
        p_value = self.p_value, bool(self.p_value_is_bound)
        return Headline("Local significance Z", self.z, [self.expected_z], p_value=p_value)


def run(
    study: Study,
    method: str = "auto",
    toys: int | None = None,
    seed: int | None = None,
    trials: float | None = None,
    search: Mapping[str, Any] | None = None,
) -> SignificanceResult:
    study.require_likelihood("a significance")
    if search is not None:
        asked, study.poi_name = study.poi_name, amplitude(study)
        found = _searched(study, Search(study, search["over"], search["range"]), method, toys, seed, trials)
        return replace(found, poi=asked)
    observed = signal_profile(study)
    null = observed.possible_at(0.0)
    study.note_bounds(observed.best.point, null.point)
    if (absent := _absent_parameters(study, null.point)).any():
        study.notes.append(
            f"without a signal the likelihood does not depend on {study.parameters.listed(absent)}, so this "
            "significance is local; 'search' accounts for the look-elsewhere effect"
        )
        study.objective = study.objective.holding(absent)
        known = replace(observed.best, objective=observed.best.objective.holding(absent))
        observed = profile_like(observed, known)
        null = observed.possible_at(0.0)

    plan = choose(study, tested_parameters(study), method, toys, seed, lambda: _verdict(study, observed))
    if plan.uses_toys:
        answer, expected = _from_toys(study, observed, plan), _expected(study, observed)
        answer = replace(answer, expected_z=None if expected is None else toy_expected_z(study, observed, plan))
    else:
        z, expected = math.sqrt(null.delta), _expected(study, observed)
        answer = SignificanceResult(
            poi=study.poi_name, method="asymptotic", z=z, p_value=float(ndtr(-z)), expected_z=expected
        )
    answer = replace(answer, is_local=bool(absent.any()) or None)
    return answer if trials is None else _with_trials(answer, trials)


def _verdict(study: Study, observed: Profile) -> Verdict:
    tested, best, null = tested_parameters(study), observed.best, observed.possible_at(0.0)
    is_excess = null.delta > _CLEAR_OF_ZERO
    with_bounds = math.isfinite(observed.upper)
    if is_excess and (reason := dead_end(best.objective, tested, best.point, AT_THE_END, with_bounds)):
        return Verdict(False, reason)
    return for_a_signal(study, [(null.point, _weak_signal(observed))], LEAST_FOR_SIGNIFICANCE)


def _searched(
    study: Study, search: Search, method: str, toys: int | None, seed: int | None, trials: float | None
) -> SignificanceResult:
    study.note_bounds(search.null.start, search.best.point, among=search.null.objective)
    study.objective = study.objective.holding(search.over)  # its grid is in `fits`
    plan = choose(study, np.array([study.poi]), method, toys, seed, search.verdict, fits=search.fits_for_each_toy())
    tail, count = search.by_toys(plan) if plan.uses_toys else (search.by_upcrossings(), 0)
    overall = SignificanceResult(
        poi=study.poi_name,
        z=search.z,
        p_value=tail.p,
        p_value_error=None if tail.is_bound else tail.error or None,
        p_value_is_bound=tail.is_bound or None,
        expected_z=None,
        found_at=float(search.best.point[search.over]) if search.z > 0 else None,
        **(drawn(plan, count) if plan.uses_toys else {"method": "asymptotic"}),
    )
    over = study.parameters.names[search.over]
    study.notes.append(f"Z is the local significance where q₀ is largest over the range of '{over}'")
    answer = _with_trials(overall, trials or 1)
    if search.z and plan.uses_toys and (local := _local_from_toys(study, search, plan)):
        fields = ("z", "z_error", "p_value", "p_value_error", "p_value_is_bound")
        return replace(answer, toys=count + (local.toys or 0), **{name: getattr(local, name) for name in fields})
    return replace(answer, p_value=float(ndtr(-search.z)), p_value_error=None, p_value_is_bound=None)


def _local_from_toys(study: Study, search: Search, plan: Plan) -> SignificanceResult | None:
    """With the signal's place taken as known, unless √q₀ is its significance."""
    study.objective = search.best.objective.holding(search.over).holding(search.unidentified)
    observed = ParameterProfile(replace(search.best, objective=study.objective), study.poi)
    holds, reason = _verdict(study, observed)
    if holds:
        return None
    study.notes.append(f"the local significance is not √q₀, since {reason}")
    return _from_toys(study, observed, plan._replace(toys=None))


def _with_trials(answer: SignificanceResult, trials: float) -> SignificanceResult:
    """The chance of such an excess in any of that many independent searches, 1 − (1 − p)ᴺ."""
    p, error = answer.p_value, answer.p_value_error
    overall = -math.expm1(trials * math.log1p(-p)) if p < 1 else 1.0
    # Where p underflows, ln p + ln N still gives Z.
    z = max(-float(ndtri(overall)), 0.0) if overall else math.sqrt(answer.z**2 - 2 * math.log(trials))
    error = error and error * trials * (1 - p) ** (trials - 1)
    return replace(
        answer,
        global_p_value=overall,
        global_p_value_error=error,
        global_p_value_is_bound=answer.p_value_is_bound,
        global_z=z,
    )


def _absent_parameters(study: Study, null: Floats) -> Mask:
    """The curvature of a yield also vanishes where no event was seen, but its slope does not."""
    local = study.objective.at(null)
    return (
        study.objective.holding(own_parameters(study)).free_at(null)
        & (local.curvature.diagonal == 0)
        & (local.gradient == 0)
    )


def _weak_signal(observed: Profile) -> Floats:
    """A point about two standard deviations from the background, whatever the data show."""
    asimov = asimov_profile(observed, 0.0)
    reach = min(asimov.first_guess(USUAL_REACH), observed.upper)
    return asimov.at(reach).point if asimov.position is None else asimov.centre.point + reach * asimov.centre.tangent


def _from_toys(study: Study, observed: Profile, plan: Plan) -> SignificanceResult:
    excess = toy_excess(study, observed, plan)
    p, z = math.exp(excess.log_p), z_of(excess.log_p)
    z_error = excess.relative_error * math.sqrt(2 * math.pi) * math.exp(excess.log_p + z**2 / 2) if z else 0.0
    return SignificanceResult(
        poi=study.poi_name,
        z=z,
        p_value=p,
        expected_z=None,
        p_value_error=None if excess.is_bound else p * excess.relative_error,
        z_error=None if excess.is_bound else z_error,
        p_value_is_bound=excess.is_bound or None,
        distributions=excess.distributions,
        **drawn(plan, excess.toys),
    )


def _expected(study: Study, observed: Profile) -> float | None:
    if observed.upper < 1:
        return None
    try:
        return math.sqrt(asimov_profile(observed, 1.0).possible_at(0.0).delta)
    except InferenceError as error:
        study.notes.append(f"there is no expected significance: {error}")
        return None
