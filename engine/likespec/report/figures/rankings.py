"""Figures with a row for each parameter or group: pulls, impacts and the parts of an error."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import ErrorbarContainer
from matplotlib.patches import Patch

from likespec.arrays import Floats
from likespec.report.figure_files import paged
from likespec.report.figures import canvas
from likespec.report.figures.canvas import BLUE, GREY, ORANGE, Entry, Plot, name_rows, widest
from likespec.report.labels import Labels, literal
from likespec.report.numbers import surprise

# More rows than these cannot be read on one page.
ROWS_ON_A_PAGE, _MOST_IMPACTS, _MOST_GROUPS = 30, 20, 20
_MOST_PAGES = 4  # of one sort that do not wait
_PULL_LABEL = r"$(\hat{\theta} - \theta_0)\,/\,\Delta\theta$"


class Pull(NamedTuple):
    """A fitted nuisance and its error, in units of the width of its constraint term."""

    value: float | None
    error: float | None


def rows_plot(caption: str, names: Sequence[str], extra: float = 1.0, row_height: float = 0.27) -> tuple[Plot, Axes]:
    plot = Plot(caption, (max(6.4, 4.6 + widest(names) / 72), extra + row_height * max(len(names), 3)))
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


def pull_figures(
    pulls: Mapping[str, Pull], simulation: Collection[str], labels: Labels
) -> Iterator[tuple[str, Plot | Callable[[], Plot]]]:
    """All of them, the most pulled or constrained first. Those of `simulation` factors have pages of their own."""
    ranked = sorted(pulls, key=lambda name: -surprise(*pulls[name]))
    for title, subject, is_apart in (("pulls", "nuisances", False), ("pulls simulation", "simulation factors", True)):
        names = [name for name in ranked if (name in simulation) == is_apart]
        for page, first in enumerate(starts := range(0, len(names), ROWS_ON_A_PAGE)):
            caption = f"Fitted {subject} with their errors, in units of their constraint terms."
            caption += f" Page {page + 1} of {len(starts)}; the most pulled or constrained come first." * (
                len(starts) > 1
            )
            draw = partial(_pulls_plot, caption, names[first : first + ROWS_ON_A_PAGE], pulls, labels)
            yield paged(title, page), draw if page >= (1 if is_apart else _MOST_PAGES) else draw()


def _pulls_plot(caption: str, names: Sequence[str], pulls: Mapping[str, Pull], labels: Labels) -> Plot:
    plot, axes = rows_plot(caption, [labels.short(name) for name in names])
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
    plot, bars = rows_plot(caption + remark, [labels.short(name) for name in shown], extra=2.1)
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


def breakdown_plot(
    totals: Mapping[str, float], parts: Mapping[str, float], ungrouped: float | None, poi: str, labels: Labels
) -> Plot:
    """Three totals, then the parts of the last of them, which come largest first."""
    groups = list(parts.items())[:_MOST_GROUPS] + ([] if ungrouped is None else [("ungrouped", ungrouped)])
    rows = [*totals.items(), *groups]
    plot, axes = rows_plot(f"The parts of the error of '{poi}'.", [literal(name) for name, _ in rows])
    colours = [GREY, BLUE, ORANGE, *["#ffd48a"] * len(groups)]
    bars = axes.barh(range(len(rows)), [size for _, size in rows], height=0.7, color=colours)
    axes.bar_label(bars, fmt="%.3g", padding=4, fontsize=10.5)
    axes.set_xlim(0, 1.2 * max(size for _, size in rows))
    axes.set_xlabel(f"Error of {labels.axis(poi)}")
    return plot
