"""What the domains and parameter points say about each variable."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from likespec.io.hs3.catalogue import Catalogue, Entry, arguments, names_in, type_of
from likespec.io.json_checks import fields, is_finite, items, shown
from likespec.problems import mistake

_DEFAULT_DOMAIN, _DEFAULT_POINT = "default_domain", "default_values"
_ROOT_INFINITY = 1e30


@dataclass(slots=True)
class Variable:
    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    fixed: bool = False

    def take_range(self, entry: Entry) -> None:
        self.lower, self.upper = bound(entry, "min", self.lower), bound(entry, "max", self.upper)

    def entry(self) -> dict[str, Any]:
        """In the spec language. ROOT keeps the range of a constant, which need not hold its value."""
        assert self.value is not None
        if self.fixed or self.lower == self.value == self.upper:
            return {"value": self.value, "fixed": True}
        keys = {"value": self.value, "min": self.lower, "max": self.upper}
        return {key: value for key, value in keys.items() if value is not None}


def number(value: Any, what: str) -> float:
    if not is_finite(value):
        raise mistake(None, f"{what} must be a finite number, not {shown(value)}")
    return value


def bound(entry: Entry, key: str, default: float | None) -> float | None:
    if key not in entry:
        return default
    value = entry[key]
    if value in (None, "inf", "-inf", math.inf, -math.inf):
        return None
    return value if abs(number(value, f"'{key}' of {shown(entry.get('name'))}")) < _ROOT_INFINITY else None


def read_variables(catalogue: Catalogue, analysis: Entry) -> dict[str, Variable]:
    """The file's defaults, overridden by the analysis's own point and domains."""
    variables: dict[str, Variable] = defaultdict(Variable)
    if _DEFAULT_DOMAIN in catalogue.objects["domain"]:
        _read_domain(catalogue, _DEFAULT_DOMAIN, variables)
    for name in _starting_points(catalogue, analysis):
        _read_point(catalogue, name, variables)
    for key in ("domain", "domains"):
        for name in names_in(analysis.get(key, []), f"'{key}'"):
            _read_domain(catalogue, name, variables)
    return dict(variables)


def _starting_points(catalogue: Catalogue, analysis: Entry) -> list[Any]:
    points = list(catalogue.objects["parameter point"])
    chosen = [_DEFAULT_POINT] * (_DEFAULT_POINT in points) + ([analysis["init"]] if "init" in analysis else [])
    if not chosen and len(points) > 1:
        raise mistake(None, "the analysis does not say at which parameter point to start", "name one in its 'init'")
    return chosen or points


def _read_domain(catalogue: Catalogue, name: str, variables: dict[str, Variable]) -> None:
    with catalogue.reading("domain", name) as domain:
        type_of(domain, ("product_domain",))
        arguments(domain, optional=("axes",))
        for axis in items(domain.get("axes") or [], "'axes'", may_be_empty=True):
            variable = variables[variable_name(fields(axis, "an axis", ("name",), ("min", "max", "nbins", "edges")))]
            variable.take_range(axis)
            # ROOT marks auxiliary data by this domain alone.
            variable.fixed |= name.endswith("_global_observables")


def _read_point(catalogue: Catalogue, name: Any, variables: dict[str, Variable]) -> None:
    with catalogue.reading("parameter point", name) as point:
        fields(point, "a parameter point", ("name",), ("parameters",))
        for entry in items(point.get("parameters") or [], "'parameters'", may_be_empty=True):
            fields(entry, "a parameter", ("name", "value"), ("const", "min", "max", "nbins", "err", "relErr"))
            variable = variables[variable_name(entry)]
            variable.value = number(entry["value"], f"the value of '{entry['name']}'")
            variable.fixed = flag(entry, "const", default=False)
            variable.take_range(entry)


def flag(entry: Entry, key: str, *, default: bool) -> bool:
    if entry.get(key, default) not in (True, False):
        raise mistake(None, f"'{key}' must be true or false, not {shown(entry[key])}")
    return bool(entry.get(key, default))


def variable_name(entry: Entry, key: str = "name") -> str:
    return checked_name(entry.get(key))


def checked_name(name: Any) -> str:
    if not isinstance(name, str) or not name or "`" in name:
        raise mistake(None, f"a name must be text without backquotes, not {shown(name)}")
    return name
