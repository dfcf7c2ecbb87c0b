"""The globs and regular expressions of a card, with a bound on the work that they can cause."""

import math
import re
import warnings
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from likespec.io.combine.lines import Line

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

    def globbed(self, line: Line, index: int, names: Collection[str]) -> list[str]:
        pattern = line.words[index]
        if pattern in names:
            return [pattern]
        self.spend(line, index, len(names), len(pattern) * sum(map(len, names)))
        return [name for name in names if fnmatchcase(name, pattern)]

    def matched(
        self, line: Line, index: int, names: Iterable[str], *, plus_is_literal: bool = False, ending: str = ""
    ) -> set[str]:
        """The names that `*` stands for, or that a regular expression covers with its first match.

        That is Combine's test, by which `tt|ttH` does not match ttH.
        """
        pattern, distinct = line.words[index], set(names)
        if pattern == "*":
            return distinct
        if pattern.isidentifier():
            self.spend(line, index, 1, 5 * len(distinct))
            return distinct & {pattern}
        written = pattern.replace("+", r"\+") if plus_is_literal else pattern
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
                expression = re.compile(written + ending)
        except (re.error, OverflowError) as error:
            hint = "any text is written .* here" if "*" in pattern else None
            raise line.mistake(index, f"'{pattern[:60]}' is not a regular expression: {error}", hint) from None
        return {name for name in distinct if (found := expression.match(name)) and found[0] == name}
