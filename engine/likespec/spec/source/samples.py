"""Writes out each source of a channel in full, from its sample, its channel's `where` and, for a side, its template."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from likespec.documents import BROKEN, Assembled, LocatedDict, LocatedList, key_place_of, place_of
from likespec.problems import Problems, suggest
from likespec.spec.items import Attempts, Item
from likespec.spec.source.revised import Revisions
from likespec.spec.types import ROLES

# Keys that only a source written out in full has. The last says that a side reweights the template's own events.
SAMPLE_WHERE, CHANNEL_WHERE, NOMINAL_WEIGHT = "sample.where", "channel.where", "nominal.weight"
CONDITIONS = (SAMPLE_WHERE, "where", CHANNEL_WHERE)
SIDES = ("up", "down", "envelope", "replicas")
_APPEARANCE = ("label", "color")  # which a component takes from its sample
_OF_EVENTS = ("tree", "where", "column", "weight", "counts")
# A key takes away those that cannot stand beside it.
_EXCLUDES = {
    "file": ("columns",),
    "columns": ("file", "tree", "name"),
    "sample": ("file", "columns"),
    "name": (*_OF_EVENTS, SAMPLE_WHERE),
    "counts": ("name", "column", "weight"),
    "column": ("name", "counts"),
    "tree": ("name",),
}
Keys = dict[str, Item]


def with_whole_sources(root: Item, revisions: Revisions, problems: Problems) -> Item:
    """A channel with a mistake here becomes BROKEN."""
    channels: dict[str, Any] = {}
    for channel in root["channels"]:
        if isinstance(channel.value, LocatedDict) and channel["kind"].value in ("binned", "unbinned", "counting"):
            channels[channel.key] = BROKEN
            with problems.collecting():
                channels[channel.key] = _Channel(channel, root["samples"], revisions).whole()
    if not channels:
        return root
    section = revisions.changed("channels", root["channels"].value, channels, root.place)
    return Item(revisions.changed("spec", root.value, {"channels": section}, root.place), root.place)


def _is_source(value: Any) -> bool:
    return isinstance(value, dict) and (
        "columns" in value or any(isinstance(value.get(k), str | list) for k in ("file", "sample"))
    )


class _Channel:
    def __init__(self, channel: Item, samples: Item, revisions: Revisions) -> None:
        self._channel, self._sections, self._revisions = channel, (channel["samples"], samples), revisions
        self._has_events = False

    def whole(self) -> Any:
        channel = self._channel
        with Attempts() as attempt:
            values = {key: attempt(self._part, channel[key]) for key in ("data", "normalise_on") if channel[key]}
            for role in filter(None, (channel[role] for role in ROLES)):
                values[role.key] = self._changed(role, {c.key: attempt(self._component, c) for c in role})
        if channel["where"] and not self._has_events:
            raise channel["where"].key_mistake(f"'where' selects events, but the channel '{channel.key}' reads none")
        return self._changed(channel, values)

    def _changed(self, item: Item, values: Mapping[str, Any]) -> Any:
        if all(item.value.get(key) is value for key, value in values.items()):
            return item.value
        return self._revisions.changed(_path(item), item.value, values, item.place)

    def _component(self, component: Item) -> Any:
        if not isinstance(component.value, LocatedDict):
            return component.value
        template = component["template"] or component["shape"]["histogram"]["contents"]
        with Attempts() as attempt:
            keys = ("template", "errors", "scale", "shape")
            values = {key: attempt(self._part, component[key]) for key in keys if component[key]}
        if isinstance((section := component["systematics"]).value, LocatedDict):
            with Attempts() as attempt:
                entries = {entry.key: attempt(self._systematic, entry, template) for entry in section}
            values["systematics"] = self._changed(section, entries)
        sample = self._sample(template["sample"]) if template["sample"] else template
        values |= {
            key: sample[key].value for key in _APPEARANCE if template["sample"] and sample[key] and not component[key]
        }
        return self._changed(component, values)

    def _part(self, item: Item, side_of: Item | None = None) -> Any:
        """Any value, with the sources in it written out."""
        if isinstance(item.value, LocatedList) and any(isinstance(entry, dict) for entry in item.value):
            copy = LocatedList(item.value.place, item.value.bindings)
            copy.extend(self._part(entry, side_of) for entry in item)
            copy.spots = item.value.spots
            is_same = all(new is old for new, old in zip(copy, item.value, strict=True))
            return item.value if is_same else self._revisions.kept(_path(item), copy)
        if not isinstance(item.value, LocatedDict):
            return item.value
        if side_of is not None:
            return self._side(item, side_of)
        if _is_source(item.value):
            is_plain = not (item["sample"] or self._channel["where"])
            return item.value if is_plain else self._assembled(item, self._resolved(_keys(item)))
        return self._changed(item, {entry.key: self._part(entry) for entry in item})

    def _systematic(self, systematic: Item, template: Item) -> Any:
        if not isinstance((shape := systematic["shape"]).value, LocatedDict) or not template:
            return systematic.value
        with Attempts() as attempt:
            sides = {key: attempt(self._part, shape[key], template) for key in SIDES if shape[key]}
        return self._changed(systematic, {"shape": self._changed(shape, sides)})

    def _side(self, side: Item, template: Item) -> Any:
        own = _keys(side)
        if "file" in own and "name" in own and "reweight" not in own:
            return side.value
        is_relative = (side.ancestor(1) if isinstance(side.key, str) else side.ancestor(2))["relative"].value
        if _is_source(side.value) and (is_relative or not _is_source(template.value)):
            return self._assembled(side, self._resolved(own))
        if not _is_source(template.value):
            name = (template.ancestor(1) if template.key == "template" else template.ancestor(3)).key
            hint = "choose other 'components', or give the side a 'file' of its own"
            message = f"this side changes the source of '{name}' in '{self._channel.key}', but that template has none"
            raise side.mistake(message, hint)
        base = _keys(template)
        if "sample" in own and "sample" not in base:
            keys = _replaced(base, self._resolved(own))
        else:
            keys = self._resolved(_replaced(base, own))
        if own.keys() - {*_APPEARANCE, "description"} <= {"weight", "reweight"}:
            keys[NOMINAL_WEIGHT] = self._resolved(base).get("weight") or Item(1, side, "weight")
        return self._assembled(side, keys)

    def _sample(self, name: Item) -> Item:
        for section in self._sections:
            if section[name.value]:
                return section[name.value].intact()
        known = [entry.key for section in self._sections for entry in section]
        raise name.mistake(f"unknown sample '{name.value}'", suggest(name.value, known) or "declare it under 'samples'")

    def _resolved(self, keys: Keys) -> Keys:
        if "sample" not in keys:
            return keys
        base = {
            SAMPLE_WHERE if key == "where" else key: item for key, item in _keys(self._sample(keys["sample"])).items()
        }
        return _replaced(base, {key: item for key, item in keys.items() if key != "sample"})

    def _assembled(self, source: Item, keys: Keys) -> Assembled:
        is_binned = "counts" in keys or ("name" in keys and self._channel["kind"].value != "unbinned")
        if self._channel["where"] and not is_binned:
            keys, self._has_events = keys | {CHANNEL_WHERE: self._channel["where"]}, True
        if "reweight" in keys and is_binned:
            raise keys["reweight"].key_mistake("'reweight' needs events, but this template is a finished histogram")
        whole = Assembled(source.value.place, written=frozenset(source.value))
        for key, item in keys.items():
            if key != "sample":
                holder = item.ancestor(1).value
                whole.put(
                    key,
                    item.value,
                    key_place_of(holder, item.key, whole.place),
                    place_of(holder, item.key, whole.place),
                )
                whole.bindings_by_key[key] = item.bindings
        return self._revisions.kept(_path(source), whole)


def _keys(source: Item) -> Keys:
    return {entry.key: entry for entry in source}


def _replaced(base: Keys, own: Keys) -> Keys:
    gone = {other for key in own for other in _EXCLUDES.get(key, ())}
    if "file" in own and "file" in base and _suffix(own["file"]) != _suffix(base["file"]):
        gone |= {"tree", "name"}  # they point into a file of another format
    return {key: item for key, item in base.items() if key not in gone} | own


def _suffix(file: Item) -> str:
    return PurePath(str(file.each()[0].value)).suffix.lower()


def _path(item: Item) -> tuple[Any, ...]:
    return (*_path(item.parent), item.key) if isinstance(item.parent, Item) else ()
