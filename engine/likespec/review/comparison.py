"""The changes between two Specs, found by walking all their records."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from likespec.expressions import Node, evaluate
from likespec.expressions.graph import topological
from likespec.model.channels.kinds.registry import kind_of
from likespec.model.modifiers.registry import MODIFIERS
from likespec.review.change_words import array_change, arrow, summary
from likespec.review.equivalence import differs, equivalent_fields, same_expression, same_set
from likespec.review.hidden_data import hiding
from likespec.review.parts import DATA, Key, Part, counted_in, is_record, is_wording, parts_of
from likespec.review.words import shown
from likespec.review.writing import Writer
from likespec.spec.constraints import Constraint
from likespec.spec.types import Channel, Component, Parameter, Shape, Spec, WrittenSides

_HAVE_A_TOTAL = ("template", "counts", "up", "down")
_DEFINING = ("definitions", "functions")
Memo = dict[tuple[Any, Any], list["Change"]]


class Change(NamedTuple):
    path: tuple[str, ...]  # such as ("channel sr", "background ttbar", "template")
    words: str
    matters: bool = True  # whether it can move a result

    def __str__(self) -> str:
        return f"{': '.join(self.path)} {self.words}"


def changes_between(old: Spec, new: Spec, memo: Memo | None = None) -> list[Change]:
    """Keep `memo` from one point of a sweep to the next, and the records that the points share are compared once."""
    changes = _Comparison(old, new, {} if memo is None else memo).records(old, new)
    functions = {f"definition {name}" for name in new.functions}
    if all(change.path[0] in functions for change in changes if change.matters):  # no call comes to anything else
        return [change._replace(matters=False) for change in changes]
    return changes


class _Comparison:
    def __init__(self, old: Spec, new: Spec, memo: Memo) -> None:
        self._memo = memo
        # The name of a definition that changed would hide the change where it is used.
        kept = [name for name, node in old.definitions.items() if same_expression(node, new.definitions.get(name))]
        self._writers = [Writer(spec, {name: spec.definitions[name] for name in kept}) for spec in (old, new)]
        self._written = old.written
        before, after = ({name: hiding(c) for name, c in spec.channels.items() if c.hides_data} for spec in (old, new))
        self._hides_alike = before == after

    def records(self, old: Any, new: Any) -> list[Change]:
        if not dataclasses.is_dataclass(old):
            return list(self._parts(old, new, set()))
        if (old, new) not in self._memo:
            self._memo[old, new] = list(self._parts(old, new, self._settled(old, new)))
        return self._memo[old, new]

    def _settled(self, old: Any, new: Any) -> set[str]:
        """The fields that need no closer look."""
        fields = equivalent_fields(old, new)
        if isinstance(old, Component):
            copies = (a for a in old.modifiers for b in new.modifiers if a.kind == b.kind and _is_copy(a, b))
            fields |= {MODIFIERS[modifier.kind].title for modifier in copies}
        if isinstance(old, Spec) and _is_copy(old.correlations, new.correlations):
            fields.add("correlations")
        if isinstance(old, Channel) and type(old) is not type(new):  # the kind says that these came or went
            fields |= {"bins", "size", "extended"} - (vars(old).keys() & vars(new).keys())
        if isinstance(old, Channel) and hiding(old) != hiding(new):  # the open side's columns may hold its outcome
            return fields | {*DATA, "columns", "trials", "blind_weight"}
        if isinstance(old, Channel) and old.blind:
            return fields | DATA
        if isinstance(old, Channel) and type(old) is type(new) and (columns := kind_of(old).unordered_data()):
            after = kind_of(new).unordered_data()
            if columns.keys() == after.keys() and same_set(list(columns.values()), [after[key] for key in columns]):
                fields |= {field for field, _ in columns}
        if isinstance(old, Shape) and old.kind == new.kind == "sum" and self._same_summands(old, new):
            fields.add("arguments")
        return fields

    def _same_summands(self, old: Shape, new: Shape) -> bool:
        before, after = (list(zip(s.arguments["fractions"], s.arguments["parts"], strict=True)) for s in (old, new))
        for share, part in before:
            twins = [pair for pair in after if same_expression(share, pair[0]) and not self.records(part, pair[1])]
            if not twins:
                return False
            after.remove(twins[0])
        return not after and old.arguments.keys() == new.arguments.keys() == {"fractions", "parts"}

    def _parts(self, old: Any, new: Any, settled: set[str]) -> Iterator[Change]:
        before, after = parts_of(old), parts_of(new)
        fields = list(dict.fromkeys(key.field for key in before | after))
        for key in sorted(before | after, key=lambda key: fields.index(key.field)):
            if key.field in settled:
                continue
            words = (after.get(key) or before[key]).words
            was, now = (side.get(key, Part("", None)).value for side in (before, after))
            # A definition acts only through what uses it.
            is_idle = is_wording(new, key) or (key.field in _DEFINING and (key not in before or key not in after))
            if is_idle and key.field in ("left_out", "definitions") and not self._hides_alike:
                continue  # one side has dropped what tells of its hidden data
            for path, text, matters in self._values(was, now, new, key):
                yield Change((words, *path), text, matters and not is_idle)

    def _values(self, old: Any, new: Any, owner: Any, key: Key) -> list[Change]:
        if old is new:
            return []
        if isinstance(owner, Component) and (old is True or new is True):  # a modifier lists only flags that are set
            old, new = bool(old), bool(new)
        if isinstance(owner, WrittenSides) and (old is None or new is None):
            before, after = ("mirrored" if side is None else shown(side) for side in (old, new))
            return [Change((), f"{before} → {after}")]
        if old is None:
            return [Change((), f"added: {self._summary(new, 1)}")]
        if new is None:
            return [Change((), f"removed: was {self._summary(old, 0)}")]
        if is_record(old) and is_record(new) and _is_same_sort(old, new):
            return self.records(old, new)
        words = self._words(old, new, owner, key)
        return [Change((), words)] if words else []

    def _summary(self, value: Any, side: int) -> str:
        return summary(value, self._writers[side])

    def _words(self, old: Any, new: Any, owner: Any, key: Key) -> str | None:
        if isinstance(old, Node) and isinstance(new, Node):
            if old.symbols or new.symbols:
                return None if same_expression(old, new) else self._expression(old, new)
            old, new = evaluate(old), evaluate(new)
            if np.ndim(old) != np.ndim(new) and not differs(old, new).any() and key.field != "definitions":
                return None
        if isinstance(old, np.ndarray) and isinstance(new, np.ndarray):
            is_same = old.shape == new.shape and not differs(old, new).any()
            if old.shape != new.shape and isinstance(owner, Parameter | Constraint):  # then its size may say all
                is_same = not differs(np.concatenate([old, new]), old[0]).any()
            return None if is_same else array_change(old, new, counted_in(owner, key), key.field in _HAVE_A_TOTAL)
        if is_record(old) or is_record(new) or isinstance(old, Node) or isinstance(new, Node):
            return f"{self._summary(old, 0)} → {self._summary(new, 1)}"
        if isinstance(old, list | tuple) and isinstance(new, list | tuple) and len(old) == len(new):
            is_same = not any(self._values(a, b, owner, key) for a, b in zip(old, new, strict=True))
        else:
            is_same = not any(isinstance(v, list | tuple | np.ndarray) for v in (old, new)) and not differs(old, new)
        if is_same:
            return None
        if isinstance(owner, Channel) and key.field == "blind":
            return "no → yes: Asimov data stand in" if new else "yes → no: UNBLINDED, the observed data are now read"
        return arrow(old, new)

    def _expression(self, old: Node, new: Node) -> str:
        before, after = self._summary(old, 0), self._summary(new, 1)
        if before != after:
            return f"{before} → {after}"
        lists = (
            [node.value for node in topological([root]) if isinstance(node.value, np.ndarray)] for root in (old, new)
        )
        for a, b in zip(*lists, strict=False):
            if a.shape != b.shape or differs(a, b).any():
                return f"{after}: a list in it {array_change(a, b, 'entry', has_total=False)}"
        if not self._written.keys().isdisjoint(topological([old])):
            return f"{after}: changed through the functions or constants that it uses"
        return f"{after}: changed in a length or in digits that are not shown"


def _is_same_sort(old: Any, new: Any) -> bool:
    if isinstance(old, Shape) and isinstance(new, Shape):
        return old.kind == new.kind
    if isinstance(old, Constraint):
        return type(old) is type(new)
    return dataclasses.is_dataclass(old) == dataclasses.is_dataclass(new)


def _is_copy(old: Any, new: Any) -> bool:
    """A quick test, which spares the unpacking of thousands of unchanged systematics."""
    if isinstance(old, np.ndarray) or isinstance(new, np.ndarray):
        return type(old) is type(new) and np.array_equal(old, new)
    if dataclasses.is_dataclass(old) and type(old) is type(new):
        return all(_is_copy(getattr(old, field.name), getattr(new, field.name)) for field in dataclasses.fields(old))
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return old.keys() == new.keys() and all(_is_copy(old[name], new[name]) for name in old)
    if isinstance(old, tuple) and isinstance(new, tuple) and old and dataclasses.is_dataclass(old[0]):
        return len(old) == len(new) and all(map(_is_copy, old, new))
    return bool(old == new)
