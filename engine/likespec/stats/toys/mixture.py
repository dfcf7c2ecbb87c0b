"""Toys of several truths at once, spread evenly along a likelihood ratio that costs no fit.

Several times as many are drawn as are fitted. They are sorted by that ratio, and one is taken at random from each
stratum of neighbours, for all of which it stands: double sampling (Neyman, J. Am. Stat. Assoc. 33 (1938) 101).
A ratio that says little of the statistic gains nothing, but biases nothing.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.objective import Objective
from likespec.model.term import Dataset
from likespec.stats.toys.statistics import log_likelihood

DRAWN_FOR_EACH = 8  # toy that is fitted; more cost as much as the fits of events
_TAIL_POWER = 1.5  # of the edges of the strata; a higher one helps the lowest edge of a band at the cost of the rest
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True, eq=False)
class Mixture:
    truths: Floats  # one a row
    parts: Floats  # how often each is drawn, in proportion
    contrast: tuple[int, int] | None = None  # the truths whose ratio sorts the toys
    favours_tail: bool = False  # the strata narrow to single toys where the first of those is least likely

    def log_density(self, log_likelihoods: Floats) -> Floats:
        """Of each toy, from a column for each truth. That of a truth with one part counts once."""
        return np.logaddexp.reduce(log_likelihoods + np.log(self.parts), axis=1)

    def __call__(self, objective: Objective, count: int, generator: np.random.Generator) -> tuple[Dataset, Floats]:
        """A chunk of toys, whose size is a power of two, and for each the place and the size of its stratum.

        Any run of them is spread nearly as evenly as the whole.
        """
        likelihood, drawn = objective.likelihood, count * min(DRAWN_FOR_EACH if self.contrast else 1, count)
        if len(self.truths) == 1:
            return likelihood.sample(self.truths[0], count, generator), np.ones((count, 2))
        ends = np.cumsum(self.parts) / self.parts.sum() * drawn + generator.random()
        sizes = np.diff(ends.astype(int), prepend=0)
        truths, sizes = self.truths[sizes > 0], sizes[sizes > 0]
        pools = [likelihood.sample(truth, size, generator) for truth, size in zip(truths, sizes.tolist(), strict=True)]
        order = np.arange(drawn)
        if self.contrast:
            first, second = self.truths[list(self.contrast)]
            ratios = [log_likelihood(toys, first) - log_likelihood(toys, second) for toys in map(objective.on, pools)]
            order = np.argsort(np.concatenate(ratios))
        places = (np.arange(count) * (int(_GOLDEN * count) | 1) + generator.integers(count)) % count
        edges = np.arange(count + 1)
        edges += ((drawn - count) * (edges / count) ** (_TAIL_POWER if self.favours_tail else 1)).astype(int)
        chosen = order[generator.integers(edges[places], edges[places + 1])]
        return _taken(pools, sizes, chosen), np.column_stack([places, np.diff(edges)[places]])


def _taken(pools: list[Dataset], sizes: Indices, chosen: Indices) -> Dataset:
    """Some of the data sets of these batches, as if they were end to end."""
    rising, starts = np.sort(chosen), np.cumsum(sizes) - sizes
    parts = zip(pools, np.split(rising, np.searchsorted(rising, starts[1:])), starts, strict=True)
    joined = Dataset.joined([pool.take(rows - start) for pool, rows, start in parts if len(rows)])
    return joined.take(np.searchsorted(rising, chosen))


@dataclass(frozen=True, eq=False)
class Strata:
    """Those of some toys of a mixture."""

    chunks: Indices
    places: Floats
    sizes: Floats

    @cached_property
    def _order(self) -> Indices:
        """Back and forth, so that the ends of two chunks are neighbours too."""
        return np.lexsort(((-1) ** self.chunks * self.places, self.chunks))

    def error(self, influence: Floats) -> float:
        """Of a sum over the toys: that of all that were drawn, and what the choice among neighbours adds to it."""
        influence, sizes = influence[self._order], self.sizes[self._order]
        added = np.square(np.diff(influence)) @ (1 - 1 / sizes[1:]) / 2
        return math.sqrt(np.square(influence) @ (1 / sizes) + added)
