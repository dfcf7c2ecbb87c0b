"""Reads `plots`, and checks the labels and colours that figures use."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from likespec.problems import Problems, suggest
from likespec.spec.items import Attempts, Item, counted
from likespec.spec.mathtext import flaw_of
from likespec.spec.patterns import named_by
from likespec.spec.plot_records import Plots, Spectrum, Wording
from likespec.spec.source.layout import SPEC_LAYOUT
from likespec.spec.types import ROLES, Spec

_HEX = re.compile(r"#([0-9a-fA-F]{3}|[0-9a-fA-F]{6})")
_AS_WRITTEN = ("experiment", "status", "lumi", "energy", "lower", "prefit")


def check_appearance(root: Item, problems: Problems) -> None:
    """`root` is the spec before its components take the labels of their samples, so that each is found as written."""
    for entry in _styled_entries(root):
        label, color = entry["label"], entry["color"]
        if isinstance(label.value, str) and "$" in label.value and (flaw := flaw_of(label.value)):
            hint = r"write \$ for a dollar sign that is meant as one"
            problems.add(label.place, f"what this label has between dollar signs is not valid mathtext: {flaw}", hint)
        if isinstance(color.value, str) and not _HEX.fullmatch(color.value):
            from matplotlib.colors import CSS4_COLORS, TABLEAU_COLORS

            if color.value not in (known := CSS4_COLORS | TABLEAU_COLORS):
                hint = suggest(color.value, known) or 'give a CSS name such as teal, or "#3f90da" in quotes'
                problems.add(color.place, f"unknown colour '{color.value[:40]}'", hint)


def _styled_entries(root: Item) -> Iterator[Item]:
    inner = (channel[key] for channel in root["channels"] for key in (*ROLES, "samples"))
    for section in (*(root[key] for key in SPEC_LAYOUT), root["plots"]["axes"], *inner):
        for name, entry in section.value.items() if isinstance(section.value, dict) else ():
            if isinstance(entry, dict) and ("label" in entry or "color" in entry):
                yield section[name]


def read_plots(root: Item, spec: Spec) -> Plots:
    """`spec` is whole but for this."""
    section = root["plots"]
    wordings: dict[str, Any] = {"definitions": _wordings(root["define"]), "inferences": _wordings(root["inferences"])}
    if not section:
        return Plots(**wordings)
    entries = [name for parameter in spec.parameters.values() for name in parameter.entry_names]
    nuisances = [name for name, parameter in spec.parameters.items() if parameter.constraint]
    with Attempts() as attempt:
        log = attempt(_flag_or_names, section["log"], spec.channels, "channel")
        systematics = attempt(_flag_or_names, section["systematics"], nuisances, "nuisance")
        known = dict.fromkeys([*spec.parameters, *entries, *spec.definitions])
        forest = [attempt(_named, item, known, "parameter or definition") or () for item in section["forest"]]
        for axis in section["axes"]:
            attempt(_check_axis, axis, root, spec, known)
        return Plots(
            **{key: section[key].value for key in _AS_WRITTEN if section[key]},
            **wordings,
            log=log,
            systematics=systematics or False,
            forest=tuple(dict.fromkeys(name for names in forest for name in names)) if section["forest"] else None,
            spectra={item.key: attempt(_spectrum, item, spec) for item in section["spectra"]},
            axes=_wordings(section["axes"]),
        )


def _wordings(section: Item) -> dict[str, Wording]:
    return {
        entry.key: Wording(label=entry["label"].value, unit=entry["unit"].value, log=entry["log"].value)
        for entry in section
        if entry.is_mapping
    }


def _flag_or_names(item: Item, names: Collection[str], sort: str) -> Any:
    if not item.is_list:
        return item.value
    with Attempts() as attempt:
        return frozenset(name for entry in item for name in attempt(_named, entry, names, sort) or ())


def _named(item: Item, names: Collection[str], sort: str) -> list[str]:
    """A `$(...)` may have given a number."""
    return named_by(Item(str(item.value), item.parent, item.key), names, sort)


def _check_axis(axis: Item, root: Item, spec: Spec, quantities: Collection[str]) -> None:
    columns = (name for channel in spec.channels.values() for name in channel.column_names)
    swept = [*root.value.bindings, *(variable.key for variable in root["sweep"])]
    if axis.key not in (known := [*spec.observables, *columns, *swept, *quantities]):
        message = f"'{axis.key}' is no observable, column, parameter, definition or variable of the sweep"
        raise axis.key_mistake(message, suggest(axis.key, known))


def _spectrum(item: Item, spec: Spec) -> Spectrum:
    sizes = {name: len(parameter.value) for name, parameter in spec.parameters.items() if parameter.is_vector}
    sizes |= {name: node.size for name, node in spec.definitions.items() if node.size}
    _require(item.key, sizes, "vector", item.key_mistake)
    if observable := item["observable"]:
        _require(observable.value, spec.observables, "observable", observable.mistake)
    edges = np.array(item["edges"].value, dtype=float)
    if len(edges) != (size := sizes[item.key]) + 1:
        found = counted(size, "entry", "entries")
        raise item["edges"].mistake(f"'{item.key}' has {found}, so it needs {size + 1} edges, not {len(edges)}")
    if not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise item["edges"].mistake("the edges must be finite and rising")
    return Spectrum(edges=edges, observable=observable.value, per_width=bool(item["per_width"].value))


def _require(name: str, names: Collection[str], sort: str, refuse: Callable[..., Exception]) -> None:
    if name not in names:
        raise refuse(f"unknown {sort} '{name}'", suggest(name, names))
