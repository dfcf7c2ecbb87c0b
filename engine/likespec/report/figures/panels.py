"""The frame of a channel's figure: data and model above, pulls below."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from likespec.arrays import Floats
from likespec.report.figures.canvas import Entry, Plot, legend

_AXES_WIDTH, _HANDLE_WIDTH = 62, 6  # in characters of a legend
_MANY_POINTS = 150
MOST_VECTOR_POINTS = 2000  # more are drawn as pixels, which keeps files small


def two_panels(caption: str, title: str, stage: str, size: tuple[float, float] = (6.4, 5.6)) -> tuple[Plot, Axes, Axes]:
    plot = Plot(caption, size)
    upper, lower = plot.subplots(2, sharex=True, height_ratios=[3.4, 1])
    plot.get_layout_engine().set(hspace=0, h_pad=0.04)  # type: ignore[union-attr, call-arg]
    upper.set_title(title, loc="left", fontweight="bold")
    upper.set_title(stage, loc="right")
    plot.align_ylabels()
    return plot, upper, lower


def data_entry(axes: Axes, x: Floats, y: Floats, errors: Floats | None, is_asimov: bool, **options: Any) -> Entry:
    """Asimov data have open markers, so that they cannot pass for observed ones."""
    is_swarm = len(x) > MOST_VECTOR_POINTS
    handle = axes.errorbar(
        x,
        y,
        **({} if is_swarm else {"yerr": errors, **options}),
        fmt="o",
        color="black",
        markerfacecolor="white" if is_asimov else "black",
        markersize=1 if is_swarm else 2 if len(x) > _MANY_POINTS else 4.5,
        elinewidth=0.5 if len(x) > _MANY_POINTS else 1.1,
        rasterized=is_swarm,
        zorder=2.4,
    )
    return handle, "Asimov data" if is_asimov else "Data"


def frame_pulls(axes: Axes, pulls: Floats, label: str = "Pull", least: float = 2.9) -> None:
    reach = max(least, 1.2 * np.abs(pulls[np.isfinite(pulls)]).max(initial=0)) or 1
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_ylim(-reach, reach)
    axes.yaxis.set_major_locator(MaxNLocator(4, symmetric=True, steps=[1, 2, 5, 10]))
    axes.set_ylabel(label, loc="center")


def legend_with_room(axes: Axes, entries: Sequence[Entry], is_probability: bool = False) -> None:
    """Raise the top of the axes until the legend has a strip of its own."""
    if is_probability:
        (bottom, top), ticks = axes.get_ylim(), axes.get_yticks()
        axes.set_yticks(ticks[(ticks >= max(bottom, 0)) & (ticks <= 1 + 1e-9)])
        axes.set_ylim(bottom, top)
    lengths = np.array([len(label) for _, label in entries]) + _HANDLE_WIDTH
    widths = {count: sum(column.max(initial=0) for column in np.array_split(lengths, count)) for count in (2, 3)}
    columns = 1 if len(entries) < 3 else 3 if len(entries) > 4 and widths[3] <= _AXES_WIDTH else 2
    legend(axes, entries, ncols=columns, loc="upper right", fontsize=11 * min(1, _AXES_WIDTH / widths[2]))
    share = min(0.07 + 0.062 * -(-len(entries) // columns), 0.55)
    scale = axes.yaxis.get_transform()
    low, high = scale.transform(np.array(axes.get_ylim()))
    axes.set_ylim(top=scale.inverted().transform(np.array([low + (high - low) / (1 - share)]))[0])
