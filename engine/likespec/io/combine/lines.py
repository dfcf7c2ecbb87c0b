"""The lines of a datacard as words that know their places."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

from likespec.problems import InputError, Place, mistake

MAX_LINES = 25_000
MAX_WORDS = 2_000_000
MAX_WORD_LENGTH = 5_000

# The way round what cannot be read without ROOT.
EXPORT_STEPS = (
    "export the model as HS3 and include that file: run 'text2workspace.py CARD -o ws.root', then, with ROOT in Python,"
    """ 'f = ROOT.TFile("ws.root"); ROOT.RooJSONFactoryWSTool(f["w"]).exportJSON("model.json")'"""
)

_BLOCK = 2**18  # characters whose words are counted at once
_WORD = re.compile(r"\S+")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


class Line:
    def __init__(self, text: str, number: int, card: Place) -> None:
        self.words = text.split()
        self.number = number
        self._text, self._card = text, card

    @cached_property
    def _columns(self) -> list[int]:
        return [word.start() + 1 for word in _WORD.finditer(self._text)] + [len(self._text.rstrip()) + 1]

    def spot(self, index: int = 0) -> tuple[int, int]:
        """The line and column of a word, or of the line's end if there is no such word."""
        return self.number, self._columns[min(index, len(self.words))]

    def place(self, index: int = 0) -> Place:
        return replace(self._card, line=self.number, column=self.spot(index)[1])

    def mistake(self, index: int, message: str, hint: str | None = None) -> InputError:
        return mistake(self.place(index), message, hint)

    def needs_root(self, index: int, subject: str) -> InputError:
        return self.mistake(index, f"{subject} is inside a RooWorkspace, which only ROOT can read", EXPORT_STEPS)

    def expect(self, least: int, form: str, most: int | None = None) -> None:
        """Check the number of words."""
        if len(self.words) < least:
            raise self.mistake(least, "this line ends too early", f"write '{form}'")
        if most is not None and len(self.words) > most:
            raise self.mistake(most, f"'{self.words[most]}' is not expected here", f"write '{form}'")

    def value(self, index: int, text: str | None = None) -> float:
        """The number that a word is, or that `text`, a part of it, is."""
        text = self.words[index] if text is None else text
        if not is_number(text):
            hint = "a decimal number takes a point, not a comma" if is_number(text.replace(",", ".")) else None
            raise self.mistake(index, f"a finite number is needed, but this is '{text[:40]}'", hint)
        return float(text)

    def bounds(self, index: int) -> dict[str, float]:
        """The `min` and `max` of a word such as [0,5] or [0,inf]."""
        word = self.words[index]
        if word[0] != "[" or word[-1] != "]" or word.count(",") != 1:
            raise self.mistake(index, f"'{word[:40]}' is not a range", "write it without spaces, as in [0,5]")
        ends = word[1:-1].split(",")
        lower, upper = (float(end) if end in ("-inf", "inf", "+inf") else self.value(index, end) for end in ends)
        if lower > upper:
            raise self.mistake(index, f"a range must rise, but this one runs from {lower:g} to {upper:g}")
        return {key: end for key, end, none in (("min", lower, -math.inf), ("max", upper, math.inf)) if end != none}


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None and math.isfinite(float(text))


def lines_of(card: Place) -> Iterator[Line]:
    """Those that hold more than a comment or a rule of dashes."""
    source = card.source or ""
    if source.count("\n") > MAX_LINES:
        raise mistake(card, f"the datacard has more lines than the limit of {MAX_LINES:,}")
    counts = (len(source[start : start + _BLOCK].split()) for start in range(0, len(source), _BLOCK))
    if any(total > MAX_WORDS for total in accumulate(counts)):
        raise mistake(card, f"the datacard has more words than the limit of {MAX_WORDS:,}")
    for number, whole in enumerate(source.split("\n"), 1):
        text = whole.partition("#")[0]
        if not text.strip() or text.lstrip().startswith("--"):
            continue
        line = Line(text, number, card)
        if max(map(len, line.words)) > MAX_WORD_LENGTH:
            raise line.mistake(0, f"a word of this line is longer than the limit of {MAX_WORD_LENGTH:,} characters")
        yield line
