"""Each pair of a distribution and its data, as channels."""

from typing import Any

from likespec.expressions import quoted
from likespec.io.hs3 import histfactory
from likespec.io.hs3.catalogue import Entry, arguments, type_of
from likespec.io.hs3.constraints import Constraints, counting_channel
from likespec.io.hs3.data import Axis, Data, read_axes
from likespec.io.hs3.densities import Densities, Density
from likespec.io.hs3.formulas import Formulas
from likespec.io.hs3.shapes import NORMAL_TYPES
from likespec.problems import mistake

_BINNED_TYPES = ("histfactory_dist", "bincounts_extended_dist")


class Channels:
    def __init__(self, formulas: Formulas, constraints: Constraints, poi: str | None) -> None:
        self._catalogue, self._formulas, self._constraints, self._poi = formulas.catalogue, formulas, constraints, poi
        self.entries: dict[str, Any] = {}
        self.observables: dict[str, Any] = {}

    def add(self, name: str, data: Data) -> None:
        if data.value is not None and self._type(name) not in _BINNED_TYPES:
            self._add_point(name, data.value, data.axes)
            return
        densities = Densities(self._formulas, [axis.name for axis in data.axes], self._constraints.add)
        factors = densities.factors(name)
        if not factors:
            hint = f"the axes of the data are {', '.join(axis.name for axis in data.axes)}"
            raise mistake(None, f"the distribution '{name}' depends on no axis of its data", hint)
        counts = [factor for factor in factors if self._type(factor) == "poisson_dist"]
        for factor in counts:
            self._add_counting(factor, data)
        shapes = [factor for factor in factors if factor not in counts]
        if len(shapes) == 1 and self._type(shapes[0]) in _BINNED_TYPES:
            with self._catalogue.reading("distribution", shapes[0]) as entry:
                self._add_binned(entry, data, densities)
        elif shapes:
            self._add_density(name, densities.joint(name, shapes), data)

    def put(self, name: str, channel: Entry) -> None:
        self.entries[_free_name(name, self.entries)] = channel

    def _type(self, name: str) -> Any:
        return self._catalogue.find("distribution", name).get("type")

    def _add_point(self, name: str, value: float, axes: tuple[Axis, ...]) -> None:
        with self._catalogue.reading("distribution", name) as entry:
            if any(axis.name != entry.get("x") for axis in axes):
                raise mistake(None, "the axis of a point must be the 'x' of its distribution")
            if type_of(entry, ("poisson_dist", *NORMAL_TYPES)) == "poisson_dist":
                self.put(name, counting_channel(entry, [value], self._formulas, self._poi))
            else:
                _, mean, sigma = arguments(entry, "x", "mean", "sigma")
                label = _free_name(name, self._constraints.channels)
                self._constraints.measure(label, value, self._formulas.text(mean), sigma)

    def _add_counting(self, name: str, data: Data) -> None:
        with self._catalogue.reading("distribution", name) as entry:
            x, mean = arguments(entry, "x", "mean", optional=("integer",))
            columns = data.columns or {}
            if not isinstance(x, str) or not columns.get(x) or data.weights:
                raise mistake(None, "a poisson_dist needs its 'x' as an axis of unbinned data without weights")
            if not self._formulas.leaves(self._formulas.text(mean)).isdisjoint(columns):
                raise mistake(None, "the 'mean' of a poisson_dist depends on an observable, which is not supported")
            self.put(name, counting_channel(entry, columns[x], self._formulas, self._poi))

    def _add_binned(self, entry: Entry, data: Data, densities: Densities) -> None:
        is_template = entry["type"] == "histfactory_dist"
        listed, *others = arguments(entry, "axes", *(("samples",) if is_template else ("rate", "dist")))
        axes = read_axes(listed, self._formulas, binned=True)
        counts = data.counts_in(axes)
        if is_template:
            channel = histfactory.Channel(entry, axes, self._formulas, self._constraints)
            components = channel.components(self._poi)
            self.put(histfactory.channel_name(entry["name"]), {"kind": "binned", "data": counts, **components})
        else:
            self._add_density(entry["name"], densities.extended(*others), Data(axes, counts))

    def _add_density(self, name: str, density: Density, data: Data) -> None:
        shapes = [(x, shape) for component in density.components for x, shape in component.shapes.items()]
        described = {x for x, _ in shapes} | {x for _, s in shapes if isinstance(s, dict) for x in s.get("given", ())}
        axes = [axis for axis in data.axes if axis.name in described or data.columns is None]
        for axis in axes:
            self._add_observable(axis)
        names = [axis.name for axis in axes]
        channel = _events(names, data) if data.columns is not None else _bins(name, axes, data)
        if not density.extended:
            channel["extended"] = False
        self.put(name, channel | self._components(density, names))

    def _add_observable(self, axis: Axis) -> None:
        entry = {"range": [axis.lower, axis.upper]}
        if self.observables.setdefault(axis.name, entry) != entry:
            hint = "give the observable another name in one of them"
            raise mistake(None, f"two data sets give '{axis.name}' different ranges, which is not supported", hint)

    def _components(self, density: Density, observables: list[str]) -> dict[str, Any]:
        is_signal = [self._poi in self._formulas.leaves(component.weight) for component in density.components]
        if not density.extended and all(is_signal):  # the rest then depend on the POI through 1 − fraction
            is_signal[1:] = [False] * len(is_signal[1:])
        sides: dict[str, dict[str, Any]] = {"signal": {}, "background": {}}
        taken: dict[str, None] = {}
        for component, signal in zip(density.components, is_signal, strict=True):
            shapes = {x: component.shapes.get(x, "uniform") for x in observables}
            shape = {"product": shapes} if len(shapes) > 1 else shapes[observables[0]]
            name = _free_name(component.name, taken)
            taken[name] = None
            entry = {"yield": self._formulas.use(component.weight), "shape": shape}
            sides["signal" if signal else "background"][name] = entry
        return {side: parts for side, parts in sides.items() if parts}


def _events(names: list[str], data: Data) -> dict[str, Any]:
    assert data.columns is not None
    channel = {"kind": "unbinned", "observable": names[0] if len(names) == 1 else names}
    columns = {name: data.columns[name] for name in names}
    if data.weights:
        weight = _free_name("event_weight", columns)
        return channel | {"data": {"columns": columns | {weight: data.weights}, "weight": quoted(weight)}}
    return channel | {"data": columns[names[0]] if len(names) == 1 else {"columns": columns}}


def _bins(name: str, axes: list[Axis], data: Data) -> dict[str, Any]:
    if len(axes) > 1:
        raise mistake(None, f"'{name}' has binned data in several observables, which only a histfactory_dist may have")
    return {"kind": "binned", "observable": axes[0].name, "bins": axes[0].bins, "data": data.contents}


def _free_name(name: str, taken: dict[str, Any]) -> str:
    return next(free for n in range(1, len(taken) + 2) if (free := name if n == 1 else f"{name}_{n}") not in taken)
