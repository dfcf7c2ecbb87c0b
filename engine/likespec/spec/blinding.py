"""`blind`: which bins, events and parameters it hides, and in which files hidden data lie."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from likespec.arrays import Mask
from likespec.expressions.graph import topological
from likespec.spec.binning import edge_slack
from likespec.spec.choices import uses_of
from likespec.spec.components import stat_name, stat_parameter
from likespec.spec.files import unread_paths
from likespec.spec.items import Attempts, Item, counted, require
from likespec.spec.namespace import Namespace, names_in
from likespec.spec.scope import Scope
from likespec.spec.types import BinomialChannel, Channel, CountedChannel, Definitions, GaussianChannel, Observable, Spec

_YAML = (".yaml", ".yml")
_TABLE_KINDS = (GaussianChannel.kind, BinomialChannel.kind)


def is_wholly_blind(channel: Item) -> bool:
    return bool(channel["blind"].value) and not channel["blind"].is_mapping


def parameter_names(part: object) -> set[str]:
    """All that a channel, or any part of a model, depends on. Those of observables and columns are among them."""
    nodes, entries = uses_of(part)
    return {free.name for node in nodes for free in node.symbols}.union(entries, (e.partition("[")[0] for e in entries))


def blind_bins(entry: Item, channel: CountedChannel, scope: Scope) -> Mask:
    """Those that any of the keys under `blind` takes. `channel` has no data yet."""
    item, size = entry["blind"], channel.bin_count or 1
    hidden = np.zeros(size, dtype=bool)
    with Attempts() as attempt:
        for key, taken in (("bins", _listed), ("range", _overlapped), ("above", _signal_rich)):
            if item[key] and (found := attempt(taken, item[key], channel, scope)) is not None:
                hidden |= found
    return hidden & channel.fitted_bins


def _listed(item: Item, channel: CountedChannel, scope: Scope) -> Mask:
    numbers, size = np.atleast_1d(scope.constants(item, "'bins'")), channel.bin_count or 1
    if not len(numbers):
        raise item.mistake("this list is empty, so it would hide no bin", "remove 'blind' to open the channel")
    rule = f"the channel '{channel.name}' has {counted(size, 'bin')}, which are counted from 0 to {size - 1}"
    require(item, numbers, np.isin(numbers, np.arange(size)), rule)
    return np.isin(np.arange(size), numbers)


def _overlapped(item: Item, channel: CountedChannel, scope: Scope) -> Mask:
    edges = channel.edges
    if edges is None:
        raise item.key_mistake("a blind 'range' needs bin edges along one observable", "list the 'bins' to hide")
    (low, high), slack = scope.interval(item, infinite=True), edge_slack(edges)
    slack = min(slack, (high - low) / 2)
    overlaps = (edges[:-1] < high - slack) & (edges[1:] > low + slack)
    if not overlaps.any():
        raise item.mistake(f"this range hides nothing, since the bins run from {edges[0]:.10g} to {edges[-1]:.10g}")
    return overlaps


def _signal_rich(item: Item, channel: CountedChannel, scope: Scope) -> Mask:
    """At the values that the spec has written down, so that `--set` cannot open a bin."""
    threshold, names = _share(item, scope), scope.names
    if names.replaced:
        message = f"setting '{min(names.replaced)}' could change which bins 'above' hides"
        raise item.key_mistake(message, "change it in the spec, or list the 'bins' to hide")
    if not any(component.role == "signal" for component in channel.components):
        return np.zeros(channel.bin_count or 1, dtype=bool)
    if names.nominal_counts is None:
        return np.ones(channel.bin_count or 1, dtype=bool)
    used = parameter_names(channel)
    parameters = [names.meaning(("unset", name)) for name in names.parameters if name in used]
    if pooled := tuple(component for component in channel.components if component.errors is not None):
        parameters = [p for p in parameters if p.name != stat_name(channel.name)]
        parameters.append(stat_parameter(item.ancestor(2), pooled, scope))
    signal, background = names.nominal_counts(channel, parameters)
    if not signal.any():
        message = f"the signal of '{channel.name}' is 0 at the spec's values, so 'above' would hide nothing"
        raise item.key_mistake(message, "start its strength at the value to look for, or list the 'bins' to hide")
    return (signal != 0) & ~(np.abs(signal) <= threshold * background)


def _share(item: Item, scope: Scope) -> float:
    text = item.value.strip() if isinstance(item.value, str) else ""
    if text.endswith("%"):
        share = scope.number(Item(text[:-1], item.parent, item.key), "'above'") / 100
    else:
        share = scope.number(item, "'above'")
        require(item, share, share <= 1, "without '%', 'above' is a fraction of at most 1", "write 5% or 0.05")
    require(item, share, share >= 0, "'above' cannot be negative")
    return share


def blind_window(entry: Item, observables: tuple[Observable, ...], scope: Scope) -> tuple[float, float]:
    """The closed range in which an unbinned channel's events are hidden."""
    item = entry["blind"]
    for key in ("bins", "above"):
        if item[key]:
            raise item[key].key_mistake(f"'{key}' hides bins, but this channel has none", "give a 'range' to hide")
    if len(observables) > 1 or observables[0].values or entry["given"] or entry["normalise_on"]:
        needs = "one continuous observable, and neither 'given' nor 'normalise_on'"
        raise item["range"].key_mistake(f"a blind 'range' needs a channel with {needs}", "write 'blind: true'")
    (low, high), (x,) = scope.interval(item["range"], infinite=True), observables
    if high <= x.lower or low >= x.upper:
        message = f"this range hides nothing, since '{x.name}' runs from {x.lower:.10g} to {x.upper:.10g}"
        raise item["range"].mistake(message)
    return low, high


def without_traces(spec: Spec, channels: Item, names: Namespace) -> Spec:
    """Without what else tells of hidden data: their files' bytes, their definitions, and totals that hold them."""
    hiding = {name: channels[name] for name, channel in spec.channels.items() if channel.hides_data}
    if not (hiding or names.files.hiding):
        return spec
    holders: dict[Path, list[Channel]] = {}
    for name, entry in hiding.items():
        for path in data_files(entry):
            holders.setdefault(path, []).append(spec.channels[name])
    written = [item for name, entry in hiding.items() for item in _written_data(entry, spec.channels[name])]
    mixed = dict.fromkeys(path for item in written for path in _origins(item, spec.inputs))
    for path, users in holders.items():
        if any(not user.blind or (path in spec.inputs and not user.reads_blind_file) for user in users):
            mixed[path] = None
    outer = names.files.hiding - {path.resolve() for path in holders}  # those of a spec that rests on this one
    mixed |= dict.fromkeys(path for path in spec.inputs if outer and path.resolve() in outer)
    hiders: dict[Path, list[Channel]] = {}  # under any spelling
    for path, users in holders.items():
        hiders.setdefault(path.resolve(), []).extend(users)

    def recounted(channel: Channel) -> Channel:
        """The events that it leaves out may be the ones that another channel hides."""
        files = data_files(channels[channel.name]) if channel.left_out else []
        users = (user for path in files for user in hiders.get(path.resolve(), ()))
        is_shared = any(user is not channel for user in users) or any(path.resolve() in outer for path in files)
        return replace(channel, left_out=0) if is_shared else channel

    secret = topological(_names_in(item.value for item in written), lambda name: _mentions(name, names))
    return replace(
        spec,
        channels={name: recounted(channel) for name, channel in spec.channels.items()},
        definitions=Definitions((n, node) for n, node in spec.definitions.items() if node.symbols or n not in secret),
        inputs=tuple(dict.fromkeys([*spec.inputs, *holders])),
        blind_files=tuple(path for path in holders if path not in mixed),
        partly_blind_files=tuple(mixed),
    )


def hiding_files(channels: Item) -> Iterator[Path]:
    """Those whose rows may be hidden, judged before any is read. A blind table hides only its column of outcomes."""
    for entry in channels:
        if isinstance(entry.value, Mapping) and entry["blind"].value and entry["kind"].value not in _TABLE_KINDS:
            yield from data_files(entry)


def data_files(entry: Item, key: str = "data") -> list[Path]:
    file = entry[key]["file"]
    return list(filter(os.path.exists, unread_paths(file))) if file else []


def _written_data(entry: Item, channel: Channel) -> Iterator[Item]:
    """The data that have no file of their own."""
    data, outcome = entry["data"], entry[channel.outcome]
    yield from filter(
        None, [outcome if outcome.is_list or not data else None, data["columns"] if data.is_mapping else data]
    )


def _origins(item: Item, inputs: Iterable[Path]) -> Iterator[Path]:
    """The spec in which they are plain numbers, or else any of the inputs."""
    path = Path(item.place.file)
    is_plain = path.suffix.lower() in _YAML and not item.bindings and _is_literal(item.value)
    return (known for known in inputs if known == path or not is_plain)


def _names_in(values: Iterable[object]) -> list[str]:
    texts = (part for value in values for part in (value if isinstance(value, list) else [value]))
    return [name for text in texts if isinstance(text, str) for name in names_in(text)]


def _mentions(name: str, names: Namespace) -> tuple[str, ...]:
    return names.definitions[name].mentions if name in names.definitions else ()


def _is_literal(value: object) -> bool:
    if isinstance(value, Mapping | list):
        return all(map(_is_literal, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, int | float)
