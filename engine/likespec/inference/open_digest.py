"""A digest of a model as it was read, for the files whose bytes hold hidden data."""

import dataclasses
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from likespec.expressions import Node
from likespec.expressions.graph import topological
from likespec.problems import Place
from likespec.spec.types import Channel, Spec

OPEN_PREFIX = "open:"
_LOOKS = ("title", "description", "label", "unit", "color", "plots", "notes", "written")
_NO_MEANING = (*_LOOKS, "file", "inputs", "inferences", "rows", "stored_as", "sweights", "used")
_BITS = 30  # of each number, so that the rounding of two machines hardly ever shows
_WEIGHTED = ("weights", "squared_weights", "counts")  # the fields of a channel that hold its sWeights
_COUNTER = re.compile(r"#\d+$")  # variables of integration are numbered by a counter of the process


def open_digest(specs: Iterable[Spec]) -> str:
    """A Spec never holds hidden data, so neither does this."""
    total = hashlib.sha256()
    for spec in specs:
        for part in _parts(_without_fitted(spec)):
            total.update(part + b"\0")
    return OPEN_PREFIX + total.hexdigest()


def _without_fitted(spec: Spec) -> Spec:
    """Machines differ in the last digits of an earlier fit. What it came from has a digest, which stands for them."""
    taken = {
        name: dataclasses.replace(parameter, value=np.empty(0), constraint=None)
        for name, parameter in spec.parameters.items()
        if name in spec.reliance.taken
    }
    fitted = {entry for name in taken for entry in spec.parameters[name].entry_names}
    weighted = {name: _without_weights(channel) for name, channel in spec.channels.items() if channel.weighting}
    return dataclasses.replace(
        spec,
        parameters={**spec.parameters, **taken},
        correlations=tuple(part for part in spec.correlations if fitted.isdisjoint(part.entries)),
        channels={**spec.channels, **weighted},
    )


def _without_weights(channel: Channel) -> Channel:
    emptied: dict[str, Any] = {key: None for key in _WEIGHTED if hasattr(channel, key)}
    return dataclasses.replace(channel, **emptied)


def _parts(thing: Any) -> Iterator[bytes]:
    if isinstance(thing, Place | Path) or thing is None:
        return
    if isinstance(thing, str):
        yield _COUNTER.sub("#", thing).encode(errors="replace")
    elif isinstance(thing, np.ndarray | np.number | int | float) and np.asarray(thing).dtype.kind in "biuf":
        fractions, exponents = np.frexp(np.asarray(thing, dtype=float))
        yield (np.ldexp(np.round(np.ldexp(fractions, _BITS)), exponents - _BITS) + 0.0).astype("<f8").tobytes()
    elif isinstance(thing, Node):
        numbers = {node: number for number, node in enumerate(topological([thing]))}
        for node in numbers:
            yield from _parts((node.operation.name, node.value, [numbers[argument] for argument in node.arguments]))
    elif dataclasses.is_dataclass(thing):
        for field in dataclasses.fields(thing):
            # Fields at their defaults are left out, so that a release that adds one keeps the digest.
            if field.name not in _NO_MEANING and (value := getattr(thing, field.name)) is not field.default:
                yield from _parts(value)
    elif isinstance(thing, Mapping | list | tuple):
        for part in thing.items() if isinstance(thing, Mapping) else thing:
            yield from _parts(part)
    elif isinstance(thing, range | np.ndarray):
        yield from _parts(list(thing))
