"""F(x) = ∫ f(t) g(x − t) dt and its derivatives by the parameters, tabulated on adaptive panels.

Each node x has its own panels in t, cut at the features of both factors. Derivatives are taken under the integral
sign; where a step moves with a parameter, the t near it move along, which keeps them exact.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.expressions import Differentiator, Node, Program, constant, stream
from likespec.expressions import functions as fn
from likespec.expressions.features import features
from likespec.expressions.graph import ONE, ZERO, InternalName, placeholders, split_coefficient
from likespec.expressions.integrals import lower_integrals
from likespec.expressions.rewriting import frontier, rewrite, substitute
from likespec.model.shapes.density import Density
from likespec.model.shapes.lookup import Indexes, Tables, Tabulated
from likespec.model.shapes.outline import Outline, Outliner
from likespec.model.shapes.piecewise import Piecewise, panel_nodes, resolve
from likespec.numerics.quadrature import NODES, ORDER, PROBES, WEIGHTS

_T, _U = stream(InternalName("#t")), stream(InternalName("#u"))  # u = x − t
_TOLERANCE = 1e-7  # on the error of a rule of half the order
_MOST_ROUNDS = 40
_MOST_PANELS = 8192
_MOST_PIECES = 4_000_000
_BLOCK = 512  # pieces at a time, to stay in cache
_KEPT = 3
_LARGE_BATCH = 128


class Pieces(NamedTuple):
    """Panels in t for many x. Both t and u are kept, since each is exact only near its own factor's features."""

    column: Indices  # which x
    t: Floats
    u: Floats
    width: Floats

    def only(self, which: Any) -> "Pieces":
        return Pieces(*(field[which] for field in self))

    def nodes(self) -> list[Floats]:
        offsets = NODES[:, None] * self.width
        return [self.t + offsets, self.u - offsets]

    def blocks(self) -> list["Pieces"]:
        return [self.only(slice(start, start + _BLOCK)) for start in range(0, max(len(self.t), 1), _BLOCK)]

    def halved(self) -> "Pieces":
        half = self.width / 2
        return _joined([self._replace(width=half), Pieces(self.column, self.t + half, self.u - half, half)])


def _joined(parts: Sequence[Pieces]) -> Pieces:
    return Pieces(*map(np.concatenate, zip(*parts, strict=True)))


def _jumps(height: Node, x: Node, knots: Floats) -> list[tuple[Node, Node]]:
    """The place and the size of each step."""

    def size(step: Node) -> Node:
        nudge = 1e-12 * fn.absolute(step) + 1e-100
        return substitute(height, {x: step + nudge}) - substitute(height, {x: step - nudge})

    return [(step, size(step)) for step in (*features(height, x)[0], *map(constant, knots))]


class Smearing(Tabulated):
    """The programs, and the latest tables, since a norm and the events need the same one."""

    def __init__(self, factors: Sequence[Density], lower: float, upper: float) -> None:
        self.lower, self.upper = lower, upper
        streams = (_T, _U)
        heights = [split_coefficient(own.unnormalised_pdf(x))[1] for own, x in zip(factors, streams, strict=True)]
        self._jumps = [_jumps(height, x, own.knots()) for own, height, x in zip(factors, heights, streams, strict=True)]
        self.scalars = [node for node in frontier(heights, lambda node: node.is_bulk) if node.symbols]
        peaks = [own.peaks() for own in factors]
        # A named peak is only a guide, but it is one more thing that a table depends on.
        self.scalars = list(
            dict.fromkeys([*self.scalars, *(fn.frozen(p) for p in itertools.chain(*peaks) if p.symbols)])
        )
        self.varying = [i for i, scalar in enumerate(self.scalars) if scalar.operation is not fn.frozen]
        self._inputs = placeholders(len(self.scalars), "#s")
        stand_ins = dict(zip(self.scalars, self._inputs, strict=True))
        heights = lower_integrals(rewrite(heights, stand_ins.get))
        self.outliners, steps = [], []
        for own, height, x, named in zip(factors, heights, streams, peaks, strict=True):
            found, seen = features(height, x)
            seen += [stand_ins.get(fn.frozen(peak), peak) for peak in named]
            self.outliners.append(Outliner(height, x, self._inputs, found, seen, own.knots()))
            steps += [step if x is _T else -step for step in found] + [ZERO] * len(own.knots())
        self.integrand = Program([heights[0] * heights[1]], [_T, _U, *self._inputs])
        self.moving = [i for i, step in enumerate(steps) if step.symbols]
        self.derivatives = self._differentiated(heights[0] * heights[1], [steps[i] for i in self.moving])
        self._recent: dict[tuple[float, ...], Tables] = {}
        self._capacity = _KEPT

    def _differentiated(self, integrand: Node, steps: list[Node]) -> list[tuple[list[Indexes], Program]]:
        """A step drags each t by a share of its own shift; the share is 1 on it and 0 on the other steps."""
        shares = [(stream(InternalName(f"#share{i}")), stream(InternalName(f"#tilt{i}"))) for i in range(len(steps))]
        drag, stretch = ZERO, ONE
        for step, (share, tilt) in zip(steps, shares, strict=True):
            drag, stretch = drag + share * (step - fn.frozen(step)), stretch + tilt * (step - fn.frozen(step))
        nodes: dict[Indexes, Node] = {(): substitute(integrand, {_T: _T + drag, _U: _U - drag}) * stretch}
        differentiate, orders = Differentiator(), []
        inputs = [_T, _U, *itertools.chain(*shares), *self._inputs]
        unshifted = {step - fn.frozen(step): ZERO for step in steps}
        for order in (1, 2):
            keys = list(itertools.combinations_with_replacement(self.varying, order))
            nodes |= {by: differentiate(nodes[by[:-1]], self._inputs[by[-1]]) for by in keys}
            orders.append((keys, Program(rewrite([nodes[by] for by in keys], unshifted.get), inputs)))
        return orders

    def area(self, low: Node, high: Node) -> Node:
        """Two steps make a kink. If it moves, ∂²F holds a spike there that no table can, which is added here."""
        total = super().area(low, high)
        for (a, jump), (b, other) in itertools.product(*self._jumps):
            if (kink := a + b).symbols:
                is_inside = fn.both(fn.less_equal(low, kink), fn.less(kink, high))
                total = total + is_inside * (fn.frozen(jump * other) / 2 * (kink - fn.frozen(kink)) ** 2)
        return total

    def tables(self, values: tuple[float, ...], batch: int) -> Tables:
        self._capacity = max(self._capacity, batch)
        key = tuple(math.nan if math.isnan(value) else value for value in values)
        if key not in self._recent:
            if len(self._recent) >= self._capacity:
                del self._recent[next(iter(self._recent))]
            self._recent[key] = _Smeared(self, list(np.array(values)), is_eager=batch > _LARGE_BATCH)
        return self._recent[key]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_recent": {}, "_capacity": _KEPT}


class _Smeared:
    """The tables at one set of parameters. Those of the derivatives are made when first asked for, or at once if
    the pieces that they need would take too much memory meanwhile.
    """

    def __init__(self, plan: Smearing, scalars: list[Any], *, is_eager: bool) -> None:
        self._plan, self._scalars = plan, scalars
        span = plan.upper - plan.lower if math.isfinite(plan.upper - plan.lower) else 1.0
        self._f, self._g = (outliner(scalars, span) for outliner in plan.outliners)
        self._found: list[Pieces] = []
        self._columns = 0
        edges, numbers, values = resolve(self._integrals, self._first_edges(), _MOST_PANELS)
        if np.isinf(plan.upper - plan.lower):
            areas = np.abs(values @ WEIGHTS) * np.diff(edges)
            if areas[np.maximum(-edges[:-1], edges[1:]) > self._horizon].sum() > 1e-6 * areas.sum():
                values = values * np.nan
        self._tables: dict[Indexes, Piecewise] = {(): Piecewise(edges, values)}
        column = np.full(self._columns, -1)
        column.reshape(-1, ORDER)[numbers] = np.arange(values.size).reshape(values.shape)
        pieces = _joined(self._found)
        self._pieces = pieces._replace(column=column[pieces.column]).only(column[pieces.column] >= 0)
        self._found = []
        if is_eager:
            for keys, program in plan.derivatives:
                self._differentiate(keys, program)
            del self._pieces

    @property
    def _horizon(self) -> float:
        return min(self._f.horizon, self._g.horizon)

    def _first_edges(self) -> Floats:
        f, g = self._f, self._g
        edges = np.concatenate([np.add.outer(*pair).ravel() for pair in ((f.edges, g.marks), (g.edges, f.marks))])
        if grain := max(f.finest, g.finest):  # nothing narrower than this survives the smearing
            edges = np.round(edges / grain) * grain
        low, high = np.clip([f.edges[0] + g.edges[0], f.edges[-1] + g.edges[-1]], self._plan.lower, self._plan.upper)
        edges = np.unique(np.append(edges.clip(low, high), [low, high]))
        return edges if len(edges) > 1 else np.append(edges, edges + 1)

    def _integrals(self, x: Floats) -> Floats:
        """F at these x. The pieces that matter are kept for the derivatives."""
        pieces = _first_pieces(x, self._f, self._g)
        total, magnitude, far = np.zeros((3, len(x)))
        for rounds_left in range(_MOST_ROUNDS, -1, -1):
            probes = np.concatenate([PROBES @ self._heights(block) for block in pieces.blocks()], axis=1) * pieces.width
            sizes = np.abs(probes)
            scale = (magnitude + np.bincount(pieces.column, sizes[0], len(x)))[pieces.column]
            rough = sizes[1] + sizes[2] > _TOLERANCE * scale + 1e-200
            if not rounds_left or rough.sum() > _MOST_PIECES:
                probes[0, rough], rough[:] = np.nan, False
            kept = ~rough & (sizes[0] != 0) & ~(sizes[0] < 1e-15 * scale)
            done = pieces.only(kept)
            total += np.bincount(done.column, probes[0, kept], len(x))
            magnitude += np.bincount(done.column, sizes[0, kept], len(x))
            is_far = np.minimum(np.abs(done.t), np.abs(done.u)) + done.width > self._horizon + 4 * np.abs(
                x[done.column]
            )
            far += np.bincount(done.column, sizes[0, kept] * is_far, len(x))
            self._found.append(done._replace(column=done.column + self._columns))
            if not rough.any():
                break
            pieces = pieces.only(rough).halved()
        self._columns += len(x)
        return np.where(far > 1e-6 * magnitude, np.nan, total)

    def _heights(self, block: Pieces) -> Floats:
        (heights,) = self._plan.integrand([*block.nodes(), *self._scalars])
        return np.broadcast_to(heights, (ORDER, len(block.t)))

    def __call__(self, by: Indexes) -> Piecewise:
        if by not in self._tables:
            self._differentiate(*self._plan.derivatives[len(by) - 1])
        return self._tables[by]

    def _differentiate(self, keys: list[Indexes], program: Program) -> None:
        value = self._tables[()]
        x = panel_nodes(value.edges[:-1], value.edges[1:]).ravel()
        means = []
        for block in self._pieces.blocks():
            t, u = block.nodes()
            results = program([t, u, *self._shares(block, t, x), *self._scalars])
            means.append([WEIGHTS @ result if np.ndim(result) == 2 else result + 0 * block.t for result in results])
        for by, parts in zip(keys, zip(*means, strict=True), strict=True):
            sums = np.bincount(self._pieces.column, np.concatenate(parts) * self._pieces.width, len(x))
            self._tables[by] = Piecewise(value.edges, sums.reshape(value.values.shape) * (value.values != 0))

    def _shares(self, block: Pieces, t: Floats, x: Floats) -> list[Floats]:
        """For each moving step, how much of its shift reaches each t, and the slope of that in t."""
        if not self._plan.moving:
            return []
        steps = np.hstack([np.tile(self._f.steps, (len(block.t), 1)), x[block.column, None] - self._g.steps])
        is_below = steps < (block.t + block.width / 2)[:, None]
        below = np.where(is_below, steps, -np.inf).max(axis=1)
        above = np.where(is_below, np.inf, steps).min(axis=1)
        slope = 1 / (above - below)
        rise = np.where(slope > 0, (t - below) * slope, np.isinf(below))
        shares = []
        for step in steps.T[self._plan.moving]:
            starts, ends = step == below, step == above
            shares += [starts * (1 - rise) + ends * rise, slope * ends - slope * starts]
        return shares


def _first_pieces(x: Floats, f: Outline, g: Outline) -> Pieces:
    """Cut at the edges of both factors, and only where neither is gone."""
    own, other = np.tile(f.edges, (len(x), 1)), np.tile(g.edges[::-1], (len(x), 1))
    t, u = np.hstack([own, x[:, None] - other]), np.hstack([x[:, None] - own, other])
    order = np.argsort(t, axis=1, kind="stable")
    t, u = np.take_along_axis(t, order, 1), np.take_along_axis(u, order, 1)
    passed = np.cumsum(order < len(f.edges), axis=1)[:, :-1]
    passed_other = np.arange(1, t.shape[1]) - passed
    inside = (passed > 0) & (passed < len(f.edges)) & (passed_other > 0) & (passed_other < len(g.edges))
    width = np.where(np.abs(t[:, 1:]) < np.abs(u[:, 1:]), np.diff(t), -np.diff(u))
    column, position = np.nonzero(inside & (width > 0))
    return Pieces(column, t[column, position], u[column, position], width[column, position])
