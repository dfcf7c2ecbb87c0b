"""Sets aside the parts of a spec that have mistakes of form, so that the rest can still be checked for meaning."""

from collections.abc import Sequence
from typing import Any

from likespec.documents import BROKEN, LocatedDict
from likespec.spec.source.layout import LOOP_KEYS, SPEC_LAYOUT, Layout
from likespec.spec.source.schema_messages import KeyPath

# Nothing else refers to these, so no further complaint follows from leaving them out.
_DISPENSABLE = frozenset({"likespec", "title", "description", "minimizer", "correlations", "inferences", "plots"})


class BrokenLoop(LocatedDict):
    """A faulty entry whose `for` is sound: it still gives its names, each to BROKEN."""

    __slots__ = ()


def salvage(spec: Any, faults: Sequence[KeyPath]) -> bool:
    """Replace each entry at fault by BROKEN. False if what is left would only give misleading complaints."""
    if not isinstance(spec, LocatedDict) or faults.count(()) > ("likespec" not in spec):
        return False
    # The shortest paths come last, so that none leads into a section that is already left out.
    for path in sorted(filter(None, faults), key=len, reverse=True):
        section = str(path[0])
        if section in SPEC_LAYOUT and len(path) > 1:
            if not _break(spec[section], path[1:], SPEC_LAYOUT[section]):
                return False
        elif section in _DISPENSABLE:
            spec.pop(section, None)
        else:
            return False
    return True


def _break(section: LocatedDict, path: KeyPath, layout: Layout) -> bool:
    name, inner = str(path[0]), [str(key) for key in path[1:]]
    entry = section[name]
    # An earlier fault may already have replaced the entry.
    in_component = len(inner) > 1 and layout.get(inner[0]) and type(entry) is LocatedDict
    if in_component and _break(entry[inner[0]], path[2:], layout[inner[0]]):
        return True
    looped = isinstance(entry, LocatedDict) and "for" in entry
    if looped and inner[:1] not in (["for"], ["where"]):
        section[name] = BrokenLoop(entry.place).taking(entry, LOOP_KEYS)
        return True
    section[name] = BROKEN
    return "$(" not in name
