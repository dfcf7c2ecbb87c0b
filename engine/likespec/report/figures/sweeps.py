"""A result along a sweep: over one coordinate, over a plane of two, or point by point."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.tri import Triangulation
from scipy.special import ndtri

from likespec.arrays import Floats
from likespec.inference.swept import PointResult, SweptResult
from likespec.model.pictures import spans_decades
from likespec.report.figures.canvas import RED, Entry, Labels, Plot, legend_above, literal, name_columns, percent
from likespec.report.figures.panels import legend_with_room
from likespec.report.figures.profiles import CLS, draw_band

_EXCLUDED_BELOW = 0.05
_MOST_NAMED = 30


class _Series(NamedTuple):
    """NaN at the points that failed."""

    label: str
    observed: Floats
    expected: Floats | None = None  # a band, or only its median, in each row
    errors: Floats | None = None  # below and above


def sweep_figures(result: SweptResult, labels: Labels, poi: str | None) -> Iterator[tuple[str, Plot]]:
    series = _series(result, labels, poi)
    if series is None or not np.isfinite(series.observed).any():
        return
    failed = sum(point.status != "ok" for point in result.points)
    plot = Plot(
        f"The {result.kind} along the sweep." + f" Left out, having failed: {failed} of its points." * (failed > 0)
    )
    axes, coordinates = plot.subplots(), _coordinates(result.points)
    places = np.array(list(coordinates.values())).T
    if len(coordinates) == 2 and len(np.unique(places, axis=0)) == len(places):
        _draw_plane(plot, axes, places, series, result.kind)
        axes.set(**dict(zip(("xlabel", "ylabel"), map(labels.axis, coordinates), strict=True)))
    elif len(coordinates) == 1 and len(np.unique(places)) == len(places):
        x = places[:, 0]
        axes.set(xlabel=labels.axis(*coordinates), xscale="log" if spans_decades(x) else "linear")
        _draw_line(axes, x, series, result.kind, is_joined=True)
    else:
        _draw_line(axes, np.arange(float(len(result.points))), series, result.kind, is_joined=False)
        if len(result.points) <= _MOST_NAMED:
            name_columns(axes, [literal(", ".join(map(str, point.at.values())), 28) for point in result.points])
        else:
            axes.set_xlabel("Point of the sweep")
    yield "sweep", plot


def _coordinates(points: Sequence[PointResult]) -> dict[str, list[Any]]:
    """The numbers that change along the sweep."""
    columns = {name: [point.at.get(name) for point in points] for name in points[0].at}
    return {
        name: own
        for name, own in columns.items()
        if all(isinstance(value, int | float) for value in own) and len(set(own)) > 1
    }


def _series(result: SweptResult, labels: Labels, poi: str | None) -> _Series | None:
    answers: list[Any] = [point.result if point.status == "ok" else None for point in result.points]
    first = next(filter(None, answers), None)
    if first is None:
        return None

    def column(field: str, missing: Any = None) -> Floats:
        return np.array([getattr(answer, field, missing) for answer in answers], dtype=float)

    match result.kind:
        case "limit":
            label = f"{percent(first.cl)} CL limit on {labels.axis(first.poi)}"
            return _Series(label, column("observed"), column("expected", [None] * 5))
        case "cls":
            return _Series(CLS, column("observed"), column("expected", [None] * 5))
        case "significance":
            return _Series("Local significance Z", column("z"), column("expected_z")[:, None])
        case "gof":
            return _Series("p-value", column("p_value"))
        case "interval":
            errors = np.abs([column("lower"), column("upper")] - column("value"))
            return _Series(f"{labels.axis(first.poi)}, {percent(first.cl)} CL", column("value"), errors=errors)
        case "fit" if poi in first.parameters:
            answers[:] = [answer and answer.parameters.get(poi) for answer in answers]
            return _Series(f"Fitted {labels.axis(poi or '')}", column("value"), errors=np.tile(column("error"), (2, 1)))
    return None


def _draw_line(axes: Axes, x: Floats, series: _Series, kind: str, is_joined: bool) -> None:
    order = np.argsort(x)
    x, observed = x[order], series.observed[order]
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
        values = values[values > 0]
        if kind == "cls" or values.max() > 20 * values.min():
            axes.set_yscale("log")
            axes.set_ylim(max(0.7 * values.min(), 1e-8 * (kind == "cls")), values.max())
        else:
            axes.set_ylim(bottom=0)
    (line,) = axes.plot(x, observed, color="black", marker="o", linestyle="-" if is_joined else "")
    if kind == "cls":
        entries.append((axes.axhline(_EXCLUDED_BELOW, color=RED, linewidth=1.2), f"{percent(1 - _EXCLUDED_BELOW)} CL"))
    legend_with_room(axes, [(line, "Observed"), *entries])


def _draw_plane(plot: Plot, axes: Axes, places: Floats, series: _Series, kind: str) -> None:
    known = np.isfinite(series.observed)
    x, y, observed = *places[known].T, series.observed[known]
    norm = LogNorm(1e-4, 1, clip=True) if kind == "cls" else LogNorm() if spans_decades(observed) else None
    dots = axes.scatter(x, y, c=observed, norm=norm, cmap="cividis", s=45, edgecolors="white", linewidths=0.5)
    plot.colorbar(dots, pad=0.02, extend="min" if kind == "cls" else "neither").set_label(series.label)
    axes.use_sticky_edges = False
    axes.margins(0.06)
    if kind != "cls" or series.expected is None or np.linalg.matrix_rank(places[known] - places[known][0]) < 2:
        return
    mesh, level, entries = Triangulation(x, y), ndtri(_EXCLUDED_BELOW), []
    bands = series.expected[known]
    for values, colour, style, label in (
        ([observed], RED, "-", f"Observed {percent(1 - _EXCLUDED_BELOW)} CL"),
        ([bands[:, 2]], "black", "--", "Expected"),
        ([bands[:, 1], bands[:, 3]], "0.4", ":", "Expected ± 1σ"),
    ):
        # Between points, CLs is far closer to linear as a significance.
        crossing = [z for z in ndtri(np.clip(values, 1e-12, 1 - 1e-6)) if z.min() < level < z.max()]
        for z in crossing:
            axes.tricontour(mesh, z, levels=[level], colors=[colour], linestyles=style)
        entries += [(axes.plot([], [], color=colour, linestyle=style)[0], label)] * bool(crossing)
    legend_above(axes, entries, 3)
