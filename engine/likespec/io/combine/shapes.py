"""Finds the histograms that the `shapes` lines name."""

import re
from contextlib import nullcontext
from pathlib import Path

from likespec.io.combine.card import Card, Column
from likespec.io.combine.frames import Frame, label
from likespec.io.combine.lines import Line
from likespec.io.data.files import DataFiles
from likespec.io.data.table import Histogram
from likespec.problems import mistake, placed

DATA = "data_obs"

_FILE, _NOMINAL, _VARIED = 3, 4, 5  # positions in a `shapes` line
_PLACEHOLDER = re.compile(r"\$(PROCESS|CHANNEL|MASS|SYSTEMATIC|\w*)")
_GAP = " "  # stands for the systematic until it is known; no word holds a space
_FRAME_SUFFIXES = (".csv", ".parquet")


class Shapes:
    """`systematic` is a nuisance's name with Up or Down, or empty for the nominal histogram."""

    def __init__(self, card: Card, files: DataFiles, mass: float | None) -> None:
        self._card, self._files = card, files
        self._mass = None if mass is None else label(mass)
        self._frames: dict[Path, Frame] = {}
        # A card asks for each of these thousands of times.
        self._lines: dict[tuple[str, str], Line | None] = {}
        self._patterns: dict[tuple[str, str, int], tuple[str, str]] = {}
        self._paths: dict[str, tuple[Path, bool]] = {}

    def line(self, channel: str, process: str) -> Line | None:
        if (channel, process) not in self._lines:
            keys = (process, channel), ("*", channel), (process, "*"), ("*", "*")
            self._lines[channel, process] = next(filter(None, map(self._card.shapes.get, keys)), None)
        return self._lines[channel, process]

    def is_fake(self, channel: str, process: str) -> bool:
        line = self.line(channel, process)
        return not self._card.shapes or (line is not None and line.words[_FILE] == "FAKE")

    def template_name(self, column: Column, nuisance: str) -> str:
        return self._card.templates.get((nuisance, column), nuisance)

    def has(self, column: Column, nuisance: str) -> bool:
        channel, process = column.channel, column.process
        line = self.line(channel, process)
        if line is None or self.is_fake(channel, process) or len(line.words) <= _VARIED:
            return False
        path, is_frame, name = self._address(line, channel, process, f"{self.template_name(column, nuisance)}Up")
        return self._frame(path).has(name) if is_frame else self._files.has_histogram(path, name)

    def read(self, channel: str, process: str, systematic: str = "") -> Histogram:
        """A histogram that is missing is a mistake at the `shapes` line, unless it is a varied one."""
        line = self.line(channel, process)
        if line is None or line.words[_FILE] == "FAKE":
            hint = f"give it a 'shapes' line, or make this a counting channel with 'shapes * {channel} FAKE'"
            raise mistake(None, f"'{process}' has no histogram in the channel '{channel}'", hint)
        if systematic and len(line.words) <= _VARIED:
            raise line.mistake(_VARIED, "this line does not say how the histograms of systematics are named")
        path, is_frame, name = self._address(line, channel, process, systematic)
        with nullcontext() if systematic else placed(line.place(_FILE)):
            return self._frame(path).histogram(name) if is_frame else self._files.histogram(path, name)

    def _address(self, line: Line, channel: str, process: str, systematic: str) -> tuple[Path, bool, str]:
        """The file, whether it is a frame, and the name in it."""
        if (key := (channel, process, _VARIED if systematic else _NOMINAL)) not in self._patterns:
            self._patterns[key] = self._filled_in(line, *key)
        file, name = self._patterns[key]
        if (file := file.replace(_GAP, systematic)) not in self._paths:
            path = Path(self._card.place.file).parent / file
            self._paths[file] = path, path.suffix.lower() in _FRAME_SUFFIXES
        return *self._paths[file], name.replace(_GAP, systematic)

    def _filled_in(self, line: Line, channel: str, process: str, index: int) -> tuple[str, str]:
        values = {"PROCESS": process, "CHANNEL": channel, "MASS": self._mass, "SYSTEMATIC": _GAP}

        def filled(index: int) -> str:
            def value(match: re.Match[str]) -> str:
                if (found := values.get(match[1])) is None:
                    hint = "name the mass in a spec, as in include: [{file: CARD, mass: 125}]"
                    raise line.mistake(index, f"'{match[0]}' has no value here", hint if match[1] == "MASS" else None)
                return found

            return _PLACEHOLDER.sub(value, line.words[index])

        suffix = Path(line.words[_FILE]).suffix.lower()
        if suffix == ".root" and ":" in line.words[index]:
            raise line.needs_root(index, f"the shape '{line.words[index]}'")
        if suffix != ".root" and suffix not in _FRAME_SUFFIXES:
            raise line.mistake(_FILE, "shapes in this kind of file are not supported", "use .root, .csv or .parquet")
        return filled(_FILE), filled(index)

    def _frame(self, path: Path) -> Frame:
        if path not in self._frames:
            self._frames[path] = Frame(self._files.table(path))
        return self._frames[path]
