"""Histograms of toys or data, against the laws that they follow in large samples."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import mplhep
import numpy as np
from matplotlib.lines import Line2D
from scipy.special import chdtr, ndtr

from likespec.arrays import Floats
from likespec.inference.kinds.cls import ClsResult
from likespec.inference.kinds.describe import DescribeResult
from likespec.inference.kinds.ensemble import EnsembleResult
from likespec.inference.kinds.gof import GofResult
from likespec.inference.kinds.significance import SignificanceResult
from likespec.report.figures.canvas import BLUE, RED, Entry, Labels, Plot, axis_label, literal
from likespec.report.figures.panels import data_entry, legend_with_room
from likespec.report.figures.replay import replayed
from likespec.report.figures.stacks import count_errors
from likespec.stats.asymptotics import Exclusion
from likespec.stats.toys.weighted import Distributions, plain_summary

Law = Callable[[Floats], Floats]  # a distribution function
_MOST_BINS = 50


class _Normal(NamedTuple):
    area: float
    mean: float
    sigma: float


def _statistic_plot(found: Distributions, laws: Mapping[str, Law], label: str, method: str) -> Plot:
    source = "the sum over all outcomes" if method == "exact" else "toys"
    plot = Plot(f"The test statistic from {source}, against its asymptotic form. The last bin holds the overflow.")
    axes, edges = plot.subplots(), np.array(found.edges)
    entries: list[Entry] = []
    for (name, shares), colour in zip(reversed(found.probabilities.items()), (BLUE, RED), strict=False):
        mplhep.histplot(np.array(shares), edges, yerr=False, ax=axes, color=colour, linewidth=1.6, flow="none")
        entries.append((Line2D([], [], color=colour), name.replace("best fit", "fitted model").capitalize()))
        if name in laws:
            formula = np.diff(laws[name](edges[1:-1]), prepend=0)
            axes.plot((edges[:-2] + edges[1:-1]) / 2, formula, color=colour, linestyle="--", linewidth=1.2)
    entries.append((Line2D([], [], color="0.3", linestyle="--", linewidth=1.2), "Asymptotic form"))
    every = np.concatenate(list(found.probabilities.values()))
    limits = (max(0.3 * every[every > 0].min(), 1e-12), 1.5 * every.max())
    if np.isfinite(found.observed):
        entries.append((axes.plot([found.observed] * 2, limits, color="black")[0], "Observed"))
    axes.set(yscale="log", ylim=limits, xlim=(edges[0], edges[-1]), xlabel=label, ylabel="Probability / bin")
    legend_with_room(axes, entries)
    return plot


def exclusion_laws(q_asimov: float) -> dict[str, Law]:
    """The laws of q̃: Cowan, Cranmer, Gross and Vitells, Eur. Phys. J. C 71 (2011) 1554, equations 65 and 66."""
    root = np.sqrt(q_asimov)

    def distance(q: Floats) -> Floats:
        return np.where(q <= q_asimov, np.sqrt(q), (q + q_asimov) / (2 * root))

    return {"signal and background": lambda q: ndtr(distance(q)), "background": lambda q: ndtr(distance(q) - root)}


def cls_figures(result: ClsResult, labels: Labels) -> Iterator[tuple[str, Plot]]:
    if result.distributions:
        with replayed(result.origin) as study:
            laws = exclusion_laws(Exclusion(study).asimov.possible_at(result.at).delta)
        label = rf"$\tilde{{q}}$ at {labels.short(result.poi)} = {result.at:g}"
        yield "toys", _statistic_plot(result.distributions, laws, label, result.method)


def significance_figures(result: SignificanceResult, labels: Labels) -> Iterator[tuple[str, Plot]]:
    if result.distributions:
        laws: dict[str, Law] = {"background": lambda q: ndtr(np.sqrt(q))}
        yield "toys", _statistic_plot(result.distributions, laws, "$q_0$", result.method)


def gof_figures(result: GofResult, labels: Labels) -> Iterator[tuple[str, Plot]]:
    if result.distributions:
        laws: dict[str, Law] = {"best fit": lambda q: chdtr(result.dof, q)}
        yield "toys", _statistic_plot(result.distributions, laws, "Deviance", result.method)


def ensemble_figures(result: EnsembleResult, labels: Labels) -> Iterator[tuple[str, Plot]]:
    for name, values, label, mean, sigma in (
        ("values", result.values, f"Fitted {labels.axis(result.poi)}", result.truth, result.spread),
        ("pulls", result.pulls, f"Pull of {labels.short(result.poi)}", 0.0, 1.0),
    ):
        finite = values[np.isfinite(values)]
        if len(finite) and sigma > 0:
            counts, edges = np.histogram(finite, int(np.clip(np.sqrt(len(finite)), 5, 40)))
            caption = f"The {name} of '{result.poi}' in {len(finite)} toys, against a normal curve around the truth."
            yield name, _normal_plot(caption, edges, counts, _Normal(len(finite), mean, sigma), label, "Toys")
    found = plain_summary("toys", result.statistics, np.nan)
    yield "statistic", _statistic_plot(found, {"toys": lambda q: chdtr(1, q)}, "−2Δln L at the truth", "toys")


def describe_figures(result: DescribeResult, labels: Labels) -> Iterator[tuple[str, Plot]]:
    filled = np.flatnonzero(result.counts)
    first, last = filled[0], filled[-1] + 1
    step = -(-(last - first) // int(np.clip(1.5 * np.sqrt(result.entries), 5, _MOST_BINS)))
    starts = np.arange(first, last, step)
    edges = result.edges[np.append(starts, min(starts[-1] + step, len(result.counts)))]
    counts = np.add.reduceat(result.counts, starts)
    observable = result.origin.spec.observables.get(result.quantity) if result.origin else None
    label = axis_label(observable) if observable else literal(result.quantity).capitalize()
    caption = f"The {result.quantity} of '{result.channel}', with the normal curve of the same median and 68% width."
    if counts.sum() > result.entries + 0.5 or (counts % 1).any():
        counts, caption = counts * result.entries / counts.sum(), f"{caption} Weights are scaled to effective entries."
    elif outside := round(result.entries - counts.sum()):
        caption += f" Entries far outside the axis: {outside}."
    curve = _Normal(result.entries, result.median, result.width_68 or result.rms)
    yield "distribution", _normal_plot(caption, edges, counts, curve, label, "Entries")


def _normal_plot(caption: str, edges: Floats, counts: Floats, normal: _Normal, label: str, what: str) -> Plot:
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
