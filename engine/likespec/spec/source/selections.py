"""Tells a `where` that selects events from one that keeps rows of a loop."""

from collections.abc import Sequence

from likespec.arrays import Indices
from likespec.documents import Bindings
from likespec.problems import Place
from likespec.spec.namespace import names_in
from likespec.spec.source.placeholders import fill_text
from likespec.spec.source.rows import Variable, rows_at


def uses_columns(
    condition: str, place: Place, variables: Sequence[Variable], indices: list[Indices], outer: Bindings
) -> bool:
    """Whether in any row it names something that is no variable of a loop or of the sweep.

    In `n == $(n)` the bare name is meant as a column, or the condition would say nothing.
    """
    texts = {condition}
    if "$(" in condition:
        texts = {fill_text(condition, {**outer, **row.bindings}, place) for row in rows_at(variables, indices)}
    known = {name.partition(".")[0] for name in (*outer, *(variable.name for variable in variables))}
    names, packed = {name for text in texts for name in names_in(text)}, "".join(condition.split())
    return any(name.partition(".")[0] not in known or f"$({name})" in packed for name in names)
