"""The likelihood as a plain function of a vector, for other minimisers and samplers."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from likespec.arrays import Floats
from likespec.fit.objective import Objective
from likespec.model.term import Evaluation, Order
from likespec.problems import InferenceError, Place, mistake

_FLOATS_AT_ONCE = 1_000_000  # points × data in one evaluation, which bounds its memory


class LikelihoodFunction:
    """−ln L with every constant, of the free entries in the order of `names`.

    It takes one point, or a batch as (points, entries). Outside the bounds, and where the model is invalid, the value
    is inf and the gradient is NaN.
    """

    errordef = 0.5  # tells iminuit that this is −ln L, and not χ²

    def __init__(self, objective: Objective, start: Floats) -> None:
        likelihood = objective.likelihood
        for term in likelihood.terms:
            if term.not_a_likelihood and not term.unweighted_rows:
                raise InferenceError(f"the model has no likelihood to hand out, since {term.not_a_likelihood}")
        self._all_names, self._held = likelihood.parameters.names, start
        self._entries = np.flatnonzero(objective.free_at(start))
        self._likelihood, self._data = likelihood, objective.data
        self._constant = float(likelihood.constant(start, objective.data)[0])
        self.names = [self._all_names[entry] for entry in self._entries]

    @property
    def start(self) -> Floats:
        return self._held[self._entries]

    @property
    def lower(self) -> Floats:
        return self._likelihood.parameters.lower[self._entries]

    @property
    def upper(self) -> Floats:
        return self._likelihood.parameters.upper[self._entries]

    @property
    def bounds(self) -> list[tuple[float, float]]:
        """As SciPy and iminuit take them. An open end is infinite."""
        return list(zip(self.lower.tolist(), self.upper.tolist(), strict=True))

    @property
    def _parameters(self) -> Mapping[str, tuple[float, float]]:
        """Where iminuit looks for names and limits. It insists on x0 for the only entry of a vector."""
        return dict(zip(self.names if len(self.names) > 1 else ["x0"], self.bounds, strict=False))

    def __call__(self, x: ArrayLike) -> Any:
        points = self._checked(x)
        values = np.full(points.shape[:-1], np.inf)
        for rows, total in self._evaluations(points, Order.VALUE):
            values.flat[rows] = total.value + self._constant
        return values if values.ndim else float(values)

    def log_likelihood(self, x: ArrayLike) -> Any:
        """ln L, as samplers take it."""
        return -self(x)

    def gradient(self, x: ArrayLike) -> Floats:
        """Of −ln L, in the shape of `x`."""
        points = self._checked(x)
        slopes = np.full(np.atleast_2d(points).shape, np.nan)
        for rows, total in self._evaluations(points, Order.GRADIENT):
            slopes[rows] = np.where(np.isfinite(total.value)[:, None], total.gradient[:, self._entries], np.nan)
        return slopes.reshape(points.shape)

    def values(self, x: ArrayLike) -> dict[str, float]:
        """One point by name, with the entries that are held."""
        if (point := self._checked(x)).ndim != 1:
            raise mistake(Place("values()"), "this takes one point, and no batch")
        return dict(zip(self._all_names, self._whole(point[None])[0].tolist(), strict=True))

    def _checked(self, x: ArrayLike) -> Floats:
        try:
            points = np.asarray(x, dtype=float)
        except (TypeError, ValueError):
            raise mistake(Place("function()"), "a point is a vector of numbers, in the order of 'names'") from None
        if points.ndim not in (1, 2) or points.shape[-1] != len(self.names):
            size = len(self.names)
            message = f"a point has the shape ({size},) and a batch (points, {size}), but this has {points.shape}"
            raise mistake(Place("function()"), message)
        return points

    def _whole(self, points: Floats) -> Floats:
        theta = np.tile(self._held, (len(points), 1))
        theta[:, self._entries] = points
        return theta

    def _evaluations(self, points: Floats, order: Order) -> Iterator[tuple[Any, Evaluation]]:
        """Of the points inside the bounds, a few at a time, with their rows."""
        points = np.atleast_2d(points)
        inside = np.flatnonzero((np.isfinite(points) & (self.lower <= points) & (points <= self.upper)).all(axis=1))
        step = max(_FLOATS_AT_ONCE // (self._data.width + len(self._held)), 1)
        for first in range(0, len(inside), step):
            rows = inside[first : first + step]
            yield rows, self._likelihood.evaluate(self._whole(points[rows]), self._data, order)

    def __repr__(self) -> str:
        return f"<−ln L of {len(self.names)} parameters>"
