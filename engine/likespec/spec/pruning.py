"""`prune`: takes from a component those parts of its systematics that are too small to matter."""

from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.expressions import evaluate
from likespec.spec.items import Item
from likespec.spec.shares import read_share
from likespec.spec.types import Component, Modifier, Norms, Shifts, Step, Variations

_ROUNDING = 1e-12  # so that a factor of 1.02 is within 2%
_Packed = TypeVar("_Packed", bound=Variations)


class Thresholds(NamedTuple):
    """One that is negative prunes nothing."""

    norm: float
    shape: float


def read_thresholds(prune: Item) -> Thresholds | None:
    return (
        Thresholds(*(read_share(prune[key]) + _ROUNDING if prune[key] else -1 for key in Thresholds._fields))
        if prune
        else None
    )


def pruned(component: Component, thresholds: Thresholds | None) -> Component:
    if thresholds is None:
        return component
    modifiers: list[Modifier] = []
    steps, template = list(component.steps), component.template
    for modifier in component.modifiers:
        if isinstance(modifier, Norms):
            goes = np.maximum(abs(modifier.up - 1), abs(modifier.down - 1)) <= thresholds.norm
            steps += _steps(modifier, goes, "pruned", "its norm")
            modifier = _without(modifier, goes)
        elif isinstance(modifier, Shifts) and template is not None and not template.symbols:
            modifier = _pruned_shifts(modifier, evaluate(template), thresholds, steps)
        modifiers += [modifier] if modifier.nuisances else []
    return replace(component, modifiers=tuple(modifiers), steps=tuple(steps))


def _pruned_shifts(shifts: Shifts, nominal: Floats, thresholds: Thresholds, steps: list[Step]) -> Shifts:
    sides, total = np.array([shifts.up, shifts.down]), nominal.sum()  # sides, nuisances, bins
    strengths = np.ones(len(shifts.nuisances)) if shifts.strengths is None else shifts.strengths
    sums = sides.sum(axis=2, keepdims=True) / total if total > 0 else np.ones((*sides.shape[:2], 1))
    can_scale = (sums > 0).all(axis=(0, 2)) & (total > 0)
    at_equal_sums = sides / np.where(sums > 0, sums, 1)
    ratios = np.divide(at_equal_sums, nominal, out=np.ones_like(sides), where=nominal > 0)
    loses_sum = can_scale & (strengths * np.abs(sums - 1).max(axis=(0, 2)) <= thresholds.norm)
    loses_shape = can_scale & (strengths * np.abs(ratios - 1).max(axis=(0, 2)) <= thresholds.shape)
    goes = (loses_sum & loses_shape) | (sides == nominal).all(axis=(0, 2))
    steps += _steps(shifts, goes, "pruned", "both sides")
    steps += _steps(shifts, loses_sum & ~goes, "pruned", "the sides' change of the sum")
    steps += _steps(shifts, loses_shape & ~goes, "pruned", "the sides' change of shape")
    up, down = np.where(loses_shape[:, None], nominal * sums, np.where(loses_sum[:, None], at_equal_sums, sides))
    kept_strengths = None if shifts.strengths is None else strengths[~goes]
    return replace(_without(replace(shifts, up=up, down=down), goes), strengths=kept_strengths)


def _steps(variations: Variations, chosen: Mask, action: str, detail: str) -> list[Step]:
    return [Step(variations.nuisances[row], action, detail) for row in np.flatnonzero(chosen)]


def _without(variations: _Packed, goes: Mask) -> _Packed:
    rows = np.flatnonzero(~goes)
    nuisances, codes = (
        tuple(names[row] for row in rows) for names in (variations.nuisances, variations.interpolations)
    )
    return replace(
        variations, nuisances=nuisances, up=variations.up[rows], down=variations.down[rows], interpolations=codes
    )
