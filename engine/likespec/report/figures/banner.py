"""The lines above a figure: the experiment, its status and its data, and whether those are the observed ones."""

from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Text

from likespec.report.figures.canvas import Plot
from likespec.report.labels import literal
from likespec.spec.plot_records import Plots

_LINE, _GAP = 0.27, 0.08  # inches


def add_banner(plot: Plot, plots: Plots, stamp: str | None) -> None:
    """The figure grows by these lines, so that its panels keep their size."""
    conditions = [
        *([rf"$\sqrt{{s}}$ = {_amount(plots.energy, 'TeV')}"] if plots.energy else []),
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
    y = top - (_LINE * bool(stamp) - 0.03) / total
    is_atlas = plots.experiment == "ATLAS"  # which slants its name, where the others slant the status
    name_style, status_style = ("italic", "normal") if is_atlas else ("normal", "italic")
    name = plot.text(0, y, literal(plots.experiment or ""), fontsize=16, fontweight="bold", fontstyle=name_style)
    status = plot.text(0, y, literal(plots.status or ""), fontsize=13, fontstyle=status_style)
    plot.add_artist(_Line(plot, name, status, plot.text(1, y, ", ".join(conditions), ha="right", fontsize=12)))


def _amount(value: float | str, unit: str) -> str:
    return literal(value) if isinstance(value, str) else f"{value:g} {unit}"


class _Line(Artist):
    """Sets the texts once the panels have their places: flush with them, or else wider, or else smaller."""

    zorder = -1

    def __init__(self, plot: Plot, *texts: Text) -> None:
        super().__init__()
        self._plot, self._texts = plot, texts

    def draw(self, renderer: RendererBase) -> None:
        plot, (name, status, conditions) = self._plot, self._texts
        panels = [axes.get_position() for axes in plot.axes if axes.get_label() != "<colorbar>"]
        widths = [
            text.get_window_extent(renderer).transformed(plot.transFigure.inverted()).width for text in self._texts
        ]
        gap = _GAP / plot.get_figwidth()
        if (scale := min((1 - 5 * gap) / sum(widths), 1)) < 0.99:
            for text in self._texts:
                text.set_fontsize(scale * float(text.get_fontsize()))
        needed, right = scale * sum(widths) + 3 * gap, max(panel.x1 for panel in panels)
        left = max(min(*(panel.x0 for panel in panels), right - needed), gap)
        name.set_x(left)
        status.set_x(left + scale * widths[0] + gap * bool(widths[0]))
        conditions.set_x(max(right, left + needed))
