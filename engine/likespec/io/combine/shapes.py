"""Finds the histograms that the `shapes` lines name."""

import re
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
_FRAME_SUFFIXES = (".csv", ".parquet")


class Shapes:
    """`systematic` is a nuisance's name with Up or Down, or empty for the nominal histogram."""

    def __init__(self, card: Card, files: DataFiles, mass: float | None) -> None:
        self._card, self._files = card, files
        self._mass = None if mass is None else label(mass)
        self._frames: dict[Path, Frame] = {}

    def line(self, channel: str, process: str) -> Line | None:
        keys = (process, channel), ("*", channel), (process, "*"), ("*", "*")
        return next((self._card.shapes[key] for key in keys if key in self._card.shapes), None)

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
        path, name = self._address(line, channel, process, f"{self.template_name(column, nuisance)}Up")
        return self._frame(path).has(name) if _is_frame(path) else self._files.has_histogram(path, name)

    def read(self, channel: str, process: str, systematic: str = "") -> Histogram:
        """A histogram that is missing is a mistake at the `shapes` line, unless it is a varied one."""
        line = self.line(channel, process)
        if line is None or line.words[_FILE] == "FAKE":
            hint = f"give it a 'shapes' line, or make this a counting channel with 'shapes * {channel} FAKE'"
            raise mistake(None, f"'{process}' has no histogram in the channel '{channel}'", hint)
        if systematic and len(line.words) <= _VARIED:
            raise line.mistake(_VARIED, "this line does not say how the histograms of systematics are named")
        path, name = self._address(line, channel, process, systematic)
        with placed(None if systematic else line.place(_FILE)):
            return self._frame(path).histogram(name) if _is_frame(path) else self._files.histogram(path, name)

    def _address(self, line: Line, channel: str, process: str, systematic: str) -> tuple[Path, str]:
        values = {"PROCESS": process, "CHANNEL": channel, "MASS": self._mass, "SYSTEMATIC": systematic}

        def filled(index: int) -> str:
            def value(match: re.Match[str]) -> str:
                if (found := values.get(match[1])) is None:
                    hint = "name the mass in a spec, as in include: [{file: CARD, mass: 125}]"
                    raise line.mistake(index, f"'{match[0]}' has no value here", hint if match[1] == "MASS" else None)
                return found

            return _PLACEHOLDER.sub(value, line.words[index])

        index = _VARIED if systematic else _NOMINAL
        suffix = Path(line.words[_FILE]).suffix.lower()
        if suffix == ".root" and ":" in line.words[index]:
            raise line.needs_root(index, f"the shape '{line.words[index]}'")
        if suffix != ".root" and suffix not in _FRAME_SUFFIXES:
            raise line.mistake(_FILE, "shapes in this kind of file are not supported", "use .root, .csv or .parquet")
        return Path(self._card.place.file).parent / filled(_FILE), filled(index)

    def _frame(self, path: Path) -> Frame:
        if path not in self._frames:
            self._frames[path] = Frame(self._files.table(path))
        return self._frames[path]


def _is_frame(path: Path) -> bool:
    return path.suffix.lower() in _FRAME_SUFFIXES
