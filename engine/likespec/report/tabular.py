"""Listings as LaTeX's plain `tabular`, for a paper to take in. Users' text stays text."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping

from likespec.report.labels import Label
from likespec.report.latex import SYMBOLS, escaped
from likespec.report.listings import Bin, Column, Exact, Listing
from likespec.report.numbers import rounded_span, text_of
from likespec.report.tables import Cell, Span
from likespec.spec.mathtext import pieces_of

_ROWS, _COLUMNS = 40, 6  # of one tabular, which cannot break across pages
_NUMBER = re.compile(r"\(?[-+]?[\d.]+(?: ± [\d.]+)?\)?(?:e[-+]?\d+)?")
# Mathtext has checked all of a formula but the argument of \text.
_IN_A_FORMULA = re.compile(r"\\text\s*\{((?:\\.|[^\\}])*)\}|\\[a-zA-Z]+|\\.|\^(?=\^)|[#%&]|[^ -~]")
_RENAMED = {r"\mathdefault": r"\mathrm", r"\mathregular": r"\mathrm", r"\degree": r"{}^\circ ", "^": "^{}"}
_RENAMED |= {r"\mathscr": r"\mathcal", r"\mathbfit": r"\boldsymbol"}


def _formula(text: str) -> str:
    def translated(match: re.Match[str]) -> str:
        if ((token := match[0]).startswith("\\") and match[1] is None) or token in _RENAMED:
            return _RENAMED.get(token, token)
        return SYMBOLS.get(token) or rf"\mbox{{{escaped(token if match[1] is None else match[1])}}}"

    formula = _IN_A_FORMULA.sub(translated, text)
    bare = re.sub(r"\\.", "", formula)  # braces inside \text leave some over, and what stands there unchecked
    return f"${formula}$" if bare.count("{") == bare.count("}") else escaped(text)


def _words(text: str) -> str:
    if not isinstance(text, Label):
        return escaped(text)
    return "".join(_formula(piece) if at % 2 else escaped(piece) for at, piece in enumerate(pieces_of(text)))


def _number(text: str) -> str:
    mantissa, _, power = text.replace("±", r"\pm").replace("inf", r"\infty").partition("e")
    return mantissa + (rf" \times 10^{{{int(power)}}}" if power else "")


def _exact(number: float) -> str:
    return _number(f"{number:.12g}")


def _place(cell: Cell | Bin) -> str:
    """It is exact, and a name stays a name even if it reads like a number."""
    if isinstance(cell, Bin):
        return f"$[{_exact(cell.low)}, {_exact(cell.high)}]$"
    if isinstance(cell, str):
        return _words(cell)
    return f"${_exact(cell)}$" if isinstance(cell, float) else _cell(cell)


def _cell(cell: Cell | Bin, decimals: int | None = None) -> str:
    assert not isinstance(cell, Bin)
    if isinstance(cell, Span) and (rounded := rounded_span(cell)):
        (value, up, down, *_), power = rounded
        sides = f"{value}^{{+{up}}}_{{-{down}}}"
        return rf"$({sides}) \times 10^{{{power}}}$" if power else f"${sides}$"
    if isinstance(cell, Exact):
        return f"${_exact(cell)}$"
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return "--"
    text = f"{cell:z.{decimals}f}" if decimals and isinstance(cell, float) else text_of(cell)
    return f"${_number(text)}$" if _NUMBER.fullmatch(text) else escaped(text)


def _heading(column: Column) -> str:
    return _words(column.heading) + (f" [{escaped(column.unit)}]" if column.unit else "")


def _pages(listing: Listing) -> Iterator[str]:
    columns = [column for column in listing.columns if any(cell not in (None, "") for cell in column.cells)]
    for first in range(0, len(columns), _COLUMNS):
        page = [*listing.axes, *(some := columns[first : first + _COLUMNS])]
        filled = [row for row in range(len(page[0].cells)) if any(column.cells[row] is not None for column in some)]
        for rows in (filled[start : start + _ROWS] for start in range(0, len(filled), _ROWS)):
            lines = [rf"\begin{{tabular}}{{{'l' * len(listing.axes)}{'r' * len(some)}}}", r"\hline"]
            lines += [" & ".join(map(_heading, page)) + r" \\", r"\hline"]
            for before, row in itertools.pairwise([rows[0], *rows]):
                lines += [r"\hline"] * any(before < start <= row for start in listing.ruled)
                places = [_place(axis.cells[row]) for axis in listing.axes]
                lines.append(" & ".join(places + [_cell(c.cells[row], c.decimals) for c in some]) + r" \\")
            lines.append(r"\hline")
            if listing.stamp:
                lines.append(rf"\multicolumn{{{len(page)}}}{{l}}{{{escaped(listing.stamp)}}} \\")
            yield "\n".join([*lines, r"\end{tabular}"])


def latex_files(listings: Mapping[str, Listing]) -> dict[str, str]:
    """A file for each, and a document that shows them all."""
    printed = {f"{stem}.tex": listing for stem, listing in listings.items() if not listing.is_curve}
    files = {name: "\n\n\\medskip\n".join(_pages(listing)) + "\n" for name, listing in printed.items()}
    parts = [
        f"\\subsection*{{{escaped(name)}}}\n{_words(printed[name].description)}\n\n{text}"
        for name, text in files.items()
    ]
    start = r"\documentclass{article}\usepackage[a4paper,margin=12mm]{geometry}\usepackage{amsmath,amssymb}"
    opening = r"\setlength{\parindent}{0pt}\setlength{\parskip}{1ex}\tabcolsep=3pt\begin{document}\footnotesize"
    return files | {"tables.tex": "\n".join([start, opening, *parts, r"\end{document}", ""])} if files else {}
