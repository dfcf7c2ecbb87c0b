"""A record's parts, under the words that a physicist has for them.

Every field becomes a part. What follows only renames, regroups and fills in defaults, so that a field of which this
module knows nothing is compared too.
"""

import dataclasses
import inspect
from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from likespec.review.formulas import kind_of
from likespec.review.words import listed
from likespec.spec.types import (
    BinErrors,
    BinnedChannel,
    Channel,
    Component,
    Correlation,
    Inference,
    Named,
    Parameter,
    Shape,
    Spec,
    UnbinnedChannel,
    Variations,
)

WORDING = ("title", "description", "label", "unit", "left_out")  # these never move a number
DATA = ("counts", "squared_weights", "events", "weights", "measured", "passed", "left_out")  # of a channel
_WHEREABOUTS = ("place", "file", "inputs", "blind_files", "name")
_WORDS = {
    **{
        "poi": "parameter of interest",
        "constraint": "constraint term",
        "lower": "min",
        "upper": "max",
        "left_out": "left-out events",
    },
    **{"counts": "data", "fitted": "fit_ranges", "bin_errors": "error_nuisances", "is_vector": "vector"},
    **{"logarithmic": "logarithmic morphing", "keep_sum": "morphing with keep_sum", "interpolations": "interpolation"},
    **{"strengths": "strength", "squared_weights": "squared weights of the data", "measured": "measured values"},
}
_ONE_OF = {"observables": "observable", "definitions": "definition", "channels": "channel", "inferences": "inference"}
SYSTEMATICS = {"norms": "norm systematic", "shifts": "shape systematic", "response_shifts": "response systematic"}


class Key(NamedTuple):
    field: str
    name: str = ""  # of one among many in that field


class Part(NamedTuple):
    words: str
    value: Any


Parts = dict[Key, Part]


def parts_of(record: Any) -> Parts:
    """Of a record or of a mapping."""
    if isinstance(record, Mapping):
        return {Key(key): Part(key, value) for key, value in record.items()}
    parts = {Key("kind"): Part("kind", kind_of(record))} if isinstance(record, Channel) else {}
    for field in dataclasses.fields(record):
        if field.name not in (*_WHEREABOUTS, "lost"):  # lost directions follow from the covariance
            parts |= _split(record, field.name, getattr(record, field.name))
    return parts


def _split(record: Any, field: str, value: Any) -> Parts:
    def each(word: str, items: Mapping[str, Any]) -> Parts:
        return {Key(field, name): Part(f"{word} {name}".strip(), item) for name, item in items.items()}

    match record, field:
        case Spec(), "parameters":
            return {
                Key(field, n): Part(f"{'nuisance' if p.constraint else 'parameter'} {n}", p) for n, p in value.items()
            }
        case Spec(), "correlations":
            return each("correlation of", _pairs(value))
        case Spec(), "inferences":
            return each("inference", {name: _with_defaults(own, record) for name, own in value.items()})
        case Spec(), _ if field in _ONE_OF:
            return each(_ONE_OF[field], value)
        case Channel(), "components":
            return {Key(field, own.name): Part(f"{own.role} {own.name}", own) for own in value}
        case Channel(), "observable" | "observables":
            named = value if isinstance(value, tuple) else filter(None, [value])
            return {Key("observables", own.name): Part(f"observable {own.name}", own) for own in named}
        case Channel(), "columns" | "column_errors" | "events":
            return each({"columns": "column", "events": "data in", "column_errors": "errors of column"}[field], value)
        case Component(), _ if field in SYSTEMATICS:
            return each(SYSTEMATICS[field], _by_nuisance(value) if value else {})
        case Shape(), "arguments":
            return each("", _shape_arguments(value))
        case Inference(), "options":
            return each("", value)
    words = "yield" if (type(record), field) == (Component, "events") else _WORDS.get(field, field)
    return {Key(field): Part(words, _usual_form(record, field, value))}


def _usual_form(record: Any, field: str, value: Any) -> Any:
    match record, field:
        case Shape(), "observables" | "given":
            return sorted(value)
        case Parameter(), "groups":
            return listed(sorted(value), None) or None
        case BinErrors(), "nuisances":
            return np.array([name or "" for name in value])
        case BinnedChannel(counts=counts), "squared_weights" if np.array_equal(value, counts):  # type: ignore[arg-type]
            return None
        case Channel(), "blind_weight" if value == 1:
            return None
        case UnbinnedChannel(), "weights" if value is not None and (value == 1).all():
            return None
    return value


def _pairs(correlations: tuple[Correlation, ...]) -> dict[str, Any]:
    pairs: dict[str, Any] = {}
    for own in correlations:
        for i, j in zip(*np.nonzero(np.triu(own.matrix, 1)), strict=True):
            pairs[" and ".join(sorted((own.entries[i], own.entries[j])))] = own.matrix[i, j]
        others = {
            key.field: part.value for key, part in parts_of(own).items() if key.field not in ("entries", "matrix")
        }
        if others:
            pairs[", ".join(sorted(own.entries))] = others
    return pairs


def _by_nuisance(variations: Variations) -> dict[str, dict[str, Any]]:
    names = variations.nuisances
    if variations.strengths is None:
        variations = dataclasses.replace(variations, strengths=np.ones(len(names)))
    shared = {part.words: part.value for key, part in parts_of(variations).items() if key.field != "nuisances"}
    packed = {
        words: value
        for words, value in shared.items()
        if isinstance(value, tuple | np.ndarray) and len(value) == len(names)
    }
    return {name: shared | {words: value[i] for words, value in packed.items()} for i, name in enumerate(names)}


def _shape_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for name, value in arguments.items():
        if name == "factors":
            named |= {f"in {factor.observables[0]}": factor for factor in value}
        elif isinstance(value, tuple):
            named |= {f"{name}[{i}]": item for i, item in enumerate(value)}
        else:
            named[name] = value
    return named


def _with_defaults(inference: Inference, spec: Spec) -> Inference:
    accepted = inspect.signature(import_module(f"likespec.inference.kinds.{inference.kind}").run).parameters
    options = {name: own.default for name, own in accepted.items() if own.default not in (own.empty, None)}
    options |= inference.options
    if options.get("poi") == spec.poi:
        options.pop("poi", None)
    options |= {name: sorted(options[name]) for name in ("channels", "derived") if name in options}
    return dataclasses.replace(inference, options=options)


def is_record(value: Any) -> bool:
    return dataclasses.is_dataclass(value) or isinstance(value, Mapping)


def is_wording(record: Any, key: Key) -> bool:
    return isinstance(record, Named | Spec) and key.field in WORDING


def counted_in(record: Any, key: Key) -> str:
    """What the entries of a part's arrays are."""
    if isinstance(record, Parameter) or key.field == "edges":
        return "entry"
    if isinstance(record, UnbinnedChannel):
        return "event"
    if isinstance(record, Channel):
        return {"binned": "bin", "counting": "repeat"}.get(kind_of(record), "row")
    return "bin" if isinstance(record, Component | BinErrors) or key.field in ("up", "down") else "entry"
