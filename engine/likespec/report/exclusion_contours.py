"""Where a p-value crosses its threshold on the plane of a sweep. Results and figures show the same paths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import boxcox, ndtri

from likespec.arrays import Floats, Indices, Mask
from likespec.numerics.level_paths import bending, level_paths, triangles_of
from likespec.report.gallery import Headline

_POWERS = np.linspace(1, 0, 11)  # from the significance itself to its logarithm
_LEAST_SIGNIFICANCE = 1e-6  # of that at the contour; a point without any signal must have a logarithm too
_LOGARITHMIC_FROM = 10  # the ratio of an axis's ends

At = Mapping[str, float | str]
Paths = list[list[list[float]]]


@dataclass(frozen=True)
class Contours:
    coordinates: list[str]  # the names of x and y
    observed: Paths
    expected: list[Paths]  # from −2σ to +2σ


def coordinates_of(points: Sequence[At]) -> dict[str, list[Any]]:
    """The numbers that change along the sweep."""
    columns = {name: [point.get(name) for point in points] for name in points[0]}
    return {
        name: column
        for name, column in columns.items()
        if all(isinstance(value, int | float) for value in column) and len(set(column)) > 1
    }


def is_plane(coordinates: Mapping[str, list[Any]]) -> bool:
    return len(coordinates) == 2 and len(set(places := list(zip(*coordinates.values(), strict=True)))) == len(places)


class Plane(NamedTuple):
    """The points of a sweep as they are interpolated: in the logarithm along an axis that `is_log`."""

    places: Floats
    is_log: Mask
    triangles: Indices

    def inward(self, points: Floats) -> Floats:
        return np.log(points, where=self.is_log, out=points.astype(float))

    def outward(self, points: Floats) -> Floats:
        return np.exp(points, where=self.is_log, out=points.astype(float))


def plane_of(coordinates: Mapping[str, list[Any]]) -> Plane:
    places = np.array(list(coordinates.values()), dtype=float).T
    is_log = np.array([is_logarithmic(np.unique(axis)) for axis in places.T])
    places[:, is_log] = np.log(places[:, is_log])
    return Plane(places, is_log, triangles_of(places) if np.isfinite(places).all() else np.empty((0, 3), dtype=int))


def heights_of(plane: Plane, p: Floats, alpha: float) -> Floats:
    """What is interpolated in place of each column of p-values. It is negative where they are below `alpha`.

    As a two-sided significance, CLs is nearly proportional to the signal, which may grow along the plane as anything
    from a line to an exponential. So this is the Box-Cox transform of the significance that bends least.
    A p-value of 0 counts as the least above it.
    """
    p = np.maximum(p, np.min(p, axis=0, where=p > 0, initial=alpha / 2))
    z = np.maximum(ndtri(p / 2) / ndtri(alpha / 2), _LEAST_SIGNIFICANCE)
    transforms = (-boxcox(z, power) for power in _POWERS)
    return min(transforms, key=lambda found: sum(bending(plane.places, plane.triangles, own) for own in found.T))


def exclusion_contours(coordinates: Mapping[str, list[Any]], headlines: Sequence[Headline | None]) -> Contours | None:
    """A point that failed has no headline, and no path comes near it."""
    first = next(filter(None, headlines), None)
    if first is None or (alpha := first.excluded_below) is None or first.expected is None:
        return None
    if not len((plane := plane_of(coordinates)).triangles):
        return None
    unknown = [np.nan] * (1 + len(first.expected))
    p_values = np.array([[h.observed, *(h.expected or ())] if h else unknown for h in headlines], dtype=float)
    observed, *expected = (
        [plane.outward(path).tolist() for path in level_paths(plane.places, plane.triangles, heights)]
        for heights in heights_of(plane, p_values, alpha).T
    )
    return Contours(list(coordinates), observed, expected)


def is_logarithmic(values: Floats) -> bool:
    """Whether these rising values are spaced more evenly in their logarithm."""
    if len(values) < 3 or not 0 < _LOGARITHMIC_FROM * values[0] <= values[-1]:
        return False
    plain, logarithmic = (np.diff(axis) for axis in (values, np.log(values)))
    return bool(logarithmic.std() / logarithmic.mean() < plain.std() / plain.mean())
