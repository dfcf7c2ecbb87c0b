"""The shape systematics of vector nuisances. They mean what one for each entry would, but stay as they were written."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Self

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.expressions import evaluate
from likespec.model.fields.interpolation import SCHEMES, Morph
from likespec.model.modifiers.effect import Definition, OnTemplate, Sides
from likespec.model.modifiers.variations import ShapeEffect
from likespec.model.parameters import Columns
from likespec.spec.records import Phrase
from likespec.spec.types import Shifts, VectorShifts, WrittenSides

_CELLS_AT_ONCE = 30_000  # of whole templates, which then stay in cache


class VectorShapeEffect(OnTemplate):
    modifier: VectorShifts
    title, is_binwise = "shape systematic of the vector", True

    @property
    def is_logarithmic(self) -> bool:
        return self.modifier.logarithmic

    def vary(self, morph: Morph, rows: slice, nominal: Floats, columns: Columns) -> None:
        for sides in self.modifier.vectors.values():
            shifts = sides.shifts(nominal, self.is_logarithmic)
            morph.vary(rows, columns.of_entries(sides.nuisances), *shifts, SCHEMES[sides.interpolation])

    def reach(self, template: Floats) -> Mask:
        return np.vstack([_differs(sides, template, slice(None)) for sides in self.modifier.vectors.values()])

    def within(self, template: Floats, window: slice) -> VectorShifts:
        def cut(sides: WrittenSides) -> WrittenSides:
            kept = np.asarray(_differs(sides, template, window).any(axis=1))
            kept[0] = True  # without any, the template would not be morphed at all
            up, down = (None if side is None else side[kept, window] for side in (sides.up, sides.down))
            return replace(sides, nuisances=tuple(compress(sides.nuisances, kept.tolist())), up=up, down=down)

        return VectorShifts.of({name: cut(sides) for name, sides in self.modifier.vectors.items()}, self.is_logarithmic)

    def _whole(self, template: Floats | None) -> Shifts:
        return Shifts.joined([sides.whole(template, self.is_logarithmic) for sides in self.modifier.vectors.values()])

    def _in_words(self) -> ShapeEffect:
        """The same for each entry, without any bins."""
        vectors, nothing = self.modifier.vectors.values(), np.empty((len(self.systematics), 0))
        codes = tuple(sides.interpolation for sides in vectors for _ in sides.nuisances)
        shifts = Shifts(nuisances=self.systematics, up=nothing, down=nothing, interpolations=codes)
        return ShapeEffect(replace(shifts, logarithmic=self.is_logarithmic), self.component)

    def pattern(self) -> str:
        return self._in_words().pattern()

    def legend(self) -> Iterator[Definition]:
        return self._in_words().legend()

    def summary(self) -> Iterator[Phrase]:
        for name, sides in self.modifier.vectors.items():
            yield "Δ: the {} entries of {} ({})", len(sides.nuisances), name, sides.form

    def in_parts(self) -> Iterator[Self]:
        for name, sides in self.modifier.vectors.items():
            step = 1 + _CELLS_AT_ONCE // max(side.shape[1] for side in (sides.up, sides.down) if side is not None)
            for rows in (slice(first, first + step) for first in range(0, len(sides.nuisances), step)):
                up, down = (None if side is None else side[rows] for side in (sides.up, sides.down))
                part = replace(sides, nuisances=sides.nuisances[rows], up=up, down=down)
                yield type(self)(VectorShifts.of({name: part}, self.is_logarithmic), self.component)

    def sides(self, template: Floats) -> Sides:
        whole = self._whole(template)
        return Sides(whole.up, whole.down, template)

    def exported(self) -> Shifts | str:
        template = self.component.template
        if self.is_logarithmic:
            return self._in_words().exported()
        return self._whole(None if template is None or template.symbols else evaluate(template))


def _differs(sides: WrittenSides, template: Floats, window: slice) -> Mask:
    given = [side[:, window] for side in (sides.up, sides.down) if side is not None]
    differs: Mask = given[0] != (unchanged := 1 if sides.relative else template[window])
    return differs if len(given) == 1 else differs | (given[1] != unchanged)
