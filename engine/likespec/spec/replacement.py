"""A Spec with the data of a folder, as `likespec generate` writes it, in the place of its own."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from likespec.arrays import Floats
from likespec.io.data.files import DataFiles
from likespec.io.data.table import Table
from likespec.problems import Place, Problems, mistake
from likespec.spec.events import Events, fitted_events
from likespec.spec.types import (
    BinnedChannel,
    BinomialChannel,
    Channel,
    CountingChannel,
    GaussianChannel,
    Parameter,
    Spec,
    UnbinnedChannel,
)

AUXILIARY_FILE = "auxiliary.csv"


def file_name(channel: Channel) -> str:
    return f"data_{quote(channel.name, safe='')}.csv"


def outcome_column(channel: Channel) -> str:
    """The name of the column with the counts, measurements or weights, which none of the channel's own has."""
    match channel:
        case UnbinnedChannel():
            name, taken = "weight", [observable.name for observable in channel.observables]
        case GaussianChannel() | BinomialChannel():
            name, taken = "measured" if isinstance(channel, GaussianChannel) else "passed", list(channel.columns)
        case _:
            name, taken = "counts", []
    return _unused(name, taken)


def variance_column(channel: Channel) -> str:
    """The name of the column with Σw², which weighted counts and unbinned Asimov data have."""
    return _unused("variance", [observable.name for observable in getattr(channel, "observables", ())])


def _unused(name: str, taken: list[str]) -> str:
    while name in map(str.casefold, taken):
        name += "_"
    return name


def with_data(spec: Spec, folder: Path, files: DataFiles) -> Spec:
    if not folder.is_dir():
        raise mistake(Place(str(folder)), "there is no such folder", "'likespec generate' writes one")
    problems, paths = Problems(), []

    def read(name: str, reader: Callable[[Any, Table], Any], old: Any) -> Any:
        paths.append(folder / name)
        with problems.collecting(Place(str(folder / name))):
            return reader(old, files.table(folder / name, None))

    channels = {name: read(file_name(channel), _channel, channel) for name, channel in spec.channels.items()}
    parameters = spec.parameters
    if any(parameter.term for parameter in parameters.values()):
        parameters = read(AUXILIARY_FILE, _parameters, parameters)
    problems.raise_any()
    return replace(spec, channels=channels, parameters=parameters, inputs=(*spec.inputs, *paths), notes=files.notes)


def _channel(channel: Any, table: Table) -> Channel:
    column, channel = outcome_column(channel), replace(channel, blind=False, blind_weight=1.0)
    name = variance_column(channel)
    is_weighted = name in table.names and isinstance(channel, BinnedChannel | UnbinnedChannel)
    squares = _column(table, name, table.size, 0) if is_weighted else None
    match channel:
        case UnbinnedChannel():
            values = [table.numbers(observable.name) for observable in channel.observables]
            weights = table.numbers(column) if column in table.names else None
            kept, left_out = fitted_events(Events(values, weights), channel.observables, channel.fit_ranges)
            events = {x.name: own for x, own in zip(channel.observables, kept.values, strict=True)}
            squares = fitted_events(Events(values, squares), channel.observables, channel.fit_ranges)[0].weights
            return replace(channel, events=events, weights=kept.weights, squared_weights=squares, left_out=left_out)
        case CountingChannel():
            repeats = 1 if channel.counts is None else len(channel.counts)
            return replace(channel, counts=_column(table, column, repeats, 0))
        case BinnedChannel():
            counts = _column(table, column, channel.bins, -np.inf if is_weighted else 0)
            if channel.fitted is not None:
                counts, squares = counts * channel.fitted, None if squares is None else squares * channel.fitted
            return replace(channel, counts=counts, squared_weights=squares, left_out=0)
        case BinomialChannel():
            return replace(channel, passed=_column(table, column, len(channel.trials), 0, channel.trials))
    uncertain = {name: _column(table, name, channel.size) for name in channel.column_errors}
    return replace(channel, measured=_column(table, column, channel.size), columns={**channel.columns, **uncertain})


def _column(table: Table, name: str, size: int, least: float = -np.inf, most: Any = np.inf) -> Floats:
    if table.size != size:
        raise mistake(None, f"the number of rows is {table.size}, but the channel has {size}")
    values = table.numbers(name)
    for row in np.flatnonzero((values < least) | (values > most))[:1]:
        raise mistake(None, f"'{name}' cannot be {values[row]:g}, as it is in row {row + 1}")
    return values


def _parameters(parameters: Mapping[str, Parameter], table: Table) -> dict[str, Parameter]:
    observed = dict(zip(map(str, table.column("nuisance")), table.numbers("observed"), strict=True))
    changed = dict(parameters)
    for parameter in parameters.values():
        if constraint := parameter.term:
            if missing := [name for name in parameter.entry_names if name not in observed]:
                raise mistake(None, f"there is no row for the nuisance '{missing[0]}'")
            values = np.array([observed.pop(name) for name in parameter.entry_names])
            if (moved := constraint.observing(values)) is None:
                raise mistake(None, f"the constraint term of '{parameter.name}' cannot have observed {values.min():g}")
            changed[parameter.name] = replace(parameter, constraint=moved)
    if observed:
        raise mistake(None, f"the model has no constraint term for '{next(iter(observed))}'")
    return changed
