"""Nested partitions of a sample into cells that hold about equally many of its points."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from likespec.arrays import Floats, Indices

_TAIL_RATIO = 4.0  # between the shares of successive cells towards an end


class Level(NamedTuple):
    """One resolution. Its cells are runs of the finest ones."""

    starts: Indices
    is_tails: bool = False


class Partition(Protocol):
    size: int  # of the finest cells
    levels: list[Level]

    def locate(self, columns: Sequence[Floats]) -> Indices: ...


class Slices:
    """Along one column: 2, 4, ... 2^depth slices, and slices that shrink towards both ends to a share of `least`."""

    def __init__(self, columns: Sequence[Floats], axis: int, depth: int, least: float) -> None:
        self._axis, ordered = axis, np.sort(columns[axis])
        tails = _TAIL_RATIO ** -np.arange(1, max(-np.log(least) / np.log(_TAIL_RATIO), 2))
        shares = [*(np.arange(1, 2**level) / 2**level for level in range(1, depth + 1)), np.append(tails, 1 - tails)]
        cuts = [np.unique(_cuts(ordered, some)) for some in shares]
        self._edges = np.unique(np.concatenate(cuts))
        self.size = len(self._edges) + 1
        self.levels = [Level(np.append(0, np.searchsorted(self._edges, some) + 1), some is cuts[-1]) for some in cuts]

    def locate(self, columns: Sequence[Floats]) -> Indices:
        return np.searchsorted(self._edges, columns[self._axis])


class Boxes:
    """A k-d tree: each box is halved at its median, along one column after the other."""

    def __init__(self, columns: Sequence[Floats], depth: int) -> None:
        self._cuts: list[Floats] = []
        boxes = np.zeros(len(columns[0]), dtype=int)
        for level in range(depth):
            values = columns[level % len(columns)]
            order = np.lexsort((values, boxes))
            parts = np.split(values[order], np.searchsorted(boxes[order], np.arange(1, 2**level)))
            self._cuts.append(np.array([_cuts(part, np.array([0.5]))[0] if len(part) else np.inf for part in parts]))
            boxes = 2 * boxes + (values > self._cuts[-1][boxes])
        self.size = 2**depth
        self.levels = [Level(np.arange(0, self.size, self.size >> level)) for level in range(2, depth + 1)]

    def locate(self, columns: Sequence[Floats]) -> Indices:
        boxes = np.zeros(len(columns[0]), dtype=int)
        for level, cuts in enumerate(self._cuts):
            boxes = 2 * boxes + (columns[level % len(columns)] > cuts[boxes])
        return boxes


def _cuts(ordered: Floats, shares: Floats) -> Floats:
    """The last values of the cells. None is the largest value, which a discrete column repeats."""
    last = max(int(np.searchsorted(ordered, ordered[-1])) - 1, 0)
    return ordered[np.minimum((shares * len(ordered)).astype(int), last)]
