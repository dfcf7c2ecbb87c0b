"""The lines of a datacard as words that know their places."""

import math
import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from likespec.arrays import Indices
from likespec.problems import InputError, Place, mistake

MAX_LINES = 200_000
MAX_LINE_LENGTH = 10_000_000
MAX_WORDS = 2_000_000  # other than lone dashes
MAX_WORD_LENGTH = 5_000

# The way round what cannot be read without ROOT.
EXPORT_STEPS = (
    "export the model as HS3 and include that file: run 'text2workspace.py CARD -o ws.root', then, with ROOT in Python,"
    """ 'f = ROOT.TFile("ws.root"); ROOT.RooJSONFactoryWSTool(f["w"]).exportJSON("model.json")'"""
)

_SPACE, _DASH, _OTHER = 0, 1, 2
_SORT_OF_BYTE = bytes(_SPACE if c.isspace() else _DASH if c == "-" else _OTHER for c in map(chr, range(256)))
_UNICODE_SPACE = re.compile(r"[^\S\0-\x7f]")
_WORD = re.compile(r"\S+")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


class Line:
    """Nearly all words of a large card are lone dashes, so only the others are kept, unless `words` is asked for."""

    def __init__(self, span: slice, number: int, card: Place) -> None:
        self.number = number
        self._span, self._card = span, card
        starts, self._indices = _word_starts(self._text)
        self._starts = starts[self._indices]
        self.size, self.size_without_dashes = len(starts), len(self._indices)

    @property
    def _text(self) -> str:
        return (self._card.source or "")[self._span]

    @cached_property
    def words(self) -> list[str]:
        return self._text.split()

    @cached_property
    def _offsets(self) -> dict[int, int]:
        return dict(zip(self._indices.tolist(), self._starts.tolist(), strict=True))

    @cached_property
    def entries(self) -> dict[int, str]:
        """The words other than lone dashes, by their index."""
        text = self._text
        return {index: word[0] for index, at in self._offsets.items() if (word := _WORD.match(text, at))}

    def word(self, index: int) -> str:
        return self.entries.get(index, "-")

    def spot(self, index: int = 0) -> tuple[int, int]:
        """The line and column of a word, or of the line's end if there is no such word."""
        if (offset := self._offsets.get(index)) is None:
            offset = int(_word_starts(self._text)[0][index]) if index < self.size else len(self._text.rstrip())
        return self.number, offset + 1

    def place(self, index: int = 0) -> Place:
        return Place(self._card.file, *self.spot(index), source=self._card.source)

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
        text = self.word(index) if text is None else text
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


def _word_starts(text: str) -> tuple[Indices, Indices]:
    """The offset of each word, and the indices of the words that are not lone dashes."""
    one_byte_each = f" {text if text.isascii() else _UNICODE_SPACE.sub(' ', text)} ".encode("ascii", "replace")
    sorts = np.frombuffer(one_byte_each.translate(_SORT_OF_BYTE), np.uint8)
    before, first, second = sorts[:-2], sorts[1:-1], sorts[2:]
    is_start = (before == _SPACE) & (first != _SPACE)
    (starts,), (others,) = is_start.nonzero(), (is_start & (first + second != _DASH + _SPACE)).nonzero()
    return starts, starts.searchsorted(others)


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None and math.isfinite(float(text))


def lines_of(card: Place) -> Iterator[Line]:
    """Those that hold more than a comment or a rule of dashes."""
    source = card.source or ""
    if source.count("\n") > MAX_LINES:
        raise mistake(card, f"the datacard has more lines than the limit of {MAX_LINES:,}")
    lines, words = [], 0
    for number, span in enumerate(_spans(source), 1):
        if span.stop - span.start > MAX_LINE_LENGTH:
            raise mistake(card, f"line {number} has more characters than the limit of {MAX_LINE_LENGTH:,}")
        lines.append(Line(span, number, card))
        if (words := words + lines[-1].size_without_dashes) > MAX_WORDS:
            raise mistake(card, f"the datacard has more words than the limit of {MAX_WORDS:,}")
    for line in lines:
        if line.size and not line.word(0).startswith("--"):
            if max(map(len, line.entries.values()), default=0) > MAX_WORD_LENGTH:
                raise line.mistake(0, f"a word of this line is longer than the limit of {MAX_WORD_LENGTH:,} characters")
            yield line


def _spans(source: str) -> Iterator[slice]:
    """Of each line, without its comment."""
    start = 0
    while start < len(source):
        end = found if (found := source.find("\n", start)) >= 0 else len(source)
        yield slice(start, comment if (comment := source.find("#", start, end)) >= 0 else end)
        start = end + 1
