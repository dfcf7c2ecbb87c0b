"""The rows of a gaussian or binomial channel, with their model."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from likespec.model.pictures import Points, spans_decades
from likespec.report.figures.canvas import BLUE, Plot, set_log
from likespec.report.figures.layers import Look
from likespec.report.figures.panels import (
    MOST_VECTOR_POINTS,
    data_entry,
    frame_pulls,
    frame_ratios,
    legend_with_room,
    two_panels,
)
from likespec.report.labels import channel_title, in_words, with_unit


def points_figure(points: Points, look: Look) -> Plot:
    channel, (x, y, error) = points.channel, points.model
    plot, upper, lower = two_panels(_caption(points))
    labels = look.labels
    if points.column is None:
        x, y, error = np.column_stack([x - 0.5, x + 0.5]).ravel(), y.repeat(2), error.repeat(2)
        lower.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        lower.xaxis.set_minor_locator(NullLocator())
    else:
        if points.x.min() > 0 and labels.is_log(points.column, spans_decades(points.x)):
            set_log(lower.xaxis, points.x.min(), points.x.max())
        for axes in (upper, lower):
            axes.set_xmargin(0.04)
    is_swarm = len(x) > MOST_VECTOR_POINTS
    band = upper.fill_between(x, y - error, y + error, facecolor=BLUE, alpha=0.3, linewidth=0, rasterized=is_swarm)
    (line,) = upper.plot(x, y, color=BLUE, zorder=3 if len(points.x) > MOST_VECTOR_POINTS else 2, rasterized=is_swarm)
    data = data_entry(upper, points.x, points.y, points.y_errors, points.is_asimov, xerr=points.x_errors)
    if labels.plots.is_log(channel.name) and y.max() > 0:
        upper.set_yscale("log")
    entries = [data, ((band, line), "Model ± 1σ")]
    legend_with_room(upper, entries, points.is_fraction, [channel_title(channel), look.stage])
    if points.is_fraction:
        upper.set_ylabel("Fraction passed")
    else:
        upper.set_ylabel(with_unit("Measured value", channel.unit))
    _compare(lower, points, labels.plots.lower)
    lower.set_xlabel("Row" if points.column is None else labels.axis(points.column))
    return plot


def _compare(lower: Axes, points: Points, panel: str) -> None:
    (x, expected, error), bars = points.at_rows, points.y_errors
    if panel != "pull":
        scale = 1 / np.where(expected == 0, np.nan, expected) if panel == "ratio" else np.ones(len(x))
        centre = float(panel == "ratio")
        y, error, order = centre + (points.y - expected) * scale, error * np.abs(scale), np.argsort(x)
        bars = None if bars is None else np.where(scale > 0, bars, bars[::-1]) * np.abs(scale)
        band = (x[order], centre - error[order], centre + error[order])
        lower.fill_between(*band, facecolor=BLUE, alpha=0.3, linewidth=0, rasterized=len(x) > MOST_VECTOR_POINTS)
        data_entry(lower, x, y, bars, points.is_asimov)
        spreads = error if bars is None else bars.max(axis=0)
        if panel == "ratio":
            frame_ratios(lower, x, y, spreads)
        else:
            frame_pulls(lower, np.abs(y) + spreads, "Data − model", least=0)
        return
    data_entry(lower, points.x, points.residuals, None, points.is_asimov)
    if points.y_errors is None:
        frame_pulls(lower, points.residuals, "Residual", least=0)
    else:
        lower.axhspan(-1, 1, color="0.9", linewidth=0, zorder=0)
        frame_pulls(lower, points.residuals)


def _caption(points: Points) -> str:
    channel = points.channel
    caption = f"Channel '{in_words(channel)}'. The band is the model's uncertainty."
    return caption + points.remark + " The points are Asimov data, not observed ones." * points.is_asimov
