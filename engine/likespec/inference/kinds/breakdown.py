"""The parts of the error of the parameter of interest, from the curvature with nuisances held at their best fit."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from likespec.arrays import Mask
from likespec.fit.covariance import covariance_at
from likespec.inference.result import Json, Result, result
from likespec.problems import InferenceError
from likespec.report.gallery import Gallery
from likespec.report.tables import Table
from likespec.stats.study import Study


@result
class BreakdownResult(Result):
    kind: ClassVar[str] = "breakdown"
    poi: str  # whose error this is
    value: float  # its best value
    total: float
    stat: float
    syst: float
    groups: Mapping[str, float]
    ungrouped: float | None = None  # the nuisances that are in no group, if others are in one

    def tables(self) -> list[Table]:
        parts = [("total", self.total), ("statistical", self.stat), ("systematic", self.syst)]
        parts += [(f"  {name}", error) for name, error in self.groups.items()]
        parts += [] if self.ungrouped is None else [("  (in no group)", self.ungrouped)]
        return [Table(("source", f"error of {self.poi}"), [(name, f"{error:.3g}") for name, error in parts])]

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.rankings import breakdown_plot

        totals = {"Total": self.total, "Statistical": self.stat, "Systematic": self.syst}
        gallery.add("breakdown", breakdown_plot(totals, self.groups, self.ungrouped, self.poi, gallery.labels))

    @staticmethod
    def lock_scale(fields: Json, name: str, entry: str | int | None) -> float | None:
        return fields["total"]


def run(study: Study) -> BreakdownResult:
    study.require_likelihood("a breakdown")
    best, covariance = study.certified_best()
    poi = study.poi
    if not covariance.meaningful[poi]:
        raise InferenceError(
            f"'{study.poi_name}' is held by a bound or an edge, so it has no parabolic error to break down; "
            f"ask for the expected one with data: {{asimov: {{{study.poi_name}: VALUE}}}}"
        )
    total = float(covariance.errors[poi])
    others = study.objective.free & (np.arange(len(best.point)) != poi)

    def error_without(held: Mask) -> float:
        return float(covariance_at(replace(best, objective=best.objective.holding(held & others))).errors[poi])

    def part(held: Mask) -> float:
        return math.sqrt(max(total**2 - error_without(held) ** 2, 0))

    pulled = study.parameters.is_constrained
    labels = [owner.groups for owner in study.parameters.owners]
    names = dict.fromkeys(name for position in np.flatnonzero(others) for name in labels[position])
    groups = {name: part(np.array([name in member_of for member_of in labels])) for name in names}
    ungrouped = pulled & others & np.array([not member_of for member_of in labels])
    return BreakdownResult(
        poi=study.poi_name,
        value=float(best.point[poi]),
        total=total,
        stat=error_without(pulled),
        syst=part(pulled),
        groups=dict(sorted(groups.items(), key=lambda group: -group[1])),
        ungrouped=part(ungrouped) if groups and ungrouped.any() else None,
    )
