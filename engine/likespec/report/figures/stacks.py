"""Counts over stacked components."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator
from scipy.special import gammaincinv, xlogy

from likespec.arrays import Floats
from likespec.model.channels.kinds.registry import kind_of
from likespec.model.pictures import ONE_SIGMA_TAIL, Prediction, Stack
from likespec.report.figures import canvas
from likespec.report.figures.canvas import Entry, Plot, name_columns
from likespec.report.figures.panels import MOST_VECTOR_POINTS, data_entry, frame_pulls, legend_with_room, two_panels
from likespec.report.labels import axis_label, channel_title, label_of, literal
from likespec.spec.types import Component

_COLOURS: dict[str, list[Any]] = {
    "background": [canvas.BLUE, canvas.ORANGE, canvas.CYAN, canvas.BROWN, canvas.OLIVE, canvas.PURPLE, canvas.SLATE],
    "signal": [canvas.RED, "#f7b8c4"],
}
_REST = {"background": ("Other", "0.82"), "signal": ("Other signals", "#6b1020")}
_HATCH: dict[str, Any] = {"facecolor": "none", "edgecolor": "0.2", "hatch": "//////", "linewidth": 0}
# The axis is logarithmic if the fullest bin is so many times the emptiest, and the median below this share of it.
_LOGARITHMIC_FROM, _CROWDED_SHARE = 100, 0.3
_LEAST_EXPECTED, _LEAST_COUNT = 0.05, 0.5  # a bin below both counts as empty, and does not stretch the axis
_DEEPEST = 1e-9  # of the top: the furthest that a logarithmic axis reaches

Key = tuple[str, str]  # a component's role and name


class Layer(NamedTuple):
    label: str
    colour: Any
    rows: list[int]  # the components in it


def _key(component: Component) -> Key:
    return component.role, component.name


def ranked_components(stacks: Sequence[Stack]) -> list[Key]:
    """By their shares of the bins, so that a component that fills a small signal region counts too."""
    weights: dict[Key, float] = {}
    for stack in stacks:
        sizes = np.abs(stack.prediction.parts)
        for component, share in zip(stack.components, np.nan_to_num(sizes / sizes.sum(axis=0)), strict=True):
            weights[_key(component)] = weights.get(_key(component), 0) + share.mean()
    return sorted(weights, key=lambda key: -weights[key])


def _layers(stack: Stack, overall: Sequence[Key]) -> list[Layer]:
    """From the bottom up. The whole model's leading backgrounds have the same colours in every figure."""
    rows, layers = {_key(component): row for row, component in enumerate(stack.components)}, []
    for role, colours in _COLOURS.items():
        ranked = [key for key in ranked_components([stack]) if key[0] == role]
        shown, rest = ranked[: len(colours)], ranked[len(colours) :]
        kept = dict(zip((key for key in overall if key[0] == role), colours, strict=False))
        if role == "signal" and len(ranked) == 1:
            kept = {}
        spare = (colour for colour in colours if colour not in [kept.get(key) for key in shown])
        if rest:
            label, colour = _REST[role]
            alone = label_of(stack.components[rows[rest[0]]], 32)
            layers.append(Layer(label if rest[1:] else alone, colour, [rows[key] for key in rest]))
        for key in reversed(shown):
            layers.append(Layer(label_of(stack.components[rows[key]], 32), kept.get(key) or next(spare), [rows[key]]))
    return layers


def stack_figure(stack: Stack, overall: Sequence[Key], stage: str) -> Plot:
    channel, edges = stack.channel, stack.prediction.edges
    caption = channel.label or f"Channel '{channel.name}'"
    if stack.curves and stack.observable:
        caption += f" along {stack.observable.label or stack.observable.name}, with its events in bins for display"
    title = channel_title(channel, 40)
    plot, upper, lower = two_panels(_caption(caption, stack), title, stage)
    widths = np.diff(edges)
    width = float(f"{np.median(widths):.3g}") if stack.curves or np.allclose(widths, widths[0], atol=0) else 1.0
    _draw(upper, lower, stack, overall, width)
    if stack.observable:
        unit = literal(stack.observable.unit or "", 16)
        per = f"{width:g} {unit}" if width != 1 or not unit else unit
        upper.set_ylabel(f"Events / {per}".strip())
        lower.set_xlabel(axis_label(stack.observable))
    else:
        upper.set_ylabel("Events")
        lower.set_xlabel(kind_of(channel).entry.capitalize())
        lower.xaxis.set_major_locator(MaxNLocator(integer=True))
        lower.xaxis.set_minor_locator(NullLocator())
    return plot


def regions_figure(stacks: Sequence[Stack], overall: Sequence[Key], stage: str) -> Plot:
    """Channels of one bin, side by side. Either all have Asimov data, or none has."""
    components = {_key(component): component for stack in stacks for component in stack.components}
    rows, parts = {key: row for row, key in enumerate(components)}, np.zeros((len(components), len(stacks)))
    for column, stack in enumerate(stacks):
        parts[[rows[_key(component)] for component in stack.components], column] = stack.prediction.parts[:, 0]
    errors = np.concatenate([stack.prediction.error for stack in stacks])
    variances = [np.full(1, np.nan) if stack.variances is None else stack.variances for stack in stacks]
    joined = replace(
        stacks[0],
        components=tuple(components.values()),
        prediction=Prediction(np.arange(len(stacks) + 1) - 0.5, parts, errors),
        counts=np.concatenate([stack.counts for stack in stacks]),
        variances=np.concatenate(variances),
    )
    names = [channel_title(stack.channel, 28) for stack in stacks]
    size = (max(6.4, 2 + 0.28 * len(stacks)), 5.6 + 0.04 * max(map(len, names)) * (len(stacks) > 3))
    plot, upper, lower = two_panels(_caption("The channels that have one bin", joined), "", stage, size)
    _draw(upper, lower, joined, overall, 1.0)
    upper.set_ylabel("Events")
    name_columns(lower, names)
    return plot


def _caption(subject: str, stack: Stack) -> str:
    return (
        f"{subject}. The band is the model's uncertainty; pulls count the data's alone."
        + " The points are Asimov data, not observed ones." * stack.is_asimov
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


def _draw(upper: Axes, lower: Axes, stack: Stack, overall: Sequence[Key], width: float) -> None:
    """Heights are counts for each `width` of the axis."""
    edges, parts, error = stack.prediction
    centres, scale, expected = (edges[:-1] + edges[1:]) / 2, width / np.diff(edges), parts.sum(axis=0)
    errors = count_errors(stack.counts, stack.variances) * scale
    entries, highest = _draw_model(upper, stack, _layers(stack, overall), width)

    highest = np.nanmax([highest, *(stack.counts * scale + errors[1])])
    filled = (expected * scale)[(expected > 0) & ((expected > _LEAST_EXPECTED) | (stack.counts > _LEAST_COUNT))]
    is_steep = len(filled) and filled.max() > _LOGARITHMIC_FROM * filled.min()
    if is_steep and np.median(filled) < _CROWDED_SHARE * filled.max():
        upper.set_yscale("log")
        upper.set_ylim(max(0.2 * filled.min(), _DEEPEST * highest), highest)
        errors[:, stack.counts < _LEAST_COUNT] = np.nan  # these bars would run far below the axis
    else:
        upper.set_ylim(1.1 * np.nanmin([0, *(stack.counts * scale)]), highest or 1)
    legend_with_room(upper, [data_entry(upper, centres, stack.counts * scale, errors, stack.is_asimov), *entries])

    pulls = count_pulls(stack.counts, expected, stack.variances)
    noise = expected if stack.variances is None else np.where(np.isnan(stack.variances), expected, stack.variances)
    band = np.where(np.isnan(pulls), np.nan, error / np.sqrt(noise)).repeat(2)
    x, is_swarm = edges.repeat(2)[1:-1], len(pulls) > MOST_VECTOR_POINTS
    lower.fill_between(x, 0, pulls.repeat(2), facecolor="0.62", linewidth=0, rasterized=is_swarm)
    lower.fill_between(x, -band, band, rasterized=is_swarm, **_HATCH)
    frame_pulls(lower, pulls)
    lower.set_xlim(edges[0], edges[-1])


def _draw_model(axes: Axes, stack: Stack, layers: Sequence[Layer], width: float) -> tuple[list[Entry], float]:
    """The legend's entries from the top down, and the top of the band."""
    edges, parts, error = stack.curves or stack.prediction
    heights = np.vstack([parts, error]) * width / np.diff(edges)
    if stack.curves:
        x, heights = np.r_[edges[0], (edges[:-1] + edges[1:]) / 2, edges[-1]], np.pad(heights, [(0, 0), (1, 1)], "edge")
    else:
        x, heights = edges.repeat(2)[1:-1], heights.repeat(2, axis=1)
    top, error, highest = np.zeros(len(x)), heights[-1], 0.0
    entries: list[Entry] = []
    pixels: dict[str, Any] = {"rasterized": len(edges) > MOST_VECTOR_POINTS}
    for layer in layers:
        bottom, top = top, top + heights[layer.rows].sum(axis=0)
        is_deficit, highest = bool((top - bottom).sum() < 0), np.nanmax([highest, *top])
        face, edge = ("white", layer.colour) if is_deficit else (layer.colour, "none")
        handle = axes.fill_between(x, bottom, top, facecolor=face, edgecolor=edge, linewidth=1.4 * is_deficit, **pixels)
        entries.insert(0, (handle, layer.label + " (negative)" * is_deficit))
    (line,) = axes.plot(x, top, color="black", linewidth=0.9, **pixels)
    band = axes.fill_between(x, top - error, top + error, **_HATCH, **pixels)
    return [((band, line), "Model ± 1σ"), *entries], np.nanmax([highest, *np.minimum(top + error, 2 * top.max())])
