"""Which parameters can give a likelihood several minima, and where along each to look for them.

−ln L is convex in parameters that enter the expectations linearly, so the others are suspect. As a suspect moves, the
expectations trace a curve, and two minima along it are separated by a turn of that curve. The angle that it turns by
therefore sets the spacing of a search, whatever the parameter stands for and however weak the signal is.
"""

import itertools
import math
from collections.abc import Iterator
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.expressions import Node
from likespec.expressions.dependence import Dependence, bend_separate_summands, dependence, period
from likespec.fit.objective import Objective
from likespec.model.choices import alternatives_of
from likespec.model.constraints import priors
from likespec.model.likelihood import Likelihood
from likespec.model.term import Order

GENTLE_TURN = 0.7  # radians between two nodes; a normal peak turns by that much when it moves by 0.6 of its width
_TIGHT_WITHIN = 1.0  # widths of a constraint term: a nuisance that turns gently over so many has no room for valleys
_REACH = 5.0  # widths of a constraint term, beyond which no other minimum can make up for the pull
_FAR_PULL = 3.0  # widths of a constraint term: a pull that a strong signal can pay for
_FIRST_NODES, _KEPT_EVERY = 129, 8  # between bounds; some are kept even where the curve is straight
_DISTANCES = np.geomspace(0.1, 1e6, 62)  # in conditional errors: the first nodes towards a side without a bound
_MOST_HALVINGS = 8
_MOST_NODES = 2048  # between bounds. Without them a frequency turns for ever, and gets half as many, close by
_ALIKE = 0.25  # the cosine between the effects of moving two normal peaks, one five times as wide as the other
_MOST_TWINS = 16  # suspects among which pairs are sought, since each pair costs a fit
_LARGEST = 1e70  # of an expectation; an angle needs its fourth power
_SMALL_STEP = 1e-3  # in conditional errors
_STEPS_IN_A_RANGE = 10  # at the least, so that a step off one bound stays far from the other
_UNTELLING = 10  # times a starting value: so large an error says nothing of a parameter's units
_ROUNDING = 1e-9  # of an expectation, or of 1 if it is small
_PROBES_AT_ONCE = 512
_FEWEST_SEEING, _MOST_EVENTS = 3, 8192  # one event alone sees every curve as straight
_MORE_EVENTS = 8  # times as many are tried where too few see a feature
_EVENTS = 2048  # at which the curve of an unbinned channel is followed

_landscapes: WeakKeyDictionary[Likelihood, "Landscape"] = WeakKeyDictionary()


def landscape_of(likelihood: Likelihood) -> "Landscape":
    if likelihood not in _landscapes:
        _landscapes[likelihood] = Landscape(likelihood)
    return _landscapes[likelihood]


class Landscape:
    def __init__(self, likelihood: Likelihood) -> None:
        self._table = table = likelihood.parameters
        self._uses: dict[int, tuple[Node, list[Node]]] = {}
        kinds = np.zeros(len(table), dtype=int)
        for node in {node: None for term in likelihood.terms for node in term.formulas()}:
            for symbol in filter(table.is_entry, node.symbols):
                position, kind = int(table.positions(symbol)), dependence(node, symbol)
                if kinds[position] and max(kind, kinds[position]) == Dependence.MONOTONE and not node.is_bulk:
                    kind = Dependence.RECURRENT  # yields that go as μ and as √μ may cancel
                kinds[position] = max(kind, kinds[position])
                self._uses.setdefault(position, (symbol, []))[1].append(node)
        self.nonlinear: Mask = kinds > Dependence.LINEAR
        self.suspects: Mask = kinds >= Dependence.TURNING
        self.mixed: Mask = np.zeros(len(table), dtype=bool)  # suspects only since they shape parts of one sum
        self.interpolated: Mask = np.zeros(len(table), dtype=bool)  # these can act alike in both directions
        for term in likelihood.terms:
            self.interpolated[term.interpolated] = True
        self.recurrent: Mask
        self.is_width: Mask
        self.twins: list[list[int]]
        if table.choices:  # a shape shows how it turns only where it is chosen
            parts = [landscape_of(chosen) for chosen in alternatives_of(likelihood).examples()]
            masks = np.any([(part.suspects, part.mixed, part.recurrent, part.is_width) for part in parts], axis=0)
            self.suspects, self.mixed, self.recurrent, self.is_width = masks
            self.twins = [pair for part in parts for pair in part.twins]
            return
        everything = Objective(likelihood, likelihood.observed, ~table.fixed, table.lower, table.upper)
        for nuisances in _in_parts(np.flatnonzero(self.suspects & table.is_constrained)):
            self.suspects[nuisances] = _are_loose(everything, nuisances)
        self.recurrent = self.suspects & (kinds == Dependence.RECURRENT)
        # Where a width can reach 0, a few events that lie close together by chance make a minimum of any depth.
        self.is_width = self.suspects & (table.lower <= 0) & (table.start > 0)
        for widths in _in_parts(np.flatnonzero(self.is_width)):
            self.is_width[widths] = np.isinf(everything.values((1 - along_axes(widths, len(table))) * table.start))
        self.twins = self._twins(everything) if np.count_nonzero(self.suspects) > 1 else []
        is_monotone = (kinds == Dependence.MONOTONE) & everything.free & ~table.is_constrained
        for pair in self._mixed(everything, is_monotone):
            self.suspects[pair] = self.mixed[pair] = True
            self.twins.append(pair)

    def _twins(self, objective: Objective) -> list[list[int]]:
        """Pairs of suspects that act alike when one takes the value of the other, as the places of two peaks do."""
        centre, pairs = visible(objective, self._table.start), []
        steps = _SMALL_STEP * _typical_steps(objective, centre)

        @cache
        def whole_turn(position: int) -> float:
            return self.lattice(objective, centre, position)[1]

        for pair in map(list, itertools.combinations(np.flatnonzero(self.suspects).tolist()[:_MOST_TWINS], 2)):
            if abs(np.cos(_angles(*_effects_at_one_value(objective, centre, steps, pair)))) > _ALIKE:
                # Two widths act alike too, but only what turns full circle has places that are far apart.
                pairs += [pair] * (min(map(whole_turn, pair)) > 2 * np.pi)
        return pairs

    def _mixed(self, objective: Objective, is_monotone: Mask) -> list[list[int]]:
        """Pairs that shape different parts of one sum, as two lifetimes do. Either can take the other's role."""
        shaping = [at for at in np.flatnonzero(is_monotone).tolist() if any(n.is_bulk for n in self._uses[at][1])]
        if len(shaping) < 2:
            return []
        centre, pairs = visible(objective, self._table.start), list[list[int]]()
        steps = _SMALL_STEP * _typical_steps(objective, centre)
        effects = dict(zip(shaping, _effects(objective, centre, steps, shaping), strict=True))
        for pair in map(list, itertools.combinations(shaping, 2)):
            (x, nodes), (y, _) = (self._uses[position] for position in pair)
            is_shared = (np.abs(effects[pair[0]]) > 0) & (np.abs(effects[pair[1]]) > 0)
            if is_shared.sum() > 2 and len(pairs) < _MOST_TWINS and bend_separate_summands(nodes, x, y):
                tries = np.array([effects[at] for at in pair]), _effects_at_one_value(objective, centre, steps, pair)
                # Slopes along different observables share every entry, but are uncorrelated.
                pairs += [pair] * any(abs(np.corrcoef(both[:, is_shared])[0, 1]) > _ALIKE for both in tries)
        return pairs

    def without_spikes(self, objective: Objective, share: float) -> Floats:
        """Lower bounds that keep each suspect that must not be 0 above a share of its starting value."""
        return np.where(self.is_width, np.maximum(share * self._table.start, objective.lower), objective.lower)

    def extent(self, objective: Objective, position: int, centre: float) -> tuple[float, float]:
        """The values of a suspect that are worth a look: within its bounds, its constraint term, and one period."""
        lower, upper = objective.lower[position], objective.upper[position]
        if self._table.is_constrained[position]:
            middle, width = (part[position] for part in priors(self._table))
            return max(lower, min(middle, centre) - _REACH * width), min(upper, max(middle, centre) + _REACH * width)
        symbol, nodes = self._uses[position]
        if math.isinf(upper - lower) and math.isfinite(length := period(nodes, symbol)):
            lower = max(lower, min(centre - length / 2, upper - length))
            return lower, lower + length
        return lower, upper

    def lattice(self, objective: Objective, point: Floats, position: int) -> tuple[Floats, float]:
        """Values of a suspect so close that no valley lies unseen between them, and the whole angle along them."""
        lower, upper = self.extent(objective, position, here := point[position])
        nodes, most = np.linspace(lower, upper, _FIRST_NODES), _MOST_NODES
        coarse = nodes[::_KEPT_EVERY]
        if is_open := math.isinf(upper - lower):
            distances = _DISTANCES * _typical_steps(objective, point)[position]
            nodes, most = np.unique(np.clip([*(here - distances), *(here + distances)], lower, upper)), most // 2
            coarse = nodes[::2]

        def curve_at(values: Floats) -> Floats:
            points = np.where(np.arange(len(point)) == position, values[:, None], point)
            return objective.likelihood.expectations(points, objective.data, _EVENTS)

        curve = curve_at(nodes)
        for halvings in range(_MOST_HALVINGS + 1):
            kept = _distinct(curve)
            nodes, curve = nodes[kept], curve[kept]
            chords = np.diff(curve, axis=0)
            angles = np.pad(_angles(chords[:-1], chords[1:]), 1)[: len(nodes)]
            cells = np.flatnonzero(np.maximum(angles[:-1], angles[1:]) > GENTLE_TURN)
            middles = (nodes[cells] + nodes[cells + 1]) / 2
            if is_open and len(nodes) + len(middles) > most:
                reach = np.sort(np.abs(np.append(nodes, middles) - here))[most]
                is_near = np.abs(nodes - here) < reach
                nodes, curve, angles = nodes[is_near], curve[is_near], angles[is_near]
            middles = middles[np.argsort(np.abs(middles - here))][: max(most - len(nodes), 0)]
            if not len(middles) or halvings == _MOST_HALVINGS:
                break
            order = np.argsort(nodes := np.append(nodes, middles))
            nodes, curve = nodes[order], np.vstack([curve, curve_at(middles)])[order]
        is_needed = np.diff(np.cumsum(angles) // GENTLE_TURN, prepend=-1) > 0
        is_needed |= np.maximum(np.roll(angles, 1), np.roll(angles, -1)) > np.pi / 2  # both sides of a turning point
        return np.union1d(nodes[is_needed | np.isin(nodes, coarse)], nodes[-1:]), float(angles.sum())


def along_axes(positions: Indices | list[int], size: int) -> Floats:
    """A unit step of each of these parameters, one a row."""
    return 1.0 * np.equal.outer(positions, np.arange(size))


def _in_parts(positions: Indices) -> Iterator[Indices]:
    return (positions[first : first + _PROBES_AT_ONCE] for first in range(0, len(positions), _PROBES_AT_ONCE))


def _are_loose(objective: Objective, nuisances: Indices) -> Mask:
    """Whether their constraint terms leave room for valleys."""
    table = objective.likelihood.parameters
    spread = along_axes(nuisances, len(table)) * np.nan_to_num(priors(table)[1]) * _TIGHT_WITHIN
    centre = visible(objective, table.start)
    angles = turns_around(objective, centre[None], spread[None], None)[0]
    # A peak that is centred outside of the data only turns once it has been pulled into them.
    pulled = objective.within_bounds(np.vstack([centre - _FAR_PULL * spread, centre + _FAR_PULL * spread]))
    aside = turns_around(objective, pulled, np.vstack([spread] * 2)[:, None], None).reshape(2, -1)
    return np.asarray(~(angles < GENTLE_TURN) | (aside > 2 * GENTLE_TURN).any(axis=0))


def visible(objective: Objective, point: Floats) -> Floats:
    """The point with free parameters moved off 0 and off their bounds, where an amplitude would hide a suspect."""
    is_off = objective.free & ((point == 0) | objective.at_bound(point))
    if not is_off.any():
        return point
    step = np.minimum(_typical_steps(objective, point), (objective.upper - objective.lower) / _STEPS_IN_A_RANGE)
    return point + is_off * np.where(point < objective.upper, step, -step)


def _effects(objective: Objective, points: Floats, steps: Floats, positions: list[int]) -> Floats:
    """How a small step of each parameter changes the expectations, at one point or at one for each."""
    moves = along_axes(positions, len(steps)) * steps
    curve = objective.likelihood.expectations(np.vstack([points + moves, points - moves]), objective.data, None)
    return curve[: len(moves)] - curve[len(moves) :]


def _effects_at_one_value(objective: Objective, centre: Floats, steps: Floats, pair: list[int]) -> Floats:
    """With each of two parameters in turn at the value of the first; NaN if their bounds leave none in common."""
    lower, upper, points = objective.lower[pair].max(), objective.upper[pair].min(), np.tile(centre, (2, 1))
    points[[0, 1], pair] = min(max(centre[pair[0]], lower), upper)
    return _effects(objective, points, steps, pair) * (1 if lower < upper else np.nan)


def _typical_steps(objective: Objective, point: Floats) -> Floats:
    """Conditional errors in the first data set. Where those say next to nothing, the spec's values tell the units."""
    errors = 1 / objective.on(objective.data.take([0])).at(point, Order.GAUSS_NEWTON).curvature.scale
    start = np.abs(objective.likelihood.parameters.start)
    is_telling = (errors > 0) & (errors < np.where(start > 0, _UNTELLING * start, np.inf))
    return np.where(is_telling, errors, np.where(start > 0, start, 1.0))


def turns_around(objective: Objective, points: Floats, moves: Floats, events: int | None) -> Floats:
    """The angles that the expectations turn by from point − move through the point to point + move.

    `moves` is (points, moves, parameters). NaN where the model is undefined or does not change. `events` is as for
    `Likelihood.expectations`.
    """
    count, each, size = moves.shape
    if count > (most := max(_PROBES_AT_ONCE // each, 1)):
        parts = (slice(first, first + most) for first in range(0, count, most))
        return np.vstack([turns_around(objective, points[part], moves[part], events) for part in parts])
    probes = objective.within_bounds(points[:, None] + np.concatenate([0 * moves[:, :1], -moves, moves], axis=1))
    curve = objective.likelihood.expectations(probes.reshape(-1, size), objective.data, events)
    curve = curve.reshape(count, 1 + 2 * each, -1)
    chords = curve[:, 1 + each :] - curve[:, :1]
    angles = _angles(curve[:, :1] - curve[:, 1 : 1 + each], chords)
    if events is not None and events < min(objective.data.width, _MOST_EVENTS):
        squares = chords * chords
        is_unseen = ~(squares.sum(axis=2) > _FEWEST_SEEING * squares.max(axis=2)).all(axis=1)
        if is_unseen.any():  # a narrow feature lies between the events that were picked
            angles[is_unseen] = turns_around(objective, points[is_unseen], moves[is_unseen], _MORE_EVENTS * events)
    return angles


def _angles(chords: Floats, following: Floats) -> Floats:
    cosines = np.vecdot(chords, following) / np.sqrt(np.vecdot(chords, chords) * np.vecdot(following, following))
    return np.arccos(np.minimum(np.maximum(cosines, -1), 1))


def _distinct(curve: Floats) -> Mask:
    """The points of a curve that are defined, and that differ from the one before by more than rounding."""
    is_defined = np.asarray((np.abs(curve) < _LARGEST).all(axis=1))
    defined = curve[is_defined]
    changes = np.abs(np.diff(defined, axis=0, prepend=np.inf))
    is_defined[is_defined] = (changes > _ROUNDING * (1 + np.abs(defined))).any(axis=1)
    return is_defined
