"""The globs and regular expressions of a card, with a bound on the work that they can cause."""

import math
import re
import warnings
from collections.abc import Iterable
from fnmatch import fnmatchcase

from likespec.formats.datacard.lines import Line

MAX_STEPS = 200_000_000  # of all the patterns of a card, by a pessimistic count
_STEPS_OF_A_CALL = 100

_ESCAPE_OR_CLASS = re.compile(r"\\[^0-9]|\[\^?\]?[^\]\\\[]*\]")
# Repeated groups and back references have no such bound; nor is it known here what other extensions cost.
_UNBOUNDED = re.compile(r"\)[*+{]|\\[0-9]|\(\?(?![:!=])")


class Matcher:
    def __init__(self) -> None:
        self._steps = 0

    def spend(self, line: Line, index: int, calls: int, steps: int = 0) -> None:
        self._steps += calls * _STEPS_OF_A_CALL + steps
        if self._steps > MAX_STEPS:
            raise line.mistake(index, "the patterns of this card take too long to match", "use fewer wildcards")

    def globbed(self, line: Line, index: int, names: Iterable[str]) -> set[str]:
        pattern, distinct = line.words[index], set(names)
        self.spend(line, index, len(distinct), len(pattern) * sum(map(len, distinct)))
        return {name for name in distinct if name == pattern or fnmatchcase(name, pattern)}

    def matched(self, line: Line, index: int, names: Iterable[str], *, plus_is_literal: bool = False) -> set[str]:
        """The names that a regular expression, or `*`, matches as a whole."""
        pattern, distinct = line.words[index], set(names)
        if pattern == "*":
            return distinct
        written = re.sub(r"(?<!\\)\+", r"\\+", pattern) if plus_is_literal else pattern
        skeleton = _ESCAPE_OR_CLASS.sub("x", written)
        if _UNBOUNDED.search(skeleton) or skeleton.count("(") > 20:
            rule = "repeated groups, back references and flags are not supported"
            raise line.mistake(index, f"the regular expression '{pattern[:60]}' may take too long to match", rule)
        repeats, pipes = sum(map(skeleton.count, "*+{")), skeleton.count("|")
        branches = 2 ** skeleton.count("?") * min(2**pipes, (pipes + 1) ** (skeleton.count("(") + 1))
        longest = max(map(len, distinct), default=0)
        self.spend(line, index, len(distinct), len(distinct) * branches * math.comb(longest + repeats, repeats))
        try:
            with warnings.catch_warnings(action="ignore"):
                expression = re.compile(written)
        except (re.error, OverflowError) as error:
            hint = "any text is written .* here" if "*" in pattern else None
            raise line.mistake(index, f"'{pattern[:60]}' is not a regular expression: {error}", hint) from None
        return {name for name in distinct if name == pattern or expression.fullmatch(name)}
