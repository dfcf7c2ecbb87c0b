"""The components of an unbinned channel that is not a plain product over its observables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, stream
from likespec.expressions import functions as fn
from likespec.expressions.graph import ONE, ZERO
from likespec.model.channels.unbinned.sources import Marks, Source
from likespec.model.joint.columns import GivenRows
from likespec.model.joint.densities import DensityBuilder, JointDensity
from likespec.model.joint.flaws import flaw_of
from likespec.model.joint.integrals import integral_terms
from likespec.model.joint.means import SimulatedEvents
from likespec.model.joint.meshes import Mesh, Mesher, PointFunction, Points, even_grid
from likespec.model.joint.sampling import Envelope, mass_quantiles
from likespec.model.joint.space import Space
from likespec.model.joint.stand_ins import Rows
from likespec.model.shapes.numeric import Values
from likespec.numerics.quadrature import gauss_rule
from likespec.problems import InferenceError
from likespec.spec.types import Component, Observable, Shifts, UnbinnedChannel

_MOST_POINTS = 300_000  # in a mesh, unless they are simulated events
_ROUGH_POINTS = 65_536  # in one that only guides the search for other minima, or the drawing of toys
_GRID_GUARDS, _MESH_GUARDS = 4096, 2048  # each costs as much as an event
_ROUGH_BINS = 16  # of a histogram whose edges cut through the panels of a mesh
_CURVE_ERROR, _MOST_CURVE_ROWS = 5e-3, 1000  # of the highest bin, from the stand-ins for given rows
_CURVE_CUTS, _CURVE_ORDER = np.linspace(0, 1, 66)[1:-1], 3  # quantiles, which resolve the peaks of a projection


class _Model:
    """What all sources of a channel share. It does not hold the channel, under which it is kept."""

    def __init__(self, channel: UnbinnedChannel) -> None:
        rows = {x.name: channel.events[x.name] for x in channel.given}
        self.space = Space(
            channel.observables,
            GivenRows(rows, channel.weights) if rows else None,
            SimulatedEvents(channel.simulation, channel.observables) if channel.simulation else None,
        )
        build = DensityBuilder(self.space)
        self.densities: dict[str, JointDensity] = {}
        for component in channel.components:
            assert component.shape
            shifts = next((modifier for modifier in component.modifiers if isinstance(modifier, Shifts)), None)
            self.densities[component.name] = build(component.shape, shifts)
        self.mesher = Mesher(self.space, list(self.densities.values()))


_models: WeakKeyDictionary[UnbinnedChannel, _Model] = WeakKeyDictionary()  # integrals take time


class JointSource(Source):
    is_factorised = False

    def __init__(self, channel: UnbinnedChannel, component: Component) -> None:
        super().__init__(channel, component, Shifts)
        if channel not in _models:
            _models[channel] = _Model(channel)
        self._model = _models[channel]
        self._space, self._joint = self._model.space, self._model.densities[component.name]
        self.events = self.events * self._joint.growth
        self.may_be_negative = self._joint.may_be_negative
        self._latest: tuple[bytes, Callable[[int, np.random.Generator], dict[str, Floats]]] | None = None

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_latest": None}

    def density(self) -> Node:
        return self._joint.normalised

    def with_breaks(self, density: Node) -> Node:
        """Without the norm, whose workings have conditions of their own."""
        return self._joint.pdf

    def formulas(self) -> Iterator[Node]:
        return iter(self._joint.formulas)

    @cached_property
    def _is_fitted(self) -> Node:
        x, ranges = stream(self.channel.observables[0].name), self.channel.fit_ranges
        inside = (fn.both(fn.greater_equal(x, low), fn.less_equal(x, high)) for low, high in ranges or ())
        return sum(inside, ZERO) if ranges else ONE

    def fitted_share(self) -> Node:
        joint, space, (x, *_) = self._joint, self._space, self.channel.observables
        if self.channel.fit_ranges is None:
            return ONE
        if space.simulated:
            return space.simulated.mean(joint.pdf * self._is_fitted) / joint.norm
        pieces = (replace(x, lower=low, upper=high) for low, high in self.channel.fit_ranges)
        return sum((space.integral(joint.pdf, [piece], joint.landmarks) for piece in pieces), ZERO) / joint.norm

    @cached_property
    def _function(self) -> PointFunction:
        return PointFunction(self._joint.normalised)

    def _fitted(self, mesh: Mesh) -> Mesh:
        if self.channel.fit_ranges is None:
            return mesh
        kept = PointFunction(self._is_fitted).at({})(mesh.points) > 0
        return Mesh({name: x[kept] for name, x in mesh.points.items()}, mesh.volumes[kept])

    def _mesh(self, values: Values, most: int, marks: Marks = (), given: Rows | None = None) -> Mesh:
        cuts = {x.name: np.array(some) for x, some in zip(self.channel.observables, marks, strict=False)}
        if ends := self.channel.fit_ranges:
            name = self.channel.observables[0].name
            cuts[name] = np.union1d(cuts.get(name, ()), [end for end in np.ravel(ends) if np.isfinite(end)])
        return self._fitted(self._model.mesher(values, most, cuts, given))

    def meshes(self, sources: Sequence[Source], values: Values, marks: Marks) -> Iterator[Mesh]:
        most = 1 + len(self._space.simulated.weights) if self._space.simulated else _MOST_POINTS
        for level, given in enumerate(self._model.mesher.stand_ins(values)):
            yield self._mesh(values, most << level, marks, given)

    def guards(self, sources: Sequence[Source], values: Values) -> Points:
        if self._space.simulated or (self._model.mesher.is_stepped and not self._space.given):
            return self._mesh(values, _GRID_GUARDS + _MESH_GUARDS).points
        grid, mesh = even_grid(self._space, _GRID_GUARDS), self._mesh(values, _MESH_GUARDS)
        grid = self._fitted(Mesh(grid, np.ones(len(grid[self.channel.column_names[0]])))).points
        some = np.random.default_rng(0).permutation(len(mesh.volumes))[:_MESH_GUARDS]
        return {name: np.concatenate([x, mesh.points[name][some]]) for name, x in grid.items()}

    def unguarded(self, values: Values) -> Mesh | None:
        is_unguarded = self._space.simulated or self._model.mesher.has_moving_features
        return self._mesh(values, _ROUGH_POINTS) if is_unguarded else None

    def binned_mesh(self, sources: Sequence[Source], values: Values) -> tuple[Points, Floats, list[Floats]]:
        points, volumes = self._mesh(values, _ROUGH_POINTS)
        edges = []
        for x in self.channel.observables:
            distinct = np.unique(points[x.name])
            cuts = mass_quantiles(points[x.name], np.ones(len(volumes)), np.linspace(0, 1, _ROUGH_BINS + 1)[1:-1])
            edges.append(((distinct[1:] + distinct[:-1]) / 2)[np.isin(distinct[:-1], cuts)])
        return points, volumes, edges

    def draw(self, count: int, values: Values, generator: np.random.Generator) -> dict[str, Floats]:
        key = b"".join(np.asarray(value, dtype=float).tobytes() for value in values.values())
        if self._latest is None or self._latest[0] != key:
            self._latest = key, self._sampler(values)
        return self._latest[1](count, generator)

    def _sampler(self, values: Values) -> Callable[[int, np.random.Generator], dict[str, Floats]]:
        density = PointFunction(self._joint.normalised * self._is_fitted).at(values)
        if not (simulated := self._space.simulated):
            mesh, is_entangled = self._mesh(values, _ROUGH_POINTS), self._model.mesher.is_entangled
            return Envelope(self._space, density, mesh, is_entangled).draw
        if (simulated.weights < 0).any():
            raise InferenceError(f"toys of '{self.channel.name}' cannot be drawn from negative simulated weights")
        below = np.cumsum(simulated.weights * np.maximum(density(simulated.events), 0))

        def draw(count: int, generator: np.random.Generator) -> dict[str, Floats]:
            rows = np.searchsorted(below[:-1], below[-1] * generator.random(count), "right")
            return {name: x[rows] for name, x in simulated.events.items()}

        return draw

    def flaw(self, values: Values) -> str | None:
        return flaw_of(self._joint, values)

    def quantiles(self, x: Observable, levels: Floats, values: Values) -> Floats:
        points, volumes = self._model.mesher(values, _ROUGH_POINTS)
        return mass_quantiles(points[x.name], np.fmax(self._function.at(values)(points) * volumes, 0), levels)

    def has_curve(self, x: Observable) -> bool:
        return not (x.values or self._space.simulated)

    @cached_property
    def _marginals(self) -> dict[str, PointFunction]:
        """The density of each observable, with the others integrated out."""
        joint, observables = self._joint, self._space.observables
        terms = {
            x.name: integral_terms(joint.pdf, [y for y in observables if y is not x], joint.landmarks)
            for x in observables
        }
        return {name: PointFunction(sum(some, ZERO) * (ONE / joint.norm)) for name, some in terms.items()}

    def shares(self, x: Observable, edges: Floats, near: Values) -> Callable[[Values], Floats]:
        def histogram(function: PointFunction, points: Points, volumes: Floats) -> Callable[[Values], Floats]:
            return lambda values: np.histogram(points[x.name], edges, weights=function.at(values)(points) * volumes)[0]

        if simulated := self._space.simulated:
            return histogram(self._function, simulated.events, simulated.weights)
        places, widths = np.array(x.values or ()), np.ones(len(x.values or ()))
        if not x.values:
            cuts = [*self.quantiles(x, _CURVE_CUTS, near), *self._joint.landmarks.knots.get(x.name, ())]
            panels = np.union1d(edges, np.clip(cuts, edges[0], edges[-1]))
            places, widths = (part.ravel() for part in gauss_rule(panels[:-1], panels[1:], _CURVE_ORDER))
        previous = None
        for rows, weights in self._model.mesher.stand_ins(near):
            points = {name: np.repeat(column, len(places)) for name, column in rows.items()}
            points[x.name] = np.tile(places, len(weights))
            shares = histogram(self._marginals[x.name], points, np.outer(weights, widths).ravel())
            if not rows or len(weights) > _MOST_CURVE_ROWS:
                break
            found = shares(near)
            if previous is not None and np.abs(found - previous).max() <= _CURVE_ERROR * found.max():
                break
            previous = found
        return shares
