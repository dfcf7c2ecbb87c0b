"""The look of all figures, and users' text in them."""

import base64
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import matplotlib.style
import mplhep
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import AutoLocator, FuncFormatter, LogLocator, NullFormatter, NullLocator, ScalarFormatter

from likespec.report.html import figures_html
from likespec.spec.mathtext import pieces_of

# Petroff, arXiv:2107.02270: colours that stay apart with each kind of colour blindness.
BLUE, ORANGE, _, GREY, PURPLE, BROWN, _, OLIVE, SLATE, CYAN = matplotlib.color_sequences["petroff10"]
RED = "#e42536"  # of his set of six; black points still show on it
# The green and yellow of a limit's band, which differ in lightness too.
GREEN, YELLOW = "#4c9a52", "#f9d65c"
MIDDLE_BLUE, PALE_BLUE = "#8fbce9", "#d4e5f7"  # for the 68% and the 95% of a posterior
CURVE_COLOURS = (BLUE, RED, ORANGE, PURPLE, GREEN, BROWN, CYAN, OLIVE, SLATE)

Entry = tuple[Any, str]  # of a legend

_CJK_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Hiragino Sans", "Microsoft YaHei", "WenQuanYi Zen Hei")
_FIRST_CJK = "\u2e80"
_ROOM_FOR_NAMES = 50  # points for each inch of a figure, in which names fit side by side under an axis
_ROOM_FOR_TITLES = 0.8, 0.68  # of the width and the height of a figure
_FEW_DECADES = 2.5
_DIGIT, _SHARED_ROW = 6.7, 15  # points: the width of a digit on an axis, and the height of its power of ten
_NO_DATES = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_STYLE = {
    "font.size": 12,
    "axes.labelsize": 14,
    "axes.titlesize": 12,
    "axes.labelpad": 5,
    "axes.autolimit_mode": "data",
    "axes.unicode_minus": True,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.useoffset": False,  # matplotlib rounds an offset to ten digits, and the axis is then wrong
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
    "mathtext.default": matplotlib.rcParamsDefault["mathtext.default"],  # which leaves digits upright
    "mathtext.fallback": "stixsans",
    "savefig.dpi": 200,
    "svg.hashsalt": "likespec",
}


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["TeX Gyre Heros", "DejaVu Sans", *(name for name in _CJK_FONTS if name in installed), "sans-serif"]


@lru_cache(maxsize=4096)
def _families_for(text: str) -> list[str]:
    """Beside a formula matplotlib tries only the first font, so that one must have all the characters."""
    plain = "".join(pieces_of(text)[::2]) if is_math_text(text) else ""

    def lacking(family: str) -> int:
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
        return sum(not font.get_char_index(ord(character)) for character in plain)

    return _fonts() if plain.isascii() else sorted(_fonts(), key=lacking)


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
        self.name = ""  # among the figures on its page
        self._is_rendering = False

    def draw(self, renderer: Any) -> None:
        """Saving draws twice, and the first time only for the layout, which is then switched off."""
        if self._is_rendering and self.axes and isinstance(layout := self.get_layout_engine(), ConstrainedLayoutEngine):
            layout.execute(self)
        else:
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled(), matplotlib.rc_context({"svg.fonttype": "none" if self._has_cjk() else "path"}):
            super().savefig(*arguments, **options)

    def rendered(self, kind: str) -> bytes:
        """The same bytes on every run."""
        stream = io.BytesIO()
        with warnings.catch_warnings():
            if kind == "svg":  # the browser supplies these glyphs
                warnings.filterwarnings("ignore", "Glyph .* missing from")
            self._is_rendering = True
            try:
                self.savefig(stream, format=kind, metadata=_NO_DATES.get(kind))
            finally:
                self._is_rendering = False
        return stream.getvalue()

    def fit_texts(self) -> None:
        """Give each text a font that has its characters, and shrink the titles of axes that are too long."""
        for axis in (axis for axes in self.axes for axis in (axes.xaxis, axes.yaxis)):
            _plain_numbers(axis)
        for text in self.findobj(Text):
            if (families := _families_for(text.get_text())) != _fonts():
                text.set_fontfamily(families)
        for axes in self.axes:
            _make_room_for_numbers(axes)
            room = 72 * self.get_size_inches() * _ROOM_FOR_TITLES
            for title, length in zip((axes.xaxis.label, axes.yaxis.label), room, strict=True):
                title.set_fontsize(fitting_size(title.get_text(), float(title.get_fontsize()), length))

    def pixels(self) -> list[int]:
        """Its width and height on a page, which has 96 to the inch."""
        return [round(96 * inches) for inches in self.get_size_inches()]

    def data_url(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.rendered('svg')).decode()}"

    def _has_cjk(self) -> bool:
        return any(max(text.get_text(), default="") >= _FIRST_CJK for text in self.findobj(Text))

    def _repr_html_(self) -> str:
        return figures_html([self])


def _numbers_of(axis: Axis) -> tuple[list[str], str]:
    """Of a linear axis: those at its ticks, and the power of ten that they share."""
    if not isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
        return [], ""
    return formatter.format_ticks(list(axis.get_majorticklocs())), formatter.get_offset()


def _plain_numbers(axis: Axis) -> None:
    """Only a power of ten needs mathtext, which looks the same and is parsed slowly."""
    if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter) and not _numbers_of(axis)[1]:
        formatter.set_useMathText(False)


def _make_room_for_numbers(axes: Axes) -> None:
    """matplotlib takes no notice of long numbers, and puts their power of ten where our titles end."""
    numbers, shared = _numbers_of(axes.xaxis)
    if numbers and type(axes.xaxis.get_major_locator()) is AutoLocator:
        digits = max(len(re.sub(r"\$|\\mathdefault|[{}]", "", number)) for number in numbers)
        fitting = int(72 * axes.bbox.width / axes.figure.dpi / (_DIGIT * (digits + 2)))
        if fitting < len(numbers) - 2:  # the first and the last are beyond the frame
            axes.locator_params("x", nbins=max(fitting, 2))
    if shared:
        axes.xaxis.labelpad += _SHARED_ROW


@lru_cache(maxsize=4096)
def text_width(text: str, size: float) -> float:
    """In points, in the house style."""
    with warnings.catch_warnings(action="ignore"):  # of missing glyphs, which drawing will tell
        font = font_manager.FontProperties(family=_families_for(text), size=size)
        return float(text_to_path.get_text_width_height_descent(text, font, is_math_text(text))[0])


def fitting_size(text: str, size: float, room: float) -> float:
    """That font size, or the smaller one at which the text is `room` points wide."""
    return size * room / max(text_width(text, size), room) if text else size


def widest(names: Sequence[str]) -> float:
    """In points, at the size of the names of rows and columns."""
    return max(text_width(name, 10.5) for name in names)


def set_log(axis: Axis, low: float, high: float) -> None:
    """A logarithmic axis, which over a few decades has plain numbers at 1, 2 and 5."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    if high < low * 10**_FEW_DECADES:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


def legend(axes: Axes, entries: Sequence[Entry], **options: Any) -> Any:
    """Labels are given outright, since matplotlib would skip an artist whose own label starts with an underscore."""
    return axes.legend([handle for handle, _ in entries], [label for _, label in entries], **options)


def legend_above(axes: Axes, entries: Sequence[Entry], columns: int) -> None:
    height = 72 * axes.bbox.height / axes.figure.dpi
    corner = 0, 1 + _SHARED_ROW / height * bool(_numbers_of(axes.yaxis)[1])
    legend(axes, entries, ncols=columns, loc="lower left", bbox_to_anchor=corner, borderaxespad=0, borderpad=0.3)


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
    is_crowded = len(names) * widest(names) > _ROOM_FOR_NAMES * axes.figure.bbox.width / axes.figure.dpi
    axes.set_xticks(range(len(names)), names, fontsize=10.5, **(slanted if is_crowded else {}))
    axes.xaxis.set_minor_locator(NullLocator())
