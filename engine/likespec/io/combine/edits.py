"""The `nuisance edit` lines, each of which changes what the lines above it say.

They do what Combine's code does, also where that is not what their names suggest.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from likespec.io.combine.card import FACTOR_TYPES, SHAPE_TYPES, Card, Column, Effect, Systematic, read_effect
from likespec.io.combine.lines import Line
from likespec.problems import suggest

_FIRST = 3  # the position of an edit's first argument
_OPTIONS = ("ifexists", "addq", "overwrite", "p2n", "n2p")
_EDITABLE = (*FACTOR_TYPES, *SHAPE_TYPES)


class _Edit:
    def __init__(self, card: Card, line: Line, count: int) -> None:
        self.card, self.line, self.verb = card, line, line.words[2]
        self.arguments, self.options = line.words[_FIRST : _FIRST + count], line.words[_FIRST + count :]

    def require(self, found: object, argument: int, names: Collection[str], what: str) -> None:
        """Combine lets some edits match nothing."""
        is_optional = self.verb in ("add", "changepdf") or (self.verb != "rename" and self.arguments[1:2] == ["*"])
        if found or "ifexists" in self.options:
            return
        pattern = self.arguments[argument]
        message = f"'{pattern}' matches no {what}"
        if not is_optional:
            hint = suggest(pattern, dict.fromkeys(names)) or "add 'ifexists' to allow that"
            raise self.line.mistake(_FIRST + argument, message, hint)
        self.card.notes.setdefault(self.line, f"{message}, so this '{self.verb}' has no effect")

    def names(self, argument: int, names: Collection[str], what: str) -> set[str]:
        found = self.card.matcher.matched(self.line, _FIRST + argument, names, plus_is_literal=what == "channel")
        self.require(found, argument, names, what)
        return found

    def columns(self) -> list[Column]:
        """Those that the first two arguments, process and channel, choose."""
        self.card.matcher.spend(self.line, _FIRST, 0, 5 * len(self.card.columns))
        channels = self.names(1, self.card.channels, "channel")
        there = [column for column in self.card.columns if column.channel in channels]
        processes = self.names(0, [column.process for column in there], "process of these channels")
        return [column for column in there if column.process in processes]

    def systematics(self, argument: int, kinds: Collection[str], *made: str) -> Iterator[Systematic]:
        """The lines that a pattern chooses. Those that the edit has `made` on its way are chosen too."""
        names = self.names(argument, [systematic.name for systematic in self.card.systematics], "nuisance")
        names |= self.card.matcher.matched(self.line, _FIRST + argument, made)
        for systematic in self.card.systematics:
            if systematic.name in names:
                self.check_kind(systematic, argument, kinds)
                yield systematic

    def check_kind(self, systematic: Systematic, argument: int, kinds: Collection[str]) -> None:
        if systematic.kind not in kinds:
            message = f"'{self.verb}' does not apply to '{systematic.name}', which is of type {systematic.kind}"
            raise self.line.mistake(_FIRST + argument, message)

    def cells(self, argument: int, kinds: Collection[str], *made: str) -> Iterator[tuple[Systematic, Column]]:
        columns = self.columns()
        for systematic in self.systematics(argument, kinds, *made):
            self.card.matcher.spend(self.line, _FIRST + argument, len(columns))
            yield from ((systematic, column) for column in columns if column in systematic.effects)

    def target(self, name: str, kind: str, renamed: Systematic | None = None) -> Systematic:
        """The last line with this name and type, which is new if there is none."""
        self.card.matcher.spend(self.line, _FIRST, 10, 5 * len(self.card.systematics))
        for other in reversed(self.card.systematics):
            if (other.name, other.kind) == (name, kind) and other is not renamed and (other.is_listed or not renamed):
                return other
        self.card.systematics.append(Systematic(name, kind, self.line, is_listed=bool(renamed)))
        return self.card.systematics[-1]

    def put(self, target: Systematic, column: Column, effect: Effect | None, options: Collection[str]) -> None:
        """An entry of 1 counts as none, even for a shape."""
        if self.verb != "add" and re.search(r"[][(){}|*+?^$\\]", column.process):
            message = f"Combine takes the name '{column.process}' for a regular expression here, and loses its entry"
            raise self.line.mistake(2, message, "rename the process")
        old = target.effects.get(column)
        if effect is None or effect.is_one:
            return
        if old is None or old.is_one or ("overwrite" in options and "addq" not in options):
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
        up, down = (math.exp(min(math.hypot(a, b), 700) * (1 if a > 0 else -1)) for a, b in sides)
        target.effects[column] = replace(effect, up=up, down=None if old.down is effect.down is None else down)

    def renamed(self, kinds: Collection[str]) -> list[Systematic]:
        """The lines with the old name, which is no pattern."""
        card, (old, new), argument = self.card, self.arguments[-2:], len(self.arguments) - 2
        card.matcher.spend(self.line, _FIRST, 10, 20 * len(card.systematics))
        named = [systematic for systematic in card.systematics if systematic.name == old]
        self.require(named, argument, [systematic.name for systematic in card.systematics], "nuisance")
        named = [systematic for systematic in named if systematic.is_listed] or named
        others = [other for other in card.systematics if other.name == new]
        for systematic in named:
            self.check_kind(systematic, argument, kinds)
            if others and others[0].keys.get("normal") != systematic.keys.get("normal"):
                raise self.line.mistake(_FIRST + argument + 1, f"'{new}' has another constraint than '{old}'")
        return named


def _add(edit: _Edit) -> None:
    name, kind = edit.arguments[2:4]
    if kind not in _EDITABLE:
        raise edit.line.mistake(_FIRST + 3, f"a nuisance of type '{kind}' cannot be added", suggest(kind, _EDITABLE))
    target, effect = edit.target(name, kind), read_effect(edit.line, _FIRST + 4, kind)
    if kind in SHAPE_TYPES and effect and effect.is_one:
        edit.card.notes[edit.line] = "as in Combine, adding the value 1 has no effect, even for a shape"
    for column in edit.columns():
        edit.put(target, column, effect, edit.options)


def _drop(edit: _Edit) -> None:
    for systematic, column in edit.cells(2, (*_EDITABLE, "gmN", "param")):
        del systematic.effects[column]


def _rename_in_columns(edit: _Edit) -> None:
    columns, (old, new) = edit.columns(), edit.arguments[2:]
    for source in edit.renamed((*_EDITABLE, "param")):
        if source.kind == "param":
            continue
        edit.card.matcher.spend(edit.line, _FIRST, len(columns))
        target = edit.target(new, source.kind, source)
        for column in columns:
            target.effects.pop(column, None)  # a dash overwrites too
            if column in source.effects:
                target.effects[column] = source.effects.pop(column)
            if source.kind in SHAPE_TYPES:
                edit.card.templates[new, column] = old
        source.is_listed = bool(source.effects)


def _rename(edit: _Edit) -> None:
    card, (old, new) = edit.card, edit.arguments
    if old in card.frozen or old in card.renamed.values():
        message = f"'{old}' is already frozen or renamed, which Combine does not carry over to '{new}'"
        raise edit.line.mistake(_FIRST, message, "rename it once, before any other edit")
    for systematic in edit.renamed((*_EDITABLE, "gmN", "param")):
        card.matcher.spend(edit.line, _FIRST, len(systematic.effects))
        systematic.name = new
        if systematic.kind == "param":
            card.renamed[old] = new
        elif systematic.kind in ("lnN", *SHAPE_TYPES):
            card.templates.update({(new, column): old for column in systematic.effects})


def _change_pdf(edit: _Edit) -> None:
    kind = edit.arguments[1]
    family = FACTOR_TYPES if kind in FACTOR_TYPES else SHAPE_TYPES
    if kind not in family:
        raise edit.line.mistake(_FIRST + 1, f"a change to the type '{kind}' is not supported")
    for systematic in edit.systematics(0, family):
        systematic.kind = kind


def _split(edit: _Edit) -> None:
    names = edit.arguments[3:5]
    for systematic, column in edit.cells(2, _EDITABLE, *names):
        if not systematic.effects[column].is_one:
            for word, name in enumerate(names, _FIRST + 5):
                effect = read_effect(edit.line, word, systematic.kind)
                edit.put(edit.target(name, systematic.kind), column, effect, ["overwrite"])
        del systematic.effects[column]


def _merge(edit: _Edit) -> None:
    kept = edit.arguments[2]
    for systematic, column in edit.cells(3, _EDITABLE, kept):
        edit.put(edit.target(kept, systematic.kind), column, systematic.effects[column], ["addq"])
        del systematic.effects[column]


def _flip(edit: _Edit) -> None:
    if "p2n" not in edit.options and "n2p" not in edit.options:
        raise edit.line.mistake(2, "'flip' needs a direction", "add p2n (rising entries), n2p (falling ones) or both")
    for systematic, column in edit.cells(2, ["lnN"]):
        effect = systematic.effects[column]
        up, down = effect.factors
        if down == 1 or ("p2n" if down < 1 else "n2p") not in edit.options:
            continue
        if effect.down is None:
            systematic.effects[column] = replace(effect, up=down)
        else:  # in place: the columns to which one 'add' gave a down/up share it, in Combine too
            effect.up, effect.down = 1 / up, 1 / down


def _freeze(edit: _Edit) -> None:
    """Constrained nuisances are looked at only if no other parameter matches."""
    card = edit.card
    card.matcher.spend(edit.line, _FIRST, 0, 20 * len(card.rate_params))
    free = [*card.flat, *card.ext_args, *(name for factors in card.rate_params.values() for name, _ in factors)]
    constrained = [systematic.name for systematic in card.systematics]
    of_free, of_constrained = (card.matcher.matched(edit.line, _FIRST, n, ending="$") for n in (free, constrained))
    found = of_free or of_constrained
    edit.require(found, 0, [*free, *constrained], "nuisance")
    card.frozen.update(dict.fromkeys(found, edit.line))
    if skipped := of_constrained - card.frozen.keys():
        card.notes[edit.line] = f"as in Combine, '{min(skipped)}' stays free, since the pattern matches '{min(found)}'"


_VERBS: dict[str, tuple[Callable[[_Edit], None], str]] = {
    "add": (_add, "PROCESS CHANNEL NAME TYPE VALUE"),
    "drop": (_drop, "PROCESS CHANNEL NAME"),
    "rename": (_rename_in_columns, "PROCESS CHANNEL OLD NEW"),
    "changepdf": (_change_pdf, "NAME TYPE"),
    "split": (_split, "PROCESS CHANNEL OLD NEW1 NEW2 VALUE1 VALUE2"),
    "merge": (_merge, "PROCESS CHANNEL KEPT MERGED"),
    "flip": (_flip, "PROCESS CHANNEL NAME"),
    "freeze": (_freeze, "NAME"),
}


def apply_edit(card: Card, line: Line) -> None:
    if line.words[0] != "nuisance":
        raise line.mistake(0, "an edit starts with 'nuisance edit'")
    line.expect(_FIRST, "nuisance edit VERB ...")
    verb = line.words[2]
    if verb not in _VERBS:
        raise line.mistake(2, f"unknown edit '{verb}'", suggest(verb, _VERBS))
    apply, form = (_rename, "OLD NEW") if verb == "rename" and len(line.words) < _FIRST + 4 else _VERBS[verb]
    count = len(form.split())
    line.expect(_FIRST + count, f"nuisance edit {verb} {form}")
    for index, option in enumerate(line.words[_FIRST + count :], _FIRST + count):
        if option not in _OPTIONS:
            raise line.mistake(index, f"'{option}' is not an option of '{verb}'", suggest(option, _OPTIONS))
    apply(_Edit(card, line, count))
