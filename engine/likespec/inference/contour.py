"""Confidence regions in two parameters, traced on the profile likelihood."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from likespec.arrays import Floats
from likespec.inference.plane import PlaneRegion
from likespec.inference.result import Cell, Result, Table, result
from likespec.inference.study import Study
from likespec.inference.surface import Height, Surface
from likespec.inference.valleys import other_valleys
from likespec.minimize.covariance import factorised
from likespec.minimize.grid import GridSearch
from likespec.minimize.objective import Minimum
from likespec.problems import InferenceError

_USUAL_LEVELS = (math.erf(1 / math.sqrt(2)), math.erf(math.sqrt(2)))


@result
class Region:
    cl: float
    area: float
    paths: list[list[tuple[float, float]]]  # closed; anticlockwise around the region and clockwise around holes


@result
class ContourResult(Result):
    kind: ClassVar[str] = "contour"
    pois: list[str]  # the two parameters, in the order of each point's coordinates
    method: str
    best: list[float]  # their best values
    regions: list[Region]

    def tables(self) -> list[Table]:
        rows: list[Sequence[Cell]] = []
        for region in self.regions:
            extents = [f"{axis.min():.5g} to {axis.max():.5g}" for axis in np.concatenate(region.paths).T]
            rows.append((f"{100 * region.cl:.4g}%", f"{region.area:.4g}", *extents, len(region.paths)))
        return [Table(("CL", "area", *self.pois, "paths"), rows)]


def run(
    study: Study,
    pois: Sequence[str],
    cl: float | Sequence[float] = _USUAL_LEVELS,
    method: str = "auto",
    toys: int | None = None,
    seed: int | None = None,
) -> ContourResult:
    study.require_likelihood("a contour")
    if method == "toys" or (method == "auto" and toys):
        raise InferenceError("contours from pseudo-experiments are not available; use 'method: asymptotic'")
    surface = Surface(_best(study), _positions(study, pois))
    search = GridSearch(study.objective, surface.best.point)
    valleys = [surface.centre, *(surface.remember(minimum) for minimum in other_valleys(study, search))]
    regions = [_region(study, surface, valleys, search, own) for own in np.atleast_1d(cl).tolist()]
    return ContourResult(
        pois=list(pois), method="asymptotic", best=surface.best.point[surface.positions].tolist(), regions=regions
    )


def _best(study: Study) -> Minimum:
    """A region needs no errors at the best fit. There are none if, say, the amplitude of an oscillation is 0."""
    best = study.best()
    try:
        factorised(best)
    except InferenceError:
        study.notes.append("the best fit is not unique, as the likelihood is flat there in some direction")
        return best
    return study.certified_best()[0]


def _region(study: Study, surface: Surface, valleys: list[Height], search: GridSearch, cl: float) -> Region:
    level = -2 * math.log1p(-cl)  # the quantile of χ² with two degrees of freedom

    def excess(place: Floats) -> tuple[float, Floats]:
        """In terms of √delta, which is nearly a cone."""
        height = surface.at(place)
        root = math.sqrt(height.delta / level)
        return root - 1, height.gradient / (2 * level * max(root, 1e-9))

    plane = PlaneRegion(excess, surface.lower, surface.upper, surface.names)
    is_rough = bool(surface.best.edges)  # there the curvature is that of a barrier
    for valley in valleys:
        if valley.delta < level:
            plane.settle(valley.point[surface.positions], surface.frame(valley, level), is_rough)
    frame = surface.frame(surface.centre, level)
    for point, depth in zip(search.points, search.depths, strict=True):
        if plane.contains(point[surface.positions]) != (2 * (depth - surface.best.value) < level):
            plane.settle(point[surface.positions], frame)
    for middle in [(path.min(axis=0) + path.max(axis=0)) / 2 for path in plane.paths]:  # a ring needs no grid
        if plane.contains(middle):
            plane.settle(middle, frame)
    _note_bounds(study, surface, np.concatenate(plane.paths))
    return Region(cl=cl, area=plane.area, paths=[[(x, y) for x, y in path.tolist()] for path in plane.paths])


def _note_bounds(study: Study, surface: Surface, points: Floats) -> None:
    margin = np.minimum(points.min(axis=0) - surface.lower, surface.upper - points.max(axis=0))
    for name, is_cut in zip(surface.names, margin <= 1e-6 * np.ptp(points, axis=0), strict=True):
        if is_cut:
            study.notes.append(f"a bound of '{name}' cuts a region; near it the χ² levels hold only roughly")


def _positions(study: Study, pois: Sequence[str]) -> list[int]:
    positions = [study.parameters.index[name] for name in pois]
    for name, position in zip(pois, positions, strict=True):
        if not study.objective.free[position]:
            raise InferenceError(f"the likelihood does not depend on '{name}', so the region is open")
    return positions
