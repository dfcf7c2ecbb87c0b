"""What differs between a lock and a new run."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from likespec.inference.fields import leaves
from likespec.inference.open_digest import OPEN_PREFIX
from likespec.inference.points import point_name
from likespec.review.lock_file import Lock
from likespec.review.lock_tolerances import is_compared, tolerance

_MOST_PER_RESULT = 10
_LARGEST_FLOAT = 1e308  # a damaged lock may hold a larger integer, which cannot be subtracted from a float


@dataclass
class Changes:
    moved: list[str] = field(default_factory=list)  # any of these breaks the lock
    notes: list[str] = field(default_factory=list)


def lock_changes(old: Lock, new: Lock, *, is_partial: bool = False) -> Changes:
    """`is_partial` says that the new run was asked for only some of the inferences."""
    changes = Changes()
    moved = changes.moved
    moved += _membership("the input '{}'", old["inputs"], new["inputs"])
    is_other_release = old["versions"].get("likespec") != new["versions"]["likespec"]
    for name, digest in new["inputs"].items():
        if old["inputs"].get(name, digest) != digest:
            # Such a digest is of the model as one release holds it. The results still show what moved.
            is_doubtful = is_other_release and str(digest).startswith(OPEN_PREFIX)
            (changes.notes if is_doubtful else moved).append(f"the input '{name}' {'may have ' * is_doubtful}changed")
    moved += (opened := unblinded(old, new))
    moved += [f"the channel '{name}' is now blind" for name in new["blind"] if name not in old["blind"]]
    old_parts, new_parts = (side.get("blind_parts", {}) for side in (old, new))
    moved += [
        f"the {name} is now blind" for name in new_parts if name.startswith("parameter") and name not in old_parts
    ]
    moved += _differences("--set ", old["set"], new["set"])
    changes.notes += _differences("the version of ", old["versions"], new["versions"])
    locked = {name: result for name, result in old["results"].items() if name in new["results"] or not is_partial}
    moved += _membership("the inference '{}'", locked, new["results"])
    may_gain_fields = is_other_release  # a later one may report more than this lock knows of
    for name, result in new["results"].items():
        if name in locked:
            before, after = _with_seed(old, name), _with_seed(new, name)
            moved += _differences(f"{name}: the option ", before, after)
            # Otherwise one side's numbers rest on data that the other hides.
            if not opened and set(old["blind"]) == set(new["blind"]) and old_parts == new_parts:
                moved += _inference_changes(name, locked[name], result, may_gain_fields)
    return changes


def unblinded(old: Lock, new: Lock) -> list[str]:
    """What the old one hides and the new one may show."""
    old_parts, new_parts = (side.get("blind_parts", {}) for side in (old, new))
    was_whole, is_whole = (
        {name for name in side["blind"] if f"channel '{name}'" not in parts}
        for side, parts in ((old, old_parts), (new, new_parts))
    )
    channels = {f"channel '{name}'": name for name in old["blind"]}
    found = [f"the {subject} is no longer blind" for subject, name in channels.items() if name not in new["blind"]]
    found += [f"the {subject} is no longer blind" for subject in old_parts if subject not in {*channels, *new_parts}]
    found += [
        f"the blinding of the {subject} changed"
        for subject, words in new_parts.items()
        if old_parts.get(subject, words) != words or channels.get(subject) in was_whole
    ]
    return found + [
        f"the 'fit_ranges' of the channel '{name}' changed"
        for name, ends in old.get("fit_ranges", {}).items()
        if name not in is_whole and list(ends) != list(new.get("fit_ranges", {}).get(name, ()))
    ]


def _with_seed(lock: Lock, name: str) -> dict[str, Any]:
    return lock["options"].get(name, {}) | ({"seed": lock["seeds"][name]} if name in lock["seeds"] else {})


def _membership(subject: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    added = [f"{subject.replace('{}', name, 1)} was added" for name in new if name not in old]
    return added + [f"{subject.replace('{}', name, 1)} was removed" for name in old if name not in new]


def _differences(subject: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [_change(subject + key, old, new, key) for key in {**old, **new} if old.get(key) != new.get(key)]


def _change(subject: str, old: Mapping[Any, Any], new: Mapping[Any, Any], key: Any) -> str:
    before, after = (
        json.dumps(side[key], ensure_ascii=False).strip('"') if key in side else "absent" for side in (old, new)
    )
    return f"{subject} was {before}, and is now {after}"


def _inference_changes(name: str, old: Any, new: Any, may_gain_fields: bool) -> Iterator[str]:
    if ("points" in old) != ("points" in new):
        yield f"{name}: the sweep was {'added' if 'points' in new else 'removed'}"
    elif "points" not in new:
        yield from _result_changes(name, old, new, may_gain_fields)
    else:
        before, after = _by_point(old), _by_point(new)
        yield from (f"{name}: {change}" for change in _membership("the point {}", before, after))
        for point, result in after.items():
            if point in before:
                yield from _result_changes(f"{name} at {point}", before[point], result, may_gain_fields)


def _by_point(swept: Mapping[str, Any]) -> dict[str, Any]:
    return {point_name(dict(sorted(point["at"].items()))): point for point in swept["points"]}


def _result_changes(name: str, old: Any, new: Any, may_gain_fields: bool) -> list[str]:
    for key in ("kind", "status", "method"):
        if old.get(key) != new.get(key):  # then the numbers are not of the same thing
            return [_change(f"{name}: the {key}", old, new, key)]
    before, after = ({keys: value for keys, value in leaves(side) if is_compared(new, keys)} for side in (old, new))
    found, locked = [], dict(leaves(old))
    for keys in {**after, **before}:
        subject = f"{name}: {''.join(f'[{key}]' if isinstance(key, int) else f'.{key}' for key in keys)[1:]}"
        was, now = before.get(keys), after.get(keys)
        if isinstance(now, float) and isinstance(was, int | float) and abs(was) < _LARGEST_FLOAT:
            if abs(now - was) > (allowed := tolerance(new, keys, now, locked)):
                found.append(f"{_change(subject, before, after, keys)} (tolerance {allowed:.2g})")
        elif was != now and not (may_gain_fields and keys[0] not in old):
            found.append(_change(subject, before, after, keys))
    if len(found) > _MOST_PER_RESULT:
        found[_MOST_PER_RESULT - 1 :] = [f"{name}: {len(found) - _MOST_PER_RESULT + 1} more values moved"]
    return found
