"""The rows of several tables, one after the other."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from likespec.arrays import Floats
from likespec.io.data.table import MAX_ROWS, Table
from likespec.problems import Place, mistake


class JoinedTable(Table):
    """It has the columns of any of its parts, but one that is used must be in all."""

    def __init__(self, parts: Sequence[Table]) -> None:
        names = {name.strip().casefold(): None for name in parts[0].names}
        others = {name.strip().casefold(): name for part in parts[1:] for name in part.names}
        headings = [*parts[0].names, *(name for folded, name in others.items() if folded not in names)]
        super().__init__(parts[0].title, headings, anonymous=all(part.anonymous for part in parts))
        self.mark, self._parts = parts[0].mark, parts
        self.is_secret = any(part.is_secret for part in parts)
        self._ends = np.cumsum([part.size for part in parts])
        if self.size > MAX_ROWS:
            raise mistake(None, f"these files have {self.size:,} rows, more than the limit of {MAX_ROWS:,}")

    @property
    def size(self) -> int:
        return int(self._ends[-1])

    def place_of_row(self, i: int) -> Place:
        part = self._parts[index := int(np.searchsorted(self._ends, i, side="right"))]
        return part.place_of_row(i - int(self._ends[index]) + part.size)

    def _read(self, names: Sequence[str]) -> Mapping[str, Floats]:
        for part in self._parts:
            part.load(names)
        return {name: np.concatenate([part._numbers[part._heading(name)] for part in self._parts]) for name in names}

    def _cells(self, name: str) -> Iterator[str]:
        return chain.from_iterable(part._cells(part._heading(name)) for part in self._parts)
