"""The lowest minimum that is known of each data set, and for a single data set the others too."""

from contextlib import suppress

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.local import local_minimum
from likespec.fit.objective import Fits, Minimum, Objective, is_lower
from likespec.fit.search.landscape import landscape_of
from likespec.problems import InferenceError

RIVAL_WITHIN = 12.5  # in −ln L: five standard deviations
_MIRRORED = 0.01  # conditional errors between one minimum and the negative of another
_ASIDE = 1.1  # times both, where an even likelihood is still the same


class Minima:
    """`points`, `values` and `converged` are as in `Fits`."""

    def __init__(
        self, objective: Objective, starts: Floats, fits: Fits, first: Minimum | InferenceError | None
    ) -> None:
        self.objective, self.starts = objective, starts
        self.points, self.values, self.converged = fits
        self.first = first  # of a single data set: the minimum below the start, or why there is none
        self.survey: Fits | None = None  # of a single data set: the fits at the nodes of its grid
        self._is_moved = np.zeros(len(self.values), dtype=bool)
        self._found: list[tuple[float, Floats]] = []
        self._whole: dict[bytes, Minimum] = {}
        if isinstance(first, Minimum):
            self._remember(first)

    @property
    def is_single(self) -> bool:
        return len(self.values) == 1

    def offer(self, rows: Indices, fits: Fits) -> None:
        """Take what is lower. Of equal minima the one below the start is kept, or else the one most like the start."""
        if self.is_single:
            self._found += zip(fits.values[fits.converged].tolist(), fits.points[fits.converged], strict=True)
        while len(rows):
            once = np.unique(rows, return_index=True)[1]
            at, (points, values, converged) = rows[once], (part[once] for part in fits)
            starts = self.starts if len(self.starts) == 1 else self.starts[at]
            new, old = (
                np.nansum(np.abs(p - starts) / (np.abs(p) + np.abs(starts)), 1) for p in (points, self.points[at])
            )
            is_as_good = self._is_moved[at] & ~is_lower(self.values[at], values) & (new < old)
            wins = converged & (~self.converged[at] | is_lower(values, self.values[at]) | is_as_good)
            self.points[at[wins]], self.values[at[wins]] = points[wins], values[wins]
            self.converged[at[wins]] = self._is_moved[at[wins]] = True
            rows, fits = np.delete(rows, once), Fits(*(np.delete(part, once, axis=0) for part in fits))

    def offer_minimum(self, minimum: Minimum) -> None:
        self._whole[minimum.point.tobytes()] = minimum
        self.offer(np.zeros(1, dtype=int), Fits(minimum.point[None], np.array([minimum.value]), np.ones(1, dtype=bool)))

    def _remember(self, minimum: Minimum) -> None:
        self._whole[minimum.point.tobytes()] = minimum
        self._found.append((minimum.value, minimum.point))

    def _minimum_at(self, point: Floats) -> Minimum:
        """A batch leaves no derivatives, which one more step brings."""
        if (key := point.tobytes()) not in self._whole:
            self._whole[key] = local_minimum(self.objective, point.copy(), is_near=True)
        return self._whole[key]

    @property
    def best(self) -> Minimum:
        """Of a single data set. Raises InferenceError if there is none."""
        if not self.converged[0]:
            raise self.first if isinstance(self.first, InferenceError) else InferenceError("the fit did not converge")
        return self._minimum_at(self.points[0])

    @property
    def chosen(self) -> "Minima":
        """Of a single data set: those under its best choices of the discrete parameters."""
        return self

    def depths(self, position: int) -> Floats | None:
        """Of a single data set: the lowest value under each choice of a discrete entry, if all were fitted."""
        return None

    def rivals(self, within: float = RIVAL_WITHIN) -> list[Minimum]:
        """The other minima of a single data set that are at most so much higher, lowest first."""
        if len(self._found) < 2 and not self._is_moved[0]:
            return []
        distinct = [self.best]
        for value, point in sorted(self._found, key=lambda found: found[0]):
            if value < distinct[0].value + within and not any(_is_same(value, point, known) for known in distinct):
                with suppress(InferenceError):
                    minimum = self._minimum_at(point)
                    distinct += [minimum] * (not any(_is_same(minimum.value, minimum.point, m) for m in distinct))
        return distinct[1:]


def _is_same(value: float, point: Floats, known: Minimum) -> bool:
    """Equal minima differ if a parameter that can recur or has a grid lies apart, and not just in its sign."""
    if point is known.point:
        return True
    if is_lower(value, known.value) or is_lower(known.value, value):
        return False
    objective, scale = known.objective, known.curvature.scale
    is_apart = objective.free & (np.abs(point - known.point) * scale > 1)
    if is_apart[list(objective.grid)].any():
        return False
    is_mirrored = is_apart & (np.abs(point + known.point) * scale < _MIRRORED)
    if is_mirrored.any():  # then the likelihood must be even, and not just happen to have its minima at ±x
        aside = [np.where(is_mirrored, _ASIDE * end, end) for end in (point, known.point)]
        if not is_lower(*sorted(objective.values(np.array(aside)))):
            return True
    return not (is_apart & landscape_of(objective.likelihood).recurrent).any()
