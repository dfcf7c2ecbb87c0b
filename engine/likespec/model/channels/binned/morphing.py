"""Templates of constants with their shape systematics, floors and sums, as one field."""

from collections.abc import Sequence

import numpy as np

from likespec.arrays import Floats
from likespec.model.fields.field import Field
from likespec.model.fields.interpolation import Morph
from likespec.model.fields.transforms import Elementwise, Normalised, exponential, floor, rounded_floor
from likespec.model.modifiers.effect import OnTemplate
from likespec.model.modifiers.registry import effects_of
from likespec.model.parameters import Columns
from likespec.numerics.grouping import spans
from likespec.spec.types import Component


class Template:
    """A component's template, with the effects that shift it."""

    def __init__(self, component: Component) -> None:
        self.component, self.shifts = component, OnTemplate.among(effects_of(component))
        (self.is_logarithmic,) = {effect.is_logarithmic for effect in self.shifts} or {False}
        # Without shifts, the floor and the sum are settled once, by `start`.
        self.floor = component.floor if self.shifts and component.floor is not None else -np.inf
        self.keeps_sum = bool(self.shifts) and component.keep_sum
        self.has_kinks = self.floor > -np.inf and not self.is_logarithmic
        self.is_reshaped = self.floor > -np.inf or self.is_logarithmic or self.keeps_sum

    def start(self, nominal: Floats) -> Floats:
        """What the shifts are added to. A bin without a logarithm has no shifts, and stays as it is."""
        if self.is_logarithmic:
            return np.log(nominal, out=nominal.astype(float), where=nominal > 0)
        return nominal if self.shifts else floored(nominal, self.component)

    def largest_shifts(self, nominal: Floats) -> Floats:
        if not self.has_kinks:
            return np.zeros(len(nominal))
        sides = np.vstack([side for effect in self.shifts for side in effect.sides(nominal)])
        return np.abs(sides - nominal).max(axis=0)


def floored(nominal: Floats, component: Component) -> Floats:
    """A template without shifts, after its `floor` and `keep_sum`."""
    if component.floor is None:
        return nominal
    raised = np.maximum(nominal, component.floor)
    return raised * (nominal.sum() / raised.sum()) if component.keep_sum else raised


def morphed_templates(
    templates: Sequence[Template], nominals: Sequence[Floats], columns: Columns, rounding: float
) -> Field:
    """max(T + Σ Δ, floor), or the same of T exp(Σ Δ), scaled to Σ T where the sum is kept; all bins side by side.

    `rounding` rounds off the floors, over this share of each bin's largest shift.
    """
    lengths = [len(nominal) for nominal in nominals]
    morph = Morph(np.concatenate(list(map(Template.start, templates, nominals))), len(columns))
    for template, nominal, span in zip(templates, nominals, spans(lengths), strict=True):
        for effect in template.shifts:
            effect.vary(morph, span, nominal, columns)
    field: Field = morph
    if any(is_log := [template.is_logarithmic for template in templates]):
        field = Elementwise(field, exponential, np.repeat(is_log, lengths) & (np.concatenate(nominals) > 0))
    floors = np.array([template.floor for template in templates])
    if rounding and np.isfinite(floors).any():
        widths = rounding * np.concatenate(list(map(Template.largest_shifts, templates, nominals)))
        field = Elementwise(field, rounded_floor, np.repeat(floors, lengths), widths)
    elif np.isfinite(floors).any():
        field = Elementwise(field, floor, np.repeat(floors, lengths))
    if any(is_kept := [template.keeps_sum for template in templates]):
        sums = np.where(is_kept, [nominal.sum() for nominal in nominals], 1.0)
        field = Normalised(field, np.repeat(np.arange(len(lengths)), lengths), sums, np.array(is_kept, dtype=float))
    return field
