"""What a datacard says, before any template is read."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from likespec.io.combine.lines import Line
from likespec.io.combine.patterns import Matcher
from likespec.problems import Place

FACTOR_TYPES = ("lnN", "lnU")
SHAPE_TYPES = ("shape", "shapeN", "shape2", "shapeN2", "shape?", "shapeN?", "shape2?", "shapeN2?", "shapeU")


@dataclass(frozen=True, eq=False)
class Column:
    """One process in one channel."""

    channel: str
    process: str
    is_signal: bool
    rate: float
    word: int  # its position in the lines of the table


@dataclass(slots=True)
class Effect:
    """One entry of a nuisance's line: a value, or down/up."""

    up: float
    down: float | None
    line: Line
    word: int

    @property
    def factors(self) -> tuple[float, float]:
        """At θ = +1 and θ = −1."""
        return self.up, 1 / self.up if self.down is None else self.down

    @property
    def is_one(self) -> bool:
        return self.up == 1 and self.down is None


@dataclass(eq=False)
class Systematic:
    """A line with a constraint. Several lines may have one name."""

    name: str
    kind: str
    line: Line
    effects: dict[Column, Effect] = field(default_factory=dict)
    count: float = 0  # the N of gmN
    stated: dict[str, Any] | None = None  # the keys of a param
    is_listed: bool = True  # 'rename' does not see the lines that 'add', 'split' and 'merge' make

    @property
    def keys(self) -> dict[str, Any]:
        """Those of its nuisance, in the spec language."""
        if self.kind in ("lnU", "shapeU"):
            return {"uniform": {"min": -1, "max": 1}}
        if self.kind == "gmN":
            return {"poisson": {"count": 1, "observed": self.count}, "value": self.count + 1}
        reach = 4 if self.kind == "shape" else 7
        return self.stated or {"normal": {"mean": 0, "sigma": 1}, "min": -reach, "max": reach}


class Declared(NamedTuple):
    """A parameter, with its keys in the spec language."""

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
    processes: dict[str, None]
    columns: list[Column]
    stated_nuisances: Line | None  # kmax
    observed: dict[str, tuple[float, Place]] = field(default_factory=dict)
    shapes: dict[tuple[str, str], Line] = field(default_factory=dict)  # by process and channel, as written
    systematics: list[Systematic] = field(default_factory=list)
    templates: dict[tuple[str, Column], str] = field(default_factory=dict)  # the names before a renaming
    renamed: dict[str, str] = field(default_factory=dict)  # the new names of params
    ext_args: dict[str, Declared] = field(default_factory=dict)
    # By channel and process, which need not be a column.
    rate_params: dict[tuple[str, str], list[tuple[str, Declared | Formula]]] = field(default_factory=dict)
    flat: dict[str, Line] = field(default_factory=dict)
    frozen: dict[str, Line] = field(default_factory=dict)
    groups: dict[str, dict[str, tuple[Line, int]]] = field(default_factory=dict)
    bin_error_rules: dict[str, BinErrorRule] = field(default_factory=dict)
    matcher: Matcher = field(default_factory=Matcher)
    notes: dict[Line, str] = field(default_factory=dict)  # on lines that do less than they seem to

    def factors(self, column: Column) -> list[str]:
        """The names of its rateParams."""
        return [self.renamed.get(name, name) for name, _ in self.rate_params.get((column.channel, column.process), ())]


def nuisance_name(word: str) -> str:
    return f"theta{word}" if word[0] in "0123456789" else word


def read_effect(line: Line, index: int, kind: str) -> Effect | None:
    """None for dashes and for 0."""
    word = line.word(index)
    if not word.strip("-"):
        return None
    if "/" in word:
        if kind not in FACTOR_TYPES and not kind.endswith("?"):
            raise line.mistake(index, f"an entry of the form down/up has no meaning for '{kind}'")
        down, up = (line.value(index, side) for side in word.split("/", 1))
        if min(down, up) <= 0:
            raise line.mistake(index, f"both factors of '{word}' must be above 0", "write 0.9/1.1 for ±10%")
        return Effect(up, down, line, index)
    value = line.value(index)
    if value < 0:
        raise line.mistake(index, f"an entry cannot be negative, but this one is {word}", "write 0.9 for 10% less")
    return Effect(value, None, line, index) if value else None
