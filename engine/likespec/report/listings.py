"""Tables for a paper or an archive. Unlike those of the terminal they are whole, and have labels and units."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from likespec.arrays import Floats
from likespec.report.labels import Labels, joined
from likespec.report.tables import Cell, Table

_LARGEST_MATRIX = 200  # rows; HEPData takes 10 MB in a table, with a line for each pair
_DECIMALS = dict.fromkeys(("correlation", "pull", "constraint"), 2)  # these are of order 1 in any units


class Bin(NamedTuple):
    low: float
    high: float


class Exact(float):
    """A number that was given, and so keeps its digits in print."""


class Column(NamedTuple):
    heading: str
    cells: Sequence[Cell | Bin]
    unit: str | None = None
    decimals: int | None = None  # in print, of a number that has no error


class Listing(NamedTuple):
    name: str
    description: str
    axes: Sequence[Column]  # what a row is of
    columns: Sequence[Column]
    entries: str | None = None  # what they are, if it is a matrix whose rows and columns are of the same things
    is_curve: bool = False  # so it belongs in an archive, and not in print
    ruled: Sequence[int] = ()  # the rows that start a group
    stamp: str | None = None  # says that the data are not the observed ones


def labelled(name: str, cells: Sequence[Cell | Bin], labels: Labels) -> Column:
    return Column(labels.written(name), cells, labels.unit(name))


def listings_of(tables: Iterable[Table], description: str, labels: Labels) -> Iterator[Listing]:
    """A table without a header has labelled values, and one with a single column remarks on the one before."""
    found: list[Listing] = []
    for header, rows in (table for table in tables if table.rows):
        width = max(len(header), *map(len, rows))
        if width == 1:
            remarks = [f"{title.capitalize()}: " for title in header] + ["; ".join(str(cell) for (cell,) in rows)]
            found[-1] = found[-1]._replace(description=joined(description, " ", *remarks))
            continue
        names, *cells = zip(*([*row, *[None] * (width - len(row))] for row in rows), strict=True)
        first, *headings = header or ("quantity", "value")
        axis = Column(first or "quantity", [labels.worded(name) if isinstance(name, str) else name for name in names])
        columns = [
            Column(labels.worded(h) or "remark", c, None, _DECIMALS.get(h))
            for h, c in zip(headings, cells, strict=True)
        ]
        found.append(Listing("", description, [axis], columns))
    yield from found


def matrix_listing(
    name: str, entries: str, names: Sequence[str], matrix: Floats, whole: int, labels: Labels
) -> Listing:
    """Of too many names, the first ones. The fit has so many parameters with an error as `whole` says."""
    shown, description = list(map(labels.titled, names[:_LARGEST_MATRIX])), f"The {entries} matrix of the fit."
    if len(shown) < whole:
        description += f" It has {len(shown)} of {whole:,} parameters, from the free ones on."
    decimals = _DECIMALS.get(entries)
    columns = [Column(heading, matrix[: len(shown), at].tolist(), None, decimals) for at, heading in enumerate(shown)]
    return Listing(name, description, [Column("parameter", shown)], columns, entries)


def path_listing(
    name: str, description: str, pair: Sequence[str], path: Iterable[Sequence[float]], labels: Labels
) -> Listing:
    x, y = (labelled(axis, values, labels) for axis, values in zip(pair, zip(*path, strict=True), strict=True))
    return Listing(name, description, [x], [y], is_curve=True)
