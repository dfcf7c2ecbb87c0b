"""Merges included models into the spec that names them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from likespec.documents import BROKEN, LocatedDict, LocatedList, bindings_of, key_place_of, place_of
from likespec.io.data.table import Table
from likespec.problems import Place, Problems, mistake, suggest
from likespec.spec.patterns import is_pattern, matching
from likespec.spec.selections import GROUP
from likespec.spec.source.agreement import Entry, agree, reconciled, redefined, same

# The sections that an include brings. Those with one word here share their names.
_NAMESPACES = {
    "observables": "observable",
    "parameters": "name",
    "nuisances": "name",
    "define": "name",
    "penalties": "penalty",
    "channels": "channel",
}
_REDEFINABLE = ("parameters", "nuisances")


@dataclass(frozen=True, slots=True)
class Document:
    """A spec with its includes merged, its loops expanded and its `$(...)` filled in."""

    content: LocatedDict
    place: Place
    tables: Mapping[str, Table]


@dataclass(frozen=True, slots=True)
class Included:
    document: Document
    place: Place  # of the item under `include`

    @property
    def file(self) -> str:
        return self.document.place.file


def blinded(document: Document, include: Mapping[str, Any]) -> Document:
    """An included model in which the channels that the include lists under `blind` are blind."""
    if "blind" not in include:
        return document
    names, problems = include["blind"], Problems()
    channels = document.content.get("channels", {})
    for index, name in enumerate(names):
        place = place_of(names, index, document.place)
        if not (found := matching(name, channels)):
            problems.add(place, f"{document.place.file} has no channel '{name}'", suggest(name, channels))
        for hidden in (hidden for hidden in found if channels[hidden] is not BROKEN):
            channel = _with(channels[hidden], "blind", True, place_of(channels, hidden, document.place))
            channels = _with(channels, hidden, channel, document.place)
    problems.raise_any()
    return replace(document, content=_with(document.content, "channels", channels, document.place))


def with_selections_named(document: Document) -> Document:
    """With names for the patterns and groups in its `correlations`, which must take in no other model's nuisances."""
    content, place = document.content, document.place
    declared = {name: entry for section in _REDEFINABLE for name, entry in content.get(section, {}).items()}

    def is_selection(text: Any) -> bool:
        return isinstance(text, str) and text not in declared and (is_pattern(text) or text.startswith(GROUP))

    def named(correlation: Any) -> Any:
        between = correlation.get("between") if isinstance(correlation, dict) else None
        if not isinstance(between, list) or not any(map(is_selection, between)):
            return correlation
        names = LocatedList(place_of(correlation, "between", place), bindings_of(between))
        for index, text in enumerate(between):
            spot = place_of(between, index, place)
            if not (found := _selected(text, declared) if is_selection(text) else [text]):
                hint = "in an included model, name the entries of a vector one by one" if "[" in text else None
                raise mistake(spot, f"no nuisance that {place.file} declares matches '{text}'", hint)
            for name in found:
                names.put(name, spot)
        return _with(correlation, "between", names, place)

    written = content.get("correlations", ())
    correlations = LocatedList(place_of(content, "correlations", place), bindings_of(written))
    for index, correlation in enumerate(written):
        correlations.put(named(correlation), place_of(written, index, place))
    if all(new is old for new, old in zip(correlations, written, strict=True)):
        return document
    return replace(document, content=_with(content, "correlations", correlations, place))


def _selected(text: str, declared: Mapping[str, Any]) -> list[str]:
    if not text.startswith(GROUP):
        return matching(text, declared)
    wanted = text.removeprefix(GROUP).strip()
    groups = {name: entry.get("group", ()) for name, entry in declared.items() if isinstance(entry, dict)}
    return [name for name, some in groups.items() if matching(wanted, [some] if isinstance(some, str) else some)]


def _with(mapping: Mapping[str, Any], key: str, value: Any, default: Place) -> LocatedDict:
    """A copy, since other includes and other points of a sweep share the original."""
    copy = LocatedDict(getattr(mapping, "place", default), bindings_of(mapping)).taking(mapping)
    copy.put(key, value, key_place_of(mapping, key, default), place_of(mapping, key, default))
    return copy


def merge_tables(
    included: Sequence[Included], local: Mapping[str, Table], written: Any, problems: Problems
) -> dict[str, Table]:
    tables = dict(local)
    for include in included:
        for name, table in include.document.tables.items():
            if tables.setdefault(name, table) is not table:
                message = f"the table '{name}' is another table in {include.file}"
                place = key_place_of(written, name, include.place) if name in local else include.place
                problems.add(place, message, "rename one of the two")
    return tables


class Merger:
    """Merges at each point of a sweep. What comes out as it did at the point before is the same object again."""

    def __init__(self) -> None:
        self._previous: dict[tuple[str, ...], Any] = {}

    def merge(self, host: LocatedDict, included: Sequence[Included], problems: Problems) -> LocatedDict:
        """`host` is the spec that names the includes."""
        if not included:
            return host
        content = LocatedDict(host.place, host.bindings).taking(host)
        merged: dict[str, Any] = {**self._sections(host, included, problems)}
        merged["correlations"] = _correlations(host, included)
        for key, part in merged.items():
            if part:
                content.put(key, self._reused((key,), part), key_place_of(host, key, host.place), part.place)
        if "poi" not in host:
            _take_poi(content, included, problems)
        return content

    def _sections(self, host: LocatedDict, included: Sequence[Included], problems: Problems) -> dict[str, LocatedDict]:
        sections = {
            key: LocatedDict(place_of(host, key, host.place), bindings_of(host.get(key))) for key in _NAMESPACES
        }
        host_entries = _entries(host, host.place)
        host_by_name = {(_NAMESPACES[entry.section], name): entry for name, entry in host_entries}
        first_seen: dict[tuple[str, str], tuple[Entry, Included]] = {}

        def put(name: str, entry: Entry) -> None:
            sections[entry.section].put(name, entry.value, entry.key_place, entry.place)

        for include in included:
            for name, entry in _entries(include.document.content, include.document.place):
                key = (_NAMESPACES[entry.section], name)
                if key in host_by_name:
                    entry = self._overruled(name, entry, host_by_name[key], include, problems)
                earlier, source = first_seen.setdefault(key, (entry, include))
                if source is include:
                    put(name, entry)
                elif entry.section == "channels":
                    message = f"the channel '{name}' is in both {source.file} and {include.file}"
                    problems.add(include.place, message, "give one of the includes a 'prefix', or 'rename' the channel")
                elif isinstance(joined := reconciled(earlier, entry), str):
                    message = f"{source.file} and {include.file} define '{name}' differently: {joined}"
                    problems.add(include.place, message, _remedy(name, earlier, entry))
                elif joined is not earlier:
                    if joined.section != earlier.section:
                        del sections[earlier.section][name]
                    first_seen[key] = joined, source
                    put(name, joined)
        for name, entry in host_entries:
            key = (_NAMESPACES[entry.section], name)
            if key not in first_seen or host_by_name[key] is not entry:
                put(name, entry)
        return sections

    def _overruled(self, name: str, old: Entry, new: Entry, include: Included, problems: Problems) -> Entry:
        if old.section in _REDEFINABLE:
            entry = redefined(old, new)
            return entry if entry is new else replace(entry, value=self._reused((entry.section, name), entry.value))
        if old.section == "channels":
            problems.add(new.key_place, f"the channel '{name}' is also in {include.file}", "rename one of the two")
        elif not agree(old, new):
            hint = "rename one of the two: only parameters and nuisances can be redefined"
            problems.add(new.key_place, f"'{name}' is defined differently in {old.key_place}", hint)
        return new

    def _reused(self, key: tuple[str, ...], part: Any) -> Any:
        previous = self._previous.get(key)
        if previous is None or previous.bindings != part.bindings or _identities(previous) != _identities(part):
            self._previous[key] = part
        return self._previous[key]


def _identities(part: Any) -> list[tuple[Any, int]]:
    return [(key, id(value)) for key, value in (part.items() if isinstance(part, dict) else enumerate(part))]


def _entries(content: Mapping[str, Any], place: Place) -> list[tuple[str, Entry]]:
    found = []
    for section in _NAMESPACES:
        entries, default = content.get(section, {}), place_of(content, section, place)
        for name, value in entries.items():
            places = key_place_of(entries, name, default), place_of(entries, name, default)
            found.append((name, Entry(section, value, *places, bindings_of(entries))))
    return found


def _remedy(name: str, earlier: Entry, entry: Entry) -> str:
    if earlier.section not in _REDEFINABLE or entry.section not in _REDEFINABLE:
        return "rename one of the two"
    section = "nuisances" if "nuisances" in (earlier.section, entry.section) else "parameters"
    return f"define '{name}' under '{section}' in this file, or keep the two apart with 'rename'"


def _correlations(host: LocatedDict, included: Sequence[Included]) -> LocatedList:
    """All of them, but only once what several files state alike."""
    merged = LocatedList(place_of(host, "correlations", host.place))
    for content, place in [*((i.document.content, i.document.place) for i in included), (host, host.place)]:
        written, earlier = content.get("correlations", ()), list(merged)
        for index, correlation in enumerate(written):
            if not any(same(correlation, other) for other in earlier):
                merged.put(correlation, place_of(written, index, place))
    return merged


def _take_poi(content: LocatedDict, included: Sequence[Included], problems: Problems) -> None:
    for include in included:
        theirs = include.document.content
        if "poi" in theirs and "poi" not in content:
            content.take("poi", theirs, include.document.place)
        elif theirs.get("poi", content.get("poi")) != content.get("poi"):
            message = (
                f"the included models have different parameters of interest: '{content['poi']}' and '{theirs['poi']}'"
            )
            problems.add(include.place, message, "choose one with 'poi' in this file")
