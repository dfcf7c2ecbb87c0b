"""Toys of several truths at once, spread evenly along a likelihood ratio that costs no fit.

Several times as many are drawn as are fitted. They are sorted by that ratio, and one is taken at random from each
run of neighbours: double sampling for stratification (Neyman, J. Am. Stat. Assoc. 33 (1938) 101). Every toy is as
likely to be taken as any other, so a ratio that says little of the statistic gains nothing, but biases nothing.
"""

import math
from dataclasses import dataclass

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.objective import Objective
from likespec.model.term import Dataset
from likespec.stats.toys.statistics import log_likelihood

DRAWN_FOR_EACH = 8  # toy that is fitted; more cost as much as the fits of events, and gain little beside a nuisance
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True, eq=False)
class Mixture:
    truths: Floats  # one a row
    parts: Floats  # how often each is drawn, in proportion
    contrast: tuple[int, int] | None = None  # the truths whose ratio sorts the toys

    def log_density(self, log_likelihoods: Floats) -> Floats:
        """Of each toy, from a column for each truth. That of a truth with one part counts once."""
        return np.logaddexp.reduce(log_likelihoods + np.log(self.parts), axis=1)

    def drawn_for_each(self, chunk: int) -> int:
        return min(DRAWN_FOR_EACH, chunk) if self.contrast else 1

    def __call__(self, objective: Objective, count: int, generator: np.random.Generator) -> Dataset:
        """A chunk of toys, whose size is a power of two. Any run of them is spread nearly as evenly as the whole."""
        likelihood, each = objective.likelihood, self.drawn_for_each(count)
        if len(self.truths) == 1:
            return likelihood.sample(self.truths[0], count, generator)
        ends = np.cumsum(self.parts) / self.parts.sum() * count * each + generator.random()
        sizes = np.diff(ends.astype(int), prepend=0)
        truths, sizes = self.truths[sizes > 0], sizes[sizes > 0]
        pools = [likelihood.sample(truth, size, generator) for truth, size in zip(truths, sizes.tolist(), strict=True)]
        order = np.arange(count * each)
        if self.contrast:
            first, second = self.truths[list(self.contrast)]
            toys = map(objective.on, pools)
            order = np.argsort(np.concatenate([log_likelihood(t, first) - log_likelihood(t, second) for t in toys]))
        strata = (np.arange(count) * (int(_GOLDEN * count) | 1) + generator.integers(count)) % count
        return _taken(pools, sizes, order[strata * each + generator.integers(each, size=count)])

    def strata(self, log_likelihoods: Floats, numbers: Indices, chunk: int) -> "Strata | None":
        """Of the toys with these numbers."""
        if not self.contrast:
            return None
        chunks, (first, second) = numbers // chunk, log_likelihoods[:, self.contrast].T
        with np.errstate(invalid="ignore"):  # back and forth, so that the ends of two chunks are neighbours too
            return Strata(np.lexsort(((-1) ** chunks * (first - second), chunks)), self.drawn_for_each(chunk))


def _taken(pools: list[Dataset], sizes: Indices, chosen: Indices) -> Dataset:
    """Some of the data sets of these batches, as if they were end to end."""
    rising, starts = np.sort(chosen), np.cumsum(sizes) - sizes
    parts = zip(pools, np.split(rising, np.searchsorted(rising, starts[1:])), starts, strict=True)
    joined = Dataset.joined([pool.take(rows - start) for pool, rows, start in parts if len(rows)])
    return joined.take(np.searchsorted(rising, chosen))


@dataclass(frozen=True, eq=False)
class Strata:
    order: Indices  # of the toys, such that neighbours come from neighbouring strata
    drawn_for_each: int

    def error(self, influence: Floats) -> float:
        """Of a sum over the toys. What differs between neighbours is left in full, and the rest as in all drawn."""
        whole, within = influence @ influence, np.square(np.diff(influence[self.order])).sum() / 2
        return math.sqrt(within + (whole - within) / self.drawn_for_each)
