"""The parts of the error of the parameter of interest, from the curvature at the best fit."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.fit.covariance import covariance_at
from likespec.fit.objective import Minimum
from likespec.inference.result import Json, Result, result
from likespec.inference.veil import Blindness, Veil
from likespec.problems import InferenceError
from likespec.report.gallery import Gallery
from likespec.report.listings import Listing, listings_of
from likespec.report.tables import About, Table
from likespec.stats.interest import estimate_of, function_named, own_parameters
from likespec.stats.study import Study

_SHOWN = 20  # sources; the JSON has all


@result
class BreakdownResult(Result):
    kind: ClassVar[str] = "breakdown"
    blindness: ClassVar[Blindness] = "shifts"
    poi: str  # whose error this is
    value: float  # its best value
    total: float
    stat: float
    syst: float
    groups: Mapping[str, float]
    ungrouped: float | None = None  # the nuisances that are in no group, if others are in one
    sources: Mapping[str, float] | None = None  # signed, the largest first

    def veiled(self, veil: Veil) -> Self:
        errors = ("total", "stat", "syst", "groups", "ungrouped", "sources")
        return veil.only(self, "poi", *errors, value=veil.shifted(self.poi, self.value))

    def _whole_tables(self) -> tuple[Table, Table]:
        parts = [("total", self.total), ("statistical", self.stat), ("systematic", self.syst)]
        parts += [(f"  {name}", error) for name, error in self.groups.items()]
        parts += [] if self.ungrouped is None else [("  (in no group)", self.ungrouped)]
        shifts = [(About.of(name), shift) for name, shift in (self.sources or {}).items()]
        sources = Table(("auxiliary observation of", About.of(self.poi, "shift of ")), shifts)
        return Table(("source", About.of(self.poi, "error of ")), parts), sources

    def tables(self) -> list[Table]:
        parts, sources = self._whole_tables()
        shifts = [(name, f"{shift:+.3g}") for name, shift in sources.rows]
        if len(shifts) > _SHOWN:
            shifts[_SHOWN:] = [(f"and {len(shifts) - _SHOWN} smaller", "")]
        errors = parts._replace(rows=[(name, f"{error:.3g}") for name, error in parts.rows])
        return [errors, *[sources._replace(rows=shifts)] * bool(shifts)]

    def listings(self, gallery: Gallery) -> Iterator[Listing]:
        return listings_of(self._whole_tables(), self.described(), gallery.labels)

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.rankings import breakdown_plot

        totals = {"Total": self.total, "Statistical": self.stat, "Systematic": self.syst}
        gallery.add("breakdown", breakdown_plot(totals, self.groups, self.ungrouped, self.poi, gallery.labels))

    @staticmethod
    def lock_scale(fields: Json, name: str, entry: str | int | None) -> float | None:
        return fields["total"]


def run(study: Study, by: str = "fixing") -> BreakdownResult:
    study.require_likelihood("a breakdown")
    best, covariance = study.certified_best()
    function, own = function_named(study, study.poi_name), own_parameters(study)
    value, total = estimate_of(function, best, covariance)
    if total is None:
        raise InferenceError(
            f"'{study.poi_name}' is held by a bound or an edge, so it has no parabolic error to break down; "
            f"ask for the expected one with data: {{asimov: {{{study.parameters.names[int(own.argmax())]}: VALUE}}}}"
        )
    free = study.objective.free_at(best.point)
    gradient, others = np.where(free, function.gradient(best.point), 0), free & ~own

    part: Callable[[Mask], float]
    if by == "sources":
        shifts, part = _sources(best, covariance.times(gradient[None])[0])
    else:
        shifts, part = None, partial(_gain_from_holding, best, gradient, own, total)
    constrained = study.parameters.is_constrained & (others | (by == "sources") & study.objective.free)
    labels = [owner.groups for owner in study.parameters.owners]
    names = dict.fromkeys(name for position in np.flatnonzero(others | constrained) for name in labels[position])
    groups = {name: part(np.array([name in member_of for member_of in labels])) for name in names}
    ungrouped = constrained & np.array([not member_of for member_of in labels])
    syst, sources = part(constrained), None
    if shifts is not None:
        largest_first = np.argsort(-np.abs(shifts), kind="stable")
        sources = {study.parameters.names[at]: float(shifts[at]) for at in largest_first[constrained[largest_first]]}
    return BreakdownResult(
        poi=study.poi_name,
        value=value,
        total=total,
        stat=math.sqrt(max(total**2 - syst**2, 0)),
        syst=syst,
        sources=sources,
        groups=dict(sorted(groups.items(), key=lambda group: -group[1])),
        ungrouped=part(ungrouped) if groups and ungrouped.any() else None,
    )


def _gain_from_holding(best: Minimum, gradient: Floats, own: Mask, total: float, held: Mask) -> float:
    covariance = covariance_at(replace(best, objective=best.objective.holding(held & ~own)))
    return math.sqrt(max(total**2 - covariance.propagated(gradient[None])[0] ** 2, 0))


def _sources(best: Minimum, response: Floats) -> tuple[Floats, Callable[[Mask], float]]:
    """The shift by each auxiliary observation (Pinto et al., EPJC 84 (2024) 593), and the spread that some cause."""
    shifts, correlated = np.zeros(len(response)), []
    for term, data in best.objective.likelihood.pairs(best.objective.data):
        if found := term.shifts_by_source(best.point, data, response):
            shifts[term.parameters] = found.shifts
            if found.correlation is not None:
                correlated.append((term.parameters, found.correlation - np.eye(len(found.shifts))))

    def spread(among: Mask) -> float:
        some = np.where(among, shifts, 0)
        return math.sqrt(some @ some + sum(some[entries] @ rho @ some[entries] for entries, rho in correlated))

    return shifts, spread
