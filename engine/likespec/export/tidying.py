"""An importer's document as a person would write it. Every number keeps its last bit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from likespec.spec.source.loading import standard_inferences
from likespec.spec.types import ROLES

_TOP = (
    *("likespec", "title", "description", "poi", "observables"),
    *("parameters", "nuisances", "correlations", "define", "channels", "inferences"),
)
_CHANNEL = ("kind", "observable", "bins", "extended", "data", "signal", "background")
_COMPONENT = ("yield", "shape", "template", "errors", "error_nuisances", "scale", "floor", "morphing", "systematics")
_PERCENT_DIGITS = range(6, 13)  # a longer percentage is no easier to read than its factors
_UNIT_NORMAL = {"mean": 0, "sigma": 1}


def tidy_document(model: Mapping[str, Any]) -> dict[str, Any]:
    """A whole spec, with the inferences that `likespec run` gives the model. It shares nothing with `model`."""
    document = _copied(model)
    for section, tidy in (("parameters", _parameter), ("nuisances", _nuisance), ("channels", _channel)):
        if section in document:
            document[section] = {name: tidy(entry) for name, entry in document[section].items()}
    return _ordered({**document, "likespec": 1, "inferences": standard_inferences(document)}, _TOP)


def _copied(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copied(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if type(item) is float else _copied(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _ordered(entry: dict[str, Any], order: Sequence[str]) -> dict[str, Any]:
    return {key: entry[key] for key in order if key in entry} | entry


def _parameter(entry: Any) -> Any:
    return entry["value"] if isinstance(entry, dict) and entry.keys() == {"value"} else entry


def _nuisance(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    centre = None
    if "normal" in entry:
        entry["normal"] = entry["normal"] or dict(_UNIT_NORMAL)
        centre = entry["normal"].get("mean", 0)
    elif entry.get("poisson", {}).keys() == {"count"}:
        centre = np.ones(np.shape(entry["poisson"]["count"])).tolist()
    if "value" in entry and entry["value"] == centre:
        del entry["value"]
    return "normal" if entry == {"normal": _UNIT_NORMAL} else entry


def _channel(channel: dict[str, Any]) -> dict[str, Any]:
    for role in channel.keys() & ROLES:
        channel[role] = {name: _component(entry) for name, entry in channel[role].items()}
    return _ordered(channel, _CHANNEL)


def _component(component: dict[str, Any]) -> dict[str, Any]:
    if "systematics" in component:
        component["systematics"] = {
            name: _percentage(effect) or effect for name, effect in component["systematics"].items()
        }
    return _ordered(component, _COMPONENT)


def _percentage(effect: Any) -> str | None:
    """The shortest percentage that is read as the same factors, where the effect is κ^θ."""
    if not isinstance(effect, dict) or effect.keys() - {"interpolation"} != {"norm"}:
        return None
    norm = effect["norm"]
    if norm.get("interpolation", effect.get("interpolation")) not in ("code1", "combine"):
        return None
    if norm["down"] != 1 / norm["up"]:
        return None
    candidates = (f"{100 * (norm['up'] - 1):.{digits}g}" for digits in _PERCENT_DIGITS)
    return next((f"{text}%" for text in candidates if 1 + float(text) / 100 == norm["up"]), None)
