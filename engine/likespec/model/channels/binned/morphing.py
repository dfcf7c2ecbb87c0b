"""Templates of constants with their shape systematics, floors and sums, as one field."""

import itertools
from collections.abc import Sequence

import numpy as np

from likespec.arrays import Floats
from likespec.model.fields.field import Field
from likespec.model.fields.interpolation import SCHEMES, Morph
from likespec.model.fields.transforms import Exponentiated, Floored, Normalised, RoundedFloor
from likespec.model.parameters import Columns
from likespec.spec.types import Component, Variations

_LOG_OF_NOTHING = -1e3  # its exponential is exactly zero


def spans(lengths: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(lengths, initial=0))]


def is_reshaped(component: Component) -> bool:
    """Whether more happens at fit time than the sum of the template and its shifts."""
    return bool(component.shifts) and (component.floor is not None or component.logarithmic or component.keep_sum)


def vary(
    morph: Morph, rows: slice, variations: Variations | None, nominal: Floats, columns: Columns, log: bool = False
) -> None:
    if not variations:
        return
    up, down = (
        (_log_ratio(side, nominal) if log else side - nominal).reshape(len(side), -1)
        for side in (variations.up, variations.down)
    )
    at, strengths = columns.of_entries(variations.nuisances), variations.strengths
    if strengths is None:
        morph.vary_by_name(rows, at, up, down, variations.interpolations)
        return
    # The templates stand at sθ = ±1, and the even part is smooth for |sθ| < R.
    smooth_range = min(1.0, float(strengths.min()))
    for strength in np.unique(strengths).tolist():
        own = strengths == strength
        scheme = SCHEMES["code4p"][0], smooth_range / strength
        morph.vary(rows, at[own], strength * up[own], strength * down[own], scheme)


def _log_ratio(side: Floats, nominal: Floats) -> Floats:
    return np.log(np.divide(side, nominal, out=np.ones(side.shape), where=(side > 0) & (nominal > 0)))


def morphed_templates(
    components: Sequence[Component], nominals: Sequence[Floats], columns: Columns, rounding: float
) -> Field:
    """`rounding` rounds off the floors, over this share of each bin's largest shift."""
    lengths = [len(nominal) for nominal in nominals]
    morph = Morph(np.concatenate(list(map(_start, components, nominals))), len(columns))
    for component, nominal, span in zip(components, nominals, spans(lengths), strict=True):
        vary(morph, span, component.shifts, nominal, columns, component.logarithmic)
    field: Field = morph
    varied = [component if component.shifts else None for component in components]
    if any(is_log := [bool(c and c.logarithmic) for c in varied]):
        field = Exponentiated(field, np.repeat(is_log, lengths))
    floors = np.array([-np.inf if c is None or c.floor is None else c.floor for c in varied])
    if rounding and np.isfinite(floors).any():
        widths = rounding * np.concatenate(list(map(_largest_shifts, components, nominals)))
        field = RoundedFloor(field, np.repeat(floors, lengths), widths)
    elif np.isfinite(floors).any():
        field = Floored(field, np.repeat(floors, lengths))
    if any(is_kept := [bool(c and c.keep_sum) for c in varied]):
        sums = np.where(is_kept, [nominal.sum() for nominal in nominals], 1.0)
        field = Normalised(field, np.repeat(np.arange(len(lengths)), lengths), sums, np.array(is_kept, dtype=float))
    return field


def has_kinks(component: Component) -> bool:
    return bool(component.shifts) and component.floor is not None and not component.logarithmic


def _largest_shifts(component: Component, nominal: Floats) -> Floats:
    if component.shifts is None or not has_kinks(component):
        return np.zeros(len(nominal))
    return np.abs(np.vstack([component.shifts.up, component.shifts.down]) - nominal).max(axis=0)


def _start(component: Component, nominal: Floats) -> Floats:
    """What the shifts are added to. A template without any is finished here, once."""
    if component.shifts and component.logarithmic:
        return np.log(nominal, out=np.full(len(nominal), _LOG_OF_NOTHING), where=nominal > 0)
    if component.shifts or component.floor is None:
        return nominal
    floored = np.maximum(nominal, component.floor)
    return floored * (nominal.sum() / floored.sum()) if component.keep_sum else floored
