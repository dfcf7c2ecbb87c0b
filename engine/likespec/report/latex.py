"""Sections and tables as a LaTeX document that a bare pdflatex compiles. Users' text stays text."""

import unicodedata
from collections.abc import Iterable

from likespec.report.sections import Formula, Section, filled_columns, one_line
from likespec.report.tables import Cell, Table

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
# What stands for a character in mathematics.
SYMBOLS = {
    **{c: f"\\{name} " for c, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True)},
    **{"−": "-", "×": r"\times ", "±": r"\pm ", "→": r"\to ", "∞": r"\infty ", "…": r"\ldots ", "·": r"\cdot "},
    **{"≤": r"\le ", "≥": r"\ge ", "∝": r"\propto ", "∫": r"\int ", "√": r"\surd ", "½": r"\frac{1}{2}"},
    **{"²": "{}^2", "³": "{}^3", "⁻": "{}^-", "¹": "{}^1", "ᵀ": r"{}^\top ", "₊": "{}_+", "₋": "{}_-"},
    **{"µ": r"\mu ", "ℓ": r"\ell ", "°": r"{}^\circ ", "<": "<", ">": ">", "|": "|", "\\": r"\backslash "},
}
_IN_TEXT = {
    **{c: f"\\{c}" for c in "#$%&{}"},
    **{c: f"{{{c}}}" for c in "[]*"},  # after a line break they would be its options
    **{c: rf"\texttt{{\char{ord(c)}}}" for c in '^~"'},
    **{"_": r"\_\allowbreak{}", "`": "{`}", "-": "-{}", "–": "--{}", "—": "---{}", "’": "'", "ß": r"\ss{}"},
    **{c: rf"\ensuremath{{{symbol}}}" for c, symbol in SYMBOLS.items()},
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True))
_PREAMBLE = r"""\documentclass{article}
\usepackage[a4paper,landscape,margin=18mm]{geometry}
\usepackage{amsmath,array,longtable}
\setlength{\parindent}{0pt}\setlength{\parskip}{1ex}\setlength{\LTleft}{0pt}
\begin{document}\raggedright"""
_LINE, _WIDEST = 150, 70  # in characters: a table's line, and the most that one column may claim of it


def escaped(text: str) -> str:
    return "".join(map(_character, one_line(text)))


def _character(character: str) -> str:
    """One that the standard fonts lack is shown by its code point."""
    if character in _IN_TEXT or character.isascii():
        return _IN_TEXT.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"(U+{ord(character):04X})"


def _cell(cell: Cell) -> str:
    return rf"\({cell.latex}\)" if isinstance(cell, Formula) else escaped(str(cell))


def table_latex(table: Table) -> str:
    header, rows = filled_columns(table)
    if not rows:
        return ""
    columns = zip(*([header] if header else []), *rows, strict=True)
    widths = [min(max(len(str(cell)) for cell in column), _WIDEST) + 2 for column in columns]
    room = (1 - 0.017 * len(widths)) / max(sum(widths), _LINE)  # less the gaps between columns
    layout = "".join(rf">{{\raggedright\arraybackslash}}p{{{width * room:.3f}\linewidth}}" for width in widths)
    lines = [" & ".join(map(escaped, header)) + r" \\ \hline \endhead"] if header else []
    lines += [" & ".join(map(_cell, row)) + r" \\" for row in rows]
    return "\n".join([rf"\begin{{longtable}}{{{layout}}}", *lines, r"\end{longtable}"])


def _paragraph(text: str) -> str:
    # Unlike a display, this breaks across lines.
    return rf"\qquad\(\displaystyle {text.latex}\)" if isinstance(text, Formula) else escaped(text)


def sections_latex(sections: Iterable[Section]) -> str:
    blocks = [_PREAMBLE]
    for position, (heading, paragraphs, tables) in enumerate(sections):
        blocks.append(f"\\{'subsection' if position else 'section'}*{{{escaped(heading)}}}")
        blocks += [*map(_paragraph, paragraphs), *map(table_latex, tables)]
    return "\n\n".join([*filter(None, blocks), r"\end{document}"])
