"""A confidence interval for one parameter, or for one function of the parameters."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import chdtri, erf

from likespec.inference.kinds import scan
from likespec.inference.kinds.fit import derived_estimate
from likespec.inference.result import Json, result
from likespec.inference.toy_result import MethodResult, drawn
from likespec.inference.veil import Blindness, Veil
from likespec.report.gallery import Gallery, Headline
from likespec.report.labels import literal, typeset
from likespec.report.origin import replayed
from likespec.report.tables import About, Estimate, Span, Table, facts, percent
from likespec.spec.plot_records import Wording
from likespec.stats.f_distribution import f_distribution
from likespec.stats.method import choose
from likespec.stats.neyman.interval import FITS_FOR_AN_INTERVAL, toy_region, wilks_holds
from likespec.stats.profile_interval import profile_region
from likespec.stats.study import Study

ONE_SIGMA = float(erf(1 / math.sqrt(2)))
_POINTS_IN_A_PIECE = 9  # of a figure, so that a narrow piece is not missed


@result
class IntervalResult(MethodResult):
    kind: ClassVar[str] = "interval"
    blindness: ClassVar[Blindness] = "shifts"
    row_name: ClassVar[str] = "piece"
    poi: str
    cl: float
    value: float
    lower: float | None  # None for an open end
    upper: float | None
    lower_error: float | None = None  # Monte Carlo error
    upper_error: float | None = None  # Monte Carlo error
    pieces: list[tuple[float | None, float | None]] | None = None  # if the region is not one interval
    derived: Mapping[str, Estimate] | None = None  # at the best fit

    def veiled(self, veil: Veil) -> Self:
        moved = partial(veil.shifted, self.poi)
        return veil.only(
            self,
            *("poi", "cl", "lower_error", "upper_error"),
            **{name: moved(getattr(self, name)) for name in ("value", "lower", "upper")},
            pieces=self.pieces and [tuple(map(moved, piece)) for piece in self.pieces],
            derived=veil.derived(self.derived),
        )

    def tables(self) -> list[Table]:
        row = (About.of(self.poi), Span(self.value, self.lower, self.upper), percent(self.cl))
        errors = facts(
            ("Monte Carlo error of the lower end", self.lower_error or None),
            ("Monte Carlo error of the upper end", self.upper_error or None),
            *((About.of(name), estimate) for name, estimate in (self.derived or {}).items()),
        )
        return [Table(("parameter", "interval", "CL"), [row]), Table(("from", "to"), self.pieces or []), errors]

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.profiles import CURVE_POINTS, profile_plot, shade_interval

        bounds = (self.lower, self.upper)
        ends = sorted(end for end in (*bounds, self.value) if end is not None and math.isfinite(end))
        if len(set(ends)) < 2:
            return
        margin = (0.65 if self.cl < 0.8 else 0.3) * (ends[-1] - ends[0])  # either way the curve passes 2σ
        low, high = ends[0] - margin, ends[-1] + margin
        with replayed(self.origin) as study:
            if (entry := study.parameters.index.get(self.poi)) is not None:
                low, high = max(low, study.objective.lower[entry]), min(high, study.objective.upper[entry])
            pieces = [(low if a is None else a, high if b is None else b) for a, b in self.pieces or [bounds]]
            grids = [
                np.linspace(low, high, CURVE_POINTS),
                *(np.linspace(*piece, _POINTS_IN_A_PIECE) for piece in pieces),
            ]
            curve = scan.run(study, values=np.unique(np.concatenate(grids)).tolist())
        caption = f"The likelihood along '{self.poi}', with the interval ({self.method})."
        plot = profile_plot(caption, curve.values, curve.delta, curve.value, gallery.labels.axis(self.poi))
        shade_interval(plot, pieces, self.cl)
        gallery.add("interval", plot)
        curve.draw_envelopes(gallery, self.origin)

    def headline(self, gallery: Gallery) -> Headline:
        label = f"{gallery.labels.axis(self.poi)}, {percent(self.cl)} CL"
        return Headline(label, self.value, ends=(self.lower, self.upper))

    @staticmethod
    def lock_scale(fields: Json, name: str, entry: str | int | None) -> float | None:
        value, ends = fields["value"], (fields["lower"], fields["upper"])
        return max((abs(end - value) for end in ends if end is not None and value is not None), default=None)


def draw_forest(gallery: Gallery, intervals: Mapping[str, IntervalResult]) -> None:
    """Those of one run that have one confidence level, by the names of their inferences."""
    from likespec.report.figures.measurements import forest_plot

    labels, pois = gallery.labels, [interval.poi for interval in intervals.values()]
    rows = []
    for name, found in intervals.items():
        stated = labels.plots.inferences.get(name, Wording()).label
        label = typeset(stated) if stated else labels.axis(found.poi) if pois.count(found.poi) == 1 else literal(name)
        rows.append((label, Span(found.value, found.lower, found.upper)))
    level = percent(found.cl)
    caption = f"The {level} intervals of this run."
    caption += " A bar encloses all pieces of its region." * any(found.pieces for found in intervals.values())
    axis = labels.axis(pois[0]) if len(set(pois)) == 1 else "Value"
    gallery.add("forest", forest_plot(caption, rows, f"{axis}, {level} CL"))


def run(
    study: Study,
    cl: float = ONE_SIGMA,
    method: str = "auto",
    toys: int | None = None,
    seed: int | None = None,
    derived: Sequence[str] = (),
) -> IntervalResult:
    f_test = f_distribution(study, "a profile interval", method)
    best, covariance = study.certified_best()
    level = f_test.level(cl, 1) if f_test else float(chdtri(1, 1 - cl))
    region = profile_region(study, level)
    fields: dict[str, Any] = {"method": "asymptotic"}
    if f_test and method == "auto":
        f_test.require_regular(study, level, lambda known, rise: wilks_holds(known, profile_region(known, rise), rise))
    bounds, method = (region.profile.lower, region.profile.upper), "asymptotic" if f_test else method
    verdict = partial(wilks_holds, study, region, level)
    plan = choose(study, region.tested, method, toys, seed, verdict, FITS_FOR_AN_INTERVAL, is_test=False)
    if plan.uses_toys:
        region, ends = toy_region(study, region, cl, plan)
        errors = region.errors_of_interest({end.value: end.error for end in ends})
        count = sum(end.toys for end in ends)
        if count or np.isfinite(region.pieces).any():  # where the likelihood is flat, nothing was tested
            fields = drawn(plan, count) | dict(zip(("lower_error", "upper_error"), errors, strict=True))
    for end, bound, word in zip((region.pieces[0][0], region.pieces[-1][1]), bounds, ("lower", "upper"), strict=True):
        if end == bound and math.isfinite(bound):
            study.notes.append(f"the interval reaches the {word} bound of '{region.profile.name}', {bound:g}")
    value, found = region.of_interest()
    pieces = [(_closed(low), _closed(high)) for low, high in found]
    if len(pieces) > 1:
        study.notes.append(f"the region has {len(pieces)} separate pieces; 'lower' and 'upper' enclose them all")
    if open_ends := (pieces[0][0], pieces[-1][1]).count(None):
        sides = "one side" if open_ends == 1 else "either side"
        study.notes.append(f"the interval is open: the data do not limit '{study.poi_name}' on {sides}")
    return IntervalResult(
        poi=study.poi_name,
        cl=cl,
        value=value,
        lower=pieces[0][0],
        upper=pieces[-1][1],
        pieces=pieces if len(pieces) > 1 else None,
        derived={name: derived_estimate(study, name, best, covariance) for name in derived} or None,
        **fields,
    )


def _closed(end: float) -> float | None:
    return end if math.isfinite(end) else None
