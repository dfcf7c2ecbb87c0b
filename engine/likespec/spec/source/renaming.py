"""`rename` and `prefix` of an include: the same model under other names."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from likespec.documents import BROKEN, LocatedDict, LocatedList, bindings_of, key_place_of, place_of
from likespec.expressions import RESERVED_NAMES, quoted
from likespec.problems import Place, Problems, mistake, suggest
from likespec.spec.namespace import mentions_in
from likespec.spec.patterns import matching
from likespec.spec.source.agreement import Entry, agree
from likespec.spec.source.includes import Document
from likespec.spec.source.layout import SPEC_LAYOUT, TEXT_KEYS, Layout
from likespec.spec.types import ROLES

RENAMING_KEYS = ("rename", "prefix")
_DECLARING = ("parameters", "nuisances", "define")
# What these keys hold is neither an expression nor the name of a parameter, though it may be spelt like one.
_LITERAL_KEYS = TEXT_KEYS | {
    *("kind", "method", "loss", "interpolation", "outside", "smooth", "color", "phrase", "minimizer", "sample"),
    *("observable", "given", "counts", "columns", "choices", "components", "from", "interpolate"),
}
_PARAMETER_KEYS = ("poi", "between", "error_nuisances", "by")  # a name as it is, or a list of them
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[0-9.][\w.]*|(?P<name>(?:\w+|`[^`]+`)(?:\.(?:\w+|`[^`]+`))*)(?P<call>\s*\()?""")
_ENTRY = re.compile(r"(.+?)(\[[0-9]+\])?", re.DOTALL)
_SIGNATURE = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL)


def renamed(document: Document, include: Mapping[str, Any], place: Place) -> Document:
    """`include` is the item that names the model. Parts in which nothing changes stay the same objects."""
    rename, prefix = include.get("rename", {}), include.get("prefix", "")
    if not (rename or prefix):
        return document
    content, problems = document.content, Problems()
    for old, new in rename.items():
        if "`" in new or "[" in new:
            problems.add(place_of(rename, old, place), "a new name cannot hold a backquote or a square bracket")
        if old in content.get("observables", {}):
            hint = "'rename' acts on parameters, definitions, penalties and channels"
            problems.add(key_place_of(rename, old, place), f"'{old}' is an observable, which keeps its name", hint)
    problems.raise_any()
    channels = {name: rename.get(name, prefix + name) for name in content.get("channels", {})}
    renamer = _Renamer(content, channels, rename, place)
    result = renamer.mapping(content, SPEC_LAYOUT)
    known = [name for section in (*_DECLARING, "penalties", "channels") for name in content.get(section, {})]
    for old in rename:
        if old not in renamer.met and old not in known:
            message = f"{document.place.file} has no parameter or channel '{old}'"
            problems.add(key_place_of(rename, old, place), message, suggest(old, known))
    problems.raise_any()
    return replace(document, content=result)


def _per_bin_names(content: Mapping[str, Any], channels: Mapping[str, str]) -> dict[str, str]:
    """New names for the parameters of single bins, so that channels which had one name do not share them."""
    users: dict[str, dict[str, bool]] = {}
    for channel, entry in content.get("channels", {}).items():
        for name, is_simulation in _per_bin_parameters(entry, content):
            users.setdefault(name, {})[channel] = is_simulation
    names = {}
    for name, used_by in users.items():
        for channel in (channel for channel in used_by if channels[channel] != channel):
            found = re.search(rf"(?:^prop_bin|^|_)({re.escape(channel)})(?:_|$)", name)
            if found and len(used_by) == 1:
                names[name] = name[: found.start(1)] + channels[channel] + name[found.end(1) :]
            elif used_by[channel]:
                names.setdefault(name, f"{channels[channel]}_{name}")
    return names


def _per_bin_parameters(channel: Any, content: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    """Each with whether it surely stands for a simulation error, as other programs' constrained ones do."""
    nuisances, is_imported = content.get("nuisances", {}), "likespec" not in content
    components = (c for role in ROLES for c in channel.get(role, {}).values()) if channel is not BROKEN else ()
    for component in (component for component in components if component is not BROKEN):
        yield from ((name, True) for name in component.get("error_nuisances", ()) if name)
        scale = component.get("scale")
        for name in _names(scale) if isinstance(scale, str) else ():
            if _is_vector(nuisances.get(name, content.get("parameters", {}).get(name))):
                yield name, is_imported and name in nuisances
            elif is_imported and isinstance(listed := content.get("define", {}).get(name), list):
                members = [member for text in listed if isinstance(text, str) for member in _names(text)]
                yield name, any(member in nuisances for member in members)
                yield from ((member, member in nuisances) for member in members)


def _names(text: str) -> list[str]:
    return [found["name"].replace("`", "") for found in _TOKEN.finditer(text) if found["name"]]


def _is_vector(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return isinstance(entry, list)
    return "size" in entry or any(_is_vector(value) for key, value in entry.items() if key != "group")


class _Renamer:
    def __init__(
        self, content: Mapping[str, Any], channels: Mapping[str, str], written: Mapping[str, str], place: Place
    ) -> None:
        self._channels, self._written, self._place = channels, written, place
        self._functions = {found[1] for key in content.get("define", {}) if (found := _SIGNATURE.fullmatch(key))}
        declared = {name for section in (*_DECLARING, "penalties") for name in content.get(section, {})}
        # A name that is only a channel's may also be that of a column.
        others = {old: new for old, new in written.items() if old in declared or old not in channels}
        self._names = _per_bin_names(content, channels) | others
        self.met: set[str] = set()

    def mapping(self, mapping: Any, layout: Layout) -> Any:
        def value(key: str, part: Any) -> Any:
            if key == "channels" and isinstance(part, list):
                return self._channel_list(part)
            if (key in layout or key == "systematics") and isinstance(part, dict):
                return self._section(key, part, layout.get(key, {}))
            if key in _PARAMETER_KEYS and not isinstance(part, dict):
                return self._part(part, self._name)
            return part if key in _LITERAL_KEYS else self._part(part, self._expression)

        return _rebuilt(mapping, [(key, key, value(key, part)) for key, part in mapping.items()])

    def _channel_list(self, patterns: list[str]) -> list[str]:
        found = ([self._channels[name] for name in matching(text, self._channels)] or [text] for text in patterns)
        return list(dict.fromkeys(name for names in found for name in names))

    def _section(self, title: str, section: Any, layout: Layout) -> Any:
        items: dict[str, tuple[str, str, Any]] = {}
        for old, entry in section.items():
            new, arguments = self._key(title, old)
            if isinstance(entry, dict):
                if new != old and "from" in entry and "parameter" not in entry["from"]:
                    entry = _with_name_in_fit(entry, old, self._place)
                entry = self.mapping(entry, layout) if not arguments else self._function(entry, arguments)
            elif title != "nuisances":
                entry = self._function(entry, arguments)
            if new in items:
                self._check_joined(title, section, items[new], (old, new, entry))
            items.setdefault(new, (old, new, entry))
        return _rebuilt(section, list(items.values()))

    def _key(self, title: str, old: str) -> tuple[str, list[str]]:
        """The new key, and the arguments if it declares a function."""
        if title == "channels":
            return self._channels[old], []
        if title == "define" and (found := _SIGNATURE.fullmatch(old)):
            return f"{self._name(found[1])}({found[2]})" if found[1] in self._names else old, _names(found[2])
        return self._name(old) if title in (*_DECLARING, "penalties", "systematics") else old, []

    def _function(self, body: Any, arguments: list[str]) -> Any:
        if isinstance(body, dict):
            parts = [(k, k, self._function(part, arguments) if k == "value" else part) for k, part in body.items()]
            return _rebuilt(body, parts)
        return self._part(body, lambda text: self._expression(text, arguments))

    def _check_joined(
        self, title: str, section: Any, first: tuple[str, str, Any], second: tuple[str, str, Any]
    ) -> None:
        """Two parameters may become one if they are declared alike."""
        one, other = (Entry(title, e[2], self._place, self._place, bindings_of(section)) for e in (first, second))
        if title in _DECLARING and agree(one, other):
            return
        cause = {"channels": "they are two channels", "systematics": "they act on the same component"}
        message = f"'{first[0]}' and '{second[0]}' would both be '{first[1]}', but {cause.get(title, 'they differ')}"
        raise self._mistake(first[0] if first[0] in self._written else second[0], message)

    def _mistake(self, old: str, message: str) -> Exception:
        return mistake(key_place_of(self._written, old, self._place) if old in self._written else self._place, message)

    def _part(self, part: Any, of_text: Callable[[str], str]) -> Any:
        if isinstance(part, str):
            return of_text(part)
        if isinstance(part, dict):
            return self.mapping(part, {})
        if not isinstance(part, list) or set(map(type, part)) <= {int, float}:
            return part
        items = [self._part(item, of_text) for item in part]
        if all(new is old for new, old in zip(items, part, strict=True)):
            return part
        if not isinstance(part, LocatedList):
            return items
        located = LocatedList(part.place, part.bindings)
        located.extend(items)
        located.spots = part.spots
        return located

    def _name(self, name: str) -> str:
        whole, entry = found.groups("") if name not in self._names and (found := _ENTRY.fullmatch(name)) else (name, "")
        if whole not in self._names:
            return name
        self.met.add(whole)
        return self._names[whole] + entry

    def _expression(self, text: str, arguments: list[str] | None = None) -> str:
        def replaced(token: re.Match[str]) -> str:
            old = (token["name"] or "").replace("`", "")
            if old not in self._names or old in (arguments or ()) or token["name"] in RESERVED_NAMES:
                return token[0]
            if token["call"] and old not in self._functions:  # a parameter may be called gamma
                return token[0]
            variables = {name for _, bound in mentions_in(text) for name in bound} if "integral" in text else ()
            if (new := self._name(old)) in (*variables, *(arguments or ())):
                raise self._mistake(old, f"'{old}' cannot become '{new}', which is a variable in '{text[:60]}'")
            return quoted(new) + (token["call"] or "")

        changed = _TOKEN.sub(replaced, text)
        return text if changed == text else changed


def _with_name_in_fit(entry: Any, name: str, place: Place) -> Any:
    """The other spec's fit still knows it by its old name."""
    reference = LocatedDict(place_of(entry, "from", place)).taking(entry["from"])
    reference.put("parameter", name, reference.place)
    return _rebuilt(entry, [(key, key, reference if key == "from" else part) for key, part in entry.items()])


def _rebuilt(mapping: Any, items: list[tuple[str, str, Any]]) -> Any:
    """From each old key with its new key and value."""
    if len(items) == len(mapping) and all(old == new and value is mapping[old] for old, new, value in items):
        return mapping
    if not isinstance(mapping, LocatedDict):
        return {new: value for _, new, value in items}
    copy = LocatedDict(mapping.place, mapping.bindings)
    for old, new, value in items:
        copy[new] = value
        for spots, known in ((copy.spots, mapping.spots), (copy.key_spots, mapping.key_spots)):
            spots.update({new: known[old]} if old in known else {})
    return copy
