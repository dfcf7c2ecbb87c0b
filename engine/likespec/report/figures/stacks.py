"""Counts over stacked components."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator
from scipy.special import gammaincinv, xlogy

from likespec.arrays import Floats, Mask
from likespec.model.channels.kinds.registry import kind_of
from likespec.model.pictures import ONE_SIGMA_TAIL, Prediction, Stack
from likespec.report.figures.canvas import RED, Entry, Plot, name_columns, set_log, widest
from likespec.report.figures.layers import Key, Layer, Look, key_of, layers_of
from likespec.report.figures.panels import (
    HATCH,
    MOST_VECTOR_POINTS,
    data_entry,
    frame_pulls,
    frame_ratios,
    legend_with_room,
    two_panels,
)
from likespec.report.labels import Labels, channel_title, in_words, literal, merged
from likespec.spec.types import Component

# The axis is logarithmic if the fullest bin is so many times the emptiest, and the median below this share of it.
_LOGARITHMIC_FROM, _CROWDED_SHARE = 100, 0.3
_LEAST_EXPECTED, _LEAST_COUNT = 0.05, 0.5  # a bin below both counts as empty, and does not stretch the axis
_EVEN = 0.02  # widths that differ by less are those of edges that were rounded
_DEEPEST = 1e-9  # of the top: the furthest that a logarithmic axis reaches
_LOWER_PANELS = {
    "pull": "pulls count the data's alone",
    "ratio": "the bars are the data's",
    "difference": "below, the backgrounds are taken from the data and from the model",
}


def stack_figure(stack: Stack, look: Look) -> Plot:
    channel = stack.channel
    subject = f"Channel '{in_words(channel)}'"
    if stack.curves and stack.observable:
        subject += f" along {in_words(stack.observable)}, with its events in bins for display"
    plot, upper, lower = two_panels(_caption(subject, stack, look))
    width = label_bins(upper, lower, stack, look.labels)
    is_asimov = np.full(len(stack.counts), stack.is_asimov)
    entries = _draw(upper, lower, stack, look, width, is_asimov, look.labels.plots.is_log(channel.name))
    legend_with_room(upper, entries, heading=[channel_title(channel), look.stage])
    return plot


def label_bins(upper: Axes, lower: Axes, stack: Stack, labels: Labels) -> float | None:
    """Name both axes. Heights are then to be counts for each such width, or for each bin if that is None."""
    x, edges = stack.observable, stack.prediction.edges
    if x is None:
        upper.set_ylabel("Events")
        lower.set_xlabel(kind_of(stack.channel).entry.capitalize())
        lower.xaxis.set_major_locator(MaxNLocator(integer=True))
        lower.xaxis.set_minor_locator(NullLocator())
        return None
    lower.set_xlabel(labels.axis(x.name))
    if is_log := edges[0] > 0 and labels.is_log(x.name, False):
        set_log(lower.xaxis, *edges[[0, -1]])
    widths, unit = np.diff(edges), literal(labels.unit(x.name) or "")
    if x.values or (is_log and not stack.curves and np.allclose(widths / edges[1:], widths[0] / edges[1], rtol=_EVEN)):
        upper.set_ylabel("Events" if x.values else "Events / bin")
        return None
    if stack.curves or np.allclose(widths, widths[0], atol=0):
        width = float(np.median(widths))
        upper.set_ylabel(f"Events / {unit}" if unit and width == 1 else f"Events / {width:.3g} {unit}".strip())
        return width
    upper.set_ylabel(f"Events / {unit or f'unit of {labels.short(x.name, 20)}'}")
    return 1.0


def bin_centres(axes: Axes, edges: Floats) -> Floats:
    """As they are seen, on a logarithmic axis too."""
    along = axes.xaxis.get_transform()
    return along.inverted().transform((along.transform(edges[:-1]) + along.transform(edges[1:])) / 2)


def totalled(stack: Stack) -> Stack:
    """As one bin: the sum of those whose data are shown."""
    is_shown, (_, parts, _) = ~np.isnan(stack.counts), stack.prediction
    sums = Prediction(np.array([-0.5, 0.5]), parts[:, is_shown].sum(axis=1)[:, None], np.array([stack.shown_error]))
    variances = None if stack.variances is None else stack.variances[is_shown].sum(keepdims=True)
    return replace(stack, prediction=sums, counts=stack.counts[is_shown].sum(keepdims=True), variances=variances)


def regions_figure(stacks: Sequence[Stack], look: Look, subject: str) -> Plot:
    """Pictures of one bin, side by side."""
    components: dict[Key, list[Component]] = {}
    for component in (component for stack in stacks for component in stack.components):
        components.setdefault(key_of(component), []).append(component)
    rows, parts = {key: row for row, key in enumerate(components)}, np.zeros((len(components), len(stacks)))
    for column, stack in enumerate(stacks):
        parts[[rows[key_of(component)] for component in stack.components], column] = stack.prediction.parts[:, 0]
    errors = np.concatenate([stack.prediction.error for stack in stacks])
    variances = [np.full(1, np.nan) if stack.variances is None else stack.variances for stack in stacks]
    is_asimov = np.array([stack.is_asimov for stack in stacks])
    joined = replace(
        stacks[0],
        components=tuple(map(merged, components.values())),
        prediction=Prediction(np.arange(len(stacks) + 1) - 0.5, parts, errors),
        counts=np.concatenate([stack.counts for stack in stacks]),
        variances=np.concatenate(variances),
        is_asimov=bool(is_asimov.any()),
    )
    names = [channel_title(stack.channel, 48) for stack in stacks]
    longest = widest(names) / 72
    size = (max(6.4, 2 + 0.28 * len(stacks)), 5.6 + 0.7 * longest * (len(stacks) * longest > 4.4))
    plot, upper, lower = two_panels(_caption(subject, joined, look), size)
    chosen = {look.labels.plots.is_log(stack.channel.name) for stack in stacks}
    entries = _draw(upper, lower, joined, look, None, is_asimov, any(chosen) or look.labels.plots.is_log(), 1.0)
    legend_with_room(upper, entries, heading=[look.stage])
    upper.set_ylabel("Events")
    name_columns(lower, names)
    return plot


def _caption(subject: str, stack: Stack, look: Look) -> str:
    when, panel = "before" if look.stage.startswith("Pre") else "after", _LOWER_PANELS[look.labels.plots.lower]
    return (
        f"{subject}, {when} the fit. The band is the model's uncertainty; {panel}."
        + " Open points are Asimov data, not observed ones." * stack.is_asimov
        + f" Data {'that are blind or ' * stack.channel.hides_data}outside the fitted ranges are not shown."
        * bool(np.isnan(stack.counts).any())
    )


def count_errors(counts: Floats, variances: Floats | None = None) -> Floats:
    """Below and above: Garwood's central interval, or √Σw² where that is given."""
    lower = np.where(counts > 0, gammaincinv(counts, ONE_SIGMA_TAIL), 0)
    errors = np.abs([counts - lower, gammaincinv(counts + 1, 1 - ONE_SIGMA_TAIL) - counts])
    return errors if variances is None else np.where(np.isnan(variances), errors, np.sqrt(variances))


def count_pulls(counts: Floats, expected: Floats, variances: Floats | None = None) -> Floats:
    """The signed root of the Poisson deviance, or for weighted counts the difference over √Σw²."""
    deviance = 2 * (expected - counts + xlogy(counts, counts / expected))
    pulls = np.copysign(np.sqrt(np.maximum(deviance, 0)), counts - expected)
    if variances is not None:
        pulls = np.where(np.isnan(variances), pulls, (counts - expected) / np.sqrt(variances))
    return np.where(np.isfinite(pulls), pulls, np.nan)


def _draw(
    upper: Axes,
    lower: Axes,
    stack: Stack,
    look: Look,
    width: float | None,
    is_asimov: Mask,
    is_log: bool | None,
    crowded_share: float = _CROWDED_SHARE,
) -> list[Entry]:
    edges, parts, _ = stack.prediction
    scale, expected = width / np.diff(edges) if width else np.ones(len(edges) - 1), parts.sum(axis=0)
    centres, steps = bin_centres(lower, edges), np.diff(lower.xaxis.get_transform().transform(edges))
    is_uneven = not (stack.curves or np.allclose(steps, steps[0], rtol=_EVEN, atol=0))
    spans = np.abs([edges[:-1], edges[1:]] - centres)

    def draw_data(axes: Axes, y: Floats, bars: Floats) -> list[Entry]:
        masks = [mask for mask in (~is_asimov, is_asimov) if mask.any()]
        return [
            data_entry(axes, centres[m], y[m], bars[:, m], is_asimov[m][0], xerr=spans[:, m] if is_uneven else None)
            for m in masks
        ]

    entries, highest = _draw_model(upper, stack, layers_of(stack, look), width)
    errors = count_errors(stack.counts, stack.variances)
    _compare(lower, stack, look.labels.plots.lower, width, centres, errors, draw_data)
    lower.set_xlim(edges[0], edges[-1])

    heights, errors = stack.counts * scale, errors * scale
    highest = np.nanmax([highest, *(heights + errors[1])])
    filled = (expected * scale)[(expected > 0) & ((expected > _LEAST_EXPECTED) | (stack.counts > _LEAST_COUNT))]
    if is_log is None and len(filled):
        is_log = filled.max() > _LOGARITHMIC_FROM * filled.min() and np.median(filled) <= crowded_share * filled.max()
    if is_log and highest > 0:
        lowest = min([*filled, *heights[stack.counts > _LEAST_COUNT]], default=highest)
        upper.set_ylim(max(0.1 * lowest, _DEEPEST * highest), highest)
        upper.set_yscale("log")
        errors[:, stack.counts < _LEAST_COUNT] = np.nan  # these bars would run far below the axis
    else:
        upper.set_ylim(1.1 * np.nanmin([0, *heights]), highest or 1)
    return [*draw_data(upper, heights, errors), *entries, *_shade_unseen(lower, stack)]


def _shade_unseen(axes: Axes, stack: Stack) -> list[Entry]:
    """So that a bin whose data are not shown cannot pass for an empty one."""
    if not (is_unseen := np.isnan(stack.counts)).any():
        return []
    x = stack.prediction.edges.repeat(2)[1:-1]
    style: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "zorder": 0}
    shade = axes.fill_between(x, 0, 1, where=is_unseen.repeat(2), facecolor="0.88", linewidth=0, **style)
    has_ranges = getattr(stack.channel, "fit_ranges", None) or getattr(stack.channel, "fitted", None) is not None
    return [(shade, ("Blind or not fitted" if has_ranges else "Blind") if stack.channel.hides_data else "Not fitted")]


def _compare(
    axes: Axes,
    stack: Stack,
    panel: str,
    width: float | None,
    centres: Floats,
    errors: Floats,
    draw_data: Callable[[Axes, Floats, Floats], object],
) -> None:
    """The lower panel."""
    edges, parts, error = stack.prediction
    expected, pixels = parts.sum(axis=0), len(error) > MOST_VECTOR_POINTS

    def fill(low: Floats, high: Floats, **style: Any) -> None:
        axes.fill_between(edges.repeat(2)[1:-1], low.repeat(2), high.repeat(2), rasterized=pixels, **style)

    if panel == "ratio":
        model = np.where(expected > 0, expected, np.nan)
        fill(1 - error / model, 1 + error / model, **HATCH)
        draw_data(axes, stack.counts / model, errors / model)
        frame_ratios(axes, centres, stack.counts / model, np.fmax(errors[1], error) / model)
    elif panel == "difference":
        scale = width / np.diff(edges) if width else 1
        is_signal = np.array([component.role == "signal" for component in stack.components])
        signal, excess = parts[is_signal].sum(axis=0), stack.counts - parts[~is_signal].sum(axis=0)
        fill((signal - error) * scale, (signal + error) * scale, **HATCH)
        x, heights = _outline(stack, width)
        axes.plot(x, heights[:-1][is_signal].sum(axis=0), color=RED, rasterized=pixels)
        draw_data(axes, excess * scale, errors * scale)
        frame_pulls(axes, np.array([excess + errors[1], excess - errors[0], signal]) * scale, "Data − bkg.", least=0)
    else:
        pulls = count_pulls(stack.counts, expected, stack.variances)
        noise = expected if stack.variances is None else np.where(np.isnan(stack.variances), expected, stack.variances)
        band = np.where(np.isnan(pulls), np.nan, error / np.sqrt(noise))
        fill(np.zeros(len(pulls)), pulls, facecolor="0.62", linewidth=0)
        fill(-band, band, **HATCH)
        frame_pulls(axes, pulls)


def _outline(stack: Stack, width: float | None) -> tuple[Floats, Floats]:
    """Steps or curves: places, and there the height of each component and last the error of their sum."""
    edges, parts, error = stack.curves if stack.curves and width else stack.prediction
    heights = np.vstack([parts, error]) * (width / np.diff(edges) if width else 1)
    if stack.curves and width:
        return np.r_[edges[0], (edges[:-1] + edges[1:]) / 2, edges[-1]], np.pad(heights, [(0, 0), (1, 1)], "edge")
    return edges.repeat(2)[1:-1], heights.repeat(2, axis=1)


def _draw_model(axes: Axes, stack: Stack, layers: Sequence[Layer], width: float | None) -> tuple[list[Entry], float]:
    """The legend's entries from the top down, and the top of the band."""
    x, heights = _outline(stack, width)
    top, error, highest = np.zeros(len(x)), heights[-1], 0.0
    entries: list[Entry] = []
    pixels: dict[str, Any] = {"rasterized": len(x) > 2 * MOST_VECTOR_POINTS}
    for layer in layers:
        bottom, top = top, top + heights[layer.rows].sum(axis=0)
        is_deficit, highest = bool((top - bottom).sum() < 0), np.nanmax([highest, *top])
        face, edge = ("white", layer.colour) if is_deficit else (layer.colour, "none")
        handle = axes.fill_between(x, bottom, top, facecolor=face, edgecolor=edge, linewidth=1.4 * is_deficit, **pixels)
        entries.insert(0, (handle, layer.label + " (negative)" * is_deficit))
    (line,) = axes.plot(x, top, color="black", linewidth=0.9, **pixels)
    band = axes.fill_between(x, top - error, top + error, **HATCH, **pixels)
    return [((band, line), "Model ± 1σ"), *entries], np.nanmax([highest, *np.minimum(top + error, 2 * top.max())])
