"""The choices that a fit makes, and how much worse the others are."""

import math
from collections.abc import Mapping
from dataclasses import field

import numpy as np

from likespec.arrays import Floats
from likespec.fit.minimize import minimize
from likespec.fit.objective import Minimum
from likespec.inference.result import result
from likespec.model.choices import with_values
from likespec.report.tables import Table
from likespec.stats.study import Study, check_not_below


@result
class Chosen:
    value: str | float  # a name, or a number
    delta: Mapping[str, float | None]  # the penalised −2 ln L of each choice above the best; None if it is impossible
    fixed: bool = False  # then `delta` has only that choice
    label: str = field(repr=False)  # of the value, as written


def chosen_in(study: Study, best: Minimum) -> dict[str, Chosen]:
    """Each `delta` is lowest over all else, the other discrete parameters included."""
    table, found = study.parameters, {}
    for position, choices in table.choices.items():
        value, is_open = float(best.point[position]), position in study.objective.open_choices
        deltas: dict[str, float | None] = {choices.label(value): 0.0}
        if is_open:
            rises = np.where(choices.values == value, 0, 2 * (_depths(study, best, position) - best.value)).tolist()
            pairs = zip(choices.labels, rises, strict=True)
            deltas = {label: max(rise, 0.0) if math.isfinite(rise) else None for label, rise in pairs}
            if failed := [label for label, rise in zip(choices.labels, rises, strict=True) if math.isnan(rise)]:
                study.notes.append(f"'{table.names[position]}' has no 'delta' for {', '.join(failed)}: that fit failed")
        shown = value if choices.is_numeric else choices.label(value)
        found[table.names[position]] = Chosen(value=shown, delta=deltas, fixed=not is_open, label=choices.label(value))
    return found


def _depths(study: Study, best: Minimum, position: int) -> Floats:
    if (known := study.minima().depths(position)) is not None:
        return known
    held, depths = best.objective.holding(position), []
    for value in study.parameters.choices[position].values.tolist():
        if value == best.point[position]:
            depths.append(best.value)
            continue
        minima = minimize(held, with_values(best.point, np.array([position]), value), is_near=True, explores=False)
        check_not_below(best, minima.values[0], minima.points[0])
        depths.append(minima.values[0])
    return np.array(depths)


def choices_table(choices: Mapping[str, Chosen]) -> Table:
    rows = [
        (
            name,
            label,
            None if delta is None else f"{delta:.3f}",
            ("fixed" if made.fixed else "best") * (label == made.label),
        )
        for name, made in choices.items()
        for label, delta in made.delta.items()
    ]
    return Table(("discrete parameter", "choice", "penalised −2Δln L", ""), rows)
