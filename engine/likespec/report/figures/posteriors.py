"""Marginal posteriors with their priors, and the corner plot."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from likespec.arrays import Floats
from likespec.model.pictures import spans_decades
from likespec.report.figures.canvas import BLUE, MIDDLE_BLUE, PALE_BLUE, RED, Plot
from likespec.report.figures.predictive import predictive_figures
from likespec.report.gallery import Gallery
from likespec.report.labels import Labels
from likespec.report.origin import Origin
from likespec.stats.sampling.densities import Prior

_MOST_IN_A_CORNER, _MOST_MARGINALS, _COLUMNS = 6, 24, 4
_BINS, _SMOOTHING = 48, 1.0  # along an axis; the width in bins of the kernel under the contours
_SHOWN, _MARGIN = 0.001, 0.12  # the share left out at either end, and the room added there
_REGIONS = (0.9545, 0.6827)


class _Axis:
    """Where a quantity's draws lie: in log₁₀ if they span decades on both sides of their median."""

    def __init__(self, name: str, draws: Any, prior: Prior | None, labels: Labels) -> None:
        values, self.prior, self.label = np.ravel(draws), prior, labels.axis(name)
        low, high = np.quantile(values, [0.16, 0.84])
        self.is_log = values.min() > 0 and spans_decades(np.array([low, np.median(values), high]))
        self.values = np.log10(values) if self.is_log else values
        self.label = f"log₁₀ {self.label}" if self.is_log else self.label
        low, high = np.quantile(self.values, [_SHOWN, 1 - _SHOWN])
        margin = _MARGIN * (high - low) or 0.5
        bounds = np.array([prior.lower, prior.upper] if prior else [self.values.min(), self.values.max()])
        first, last = np.log10(np.maximum(bounds, 0)) if self.is_log else bounds
        low, high = (
            (max(low - margin, first), min(high + margin, last)) if first < last else (low - margin, high + margin)
        )
        self.edges = np.linspace(low, high, _BINS + 1)

    def draw(self, axes: Axes, shaded: Sequence[float]) -> None:
        """The marginal density, darker between two quantiles, and the prior."""
        density = np.histogram(self.values, self.edges)[0] / (len(self.values) * np.diff(self.edges))
        axes.stairs(density, self.edges, fill=True, color=PALE_BLUE)
        inner = np.clip(self.edges, *np.quantile(self.values, shaded))
        axes.stairs(density, inner, fill=True, color=MIDDLE_BLUE, linewidth=0)
        axes.stairs(density, self.edges, color=BLUE, linewidth=1.4)
        if self.prior:
            grid = np.linspace(self.edges[0], self.edges[-1], 201)[1:-1]
            x = 10**grid if self.is_log else grid
            logs = self.prior.log_shape(x) + (np.log(x * math.log(10)) if self.is_log else 0)
            shift = self.prior.log_area if self.prior.is_proper else np.median(logs) - np.log(density.max() / 4)
            axes.plot(grid, np.exp(logs - shift), color=RED, linestyle="--", linewidth=1.4)
        axes.set(xlim=self.edges[[0, -1]], ylim=(0, 1.2 * density.max()), yticks=[])
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.tick_params(axis="y", which="both", left=False, right=False)


def _key(plot: Plot, shaded: str) -> None:
    handles = [Line2D([], [], color=BLUE), Patch(color=MIDDLE_BLUE), Line2D([], [], color=RED, linestyle="--")]
    plot.legend(handles, ["Posterior", shaded, "Prior"], loc="outside lower center", ncols=3, frameon=False)


def _marginals_plot(quantities: Sequence[_Axis], cl: float, remark: str) -> Plot:
    columns = min(len(quantities), _COLUMNS if len(quantities) > _COLUMNS else 2)
    rows = math.ceil(len(quantities) / columns)
    caption = f"Marginal posteriors with their priors. An improper prior has an arbitrary height.{remark}"
    plot = Plot(caption, (max(2.7 * columns, 6.4), max(2.2 * rows + 0.4, 3.6)))
    for position, quantity in enumerate(quantities):
        quantity.draw(axes := plot.add_subplot(rows, columns, position + 1), [(1 - cl) / 2, (1 + cl) / 2])
        axes.set_xlabel(quantity.label, fontsize=12)
    _key(plot, f"Central {100 * cl:.3g}%")
    return plot


def _corner_plot(quantities: Sequence[_Axis], cl: float) -> Plot:
    size = len(quantities)
    caption = "The posterior of each pair, with its densest regions of 68.3% and 95.4%; marginals are on the diagonal."
    plot = Plot(caption, (max(1.75 * size + 0.8, 6),) * 2)
    grid = plot.subplots(size, size, sharex="col")
    for (row, column), axes in np.ndenumerate(grid):
        x, y = quantities[column], quantities[row]
        if row < column:
            axes.remove()
        elif row == column:
            x.draw(axes, [(1 - cl) / 2, (1 + cl) / 2])
        else:
            counts = np.histogram2d(y.values, x.values, (y.edges, x.edges))[0]
            density = gaussian_filter(counts, _SMOOTHING, mode="nearest")
            # The draws themselves say how much lies within a contour, so smoothing does not widen it.
            order = np.argsort(-density, axis=None)
            within = np.searchsorted(np.cumsum(counts.flat[order]), np.multiply(_REGIONS, counts.sum()))
            levels = np.unique([*density.flat[order[within]], 2 * density.max()])
            nodes = [np.pad((a.edges[1:] + a.edges[:-1]) / 2, 1, constant_values=a.edges[[0, -1]]) for a in (x, y)]
            axes.contourf(*nodes, np.pad(density, 1, "edge"), levels, colors=[PALE_BLUE, MIDDLE_BLUE])
            axes.contour(*nodes, np.pad(density, 1, "edge"), levels[:-1], colors=BLUE, linewidths=1)
            axes.yaxis.set_major_locator(MaxNLocator(4))
            axes.tick_params(labelleft=column == 0)
            axes.set_ylabel(y.label * (column == 0), fontsize=12)
        axes.tick_params(labelsize=10)
        axes.tick_params(axis="x", labelrotation=45)
        axes.set_xlabel(x.label * (row == size - 1), fontsize=12)
    plot.align_labels()
    _key(plot, f"Central {100 * cl:.3g}%")
    return plot


def add_posterior_figures(
    gallery: Gallery,
    origin: Origin | None,
    draws: Mapping[str, Any],
    priors: Mapping[str, Prior],
    derived: Sequence[str],
    cl: float,
) -> None:
    """The parameter of interest comes first, then the free parameters, derived values, and nuisances."""
    nuisances = {n for p in (origin.spec.parameters.values() if origin else ()) if p.term for n in p.entry_names}
    names = sorted([*priors, *derived], key=lambda name: (name != gallery.poi, name in nuisances))
    quantities = [_Axis(name, draws[name], priors.get(name), gallery.labels) for name in names[:_MOST_MARGINALS]]
    if len(paired := [quantity for quantity in quantities if quantity.prior]) > 1:
        gallery.add("corner", _corner_plot(paired[:_MOST_IN_A_CORNER], cl))
    if quantities:
        remark = f" These are the first {_MOST_MARGINALS} of {len(names)}." * (len(names) > _MOST_MARGINALS)
        gallery.add("marginals", _marginals_plot(quantities, cl, remark))
    gallery.add_all(predictive_figures(origin, draws))


def quantile_plot(name: str, draws: Floats, prior: Prior | None, cl: float, labels: Labels) -> Plot:
    plot = Plot(f"The posterior of '{name}' at 0 and above. The limit ends the darker part.")
    (quantity := _Axis(name, draws, prior, labels)).draw(axes := plot.subplots(), [0, cl])
    axes.set(xlabel=quantity.label, ylabel="Posterior density")
    _key(plot, f"Lower {100 * cl:.3g}%")
    return plot
