"""The entries of `penalties`."""

import numpy as np

from likespec.expressions.graph import topological
from likespec.spec.items import Item, attempt_each
from likespec.spec.scope import Scope
from likespec.spec.types import Penalty


def build_penalties(section: Item, scope: Scope) -> dict[str, Penalty]:
    return {penalty.name: penalty for penalty in attempt_each(_penalty, section, scope)}


def _penalty(entry: Item, scope: Scope) -> Penalty:
    item = entry["value"] if entry.intact().is_mapping else entry
    value = scope.expression(item)
    if value.size is not None:
        raise item.mistake("a penalty is a single number, but this is a vector", "add up its entries with sum(...)")
    parameters = scope.names.parameters
    for condition in (node for node in topological([value]) if node.operation.logical):
        # Fits find a kink or a step along one parameter, but stop short in one that runs across several.
        if sum(free.name in parameters and not parameters[free.name].fixed.all() for free in condition.symbols) > 1:
            hint = "write it with abs, min or max, whose kinks are fitted exactly"
            raise item.mistake("a condition in a penalty cannot depend on several free parameters", hint)
    if not np.isfinite(scope.at_start(value)):
        raise item.mistake(f"the penalty '{entry.key}' is not a finite number at the starting values")
    return Penalty(**entry.naming(), value=value)
