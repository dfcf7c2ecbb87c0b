"""Goodness of fit with unbinned channels, whose likelihood says nothing of it.

Events are counted in cells of about equal probability, at several resolutions: slices along each observable, slices
that shrink into its tails, and boxes in all observables together. Each of these views has a deviance and a worst cell.
The statistic is −2 ln of the smallest of all their nominal p-values, and refitted toys give its distribution. So those
p-values need only be fair to one another, and not exact.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr

from likespec.arrays import Floats, Mask
from likespec.fit.minimize import minimize
from likespec.fit.objective import Objective
from likespec.model import poisson
from likespec.model.likelihood import Likelihood
from likespec.model.term import Dataset, Order, Record, Term
from likespec.numerics.partitions import Boxes, Partition, Slices
from likespec.problems import InferenceError
from likespec.stats.toys.statistics import with_silent

_LEAST_IN_A_CELL = 5  # events; with fewer, a deviance lies above its χ², and the finest view would always be the worst
_LEAST_IN_A_TAIL = 0.25  # events, so that a few far outliers have a cell of their own
_DEEPEST = 8  # halvings
# Simulated events for each observed one, and their least number. Their noise is the same for data and toys, so it costs
# only power; beyond the ample number it may cost a little more.
_SIMULATED, _FEWEST_SIMULATED, _AMPLE, _SIMULATED_BEYOND = 20, 2000, 200_000, 5
_FLOATS_AT_ONCE = 2_000_000


class _Cells:
    """Of one channel. Expectations come from events simulated at the best fit, and weighted to other points."""

    def __init__(self, term: Term, point: Floats, observed: Record) -> None:
        self.channel = term.channels[0]
        if observed.outcome is not None and (observed.outcome != 1).any():
            raise InferenceError(
                f"channel '{self.channel}' holds Asimov data, which cannot be counted in cells as events can; leave it "
                "out with 'channels'"
            )
        count = max(len(next(iter(observed.columns.values()))), 1)
        size = max(min(_SIMULATED * count, max(_AMPLE, _SIMULATED_BEYOND * count)), _FEWEST_SIMULATED)
        self._simulated = simulated = term.simulated(point, size, np.random.default_rng(0))
        self._names, columns = list(simulated.columns), list(simulated.columns.values())
        depth = int(np.clip(math.log2(count / _LEAST_IN_A_CELL), 1, _DEEPEST))
        self._partitions: dict[str, Partition] = {
            f"slices of '{name}'": Slices(columns, axis, depth, _LEAST_IN_A_TAIL / count)
            for axis, name in enumerate(self._names)
        }
        if len(columns) > 1:
            self._partitions["boxes in all observables"] = Boxes(columns, max(depth, 2))
        self._ends = np.cumsum([0, *(partition.size for partition in self._partitions.values())])
        cells, events = self._located(columns), np.tile(np.arange(size), len(self._partitions))
        weights = 1 / simulated.densities(point[None])[0][0]
        self._sums = sparse.csr_array((weights[events], (cells, events)), shape=(self._ends[-1], size))
        self._sizes = np.bincount(cells, minlength=self._ends[-1])

    def _located(self, columns: Sequence[Floats]) -> Floats:
        found = (partition.locate(columns) for partition in self._partitions.values())
        return np.concatenate([first + cells for first, cells in zip(self._ends, found, strict=False)])

    def counts(self, record: Record) -> Floats:
        return np.bincount(self._located([record.columns[name] for name in self._names]), minlength=self._ends[-1])

    def _rates(self, points: Floats, totals: Floats) -> Floats:
        """As (points, cells). `totals` are the observed ones, for a channel that predicts none."""
        rates, step = [], max(_FLOATS_AT_ONCE // self._sums.shape[1], 1)
        for rows in (slice(first, first + step) for first in range(0, len(points), step)):
            densities, expected = self._simulated.densities(points[rows])
            masses = (self._sums @ np.maximum(densities, 0).T).T
            whole = masses[:, : self._ends[1]].sum(axis=1)
            shares = masses / np.where(whole > 0, whole, 1)[:, None]
            rates.append(shares * np.maximum(totals[rows] if expected is None else expected, 0)[:, None])
        return np.vstack(rates)

    def views(self, points: Floats, counts: Floats) -> Iterator[tuple[str, Floats]]:
        """Each with the deviance of its cells, as (data sets, cells)."""
        totals = counts[:, : self._ends[1]].sum(axis=1)
        rates = self._rates(points, totals)
        least = np.maximum(totals, 1)[:, None] / (2 * self._sums.shape[1])  # half of a simulated event
        yield "the number of events", _deviances(totals[:, None], rates[:, : self._ends[1]].sum(1)[:, None], least)
        for (words, partition), first in zip(self._partitions.items(), self._ends, strict=False):
            for starts, is_tails in partition.levels:
                seen, expected, simulated = (
                    np.add.reduceat(part[..., first : first + partition.size], starts, axis=-1)
                    for part in (counts, rates, self._sizes)
                )
                label = f"{words} towards its ends" if is_tails else f"{len(starts)} {words}"
                yield label, _deviances(seen, expected, least)[:, simulated > 0]


def _deviances(counts: Floats, rates: Floats, least: Floats) -> Floats:
    return np.maximum(2 * poisson.loss(1.0 * counts, np.maximum(rates, least), Order.VALUE).value, 0)


def _log_tail(deviance: Floats, dof: int) -> Floats:
    """Of χ², whose cube root is nearly normal (Wilson and Hilferty, PNAS 17 (1931) 684). It never underflows."""
    variance = 2 / (9 * dof)
    return log_ndtr((1 - variance - np.cbrt(deviance / dof)) / math.sqrt(variance))


class EventAgreement:
    """As a statistic of toys. `silent` is as for `Deviance`."""

    def __init__(self, objective: Objective, point: Floats, silent: Mask) -> None:
        likelihood, self._silent = objective.likelihood, silent
        self._has_events = [term.measurements is None for term in likelihood.terms]
        unbinned = [term for term in likelihood.terms if term.measurements is None]
        records = self._records(likelihood, objective.data)
        self._cells = [_Cells(one, point, records[one.channels[0]]) for term in unbinned for one in term.members()]
        elsewhere = objective.holding([at for term in unbinned for at in term.parameters]).free_at(point)
        self._dof = likelihood.measurements - int(silent.sum()) - int(elsewhere.sum())

    def _records(self, likelihood: Likelihood, data: Dataset) -> dict[str, Record]:
        pairs = (pair for pair, has_events in zip(likelihood.pairs(data), self._has_events, strict=True) if has_events)
        return {name: record for term, part in pairs for name, record in term.records(part).items()}

    def surprises(self, objective: Objective, points: Floats) -> dict[str, Floats]:
        """−2 ln p of each view of each data set, at its point."""
        likelihood, counts = objective.likelihood, defaultdict(list)
        for row in range(len(points)):
            records = self._records(likelihood, objective.data.take([row]))
            for cells in self._cells:
                counts[cells.channel].append(cells.counts(records[cells.channel]))
        log_p, alike = {}, defaultdict(list)
        for cells in self._cells:
            for label, deviances in cells.views(points, np.array(counts[cells.channel])):
                alike[label].append((total := deviances.sum(axis=1), size := deviances.shape[1]))
                worst = _log_tail(deviances.max(axis=1), 1) + math.log(size)
                log_p[f"{label} in channel '{cells.channel}'"] = np.minimum(_log_tail(total, size), worst)
        for label, parts in alike.items():
            if len(parts) > 1:
                totals, sizes = zip(*parts, strict=True)
                log_p[f"{label} in all unbinned channels"] = _log_tail(np.sum(totals, axis=0), sum(sizes))
        if self._dof > 0:
            rest = [pair for pair in likelihood.pairs(objective.data) if pair[0].measurements]
            terms, data = zip(*rest, strict=True)
            halves = Likelihood(likelihood.parameters, terms).evaluate(points, Dataset(data), Order.VALUE).value
            log_p["the deviance of all other terms"] = _log_tail(2 * np.maximum(halves, 0), self._dof)
        return {label: -2 * value for label, value in log_p.items()}

    def __call__(self, toys: Objective, truth: Floats) -> Floats:
        toys = with_silent(toys, self._silent)
        best = minimize(toys, truth, is_near=True)
        found = self.surprises(toys, np.where(best.converged[:, None], best.points, truth))
        return np.where(best.converged, np.max(list(found.values()), axis=0), np.nan)[:, None]
