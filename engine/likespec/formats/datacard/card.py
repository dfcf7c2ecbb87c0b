"""What a datacard says, before any template is read."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from likespec.formats.datacard.lines import Line
from likespec.formats.datacard.patterns import Matcher
from likespec.problems import Place

FACTOR_TYPES = ("lnN", "lnU")
SHAPE_TYPES = ("shape", "shapeN", "shape?", "shapeN?")


@dataclass(frozen=True, eq=False)
class Column:
    """One process in one channel."""

    channel: str
    process: str
    is_signal: bool
    rate: float
    word: int  # its position in the lines of the table


class Effect(NamedTuple):
    """One entry of a nuisance's line: a value, or down/up."""

    up: float
    down: float | None
    template: str  # the name in the histograms, which a renaming leaves as it is
    line: Line
    word: int

    @property
    def factors(self) -> tuple[float, float]:
        """At θ = +1 and θ = −1."""
        return self.up, 1 / self.up if self.down is None else self.down


@dataclass
class Systematic:
    """A line with an entry for each column. Several lines may have one name."""

    name: str
    kind: str
    line: Line
    effects: dict[Column, Effect] = field(default_factory=dict)
    count: float = 0  # the N of gmN


class Declared(NamedTuple):
    """A rateParam, extArg or param, with its keys in the spec language."""

    keys: dict[str, Any]
    line: Line


class Formula(NamedTuple):
    arguments: list[str]
    line: Line


class BinErrorRule(NamedTuple):
    """An autoMCStats line."""

    threshold: float
    include_signal: bool
    mode: int
    line: Line


@dataclass
class Card:
    place: Place
    names: Line  # the line that names the processes
    rates: Line
    channels: dict[str, Place]
    columns: list[Column]
    observed: dict[str, tuple[float, Place]]
    shapes: dict[tuple[str, str], Line]  # by process and channel, as written
    stated_nuisances: Line | None  # kmax
    systematics: list[Systematic] = field(default_factory=list)
    free: dict[str, Declared] = field(default_factory=dict)
    constrained: dict[str, Declared] = field(default_factory=dict)
    formulas: dict[str, Formula] = field(default_factory=dict)
    factors: dict[Column, list[str]] = field(default_factory=dict)  # the rateParams of each column
    flat: dict[str, Line] = field(default_factory=dict)
    frozen: set[str] = field(default_factory=set)
    groups: dict[str, dict[str, tuple[Line, int]]] = field(default_factory=dict)
    bin_error_rules: dict[str, BinErrorRule] = field(default_factory=dict)
    matcher: Matcher = field(default_factory=Matcher)


def nuisance_name(word: str) -> str:
    return f"theta{word}" if word[0] in "0123456789" else word


def read_effect(line: Line, index: int, kind: str, name: str) -> Effect | None:
    """None for an entry that has no effect."""
    word = line.words[index]
    if not word.strip("-"):
        return None
    if "/" in word:
        if kind not in FACTOR_TYPES and not kind.endswith("?"):
            raise line.mistake(index, f"an entry of the form down/up has no meaning for '{kind}'")
        down, up = (line.value(index, side) for side in word.split("/", 1))
        if min(down, up) <= 0:
            raise line.mistake(index, f"both factors of '{word}' must be above 0", "write 0.9/1.1 for ±10%")
        return None if down == up == 1 and kind in FACTOR_TYPES else Effect(up, down, name, line, index)
    value = line.value(index)
    if value < 0:
        raise line.mistake(index, f"an entry cannot be negative, but this one is {word}", "write 0.9 for 10% less")
    return None if value == 0 or (value == 1 and kind in FACTOR_TYPES) else Effect(value, None, name, line, index)
