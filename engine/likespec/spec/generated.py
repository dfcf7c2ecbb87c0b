"""A channel's file in the folder that `likespec generate` writes."""

from collections.abc import Collection
from urllib.parse import quote

import numpy as np

from likespec.arrays import Floats
from likespec.io.data.cells import stands_for_number
from likespec.io.data.table import Table
from likespec.problems import mistake
from likespec.spec.types import Channel

AUXILIARY_FILE = "auxiliary.csv"


def file_name(channel: Channel) -> str:
    return f"data_{quote(channel.name, safe='')}.csv"


def spelled(name: str, taken: Collection[str]) -> str:
    """A column's or nuisance's name, with a prefix if it would be read as a number or a comment, or be stripped."""
    is_plain = name == name.strip() and not name.startswith("#") and not stands_for_number(name)
    return name if is_plain else _unused(f"name_{quote(name, safe='')}", taken)


def headings(channel: Channel) -> tuple[str, str]:
    """Of the outcome, and of the Σw² that weighted counts and unbinned Asimov data have. No user's column has them."""
    return _unused(channel.outcome, channel.column_names), _unused("variance", channel.column_names)


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(f"{name}_", taken) if name.casefold() in map(str.casefold, taken) else name


def checked_column(table: Table, name: str, size: int, least: float = -np.inf, most: Floats | float = np.inf) -> Floats:
    if table.size != size:
        raise mistake(None, f"the number of rows is {table.size}, but the channel has {size}")
    values = table.numbers(name)
    for row in np.flatnonzero((values < least) | (values > most))[:1]:
        raise mistake(None, f"'{name}' cannot be {values[row]:g}, as it is in row {row + 1}")
    return values
