"""The lines of a datacard up to `rate`: its channels, observations, shapes and columns."""

import re
from collections.abc import Iterator, Sequence

from likespec.io.combine.card import FACTOR_TYPES, SHAPE_TYPES, Card, Column
from likespec.io.combine.lines import Line, is_number
from likespec.problems import Place, Problems, did_you_mean, mistake, suggest

MAX_COLUMNS = 50_000

# Each keyword, and how many lines may have it.
_KEYWORDS = {"imax": 1, "jmax": 1, "kmax": 1, "bin": 2, "observation": 1, "process": 2, "rate": 1, "shapes": None}
_LATER_TYPES = (*FACTOR_TYPES, *SHAPE_TYPES, "gmN", "param", "rateParam", "extArg", "autoMCStats")
_WHOLE_NUMBER = re.compile(r"[-+]?[0-9]{1,9}")


def read_header(lines: Iterator[Line], place: Place, problems: Problems) -> Card:
    """Takes lines up to and including `rate`."""
    found = _keyword_lines(lines, place)
    rates, bins = found["rate"][0], found["bin"][-1]
    names, ids = found["process"]
    if _WHOLE_NUMBER.fullmatch(names.words[1]) and not _WHOLE_NUMBER.fullmatch(ids.words[1]):
        names, ids = ids, names
    if len(bins.words) > MAX_COLUMNS + 1:
        raise bins.mistake(0, f"the datacard has more columns than the limit of {MAX_COLUMNS:,}")
    for line in (names, ids, rates):
        _check_length(line, bins)
    columns = _columns(bins, names, ids, rates)
    channels = {column.channel: bins.place(column.word) for column in reversed(columns)}
    channels = {column.channel: channels[column.channel] for column in columns}
    processes = dict.fromkeys(column.process for column in columns)
    card = Card(place, names, rates, channels, processes, columns, next(iter(found["kmax"]), None))
    with problems.collecting():
        card.observed = _observed(found, channels)
    for line in found["shapes"]:
        with problems.collecting():
            _add_shapes(card, line)
    counts = ("imax", len(channels), "channels"), ("jmax", len(processes) - 1, "processes less one")
    for keyword, count, what in counts:
        for line in found[keyword]:
            with problems.collecting():
                check_count(line, count, what)
    return card


def check_count(line: Line, count: int, what: str) -> None:
    keyword, stated = line.words[:2]
    if stated != "*" and line.value(1) != count:
        raise line.mistake(1, f"{keyword} is {stated}, but the number of {what} is {count}", f"write {count}, or *")


def _keyword_lines(lines: Iterator[Line], place: Place) -> dict[str, list[Line]]:
    found: dict[str, list[Line]] = {keyword: [] for keyword in _KEYWORDS}
    for line in lines:
        keyword = "observation" if line.words[0] == "Observation" else line.words[0]
        if keyword not in found:
            _check_title(line)
            continue
        line.expect(2, f"{keyword} ...")
        if len(found[keyword]) == _KEYWORDS[keyword]:
            raise line.mistake(0, f"this is one '{keyword}' line too many", "start a title or comment with #")
        found[keyword].append(line)
        if keyword == "rate":
            break
    else:
        hint = "a spec has the key 'likespec', and a Combine datacard has a line that starts with 'rate'"
        raise mistake(place, "this is not a model in a known format", hint)
    if not found["bin"] or len(found["process"]) < 2:
        raise line.mistake(0, "'rate' must follow a 'bin' line and two 'process' lines, with names and with numbers")
    return found


def _check_title(line: Line) -> None:
    """Any other line is a title, unless it is clearly meant as more."""
    words = line.words
    if len(words) > 2 and words[1] in _LATER_TYPES and is_number(words[-1].strip("-") or "0"):
        raise line.mistake(1, f"a '{words[1]}' line must come after 'rate'", "move it, or start it with #")
    is_shapes = len(words) > 3 and (words[3] == "FAKE" or words[3].endswith((".root", ".csv")))
    has_values = is_shapes or (len(words) > 1 and is_number(words[1]))
    if has_values and (hint := did_you_mean(words[0], ["shapes"] if is_shapes else _KEYWORDS)):
        raise line.mistake(0, f"unknown keyword '{words[0]}'", hint)


def _check_length(line: Line, bins: Line) -> None:
    if len(line.words) != len(bins.words):
        counts = f"{len(line.words) - 1}, but {len(bins.words) - 1} in the 'bin' line (line {bins.number})"
        raise line.mistake(len(bins.words), f"the number of entries in this '{line.words[0]}' line is {counts}")


def _columns(bins: Line, names: Line, ids: Line, rates: Line) -> list[Column]:
    problems = Problems()
    columns: dict[tuple[str, str], Column] = {}
    roles: dict[str, bool] = {}
    for word in range(1, len(bins.words)):
        with problems.collecting():
            channel, process, rate = bins.words[word], names.words[word], rates.value(word)
            if not _WHOLE_NUMBER.fullmatch(ids.words[word]):
                raise ids.mistake(word, f"a process number is a whole number, but this is '{ids.words[word]}'")
            is_signal = int(ids.words[word]) <= 0
            if roles.setdefault(process, is_signal) != is_signal:
                raise ids.mistake(word, f"'{process}' is both a signal and a background")
            if (channel, process) in columns:
                raise names.mistake(word, f"the channel '{channel}' has the process '{process}' twice")
            columns[channel, process] = Column(channel, process, is_signal, rate, word)
    problems.raise_any()
    return list(columns.values())


def _observed(found: dict[str, list[Line]], channels: dict[str, Place]) -> dict[str, tuple[float, Place]]:
    if not found["observation"]:
        return {}
    counts, bins = found["observation"][0], found["bin"][0]
    names: Sequence[str] = list(channels)
    if len(found["bin"]) == 2:
        names = bins.words[1:]
        _check_length(counts, bins)
        for word, name in enumerate(names, 1):
            if name not in channels:
                raise bins.mistake(word, f"the channel '{name}' has no process", suggest(name, channels))
    if len(set(names)) != len(channels) or len(counts.words) - 1 != len(channels):
        raise counts.mistake(0, f"there must be one observation for each of the {len(channels)} channels")
    return {name: (counts.value(word), counts.place(word)) for word, name in enumerate(names, 1)}


def _add_shapes(card: Card, line: Line) -> None:
    line.expect(4 if line.words[3:4] == ["FAKE"] else 5, "shapes PROCESS CHANNEL FILE NOMINAL [SYSTEMATIC]")
    earlier = card.shapes.setdefault((line.words[1], line.words[2]), line)
    if earlier.words != line.words:
        raise line.mistake(0, f"line {earlier.number} already gives the shapes of this process and channel")
