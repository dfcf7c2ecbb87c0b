"""Histograms of toys or data, against the distribution that they follow in large samples."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import mplhep
import numpy as np
from matplotlib.lines import Line2D
from scipy.special import ndtr

from likespec.arrays import Floats
from likespec.report.figures.canvas import BLUE, RED, Entry, Plot
from likespec.report.figures.panels import data_entry, legend_with_room
from likespec.report.figures.stacks import count_errors
from likespec.stats.toys.weighted import Distributions

Cdf = Callable[[Floats], Floats]
_LEAST_SHOWN = 1e-12  # an exact sum has far smaller probabilities, which would flatten the rest
_LEAST_OF_A_FORMULA = 1e-7


class Normal(NamedTuple):
    area: float
    mean: float
    sigma: float


def statistic_plot(
    found: Distributions, asymptotic: Mapping[str, Cdf], label: str, method: str, mark: tuple[float, str] | None = None
) -> Plot:
    source = {"exact": "the sum over all outcomes", "asymptotic": "its asymptotic form"}.get(method, "toys")
    against = ", against its asymptotic form" * bool(asymptotic)
    plot = Plot(f"The test statistic from {source}{against}. The end bins hold what lies beyond.")
    axes, edges = plot.subplots(), np.array(found.edges)
    entries: list[Entry] = []
    for (name, shares), colour in zip(reversed(found.probabilities.items()), (BLUE, RED), strict=False):
        mplhep.histplot(np.array(shares), edges, yerr=False, ax=axes, color=colour, linewidth=1.6, flow="none")
        entries.append((Line2D([], [], color=colour), name.replace("best fit", "fitted model").capitalize()))
        if name in asymptotic:
            formula = np.diff(asymptotic[name](edges[1:-1]), prepend=0)
            axes.plot((edges[:-2] + edges[1:-1]) / 2, formula, color=colour, linestyle="--", linewidth=1.2)
    entries += [(Line2D([], [], color="0.3", linestyle="--", linewidth=1.2), "Asymptotic form")] * bool(asymptotic)
    every = np.concatenate(list(found.probabilities.values()))
    least = _LEAST_OF_A_FORMULA if method == "asymptotic" else _LEAST_SHOWN
    limits = (max(0.3 * every[every > 0].min(), least), 1.5 * every.max())
    if np.isfinite(found.observed):
        entries.append((axes.plot([found.observed] * 2, limits, color="black")[0], "Observed"))
    if mark:
        entries.append((axes.plot([mark[0]] * 2, limits, color="0.4", linestyle=":")[0], mark[1]))
    axes.set(yscale="log", ylim=limits, xlim=(edges[0], edges[-1]), xlabel=label, ylabel="Probability / bin")
    legend_with_room(axes, entries)
    return plot


def exclusion_cdfs(q_asimov: float) -> dict[str, Cdf]:
    """The distribution of q̃: Cowan, Cranmer, Gross and Vitells, Eur. Phys. J. C 71 (2011) 1554, equations 65 and 66."""
    root = np.sqrt(q_asimov)

    def distance(q: Floats) -> Floats:
        return np.where(q <= q_asimov, np.sqrt(q), (q + q_asimov) / (2 * root))

    return {"signal and background": lambda q: ndtr(distance(q)), "background": lambda q: ndtr(distance(q) - root)}


def normal_plot(caption: str, edges: Floats, counts: Floats, normal: Normal, label: str, what: str) -> Plot:
    plot, (area, mean, sigma) = Plot(caption), normal
    axes, width = plot.subplots(), float(np.median(np.diff(edges)))
    x = np.linspace(min(edges[0], mean - 3 * sigma), max(edges[-1], mean + 3 * sigma), 300)
    height = area * width * np.exp(-0.5 * ((x - mean) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
    (curve,) = axes.plot(x, height, color=BLUE)
    scale = width / np.diff(edges)
    points, _ = data_entry(axes, (edges[:-1] + edges[1:]) / 2, counts * scale, count_errors(counts) * scale, False)
    axes.set(xlabel=label, ylabel=f"{what} / {width:.2g}", ylim=(0, None))
    legend_with_room(axes, [(points, what), (curve, f"Normal({mean:.4g}, {sigma:.3g})".replace("-", "−"))])
    return plot
