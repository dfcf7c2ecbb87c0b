"""Successes among a known number of trials. The deviance is that of two Poisson counts, the passed and the failed."""

import numpy as np

from likespec.arrays import Floats
from likespec.model import poisson
from likespec.model.channels.rows import RowTerm
from likespec.model.parameters import ParameterTable
from likespec.model.term import Data, Evaluation, Order
from likespec.problems import Problem
from likespec.spec.types import BinomialChannel

_SIDES = ("passed", "failed")


class Binomial(RowTerm):
    def __init__(self, channel: BinomialChannel, table: ParameterTable) -> None:
        super().__init__(channel, len(channel.trials), table)
        self.trials = channel.trials
        self.observed = self._data(np.zeros((1, self.size)) if channel.passed is None else channel.passed[None])
        self.measurements = int(np.count_nonzero(self.trials))
        nudged = table.start + 1e-3 * (np.abs(table.start) + (table.start == 0))
        with np.errstate(all="ignore"):
            near_start = np.abs([self._rates(self.predicted(point)) for point in (table.start, nudged)])
        self._typical = np.nan_to_num(near_start, nan=1).max(axis=0) * (self.trials > 0)

    def _data(self, passed: Floats) -> Data:
        return {"passed": passed, "failed": self.trials - passed}

    def _rates(self, chance: Floats) -> tuple[Floats, Floats]:
        return self.trials * chance, self.trials * (1 - chance)

    def _losses(self, chance: Floats, data: Data, order: Order) -> list[poisson.Loss]:
        return [poisson.loss(data[side], rate, order) for side, rate in zip(_SIDES, self._rates(chance), strict=True)]

    def add(self, theta: Floats, data: Data, total: Evaluation) -> None:
        chance = self._expand(theta, total.order)
        passed, failed = self._losses(chance.value, data, total.order)
        total.value += (passed.value + failed.value).sum(axis=1)
        self._add_slopes(chance, self.trials * (passed.slope - failed.slope), total)
        if total.order >= Order.POSITIVE:
            self._add_products(chance.jacobian, self.trials**2 * (passed.curvature + failed.curvature), total)

    def constant(self, data: Data) -> Floats:
        passed, failed = (poisson.saturated(data[side]) for side in _SIDES)
        return (passed + failed - poisson.saturated(self.trials)).sum(axis=1)

    def asimov(self, point: Floats) -> Data:
        return self._data(self.trials * self.predicted(point).clip(0, 1)[None])

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Data:
        chance = self.predicted(point).clip(0, 1)
        return self._data(generator.binomial(self.trials.astype(int), chance, (count, self.size)).astype(float))

    def residuals(self, point: Floats, data: Data) -> Floats:
        """Signed roots of each row's deviance; NaN for a row without trials."""
        chance = self.predicted(point)
        passed, failed = self._losses(chance, data, Order.VALUE)
        roots = np.sqrt(2 * np.maximum(passed.value + failed.value, 0))
        return np.where(self.trials > 0, np.copysign(roots, data["passed"] - self.trials * chance)[0], np.nan)

    def fault(self, point: Floats, data: Data) -> Problem | None:
        chance, passed = self.predicted(point), data["passed"][0]
        is_outside = np.minimum(*self._rates(chance)) < poisson.LEAST_RATE
        is_excluded = ((chance <= 0) & (passed > 0)) | ((chance >= 1) & (data["failed"][0] > 0))
        return (
            super().fault(point, data)
            or self._fault_in(is_outside, "the probability in {} is {:.3g}, outside [0, 1]", chance)
            or self._fault_in(
                is_excluded, "the probability in {} is {:.3g}, but {:g} of {:g} passed", chance, passed, self.trials
            )
        )

    def softened(self, data: Data, strength: float) -> Data | None:
        # The far tail of a turn-on curve is nearly 0 or 1 by nature, and must not be pushed inwards.
        floors = strength * (self._typical > 1e-6)
        if all((data[side] >= floor).all() for side, floor in zip(_SIDES, floors, strict=True)):
            return None
        return {side: np.maximum(data[side], floor) for side, floor in zip(_SIDES, floors, strict=True)}

    def edges(self, point: Floats, data: Data, strength: float) -> list[str]:
        counts, rates = np.array([data[side][0] for side in _SIDES]), np.array(self._rates(self.predicted(point)))
        touching = (counts < 1e-3) & (rates < np.minimum(1e4 * strength, 1e-3 * self._typical))
        return [f"the {_SIDES[side]} trials of {self._row(row)}" for side, row in np.argwhere(touching)]
