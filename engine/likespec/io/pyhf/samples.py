"""One sample of a pyhf workspace and its modifiers."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from likespec.expressions import quoted
from likespec.io.json_checks import fields, is_finite, items, numbers, shown
from likespec.problems import InputError, Place, Problems, inside, mistake, suggest

MODIFIER_TYPES = ("histosys", "lumi", "normfactor", "normsys", "shapefactor", "shapesys", "staterror")

_FACTORS = ("normfactor", "lumi", "shapefactor", "shapesys", "staterror")
_MODIFIER_KEYS = dict.fromkeys(("name", "type", "data")).keys()
_NORMSYS_KEYS = dict.fromkeys(("hi", "lo")).keys()
_HISTOSYS_KEYS = dict.fromkeys(("hi_data", "lo_data")).keys()


@dataclass(slots=True)
class Sample:
    """A checked sample. `modifiers[type][name]` is that modifier's data."""

    template: list[float]
    modifiers: dict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    _components: dict[tuple[int | None, ...], dict[str, Any]] = field(default_factory=dict)

    def carries(self, parameter: str | None) -> bool:
        return any(parameter in names for names in self.modifiers.values())

    def component(self, first_entries: Mapping[str, int]) -> dict[str, Any]:
        """The sample in the spec language, and the same object each time.

        `first_entries` tells where this channel's bins start in each staterror that spans several channels.
        """
        key = tuple(first_entries.get(name) for name in self.modifiers["staterror"])
        if key not in self._components:
            parts = {"template": self.template, "scale": self._scale(first_entries), "systematics": self._systematics()}
            self._components[key] = {part: value for part, value in parts.items() if value}
        return self._components[key]

    def _scale(self, first_entries: Mapping[str, int]) -> str:
        factors = []
        for name in (name for kind in _FACTORS for name in self.modifiers[kind]):
            first = first_entries.get(name)
            factors.append(quoted(name) + ("" if first is None else f"[{first}:{first + len(self.template)}]"))
        return " * ".join(factors)

    def _systematics(self) -> dict[str, dict[str, Any]]:
        systematics: dict[str, dict[str, Any]] = {
            name: {"norm": {"up": data["hi"], "down": data["lo"]}}
            for name, data in self.modifiers["normsys"].items()
            if not data["hi"] == data["lo"] == 1
        }
        for name, data in self.modifiers["histosys"].items():
            if not data["hi_data"] == data["lo_data"] == self.template:
                systematics.setdefault(name, {})["shape"] = {"up": data["hi_data"], "down": data["lo_data"]}
        return systematics


def read_sample(entry: dict[str, Any], place: Place) -> Sample:
    fields(entry, "the sample", ("name", "data", "modifiers"))
    sample = Sample(numbers(entry["data"], "'data'"))
    problems = Problems()
    for position, modifier in enumerate(items(entry["modifiers"], "'modifiers'", may_be_empty=True), 1):
        try:
            _add_modifier(sample, modifier)
        except InputError as error:
            name = modifier.get("name") if isinstance(modifier, dict) else None
            here = inside(place, f"modifier '{name}'" if isinstance(name, str) else f"modifier number {position}")
            for problem in error.problems:
                problems.add(here, problem.message, problem.hint)
    problems.raise_any()
    return sample


def _add_modifier(sample: Sample, modifier: Any) -> None:
    # A workspace has tens of thousands of these, so the usual case is told by the cheapest test.
    if type(modifier) is not dict or modifier.keys() != _MODIFIER_KEYS:
        fields(modifier, "the modifier", _MODIFIER_KEYS)
    name, kind, data = modifier["name"], modifier["type"], modifier["data"]
    if not isinstance(name, str) or not name or "`" in name:
        raise mistake(None, f"a modifier's name must be text without backquotes, not {shown(name)}")
    if kind == "normsys":
        _check_normsys(data)
    elif kind == "histosys":
        _check_histosys(data, len(sample.template))
    elif kind in ("shapesys", "staterror"):
        numbers(data, "'data'", len(sample.template))
    elif kind not in MODIFIER_TYPES:
        raise mistake(None, f"the modifier type {shown(kind)} is not supported", suggest(str(kind), MODIFIER_TYPES))
    elif data is not None:
        raise mistake(None, f"the 'data' of a {kind} must be null")
    elif kind == "lumi" and name != "lumi":
        raise mistake(None, "a modifier of type lumi must be named 'lumi'")
    of_this_type = sample.modifiers[kind]
    if name in of_this_type:
        raise mistake(None, f"this {kind} is listed twice on the sample")
    of_this_type[name] = data


def _check_normsys(data: Any) -> None:
    if type(data) is not dict or data.keys() != _NORMSYS_KEYS:
        fields(data, "the 'data' of a normsys", _NORMSYS_KEYS)
    for key, factor in data.items():
        if not (0 < factor < math.inf if type(factor) is float else is_finite(factor) and factor > 0):
            raise mistake(None, f"'{key}' of a normsys is a factor and must be above 0, not {shown(factor)}")


def _check_histosys(data: Any, bins: int) -> None:
    if type(data) is not dict or data.keys() != _HISTOSYS_KEYS:
        fields(data, "the 'data' of a histosys", _HISTOSYS_KEYS)
    numbers(data["hi_data"], "'hi_data'", bins)
    numbers(data["lo_data"], "'lo_data'", bins)
