"""A validator's errors, put in words for someone who has never seen the schema.

A schema's `title` says what a value must be ("a list of names"), its `x-hint` how to put a mistake right, and its
`x-message` replaces the whole message.
"""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from jsonschema_rs import ValidationError

from likespec.documents import key_place_of, place_of
from likespec.problems import Place, Problem, did_you_mean, suggest
from likespec.spec.source.key_hints import at_another_level, by_another_word

KeyPath = tuple[str | int, ...]

_MAX_ERRORS = 200
_MAX_QUOTED = 40
_TYPE_WORDS = {"object": "a mapping", "array": "a list", "string": "text", "number": "a number"}
# Once a key is misspelt, these complaints about its mapping only say the same again.
_ABOUT_KEYS = {"required", "dependentRequired", "oneOf", "anyOf", "minProperties", "maxProperties"}


@dataclass(frozen=True, slots=True)
class Fault:
    path: KeyPath
    problem: Problem


@dataclass(frozen=True, slots=True)
class _Subject:
    """The value that an error is about."""

    value: Any
    name: str
    place: Place
    key_place: Place


def explain(
    errors: Iterable[ValidationError], schema: dict[str, Any], document: Any, place: Place, name: str
) -> list[Fault]:
    """One fault for each mistake in `document`, which is called `name`."""
    by_path: dict[KeyPath, list[ValidationError]] = {}
    for error in errors:
        by_path.setdefault(tuple(error.instance_path), []).append(error)
    faults: list[Fault] = []
    for count, (path, found) in enumerate(by_path.items()):
        subject = _find(_Subject(document, name, place, place), path)
        for error in _causes(found, subject):
            *steps, keyword = error.schema_path
            rule: Any = schema
            for step in steps:
                rule = rule[step]
            if keyword == "additionalProperties":
                faults += islice(_unknown_keys(rule, subject, path, _outer_keys(schema, error)), _MAX_ERRORS)
            else:
                faults.append(Fault(path, _problem(str(keyword), rule, subject)))
        if count == _MAX_ERRORS:
            # A fault of the whole document ends the checks: the entries at fault are no longer all known.
            faults.append(Fault((), Problem(subject.place, "there are more mistakes, which are not shown")))
            break
    return list(dict.fromkeys(faults))


def _find(subject: _Subject, path: KeyPath) -> _Subject:
    for key in path:
        parent = subject.value
        name = f"'{key}'" if isinstance(key, str) else f"item {key + 1} of {subject.name}"
        places = place_of(parent, key, subject.place), key_place_of(parent, key, subject.place)
        subject = _Subject(parent[key], name, *places)
    return subject


def _causes(errors: list[ValidationError], subject: _Subject) -> list[ValidationError]:
    """Of several errors about one value, those that do not follow from another."""
    by_keyword = {error.schema_path[-1]: error for error in errors}
    if "type" in by_keyword or not isinstance(subject.value, dict):
        return [by_keyword.get("type", errors[0])]
    if "additionalProperties" in by_keyword:
        return [error for error in errors if error.schema_path[-1] not in _ABOUT_KEYS]
    return errors


def _outer_keys(schema: dict[str, Any], error: ValidationError) -> Collection[str]:
    """The keys that are valid beside the mapping at fault, or beside the section in which it is an entry."""
    rule: Any = schema
    outer: Collection[str] = ()
    for step in error.evaluation_path[:-1]:
        rule = schema["$defs"][rule[step].rpartition("/")[2]] if step == "$ref" else rule[step]
        outer = rule if step == "properties" else outer
    return outer


def _unknown_keys(rule: dict[str, Any], subject: _Subject, path: KeyPath, outer: Collection[str]) -> Iterator[Fault]:
    valid = rule["properties"]
    unused = [key for key in valid if key not in subject.value]
    kind = valid.get("kind", {}).get("const")
    owner = f"{subject.name}, whose kind is {kind}" if kind else subject.name
    for key in subject.value:
        if key not in valid:
            moved = at_another_level(key, valid, outer, subject.name)
            hint = by_another_word(key, unused) or moved or suggest(key, unused)
            hint = hint or (f"choose from {', '.join(unused)}" if unused else None)
            place = key_place_of(subject.value, key, subject.place)
            yield Fault((*path, key), Problem(place, f"unknown key '{key}' in {owner}", hint))


def _problem(keyword: str, rule: dict[str, Any], subject: _Subject) -> Problem:
    name, value, hint = subject.name, subject.value, rule.get("x-hint")
    if "x-message" in rule:
        return Problem(subject.place, rule["x-message"].replace("{subject}", name), hint)
    match keyword:
        case "required":
            missing = [key for key in rule[keyword] if key not in value]
            choices = rule.get("properties", {}).get(missing[0], {}).get("enum")
            hint = f"choose from {', '.join(choices)}" if choices else None if "properties" in rule else hint
            return Problem(subject.key_place, f"{name} needs {_listed(missing, 'and')}", hint)
        case "dependentRequired":
            needs = ((key, other) for key, others in rule[keyword].items() for other in others)
            key, other = next((key, other) for key, other in needs if key in value and other not in value)
            return Problem(key_place_of(value, key, subject.place), f"'{key}' needs '{other}' beside it")
        case "oneOf" | "anyOf":
            keys = [key for option in rule[keyword] for key in option.get("required", ())]
            return _choice_of_keys(keys, subject, rule)
        case "enum" if isinstance(value, str):
            hint = by_another_word(value, rule[keyword]) or suggest(value, rule[keyword])
            hint = hint or f"choose from {', '.join(rule[keyword])}"
            return Problem(subject.place, f"{name} cannot be {_described(value)}", hint)
        case "uniqueItems":
            return Problem(subject.place, f"{name} lists the same name twice")
        case "minItems" | "minProperties" | "minLength" if len(value) == 0:
            hint = f"it must be {_expected(rule)}" if "title" in rule else None
            return Problem(subject.place, f"{name} is empty", hint)
    return Problem(subject.place, f"{name} must be {_expected(rule)}, not {_described(value)}", _hint(rule, value))


def _choice_of_keys(keys: list[str], subject: _Subject, rule: dict[str, Any]) -> Problem:
    given = [key for key in subject.value if key in keys]
    if len(given) > 1:
        place = key_place_of(subject.value, given[1], subject.place)
        return Problem(place, f"{subject.name} has {_listed(given, 'and')}, but can have only one of them")
    hint = None if "properties" in rule else rule.get("x-hint")
    return Problem(subject.key_place, f"{subject.name} needs {_listed(keys, 'or')}", hint)


def _hint(rule: dict[str, Any], value: Any) -> str | None:
    if isinstance(value, str) and re.fullmatch(r"\w+(:\S|\s*=).*", value) and "properties" in rule:
        return "a key is followed by a colon and a space"
    if "x-hint" in rule:
        return rule["x-hint"]
    if rule.get("type") == "object" and value is None:
        return "indent its entries below it, or remove it"
    if rule.get("type") == "object" and isinstance(value, list) and not rule.get("properties"):
        return "write each entry as 'name: ...', without dashes or [...]"
    if rule.get("type") == "array" and isinstance(value, str | dict) and "maxItems" not in rule:
        return "put it in [...]"
    if "const" in rule and value == str(rule["const"]):
        return "leave out the quotes"
    if rule.get("type") == "string" and isinstance(value, int | float):
        return "put it in quotes"
    if isinstance(value, str) and "pattern" in rule and "properties" in rule and value not in rule["properties"]:
        return by_another_word(value, rule["properties"]) or did_you_mean(value, rule["properties"])
    if isinstance(value, str) and value in rule.get("properties", ()):
        needed = rule["properties"][value].get("required")
        return f"write {{{value}: {{{', '.join(f'{key}: ...' for key in needed)}}}}}" if needed else None
    return None


def _expected(rule: dict[str, Any]) -> str:
    if "title" in rule:
        return rule["title"]
    if "enum" in rule:
        return _listed(rule["enum"], "or")
    types = rule.get("type", [])
    words = [_TYPE_WORDS.get(name, f"of type {name}") for name in ([types] if isinstance(types, str) else types)]
    if rule.get("required") and words == ["a mapping"]:
        return f"a mapping with {_listed(rule['required'], 'and')}"
    return " or ".join(words) or "something else"


def _described(value: Any) -> str:
    if value is None:
        return "empty"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return repr(value if len(value) <= _MAX_QUOTED else value[:_MAX_QUOTED] + "...")
    if isinstance(value, int | float | np.number):
        return "NaN" if math.isnan(value) else str(value)
    if isinstance(value, list | np.ndarray):
        return f"a list of {len(value)} item{'' if len(value) == 1 else 's'}"
    return "a mapping" if isinstance(value, dict) else f"a Python {type(value).__name__}"


def _listed(names: Sequence[str], conjunction: str) -> str:
    *rest, last = (f"'{name}'" for name in names)
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last
