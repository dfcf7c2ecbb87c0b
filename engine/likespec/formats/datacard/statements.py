"""The lines of a datacard after `rate`."""

from collections.abc import Callable, Iterable
from typing import Any

from likespec.formats.datacard.card import (
    FACTOR_TYPES,
    SHAPE_TYPES,
    BinErrorRule,
    Card,
    Declared,
    Formula,
    Systematic,
    nuisance_name,
    read_effect,
)
from likespec.formats.datacard.edits import apply_edit
from likespec.formats.datacard.header import check_count
from likespec.formats.datacard.lines import Line, is_number
from likespec.formats.datacard.workspaces import refusal
from likespec.problems import Problems, suggest

MAX_FACTORS = 50  # rateParams of one column

_MOST_PROBLEMS = 100
_UNSUPPORTED = ("gmM", "trG", "unif", "dFD", "dFD2", "constr", "discrete", "shapeU", "shapeL", "shape2", "shapeN2")


def read_statements(card: Card, lines: Iterable[Line], problems: Problems) -> None:
    constrained, is_edited = 0, False
    for line in lines:
        if len(line.words) < 2:
            continue
        kind = line.words[1]
        constrained += _READERS.get(kind) in (_systematic, _param)
        is_edited = is_edited or kind == "edit"
        with problems.collecting():
            _READERS.get(kind, _unknown)(card, line)
        if len(problems.found) >= _MOST_PROBLEMS:
            return
    if card.stated_nuisances and not is_edited and not problems.found:
        with problems.collecting():
            check_count(card.stated_nuisances, constrained, "constrained nuisances")


def _unknown(card: Card, line: Line) -> None:
    kind = line.words[1]
    if kind in _UNSUPPORTED:
        raise line.mistake(1, f"the nuisance type '{kind}' is not supported")
    if line.words[0] in ("shapes", "observation", "bin", "process", "rate"):
        raise line.mistake(0, f"a '{line.words[0]}' line cannot come after 'rate'")
    raise line.mistake(1, f"unknown nuisance type '{kind}'", suggest(kind, _READERS) or "start a comment with #")


def _systematic(card: Card, line: Line) -> None:
    name, kind = nuisance_name(line.words[0]), line.words[1]
    if name.endswith("[nofloat]"):
        raise line.mistake(0, "'[nofloat]' is not supported", "to hold a nuisance, write 'nuisance edit freeze NAME'")
    first = 3 if kind == "gmN" else 2
    if len(line.words) < first + len(card.columns):
        counts = f"{max(len(line.words) - first, 0)} of the {len(card.columns)} columns"
        raise line.mistake(len(line.words), f"'{name}' has entries for only {counts}", "write - for no effect")
    systematic = Systematic(name, kind, line, count=line.value(2) if kind == "gmN" else 0)
    if systematic.count < 0:
        raise line.mistake(2, "the count of a gmN cannot be negative")
    card.systematics.append(systematic)
    for word, column in enumerate(card.columns, first):
        if line.words[word] != "-" and (effect := read_effect(line, word, kind, name)):
            systematic.effects[column] = effect


def _param(card: Card, line: Line) -> None:
    line.expect(4, "NAME param MEAN SIGMA [MIN,MAX]", 5)
    name, mean, width = line.words[0], line.value(2), line.words[3]
    if "/" in width:
        left, right = width.split("/", 1)
        if left[:1] != "-" or right[:1] != "+":
            raise line.mistake(3, "an asymmetric width needs both its signs", "write it as in -0.1/+0.2")
        below, above = -line.value(3, left), line.value(3, right)
    else:
        below = above = line.value(3)
    if min(below, above) <= 0:
        raise line.mistake(3, f"the width of '{name}' must be above 0")
    normal = {"mean": mean, "sigma": below} | ({} if above == below else {"sigma_above": above})
    lower, upper = line.bounds(4) if len(line.words) > 4 else (mean - 4 * below, mean + 4 * above)
    declared = Declared({"normal": normal, "min": lower, "max": upper}, line)
    earlier = card.constrained.setdefault(name, declared)
    if earlier.keys != declared.keys:
        raise line.mistake(0, f"line {earlier.line.number} gives '{name}' another constraint")


def _free(line: Line, index: int) -> Declared:
    if ".root:" in line.words[index]:
        raise refusal(line, index, f"the {line.words[1]} '{line.words[0]}'")
    keys: dict[str, Any] = {"value": line.value(index)}
    if line.words[index + 1 :] == ["[const]"]:
        keys["fixed"] = True
    elif len(line.words) > index + 1:
        lower, upper = line.bounds(index + 1)
        keys |= {"min": lower, "max": upper} | ({"fixed": True} if lower == upper else {})
    line.expect(0, "VALUE [MIN,MAX]", index + 2)
    return Declared(keys, line)


def _rate_param(card: Card, line: Line) -> None:
    line.expect(5, "NAME rateParam CHANNEL PROCESS VALUE [MIN,MAX]")
    name, words = line.words[0], line.words
    definition: Declared | Formula
    if len(words) > 5 and not words[5].startswith("[") and ".root:" not in words[4] and not is_number(words[4]):
        line.expect(6, "NAME rateParam CHANNEL PROCESS FORMULA A,B", 6)
        definition = Formula(words[5].split(","), line)
    else:
        definition = _free(line, 4)
    if name not in card.free and name not in card.formulas:
        if isinstance(definition, Formula):
            card.formulas[name] = definition
        else:
            card.free[name] = definition
    card.matcher.spend(line, 2, len(card.columns))
    channels = _chosen(card, line, 2, card.channels, "channel")
    there = [column for column in card.columns if column.channel in channels]
    processes = _chosen(card, line, 3, [column.process for column in there], "process of these channels")
    for column in there:
        if column.process in processes:
            card.factors.setdefault(column, []).append(name)
            if len(card.factors[column]) > MAX_FACTORS:
                raise line.mistake(3, f"'{column.process}' has more rateParams than the limit of {MAX_FACTORS}")


def _chosen(card: Card, line: Line, index: int, names: Iterable[str], what: str) -> set[str]:
    chosen, word = card.matcher.globbed(line, index, names), line.words[index]
    if not chosen:
        raise line.mistake(index, f"'{word}' matches no {what}", suggest(word, dict.fromkeys(names)))
    return chosen


def _ext_arg(card: Card, line: Line) -> None:
    line.expect(3, "NAME extArg VALUE [MIN,MAX]")
    declared = _free(line, 2)
    if line.words[0] not in card.formulas:
        card.free.setdefault(line.words[0], declared)


def _flat_param(card: Card, line: Line) -> None:
    card.flat[line.words[0]] = line


def _group(card: Card, line: Line) -> None:
    line.expect(4, "NAME group = NUISANCE ...")
    name, sign = line.words[0], line.words[2]
    if sign not in ("=", "+="):
        raise line.mistake(2, f"a group needs = or += here, not '{sign}'")
    if sign == "=" and name in card.groups:
        raise line.mistake(2, f"the group '{name}' is already defined", "extend it with +=")
    if sign == "+=" and name not in card.groups:
        raise line.mistake(2, f"the group '{name}' is not defined yet", "define it with =")
    card.groups.setdefault(name, {}).update({word: (line, i) for i, word in enumerate(line.words[3:], 3)})


def _auto_mc_stats(card: Card, line: Line) -> None:
    line.expect(3, "CHANNEL autoMCStats THRESHOLD [INCLUDE-SIGNAL] [HIST-MODE]", 5)
    include_signal = line.value(3) if len(line.words) > 3 else 0
    mode = line.value(4) if len(line.words) > 4 else 1
    if include_signal not in (0, 1):
        raise line.mistake(3, "include-signal must be 0 or 1")
    if mode not in (1, 2):
        raise line.mistake(4, f"the hist-mode {line.words[4]} is not supported", "choose 1 or 2")
    rule = BinErrorRule(line.value(2), bool(include_signal), int(mode), line)
    card.bin_error_rules.update(dict.fromkeys(_chosen(card, line, 0, card.channels, "channel"), rule))


_READERS: dict[str, Callable[[Card, Line], None]] = {
    **dict.fromkeys((*FACTOR_TYPES, *SHAPE_TYPES, "gmN"), _systematic),
    "param": _param,
    "rateParam": _rate_param,
    "extArg": _ext_arg,
    "flatParam": _flat_param,
    "group": _group,
    "autoMCStats": _auto_mc_stats,
    "edit": apply_edit,
}
