"""A smooth surface through critical values that toys gave at a few places in a plane."""

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.numerics import TINY

_RANGE = 2.0  # of the kernel, in spacings
_VARIATION = 0.3  # how far ln c may stray from its mean
_LEAST_NOISE = 1e-3  # in ln c; it keeps the system regular where anchors are close


class Chart:
    """Coordinates in which anchors are spaced by 1, after taking logarithms along the axes that ask for them."""

    def __init__(self, points: Floats, is_log: Mask, steps: int) -> None:
        self._is_log = is_log & (points.min(axis=0) > 0)
        flat = self._flattened(points)
        # Along the principal axes, so that the two sides of a thin, slanted region have separate anchors.
        units = np.ptp(flat, axis=0)
        axes = np.linalg.eigh(np.cov(flat / units, rowvar=False))[1] / units[:, None]
        self._matrix = axes * steps / np.ptp(flat @ axes, axis=0)

    def _flattened(self, points: Floats) -> Floats:
        return np.where(self._is_log, np.log(np.maximum(points, TINY)), points)

    def __call__(self, points: Floats) -> Floats:
        return self._flattened(points) @ self._matrix

    def slopes(self, point: Floats) -> Floats:
        """The derivative of each coordinate (columns) by each parameter (rows)."""
        return self._matrix / np.where(self._is_log, np.maximum(point, TINY**0.5), 1)[:, None]

    def gaps(self, points: Floats, anchors: list[Floats]) -> list[Floats]:
        """Those of the points to add, farthest first, so that none is left more than a spacing from an anchor."""
        charted, distances = self(points), np.full(len(points), np.inf)
        for anchor in anchors:
            distances = np.minimum(distances, np.linalg.norm(charted - self(anchor), axis=1))
        added = []
        while distances.max(initial=0) > 1:
            added.append(points[farthest := int(distances.argmax())])
            distances = np.minimum(distances, np.linalg.norm(charted - charted[farthest], axis=1))
        return added


class CriticalSurface:
    """Ordinary kriging of ln c with a Matérn 3/2 kernel. It averages the noise of neighbours, and never runs away."""

    def __init__(self, chart: Chart, anchors: Floats, values: Floats, errors: Floats) -> None:
        self._chart, self._anchors = chart, chart(anchors)
        self._logs, self._noise = np.log(values), np.maximum(errors / values, _LEAST_NOISE)
        count = len(values)
        system = np.ones((count + 1, count + 1))
        system[:count, :count] = [self._kernel(anchor)[0] for anchor in anchors] + np.diag(self._noise**2)
        system[count, count] = 0
        self._inverse = np.linalg.inv(system)[:, :count]
        self._coefficients = self._inverse @ self._logs

    def _kernel(self, place: Floats) -> tuple[Floats, Floats]:
        """k = v² (1 + d) e^(−d) for the scaled distance d to each anchor, and its gradient as (anchors, 2)."""
        offsets = (self._chart(place) - self._anchors) / _RANGE
        distances = np.linalg.norm(offsets, axis=1)
        decay = _VARIATION**2 * np.exp(-distances)
        return (1 + distances) * decay, -offsets * decay[:, None] / _RANGE

    def __call__(self, place: Floats) -> tuple[float, Floats]:
        """The critical value and its gradient."""
        kernel, slopes = self._kernel(place)
        value = float(np.exp(np.append(kernel, 1) @ self._coefficients))
        return value, value * self._chart.slopes(place) @ (self._coefficients[:-1] @ slopes)

    def fluctuations(self, place: Floats) -> Floats:
        """How far the value moves with one Monte Carlo error of each anchor."""
        return self(place)[0] * (np.append(self._kernel(place)[0], 1) @ self._inverse) * self._noise
