"""The figures of tests for an excess: the local p-value along a mass, and the power along the true signal."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtr

from likespec.arrays import Floats, Mask
from likespec.report.figures.canvas import BLUE, RED, Entry, Plot
from likespec.report.figures.panels import legend_with_room

_LEAST_P = 1e-300  # an axis cannot reach much further
_MOST_LEVELS = 8
_MOST_MARKED = 40  # points


def draw_local_p(
    axes: Axes, x: Floats, observed: Floats, expected: Floats | None = None, is_bound: Mask | None = None
) -> None:
    """With a line at each whole significance. `x` rises."""
    observed = np.maximum(observed, _LEAST_P)
    (line,) = axes.plot(x, observed, color="black", marker="o" if len(x) <= _MOST_MARKED else "")
    entries: list[Entry] = [(line, "Observed")]
    lowest = np.nanmin([ndtr(-3), *observed])
    if is_bound is not None and is_bound.any():
        (bounds,) = axes.plot(x[is_bound], observed[is_bound], "v", color="black", markersize=9)
        entries.append((bounds, "Upper bound"))
    if expected is not None and np.isfinite(expected).any():
        entries.append((axes.plot(x, expected, "--", color=BLUE)[0], "Expected with the signal"))
        lowest = min(lowest, max(np.nanmin(expected), ndtr(-7)))
    axes.set(yscale="log", ylim=(bottom := 0.2 * lowest, 1), ylabel="Local p-value")
    levels = [z for z in range(1, 38) if ndtr(-z) > 1.5 * bottom]
    for z in levels[:: -(-len(levels) // _MOST_LEVELS)]:
        axes.axhline(ndtr(-z), color=RED, linewidth=0.7, linestyle=":")
        axes.text(1.01, ndtr(-z), f"{z}σ", transform=axes.get_yaxis_transform(), va="center", color=RED)
    legend_with_room(axes, entries, is_probability=True)


def power_plot(
    caption: str,
    curve: tuple[Floats, Floats, str],
    toys: Sequence[tuple[float, float, float]],
    marks: tuple[float, float | None],
    label: str,
) -> Plot:
    """`toys` have a true value, its power and that one's error; `marks` the wanted power and the value that has it."""
    plot, (values, powers, method), (wanted, required) = Plot(caption), curve, marks
    axes = plot.subplots()
    entries: list[Entry] = [(axes.plot(values, powers, "--" if toys else "-", color=BLUE)[0], method.capitalize())]
    if toys:
        x, y, errors = np.array(toys).T
        entries.append((axes.errorbar(x, y, errors, fmt="o", color="black"), "Toys"))
    if required is not None:
        corner = axes.plot([0, required, required], [wanted, wanted, 0], color=RED, lw=1.2, marker="o", markevery=[1])
        entries.append((corner[0], f"Power of {wanted:g} at {required:#.3g}"))
    axes.set(xlabel=f"True {label}", ylabel="Power", ylim=(0, 1))
    legend_with_room(axes, entries, is_probability=True)
    return plot
