"""Relative sizes, written as 5% or as 0.05."""

import math

from likespec.spec.items import Item


def read_share(item: Item) -> float:
    text = str(item.value).strip()
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = math.nan
    if not 0 <= share < math.inf or (share >= 1 and not text.endswith("%")):
        raise item.mistake(f"'{item.key}' is a percentage such as 5%, or a number from 0 to below 1")
    return share
