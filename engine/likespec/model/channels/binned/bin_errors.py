"""The rows that `error_nuisances` add to a bin.

A normal nuisance x adds x W to its bin, where W² = Σ (cᵢeᵢ)² over the components that name it there, with their
current factors cᵢ and errors eᵢ, as in Combine's autoMCStats. Each component has a row for its share
(cᵢeᵢ)²/W, so that the yields still add up, and x multiplies those rows as a per-bin parameter.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.model.fields.algebra import stack
from likespec.model.fields.field import Field
from likespec.model.fields.transforms import Gathered, Normalised, Squared


class ErrorRows(NamedTuple):
    """One item for each row."""

    rows: Indices  # among all rows of the term
    components: Indices
    bins: Indices
    parameters: Indices
    errors: Floats


def with_error_rows(main: Field, factors: Field, parts: Sequence[ErrorRows]) -> Field:
    """`factors` has a row for each component, and `main` fills the rows that `parts` leave."""
    rows, components, bins, parameters, errors = map(np.concatenate, zip(*parts, strict=True))
    _, pools, members = np.unique(bins * (parameters.max() + 1) + parameters, return_inverse=True, return_counts=True)
    alone = members[pools] == 1
    fields = [main]
    if alone.any():  # c e, which unlike its absolute value is smooth where c passes through zero
        fields.append(Gathered(factors, components[alone], errors[alone]))
    if not alone.all():
        shared, groups = np.unique(pools[~alone], return_inverse=True)
        variances = Gathered(Squared(factors), components[~alone], errors[~alone] ** 2)
        fields.append(Normalised(variances, groups, np.ones(len(shared)), 0.5))
    main_rows = np.setdiff1d(np.arange(main.size + len(rows)), rows)
    return Gathered(stack(fields), np.argsort(np.concatenate([main_rows, rows[alone], rows[~alone]])))
