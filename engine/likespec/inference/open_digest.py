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
from likespec.spec.types import Spec

OPEN_PREFIX = "open:"
_NO_MEANING = (
    "title",
    "description",
    "label",
    "unit",
    "file",
    "inputs",
    "inferences",
    "notes",
    "rows",
    "weighting",
    "written",
)
_NO_MEANING += ("color", "plots")
_BITS = 30  # of each number, so that the rounding of two machines hardly ever shows
_COUNTER = re.compile(r"#\d+$")  # variables of integration are numbered by a counter of the process


def open_digest(specs: Iterable[Spec]) -> str:
    """A Spec never holds hidden data, so neither does this."""
    total = hashlib.sha256()
    for spec in specs:
        for part in _parts(spec):
            total.update(part + b"\0")
    return OPEN_PREFIX + total.hexdigest()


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
