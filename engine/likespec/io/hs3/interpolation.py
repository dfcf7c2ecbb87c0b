"""The normsys and histosys modifiers of one sample."""

from typing import Any

import numpy as np

from likespec.expressions import quoted
from likespec.io.histfactory import code4_formula, dips_below_zero, positive_factor
from likespec.io.hs3.catalogue import Entry
from likespec.io.hs3.formulas import Formulas
from likespec.io.hs3.variables import number
from likespec.io.json_checks import fields, numbers, shown
from likespec.problems import mistake

# By the standard's names and ROOT's numbers. ROOT's 4 is the default of either sort, and it writes 5 for a normsys.
_COMMON: dict[Any, str] = {"lin": "code0", "log": "code1", "parabolic": "code2", "poly6": "code4p"}
_COMMON |= {0: "code0", 1: "code1", 2: "code2"}
_CODES = {"normsys": _COMMON | {4: "code4", 5: "code4"}, "histosys": _COMMON | {4: "code4p"}}

# A factor shifts by α (up − down) / 2, plus this function of α times the mean of up − 1 and down − 1.
_EVEN_PARTS = {
    "code0": "abs({a})",
    "code2": "where(abs({a}) < 1, {a} ** 2, 2 * abs({a}) - 1)",
    "code4p": "where(abs({a}) < 1, {a} ** 2 * (15 - 10 * {a} ** 2 + 3 * {a} ** 4) / 8, abs({a}))",
}


class Systematics:
    """What the spec's `systematics` cannot express becomes a factor of `scale`."""

    def __init__(self, template: list[float], formulas: Formulas, label: str) -> None:
        self._template, self._formulas, self._label = template, formulas, label
        self._dipping: list[str] = []
        self._entries: dict[str, dict[str, Any]] = {}
        self._factors: list[str] = []
        self._summed: list[str] = []  # ROOT adds up the shifts of normsyses that it does not interpolate exponentially
        self._codes: dict[str, dict[str, str]] = {"normsys": {}, "histosys": {}}

    def add(self, kind: str, parameter: str, modifier: Entry) -> None:
        written = modifier.get("interpolation", 4)
        if not isinstance(written, str | int) or written not in _CODES[kind]:
            hint = "choose from lin, log, parabolic, poly6"
            raise mistake(None, f"the interpolation {shown(written)} of a {kind} is not supported", hint)
        if parameter in self._codes[kind]:
            raise mistake(None, f"the sample has a second {kind} on '{parameter}', which is not supported")
        code = self._codes[kind][parameter] = _CODES[kind][written]
        data = fields(modifier["data"], "'data'", ("hi", "lo"))
        if kind == "histosys":
            up, down = (self._contents(data, key) for key in ("hi", "lo"))
            self._add_shape(parameter, *self._templates(up, down), code)
        else:
            factors = number(data["hi"], "'hi'"), number(data["lo"], "'lo'")
            self._add_norm(parameter, *factors, code, summed=isinstance(written, int))

    def _contents(self, data: Entry, key: str) -> list[float]:
        contents = fields(data[key], f"'{key}'", ("contents",), ("errors",))["contents"]
        return numbers(contents, f"the contents of '{key}'", len(self._template))

    def _templates(self, up: list[float], down: list[float]) -> tuple[list[float], list[float]]:
        """The standard has shifts, which lie around 0. ROOT and some others write templates, around the nominal."""
        catalogue = self._formulas.catalogue
        if catalogue.follows_root:
            return up, down
        nominal, middle = np.array(self._template), np.add(up, down) / 2
        are_shifts = bool(np.abs(middle).sum() < np.abs(middle - nominal).sum())
        if nominal.any() and catalogue.holds_shifts not in (None, are_shifts):
            message = "some histosys of this file look like shifts, as in the standard, and some like ROOT's templates"
            raise mistake(None, message, 'if all are whole templates, add {"name": "ROOT"} to the metadata\'s packages')
        if nominal.any():
            catalogue.holds_shifts = are_shifts
        return ((nominal + up).tolist(), (nominal + down).tolist()) if are_shifts else (up, down)

    def _add_norm(self, parameter: str, up: float, down: float, code: str, *, summed: bool) -> None:
        if code in _EVEN_PARTS:
            even = _EVEN_PARTS[code].format(a=quoted(parameter))
            shift = f"{(up - down) / 2:.15g} * {quoted(parameter)} + {(up + down) / 2 - 1:.15g} * {even}"
            if summed:
                self._summed.append(shift)
            else:
                self._factors.append(f"(1 + {shift})")
            return
        up, down = positive_factor(up), positive_factor(down)
        if code == "code4" and dips_below_zero(up, down):
            self._dipping.append(code4_formula(quoted(parameter), up, down))
        elif not up == down == 1:
            self._entries.setdefault(parameter, {})["norm"] = _variation(up, down, code, "code4")

    def _add_shape(self, parameter: str, up: list[float], down: list[float], code: str) -> None:
        if code == "code1":
            high, low = self._ratios("up", up), self._ratios("down", down)
            self._factors.append(f"{high} ** max({quoted(parameter)}, 0) * {low} ** max(-{quoted(parameter)}, 0)")
        elif not up == down == self._template:
            self._entries.setdefault(parameter, {})["shape"] = _variation(up, down, code, "code4p")

    def _ratios(self, side: str, varied: list[float]) -> str:
        pairs = list(zip(varied, self._template, strict=True))
        if any(value * nominal <= 0 and value != nominal for value, nominal in pairs):
            raise mistake(None, "'log' interpolation needs each varied bin to have the sign of the nominal one")
        ratios = [value / nominal if nominal else 1.0 for value, nominal in pairs]
        return self._formulas.define(f"{self._label}_{side}", ratios)

    def component(self, factors: list[str]) -> dict[str, Any]:
        shape_codes = list(self._codes["histosys"].values())
        if "code1" in shape_codes and len(shape_codes) > 1:
            raise mistake(None, "a histosys with 'log' interpolation is supported only as the sample's sole histosys")
        if self._summed and len(self._summed) < len(self._codes["normsys"]):
            raise mistake(None, "normsyses that add (interpolation 0 or 2) cannot be mixed with those that multiply")
        norm = " + ".join(["1", *self._summed]) if self._summed else " * ".join(self._dipping)
        scale = " * ".join([*factors, *self._factors, *([f"max({norm}, 0)"] if norm else [])])  # ROOT stops it at 0
        parts = {"template": self._template, "scale": scale, "systematics": self._entries}
        floor = {"floor": 0} if shape_codes else {}  # as ROOT does with a morphed sample
        return {key: value for key, value in parts.items() if value} | floor


def _variation(up: Any, down: Any, code: str, default: str) -> dict[str, Any]:
    return {"up": up, "down": down} | ({} if code == default else {"interpolation": code})
