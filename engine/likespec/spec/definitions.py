"""The entries of `define`: their order, their cycles and their values."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np

from likespec.expressions import Node, constant, evaluate, is_text
from likespec.expressions.complexes import by_parts
from likespec.expressions.graph import topological
from likespec.problems import Problems, suggest
from likespec.spec.items import Item, check_flood, require
from likespec.spec.namespace import DEFINITION, OBSERVABLE, PARAMETER, Definition, Mention, Namespace, mentions_in
from likespec.spec.scope import Scope

_MOST_CYCLES = 10  # each one costs a pass over all definitions
_MOST_NAMED = 10  # steps of a cycle, so that its message stays one line


def order_definitions(section: Item, names: Namespace, problems: Problems) -> None:
    """Enter the definitions in the namespace, each after those that it needs, without building them."""
    items = {entry.key: entry["value"] if entry.is_mapping else entry for entry in section}
    items = {name: item for name, item in items.items() if names.sorts[name] == [DEFINITION]}
    mentions = {name: _mentions(item) for name, item in items.items()}
    named = {name: tuple(other for other, _ in mentions[name] if other in items) for name in items}

    def inside(mention: Mention) -> list[Mention]:
        """In an integral a definition stands for its text, in which the variable hides its namesakes."""
        name, bound = mention
        text = mentions[name] if bound and name in names.definitions and name not in names.broken else []
        return [(other, bound | inner) for other, inner in text if other not in bound]

    for name in _in_order(named, section, names, problems):
        needs = tuple(other for other, bound in mentions[name] if other in names.definitions and not bound)
        needed = [names.definitions[other] for other in needs]
        sorts = {other: names.sorts.get(other, []) for other, _ in topological(mentions[name], inside)}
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
        )


def _is_declared(name: str, names: Namespace) -> bool:
    return name in names.sorts or ("." in name and name.partition(".")[0] in names.tables)


def _mentions(item: Item) -> list[Mention]:
    entries = [] if isinstance(item.value, np.ndarray) else item.each()
    texts = (entry for entry in entries if isinstance(entry.value, str))
    return list(dict.fromkeys(m for text in texts for m in mentions_in(text.value) if m[0] not in text.bindings))


def _in_order(needs: dict[str, tuple[str, ...]], section: Item, names: Namespace, problems: Problems) -> list[str]:
    needs = dict(needs)
    for _ in range(_MOST_CYCLES):
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            shown = cycle if len(cycle) <= _MOST_NAMED else [*cycle[: _MOST_NAMED - 2], "...", cycle[-1]]
            problems.add(section[cycle[0]].key_place, f"'{cycle[0]}' is defined by itself: {' -> '.join(shown)}")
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
            if definition.is_local:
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


def check_unused(names: Namespace, problems: Problems, *, columns_known: bool) -> None:
    """A local definition that no channel uses is checked as far as it can be without one."""
    columns = [key[1] for key in names.uses if isinstance(key, tuple) and key[0] == "column"]
    folded = {column.strip().casefold() for column in columns}
    with_columns: set[str] = set()
    scope = Scope(names, tuple(names.observables))
    unused = {name for name, d in names.definitions.items() if d.is_local and name not in names.uses}
    # One that stands in another's integral is checked there.
    unused -= {other for d in names.definitions.values() for other in d.mentions if other not in d.needs}
    for name, definition in names.definitions.items():
        unknown = [other for other in definition.mentions if not _is_declared(other, names)] if unused else []
        is_column = [other.casefold() in folded or not columns_known for other in unknown]
        if any(is_column) or not with_columns.isdisjoint(definition.needs):
            with_columns.add(name)
        if name not in unused or name in names.broken:
            continue
        if name not in with_columns:
            with problems.collecting():
                scope.real_or_complex(definition.item)
        elif not all(is_column):
            stray = unknown[is_column.index(False)]
            problems.add(definition.item.place, f"unknown name '{stray}'", suggest(stray, [*names.sorts, *columns]))
        check_flood(problems)
