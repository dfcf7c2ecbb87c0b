"""Gauss-Legendre quadrature on panels that are split until the integrand is resolved."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from likespec.arrays import Floats, Indices, Mask
from likespec.numerics import TINY


@cache
def unit_rule(order: int) -> tuple[Floats, Floats]:
    """The nodes and weights on [0, 1]."""
    roots, weights = legendre.leggauss(order)
    return (roots + 1) / 2, weights / 2


def gauss_rule(starts: Floats, ends: Floats, order: int) -> tuple[Floats, Floats]:
    """Nodes and weights, as (panels, order)."""
    nodes, weights = unit_rule(order)
    widths = (ends - starts)[:, None]
    return starts[:, None] + widths * nodes, widths * weights


ORDER = 16
NODES, WEIGHTS = unit_rule(ORDER)
LEGENDRE = legendre.legvander(2 * NODES - 1, ORDER - 1)  # (node, degree)
# The mean over a panel and its two highest Legendre coefficients. These bound the error of a rule of half the
# order, so a smooth integrand ends up far more accurate than the tolerance, and a step about as accurate.
PROBES = np.vstack([WEIGHTS, LEGENDRE[:, -2:].T * (2 * ORDER - 2) * WEIGHTS])
_TOLERANCE = 1e-8  # on that bound, relative to the integral of the absolute value
_MOST_ROUNDS = 40  # of quartering, which reach a step far below rounding
_MOST_ROUGH = 512  # panels in one round; more mean noise, or oscillations without end

EVEN_EDGES = np.linspace(0, 1, 5)
_near_end = np.array([0, 1e-6, 1e-4, 2e-3, 0.012, 0.04, 0.1, 0.18, 0.28, 0.39])
GRADED_EDGES = np.concatenate([_near_end, [0.5], 1 - _near_end[::-1]])  # sees a narrow peak at either end

Integrands = Callable[[Floats], Sequence[Any]]


class Panels(NamedTuple):
    """Each field's last axis runs over the panels. `starts` may have a first axis of coordinates that move in step."""

    starts: Floats
    widths: Floats
    owners: Indices  # which of several integrals each belongs to

    @classmethod
    def between(cls, edges: Floats) -> "Panels":
        return cls(edges[:-1], edges[1:] - edges[:-1], np.zeros(len(edges) - 1, np.intp))

    @classmethod
    def joined(cls, parts: Sequence["Panels"]) -> "Panels":
        return cls(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))

    def only(self, chosen: Mask) -> "Panels":
        return Panels(*(field.compress(chosen, axis=-1) for field in self))

    def nodes(self) -> Floats:
        """Those of the first panel, then those of the second, and so on."""
        return (self.starts[:, None] + self.widths[:, None] * NODES).ravel()

    def split(self, parts: int = 2) -> "Panels":
        widths = self.widths / parts
        return Panels.joined([Panels(self.starts + part * widths, widths, self.owners) for part in range(parts)])


class Refinement:
    """Adaptive splitting. Iterating gives each round's panels, and the rough ones of these are split for the next."""

    def __init__(
        self, panels: Panels, split: Callable[[Panels], Panels], most_rounds: float, most_rough: float = np.inf
    ) -> None:
        self._pending: Panels | None = panels
        self._split, self._rounds_left, self._most_rough = split, most_rounds, most_rough
        self.has_given_up = False

    def __iter__(self) -> Iterator[Panels]:
        while self._pending is not None:
            self._current, self._pending = self._pending, None
            yield self._current

    def settle(self, is_rough: Mask) -> Mask:
        """Which of this round's panels are final: the smooth ones, or all if a limit is reached."""
        count = int(np.count_nonzero(is_rough))
        self.has_given_up = count > (self._most_rough if self._rounds_left else 0)
        if count and not self.has_given_up:
            self._pending = self._split(self._current.only(is_rough))
        self._rounds_left -= 1
        return ~is_rough | self.has_given_up


def integrate(integrands: Integrands, edges: Floats) -> tuple[list[Any], Floats]:
    """Integrate functions between the outer `edges`, on panels that resolve the first of them.

    `integrands` takes a list of points and gives arrays whose first axis runs over them. Returns the integrals, which
    are NaN where the accuracy could not be reached, and the edges of the final panels.
    """
    totals: list[Any] = []
    accepted = [edges[-1:]]
    magnitude: Any = 0.0
    refinement = Refinement(Panels.between(edges), lambda panels: panels.split(4), _MOST_ROUNDS, _MOST_ROUGH)
    for panels in refinement:
        values, widths = integrands(panels.nodes()), panels.widths
        guide = np.abs(PROBES @ values[0].reshape(len(widths), ORDER, -1)) * widths[:, None, None]
        rough = guide[:, 1] + guide[:, 2] > _TOLERANCE * (magnitude + guide[:, 0].sum(axis=0)) + TINY
        final = refinement.settle(rough.any(axis=1))
        weights = ((final * widths)[:, None] * WEIGHTS).ravel()
        areas = [(weights @ value.reshape(len(weights), -1)).reshape(value.shape[1:]) for value in values]
        totals = [total + area for total, area in zip(totals, areas, strict=True)] if totals else areas
        accepted.append(panels.starts[final])
        magnitude = magnitude + guide[final, 0].sum(axis=0)
    if refinement.has_given_up:
        totals[0] = np.where(rough.any(axis=0).reshape(totals[0].shape), np.nan, totals[0])
    return [total[()] for total in totals], np.sort(np.concatenate(accepted))
