"""Confidence regions in two parameters, traced on the profile likelihood."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np

from likespec.arrays import Floats
from likespec.fit.covariance import inverse_hessian
from likespec.fit.minima import RIVAL_WITHIN
from likespec.fit.objective import Fits, Minimum
from likespec.inference.result import result
from likespec.inference.toy_result import MethodResult, drawn
from likespec.inference.veil import Blindness, Veil
from likespec.numerics.plane_region import PlaneRegion
from likespec.problems import InferenceError, listed
from likespec.report.gallery import Gallery
from likespec.report.listings import Listing, path_listing
from likespec.report.tables import Cell, Table, percent
from likespec.stats.f_distribution import f_distribution
from likespec.stats.function_surface import FunctionSurface
from likespec.stats.interest import function_named
from likespec.stats.irregularity import USUAL_REACH, competing_valley, dead_end, near_bounds
from likespec.stats.labelling import in_one_labelling
from likespec.stats.method import LEAST_FOR_INTERVALS, Verdict, by_regularity, choose
from likespec.stats.neyman.region import Level, ToyRegion, fits_for_each_toy
from likespec.stats.study import Study
from likespec.stats.surface import Height, Surface

_USUAL_LEVELS = (math.erf(1 / math.sqrt(2)), math.erf(math.sqrt(2)))
_TOUCHING = 1e-6  # of the extent of a region: an outline that is nearer to a bound runs along it
_LEAST_ROOT = 1e-9  # keeps the slope of √delta finite at the tip of its cone


@result
class Region:
    cl: float
    area: float
    paths: list[list[tuple[float, float]]]  # closed; anticlockwise around the region and clockwise around holes
    area_error: float | None = None  # the Monte Carlo error


@result
class ContourResult(MethodResult):
    kind: ClassVar[str] = "contour"
    blindness: ClassVar[Blindness] = "shifts"
    pois: list[str]  # the two parameters, in the order of each point's coordinates
    best: list[float]  # their best values
    regions: list[Region]

    def veiled(self, veil: Veil) -> Self:
        def moved(point: Sequence[float]) -> tuple[float, ...]:
            return tuple(map(veil.shifted, self.pois, point))

        regions = [
            veil.only(region, "cl", "area", "area_error", paths=[list(map(moved, path)) for path in region.paths])
            for region in self.regions
        ]
        return veil.only(self, "pois", best=list(moved(self.best)), regions=regions)

    def tables(self) -> list[Table]:
        rows: list[Sequence[Cell]] = []
        for region in self.regions:
            extents = [f"{axis.min():.5g} to {axis.max():.5g}" for axis in np.concatenate(region.paths).T]
            area = f"{region.area:.4g}" + (f" ± {region.area_error:.2g}" if region.area_error else "")
            rows.append((percent(region.cl), area, *extents, len(region.paths)))
        return [Table(("CL", "area", *self.pois, "paths"), rows)]

    def listings(self, gallery: Gallery) -> Iterator[Listing]:
        yield path_listing("best", "The best fit.", self.pois, [self.best], gallery.labels)
        for region in self.regions:
            name, words = f"{100 * region.cl:.3g}", f"{self.described()} A closed path at {percent(region.cl)} CL."
            yield from (path_listing(name, words, self.pois, path, gallery.labels) for path in region.paths)

    def draw(self, gallery: Gallery) -> None:
        from likespec.report.figures.profiles import regions_plot

        caption = f"Confidence regions in '{self.pois[0]}' and '{self.pois[1]}' ({self.method})."
        regions = [(region.cl, region.paths) for region in self.regions]
        gallery.add("contour", regions_plot(caption, regions, self.best, list(map(gallery.labels.axis, self.pois))))


class _Outlines(NamedTuple):
    surface: Surface
    valleys: list[Height]
    trace: Callable[[Level], PlaneRegion]
    planes: list[PlaneRegion]  # at the levels of the formulas

    def fits(self) -> Iterator[Floats]:
        return (self.surface.nearest(place).point for plane in self.planes for path in plane.paths for place in path)


def run(
    study: Study,
    pois: Sequence[str],
    cl: float | Sequence[float] = _USUAL_LEVELS,
    method: str = "auto",
    toys: int | None = None,
    seed: int | None = None,
) -> ContourResult:
    f_test, cls = f_distribution(study, "a contour", method), np.atleast_1d(cl).tolist()
    positions = _positions(study, pois)
    levels = [f_test.level(cl, 2) if f_test else -2 * math.log1p(-cl) for cl in cls]
    outlines = in_one_labelling(study, np.array(positions), lambda: _outlines(study, pois, levels), _Outlines.fits)
    surface, valleys, trace, planes = outlines
    widest, highest = planes[int(np.argmax(levels))], max(levels)
    if f_test and method == "auto":
        f_test.require_regular(
            study, highest, lambda known, height: _verdict(known, _surface(known, pois), widest, height)
        )
    verdict, method = partial(_verdict, study, surface, widest, highest), "asymptotic" if f_test else method
    plan = choose(study, np.array(positions), method, toys, seed, verdict, fits_for_each_toy(study), is_test=False)
    best = surface.place(surface.best.point).tolist()
    if not plan.uses_toys:
        for name in _cutting_bounds(surface, widest):
            study.notes.append(f"a bound of '{name}' cuts a region; near it the χ² levels hold only roughly")
        regions = list(map(_region, cls, planes))
        return ContourResult(pois=list(pois), method="asymptotic", best=best, regions=regions)
    toy_region, regions = ToyRegion(study, surface, valleys, trace, plan), []
    for share, level, plane in zip(cls, levels, planes, strict=True):
        regions.append(_region(share, *toy_region.at(share, plane, _flat(level))))
    return ContourResult(pois=list(pois), best=best, regions=regions, **drawn(plan, toy_region.finish()))


def _region(cl: float, plane: PlaneRegion, area_error: float | None = None) -> Region:
    return Region(
        cl=cl,
        area=plane.area,
        paths=[[(x, y) for x, y in path.tolist()] for path in plane.paths],
        area_error=area_error,
    )


def _surface(study: Study, pois: Sequence[str]) -> Surface:
    if all(name in study.parameters.index for name in pois):
        return Surface(_best(study), _positions(study, pois))
    return FunctionSurface(_best(study), list(pois), [function_named(study, name) for name in pois])


def _outlines(study: Study, pois: Sequence[str], levels: list[float]) -> _Outlines:
    surface, minima = _surface(study, pois), study.minima()
    rivals = minima.rivals(max(RIVAL_WITHIN, *levels))
    if len(study.objective.open_choices):  # another choice may lie below the minimum of one
        rivals = [rival for rival in rivals if surface.reaches(rival)]
    valleys = [surface.centre, *map(surface.remember, rivals)]
    trace = partial(_traced, surface, valleys, minima.survey)
    return _Outlines(surface, valleys, trace, [trace(_flat(level)) for level in levels])


def _flat(level: float) -> Level:
    return lambda place: (level, np.zeros(2))


def _verdict(study: Study, surface: Surface, plane: PlaneRegion, level: float) -> Verdict:
    if names := _cutting_bounds(surface, plane):
        return Verdict(False, f"a bound of '{names[0]}' cuts a region")
    if len(plane.paths) > 1:
        return Verdict(False, "a region has islands or holes")
    path = plane.paths[0]
    extremes = path[[*path.argmin(axis=0), *path.argmax(axis=0)]]
    tested, best = np.array(surface.positions), surface.best.point
    # The outcomes that a point accepts lie as far from it as the best fit does, so a bound that near takes some away.
    mirrored = 2 * extremes - surface.place(best)
    if (is_near := ((mirrored <= surface.lower) | (mirrored >= surface.upper)).any(axis=0)).any():
        return Verdict(False, f"a region comes close to a bound of {listed(np.array(surface.names)[is_near].tolist())}")
    bounded = np.isin(np.arange(len(best)), tested) & (None in surface.axes)  # no bound on a function shows these
    if reason := next(filter(None, (near_bounds(study, bounded, None, surface.at(at).point) for at in extremes)), None):
        return Verdict(False, reason)
    # The rules are made for points up to two standard deviations apart, and a 95% region reaches farther.
    ends = list(map(surface.at, extremes))
    pairs = [(best + (end.point - best) * math.sqrt(USUAL_REACH / max(end.delta, USUAL_REACH)), best) for end in ends]
    stops = (dead_end(study.objective, tested, point) for point in (best, *(pair[0] for pair in pairs)))
    if reason := competing_valley(study, level) or next(filter(None, stops), None):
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
        return root - 1, (height.gradient - root**2 * slope) / (2 * critical * max(root, _LEAST_ROOT))

    def level_at(point: Floats) -> float:
        return level(surface.place(point))[0]

    plane = PlaneRegion(excess, surface.lower, surface.upper, surface.names)
    is_rough = bool(surface.best.edges)  # there the curvature is that of a barrier
    for valley in valleys:
        if valley.delta < level_at(valley.point):
            plane.settle(surface.place(valley.point), surface.frame(valley, level_at(valley.point)), is_rough)
    frame = surface.frame(surface.centre, level_at(surface.best.point))
    for point, depth in zip(survey.points, survey.values, strict=True) if survey else ():
        if plane.contains(surface.place(point)) != (2 * (depth - surface.best.value) < level_at(point)):
            plane.settle(surface.place(point), frame)
    for path in list(plane.paths):  # a ring needs no grid: the way from its middle to the best fit is its radius
        middle, size = (path.min(axis=0) + path.max(axis=0)) / 2, np.ptp(path, axis=0)
        x, y = (surface.place(surface.best.point) - middle) / size
        if plane.contains(middle):
            plane.settle(middle, np.array([[x, -y], [y, x]]) * size[:, None])
    return plane


def _cutting_bounds(surface: Surface, plane: PlaneRegion) -> list[str]:
    points = np.concatenate(plane.paths)
    margin = np.minimum(points.min(axis=0) - surface.lower, surface.upper - points.max(axis=0))
    is_cut = margin <= _TOUCHING * np.ptp(points, axis=0)
    return [name for name, touches in zip(surface.names, is_cut, strict=True) if touches]


def _positions(study: Study, pois: Sequence[str]) -> list[int]:
    """The two parameters, or the free ones of definitions."""
    free, index = study.objective.free, study.parameters.index
    for name in pois:
        if name in index and not free[index[name]]:
            raise InferenceError(f"the likelihood does not depend on '{name}', so the region is open")
    return list(dict.fromkeys(int(at) for name in pois for at in function_named(study, name).parameters if free[at]))
