"""Patterns of names, such as `SR*`. Only `*` and `?` are special, and an exact name wins."""

from collections.abc import Collection
from fnmatch import fnmatchcase

from likespec.problems import suggest
from likespec.spec.items import Item


def is_pattern(text: object) -> bool:
    return isinstance(text, str) and ("*" in text or "?" in text)


def matching(pattern: str, names: Collection[str]) -> list[str]:
    """The names that a name or a pattern stands for, in their own order."""
    if pattern in names:
        return [pattern]
    if not is_pattern(pattern):
        return []
    plain_brackets = pattern.replace("[", "[[]")
    return [name for name in names if fnmatchcase(name, plain_brackets)]


def named_by(item: Item, names: Collection[str], sort: str) -> list[str]:
    """The names that the value of `item` stands for; it is a mistake if there are none. `sort` is, say, "channel"."""
    if found := matching(item.value, names):
        return found
    message = f"no {sort} matches '{item.value}'" if is_pattern(item.value) else f"unknown {sort} '{item.value}'"
    raise item.mistake(message, suggest(item.value, names))
