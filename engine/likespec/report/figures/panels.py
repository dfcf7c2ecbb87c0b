"""The frame of a channel's figure: data and model above, their comparison below."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from likespec.arrays import Floats
from likespec.report.figures.canvas import Entry, Plot, fitting_size, legend, text_width

_MANY_POINTS = 150
MOST_VECTOR_POINTS = 2000  # more are drawn as pixels, which keeps files small
HATCH: dict[str, Any] = {"facecolor": "none", "edgecolor": "0.2", "hatch": "//////", "linewidth": 0}
_FONT, _HEADING_FONT, _INSET = 11, 12, 12  # points; the last is from the frame
_BESIDE_A_LABEL, _ROW = 3.6, 1.62  # in font sizes: a legend's handle with its gaps, and the height of its row
_MOST_ROWS, _MOST_COLUMNS, _MOST_HEADROOM = 3, 3, 0.6
_RATIO_REACH = 0.02, 1.12  # the least and the most, to either side of 1; a ratio of 0 is just inside
_REACH_FOR_BARS = 0.55  # a longer error bar is cut, or one empty bin would flatten all the precise ones
_BOLD = 1.1  # the width of bold type


def two_panels(caption: str, size: tuple[float, float] = (6.4, 5.8), ratio: float = 3.2) -> tuple[Plot, Axes, Axes]:
    plot = Plot(caption, size)
    upper, lower = plot.subplots(2, sharex=True, height_ratios=[ratio, 1])
    plot.get_layout_engine().set(hspace=0, h_pad=0.04)  # type: ignore[union-attr, call-arg]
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


def _frame(axes: Axes, centre: float, reach: float, label: str) -> None:
    axes.axhline(centre, color="black", linewidth=0.8)
    axes.set_ylim(centre - reach, centre + reach)
    ticks = np.array(MaxNLocator(4, symmetric=True, steps=[1, 2, 5, 10]).tick_values(-reach, reach))
    axes.set_yticks(centre + ticks[np.abs(ticks) < 0.99 * reach])
    axes.set_ylabel(label, loc="center", fontsize=12)


def _largest(values: Floats) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def frame_pulls(axes: Axes, pulls: Floats, label: str = "Pull", least: float = 2.9) -> None:
    _frame(axes, 0, max(least, 1.2 * _largest(pulls)) or 1, label)


def frame_ratios(axes: Axes, x: Floats, ratios: Floats, spreads: Floats, label: str = "Data / model") -> None:
    """It holds the points, and their `spreads` within reason. An arrow stands for a point that is too far out."""
    with_bars = min(1.15 * _largest(np.abs(ratios - 1) + spreads), _REACH_FOR_BARS)
    reach = float(np.clip(max(1.25 * _largest(ratios - 1), with_bars), *_RATIO_REACH))
    _frame(axes, 1, reach, label)
    for side, marker in ((1, "^"), (-1, "v")):
        if len(beyond := x[side * (ratios - 1) > reach]):
            axes.plot(beyond, np.full(len(beyond), 1 + 0.88 * side * reach), marker, color="black", markersize=6)


def legend_with_room(
    axes: Axes, entries: Sequence[Entry], is_probability: bool = False, heading: Sequence[str] = ()
) -> None:
    """Raise the top of the axes until the legend has a strip of its own, with the lines of `heading` to its left."""
    if is_probability:
        (bottom, top), ticks = axes.get_ylim(), axes.get_yticks()
        axes.set_yticks(ticks[(ticks >= max(bottom, 0)) & (ticks <= 1 + 1e-9)])
        axes.set_yticks([tick for tick in axes.get_yticks(minor=True) if bottom <= tick <= 1], minor=True)
        axes.set_ylim(bottom, top)
    width, height = np.multiply(axes.bbox.size, 72 / axes.figure.dpi) - (_INSET, 0)
    widths = np.array([text_width(label, _FONT) for _, label in entries]) + _BESIDE_A_LABEL * _FONT
    needs = [sum(part.max(initial=0) for part in np.array_split(widths, n + 1)) for n in range(_MOST_COLUMNS)]
    heading_width = max((_BOLD * text_width(line, _HEADING_FONT) + _INSET for line in heading), default=0)
    heading_height = _ROW * _FONT * len(heading)

    def depth(columns: int) -> tuple[float, float]:
        """Of the legend's top and bottom. It goes below a heading that leaves it too little room."""
        below = heading_height * (heading_width + needs[columns - 1] > width)
        return below, below + _ROW * _FONT * -(-len(entries) // columns)

    fitting = [n + 1 for n, need in enumerate(needs) if need <= width] or [1]
    enough = max(heading_height, _ROW * _FONT * (_MOST_ROWS if heading else 2))
    columns = min(fitting, key=lambda count: max(depth(count)[1], enough))
    below, end = depth(columns)
    size = _FONT * min(1, width / needs[columns - 1])
    legend(axes, entries, ncols=columns, loc="upper right", fontsize=size, bbox_to_anchor=(1, 1 - below / height))
    for row, line in enumerate(heading):
        place = (_INSET, -_INSET - _HEADING_FONT + 2 - _ROW * _FONT * row)
        style: dict[str, Any] = {"fontweight": "normal" if row else "bold"}
        style["fontsize"] = fitting_size(line, _HEADING_FONT, (width - _INSET) / _BOLD)
        axes.annotate(line, (0, 1), place, "axes fraction", "offset points", in_layout=False, **style)
    share = min((max(end, heading_height) + _INSET) / height, _MOST_HEADROOM)
    scale = axes.yaxis.get_transform()
    low, high = scale.transform(np.array(axes.get_ylim()))
    axes.set_ylim(top=scale.inverted().transform(np.array([low + (high - low) / (1 - share)]))[0])
