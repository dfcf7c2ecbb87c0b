"""An upper limit on the parameter of interest, with the band expected from the background alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import ndtri

from likespec.fit.minima import RIVAL_WITHIN
from likespec.inference.draws import columns_of
from likespec.inference.result import Json, result
from likespec.inference.toy_result import MethodResult, drawn, with_error, with_errors
from likespec.inference.veil import Blindness, Veil
from likespec.model.derived import Derived
from likespec.problems import InferenceError
from likespec.report.gallery import Gallery, Headline
from likespec.report.labels import CLS
from likespec.report.origin import replayed
from likespec.report.tables import About, Cell, Table, band_table, percent
from likespec.stats.asymptotics import BAND, CRITERIA, Exclusion
from likespec.stats.method import LEAST_FOR_LIMITS, Plan, Verdict, choose, for_a_signal
from likespec.stats.neyman.construction import Ends
from likespec.stats.neyman.exclusion import FITS_FOR_A_LIMIT, Curve, curve_of, toy_limits
from likespec.stats.profile import tested_parameters
from likespec.stats.study import Study
from likespec.stats.toys.engine import seed_or_default

_MONOTONY_STEPS = 200  # at which a derived quantity must rise or fall, from 0 to the highest limit
_CURVE_REACH = 1.15  # times the highest limit, so that a figure shows every crossing


@result
class DerivedLimit:
    side: str  # "lower" where the function falls as the parameter of interest rises
    observed: float
    observed_error: float | None = None
    expected: list[float] | None = None


@result
class LimitResult(MethodResult):
    kind: ClassVar[str] = "limit"
    blindness: ClassVar[Blindness] = "profiles"
    poi: str
    cl: float
    criterion: str  # what excludes a value
    observed: float
    expected: list[float] | None = None  # a Bayesian limit has none
    samples: int | None = None  # of its posterior
    observed_error: float | None = None  # Monte Carlo error
    expected_error: list[float] | None = None  # Monte Carlo errors
    power_constraint: float | None = None  # the quantile of the expected limits to which `observed` is raised
    unconstrained: float | None = None  # the observed limit without that
    derived: Mapping[str, DerivedLimit] | None = None
    curve: Curve | None = field(default=None, repr=False)  # of toys and exact sums
    draws: Mapping[str, Any] | None = field(default=None, repr=False, compare=False)  # as those of a posterior
    priors: Mapping[str, Any] | None = field(default=None, repr=False, compare=False)

    def veiled(self, veil: Veil) -> Self:
        return replace(super().veiled(veil), draws=None, priors=None)

    def tables(self) -> list[Table]:
        level = percent(self.cl)
        observed = with_error(self.observed, self.observed_error)
        label = About.of(self.poi, f"{level} upper limit on ")
        header, rows = Table(("", "Bayesian"), [(label, observed)])
        if self.expected:
            header, rows = band_table(label, observed, with_errors(self.expected, self.expected_error))
        more: list[Sequence[Cell]] = [
            (
                About.of(name, f"{level} {limit.side} limit on "),
                with_error(limit.observed, limit.observed_error),
                *(limit.expected or ()),
            )
            for name, limit in (self.derived or {}).items()
        ]
        return [Table(header, [*rows, *more])]

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.profiles import CURVE_POINTS, limit_plot

        if self.draws and self.priors:
            from likespec.report.figures.posteriors import quantile_plot

            prior = self.priors.get(self.poi)
            gallery.add("limit", quantile_plot(self.poi, self.draws[self.poi], prior, self.cl, gallery.labels))
        criterion = CRITERIA.get(self.criterion)
        if criterion is None or (self.curve is None and not criterion.is_one_sided):
            return
        name, axis = criterion.label[0].upper() + criterion.label[1:], CLS if criterion.is_ratio else "p-value"
        caption = f"{name} along '{self.poi}' ({self.method}). The limit is where it falls to {1 - self.cl:.3g}"
        caption += ", or at its power constraint if that is higher." if self.power_constraint else "."
        curve, labels = self.curve or self._asymptotic_curve(CURVE_POINTS), (gallery.labels.axis(self.poi), axis)
        gallery.add("limit", limit_plot(caption, curve, self.cl, self.observed, labels, is_whole=self.curve is None))

    def _asymptotic_curve(self, points: int) -> Curve:
        """At zero, signal and background are one hypothesis, so that CLs is 1."""
        with replayed(self.origin) as study:
            test = Exclusion(study, self.criterion)
            reach = min(_CURVE_REACH * max(self.observed, *(self.expected or ())), test.observed.upper)
            values = np.union1d(reach * np.linspace(0, 1, points)[1:] ** 1.5, [self.observed or reach]).tolist()
            curve = Curve(values, list(map(test.cls, values)), list(map(test.expected_cls, values)))
            if not test.criterion.is_ratio:
                return curve
            return Curve([0.0, *values], [1.0, *curve.observed], [[1.0] * len(BAND), *curve.expected])

    def headline(self, gallery: Gallery) -> Headline:
        return Headline(f"{percent(self.cl)} CL limit on {gallery.labels.axis(self.poi)}", self.observed, self.expected)

    @staticmethod
    def diff_scale(fields: Json, name: str) -> float | None:
        """Half the width of the ±1σ band."""
        band = fields.get("expected", [None])
        return abs(band[3] - band[1]) / 2 if name in ("observed", "expected") and None not in band else None


def run(
    study: Study,
    cl: float = 0.95,
    method: str = "auto",
    criterion: str = "cls",
    toys: int | None = None,
    seed: int | None = None,
    derived: Sequence[str] = (),
    power_constraint: float | None = None,
    priors: Mapping[str, Any] | None = None,
    samples: int | None = None,
) -> LimitResult:
    if criterion == "bayesian":
        return _bayesian(study, priors or {}, cl, samples, seed_or_default(seed), derived)
    test, tested = Exclusion(study, criterion), tested_parameters(study)
    sigmas = (*BAND, float(ndtri(power_constraint))) if power_constraint else BAND
    quantiles = test.expected_limits(1 - cl, sigmas)
    expected, least, least_error = quantiles[: len(BAND)], quantiles[-1], None
    observed = test.limit(1 - cl)
    if math.isinf(test.observed.upper):  # then no method finds what the formulas do not
        test.check(observed, expected)
    _check_beyond(study, test, observed, 1 - cl)
    answer = LimitResult(
        poi=study.poi_name, cl=cl, criterion=criterion, method="asymptotic", observed=observed, expected=expected
    )

    def verdict() -> Verdict:
        median = test.asimov.at(min(expected[2], test.observed.upper))
        return for_a_signal(study, [(test.background, median.point)], LEAST_FOR_LIMITS)

    plan = choose(study, tested, method, toys, seed, verdict, FITS_FOR_A_LIMIT)
    if plan.uses_toys:
        found = toy_limits(study, test, 1 - cl, [observed, *quantiles], plan, sigmas)
        answer, least, least_error = _from_toys(found, answer, plan), float(found.values[-1]), float(found.errors[-1])
    else:
        test.require_sensitivity(observed)
    if answer.observed == 0:
        study.notes.append("the data lie so far below the background that CLs+b excludes every value above 0")
    if power_constraint:
        answer = replace(answer, power_constraint=power_constraint, unconstrained=answer.observed)
        if least > answer.observed:
            study.notes.append(f"the power constraint raises the observed limit from {answer.observed:.4g}")
            answer = replace(answer, observed=least, observed_error=least_error)
    test.check(answer.observed, expected := answer.expected or [])
    study.note_bounds(*test.points(answer.observed))
    limits = {name: _derived_limit(study, name, answer.observed, expected) for name in derived}
    return replace(answer, derived=limits or None)


def _bayesian(
    study: Study, priors: Mapping[str, Any], cl: float, samples: int | None, seed: int, derived: Sequence[str]
) -> LimitResult:
    from likespec.inference.bayesian import upper_limit

    found, limits = upper_limit(study, priors, cl, samples, seed), {}
    for name in derived:
        limit = _derived_limit(study, name, found.value, [found.value - found.error, found.value + found.error])
        limits[name] = replace(limit, observed_error=float(np.ptp(limit.expected or 0)) / 2, expected=None)
    return LimitResult(
        poi=study.poi_name,
        cl=cl,
        criterion="bayesian",
        method="sampling",
        seed=seed,
        samples=found.draws[study.poi_name].size,
        observed=found.value,
        observed_error=found.error,
        derived=limits or None,
        draws=found.draws,
        priors=found.priors,
        arrays=columns_of(found.draws),
    )


def _check_beyond(study: Study, test: Exclusion, limit: float, alpha: float) -> None:
    """A limit says that all larger values are excluded, which another minimum may belie."""
    minima = study.minima(nonnegative=test.observed.position is not None and study.poi in study.setting.minima)
    rivals = [float(test.observed.coordinate.values(minimum.point[None])[0]) for minimum in minima.rivals()]
    for value in (*rivals, *test.observed.far_values(2 * RIVAL_WITHIN)):
        if value > limit and (test.cls(value) > alpha or test.mimics_background(value)):
            raise InferenceError(
                f"values just above '{study.poi_name}' = {limit:.4g} are excluded, but another minimum at {value:.4g} "
                "is not; ask for an interval, which gives every piece, or bound the parameter"
            )


def _from_toys(found: Ends, guess: LimitResult, plan: Plan) -> LimitResult:
    order = 1 + np.argsort(found.values[1 : 1 + len(BAND)], kind="stable")
    return replace(
        guess,
        observed=float(found.values[0]),
        observed_error=float(found.errors[0]),
        expected=found.values[order].tolist(),
        expected_error=found.errors[order].tolist(),
        curve=curve_of(found),
        **drawn(plan, found.toys),
    )


def _derived_limit(study: Study, name: str, observed: float, expected: list[float]) -> DerivedLimit:
    function = Derived(study.spec.definitions[name], study.parameters)
    varying = function.parameters[study.objective.free[function.parameters]]
    if varying.tolist() != [study.parameters.index.get(study.poi_name)]:
        raise InferenceError(
            f"a limit on '{study.poi_name}' gives one on '{name}' only if that is a function of it alone; "
            f"ask for a limit with 'poi: {name}'"
        )
    limits = [observed, *expected]
    points = np.tile(study.start, (len(limits) + _MONOTONY_STEPS, 1))
    points[:, study.poi] = [*limits, *np.linspace(0, max(limits), _MONOTONY_STEPS + 1)[1:]]
    values = function.values(points)
    steps = np.diff(values[len(limits) :])
    if not ((steps > 0).all() or (steps < 0).all()):
        raise InferenceError(f"'{name}' does not rise or fall steadily with '{study.poi_name}', so it has no limit")
    side = "upper" if steps[0] > 0 else "lower"
    return DerivedLimit(side=side, observed=float(values[0]), expected=sorted(values[1 : len(limits)].tolist()))
