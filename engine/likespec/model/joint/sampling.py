"""Events from a joint density, by rejection under an envelope that is constant in the cells of a grid.

The points under the envelope are a Poisson process. Where the density turns out to be higher, the envelope is raised
and the new layer is filled at the same intensity, so the events are exact although the first envelope is a guess.
"""

import math
from collections.abc import Callable

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.model.joint.meshes import Mesh, Points
from likespec.model.joint.space import Space
from likespec.problems import InferenceError

_CELLS, _MOST_ALONG = 16384, 512  # in the grid, and along one axis
_HEADROOM = 1.1  # of the envelope over the highest density seen in a cell
_SPILL = 0.3  # of the highest density in a neighbouring cell; this follows a narrow ridge from cell to cell
_TAILS = np.geomspace(1e-14, 1e-2, 25)  # quantiles that reach into an open end
_LEAST_EVENTS = {False: 10_000, True: 100_000}  # to draw, so that the envelope is tested; more if it may miss a ridge
_SIGMAS = 6  # by which the number of events may differ from the integral before a feature counts as missed
_MESH_ERROR = 3e-3  # relative, in that integral
_MOST_TRIES = 2000  # for one event
_AT_ONCE = 1 << 20  # points, which bounds the memory


def mass_quantiles(x: Floats, masses: Floats, levels: Floats) -> Floats:
    order = np.argsort(x)
    below = np.cumsum(masses[order])
    return x[order][np.searchsorted(below[:-1], levels * below[-1])]


class Envelope:
    """Its axes are the continuous observables, the positions of discrete values, and the quantile of a given row."""

    def __init__(self, space: Space, density: Callable[[Points], Floats], mesh: Mesh, is_entangled: bool) -> None:
        self._space, self._density, self._least = space, density, _LEAST_EVENTS[is_entangled]
        heights = self._heights(mesh.points)
        masses = heights * mesh.volumes
        self._total = masses.sum()
        if not 0 < self._total < math.inf:
            raise InferenceError("toys cannot be drawn where a shape is no density")
        spread = len(space.continuous) + bool(space.given)
        share = _CELLS / math.prod(len(x.values or ()) for x in space.discrete)
        levels = np.linspace(0, 1, min(max(round(share ** (1 / max(spread, 1)) / 2), 2), _MOST_ALONG // 2) + 1)
        self._edges, seen = [], []
        for x in space.observables:
            seen.append(places := mesh.points[x.name])
            if x.values:
                seen[-1] = np.argmax(places[:, None] == np.array(x.values), axis=1) + 0.5
                self._edges.append(np.arange(len(x.values) + 1.0))
                continue
            is_open = math.isinf(x.upper - x.lower)
            cuts = mass_quantiles(places, masses, np.concatenate([levels[1:-1], *[_TAILS, 1 - _TAILS] * is_open]))
            even = np.array([x.lower, x.upper]) if is_open else x.lower + (x.upper - x.lower) * levels
            self._edges.append(np.union1d(cuts, even[np.isfinite(even)]).clip(x.lower, x.upper))
        if space.given:
            seen.append(space.given.share_below(mesh.points[space.given.names[0]]))
            self._edges.append(np.linspace(0, 1, 2 * len(levels) - 1))
        self._shape = tuple(len(edges) - 1 for edges in self._edges)
        self._volumes = math.prod(np.ix_(*map(np.diff, self._edges)), start=np.ones(())).ravel()
        cells = [np.searchsorted(edges[1:-1], x, "right") for edges, x in zip(self._edges, seen, strict=True)]
        self._highest = self._at_corners()
        np.maximum.at(self._highest, np.ravel_multi_index(cells, self._shape), heights)

    def _heights(self, points: Points) -> Floats:
        heights = self._density(points)
        return np.where(np.isfinite(heights) & (heights > 0), heights, 0)

    def _points(self, coordinates: list[Floats]) -> dict[str, Floats]:
        space, points = self._space, {}
        for x, place in zip(space.observables, coordinates, strict=False):
            points[x.name] = np.take(x.values, place.astype(np.intp), mode="clip") if x.values else place
        return points | (space.given.at(coordinates[-1]) if space.given else {})

    def _at_corners(self) -> Floats:
        is_discrete = [bool(x.values) for x in self._space.observables] + [False] * bool(self._space.given)
        corners = [edges[:-1] if alone else edges for edges, alone in zip(self._edges, is_discrete, strict=True)]
        grid = np.meshgrid(*corners, indexing="ij")
        heights = self._heights(self._points([x.ravel() for x in grid])).reshape(grid[0].shape)
        for axis in np.flatnonzero(~np.array(is_discrete)):
            heights = np.maximum(np.delete(heights, 0, axis), np.delete(heights, -1, axis))
        return heights.ravel()

    def _bounds(self, highest: Floats) -> Floats:
        from scipy.ndimage import maximum_filter

        return np.maximum(_HEADROOM * highest, _SPILL * maximum_filter(highest.reshape(self._shape), 3).ravel())

    def draw(self, count: int, generator: np.random.Generator) -> dict[str, Floats]:
        expected = max(count + _SIGMAS * math.sqrt(count) + 2 * _MESH_ERROR * count, self._least)
        intensity, highest, filled, found = expected / self._total, self._highest.copy(), 0 * self._highest, []
        bounds = self._bounds(highest)
        while (bounds > filled).any():
            if intensity * bounds @ self._volumes > _MOST_TRIES * expected:
                raise InferenceError("toys cannot be drawn, since a joint shape is too narrow or has no highest value")
            counts = generator.poisson(intensity * (bounds - filled) * self._volumes)
            for some in np.array_split(np.arange(len(counts)), min(1 + counts.sum() // _AT_ONCE, len(counts))):
                found.append(self._layer(np.repeat(some, counts[some]), filled, bounds, highest, generator))
            needed = self._bounds(highest)
            filled, bounds = bounds, np.where(needed > _HEADROOM * bounds, needed, bounds)
        events = {name: np.concatenate([part[name] for part in found]) for name in found[0]}
        size = len(events[self._space.observables[0].name])
        if abs(size - expected) > _SIGMAS * math.sqrt(expected) + _MESH_ERROR * expected or size < count:
            raise InferenceError("toys cannot be drawn, since a joint shape has a feature too narrow to be found")
        chosen = generator.choice(size, count, replace=False)
        return {name: x[chosen] for name, x in events.items()}

    def _layer(
        self, cells: Indices, floor: Floats, ceiling: Floats, highest: Floats, generator: np.random.Generator
    ) -> dict[str, Floats]:
        """The points between two envelopes that lie under the density. `highest` learns from all that were tried."""
        coordinates = []
        for edges, bins in zip(self._edges, np.unravel_index(cells, self._shape), strict=True):
            coordinates.append(edges[bins] + np.diff(edges)[bins] * generator.random(len(cells)))
        points = self._points(coordinates)
        heights = self._heights(points)
        np.maximum.at(highest, cells, heights)
        kept = np.flatnonzero(floor[cells] + (ceiling - floor)[cells] * generator.random(len(cells)) < heights)
        return {name: x[kept] for name, x in points.items()}
