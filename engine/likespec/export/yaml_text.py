"""Plain documents as YAML that reads the same by the rules of 1.1 and 1.2. LibYAML does the escaping and folding."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

_WIDTH = 116
_FOLD = 98  # a line is folded after the number that crosses this column
_INDENT = 2
_LARGEST_WHOLE = 1e15  # below this a float holds every whole number
_SECTIONS_DEPTH = 2  # the top level and its sections have one entry to a line
# Whatever either version of YAML might take for something other than text. A percentage is always text.
_NOT_TEXT = re.compile(r"(?i)yes|no|on|off|true|false|null|~|<<|=||[-+]?\.(inf|nan)|[-+]?[.0-9][-+.:\w]*|\d{4}-.*")


def yaml_text(document: Mapping[str, Any]) -> str:
    """Sections stand apart, with a blank line before each."""
    parts = []
    for key, value in document.items():
        events = [
            *(yaml.StreamStartEvent(), yaml.DocumentStartEvent()),
            *_events({key: value}, depth=0, room=0),
            *(yaml.DocumentEndEvent(), yaml.StreamEndEvent()),
        ]
        gap = "\n" if isinstance(value, dict | list) else ""
        parts.append(gap + yaml.emit(events, Dumper=yaml.CSafeDumper, width=_FOLD, indent=_INDENT, allow_unicode=True))
    return "".join(parts)


def _events(value: Any, depth: int, room: float) -> Iterator[yaml.Event]:
    """`room` is what is left of the line."""
    if not isinstance(value, dict | list):
        yield _scalar(value)
        return
    is_row = isinstance(value, list) and not any(isinstance(item, dict | list) for item in value)
    in_flow = is_row or (depth >= _SECTIONS_DEPTH and (room == math.inf or _room_after(value, room) >= 0))
    inner_room = math.inf if in_flow else _WIDTH - _INDENT * depth - 2
    if isinstance(value, list):
        yield yaml.SequenceStartEvent(None, None, True, flow_style=in_flow)
        for item in value:
            yield from _events(item, depth + 1, inner_room)
        yield yaml.SequenceEndEvent()
    else:
        yield yaml.MappingStartEvent(None, None, True, flow_style=in_flow)
        for key, item in value.items():
            yield _scalar(key)
            yield from _events(item, depth + 1, inner_room - len(key))
        yield yaml.MappingEndEvent()


def _room_after(value: Any, room: float) -> float:
    """What is left once `value` is written in flow style; below 0 as soon as it does not fit."""
    if not isinstance(value, dict | list):
        return room - len(_spelled(value))
    for key in value:
        if room < 0:
            break
        room = _room_after(value[key], room - len(key) - 4) if isinstance(value, dict) else _room_after(key, room - 2)
    return room


def _scalar(value: Any) -> yaml.ScalarEvent:
    is_plain = not isinstance(value, str) or not (_NOT_TEXT.fullmatch(value) or value.count("(") != value.count(")"))
    return yaml.ScalarEvent(None, None, (is_plain, True), _spelled(value))


def _spelled(value: Any) -> str:
    if isinstance(value, str):
        return value.replace("$(", "$('$')(")  # a spec would take it for a placeholder
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    number = float(value)
    if number.is_integer() and abs(number) < _LARGEST_WHOLE:
        return str(int(number))
    if math.isinf(number):
        return ".inf" if number > 0 else "-.inf"
    text = repr(number)
    return text if "." in text else text.replace("e", ".0e")
