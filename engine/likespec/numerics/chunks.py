"""Functions of long columns, a few rows at a time, so that the intermediate arrays stay in cache."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from likespec.arrays import Floats

_CHUNK = 12288


def in_chunks(function: Callable[[list[Floats]], Sequence[Any]], columns: Sequence[Floats], count: int) -> list[Floats]:
    """The `count` results of a function of some columns."""
    results = [np.empty(len(columns[0])) for _ in range(count)]
    for some in chunks_of(len(columns[0])):
        for result, found in zip(results, function([column[some] for column in columns]), strict=True):
            result[some] = found
    return results


def chunks_of(length: int, size: int = _CHUNK) -> list[slice]:
    return [slice(first, first + size) for first in range(0, length, size)]
