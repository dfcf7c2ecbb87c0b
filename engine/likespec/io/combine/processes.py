"""One column of a datacard as a component."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.documents import LocatedDict
from likespec.expressions import quoted
from likespec.io.combine.card import FACTOR_TYPES, SHAPE_TYPES, BinErrorRule, Card, Column, Effect, Systematic
from likespec.io.combine.shapes import Shapes
from likespec.io.data.table import Histogram
from likespec.problems import InputError, Problems, mistake

FLOOR = 1e-9  # of a bin's share of its process, or with autoMCStats of its count

Effects = list[tuple[Systematic, Effect]]


@dataclass
class Process:
    column: Column
    entry: LocatedDict
    factors: list[str]  # the names in its scale
    divisor: float = 1  # of its scale
    nominal: Histogram | None = None


def read_process(card: Card, column: Column, effects: Effects, strength: str, shapes: Shapes) -> Process | None:
    """None for a column that can hold no events."""
    gamma = _gamma(column, effects)
    if column.rate == 0 and gamma is None:
        return None
    factors = [strength] * column.is_signal + card.factors(column) + ([gamma[0].name] if gamma else [])
    process = Process(column, LocatedDict(card.rates.place(column.word)), factors)
    rate = gamma[1].up if gamma else column.rate
    shaped: Effects = []
    norms: dict[str, list[Effect]] = {}
    for systematic, effect in effects:
        is_factor = systematic.kind in FACTOR_TYPES
        if is_factor or (systematic.kind.endswith("?") and not shapes.has(column, systematic.name)):
            norms.setdefault(systematic.name, []).append(effect)
        elif systematic.kind in SHAPE_TYPES:
            shaped.append((systematic, effect))
    systematics = LocatedDict(card.rates.place(column.word))
    if shapes.is_fake(column.channel, column.process):
        if rate < 0:
            raise card.rates.mistake(column.word, "a rate cannot be negative in a channel without histograms")
        process.entry["yield"] = rate
        for systematic, effect in shaped:
            note = f"'{systematic.name}' has no effect on '{column.process}' in '{column.channel}', which has no shapes"
            card.notes.setdefault(effect.line, note)
    elif not _add_templates(card, process, rate, gamma is not None, shaped, systematics, shapes):
        return None
    elif gamma and column.channel in card.bin_error_rules:  # the template is the yield at N
        process.divisor = gamma[0].count or 1
    for name, same in norms.items():
        _add_norm(systematics, name, same)
    if factors:
        divisor = "" if process.divisor == 1 else f" / {process.divisor:.15g}"
        process.entry["scale"] = " * ".join(map(quoted, factors)) + divisor
    if systematics:
        process.entry["systematics"] = systematics
    return process


def _gamma(column: Column, effects: Effects) -> tuple[Systematic, Effect] | None:
    found = [(systematic, effect) for systematic, effect in effects if systematic.kind == "gmN"]
    for systematic, effect in found:
        line, word, expected = effect.line, effect.word, systematic.count * effect.up
        if systematic is not found[0][0]:
            raise line.mistake(word, f"'{column.process}' in '{column.channel}' already has a gmN")
        if column.rate != -1 and abs(expected - column.rate) > max(0.05 * max(column.rate, 1), effect.up):
            message = f"this gmN gives '{column.process}' a yield of {expected:g}, but its rate is {column.rate:g}"
            raise line.mistake(word, message)
    return found[0] if found else None


def _add_norm(systematics: LocatedDict, name: str, effects: list[Effect]) -> None:
    first = effects[0]
    entry: Any = f"{100 * (first.up - 1):.13g}%"
    if name in systematics or len(effects) > 1 or first.down is not None or not 0.01 < first.up < 100:
        up, down = np.prod([effect.factors for effect in effects], axis=0).tolist()
        entry = {"norm": {"up": up, "down": down, "interpolation": "combine"}, **systematics.get(name, {})}
    systematics.put(name, entry, first.line.spot(first.word))


def _add_templates(
    card: Card, process: Process, rate: float, is_gamma: bool, shaped: Effects, systematics: LocatedDict, shapes: Shapes
) -> bool:
    """Whether the process has any events."""
    column, rule = process.column, card.bin_error_rules.get(process.column.channel)
    nominal = process.nominal = shapes.read(column.channel, column.process)
    total = float(nominal.contents.sum())
    if rate == -1 and not nominal.contents.any():
        return False
    subject = f"the histogram of '{column.process}' in '{column.channel}'"
    if total <= 0:
        raise card.rates.mistake(column.word, f"{subject} has a sum of {total:g}", "remove it with a rate of 0")
    if rate != -1 and not is_gamma and (rate < 0 or abs(rate - total) > 0.01 * max(1, rate)):
        message = f"{subject} has a sum of {total:.7g}, but its rate is {rate:g}"
        raise card.rates.mistake(column.word, message, "a rate of -1 takes the sum")
    rate = total if rate == -1 or rule else rate
    process.entry["template"] = (nominal.contents * (rate / total)).tolist()
    problems = Problems()
    for systematic, effect in shaped:
        try:
            _check_shape(systematic, effect, shaped[0][0], systematics)
            name = shapes.template_name(column, systematic.name)
            up, down = (_varied(process, name + side, shapes) * (rate / total) for side in ("Up", "Down"))
            shape = {"up": up.tolist(), "down": down.tolist()} | ({} if effect.up == 1 else {"strength": effect.up})
            systematics.put(systematic.name, {"shape": shape}, effect.line.spot(effect.word))
        except InputError:  # only now is its place worth finding
            with problems.collecting(effect.line.place(effect.word)):
                raise
    problems.raise_any()
    if shaped or (nominal.contents < FLOOR * (1 if rule else total)).any():
        process.entry.update(_morphing(rule, shaped, rate))
    return True


def _check_shape(systematic: Systematic, effect: Effect, first: Systematic, systematics: LocatedDict) -> None:
    if effect.down is not None:
        raise mistake(None, f"'{systematic.name}' has histograms here, so its entry cannot be of the form down/up")
    if systematic.kind.startswith("shapeN") != first.kind.startswith("shapeN"):
        raise mistake(None, f"one process cannot mix {systematic.kind} with {first.kind} ('{first.name}')")
    if systematic.name in systematics:
        raise mistake(None, f"two shape systematics named '{systematic.name}' on one process are not supported")


def _varied(process: Process, name: str, shapes: Shapes) -> Floats:
    column, bins = process.column, len(process.entry["template"])
    contents = shapes.read(column.channel, column.process, name).contents
    subject = f"the histogram '{name}' of '{column.process}' in '{column.channel}'"
    if len(contents) != bins:
        raise mistake(None, f"{subject} has {len(contents)} bins, but the nominal one has {bins}")
    if contents.sum() <= 0:
        raise mistake(None, f"{subject} has a sum of {contents.sum():g}, which must be above 0")
    return contents


def _morphing(rule: BinErrorRule | None, shaped: Effects, rate: float) -> dict[str, Any]:
    logarithmic = bool(shaped) and shaped[0][0].kind.startswith("shapeN")
    flags = {
        "separate_norm": bool(shaped) and (rule is None or rule.mode == 1),
        "logarithmic": logarithmic,
        "keep_sum": rule is None or logarithmic,
    }
    morphing = {name: True for name, is_set in flags.items() if is_set}
    return {"floor": FLOOR if rule else FLOOR * rate} | ({"morphing": morphing} if morphing else {})
