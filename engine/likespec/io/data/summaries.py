"""Rows of totals, averages and the like, which people add to a table and which must not be fitted as data."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.io.data.cells import is_number, last_digit

_SUM = (
    r"(?:sub-?|sous-)?tota(?:l|ls|le|al|ux)|sum|s[ou]mm?[ae]|(?:zwischen|gesamt)summe|(?:ins)?gesamt|gesamtergebnis"
    r"|all|inclusive|razem|celkem|toplam|yhteensä|összesen|итого?|всего|сумма|合計|合计|总计|합계|Σ|∑"
)
_MEAN = (
    r"means?|averages?|avg|combined|combination|overall|mittel(?:wert)?|durchschnitt|moyenne|m[eé]dia|promedio"
    r"|gemiddelde?|medel(?:värde)?|gj?enn?[eo]msnitt?|keskiarvo|średnia|průměr|átlag|ortalama|среднее|平均值?|평균|Ø"
)
_MEDIAN = r"m[eé]dian[ae]?"
_SPREAD = r"std|sd|st[d. ]*dev|standard deviation|standardabweichung|stabw|[eé]cart.type"
_STATISTICS: Sequence[tuple[str, Callable[[Floats], Any]]] = (
    (_SUM, np.sum),
    (_SUM, lambda values: math.sqrt(values @ values)),
    (_MEAN, np.mean),
    (_MEDIAN, np.median),
    (_SPREAD, np.std),
    (_SPREAD, partial(np.std, ddof=1)),
    ("min|minimum", np.min),
    ("max|maximum", np.max),
    ("n|count|anzahl", len),
)
_WORD = r"(?i)(?<!\w)(?:{})(?!\w)"
_ANY_LABEL = _WORD.format("|".join(dict(_STATISTICS)))
_QUALIFIER = r"(?:grand|weighted|world|arithmetic|gewichtete[rs]|pondérée|général|general|value)"
_PLAIN_LABEL = rf"(?i)\W*(?:{_QUALIFIER} )?(?:{_SUM}|{_MEAN}|{_MEDIAN}|{_SPREAD})(?: {_QUALIFIER})?(?: ?\(.*\))?\W*"

# The chance of a coincidence below which a row without a label is a summary. Less is asked of one that stands out by
# its form, unless it agrees only in some columns, and most of a plain row with a single column to judge by.
_ODD_ROW, _ODD_ROW_IN_PART, _PLAIN_ROW, _PLAIN_CELL = 0.2, 0.01, 5e-3, 1e-3
_MOST_FOOT_ROWS = 4  # without labels: a sum, a mean and their like
_HALF_A_DIGIT = 0.501  # so that a tie may have been rounded either way
_ARITHMETIC = 1e-9  # relative; further digits depend on the order of a sum

Rows = Mapping[int, Sequence[str]]


def summary_rows(rows: Rows, columns: Mapping[int, Floats]) -> list[int]:
    """`rows` has the cells of the rows at both ends of a table, and `columns` some whole columns, both by position."""
    size = min(map(len, columns.values()))
    if size < 3:
        return []
    texts = Counter(cell for cells in rows.values() for cell in cells if cell and not is_number(cell))
    labels = {text for text in texts if re.search(_ANY_LABEL, text)}
    labelled = [i for i, cells in rows.items() if labels.intersection(cells)]
    unlabelled, found = np.ones(size, dtype=bool), []
    unlabelled[labelled] = False
    with np.errstate(all="ignore"):
        for previous, i in zip([-1, *labelled], labelled, strict=False):
            label = next(cell for cell in rows[i] if cell in labels)
            # Only the numbers can tell a subtotal from a category, or a mean from a parameter named 'mean'.
            is_plain = (
                texts[label] == 1 and (i == size - 1 or not label.islower()) and re.fullmatch(_PLAIN_LABEL, label)
            )
            statistics = [statistic for words, statistic in _STATISTICS if re.search(_WORD.format(words), label)]
            groups: list[Mask | slice] = [unlabelled, slice(previous + 1, i)]
            if is_plain or any(min(_chances(rows[i], i, columns, g, statistics), default=1) < 1 for g in groups):
                found.append(i)
        for i in (0, *range(max(size - _MOST_FOOT_ROWS, 1), size)):
            others = np.ones(size, dtype=bool)
            others[found] = others[slice(i, None) if i else 0] = False
            if i in rows and others.sum() > 2 and _is_unlabelled_summary(rows, i, columns, others):
                found.append(i)
    return found


def _is_unlabelled_summary(rows: Rows, i: int, columns: Mapping[int, Floats], others: Mask) -> bool:
    """A sum or mean under a label that we do not know, or none, shows by an agreement too good for chance."""
    chances = list(_chances(rows[i], i, columns, others, (np.sum, np.mean)))
    if not chances or min(chances) == 1:
        return False
    rest_of_rows = [cells for j, cells in rows.items() if (j < i if i else j > 0)]
    # A first row such as 'nominal', above 'up1' and 'down1', is often their mean and yet data.
    forms = [[_form(cell)[: 3 if i else 2] for cell in cells] for cells in (rows[i], *rest_of_rows)]
    if any(form not in rest for form, *rest in zip(*forms, strict=False)):  # it stands out by a word or a gap
        return math.prod(chances) < (_ODD_ROW if max(chances) < 1 else _ODD_ROW_IN_PART)
    return i > 0 and max(chances) < 1 and math.prod(chances) < (_PLAIN_ROW if len(chances) > 1 else _PLAIN_CELL)


def _form(cell: str) -> tuple[bool, ...]:
    return bool(cell), is_number(cell), any(map(str.isdigit, cell))


def _chances(
    cells: Sequence[str],
    i: int,
    columns: Mapping[int, Floats],
    others: Mask | slice,
    statistics: Sequence[Callable[[Floats], Any]],
) -> Iterator[float]:
    """For each column that varies: 1 if the cell is no statistic of the others, else the chance of a coincidence."""
    for position, column in columns.items():
        value, values = column[i], column[others]
        values = values[np.isfinite(values)]
        if len(values) > 1 and math.isfinite(value) and is_number(cells[position]):
            step = max(last_digit(cells[position]), _ARITHMETIC * abs(value))
            if spread := max(np.std(values), abs(value - np.mean(values))):
                if any(abs(value - statistic(values)) <= _HALF_A_DIGIT * step for statistic in statistics):
                    recurs = np.abs(values - value).min() <= _HALF_A_DIGIT * step
                    yield 0.5 if recurs else min(step / spread, 0.5)
                else:
                    yield 1
