"""Figures along the parameters of interest: scans, intervals, contours and the curve behind a limit."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from scipy.interpolate import PchipInterpolator

from likespec.arrays import Floats
from likespec.report.figures.canvas import BLUE, CURVE_COLOURS, GREEN, RED, YELLOW, Entry, Plot, legend_above
from likespec.report.figures.panels import legend_with_room
from likespec.report.labels import Labels, literal
from likespec.report.tables import percent
from likespec.stats.envelope import choice_profiles
from likespec.stats.neyman.exclusion import Curve
from likespec.stats.study import Study

CURVE_POINTS = 41  # so many look like a smooth curve
_HIGHEST_SHOWN = 30  # in −2Δln L around an interval; a steep side would otherwise flatten the valley
_MOST_ENVELOPES = 6  # each costs a scan for every choice
_GAP_SHARE, _GAP_STEPS = 0.15, 4  # a gap is wide against both the whole axis and the usual step

Outline = Sequence[tuple[float, float]]


def profile_plot(caption: str, at: Sequence[float], heights: Sequence[float | None], best: float, label: str) -> Plot:
    plot = Plot(caption)
    axes, order = plot.subplots(), np.argsort(at)
    values, delta = np.array(at)[order], np.array(heights, dtype=float)[order]
    is_coarse = len(values) < CURVE_POINTS
    axes.plot(*(_smoothed(values, delta, best) if is_coarse else (values, delta)), color="black")
    if is_coarse:
        axes.plot(values, delta, "o", color="black")
    top = 1.05 * np.nanmax([1.2, *delta])
    for sigmas in (1, 2, 3):
        if 0.025 * top < sigmas**2 < 0.95 * top:
            axes.axhline(sigmas**2, color="0.5", linewidth=0.8, linestyle="--")
            axes.text(1.01, sigmas**2, f"{sigmas}σ", transform=axes.get_yaxis_transform(), va="center", color="0.35")
    axes.set(xlabel=label, ylabel="−2Δln L", ylim=(0, top))
    return plot


def _smoothed(values: Floats, delta: Floats, best: float) -> tuple[Floats, Floats]:
    """Between the points, the signed root of −2Δln L is interpolated, since that is nearly straight."""
    if len(values) < 3 or not np.isfinite([*delta, best]).all() or not np.diff(values).all():
        return values, delta
    fine = np.union1d(values, np.linspace(values[0], values[-1], 300))
    return fine, PchipInterpolator(values, np.copysign(np.sqrt(np.maximum(delta, 0)), values - best))(fine) ** 2


def envelope_plots(study: Study, values: Sequence[float], best: float, labels: Labels) -> Iterator[tuple[str, Plot]]:
    """One for each discrete parameter whose best choice is taken."""
    at = np.linspace(min(values), max(values), CURVE_POINTS)
    for position in list(study.objective.open_choices)[:_MOST_ENVELOPES]:
        name, curves = study.parameters.names[position], choice_profiles(study, position, at.tolist())
        caption = f"The penalised likelihood along '{study.poi_name}' under each choice of '{name}', and the envelope."
        lowest = np.fmin.reduce(list(curves.values()))
        plot = profile_plot(caption, at.tolist(), lowest.tolist(), best, labels.axis(study.poi_name))
        (axes,) = plot.axes
        axes.lines[0].set(linewidth=5, color="0.75")
        entries: list[Entry] = [(axes.lines[0], "Envelope")]
        for (label, curve), colour in zip(curves.items(), itertools.cycle(CURVE_COLOURS), strict=False):
            is_seen = (curve < axes.get_ylim()[1]).any()
            entries.append((axes.plot(at, curve, color=colour)[0], literal(label, 24) + " (above)" * (not is_seen)))
        legend_above(axes, entries, 3)
        yield f"envelope {name}", plot


def shade_interval(profile: Plot, pieces: Sequence[tuple[float, float]], cl: float) -> None:
    (axes,) = profile.axes
    for piece in pieces:
        shade = axes.axvspan(*piece, color=BLUE, alpha=0.25, linewidth=0)
    axes.set_ylim(top=min(axes.get_ylim()[1], _HIGHEST_SHOWN))
    legend_above(axes, [(axes.lines[0], "Profile likelihood"), (shade, f"{percent(cl)} interval")], 2)


def regions_plot(
    caption: str, regions: Sequence[tuple[float, Sequence[Outline]]], best: Sequence[float], labels: Sequence[str]
) -> Plot:
    """Each region is a confidence level with its closed outlines."""
    plot = Plot(caption, (6.4, 5.4))
    axes = plot.subplots()
    entries: list[Entry] = []
    for rank, (cl, paths) in enumerate(sorted(regions)):
        outline = Path.make_compound_path(*(Path([*path, path[0]], closed=True) for path in paths))
        shade = 1 - (1 - np.array(BLUE)) * 0.8 * 0.45**rank
        style = ["-", "--", ":", "-."][rank % 4]
        patch = PathPatch(outline, facecolor=tuple(shade), edgecolor="#123f6b", linestyle=style, zorder=1 - rank / 100)
        entries.append((axes.add_patch(patch), f"{percent(cl)} CL"))
    (cross,) = axes.plot(*best, "+", color="black", markersize=11, markeredgewidth=1.8)
    axes.margins(0.1)
    axes.set(xlabel=labels[0], ylabel=labels[1])
    legend_above(axes, [(cross, "Best fit"), *entries], 4)
    return plot


def draw_band(axes: Axes, x: Floats, observed: Floats, expected: Floats) -> list[Entry]:
    """`expected` has the five numbers of the band in each row."""
    outer = axes.fill_between(x, expected[:, 0], expected[:, 4], facecolor=YELLOW, linewidth=0)
    inner = axes.fill_between(x, expected[:, 1], expected[:, 3], facecolor=GREEN, linewidth=0)
    (median,) = axes.plot(x, expected[:, 2], color="black", linestyle="--")
    (line,) = axes.plot(x, observed, color="black")
    return [(line, "Observed"), (median, "Expected"), (inner, "Expected ± 1σ"), (outer, "Expected ± 2σ")]


def limit_plot(caption: str, curve: Curve, cl: float, limit: float, labels: Sequence[str], is_whole: bool) -> Plot:
    """Unless the curve `is_whole`, from a p-value of 1 downwards, the axis ends a little above its highest point."""
    values, observed, expected = map(np.array, curve)
    plot = Plot(caption)
    axes = plot.subplots()
    # Toys are drawn only near the limits, and nothing is known of the curves in a wide gap between them.
    steps = np.diff(values)
    gaps = 1 + np.flatnonzero(steps > max(_GAP_SHARE * np.ptp(values), _GAP_STEPS * np.median(steps)))
    for gap in gaps:
        axes.plot(values[gap - 1 : gap + 1], observed[gap - 1 : gap + 1], color="0.4", linestyle=":", linewidth=1)
    values, observed, expected = (np.insert(column, gaps, np.nan, axis=0) for column in (values, observed, expected))
    plot.caption += " Nothing was computed along the dotted line." * (len(gaps) > 0)
    entries = draw_band(axes, values, observed, np.sort(expected, axis=1))
    level = axes.axhline(1 - cl, color=RED, linewidth=1.2)
    axes.plot([limit] * 2, [0, 1 - cl], color=RED, linewidth=1.2, marker="o", markevery=[1])
    entries.append((level, f"{percent(cl)} CL: {limit:#.3g}"))
    top = 1.05 if is_whole else min(1.05, 1.1 * np.nanmax([*observed, *expected.ravel(), 1 - cl]))
    axes.set(xlabel=labels[0], ylabel=labels[1], ylim=(0, top))
    legend_with_room(axes, entries, is_probability=True)
    return plot
