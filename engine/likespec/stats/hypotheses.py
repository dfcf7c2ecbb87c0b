"""A hypothesis as the parameters that it holds, and the likelihood ratio of two of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.fit.minimize import minimize
from likespec.fit.objective import Minimum, Objective, is_lower
from likespec.model.term import Dataset
from likespec.problems import InferenceError
from likespec.stats.coordinates import Parameters
from likespec.stats.expected import expected_information
from likespec.stats.study import asimov_data
from likespec.stats.toys.statistics import nested_fits

_ASIDE = 2.0  # conditional errors of every parameter, which is as far as toys go


class Hypothesis(NamedTuple):
    objective: Objective  # without data
    start: Floats  # with the held values

    def fit(self, on: Objective) -> Minimum:
        return minimize(self.objective.on(on.data), self.start).best

    def holding(self, values: Mapping[int, float]) -> "Hypothesis":
        start = self.start.copy()
        start[list(values)] = list(values.values())
        return Hypothesis(self.objective.holding(list(values)), start)

    @property
    def varied(self) -> Mask:
        """The free parameters, and the discrete ones whose best choice is taken."""
        objective = self.objective
        return objective.free | objective.choices.open if objective.choices else objective.free

    @property
    def size(self) -> int:
        """The number of free parameters that the choices of its start use."""
        return int(self.objective.free_at(self.start).sum())

    def contains(self, other: "Hypothesis") -> bool:
        return bool((self.varied | (~other.varied & (self.start == other.start))).all())


def hypothesis(objective: Objective, start: Floats) -> Hypothesis:
    return Hypothesis(objective.on(Dataset()), start)


def embedding(null: Hypothesis, other: Hypothesis) -> Floats | None:
    """Where one choice holds another as a special case, as a polynomial holds one of lower order. Both are fitted.

    It must fit the Asimov data of the other perfectly, at the best fit and well away from it.
    """
    if other.size <= null.size or len(null.objective.open_choices) or len(other.objective.open_choices):
        return None
    objective, found = null.objective, []
    try:
        scale = expected_information(objective, null.start).scale
        aside = objective.within_bounds(null.start + np.where(objective.free_at(null.start), _ASIDE / scale, 0))
        for truth in (null.start, aside):
            asimov = objective.on(asimov_data(objective.likelihood, truth))
            found.append(other.fit(asimov))
            if is_lower(asimov.value(truth), found[-1].value):
                return None
    except InferenceError:
        return None
    return found[0].point


@dataclass(frozen=True)
class Ratio:
    """−2 ln(L₀/L₁) as a statistic of toys."""

    null: Hypothesis
    alternative: Hypothesis

    def __call__(self, toys: Objective, truth: Floats) -> Floats:
        null, other = (Hypothesis(h.objective.on(toys.data), h.start) for h in (self.null, self.alternative))
        if not other.contains(null):
            return 2 * (minimize(*null).values - minimize(*other).values)
        freed = Parameters(np.flatnonzero(other.varied & ~null.varied).tolist())
        return nested_fits(other.objective, freed, np.where(null.varied, truth, null.start))[1][0]
