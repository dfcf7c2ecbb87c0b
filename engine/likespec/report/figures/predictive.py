"""Each channel's data against its posterior predictive distribution: where repeated measurements would fall."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator
from scipy.special import ndtr

from likespec.arrays import Floats
from likespec.model import poisson
from likespec.model.pictures import Points, Stack, spans_decades
from likespec.numerics.covariance import Covariance, DenseRoot
from likespec.report.figures.canvas import BLUE, MIDDLE_BLUE, PALE_BLUE, Entry, Plot, name_columns
from likespec.report.figures.channels import Picture, is_region, picture_name, scene_of
from likespec.report.figures.panels import MOST_VECTOR_POINTS, data_entry, legend_with_room, two_panels
from likespec.report.labels import Labels, channel_title, in_words, label_of
from likespec.report.origin import Origin
from likespec.spec.types import Channel

_DRAWS, _REPLICAS, _MOST_FLOATS = 100, 20, 4_000_000  # of the posterior; of the data at each; of all replicas
_MOST_DRAWN, _MOST_REGIONS = 16, 30  # channels that are drawn at once, and those of one bin in a figure
_STAGE = "Posterior predictive"
_LEVELS = ndtr([-2, -1, 1, 2])
_LEAST_SHOWN = 0.5  # counts, on a logarithmic axis


def predictive_figures(
    origin: Origin | None, draws: Mapping[str, Any]
) -> Iterator[tuple[str, Plot | Callable[[], Plot]]]:
    """`draws` are (chains, draws) by name. A function stands for a figure that waits."""
    scene = scene_of(origin, (np.empty(0), Covariance(DenseRoot(np.empty((0, 0))), np.empty(0))))
    table = scene.view.table
    points = np.tile(scene.start, (_DRAWS, 1))
    for entry, name in enumerate(table.names):
        if name in draws:
            values = np.resize(draws[name][:, -1], _DRAWS)
            is_text = values.dtype.kind == "U"
            points[:, entry] = [table.choices[entry].labels.index(label) for label in values] if is_text else values
    certain = Covariance(DenseRoot(np.empty((len(table), 0))), np.zeros(len(table)))
    scenes = [replace(scene, view=replace(scene.view, point=point, uncertainty=certain)) for point in points]

    def across(channel: Channel, position: int) -> list[Any]:
        return [each.pictures(channel)[position] for each in scenes]

    def drawn(channel: Channel, position: int) -> Plot:
        return _figure(across(channel, position), scene.labels)

    for stacks in zip(*(each.overviews() for each in scenes), strict=True):
        yield picture_name(stacks[0]), _figure(stacks, scene.labels)
    sketches = [
        (position, sketch) for channel in scene.channels for position, sketch in enumerate(scenes[0].pictures(channel))
    ]
    regions = [sketch.channel for _, sketch in sketches if is_region(sketch)]
    for position, sketch in sketches:
        if not is_region(sketch):
            figure = partial(drawn, sketch.channel, position)
            yield picture_name(sketch), figure() if len(sketches) - len(regions) <= _MOST_DRAWN else figure
    for first in range(0, len(regions), _MOST_REGIONS):
        yield "regions", _regions_figure([across(channel, 0) for channel in regions[first : first + _MOST_REGIONS]])
    scene.mention_withheld()


def _frame(subject: str, title: str, is_asimov: bool, has_residuals: bool = False) -> tuple[Plot, list[Axes]]:
    caption = f"{subject}. The bands hold 68% and 95% of the data that the posterior predicts, their scatter included."
    plot, upper, lower = two_panels(caption + " The points are Asimov data, not observed ones." * is_asimov)
    upper.set_title(title, loc="left", fontweight="bold")
    upper.set_title(_STAGE, loc="right")
    if not has_residuals:
        lower.remove()
        upper.set_subplotspec(plot.add_gridspec(1, 1)[0])
        upper.tick_params(labelbottom=True)
    return plot, plot.axes


def _replicated(expected: Floats) -> Floats:
    return np.tile(expected, (max(min(_REPLICAS, _MOST_FLOATS // expected.size), 1), 1))


def _count_bands(stacks: Sequence[Stack]) -> Floats:
    """The four quantiles and the mean, as (5, bins). A channel that is not extended keeps its total."""
    expected = np.maximum([stack.prediction.parts.sum(axis=0) for stack in stacks], 0)
    rates, generator, total = _replicated(expected), np.random.default_rng(0), expected.sum(axis=1).mean()
    if getattr(stacks[0].channel, "extended", True):
        replicas = poisson.draw(rates.ravel(), 1, generator).reshape(rates.shape)
    else:
        replicas = generator.binomial(round(total), rates / rates.sum(axis=1, keepdims=True)).astype(float)
    return np.vstack([np.quantile(replicas, _LEVELS, axis=0), expected.mean(axis=0)])


def _draw_counts(axes: Axes, edges: Floats, bands: Floats, counts: Floats, is_asimov: bool) -> None:
    outer = axes.stairs(bands[3], edges, baseline=bands[0], fill=True, color=PALE_BLUE)
    inner = axes.stairs(bands[2], edges, baseline=bands[1], fill=True, color=MIDDLE_BLUE)
    mean = axes.stairs(bands[4], edges, baseline=None, color=BLUE, linewidth=1.6)
    data = data_entry(axes, (edges[1:] + edges[:-1]) / 2, counts, None, is_asimov)
    axes.set(xlim=edges[[0, -1]], ylabel="Events / bin", ylim=(0, 1.05 * np.nanmax([bands[3], counts]) or 1))
    if spans_decades(np.maximum(bands[4], _LEAST_SHOWN)):
        axes.set_ylim(bottom=_LEAST_SHOWN * max(min(bands[0].min(), np.nanmin(counts)), 1))
        axes.set_yscale("log")
    legend_with_room(axes, _entries(data, mean, inner, outer))


def _entries(data: Entry, mean: Any, inner: Any, outer: Any) -> list[Entry]:
    return [data, (mean, "Posterior mean"), (inner, "68% predicted"), (outer, "95% predicted")]


def _regions_figure(regions: Sequence[Sequence[Stack]]) -> Plot:
    firsts = [stacks[0] for stacks in regions]
    is_asimov = any(stack.is_asimov for stack in firsts)
    plot, (axes,) = _frame("The channels that have one bin", "", is_asimov)
    bands, counts = np.hstack(list(map(_count_bands, regions))), np.concatenate([stack.counts for stack in firsts])
    _draw_counts(axes, np.arange(len(regions) + 1) - 0.5, bands, counts, is_asimov)
    name_columns(axes, [label_of(stack.channel, 28) + " (blind)" * stack.is_asimov for stack in firsts])
    return plot


def _figure(pictures: Sequence[Any], labels: Labels) -> Plot:
    first: Picture = pictures[0]
    subject = f"Channel '{in_words(first.channel)}'"
    plot, panels = _frame(subject, channel_title(first.channel, 32), first.is_asimov, isinstance(first, Points))
    axes = panels[-1]
    if isinstance(first, Stack):
        _draw_counts(axes, first.prediction.edges, _count_bands(pictures), first.counts, first.is_asimov)
        label = first.observable and labels.axis(first.observable.name)
    else:
        _draw_rows(panels[0], axes, pictures)
        label = first.column and labels.axis(first.column)
    axes.set_xlabel(label or ("Bin" if isinstance(first, Stack) else "Row"))
    if not label:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.xaxis.set_minor_locator(NullLocator())
    return plot


def _draw_rows(axes: Axes, lower: Axes, pictures: Sequence[Points]) -> None:
    """Each row has a bar of its own, since each has its own error."""
    first, generator = pictures[0], np.random.default_rng(0)
    expected = _replicated(np.array([np.interp(first.x, *points.model[:2]) for points in pictures]))
    if (trials := getattr(first.channel, "trials", None)) is not None:
        replicas = generator.binomial(trials.astype(int), np.clip(expected, 0, 1)) / trials
    else:
        errors: Any = [points.y_errors for points in pictures]
        replicas = generator.normal(expected, _replicated(np.array(errors)[:, 0]))
    bands, mean = np.quantile(replicas, _LEVELS, axis=0), np.mean([points.model.y for points in pictures], axis=0)
    style = {"linewidth": np.clip(200 / len(first.x), 1, 9), "rasterized": len(first.x) > MOST_VECTOR_POINTS}
    for panel, origin in ((lower, expected.mean(axis=0)), (axes, 0)):
        outer = panel.vlines(first.x, bands[0] - origin, bands[3] - origin, PALE_BLUE, **style)
        inner = panel.vlines(first.x, bands[1] - origin, bands[2] - origin, MIDDLE_BLUE, **style)
        data = data_entry(panel, first.x, first.y - origin, None, first.is_asimov)
    (line,) = axes.plot(first.model.x, mean, "-" if first.column else "_", color=BLUE, markersize=14)
    lower.axhline(0, color=BLUE)
    lower.set_ylabel("Less mean", loc="center")
    axes.set(xscale="log" if first.column and spans_decades(first.x) else "linear", xmargin=0.05)
    axes.set_ylabel("Fraction passed" if first.is_fraction else "Measured value")
    legend_with_room(axes, _entries(data, line, inner, outer), first.is_fraction)
