"""A hypothesis as the parameters that it holds, and the likelihood ratio of two of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.fit.minimize import minimize_batch
from likespec.fit.objective import Minimum, Objective
from likespec.fit.search.grid import lowest_minimum


class Hypothesis(NamedTuple):
    objective: Objective  # without data
    start: Floats  # with the held values

    def fit(self, on: Objective) -> Minimum:
        return lowest_minimum(self.objective.on(on.data), self.start)

    def fit_batch(self, on: Objective, starts: Floats) -> tuple[Floats, Floats]:
        """The points and values. Of `starts`, only the free parameters are used."""
        fits = minimize_batch(self.objective.on(on.data), np.where(self.objective.free, starts, self.start))
        return fits.points, fits.values

    def holding(self, values: Mapping[int, float]) -> "Hypothesis":
        start = self.start.copy()
        start[list(values)] = list(values.values())
        return Hypothesis(self.objective.holding(list(values)), start)

    def contains(self, other: "Hypothesis") -> bool:
        free = self.objective.free
        return bool((free | (~other.objective.free & (self.start == other.start))).all())


def hypothesis(objective: Objective, start: Floats) -> Hypothesis:
    return Hypothesis(replace(objective, data=()), start)


@dataclass(frozen=True)
class Ratio:
    """−2 ln(L₀/L₁) as a statistic of toys."""

    null: Hypothesis
    alternative: Hypothesis

    def __call__(self, toys: Objective, truth: Floats) -> Floats:
        null, other = self.null, self.alternative
        if not other.contains(null):
            return 2 * (null.fit_batch(toys, null.start)[1] - other.fit_batch(toys, other.start)[1])
        points, narrow = null.fit_batch(toys, truth)
        # From the null's own minimum the wider fit cannot end higher. But where the null hides a parameter it may
        # get nowhere, and so it starts from the alternative's values as well.
        wide = other.fit_batch(toys, points)[1]
        if not other.objective.grid and is_degenerate_at(other, null.start).any():
            wide = np.fmin(wide, other.fit_batch(toys, other.start)[1])
        return 2 * np.maximum(narrow - wide, 0)


def is_degenerate_at(wider: Hypothesis, point: Floats) -> Mask:
    """The free parameters on which data expected at this point hold no information."""
    objective = wider.objective
    information = objective.on(objective.likelihood.asimov(point)).at(point).hessian.diagonal()
    return objective.free & ~(np.abs(information) > 1e-200)
