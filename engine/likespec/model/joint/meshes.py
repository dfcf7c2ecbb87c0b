"""Points over the whole space: with volumes for Asimov data, and evenly spread to watch the sign of a density."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, Program, evaluate, stream, substitute
from likespec.expressions.graph import ONE
from likespec.expressions.rewriting import frontier
from likespec.model.joint.densities import JointDensity
from likespec.model.joint.histograms import is_stepped
from likespec.model.joint.integrals import Factor, Integrator, Landmarks, Observables, factorised, separated
from likespec.model.joint.space import Space, cases_of
from likespec.model.joint.stand_ins import RowFunctions, Rows
from likespec.model.shapes.numeric import Values
from likespec.numerics.chunks import in_chunks
from likespec.problems import InferenceError
from likespec.spec.types import Observable

Points = Mapping[str, Floats]

# The order of the rules and their tolerance. The first that needs few enough points is taken.
_QUALITIES = ((16, 1e-5), (12, 1e-3), (8, 1e-2), (6, 3e-2), (4, 0.2))
_MOST_AT_ALL = 2_000_000  # points, unless more are asked for
_LEAST_ORDER = 4  # in the bins of a histogram
_MOST_ALONG_A_GRID = 512
_NO_ROWS: Rows = {}, np.ones(1)


class Mesh(NamedTuple):
    points: Points
    volumes: Floats


def _tensor_product(meshes: Sequence[Mesh]) -> Mesh:
    rows = np.indices([len(mesh.volumes) for mesh in meshes]).reshape(len(meshes), -1)
    points = {name: x[row] for mesh, row in zip(meshes, rows, strict=True) for name, x in mesh.points.items()}
    return Mesh(points, reduce(np.multiply.outer, [mesh.volumes for mesh in meshes]).ravel())


def _scattered(meshes: Sequence[Mesh], count: int) -> Mesh:
    """So many random points of the tensor product."""
    generator = np.random.default_rng(0)
    drawn = [generator.permutation(np.arange(count) * len(mesh.volumes) // count) for mesh in meshes]
    points = {name: x[rows] for mesh, rows in zip(meshes, drawn, strict=True) for name, x in mesh.points.items()}
    volumes = [len(mesh.volumes) * mesh.volumes[rows] for mesh, rows in zip(meshes, drawn, strict=True)]
    return Mesh(points, np.prod(volumes, axis=0) / count)


def _end_to_end(meshes: Sequence[Mesh]) -> Mesh:
    points = {name: np.concatenate([mesh.points[name] for mesh in meshes]) for name in meshes[0].points}
    return Mesh(points, np.concatenate([mesh.volumes for mesh in meshes]))


def _discrete(space: Space) -> list[Mesh]:
    return [Mesh({x.name: np.array(x.values)}, np.ones(len(x.values or ()))) for x in space.discrete]


def even_grid(space: Space, most: int) -> Points:
    """About so many points that include the ends of the ranges, at the rows where a given column is extreme.

    An open range has only its finite end, or 0.
    """
    fixed = _discrete(space)
    if space.given:
        rows = space.given.extremes
        fixed.append(Mesh(rows, np.ones(len(rows[space.given.names[0]]))))
    share = most / math.prod(len(mesh.volumes) for mesh in fixed)
    steps = min(max(share ** (1 / max(len(space.continuous), 1)), 2), _MOST_ALONG_A_GRID)
    count = 2 ** round(math.log2(steps)) + 1  # sines and polynomials are often lowest at halves and quarters
    for x in space.continuous:
        ends = [end for end in (x.lower, x.upper) if math.isfinite(end)] or [0.0]
        places = np.linspace(x.lower, x.upper, count) if len(ends) == 2 else np.array(ends)
        fixed.append(Mesh({x.name: places}, np.ones(len(places))))
    return _tensor_product(fixed).points


class _Group:
    """Observables that some density does not factorise in, with all that depends on them."""

    def __init__(self, observables: Observables, functions: Sequence[Node], landmarks: Landmarks) -> None:
        self.names, self._observables, self._landmarks = [x.name for x in observables], observables, landmarks
        peaks = (peak for name in self.names for peak in landmarks.peaks.get(name, ()))
        held = frozenset().union(*(node.symbols for node in (*functions, *peaks)))
        self._functions, self._scalars = functions or [ONE], [free for free in held if not free.is_bulk]
        used = frozenset().union(*(node.symbols for node in functions))
        self.columns = [free for free in used if free.is_bulk and free.name not in self.names]
        self._integrator, self.has_parameters = self._with(landmarks), bool(self._scalars)
        self.is_stepped = is_stepped(functions) and all(name in landmarks.knots for name in self.names)

    def _with(self, landmarks: Landmarks) -> Integrator:
        return Integrator(self._functions, self._observables, landmarks, self._scalars, self.columns)

    def _centres(self, x: Observable, marks: Floats) -> Mesh:
        edges = np.unique(np.clip([x.lower, x.upper, *marks, *self._landmarks.knots[x.name]], x.lower, x.upper))
        edges = edges[np.isfinite(edges)]
        return Mesh({x.name: (edges[1:] + edges[:-1]) / 2}, np.diff(edges))

    def meshes(self, values: Values, rows: Points, marks: Points, order: int, tolerance: float) -> list[Mesh]:
        """One for each of the given rows, or one for all."""
        if self.is_stepped:
            return [_tensor_product([self._centres(x, marks.get(x.name, np.empty(0))) for x in self._observables])]
        own = Landmarks({name: marks[name] for name in self.names if len(marks.get(name, ()))})
        integrator = self._with(Landmarks.joined([self._landmarks, own])) if own.knots else self._integrator
        point = tuple(evaluate(free, values) for free in self._scalars)
        cubature = integrator.cubature(point, tolerance, order, _LEAST_ORDER)
        totals, _, rule = cubature([rows[free.name] for free in self.columns], with_rule=True)
        assert rule
        points = dict(zip(self.names, rule.points[len(self.columns) :], strict=True))
        owned = (rule.owners == line for line in range(totals.shape[1]))
        return [Mesh({name: x[kept] for name, x in points.items()}, rule.weights[kept]) for kept in owned]


class Mesher:
    """Rules that resolve every term of some densities, whatever its coefficient, so also one whose yield is 0."""

    def __init__(self, space: Space, densities: Sequence[JointDensity]) -> None:
        self._space, self._densities = space, densities

    @cached_property
    def _groups(self) -> list[_Group]:
        space, factors = self._space, dict[Factor, Node]()
        for basis in (basis for density in self._densities for basis in separated(density.pdf, space.observables)):
            for case in cases_of(space.discrete):
                factorised(substitute(basis, case), space.continuous, lambda factor: factors.setdefault(factor, ONE))
        groups = [{x} for x in space.continuous]
        for _, tied in factors:
            touched = [group for group in groups if not group.isdisjoint(tied)]
            groups = [*(group for group in groups if group not in touched), set().union(*touched)]
        landmarks = Landmarks.joined(density.landmarks for density in self._densities)
        ordered = ([x for x in space.continuous if x in group] for group in groups)
        return [_Group(some, [node for node, tied in factors if tied[0] in some], landmarks) for some in ordered]

    @property
    def is_stepped(self) -> bool:
        """Then the mesh has one point in each cell."""
        return all(group.is_stepped for group in self._groups)

    @property
    def has_moving_features(self) -> bool:
        return any(group.has_parameters for group in self._groups)

    @property
    def is_entangled(self) -> bool:
        """Whether a feature may run askew through the space."""
        return any(len(group.names) + len(group.columns) > 1 for group in self._groups)

    @cached_property
    def _row_functions(self) -> RowFunctions:
        assert self._space.given
        return RowFunctions([node for density in self._densities for node in density.formulas], self._space.given.names)

    def stand_ins(self, values: Values) -> Iterable[Rows]:
        """Ever more of the given rows, to average these densities over."""
        given = self._space.given
        return given.stand_ins.suited_to(self._row_functions, values) if given else [_NO_ROWS]

    def __call__(self, values: Values, most: int, marks: Points | None = None, given: Rows | None = None) -> Mesh:
        """The finest of at most so many points, or else the coarsest. It is cut at the `marks` too.

        If that is too large to hold, rough work gets some of its points. Work on `given` rows gets none.
        """
        space = self._space
        if space.simulated:
            stride = 1 + len(space.simulated.weights) // most
            weights = space.simulated.weights[::stride]
            return Mesh({name: x[::stride] for name, x in space.simulated.events.items()}, weights / weights.sum())
        rows, shares = given or (space.given.stand_ins.at(0) if space.given else _NO_ROWS)
        marks, limit = marks or {}, max(most, _MOST_AT_ALL)
        # With a knot, even one at its end, an axis starts from a single panel.
        sparse = {**marks, **{x.name: np.append(marks.get(x.name, ()), x.lower) for x in space.continuous}}
        for cuts in (marks, sparse):
            for quality in _QUALITIES:
                found = [group.meshes(values, rows, cuts, *quality) for group in self._groups]
                by_row = []
                for row in range(len(shares)):
                    own = Mesh({name: x[row : row + 1] for name, x in rows.items()}, shares[row : row + 1])
                    by_row.append([own, *_discrete(space), *(meshes[row % len(meshes)] for meshes in found)])
                if (size := sum(math.prod(len(mesh.volumes) for mesh in factors) for factors in by_row)) <= most:
                    break
            if size <= limit:
                return _end_to_end(list(map(_tensor_product, by_row)))
        if given:
            raise InferenceError(f"Asimov data in {len(space.observables)} observables would need too many points")
        return _end_to_end([_scattered(factors, 1 + most // len(by_row)) for factors in by_row])


class PointFunction:
    """An expression as a function of events. Its parts that hold only parameters are computed once for all of them."""

    def __init__(self, node: Node) -> None:
        scalars = [part for part in frontier([node], lambda part: part.is_bulk) if part.symbols]
        self._parameters = [free for free in node.symbols if not free.is_bulk]
        self._names = [free.name for free in node.symbols if free.is_bulk]
        self._scalars = Program(scalars, self._parameters)
        self._program = Program([node], [*scalars, *map(stream, self._names)])

    @np.errstate(all="ignore")
    def at(self, values: Values) -> Callable[[Points], Floats]:
        scalars = self._scalars([evaluate(free, values) for free in self._parameters])

        @np.errstate(all="ignore")
        def function(points: Points) -> Floats:
            columns = [*(points[name] for name in self._names), next(iter(points.values()))]
            return in_chunks(lambda some: self._program([*scalars, *some[:-1]]), columns, 1)[0]

        return function
