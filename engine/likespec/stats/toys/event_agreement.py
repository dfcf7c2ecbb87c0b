"""Goodness of fit with unbinned channels, whose likelihood says nothing of it.

Events are counted in cells of about equal probability, at several resolutions: slices along each observable, slices
that shrink into its tails, and boxes in all observables together. Each gives discrepancies, which are taken for χ² with
the mean that they have in a few toys. The statistic is −2 ln of the smallest of their p-values, and further toys give
its distribution. So those p-values need only be fair to one another, and not exact.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr

from likespec.arrays import Floats, Mask
from likespec.fit.minimize import minimize
from likespec.fit.objective import Objective
from likespec.model import poisson
from likespec.model.likelihood import Likelihood
from likespec.model.term import Dataset, Order, Record, Term
from likespec.numerics import TINY
from likespec.numerics.partitions import Boxes, Partition, Slices
from likespec.problems import InferenceError
from likespec.stats.study import Study
from likespec.stats.toys.engine import run_toys
from likespec.stats.toys.statistics import with_silent

_LEAST_IN_A_CELL = 5  # events; with fewer, a deviance is far from χ²
_LEAST_IN_A_TAIL = 0.25  # events, so that a few far outliers have a cell of their own
_DEEPEST = 8  # halvings
# Simulated events for each observed one, and their least number. Their noise is the same for data and toys, so it costs
# only power; beyond the ample number it may cost a little more.
_SIMULATED, _FEWEST_SIMULATED, _AMPLE, _SIMULATED_BEYOND = 20, 2000, 200_000, 5
_FLOATS_AT_ONCE = 2_000_000
_SMOOTH_DOF = 4  # of the χ² with about the shape of Anderson and Darling's statistic, with or without a fit
_SCALING_TOYS = 200  # which give each mean to 10% or better
_LEAST_SCALE = 0.05  # of a discrepancy that the fit takes up altogether, and whose rest is noise


class _Discrepancy(NamedTuple):
    label: str
    values: Floats  # of each data set
    dof: int
    trials: int | None = None  # if it is the largest of so many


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
        # Real data differ from a finite sample by its noise too, which toys drawn from it lack: a cell's variance is
        # 1 + N p̄ times theirs, with p̄ the mean probability of its rows. Repeats among the simulated events tell that.
        chances = np.zeros(size)
        if simulated.is_resampled:
            _, rows, repeats = np.unique(np.column_stack(columns), axis=0, return_inverse=True, return_counts=True)
            chances = (repeats[rows.ravel()] - 1) / (size - 1)
        self._noise = count * np.bincount(cells, chances[events], self._ends[-1])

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

    def discrepancies(self, points: Floats, counts: Floats, is_observed: bool) -> Iterator[_Discrepancy]:
        totals = counts[:, : self._ends[1]].sum(axis=1)
        rates = self._rates(points, totals)
        least = np.maximum(totals, 1) / (2 * self._sums.shape[1])  # half of a simulated event
        yield _Discrepancy("the number of events", _deviances(totals, rates[:, : self._ends[1]].sum(axis=1), least), 1)
        for (words, partition), first in zip(self._partitions.items(), self._ends, strict=False):
            parts = [x[..., first : first + partition.size] for x in (counts, rates, self._sizes, self._noise)]
            if isinstance(partition, Slices):
                noise = is_observed * parts[3].sum() / parts[2].sum()
                yield _Discrepancy(f"the cumulated {words}", _anderson_darling(*parts[:2]) / (1 + noise), _SMOOTH_DOF)
            for starts, is_tails in partition.levels:
                seen, expected, simulated, noise = (np.add.reduceat(part, starts, axis=-1) for part in parts)
                deviances = _deviances(seen, expected, least[:, None]) / (1 + is_observed * noise / simulated.clip(1))
                label, cells = f"{words} towards its ends" if is_tails else f"{len(starts)} {words}", simulated > 0
                yield _Discrepancy(label, deviances[:, cells].sum(axis=1), size := int(cells.sum()))
                yield _Discrepancy(f"one of the {label}", deviances[:, cells].max(axis=1), 1, size)


def _anderson_darling(counts: Floats, rates: Floats) -> Floats:
    """N Σ (F_n − F)² ΔF / F(1 − F) at the inner edges of rising cells, scaled to the mean of its χ²."""
    totals = counts.sum(axis=1, keepdims=True)
    shares = rates / np.maximum(rates.sum(axis=1, keepdims=True), TINY)
    seen, expected = (np.cumsum(part, axis=1)[:, :-1] for part in (counts / np.maximum(totals, 1), shares))
    variances = np.maximum(expected * (1 - expected), _LEAST_IN_A_TAIL / 2 / np.maximum(totals, 1))
    return _SMOOTH_DOF * np.sum(
        totals * (seen - expected) ** 2 * (shares[:, 1:] + shares[:, :-1]) / 2 / variances, axis=1
    )


def _deviances(counts: Floats, rates: Floats, least: Floats) -> Floats:
    return np.maximum(2 * poisson.loss(1.0 * counts, np.maximum(rates, least), Order.VALUE).value, 0)


def _log_tail(deviance: Floats, dof: int) -> Floats:
    """Of χ², whose cube root is nearly normal (Wilson and Hilferty, PNAS 17 (1931) 684). It never underflows."""
    variance = 2 / (9 * dof)
    return log_ndtr((1 - variance - np.cbrt(deviance / dof)) / math.sqrt(variance))


class EventAgreement:
    """As a statistic of toys. `silent` is as for `Deviance`."""

    def __init__(self, study: Study, point: Floats, silent: Mask) -> None:
        objective, likelihood, self._silent = study.objective, study.likelihood, silent
        self._has_events = [term.measurements is None for term in likelihood.terms]
        unbinned = [term for term in likelihood.terms if term.measurements is None]
        records = self._records(likelihood, objective.data)
        self._cells = [_Cells(one, point, records[one.channels[0]]) for term in unbinned for one in term.members()]
        elsewhere = objective.holding([at for term in unbinned for at in term.parameters]).free_at(point)
        self._dof = likelihood.measurements - int(silent.sum()) - int(elsewhere.sum())
        # A fit takes up much of a coarse discrepancy, and a fine one lies above its χ². No user's seed changes these.
        ratios = run_toys(study, self._ratios, point, _SCALING_TOYS, seed=None, stream="gof scales", first=0)
        self._scales = np.maximum(np.nanmean(ratios, axis=0), _LEAST_SCALE)

    def _records(self, likelihood: Likelihood, data: Dataset) -> dict[str, Record]:
        pairs = (pair for pair, has_events in zip(likelihood.pairs(data), self._has_events, strict=True) if has_events)
        return {name: record for term, part in pairs for name, record in term.records(part).items()}

    def _discrepancies(self, objective: Objective, points: Floats, is_observed: bool = False) -> list[_Discrepancy]:
        """Of each data set, at its point."""
        likelihood, counts = objective.likelihood, defaultdict(list)
        for row in range(len(points)):
            records = self._records(likelihood, objective.data.take([row]))
            for cells in self._cells:
                counts[cells.channel].append(cells.counts(records[cells.channel]))
        found, alike = [], defaultdict[str, list[_Discrepancy]](list)
        for cells in self._cells:
            for one in cells.discrepancies(points, np.array(counts[cells.channel]), is_observed):
                found.append(one._replace(label=f"{one.label} in channel '{cells.channel}'"))
                alike[one.label] += [one] * (one.trials is None)
        for label, parts in alike.items():
            if len(parts) > 1:
                values, dof = np.sum([part.values for part in parts], axis=0), sum(part.dof for part in parts)
                found.append(_Discrepancy(f"{label} in all unbinned channels", values, dof))
        if self._dof > 0:
            terms, data = zip(*(pair for pair in likelihood.pairs(objective.data) if pair[0].measurements), strict=True)
            halves = Likelihood(likelihood.parameters, terms).evaluate(points, Dataset(data), Order.VALUE).value
            found.append(_Discrepancy("the deviance of all other terms", 2 * np.maximum(halves, 0), self._dof))
        return found

    def _of_toys(self, toys: Objective, truth: Floats) -> list[_Discrepancy]:
        toys = with_silent(toys, self._silent)
        best = minimize(toys, truth, is_near=True)
        found = self._discrepancies(toys, np.where(best.converged[:, None], best.points, truth))
        return [one._replace(values=np.where(best.converged, one.values, np.nan)) for one in found]

    def _ratios(self, toys: Objective, truth: Floats) -> Floats:
        return np.column_stack([one.values / one.dof for one in self._of_toys(toys, truth)])

    def _surprises(self, found: list[_Discrepancy]) -> Floats:
        """−2 ln p, as (discrepancies, data sets)."""
        log_p = [
            _log_tail(values, dof) + math.log(trials) if trials else _log_tail(values / scale, dof)
            for (_, values, dof, trials), scale in zip(found, self._scales, strict=True)
        ]
        return -2 * np.minimum(log_p, 0)

    def observed(self, objective: Objective, point: Floats) -> tuple[float, str]:
        """The statistic, and the words for its discrepancy."""
        surprises = self._surprises(found := self._discrepancies(objective, point[None], is_observed=True))[:, 0]
        return float(surprises.max()), found[int(surprises.argmax())].label

    def __call__(self, toys: Objective, truth: Floats) -> Floats:
        return self._surprises(self._of_toys(toys, truth)).max(axis=0)[:, None]
