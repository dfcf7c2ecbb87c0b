"""How far the parameter of interest moves when another parameter is held off its best value and the rest refitted."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.covariance import FitCovariance
from likespec.fit.objective import Minimum
from likespec.inference.result import Json, Result, result
from likespec.inference.veil import Blindness, Veil
from likespec.model.constraints import priors
from likespec.model.derived import Derived
from likespec.model.term import Order
from likespec.numerics.covariance import Covariance
from likespec.problems import InferenceError
from likespec.report.gallery import Gallery
from likespec.report.labels import joined
from likespec.report.listings import Listing, listings_of
from likespec.report.tables import About, Table
from likespec.stats.interest import estimate_of, function_named, own_parameters
from likespec.stats.profile import ParameterProfile
from likespec.stats.refits import refits
from likespec.stats.study import Study

_SHOWN = 30  # rows, about a screenful; the JSON has all
_MOST_REFITTED = 1000  # parameters by default; beyond, the refits of all would take many minutes
_CANDIDATES = 2  # that are refitted for each of the largest, since their estimates are only roughly in order
_NUDGE = 1e-3  # in errors, over which the expectations are straight


@result
class Impact:
    """Signed shifts of the parameter of interest. One whose refit failed is None."""

    value: float  # the best value of the parameter that is moved
    error: float | None  # its fitted error; None at a bound, where the ends of its profile interval are used
    up: float | None
    down: float | None
    prefit_up: float | None = None
    prefit_down: float | None = None
    pull: float | None = None  # (value − centre) / width of its constraint term
    constraint: float | None = None  # error / width of its constraint term
    unbounded: float | None = None  # with the parameter of interest on a bound: `up` to first order, were there none


@result
class ImpactsResult(Result):
    kind: ClassVar[str] = "impacts"
    blindness: ClassVar[Blindness] = "shifts"
    fits_in_a_row: ClassVar[bool] = False
    poi: str  # what is shifted
    value: float  # its best value
    error: float | None  # its fitted error; None at a bound
    impacts: Mapping[str, Impact]  # the largest first

    def veiled(self, veil: Veil) -> Self:
        impacts = {name: replace(item, value=veil.shifted(name, item.value)) for name, item in self.impacts.items()}
        return veil.only(self, "poi", "error", value=veil.shifted(self.poi, self.value), impacts=impacts)

    def tables(self) -> list[Table]:
        header = ["parameter", "pull", "constraint", f"Δ{self.poi} up", "down", "prefit up", "prefit down"]
        header += ["up, without the bound"] * (self.error is None)
        rows = []
        for name, impact in list(self.impacts.items())[:_SHOWN]:
            shifts = (impact.up, impact.down, impact.prefit_up, impact.prefit_down, impact.unbounded)
            cells = [_text(impact.pull, "+.2f"), _text(impact.constraint, ".2f"), *(_text(s, "+.3g") for s in shifts)]
            rows.append([name, *cells][: len(header)])
        if len(self.impacts) > _SHOWN:
            rows.append([f"and {len(self.impacts) - _SHOWN} smaller", *[""] * (len(header) - 1)])
        return [Table(header, rows)]

    def listings(self, gallery: Gallery) -> Iterator[Listing]:
        keys = ("pull", "constraint", "up", "down", "prefit_up", "prefit_down")
        rows = [(About.of(name), *(getattr(impact, key) for key in keys)) for name, impact in self.impacts.items()]
        table = Table(("parameter", *(key.replace("_", " ") for key in keys)), rows)
        words = joined(self.described(), " Up and down are shifts of ", gallery.labels.titled(self.poi), ".")
        return listings_of([table], words, gallery.labels)

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.rankings import Pull, impacts_plot

        if pulls := {name: Pull(impact.pull, impact.constraint) for name, impact in self.impacts.items()}:
            shifts = np.array([(i.up, i.down, i.prefit_up, i.prefit_down) for i in self.impacts.values()], dtype=float)
            remark = f" The best '{self.poi}' is on a bound, which stops shifts beyond it." * (self.error is None)
            gallery.add("impacts", impacts_plot(shifts, pulls, self.poi, remark, gallery.labels))

    @staticmethod
    def lock_scale(fields: Json, name: str, entry: str | int | None) -> float | None:
        """With the parameter of interest on a bound, the largest shift stands in for its error."""
        shifts = (abs(impact[side] or 0) for impact in fields["impacts"].values() for side in ("up", "down"))
        return fields["error"] or max(shifts, default=None)


def _text(number: float | None, form: str) -> str:
    return "" if number is None else format(number, form)


def run(study: Study, largest: int | None = None) -> ImpactsResult:
    study.require_likelihood("a ranking of impacts")
    best, covariance = study.certified_best()
    function, table, free = function_named(study, study.poi_name), study.parameters, study.objective.free_at(best.point)
    value, error = estimate_of(function, best, covariance)
    gradient, moved = np.where(free, function.gradient(best.point), 0), np.flatnonzero(free & ~own_parameters(study))
    largest = largest or (len(moved) if len(moved) <= _MOST_REFITTED else _SHOWN)
    if _CANDIDATES * largest < len(moved):
        study.notes.append(
            f"these are the {largest} largest of {len(moved):,} impacts: all were estimated from the curvature, and "
            f"the leading {_CANDIDATES * largest} were refitted. 'largest' sets their number"
        )
        moved = np.sort(moved[np.argsort(-_estimates(best, gradient, moved))[: _CANDIDATES * largest]])
    centre, width = (column[moved] for column in priors(table))
    values, errors = best.point[moved], np.where(covariance.meaningful, covariance.errors, np.nan)
    targets = values[:, None] + np.stack([errors[moved], -errors[moved], width, -width], axis=1)
    for row in np.flatnonzero(np.isnan(errors[moved])):
        targets[row, :2] = _interval_ends(best, moved[row])
    targets = np.clip(targets, table.lower[moved, None], table.upper[moved, None])
    shifts = _shifts(study, best, function, moved, targets)
    unbounded = np.full(len(moved), np.nan)
    if error is None:
        unbounded = _unbounded_shifts(best, covariance, gradient)[moved]
        study.notes.append(
            f"'{study.poi_name}' sits on a bound, so it can shift only away from it, and many impacts are 0; those are "
            "ranked by 'unbounded', the first-order shift without the bound. For the impacts on a signal, add "
            f"data: {{asimov: {{{table.names[int(np.argmax(own_parameters(study)))]}: VALUE}}}}"
        )
    columns = {"error": errors[moved], "pull": (values - centre) / width, "constraint": errors[moved] / width}
    columns |= dict(zip(("up", "down", "prefit_up", "prefit_down"), shifts.T, strict=True), unbounded=unbounded)
    sizes = np.abs(np.nan_to_num([unbounded, *shifts.T[:2]]))
    return ImpactsResult(
        poi=study.poi_name,
        value=value,
        error=error,
        impacts={
            table.names[moved[row]]: Impact(
                value=float(values[row]), **{field: _number(column[row]) for field, column in columns.items()}
            )
            for row in np.lexsort((-sizes[0], -sizes[1:].max(axis=0)))[:largest]
        },
    )


@np.errstate(all="ignore")
def _estimates(best: Minimum, gradient: Floats, moved: Indices) -> Floats:
    """The size of each impact to second order, so that one whose two sides act alike is seen too."""
    objective, released = best.objective, _released(best, gradient)
    if released is None:
        raise InferenceError("the curvature cannot rank the impacts here; set 'largest' to the number of parameters")
    response, errors = released.times(gradient[None])[0], released.errors
    # One on a bound can move about as far as its slope and its curvature allow.
    pushed = best.curvature.matvec(response) / np.hypot(best.curvature.scale, 2 * best.gradient)
    sizes = np.abs(np.where(errors > 0, response / errors, pushed))[moved]
    values = np.clip(best.point + np.outer([-1, 0, 1], errors), objective.lower, objective.upper)[:, moved]
    nudge = _NUDGE / math.sqrt(response @ gradient)
    for term, data in objective.likelihood.pairs(objective.data):
        may_curve = (
            np.isin(moved, term.interpolated) | objective.likelihood.parameters.entries_in(term.formulas())[moved]
        )
        here, nudged = term.expectations(best.point + np.outer([0, nudge], response), data, None)
        even = np.zeros(np.count_nonzero(may_curve))
        for part in term.asymmetries(best.point, data, moved[may_curve], values[:, may_curve]):
            even[part.which] += part.even @ np.nan_to_num((nudged - here) / nudge)[part.where]
        sizes[may_curve] += np.abs(even)
    return np.nan_to_num(sizes, nan=np.inf)


def _interval_ends(best: Minimum, position: int) -> list[float]:
    profile, ends = ParameterProfile(best, position), [math.nan, math.nan]
    for slot, side in enumerate((1, -1)):
        with suppress(InferenceError):  # which leaves that shift unknown
            ends[slot] = profile.end(1.0, side)
    return ends


def _shifts(study: Study, best: Minimum, function: Derived, moved: Indices, targets: Floats) -> Floats:
    """NaN where there is no target or the refit fails."""
    rows, slots = np.nonzero(np.isfinite(targets))
    shifts = np.full(targets.shape, np.nan)
    shifts[rows, slots] = refits(best, moved[rows], targets[rows, slots], function) - function.value(best.point)
    failed = np.isnan(shifts[:, :2]).any(axis=1) | (np.isnan(shifts) & np.isfinite(targets)).any(axis=1)
    if failed.any():
        study.notes.append(
            f"some shifts are missing for {study.parameters.listed(moved[failed])}: the data are impossible at that "
            "value, or the refit did not converge. The ranking uses the shifts that were found"
        )
    return shifts


def _released(best: Minimum, gradient: Floats) -> Covariance | None:
    """The covariance with μ released from its bound."""
    active = best.interior | (gradient != 0)
    factor = best.curvature.factor(active)
    if not factor.is_positive:
        factor = best.objective.at(best.point, Order.GAUSS_NEWTON).curvature.factor(active)
    return factor.covariance() if factor.is_positive else None


def _unbounded_shifts(best: Minimum, covariance: FitCovariance, gradient: Floats) -> Floats:
    """Cov(μ, θ) / σ(θ), with μ released from its bound."""
    if best.edges or (released := _released(best, gradient)) is None:
        return np.full(len(best.point), np.nan)
    return np.where(covariance.meaningful, released.times(gradient[None])[0] / released.errors, np.nan)


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
