"""What the parts of a written spec contain, worked out once for all rows and sweep points."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from likespec.spec.source.layout import TEXT_KEYS

_NAME = re.compile(r"(?:\w+|`[^`]+`)(?:\.(?:\w+|`[^`]+`))*")


@dataclass(frozen=True, slots=True)
class Summary:
    values: int  # a measure of the work to copy it
    has_placeholders: bool
    has_loops: bool


class Mentions:
    """Remembers by identity, so the parts that it is asked about must stay alive and unchanged."""

    def __init__(self) -> None:
        self._summaries: dict[int, Summary] = {}
        self._names: dict[int, frozenset[str]] = {}

    def summary(self, part: dict[str, Any] | list[Any]) -> Summary:
        if id(part) not in self._summaries:
            items = _other_than_numbers(part)
            inner = [self.summary(item) for item in items if isinstance(item, dict | list)]
            texts = [text for text in (*items, *_keys(part)) if isinstance(text, str)]
            placeholders = sum(text.count("$(") for text in texts)
            self._summaries[id(part)] = Summary(
                values=1 + (len(part) if items else len(part) // 8) + placeholders + sum(s.values for s in inner),
                has_placeholders=placeholders > 0 or any(s.has_placeholders for s in inner),
                has_loops="for" in _keys(part) or any(s.has_loops for s in inner),
            )
        return self._summaries[id(part)]

    def names(self, part: Any) -> frozenset[str]:
        """Every word in `part` that might be a variable; `p.id` counts as both itself and `p`."""
        if isinstance(part, str):
            names = [name.replace("`", "") for name in _NAME.findall(part)]
            return frozenset(names + [name.partition(".")[0] for name in names])
        if not isinstance(part, dict | list):
            return frozenset()
        if id(part) not in self._names:
            self._names[id(part)] = frozenset().union(*map(self.names, _expressions(part)))
        return self._names[id(part)]


def _keys(part: dict[str, Any] | list[Any]) -> Iterable[str]:
    return part.keys() if isinstance(part, dict) else ()


def _other_than_numbers(part: dict[str, Any] | list[Any]) -> list[Any]:
    items = part.values() if isinstance(part, dict) else part
    return [] if set(map(type, items)) <= {int, float} else list(items)


def _expressions(part: dict[str, Any] | list[Any]) -> list[Any]:
    if isinstance(part, list):
        return _other_than_numbers(part)
    values = [
        item for key, item in part.items() if not (key in TEXT_KEYS and isinstance(item, str) and "$(" not in item)
    ]
    return values + [key for key in part if "$(" in key]
