"""Discrete parameters: their choices, the shape `choose`, and a part of a spec as it is under some choices."""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from likespec.expressions import Node, constant, substitute, symbol
from likespec.expressions.graph import ZERO
from likespec.problems import Place, suggest
from likespec.spec.items import AlreadyReported, Attempts, Item, attempt_each, require
from likespec.spec.limits import MAX_COMBINATIONS, check_count
from likespec.spec.scope import Scope
from likespec.spec.types import Choices, Component, Modifier, Parameter, Shape

CHOOSE = "choose"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

Part = TypeVar("Part")


def build_discrete(entry: Item, scope: Scope) -> Parameter:
    """Its value is the chosen number, or the position of the chosen name."""
    written = entry["choices"]
    for key in filter(entry.__getitem__, ("min", "max", "size")):
        raise entry[key].key_mistake(f"'{entry.key}' has choices, so it takes no '{key}'")
    if entry["fixed"].is_list:
        raise entry["fixed"].mistake(f"'{entry.key}' is one choice, so 'fixed' is true or false")
    check_count(written, len(written.value), MAX_COMBINATIONS, "choices")
    is_numeric = any(isinstance(item.value, Real) for item in written)
    labels = tuple(map(_as_written, written))
    values = attempt_each(scope.number, written, "a choice") if is_numeric else list(range(len(labels)))
    for at, item in enumerate(written):
        if labels[at] in labels[:at] or values[at] in values[:at]:
            raise item.mistake(f"'{labels[at]}' is among the choices of '{entry.key}' already")
    penalty = scope.number(entry["penalty"], "a penalty") if entry["penalty"] else 1.0
    require(entry["penalty"], penalty, penalty >= 0, "a penalty cannot be negative")
    choices = Choices(
        labels=labels,
        values=np.array(values, dtype=float),
        is_numeric=is_numeric,
        penalty=penalty,
        is_held=bool(entry["fixed"].value),
    )
    start = chosen_value(entry.key, choices, entry["value"], scope) if entry["value"] else values[0]
    return Parameter(
        **entry.naming(),
        is_vector=False,
        value=np.array([start], dtype=float),
        lower=choices.values.min(keepdims=True),
        upper=choices.values.max(keepdims=True),
        fixed=np.ones(1, dtype=bool),
        choices=choices,
    )


def _as_written(item: Item) -> str:
    """A number keeps the digits that it has in the file."""
    place = item.place
    if isinstance(item.value, Real) and place.source and place.line and place.column:
        found = _NUMBER.match(place.source.split("\n", place.line)[place.line - 1], place.column - 1)
        if found and float(found[0]) == item.value:
            return found[0]
    return str(item.value)


def _position(choices: Choices, named: Any) -> int | None:
    text = str(named)
    if text in choices.labels:
        return choices.labels.index(text)
    is_equal = choices.values == (float(text) if choices.is_numeric and _NUMBER.fullmatch(text) else np.nan)
    return int(is_equal.argmax()) if is_equal.any() else None


def _no_choice(name: str, choices: Choices, named: Any) -> tuple[str, str]:
    hint = suggest(str(named), choices.labels) or f"its choices are {', '.join(choices.labels)}"
    return f"'{name}' has no choice '{named}'", hint


def chosen_value(name: str, choices: Choices, item: Item, scope: Scope) -> float:
    """The value of the choice that `item` names. A number may be written as an expression."""
    if item.intact().is_list:
        raise item.mistake(f"'{name}' takes one of its choices, and no list")
    at = _position(choices, item.bindings.get(item.value, item.value) if isinstance(item.value, str) else item.value)
    if at is None and choices.is_numeric:
        at = _position(choices, scope.number(item, f"the value of '{name}'"))
    if at is None:
        raise item.mistake(*_no_choice(name, choices, item.value))
    return float(choices.values[at])


def read_choose(body: Item, scope: Scope, build_part: Callable[[Item], Shape]) -> dict[str, Any]:
    """The arguments of `choose`: its `parts` are in the order of the `values` and `labels` of the parameter `by`."""
    names, name = scope.names, str(body["by"].intact().value)
    if names.is_broken(name):
        raise AlreadyReported
    parameter = names.meaning(("start", name))
    if parameter is None or (choices := parameter.choices) is None:
        hint = suggest(name, [other for other, known in names.parameters.items() if known.choices])
        message = f"'{name}' is not a parameter with choices"
        raise body["by"].mistake(message, hint or f"declare it as {name}: {{choices: [...]}}")
    parts: dict[int, Shape] = {}
    with Attempts() as attempt:
        for item in body["among"].intact():
            if (at := _position(choices, item.key)) is None:
                attempt.fail(item.key_mistake(*_no_choice(name, choices, item.key)))
            elif at in parts:
                attempt.fail(item.key_mistake(f"the choice '{choices.labels[at]}' has a shape already"))
            else:
                parts[at] = attempt(build_part, item)
    if missing := [f"'{label}'" for at, label in enumerate(choices.labels) if at not in parts]:
        raise body["among"].key_mistake(f"there is no shape for the choice {', '.join(missing)} of '{name}'")
    ordered = tuple(parts[at] for at in range(len(parts)))
    return {"by": symbol(name), "values": choices.values, "labels": choices.labels, "parts": ordered}


def with_labels(options: Any, parameters: Mapping[str, Parameter]) -> Any:
    """The options of an inference, with the choices that they name as those are written."""
    if not isinstance(options, Mapping):
        return options
    named = {key: parameters[key].choices for key in options if key in parameters}
    return {
        key: some.label(value) if (some := named.get(key)) and type(value) is float else with_labels(value, parameters)
        for key, value in options.items()
    }


def with_chosen_shapes(part: Part, values: Mapping[str, float]) -> Part:
    """With each `choose` by one of these parameters replaced by the shape of its value."""

    def chosen(shape: Any) -> Any:
        while isinstance(shape, Shape) and shape.kind == CHOOSE and (name := shape.arguments["by"].name) in values:
            picked = shape.arguments["parts"][shape.arguments["values"].tolist().index(values[name])]
            shape = replace(shape, kind=picked.kind, arguments=picked.arguments, place=picked.place)
        return shape

    return _rebuilt(part, chosen) if values else part


def under_choices(part: Part, values: Mapping[str, float]) -> Part:
    """With the chosen shapes, and with the chosen numbers in its expressions."""
    numbers = {symbol(name): constant(value) for name, value in values.items()}
    part = with_chosen_shapes(part, values)
    return with_expressions(part, lambda node: substitute(node, numbers))


def with_expressions(part: Part, change: Callable[[Node], Node]) -> Part:
    """With `change` applied to each of its expressions."""
    return _rebuilt(part, lambda node: change(node) if isinstance(node, Node) else node)


def uses_of(part: Any, is_pruned: bool = True) -> tuple[list[Node], list[str]]:
    """Its expressions, and the entries that its modifiers name. What has a yield or a fraction of 0 `is_pruned`."""
    nodes, entries, pending = list[Node](), list[str](), [part]
    while pending:
        part = pending.pop()
        if isinstance(part, Node):
            nodes.append(part)
        elif isinstance(part, Modifier):
            entries.extend(filter(None, part.nuisances))
        elif is_pruned and isinstance(part, Shape) and ZERO in (fractions := part.arguments.get("fractions", ())):
            kept = [pair for pair in zip(fractions, part.arguments["parts"], strict=True) if pair[0] is not ZERO]
            pending.append(replace(part, arguments={"summands": tuple(kept)}))
        elif not (is_pruned and isinstance(part, Component) and ZERO in (part.events, part.scale)):
            pending += _contents(part).values()
    return nodes, entries


def _contents(part: Any) -> dict[Any, Any]:
    if isinstance(part, Mapping):
        return dict(part)
    if type(part) is tuple:
        return dict(enumerate(part))
    if is_dataclass(part) and not isinstance(part, type | Place | Modifier):
        return {field.name: getattr(part, field.name) for field in fields(part)}
    return {}


def _rebuilt(part: Any, change: Callable[[Any], Any]) -> Any:
    """A record with `change` applied to all that it holds, from the top down. What does not change stays one object."""
    old = _contents(part := change(part))
    new = {key: _rebuilt(inner, change) for key, inner in old.items()}
    if all(new[key] is inner for key, inner in old.items()):
        return part
    return new if isinstance(part, Mapping) else tuple(new.values()) if type(part) is tuple else replace(part, **new)
