"""The two ways to go wrong: a mistake in the input, and a number that cannot be vouched for."""

import difflib
import re
from bisect import bisect
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache


@dataclass(frozen=True, slots=True)
class Place:
    """Where something is written. `line` and `column` count from 1, and are None where the source has no lines."""

    file: str
    line: int | None = None
    column: int | None = None
    within: str | None = None  # the row of a loop, or the keys that lead here in a source without lines
    source: str | None = field(default=None, repr=False, compare=False)  # the whole text, for the excerpt
    point: str | None = field(default=None, repr=False, compare=False)  # of a sweep, if `within` names one

    @classmethod
    def at_offset(cls, file: str, text: str, offset: int) -> "Place":
        return cls(file, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset), source=text)

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}:{self.column or 1}"


def inside(place: Place, *steps: str) -> Place:
    return replace(place, within=", ".join(filter(None, (place.within, *steps))))


@dataclass(frozen=True, slots=True)
class Problem:
    """One mistake in the input. A reader that does not know who asked for its file leaves `place` empty."""

    place: Place | None
    message: str
    hint: str | None = None
    quote: str | None = None  # goes on from the message with observed numbers, unless these may be blind

    @property
    def written_at(self) -> Place | None:
        """The line and column, which the rows of a loop and the points of a sweep share."""
        return replace(self.place, within=None) if self.place and self.place.line else None

    def __str__(self) -> str:
        place = self.place
        headline = ": ".join(str(part) for part in (place, self.message, self.quote) if part)
        if place and place.within:
            headline += f" ({place.within})"
        if self.hint:
            headline += f"; {self.hint}"
        return headline + (_excerpt(place) if place else "")


class MissingFile(Problem):
    """A file that the input names does not exist."""

    __slots__ = ()


_MOST_LISTED = 8  # names, so that a message stays one line
_EXCERPT_WIDTH = 110
_HIDING_KEYS = ("blind", "fit_ranges")
_HIDES_DATA = re.compile(rf"""\b({"|".join(_HIDING_KEYS)})["']? *:(?! *false)""")
_NUMBER = re.compile(r"(?<![\w.])[\d.]*\d[\w.]*")


@lru_cache(maxsize=1)  # a datacard can have a hundred mistakes, and hundreds of megabytes
def _lines_and_secrecy(source: str) -> tuple[list[str], bool]:
    return source.split("\n"), any(key in source for key in _HIDING_KEYS) and bool(_HIDES_DATA.search(source))


def _excerpt(place: Place) -> str:
    if place.source is None or place.line is None:
        return ""
    lines, hides_data = _lines_and_secrecy(place.source)
    if len(lines) < place.line:
        return ""
    text, offset = lines[place.line - 1].rstrip(), (place.column or 1) - 1
    if hides_data:  # any number on the line may be an observed one
        text, offset = _NUMBER.sub("…", text), len(_NUMBER.sub("…", text[:offset]))
    start = max(0, offset - _EXCERPT_WIDTH // 2) if len(text) > _EXCERPT_WIDTH else 0
    shown = "".join(c if c.isprintable() else " " for c in text[start : start + _EXCERPT_WIDTH])
    return f"\n  | {shown}\n  | {'^':>{offset - start + 1}}"


class InputError(ValueError):
    """The input is invalid. Holds every mistake that was found."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class InferenceError(RuntimeError):
    """An inference has no answer that can be vouched for; the message is the reason."""


class Problems:
    """Gathers mistakes, so that one pass reports them all."""

    def __init__(self) -> None:
        self.found: list[Problem] = []
        self.may_quote = True  # not where a file holds blind data without saying so itself

    def add(self, place: Place | None, message: str, hint: str | None = None) -> None:
        self.found.append(Problem(place, message, hint))

    @contextmanager
    def collecting(self, place: Place | None = None) -> Iterator[None]:
        """Record an InputError from the block and go on; mistakes without a place of their own get `place`."""
        try:
            yield
        except InputError as error:
            self.found += [replace(p, place=p.place or place) for p in error.problems]

    def raise_any(self) -> None:
        if not self.may_quote:
            self.found = [replace(p, place=p.place and replace(p.place, source=None), quote=None) for p in self.found]
        if self.found:
            raise InputError(*sorted(dict.fromkeys(self.found), key=_reading_order))


@contextmanager
def placed(place: Place | None) -> Iterator[Problems]:
    """Raise at the end what the block adds or raises. Mistakes that it raises without a place get this one."""
    problems = Problems()
    with problems.collecting(place):
        yield problems
    problems.raise_any()


def _reading_order(problem: Problem) -> tuple[str, int, int]:
    place = problem.place
    return (place.file, place.line or 0, place.column or 0) if place else ("", 0, 0)


def mistake(place: Place | None, message: str, hint: str | None = None) -> InputError:
    return InputError(Problem(place, message, hint))


def listed(names: Iterable[str]) -> str:
    """The first few, in quotes, for a message."""
    quoted = [f"'{name}'" for name in dict.fromkeys(names)]
    rest = len(quoted) - _MOST_LISTED
    return ", ".join(quoted[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def did_you_mean(name: str, valid_here: Iterable[str]) -> str | None:
    """A hint with the nearest name that would be accepted, if any is near."""
    by_folded = {candidate.casefold(): candidate for candidate in valid_here}
    folded = name[:200].casefold()
    close = difflib.get_close_matches(folded, _neighbours(folded, by_folded), n=1)
    return f"did you mean '{by_folded[close[0]]}'?" if close else None


_MOST_COMPARED = 2000  # names, which takes a tenth of a second


def _neighbours(name: str, others: Collection[str]) -> Collection[str]:
    """Of too many names, those that start or end most like this one, since a slip leaves one of its ends intact."""
    if len(others) <= _MOST_COMPARED:
        return others
    found: set[str] = set()
    reach = _MOST_COMPARED // 4
    for step in (1, -1):
        ordered = sorted(other[::step] for other in others)
        at = bisect(ordered, name[::step])
        found.update(other[::step] for other in ordered[max(at - reach, 0) : at + reach])
    return found


def suggest(name: str, valid_here: Iterable[str]) -> str | None:
    """That hint, or else one with all the names if they are few."""
    valid = list(valid_here)
    return did_you_mean(name, valid) or (f"choose from {', '.join(valid)}" if 0 < len(valid) <= 12 else None)
