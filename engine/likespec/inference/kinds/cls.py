"""CLs at one value of the parameter of interest."""

from dataclasses import field
from typing import ClassVar

import numpy as np

from likespec.inference.result import result
from likespec.inference.toy_result import MethodResult, drawn, with_error, with_errors
from likespec.inference.veil import Blindness
from likespec.problems import InferenceError
from likespec.report.gallery import Gallery, Headline
from likespec.report.labels import CLS
from likespec.report.origin import replayed
from likespec.report.tables import About, Table, band_table
from likespec.stats.asymptotics import Exclusion
from likespec.stats.method import LEAST_FOR_LIMITS, Plan, Verdict, choose, for_a_signal
from likespec.stats.neyman.exclusion import toy_cls
from likespec.stats.profile import tested_parameters
from likespec.stats.study import Study
from likespec.stats.toys.weighted import Distributions

_EXCLUDED_BELOW = 0.05  # the figure of a sweep marks the customary 95% CL


@result
class ClsResult(MethodResult):
    kind: ClassVar[str] = "cls"
    blindness: ClassVar[Blindness] = "profiles"
    poi: str
    at: float
    observed: float
    expected: list[float]
    observed_error: float | None = None  # Monte Carlo error
    expected_error: list[float] | None = None  # Monte Carlo errors
    distributions: Distributions | None = field(default=None, repr=False)  # of q̃

    def tables(self) -> list[Table]:
        observed = with_error(self.observed, self.observed_error)
        expected = with_errors(self.expected, self.expected_error)
        return [band_table(About.of(self.poi, "CLs at ", f" = {self.at:g}"), observed, expected)]

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.distributions import exclusion_cdfs, statistic_plot

        if self.distributions:
            with replayed(self.origin) as study:
                distribution = exclusion_cdfs(Exclusion(study).asimov.possible_at(self.at).delta)
            label = rf"$\tilde{{q}}$ at {gallery.labels.short(self.poi)} = {self.at:g}"
            gallery.add("toys", statistic_plot(self.distributions, distribution, label, self.method))

    def headline(self, gallery: Gallery) -> Headline:
        return Headline(CLS, self.observed, self.expected, excluded_below=_EXCLUDED_BELOW)


def run(
    study: Study, at: float = 1.0, method: str = "auto", toys: int | None = None, seed: int | None = None
) -> ClsResult:
    if at <= 0:
        raise InferenceError(f"CLs tests a signal, so '{study.poi_name}' must be above 0")
    test, tested = Exclusion(study), tested_parameters(study)
    study.note_bounds(*test.points(at))

    def verdict() -> Verdict:
        pair = test.background, test.asimov.possible_at(at).point
        return for_a_signal(study, [pair], LEAST_FOR_LIMITS)

    plan = choose(study, tested, method, toys, seed, verdict, fits=4)
    if plan.uses_toys:
        return _from_toys(study, test, at, plan)
    test.require_sensitivity(at)
    observed, expected = test.cls(at), test.expected_cls(at)
    return ClsResult(poi=study.poi_name, at=at, method="asymptotic", observed=observed, expected=expected)


def _from_toys(study: Study, test: Exclusion, at: float, plan: Plan) -> ClsResult:
    found, count = toy_cls(study, test, at, plan)
    values = np.exp(found.log_p)
    errors = [value * found.error(which) if value else 0.0 for which, value in enumerate(values.tolist())]
    order = 1 + np.argsort(values[1:], kind="stable")
    return ClsResult(
        poi=study.poi_name,
        at=at,
        observed=float(values[0]),
        expected=values[order].tolist(),
        observed_error=errors[0],
        expected_error=[errors[which] for which in order],
        distributions=found.summary(),
        **drawn(plan, count),
    )
