"""Parameters, nuisances and their constraint terms."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.problems import suggest
from likespec.spec.choices import build_discrete, chosen_value
from likespec.spec.constraints import (
    Constraint,
    LogNormalConstraint,
    NormalConstraint,
    PoissonConstraint,
    UniformConstraint,
)
from likespec.spec.items import NAMING_KEYS, Attempts, Item, counted, require
from likespec.spec.limits import check_entries
from likespec.spec.matrices import check_positive_definite, read_symmetric
from likespec.spec.scope import Scope
from likespec.spec.types import Blinding, Parameter

_PLAIN_TYPES = frozenset({int, float, bool, type(None)})
_LONGEST_INDEX = 8  # in digits: more than any vector needs, while `int` refuses thousands


class _Numbers:
    """The numbers and lists of one parameter, which must agree on its length."""

    def __init__(self, entry: Item, scope: Scope, items: Mapping[str, Item]) -> None:
        self.name = entry.key
        self.items = items
        with Attempts() as attempt:
            self.arrays = {key: attempt(_numbers, key, item, scope) for key, item in items.items() if item}
        lengths = {"size": _size(entry["size"], scope)} if entry["size"] else {}
        lengths |= {key: len(array) for key, array in self.arrays.items() if array.ndim}
        self.is_vector = bool(lengths)
        first = next(iter(lengths), "")
        self.size = lengths.get(first, 1)
        check_entries(entry, self.size)
        for key, length in lengths.items():
            if length == 0:
                raise items[key].mistake("a vector needs at least one entry")
            if length != self.size:
                found = f"'{key}' of '{self.name}' has {counted(length, 'entry', 'entries')}"
                raise items[key].mistake(f"{found}, but '{first}' {'is' if first == 'size' else 'has'} {self.size}")

    def get(self, key: str, default: float | Floats | None = None) -> Floats:
        values = self.arrays.get(key, default)
        if values is None:
            hint = "that is where a fit starts" if key == "value" else None
            raise self.items[key].mistake(f"'{self.name}' needs '{key}'", hint)
        return np.full(self.size, values, dtype=float)

    def above(self, key: str, least: float, default: float | None = None, hint: str | None = None) -> Floats:
        values = self.get(key, default)
        require(self.items[key], values, values > least, f"'{key}' of '{self.name}' must be above {least}", hint)
        return values


def _size(item: Item, scope: Scope) -> int:
    size = scope.number(item, "a size")
    require(item, size, size >= 1 and size == int(size), "'size' must be a whole number of at least 1")
    return int(size)


def _numbers(key: str, item: Item, scope: Scope) -> Floats:
    if key == "fixed":
        return np.array(item.value, dtype=bool)
    if key == "covariance":
        return read_symmetric(item, scope, "a covariance")
    is_bound = key in ("min", "max", "from", "to")
    return scope.constants(item, "a bound" if is_bound else f"'{key}'", infinite=is_bound)


class _Term(NamedTuple):
    constraint: Constraint | None
    centre: Floats | None
    lower: Floats | float = -np.inf
    upper: Floats | float = np.inf
    correlation: Floats | None = None


def _normal(numbers: _Numbers) -> _Term:
    mean, correlation = numbers.get("mean", 0), None
    if "covariance" in numbers.arrays:
        item, covariance = numbers.items["covariance"], numbers.arrays["covariance"]
        if numbers.items["sigma"]:
            raise item.key_mistake("'covariance' stands for 'sigma', so give only one of them")
        check_positive_definite(item, covariance, f"the covariance of '{numbers.name}'")
        sigma = np.sqrt(np.diag(covariance))
        correlation = covariance / np.outer(sigma, sigma)
    else:
        sigma = numbers.above("sigma", 0, 1)
    above = numbers.above("sigma_above", 0) if numbers.items["sigma_above"] else None
    return _Term(NormalConstraint(mean=mean, sigma=sigma, sigma_above=above), mean, correlation=correlation)


def _lognormal(numbers: _Numbers) -> _Term:
    median = numbers.above("median", 0, 1)
    kappa = numbers.above("kappa", 1, hint="kappa is a factor: 1.05 for 5%")
    numbers.above("value", 0, 1)
    return _Term(LogNormalConstraint(median=median, kappa=kappa), median, lower=0)


def _poisson(numbers: _Numbers) -> _Term:
    count = numbers.above("count", 0)
    observed = numbers.get("observed", count)
    require(numbers.items["observed"], observed, observed >= 0, "a count cannot be negative")
    return _Term(PoissonConstraint(count=count, observed=observed), observed / count, lower=0)


def _uniform(numbers: _Numbers) -> _Term:
    lower, upper = numbers.get("from", -np.inf), numbers.get("to", np.inf)
    low, high = np.maximum(lower, numbers.get("min", -np.inf)), np.minimum(upper, numbers.get("max", np.inf))
    centre = (low + high) / 2 if np.isfinite([low, high]).all() else None
    return _Term(UniformConstraint(), centre, lower, upper)


# Each family's builder and keys. A key that the parameter has too, such as 'min', goes by another name here.
FAMILIES: dict[str, tuple[Callable[[_Numbers], _Term], dict[str, str]]] = {
    "normal": (_normal, {key: key for key in ("mean", "sigma", "sigma_above", "covariance")}),
    "lognormal": (_lognormal, {"median": "median", "kappa": "kappa"}),
    "poisson": (_poisson, {"count": "count", "observed": "observed"}),
    "uniform": (_uniform, {"from": "min", "to": "max"}),
}


def build_nuisance(entry: Item, scope: Scope, alike: dict[str, Parameter]) -> tuple[Parameter, Floats | None]:
    """A large model has thousands that are written alike. `alike` keeps the first of each, whose arrays they share."""
    if (form := _plain_form(entry.value)) in alike:
        return replace(alike[form], **entry.naming()), None
    nuisance, correlation = build_parameter(entry, scope, is_nuisance=True)
    if form and correlation is None:
        alike[form] = nuisance
    return nuisance, correlation


def _plain_form(written: Any) -> str:
    """Empty if it holds a list, or an expression, whose meaning may depend on where it stands."""
    if not isinstance(written, dict):
        return repr(written)
    stated = {key: part for key, part in written.items() if key not in NAMING_KEYS}
    for key, part in stated.items():
        values = part.values() if isinstance(part, dict) else () if key == "group" else (part,)
        if not _PLAIN_TYPES.issuperset(map(type, values)):
            return ""
    return repr(stated)


def build_parameter(entry: Item, scope: Scope, *, is_nuisance: bool = False) -> tuple[Parameter, Floats | None]:
    """With the correlation among its entries, if it has a `covariance`."""
    if entry["blind"] and (entry["choices"] or (is_nuisance and _family(entry) != "uniform")):
        sort = "choices" if entry["choices"] else "a constraint term"
        raise entry["blind"].key_mistake(f"'{entry.key}' has {sort}, which would reveal it, so it cannot be blind")
    if entry["choices"]:
        return build_discrete(entry, scope), None
    items = {key: entry[key] for key in ("value", "min", "max", "fixed")}
    if is_nuisance:
        family = _family(entry)
        build, keys = FAMILIES[family]
        items.update({name: entry[family][key] for name, key in keys.items()})
    elif not entry.is_mapping:
        items["value"] = entry
    numbers = _Numbers(entry, scope, items)
    term = build(numbers) if is_nuisance else _Term(None, None)
    parameter = Parameter(
        **entry.naming(),
        is_vector=numbers.is_vector,
        value=numbers.get("value", term.centre),
        lower=np.maximum(numbers.get("min", -np.inf), term.lower),
        upper=np.minimum(numbers.get("max", np.inf), term.upper),
        fixed=numbers.get("fixed", 0) != 0,
        constraint=term.constraint,
        groups=tuple(group.value for group in entry["group"].each()),
        blind=_blinding(entry["blind"], numbers, scope) if entry["blind"] else None,
    )
    _check_bounds(parameter, entry)
    check_within_bounds(parameter, parameter.value, items["value"] or entry, "the starting value")
    return parameter, term.correlation


def _blinding(item: Item, numbers: _Numbers, scope: Scope) -> Blinding:
    if numbers.get("fixed", 0).any():
        raise item.key_mistake(f"'{numbers.name}' is fixed, so the spec shows its value and it cannot be blind")
    scale = scope.number(item["scale"], "'scale'")
    require(item["scale"], scale, scale > 0, "the 'scale' of a blind parameter must be above 0")
    return Blinding(phrase=str(item["phrase"].value), scale=scale)


def _family(entry: Item) -> str:
    written = list(entry.value) if entry.is_mapping else [str(entry.value)]
    families = [key for key in written if key in FAMILIES]
    if len(families) != 1:
        raise entry.mistake(f"the nuisance '{entry.key}' needs exactly one constraint term", suggest("", FAMILIES))
    return families[0]


def _check_bounds(parameter: Parameter, entry: Item) -> None:
    lower, upper = parameter.lower, parameter.upper
    valid = (lower < upper) | ((lower == upper) & parameter.fixed)
    if not valid.all():
        i = int(valid.argmin())
        message = f"'{parameter.entry_names[i]}' has no room between its bounds [{lower[i]:.10g}, {upper[i]:.10g}]"
        raise entry["max"].mistake(message, "'min' must be below 'max'; to hold a parameter, write 'fixed: true'")


def check_within_bounds(parameter: Parameter, values: Floats, item: Item, what: str, index: int | None = None) -> None:
    """`values` has one number per entry or, with an `index`, any number of them for that entry."""
    entries = slice(None) if index is None else index
    inside = (parameter.lower[entries] <= values) & (values <= parameter.upper[entries])
    if not inside.all():
        at = int(inside.argmin())
        i = at if index is None else index
        subject = f"{what} of '{parameter.entry_names[i]}', {values[at]:.10g},"
        bounds = f"[{parameter.lower[i]:.10g}, {parameter.upper[i]:.10g}]"
        raise item.entry(at).mistake(f"{subject} is outside its bounds {bounds}")


def find_entry(name: str, parameters: Mapping[str, Parameter]) -> tuple[Parameter, int | None] | None:
    """The parameter that `name` or `name[i]` stands for, with the index; that is None for a whole vector."""
    if name in parameters:
        return parameters[name], None if parameters[name].is_vector else 0
    base, _, rest = name.rpartition("[")
    parameter = parameters.get(base)
    if parameter and parameter.is_vector and rest[:-1].isdecimal() and len(rest[:-1]) <= _LONGEST_INDEX:
        index = int(rest[:-1])
        if index < len(parameter.value) and rest == f"{index}]":
            return parameter, index
    return None


def entry_hint(name: str, parameters: Mapping[str, Parameter]) -> str | None:
    parameter = parameters.get(name.rpartition("[")[0])
    if parameter and parameter.is_vector:
        return f"the entries of '{parameter.name}' count from 0 to {len(parameter.value) - 1}"
    return suggest(name, parameters)


def assigned_values(parameter: Parameter, index: int | None, item: Item, scope: Scope) -> Floats:
    """What `item` gives to one entry or, without an index, to all of a vector."""
    if parameter.choices:
        return np.array([chosen_value(parameter.name, parameter.choices, item, scope)])
    size = len(parameter.value) if index is None else 1
    values = scope.constants(item, f"the value of '{item.key}'")
    if values.ndim and len(values) != size:
        raise item.mistake(f"'{item.key}' has {counted(size, 'entry', 'entries')}, but {len(values)} values are given")
    values = np.full(size, values)
    check_within_bounds(parameter, values, item, "this value", index)
    return values


def with_settings(parameter: Parameter, settings: Mapping[str, Item], scope: Scope) -> Parameter:
    """The parameter with the values that the command line gives it."""
    for name, item in settings.items():
        if found := find_entry(name, {parameter.name: parameter}):
            index, value = found[1], parameter.value.copy()
            value[slice(None) if index is None else [index]] = assigned_values(parameter, index, item, scope)
            parameter = replace(parameter, value=value)
    return parameter
