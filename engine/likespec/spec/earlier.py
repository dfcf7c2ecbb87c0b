"""`from`: the values, errors and correlations of a fit in another spec."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likespec.documents import LocatedDict
from likespec.problems import suggest
from likespec.spec.choices import chosen_value
from likespec.spec.correlations import Statement
from likespec.spec.earlier_records import EarlierResult, Reference, Reliance
from likespec.spec.items import Item
from likespec.spec.namespace import Namespace
from likespec.spec.parameters import FAMILIES, check_within_bounds
from likespec.spec.scope import Scope
from likespec.spec.types import Parameter, Spec

RESOLVER = ("earlier specs",)  # the key of the `Resolver` among the meanings of a namespace


class Constrained(NamedTuple):
    """The nuisances that one fit constrains."""

    item: Item  # the first `from`
    result: EarlierResult
    entries: dict[str, str]  # their entries' names in that fit, by those here


def reference_in(item: Item) -> Reference:
    return Reference(item["spec"].path, item["inference"].value)


def earlier_result(item: Item, kind: str, names: Namespace) -> EarlierResult:
    """`item` is a mapping with `spec` and `inference`."""
    if (resolver := names.meanings.get(RESOLVER)) is None:
        raise item.mistake("the result of another spec cannot be used here")
    reference = reference_in(item)
    result = item.read(resolver, reference, kind, names.files.hiding)
    names.uses[reference, kind] = None  # which lasts along a sweep, where an entry is built only once
    return result


def with_earlier_values(entry: Item, is_nuisance: bool, names: Namespace, fits: list[Constrained]) -> Item:
    """A parameter or nuisance with numbers in the place of its `from`. A constraint term is noted in `fits`."""
    item = entry["from"]
    result, reference = earlier_result(item, "fit", names), reference_in(item)
    name = item["parameter"].value or entry.key
    theirs = _entries_of(name, result.values)
    if name in result.choices or entry["choices"]:
        raise item.mistake(f"'{name}' has choices, so it takes no value 'from' a fit", "name the choice under 'value'")
    if not theirs:
        hint = suggest(name, dict.fromkeys(key.partition("[")[0] for key in result.values))
        raise (item["parameter"] or item).mistake(
            f"the fit {reference} has no parameter '{name}' in its likelihood", hint
        )
    is_vector = theirs != [name]

    def as_written(numbers: list[float]) -> float | list[float]:
        return numbers if is_vector else numbers[0]

    for key in theirs:
        if np.isnan(result.values[key]):
            raise item.mistake(f"the fit {reference} gives no value for '{key}': {result.without_error[key]}")
    values = as_written([result.values[key] for key in theirs])
    filled = LocatedDict(entry.place, entry["from"].bindings).taking(entry.value)
    # An included nuisance that is redefined under `parameters` keeps its constraint term.
    if not is_nuisance or any(entry[family] for family in FAMILIES):
        filled.put("value", values, item.place)
        return Item(filled, entry.parent, entry.key)
    for key in filter(result.without_error.__contains__, theirs):
        message = f"the fit {reference} gives no error for '{key}': {result.without_error[key]}"
        raise item.mistake(message, "to take its value alone, declare it under 'parameters' with 'fixed: true'")
    errors = np.sqrt(np.diag(result.covariance(theirs))).tolist()
    filled.put("normal", {"mean": values, "sigma": as_written(errors)}, item.place)
    if not any(fit.result is result for fit in fits):
        fits.append(Constrained(item, result, {}))
    taken = next(fit.entries for fit in fits if fit.result is result)
    for here, key in taken.items():
        if key in theirs:
            raise item.mistake(f"'{key}' of the fit {reference} is already the nuisance '{here}'", "use that one")
    taken.update({entry.key + key[len(name) :]: key for key in theirs})
    return Item(filled, entry.parent, entry.key)


def _entries_of(name: str, values: Mapping[str, float]) -> list[str]:
    if name in values:
        return [name]
    entries: list[str] = []
    while (key := f"{name}[{len(entries)}]") in values:
        entries.append(key)
    return entries


def earlier_correlations(fits: list[Constrained]) -> Iterator[Statement]:
    for item, result, entries in fits:
        if len(entries) > 1:
            covariance = result.covariance(list(entries.values()))
            errors = np.sqrt(np.diag(covariance))
            yield Statement(item, list(entries), covariance / np.outer(errors, errors))


def results_used(names: Namespace) -> dict[Reference, EarlierResult]:
    return {r: names.meanings[RESOLVER](r, kind, names.files.hiding) for r, kind in _kinds_used(names).items()}


def _kinds_used(names: Namespace) -> dict[Reference, str]:
    return dict(key for key in names.uses if isinstance(key, tuple) and isinstance(key[0], Reference))


def with_reliance(spec: Spec, root: Item, names: Namespace, fits: list[Constrained]) -> Spec:
    """The files of the specs that it rests on are among its inputs."""
    if not (used := results_used(names)):
        return spec
    reliance = Reliance(
        specs=tuple({spec.path: spec for result in used.values() for spec in result.specs}.values()),
        used=_kinds_used(names),
        taken={
            entry.key: f"{section} {item['parameter'].value or entry.key} of {reference_in(item)}"
            for section in ("parameters", "nuisances")
            for entry in root[section]
            if entry.key in spec.parameters and (item := entry["from"])
        },
        constraints=tuple(reference_in(fit.item) for fit in fits),
        notes=tuple(f"{reference}: {note}" for reference, result in used.items() for note in result.notes),
    )
    inputs = dict.fromkeys([*spec.inputs, *(path for other in reliance.specs for path in other.inputs)])
    blind = dict.fromkeys([*spec.blind_files, *(path for other in reliance.specs for path in other.blind_files)])
    mixed = (*spec.partly_blind_files, *(path for other in reliance.specs for path in other.partly_blind_files))
    notes = (*spec.notes, *reliance.notes)
    return replace(
        spec, reliance=reliance, inputs=tuple(inputs), blind_files=tuple(blind), partly_blind_files=mixed, notes=notes
    )


def asimov_values(
    item: Item, given: Mapping[str, float], parameters: Mapping[str, Parameter], names: Namespace
) -> dict[str, float]:
    """Those of another spec's fit, for the parameters that it shares with this one and that are not `given`."""
    result, reference = earlier_result(item, "fit", names), reference_in(item)
    shared = [(p, i, key) for p in parameters.values() for i, key in enumerate(p.entry_names) if key in result.values]
    values = {
        key: chosen_value(key, choices, Item(result.choices[key], item.place, key), Scope(names))
        for key, parameter in parameters.items()
        if (choices := parameter.choices) and key in result.choices and key not in given
    }
    if not (shared or values):
        raise item.mistake(f"the fit {reference} has none of this spec's parameters")
    for parameter, index, key in shared:
        if key not in given:
            values[key] = result.values[key]
            if np.isnan(values[key]):
                message = f"the fit {reference} gives no value for '{key}': {result.without_error[key]}"
                raise item.mistake(message, "give one under 'asimov'")
            check_within_bounds(parameter, np.array([values[key]]), item, "the fitted value", index)
    return values
