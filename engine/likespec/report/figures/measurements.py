"""Fitted values with their errors: one above the other, or as the bins of a spectrum."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator, NullLocator

from likespec.arrays import Floats
from likespec.expressions import evaluate
from likespec.report.figure_files import paged
from likespec.report.figures.canvas import BLUE, Plot, set_log, widest
from likespec.report.figures.panels import data_entry, frame_ratios, legend_with_room, two_panels
from likespec.report.figures.rankings import ROWS_ON_A_PAGE, rows_plot
from likespec.report.figures.stacks import bin_centres
from likespec.report.labels import Labels, with_unit
from likespec.report.numbers import text_of
from likespec.report.tables import Estimate, Span
from likespec.spec.types import Spec

_ASYMMETRIC = re.compile(r"\+(\S+) −([\d.]+)")


def forest_plot(caption: str, rows: Sequence[tuple[str, Estimate | Span]], axis: str) -> Plot:
    """An open end of an interval runs to the frame, and has an arrow there."""
    plot, axes = rows_plot(caption, [label for label, _ in rows], row_height=0.42)
    value, low, high = np.array([_ends(cell) for _, cell in rows], dtype=float).T
    known = np.concatenate([value, low, high])
    first, last = (pick(known[np.isfinite(known)]) for pick in (np.min, np.max))
    margin = 0.08 * (last - first) or 0.5
    axes.set(xlim=(first - margin, last + margin), xlabel=axis)
    for ends, marker, edge in ((low, "<", first - 0.7 * margin), (high, ">", last + 0.7 * margin)):
        is_open = np.isinf(ends)
        axes.plot(np.full(is_open.sum(), edge), np.flatnonzero(is_open), marker, color="black")
        ends[is_open] = edge
    bars = np.abs([value - low, high - value])
    axes.errorbar(value, range(len(rows)), xerr=bars, fmt="o", color="black", elinewidth=1.4, capsize=3, markersize=6)
    texts = [_in_figures(cell) for _, cell in rows]
    for row, text in enumerate(texts):
        axes.annotate(text, (1, row), (8, 0), axes.get_yaxis_transform(), "offset points", va="center", fontsize=11)
    plot.set_figwidth(plot.get_figwidth() + max(widest(texts) / 72 - 1, 0))
    return plot


def _ends(cell: Estimate | Span) -> tuple[float, float, float]:
    if isinstance(cell, Span):
        return cell.value, -np.inf if cell.lower is None else cell.lower, np.inf if cell.upper is None else cell.upper
    error = np.nan if cell.error is None else cell.error
    return cell.value, cell.value - error, cell.value + error


def _in_figures(cell: Estimate | Span) -> str:
    text = text_of(cell).replace("-", "−")
    return _ASYMMETRIC.sub(r"$^{+\1}_{-\2}$", text.partition("  [")[0]) if _ASYMMETRIC.search(text) else text


def fit_figures(
    spec: Spec, fitted: Mapping[str, Estimate], derived: Mapping[str, Estimate], labels: Labels
) -> Iterator[tuple[str, Plot]]:
    """`fitted` has the parameters that the fit varied."""
    found = {**fitted, **derived}
    names = _forest_names(spec, fitted, found)
    for page, first in enumerate(range(0, len(names), ROWS_ON_A_PAGE)):
        rows = [(labels.axis(name), found[name]) for name in names[first : first + ROWS_ON_A_PAGE]]
        caption = "The fitted values with their parabolic errors. One at a bound has none."
        yield paged("forest", page), forest_plot(caption, rows, "Fitted value")
    vectors = [name for name in spec.definitions if f"{name}[0]" in derived]
    if any(part.response is not None for channel in spec.channels.values() for part in channel.components):
        vectors += [name for name, p in spec.parameters.items() if p.is_vector and not p.constraint]
    start = {name: p.value if p.is_vector else p.value[0] for name, p in spec.parameters.items()}
    for name in dict.fromkeys([*spec.plots.spectra, *vectors]):
        before = start[name] if name in start else evaluate(spec.definitions[name], start)
        entries = [found.get(f"{name}[{entry}]") for entry in range(len(before))]
        if len(entries) > 1 and any(entries):
            yield f"spectrum {name}", _spectrum_plot(name, entries, np.asarray(before, dtype=float), labels)


def _forest_names(spec: Spec, fitted: Mapping[str, Estimate], found: Mapping[str, Estimate]) -> list[str]:
    """By default the unconstrained parameters that scale a signal, if there are several."""
    if spec.plots.forest is not None:
        wanted = spec.plots.forest
        return [name for owner in wanted for name in found if owner in (name, name.rpartition("[")[0])]
    signals = (part for channel in spec.channels.values() for part in channel.components if part.role == "signal")
    used = {free.name for part in signals for node in (part.scale, part.events) if node for free in node.symbols}
    names = [name for name, p in spec.parameters.items() if name in used and name in fitted and not p.constraint]
    return names if len(names) > 1 else []


def _spectrum_plot(name: str, entries: Sequence[Estimate | None], before: Floats, labels: Labels) -> Plot:
    caption = f"The fitted entries of '{name}' with their errors, which are correlated, against the starting values."
    plot, upper, lower = two_panels(caption)
    values, errors = np.array([(e.value, e.error) if e else (None, None) for e in entries], dtype=float).T
    bins, label, unit = labels.plots.spectra.get(name), labels.short(name), labels.unit(name)
    edges, scale = np.arange(len(entries) + 1) - 0.5 if bins is None else bins.edges, np.ones(len(entries))
    along = bins and bins.observable
    if bins is None:
        lower.set_xlabel("Entry")
        lower.xaxis.set_major_locator(MaxNLocator(integer=True))
        lower.xaxis.set_minor_locator(NullLocator())
    elif along:
        lower.set_xlabel(labels.axis(along))
        if edges[0] > 0 and labels.is_log(along, False):
            set_log(lower.xaxis, *edges[[0, -1]])
    if bins and bins.per_width:
        scale, per = 1 / np.diff(edges), labels.unit(along) if along else None
        label, unit = f"{label} / bin width", f"{unit or 1}/{per}" if per else unit
    halves = np.abs([edges[:-1], edges[1:]] - (x := bin_centres(lower, edges)))
    start = upper.stairs(before * scale, edges, baseline=None, color=BLUE, linewidth=1.8)
    points, _ = data_entry(upper, x, values * scale, errors * scale, False, xerr=halves)
    if labels.is_log(name, False) and np.nanmax(values) > 0:
        upper.set_yscale("log")
    else:
        upper.set_ylim(bottom=min(0, 1.1 * upper.dataLim.y0))
    upper.set_ylabel(with_unit(label, unit))
    legend_with_room(upper, [(points, "Fitted"), (start, "Prediction")])
    base = np.where(before == 0, np.nan, before)
    data_entry(lower, x, values / base, errors / np.abs(base), False, xerr=halves)
    frame_ratios(lower, x, values / base, errors / np.abs(base), "Fit / pred.")
    lower.set_xlim(edges[0], edges[-1])
    return plot
