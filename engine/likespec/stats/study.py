"""What an inference works on: a likelihood, a data set, what is held fixed, and the best fit."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.certify import certified
from likespec.fit.covariance import FitCovariance
from likespec.fit.fisher import moving_steps
from likespec.fit.minima import Minima
from likespec.fit.minimize import minimize
from likespec.fit.objective import Minimum, Objective, is_lower
from likespec.model.choices import alternatives_of
from likespec.model.constraints import priors
from likespec.model.likelihood import Likelihood
from likespec.model.term import Dataset
from likespec.numerics.covariance import Covariance, DenseRoot
from likespec.problems import InferenceError
from likespec.spec.types import BEST, Spec
from likespec.workers.pool import Workers

COMMON_OPTIONS = ("poi", "fix", "channels", "data", "grid")
_MOST_NAMED_EDGES = 4  # so that a note stays short


class LowerMinimum(Exception):
    """A point lies below what was taken for the best fit, so the work must start again from there."""

    def __init__(self, point: Floats) -> None:
        self.point = point


class Setting:
    """The fit that the common options define. Inferences of one run share it, and so its best fit."""

    def __init__(self, spec: Spec, likelihood: Likelihood, options: Mapping[str, Any]) -> None:
        table = likelihood.parameters
        fixed = _held_values(spec, likelihood, options)
        self.start = table.replaced(table.start, fixed)
        free = ~table.fixed
        free[[table.index[name] for name in fixed]] = False
        self.notes = [*spec.notes, *(note for term in likelihood.terms for note in term.notes)]
        self._is_open = is_open = np.zeros(len(table), dtype=bool)
        is_open[[at for at, some in table.choices.items() if not (some.is_held or table.names[at] in fixed)]] = True
        self.idle = idle = (free | is_open) & ~likelihood.used
        if idle.any():
            self.notes.append(f"the likelihood does not use {table.listed(idle)}, so no fit varies that")
        data = likelihood.observed
        self.is_asimov = isinstance(options.get("data"), Mapping)
        # `fix` says what is fitted, and has no part in the values at which data are made.
        self.truth = table.replaced(table.start, options["data"]["asimov"] if self.is_asimov else {})
        if self.is_asimov:
            data = asimov_data(likelihood, self.truth)
            self.start = np.where(free | is_open, self.truth, self.start)
            self.notes += [
                "the data are Asimov data, not the observed ones",
                *self.mismatch(likelihood, self.truth, free),
            ]
        grid = {table.index[name]: axis_values(axis) for name, axis in options.get("grid", {}).items()}
        self.objective = Objective(likelihood, data, free & ~idle, table.lower, table.upper, spec.minimizer, grid)
        if table.choices:
            self.objective = self.objective.choosing(is_open & likelihood.used)
        self.restart_from(None)

    def mismatch(self, likelihood: Likelihood, truth: Floats, free: Mask) -> list[str]:
        """A note if data are made at other values than those that the fit holds."""
        differs = ~(free | self._is_open) & (truth != self.start)
        if not differs.any():
            return []
        return [f"the fit holds {likelihood.parameters.listed(differs)} away from the truth at which data are made"]

    def varied(self, objective: Objective, best: Floats) -> "Setting":
        """With another objective that has the same best point."""
        other = copy(self)
        other.objective = objective
        other.restart_from(best)
        return other

    def restart_from(self, point: Floats | None) -> None:
        self.seed = point
        self.minima: dict[int | None, Minima] = {}  # by the entry that is kept from being negative
        self.certified: tuple[Minimum, FitCovariance] | None = None


def _held_values(spec: Spec, likelihood: Likelihood, options: Mapping[str, Any]) -> Mapping[str, Any]:
    """Those of `fix`. The best ones are from the same channels and data, with nothing of `fix` held."""
    if BEST not in (fixed := options.get("fix", {})).values():
        return fixed
    overall = Study(spec, Setting(spec, likelihood, {**options, "fix": {}}), None, Workers())
    try:
        best = overall.certified_best()[0].point
    except InferenceError as error:
        raise InferenceError(f"there is no overall best fit at which to hold parameters: {error}") from None
    index = likelihood.parameters.index
    return {name: float(best[index[name]]) if value == BEST else value for name, value in fixed.items()}


def axis_values(axis: Mapping[str, Any], points: int = 50) -> Floats:
    (first, last), count = axis["range"], axis.get("points", points)
    return np.geomspace(first, last, count) if axis.get("log") else np.linspace(first, last, count)


def asimov_data(likelihood: Likelihood, point: Floats) -> Dataset:
    data = likelihood.asimov(point)
    if np.isinf(likelihood.value(point, data)):
        faults = likelihood.faults(point, data)
        raise InferenceError(
            f"there are no Asimov data at these values: {faults[0].message if faults else 'the model is not defined'}"
        )
    return data


class Study:
    """One inference's view of a setting. `notes` end up in its result."""

    def __init__(self, spec: Spec, setting: Setting, poi: str | None, workers: Workers) -> None:
        self.spec, self.workers = spec, workers
        self.take(setting)
        self.likelihood = self.objective.likelihood
        self.parameters = self.likelihood.parameters
        self.poi_name = poi or ""
        self.notes = list(setting.notes)

    def take(self, setting: Setting) -> None:
        self.setting, self.objective, self.start = setting, setting.objective, setting.start

    @property
    def poi(self) -> int:
        position = self.parameters.index[self.poi_name]
        self.require_always_used(np.array([position]))
        if not self.objective.free_at(self.start)[position]:
            raise InferenceError(f"the likelihood does not depend on the parameter of interest '{self.poi_name}'")
        return position

    def require_always_used(self, tested: Indices) -> None:
        """Under the other choices its profile would be flat."""
        for at in self.objective.open_choices.tolist():
            if len(some := tested[alternatives_of(self.likelihood).governed_by(np.array([at]))[tested]]):
                raise InferenceError(
                    f"only some choices of '{self.parameters.names[at]}' use {self.parameters.listed(some)}, so the "
                    "others say nothing of it; name one of those choices in 'fix'"
                )

    def chosen_at(self, point: Floats) -> "Study":
        """With the model of the choices that a point makes, for what needs no best fit."""
        chosen = copy(self)
        chosen.objective = self.objective.chosen_at(point)
        chosen.likelihood = chosen.objective.likelihood
        return chosen

    def best(self) -> Minimum:
        best = self.minima().best
        return self.setting.certified[0] if self.setting.certified else best

    def minima(self, nonnegative: bool = False) -> Minima:
        """All that the search finds, if need be with the parameter of interest at or above 0."""
        setting, key = self.setting, self.poi if nonnegative and self.objective.lower[self.poi] < 0 else None
        if key not in setting.minima:
            self._require_comparable_choices()
            objective = self.objective if key is None else self.objective.bounded(key, 0)
            starts = [self.start] if setting.seed is None else [setting.seed, self.start]
            minima = minimize(objective, *starts, is_near=setting.seed is not None)
            for objection in self.likelihood.objections(minima.best.point, objective.data, objective.free):
                raise InferenceError(f"at the best fit, {objection.message}; {objection.hint}")
            setting.minima[key] = minima
        self.notes += _note_on_rivals(setting.minima[key].chosen)
        return setting.minima[key]

    def _require_comparable_choices(self) -> None:
        """Ordinary least squares alone has the values of a likelihood, although their differences follow no χ²."""
        choices, terms = self.objective.open_choices, self.likelihood.terms
        if (
            len(choices)
            and (reason := self.likelihood.not_a_likelihood)
            and (terms[1:] or not terms[0].unweighted_rows)
        ):
            raise InferenceError(
                f"the best choice of {self.parameters.listed(choices)} needs a true likelihood, but {reason}; name a "
                "choice in 'fix'"
            )

    def best_nonnegative(self) -> Minimum:
        """The best fit with the parameter of interest at or above 0, as tests of a signal need it."""
        objective, poi = self.objective, self.poi
        if objective.lower[poi] > 0 or objective.upper[poi] <= 0:
            raise InferenceError(f"this test compares with '{self.poi_name}' = 0 from above, which its bounds exclude")
        if (objective.lower[poi] == 0 or None in self.setting.minima) and self.best().point[poi] >= 0:
            best = replace(self.best(), objective=objective.bounded(poi, 0))
        else:
            best = self.minima(nonnegative=True).best
        if best.point[poi] >= objective.upper[poi]:
            self.notes.append(f"the best fit is held at the upper bound of '{self.poi_name}', which weakens this test")
        return best

    def prior_covariance(self) -> Covariance:
        """What the constraint terms alone say of the free nuisances."""
        width = np.where(self.objective.free, np.nan_to_num(priors(self.parameters)[1]), 0)
        lone, blocks = width**2, [np.zeros((len(width), 0))]
        for correlation in self.spec.correlations:
            entries = self.parameters.entries(correlation.entries)
            blocks.append(np.zeros((len(width), len(entries))))
            blocks[-1][entries] = width[entries, None] * np.linalg.cholesky(correlation.matrix)
            lone[entries] = 0
        return Covariance(DenseRoot(np.hstack(blocks)), lone)

    def certified_best(self) -> tuple[Minimum, FitCovariance]:
        """The best fit as it may be reported, with notes on what limits its errors."""
        best = self.best()
        best, covariance = self.setting.certified = self.setting.certified or certified(best)
        if best.at_bound.any():
            self.notes.append(
                f"at a bound: {self.parameters.listed(best.at_bound)}. No parabolic error holds there, so ask for an "
                "interval; the other errors are those with it held at the bound"
            )
        if best.edges:
            edges = "; ".join(best.edges[:_MOST_NAMED_EDGES])
            self.notes.append(
                f"the fit ends on the edge where the expectation reaches zero in {edges}. "
                "Parameters that this edge holds have no parabolic error, so ask for an interval; the other errors are "
                "those along the edge"
            )
        has_breaks = self.likelihood.has_moving_breaks
        if has_breaks and (steps := moving_steps(best.objective, best.point)).any():
            self.notes.append(
                f"a step or an end point of the model moves with {self.parameters.listed(steps)}. No parabolic error "
                "holds there, so ask for an interval"
            )
        elif has_breaks and self.likelihood.moving_breaks[best.kinked].any():
            self.notes.append("a kink of the model moves in the fit, so errors come from the Fisher information")
        elif len(best.kinked):
            self.notes.append(f"the likelihood has a kink at the best {self.parameters.listed(best.kinked)}")
        return best, covariance

    def note_bounds(self, *points: Floats, among: Objective | None = None) -> None:
        """For a test whose statistic comes from the fits at these points."""
        tested = [self.poi] if self.poi_name in self.parameters.index else []
        held = np.logical_or.reduce((among or self.objective.holding(tested)).at_bound(np.array(points)))
        if held.any():
            self.notes.append(
                f"at a bound in the fits of this test: {self.parameters.listed(held)}. The result depends on that bound"
            )

    def require_likelihood(self, purpose: str) -> None:
        reason = self.likelihood.not_a_likelihood
        if reason:
            raise InferenceError(
                f"{purpose} needs a true likelihood, but {reason}; a fit still gives values with sandwich errors"
            )


def _note_on_rivals(minima: Minima) -> list[str]:
    best, first, rivals = minima.best, minima.first, minima.rivals()
    has_moved = isinstance(first, Minimum) and is_lower(best.value, first.value)
    rival = first if has_moved else next(iter(rivals), None)
    if minima.objective.axes or not isinstance(rival, Minimum):  # whoever gives a grid knows of them
        return []
    most = int(np.argmax(np.where(best.objective.free, np.abs(rival.point - best.point) * best.curvature.scale, 0)))
    which = "the one below the starting values" if has_moved else "the next"
    return [
        f"the likelihood has several minima, and the lowest that was found is used; {which} is higher by "
        f"{2 * (rival.value - best.value):.3g} in −2 ln L, at '{best.objective.likelihood.parameters.names[most]}' = "
        f"{rival.point[most]:.4g}"
    ]


def check_not_below(best: Minimum, value: float, point: Floats) -> None:
    if is_lower(value, best.value):
        raise LowerMinimum(point)
