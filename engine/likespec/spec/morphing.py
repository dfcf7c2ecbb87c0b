"""The component keys `floor`, `morphing` and `error_nuisances`, which Combine's and ROOT's templates need."""

from dataclasses import replace
from typing import NoReturn, cast

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import evaluate
from likespec.problems import suggest
from likespec.spec.binning import Axis
from likespec.spec.constraints import NormalConstraint, PoissonConstraint
from likespec.spec.items import AlreadyReported, Attempts, Item, require
from likespec.spec.scope import Scope
from likespec.spec.types import BinErrors, Component, Norms, Shifts

_NEGLIGIBLE_NORM = 1e-3  # Combine drops a change of the sum that is below this on both sides
_BIN_NUISANCES = ((None, NormalConstraint), (None, PoissonConstraint))  # the meanings that 'error_nuisances' accepts


def with_morphing(component: Component, item: Item, scope: Scope) -> Component:
    if item["floor"]:
        floor = scope.number(item["floor"], "a floor")
        require(item["floor"], floor, floor >= 0, "a floor cannot be negative")
        component = replace(component, floor=floor)
    morphing = item["morphing"]
    if not morphing:
        return component
    if component.template is None or component.template.symbols or component.response is not None:
        raise morphing.key_mistake("'morphing' needs a template of constants, and no 'response'")
    keep_sum = bool(morphing["keep_sum"].value)
    total = float(np.sum(evaluate(component.template)))
    if keep_sum or morphing["separate_norm"].value:
        require(item["template"], total, total > 0, f"with this 'morphing' the sum of '{item.key}' must be above 0")
    by_kind = {modifier.kind: modifier for modifier in component.modifiers}
    if isinstance(shifts := by_kind.get(Shifts.kind), Shifts):
        shifts = replace(shifts, logarithmic=bool(morphing["logarithmic"].value))
        if morphing["separate_norm"].value:
            norms = cast(Norms | None, by_kind.pop(Norms.kind, None))
            norms, shifts = _separated(norms, shifts, total, item["systematics"])
            by_kind = ({Norms.kind: norms} if norms else {}) | by_kind
        by_kind[Shifts.kind] = shifts
    return replace(component, modifiers=tuple(by_kind.values()), keep_sum=keep_sum)


def _separated(norms: Norms | None, shifts: Shifts, total: float, section: Item) -> tuple[Norms | None, Shifts]:
    """The varied templates get the nominal sum, and what that takes from them becomes a norm factor."""

    def written(name: str) -> Item:
        return section[name] or section[name.partition("[")[0]]

    ratios = np.stack([shifts.up.sum(axis=1), shifts.down.sum(axis=1)]) / total
    factors = {name: (up, down, interpolation) for name, up, down, interpolation in (norms.rows() if norms else ())}
    is_positive, is_negligible = (ratios > 0).all(axis=0), (np.abs(ratios - 1) < _NEGLIGIBLE_NORM).all(axis=0)
    for i, name in enumerate(shifts.nuisances):
        if not is_positive[i]:
            raise written(name)["shape"].mistake(f"both templates of '{name}' need a sum above 0")
        if is_negligible[i]:
            continue
        up, down, interpolation = factors.get(name, (1.0, 1.0, "combine"))
        if interpolation != "combine":
            hint = "give it 'interpolation: combine'"
            raise written(name)["norm"].key_mistake("this 'norm' joins the one that 'separate_norm' makes", hint)
        up_ratio, down_ratio = ratios[:, i] ** (1.0 if shifts.strengths is None else shifts.strengths[i])
        factors[name] = up * up_ratio, down * down_ratio, interpolation
    if factors:
        ups, downs, interpolations = zip(*factors.values(), strict=True)
        norms = Norms(nuisances=tuple(factors), up=np.array(ups), down=np.array(downs), interpolations=interpolations)
    return norms, replace(shifts, up=shifts.up / ratios[0, :, None], down=shifts.down / ratios[1, :, None])


def bin_errors(item: Item, errors: Floats, scope: Scope) -> BinErrors:
    """`item` lists a nuisance, or nothing, for each bin."""
    Axis(len(errors)).check_size(item, len(item.value), "'error_nuisances'")
    meanings = [name and scope.names.meaning(name) for name in item.value]
    with Attempts() as attempt:
        for index, meaning in enumerate(meanings):
            if meaning not in _BIN_NUISANCES and item[index]:
                attempt(_refuse_nuisance, item[index], scope)
    is_factor = [meaning == (None, PoissonConstraint) for meaning in meanings]
    return BinErrors(errors=errors, nuisances=tuple(item.value), is_factor=np.array(is_factor))


def _refuse_nuisance(entry: Item, scope: Scope) -> NoReturn:
    name, names = entry.value, scope.names
    if names.is_broken(name):
        raise AlreadyReported
    if names.meaning(name) is None:
        raise entry.mistake(f"unknown nuisance '{name}'", suggest(name, names.parameters))
    raise entry.mistake(f"'{name}' must be a single nuisance with a 'normal' or 'poisson' constraint term")
