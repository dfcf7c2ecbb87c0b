"""F(x) = ∫ f(t) g(x − t) dt and its derivatives by the parameters, tabulated on adaptive panels.

Each node x has its own panels in t, the pieces, cut at the features of both factors. They start at both t and −u,
since each is exact only near its own factor's features. Derivatives are taken under the integral sign; where
a step moves with a parameter, the t near it move along, which keeps them exact.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Differentiator, Node, Program, constant, stream
from likespec.expressions import functions as fn
from likespec.expressions.features import features
from likespec.expressions.graph import ONE, ZERO, InternalName, placeholders, split_coefficient
from likespec.expressions.integrals import lower_integrals
from likespec.expressions.rewriting import frontier, rewrite, substitute
from likespec.model.shapes.density import Density
from likespec.model.shapes.lookup import Indexes, Tables, Tabulated
from likespec.model.shapes.outline import Outline, Outliner
from likespec.model.shapes.piecewise import Piecewise, resolve
from likespec.numerics.quadrature import NODES, ORDER, PROBES, WEIGHTS, Panels, Refinement

_T, _U = stream(InternalName("#t")), stream(InternalName("#u"))  # u = x − t
_TOLERANCE = 1e-7  # on the error of a rule of half the order
_MOST_ROUNDS = 40  # of halving, which take a panel to 1e-12 of its width
_MOST_PANELS, _MOST_PIECES = 8192, 4_000_000  # in x, and in t for all x: a table that needs more is noise
_NEGLIGIBLE = 1e-15  # the share of an integral below which a piece is dropped
_MOST_FAR = 1e-6  # the share beyond the horizon above which an integral counts as divergent
_HORIZON_MARGIN = 4  # times |x|, by which the horizon recedes, since the factors' features lie x apart
_LEAST_ERROR = 1e-200  # a piece with a smaller one is near underflow, and is not halved
_NUDGE, _NUDGE_AT_ZERO = 1e-12, 1e-100  # from a step, just beyond rounding, to see its two sides
_BLOCK = 512  # pieces at a time, to stay in cache
_KEPT = 3  # tables: those of a step, of its start and of one retreat
_LARGE_BATCH = 128  # the pieces of more tables than this take too much memory to keep


def _blocks(pieces: Panels) -> Iterator[tuple[Panels, Floats, Floats]]:
    """Some pieces at a time, with t and u at their nodes, as (node, piece)."""
    for start in range(0, max(len(pieces.widths), 1), _BLOCK):
        block = Panels(*(field[..., start : start + _BLOCK] for field in pieces))
        offsets = NODES[:, None] * block.widths
        yield block, block.starts[0] + offsets, -block.starts[1] - offsets


def _jumps(pdf: Node, x: Node, knots: Floats) -> list[tuple[Node, Node]]:
    """The place and the size of each step."""

    def size(step: Node) -> Node:
        nudge = _NUDGE * fn.absolute(step) + _NUDGE_AT_ZERO
        return substitute(pdf, {x: step + nudge}) - substitute(pdf, {x: step - nudge})

    return [(step, size(step)) for step in (*features(pdf, x)[0], *map(constant, knots))]


class Smearing(Tabulated):
    """The programs, and the latest tables, since a norm and the events need the same one."""

    def __init__(self, factors: Sequence[Density], lower: float, upper: float) -> None:
        self.lower, self.upper = lower, upper
        streams = (_T, _U)
        pdfs = [split_coefficient(factor.unnormalised_pdf(x))[1] for factor, x in zip(factors, streams, strict=True)]
        self._jumps = [_jumps(pdf, x, factor.knots()) for factor, pdf, x in zip(factors, pdfs, streams, strict=True)]
        arguments = [node for node in frontier(pdfs, lambda node: node.is_bulk) if node.symbols]
        peaks = [factor.peaks() for factor in factors]
        # A named peak is only a guide, but it is one more thing that a table depends on.
        self.scalars = list(dict.fromkeys([*arguments, *(fn.frozen(p) for p in itertools.chain(*peaks) if p.symbols)]))
        self.varying = [i for i, scalar in enumerate(self.scalars) if scalar.operation is not fn.frozen]
        self._inputs = placeholders(len(self.scalars), "#s")
        stand_ins = dict(zip(self.scalars, self._inputs, strict=True))
        pdfs = lower_integrals(rewrite(pdfs, stand_ins.get))
        self.outliners, steps = [], []
        for factor, pdf, x, named in zip(factors, pdfs, streams, peaks, strict=True):
            found, seen = features(pdf, x)
            seen += [stand_ins.get(fn.frozen(peak), peak) for peak in named]
            self.outliners.append(Outliner(pdf, x, self._inputs, found, seen, factor.knots()))
            steps += [step if x is _T else -step for step in found] + [ZERO] * len(factor.knots())
        self.integrand = Program([pdfs[0] * pdfs[1]], [_T, _U, *self._inputs])
        self.moving = [i for i, step in enumerate(steps) if step.symbols]
        self.derivatives = self._differentiated(pdfs[0] * pdfs[1], [steps[i] for i in self.moving])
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
        self._horizon = min(self._f.horizon, self._g.horizon)
        self._found: list[Panels] = []
        self._columns = 0
        edges, numbers, values = resolve(self._integrals, self._first_edges(), _MOST_PANELS)
        if np.isinf(plan.upper - plan.lower):
            areas = np.abs(values @ WEIGHTS) * np.diff(edges)
            if areas[np.maximum(-edges[:-1], edges[1:]) > self._horizon].sum() > _MOST_FAR * areas.sum():
                values = values * np.nan
        self._tables: dict[Indexes, Piecewise] = {(): Piecewise(edges, values)}
        column = np.full(self._columns, -1)
        column.reshape(-1, ORDER)[numbers] = np.arange(values.size).reshape(values.shape)
        pieces = Panels.joined(self._found)
        self._pieces = pieces._replace(owners=column[pieces.owners]).only(column[pieces.owners] >= 0)
        self._found = []
        if is_eager:
            for keys, program in plan.derivatives:
                self._differentiate(keys, program)
            del self._pieces

    def _first_edges(self) -> Floats:
        f, g = self._f, self._g
        edges = np.concatenate([np.add.outer(*pair).ravel() for pair in ((f.edges, g.marks), (g.edges, f.marks))])
        if grain := max(f.finest, g.finest):  # nothing narrower than this survives the smearing
            edges = np.round(edges / grain) * grain
        low, high = np.clip([f.edges[0] + g.edges[0], f.edges[-1] + g.edges[-1]], self._plan.lower, self._plan.upper)
        edges = np.unique(np.append(edges.clip(low, high), [low, high]))
        return edges if len(edges) > 1 else np.append(edges, edges + 1)

    def _integrals(self, x: Floats) -> Floats:
        """F(x) = Σ_pieces width Σ_nodes w f(t) g(u), for a list of x. The derivatives reuse the pieces."""
        (total, magnitude, far), integrand = np.zeros((3, len(x))), self._plan.integrand
        refinement = Refinement(_first_pieces(x, self._f, self._g), Panels.split, _MOST_ROUNDS, _MOST_PIECES)
        for pieces in refinement:
            values = (np.broadcast_to(integrand([t, u, *self._scalars])[0], t.shape) for _, t, u in _blocks(pieces))
            probes = np.hstack([PROBES @ block for block in values]) * pieces.widths
            sizes = np.abs(probes)
            scale = (magnitude + np.bincount(pieces.owners, sizes[0], len(x)))[pieces.owners]
            rough = sizes[1] + sizes[2] > _TOLERANCE * scale + _LEAST_ERROR
            kept = refinement.settle(rough) & (sizes[0] != 0) & ~(sizes[0] < _NEGLIGIBLE * scale)
            done, areas = pieces.only(kept), np.where(rough, np.nan, probes[0])[kept]
            total += np.bincount(done.owners, areas, len(x))
            magnitude += np.bincount(done.owners, np.abs(areas), len(x))
            horizon = self._horizon + _HORIZON_MARGIN * np.abs(x[done.owners])
            is_far = np.abs(done.starts).min(axis=0) + done.widths > horizon
            far += np.bincount(done.owners, np.abs(areas) * is_far, len(x))
            self._found.append(done._replace(owners=done.owners + self._columns))
        self._columns += len(x)
        return np.where(far > _MOST_FAR * magnitude, np.nan, total)

    def __call__(self, by: Indexes) -> Piecewise:
        if by not in self._tables:
            self._differentiate(*self._plan.derivatives[len(by) - 1])
        return self._tables[by]

    def _differentiate(self, keys: list[Indexes], program: Program) -> None:
        value = self._tables[()]
        x = Panels.between(value.edges).nodes()
        means = []
        for block, t, u in _blocks(self._pieces):
            results = program([t, u, *self._shares(block, t, x), *self._scalars])
            means.append([WEIGHTS @ result if np.ndim(result) == 2 else result + 0 * t[0] for result in results])
        for by, parts in zip(keys, zip(*means, strict=True), strict=True):
            sums = np.bincount(self._pieces.owners, np.concatenate(parts) * self._pieces.widths, len(x))
            self._tables[by] = Piecewise(value.edges, sums.reshape(value.values.shape) * (value.values != 0))

    def _shares(self, block: Panels, t: Floats, x: Floats) -> list[Floats]:
        """For each moving step, how much of its shift reaches each t, as (node, piece), and the slope of that in t."""
        if not self._plan.moving:
            return []
        steps = np.hstack([np.tile(self._f.steps, (len(block.widths), 1)), x[block.owners, None] - self._g.steps])
        is_below = steps < (block.starts[0] + block.widths / 2)[:, None]
        below = np.where(is_below, steps, -np.inf).max(axis=1)
        above = np.where(is_below, np.inf, steps).min(axis=1)
        slope = 1 / (above - below)
        rise = np.where(slope > 0, (t - below) * slope, np.isinf(below))
        shares = []
        for step in steps.T[self._plan.moving]:
            starts, ends = step == below, step == above
            shares += [starts * (1 - rise) + ends * rise, slope * ends - slope * starts]
        return shares


def _first_pieces(x: Floats, f: Outline, g: Outline) -> Panels:
    """Cut at the edges of both factors, and only where neither is gone."""
    of_f, of_g = np.tile(f.edges, (len(x), 1)), np.tile(g.edges[::-1], (len(x), 1))
    t, u = np.hstack([of_f, x[:, None] - of_g]), np.hstack([x[:, None] - of_f, of_g])
    order = np.argsort(t, axis=1, kind="stable")
    t, u = np.take_along_axis(t, order, 1), np.take_along_axis(u, order, 1)
    passed = np.cumsum(order < len(f.edges), axis=1)[:, :-1]
    passed_other = np.arange(1, t.shape[1]) - passed
    inside = (passed > 0) & (passed < len(f.edges)) & (passed_other > 0) & (passed_other < len(g.edges))
    width = np.where(np.abs(t[:, 1:]) < np.abs(u[:, 1:]), np.diff(t), -np.diff(u))
    column, position = np.nonzero(inside & (width > 0))
    return Panels(np.stack([t[column, position], -u[column, position]]), width[column, position], column)
