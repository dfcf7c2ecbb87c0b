"""Successes among a known number of trials. The deviance is that of two Poisson counts, the passed and the failed."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from likespec.arrays import Floats
from likespec.model import poisson
from likespec.model.channels.rows import RowTerm
from likespec.model.parameters import ParameterTable
from likespec.model.pictures import ONE_SIGMA_TAIL
from likespec.model.term import Evaluation, Order, Record, TermData
from likespec.problems import Problem
from likespec.spec.types import BinomialChannel

_SIDES = ("passed", "failed")


@dataclass(frozen=True, eq=False)
class Passed(TermData):
    counts: Floats  # (data sets, rows)


class Binomial(RowTerm[Passed]):
    """Σ_r [k ln(k/(n f)) + (n − k) ln((n − k)/(n − n f))], where k of n trials passed and the model gives f."""

    def __init__(self, channel: BinomialChannel, table: ParameterTable) -> None:
        super().__init__(channel, len(channel.trials), table)
        self.trials = channel.trials
        self.observed = Passed(np.zeros((1, self.size)) if channel.passed is None else channel.passed[None])
        self.measurements = int(np.count_nonzero(self.trials))
        with np.errstate(all="ignore"):
            near_start = np.abs([self._rates(self.predicted(point)) for point in table.near_start()])
        self._typical = np.nan_to_num(near_start, nan=1).max(axis=0) * (self.trials > 0)

    def _sides(self, data: Passed) -> tuple[Floats, Floats]:
        return data.counts, self.trials - data.counts

    def _rates(self, chance: Floats) -> tuple[Floats, Floats]:
        return self.trials * chance, self.trials * (1 - chance)

    def _losses(self, chance: Floats, data: Passed, order: Order, barrier: float = 0.0) -> list[poisson.Loss]:
        sides = zip(self._sides(data), self._typical, self._rates(chance), strict=True)
        return [
            poisson.loss(poisson.with_barrier(n, size, barrier) if barrier else n, rate, order)
            for n, size, rate in sides
        ]

    def add(self, theta: Floats, data: Passed, total: Evaluation) -> None:
        chance = self._expand(theta, total.order)
        passed, failed = self._losses(chance.value, data, total.order, total.relaxation.barrier)
        total.value += (passed.value + failed.value).sum(axis=1)
        self._add_slopes(chance, self.trials * (passed.slope - failed.slope), total)
        if total.order >= Order.GAUSS_NEWTON:
            self._add_products(chance.jacobian, self.trials**2 * (passed.curvature + failed.curvature), total)

    def constant(self, point: Floats, data: Passed) -> Floats:
        passed, failed = map(poisson.saturated, self._sides(data))
        return (passed + failed - poisson.saturated(self.trials)).sum(axis=1)

    def asimov(self, point: Floats) -> Passed:
        return Passed(self.trials * self.predicted(point).clip(0, 1)[None])

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Passed:
        chance = self.predicted(point).clip(0, 1)
        return Passed(generator.binomial(self.trials.astype(int), chance, (count, self.size)).astype(float))

    def residuals(self, point: Floats, data: Passed) -> Floats:
        """Signed roots of each row's deviance; NaN for a row without trials."""
        chance = self.predicted(point)
        passed, failed = self._losses(chance, data, Order.VALUE)
        roots = np.sqrt(2 * np.maximum(passed.value + failed.value, 0))
        return np.where(self.trials > 0, np.copysign(roots, data.counts - self.trials * chance)[0], np.nan)

    def fault(self, point: Floats, data: Passed) -> Problem | None:
        chance, passed = self.predicted(point), data.counts[0]
        is_outside = np.minimum(*self._rates(chance)) < poisson.LEAST_RATE
        is_excluded = ((chance <= 0) & (passed > 0)) | ((chance >= 1) & (passed < self.trials))
        return (
            super().fault(point, data)
            or self._fault_in(is_outside, "the probability in {} is {:.3g}, outside [0, 1]", chance)
            or self._fault_in(
                is_excluded, "the probability in {} is {:.3g}, but {:g} of {:g} passed", chance, passed, self.trials
            )
        )

    def has_edges(self, data: Passed, strength: float) -> bool:
        return any((side[:, self.trials > 0] < strength).any() for side in self._sides(data))

    def edges(self, point: Floats, data: Passed, strength: float) -> list[str]:
        counts, rates = np.vstack(self._sides(data)), np.array(self._rates(self.predicted(point)))
        held = np.argwhere(poisson.is_on_edge(counts, rates, self._typical, strength))
        return [f"the {_SIDES[side]} trials of {self._row(row)}" for side, row in held]

    def expectations(self, theta: Floats, data: Passed, events: int | None) -> Floats:
        return poisson.stabilised(np.hstack(self._rates(self._expand(theta, Order.VALUE).value)))

    def counts(self, data: Passed) -> Floats:
        return np.hstack(self._sides(data))

    def records(self, data: Passed) -> dict[str, Record]:
        return {self.name: Record({"trials": self.trials, **self.channel.columns}, data.counts[0])}

    def plotted(self, point: Floats, data: Passed) -> tuple[Floats, Floats]:
        """With the intervals of Clopper and Pearson."""
        (passed,), (failed,) = self._sides(data)
        lower = np.where(passed > 0, betaincinv(passed, failed + 1, ONE_SIGMA_TAIL), 0)
        upper = np.where(failed > 0, betaincinv(passed + 1, failed, 1 - ONE_SIGMA_TAIL), 1)
        return passed / self.trials, np.abs([lower, upper] - passed / self.trials)
