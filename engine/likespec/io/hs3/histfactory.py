"""A histfactory_dist as the components of a binned channel."""

import math
import re
from itertools import zip_longest
from typing import Any

import numpy as np

from likespec.io.expressions import needs_brackets_as_factor
from likespec.io.histfactory import LEAST_WIDTH, poisson_keys, relative_errors
from likespec.io.hs3.catalogue import Entry, type_of
from likespec.io.hs3.constraints import Constraints
from likespec.io.hs3.data import Axis, bin_count
from likespec.io.hs3.formulas import Formulas
from likespec.io.hs3.interpolation import Systematics
from likespec.io.hs3.variables import Variable, checked_name, variable_name
from likespec.io.json_checks import fields, items, named, numbers, shown
from likespec.problems import Place, Problems, inside, mistake, placed

_CONSTRAINT_KEYS = ("constraint", "constraint_type", "constraint_name")
_PER_BIN_KEYS = ("parameters", "constraints", *_CONSTRAINT_KEYS)
# The keys that each type of modifier needs, and those that it may have.
_MODIFIERS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "normfactor": ((), ("parameter", *_CONSTRAINT_KEYS)),
    "custom": ((), ()),
    "normsys": (("data",), ("parameter", "interpolation", *_CONSTRAINT_KEYS)),
    "histosys": (("data",), ("parameter", "interpolation", *_CONSTRAINT_KEYS)),
    "shapefactor": ((), ("parameters",)),
    "shapesys": (("data",), _PER_BIN_KEYS),
    "staterror": ((), _PER_BIN_KEYS),
}
_CONSTRAINT_TYPES = {"Gauss": "Gauss", "Gaussian": "Gauss", "Poisson": "Poisson", "LogNormal": "LogNormal"}
_UNCONSTRAINED = "None"
_NAMED = "named"

# Start, lower and upper bound where the file gives none. ROOT's upper bound of 5 on a factor would cut off limits.
_FACTOR, _ALPHA, _GAMMA = (1.0, -3.0, None), (0.0, -5.0, 5.0), (1.0, 0.0, None)


def channel_name(distribution: str) -> str:
    return distribution.removeprefix("model_") or distribution


class Channel:
    def __init__(self, entry: Entry, axes: tuple[Axis, ...], formulas: Formulas, constraints: Constraints) -> None:
        self._entry, self._bins, self._name = entry, bin_count(axes), channel_name(entry["name"])
        # Contents have the last axis fastest, but ROOT lists the parameters of bins with the first fastest.
        order: Any = "F" if formulas.catalogue.follows_root else "C"
        self._positions = np.arange(self._bins).reshape([axis.size for axis in axes], order=order).ravel().tolist()
        self._catalogue, self._formulas, self._constraints = formulas.catalogue, formulas, constraints
        self._pooled: dict[tuple[str, ...], list[tuple[list[float], list[float], str]]] = {}

    def components(self, poi: str | None) -> dict[str, dict[str, Any]]:
        """The keys `signal` and `background`."""
        sides: dict[str, dict[str, Any]] = {"signal": {}, "background": {}}
        problems, place = Problems(), inside(self._catalogue.place, f"distribution '{self._entry['name']}'")
        listed = enumerate(items(self._entry["samples"], "'samples'"), 1)
        samples = [{"name": f"sample_{n}"} | sample if isinstance(sample, dict) else sample for n, sample in listed]
        for name, sample in named(samples, "sample", place, problems):
            with problems.collecting(here := inside(place, f"sample '{name}'")):
                component, parameters = self._sample(name, sample, here, problems)
                sides["signal" if poi in parameters else "background"][name] = component
        problems.raise_any()
        for names, carriers in self._pooled.items():
            templates, errors, kinds = zip(*carriers, strict=True)
            if len(set(kinds)) > 1:
                raise mistake(None, "the samples that share a staterror give it different types of constraint")
            self._constrain_bins(names, self._stat_widths(names, templates, errors), kinds[0])
        return {side: parts for side, parts in sides.items() if parts}

    def _stat_widths(self, names: tuple[str, ...], templates: Any, errors: Any) -> list[float]:
        """ROOT stores the k-th parameter's width in the k-th errors, even if those contents are of another bin."""
        totals, widths = np.sum(templates, axis=0), relative_errors(templates, errors)
        for position, k in enumerate(self._positions):
            if totals[k] <= 0 < totals[position] and not self._formulas.variables.get(names[k], Variable()).fixed:
                if totals[k] == 0:
                    message = f"ROOT's export has lost the error of '{names[k]}', as the histogram has an empty bin"
                    raise mistake(None, message, "include the model's XML, or unroll its histograms to one dimension")
                widths[k] = math.hypot(*(row[k] for row in errors)) / -float(totals[k])
        return widths

    def _sample(self, name: str, sample: Entry, place: Place, problems: Problems) -> tuple[Entry, set[str]]:
        fields(sample, "the sample", ("name", "data"), ("modifiers",))
        data = fields(sample["data"], "'data'", ("contents",), ("errors",))
        template = numbers(data["contents"], "'contents'", self._bins)
        systematics = Systematics(template, self._formulas, f"{self._name}_{name}")
        factors, parameters = [], set[str]()
        for position, modifier in enumerate(items(sample.get("modifiers", []), "'modifiers'", may_be_empty=True), 1):
            label = modifier.get("name", position) if isinstance(modifier, dict) else position
            with problems.collecting(), placed(inside(place, f"modifier {shown(label)}")):
                kind = type_of(modifier, _MODIFIERS)
                required, optional = _MODIFIERS[kind]
                fields(modifier, f"the {kind}", ("type", *required), ("name", *optional))
                if kind in ("normsys", "histosys"):
                    systematics.add(kind, self._alpha(modifier), modifier)
                elif kind in ("normfactor", "custom"):
                    factors.append(self._factor(modifier))
                    parameters |= self._formulas.leaves(factors[-1])
                else:
                    factors.append(self._per_bin(kind, modifier, data))
        return systematics.component(factors), parameters

    def _declared(self, name: str, defaults: tuple[float, float, float | None]) -> str:
        if name not in self._formulas.functions:
            variable = self._formulas.declare(name)
            if variable.value is None:
                start, lower, upper = defaults
                if variable.lower is None and variable.upper is None:
                    variable.lower, variable.upper = lower, upper
                variable.value = start
        text = self._formulas.text(name)
        if name in self._formulas.functions or name not in self._formulas.used:
            self._formulas.use(text)
        return text

    def _factor(self, modifier: Entry) -> str:
        if self._constraint_type(modifier, _UNCONSTRAINED) not in (_UNCONSTRAINED, _NAMED):
            raise mistake(None, "a normfactor has no width of its own, so its constraint must name a distribution")
        name = variable_name(modifier, "parameter" if "parameter" in modifier else "name")
        if modifier["type"] == "custom":
            self._check_part(name, self._catalogue.find("function", name).get("expression"))
        text = self._declared(name, _FACTOR)
        if any(axis["name"] in self._formulas.leaves(text) for axis in self._entry["axes"]):
            raise mistake(None, f"the factor '{name}' depends on the observable, which is not supported")
        return text

    def _check_part(self, name: str, expression: Any) -> None:
        """ROOT's export cuts a formula at each `*` and drops brackets, so 2*x+y and 2*(x+y) give the same file."""
        is_part = self._catalogue.follows_root and re.search(r"_part[0-9]+$", name) and isinstance(expression, str)
        if is_part and needs_brackets_as_factor(expression):
            message = f"ROOT's export has cut a formula at each *, which may have changed it: '{expression[:80]}'"
            hint = f"if that was a factor in brackets, restore them in '{name}'; or include the model's XML"
            raise mistake(None, message, hint)

    def _alpha(self, modifier: Entry) -> str:
        name = checked_name(modifier.get("parameter") or f"alpha_{variable_name(modifier)}")
        if name in self._formulas.functions:
            raise mistake(None, f"'{name}' is a function, but a {modifier['type']} is supported only on a parameter")
        self._declared(name, _ALPHA)
        self._constraints.systematics[name] = {"uniform": {}}
        kind = self._constraint_type(modifier, "Gauss" if self._catalogue.follows_root else _UNCONSTRAINED)
        if kind == "Gauss":
            self._constraints.imply(name, {"normal": {"mean": self._auxiliary(name, 0.0), "sigma": 1.0}})
        elif kind not in (_UNCONSTRAINED, _NAMED):
            message = f"a {kind} constraint on a {modifier['type']} is not supported, as the standard gives it no width"
            raise mistake(None, message, "name a distribution as its constraint")
        return name

    def _auxiliary(self, parameter: str, default: float) -> float:
        """ROOT keeps the auxiliary datum of an implied constraint in a constant named after its parameter."""
        variable = self._formulas.variables.get(f"nom_{parameter}")
        return default if variable is None or variable.value is None else variable.value

    def _constraint_type(self, modifier: Entry, default: str | None) -> str:
        """The type of the implied constraint. Those that are named instead are added to the likelihood."""
        listed = items(modifier.get("constraints", []), "'constraints'", may_be_empty=True)
        written = [modifier[key] for key in _CONSTRAINT_KEYS if modifier.get(key) is not None]
        types = [value for value in written if value in (*_CONSTRAINT_TYPES, _UNCONSTRAINED)]
        names = [value for value in (*listed, *written) if value and value not in types]
        for name in names:
            self._constraints.add(name)
        if names:
            return _NAMED
        if types:
            return _CONSTRAINT_TYPES.get(types[0], _UNCONSTRAINED)
        if default is None:
            raise mistake(None, f"the {modifier['type']} lacks 'constraint'", "choose from Gauss, Poisson, LogNormal")
        return default

    def _per_bin(self, kind: str, modifier: Entry, data: Entry) -> str:
        is_nameless = "name" not in modifier and modifier.get("parameters")
        stem = f"stat_{self._name}" if kind == "staterror" else self._name if is_nameless else variable_name(modifier)
        listed = modifier.get("parameters") or [f"gamma_{stem}_bin_{i}" for i in range(self._bins)]
        names = tuple(map(checked_name, items(listed, "'parameters'")))
        if len(names) != self._bins:
            raise mistake(None, f"'parameters' has {len(names)} names, but the channel has {self._bins} bins")
        declared = all(name in self._formulas.variables for name in names)
        vector = self._formulas.define(f"gamma_{stem}", [self._declared(names[i], _GAMMA) for i in self._positions])
        if kind == "staterror":
            what = "with a staterror, the sample's 'errors'"
            pairs = zip_longest(items(data.get("errors"), what), data["contents"])
            # In an empty bin ROOT may divide 0 by 0, and writes null.
            errors = numbers([0 if pair == (None, 0) else pair[0] for pair in pairs], what, self._bins)
            carrier = (data["contents"], errors, self._constraint_type(modifier, "Poisson"))
            self._pooled.setdefault(names, []).append(carrier)
        elif kind == "shapesys":
            widths = numbers(fields(modifier["data"], "'data'", ("vals",))["vals"], "'vals'", self._bins)
            if any(widths) or not declared:  # ROOT writes a shapefactor as a shapesys without widths
                self._constrain_bins(names, widths, self._constraint_type(modifier, None))
        return vector

    def _constrain_bins(self, names: tuple[str, ...], widths: list[float], kind: str) -> None:
        """The widths are relative. A bin without one keeps its factor fixed."""
        if kind in (_NAMED, _UNCONSTRAINED):
            return
        for name, width in zip(names, widths, strict=True):
            if name in self._formulas.functions:
                raise mistake(None, f"'{name}' is a function, so it cannot take a {kind} constraint")
            if width < LEAST_WIDTH:
                self._formulas.variables[name].fixed = True
            elif kind == "Gauss":
                self._constraints.imply(name, {"normal": {"mean": self._auxiliary(name, 1.0), "sigma": width}})
            elif kind == "LogNormal":
                self._constraints.imply(name, {"lognormal": {"median": self._auxiliary(name, 1.0), "kappa": 1 + width}})
            else:
                self._constraints.imply(name, {"poisson": poisson_keys(width**-2, self._auxiliary(name, width**-2))})
