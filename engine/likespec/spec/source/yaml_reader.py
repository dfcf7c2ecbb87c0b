"""YAML text to a located document, by the core rules of YAML 1.2.

PyYAML only splits the text into events. Its own composer follows YAML 1.1, lets the last of two equal keys win and
recurses without limit, so the tree is built here.
"""

import re
from typing import Any

import yaml

from likespec.documents import LocatedDict, LocatedList
from likespec.problems import InputError, Place, Problems, mistake
from likespec.spec.source.limits import MAX_ALIASED_VALUES, MAX_LIST_ITEMS, MAX_MAPPING_KEYS, MAX_NESTING
from likespec.spec.source.yaml_messages import (
    NO_BREAK_SPACE,
    QUOTE_IT,
    RETYPE_IT,
    TOO_DEEP,
    lone_key_problem,
    syntax_problem,
)

# YAML 1.2.2, section 10.3.2.
_WORDS = {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
} | {"": None, "~": None}
_NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]{1,18})"
    r"|(?P<real>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<prefixed>0o[0-7]{1,20}|0x[0-9a-fA-F]{1,15})"
    r"|(?P<special>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)
# PyYAML ends a line at these, as YAML 1.1 did. YAML 1.2 and editors do not.
_OLD_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")
_PLAIN_NUMBERS = "write numbers with a decimal point and no other separator, and a space after each comma"


def read_yaml(text: str, file: str, problems: Problems) -> tuple[Any, Place]:
    """The one document in `text`, and its place. Mistakes go to `problems`; those that garble the tree also raise."""
    text = _OLD_LINE_BREAKS.sub(" ", text)
    reader = _Reader(text, file, problems)
    try:
        document = reader.document()
    except yaml.YAMLError as error:
        raise InputError(syntax_problem(error, text, file)) from None
    if reader.garbled:
        problems.raise_any()
    return document


def _plain_value(text: str) -> Any:
    number = _NUMBER.fullmatch(text)
    if number is None:
        return _WORDS.get(text, text)
    match number.lastgroup:
        case "real":
            return float(text)
        case "whole":
            return int(text)
        case "prefixed":
            return int(text, 0)
    return float(text.replace(".", ""))


def _spot(event: Any) -> tuple[int, int]:
    mark = event.start_mark
    quoted = type(event) is yaml.ScalarEvent and event.style in ("'", '"')
    return mark.line + 1, mark.column + 1 + quoted


def _follows_closely(before: Any, after: Any) -> bool:
    """Whether nothing but a comma is between two scalars."""
    end, start = before.end_mark, after.start_mark
    are_scalars = type(before) is type(after) is yaml.ScalarEvent
    return are_scalars and end.line == start.line and end.column + 1 == start.column


class _Reader:
    def __init__(self, text: str, file: str, problems: Problems) -> None:
        self.garbled = False
        self._text, self._file, self._problems = text, file, problems
        self._next = yaml.CBaseLoader(text).get_event
        self._anchors: dict[str, Any] = {}
        self._aliased = 0

    def document(self) -> tuple[Any, Place]:
        self._next()
        if type(self._next()) is yaml.StreamEndEvent:
            raise mistake(Place(self._file), "the spec is empty", "begin the file with 'likespec: 1'")
        first = self._next()
        value = self._value(first, 0)
        self._next()
        if type(after := self._next()) is not yaml.StreamEndEvent:
            hint = "a spec is one document: remove this '---', or join several files with 'include'"
            raise mistake(self._place(after), "a second YAML document begins here", hint)
        return value, self._place(first)

    def _place(self, event: Any) -> Place:
        return Place(self._file, *_spot(event), None, self._text)

    def _refuse(self, place: Place | None, message: str, hint: str | None) -> None:
        self._problems.add(place, message, hint)
        self.garbled = True

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.tag is not None:
            self._refuse(self._place(event), "YAML tags, which begin with '!', are not allowed in a spec", QUOTE_IT)
        if kind is yaml.ScalarEvent:
            value = event.value if event.style else _plain_value(event.value)
        else:
            self._check_depth(event, depth)
            value = (self._mapping if kind is yaml.MappingStartEvent else self._list)(event, depth + 1)
        if event.anchor is not None:
            self._anchors[event.anchor] = value
        return value

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth >= MAX_NESTING:
            raise mistake(self._place(event), TOO_DEEP)

    def _list(self, start: Any, depth: int) -> LocatedList:
        items = LocatedList(self._place(start))
        opened, previous, tight = None, start, []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            value = self._value(event, depth)
            if type(value) is int and items and type(items[-1]) is int and _follows_closely(previous, event):
                tight.append(len(items))
                self._check_comma(previous, event)
            items.put(value, _spot(event))
            previous = event
            if len(items) > MAX_LIST_ITEMS:
                message = f"this list is longer than the limit of {MAX_LIST_ITEMS:,} items"
                raise mistake(items.place, message, "keep the values in a file")
            if type(value) is str and start.flow_style and type(event) is yaml.ScalarEvent and not event.style:
                unclosed = value.count("(") - value.count(")")
                if unclosed > 0:
                    opened = opened or event
                elif unclosed < 0 and opened:
                    self._refuse(self._place(opened), "inside [...] a comma ends this item too early", QUOTE_IT)
                    opened = None
        if len(items) > 2 and len(tight) * 2 == len(items) and tight == list(range(1, len(items), 2)):
            message = "the commas of this list are in turn without and with a space, like decimal commas"
            self._refuse(items.place, message, _PLAIN_NUMBERS)
        return items

    def _check_comma(self, before: Any, after: Any) -> None:
        if after.value[0] == "0" and after.value[1:2].isdigit():
            message = f"inside [...] a comma ends an item, so {before.value},{after.value} would be two numbers"
            self._refuse(self._place(before), message, _PLAIN_NUMBERS)

    def _mapping(self, start: Any, depth: int) -> LocatedDict:
        mapping = LocatedDict(self._place(start))
        previous, after_lone_key = start, False
        while type(key := self._next()) is not yaml.MappingEndEvent:
            if type(key) is not yaml.ScalarEvent:
                raise mistake(self._place(key), "a key must be a name, not a list, a mapping or an alias", QUOTE_IT)
            self._value(key, depth)
            event = self._next()
            value = self._value(event, depth)
            lone = value is None and start.flow_style and type(event) is yaml.ScalarEvent and not event.value
            if not lone:
                self._put(mapping, key, value, event, depth)
                previous = event
            elif not after_lone_key:
                before = previous.value if type(previous) is yaml.ScalarEvent else ""
                problem = lone_key_problem(key.value, self._place(key), before, self._place(previous))
                self._refuse(problem.place, problem.message, problem.hint)
            after_lone_key = lone
            if len(mapping) > MAX_MAPPING_KEYS:
                raise mistake(mapping.place, f"this mapping has more than the limit of {MAX_MAPPING_KEYS:,} keys")
        return mapping

    def _put(self, mapping: LocatedDict, key: Any, value: Any, event: Any, depth: int) -> None:
        name = key.value
        if name == "<<" and not key.style:
            hint = "write the keys out, or repeat the entry with 'for'"
            self._refuse(self._place(key), "the merge key '<<' is not part of YAML 1.2", hint)
        elif name.startswith("\N{NO-BREAK SPACE}") and not key.style:
            self._refuse(self._place(key), NO_BREAK_SPACE, RETYPE_IT)
        elif name in mapping:
            first = mapping.key_spots[name]
            assert isinstance(first, tuple)
            message = f"the key '{name}' is repeated: it is already on line {first[0]}"
            self._problems.add(self._place(key), message, "rename one of the two, or join them")
            # Without a whole section, every name in it would be reported as unknown.
            self.garbled |= depth == 1
        else:
            mapping.put(name, value, _spot(key), _spot(key if value is None else event))

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            message = f"a leading '*' makes a YAML alias, but no complete '&{event.anchor}' comes before it"
            self._refuse(self._place(event), message, QUOTE_IT)
            return None
        return self._copy(self._anchors[event.anchor], event, depth)

    def _copy(self, value: Any, alias: Any, depth: int) -> Any:
        """Later stages cache by identity, so each use of an anchor gets objects of its own."""
        if not isinstance(value, LocatedDict | LocatedList):
            return value
        self._check_depth(alias, depth)
        self._aliased += len(value) + 1
        if self._aliased > MAX_ALIASED_VALUES:
            message = f"the aliases stand for too much: the limit is {MAX_ALIASED_VALUES:,} values"
            raise mistake(self._place(alias), message, "name what is shared under 'define'")
        if isinstance(value, LocatedList):
            items = LocatedList(value.place)
            items.extend(self._copy(item, alias, depth + 1) for item in value)
            items.spots = value.spots
            return items
        mapping = LocatedDict(value.place)
        for key, item in value.items():
            mapping.put(key, self._copy(item, alias, depth + 1), value.key_spots[key], value.spots[key])
        return mapping
