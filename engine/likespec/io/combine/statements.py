"""The lines of a datacard after `rate`."""

from collections.abc import Callable, Collection, Iterable
from itertools import product
from typing import Any

from likespec.io.combine.card import (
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
from likespec.io.combine.edits import apply_edit
from likespec.io.combine.header import check_count
from likespec.io.combine.lines import Line, is_number
from likespec.problems import Problems, suggest

MAX_FACTORS = 50  # rateParams of one column

_MOST_PROBLEMS = 100
_UNSUPPORTED = ("gmM", "trG", "unif", "dFD", "dFD2", "constr", "discrete", "shapeL")


def read_statements(card: Card, lines: Iterable[Line], problems: Problems) -> None:
    constrained, is_edited = 0, False
    for line in lines:
        if line.size < 2:
            continue
        kind = line.word(1)
        constrained += _READERS.get(kind) in (_systematic, _param)
        is_edited = is_edited or kind == "edit"
        with problems.collecting():
            if line.word(0).endswith("[nofloat]"):
                hint = "to hold a nuisance, write 'nuisance edit freeze NAME'"
                raise line.mistake(0, "'[nofloat]' is not supported", hint)
            _READERS.get(kind, _unknown)(card, line)
        if len(problems.found) >= _MOST_PROBLEMS:
            return
    _drop_idle_lines(card)
    if card.stated_nuisances and not is_edited and not problems.found:
        with problems.collecting():
            check_count(card.stated_nuisances, constrained, "constrained nuisances")


def _drop_idle_lines(card: Card) -> None:
    """A line without an effect on any events declares no nuisance."""
    gammas = {column for systematic in card.systematics if systematic.kind == "gmN" for column in systematic.effects}
    for systematic in card.systematics:
        systematic.effects = {
            column: effect
            for column, effect in systematic.effects.items()
            if (column.rate or column in gammas) and (systematic.kind not in FACTOR_TYPES or effect.factors != (1, 1))
        }


def _unknown(card: Card, line: Line) -> None:
    kind = line.words[1]
    if kind in _UNSUPPORTED:
        raise line.mistake(1, f"the nuisance type '{kind}' is not supported")
    if line.words[0] in ("shapes", "observation", "bin", "process", "rate"):
        raise line.mistake(0, f"a '{line.words[0]}' line cannot come after 'rate'")
    raise line.mistake(1, f"unknown nuisance type '{kind}'", suggest(kind, _READERS) or "start a comment with #")


def _systematic(card: Card, line: Line) -> None:
    name, kind = nuisance_name(line.word(0)), line.word(1)
    first = 3 if kind == "gmN" else 2
    end = first + len(card.columns)
    if line.size < end:
        counts = f"{max(line.size - first, 0)} of the {len(card.columns)} columns"
        raise line.mistake(line.size, f"'{name}' has entries for only {counts}", "write - for no effect")
    systematic = Systematic(name, kind, line, count=line.value(2) if kind == "gmN" else 0)
    if systematic.count < 0:
        raise line.mistake(2, "the count of a gmN cannot be negative")
    card.systematics.append(systematic)
    for word in line.entries:
        if first <= word < end and (effect := read_effect(line, word, kind)):
            systematic.effects[card.columns[word - first]] = effect


def _param(card: Card, line: Line) -> None:
    line.expect(4, "NAME param MEAN SIGMA [MIN,MAX]", 5)
    name, mean, width = nuisance_name(line.words[0]), line.value(2), line.words[3]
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
    bounds = line.bounds(4) if len(line.words) > 4 else {"min": mean - 4 * below, "max": mean + 4 * above}
    card.systematics.append(Systematic(name, "param", line, stated={"normal": normal, **bounds}))


def _free(line: Line, index: int) -> Declared:
    if ".root:" in line.words[index]:
        raise line.needs_root(index, f"the {line.words[1]} '{line.words[0]}'")
    keys: dict[str, Any] = {"value": line.value(index)}
    if line.words[index + 1 :] == ["[const]"]:
        keys["fixed"] = True
    elif len(line.words) > index + 1:
        keys |= line.bounds(index + 1)
        if keys.get("min") == keys.get("max", "none"):
            keys["fixed"] = True
    line.expect(0, "VALUE [MIN,MAX]", index + 2)
    return Declared(keys, line)


def _rate_param(card: Card, line: Line) -> None:
    line.expect(5, "NAME rateParam CHANNEL PROCESS VALUE [MIN,MAX]")
    name, words = nuisance_name(line.words[0]), line.words
    definition: Declared | Formula
    if len(words) > 5 and not words[5].startswith("[") and ".root:" not in words[4] and not is_number(words[4]):
        line.expect(6, "NAME rateParam CHANNEL PROCESS FORMULA A,B", 6)
        definition = Formula(words[5].split(","), line)
    else:
        definition = _free(line, 4)
    channels, processes = _chosen(card, line, 2, card.channels), _chosen(card, line, 3, card.processes)
    card.matcher.spend(line, 2, len(channels) * len(processes))
    for process, channel in product(processes, channels):
        factors = card.rate_params.setdefault((channel, process), [])
        factors.append((name, definition))
        if len(factors) > MAX_FACTORS:
            raise line.mistake(3, f"'{process}' has more rateParams than the limit of {MAX_FACTORS}")


def _chosen(card: Card, line: Line, index: int, names: Collection[str]) -> list[str]:
    chosen, word = card.matcher.globbed(line, index, names), line.words[index]
    if not chosen:
        what = "channel" if names is card.channels else "process"
        raise line.mistake(index, f"'{word}' matches no {what}", suggest(word, names))
    return chosen


def _ext_arg(card: Card, line: Line) -> None:
    line.expect(3, "NAME extArg VALUE [MIN,MAX]")
    card.ext_args[nuisance_name(line.words[0])] = _free(line, 2)


def _flat_param(card: Card, line: Line) -> None:
    card.flat[nuisance_name(line.words[0])] = line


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
    if mode not in (1, 2):
        raise line.mistake(4, f"the hist-mode {line.words[4]} is not supported", "choose 1 or 2")
    rule = BinErrorRule(line.value(2), bool(include_signal), int(mode), line)
    is_glob = "*" in line.words[0]  # which may match nothing
    channels = card.matcher.globbed(line, 0, card.channels) if is_glob else _chosen(card, line, 0, card.channels)
    card.bin_error_rules.update(dict.fromkeys(channels, rule))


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
