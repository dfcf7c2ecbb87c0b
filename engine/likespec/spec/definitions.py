"""The entries of `define`: their order, their cycles and their values."""

from collections.abc import Mapping
from functools import partial
from graphlib import CycleError, TopologicalSorter

import numpy as np

from likespec.expressions import Node, constant, evaluate, is_text
from likespec.expressions.complexes import by_parts
from likespec.expressions.graph import topological
from likespec.problems import Place, Problems, suggest
from likespec.spec.functions import argument_names, function_name, is_signature, read_curve
from likespec.spec.items import Item, check_flood, require
from likespec.spec.namespace import (
    COMPLEX,
    DEFINITION,
    OBSERVABLE,
    PARAMETER,
    WRITTEN,
    Definition,
    FunctionName,
    Mention,
    Namespace,
    mentions_in,
)
from likespec.spec.scope import Scope
from likespec.spec.types import Function

_MOST_CYCLES = 10  # each one costs a pass over all definitions
_MOST_NAMED = 10  # steps of a cycle, so that its message stays one line


def order_definitions(section: Item, names: Namespace, problems: Problems) -> None:
    """Enter the definitions in the namespace, each after those that it needs, without building them."""
    entries, arguments = _entries(section, names, problems)
    items = {name: entry["value"] or entry for name, entry in entries.items()}
    mentions = {name: _mentions(item, frozenset(arguments.get(name, ()))) for name, item in items.items()}
    named = {name: tuple(other for other, _ in mentions[name] if other in items) for name in items}

    def is_plain(name: str) -> bool:
        return name in names.definitions and name not in arguments

    def inside(mention: Mention) -> list[Mention]:
        """In an integral or a function a definition stands for its text, in which bound names hide others."""
        name, bound = mention
        text = mentions[name] if bound and is_plain(name) and name not in names.broken else []
        return [(other, bound | inner) for other, inner in text if other not in bound]

    for name in _in_order(named, entries, names, problems):
        if items[name]["interpolate"]:  # its names are those of constants and of its own columns
            names.definitions[name] = Definition(item=items[name], arguments=arguments[name])
            continue
        needs = tuple(other for other, bound in mentions[name] if is_plain(other) and not bound)
        sorts = {other: names.sorts.get(other, []) for other, _ in topological(mentions[name], inside)}
        called = (other for other in sorts if other in arguments and other in names.definitions)
        needed = [names.definitions[other] for other in (*needs, *called)]
        parameters = [other for other in sorts if PARAMETER in sorts[other]] + [d.parameter for d in needed]
        observables = frozenset(other for other in sorts if sorts[other] == [OBSERVABLE])
        has_columns = any(not _is_declared(other, names) for other in sorts)
        names.definitions[name] = Definition(
            item=items[name],
            mentions=tuple(sorts),
            needs=needs,
            parameter=next(filter(None, parameters), None),
            observables=observables.union(*(d.observables for d in needed)),
            is_local=has_columns or bool(observables) or any(d.is_local for d in needed),
            arguments=arguments.get(name, ()),
        )


def _entries(section: Item, names: Namespace, problems: Problems) -> tuple[dict[str, Item], dict[str, tuple[str, ...]]]:
    """By name, and the arguments of those that are functions."""
    entries: dict[str, Item] = {}
    arguments: dict[str, tuple[str, ...]] = {}
    for entry in section:
        name = FunctionName(function_name(entry.key)) if is_signature(entry.key) else entry.key
        with names.or_broken(problems, name):
            if is_signature(entry.key):
                if name in entries or str(name) in names.python:
                    other = f"as {entries[name].key}" if name in entries else "in Python"
                    raise entry.key_mistake(f"the function '{name}' is also defined {other}", "rename one of them")
                entries[name], arguments[name] = entry, argument_names(entry.intact())
            elif entry["interpolate"]:
                raise entry.key_mistake("an interpolated table is a function", f"name its argument: {name}(x)")
            elif names.sorts[name] == [DEFINITION]:
                entries[name] = entry
    return entries, arguments


def _is_declared(name: str, names: Namespace) -> bool:
    return (
        name in names.sorts
        or isinstance(name, FunctionName)
        or ("." in name and name.partition(".")[0] in names.tables)
    )


def _mentions(item: Item, arguments: frozenset[str]) -> list[Mention]:
    parts = [item["interpolate"][key] for key in ("x", "y", "where")] if item["interpolate"] else [item]
    entries = (entry for part in parts if not isinstance(part.value, np.ndarray) for entry in part.each())
    texts = (entry for entry in entries if isinstance(entry.value, str))
    found = (m for text in texts for m in mentions_in(text.value) if m[0] not in text.bindings)
    hidden = frozenset() if item["interpolate"] else arguments
    return list(dict.fromkeys((name, bound | hidden) for name, bound in found if name not in hidden))


def _in_order(
    needs: dict[str, tuple[str, ...]], entries: Mapping[str, Item], names: Namespace, problems: Problems
) -> list[str]:
    needs = dict(needs)
    for _ in range(_MOST_CYCLES):
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            shown = cycle if len(cycle) <= _MOST_NAMED else [*cycle[: _MOST_NAMED - 2], "...", cycle[-1]]
            problems.add(entries[cycle[0]].key_place, f"'{cycle[0]}' is defined by itself: {' -> '.join(shown)}")
            needs.update(dict.fromkeys(cycle, ()))
            names.broken.update(cycle)
    names.broken.update(needs)
    return []


def build_definitions(names: Namespace, settings: Mapping[str, Item], problems: Problems, *, varying: bool) -> None:
    """Build the constant definitions, or else those that need the parameters. Local ones wait for a channel."""
    scope = Scope(names)
    for name, definition in names.definitions.items():
        if name in names.broken or (definition.parameter is not None) != varying:
            continue
        with names.or_broken(problems, name):
            if definition.item["interpolate"]:
                build = partial(read_curve, definition.item, names)
                names.meanings[name] = names.reuse(("definition", name), definition.item, build)
            elif definition.is_local or definition.arguments:
                names.meanings[name] = _local_meaning(name, names)
            else:
                names.meanings[name] = names.nodes[name] = _built(name, scope, None if varying else settings.get(name))


def _built(name: str, scope: Scope, setting: Item | None) -> Node:
    item = scope.names.definitions[name].item

    def computed(node: Node) -> Node:
        if node.symbols or is_text(node):
            return node
        values = evaluate(node)
        require(item, values, ~np.isnan(values), f"'{name}' must be a number")
        return constant(values)

    node = scope.names.reuse(("definition", name), item, lambda: by_parts(computed, scope.real_or_complex(item)))
    if setting is None:
        return node
    scope.names.replaced.add(name)
    values = scope.constants(setting, "a setting")
    if values.ndim and len(values) != node.size:
        raise setting.mistake(f"'{name}' has {node.size or 1} entries, but {len(values)} values are given")
    return constant(values[()] if node.size is None else np.broadcast_to(values, node.size))


def _local_meaning(name: str, names: Namespace) -> object:
    item = names.definitions[name].item

    def build() -> object:
        for other in names.definitions[name].mentions:
            names.meaning(other)
            names.meaning(("table", other.partition(".")[0]))
        return object()

    outer, names.uses = names.uses, {}  # this is no use of the definitions that it names
    try:
        return names.reuse(("definition", name), item, build)
    finally:
        names.uses = outer


def _texts(item: Item) -> list[Item]:
    return [entry for entry in item.each() if isinstance(entry.value, str)]


def functions_of(names: Namespace) -> dict[str, Function]:
    """The functions and the complex definitions, which have no graph of their own, for people to read."""
    found = {}
    for name, definition in names.definitions.items():
        item, meaning = definition.item, names.meanings.get(name)
        if item["interpolate"] and meaning:
            table = {key: getattr(meaning, key) for key in ("x", "y", "method", "clamp")}
            found[f"{name}()"] = Function(place=item.key_place, arguments=definition.arguments, table=table)
        elif definition.arguments or (COMPLEX, name) in names.uses:
            text = ", ".join(" ".join(str(entry.value).split()) for entry in item.each())
            formula, key = f"[{text}]" if item.is_list else text, f"{name}()" if definition.arguments else name
            found[key] = Function(place=item.key_place, arguments=definition.arguments, formula=formula)
    for name, function in names.python.items():
        if FunctionName(name) in names.uses:
            found[f"{name}()"] = Function(place=Place("functions"), arguments=("…",), python=function.origin())
    return found


def written_forms(names: Namespace) -> dict[Node, Node]:
    return {key[1]: key[2] for key in names.uses if isinstance(key, tuple) and key[0] == WRITTEN}


def check_unused(names: Namespace, problems: Problems, *, columns_known: bool) -> None:
    """A local definition that no channel uses is checked as far as it can be without one."""
    columns = [key[1] for key in names.uses if isinstance(key, tuple) and key[0] == "column"]
    folded = {column.strip().casefold() for column in columns}
    with_columns: set[str] = set()
    scope = Scope(names, tuple(names.observables))
    unused = {name for name, d in names.definitions.items() if (d.is_local or d.arguments) and name not in names.uses}
    # One that stands in another's integral is checked there.
    unused -= {other for d in names.definitions.values() for other in d.mentions if other not in d.needs}
    for name, definition in names.definitions.items():
        unknown = [other for other in definition.mentions if not _is_declared(other, names)] if unused else []
        is_column = [other.casefold() in folded or not columns_known for other in unknown]
        if any(is_column) or not with_columns.isdisjoint(definition.needs):
            with_columns.add(name)
        if name not in unused or name in names.broken:
            continue
        if definition.arguments and all(is_column):
            for text in _texts(definition.item):
                with problems.collecting():
                    scope.check_syntax(text)
        elif name not in with_columns and not definition.arguments:
            with problems.collecting():
                scope.real_or_complex(definition.item)
        elif not all(is_column):
            stray = unknown[is_column.index(False)]
            problems.add(definition.item.place, f"unknown name '{stray}'", suggest(stray, [*names.sorts, *columns]))
        check_flood(problems)
