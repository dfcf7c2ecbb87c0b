"""The model at values that a caller gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.model.curves import Coordinates, Curves
from likespec.model.parameters import ParameterTable
from likespec.problems import InferenceError, Place, listed, mistake, suggest
from likespec.spec.blinding import parameter_names
from likespec.spec.choices import chosen_value
from likespec.spec.items import Item
from likespec.spec.namespace import Namespace
from likespec.spec.scope import Scope
from likespec.spec.types import Channel, Component, Spec, TableChannel, UnbinnedChannel

Values = Mapping[str, Any]


def point_with(values: Values | None, table: ParameterTable, place: Place) -> Floats:
    """The spec's values, except for these. A vector may be named as a whole, and a choice by its name or number."""
    if not isinstance(values, Mapping | None):
        raise mistake(place, "the values are a mapping from names to numbers", "a fit has them as 'values'")
    point, wholes = table.start.copy(), {parameter.name for parameter in table.declared}
    for name, value in (values or {}).items():
        if name not in table.index and name not in wholes:
            raise mistake(place, f"unknown parameter '{name}'", suggest(name, table.names))
        choices = table.choices.get(table.index.get(name, -1))
        if choices and not (isinstance(value, float) and value in choices.values):  # as a fit's `values` have it
            value = chosen_value(name, choices, Item(value, place, name), Scope(Namespace()))
        try:
            point[table.index[name] if name in table.index else table.span(name)] = value
        except (TypeError, ValueError):
            raise mistake(place, f"'{name}' takes one number, or one for each of its entries") from None
    return point


class Evaluator:
    def __init__(self, spec: Spec) -> None:
        self._spec, self._table = spec, ParameterTable(spec.parameters.values())
        self._curves: dict[str, Curves] = {}

    @np.errstate(all="ignore")
    def expected(self, channel: str, values: Values | None, component: str | None, at: Any) -> Floats:
        curves, point = self._of(channel, place := Place("expected()")), point_with(values, self._table, place)
        whole = curves.channel
        parts = whole.components if component is None else (_component(whole, component, place),)
        if at is not None and not isinstance(whole, UnbinnedChannel):
            raise mistake(place, f"'at' needs an unbinned channel, but '{channel}' is of kind '{whole.kind}'")
        if isinstance(whole, TableChannel):
            return _defined(curves.rows(point), channel)
        counts = dict(zip((part.name for part in whole.components), curves.by_component(point), strict=True))
        if at is None:
            return _defined(np.sum([counts[part.name] for part in parts], axis=0), channel)
        columns, shape = _coordinates(curves, at, place)
        events = [counts[part.name] * curves.density(part, point, columns) for part in parts]
        return _defined(np.sum(events, axis=0).reshape(shape), channel)

    @np.errstate(all="ignore")
    def density(self, channel: str, component: str, at: Any, values: Values | None) -> Floats:
        curves, point = self._of(channel, place := Place("density()")), point_with(values, self._table, place)
        part = _component(curves.channel, component, place)
        columns, shape = _coordinates(curves, at, place) if curves.coordinates else ({}, ())
        return _defined(curves.density(part, point, columns).reshape(shape), channel)

    def _of(self, name: str, place: Place) -> Curves:
        if name not in self._curves:
            if (channel := self._spec.channels.get(name)) is None:
                raise mistake(place, f"unknown channel '{name}'", suggest(str(name), self._spec.channels))
            used = parameter_names(channel)
            if blind := [key for key, parameter in self._spec.parameters.items() if parameter.blind and key in used]:
                raise InferenceError(
                    f"'{blind[0]}' is blind, and the model of '{name}' beside its data would reveal it"
                )
            self._curves[name] = Curves(channel, self._table)
        return self._curves[name]


def _component(channel: Channel, name: str, place: Place) -> Component:
    known = {component.name: component for component in channel.components}
    if name not in known:
        raise mistake(place, f"the channel '{channel.name}' has no component '{name}'", suggest(str(name), known))
    return known[name]


def _coordinates(curves: Curves, at: Any, place: Place) -> tuple[Coordinates, tuple[int, ...]]:
    """Flat columns, and the shape to which the given ones broadcast."""
    names = [x.name for x in curves.coordinates]
    given = at if isinstance(at, Mapping) else {names[0]: at}
    if set(given) != set(names):
        raise mistake(place, f"'at' needs values under each of these names, and no others: {listed(names)}")
    try:
        arrays = np.broadcast_arrays(*(np.asarray(given[name], dtype=float) for name in names))
    except (TypeError, ValueError):
        raise mistake(place, "'at' takes numbers, or arrays of them whose shapes agree") from None
    if not all(np.isfinite(array).all() for array in arrays):
        raise mistake(place, "'at' holds a value that is not finite")
    return {name: array.ravel() for name, array in zip(names, arrays, strict=True)}, arrays[0].shape


def _defined(values: Floats, channel: str) -> Floats:
    if np.isnan(values).any():
        raise InferenceError(f"the model of channel '{channel}' is not defined at these values")
    return values
