"""Functions of one variable as polynomials on panels."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.polynomial import legendre, polynomial

from likespec.arrays import Floats, Indices, Mask
from likespec.numerics.quadrature import LEGENDRE, NODES, ORDER, WEIGHTS, Panels, Refinement, unit_rule

_TO_LEGENDRE = np.linalg.inv(LEGENDRE)
_TOLERANCE = 2e-8  # on the last two Legendre coefficients, relative to the values on the same panel
_NEGLIGIBLE = 1e-100  # of the highest value
_DEEPEST_DIP = 1e-2  # of a panel's top: the accuracy asked for does not follow the function into a zero
_NARROWEST = 1e-8  # of a panel's distance from 0; past this, rounding is all there is
_MOST_ROUNDS = 30  # what is still rough at a billionth of a panel is a step, and is accepted
# For speed, each panel is cut into cells that need a lower degree for the same accuracy.
_CELLS, _CELL_ORDER = 16, 7
_FEW_PANELS = 128  # the cells of so few are quick to redo, and a batch of toys has thousands of such tables
_ROUNDING = 1e-15  # times a panel's number; a share so far below 1 stays in that panel when added to it
_CELL_NODES = unit_rule(_CELL_ORDER)[0]


@cache
def _cell_matrix() -> Floats:
    """From a panel's values to the coefficients of each power in each of its cells, as (power, value, cell)."""
    places = (np.arange(_CELLS)[:, None] + _CELL_NODES) / _CELLS
    values = legendre.legvander(2 * places - 1, ORDER - 1) @ _TO_LEGENDRE
    return (np.linalg.inv(polynomial.polyvander(_CELL_NODES, _CELL_ORDER - 1)) @ values).transpose(1, 2, 0).copy()


def resolve(function: Callable[[Floats], Floats], edges: Floats, most: int) -> tuple[Floats, Indices, Floats]:
    """Halve panels until polynomials match the function in relative terms, so that tails keep their digits.

    Returns the edges, the number of each panel in the order of evaluation, and the values as (panels, nodes). These
    are NaN if more than `most` panels would be needed.
    """
    rounds: list[tuple[Floats, Mask, Floats]] = []
    highest, count = 0.0, 0
    refinement = Refinement(Panels.between(edges), Panels.split, _MOST_ROUNDS)
    for panels in refinement:
        values = function(panels.nodes()).reshape(-1, ORDER)
        top, bottom = np.abs(values).max(axis=1), np.abs(values).min(axis=1)
        highest = max(highest, top.max())
        values[top < _NEGLIGIBLE * highest] = 0
        rough = np.abs(values @ _TO_LEGENDRE[-2:].T).sum(axis=1) > _TOLERANCE * np.maximum(bottom, _DEEPEST_DIP * top)
        rough &= panels.widths > _NARROWEST * np.maximum(-panels.starts, panels.starts + panels.widths)
        if count + 3 * rough.sum() > most:
            values[:], rough[:] = np.nan, False
        count += len(values)
        rounds.append((panels.starts, refinement.settle(rough), values))
    starts, accepted, values = (np.concatenate(column) for column in zip(*rounds, strict=True))
    numbers = np.flatnonzero(accepted)[np.argsort(starts[accepted])]
    return np.append(starts[numbers], edges[-1]), numbers, values[numbers]


class Piecewise:
    """Given by its values, as (panels, nodes): at the Gauss nodes, or one for each step. It is 0 outside the edges."""

    def __init__(self, edges: Floats, values: Floats) -> None:
        self.edges, self.values = edges, values
        self._widths = np.diff(edges)
        self._is_stepped = values.shape[1] == 1

    def locate(self, x: Any) -> Floats:
        """The number of the panel, counted from 1, plus the share of it that lies below x."""
        panel = np.searchsorted(self._bounds, x, "right")
        starts, scales = self._frames
        return panel + np.clip((x - starts.take(panel)) * scales.take(panel), 0, 1 - _ROUNDING * len(starts))

    @cached_property
    def _bounds(self) -> Floats:
        return np.append(self.edges[:-1], np.nextafter(self.edges[-1], np.inf))

    @cached_property
    def _frames(self) -> tuple[Floats, Floats]:
        return np.append(self.edges[0], self.edges), np.concatenate([[1], 1 / self._widths, [1]])

    def at(self, place: Floats) -> Floats:
        """Σ_k c[k, cell] s^k at what `locate` gave, of any shape, with s the position within the cell."""
        if self._is_stepped:
            return np.pad(self.values[:, 0], 1).take(place.astype(np.intp), mode="clip")
        scaled = place * _CELLS
        cell = scaled.astype(np.intp)
        within = scaled - cell
        *lower, highest = self._kept_powers if len(self.values) > _FEW_PANELS else self._powers()
        total = highest.take(cell, mode="clip")
        for coefficients in reversed(lower):
            total *= within
            total += coefficients.take(cell, mode="clip")
        return total

    @cached_property
    def _kept_powers(self) -> Floats:
        return self._powers()

    def _powers(self) -> Floats:
        padded = np.zeros((len(self.values) + 2, ORDER))
        padded[1:-1] = self.values
        return (padded @ _cell_matrix()).reshape(_CELL_ORDER, -1)

    @cached_property
    def slope(self) -> "Piecewise":
        if self._is_stepped:
            return Piecewise(self.edges, 0 * self.values)
        matrix = LEGENDRE[:, :-1] @ legendre.legder(_TO_LEGENDRE)
        return Piecewise(self.edges, self.values @ matrix.T * (2 / self._widths[:, None]))

    def area(self, low: Any, high: Any) -> Floats:
        """A sum of the panels between the limits, and never a difference, which would lose the tails."""
        areas = np.append((self.values[:, 0] if self._is_stepped else self.values @ WEIGHTS) * self._widths, 0)
        if np.ndim(low) == np.ndim(high) == 0 and low <= self.edges[0] and high >= self.edges[-1]:
            return areas.sum()
        low, high = (np.clip(end, self.edges[0], self.edges[-1]) for end in np.broadcast_arrays(low, high))
        first, last = (np.searchsorted(self.edges[1:-1], end, "right") for end in (low, high))
        between = np.add.reduceat(areas, np.stack([first + 1, last], axis=-1).ravel())[::2].reshape(low.shape)
        opening = self._part(first, low, np.minimum(high, self.edges[first + 1]))
        closing = self._part(last, self.edges[last], high)
        return opening + np.where(last > first + 1, between, 0) + np.where(last > first, closing, 0)

    def _part(self, panel: Indices, low: Floats, high: Floats) -> Floats:
        if self._is_stepped:
            return self.values[panel, 0] * (high - low)
        nodes = ((low - self.edges[panel])[..., None] + (high - low)[..., None] * NODES) / self._widths[panel, None]
        series = np.moveaxis(self.values[panel] @ _TO_LEGENDRE.T, -1, 0)[..., None]
        return legendre.legval(2 * nodes - 1, series, tensor=False) @ WEIGHTS * (high - low)
