"""A record's parts, under the words that a physicist has for them.

Every field becomes a part. What follows only renames, regroups and fills in defaults, so that a field of which this
module knows nothing is compared too.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from likespec.inference.registry import kind_named
from likespec.model.channels.kinds.registry import CHANNELS, kind_of
from likespec.model.modifiers.effect import Effect
from likespec.model.modifiers.registry import effects_of
from likespec.review.hidden_data import blind_part, shift_words
from likespec.review.words import listed
from likespec.spec.choices import with_labels
from likespec.spec.types import (
    BinErrors,
    BinnedChannel,
    Channel,
    Choices,
    Component,
    Correlation,
    Inference,
    Modifier,
    Named,
    Parameter,
    Shape,
    Shifts,
    Spec,
    UnbinnedChannel,
    Variations,
    VectorShifts,
    WrittenSides,
)

WORDING = ("title", "description", "label", "unit", "color", "left_out")  # these never move a number
DATA = {"left_out"}.union(*(kind.data_fields for kind in CHANNELS.values()))  # of a channel
_WHEREABOUTS = (
    "steps",
    "unmerged_bins",
    "place",
    "file",
    "inputs",
    "blind_files",
    "partly_blind_files",
    "name",
    "notes",
    "rows",
    "reliance",
    "plots",
)  # notes cite files and lines
_WORDS = {
    "poi": "parameter of interest",
    "constraint": "constraint term",
    "lower": "min",
    "upper": "max",
    "left_out": "left-out events",
    "blind_bins": "blind",
    "blind_range": "blind",
    "is_blind_by_signal": "blind above a share of signal",
    "counts": "data",
    "fitted": "fit_ranges",
    "is_vector": "vector",
    "logarithmic": "logarithmic morphing",
    "keep_sum": "morphing with keep_sum",
    "interpolations": "interpolation",
    "strengths": "strength",
    "squared_weights": "squared weights of the data",
    "measured": "measured values",
    "weighting": "source of the weights",
    "earlier_values": "values of the earlier fit",
}
_ONE_OF = {
    "penalties": "penalty",
    "observables": "observable",
    "definitions": "definition",
    "channels": "channel",
    "inferences": "inference",
}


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
    parts = {Key("kind"): Part("kind", record.kind)} if isinstance(record, Channel) else {}
    for field in dataclasses.fields(record):
        if field.name not in (*_WHEREABOUTS, "lost", "needs", "written"):  # these follow from other fields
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
        case Spec(), "functions":
            return each("definition", value)
        case Spec(), "correlations":
            return each("correlation of", _pairs(value))
        case Spec(), "inferences":
            return each("inference", {name: _with_defaults(inference, record) for name, inference in value.items()})
        case Spec(), _ if field in _ONE_OF:
            return each(_ONE_OF[field], value)
        case Channel(), "scaled":
            return each("scaled covariance", {str(k): vars(part) for k, part in enumerate(value, 1)})
        case Channel(), "components":
            return {Key(field, c.name): Part(f"{c.role} {c.name}", c) for c in value}
        case Channel(), "observable" | "observables":
            named = value if isinstance(value, tuple) else filter(None, [value])
            return {Key("observables", x.name): Part(f"observable {x.name}", x) for x in named}
        case Channel(), "columns" | "column_errors" | "events":
            return each({"columns": "column", "events": "data in", "column_errors": "errors of column"}[field], value)
        case Component(), "modifiers":
            return {key: part for effect in effects_of(record) for key, part in _modifier_parts(effect).items()}
        case WrittenSides(), "nuisances":  # they follow from the vector's name and rows
            return {}
        case Parameter(choices=Choices() as choices), "value" | "lower" | "upper" | "fixed" | "choices":
            return _choice_parts(choices, choices.label(record.value[0])) if field == "choices" else {}
        case Parameter(), "value":
            return {Key("size"): Part("size", len(value)), Key(field): Part(field, value)}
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
        case Shifts(), "strengths" if value is None:
            return np.ones(len(record.nuisances))
        case BinErrors(), "nuisances":
            return np.array([name or "" for name in value])
        case BinnedChannel(counts=counts), "squared_weights" if np.array_equal(value, counts):  # type: ignore[arg-type]
            return None
        case Channel(), "weighting" if value:
            return value.words
        case Channel(), "blind_bins" | "blind_range":
            return blind_part(record)
        case Parameter(), "blind":
            return value and shift_words(value)
        case Channel(), "blind_weight" if value == 1:
            return None
        case UnbinnedChannel(), "weights" if value is not None and (value == 1).all():
            return None
    return value


def _pairs(correlations: tuple[Correlation, ...]) -> dict[str, Any]:
    pairs: dict[str, Any] = {}
    for correlation in correlations:
        for i, j in zip(*np.nonzero(np.triu(correlation.matrix, 1)), strict=True):
            pairs[" and ".join(sorted((correlation.entries[i], correlation.entries[j])))] = correlation.matrix[i, j]
    return pairs


def _modifier_parts(effect: Effect) -> Parts:
    """Systematics fall into one part for each nuisance, and one for each setting that they share."""
    modifier, title = effect.modifier, effect.title
    if isinstance(modifier, VectorShifts):
        settings = (part for key, part in parts_of(modifier).items() if key.field not in ("nuisances", "vectors"))
        vectors = {Key(title, name): Part(f"{title} {name}", sides) for name, sides in modifier.vectors.items()}
        return vectors | {Key(part.words): part for part in settings if part.value is not False}
    if not isinstance(modifier, Variations):
        return {Key(title): Part(title, modifier)}
    fields = dict(part for key, part in parts_of(modifier).items() if key.field != "nuisances")
    packed = {words: value for words, value in fields.items() if isinstance(value, tuple | np.ndarray)}
    return {
        Key(title, name): Part(f"{title} {name}", {words: value[i] for words, value in packed.items()})
        for i, name in enumerate(modifier.nuisances)
    } | {
        Key(words): Part(words, value) for words, value in fields.items() if words not in packed and value is not False
    }


def _choice_parts(choices: Choices, start: str) -> Parts:
    """Their order matters only for the start."""
    shown = sorted(choices.values.tolist() if choices.is_numeric else choices.labels)
    named = {"choices": shown, "starting choice": start, "penalty": choices.penalty, "fixed": choices.is_held}
    return {Key(words): Part(words, value) for words, value in named.items()}


def _shape_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    if "labels" in arguments:
        pairs = zip(arguments["labels"], arguments["parts"], strict=True)
        return {"by": arguments["by"], **{f"choice {label}": part for label, part in pairs}}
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
    options = kind_named(inference.kind).defaults | with_labels(inference.options, spec.parameters)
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
    if isinstance(record, WrittenSides):
        return "row"
    if isinstance(record, Channel):
        return kind_of(record).entry
    return "bin" if isinstance(record, Component | Modifier) or key.field in ("up", "down") else "entry"
