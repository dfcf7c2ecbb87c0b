"""Figures along the parameters of interest: scans, intervals, contours and the curve behind a limit."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from scipy.interpolate import PchipInterpolator

from likespec.arrays import Floats
from likespec.inference.kinds import scan
from likespec.inference.kinds.contour import ContourResult
from likespec.inference.kinds.interval import IntervalResult
from likespec.inference.kinds.limit import LimitResult
from likespec.inference.kinds.scan import ScanResult
from likespec.report.figures.canvas import BLUE, GREEN, RED, YELLOW, Entry, Labels, Plot, legend_above, percent
from likespec.report.figures.panels import legend_with_room
from likespec.report.figures.replay import replayed
from likespec.stats.asymptotics import Exclusion
from likespec.stats.neyman.exclusion import Curve

CLS = r"$\mathrm{CL_s}$"
_CURVE_POINTS = 41


def _profile_plot(caption: str, result: ScanResult, labels: Labels) -> tuple[Plot, Axes, Entry]:
    plot = Plot(caption)
    axes = plot.subplots()
    order = np.argsort(result.values)
    values, delta = np.array(result.values)[order], np.array(result.delta, dtype=float)[order]
    is_coarse = len(values) < _CURVE_POINTS
    (line,) = axes.plot(*(_smoothed(values, delta, result.value) if is_coarse else (values, delta)), color="black")
    if is_coarse:
        axes.plot(values, delta, "o", color="black")
    top = 1.05 * np.nanmax([1.2, *delta])
    for sigmas in (1, 2, 3):
        if 0.025 * top < sigmas**2 < 0.95 * top:
            axes.axhline(sigmas**2, color="0.5", linewidth=0.8, linestyle="--")
            axes.text(1.01, sigmas**2, f"{sigmas}σ", transform=axes.get_yaxis_transform(), va="center", color="0.35")
    axes.set(xlabel=labels.axis(result.poi), ylabel="−2Δln L", ylim=(0, top))
    return plot, axes, (line, "Profile likelihood")


def _smoothed(values: Floats, delta: Floats, best: float) -> tuple[Floats, Floats]:
    """Between the points, the signed root of −2Δln L is interpolated, since that is nearly straight."""
    if len(values) < 3 or not np.isfinite([*delta, best]).all() or not np.diff(values).all():
        return values, delta
    fine = np.union1d(values, np.linspace(values[0], values[-1], 300))
    return fine, PchipInterpolator(values, np.copysign(np.sqrt(np.maximum(delta, 0)), values - best))(fine) ** 2


def scan_figures(result: ScanResult, labels: Labels) -> Iterator[tuple[str, Plot]]:
    yield "scan", _profile_plot(f"The likelihood along '{result.poi}', with all else profiled.", result, labels)[0]


def interval_figures(result: IntervalResult, labels: Labels) -> Iterator[tuple[str, Plot]]:
    bounds = (result.lower, result.upper)
    ends = sorted(end for end in (*bounds, result.value) if end is not None and math.isfinite(end))
    if len(set(ends)) < 2:
        return
    margin = (0.65 if result.cl < 0.8 else 0.3) * (ends[-1] - ends[0])
    low, high = ends[0] - margin, ends[-1] + margin
    with replayed(result.origin) as study:
        if (entry := study.parameters.index.get(result.poi)) is not None:
            low, high = max(low, study.objective.lower[entry]), min(high, study.objective.upper[entry])
        pieces = [(low if a is None else a, high if b is None else b) for a, b in result.pieces or [bounds]]
        grids = [np.linspace(low, high, _CURVE_POINTS), *(np.linspace(*piece, 9) for piece in pieces)]
        profile = scan.run(study, values=np.unique(np.concatenate(grids)).tolist())
    caption = f"The likelihood along '{result.poi}', with the interval ({result.method})."
    plot, axes, line = _profile_plot(caption, profile, labels)
    for piece in pieces:
        shade = axes.axvspan(*piece, color=BLUE, alpha=0.25, linewidth=0)
    axes.set_ylim(top=min(axes.get_ylim()[1], 30))
    legend_above(axes, [line, (shade, f"{percent(result.cl)} interval")], 2)
    yield "interval", plot


def contour_figures(result: ContourResult, labels: Labels) -> Iterator[tuple[str, Plot]]:
    plot = Plot(f"Confidence regions in '{result.pois[0]}' and '{result.pois[1]}' ({result.method}).", (6.4, 5.4))
    axes = plot.subplots()
    entries: list[Entry] = []
    for rank, region in enumerate(sorted(result.regions, key=lambda region: region.cl)):
        outline = Path.make_compound_path(*(Path([*path, path[0]], closed=True) for path in region.paths))
        shade = 1 - (1 - np.array(BLUE)) * 0.8 * 0.45**rank
        style = ["-", "--", ":", "-."][rank % 4]
        patch = PathPatch(outline, facecolor=tuple(shade), edgecolor="#123f6b", linestyle=style, zorder=1 - rank / 100)
        entries.append((axes.add_patch(patch), f"{percent(region.cl)} CL"))
    (best,) = axes.plot(*result.best, "+", color="black", markersize=11, markeredgewidth=1.8)
    axes.margins(0.1)
    axes.set(xlabel=labels.axis(result.pois[0]), ylabel=labels.axis(result.pois[1]))
    legend_above(axes, [(best, "Best fit"), *entries], 4)
    yield "contour", plot


def draw_band(axes: Axes, x: Floats, observed: Floats, expected: Floats, marker: str = "") -> list[Entry]:
    """`expected` has the five numbers of the band in each row."""
    outer = axes.fill_between(x, expected[:, 0], expected[:, 4], facecolor=YELLOW, linewidth=0)
    inner = axes.fill_between(x, expected[:, 1], expected[:, 3], facecolor=GREEN, linewidth=0)
    (median,) = axes.plot(x, expected[:, 2], color="black", linestyle="--")
    (line,) = axes.plot(x, observed, color="black", marker=marker)
    return [(line, "Observed"), (median, "Expected"), (inner, "Expected ± 1σ"), (outer, "Expected ± 2σ")]


def limit_figures(result: LimitResult, labels: Labels) -> Iterator[tuple[str, Plot]]:
    if result.curve is None and result.criterion != "cls":
        return
    values, observed, expected = map(np.array, result.curve or _asymptotic_curve(result))
    name = "CLs" if result.criterion == "cls" else "The p-value of Feldman and Cousins"
    plot = Plot(f"{name} along '{result.poi}' ({result.method}). The limit is where it falls to {1 - result.cl:.3g}.")
    axes = plot.subplots()
    # Toys are drawn only near the limits, and nothing is known of the curves in a wide gap between them.
    gaps = 1 + np.flatnonzero(np.diff(values) > max(0.15 * np.ptp(values), 4 * np.median(np.diff(values))))
    for gap in gaps:
        axes.plot(values[gap - 1 : gap + 1], observed[gap - 1 : gap + 1], color="0.4", linestyle=":", linewidth=1)
    values, observed, expected = (np.insert(own, gaps, np.nan, axis=0) for own in (values, observed, expected))
    plot.caption += " Nothing was computed along the dotted line." * (len(gaps) > 0)
    entries = draw_band(axes, values, observed, np.sort(expected, axis=1))
    level = axes.axhline(1 - result.cl, color=RED, linewidth=1.2)
    axes.plot([result.observed] * 2, [0, 1 - result.cl], color=RED, linewidth=1.2, marker="o", markevery=[1])
    entries.append((level, f"{percent(result.cl)} CL: {result.observed:#.3g}"))
    top = 1.05 if result.curve is None else min(1.05, 1.1 * np.nanmax([*observed, *expected.ravel(), 1 - result.cl]))
    axes.set(xlabel=labels.axis(result.poi), ylabel=CLS if result.criterion == "cls" else "p-value", ylim=(0, top))
    legend_with_room(axes, entries, is_probability=True)
    yield "limit", plot


def _asymptotic_curve(result: LimitResult) -> Curve:
    """At zero, signal and background are one hypothesis, so that CLs is 1."""
    with replayed(result.origin) as study:
        test = Exclusion(study)
        reach = min(1.15 * max(result.observed, result.expected[-1]), test.observed.upper)
        values = np.union1d(reach * np.linspace(0, 1, _CURVE_POINTS)[1:] ** 1.5, [result.observed]).tolist()
        return Curve([0.0, *values], [1.0, *map(test.cls, values)], [[1.0] * 5, *map(test.expected_cls, values)])
