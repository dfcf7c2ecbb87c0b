"""The part of a plane where a function is negative, as closed paths and an area. It knows nothing of statistics."""

import cmath
import math
from collections.abc import Callable

import numpy as np

from likespec.arrays import Floats
from likespec.numerics import TINY
from likespec.numerics.contour_tracing import Unclosed, trace
from likespec.numerics.roots import crossing
from likespec.problems import InferenceError

# A value and a gradient at (x, y). The value is about −1 deep inside, and inf where there is none.
Field = Callable[[Floats], tuple[float, Floats]]

_ON_PATH = 5e-3  # in units of a frame; a few times the accuracy to which a curve is traced
_FARTHEST = 1e6  # frames; a region that reaches further is open
_NEGLIGIBLE = 1e-9  # a slope or a chord, in units of a frame, that is too small to give a scale
_FRAME_SLACK = 2  # a frame that misses the boundary by a larger factor is measured anew
# Directions and first distances. They turn by the golden angle, off the axes, and shorten to find small parts.
_RAYS = [(cmath.exp(1j * (0.4 + 2.4 * turn)), 0.3 ** (turn // 4)) for turn in range(16)]


class PlaneRegion:
    """Built up by `settle`. Paths run anticlockwise around the region, and so clockwise around its holes.

    A frame is a 2 × 2 matrix whose columns reach from a point to about the region's boundary.
    """

    def __init__(self, field: Field, lower: Floats, upper: Floats, names: list[str]) -> None:
        self._field, self._lower, self._upper, self._names = field, lower, upper, names
        self.paths: list[Floats] = []
        self._frames: list[Floats] = []

    @property
    def area(self) -> float:
        return sum(_signed_area(path) for path in self.paths)

    def contains(self, point: Floats) -> bool:
        turns = 0.0
        for path in self.paths:
            arms = (path - point) / np.ptp(path, axis=0) @ np.array([1, 1j])
            turns += np.angle(arms[1:] * arms[:-1].conj()).sum() / (2 * np.pi)
        return turns > 0.5

    def settle(self, point: Floats, frame: Floats, is_rough: bool = False) -> None:
        """Make the paths agree with the function at a point, by tracing the island or hole that it lies in.

        `is_rough` says that the frame may be off by orders of magnitude.
        """
        if self._is_on_path(point):
            return
        value = self._field(point)[0]
        if abs(value) < _ON_PATH or self.contains(point) == (value < 0):
            return
        side = 1 if value < 0 else -1
        probe = frame @ _pair(_RAYS[0][0])
        if side > 0 and (is_rough or not 1 / _FRAME_SLACK < self._distance(point, probe, side) < _FRAME_SLACK):
            frame = self._rescaled(point, frame)
        for direction, guess in _RAYS:
            ray = frame @ _pair(direction)
            distance = min(self._distance(point, ray, side, guess), self._reach(point, ray) if side > 0 else math.inf)
            if _ON_PATH < distance < math.inf and not self._is_on_path(point + distance * ray):
                self._trace(point, frame, distance * direction, side * direction)
                if self.contains(point) == (side > 0) or self._is_on_path(point):
                    return
        if side > 0 or self._distance(point, frame[:, 0], side) > _ON_PATH:
            raise InferenceError(f"the boundary of the region around {self._place(point)} was not found")

    def _trace(self, origin: Floats, frame: Floats, start: complex, outwards: complex) -> None:
        units = np.linalg.norm(frame, axis=1)
        normals = (np.vstack([-frame, frame]) @ np.array([1, 1j]) / np.tile(units, 2)).tolist()

        def excess(place: complex) -> tuple[float, complex]:
            point = origin + frame @ _pair(place)
            within = np.clip(point, self._lower, self._upper)
            value, gradient = self._field(within)
            beyond = np.concatenate([(self._lower - point) / units, (point - self._upper) / units])
            # A bound is the nearer boundary where the function, followed along its gradient, would not reach 0 first.
            slope = complex(*(np.where(within == point, gradient, 0) @ frame))
            steepness = max(abs(slope), _NEGLIGIBLE) if value < 0 and cmath.isfinite(slope) else 1
            if beyond.max() > value / steepness:
                return float(beyond.max()), normals[int(beyond.argmax())]
            return value, slope

        try:
            curve = trace(excess, start, outwards)
        except Unclosed as unclosed:
            stop = origin + frame @ _pair(unclosed.point)
            if unclosed.is_open:
                raise self._open(stop) from None
            raise InferenceError(
                f"the boundary of the region could not be followed beyond {self._place(stop)}: it may be open, or "
                "too thin or ragged there; give the parameters bounds that leave that part out"
            ) from None
        self.paths.append(np.clip(origin + _pair(curve).T @ frame.T, self._lower, self._upper))
        self._frames.append(frame)

    def _rescaled(self, point: Floats, frame: Floats) -> Floats:
        """The frame with the lengths of the longer chord, and of the other one through the middle of that."""

        def chord(through: Floats, axis: Floats) -> Floats:
            rays = (axis, -axis)
            return np.array([min(self._distance(through, ray, 1), self._reach(through, ray)) for ray in rays])

        chords = np.array([chord(point, axis) for axis in frame.T])
        longer = int(chords.sum(axis=1).argmax())
        middle = point + (chords[longer, 0] - chords[longer, 1]) / 2 * frame[:, longer]
        if self._field(middle)[0] < 0:
            chords[1 - longer] = np.maximum(chords[1 - longer], chord(middle, frame[:, 1 - longer]))
        return frame * np.where(chords.max(axis=1) > _NEGLIGIBLE, chords.max(axis=1), 1)

    def _reach(self, point: Floats, ray: Floats) -> float:
        """How many times the ray fits before the bounds."""
        room = np.where(ray > 0, self._upper, self._lower) - point
        return float(np.min(room[ray != 0] / ray[ray != 0]))

    def _distance(self, point: Floats, ray: Floats, side: int, guess: float = 1.0) -> float:
        """How far along a ray the region ends (side 1) or begins (side −1); inf if a bound comes first."""

        def rising(distance: float) -> tuple[float, float]:
            value, gradient = self._field(np.clip(point + distance * ray, self._lower, self._upper))
            return side * value, side * float(gradient @ ray)

        reach = self._reach(point, ray)
        distance = crossing(rising, guess, min(reach, _FARTHEST)) if reach > 0 else math.inf
        if side > 0 and math.isinf(distance) and math.isinf(reach):
            raise self._open(point + _FARTHEST * ray)
        return distance

    def _is_on_path(self, point: Floats) -> bool:
        for path, frame in zip(self.paths, self._frames, strict=True):
            corners = np.array([1, 1j]) @ np.linalg.solve(frame, (path - point).T)
            edges = np.diff(corners)
            along = -(corners[:-1] * edges.conj()).real / np.maximum(np.abs(edges) ** 2, TINY)
            if np.abs(corners[:-1] + np.clip(along, 0, 1) * edges).min() < _ON_PATH:
                return True
        return False

    def _place(self, point: Floats) -> str:
        return ", ".join(f"'{name}' = {value:.4g}" for name, value in zip(self._names, point, strict=True))

    def _open(self, point: Floats) -> InferenceError:
        return InferenceError(
            f"the region is open: it still goes on at {self._place(point)}; give the parameters bounds, or lower 'cl'"
        )


def _pair(place: complex | Floats) -> Floats:
    return np.array([place.real, place.imag])


def _signed_area(path: Floats) -> float:
    """The shoelace formula, taken about the first point to keep digits."""
    x, y = (path - path[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2
