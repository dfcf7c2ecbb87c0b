"""Confidence regions in two parameters, traced on the profile likelihood."""

import math
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from likespec.arrays import Floats
from likespec.fit.covariance import inverse_hessian
from likespec.fit.minima import RIVAL_WITHIN
from likespec.fit.objective import Fits, Minimum
from likespec.inference.result import result
from likespec.inference.toy_result import MethodResult, drawn
from likespec.numerics.plane_region import PlaneRegion
from likespec.problems import InferenceError
from likespec.report.gallery import Gallery
from likespec.report.tables import Cell, Table, percent
from likespec.stats.f_distribution import FDistribution, f_distribution
from likespec.stats.irregularity import USUAL_REACH, dead_end
from likespec.stats.method import LEAST_FOR_INTERVALS, Verdict, by_regularity, choose
from likespec.stats.neyman.region import Level, ToyRegion, fits_for_each_toy
from likespec.stats.study import Study
from likespec.stats.surface import Height, Surface

_USUAL_LEVELS = (math.erf(1 / math.sqrt(2)), math.erf(math.sqrt(2)))
_TOUCHING = 1e-6  # of the extent of a region: an outline that is nearer to a bound runs along it


@result
class Region:
    cl: float
    area: float
    paths: list[list[tuple[float, float]]]  # closed; anticlockwise around the region and clockwise around holes
    area_error: float | None = None  # the Monte Carlo error


@result
class ContourResult(MethodResult):
    kind: ClassVar[str] = "contour"
    pois: list[str]  # the two parameters, in the order of each point's coordinates
    best: list[float]  # their best values
    regions: list[Region]

    def tables(self) -> list[Table]:
        rows: list[Sequence[Cell]] = []
        for region in self.regions:
            extents = [f"{axis.min():.5g} to {axis.max():.5g}" for axis in np.concatenate(region.paths).T]
            area = f"{region.area:.4g}" + (f" ± {region.area_error:.2g}" if region.area_error else "")
            rows.append((percent(region.cl), area, *extents, len(region.paths)))
        return [Table(("CL", "area", *self.pois, "paths"), rows)]

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.profiles import regions_plot

        caption = f"Confidence regions in '{self.pois[0]}' and '{self.pois[1]}' ({self.method})."
        regions = [(region.cl, region.paths) for region in self.regions]
        gallery.add("contour", regions_plot(caption, regions, self.best, list(map(gallery.labels.axis, self.pois))))


def run(
    study: Study,
    pois: Sequence[str],
    cl: float | Sequence[float] = _USUAL_LEVELS,
    method: str = "auto",
    toys: int | None = None,
    seed: int | None = None,
) -> ContourResult:
    law = f_distribution(study, "a contour", method)
    method = "asymptotic" if law else method
    surface = Surface(_best(study), _positions(study, pois))
    minima, levels = study.minima(), np.atleast_1d(cl).tolist()
    valleys = [surface.centre, *map(surface.remember, minima.rivals(max(RIVAL_WITHIN, -2 * math.log1p(-max(levels)))))]
    trace = partial(_traced, surface, valleys, minima.survey)
    planes = [trace(_formula_level(level, law)) for level in levels]
    widest = planes[int(np.argmax(levels))]
    plan = choose(study, method, toys, seed, lambda: _verdict(study, surface, widest), fits_for_each_toy(study))
    best = surface.best.point[surface.positions].tolist()
    if not plan.uses_toys:
        for name in _cutting_bounds(surface, widest):
            study.notes.append(f"a bound of '{name}' cuts a region; near it the χ² levels hold only roughly")
        regions = [_region(level, plane) for level, plane in zip(levels, planes, strict=True)]
        return ContourResult(pois=list(pois), method="asymptotic", best=best, regions=regions)
    toy_region, regions = ToyRegion(study, surface, valleys, trace, plan), []
    for level, plane in zip(levels, planes, strict=True):
        plane, error = toy_region.at(level, plane, _formula_level(level, law))
        regions.append(_region(level, plane, error))
    return ContourResult(pois=list(pois), best=best, regions=regions, **drawn(plan, toy_region.finish()))


def _region(cl: float, plane: PlaneRegion, area_error: float | None = None) -> Region:
    return Region(
        cl=cl,
        area=plane.area,
        paths=[[(x, y) for x, y in path.tolist()] for path in plane.paths],
        area_error=area_error,
    )


def _formula_level(cl: float, law: FDistribution | None) -> Level:
    level = law.level(cl, 2) if law else -2 * math.log1p(-cl)
    return lambda place: (level, np.zeros(2))


def _verdict(study: Study, surface: Surface, plane: PlaneRegion) -> Verdict:
    if names := _cutting_bounds(surface, plane):
        return Verdict(False, f"a bound of '{names[0]}' cuts a region")
    if len(plane.paths) > 1:
        return Verdict(False, "a region has islands or holes")
    path = plane.paths[0]
    extremes = path[[*path.argmin(axis=0), *path.argmax(axis=0)]]
    tested, best = np.array(surface.positions), surface.best.point
    # The rules are made for points up to two standard deviations apart, and a 95% region reaches farther.
    ends = map(surface.at, extremes)
    pairs = [(best + (end.point - best) * math.sqrt(USUAL_REACH / max(end.delta, USUAL_REACH)), best) for end in ends]
    if reason := dead_end(study.objective, tested, best):
        return Verdict(False, reason)
    return by_regularity(study, tested, pairs, LEAST_FOR_INTERVALS)


def _best(study: Study) -> Minimum:
    """A region needs no errors at the best fit. There are none if, say, the amplitude of an oscillation is 0."""
    best = study.best()
    try:
        inverse_hessian(best)
    except InferenceError:
        study.notes.append("the best fit is not unique, as the likelihood is flat there in some direction")
        return best
    return study.certified_best()[0]


def _traced(surface: Surface, valleys: list[Height], survey: Fits | None, level: Level) -> PlaneRegion:
    """The region where delta is below a level, which may vary from place to place."""

    def excess(place: Floats) -> tuple[float, Floats]:
        """In terms of √delta, which is nearly a cone."""
        height, (critical, slope) = surface.at(place), level(place)
        root = math.sqrt(height.delta / critical)
        return root - 1, (height.gradient - root**2 * slope) / (2 * critical * max(root, 1e-9))

    def level_at(point: Floats) -> float:
        return level(point[surface.positions])[0]

    plane = PlaneRegion(excess, surface.lower, surface.upper, surface.names)
    is_rough = bool(surface.best.edges)  # there the curvature is that of a barrier
    for valley in valleys:
        if valley.delta < level_at(valley.point):
            plane.settle(valley.point[surface.positions], surface.frame(valley, level_at(valley.point)), is_rough)
    frame = surface.frame(surface.centre, level_at(surface.best.point))
    for point, depth in zip(survey.points, survey.values, strict=True) if survey else ():
        if plane.contains(point[surface.positions]) != (2 * (depth - surface.best.value) < level_at(point)):
            plane.settle(point[surface.positions], frame)
    for path in list(plane.paths):  # a ring needs no grid: the way from its middle to the best fit is its radius
        middle, size = (path.min(axis=0) + path.max(axis=0)) / 2, np.ptp(path, axis=0)
        x, y = (surface.best.point[surface.positions] - middle) / size
        if plane.contains(middle):
            plane.settle(middle, np.array([[x, -y], [y, x]]) * size[:, None])
    return plane


def _cutting_bounds(surface: Surface, plane: PlaneRegion) -> list[str]:
    points = np.concatenate(plane.paths)
    margin = np.minimum(points.min(axis=0) - surface.lower, surface.upper - points.max(axis=0))
    is_cut = margin <= _TOUCHING * np.ptp(points, axis=0)
    return [name for name, touches in zip(surface.names, is_cut, strict=True) if touches]


def _positions(study: Study, pois: Sequence[str]) -> list[int]:
    positions = [study.parameters.index[name] for name in pois]
    for name, position in zip(pois, positions, strict=True):
        if not study.objective.free[position]:
            raise InferenceError(f"the likelihood does not depend on '{name}', so the region is open")
    return positions
