"""The lines above a figure: the experiment, its status and its data, and whether those are the observed ones."""

from matplotlib.transforms import blended_transform_factory, offset_copy

from likespec.report.figures.canvas import Plot
from likespec.report.labels import literal
from likespec.spec.plot_records import Plots

_LINE = 0.27  # inches


def add_banner(plot: Plot, plots: Plots, stamp: str | None) -> None:
    """The figure grows by these lines, so that its panels keep their size."""
    conditions = [
        *([f"√s = {_amount(plots.energy, 'TeV')}".replace("√s", r"$\sqrt{s}$", 1)] if plots.energy else []),
        *([_amount(plots.lumi, r"fb$^{-1}$")] if plots.lumi else []),
    ]
    has_line = bool(plots.experiment or plots.status or conditions)
    width, height = plot.get_size_inches()
    plot.set_size_inches(width, total := height + _LINE * (has_line + bool(stamp)))
    if stamp:
        plot.suptitle(stamp, x=0.99, ha="right", fontsize=11, fontstyle="italic")
    if not has_line:
        return
    top = 1 - _LINE / total
    plot.get_layout_engine().set(rect=(0, 0, 1, top))  # type: ignore[union-attr, call-arg]
    baseline = top - (_LINE * bool(stamp) - 0.03) / total
    panels = [axes for axes in plot.axes if axes.get_label() != "<colorbar>"]
    left, right = (blended_transform_factory(axes.transAxes, plot.transFigure) for axes in (panels[0], panels[-1]))
    is_atlas = plots.experiment == "ATLAS"  # which slants its name, where the others slant the status
    name_style, status_style = ("italic", "normal") if is_atlas else ("normal", "italic")
    if plots.experiment:
        name = literal(plots.experiment, 24)
        plot.text(0, baseline, name, transform=left, fontsize=16, fontweight="bold", fontstyle=name_style)
        left = offset_copy(left, plot, x=plot.texts[-1].get_window_extent().width / plot.dpi + 0.08)
    if plots.status:
        plot.text(0, baseline, literal(plots.status, 32), transform=left, fontsize=13, fontstyle=status_style)
    if conditions:
        plot.text(1, baseline, ", ".join(conditions), transform=right, ha="right", fontsize=12)


def _amount(value: float | str, unit: str) -> str:
    return literal(value, 24) if isinstance(value, str) else f"{value:g} {unit}"
