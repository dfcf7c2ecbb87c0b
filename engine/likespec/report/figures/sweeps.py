"""A result along a sweep: over one coordinate, over a plane of two, or point by point."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from scipy.special import ndtr

from likespec.arrays import Floats
from likespec.model.pictures import spans_decades
from likespec.report.exclusion_contours import At, Contours, coordinates_of, is_logarithmic, is_plane, plane_of
from likespec.report.figures.canvas import RED, Entry, Plot, name_columns, set_log
from likespec.report.figures.excesses import draw_local_p
from likespec.report.figures.exclusions import draw_exclusion
from likespec.report.figures.panels import legend_with_room
from likespec.report.figures.profiles import draw_band
from likespec.report.gallery import Headline
from likespec.report.labels import Labels, literal
from likespec.report.tables import percent

_MOST_NAMED = 30  # points, beyond which their names overlap
_LOGARITHMIC_FROM = 20  # the ratio of the largest limit to the smallest
_GRID_SHARE = 0.4  # points that fill so much of a grid, as a triangle of masses does, are drawn as its cells
_LEAST_ON_LINE, _LEAST_ON_PLANE = 1e-8, 1e-4  # smaller p-values would take the room of those near the threshold


class _Series(NamedTuple):
    """NaN at the points that failed."""

    label: str
    observed: Floats
    expected: Floats | None  # a band, or only its median, in each row
    errors: Floats | None  # below and above
    excluded_below: float | None
    p_values: Floats | None  # each with 1 if it is only a bound


def sweep_figures(
    caption: str, points: Sequence[At], headlines: Sequence[Headline | None], labels: Labels, contours: Contours | None
) -> Iterator[tuple[str, Plot]]:
    """A point that failed has no headline."""
    series, coordinates = _series(headlines), coordinates_of(points)
    places = np.array(list(coordinates.values()), dtype=float).T

    def frame(caption: str) -> tuple[Plot, Axes]:
        axes = (plot := Plot(caption, (6.4, 5.2))).subplots()
        for axis, name, values in zip((axes.xaxis, axes.yaxis), coordinates, places.T, strict=False):
            axes.set(**{f"{axis.axis_name}label": labels.axis(name)})  # type: ignore[attr-defined]
            is_steep = is_logarithmic(np.unique(values)) or (len(coordinates) == 1 and spans_decades(values))
            if values.min() > 0 and labels.is_log(name, is_steep):
                set_log(axis, values.min(), values.max())
        return plot, axes

    if is_plane(coordinates):
        if contours and series.excluded_below and series.expected is not None:
            plot, axes = frame(f"{caption} The curves pass through the points of its contours.")
            axes.set(xlim=(min(places[:, 0]), max(places[:, 0])), ylim=(min(places[:, 1]), max(places[:, 1])))
            p_values = np.column_stack([series.observed, series.expected])
            draw_exclusion(axes, plane_of(coordinates), contours, p_values, series.excluded_below)
            yield "sweep", plot
        plot, axes = frame(f"{caption} The colour is the observed value.")
        _draw_plane(plot, axes, places, series)
        yield "sweep values" if contours else "sweep", plot
    elif len(coordinates) == 1 and len(np.unique(places)) == len(places):
        plot, axes = frame(caption)
        _draw_line(axes, places[:, 0], series, labels.plots.is_log(), is_joined=True)
        yield "sweep", plot
        if series.p_values is not None and series.expected is not None:
            plot, axes = frame(f"{caption} Each p-value takes its point as known.")
            order = np.argsort(places[:, 0])
            (p, is_bound), expected = series.p_values[order].T, ndtr(-series.expected[order, 0])
            draw_local_p(axes, places[order, 0], p, expected, is_bound == 1)
            yield "local p", plot
    else:
        axes = (plot := Plot(caption)).subplots()
        _draw_line(axes, np.arange(float(len(points))), series, labels.plots.is_log(), is_joined=False)
        if len(points) <= _MOST_NAMED:
            name_columns(axes, [literal(", ".join(map(str, point.values())), 28) for point in points])
            axes.set_xlabel(", ".join(map(labels.axis, points[0])))
        else:
            axes.set_xlabel("Point of the sweep")
        yield "sweep", plot


def _series(headlines: Sequence[Headline | None]) -> _Series:
    first = next(filter(None, headlines))
    unknown = Headline("", np.nan, [None] * len(first.expected or ()), (None, None), p_value=(np.nan, False))
    _, values, bands, ends, _, tails = zip(*(headline or unknown for headline in headlines), strict=True)
    observed = np.array(values, dtype=float)
    expected = None if first.expected is None else np.array(bands, dtype=float)
    errors = None if first.ends is None else np.abs(np.array(ends, dtype=float).T - observed)
    p_values = None if first.p_value is None else np.array(tails, dtype=float)
    return _Series(first.label, observed, expected, errors, first.excluded_below, p_values)


def _draw_line(axes: Axes, x: Floats, series: _Series, is_log: bool | None, is_joined: bool) -> None:
    order = np.argsort(x)
    x, observed, alpha = x[order], series.observed[order], series.excluded_below
    axes.set_ylabel(series.label)
    if series.expected is None:
        errors = None if series.errors is None else series.errors[:, order]
        axes.errorbar(x, observed, yerr=errors, fmt="o", color="black", elinewidth=1.2)
        axes.set_xmargin(0.05)
        return
    expected, along = series.expected[order], x
    if not is_joined:  # each point has a flat piece of the band to itself
        along, expected = (x[:, None] + [-0.4, 0.4, np.nan]).ravel(), expected.repeat(3, axis=0)
    entries: list[Entry]
    if expected.shape[1] == 1:
        entries = [(axes.plot(along, expected, "--", color="black")[0], "Expected")] * int(np.isfinite(expected).any())
    else:
        entries = draw_band(axes, along, np.full(len(along), np.nan), expected)[1:]
        values = np.append(observed, expected)
        least = min(0, 1.1 * values[np.isfinite(values)].min())
        values = values[(values > 0) & np.isfinite(values)]
        if not len(values):
            axes.set_ylim(least or -1, 0)
        elif (alpha or (values.max() > _LOGARITHMIC_FROM * values.min() and not least)) if is_log is None else is_log:
            axes.set_yscale("log")
            axes.set_ylim(max(0.7 * values.min(), _LEAST_ON_LINE if alpha else 0), values.max())
        else:
            axes.set_ylim(least, values.max())
    (line,) = axes.plot(x, observed, color="black", marker="o", linestyle="-" if is_joined else "")
    if alpha:
        entries.append((axes.axhline(alpha, color=RED, linewidth=1.2), f"{percent(1 - alpha)} CL"))
    legend_with_room(axes, [(line, "Observed"), *entries])


def _draw_plane(plot: Plot, axes: Axes, places: Floats, series: _Series) -> None:
    known, alpha = np.isfinite(series.observed), series.excluded_below
    x, y, observed = *places[known].T, series.observed[known]
    norm = LogNorm(_LEAST_ON_PLANE, 1, clip=True) if alpha else LogNorm() if spans_decades(observed) else None
    (xs, columns), (ys, rows) = (np.unique(values, return_inverse=True) for values in places.T)
    colours: ScalarMappable
    if len(places) >= _GRID_SHARE * len(xs) * len(ys):
        cells = np.full((len(ys), len(xs)), np.nan)
        cells[rows[known], columns[known]] = np.maximum(observed, _LEAST_ON_PLANE) if alpha else observed
        edges = _cell_edges(axes.xaxis, xs), _cell_edges(axes.yaxis, ys)
        colours = axes.pcolormesh(*edges, cells, norm=norm, cmap="cividis", rasterized=True)
    else:
        colours = axes.scatter(x, y, c=observed, norm=norm, cmap="cividis", s=45, edgecolors="white", linewidths=0.5)
        axes.use_sticky_edges = False
        axes.margins(0.06)
    plot.colorbar(colours, pad=0.02, extend="min" if alpha else "neither").set_label(series.label)


def _cell_edges(axis: Axis, centres: Floats) -> Floats:
    """Halfway between them, as they are seen."""
    seen = np.pad(axis.get_transform().transform(centres), 1, "reflect", reflect_type="odd")
    return axis.get_transform().inverted().transform((seen[:-1] + seen[1:]) / 2)
