"""How large a model, and the work of an inference, may be."""

from typing import Any

import numpy as np

from likespec.spec.items import Item, require
from likespec.spec.source.limits import MAX_PARAMETER_ENTRIES

MAX_EXPONENT = 150  # the power of ten of a number in the model, whose square must not overflow
LARGEST = 10.0**MAX_EXPONENT
MAX_BINS = 1_000_000  # in all channels together
MAX_COEFFICIENTS = 100  # of a polynomial shape
MAX_VARYING_ITEMS = 2000  # different ones in one list; each costs as much as the whole list
MAX_COMBINATIONS = 1024  # of the choices in one channel, and of those that a fit tries one by one
MAX_TOYS = 100_000_000
MAX_SCAN_POINTS = 100_000
MAX_GRID_POINTS = 1_000_000  # of all axes together


def check_count(item: Item, count: float, limit: int, things: str, hint: str | None = None) -> None:
    if count > limit:
        raise item.mistake(f"this asks for {count:,.12g} {things}, more than the limit of {limit:,}", hint)


def check_magnitude(item: Item, values: Any) -> None:
    if isinstance(values, float) and abs(values) <= LARGEST:
        return
    is_small = ~np.greater(values, LARGEST) & ~np.less(values, -LARGEST)
    require(item, values, is_small, f"the size of a number has a limit of {LARGEST:g}")


def check_bins(item: Item, bins: float) -> None:
    if bins > MAX_BINS:
        raise item.mistake(f"this makes {bins:,.0f} bins, more than the limit of {MAX_BINS:,} for a model")


def check_entries(item: Item, entries: int) -> None:
    if entries > MAX_PARAMETER_ENTRIES:
        limit = f"the limit of {MAX_PARAMETER_ENTRIES:,} for a model"
        raise item.key_mistake(f"this makes {entries:,} parameters, more than {limit}")
