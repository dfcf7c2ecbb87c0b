"""Discrete parameters, as `explain` shows them."""

import numpy as np

from likespec.model.choices import alternatives_of, with_values
from likespec.model.likelihood import Likelihood
from likespec.report.sections import Section
from likespec.report.tables import Cell, Table
from likespec.review.words import listed, shown

_MEANING = (
    "Every fit takes the choices with the lowest −2 ln L, after adding the penalty for each free parameter that only "
    "some choices use. The yields below are those of the starting choices."
)


def choice_section(likelihood: Likelihood) -> Section:
    """What a choice uses is given with the other discrete parameters at their start."""
    table, rows = likelihood.parameters, list[tuple[Cell, ...]]()
    for position, choices in table.choices.items():
        alternatives = alternatives_of(likelihood)
        governed = alternatives.governed_by(position) & ~table.fixed
        for label, value in zip(choices.labels, choices.values.tolist(), strict=True):
            used = np.flatnonzero(governed & ~alternatives.unused_at(with_values(table.start, [position], value)))
            remark = ("fixed" if choices.is_held else "start") * (value == float(table.start[position]))
            penalty = None if choices.is_held else shown(choices.penalty * len(used))
            rows.append((table.names[position], label, remark, listed([table.names[at] for at in used]), penalty))
    header = ("parameter", "choice", "", "free parameters that only some use", "penalty")
    return Section("Discrete parameters", [_MEANING] * bool(rows), [Table(header, rows)])
