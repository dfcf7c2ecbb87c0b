"""Figures with a row for each parameter or group: pulls, impacts, correlations and the parts of an error."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from likespec.inference.kinds.breakdown import BreakdownResult
from likespec.inference.kinds.fit import FitResult
from likespec.inference.kinds.impacts import ImpactsResult
from likespec.inference.result import NamedMatrix
from likespec.report.figures import canvas
from likespec.report.figures.canvas import BLUE, GREY, ORANGE, Labels, Plot, literal, name_columns, name_rows

_MOST_PULLS, _MOST_IMPACTS, _MOST_CORRELATED, _MOST_GROUPS = 30, 20, 16, 20
_PULL_LABEL = r"$(\hat{\theta} - \theta_0)\,/\,\Delta\theta$"


def _rows_plot(caption: str, names: Sequence[str], extra: float = 1.0) -> tuple[Plot, Axes]:
    plot = Plot(caption, (max(6.4, 4.6 + 0.08 * max(map(len, names))), extra + 0.27 * max(len(names), 3)))
    axes = plot.subplots()
    name_rows(axes, names)
    return plot, axes


def _draw_pulls(axes: Axes, parameters: Sequence[Any]) -> Any:
    pulls = np.array([own.pull for own in parameters], dtype=float)
    widths = np.array([own.constraint or 0.0 for own in parameters])
    reach = np.nanmax([2.4, *(1.08 * (np.abs(pulls) + widths))])
    axes.set_xlim(-reach, reach)
    axes.set_xlabel(_PULL_LABEL)
    return axes.errorbar(pulls, range(len(pulls)), xerr=widths, fmt="o", color="black", elinewidth=1.2)


def pull_figures(fit: FitResult, labels: Labels) -> Iterator[tuple[str, Plot]]:
    # Twice the Kullback-Leibler divergence of the fitted normal from the pull term, plus one.
    moved = {
        name: own.pull**2 + (own.constraint or 1) ** 2 - 2 * np.log(own.constraint or 1)
        for name, own in fit.parameters.items()
        if own.pull is not None
    }
    if not moved:
        return
    names = sorted(moved, key=lambda name: -moved[name])[:_MOST_PULLS]
    caption = "Fitted nuisances with their errors, in units of their pull terms."
    if len(names) < len(moved):
        caption += f" These {len(names)} of {len(moved)} are the most pulled or constrained."
    plot, axes = _rows_plot(caption, [labels.short(name) for name in names])
    axes.axvspan(-2, 2, color=canvas.YELLOW, alpha=0.55, linewidth=0, zorder=0.5)
    axes.axvspan(-1, 1, color="#8cc08f", linewidth=0, zorder=0.6)
    axes.axvline(0, color="black", linewidth=0.8, linestyle="--")
    _draw_pulls(axes, [fit.parameters[name] for name in names])
    yield "pulls", plot


def impact_figures(result: ImpactsResult, labels: Labels) -> Iterator[tuple[str, Plot]]:
    shown = dict(list(result.impacts.items())[:_MOST_IMPACTS])
    if not shown:
        return
    caption = (
        f"The shift of '{result.poi}' when a parameter is moved by its error (bars), and that one's pull (points)."
    )
    if len(shown) < len(result.impacts):
        caption += f" These {len(shown)} of {len(result.impacts)} have the largest impacts."
    if result.error is None:
        caption += f" The best '{result.poi}' is on a bound, which stops shifts beyond it."
    plot, bars = _rows_plot(caption, [labels.short(name) for name in shown], extra=2.1)
    entries, reach = [], 0.0
    for field, label, style in (
        ("up", "Post-fit +1σ", {"facecolor": BLUE}),
        ("down", "Post-fit −1σ", {"facecolor": ORANGE}),
        ("prefit_up", "Pre-fit +1σ", {"facecolor": "none", "edgecolor": BLUE}),
        ("prefit_down", "Pre-fit −1σ", {"facecolor": "none", "edgecolor": ORANGE}),
    ):
        shifts = np.array([getattr(own, field) or 0.0 for own in shown.values()])
        # Each direction has half of the row, so that neither hides the other where both have one sign.
        rows = np.arange(len(shown)) + (-0.19 if field.endswith("up") else 0.19)
        bars.barh(rows[shifts != 0], shifts[shifts != 0], height=0.38, linewidth=1, **style)  # type: ignore[arg-type]
        entries.append((Patch(**style), label))  # type: ignore[arg-type]
        reach = max(reach, 1.1 * np.abs(shifts).max())
    bars.set_xlim(-(reach or 1), reach or 1)
    pulls = bars.twiny()
    entries.append((_draw_pulls(pulls, list(shown.values())), "Pull"))
    for position in (-1, 0, 1):
        pulls.axvline(position, color="0.3", linewidth=0.7, linestyle="--" if position else "-")
    bars.set_xlabel(f"Shift of {labels.axis(result.poi)}")
    bars.locator_params(axis="x", nbins=6)
    plot.legend(*zip(*entries, strict=True), loc="outside lower right", ncols=3)
    yield "impacts", plot


def correlation_figures(result: Any, labels: Labels) -> Iterator[tuple[str, Plot]]:
    matrix: NamedMatrix = result.correlation
    if len(matrix) < 2:
        return
    strongest = np.abs(matrix.array - np.eye(len(matrix))).max(axis=1)
    if result.origin and (poi := result.origin.poi) in matrix.names:
        strongest[matrix.names.index(poi)] = np.inf
    kept = np.sort(np.argsort(-strongest, kind="stable")[:_MOST_CORRELATED])
    values, names = matrix.array[np.ix_(kept, kept)], [labels.short(matrix.names[row]) for row in kept]
    caption = "Correlations of the parameters."
    if len(kept) < len(matrix):
        caption += f" Of {len(matrix)}, only the parameter of interest and the most correlated ones are shown."
    side = max(3.2, 0.42 * len(kept)) + 0.065 * max(map(len, names))
    plot = Plot(caption, (side + 1.3, side))
    axes = plot.subplots()
    cells = np.arange(len(kept) + 1) - 0.5
    mesh = axes.pcolormesh(cells, cells, values, cmap="RdBu_r", vmin=-1, vmax=1, edgecolor="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(values):
        if abs(value) >= 0.1 or len(kept) <= 8:
            text, colour = f"{value:z.2f}".replace("-", "−"), "white" if abs(value) > 0.6 else "black"
            size = 11 if len(kept) <= 6 else 8.5
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=size, in_layout=False)
    name_rows(axes, names)
    name_columns(axes, names)
    axes.tick_params(length=0)
    plot.colorbar(mesh, aspect=30, pad=0.02).set_label("Correlation", loc="center")
    yield "correlations", plot


def breakdown_figures(result: BreakdownResult, labels: Labels) -> Iterator[tuple[str, Plot]]:
    groups = sorted(result.groups.items(), key=lambda item: -item[1])[:_MOST_GROUPS]
    groups += [] if result.ungrouped is None else [("ungrouped", result.ungrouped)]
    rows = [("Total", result.total), ("Statistical", result.stat), ("Systematic", result.syst), *groups]
    plot, axes = _rows_plot(f"The parts of the error of '{result.poi}'.", [literal(name, 36) for name, _ in rows])
    colours = [GREY, BLUE, ORANGE, *["#ffd48a"] * len(groups)]
    bars = axes.barh(range(len(rows)), [size for _, size in rows], height=0.7, color=colours)
    axes.bar_label(bars, fmt="%.3g", padding=4, fontsize=10.5)
    axes.set_xlim(0, 1.2 * max(size for _, size in rows))
    axes.set_xlabel(f"Error of {labels.axis(result.poi)}")
    yield "breakdown", plot
