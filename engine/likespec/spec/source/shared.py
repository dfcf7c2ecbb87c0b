"""The top-level `systematics`, `prune` and `samples` of one file, handed to the channels that they reach.

Those of an included spec stay with its channels. If it has none, they count as the including spec's.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from likespec.documents import BROKEN, LocatedDict, LocatedList, key_place_of, place_of
from likespec.problems import Problems
from likespec.spec.items import Attempts, Item
from likespec.spec.patterns import named_by
from likespec.spec.source.includes import Included
from likespec.spec.source.revised import Revisions, copy_of
from likespec.spec.types import ROLES

_SHARED_KEYS = ("samples", "systematics", "prune")
_UNIT_NORMAL = {"mean": 0, "sigma": 1}
Target = tuple[str, str, str]  # a channel, a role and a component


class Sharing:
    def __init__(self) -> None:
        self._revisions = Revisions()

    def shared(self, content: LocatedDict, included: Sequence[Included], problems: Problems) -> LocatedDict:
        """`content` already holds the channels of its includes."""
        others = [include.document.content for include in included]
        if not any(key in model for model in (content, *others) for key in _SHARED_KEYS):
            return content
        content = copy_of(content, content.place)
        _gather_samples(content, others)
        for other in others:
            if not other.get("channels"):
                _take_over(content, other, problems)
        if not content.get("channels"):
            return content
        root = Item(content, content.place)
        reached: dict[Target, list[Item]] = {}
        for systematic in root["systematics"]:
            with problems.collecting():
                for target in _targets(systematic.intact(), root["channels"]):
                    reached.setdefault(target, []).append(systematic)
        samples = {
            name: other["samples"] for other in others if "samples" in other for name in other.get("channels", ())
        }
        channels = {
            channel.key: self._channel(
                channel, reached, {"samples": samples.get(channel.key), "prune": content.get("prune")}
            )
            for channel in root["channels"]
        }
        content["channels"] = self._revisions.changed("channels", content["channels"], channels, content.place)
        if root["systematics"]:
            content["nuisances"] = self._nuisances(root)
        return content

    def _channel(self, channel: Item, reached: Mapping[Target, list[Item]], handed: Mapping[str, Any]) -> Any:
        if channel.value is BROKEN:
            return BROKEN
        values = {key: value for key, value in handed.items() if value is not None and not channel[key]}
        for role in filter(None, (channel[role] for role in ROLES)):
            path = channel.key, role.key
            components = {c.key: self._component(c, reached.get((*path, c.key), []), (*path, c.key)) for c in role}
            values[role.key] = self._revisions.changed(path, role.value, components, role.place)
        return self._revisions.changed((channel.key,), channel.value, values, channel.place)

    def _component(self, component: Item, systematics: list[Item], path: Target) -> Any:
        own = component["systematics"]
        if not (added := [systematic for systematic in systematics if not own[systematic.key]]):
            return component.value
        section = copy_of(own.value or {}, component.place)
        for systematic in added:
            section.take(systematic.key, systematic.ancestor(1).value, section.place)
        section = self._revisions.kept((*path, "systematics"), section)
        return self._revisions.changed(path, component.value, {"systematics": section}, component.place)

    def _nuisances(self, root: Item) -> LocatedDict:
        section = copy_of(root["nuisances"].value or {}, root["systematics"].place)
        for systematic in root["systematics"]:
            name = systematic.key
            declared = section.get(name, "normal")
            if root["parameters"][name] or (name not in section and name.partition("[")[0] in section):
                continue
            notes = [key for key in ("group", "label", "description") if systematic[key]]
            if systematic.value is BROKEN and name not in section:
                declared = BROKEN
            elif notes and declared is not BROKEN:
                declared = self._annotated(declared, systematic, notes)
            known = section if name in section else root["systematics"].value
            section.put(name, declared, key_place_of(known, name, section.place), place_of(known, name, section.place))
        return self._revisions.kept("nuisances", section)

    def _annotated(self, declared: Any, systematic: Item, keys: list[str]) -> LocatedDict:
        """The nuisance joins the systematic's groups, and takes its label unless it has one."""
        entry = copy_of(declared if isinstance(declared, dict) else {"normal": _UNIT_NORMAL}, systematic.place)
        if "group" in entry and "group" in keys:
            groups = LocatedList(systematic["group"].place)
            written = [*Item(entry["group"], groups.place).each(), *systematic["group"].each()]
            groups.extend(dict.fromkeys(group.value for group in written))
            entry["group"] = self._revisions.kept(("groups", systematic.key, "list"), groups)
        entry.taking(systematic.value, [key for key in keys if key not in entry])
        return self._revisions.kept(("nuisance", systematic.key, "entry"), entry)


def _gather_samples(content: LocatedDict, others: Sequence[Mapping[str, Any]]) -> None:
    """The file's own, and those of its includes. A name that two includes use differently is left to them."""
    sections = [other["samples"] for other in others if "samples" in other]
    if not sections:
        return
    gathered = LocatedDict(place_of(content, "samples", content.place))
    for section in sections:
        agreed = [name for name in section if all(o.get(name, section[name]) is section[name] for o in sections)]
        gathered.taking(section, agreed)
    content["samples"] = gathered.taking(content.get("samples", {}))


def _take_over(content: LocatedDict, other: LocatedDict, problems: Problems) -> None:
    if "prune" in other and "prune" not in content:
        content.take("prune", other, other.place)
    if "systematics" in other:
        section = copy_of(content.get("systematics", {}), other.place)
        for name, entry in other["systematics"].items():
            if section.get(name, entry) is not entry:
                place = key_place_of(other["systematics"], name, other.place)
                problems.add(key_place_of(section, name, other.place), f"the systematic '{name}' is also in {place}")
        content["systematics"] = section.taking(other["systematics"])


def _targets(systematic: Item, channels: Item) -> list[Target]:
    with Attempts() as attempt:
        chosen = _matching(systematic["channels"], list(channels.value), "channel", attempt)
    sections = [channels[name][role] for name in chosen for role in ROLES]
    components = [(section.ancestor(1).key, section.key, entry.key) for section in sections for entry in section]
    is_known = all(channels[name].value is not BROKEN for name in chosen)
    with Attempts() as attempt:
        names = list(dict.fromkeys(name for _, _, name in components))
        wanted = set(_matching(systematic["components"], names, "component", attempt if is_known else Attempts()))
    if is_known and not wanted:
        raise systematic.key_mistake(f"the systematic '{systematic.key}' finds no component to act on")
    targets = [(c, role, name) for c, role, name in components if name in wanted]
    targets = [(c, role, name) for c, role, name in targets if channels[c][role][name].value is not BROKEN]
    for channel, role, name in targets if systematic["shape"] else ():
        component = channels[channel][role][name]
        if not (component["template"] or component["shape"]["histogram"] or component["systematics"][systematic.key]):
            message = f"a 'shape' systematic needs a template, but '{name}' in '{channel}' has none"
            raise systematic["shape"].key_mistake(message, "leave it out of 'components' or 'channels'")
    return targets


def _matching(patterns: Item, names: list[str], sort: str, attempt: Attempts) -> list[str]:
    found = (name for pattern in patterns.each() for name in attempt(named_by, pattern, names, sort) or ())
    return list(dict.fromkeys(found)) if patterns else names
