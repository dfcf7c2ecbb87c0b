"""The values of a parameter at which the model's formulas have a peak or a step, however narrow: a mass at an event."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node
from likespec.expressions.features import features
from likespec.expressions.integrals import lower_integrals
from likespec.expressions.program import Program
from likespec.model.term import Record
from likespec.stats.sampling.posterior import Posterior

_LADDER = np.outer([-1, 1], 0.5 ** np.arange(10, 46)).ravel()  # of a mark's size: a mode may lie on a peak's flank


def marks_of(posterior: Posterior, column: int, origin: Floats) -> Floats:
    """In rising order, with the other parameters at the `origin`. Some may be false, which does no harm."""
    table, entry = posterior.study.parameters, posterior.entries[column]
    point, found = posterior.points(origin[None], posterior.bases[0])[0], [np.empty(0)]
    for term, data in posterior.likelihood.pairs(posterior.study.objective.data):
        places: dict[Node, None] = {}
        for formula in lower_integrals(dict.fromkeys(term.formulas())) if entry in term.parameters else ():
            for symbol in filter(table.is_entry, formula.symbols):
                if table.positions(symbol) == entry:
                    steps, peaks = features(formula, symbol, posterior.lower[column], posterior.upper[column])
                    places |= dict.fromkeys([*steps, *peaks])
        records = list(term.records(data).values()) if places else []
        for place in places:
            known = {free: point[table.positions(free)] for free in place.symbols if table.entries_in([free]).any()}
            others = list(place.symbols.difference(known))
            program = Program([place], [*known, *others])
            found += [np.ravel(program([*known.values(), *columns])[0]) for columns in _data_for(others, records)]
    marks = np.unique(np.concatenate(found))
    return marks[(posterior.lower[column] < marks) & (marks < posterior.upper[column])]


def _data_for(symbols: list[Node], records: list[Record]) -> Iterator[list[Any]]:
    """A shape's formula has a variable of its own, which may stand for any column."""
    if not symbols:
        yield []
    for record in records if symbols else ():
        if all(symbol.name in record.columns for symbol in symbols):
            yield [record.columns[symbol.name] for symbol in symbols]
        elif len(symbols) == 1:
            yield from ([column] for column in record.columns.values() if column.dtype.kind == "f")


def nodes_at(marks: Floats, most: int, size: float) -> tuple[Floats, float]:
    """About so many values at, between and beside the marks, and the share of the marks that they hold.

    Of too many marks, those are taken that lie in the tightest clusters of 2, 3, 5, 9, ... as a line's events do.
    """
    if 2 * len(marks) > most:
        reaches = 2 ** np.arange(int(np.log2(len(marks) - 1)))
        tightest = [np.argsort(marks[n:] - marks[:-n])[: 1 + most // len(reaches)] + n // 2 for n in reaches]
        kept = np.unique(np.concatenate(tightest))
        return marks[kept], len(kept) / len(marks)
    ladder = _LADDER if len(marks) * len(_LADDER) < most else np.empty(0)
    beside = marks[:, None] + np.maximum(np.abs(marks), size)[:, None] * ladder
    return np.concatenate([marks, (marks[1:] + marks[:-1]) / 2, beside.ravel()]), 1.0
