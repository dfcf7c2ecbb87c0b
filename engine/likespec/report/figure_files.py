"""Figures by name, and as files."""

from __future__ import annotations

import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from likespec.outputs import check_folder, check_output, replacing, writing
from likespec.problems import Place, mistake, suggest
from likespec.report.html import figures_html

if TYPE_CHECKING:
    from likespec.report.figures.canvas import Plot

FORMATS = ("pdf", "png", "svg")
_LONGEST_NAME = 160  # in bytes


class FileNames:
    """They are safe for files, and differ even where a file system ignores letter case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)

    def free(self, name: str) -> str:
        stem = _stem(name)
        choices = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        found = next(choice for choice in choices if choice.casefold() not in self._taken)
        self._taken.add(found.casefold())
        return found


class Figures(Mapping[str, "Plot"]):
    """Matplotlib figures, by the names of their files.

    A function in the place of a figure draws it when it is asked for or saved. Pages leave those out.
    """

    def __init__(self) -> None:
        self.notes: list[str] = []  # why a figure is missing
        self._plots: dict[str, Plot | Callable[[], Plot]] = {}
        self._asked_for: dict[str, Plot] = {}
        self._names = FileNames()

    def add(self, name: str, plot: Plot | Callable[[], Plot]) -> None:
        self._plots[self._names.free(name)] = plot

    def __getitem__(self, name: str) -> Plot:
        self._asked_for[name] = self._drawn(name)  # so that the user's changes to it are saved
        return self._asked_for[name]

    def __contains__(self, name: object) -> bool:
        return name in self._plots

    def _drawn(self, name: str) -> Plot:
        plot = self._asked_for.get(name) or self._plots[name]
        return plot() if callable(plot) else plot

    def on_page(self) -> tuple[list[Plot], list[str]]:
        """The figures that a page shows, and its notes."""
        plots = []
        for name, plot in self._plots.items():
            if not callable(plot):
                plot.name = name
                plots.append(plot)
        rest = (
            f"{len(self) - len(plots):,} more figures are left out here. "
            "--plots FOLDER saves all, and in Python results.plot() has each by its name"
        )
        return plots, self.notes + [rest] * (len(plots) < len(self))

    def __iter__(self) -> Iterator[str]:
        return iter(self._plots)

    def __len__(self) -> int:
        return len(self._plots)

    def __repr__(self) -> str:
        return f"<figures: {', '.join(self) or 'none'}>"

    def _repr_html_(self) -> str:
        return figures_html(*self.on_page())

    def save(self, folder: str | Path, format: str = "pdf", inputs: Iterable[Path] = ()) -> list[Path]:
        """Write a file for each figure, unless one would replace any of `inputs`."""
        if format not in FORMATS:
            raise mistake(Place("save()"), f"unknown format '{format}'", suggest(format, FORMATS))
        make_folder(Path(folder))
        paths, inputs = [Path(folder, f"{name}.{format}") for name in self], list(inputs)
        for path in paths:
            check_output(path, inputs)
        for path, name in zip(paths, self, strict=True):
            content = self._drawn(name).rendered(format)
            with replacing(path, inputs) as stream:
                stream.write(content)
        return paths


def joined(groups: Mapping[str | None, Figures]) -> Figures:
    """All figures, each named after its group."""
    figures = Figures()
    for group, members in groups.items():
        figures.notes += [note if not group else f"{group}: {note}" for note in members.notes]
        for name, plot in members._plots.items():
            figures.add(f"{group or ''} {name}", plot)
    return figures


def paged(name: str, page: int) -> str:
    """Pages count from 0, and the first has the plain name."""
    return f"{name} {page + 1}" if page else name


def make_folder(folder: Path) -> None:
    check_folder(folder)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)


def check_figures(
    folder: Path, format: str, inferences: Iterable[str], inputs: Sequence[Path], outputs: Collection[Path]
) -> None:
    """Which figures there are is known only after the run, so every file that is named like one must be free."""
    starts = tuple(f"{_stem(name)}-" for name in (*inferences, "channel", "systematic", "systematics"))
    starts += ("summary", "regions", "Asimov-regions")
    real_folder = Path(os.path.realpath(folder))  # as `outputs` are
    for path in outputs:
        if path.name.startswith(starts) and path.suffix == f".{format}" and path.parent == real_folder:
            raise mistake(Place(str(path)), "this is named like a figure, which would replace it", "name another file")
    make_folder(folder)
    for path in folder.glob(f"*.{format}"):
        if path.name.startswith(starts):
            check_output(path, [*inputs, *outputs])


def _stem(name: str) -> str:
    words = re.findall(r"\w+", unicodedata.normalize("NFKC", name))
    return "-".join(words).encode()[:_LONGEST_NAME].decode(errors="ignore")
