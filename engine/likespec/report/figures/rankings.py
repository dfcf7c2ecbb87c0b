"""Figures with a row for each parameter or group: pulls, impacts, correlations and the parts of an error."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import ErrorbarContainer
from matplotlib.patches import Patch

from likespec.arrays import Floats
from likespec.report.figures import canvas
from likespec.report.figures.canvas import BLUE, GREY, ORANGE, Entry, Plot, name_columns, name_rows
from likespec.report.labels import Labels, literal
from likespec.report.numbers import surprise

# More rows than these cannot be read on one page.
_MOST_PULLS, _MOST_IMPACTS, _MOST_CORRELATED, _MOST_GROUPS = 30, 20, 16, 20
_SMALL_MATRIX, _WEAK_CORRELATION = 8, 0.1  # a larger matrix leaves weaker correlations without their number
_DARK_CELL = 0.6  # a stronger correlation needs white text
_PULL_LABEL = r"$(\hat{\theta} - \theta_0)\,/\,\Delta\theta$"


class Pull(NamedTuple):
    """A fitted nuisance and its error, in units of the width of its constraint term."""

    value: float | None
    error: float | None


def _rows_plot(caption: str, names: Sequence[str], extra: float = 1.0) -> tuple[Plot, Axes]:
    plot = Plot(caption, (max(6.4, 4.6 + 0.08 * max(map(len, names))), extra + 0.27 * max(len(names), 3)))
    axes = plot.subplots()
    name_rows(axes, names)
    return plot, axes


def _draw_pulls(axes: Axes, rows: Sequence[Pull]) -> ErrorbarContainer:
    pulls = np.array([pull.value for pull in rows], dtype=float)
    widths = np.array([pull.error or 0.0 for pull in rows])
    reach = np.nanmax([2.4, *(1.08 * (np.abs(pulls) + widths))])
    axes.set_xlim(-reach, reach)
    axes.set_xlabel(_PULL_LABEL)
    return axes.errorbar(pulls, range(len(pulls)), xerr=widths, fmt="o", color="black", elinewidth=1.2)


def pulls_plot(pulls: Mapping[str, Pull], labels: Labels) -> Plot:
    moved = {name: surprise(*pull) for name, pull in pulls.items()}
    names = sorted(moved, key=lambda name: -moved[name])[:_MOST_PULLS]
    caption = "Fitted nuisances with their errors, in units of their constraint terms."
    if len(names) < len(moved):
        caption += f" These {len(names)} of {len(moved)} are the most pulled or constrained."
    plot, axes = _rows_plot(caption, [labels.short(name) for name in names])
    axes.axvspan(-2, 2, color=canvas.YELLOW, alpha=0.55, linewidth=0, zorder=0.5)
    axes.axvspan(-1, 1, color="#8cc08f", linewidth=0, zorder=0.6)
    axes.axvline(0, color="black", linewidth=0.8, linestyle="--")
    _draw_pulls(axes, [pulls[name] for name in names])
    return plot


def impacts_plot(shifts: Floats, pulls: Mapping[str, Pull], poi: str, remark: str, labels: Labels) -> Plot:
    """shifts[i] holds the shifts of the POI as parameter i goes up and down, by its post-fit then pre-fit error."""
    shown = list(pulls)[:_MOST_IMPACTS]
    caption = f"The shift of '{poi}' when a parameter is moved by its error (bars), and that one's pull (points)."
    if len(shown) < len(pulls):
        caption += f" These {len(shown)} of {len(pulls)} have the largest impacts."
    plot, bars = _rows_plot(caption + remark, [labels.short(name) for name in shown], extra=2.1)
    entries: list[Entry] = []
    styles = {
        "Post-fit +1σ": {"facecolor": BLUE},
        "Post-fit −1σ": {"facecolor": ORANGE},
        "Pre-fit +1σ": {"facecolor": "none", "edgecolor": BLUE},
        "Pre-fit −1σ": {"facecolor": "none", "edgecolor": ORANGE},
    }
    shifts = np.nan_to_num(shifts[: len(shown)])
    for column, (label, style) in enumerate(styles.items()):
        # Each direction has half of the row, so that neither hides the other where both have one sign.
        rows, moves = np.arange(len(shown)) + (0.19 if column % 2 else -0.19), shifts[:, column] != 0
        bars.barh(rows[moves], shifts[moves, column], height=0.38, linewidth=1, **style)  # type: ignore[arg-type]
        entries.append((Patch(**style), label))  # type: ignore[arg-type]
    reach = 1.1 * np.abs(shifts).max() or 1
    bars.set_xlim(-reach, reach)
    upper = bars.twiny()
    entries.append((_draw_pulls(upper, [pulls[name] for name in shown]), "Pull"))
    for position in (-1, 0, 1):
        upper.axvline(position, color="0.3", linewidth=0.7, linestyle="--" if position else "-")
    bars.set_xlabel(f"Shift of {labels.axis(poi)}")
    bars.locator_params(axis="x", nbins=6)
    plot.legend(*zip(*entries, strict=True), loc="outside lower right", ncols=3)
    return plot


def correlations_plot(parameters: list[str], matrix: Floats, poi: str | None, labels: Labels) -> Plot:
    strongest = np.abs(matrix - np.eye(len(matrix))).max(axis=1)
    if poi in parameters:
        strongest[parameters.index(poi)] = np.inf
    kept = np.sort(np.argsort(-strongest, kind="stable")[:_MOST_CORRELATED])
    values, names = matrix[np.ix_(kept, kept)], [labels.short(parameters[row]) for row in kept]
    caption = "Correlations of the parameters."
    if len(kept) < len(matrix):
        caption += f" Of {len(matrix)}, only the parameter of interest and the most correlated ones are shown."
    side = max(3.2, 0.42 * len(kept)) + 0.065 * max(map(len, names))
    plot = Plot(caption, (side + 1.3, side))
    axes = plot.subplots()
    cells = np.arange(len(kept) + 1) - 0.5
    mesh = axes.pcolormesh(cells, cells, values, cmap="RdBu_r", vmin=-1, vmax=1, edgecolor="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(values):
        if abs(value) >= _WEAK_CORRELATION or len(kept) <= _SMALL_MATRIX:
            text, colour = f"{value:z.2f}".replace("-", "−"), "white" if abs(value) > _DARK_CELL else "black"
            size = 11 if len(kept) <= 6 else 8.5
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=size, in_layout=False)
    name_rows(axes, names)
    name_columns(axes, names)
    axes.tick_params(length=0)
    plot.colorbar(mesh, aspect=30, pad=0.02).set_label("Correlation", loc="center")
    return plot


def breakdown_plot(
    totals: Mapping[str, float], parts: Mapping[str, float], ungrouped: float | None, poi: str, labels: Labels
) -> Plot:
    """Three totals, then the parts of the last of them, which come largest first."""
    groups = list(parts.items())[:_MOST_GROUPS] + ([] if ungrouped is None else [("ungrouped", ungrouped)])
    rows = [*totals.items(), *groups]
    plot, axes = _rows_plot(f"The parts of the error of '{poi}'.", [literal(name, 36) for name, _ in rows])
    colours = [GREY, BLUE, ORANGE, *["#ffd48a"] * len(groups)]
    bars = axes.barh(range(len(rows)), [size for _, size in rows], height=0.7, color=colours)
    axes.bar_label(bars, fmt="%.3g", padding=4, fontsize=10.5)
    axes.set_xlim(0, 1.2 * max(size for _, size in rows))
    axes.set_xlabel(f"Error of {labels.axis(poi)}")
    return plot
