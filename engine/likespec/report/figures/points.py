"""The rows of a gaussian or binomial channel, with their model."""

import numpy as np
from matplotlib.ticker import MaxNLocator, NullLocator

from likespec.model.pictures import Points, spans_decades
from likespec.report.figures.canvas import BLUE, Plot
from likespec.report.figures.panels import MOST_VECTOR_POINTS, data_entry, frame_pulls, legend_with_room, two_panels
from likespec.report.labels import channel_title, literal


def points_figure(points: Points, stage: str) -> Plot:
    channel, (x, y, error) = points.channel, points.model
    plot, upper, lower = two_panels(_caption(points), channel_title(channel, 40), stage)
    if points.column is None:
        x, y, error = np.column_stack([x - 0.5, x + 0.5]).ravel(), y.repeat(2), error.repeat(2)
        lower.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        lower.xaxis.set_minor_locator(NullLocator())
    else:
        upper.set_xscale("log" if spans_decades(points.x) else "linear")
        for axes in (upper, lower):
            axes.set_xmargin(0.04)
    is_swarm = len(x) > MOST_VECTOR_POINTS
    band = upper.fill_between(x, y - error, y + error, facecolor=BLUE, alpha=0.3, linewidth=0, rasterized=is_swarm)
    (line,) = upper.plot(x, y, color=BLUE, zorder=3 if len(points.x) > MOST_VECTOR_POINTS else 2, rasterized=is_swarm)
    data = data_entry(upper, points.x, points.y, points.y_errors, points.is_asimov, xerr=points.x_errors)
    legend_with_room(upper, [data, ((band, line), "Model ± 1σ")], points.is_fraction)
    if points.is_fraction:
        upper.set_ylabel("Fraction passed")
    else:
        upper.set_ylabel("Measured value" + (f" [{literal(channel.unit, 16)}]" if channel.unit else ""))

    data_entry(lower, points.x, points.residuals, None, points.is_asimov)
    if points.y_errors is None:
        frame_pulls(lower, points.residuals, "Residual", least=0)
    else:
        lower.axhspan(-1, 1, color="0.9", linewidth=0, zorder=0)
        frame_pulls(lower, points.residuals)
    lower.set_xlabel("Row" if points.column is None else literal(points.column))
    return plot


def _caption(points: Points) -> str:
    channel = points.channel
    caption = f"Channel '{channel.label or channel.name}'. The band is the model's uncertainty."
    return caption + points.remark + " The points are Asimov data, not observed ones." * points.is_asimov
