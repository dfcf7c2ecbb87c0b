"""The entry for each kind of modifier."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from likespec.expressions import Node
from likespec.model.fields.algebra import Scaled, product
from likespec.model.fields.field import Field
from likespec.model.fields.formulas import Scalars
from likespec.model.modifiers.bin_errors import BinErrorEffect
from likespec.model.modifiers.effect import Effect, OnBins, OnResponse, OnTemplate, OnYield
from likespec.model.modifiers.variations import NormEffect, ResponseEffect, ShapeEffect
from likespec.model.modifiers.vectors import VectorShapeEffect
from likespec.model.parameters import Columns
from likespec.spec.types import Component

# In the order of the legend of `explain`.
MODIFIERS: dict[str, type[OnYield | OnTemplate | OnResponse | OnBins]] = {
    "bin error": BinErrorEffect,
    "norm": NormEffect,
    "shape": ShapeEffect,
    "vector shape": VectorShapeEffect,
    "response": ResponseEffect,
}


def effects_of(component: Component) -> list[Effect]:
    return [MODIFIERS[modifier.kind](modifier, component) for modifier in component.modifiers]


def yield_factors(rows: Sequence[Sequence[OnYield]], columns: Columns) -> Field | None:
    """The product of the effects in each row, if there are any."""
    by_kind = [{type(effect): effect for effect in row} for row in rows]
    kinds = dict.fromkeys(kind for row in by_kind for kind in row)
    fields = [kind.factors([row.get(kind) for row in by_kind], columns) for kind in kinds]
    return reduce(product, fields) if fields else None


def modified_yields(scalars: Sequence[Node], rows: Sequence[Sequence[OnYield]], columns: Columns) -> Field:
    """Each scalar times the effects in its row."""
    if (factors := yield_factors(rows, columns)) is None:
        return Scalars(scalars, columns)
    distinct = {node: position for position, node in enumerate(dict.fromkeys(scalars))}
    return Scaled(factors, Scalars(list(distinct), columns), np.array([distinct[node] for node in scalars]))
