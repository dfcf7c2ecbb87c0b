"""The `nuisance edit` lines, each of which changes what the lines above it say."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from likespec.formats.datacard.card import FACTOR_TYPES, SHAPE_TYPES, Card, Column, Effect, Systematic, read_effect
from likespec.formats.datacard.lines import Line
from likespec.problems import suggest

_FIRST = 3  # the position of an edit's first argument


class _Edit:
    def __init__(self, card: Card, line: Line, count: int) -> None:
        self.card, self.line = card, line
        self.arguments, self.options = line.words[_FIRST : _FIRST + count], line.words[_FIRST + count :]

    def required(self, found: set[str], argument: int, names: Iterable[str], what: str) -> set[str]:
        if not found and "ifexists" not in self.options:
            pattern = self.arguments[argument]
            hint = suggest(pattern, dict.fromkeys(names)) or "add 'ifexists' to allow that"
            raise self.line.mistake(_FIRST + argument, f"'{pattern}' matches no {what}", hint)
        return found

    def names(self, argument: int, names: list[str], what: str) -> set[str]:
        self.card.matcher.spend(self.line, _FIRST + argument, len(names))
        found = self.card.matcher.matched(self.line, _FIRST + argument, names, plus_is_literal=what == "channel")
        return self.required(found, argument, names, what)

    def columns(self) -> list[Column]:
        """Those that the first two arguments, process and channel, choose."""
        self.card.matcher.spend(self.line, _FIRST, len(self.card.columns))
        channels = self.names(1, list(self.card.channels), "channel")
        there = [column for column in self.card.columns if column.channel in channels]
        processes = self.names(0, [column.process for column in there], "process of these channels")
        return [column for column in there if column.process in processes]

    def systematics(self, argument: int, kinds: tuple[str, ...] | None = None) -> list[Systematic]:
        names = self.names(argument, [systematic.name for systematic in self.card.systematics], "nuisance")
        chosen = [systematic for systematic in self.card.systematics if systematic.name in names]
        for own in chosen:
            if kinds and own.kind not in kinds:
                message = f"'{self.line.words[2]}' does not apply to '{own.name}', which is of type {own.kind}"
                raise self.line.mistake(_FIRST + argument, message)
        return chosen

    def cells(self, argument: int, kinds: tuple[str, ...] | None = None) -> Iterator[tuple[Systematic, Column]]:
        columns, systematics = self.columns(), self.systematics(argument, kinds)
        self.card.matcher.spend(self.line, _FIRST + argument, len(columns) * len(systematics))
        return iter([(own, column) for own in systematics for column in columns if column in own.effects])

    def target(self, name: str, kind: str) -> Systematic:
        """The line with this name and type, which is new if there is none."""
        self.card.matcher.spend(self.line, _FIRST, 10, 5 * len(self.card.systematics))
        for systematic in self.card.systematics:
            if (systematic.name, systematic.kind) == (name, kind):
                return systematic
        self.card.systematics.append(Systematic(name, kind, self.line))
        return self.card.systematics[-1]

    def put(self, target: Systematic, column: Column, effect: Effect | None, options: list[str]) -> None:
        old = target.effects.get(column)
        if effect is None:
            return
        if old is None or "overwrite" in options:
            target.effects[column] = effect
            return
        subject = f"'{target.name}' already acts on '{column.process}' in '{column.channel}'"
        if "addq" not in options:
            raise self.line.mistake(2, subject, "add the option 'addq' or 'overwrite'")
        if target.kind not in FACTOR_TYPES:
            raise self.line.mistake(2, f"{subject}, and only lnN and lnU can be added in quadrature")
        sides = [(math.log(a), math.log(b)) for a, b in zip(old.factors, effect.factors, strict=True)]
        if any(a * b < 0 for a, b in sides):
            raise self.line.mistake(2, f"{subject} in the other direction, so the two cannot be added in quadrature")
        up, down = (math.exp(math.copysign(min(math.hypot(a, b), 700), a + b)) for a, b in sides)
        target.effects[column] = effect._replace(up=up, down=None if old.down is effect.down is None else down)


def _add(edit: _Edit) -> None:
    name, kind = edit.arguments[2:4]
    if kind not in (*FACTOR_TYPES, *SHAPE_TYPES):
        message = f"a nuisance of type '{kind}' cannot be added"
        raise edit.line.mistake(_FIRST + 3, message, suggest(kind, (*FACTOR_TYPES, *SHAPE_TYPES)))
    target, effect = edit.target(name, kind), read_effect(edit.line, _FIRST + 4, kind, name)
    for column in edit.columns():
        edit.put(target, column, effect, edit.options)


def _drop(edit: _Edit) -> None:
    for systematic, column in edit.cells(2):
        del systematic.effects[column]


def _rename_in_columns(edit: _Edit) -> None:
    for own, column in edit.cells(2, (*FACTOR_TYPES, *SHAPE_TYPES)):
        edit.put(edit.target(edit.arguments[3], own.kind), column, own.effects.pop(column), edit.options)


def _rename(edit: _Edit) -> None:
    card, (old, new) = edit.card, edit.arguments
    names = [*(systematic.name for systematic in card.systematics), *card.constrained, *card.free]
    card.matcher.spend(edit.line, _FIRST, len(names) + len(card.factors) + len(card.formulas))
    edit.required({old} & set(names), 0, names, "nuisance")
    for systematic in card.systematics:
        if systematic.name == old:
            systematic.name = new
    for section in (card.constrained, card.free):
        if (moved := section.pop(old, None)) and section.setdefault(new, moved).keys != moved.keys:
            raise edit.line.mistake(_FIRST + 1, f"'{new}' is already defined, and differs from '{old}'")
    for users in (*card.factors.values(), *(formula.arguments for formula in card.formulas.values())):
        users[:] = [new if name == old else name for name in users]
    if old in card.flat:
        card.flat[new] = card.flat.pop(old)
    if old in card.frozen:
        card.frozen.add(new)


def _change_pdf(edit: _Edit) -> None:
    kind = edit.arguments[1]
    family = FACTOR_TYPES if kind in FACTOR_TYPES else SHAPE_TYPES
    if kind not in family:
        raise edit.line.mistake(_FIRST + 1, f"a change to the type '{kind}' is not supported")
    for systematic in edit.systematics(0, family):
        systematic.kind = kind


def _split(edit: _Edit) -> None:
    for systematic, column in edit.cells(2, FACTOR_TYPES):
        del systematic.effects[column]
        for name, word in zip(edit.arguments[3:5], (_FIRST + 5, _FIRST + 6), strict=True):
            effect = read_effect(edit.line, word, systematic.kind, name)
            edit.put(edit.target(name, systematic.kind), column, effect, ["overwrite"])


def _merge(edit: _Edit) -> None:
    for own, column in edit.cells(3, FACTOR_TYPES):
        edit.put(edit.target(edit.arguments[2], own.kind), column, own.effects.pop(column), ["addq"])


def _flip(edit: _Edit) -> None:
    if "p2n" not in edit.options and "n2p" not in edit.options:
        raise edit.line.mistake(2, "'flip' needs a direction", "add p2n (rising entries), n2p (falling ones) or both")
    for systematic, column in edit.cells(2, ("lnN",)):
        effect = systematic.effects[column]
        down = effect.factors[1]
        if down != 1 and ("p2n" if down < 1 else "n2p") in edit.options:
            systematic.effects[column] = effect._replace(up=1 / effect.up, down=effect.down and 1 / effect.down)


def _freeze(edit: _Edit) -> None:
    card = edit.card
    card.frozen |= edit.names(0, [*(own.name for own in card.systematics), *card.constrained, *card.free], "nuisance")


class _Verb(NamedTuple):
    apply: Callable[[_Edit], None]
    arguments: str
    options: tuple[str, ...] = ()


_VERBS = {
    "add": _Verb(_add, "PROCESS CHANNEL NAME TYPE VALUE", ("addq", "overwrite")),
    "drop": _Verb(_drop, "PROCESS CHANNEL NAME"),
    "rename": _Verb(_rename_in_columns, "PROCESS CHANNEL OLD NEW", ("addq", "overwrite")),
    "changepdf": _Verb(_change_pdf, "NAME TYPE"),
    "split": _Verb(_split, "PROCESS CHANNEL OLD NEW1 NEW2 VALUE1 VALUE2"),
    "merge": _Verb(_merge, "PROCESS CHANNEL KEPT MERGED"),
    "flip": _Verb(_flip, "PROCESS CHANNEL NAME", ("p2n", "n2p")),
    "freeze": _Verb(_freeze, "NAME"),
}


def apply_edit(card: Card, line: Line) -> None:
    if line.words[0] != "nuisance":
        raise line.mistake(0, "an edit starts with 'nuisance edit'")
    line.expect(_FIRST, "nuisance edit VERB ...")
    name = line.words[2]
    if name not in _VERBS:
        raise line.mistake(2, f"unknown edit '{name}'", suggest(name, _VERBS))
    verb = _Verb(_rename, "OLD NEW") if name == "rename" and len(line.words) < _FIRST + 4 else _VERBS[name]
    count, options = len(verb.arguments.split()), (*verb.options, "ifexists")
    line.expect(_FIRST + count, f"nuisance edit {name} {verb.arguments}")
    for index, option in enumerate(line.words[_FIRST + count :], _FIRST + count):
        if option not in options:
            raise line.mistake(index, f"'{option}' is not an option of '{name}'", suggest(option, options))
    verb.apply(_Edit(card, line, count))
