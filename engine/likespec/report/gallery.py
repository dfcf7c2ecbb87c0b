"""Where a result puts its figures. Importing this does not import matplotlib."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.numerics.covariance import Covariance
from likespec.problems import InferenceError
from likespec.report.figure_files import Figures
from likespec.report.labels import Labels
from likespec.report.origin import Origin

if TYPE_CHECKING:
    from likespec.report.figures.canvas import Plot


class Headline(NamedTuple):
    """What one point adds to the figure of a sweep. None is a number that is not known."""

    label: str
    observed: float
    expected: Sequence[float | None] | None = None  # a band, or only its median
    ends: tuple[float | None, float | None] | None = None  # of an error bar
    excluded_below: float | None = None  # for a p-value whose exclusion contour is wanted


class Gallery(Figures):
    def __init__(self, origin: Origin | None) -> None:
        super().__init__()
        self.labels = Labels(origin.spec if origin else None)
        self.poi = origin.poi if origin else None
        self._stamp = _stamp(origin) if origin else None

    def add(self, name: str, plot: Plot | Callable[[], Plot]) -> None:
        super().add(name, (lambda: self._stamped(plot())) if callable(plot) else self._stamped(plot))

    def _stamped(self, plot: Plot) -> Plot:
        from likespec.report.figures.canvas import styled

        if self._stamp:
            with styled():
                plot.suptitle(self._stamp, x=0.99, ha="right", fontsize=11, fontstyle="italic")
        return plot

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Draw in the house style. An InferenceError ends the block, and leaves a note."""
        from likespec.report.figures.canvas import styled

        with styled(), np.errstate(all="ignore"):
            try:
                yield
            except InferenceError as error:
                self.notes.append(f"a figure is left out: {error}")

    def add_channels(self, origin: Origin | None, best: tuple[Floats, Covariance] | None = None) -> None:
        from likespec.report.figures.channels import channel_figures

        with self.attempt():
            for name, plot in channel_figures(origin, best):
                self.add(name, plot)


def _stamp(origin: Origin) -> str | None:
    """A figure travels without its report, so it must say itself that its data are not the observed ones."""
    channels = origin.spec.channels
    if isinstance(origin.options.get("data"), Mapping):
        return "Asimov data"
    if any(channels[name].hides_data for name in origin.options.get("channels", channels)):
        return "Blind analysis: Asimov data stand in"
    if any(parameter.blind for parameter in origin.spec.parameters.values()):
        return "Blind analysis: some values are shifted"
    return None
