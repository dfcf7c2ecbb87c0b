"""The plain data in which a model is stated and described."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, dataclass_transform

# A text for `str.format`, followed by its values, for `review` to word. {:span} sums up the entries of an array.
Phrase = tuple[str, *tuple[object, ...]]


class Statement(NamedTuple):
    """A part of −ln L, or the definition of a symbol in one."""

    words: str
    formula: str  # a pattern for `review.words.math`


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False, field_specifiers=(field,))
def record(cls: Any) -> Any:
    """Frozen, and equal only to itself, so that what is built from a shared part can be cached by identity."""
    return dataclass(frozen=True, kw_only=True, eq=False)(cls)
