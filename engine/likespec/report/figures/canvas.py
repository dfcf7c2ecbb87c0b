"""The look of all figures, and users' text in them."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib.style
import mplhep
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import NullLocator

from likespec.report.html import figures_html

# Petroff, arXiv:2107.02270: colours that stay apart with each kind of colour blindness.
BLUE, ORANGE, _, GREY, PURPLE, BROWN, _, OLIVE, SLATE, CYAN = matplotlib.color_sequences["petroff10"]
RED = "#e42536"  # of his set of six; black points still show on it
# The green and yellow of a limit's band, which differ in lightness too.
GREEN, YELLOW = "#4c9a52", "#f9d65c"
MIDDLE_BLUE, PALE_BLUE = "#8fbce9", "#d4e5f7"  # for the 68% and the 95% of a posterior

Entry = tuple[Any, str]  # of a legend

_CJK_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Hiragino Sans", "Microsoft YaHei", "WenQuanYi Zen Hei")
_FIRST_CJK = "\u2e80"
_MOST_UPRIGHT = 48  # characters that fit side by side under an axis
_NO_DATES = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_STYLE = {
    "font.size": 12,
    "axes.labelsize": 14,
    "axes.titlesize": 12,
    "axes.labelpad": 5,
    "axes.autolimit_mode": "data",
    "axes.unicode_minus": True,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.useoffset": False,
    "xtick.labelsize": 12,
    "ytick.labelsize": 12,
    "xtick.major.size": 7,
    "ytick.major.size": 7,
    "xtick.minor.size": 3.5,
    "ytick.minor.size": 3.5,
    "xtick.major.pad": 5,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "legend.fontsize": 11,
    "legend.borderpad": 0.6,
    "legend.handlelength": 1.6,
    "legend.columnspacing": 1.2,
    "hatch.linewidth": 0.6,
    "mathtext.default": "regular",
    "savefig.dpi": 200,
    "svg.hashsalt": "likespec",
}


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["TeX Gyre Heros", "DejaVu Sans", *(name for name in _CJK_FONTS if name in installed), "sans-serif"]


@contextmanager
def styled() -> Iterator[None]:
    """The user's own matplotlib settings neither change a figure nor are changed by one."""
    with matplotlib.style.context([mplhep.style.ATLAS, _STYLE, {"font.family": _fonts()}], after_reset=True):
        yield


class Plot(Figure):
    """A matplotlib figure with a caption. It keeps its style, although matplotlib makes ticks only as it draws."""

    def __init__(self, caption: str, size: tuple[float, float] = (6.4, 4.8)) -> None:
        super().__init__(figsize=size, layout="constrained")
        self.caption = caption

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled(), matplotlib.rc_context({"svg.fonttype": "none" if self._has_cjk() else "path"}):
            super().savefig(*arguments, **options)

    def rendered(self, kind: str) -> bytes:
        """The same bytes on every run."""
        stream = io.BytesIO()
        with warnings.catch_warnings():
            if kind == "svg":  # the browser supplies these glyphs
                warnings.filterwarnings("ignore", "Glyph .* missing from")
            self.savefig(stream, format=kind, metadata=_NO_DATES.get(kind))
        return stream.getvalue()

    def data_url(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.rendered('svg')).decode()}"

    def _has_cjk(self) -> bool:
        return any(max(text.get_text(), default="") >= _FIRST_CJK for text in self.findobj(Text))

    def _repr_html_(self) -> str:
        return figures_html([self])


def legend(axes: Axes, entries: Sequence[Entry], **options: Any) -> Any:
    """Labels are given outright, since matplotlib would skip an artist whose own label starts with an underscore."""
    return axes.legend([handle for handle, _ in entries], [label for _, label in entries], **options)


def legend_above(axes: Axes, entries: Sequence[Entry], columns: int) -> None:
    legend(axes, entries, ncols=columns, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, borderpad=0.3)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """A row for each name, from the top down, on alternating stripes."""
    axes.set_yticks(range(len(names)), names, fontsize=10.5)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.yaxis.set_minor_locator(NullLocator())
    axes.tick_params(axis="y", length=0)
    for row in range(1, len(names), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0, zorder=0)


def name_columns(axes: Axes, names: Sequence[str]) -> None:
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    is_crowded = len(names) * max(map(len, names)) > _MOST_UPRIGHT
    axes.set_xticks(range(len(names)), names, fontsize=10.5, **(slanted if is_crowded else {}))
    axes.xaxis.set_minor_locator(NullLocator())
