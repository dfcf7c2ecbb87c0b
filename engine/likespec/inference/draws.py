"""The samples that Bayesian results carry: as columns, and thinned so that a whole sweep's fit in memory."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from likespec.inference.result import Result

_MOST_IN_A_SWEEP = 10_000_000  # values of one inference at all points; 80 MB, and twice that once sent by a worker


def columns_of(draws: Mapping[str, Any]) -> dict[str, Any]:
    """With the number of each sample's chain and draw, under names that give way to the user's."""
    columns = {name: values.ravel() for name, values in draws.items()}
    for name, numbers in zip(("chain", "draw"), np.indices(np.shape(next(iter(draws.values()), 0))), strict=False):
        while name in columns:
            name += "_"
        columns[name] = numbers.ravel()
    return columns


def as_one_of(points: int, result: Result) -> Result:
    """With no more draws than its share of a sweep of so many points. Its numbers still rest on all of them."""
    draws: Mapping[str, Any] | None = getattr(result, "draws", None)
    if not draws or points == 1:
        return result
    chains, length = next(iter(draws.values())).shape
    if (most := max(_MOST_IN_A_SWEEP // (points * chains * len(draws)), 1)) >= length:
        return result
    kept = np.linspace(length - 1, 0, most).round().astype(int)[::-1]
    thinned = {name: values.take(kept, axis=1) for name, values in draws.items()}
    note = f"to bound the sweep's memory, only {chains * most:,} samples are kept; run one point alone for all"
    changes: dict[str, Any] = {"draws": thinned, "arrays": columns_of(thinned), "notes": (*result.notes, note)}
    return replace(result, **changes)
