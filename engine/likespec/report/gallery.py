"""Where a result puts its figures. Importing this does not import matplotlib."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.numerics.covariance import Covariance
from likespec.problems import InferenceError
from likespec.report.figure_files import Figures
from likespec.report.labels import Labels
from likespec.report.origin import Origin
from likespec.spec.types import BinErrors
from likespec.workers.threads import one_blas_thread

if TYPE_CHECKING:
    from likespec.report.figures.canvas import Plot


class Headline(NamedTuple):
    """What one point adds to the figure of a sweep. None is a number that is not known."""

    label: str
    observed: float
    expected: Sequence[float | None] | None = None  # a band, or only its median
    ends: tuple[float | None, float | None] | None = None  # of an error bar
    excluded_below: float | None = None  # for a p-value whose exclusion contour is wanted
    p_value: tuple[float, bool] | None = None  # of an excess, and whether that is only an upper bound


class Gallery(Figures):
    def __init__(self, origin: Origin | None) -> None:
        super().__init__()
        self.labels = Labels(origin.spec if origin else None)
        self.poi = origin.poi if origin else None
        self.spec = origin.spec if origin else None
        self.stamp = _stamp(origin) if origin else None

    @cached_property
    def simulation_factors(self) -> set[str]:
        """The entries that stand for simulation errors: those of single bins, however the model states them."""
        if self.spec is None:
            return set()
        parts = [part for channel in self.spec.channels.values() for part in channel.components]
        scaling = {free.name for part in parts for free in part.scale.symbols}
        vectors = (p for name, p in self.spec.parameters.items() if name in scaling and p.is_vector and p.term)
        singles = (m.nuisances for part in parts for m in part.modifiers if isinstance(m, BinErrors))
        return set(filter(None, itertools.chain(*singles, *(vector.entry_names for vector in vectors))))

    def add(self, name: str, plot: Plot | Callable[[], Plot]) -> None:
        super().add(name, partial(self._finished, plot) if callable(plot) else self._finished(plot))

    def add_all(self, figures: Iterable[tuple[str, Plot | Callable[[], Plot]]]) -> None:
        for name, plot in figures:
            self.add(name, plot)

    def _finished(self, figure: Plot | Callable[[], Plot]) -> Plot:
        from likespec.report.figures.banner import add_banner
        from likespec.report.figures.canvas import styled

        with styled(), one_blas_thread(), np.errstate(all="ignore"):
            add_banner(plot := figure() if callable(figure) else figure, self.labels.plots, self.stamp)
            plot.fit_texts()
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
            self.add_all(channel_figures(origin, best))

    def add_systematics(self) -> None:
        if self.spec and self.spec.plots.systematics:
            from likespec.report.figures.systematics import systematic_figures

            with self.attempt():
                self.add_all(systematic_figures(self.spec, self.labels))
                if not self:
                    self.notes.append("no counting or binned channel has any of the systematics that 'plots' asks for")


def _stamp(origin: Origin) -> str | None:
    """A figure travels without its report, so it must say itself that its data are not the observed ones."""
    channels, is_shifted = origin.spec.channels, any(parameter.blind for parameter in origin.spec.parameters.values())
    if isinstance(origin.options.get("data"), Mapping):
        return "Asimov data"
    if origin.spec.plots.is_generated:
        return "Generated data" + "; blind values are shifted" * is_shifted
    if any(channels[name].hides_data for name in origin.options.get("channels", channels)):
        return "Blind analysis: Asimov data stand in"
    return "Blind analysis: some values are shifted" if is_shifted else None
