"""A Spec with the data of a folder, as `likespec generate` writes it, in the place of its own."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from likespec.io.data.files import DataFiles
from likespec.io.data.table import Table
from likespec.problems import Place, Problems, mistake
from likespec.spec.channels import READERS
from likespec.spec.generated import AUXILIARY_FILE, file_name, spelled
from likespec.spec.types import Channel, Parameter, Spec

T = TypeVar("T")


def with_data(spec: Spec, folder: Path, files: DataFiles) -> Spec:
    if not folder.is_dir():
        raise mistake(Place(str(folder)), "there is no such folder", "'likespec generate' writes one")
    problems, paths = Problems(), []

    def read(name: str, reader: Callable[[T, Table], T], old: T) -> T:
        paths.append(folder / name)
        with problems.collecting(Place(str(folder / name))):
            return reader(old, files.table(folder / name, None))
        return old

    channels = {name: read(file_name(channel), _channel, channel) for name, channel in spec.channels.items()}
    # Whoever knows the truth of pseudo-data can tell their shift, so it must not be that of the real data.
    parameters: Mapping[str, Parameter] = {
        name: replace(p, blind=replace(p.blind, phrase=f"{p.blind.phrase}\nother data")) if p.blind else p
        for name, p in spec.parameters.items()
    }
    if any(parameter.term for parameter in parameters.values()):
        parameters = read(AUXILIARY_FILE, _parameters, parameters)
    problems.raise_any()
    return replace(
        spec,
        channels=channels,
        parameters=parameters,
        inputs=(*spec.inputs, *paths),
        plots=replace(spec.plots, is_generated=True),
        notes=(*files.notes, *spec.reliance.notes),
    )


def _channel(channel: Channel, table: Table) -> Channel:
    return READERS[channel.kind].with_table(
        replace(channel, blind=False, blind_weight=1.0, rows=None, weighting=None), table
    )


def _parameters(parameters: Mapping[str, Parameter], table: Table) -> Mapping[str, Parameter]:
    observed = dict(zip(map(str, table.column("nuisance")), table.numbers("observed"), strict=True))
    changed = dict(parameters)
    for parameter in parameters.values():
        if constraint := parameter.term:
            rows = [name if name in observed else spelled(name, parameters) for name in parameter.entry_names]
            if missing := [name for name in rows if name not in observed]:
                raise mistake(None, f"there is no row for the nuisance '{missing[0]}'")
            values = np.array([observed.pop(name) for name in rows])
            if (moved := constraint.observing(values)) is None:
                raise mistake(None, f"the constraint term of '{parameter.name}' cannot have observed {values.min():g}")
            changed[parameter.name] = replace(parameter, constraint=moved)
    if observed:
        raise mistake(None, f"the model has no constraint term for '{next(iter(observed))}'")
    return changed
